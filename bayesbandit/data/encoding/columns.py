"""The encoders of one column.

Each has `names` for its features, `encode_cell` for one value, and `encode` for the same rule over
a column. `dates.py` and `lists.py` have more.

Saved files hold the names of these classes and of their fields.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.core.checks import LARGEST
from bayesbandit.data.tables.cells import holds_numbers, holds_objects, require
from bayesbandit.data.values import (
    LARGEST_EXACT,
    as_level,
    as_number,
    as_text,
    is_blank,
    is_missing,
    is_missing_number,
    number_in,
)

# So few different values are never taken for ids.
FEW_VALUES = 20

NO_LEVEL = -1


@dataclass(frozen=True)
class Number:
    """A standardised column. A missing cell takes the mean, or else a given `typical` value."""

    column: str
    mean: float = 0.0
    scale: float = 1.0
    typical: float | None = None

    @classmethod
    def fit(cls, cells: pd.Series) -> Self:
        # That folder imports JAX, which a snapshot does without. A snapshot fits nothing.
        from bayesbandit.linear.outliers import warn_of_features

        column = str(cells.name)
        values = cls(column).encode(cells.dropna())
        # An outlier would set the scale, and leave all the others alike.
        values = values[np.abs(values) <= warn_of_features(values, [column], stacklevel=2)]
        # Rounding leaves a constant column with a tiny deviation, which must not be blown up to 1.
        if values.min() == values.max():
            return cls(column, mean=float(values[0]))
        return cls(column, mean=float(values.mean()), scale=float(values.std()) or 1.0)

    @property
    def names(self) -> tuple[str, ...]:
        return (self.column,)

    def encode_cell(self, cell: Any) -> list[float]:
        if not (isinstance(cell, float) and abs(cell) <= LARGEST):  # the unusual case
            cell = self.for_blank() if is_missing_number(cell) else as_number(self.column, cell)
        return [(cell - self.mean) / self.scale]

    def encode(self, cells: pd.Series) -> NDArray[Any]:
        numbers = numbers_of(cells)
        is_odd = ~(np.abs(numbers) <= LARGEST)
        if is_odd.any():
            rule = f"it must be a finite number within ±{LARGEST:g}"
            require(cells, ~is_odd | each(is_missing_number, cells), rule)
            numbers = np.where(is_odd, self.for_blank(), numbers)
        return ((numbers - self.mean) / self.scale)[:, None]

    def for_blank(self) -> float:
        return self.mean if self.typical is None else self.typical


class Code(Number):
    """The numbers of a column that has turned out to hold words too, which count as missing."""

    def encode_cell(self, cell: Any) -> list[float]:
        return super().encode_cell(cell if abs(number_in(cell)) <= LARGEST else None)

    def encode(self, cells: pd.Series) -> NDArray[Any]:
        return each(self.encode_cell, cells).reshape(len(cells), 1)


@dataclass(frozen=True)
class Category:
    """An indicator for each level. A missing cell or an unseen level is all zeros."""

    column: str
    levels: tuple[str, ...]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.column}={level}" for level in self.levels)

    def encode_cell(self, cell: Any) -> list[float]:
        row = [0.0] * len(self.names)
        place = self.place_of(cell)
        if place != NO_LEVEL:
            row[place] = 1.0
        return row

    def encode(self, cells: pd.Series) -> NDArray[Any]:
        return each(self.place_of, cells)[:, None] == np.arange(len(self.names))

    def has_level(self, text: str) -> bool:
        return text in self._places

    def values_in(self, cell: Any) -> list[Any]:
        """The values that a cell holds, each of which may be a level."""
        return [] if is_blank(cell) else [cell]

    def place_of(self, cell: Any) -> int:
        """The level that is spelt like the cell, or else one that is another form of it."""
        text = cell if type(cell) is str else as_text(cell)
        if text in self._places and not is_missing(cell):
            return self._places[text]
        if is_blank(cell):
            return NO_LEVEL
        place = self._places.get(as_level(cell), NO_LEVEL)
        if place == NO_LEVEL and not isinstance(cell, str):
            return self._places_of_numbers.get(number_in(cell), NO_LEVEL)
        return place

    def spelling(self, cell: Any) -> str:
        """Text that means what the cell does, such as "007" for the number 7 if that matches it."""
        text, place = as_text(cell), self.place_of(cell)
        return text if self.place_of(text) == place else self.levels[place]

    @cached_property
    def _places(self) -> dict[str, int]:
        places = {as_level(level): place for place, level in enumerate(self.levels)}
        return places | {level: place for place, level in enumerate(self.levels)}

    @cached_property
    def _places_of_numbers(self) -> dict[float, int]:
        """A reader may have made the number 7 of "007", unless it could have been "07" too."""
        places: dict[float, int] = {}
        for place, number in enumerate(map(number_in, self.levels)):
            if abs(number) < LARGEST_EXACT:
                places[number] = NO_LEVEL if number in places else place
        return places


@dataclass(frozen=True)
class Missing:
    """An indicator of missing numbers, since their absence may itself predict the reward."""

    column: str

    rule = staticmethod(is_missing_number)

    @property
    def names(self) -> tuple[str, ...]:
        return (f"{self.column} is missing",)

    def encode_cell(self, cell: Any) -> list[float]:
        return [float(self.rule(cell))]

    def encode(self, cells: pd.Series) -> NDArray[Any]:
        blanks = cells.isna().to_numpy() if holds_numbers(cells) else each(self.rule, cells)
        return blanks[:, None]


class Blank(Missing):
    """An indicator of missing categories, among which "NA" is a value like any other."""

    rule = staticmethod(is_blank)


class Present(Missing):
    """An indicator of filled cells, for a column that earlier rounds lacked."""

    @property
    def names(self) -> tuple[str, ...]:
        return (f"{self.column} is given",)

    def encode_cell(self, cell: Any) -> list[float]:
        return [float(not self.rule(cell))]

    def encode(self, cells: pd.Series) -> NDArray[Any]:
        return ~super().encode(cells)


def each(rule: Callable[[Any], Any], cells: pd.Series, dtype: Any = None) -> NDArray[Any]:
    """A rule's answer for every cell. It is asked once for each different value, if it can be."""
    if holds_objects(cells):
        return np.array([rule(cell) for cell in cells], dtype)
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    return np.array([rule(value) for value in values], dtype)[codes]


def numbers_of(cells: pd.Series) -> NDArray[np.float64]:
    """`number_in` for every cell."""
    if holds_numbers(cells):
        return cells.to_numpy(np.float64, na_value=np.nan)
    return each(number_in, cells)

"""The encoders of a column of lists, which are vectors or sets of tags."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.core.checks import LARGEST, InputError
from bayesbandit.data.encoding.columns import NO_LEVEL, Category, each
from bayesbandit.data.structures import as_list
from bayesbandit.data.values import is_blank, is_missing_number

_SEPARATORS = "|;,"


@dataclass(frozen=True)
class Vector:
    """Lists of numbers of one length, each standardised. A missing one takes the means.

    If the column has turned out to hold tags, `is_lenient` lets other lists count as missing.
    """

    column: str
    means: tuple[float, ...]
    scales: tuple[float, ...]
    is_lenient: bool = False

    @classmethod
    def fit(cls, column: str, lists: list[list[Any]]) -> Self:
        values = np.array([cls.plain(column, len(lists[0])).encode_cell(each) for each in lists])
        scales = np.where(np.ptp(values, axis=0) > 0, values.std(0), 1)
        return cls(column, tuple(values.mean(0).tolist()), tuple(scales.tolist()))

    @classmethod
    def plain(cls, column: str, length: int) -> Self:
        """For numbers that are used as they are."""
        return cls(column, (0.0,) * length, (1.0,) * length)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.column}.{place}" for place in range(len(self.means)))

    def fits(self, entries: list[Any] | None) -> bool:
        return entries is not None and len(entries) == len(self.means) and _are_numbers(entries)

    def encode_cell(self, cell: Any) -> list[float]:
        entries = as_list(cell)
        is_missing = not entries and (entries is not None or is_missing_number(cell))
        if is_missing or (self.is_lenient and not self.fits(entries)):
            return [0.0] * len(self.means)
        values = np.array(entries, float) if self.fits(entries) else np.array(np.inf)
        if (np.abs(values) > LARGEST).any():
            raise InputError(
                f"{self.column!r} must be a list of {len(self.means)} finite numbers; "
                f"got {cell!r:.60}"
            )
        return np.nan_to_num((values - self.means) / self.scales).tolist()

    def encode(self, cells: pd.Series) -> NDArray[Any]:
        return each(self.encode_cell, cells).reshape(len(cells), len(self.names))


@dataclass(frozen=True)
class Tags(Category):
    """An indicator for each level, of which a cell may have several.

    Attributes:
        separator: What stands between the tags in a cell of text, if anything does.
    """

    separator: str | None = None

    def values_in(self, cell: Any) -> list[Any]:
        entries = as_list(cell)
        if entries is None:
            is_joined = self.separator is not None and isinstance(cell, str)
            entries = [part.strip() for part in cell.split(self.separator)] if is_joined else [cell]
        return [entry for entry in entries if not is_blank(entry)]

    def encode_cell(self, cell: Any) -> list[float]:
        row = [0.0] * len(self.names)
        for place in map(self.place_of, self.values_in(cell)):
            if place != NO_LEVEL:
                row[place] = 1.0
        return row

    def encode(self, cells: pd.Series) -> NDArray[Any]:
        return each(self.encode_cell, cells, bool).reshape(len(cells), len(self.names))


def are_vectors(lists: list[list[Any]]) -> bool:
    """Whole numbers in lists of different lengths are tags, such as the ids of items."""
    if not lists or not all(map(_are_numbers, lists)):
        return False
    return any(map(has_fractions, lists)) or len(set(map(len, lists))) == 1


def has_fractions(entries: list[Any]) -> bool:
    return any(isinstance(entry, float | np.floating) for entry in entries)


def separator_of(texts: list[Any]) -> str | None:
    """What joins tags in these different texts, as in "Drama|War", or None.

    Tags come in varying numbers, and are fewer than their combinations. A name with a comma in it,
    or a key that joins the same two fields in every row, stays whole.
    """
    for separator in _SEPARATORS:
        split = [str(text).split(separator) for text in texts]
        tags = {part.strip() for parts in split for part in parts}
        if len(set(map(len, split))) > 1 and len(tags) < len(texts):
            return separator
    return None


def _are_numbers(entries: list[Any]) -> bool:
    return all(entry is None or isinstance(entry, int | float | np.number) for entry in entries)

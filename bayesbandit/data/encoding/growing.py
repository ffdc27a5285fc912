"""How one column of an `OpenSchema` gains features, from cells that come a few at a time."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from bayesbandit.core.checks import InputError
from bayesbandit.data.encoding import lists
from bayesbandit.data.encoding.columns import (
    FEW_VALUES,
    NO_LEVEL,
    Category,
    Code,
    Missing,
    Number,
    Present,
)
from bayesbandit.data.encoding.dates import Calendar, has_time
from bayesbandit.data.encoding.lists import Tags, Vector
from bayesbandit.data.encoding.schema import FEWEST_SIGHTINGS, Encoder
from bayesbandit.data.structures import as_list
from bayesbandit.data.tables.cells import LEAST_DIFFERENT_NUMBERS, LEAST_SHARE_OF_NUMBERS
from bayesbandit.data.values import (
    Declared,
    as_level,
    as_text,
    is_blank,
    is_missing_number,
    is_number,
    number_in,
)

T = TypeVar("T")

_MOST_SIGHTINGS = 2048
_MEASURED = "measured"  # the sighting of a column whose numbers can be no codes
_LEAST_CODE = 1000


@dataclass(frozen=True)
class Column:
    """What is known of one column.

    Attributes:
        name: Its name.
        encoders: Its encoders, of which the first tells its kind.
        sightings: Of categories, the latest values that have no indicator. Of numbers, the first
            spellings of those that came as text, or else whether they are measurements.
    """

    name: str
    encoders: tuple[Encoder, ...] = ()
    sightings: tuple[str, ...] = ()

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(name for encoder in self.encoders for name in encoder.names)

    def knows(self, cell: Any) -> bool:
        """A quick way to tell that a usual cell has nothing to learn from."""
        category = self._category
        if category is not None:
            return isinstance(cell, str) and category.has_level(cell)
        is_plain_number = isinstance(cell, float | int) and cell == cell
        return is_plain_number and type(self.encoders[0]) is Number

    def one(self, kind: type[T]) -> T | None:
        """Its encoder of this kind, if it has one."""
        return next((each for each in self.encoders if isinstance(each, kind)), None)

    def changed(self, old: Encoder | None, *new: Encoder) -> "Column":
        """Put new encoders in the place of an old one, or else after all others."""
        place = len(self.encoders) if old is None else self.encoders.index(old)
        return replace(self, encoders=(*self.encoders[:place], *new, *self.encoders[place + 1 :]))

    @cached_property
    def _category(self) -> Category | None:
        return self.one(Category)


def grown(column: Column, cells: Any, room: int, is_first: bool) -> Column:
    """The column with features for these cells, of which it may gain `room`."""
    is_declared = isinstance(getattr(cells, "dtype", None), pd.CategoricalDtype)
    values = list(cells)
    filled = [cell for cell in values if not is_missing_number(cell) and as_list(cell) != []]
    new = column
    levels = _levels_of(column)
    has_only_markers = bool(levels) and all(map(is_missing_number, levels))
    if filled and (has_only_markers or not column.encoders):
        started = _started(Column(column.name), filled, is_declared, is_first)
        is_text = started.one(Category) is not None
        new = column if has_only_markers and is_text else started
    elif not column.encoders and not all(is_blank(cell) or as_list(cell) == [] for cell in values):
        new = column.changed(None, Category(column.name, ()))  # "NA", until numbers come
    if new.one(Category) is None and new.encoders:
        new = _widened(new, filled, is_declared)
    if new.one(Category) is None and new.encoders and len(filled) < len(values):
        new = new if new.one(Missing) else new.changed(None, Missing(new.name))

    room -= len(new.names - column.names)
    if room < 0:
        return column
    new = _with_levels(new, values, room)
    return new if new.names else column


def _levels_of(column: Column) -> tuple[str, ...]:
    """The levels of a column that has only ever held categories."""
    first = column.encoders[0] if column.encoders else None
    return first.levels if isinstance(first, Category) else ()


def _started(column: Column, filled: list[Any], is_declared: bool, is_first: bool) -> Column:
    """The column's first cells tell its kind.

    In the rounds before a column came its features count as 0. So a late one has its numbers about
    their first values, and an indicator of being there.
    """
    name = column.name
    entries = [each for each in map(as_list, filled) if each]
    encoder: Encoder | None
    if is_declared or any(isinstance(cell, Declared) for cell in filled):
        encoder = None
    elif _are_mostly_numbers(filled):
        filled = list(filter(is_number, filled))
        typical = float(np.median([number_in(cell) for cell in filled]))
        encoder = Number(name, typical=typical) if is_first else Number(name, mean=typical)
        numbers = [number_in(cell) for cell in filled if not isinstance(cell, str)]
        is_measured = any(number % 1 or number < _LEAST_CODE for number in numbers)
        column = replace(column, sightings=(_MEASURED,) * is_measured)
    elif len(entries) == len(filled) and lists.are_vectors(entries):
        encoder = Vector.plain(name, len(entries[0]))
    else:
        encoder = None if entries else Calendar.fit(name, filled)
    if encoder is None:
        separator = None if entries else lists.separator_of(list(set(map(as_text, filled))))
        return column.changed(None, Tags(name, (), separator) if separator else Category(name, ()))
    is_late = not is_first and not isinstance(encoder, Calendar)
    return column.changed(None, encoder, *[Present(name)] * is_late)


def _widened(column: Column, filled: list[Any], is_declared: bool) -> Column:
    """Follow cells that show more to a column of dates, vectors or numbers than its first did."""
    first, name = column.encoders[0], column.name
    if isinstance(first, Calendar):
        needs_hours = any(has_time(first.moment(cell)) for cell in filled)
        return column.changed(first, replace(first, has_hours=first.has_hours or needs_hours))
    if isinstance(first, Vector):
        odd = [each for each in map(as_list, filled) if not first.fits(each)]
        are_tags = odd and all(each and not lists.has_fractions(each) for each in odd)
        # The entries stay features, so nothing that was learnt of them is lost.
        both = replace(first, is_lenient=True), Tags(name, ())
        return column.changed(first, *both) if are_tags else column

    assert isinstance(first, Number)
    words = [cell for cell in filled if not is_number(cell) or isinstance(cell, Declared)]
    is_measured = column.sightings == (_MEASURED,) or (
        first.scale != 1 and first.mean < _LEAST_CODE
    )
    if (is_measured and not is_declared) or not all(isinstance(cell, str) for cell in words):
        return column  # which refuses the word when it is encoded
    spellings = [*column.sightings, *(cell for cell in filled if isinstance(cell, str))]
    if words or is_declared or _are_spelt_apart(spellings):
        # The numbers stay a feature, so nothing that was learnt of them is lost.
        coded = column.changed(first, Code(**vars(first)), Category(name, ()))
        return replace(coded, sightings=())
    return replace(column, sightings=tuple(dict.fromkeys(spellings))[:FEW_VALUES])


def _with_levels(column: Column, values: list[Any], room: int) -> Column:
    """Past the first few categories, a value must recur to get an indicator. So ids get none."""
    old = category = column.one(Category)
    if category is None:
        return column
    if type(category) is Category and any(_is_new_list(category, cell) for cell in values):
        category = Tags(category.column, category.levels)
    parts = [part for cell in values for part in category.values_in(cell)]
    if any(as_list(part) is not None for part in parts if not isinstance(part, str | tuple)):
        raise InputError(f"{column.name!r} holds lists within a list, which make no features")
    counts = Counter(as_level(part) for part in parts if _is_new(category, part))

    free = max(FEW_VALUES - len(category.levels), 0)
    admitted = [
        level
        for rank, (level, count) in enumerate(counts.most_common())
        if rank < free or count + column.sightings.count(level) >= FEWEST_SIGHTINGS
    ]
    levels = dict.fromkeys(admitted[:room])
    waiting = [level for level in counts.elements() if level not in levels] if room else []
    if levels:
        category = replace(
            category, levels=(*category.levels, *filter(levels.__contains__, counts))
        )
    column = column if category is old else column.changed(old, category)
    return replace(column, sightings=(*column.sightings, *waiting)[-_MOST_SIGHTINGS:])


def _is_new_list(category: Category, cell: Any) -> bool:
    return as_list(cell) is not None and category.place_of(cell) == NO_LEVEL


def _is_new(category: Category, cell: Any) -> bool:
    """The integer 7 is new beside "007", but a float may be a reader's form of "1.50"."""
    if isinstance(cell, float) and category.place_of(cell) != NO_LEVEL:
        return False
    return not (
        is_blank(cell) or category.has_level(as_text(cell)) or category.has_level(as_level(cell))
    )


def _are_mostly_numbers(cells: list[Any]) -> bool:
    """As in a file, a few words do not turn many different measurements into categories."""
    numbers = list(filter(is_number, cells))
    if len(numbers) == len(cells):
        return not _are_spelt_apart(cells)
    is_varied = len(set(numbers)) >= LEAST_DIFFERENT_NUMBERS
    return is_varied and len(numbers) >= LEAST_SHARE_OF_NUMBERS * len(cells)


def _are_spelt_apart(cells: list[Any]) -> bool:
    """Whether two strings are the same number, as "1.1" and "1.10" are. Those are codes."""
    texts = {cell.strip() for cell in cells if isinstance(cell, str)}
    return len(set(map(number_in, texts))) < len(texts)

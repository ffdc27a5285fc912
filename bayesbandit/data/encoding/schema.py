"""Turn the columns of a table into features."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.data.encoding import lists
from bayesbandit.data.encoding.columns import (
    FEW_VALUES,
    Blank,
    Category,
    Code,
    Missing,
    Number,
    Present,
)
from bayesbandit.data.encoding.dates import Calendar
from bayesbandit.data.encoding.lists import Tags, Vector
from bayesbandit.data.structures import as_list
from bayesbandit.data.tables.cells import holds_numbers
from bayesbandit.data.tables.sheets import by_column
from bayesbandit.data.values import as_text, is_missing_number

# A policy keeps a matrix of this size squared, and products of features reach it quickly.
MOST_FEATURES = 2000

# Among many categories, one that has come less often than this gets no indicator.
FEWEST_SIGHTINGS = 3
_ALWAYS_KEPT = 100  # the commonest categories of a table's column

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uid|uuid)|index|row|row[\W_]?(id|no|num|number)|userid)"  # user_id, Row No
    r"|.*[a-z]I[dD]"  # userId
)

# Up to this many measurements may well be consecutive numbers, as ages are.
_FEW_ROWS = 100

Encoder = Number | Category | Missing | Calendar | Vector

_KINDS = {
    kind.__name__: kind
    for kind in (Number, Code, Category, Tags, Calendar, Vector, Missing, Blank, Present)
}


@dataclass(frozen=True)
class Schema:
    """How to encode a table: learnt from one frame, and the same for every later one.

    Numbers and vectors are standardised. Text becomes an indicator for each category, a list one
    for each tag, and a date one for its weekday and its hour. A column with missing cells gets one
    more indicator for those.

    >>> import pandas as pd
    >>> schema = Schema.fit(pd.DataFrame({"age": [20, 40], "city": ["Oslo", "Rome"]}))
    >>> schema.names
    ('age', 'city=Oslo', 'city=Rome')
    >>> schema.encode(pd.DataFrame({"age": [50], "city": ["Lima"]}))
    array([[2., 0., 0.]])
    """

    encoders: tuple[Encoder, ...]

    @classmethod
    def fit(cls, frame: pd.DataFrame, most: int = MOST_FEATURES) -> Self:
        """Learn from a frame as `read_table` gives it. Empty and id-like columns are left out.

        Where there would be over `most` features, the rarest categories get none.
        """
        encoders = [encoder for _, cells in frame.items() for encoder in _fit_column(cells)]
        return cls(tuple(_without_rare_levels(encoders, frame, most)))

    @classmethod
    def plain(cls, columns: Iterable[Any]) -> Self:
        """Columns of numbers, used as they are."""
        return cls(tuple(Number(str(column)) for column in columns))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return tuple(dict.fromkeys(encoder.column for encoder in self.encoders))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each feature."""
        return tuple(name for encoder in self.encoders for name in encoder.names)

    def encode(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        """The (rows, features) matrix. Columns are found by name, and others are ignored."""
        given = by_column(frame, self.columns)
        for column in self.columns:
            if column not in given:
                raise InputError(f"the table lacks the column {column!r}, which the schema needs")
        blocks = [encoder.encode(given[encoder.column]) for encoder in self.encoders]
        # This gives the result its rows and its dtype, even if there are no features.
        no_features = np.empty((len(frame), 0))
        return np.hstack([no_features, *blocks])

    def encode_row(self, row: Mapping[Any, Any]) -> NDArray[np.float64]:
        """`encode` for one row, without the cost of pandas."""
        features: list[float] = []
        for encoder in self.encoders:
            column = encoder.column
            if column not in row:
                row = by_column(row, self.columns)
                if column not in row:
                    needed = list(self.columns)
                    raise InputError(f"the context lacks {column!r}; it needs {needed!r:.200}")
            features += encoder.encode_cell(row[column])
        return np.array(features, dtype=np.float64)

    def to_json(self) -> list[dict[str, Any]]:
        """Plain values that `json.dumps` takes."""
        return [{"kind": type(each).__name__, **asdict(each)} for each in self.encoders]

    @classmethod
    def from_json(cls, entries: list[dict[str, Any]]) -> Self:
        """The inverse of `to_json`."""
        return cls(tuple(_encoder_from_json(**entry) for entry in entries))


def _encoder_from_json(kind: str, **fields: Any) -> Encoder:
    if kind == "Number":
        fields["mean"] = checks.number("a saved encoding's mean", fields["mean"])
        fields["scale"] = checks.number("a saved encoding's scale", fields["scale"], above=0)
    return _KINDS[kind](**{name: checks.with_tuples(value) for name, value in fields.items()})


def _fit_column(cells: pd.Series) -> list[Encoder]:
    if cells.isna().all():
        return []
    if _is_numeric_id(cells):
        warnings.warn(
            f"column {cells.name!r} holds whole numbers that look like ids, and is left out; "
            "if they are measurements, write them with a decimal point",
            stacklevel=3,
        )
        return []
    encoder = Number.fit(cells) if holds_numbers(cells) else _fit_text(cells)
    if not encoder.names:
        return []
    indicator = Blank if isinstance(encoder, Category) else Missing
    return [encoder, indicator(encoder.column)] if cells.hasnans else [encoder]


def _fit_text(cells: pd.Series) -> Encoder:
    column, values = str(cells.name), cells.dropna().unique().tolist()
    encoder = Category(column, ())
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        filled = [value for value in values if not is_missing_number(value)] or values
        calendar = Calendar.fit(column, filled)
        if calendar is not None:
            return calendar
        found = [entries for entries in map(as_list, filled) if entries]
        if lists.are_vectors(found):
            return Vector.fit(column, [each for each in map(as_list, cells.dropna()) if each])
        separator = None if found else lists.separator_of(values)
        if found or separator:
            encoder = Tags(column, (), separator)

    counts = _counts(encoder, cells)
    if len(counts) > max(FEW_VALUES, counts.total() / 2):
        warnings.warn(
            f"column {column!r} has {len(counts):,} different values in {counts.total():,} cells, "
            "like an id or free text, and is left out",
            stacklevel=2,
        )
        return encoder
    return replace(encoder, levels=tuple(sorted(counts)))


def _counts(encoder: Category, cells: pd.Series) -> Counter[str]:
    counts: Counter[str] = Counter()
    for cell, count in cells.value_counts().items():
        for value in encoder.values_in(cell) if count else ():
            counts[as_text(value)] += count
    return counts


def _without_rare_levels(encoders: list[Encoder], frame: pd.DataFrame, most: int) -> list[Encoder]:
    """Past a column's commonest categories, keep those that recur, as far as there is room."""
    columns = {str(name): cells for name, cells in frame.items()}
    further: list[tuple[int, str, str]] = []
    for encoder in encoders:
        if isinstance(encoder, Category) and len(encoder.levels) > _ALWAYS_KEPT:
            counts = _counts(encoder, columns[encoder.column])
            ranked = sorted((-count, encoder.column, level) for level, count in counts.items())
            further += ranked[_ALWAYS_KEPT:]

    room = max(most - sum(len(encoder.names) for encoder in encoders) + len(further), 0)
    recurring = sorted(entry for entry in further if -entry[0] >= FEWEST_SIGHTINGS)
    if len(recurring) > room:
        warnings.warn(
            f"the {len(recurring) - room:,} rarest categories, such as {recurring[room][2]!r} in "
            f"column {recurring[room][1]!r}, count as none, since a policy takes at most "
            f"{MOST_FEATURES:,} features",
            stacklevel=2,
        )
    dropped = {entry[1:] for entry in set(further) - set(recurring[:room])}

    def trimmed(encoder: Category) -> Category:
        levels = [level for level in encoder.levels if (encoder.column, level) not in dropped]
        return replace(encoder, levels=tuple(levels))

    return [trimmed(each) if isinstance(each, Category) else each for each in encoders]


def _is_numeric_id(cells: pd.Series) -> bool:
    """Many whole numbers under a name such as `user_id`, or a long count of the rows."""
    if not pd.api.types.is_integer_dtype(cells):
        return False
    if _ID_NAME.fullmatch(str(cells.name)):
        return cells.nunique() > FEW_VALUES
    if len(cells) <= _FEW_ROWS:
        return False
    span = int(cells.max()) - int(cells.min()) + 1
    return span == len(cells) and cells.is_unique

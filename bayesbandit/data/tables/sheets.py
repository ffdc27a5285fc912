"""A table before its types are known: its header, and when two spellings name one column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.data.structures import flat_frame

# The header is looked for in this many rows.
HEAD_ROWS = 60

# What `Sheet` and pandas call a column without a name.
UNNAMED = re.compile(r"Unnamed: \d+")


class Style(NamedTuple):
    """How a source writes its cells. The defaults are those of a data frame.

    Attributes:
        has_types: Whether it tells the text "7" from the number 7, which CSV cannot.
        is_exact: Whether a name is exactly its string. In a file that people edit, spaces around
            a name mean nothing, and "NA" among numbers is a missing cell.
        decimal_commas: Whether it is known to write one and a half as 1,5.
    """

    has_types: bool = True
    is_exact: bool = True
    decimal_commas: bool = False


FRAME_STYLE = Style()


class Sheet:
    """A table's cells as they came, under a distinct name for each column."""

    def __init__(self, frame: pd.DataFrame, style: Style = FRAME_STYLE):
        self.header = _distinct_names(frame.columns)
        self.frame = frame.set_axis(self.header, axis=1)
        self.style = style

    def flattened(self, columns: Collection[str]) -> "Sheet":
        """The sheet in which the nested objects of these columns are columns such as `user.age`."""
        return Sheet(flat_frame(self.frame, columns), self.style)

    def columns(self, name: object, role: str = "column") -> list[str]:
        """`column`, or for the name of a nested object all the columns that it became."""
        start = fold(f"{name}.")
        inner = [found for found in self.header if fold(found).startswith(start)]
        is_whole = fold(str(name)) in map(fold, self.header)
        return inner if inner and not is_whole else [self.column(name, role)]

    def column(self, name: object, role: str = "column") -> str:
        """The header's spelling of a name, which may differ in case, spaces and underscores."""
        name = str(name).strip()
        alike = [found for found in self.header if fold(found) == fold(name)]
        if len(alike) == 1:
            return alike[0]
        if alike and name not in alike:
            raise InputError(
                f"the {role} {name!r} could be {alike[0]!r} or {alike[1]!r}; give the exact name"
            )
        return checks.one_of(role, name, self.header)


def by_column(given: Mapping[Any, Any] | pd.DataFrame, columns: Collection[str]) -> dict[str, Any]:
    """The given values under their keys as text, each respelt as the column that it names.

    >>> by_column({"city": "Oslo", 7: 1.5}, ["CITY", "7"])
    {'7': 1.5, 'CITY': 'Oslo'}
    """
    named = {str(key): value for key, value in given.items()}
    unknown = named.keys() - set(columns)
    for column in [column for column in columns if unknown and column not in named]:
        alike = [key for key in unknown if key in named and fold(key) == fold(column)]
        if len(alike) == 1:
            named[column] = named.pop(alike[0])
    return named


def fold(name: str) -> str:
    """What the spellings of a name have in common, whatever their case, spaces and underscores."""
    lower = unicodedata.normalize("NFKC", name).strip().casefold()
    return re.sub(r"[\s_]+", " ", lower)


def names_any(row: Iterable[str], expected: Collection[str]) -> bool:
    """Whether a cell of the row spells one of the expected names."""
    wanted = set(map(fold, expected))
    return not wanted.isdisjoint(map(fold, row))


def _distinct_names(header: Iterable[object]) -> list[str]:
    """The header as trimmed text, with a name made up for each blank cell."""
    names = [str(name).strip() or f"Unnamed: {place}" for place, name in enumerate(header)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"more than one column is named {name!r}; the header must name each once"
            )
    return names


def find_header(head: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """The header's place among these rows, none of them empty. Those above it are a title."""
    filled = [sum(1 for cell in row if cell.strip()) for row in head]
    candidates = [place for place, row in enumerate(head) if names_any(row, expected)]
    if candidates:
        # A title may mention a column, so the header must be about the fullest candidate.
        # It may be one cell short, since the index often has no name.
        fullest = max(filled[place] for place in candidates)
        enough = fullest - 1 if fullest > 2 else fullest
        return next(place for place in candidates if filled[place] >= enough)
    for place, row in enumerate(head):
        is_title = filled[place] <= 1 and row[0].strip() != ""
        if not is_title:
            return place
    return 0

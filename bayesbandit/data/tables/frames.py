"""Read a file or a DataFrame into a frame whose columns are numbers or text."""

import re
import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd

from bayesbandit.core.checks import InputError
from bayesbandit.data.tables.cells import as_names, typed
from bayesbandit.data.tables.formats import open_sheet
from bayesbandit.data.tables.loading import Source
from bayesbandit.data.tables.sheets import UNNAMED, Sheet, fold
from bayesbandit.data.values import is_blank, number_in

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_LEAST_ROWS_WITH_TOTAL = 3


def read_table(
    source: Source, *, label: str | None = None, task: str | None = None, drop: tuple[str, ...] = ()
) -> pd.DataFrame:
    """A frame of numbers and text, with NaN for missing cells.

    A file's rows are indexed by their line, so that an error can name it.

    Args:
        source: A DataFrame, or the path of a CSV, TSV, Parquet, xlsx or JSON Lines file, which
            may be gzipped.
        label: A column of names that must exist. The frame spells its name as given here.
        task: Another column of names that must exist.
        drop: Columns to leave out.
    """
    expected = drop if label is None else (label, *drop)
    sheet = open_sheet(source, expected)
    as_they_are = {fold(str(name)) for name in (label, task, *drop) if name is not None}
    sheet = sheet.flattened([name for name in sheet.header if fold(name) not in as_they_are])
    try:
        labels = [] if label is None else [sheet.column(label)]
        dropped = [column for name in drop for column in sheet.columns(name)]
    except InputError as error:
        hint = "" if isinstance(source, pd.DataFrame) else " (a header must name the columns)"
        raise InputError(f"{error}{hint}") from None
    if set(labels) & set(dropped):
        raise InputError(f"the label {label!r} cannot be dropped")
    tasks = [] if task is None else [sheet.column(task, "task column")]
    kept = [name for name in sheet.header if name not in dropped]
    frame = read_columns(sheet, kept, labels + tasks)
    return frame.rename(columns=dict.fromkeys(labels, label))


def read_columns(sheet: Sheet, columns: list[str], labels: Collection[str]) -> pd.DataFrame:
    """These columns, typed, less the row numbers that pandas and R write first."""
    if not columns:
        raise InputError("the table has no columns")
    frame = without_total(sheet.frame[columns], labels)
    first = sheet.header[0]
    if first in frame and first not in labels and _numbers_the_rows(frame[first]):
        frame = frame.drop(columns=first)
    if frame.empty:
        lacking = "columns" if len(frame) else "rows"
        raise InputError(f"the table has no {lacking}")
    read = {name: as_names if name in labels else typed for name in frame}
    return pd.DataFrame({name: read[name](frame[name], sheet.style) for name in frame})


def without_total(frame: pd.DataFrame, labels: Collection[str] = ()) -> pd.DataFrame:
    """Leave out a last row of totals, which would otherwise count as data."""
    if len(frame) < _LEAST_ROWS_WITH_TOTAL:
        return frame
    for name, column in frame.items():
        names_the_rows = name == frame.columns[0] or name in labels
        if names_the_rows and _ends_in_total(column) and _sums_up(frame):
            last = column.iloc[-1]
            warnings.warn(f"the last row is left out, since it reads {last!r}", stacklevel=2)
            return frame.iloc[:-1]
    return frame


def _sums_up(frame: pd.DataFrame) -> bool:
    """Whether the last row has a gap or a column's sum. If not, "Total" is just a name."""
    for _, column in frame.items():
        *above, last = map(number_in, column)
        if is_blank(column.iloc[-1]) or np.isclose(np.nansum(above), last, rtol=0.01):
            return True
    return False


def _numbers_the_rows(column: pd.Series) -> bool:
    if not UNNAMED.fullmatch(str(column.name)):
        return False
    return column.astype(str).is_unique


def _ends_in_total(column: pd.Series) -> bool:
    """Whether its last cell, and no other, is a word such as "Total"."""
    last = column.iloc[-1]
    if not isinstance(last, str) or not _TOTAL.fullmatch(last.strip()):
        return False
    return (column.astype(str) == last).sum() == 1

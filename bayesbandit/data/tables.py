"""Read a CSV file or a DataFrame into a frame whose columns are numbers or text."""

import csv
import gzip
import io
import os
import re
import warnings
import zlib
from collections import Counter
from pathlib import Path

import pandas as pd

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError

Source = str | os.PathLike[str] | pd.DataFrame

BLANK = ("", "?")
MISSING = (*BLANK, "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")

_SEPARATORS = ",;\t|"
_UNNAMED = re.compile(r"(Unnamed: \d+)?")
_NUMBER_LIKE = r"[-+−($€£\s]*[\d.,'’\s]*\d([eE][-+]?\d+)?[-)%$€£\s]*"


def read_table(source: Source, *, label: str | None = None, drop: tuple[str, ...] = ()) -> pd.DataFrame:
    """A frame of numbers and text, with NaN for missing cells. A file's rows are indexed by their line.

    Args:
        source: A DataFrame, or the path of a CSV file in UTF-8, which may be gzipped.
        label: A column that must exist, and in which words such as "NA" are names, not missing cells.
        drop: Columns to leave out.
    """
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        raise InputError(f"a table must be the path of a CSV file or a DataFrame; got {type(source).__name__}")
    frame = _named(source if isinstance(source, pd.DataFrame) else _read_csv(Path(source), label))
    if label in drop:
        raise InputError(f"the label {label!r} cannot be dropped")
    try:
        for name in drop if label is None else (label, *drop):
            checks.one_of("column", name, frame.columns)
    except InputError as error:
        hint = "" if isinstance(source, pd.DataFrame) else " (the file's first line must name the columns)"
        raise InputError(f"{error}{hint}") from None
    frame = frame.drop(columns=list(drop))
    if frame.empty:
        raise InputError(f"the table has no {'columns' if len(frame) else 'rows'}")
    return pd.DataFrame({name: _typed(column, is_label=name == label) for name, column in frame.items()})


def locate(column: pd.Series, wrong: pd.Series) -> str:
    """The first wrong cell of a column, in words."""
    first = int(wrong.to_numpy().argmax())
    row = f"{column.index.name or 'row'} {column.index[first]}"
    return f"column {column.name!r} has {str(column.iloc[first])!r:.60} at {row}"


def _read_csv(path: Path, label: str | None) -> pd.DataFrame:
    try:
        raw = path.expanduser().read_bytes()
        raw = gzip.decompress(raw) if path.suffix.lower() == ".gz" else raw
        separator, header, lines = _survey(raw)
        markers = {str(i): list(BLANK if name == label else MISSING) for i, name in enumerate(header)}
        frame = pd.read_csv(
            _text(raw),
            sep=separator,
            decimal=_decimal_mark(raw, separator),
            header=None,
            names=list(markers),
            skiprows=lambda record: record >= len(lines) or not lines[record],
            skip_blank_lines=False,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=markers,
            low_memory=False,
        )
    except UnicodeDecodeError:
        raise InputError(f"cannot read {path}: it is not UTF-8 text; save it as CSV in UTF-8") from None
    except (OSError, EOFError, ValueError, csv.Error, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    return frame.set_axis(header, axis=1).set_axis(pd.Index(filter(None, lines), name="line"))


def _text(raw: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(raw), encoding="utf-8-sig")


def _survey(raw: bytes) -> tuple[str, list[str], list[int]]:
    """The separator, the header, and each record's line, or 0 for one that holds no data.

    pandas would pad a short row and rename a repeated column without a word, so the shape is checked here.
    """
    first = next((line for line in _text(raw) if line.strip()), "")
    separator = max(_SEPARATORS, key=re.sub(r'"[^"]*"', "", first).count)
    reader = csv.reader(_text(raw), delimiter=separator, skipinitialspace=True)
    header: list[str] = []
    lines = []
    for cells in reader:
        filled = any(map(str.strip, cells))
        lines.append(reader.line_num if filled and header else 0)
        if filled and not header:
            header = cells
        elif filled and len(cells) != len(header):
            raise ValueError(
                f"line {reader.line_num} has {len(cells)} cell(s), but the header has {len(header)}; "
                "the first line must name the columns, and every row must fill them"
            )
        elif filled and cells == header:
            raise ValueError(f"line {reader.line_num} repeats the header")
    if not any(lines):
        raise ValueError("it has a header but no rows" if header else "it is empty")
    return separator, [name.strip() for name in header], lines


def _decimal_mark(raw: bytes, separator: str) -> str:
    """A comma only where the file leaves no doubt: 1,234 alone could be a thousand."""
    commas = separator == ";" and re.search(rb"\d,(\d\d?|\d{4,})\b", raw) and not re.search(rb"\d\.\d", raw)
    return "," if commas else "."


def _named(frame: pd.DataFrame) -> pd.DataFrame:
    """Give each column a distinct name, and leave out the row numbers that pandas and R write first."""
    names = [str(name).strip() for name in frame.columns]
    frame = frame.set_axis([name or f"Unnamed: {i}" for i, name in enumerate(names)], axis=1)
    if repeated := [name for name, count in Counter(frame.columns).items() if count > 1]:
        raise InputError(f"more than one column is named {repeated[0]!r}; the header must name each once")
    return frame.iloc[:, 1:] if names and _UNNAMED.fullmatch(names[0]) and frame.iloc[:, 0].is_unique else frame


def _typed(column: pd.Series, *, is_label: bool) -> pd.Series:
    """Numbers if every cell is one or is missing, or else text. Declared categories stay categories."""
    if pd.api.types.is_any_real_numeric_dtype(column):
        return column
    text = column.astype(object).map(lambda cell: str(cell).strip(), na_action="ignore").astype(object)
    text = text.mask(text.isin(BLANK if is_label else MISSING))
    if isinstance(column.dtype, pd.CategoricalDtype):
        return text.astype("category")
    known = text.mask(text.isin(MISSING if is_label else ["None"]))
    numbers = pd.to_numeric(known, errors="coerce")
    stray = known.notna() & numbers.isna()
    if not stray.any() and numbers.notna().any():
        return numbers
    values = known.dropna().drop_duplicates().astype(str)
    # One typo or a currency sign must not turn a column of measurements into categories.
    alike = values.str.fullmatch(_NUMBER_LIKE)
    if not is_label and len(alike) >= 10 and alike.mean() >= 0.9:
        raise InputError(
            f"{locate(column, stray)}, in what looks like a column of numbers; "
            "write plain numbers such as -1234.5 and leave missing cells blank, or drop the column"
        )
    _warn_of_twins(values)
    return text


def _warn_of_twins(values: pd.Series) -> None:
    """Values such as "Yes" and "yes." may or may not mean the same: keep them apart, and say so."""
    keys = values.str.normalize("NFKC").str.casefold().str.rstrip(".")
    if len(repeated := keys[keys.duplicated()]):
        one, other = values[keys == repeated.iloc[0]].iloc[:2]
        warnings.warn(f"column {values.name!r} has both {one!r} and {other!r}, which count as different", stacklevel=2)

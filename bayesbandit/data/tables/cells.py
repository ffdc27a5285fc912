"""Whether a column holds numbers, categories or names, and how its file writes numbers."""

import re
import warnings
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bayesbandit.core.checks import InputError
from bayesbandit.data.names import number_if_exact, numbers_if_exact
from bayesbandit.data.structures import as_kept_text
from bayesbandit.data.tables.sheets import FRAME_STYLE, Style
from bayesbandit.data.values import (
    DECIMAL_POINT,
    LARGEST_EXACT,
    MARKERS,
    is_blank,
    plain,
    split_unit,
)

TEXT = pd.StringDtype("pyarrow")  # compact, and quick to search

_WHOLE_NUMBER = r"[-+]?[0-9]{1,100}"
_NUMBER = r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[iI]nf(inity)?)"
_PLAIN_DECIMAL = r"-?[0-9]+(\.[0-9]+|(\.[0-9]+)?e[-+][0-9]+)"
_DECIMAL_COMMA = r"[-+]?([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d+)?([eE][-+]?\d+)?"  # 1.234,5
_THOUSANDS_GAP = "[ '’\u00a0\u202f]"
_WITH_GAPS = r"[-+]?\d{1,3}(" + _THOUSANDS_GAP + r"\d{3})+([.,]\d+)?"  # 1 234,5
_NUMBER_LIKE = r"[-+−($€£\s]*[\d.,'’\s]*\d([eE][-+]?\d+)?[-)%$€£\s]*"  # ($1,234) or 12%
_DATE_OR_VERSION = r"\d+\.\d+\.\d"

# A column is meant to hold numbers if it has this many different values, and this share look so.
LEAST_DIFFERENT_NUMBERS = 10
LEAST_SHARE_OF_NUMBERS = 0.9
# Among numbers, text in at most this share of the cells is more likely a slip than a category.
_MOST_SHARE_OF_SLIPS = 0.05


def holds_numbers(column: pd.Series) -> bool:
    """Whether its dtype is one of integers or floats."""
    return pd.api.types.is_any_real_numeric_dtype(column)


def holds_objects(column: pd.Series) -> bool:
    """Whether it holds Arrow's lists or structs, or Python objects other than strings."""
    if column.dtype == object:
        return pd.api.types.infer_dtype(column) != "string"
    return column.dtype.type in (list, dict)


def locate(column: pd.Series, wrong: ArrayLike) -> str:
    """The first wrong cell of a column, in words."""
    first = int(np.argmax(np.asarray(wrong)))
    row = f"{column.index.name or 'row'} {column.index[first]}"
    cell = column.iloc[first]
    found = "no value" if is_blank(cell) else f"{str(cell)!r:.60}"
    return f"column {column.name!r} has {found} at {row}"


def require(column: pd.Series, right: ArrayLike, rule: str) -> None:
    """Raise an `InputError` with the first cell that is not right, and the rule that it breaks."""
    if not np.all(right):
        raise InputError(f"{locate(column, ~np.asarray(right))}; {rule}")


def inferred(objects: pd.DataFrame) -> pd.DataFrame:
    """`infer_objects`, except in a column where floats would round a long whole number."""
    frame = objects.infer_objects()
    for name, column in list(frame.items()):
        if column.dtype == float and column.abs().max() >= LARGEST_EXACT:
            frame[name] = objects[name]
    return frame


def distinct_text(column: pd.Series) -> tuple[NDArray[np.intp], pd.Series]:
    """Each cell's place among the column's values (-1 if missing), and those as text.

    Columns repeat their values, and work on these is done once for each.
    """
    try:
        if holds_objects(column):
            column = column.astype(object).map(as_kept_text, na_action="ignore")
        codes, values = pd.factorize(column)
        if not isinstance(values.dtype, pd.StringDtype):
            values = pd.Index([str(plain(value)) for value in values.tolist()], dtype=TEXT)
        return codes, pd.Series(values, dtype=TEXT)
    except UnicodeError:  # half of a surrogate pair, which JSON can spell
        raise InputError(f"column {column.name!r} has text that is not valid Unicode") from None


def as_names(column: pd.Series, style: Style = FRAME_STYLE) -> pd.Series:
    """A column of arms, classes or tasks as Python's own values. Different names stay different."""
    cells = column
    if holds_objects(column):
        cells = pd.Series(
            [None if is_blank(cell) else _as_name(cell) for cell in column], dtype=object
        )
    codes, found = pd.factorize(cells)
    given = [None if is_blank(name) else _as_name(name) for name in found.tolist()]
    infinite = [place for place, name in enumerate(given) if name in (np.inf, -np.inf)]
    require(column, ~np.isin(codes, infinite), "that is not a name")
    names = given if style.is_exact else _names_in_file(given, style)
    different = [name for name in dict.fromkeys(names) if name is not None]
    if all(isinstance(name, float) and name.is_integer() for name in different):
        names = [None if name is None else int(name) for name in names]
    if any(isinstance(name, str) for name in different):
        _warn_of_two_spellings(column, pd.Series(different, dtype=object))
    cells = _spread(pd.Series(names, dtype=object), codes, column)
    return cells.astype("category") if isinstance(column.dtype, pd.CategoricalDtype) else cells


def _as_name(cell: Any) -> Any:
    """Text, a number or a tuple as it is, and anything else, such as a date, as its text."""
    if isinstance(cell, Decimal):
        return number_if_exact(str(cell))
    name = plain(cell)
    return name if isinstance(name, str | int | float | tuple) else str(cell)


def _names_in_file(given: list[Any], style: Style) -> list[Any]:
    """The names without spaces around them. Among numbers, a marker such as NA becomes None."""
    names = [name.strip() if isinstance(name, str) else name for name in given]
    present = [name for name in dict.fromkeys(names) if name not in (None, *MARKERS)]
    read = present
    if not style.has_types:
        mark = "," if style.decimal_commas else "."
        read = numbers_if_exact([name.replace(mark, ".") for name in present])
    if not read or any(isinstance(name, str) for name in read):
        return names
    numbers = dict(zip(present, read, strict=True))
    return [numbers.get(name) for name in names]


def typed(column: pd.Series, style: Style = FRAME_STYLE) -> pd.Series:
    """A column of features: numbers if every cell is one or is missing, or else text."""
    if holds_numbers(column) and not _floats_would_merge(column):
        return column
    if _holds_plain_decimals(column, style):  # most cells of most files, which need no more rules
        return _as_floats(column)
    codes, values = distinct_text(column)
    trimmed = values.str.strip()
    if not style.is_exact or trimmed.is_unique:
        values = trimmed
    values = values.mask(trimmed == "")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _spread(values, codes, column).astype("category")

    present = trimmed[~trimmed.isin(["", "None", *MARKERS])]
    if present.str.contains("[0-9]").any():
        numbers = _parse_numbers(present, column, style)
        if not _are_codes(present, numbers, style.has_types and not holds_objects(column)):
            if not numbers.hasnans:
                return _spread(numbers.reindex(values.index), codes, column)
            _check_text_is_meant(column, present, np.isin(codes, numbers.index[numbers.isna()]))
    if not style.has_types and values.dropna().str.lower().isin(["true", "false"]).all():
        values = values.str.capitalize()
    _warn_of_two_spellings(column, values.dropna().drop_duplicates())
    return _spread(values, codes, column)


def _floats_would_merge(numbers: pd.Series) -> bool:
    """Whether it holds different whole numbers that are the same float, as long ids may be."""
    is_long = numbers.dtype.kind in "iu" and (numbers.abs() >= LARGEST_EXACT).any()
    return bool(is_long) and numbers.dropna().astype(float).nunique() < numbers.nunique()


def _holds_plain_decimals(column: pd.Series, style: Style) -> bool:
    """Whether it is a CSV file's column in which every filled cell is written like -12.5."""
    if style.has_types or style.decimal_commas or not column.count() or holds_objects(column):
        return False
    return bool(column.str.fullmatch(_PLAIN_DECIMAL).all())


def _as_floats(numbers: pd.Series) -> pd.Series:
    floats = numbers.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    return pd.Series(floats, numbers.index, name=numbers.name)


def _are_codes(texts: pd.Series, numbers: pd.Series, are_strings: bool) -> bool:
    """Whether reading these texts as those numbers would lose what tells them apart.

    So it is with 007 and with a long id. It is also so with "1.1" beside "1.10", if the source
    says that they are strings. In a CSV file those two may well be the same measurement.
    """
    is_long = (numbers.abs() >= LARGEST_EXACT) & texts.str.isdecimal()
    if is_long.any() or texts.str.fullmatch(r"0\d+").any():
        return True
    return are_strings and numbers.nunique() < texts[numbers.notna()].nunique()


def numbers_in(column: pd.Series, style: Style = FRAME_STYLE) -> pd.Series:
    """A column that must hold numbers, with NaN for other cells. True and false are 1 and 0."""
    if holds_numbers(column):
        return column.astype(np.float64) if column.hasnans else column
    if _holds_plain_decimals(column, style):
        return _as_floats(column)
    codes, values = distinct_text(column)
    values = values.str.strip().str.lower().replace({"true": "1", "false": "0"})
    present = values[~values.isin(["", *map(str.lower, MARKERS)])]
    return _spread(_parse_numbers(present, column, style).reindex(values.index), codes, column)


def _spread(values: pd.Series, codes: NDArray[np.intp], column: pd.Series) -> pd.Series:
    """From an entry for each of a column's different values to one for each of its cells."""
    array = values.to_numpy(object, na_value=np.nan) if values.dtype == TEXT else values.to_numpy()
    cells = pd.api.extensions.take(array, codes, allow_fill=True)
    return pd.Series(cells, column.index, dtype=cells.dtype, name=column.name)


def _parse_numbers(values: pd.Series, column: pd.Series, style: Style) -> pd.Series:
    """Some of a column's values, from text to numbers or NaN. Whole numbers stay integers."""
    if len(values) and values.str.fullmatch(_WHOLE_NUMBER).all():
        whole = pd.Series([int(value) for value in values.tolist()], values.index)
        return whole if holds_numbers(whole) else whole.astype(np.float64)
    unit = ""
    is_number = values.str.fullmatch(_NUMBER)
    if style.decimal_commas or not is_number.all():
        values, unit = _without_unit(values.str.replace("−", "-"))
        without_gaps = values.str.replace(_THOUSANDS_GAP, "", regex=True)
        values = values.mask(values.str.fullmatch(_WITH_GAPS), without_gaps)
        values = _with_plain_marks(values, column, style.decimal_commas, unit)
        is_number = values.str.fullmatch(_NUMBER)
    numbers = _as_floats(values.where(is_number))
    return numbers / 100 if unit == "%" else numbers


def _without_unit(values: pd.Series) -> tuple[pd.Series, str]:
    """Take away a currency or percent sign, if every number but 0 has the same one."""
    if not values.str.contains("[$€£¥₹%]").any():
        return values, ""
    numbers, units = zip(*map(split_unit, values.tolist()), strict=True)
    counted = {
        unit for number, unit in zip(numbers, units, strict=True) if re.search("[1-9]", number)
    }
    if len(counted) > 1:
        return values, ""
    return pd.Series(numbers, values.index, dtype=TEXT), max(units)


def _with_plain_marks(
    values: pd.Series, column: pd.Series, decimal_commas: bool, unit: str
) -> pd.Series:
    """Turn 1.234,5 or 1,234.5 into 1234.5, but only where the column leaves no doubt."""
    fits_point = values.str.fullmatch(DECIMAL_POINT)
    fits_comma = values.str.fullmatch(_DECIMAL_COMMA)
    if fits_point.all() and fits_comma.all():
        doubtful_marks = "[.]" if decimal_commas else "[.,]" if unit == "€" else ","
        for doubtful in values[values.str.contains(doubtful_marks)].head(1):
            wrong = column.astype(str).str.contains(doubtful.lstrip("-"), regex=False, na=False)
            raise InputError(
                f"{locate(column, wrong)}, whose mark could stand for decimals or for thousands; "
                "write plain numbers such as -1234.5"
            )

    only_point = fits_point & ~fits_comma
    only_comma = fits_comma & ~fits_point
    column_says_comma = only_comma.any() and not only_point.any()
    if column_says_comma or (decimal_commas and fits_comma.all()):
        return values.mask(fits_comma, values.str.replace(".", "").str.replace(",", "."))
    if (only_point & values.str.contains(",")).any() and not only_comma.any():
        return values.mask(fits_point, values.str.replace(",", ""))
    return values


def _check_text_is_meant(column: pd.Series, values: pd.Series, is_text: NDArray[np.bool_]) -> None:
    """One typo must not turn a column of measurements into categories."""
    number_like = values.str.fullmatch(_NUMBER_LIKE) & ~values.str.match(_DATE_OR_VERSION)
    if len(values) >= LEAST_DIFFERENT_NUMBERS and number_like.mean() >= LEAST_SHARE_OF_NUMBERS:
        raise InputError(
            f"{locate(column, is_text)}, in what looks like a column of numbers; "
            "write plain numbers such as -1234.5 and leave missing cells blank, or drop the column"
        )
    if number_like.any() and is_text.sum() <= _MOST_SHARE_OF_SLIPS * column.count():
        warnings.warn(
            f"{locate(column, is_text)} among numbers, so all its values count as categories",
            stacklevel=2,
        )


def _warn_of_two_spellings(column: pd.Series, different: pd.Series) -> None:
    """Values such as "Yes" and "yes." may or may not mean the same: keep them apart, and say so."""
    folded = different.astype(TEXT).str.normalize("NFKC").str.strip().str.casefold().str.rstrip(".")
    for repeated in folded[folded.duplicated()].head(1):
        one, other = different[folded == repeated].iloc[:2]
        warnings.warn(
            f"column {column.name!r} has both {one!r} and {other!r}, which count as different",
            stacklevel=2,
        )

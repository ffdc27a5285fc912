"""What one raw value means. Files, frames, calls and snapshots all go by these rules."""

import enum
import math
import re
import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit.core.checks import LARGEST, InputError, python_value

# These stand for a missing cell among numbers. Among text they are values like any other.
MARKERS = ("?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")

LARGEST_EXACT = 2**53  # a float holds every whole number up to this one
DECIMAL_POINT = r"[-+]?([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d+)?([eE][-+]?\d+)?"  # 1,234.5

_WITH_OWN_MISSING = (float, np.floating, np.datetime64, np.timedelta64, Decimal)
_TRUTHS = {"true": True, "false": False}
_UNWRITABLE = re.compile("[\\x00\\ud800-\\udfff]")
_LINE_END = re.compile(r"\r\n?")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(\.0+)?")
_PLAIN_NUMBER = re.compile(r"\s*[-+]?(0|[1-9]\d*|(?=\.\d))(\.\d*)?([eE][-+]?\d+)?\s*")
_UNIT = re.compile(r"(?<![\d.,])[$€£¥₹]\s*(?=[-+(.\d])|\s*[$€£¥₹%](?=\)?$)")

# NumPy would turn durations, dates and complex numbers into floats, and lose their meaning.
_NOT_REAL_KINDS = "mMc"


class Declared(str):
    """The text of a cell whose column is declared to hold categories, even if they are numbers."""

    __slots__ = ()


def plain(cell: Any) -> Any:
    """A NumPy scalar, or an enum of text or numbers, as Python's own value, also within a tuple."""
    if isinstance(cell, tuple):
        return tuple(map(plain, cell))
    if isinstance(cell, enum.Enum) and isinstance(cell, str | int | float):
        return cell.value
    return python_value(cell)


def is_missing(cell: Any) -> bool:
    """`pd.isna` for one cell, which may also be a list."""
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return True
    return isinstance(cell, _WITH_OWN_MISSING) and bool(cell != cell)


def is_blank(cell: Any) -> bool:
    """Whether it is missing, or is text with nothing but spaces."""
    return not cell.strip() if isinstance(cell, str) else is_missing(cell)


def is_missing_number(cell: Any) -> bool:
    """Whether it is blank, or is a marker such as "NA"."""
    return is_blank(cell) or (isinstance(cell, str) and cell.strip() in MARKERS)


def is_word(cell: Any) -> bool:
    """Whether it is text other than a number written down.

    A code such as 007 is a word, and so is a whole number that a float would round.
    """
    if not isinstance(cell, str):
        return isinstance(plain(cell), enum.Enum)
    is_long = cell.strip().isdecimal() and float(cell) >= LARGEST_EXACT
    return is_long or not _PLAIN_NUMBER.fullmatch(cell)


def is_number(cell: Any) -> bool:
    """Whether it is a number, or a number or an amount written down, and no code."""
    if isinstance(cell, str):
        return not is_word(split_unit(cell.strip())[0])
    if is_word(cell) or isinstance(cell, list | tuple) or np.ndim(cell):
        return False
    is_long = isinstance(cell, int | np.integer) and abs(int(cell)) >= LARGEST_EXACT
    return not is_long and not math.isnan(number_in(cell))


def as_text(cell: Any) -> str:
    """The text by which categories and names are compared."""
    cell = plain(cell) if isinstance(cell, enum.Enum | tuple) else cell
    # A missing cell makes pandas hold whole numbers as floats, and 2.0 must still match "2".
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    return str(cell)


def writable(text: str) -> str:
    """Text with U+FFFD for what no file of text holds: a zero byte, or half of a cut emoji."""
    return text if text.isprintable() else _UNWRITABLE.sub("\ufffd", text)


def as_level(cell: Any) -> str:
    """A category's text, without what depends on the program that wrote it.

    >>> [as_level(cell) for cell in (" EU ", "TRUE", pd.Timestamp("2024-05-17"))]
    ['EU', 'True', '2024-05-17']
    """
    text = as_text(float(cell) if isinstance(cell, np.floating) else cell)
    text = writable(text).strip()
    text = unicodedata.normalize("NFC", _LINE_END.sub("\n", text))  # macOS may split é in two
    if moment := _MOMENT.fullmatch(text):
        return f"{moment[1]} {moment[2]}".removesuffix(" 00:00:00")
    return str(_TRUTHS.get(text.lower(), text))


def split_unit(text: str) -> tuple[str, str]:
    """An amount as a spreadsheet shows it, split into its number and its currency or percent sign.

    >>> [split_unit(text) for text in ("($1,250)", "12,5 %", "7")]
    [('-1250', '$'), ('12,5', '%'), ('7', '')]
    """
    found = _UNIT.search(text)
    if found is None:
        return text, ""
    unit = found[0].strip()
    number = text[: found.start()] + text[found.end() :]
    number = re.sub(r"^\((.*)\)$", r"-\1", number)  # how accountants write a loss
    if unit not in "€%" and re.fullmatch(DECIMAL_POINT, number):
        number = number.replace(",", "")
    return "0" if number == "-" else number, unit


def number_in(cell: Any) -> float:
    """The cell as a float, or NaN if it is none. True and false are 1 and 0."""
    try:
        if isinstance(cell, float | int):
            return float(cell)
        if isinstance(cell, str):
            text, unit = split_unit(cell.strip().lower())
            is_grouped = "_" in text  # Python would read 10_20 as 1020
            number = math.nan if is_grouped else float(_TRUTHS.get(text, text))
            return number / 100 if unit == "%" else number
        array = np.asarray(cell)
        return math.nan if array.dtype.kind in _NOT_REAL_KINDS else float(array.item())
    except (TypeError, ValueError, OverflowError):
        return math.nan


def as_number(name: str, cell: Any) -> float:
    """The cell as a finite float, or else an `InputError` that names it."""
    number = number_in(cell)
    if not abs(number) <= LARGEST:
        raise InputError(f"{name!r} must be a finite number within ±{LARGEST:g}; got {cell!r:.60}")
    return number

"""Dates as features: the weekday, and the hour on the date's own clock."""

import datetime
import re
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from bayesbandit.core.checks import InputError
from bayesbandit.data.encoding.columns import each
from bayesbandit.data.values import is_missing_number

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_HOURS = 24
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_MAY_BE_A_DATE = re.compile(r"(?=.*\d{4}).*\d[-/. ].{6,40}")


@dataclass(frozen=True)
class Calendar:
    """An indicator for each weekday and, if the dates have times, for each hour.

    >>> Calendar("seen", has_hours=True).names[5:9]
    ('seen weekday=Sat', 'seen weekday=Sun', 'seen hour=0', 'seen hour=1')

    Attributes:
        column: The column's name.
        has_hours: Whether any date has had another time than midnight.
        format: How `strptime` reads text that is not in ISO 8601.
    """

    column: str
    has_hours: bool
    format: str | None = None

    @classmethod
    def fit(cls, column: str, values: list[Any]) -> Self | None:
        """The encoder of these filled cells, or None unless all of them are dates."""
        readings = {}
        for format in _formats_for(values[0]):
            moments = [moment_of(value, format) for value in values]
            if None not in moments:
                readings[format] = moments
        if not readings:
            return None
        (format, moments), *others = readings.items()
        if any(other != moments for _, other in others):
            warnings.warn(
                f"in column {column!r}, the day or the month of {values[0]!r} could come first, so "
                "its dates count as text; write them as 2024-03-31",
                stacklevel=2,
            )
            return None
        return cls(column, any(map(has_time, moments)), format)

    @cached_property
    def names(self) -> tuple[str, ...]:
        hours = [f"hour={hour}" for hour in range(_HOURS * self.has_hours)]
        parts = [*(f"weekday={day}" for day in _WEEKDAYS), *hours]
        return tuple(f"{self.column} {part}" for part in parts)

    def moment(self, cell: Any) -> datetime.datetime | None:
        """The cell's date, or None if it is missing."""
        found = moment_of(cell, self.format)
        if found is None and not is_missing_number(cell):
            raise InputError(
                f"{self.column!r} must be a date, such as 2024-03-31 14:05; got {cell!r:.60}"
            )
        return found

    def encode_cell(self, cell: Any) -> list[float]:
        row = [0.0] * len(self.names)
        moment = self.moment(cell)
        if moment is not None:
            row[moment.weekday()] = 1.0
            if self.has_hours:
                row[len(_WEEKDAYS) + moment.hour] = 1.0
        return row

    def encode(self, cells: pd.Series) -> NDArray[Any]:
        return each(self.encode_cell, cells).reshape(len(cells), len(self.names))


def moment_of(cell: Any, format: str | None) -> datetime.datetime | None:
    """A cell as a date and time, or None if it is none."""
    if isinstance(cell, str):
        text = cell.strip().removesuffix(" UTC")
        try:
            if _ISO.match(text):
                return datetime.datetime.fromisoformat(text)
            return datetime.datetime.strptime(text, format) if format else None
        except ValueError:
            return None
    if not isinstance(cell, datetime.date | np.datetime64) or pd.isna(cell):
        return None
    return cell if isinstance(cell, datetime.datetime) else pd.Timestamp(cell)


def has_time(moment: Any) -> bool:
    return moment is not None and moment.time() != datetime.time()


def _formats_for(value: Any) -> list[str | None]:
    """The formats in which a date may be written. None stands for ISO 8601."""
    if not isinstance(value, str) or _ISO.match(value):
        return [None] if moment_of(value, None) else []
    if not _MAY_BE_A_DATE.fullmatch(value):
        return []
    return [guess for guess in guessed_formats(value) if "%d" in guess and "%Y" in guess]


def guessed_formats(date: str) -> list[str]:
    """The formats that pandas sees in a date, with the month first and with the day first."""
    starts_with_year = re.match(r"\d{4}", date)
    orders = [False] if starts_with_year else [False, True]
    guesses = dict.fromkeys(_guess_format(date, dayfirst) for dayfirst in orders)
    return [guess for guess in guesses if guess]


def _guess_format(date: str, dayfirst: bool) -> str | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that the date fits only the other order
        try:
            format = guess_datetime_format(date, dayfirst=dayfirst)
            pd.to_datetime(date, format=format)  # pandas can guess a format that it then refuses
        except (ValueError, ArithmeticError, re.error):
            return None
    return format

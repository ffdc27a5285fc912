"""A log's column of times."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.core import checks
from bayesbandit.data.encoding.dates import guessed_formats
from bayesbandit.data.tables.cells import distinct_text, numbers_in, require
from bayesbandit.data.tables.sheets import FRAME_STYLE, Style

_RULE = "every round needs a time: a number, or a date such as 2024-03-31 14:05:00"


def read_times(column: pd.Series, style: Style = FRAME_STYLE) -> NDArray[Any]:
    """Numbers as they are, and dates as datetime64 in UTC. The first cell tells which they are."""
    if not pd.api.types.is_datetime64_any_dtype(column):
        require(column, column.notna(), _RULE)
        if numbers_in(column.iloc[:1], style).notna().all():
            numbers = numbers_in(column, style)
            require(column, numbers.abs() <= checks.LARGEST, _RULE)
            return np.array(numbers, np.int64 if numbers.dtype.kind in "iu" else np.float64)
    dates = pd.to_datetime(column, utc=True) if column.dtype.kind == "M" else _parse_dates(column)
    require(column, dates.notna(), _RULE)
    return dates.dt.tz_localize(None).dt.as_unit("us").to_numpy(copy=True)


def _parse_dates(column: pd.Series) -> pd.Series:
    """By the format that fits the most dates, unless another fits all and reads them otherwise."""
    codes, values = distinct_text(column)
    values = values.str.strip().str.removesuffix(" UTC")
    readings = []
    for format in _formats_for(values.iloc[0]):
        readings.append(pd.to_datetime(values, format=format, utc=True, errors="coerce"))
    best = max(readings, key=lambda reading: reading.count())
    for other in readings:
        if other.notna().all():
            agree = (other == best).to_numpy()[codes]
            rule = "the day or the month could come first; write dates as 2024-03-31"
            require(column, agree, rule)
    return best.take(codes)


def _formats_for(date: str) -> list[str]:
    """The formats in which this date may be written."""
    if re.match(r"\d{4}-", date):
        return ["ISO8601"]
    return ["ISO8601", *guessed_formats(date)]

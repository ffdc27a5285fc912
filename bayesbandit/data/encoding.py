"""Turn the columns of a table into features."""

import warnings
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.data.tables import locate

MOST_CATEGORIES = 100


@dataclass(frozen=True)
class Number:
    """A standardised column. A missing cell takes the mean."""

    column: str
    mean: float
    scale: float

    @classmethod
    def fit(cls, cells: pd.Series) -> Self:
        values = _numbers(cells).dropna().to_numpy()
        # Rounding leaves a constant column with a tiny deviation, which must not be blown up to 1.
        if values.min() == values.max():
            return cls(str(cells.name), float(values[0]), 1.0)
        return cls(str(cells.name), float(values.mean()), float(values.std()) or 1.0)

    @property
    def names(self) -> tuple[str, ...]:
        return (self.column,)

    def encode(self, cells: pd.Series) -> NDArray[Any]:
        return ((_numbers(cells) - self.mean) / self.scale).fillna(0).to_numpy()[:, None]


@dataclass(frozen=True)
class Category:
    """An indicator for each level. A missing cell or an unseen level is all zeros."""

    column: str
    levels: tuple[str, ...]

    @classmethod
    def fit(cls, cells: pd.Series) -> Self:
        counts = _text(cells).value_counts().sort_index()
        found = f"column {cells.name!r} has {len(counts):,} different values in {counts.sum():,} cells"
        if len(counts) > max(20, counts.sum() / 2):
            warnings.warn(f"{found}, like an id or free text, and is left out", stacklevel=2)
            return cls(str(cells.name), ())
        if len(counts) > MOST_CATEGORIES:
            warnings.warn(f"{found}; only the {MOST_CATEGORIES} commonest become features", stacklevel=2)
        return cls(str(cells.name), tuple(sorted(counts.nlargest(MOST_CATEGORIES).index)))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.column}={level}" for level in self.levels)

    def encode(self, cells: pd.Series) -> NDArray[Any]:
        return pd.Index(self.levels).get_indexer(pd.Index(_text(cells)))[:, None] == np.arange(len(self.levels))


@dataclass(frozen=True)
class Missing:
    """An indicator of missing cells, since their absence may itself predict the reward."""

    column: str

    @property
    def names(self) -> tuple[str, ...]:
        return (f"{self.column} is missing",)

    def encode(self, cells: pd.Series) -> NDArray[Any]:
        return cells.isna().to_numpy()[:, None]


Encoder = Number | Category | Missing
_KINDS = {kind.__name__: kind for kind in (Number, Category, Missing)}


@dataclass(frozen=True)
class Schema:
    """How to encode a table: learnt from one frame, and the same for every later one.

    >>> schema = Schema.fit(pd.DataFrame({"age": [20, 40], "city": ["Oslo", "Rome"]}))
    >>> schema.names
    ('age', 'city=Oslo', 'city=Rome')
    >>> schema.encode(pd.DataFrame({"age": [50], "city": ["Lima"]}))
    array([[2., 0., 0.]])
    """

    encoders: tuple[Encoder, ...]

    @classmethod
    def fit(cls, frame: pd.DataFrame) -> Self:
        """Learn from a frame as `read_table` gives it. Empty and id-like columns give no features."""
        encoders: list[Encoder] = []
        for name, cells in frame.items():
            if cells.isna().all():
                continue
            encoder = Number.fit(cells) if pd.api.types.is_any_real_numeric_dtype(cells) else Category.fit(cells)
            if encoder.names:
                encoders += [encoder, Missing(str(name))] if cells.hasnans else [encoder]
        return cls(tuple(encoders))

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each feature."""
        return tuple(name for encoder in self.encoders for name in encoder.names)

    def encode(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        """The (rows, features) matrix. Columns are found by name, and others are ignored."""
        columns = {str(name): cells for name, cells in frame.items()}
        if absent := [encoder.column for encoder in self.encoders if encoder.column not in columns]:
            raise InputError(f"the table lacks the column {absent[0]!r}, which the schema needs")
        blocks = [encoder.encode(columns[encoder.column]) for encoder in self.encoders]
        return np.hstack([np.empty((len(frame), 0)), *blocks])

    def to_json(self) -> list[dict[str, Any]]:
        """Plain values that `json.dumps` takes."""
        return [{"kind": type(encoder).__name__, **asdict(encoder)} for encoder in self.encoders]

    @classmethod
    def from_json(cls, entries: list[dict[str, Any]]) -> Self:
        """The inverse of `to_json`."""
        return cls(tuple(_encoder(**entry) for entry in entries))


def _encoder(kind: str, **fields: Any) -> Encoder:
    if "levels" in fields:
        fields["levels"] = tuple(fields["levels"])
    return _KINDS[kind](**fields)


def _numbers(cells: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(cells, errors="coerce").astype(np.float64)
    if (wrong := cells.notna() & ~(numbers.abs() <= checks.LARGEST)).any():
        raise InputError(f"{locate(cells, wrong)}; it must be a finite number within ±{checks.LARGEST:g}, or blank")
    return numbers


def _text(cells: pd.Series) -> pd.Series:
    # A missing cell makes pandas hold whole numbers as floats, and 2.0 must still match the level "2".
    return cells.convert_dtypes().astype("string")

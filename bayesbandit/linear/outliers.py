"""The warning of a value that lies far from the rest. Policies learn it all the same."""

import warnings
from collections.abc import Sequence

import numpy as np

FACTOR = 100.0  # an outlier is this many times as large as any ordinary value
_FEWEST_OTHERS = 5  # values other than zero that a column needs before one can be an outlier
_OTHERS_EACH = 3  # that each outlier after the first needs, with itself

# More large values than this are taken for the real scale.
_MOST_OUTLIERS = 3
_MOST_OUTLIERS_AT_ONCE = 16  # among many rows, where a longer sort costs nothing to speak of
_MANY_ROWS = 64
_SLACK = 1.5  # a value that is hardly larger than those kept is not worth sorting in


def warning(value: float, place: str = "the rewards") -> str:
    return (
        f"{value:g} in {place} is over {FACTOR:g} times as large as the other values. It counts in "
        "full, so if it is a mistake, mend it at its source"
    )


def warn_of_features(rows: np.ndarray, names: Sequence[object], stacklevel: int) -> float:
    """Warn of the first outlier, and return a size that only outliers exceed.

    The features lie along the last axis.
    """
    found = Outliers().add(rows)
    for column, value in found[:1]:
        warnings.warn(warning(value, f"feature {names[column]!r}"), stacklevel=stacklevel + 1)
    return min((abs(value) / FACTOR for _, value in found), default=np.inf)


class Outliers:
    """Keeps the few greatest values of each column, and tells of those that stand far apart."""

    def __init__(self) -> None:
        self._greatest: np.ndarray | None = None
        self._floor: np.ndarray | float = 0.0
        self._least_floor = 0.0
        self._told: set[tuple[int, float]] = set()

    def add_number(self, value: float) -> list[tuple[int, float]]:
        """`add` for one value of a lone column, which mostly needs no NumPy."""
        return [] if abs(value) <= self._least_floor else self.add(np.array([[value]]))

    def add(self, rows: np.ndarray) -> list[tuple[int, float]]:
        """The column and the value of each outlier that it has not yet told of."""
        rows = rows.reshape(-1, rows.shape[-1])
        if not np.count_nonzero(np.abs(rows) > self._floor):
            return []

        most = _MOST_OUTLIERS_AT_ONCE if len(rows) > _MANY_ROWS else _MOST_OUTLIERS
        kept = _FEWEST_OTHERS + _OTHERS_EACH * (most - 1) + 1
        if len(rows) > kept:
            rows = np.take_along_axis(rows, np.argpartition(-np.abs(rows), kept, 0)[:kept], 0)
        earlier = [] if self._greatest is None else [self._greatest]
        values = np.concatenate([*earlier, rows, np.zeros((kept, rows.shape[1]))])
        order = np.argsort(-np.abs(values), axis=0)[:kept]
        self._greatest = np.take_along_axis(values, order, axis=0)
        sizes = np.abs(self._greatest)
        self._floor = _SLACK * sizes[-1]
        self._least_floor = float(self._floor.min())

        stands_apart = sizes[:most] > FACTOR * sizes[1 : most + 1]
        has_others = sizes[_FEWEST_OTHERS::_OTHERS_EACH] > 0
        found = {
            (int(column), float(value))
            for place, column in np.argwhere(stands_apart & has_others)
            for value in self._greatest[: place + 1, column]
        }
        new = sorted(found - self._told)
        self._told |= found
        return new

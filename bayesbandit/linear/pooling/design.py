"""What the sums of a regression show of its features: a constant, segments and units."""

from typing import NamedTuple, Self

import numpy as np

from bayesbandit.linear.coordinates import Coordinates
from bayesbandit.linear.pooling.sums import Sums

_ROUNDING = 1e-9


class Design(NamedTuple):
    """The structure of the features x.

    Attributes:
        coordinates: The standardised features.
        segments: Marks indicators of which no round has two, such as those of one categorical
            column, with the room for categories that have not come yet.
    """

    coordinates: Coordinates
    segments: np.ndarray

    @classmethod
    def of(cls, sums: Sums) -> Self:
        """From the sums alone, since a policy whose ridge is given does not follow the columns."""
        gram, moment = sums.gram.sum(0), sums.moment.sum(0)
        sizes = np.sqrt(np.diag(gram).clip(0) / sums.rounds)
        # For a constant, Σrx is that constant times Σr.
        is_constant = _close(moment, sizes * sums.total) & (sizes > 0)
        if sums.total == 0:
            is_constant &= _close(sizes, 1)
        constant = np.zeros(len(gram))
        if is_constant.any():
            last = np.flatnonzero(is_constant)[-1]
            constant[last] = 1 / sizes[last]
        else:
            segments = _largest_partition(gram, sizes > 0)
            if _close(segments @ sizes**2, 1) and _close(segments @ moment, sums.total):
                constant[segments] = 1

        coordinates = Coordinates.of(gram, constant, sums.rounds)
        segments = _largest_partition(gram, coordinates.is_indicator & (sizes > 0))
        return cls(coordinates, segments | (segments.any() & (sizes == 0)))

    @property
    def constant(self) -> np.ndarray:
        """Weights c with c·x = 1 in every round, or zeros if there are none."""
        return self.coordinates.constant

    @property
    def cells(self) -> np.ndarray:
        """(dim, cells): weights that indicate each segment, and lastly the rounds in none."""
        of_segments = np.eye(len(self.constant))[:, self.segments]
        of_rest = self.constant - of_segments.sum(1) if self.constant.any() else self.constant
        return np.column_stack([of_segments, of_rest])


def _largest_partition(gram: np.ndarray, is_binary: np.ndarray) -> np.ndarray:
    """Marks the largest group of indicators that exclude each other."""
    groups: list[list[int]] = [[]]
    for column in np.flatnonzero(is_binary):
        overlaps = np.abs(gram[column]) > _ROUNDING * gram[column, column]
        fitting = [group for group in groups if not overlaps[group].any()]
        if not fitting:
            groups.append([])
        (fitting or groups)[-1].append(int(column))
    return np.isin(np.arange(len(gram)), max(groups, key=len))


def _close(one: np.ndarray, other: np.ndarray | float) -> np.ndarray:
    return np.isclose(one, other, rtol=_ROUNDING, atol=0)

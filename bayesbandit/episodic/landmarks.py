"""A bounded set of states that stand for all those that a user's world has shown.

A step's own features enter the regression exactly. Only the value of the state that it led to, and
the feel-good term, are taken at the nearest landmark.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist, pdist

_KEPT = 0.75  # the share of the landmarks that a merger leaves
_GROWTH = 1.1  # of the radius, until that many are left


class Landmarks(NamedTuple):
    """No two lie within `radius` of each other, by features that are divided by their `units`.

    Attributes:
        features: (capacity, actions, dim), with zeros after the first `known`.
        known: How many there are.
        radius: A state this near to a landmark becomes no new one. It is 0 until they are full.
        units: Each feature's typical size, as of the last merger.
    """

    features: np.ndarray
    known: int
    radius: float
    units: np.ndarray

    @classmethod
    def empty(cls, capacity: int, actions: int, dim: int) -> "Landmarks":
        return cls(np.zeros((capacity, actions, dim)), 0, 0.0, np.ones(dim))

    def including(self, states: np.ndarray) -> tuple["Landmarks", np.ndarray, np.ndarray]:
        """The landmarks with these states, and the numbers of the old ones and of the states."""
        capacity = len(self.features)
        points = np.concatenate([self.features[: self.known], states])
        radius, units = self.radius, self.units
        kept, numbers = _net(_flat(points, units), self.known, radius)
        if len(kept) > capacity:
            sizes = np.sqrt((points**2).sum((0, 1)) / np.count_nonzero(points, (0, 1)).clip(1))
            units = np.where(sizes > 0, sizes, 1)
            flat = _flat(points, units)
            distances = pdist(flat)
            radius = np.quantile(distances[distances > 0], 1 / len(flat))
            while len(kept) > _KEPT * capacity:
                radius *= _GROWTH
                kept, numbers = _net(flat, 0, radius)
        features = np.zeros_like(self.features)
        features[: len(kept)] = points[kept]
        of_old = np.pad(numbers[: self.known], (0, capacity - self.known))
        return Landmarks(features, len(kept), float(radius), units), of_old, numbers[self.known :]


def _flat(points: np.ndarray, units: np.ndarray) -> np.ndarray:
    return (points / units).reshape(len(points), -1)


def _net(points: np.ndarray, known: int, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Keep the first `known` points, and each later one beyond `radius` from all that are kept.

    Returns their places, and for every point the number of the nearest among them.
    """
    distances = cdist(points[known:], points)
    is_kept = np.arange(len(points)) < known
    for place, row in enumerate(distances, known):
        is_kept[place] = not (row[is_kept] <= radius).any()
    return np.flatnonzero(is_kept), np.append(np.arange(known), distances[:, is_kept].argmin(1))

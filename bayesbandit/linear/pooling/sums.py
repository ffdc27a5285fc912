"""The sums of a regression, in NumPy."""

from typing import NamedTuple, Self

import numpy as np

from bayesbandit.linear.statistics import Statistics


class Sums(NamedTuple):
    """The fields of `Statistics` that have these names."""

    gram: np.ndarray
    moment: np.ndarray
    second_moment: np.ndarray
    nonzero: np.ndarray
    sizes: np.ndarray
    magnitude: np.ndarray
    squares: float
    total: float
    rounds: float
    largest: float

    @classmethod
    def of(cls, statistics: Statistics) -> Self:
        return cls._make(np.array(getattr(statistics, name))[()] for name in cls._fields)

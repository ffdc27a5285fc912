"""The sums of a regression by arm and segment."""

from typing import NamedTuple, Self

import numpy as np

from bayesbandit.linear.pooling.design import Design
from bayesbandit.linear.pooling.sums import Sums
from bayesbandit.linear.ratios import ratio

_ROUNDING = 1e-9


class Cells(NamedTuple):
    """Sums over the rounds of each block and cell, as (blocks, cells).

    Attributes:
        rounds: Their number.
        totals: Σr.
        squares: Σr².
        centres: The mean features, along a further axis.
    """

    rounds: np.ndarray
    totals: np.ndarray
    squares: np.ndarray
    centres: np.ndarray

    @classmethod
    def of(cls, sums: Sums, design: Design) -> Self:
        features = design.cells.T @ sums.gram
        rounds = np.vecdot(features, design.cells.T)
        is_seen = rounds > _ROUNDING * sums.rounds
        # A cell without rounds has its segment, and otherwise the mean features.
        overall = ratio(features.sum((0, 1)), rounds.sum())
        unseen = np.where(design.segments, design.cells.T.clip(0), overall)
        return cls(
            rounds=is_seen * rounds,
            totals=is_seen * (sums.moment @ design.cells),
            squares=is_seen * (sums.second_moment @ design.cells),
            centres=np.where(is_seen[..., None], ratio(features, rounds[..., None]), unseen),
        )

    @property
    def means(self) -> np.ndarray:
        return ratio(self.totals, self.rounds)

    @property
    def scatter(self) -> np.ndarray:
        """Σ(r − the cell's mean)²."""
        return np.maximum(self.squares - self.totals * self.means, 0)

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """Σxxᵀ for each block, of so many rounds at the centre of each cell."""
        return self.centres.mT @ (weights[..., None] * self.centres)

    def moment(self, totals: np.ndarray) -> np.ndarray:
        """Σrx likewise."""
        return (totals[..., None] * self.centres).sum(1)

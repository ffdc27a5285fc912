"""The likelihood of clicks and other events, from the sums of a linear regression.

The mean reward in a cell, which is one arm in one segment, is g(a·θ) at the cell's mean features.
So effects multiply, and a cell with few events has the skewed likelihood that it should. Within a
cell the sums tell only of a straight line, whose slope is that of g there.
"""

from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, softmax

from bayesbandit.linear.pooling.cells import Cells
from bayesbandit.linear.pooling.draws import Parabola
from bayesbandit.linear.pooling.sums import Sums
from bayesbandit.linear.ratios import ratio

_NODES = np.linspace(-6, 6, 41)  # in posterior standard deviations
_FAR = 3.0  # likewise
_STEP = 0.7
_KNEE = 0.1  # a line that falls below this share of a cell's mean bends away from zero


class Link(Protocol):
    """An exponential family, by its natural parameter."""

    prior_rounds: float
    """The number of pseudo-trials in the Jeffreys prior."""

    least_precision: float
    """The least precision that each event gives a cell's Gaussian, which keeps its tails short."""

    def of_mean(self, mean: np.ndarray) -> np.ndarray:
        """The parameter."""

    def mean(self, natural: np.ndarray, shift: np.ndarray | float = 0.0) -> np.ndarray:
        """The mean, moved along its tangent by this much of the parameter."""

    def variance(self, mean: np.ndarray) -> np.ndarray:
        """At a dispersion of 1."""

    def cumulant(self, natural: np.ndarray) -> np.ndarray:
        """The log likelihood of a reward r is r·natural less this."""


class LogitLink:
    """For clicks."""

    prior_rounds = 1.0
    least_precision = 0.0

    def of_mean(self, mean: np.ndarray) -> np.ndarray:
        return logit(mean)

    def mean(self, natural: np.ndarray, shift: np.ndarray | float = 0.0) -> np.ndarray:
        hit, miss = expit(natural), expit(-natural)
        hits, misses = hit * _positive(1 + miss * shift), miss * _positive(1 - hit * shift)
        return hits / (hits + misses)

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return mean * (1 - mean)

    def cumulant(self, natural: np.ndarray) -> np.ndarray:
        return np.logaddexp(0, natural)


class LogLink:
    """For counts."""

    prior_rounds = 0.0
    least_precision = 0.5

    def of_mean(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean)

    def mean(self, natural: np.ndarray, shift: np.ndarray | float = 0.0) -> np.ndarray:
        return np.exp(natural) * _positive(1 + shift)

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def cumulant(self, natural: np.ndarray) -> np.ndarray:
        return np.exp(natural)


class Events(NamedTuple):
    """The quasi-likelihood in which a reward's variance is dispersion·link.variance(its mean).

    Attributes:
        link: g.
        cells: The sums, in which a round counts 1/dispersion.
        within: What the sums hold besides, for rewards of variance 1.
        precisions: The precision of the Gaussian in a·θ that stands for each cell's likelihood.
        shifts: That Gaussian's mean, times its precision.
        means: The latest estimate of each cell's mean reward.
    """

    link: Link
    cells: Cells
    within: Parabola
    precisions: np.ndarray
    shifts: np.ndarray
    means: np.ndarray

    @classmethod
    def of(cls, link: Link, sums: Sums, cells: Cells, dispersion: ArrayLike = 1.0) -> Self:
        """The dispersion is one for all blocks, or one for each."""
        dispersion = np.reshape(dispersion, (-1, 1))
        within = Parabola(
            precision=(sums.gram - cells.gram(cells.rounds)) / dispersion[..., None],
            shift=(sums.moment - cells.moment(cells.totals)) / dispersion,
        )
        rounds, totals = cells.rounds / dispersion, cells.totals / dispersion
        # As under Jeffreys' prior, half an event keeps the common level off its bounds.
        share = rounds / rounds.sum()
        cells = cells._replace(rounds=rounds + link.prior_rounds * share, totals=totals + share / 2)

        overall = cells.totals.sum() / cells.rounds.sum()
        # The first expansion is about means that are drawn towards that, but at most half way, or
        # the first step from a cell that lies far from the rest would overshoot without bound.
        pooled_rounds = np.minimum(1 / link.variance(overall), np.where(rounds > 0, rounds, np.inf))
        means = (cells.totals + pooled_rounds * overall) / (cells.rounds + pooled_rounds)
        precisions = cells.rounds * link.variance(means)
        shifts = precisions * link.of_mean(means) + cells.totals - cells.rounds * means
        return cls(link, cells, within, precisions, shifts, means)

    @property
    def level(self) -> float:
        """a·θ at the mean reward."""
        return float(self.link.of_mean(self.cells.totals.sum() / self.cells.rounds.sum()))

    @property
    def parabola(self) -> Parabola:
        cells, within = self.cells, self.within
        slopes = ratio(np.vecdot(cells.rounds, self.link.variance(self.means)), cells.rounds.sum(1))
        precision = slopes[:, None, None] * within.precision + cells.gram(self.precisions)
        return Parabola(precision, within.shift + cells.moment(self.shifts))

    @property
    def points(self) -> np.ndarray:
        return self.cells.centres

    def refined(self, centre: np.ndarray, variance: np.ndarray) -> Self:
        """Each cell's Gaussian moves to give the mean and the variance that its likelihood does."""
        cells = self.cells
        variance = variance.clip(1e-300)
        offsets = variance**0.5 * _NODES[:, None, None]
        nodes = centre + offsets

        exact = cells.totals * nodes - cells.rounds * self.link.cumulant(nodes.clip(max=500))
        stand_in = self.shifts * nodes - self.precisions * nodes**2 / 2
        chances = softmax(exact - stand_in - _NODES[:, None, None] ** 2 / 2, axis=0)
        shift = np.sum(chances * offsets, axis=0)
        new_variance = np.maximum(np.sum(chances * (offsets - shift) ** 2, axis=0), variance / 16)
        # Where the mass lies at the end of the nodes they cannot measure it, so the Gaussian stays.
        is_far = shift**2 > _FAR**2 * variance
        shift, new_variance = np.where(is_far, 0, shift), np.where(is_far, variance, new_variance)

        precisions = self.precisions + _STEP * (1 / new_variance - 1 / variance)
        precisions = np.maximum(precisions, self.link.least_precision * cells.totals)
        gained = precisions - self.precisions
        shifts = self.shifts + gained * centre + _STEP * shift / new_variance
        is_seen = cells.rounds > 0
        means = np.sum(chances * self.link.mean(nodes.clip(max=500)), axis=0)
        return self._replace(precisions=is_seen * precisions, shifts=is_seen * shifts, means=means)


def _positive(factor: np.ndarray | float) -> np.ndarray:
    """The factor, or below the knee a smooth continuation that stays above zero."""
    return np.where(factor > _KNEE, factor, _KNEE / (2 - np.minimum(factor, _KNEE) / _KNEE))

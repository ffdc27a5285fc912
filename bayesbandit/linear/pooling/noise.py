"""How the noise of the rewards differs by arm and by segment."""

from typing import NamedTuple

import numpy as np

from bayesbandit.linear.pooling.cells import Cells
from bayesbandit.linear.pooling.design import Design
from bayesbandit.linear.pooling.sums import Sums
from bayesbandit.linear.ratios import ratio

_RIDGES = 2.0 ** np.arange(-24, 24)
_LEAST_NOISE = 1e-8  # of the rewards' variance; less would be lost in rounding
_FEWEST_ROUNDS = 4.0  # that the common noise counts for, beside an arm's or a segment's own
_ROUNDING = 1e-9


class Residuals(NamedTuple):
    """What a regression leaves unexplained.

    Attributes:
        variance: Over all rounds.
        errors: Each block's sum of squared errors, or None if the sums do not tell.
        freedom: Each block's rounds, less the number of weights that were fitted to them.
    """

    variance: float
    errors: np.ndarray | None
    freedom: np.ndarray


def residuals(sums: Sums, design: Design, cells: Cells) -> Residuals:
    """Fit a regression for each block, under the ridge that makes the rewards likeliest."""
    level = sums.total / sums.rounds if design.constant.any() else 0.0
    centred = design.coordinates.of_features(sums.moment - level * sums.gram @ design.constant)
    scatter = sums.squares - level * sums.total
    if scatter <= _ROUNDING**1.5 * sums.squares:
        # While all rewards are alike their size is the only unit, and if they are 0 then 1 serves.
        return Residuals((level**2 or 1) / sums.rounds, None, cells.rounds.sum(1))
    sizes, directions = np.linalg.eigh(design.coordinates.of_gram(sums.gram))
    sizes = np.where(sizes > _ROUNDING**1.5 * sizes.max(), sizes, 0)
    explicable = ratio(np.vecmat(centred, directions) ** 2, sizes)

    def log_evidence(ridge: float) -> float:
        fitted = sizes / (sizes + ridge)
        left = max(scatter - np.sum(fitted * explicable), _LEAST_NOISE * scatter)
        return np.log(1 - fitted).sum() - sums.rounds * np.log(left)

    # Without rounds to spare, a perfect fit says nothing of the noise.
    has_spare_rounds = sums.rounds - np.count_nonzero(sizes) >= _FEWEST_ROUNDS
    ridge = max(_RIDGES if has_spare_rounds else _RIDGES[_RIDGES >= 1], key=log_evidence)
    fitted = sizes / (sizes + ridge)
    explained = np.sum(fitted * (2 - fitted) * explicable, axis=1)
    variance = max(scatter - explained.sum(), 0) / max(sums.rounds - 1 - fitted.sum(), 1)
    variance = max(variance, _LEAST_NOISE * scatter / sums.rounds)

    freedom = np.maximum(cells.rounds.sum(1) - fitted.sum(1), 0)
    if not np.isclose(cells.squares.sum(), sums.squares, rtol=1e-6, atol=0):
        return Residuals(variance, None, freedom)
    scatters = np.sum(cells.squares - 2 * level * cells.totals + level**2 * cells.rounds, axis=1)
    return Residuals(variance, np.maximum(scatters - explained, 0), freedom)


def variances(sums: Sums, cells: Cells, left: Residuals) -> np.ndarray:
    """A reward's variance in each block and cell: an arm's variance times a segment's factor."""
    if left.errors is None:
        return np.full(cells.rounds.shape, left.variance * _as_student(sums.rounds - 1))
    # Where rare large rewards make the noise, an arm that has had none is not taken to be quiet.
    mean = sums.total / sums.rounds
    spread = max(sums.squares / sums.rounds - mean**2, left.variance)
    common = max(_FEWEST_ROUNDS, (sums.largest - abs(mean)) ** 2 / spread / 4)
    of_arms = (left.errors + common * left.variance) / (left.freedom + common)

    freedom = np.maximum(cells.rounds - 1, 0)
    scatter = cells.scatter
    factors = np.ones(freedom.shape[1])
    for _ in range(3):  # a policy may have played each arm in other segments
        usual = ratio(scatter @ (1 / factors), freedom.sum(1))
        seen = ratio(scatter, usual[:, None]).sum(0)
        factors = (seen + common) / (freedom[usual > 0].sum(0) + common)
    met = (cells.rounds @ factors + common) / (cells.rounds.sum(1) + common)
    widened = of_arms * _as_student(np.minimum(left.freedom + common, left.freedom.sum()))
    return np.outer(widened / met, factors)


def _as_student(freedom: np.ndarray | float) -> np.ndarray:
    """The factor on an estimated variance that gives about the 90% interval of Student's t."""
    return 1 + 2.5 / np.maximum(freedom, 1)

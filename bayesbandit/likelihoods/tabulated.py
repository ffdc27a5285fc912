"""The whole density of a user's likelihood, which states only a log density, found on a grid."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from scipy import special

from bayesbandit.core.blocks import in_blocks
from bayesbandit.core.outcomes import ByDrawAndRound
from bayesbandit.likelihoods.densities import Density, Fitted, PartScores, are_whole

_SCORES = 257
_CELLS = 8192
_REACH = 20.0  # the grid reaches sinh(20) times its unit to each side of the median reward
_UNIT = 1e-3  # beside the rewards' standard deviation
_TOLERANCE = 0.02  # by which the log of the total probability may vary with the score
_AT_ONCE = 2**16  # a fixed number, so that JAX compiles once


class _Grid(NamedTuple):
    """Cells that cover the rewards, and are narrowest among the usual ones."""

    starts: np.ndarray
    widths: np.ndarray
    is_discrete: bool

    @classmethod
    def around(cls, rewards: np.ndarray, bounds: tuple[float, float], is_discrete: bool) -> "_Grid":
        steps = _UNIT * (rewards.std() or 1) * np.sinh(np.linspace(-_REACH, _REACH, _CELLS))
        # The log density may be steep near zero, as that of a Gamma distribution is.
        edges = np.append(np.median(rewards) + steps, steps).clip(
            bounds[0], bounds[1] + is_discrete
        )
        edges = np.unique(edges.round() if is_discrete else edges)
        return cls(edges[:-1], np.diff(edges), is_discrete)

    @property
    def points(self) -> np.ndarray:
        return self.starts + (self.widths // 2 if self.is_discrete else self.widths / 2)


def tabulated(log_prob: Callable[..., Any], bounds: tuple[float, float], fitted: Fitted) -> Density:
    """The density of rewards within these bounds.

    If `log_prob` lacks more than a constant, its total varies with the score. No rewards can be
    drawn then, and it is given as it stands.
    """

    def stated(scores: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        scores, rewards = np.broadcast_arrays(scores, rewards)
        pairs = scores.ravel(), rewards.ravel()
        values = in_blocks(lambda some: log_prob(*map(jnp.asarray, some)), pairs, _AT_ONCE)
        return np.reshape(values, scores.shape)

    def log_masses(grid: _Grid, scores: np.ndarray) -> np.ndarray:
        values = stated(scores[:, None], grid.points) + np.log(grid.widths)
        return np.where(np.isnan(values), -np.inf, values)

    def with_draws(grid: _Grid, log_total: float) -> Density:
        def rewards(scores: PartScores, generator: np.random.Generator) -> ByDrawAndRound:
            levels = np.quantile(scores, np.linspace(0, 1, _SCORES + 2)[1:-1])
            nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, scores[0])
            # Row k runs from k to k + 1, so that one search serves all rows.
            cumulative = np.nan_to_num(special.softmax(log_masses(grid, levels), 1)).cumsum(1)
            cumulative = cumulative.clip(0, 1) + np.arange(_SCORES)[:, None]
            cells = np.searchsorted(cumulative.ravel(), nearest + generator.random(nearest.shape))
            cells %= len(grid.starts)
            values = grid.starts[cells] + grid.widths[cells] * generator.random(cells.shape)
            return np.floor(values) if grid.is_discrete else values

        return Density(
            lambda scores, paid: stated(scores[0], paid) - log_total, rewards, grid.is_discrete
        )

    for is_discrete in [True, False] if are_whole(fitted.rewards) else [False]:
        grid = _Grid.around(fitted.rewards, bounds, is_discrete)
        typical = np.median(fitted.scores) + np.array([-0.25, 0, 0.25]) * (fitted.scores.std() + 1)
        totals = special.logsumexp(log_masses(grid, typical), 1)
        if np.isfinite(totals).all() and np.ptp(totals) < _TOLERANCE:
            return with_draws(grid, totals[1] * (abs(totals[1]) > _TOLERANCE))
    return Density(lambda scores, paid: stated(scores[0], paid), None)

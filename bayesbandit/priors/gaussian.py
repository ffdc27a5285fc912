"""One θ for all rounds, with a Gaussian prior. `models/stationary.py` states it plainly."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jaxtyping import ArrayLike

from bayesbandit.core import checks
from bayesbandit.core.protocols import Problem
from bayesbandit.linear import evidence, ridge
from bayesbandit.linear.coordinates import Coordinates
from bayesbandit.linear.ridge import Penalty
from bayesbandit.linear.statistics import Statistics
from bayesbandit.model.prior import Part, Prior
from bayesbandit.model.regression import Fit

# β narrows the prior too, which would then hold down an arm whose first rewards were poor.
_RIDGE_IF_VARIED = 0.25
# Without an intercept an untried arm is expected to pay nothing, and so needs more room.
_RIDGE_WITHOUT_LEVEL = 0.4
_FREE = 1e-9  # the ridge of an intercept, where the score at the mean features is held instead


class Gaussian(Prior):
    """One θ for all rounds, whose weights are independent.

        θ ~ N(mean, scale²)

    Source: "The Power of Feel-Good Thompson Sampling", Section 5.1.1 and Appendix B.1.

    Args:
        mean: One number, or one a feature.
        scale: The standard deviation: one number, or one a feature. Left out, it follows the noise
            and the size of each feature, and an intercept is centred on the mean reward unless
            `mean` is given.

    Examples:
        >>> import bayesbandit as bb
        >>> policy = bb.FGTS(bb.priors.Gaussian(scale=1.0))
        >>> env = bb.envs.Linear(dim=2, arms=3, noise=0.1)
        >>> regret = bb.simulate(env, policy, rounds=200).data["regret"]
        >>> bool(regret.mean() < 0.1)
        True
    """

    mean: np.ndarray
    scale: np.ndarray | None

    def __init__(self, *, mean: ArrayLike = 0, scale: ArrayLike | None = None) -> None:
        self.mean = checks.array("mean", mean, (), ("features",))
        self.scale = checks.scale(scale)

    @property
    def is_given(self) -> bool:
        return self.scale is not None

    @property
    def states_nothing(self) -> bool:
        return self.scale is None and not np.any(self.mean)

    def distribution(self, dim: int) -> dist.Distribution:
        assert self.scale is not None
        return dist.Normal(jnp.zeros(dim) + self.mean, jnp.zeros(dim) + self.scale)

    def start(self, part: Part, problem: Problem) -> Fit:
        checks.per_feature(problem.dim, mean=self.mean, scale=self.scale)
        return super().start(part, problem)

    def penalty(self, part: Part, statistics: Statistics) -> Penalty:
        if self.is_given:
            return super().penalty(part, statistics)
        return automatic_penalty(part, statistics, self.mean)


class ScaleOfScores(Prior):
    """The prior of `recipes.logistic` with a `scale`: a typical arm's score has that deviation."""

    scale: float

    def given(self, statistics: Statistics) -> Penalty:
        return ridge.literal(statistics, statistics.columns.norms / self.scale**2)


def automatic_penalty(part: Part, statistics: Statistics, mean: ArrayLike = 0.0) -> Penalty:
    """The likelihood's weakest prior, about any given mean, as narrow as the data clearly ask."""
    weakest = part.likelihood.penalty(statistics)
    about_given_mean = ridge.literal(statistics, weakest.ridge, mean)
    weakest = jax.tree.map(partial(jnp.where, jnp.any(mean != 0)), about_given_mean, weakest)
    if not part.likelihood.is_quadratic:
        centred = _on_centred_features(weakest, statistics, part.likelihood.spread(statistics))
        return evidence.raised(statistics, centred, evidence.log_evidence_at_unit_noise)

    factor = jnp.where(statistics.columns.intercept.any(), 1, _RIDGE_WITHOUT_LEVEL)
    weakest = weakest._replace(
        ridge=weakest.ridge * jnp.where(part.varied, _RIDGE_IF_VARIED, factor)
    )
    # Named arms with a context each fit several weights to their own few rewards.
    arms, dim = statistics.moment.shape
    if arms == 1 or dim == 1:
        return weakest
    # With fewer rounds than weights, arms that differ look alike too. A strong ridge would then
    # erase the failures that rule arms out, and play would stay too random to show a difference.
    weights = jnp.count_nonzero(jnp.diagonal(statistics.gram, axis1=1, axis2=2))
    return evidence.raised(statistics, weakest, allowed=statistics.rounds >= weights)


def _on_centred_features(weakest: Penalty, statistics: Statistics, spread: ArrayLike) -> Penalty:
    """Given an intercept, hold the score at the mean features, and each slope about those."""
    columns = statistics.columns
    coordinates = Coordinates.of(statistics.gram.sum(0), columns.constant, rounds=1)
    squared_units = coordinates.units**2
    norms = squared_units * jnp.maximum(jnp.sum(coordinates.variances / squared_units), 1)
    slopes = jnp.diag(jnp.where(columns.intercept, _FREE * columns.low**2, norms))
    centred = (slopes + jnp.outer(coordinates.means, coordinates.means)) / spread**2
    matrix = jnp.where(coordinates.means.any(), centred, jnp.diag(weakest.ridge))
    return weakest._replace(ridge=matrix[None])

"""The likelihoods of any numbers, of clicks and of counts."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax.scipy.special import logit
from jaxtyping import Array

from bayesbandit.core import checks
from bayesbandit.core.protocols import Scalar
from bayesbandit.likelihoods import densities
from bayesbandit.likelihoods.base import WIDEST_SPREAD, Likelihood
from bayesbandit.likelihoods.densities import Density, Fitted
from bayesbandit.linear import ridge
from bayesbandit.linear.ridge import Penalty
from bayesbandit.linear.spreads import TYPICAL_SHARE
from bayesbandit.linear.statistics import Expansion, Statistics


class Normal(Likelihood):
    """The squared error, which `FGTS` has unless it is given another likelihood.

        r ~ N(a·θ, σ²)

    The sums are kept as if σ were 1, and σ is estimated from them.
    """

    is_quadratic: ClassVar[bool] = True

    def log_prob(self, score: Array, reward: Array) -> Array:
        return -((reward - score) ** 2) / 2

    def mean(self, score: Array) -> Array:
        return score

    def expand(self, score: Array, reward: Array) -> Expansion:
        return Expansion(1.0, reward)

    def level(self, statistics: Statistics) -> Scalar:
        return statistics.mean_reward

    def penalty(self, statistics: Statistics) -> Penalty:
        return ridge.automatic(statistics)

    def effect(self, statistics: Statistics, noise: Scalar) -> Scalar | float:
        level = self.penalty(statistics).level
        variance = statistics.squares / jnp.maximum(statistics.rounds, 1) - level**2
        return TYPICAL_SHARE * jnp.sqrt(jnp.maximum(variance, noise))

    def noise(self, statistics: Statistics) -> Scalar:
        residual = ridge.solve(statistics, self.penalty(statistics)).residual
        return self.noise_from(residual, statistics)

    def noise_from(self, residual: Array, statistics: Statistics) -> Array:
        return ridge.noise_variance(residual, statistics)

    def information(self, statistics: Statistics) -> float:
        return 1.0

    def ceiling(self, statistics: Statistics) -> Scalar:
        return statistics.largest


class Bernoulli(Likelihood):
    """Clicks, or any rewards from 0 to 1, whose log odds are a·θ.

        log p(r | a) = r·(a·θ) − log(1 + exp(a·θ))

    Args:
        scale: The prior standard deviation of an arm's log odds, in place of a prior.
    """

    reward_range: ClassVar[tuple[float, float]] = (0.0, 1.0)
    scale: float | None

    def __init__(self, *, scale: float | None = None) -> None:
        self.scale = checks.optional_number("scale", scale, above=0)

    def log_prob(self, score: Array, reward: Array) -> Array:
        return reward * score - jax.nn.softplus(score)

    def mean(self, score: Array) -> Array:
        return jax.nn.sigmoid(score)

    def slope(self, score: Array, reward: Array) -> Array:
        return reward - self.mean(score)

    def link(self, mean: Scalar) -> Scalar:
        return logit(mean)

    def spread(self, statistics: Statistics) -> float:
        return WIDEST_SPREAD

    def information(self, statistics: Statistics) -> Scalar:
        rate = self.mean(self.level(statistics))
        return rate * (1 - rate)

    def density(self, totals: Any, fitted: Fitted) -> Density:
        return densities.clicks(fitted)


class Poisson(Likelihood):
    """Counts whose mean is exp(a·θ).

        log p(r | a) = (r·(a·θ) − exp(a·θ))/φ

    φ is 1 for Poisson counts. Real counts often vary more, so it is estimated, and is at least 1.
    """

    reward_range: ClassVar[tuple[float, float]] = (0.0, checks.LARGEST)
    overdispersed: ClassVar[bool] = True

    def log_prob(self, score: Array, reward: Array) -> Array:
        return reward * score - self.mean(score)

    def mean(self, score: Array) -> Array:
        return jnp.exp(score)

    def link(self, mean: Scalar) -> Scalar:
        return jnp.log(mean)

    def spread(self, statistics: Statistics) -> float:
        return WIDEST_SPREAD

    def density(self, totals: Any, fitted: Fitted) -> Density:
        return densities.counts(fitted)

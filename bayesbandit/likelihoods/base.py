"""What a prior needs of a likelihood, worked out from its density and its mean."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bayesbandit.core import compiled
from bayesbandit.core.checks import InputError
from bayesbandit.core.component import Component
from bayesbandit.core.observations import Correction, Observation, Weight
from bayesbandit.core.policy import Traits
from bayesbandit.core.protocols import Problem, Scalar
from bayesbandit.likelihoods.densities import Density, Fitted, gaussian
from bayesbandit.likelihoods.readout import PartFit, Readout
from bayesbandit.likelihoods.tabulated import tabulated
from bayesbandit.linear import ridge
from bayesbandit.linear.ridge import Penalty
from bayesbandit.linear.spreads import LOG_ODDS
from bayesbandit.linear.statistics import Expansion, Statistics

WIDEST_SPREAD = 3.0  # the standard deviation of a score under the weakest automatic prior
_LEAST_PRECISION = 1e-12
_LEAST_KEPT = 0.1  # of a score's precision, by a correction
_BISECTIONS = 30
_OVERSHOOT = 2  # a score moves at most this many times as far as Newton's step
_REACH_OF_LINK = 70.0  # the link is sought among the scores sinh(±70), which cover all rewards


class RewardDistribution(Component):
    """The rewards, as one or more parts that each have a `Likelihood` and weights of their own.

    Beside the weights it may keep totals of its own, which are any pytree of arrays.
    """

    @property
    @abc.abstractmethod
    def parts(self) -> tuple["Likelihood", ...]:
        """The likelihood of each part."""

    def start(self, problem: Problem) -> Any:
        """The totals before any round."""
        return None

    def learn(self, totals: Any, observation: Observation) -> tuple[Any, tuple[Observation, ...]]:
        """The totals after a round, and what each part observes of it."""
        return totals, (observation,)

    def corrected(self, totals: Any, correction: Correction) -> tuple[Any, tuple[Correction, ...]]:
        """The totals after a correction, and what that corrects in each part."""
        return totals, (correction,)

    @abc.abstractmethod
    def readout(self, totals: Any, fits: tuple[PartFit, ...]) -> Readout:
        """How weights give rewards, after the rounds so far."""

    @abc.abstractmethod
    def density(self, totals: Any, fitted: Fitted) -> Density:
        """The whole distribution of a reward, for `posterior(bayes=True)`. It runs on the host."""


class Likelihood(RewardDistribution):
    """The distribution of a reward, given the played arm's score a·θ.

    A subclass gives `log_prob` and `mean`, and then combines with every prior. Both act on each
    element of arrays, and JAX must be able to differentiate them twice. Each row enters the sums
    as a parabola about an estimate of its score.

    Attributes:
        is_quadratic: Whether `log_prob` is a parabola already, whose noise is to be estimated.
        overdispersed: Whether rewards may vary more than `log_prob` says. Their excess variance is
            then estimated, and divides the log likelihood.

    Examples:
        >>> import jax.numpy as jnp
        >>> import bayesbandit as bb
        >>> class Waits(bb.Likelihood):
        ...     reward_range = (0.0, 1e9)
        ...     def log_prob(self, score, reward):
        ...         return -score - reward * jnp.exp(-score)
        ...     def mean(self, score):
        ...         return jnp.exp(score)
        >>> bb.FGTS(bb.priors.Drifting(), model=Waits())
        FGTS(prior=Drifting(), model=Waits(), sampler=Auto())
    """

    is_quadratic: ClassVar[bool] = False
    overdispersed: ClassVar[bool] = False

    @abc.abstractmethod
    def log_prob(self, score: Array, reward: Array) -> Array:
        """The log density of a reward.

        Play needs no term that is free of the score. ArviZ's checks need all but a constant.
        """

    @abc.abstractmethod
    def mean(self, score: Array) -> Array:
        """The expected reward, which must rise with the score."""

    @property
    def parts(self) -> tuple["Likelihood", ...]:
        return (self,)

    @compiled.entry_point
    def require_rising_mean(self) -> None:
        """Refuse a likelihood whose highest score is not the best. It runs on the host."""
        low, high = np.asarray(self.mean(jnp.array([0.5, 1.0])))
        if not low < high:
            raise InputError(
                f"the mean of {self!r} must rise with the score, since the highest score is played"
            )

    def slope(self, score: Array, reward: Array) -> Array:
        """The derivative of `log_prob` in the score."""
        return jax.grad(lambda score: self.log_prob(score, reward).sum())(score)

    def expand(self, score: Array, reward: Array) -> Expansion:
        """The parabola that touches `log_prob` at this score.

        Where `log_prob` is not concave, its squared slope stands in for its curvature.
        """
        ones = jnp.ones_like(score)
        slope, curvature = jax.jvp(lambda score: self.slope(score, reward), (score,), (ones,))
        precision = jnp.maximum(jnp.where(curvature < 0, -curvature, slope**2), _LEAST_PRECISION)
        return Expansion(precision, precision * score + slope)

    def mode(self, mean: Scalar, variance: Scalar, reward: Scalar, weight: Weight) -> Scalar:
        """The likeliest score after this reward, if the score was Gaussian before it."""
        reach = jnp.arcsinh(jnp.abs(variance * weight * self.slope(mean, reward)))

        def is_above(move: Scalar) -> Array:
            return move > variance * weight * self.slope(mean + move, reward)

        return mean + _bisect(is_above, reach, _BISECTIONS)

    def conjugate(
        self, mean: Scalar, variance: Scalar, rewards: Array, weights: Array, dispersion: Any = 1
    ) -> tuple[Expansion, Scalar]:
        """The parabola by which these rewards change a Gaussian score, and their log evidence.

        The Gaussian is read as so many rounds that each paid the expected reward, as a Beta or a
        Gamma prior can be. The rewards join those rounds, or leave them if their weight is
        negative. So a score ends up in the same place whether a click comes in time or replaces a
        zero later. The variance is in units of the dispersion, which so enters only the evidence.

        Source: West, Harrison and Migon, "Dynamic Generalized Linear Models and Bayesian
        Forecasting".
        """
        variance = jnp.maximum(variance, _LEAST_PRECISION)
        typical = self.mean(mean)
        rounds = 1 / (variance * self.expand(mean, typical).precision)
        bias = rounds * self.slope(mean, typical)  # zero, in an exponential family

        def total(term: Callable[[Array, Array], Array], score: Scalar) -> Scalar:
            scores = jnp.full(len(rewards) + 1, score)
            return (jnp.append(weights, rounds) * term(scores, jnp.append(rewards, typical))).sum()

        reach = jnp.arcsinh(_OVERSHOOT * variance * jnp.abs(total(self.slope, mean) - bias))
        move = _bisect(lambda move: total(self.slope, mean + move) < bias, reach, _BISECTIONS)
        precision = total(lambda *pair: self.expand(*pair).precision, mean + move)
        precision = jnp.maximum(precision, _LEAST_KEPT / variance)

        gain = total(self.log_prob, mean + move) - rounds * self.log_prob(mean, typical)
        gained = precision - 1 / variance
        expansion = Expansion(gained, gained * mean + precision * move)
        return expansion, (gain - bias * move) / dispersion - jnp.log(precision * variance) / 2

    def link(self, mean: Scalar) -> Scalar:
        """The score at which the expected reward is this."""
        return _bisect(lambda score: self.mean(score) > mean, _REACH_OF_LINK, 2 * _BISECTIONS)

    def level(self, statistics: Statistics) -> Scalar:
        """The score of the mean reward. One round at a score of 0 keeps that off its bounds."""
        return self.link((statistics.total + self.mean(jnp.zeros(()))) / (statistics.rounds + 1))

    def spread(self, statistics: Statistics) -> Scalar | float:
        """The standard deviation of a score under the weakest automatic prior.

        It is 3, or more if the rewards are so far apart that they need it.
        """
        level = self.level(statistics)
        mean = self.mean(level)
        squares = statistics.squares - mean * (2 * statistics.total - mean * statistics.rounds)
        large = mean + 2 * jnp.sqrt(jnp.maximum(squares, 0) / (statistics.rounds + 1))
        is_reached = jnp.isclose(self.mean(self.link(large)), large)
        return jnp.maximum(jnp.where(is_reached, self.link(large) - level, 0), WIDEST_SPREAD)

    def effect(self, statistics: Statistics, noise: Scalar) -> Scalar | float:
        """The typical size of an effect on the score, about which a pooled prior learns."""
        return LOG_ODDS.typical / WIDEST_SPREAD * self.spread(statistics)

    def penalty(self, statistics: Statistics) -> Penalty:
        """The weakest automatic prior, in which the weights are independent."""
        strengths = statistics.columns.norms / self.spread(statistics) ** 2
        return ridge.about_level(statistics, strengths, self.level(statistics))

    def noise(self, statistics: Statistics) -> Scalar:
        """The variance by which these sums must be divided to give a log likelihood."""
        return jnp.ones(())

    def noise_from(self, residual: Array, statistics: Statistics) -> Array:
        """The `noise`, given the penalised sum of squared errors of a fit to these sums."""
        return jnp.ones_like(residual)

    def dispersion(self, pearson: Scalar, statistics: Statistics) -> Scalar:
        """How much more the rewards vary than `log_prob` says, from a filter's Pearson statistic.

        Errors made before the mean was known inflate that, so the rewards' whole variance caps it.
        """
        if not self.overdispersed:
            return jnp.ones(())
        level, rounds = self.level(statistics), statistics.rounds + 1
        expected = jax.grad(self.mean)(level) ** 2 / self.expand(level, self.mean(level)).precision
        whole = (statistics.squares - statistics.total * statistics.mean_reward) / expected
        return jnp.maximum((jnp.minimum(pearson, whole) + 1) / rounds, 1)

    def information(self, statistics: Statistics) -> Scalar | float:
        """The precision that a typical round adds to the sums."""
        return statistics.mean_precision

    def ceiling(self, statistics: Statistics) -> Scalar:
        """A score that few arms reach."""
        return self.level(statistics) + self.spread(statistics)

    def readout(self, totals: Any, fits: tuple[PartFit, ...]) -> Readout:
        ((statistics, noise, _),) = fits
        slope = jax.grad(self.mean)(self.level(statistics))
        variance = noise * slope**2 / self.information(statistics)
        return Readout(self, variance, slope, self.ceiling(statistics), (noise,))

    def density(self, totals: Any, fitted: Fitted) -> Density:
        if self.is_quadratic:
            return gaussian(fitted)
        return tabulated(self.log_prob, Traits.of(self).reward_range, fitted)


def _bisect(is_above: Any, reach: Any, halvings: int) -> Scalar:
    """The least number within ±sinh(reach) from which on a condition holds."""

    def halve(index: Array, middle: Scalar) -> Scalar:
        step = reach * 0.5 ** (index + 1.0)
        return jnp.where(is_above(jnp.sinh(middle)), middle - step, middle + step)

    return jnp.sinh(jax.lax.fori_loop(0, halvings, halve, jnp.zeros(())))

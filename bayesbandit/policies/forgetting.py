"""The part that the LinUCBs which forget share."""

from typing import ClassVar, Protocol, TypeVar

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.frozen import Frozen
from bayesbandit.core.predictor import Predictor, generator_of
from bayesbandit.core.protocols import Info, Offer, Problem, Scalar, Scores
from bayesbandit.linear import ridge
from bayesbandit.linear.pooling.rewards import pooled
from bayesbandit.linear.statistics import Statistics
from bayesbandit.policies.linucb import frozen_bounds, upper_bounds
from bayesbandit.policies.regression import Penalised

# Rounds between two choices of the automatic window, each of which costs a fit. It is a prime, so
# that offers which come in a cycle are all seen.
PERIOD = 23
_ROUNDS_PER_WEIGHT = 25
_SHORTEST_WINDOW = 100
_SIGNAL_PER_WEIGHT = 15.0  # what the rounds of an automatic window must tell, between them
_LEAST_SIGNAL = 1e-12
_MOST_SIGNAL = 4.0  # the first few rounds can put the noise near zero


class HasStatistics(Protocol):
    """The state of a LinUCB that forgets."""

    @property
    def statistics(self) -> Statistics:
        """The sums over what is remembered."""


State = TypeVar("State", bound=HasStatistics)


class ForgettingLinUCB(Penalised):
    """`LinUCB` on what is remembered. A subclass adds `init`, and an `update` that forgets.

    The ridge is never forgotten, so V cannot become singular. It is factorised afresh each round.
    """

    plays_ball: ClassVar[bool] = True
    follows_time: ClassVar[bool] = True

    radius: float | None

    def __init__(self, *, radius: float | None, ridge: float | None) -> None:
        super().__init__(ridge=ridge)
        self.radius = checks.optional_number("radius", radius, least=0)

    def choose(self, state: State, offer: Offer, key: PRNGKeyArray) -> tuple[State, Scores, Info]:
        return state, upper_bounds(self._fit(state), offer, self.radius), {}

    def predictor(self, state: State, problem: Problem, draws: int, key: PRNGKeyArray) -> Predictor:
        return pooled(state.statistics, draws, generator_of(key))

    def frozen(self, state: State, problem: Problem, draws: int, key: PRNGKeyArray) -> Frozen:
        return frozen_bounds(self._fit(state), self.radius)

    def next_signal(self, signal: Scalar, state: State, offer: Offer) -> Scalar:
        """Update the running mean of (gain/σ̂)², which is how much a round tells.

        The gain is that of the best arm over the mean arm. A lone arm is held against the mean
        reward, and the mean arm of the ball scores zero. A change hides the gain until the fit has
        caught up, so the mean runs over the shortest window.
        """
        statistics, fit = state.statistics, self._fit(state)
        scores = offer.scores(fit.mean)
        gain = offer.maximum(offer.available(scores), None, 0)
        if offer.is_listed:
            is_alone = offer.mask.sum() == 1
            gain -= jnp.where(is_alone, statistics.mean_reward, scores.mean(where=offer.mask))
        latest = jnp.fmin(gain**2 / fit.noise_variance, _MOST_SIGNAL)
        return signal + PERIOD / shortest_window(statistics) * (latest - signal)

    def _fit(self, state: HasStatistics) -> ridge.Ridge:
        return ridge.solve(state.statistics, self.penalty(state.statistics))


def automatic_window(statistics: Statistics, signal: Scalar) -> Scalar:
    """How many rounds to remember if the user does not say, when each tells so much."""
    needed = _SIGNAL_PER_WEIGHT * statistics.moment.size / jnp.maximum(signal, _LEAST_SIGNAL)
    return jnp.maximum(needed, shortest_window(statistics))


def shortest_window(statistics: Statistics) -> int:
    """The automatic window where the noise is low."""
    weights = statistics.moment.size
    return max(_SHORTEST_WINDOW, _ROUNDS_PER_WEIGHT * weights)

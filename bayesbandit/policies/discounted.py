"""LinUCB with geometric forgetting."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bayesbandit.core import checks, compiled
from bayesbandit.core.observations import Correction, Observation
from bayesbandit.core.protocols import Arm, Info, Offer, Problem, Scalar
from bayesbandit.linear import ridge
from bayesbandit.linear.statistics import Statistics
from bayesbandit.policies.forgetting import (
    PERIOD,
    ForgettingLinUCB,
    automatic_window,
    shortest_window,
)

_PERIODS = 2048


class Pace(NamedTuple):
    """The automatic discounts so far, from which a correction knows its round's weight.

    Attributes:
        signal: How much a round tells.
        windows: The window of each of the latest periods, newest first. Zero is the shortest.
        rounds: The number of rounds so far.
    """

    signal: Scalar
    windows: Float[Array, " periods"]
    rounds: Int[Array, ""]

    def remaining(self, age: Array, shortest: int) -> Scalar:
        """The product of the last `age` discounts. Those no longer kept count as the mean one."""
        logs = jnp.log1p(-1 / jnp.where(self.windows > 0, self.windows, shortest))
        ends = (self.rounds - 1) % PERIOD + 1 + PERIOD * jnp.arange(_PERIODS)
        spans = jnp.diff(jnp.minimum(ends, age), prepend=0)
        return jnp.exp(spans @ logs + (age - spans.sum()) * logs.mean())


class Discounted(NamedTuple):
    """The sums over all past rounds, each with its weight. A given discount needs no `pace`."""

    statistics: Statistics
    pace: Pace | None

    def with_only_arms(self, kept: np.ndarray, fresh: "Discounted") -> "Discounted":
        fit = ridge.solve(self.statistics, ridge.automatic(self.statistics))
        return self._replace(statistics=ridge.only_blocks(fit, kept).statistics)


class DiscountedLinUCB(ForgettingLinUCB):
    """LinUCB in which old rounds fade.

    A round s rounds ago has the weight w = discountˢ. With V = ridge·I + Σwaaᵀ and θ̂ = V⁻¹Σwra,
    an arm's score is

        a·θ̂ + radius·‖a‖,   where ‖a‖² = aᵀV⁻¹a

    Args:
        discount: Left out, 1 − 1/window for the automatic window of `SlidingWindowLinUCB`, which is
            longer the less a round tells.
        radius: As for `LinUCB`.
        ridge: As for `LinUCB`.

    References:
        Russac, Vernade and Cappé (2019), "Weighted Linear Bandits for Non-Stationary
        Environments". Their bonus also needs the sum with squared weights; this one uses V alone.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.Linear(dim=2, arms=3, noise=0.1)
        >>> result = bb.simulate(env, bb.DiscountedLinUCB(discount=0.95), rounds=200)
        >>> result.summary().regret.item() < 10  # uniform play loses over 100
        True
    """

    discount: float | None

    def __init__(
        self,
        *,
        discount: float | None = None,
        radius: float | None = None,
        ridge: float | None = None,
    ) -> None:
        super().__init__(radius=radius, ridge=ridge)
        self.discount = checks.optional_number("discount", discount, above=0, most=1)

    def init(self, problem: Problem, key: PRNGKeyArray) -> Discounted:
        pace = Pace(jnp.zeros(()), jnp.zeros(_PERIODS), jnp.zeros((), int))
        return Discounted(Statistics.empty(problem), pace if self.discount is None else None)

    def update(
        self, state: Discounted, offer: Offer, arm: Arm, reward: Scalar
    ) -> tuple[Discounted, Info]:
        def with_new_period(pace: Pace) -> Pace:
            signal = self.next_signal(pace.signal, state, offer)
            windows = jnp.append(automatic_window(state.statistics, signal), pace.windows[:-1])
            return Pace(signal, windows, pace.rounds)

        pace = state.pace
        discount: Any = self.discount
        if pace is not None:
            pace = compiled.update_if(pace.rounds % PERIOD == 0, with_new_period, pace)
            pace, discount = pace._replace(rounds=pace.rounds + 1), 1 - 1 / pace.windows[0]
        faded = state.statistics.weighted(discount)
        return Discounted(faded.add(Observation(offer, arm, reward)), pace), {}

    def corrected(self, state: Discounted, correction: Correction) -> Discounted:
        """The round keeps the weight that it has, and past discounts stay as they were."""
        if state.pace is None:
            share = jnp.asarray(self.discount) ** correction.age
        else:
            share = state.pace.remaining(correction.age, shortest_window(state.statistics))
        faded = correction.map(lambda round_: round_._replace(weight=share * round_.weight))
        return state._replace(statistics=state.statistics.corrected(faded))

"""LinUCB on the latest rounds alone."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from bayesbandit.core import checks, compiled
from bayesbandit.core.buffer import Buffer
from bayesbandit.core.observations import Correction, Observation, Row
from bayesbandit.core.protocols import Arm, Info, Offer, Problem, Scalar
from bayesbandit.core.saveable import learnt_fields, restore_fields
from bayesbandit.linear.statistics import Statistics
from bayesbandit.policies.forgetting import (
    PERIOD,
    ForgettingLinUCB,
    automatic_window,
    shortest_window,
)

# Taking out a row this much larger than what remains would leave mostly rounding.
_CANCELLATION = 1e4
# An automatic window grows to at most so many rows, and so many features in all of them.
_MOST_ROWS = 2**16
_MOST_FEATURES = 2**21


class Pace(NamedTuple):
    """How much a round tells, and how many rounds an automatic window spans: zero until chosen."""

    signal: Scalar
    span: Int[Array, ""]


class Window(NamedTuple):
    """The sums over the latest rounds, and their rows.

    Attributes:
        statistics: The sums.
        rows: The latest rows. Those that have left the window have no weight.
        pace: None if the window is given.
    """

    statistics: Statistics
    rows: Buffer
    pace: Pace | None

    @property
    def first(self) -> Int[Array, ""]:
        """The number of the oldest row that may be in the window."""
        length: Any = self.rows.capacity
        if self.pace is not None:  # its ring has a spare slot
            length = jnp.where(self.pace.span > 0, self.pace.span, length).clip(max=length - 1)
        return jnp.maximum(self.rows.added - length, 0)

    @property
    def stack_shape(self) -> tuple[int, ...]:
        return self.rows.stack_shape

    def saved(self) -> "Window":
        return learnt_fields(self)

    def restored(self, saved: "Window") -> "Window":
        """This window may be longer or shorter than the saved one."""
        window = restore_fields(self, saved)
        return _summed_afresh(window) if saved.rows.capacity > self.rows.capacity else window

    def with_only_arms(self, kept: np.ndarray, fresh: "Window") -> "Window":
        rows = self.rows.with_only_arms(kept, fresh.rows)
        return _summed_afresh(Window(self.statistics.only_blocks(kept), rows, self.pace))

    def summed_afresh(self) -> "Window":
        """Work the sums out again from the rows."""

        def add(number: Int[Array, ""], sums: Statistics) -> Statistics:
            return sums.with_row(self.rows.row(number))

        zeros = self.statistics.weighted(jnp.zeros(()))
        return self._replace(statistics=jax.lax.fori_loop(self.first, self.rows.added, add, zeros))

    def without(self, row: Row) -> tuple["Window", Bool[Array, ""]]:
        """Take a row out of the sums, and say whether rounding now swamps them."""
        sums = self.statistics.without_row(row)
        remaining = jnp.diag(sums.gram[row.block])
        swamped_features = (row.weight * row.played**2 > _CANCELLATION * remaining).any()
        swamped_rewards = row.weight * row.reward**2 > _CANCELLATION * sums.squares
        return self._replace(statistics=sums), swamped_features | swamped_rewards

    def trimmed(self, start: Int[Array, ""]) -> tuple["Window", Bool[Array, ""]]:
        """`without` each row from number `start` on that lies before the window."""

        # Each row is read after the write before it, or XLA would copy the ring in every round.
        def take_out(number: Array, carry: tuple[Window, Array, Row]) -> tuple[Window, Array, Row]:
            window, was_swamped, row = carry
            window, swamped = window.without(row)
            rows = window.rows.revised(window.rows.added - 1 - number, weight=0)
            return window._replace(rows=rows), was_swamped | swamped, rows.row(number + 1)

        carry = self, jnp.array(False), self.rows.row(start)
        return jax.lax.fori_loop(start, self.first, take_out, carry)[:2]


_summed_afresh = compiled.jit(Window.summed_afresh)


class SlidingWindowLinUCB(ForgettingLinUCB):
    """LinUCB on the last `window` rounds.

        score(a) = a·θ̂ + radius·‖a‖,    V = ridge·I + Σaaᵀ over those rounds

    Source: Cheung, Simchi-Levi and Zhu, "Hedging the Drift: Learning to Optimize under
    Non-Stationarity", as cited in "The Power of Feel-Good Thompson Sampling", Section 2.

    Args:
        window: Left out, it follows 10·(σ̂/gain)² rounds for each weight, where the gain is that of
            the best arm over the mean arm. It is at least 25 for each weight, and at least 100.
        radius: As for `LinUCB`.
        ridge: As for `LinUCB`.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.Switching(dim=2, arms=3, noise=0.1, switches=1)
        >>> result = bb.simulate(env, bb.SlidingWindowLinUCB(window=20), rounds=200)
        >>> bool(result.data["regret"].mean() < 0.3)
        True
    """

    window: int | None = eqx.field(static=True)

    def __init__(
        self, *, window: int | None = None, radius: float | None = None, ridge: float | None = None
    ) -> None:
        super().__init__(radius=radius, ridge=ridge)
        self.window = checks.optional_integer("window", window)

    def init(self, problem: Problem, key: PRNGKeyArray) -> Window:
        statistics, blank = Statistics.empty(problem), Row.blank(problem.dim)
        if self.window is not None:
            return Window(statistics, Buffer.empty(blank, self.window), None)
        longest = _longest_window(statistics)
        rows = Buffer.empty(blank, min(problem.rounds or longest, longest) + 1)
        return Window(statistics, rows, Pace(jnp.zeros(()), jnp.zeros((), int)))

    def update(self, state: Window, offer: Offer, arm: Arm, reward: Scalar) -> tuple[Window, Info]:
        observation, pace = Observation(offer, arm, reward), state.pace
        if pace is not None:
            is_due = (state.rows.added % PERIOD == 0) | (pace.span == 0)
            pace = compiled.update_if(is_due, lambda pace: self._paced(pace, state, offer), pace)
        grown = Window(state.statistics.add(observation), state.rows.add(observation.row), pace)
        if pace is None:
            state, swamped = grown.without(state.rows.oldest)
        else:
            state, swamped = grown.trimmed(state.first)

        # Rounding is cleared once in each turn of the ring, and whenever it would swamp the sums.
        stale = swamped | (state.rows.added % state.rows.capacity == 0)
        return compiled.update_if(stale, Window.summed_afresh, state), {}

    def corrected(self, state: Window, correction: Correction) -> Window:
        """A round that has left the window needs no correction."""
        is_kept = state.rows.holds(correction.age)
        kept = correction.map(lambda round_: round_._replace(weight=is_kept * round_.weight))
        rows = state.rows.revised(correction.age, reward=kept.new.reward, weight=kept.new.weight)
        return Window(state.statistics.corrected(kept), rows, state.pace)

    def _paced(self, pace: Pace, state: Window, offer: Offer) -> Pace:
        """The span moves as a discounted count of rounds does, so a poor guess costs few rows."""
        statistics, signal = state.statistics, self.next_signal(pace.signal, state, offer)
        span = jnp.where(pace.span > 0, pace.span, statistics.rounds)
        span += PERIOD * (1 - span / automatic_window(statistics, signal))
        span = span.clip(shortest_window(statistics), _longest_window(statistics))
        return Pace(signal, span.astype(int))


def _longest_window(statistics: Statistics) -> int:
    dim = statistics.moment.shape[-1]
    return max(shortest_window(statistics), min(_MOST_ROWS, _MOST_FEATURES // dim))

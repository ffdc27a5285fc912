"""LinUCB on the latest rounds alone."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from bayesbandit.core import checks, compiled
from bayesbandit.core.buffer import Buffer
from bayesbandit.core.observations import Correction, Observation, Row
from bayesbandit.core.protocols import Arm, Info, Offer, Problem, Scalar
from bayesbandit.core.saveable import learnt_fields, restore_fields
from bayesbandit.linear.statistics import Statistics
from bayesbandit.policies.forgetting import ForgettingLinUCB, automatic_window

# Taking out a row this much larger than what remains would leave mostly rounding.
_CANCELLATION = 1e4


class Window(NamedTuple):
    """The sums over the latest rounds, and their rows."""

    statistics: Statistics
    rows: Buffer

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
        return _summed_afresh(Window(self.statistics.only_blocks(kept), rows))

    def summed(self) -> Statistics:
        """Work the sums out again from the rows."""

        def add(slot: Int[Array, ""], sums: Statistics) -> Statistics:
            return sums.with_row(self.rows.row(slot))

        return jax.lax.fori_loop(
            0, self.rows.capacity, add, self.statistics.weighted(jnp.zeros(()))
        )


@compiled.jit
def _summed_afresh(window: Window) -> Window:
    return window._replace(statistics=window.summed())


class SlidingWindowLinUCB(ForgettingLinUCB):
    """LinUCB on the last `window` rounds.

        score(a) = a·θ̂ + radius·‖a‖,    V = ridge·I + Σaaᵀ over those rounds

    Source: Cheung, Simchi-Levi and Zhu, "Hedging the Drift: Learning to Optimize under
    Non-Stationarity", as cited in "The Power of Feel-Good Thompson Sampling", Section 2.

    Args:
        window: Left out, 25 rounds for each weight, and at least 100.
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
        statistics = Statistics.empty(problem)
        size = self.window or automatic_window(statistics)
        return Window(statistics, Buffer.empty(Row.blank(problem.dim), size))

    def update(self, state: Window, offer: Offer, arm: Arm, reward: Scalar) -> tuple[Window, Info]:
        observation, leaving = Observation(offer, arm, reward), state.rows.oldest
        sums = state.statistics.add(observation).without_row(leaving)
        state = Window(sums, state.rows.add(observation.row))

        # Rounding is cleared once in each turn of the ring, and whenever it would swamp the sums.
        remaining = jnp.diag(sums.gram[leaving.block])
        swamped_features = (leaving.weight * leaving.played**2 > _CANCELLATION * remaining).any()
        swamped_rewards = leaving.weight * leaving.reward**2 > _CANCELLATION * sums.squares
        stale = swamped_features | swamped_rewards | (state.rows.added % state.rows.capacity == 0)
        return state._replace(statistics=jax.lax.cond(stale, state.summed, lambda: sums)), {}

    def corrected(self, state: Window, correction: Correction) -> Window:
        """A round that has left the window needs no correction."""
        is_kept = state.rows.holds(correction.age)
        kept = correction.map(lambda round_: round_._replace(weight=is_kept * round_.weight))
        rows = state.rows.revised(correction.age, reward=kept.new.reward, weight=kept.new.weight)
        return Window(state.statistics.corrected(kept), rows)

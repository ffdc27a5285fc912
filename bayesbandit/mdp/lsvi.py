"""Least-squares value iteration: the past of all stages, and the pass back through them."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from bayesbandit.core.blocks import take
from bayesbandit.core.protocols import Scalar
from bayesbandit.mdp.protocol import Episode, EpisodicProblem, Features, Plan, Values, over_stages
from bayesbandit.mdp.stages import Linear, Stage, Table

_ROUNDING = 1e-9  # rewards this close, relative to the largest, are equal


class Past(NamedTuple):
    """All that a policy keeps of its episodes.

    Attributes:
        sums: Each stage's, stacked; or one set for all stages, if they learn from each other.
        features: φ(s, a), or zeros for a state that is not yet known.
        unit_ridge: A ridge under which ‖φ‖ is about 1, whatever the features' units.
        largest: The greatest |r|.
        highest: The greatest r.
        total: Σr.
        cuts: How often an episode was cut short on reaching each stage and state.
        episodes: Their number.
        problem: The sizes.
    """

    sums: Stage
    features: Features
    unit_ridge: Array
    largest: Scalar
    highest: Scalar
    total: Scalar
    cuts: Float[Array, "stages states"]
    episodes: Int[Array, ""]
    problem: EpisodicProblem

    @classmethod
    def empty(cls, problem: EpisodicProblem) -> Self:
        one = (Table if problem.tabular else Linear).empty(problem)
        count = 1 if problem.stationary else problem.stages
        sums = jax.tree.map(lambda zeros: jnp.zeros((count, *zeros.shape)), one)
        features = jnp.full(problem.features_shape, float(problem.tabular))
        return cls(
            sums=sums,
            features=features,
            unit_ridge=one.ridge_for(features, 1.0),
            largest=jnp.zeros(()),
            highest=jnp.array(-jnp.inf, float),
            total=jnp.zeros(()),
            cuts=jnp.zeros((count, problem.states)),
            episodes=jnp.zeros((), int),
            problem=problem,
        )

    def with_features(self, features: Features) -> "Past":
        return self._replace(features=features, unit_ridge=self.sums.ridge_for(features, None))

    @property
    def unit(self) -> Scalar:
        """R, the unit of the rewards. While all are zero no choice depends on it."""
        return jnp.where(self.largest > 0, self.largest, 1)

    @property
    def weights_shape(self) -> tuple[int, ...]:
        """The shape of one stage's weights."""
        return self.features.shape if self.problem.tabular else (self.problem.dim,)

    def stage(self, number: Any) -> Stage:
        return take(self.sums, 0 if self.problem.stationary else number)

    @property
    def reach(self) -> Scalar:
        """2RH, which bounds the values.

        An untried action must seem worth more than a whole episode of the rewards seen so far, or
        nothing would lead a policy past a small cost or a small prize.
        """
        return 2 * self.problem.stages * self.unit

    @property
    def upside(self) -> Scalar:
        """The size of a prize that may have been missed. Penalties and offsets add little."""
        above_mean = self.highest - self.total / self.sums.visits.sum().clip(1)
        is_seen = above_mean > _ROUNDING * self.unit
        return jnp.where(is_seen, jnp.minimum(2 * above_mean, self.unit), self.unit)

    def trusted(self, number: Any, values: Values) -> Values:
        """A stage's values, as the stage before may count on them.

        Where episodes only ever get cut short, play cannot correct the prior, so its hope fades.
        """
        cuts = self.cuts[0 if self.problem.stationary else number]
        visited = self.stage(number).visits.any(1)
        cuts = jnp.where(visited.any(), cuts, cuts.sum())
        return jnp.where(visited, values, values / cuts.clip(1))

    def ridge(self, given: Any) -> Array:
        """Each weight's ridge. None gives one so weak that a bonus of R grows to the `reach`."""
        if given is None:
            return self.unit_ridge * (self.unit / self.reach) ** 2
        return self.sums.ridge_for(self.features, given)

    def ridge_beside(self, given: Any, width: Any) -> Array:
        """As `ridge`, but a policy that is given its radius or scale has the paper's ridge of 1."""
        return self.ridge(1.0 if given is None and width is not None else given)

    def cap(self, is_literal: bool) -> Scalar:
        """The bound on V. With given settings and rewards within 1, it is the paper's H."""
        return jnp.maximum(self.largest, 1) * self.problem.stages if is_literal else self.reach

    def add(self, episode: Episode) -> "Past":
        stages = jnp.arange(self.problem.stages) * (not self.problem.stationary)
        length = episode.taken.sum()
        end = episode.next_states[length - 1]
        is_cut = (length < self.problem.stages) & (end < self.problem.states)
        place = length * (not self.problem.stationary), end
        return self._replace(
            sums=self.sums.add(stages, episode, self.features),
            largest=jnp.maximum(self.largest, jnp.abs(episode.rewards).max()),
            highest=jnp.where(episode.taken, episode.rewards, -jnp.inf).max().clip(self.highest),
            total=self.total + episode.rewards.sum(),
            cuts=self.cuts.at[place].add(is_cut.astype(float), mode="drop"),
            episodes=self.episodes + 1,
        )

    def merged(self, numbers: Int[Array, " states"], features: Features) -> "Past":
        """The past once each state has taken on a number, which several may share."""
        sums: Any = self.sums
        visits = jnp.zeros_like(sums.visits).at[:, numbers].add(sums.visits)
        arrivals = jnp.zeros_like(sums.arrivals).at[..., numbers].add(sums.arrivals)
        cuts = jnp.zeros_like(self.cuts).at[:, numbers].add(self.cuts)
        merged = self._replace(sums=sums._replace(visits=visits, arrivals=arrivals), cuts=cuts)
        return merged.with_features(features)


Step = Callable[[Stage, Values, Any], tuple[Plan, Any]]
"""From a stage's sums, the values of the stage after and its own input, to its plan and output."""


def backwards(past: Past, step: Step, inputs: Any, cap: Scalar | float) -> tuple[Plan, Any]:
    """Plan from the last stage to the first, with V = max Q held within ±cap."""

    def plan_stage(later: Values, own: tuple[Array, Any]) -> tuple[Values, tuple[Plan, Any]]:
        number, given = own
        plan, output = step(past.stage(number), later, given)
        return past.trusted(number, plan.q.max(-1).clip(-cap, cap)), (plan, output)

    numbers, nothing = jnp.arange(past.problem.stages), jnp.zeros(past.problem.states)
    _, (plan, outputs) = over_stages(plan_stage, nothing, (numbers, inputs), reverse=True)
    return plan, outputs


def plan_of(past: Past, weights: Array) -> Plan:
    """One stage's plan under these weights."""
    return Plan(past.sums.q(past.features, weights), None if past.problem.tabular else weights)


def stages_left(past: Past) -> Float[Array, " stages"]:
    """H, H − 1, …, 1."""
    return jnp.arange(past.problem.stages, 0, -1, dtype=float)

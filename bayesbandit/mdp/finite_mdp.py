"""A finite MDP written out in full: its episodes, and its exact values by dynamic programming."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from bayesbandit.mdp.protocol import Actions, Episode, EpisodeNoise, Features, inner, over_stages

_ROUNDING = 1e-12  # values this close, relative to the largest, are equal

ByState = Float[Array, " states"]


class FiniteMDP(NamedTuple):
    """The truth of one run. Policies see the features alone.

    Attributes:
        features: φ(s, a).
        transitions: The probabilities of the next state.
        cumulative: Their running sums, from which a uniform number picks the next state.
        rewards: The mean rewards.
        noises: The standard deviation of a reward about its mean.
        start: The probabilities of an episode's first state.
        optimal_q: Q*ₕ(s, a).
        misspecification: ζ, the farthest that transitions or rewards are from linear.
    """

    features: Features
    transitions: Float[Array, "stages states actions states"]
    cumulative: Float[Array, "stages states actions states"]
    rewards: Float[Array, "stages states actions"]
    noises: Float[Array, "stages states actions"]
    start: ByState
    optimal_q: Float[Array, "stages states actions"]
    misspecification: Float[Array, ""]

    def play(self, plan: Actions, chance: EpisodeNoise) -> Episode:
        """One episode of this plan."""

        def step(state: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, Episode]:
            stage, move, error = inputs
            action = plan[stage, state]
            reward = self.rewards[stage, state, action] + self.noises[stage, state, action] * error
            next_state = (self.cumulative[stage, state, action] <= move).sum()
            return next_state, Episode(state, action, reward, next_state, taken=jnp.array(True))

        stages = jnp.arange(len(plan))
        _, episode = over_stages(step, chance.start, (stages, chance.moves, chance.errors))
        return episode

    def regrets(self, plan: Actions) -> ByState:
        """V*₁ − V₁ of the plan, from each first state.

        It is the expected sum of the gaps of the plan's actions, so an optimal plan has exactly 0.
        """
        stages, states = plan.shape
        every_state = jnp.arange(states)

        def step(later_regrets: ByState, stage: Int[Array, ""]) -> tuple[ByState, None]:
            played = (stage, every_state, plan[stage])
            gaps = self.optimal_q[stage].max(-1) - self.optimal_q[played]
            return gaps + inner(self.transitions[played], later_regrets), None

        regrets, _ = over_stages(step, jnp.zeros(states), jnp.arange(stages), reverse=True)
        return regrets

    def gap(self) -> Float[Array, ""]:
        """The least positive V*ₕ(s) − Q*ₕ(s, a); infinite if every action is optimal."""
        gaps = self.optimal_q.max(-1, keepdims=True) - self.optimal_q
        positive = gaps > _ROUNDING * jnp.abs(self.optimal_q).max()
        return jnp.where(positive, gaps, jnp.inf).min()


def cumulative(probabilities: Array) -> Array:
    """Running sums that end at exactly 1, so that no outcome of probability 0 is ever picked."""
    sums = jnp.cumsum(probabilities, -1)
    return jnp.where(sums >= sums[..., -1:], 1.0, sums)


def solve(
    features: Features,
    transitions: Array,
    rewards: Array,
    start: ByState,
    stages: int,
    noises: Array | float = 0.0,
    misspecification: Array | float = 0.0,
) -> FiniteMDP:
    """Backward induction: Q*ₕ = rₕ + Pₕ·max Q*ₕ₊₁.

    Transitions and rewards that are the same at all stages need no axis for the stage.
    """
    states, actions = features.shape[:2]
    transitions = jnp.broadcast_to(transitions, (stages, states, actions, states))
    rewards = jnp.broadcast_to(rewards, (stages, states, actions))

    def step(later_values: ByState, inputs: tuple[Array, Array]) -> tuple[ByState, Array]:
        stage_transitions, stage_rewards = inputs
        q = stage_rewards + inner(stage_transitions, later_values)
        return q.max(-1), q

    _, optimal_q = over_stages(step, jnp.zeros(states), (transitions, rewards), reverse=True)
    return FiniteMDP(
        features=features,
        transitions=transitions,
        cumulative=cumulative(transitions),
        rewards=rewards,
        noises=jnp.broadcast_to(jnp.asarray(noises, float), rewards.shape),
        start=start,
        optimal_q=optimal_q,
        misspecification=jnp.asarray(misspecification, float),
    )

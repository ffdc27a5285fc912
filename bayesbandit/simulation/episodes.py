"""One run of one policy in an MDP, where a round is an episode."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from bayesbandit.core import compiled
from bayesbandit.core.blocks import padded_blocks
from bayesbandit.core.keys import Purpose
from bayesbandit.core.lengths import sizes_of_run
from bayesbandit.core.policy import BasePolicy
from bayesbandit.core.protocols import Environment, Info, Problem
from bayesbandit.core.recording import record_rounds
from bayesbandit.mdp.finite_mdp import FiniteMDP
from bayesbandit.mdp.protocol import EpisodeNoise, Plan, is_episodic
from bayesbandit.simulation import reports
from bayesbandit.simulation.run import DrawnBlock, Run, Times, draw_block

# The world draws a block at a time, so other limits would give a seed other episodes.
_BLOCK_NUMBERS = 2**19
_LONGEST_BLOCK = 4096
_WORLD_NUMBERS = 2  # that the world draws for a stage: a move and an error


class Episodes(NamedTuple):
    """The MDP, and for each episode of a block the world's randomness and the policy's."""

    truth: FiniteMDP
    world_noise: EpisodeNoise
    policy_noise: Any


class _Carry(NamedTuple):
    """The policy's state, its last plan, and that plan's regret from each start state."""

    state: Any
    plan: Plan
    regrets: Float[Array, " states"]


def play_episodes(
    policy: Any,
    state: Any,
    block: Episodes,
    key: PRNGKeyArray,
    times: Times,
    first: int,
    last: int,
) -> tuple[Any, Info]:
    """`play_block` for episodes. The block holds all randomness, so `key` and `times` go unused."""
    truth = block.truth

    def play_episode(carry: _Carry, noise: tuple[EpisodeNoise, Any]) -> tuple[_Carry, Info]:
        world_noise, policy_noise = noise
        state, plan = policy.choose(carry.state, truth.features, policy_noise)
        # Plans soon settle, and judging one reads a row of transitions for every stage and state.
        is_new = (plan != carry.plan).any()
        regrets = jax.lax.cond(is_new, lambda: truth.regrets(plan), lambda: carry.regrets)
        episode = truth.play(plan, world_noise)
        state, info = policy.update(state, truth.features, episode)
        outcome = {
            "regret": regrets[world_noise.start],
            "reward": episode.rewards.sum(),
            "arm": episode.actions[0].astype(jnp.int32),
        }
        return _Carry(state, plan, regrets), reports.with_outcome(info, outcome)

    stages, states, _ = truth.rewards.shape
    no_plan = jnp.full((stages, states), -1, int)
    start = _Carry(state, no_plan, jnp.zeros_like(truth.start))
    noise = block.world_noise, block.policy_noise
    end, records = record_rounds(play_episode, start, noise, first, last)
    return end.state, records


_play = compiled.jit(play_episodes, donate_argnames="state")
_draw_world_noise = compiled.jit(draw_block)


@compiled.jit
def _draw_policy_noise(policy: Any, problem: Problem, key: PRNGKeyArray, times: Times) -> Any:
    return jax.vmap(lambda time: policy.noise(problem, jax.random.fold_in(key, time)))(times)


class EpisodicRun(Run):
    """A run whose blocks hold episodes."""

    play_block = staticmethod(play_episodes)
    compiled_play_block = staticmethod(_play)

    def blocks(self, until: int) -> Iterator[DrawnBlock]:
        truth = self.truth()
        world_key = self.key(Purpose.ROUNDS)
        policy_key = self.key(Purpose.CHOOSE)
        # The world's own problem lacks the run's length, so one compilation serves all lengths.
        problem = self.env.problem
        length = _block_length(stages=len(truth.rewards), dim=problem.dim)
        for times, size in padded_blocks(self.rounds, length, until):
            world_noise = _draw_world_noise(self.env, truth, world_key, times)
            policy_noise = _draw_policy_noise(self.policy, problem, policy_key, times)
            yield DrawnBlock(times, size, Episodes(truth, world_noise, policy_noise))


def _block_length(stages: int, dim: int) -> int:
    """As many episodes as have a few megabytes of random numbers."""
    numbers = stages * (dim + _WORLD_NUMBERS)
    return max(1, min(_LONGEST_BLOCK, _BLOCK_NUMBERS // numbers))


def new_run(env: Environment, policy: BasePolicy, rounds: int, seed: int, number: int) -> Run:
    """A run of the kind that plays this world."""
    kind = EpisodicRun if is_episodic(env) else Run
    problem = sizes_of_run(env.problem, rounds, policy)
    return kind(env, policy, problem, rounds, seed, number)

"""One run of one policy in an MDP, where a round is an episode."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from bayesbandit.core import compiled, steps
from bayesbandit.core.blocks import padded_blocks, take
from bayesbandit.core.checks import InputError
from bayesbandit.core.keys import Purpose, round_keys
from bayesbandit.core.lengths import sizes_of_run
from bayesbandit.core.policy import BasePolicy, as_policy, own_policy
from bayesbandit.core.protocols import Environment, Info
from bayesbandit.core.recording import record_rounds
from bayesbandit.mdp.as_rounds import AsRounds, PlayedEpisode
from bayesbandit.mdp.finite_mdp import FiniteMDP
from bayesbandit.mdp.protocol import (
    Actions,
    Episode,
    EpisodeNoise,
    as_episodic,
    is_episodic,
    refuse_episodic,
)
from bayesbandit.simulation import reports
from bayesbandit.simulation.retrace import Script
from bayesbandit.simulation.run import DrawnBlock, Run, Times, draw_block

# The world draws a block at a time, so other limits would give a seed other episodes.
_BLOCK_NUMBERS = 2**19
_LONGEST_BLOCK = 4096
_WORLD_NUMBERS = 2  # that the world draws for a stage: a move and an error


class Episodes(NamedTuple):
    """The MDP, and the world's randomness for each episode of a block."""

    truth: FiniteMDP
    noise: EpisodeNoise


class _Carry(NamedTuple):
    """The policy's state, its last actions, and their regret from each start state."""

    state: Any
    actions: Actions
    regrets: Float[Array, " states"]


def play_episodes(
    policy: Any,
    state: Any,
    block: Episodes,
    key: PRNGKeyArray,
    times: Times,
    first: int,
    last: int,
    with_steps: bool = False,
) -> tuple[Any, Info]:
    """`play_block` for episodes. With `with_steps`, the records hold each "episode" too."""
    truth = block.truth

    def play_episode(carry: _Carry, own: tuple[EpisodeNoise, PRNGKeyArray]) -> tuple[_Carry, Info]:
        noise, key = own
        state, plan, of_choice = policy.choose(carry.state, key)
        actions = plan.actions
        # Plans soon settle, and judging one reads a row of transitions for every stage and state.
        is_new = (actions != carry.actions).any()
        regrets = jax.lax.cond(is_new, lambda: truth.regrets(actions), lambda: carry.regrets)
        episode = truth.play(actions, noise)
        state, of_update = policy.update(state, episode)
        outcome = {
            "regret": regrets[noise.start],
            "reward": episode.rewards.sum(),
            "arm": jnp.where(actions.min() < 0, -1, episode.actions[0]).astype(jnp.int32),
        }
        info = reports.with_outcome(of_choice | of_update, outcome)
        own_steps: dict[str, Any] = {"episode": episode} if with_steps else {}
        return _Carry(state, actions, regrets), info | own_steps

    stages, states, _ = truth.rewards.shape
    start = _Carry(state, jnp.full((stages, states), -1, int), jnp.zeros_like(truth.start))
    inputs = block.noise, jax.vmap(partial(round_keys, key))(times).policy
    end, records = record_rounds(
        play_episode, start, inputs, first, last, failed=lambda info: info["arm"] < 0
    )
    return end.state, records


_play = compiled.jit(play_episodes, donate_argnames="state", static_argnames="with_steps")
_draw_noise = compiled.jit(draw_block)


class EpisodicRun(Run):
    """A run whose blocks hold episodes."""

    play_block = staticmethod(play_episodes)
    compiled_play_block = staticmethod(_play)

    def start(self) -> Any:
        # Play overwrites the state, so it must not share the world's arrays.
        features = np.array(self.truth().features)
        return steps.with_features(self.policy, super().start(), features)

    def blocks(self, until: int) -> Iterator[DrawnBlock]:
        truth, key = self.truth(), self.key(Purpose.ROUNDS)
        numbers = len(truth.rewards) * (self.problem.dim + _WORLD_NUMBERS)
        length = max(1, min(_LONGEST_BLOCK, _BLOCK_NUMBERS // numbers))
        for times, size in padded_blocks(self.rounds, length, until):
            yield DrawnBlock(times, size, Episodes(truth, _draw_noise(self.env, truth, key, times)))

    def again(
        self, arms: np.ndarray, rewards: np.ndarray
    ) -> Iterator[tuple[Any, np.ndarray, Episode]]:
        """Play the episodes again, since a result keeps only their first actions and returns.

        Yields the state after each block, which the next overwrites, and its numbered episodes.
        """
        state, key = self.start(), self.key(Purpose.CHOOSE)
        for times, size, block in self.blocks(len(arms)):
            state, records = _play(self.policy, state, block, key, times, 0, size, with_steps=True)
            records, own = take(jax.device_get(records), slice(size)), times[:size]
            same = (records["arm"] == arms[own]) & np.isclose(
                records["reward"], rewards[own], 1e-5, 0
            )
            if not same.all():
                raise InputError(
                    f"run {self.number} cannot be replayed as it was played: it goes another way "
                    f"in episode {own[same.argmin()]}, as it may after a change of release, "
                    "machine, policy or world. Play it again to see its draws"
                )
            yield state, own, records["episode"]

    def scripts(self, arms: np.ndarray, rewards: np.ndarray) -> Iterator[Script]:
        for _, numbers, episodes in self.again(arms, rewards):
            always = np.ones(len(numbers), bool)
            offers: Any = PlayedEpisode(episodes)
            yield Script(offers, always, numbers, always, arms[numbers], rewards[numbers])

    def as_rounds(self) -> tuple[Any, Callable[[], Any]]:
        policy = AsRounds(own_policy(self.policy))
        return policy, lambda: policy.around(self.start())

    def replay(self, arms: np.ndarray, rewards: np.ndarray) -> Any:
        states = deque((state for state, _, _ in self.again(arms, rewards)), maxlen=1)
        return states.pop() if states else self.start()


def policy_in(env: Environment, name: str, given: Any) -> BasePolicy:
    """Check a policy, and that it plays worlds of this kind."""
    what, world = f"policy {name!r}", type(env).__name__
    policy = as_policy(what, given)
    if is_episodic(env):
        return as_policy(what, as_episodic(what, given, f"{world} is an MDP"))
    refuse_episodic(given, f"{what}: the world {world}")
    return policy


def new_run(env: Environment, policy: BasePolicy, rounds: int, seed: int, number: int) -> Run:
    """A run of the kind that plays this world."""
    kind = EpisodicRun if is_episodic(env) else Run
    return kind(env, policy, sizes_of_run(env.problem, rounds, policy), rounds, seed, number)

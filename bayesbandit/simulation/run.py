"""One run of one policy in one world, a block of rounds at a time."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from bayesbandit.core import compiled, steps
from bayesbandit.core.blocks import block_length, padded_blocks, take
from bayesbandit.core.checks import InputError
from bayesbandit.core.keys import Purpose, RoundKeys, key_for, round_keys
from bayesbandit.core.lengths import capacity_for
from bayesbandit.core.policy import BasePolicy, check_rewards
from bayesbandit.core.protocols import (
    Arm,
    Environment,
    Info,
    Offer,
    Policy,
    Problem,
    Rounds,
)
from bayesbandit.core.recording import record_rounds
from bayesbandit.simulation import reports
from bayesbandit.simulation.retrace import Script

Records = dict[str, np.ndarray]
"""What rounds reported, by name. The round is the first axis."""

Times = Int[Array, " rounds"]

# Compiled code cannot be interrupted, so a block is played in slices that take about this long.
_SLICE_SECONDS = 0.25
_FIRST_SLICE = 16  # rounds
_SLICE_GROWTH = 8  # a slice is at most this many times as long as the one before
_REPLAY_TOLERANCE = 1e-5
_LIGHT_REPLAY = 2**21  # rounds times the square of the features


def play_block(
    policy: Policy,
    state: Any,
    block: Rounds,
    key: PRNGKeyArray,
    times: Times,
    first: int,
    last: int,
) -> tuple[Any, Info]:
    """Play the block from row `first` up to row `last`. It stops early if no arm is found."""

    def play_round(state: Any, inputs: tuple[Rounds, RoundKeys]) -> tuple[Any, Info]:
        round_, keys = inputs
        offer = round_.offers
        state, scores, choice_info = policy.choose(state, offer, keys.policy)
        arm = offer.best_arm(scores, keys.tie)
        reward = round_.reward(arm)
        outcome = {"regret": round_.regret(arm), "reward": reward} | offer.record(arm)
        state, update_info = policy.update(state, _after_choice(offer, outcome["arm"]), arm, reward)
        return state, reports.with_outcome(choice_info | update_info, outcome)

    keys = jax.vmap(partial(round_keys, key))(times)
    return record_rounds(play_round, state, (block, keys), first, last, failed=_found_no_arm)


_play = compiled.jit(play_block, donate_argnames="state")


def _after_choice(offer: Offer, arm: Arm) -> Offer:
    """Return the offer unchanged, but made to depend on the arm.

    XLA writes to the state in place only if it sees that the writes wait for the choice's reads.
    """
    return offer._replace(mask=offer.mask & (arm >= 0))


def _found_no_arm(info: Info) -> Array:
    return info["arm"] < 0


def draw_block(env: Environment, truth: Any, key: PRNGKeyArray, times: Times) -> Any:
    """What the world draws for a block, with the key of the block's first round."""
    return env.block(truth, jax.random.fold_in(key, times[0]), times)


@compiled.jit
def _draw_rounds(env: Environment, truth: Any, key: PRNGKeyArray, times: Times) -> Rounds:
    """`draw_block`, checked, and in the types that policies expect."""
    block = draw_block(env, truth, key, times)
    if env.problem.ball:
        return block
    _check_shapes(block, env.problem, len(times))
    (features, mask, task), means, rewards = block
    if task is not None:
        task = task.astype(int)
    offers = Offer(features.astype(float), mask.astype(bool), task)
    return Rounds(offers, means.astype(float), rewards.astype(float))


@compiled.jit_unoptimised
def _paid(block: Rounds, arms: Array) -> Array:
    return jax.vmap(lambda round_, arm: round_.reward(arm))(block, arms)


def _check_shapes(block: Rounds, problem: Problem, rounds: int) -> None:
    features = (rounds, *problem.features_shape)
    by_arm = (rounds, problem.arms)
    any_task = [(rounds,)] if problem.tasks else []
    wanted = [features, by_arm, *any_task, by_arm, by_arm]
    shapes = [jnp.shape(leaf) for leaf in jax.tree.leaves(block)]
    if shapes != wanted:
        raise InputError(
            "env.block must give features, mask, any task, means and rewards "
            f"shaped {wanted}; got {shapes}"
        )


class DrawnBlock(NamedTuple):
    """A block of one run.

    Attributes:
        times: The numbers of its rounds.
        size: How many of them count. The rest are padding.
        rounds: What was drawn for them.
    """

    times: np.ndarray
    size: int
    rounds: Any


class RecordedBlock(NamedTuple):
    """A block, with the arm that was played in each of its rows and what that paid."""

    block: DrawnBlock
    arms: np.ndarray
    rewards: np.ndarray


class Reported(NamedTuple):
    """The shapes of a round's records, and the bytes that the arrays among them take in a block."""

    shapes: reports.Shapes
    block_bytes: int


@dataclass(frozen=True)
class Run:
    """One policy's pass through a world. Use it within a `compiled.entry_point`.

    Its randomness comes from the seed and its number alone.
    """

    env: Environment
    policy: BasePolicy
    problem: Problem
    rounds: int
    seed: int
    number: int

    # A lone run calls the compiled function, and a batch of runs maps the plain one.
    play_block: ClassVar[Callable[..., tuple[Any, Info]]] = staticmethod(play_block)
    compiled_play_block: ClassVar[Any] = staticmethod(_play)

    def key(self, purpose: Purpose) -> PRNGKeyArray:
        """This run's key for one purpose."""
        return key_for(self.seed, self.number, purpose)

    def start(self) -> Any:
        """The policy's state before any round."""
        return steps.start(self.policy, self.problem, self.key(Purpose.INIT))

    def truth(self) -> Any:
        """The world's hidden truth."""
        return steps.draw_truth(self.env, self.key(Purpose.TRUTH), self.rounds)

    def blocks(self, until: int) -> Iterator[DrawnBlock]:
        """The blocks that hold the rounds before `until`."""
        truth = self.truth()
        key = self.key(Purpose.ROUNDS)
        for times, size in padded_blocks(self.rounds, block_length(self.problem), until):
            yield DrawnBlock(times, size, _draw_rounds(self.env, truth, key, times))

    def reported(self) -> Reported:
        """What the run will record. The policy is traced, and nothing of its size is allocated."""
        state = steps.start.eval_shape(self.policy, self.problem, self.key(Purpose.INIT))
        times, _, rounds = next(self.blocks(1))
        key = self.key(Purpose.CHOOSE)
        _, info = self.compiled_play_block.eval_shape(self.policy, state, rounds, key, times, 0, 0)
        shapes = {name: rows.shape[1:] for name, rows in info.items()}
        return Reported(shapes, len(times) * reports.array_bytes(shapes))

    def compile(self) -> None:
        """Play no rounds, which compiles all that `play` needs, or refuse what cannot fit."""
        block = next(self.blocks(1))
        state, key = self.start(), self.key(Purpose.CHOOSE)
        play = self.compiled_play_block.trace(
            self.policy, state, block.rounds, key, block.times, 0, 0
        )
        compiled.within_memory(play, "a round", "lower the policy's sizes, or its sampler's steps")
        jax.block_until_ready(self._play_slice(state, block, key, 0, 0))

    def play(self) -> Iterator[Records]:
        """The records of the run, a fraction of a second's worth at a time.

        If the policy finds no arm, its error follows the records of all the rounds before.
        """
        state = self.start()
        key = self.key(Purpose.CHOOSE)
        stride = _FIRST_SLICE
        for block in self.blocks(self.rounds):
            first = 0
            while first < block.size:
                last = min(first + stride, block.size)
                began = time.perf_counter()
                state, info = self._play_slice(state, block, key, first, last)
                records = rows_of(info, slice(first, last))
                played = self.checked(records)
                if lacks_an_arm(records):
                    yield played
                    raise self.fault(state, records, block.times[first:])
                seconds = time.perf_counter() - began
                affordable = int(_SLICE_SECONDS * (last - first) / seconds)
                stride = max(1, min(affordable, _SLICE_GROWTH * stride, len(block.times)))
                first = last
                yield records

    def checked(self, records: Records) -> Records:
        """The records up to any round without an arm, if the policy can learn from the rewards."""
        if lacks_an_arm(records):
            records = rows_of(records, slice(records["arm"].argmin()))
        check_rewards(self.policy, records["reward"])
        self.policy.support_check(self.problem)(records["reward"])
        return records

    def place(self, round_: int) -> str:
        """How the message of an error in this round starts."""
        return f"in round {round_} of run {self.number}, "

    def fault(self, state: Any, records: Records, times: np.ndarray) -> Exception:
        """The policy's own error for finding no arm, with the round in which that was."""
        error = self.policy.fault(state)
        round_ = times[records["arm"].argmin()]
        return type(error)(f"{self.place(round_)}{error}")

    def recorded(self, arms: np.ndarray, rewards: np.ndarray) -> Iterator[RecordedBlock]:
        """The blocks of these recorded rounds, if the world pays what they say."""
        for block in self.blocks(len(arms)):
            times, size, rounds = block
            counted = times[:size]
            played = np.resize(arms[counted], (len(times), *arms.shape[1:]))
            paid = np.asarray(_paid(rounds, played))
            slack = _REPLAY_TOLERANCE * np.abs(rewards).max()
            if not np.allclose(paid[:size], rewards[counted], rtol=_REPLAY_TOLERANCE, atol=slack):
                raise InputError(
                    "env does not pay the recorded rewards, so it is not the world of this result"
                )
            yield RecordedBlock(block, played, paid)

    def scripts(self, arms: np.ndarray, rewards: np.ndarray) -> Iterator[Script]:
        """These recorded rounds, for going through them again."""
        for block, played, paid in self.recorded(arms, rewards):
            always = np.ones(len(played), bool)
            script = Script(
                jax.device_get(block.rounds.offers), always, block.times, always, played, paid
            )
            yield take(script, slice(block.size))

    def as_rounds(self) -> tuple[Any, Callable[[], Any]]:
        """The policy that follows `scripts`, and what gives its first state."""
        return self.policy, self.start

    def replay(self, arms: np.ndarray, rewards: np.ndarray) -> Any:
        """The policy's state after learning from these recorded rounds."""
        state = self.start()
        sizes = self.policy.mapped_problem(self.problem) or self.problem
        is_light = capacity_for(self.rounds) * sizes.dim**2 <= _LIGHT_REPLAY
        absorb = steps.absorb_few if is_light else steps.absorb
        for block, played, paid in self.recorded(arms, rewards):
            state = absorb(self.policy, state, block.rounds.offers, played, paid, block.size)
        return state

    def _play_slice(
        self, state: Any, block: DrawnBlock, key: PRNGKeyArray, first: int, last: int
    ) -> tuple[Any, Info]:
        times, _, rounds = block
        return self.compiled_play_block(self.policy, state, rounds, key, times, first, last)


def rows_of(info: Mapping[str, Any], index: Any) -> Records:
    """Part of a block's records, as a copy, since a view would keep the whole block in memory."""
    return {name: np.asarray(values)[index].copy() for name, values in info.items()}


def lacks_an_arm(records: Records) -> bool:
    """Whether the policy found no arm in one of these rounds."""
    return bool(records["arm"].min() < 0)

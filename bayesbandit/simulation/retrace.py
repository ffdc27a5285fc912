"""The draws that a policy played, found by playing its rounds again with the same keys.

Nothing is stored for this in play. Each choice is held against its record, so that a replay which
goes another way is refused.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from bayesbandit.analysis import posterior_data
from bayesbandit.core import compiled, memory
from bayesbandit.core.blocks import block_length, joined, padded_blocks, take
from bayesbandit.core.checks import InputError
from bayesbandit.core.draws import Choices
from bayesbandit.core.keys import round_keys
from bayesbandit.core.protocols import Offer, Problem
from bayesbandit.core.recording import record_rounds

_LONGEST_PIECE = 64  # rows in one call, which bounds the memory of what it records
_COPIES = 3  # of the draws, on their way to ArviZ
_TOLERANCE = 0.01  # of a recorded report, such as an acceptance


class Script(NamedTuple):
    """What happened, on the host. A row makes a choice, learns a reward, or does both in turn.

    Attributes:
        offers: What was on offer.
        chooses: Whether the row makes a choice.
        turns: The number of that choice, which decides its keys.
        learns: Whether it learns a reward.
        arms: The arm that was chosen or rewarded.
        rewards: What it paid.
    """

    offers: Offer
    chooses: Bool[np.ndarray, " rows"]
    turns: Int[np.ndarray, " rows"]
    learns: Bool[np.ndarray, " rows"]
    arms: Int[np.ndarray, " rows"]
    rewards: Float[np.ndarray, " rows"]


@dataclass(frozen=True)
class Play:
    """A stretch of play that can be gone through again. Use it with 64-bit floats on.

    Attributes:
        name: What messages call it.
        policy: One that follows `ShowsDraws`.
        problem: The capacity of its state.
        start: Gives a copy of its state before the first row.
        key: The key of its choices.
        scripts: Gives its rows, some at a time.
        turns: The number of each choice.
        recorded: The "arm" of each choice, and what else it is known to have reported.
    """

    name: str
    policy: Any
    problem: Problem
    start: Callable[[], Any]
    key: PRNGKeyArray
    scripts: Callable[[], Iterable[Script]]
    turns: np.ndarray
    recorded: dict[str, np.ndarray]

    def pieces(self, cuts: Sequence[int] = ()) -> Iterator[tuple[int, Script]]:
        """The rows, cut before the choices at these places, each with the place of its first."""
        made = 0
        for script in self.scripts():
            places = made + np.cumsum(script.chooses) - script.chooses
            at_cuts = np.flatnonzero(script.chooses & np.isin(places, cuts))
            bounds = np.union1d(at_cuts, [*range(0, len(places), _LONGEST_PIECE), len(places)])
            for first, last in itertools.pairwise(bounds.astype(int)):
                yield int(places[first]), take(script, slice(first, last))
            made += int(script.chooses.sum())

    def again(self, state: Any, place: int, piece: Script) -> tuple[Any, Choices]:
        """The state after one of `pieces`, and the choices made in it. They must be as recorded."""
        state, choices = follow(self.policy, self.problem, state, piece, self.key[None])
        choices = take(choices, (slice(None), 0))
        own = slice(place, place + len(choices.arms))
        found = choices.info | {"arm": choices.arms}
        same = np.ones(len(choices.arms), bool)
        for name in found.keys() & self.recorded.keys():
            close = np.isclose(found[name], self.recorded[name][own], 0, _TOLERANCE, equal_nan=True)
            same &= close.all(tuple(range(1, close.ndim)))
        if not same.all():
            raise InputError(
                f"{self.name} cannot be replayed as it was played: it goes another way in round "
                f"{self.turns[own][same.argmin()]}, as it may after a change of release, machine, "
                "policy or world. Play it again to see its draws"
            )
        return state, choices

    def trace(self, labels: posterior_data.Labels, choices: Choices) -> Any:
        """The draws behind these choices, as ArviZ data."""
        return posterior_data.trace(choices, self.turns, self.problem, labels, self.policy)

    def choices(self) -> Choices:
        """All of them, in order."""
        state = self.start()
        parts: list[Choices] = []
        for place, piece in self.pieces():
            state, choices = self.again(state, place, piece)
            if not parts:
                self._require_room(choices)
            parts.append(choices)
        return joined(parts)

    def _require_room(self, some: Choices) -> None:
        one_round = memory.size_of(jax.tree.leaves(take(some, slice(1))))
        advice = "play fewer rounds, or use diagnose, which keeps no draws"
        memory.require(_COPIES * one_round * len(self.turns), "this trace", advice)


def follow(
    policy: Any, problem: Problem, state: Any, script: Script, keys: PRNGKeyArray
) -> tuple[Any, Choices]:
    """The state after the rows, and for each row that chooses a choice with each of the keys."""
    length = min(block_length(problem), _LONGEST_PIECE)
    parts = []
    for rows, size in padded_blocks(len(script.arms), length):
        state, choices = _follow(policy, state, take(script, rows), keys, size)
        parts.append(take(jax.device_get(choices), np.flatnonzero(script.chooses[rows[:size]])))
    return state, joined(parts)


@partial(compiled.jit, donate_argnames="state")
def _follow(
    policy: Any, state: Any, script: Script, keys: PRNGKeyArray, size: int
) -> tuple[Any, Choices]:
    def play_row(state: Any, row: Any) -> tuple[Any, Choices]:
        def choose(state: Any, key: PRNGKeyArray) -> tuple[Any, Choices]:
            own_keys = round_keys(key, row.turns)
            state, scores, info = policy.choose(state, row.offers, own_keys.policy)
            arm = row.offers.best_arm(scores, own_keys.tie)
            return state, Choices(arm, policy.last_draw(state), info, row.offers.available(scores))

        def learn(state: Any) -> Any:
            state, _ = policy.update(state, row.offers, row.arms, row.rewards)
            return state

        count = jnp.where(row.chooses, len(keys), 0)
        state, choices = record_rounds(choose, state, keys, 0, count)
        return compiled.update_if(row.learns, learn, state), choices

    return record_rounds(play_row, state, script, 0, size)

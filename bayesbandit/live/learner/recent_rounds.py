"""The latest rounds that an agent's policy has learnt, which `posterior` reports and checks."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesbandit.core.observations import Rows
from bayesbandit.core.saveable import zero_padded
from bayesbandit.live.rounds.layout import Layout

MOST_ROUNDS = 10_000
_MOST_NUMBERS = 2**20  # in their features, so with wide ones the older rounds lose theirs


class Round(NamedTuple):
    """One learnt round.

    Attributes:
        arm: The number of its arm.
        reward: What that paid.
        weight: The number of rounds that it counts as.
        task: The number of its task, or zero.
        played: Its context without the intercept, or its unnamed arm's features, if they are kept.
    """

    arm: int
    reward: float
    weight: float = 1.0
    task: int = 0
    played: np.ndarray | None = None


_GONE = Round(arm=-1, reward=0.0)  # holds a round's place, so that the others keep their ages


class RecentRounds:
    """They lie in the order in which they were given."""

    def __init__(self, rounds: Iterable[Round] = ()) -> None:
        self._rounds = deque(rounds, MOST_ROUNDS)

    def add(self, round_: Round) -> None:
        rounds = self._rounds
        rounds.append(round_)
        age = _MOST_NUMBERS // max(np.size(round_.played), 1) + 1  # type: ignore[arg-type]
        if age <= len(rounds):
            rounds[-age] = rounds[-age]._replace(played=None)

    def revise(self, age: int, arm: int, old_reward: float, reward: float | None) -> None:
        """Give a round another reward, or with None take it out.

        A weight may have counted for several rounds, so the round lies at its age or after.
        """
        rounds = self._rounds
        for place in range(max(len(rounds) - 1 - age, 0), len(rounds) * (age < MOST_ROUNDS)):
            if rounds[place][:2] == (arm, old_reward):
                rounds[place] = _GONE if reward is None else rounds[place]._replace(reward=reward)
                return

    def renumbered(self, numbers: dict[int, int]) -> "RecentRounds":
        """The rounds of the arms that have a new number."""
        return RecentRounds(
            each._replace(arm=numbers[each.arm]) if each.arm in numbers else _GONE
            for each in self._rounds
        )

    def arms_and_rewards(self) -> tuple[list[int], list[float]]:
        kept = [each for each in self._rounds if each.arm != _GONE.arm]
        return [each.arm for each in kept], [each.reward for each in kept]

    def rows(self, layout: Layout, total: int) -> Rows:
        """Those whose features are kept, as the policy saw them. It has learnt `total` in all."""
        places = [place for place, each in enumerate(self._rounds) if each.played is not None]
        kept: Any = [self._rounds[place] for place in places]
        arms = np.array([each.arm for each in kept], int)
        played = stacked([each.played for each in kept], layout.dim or 0)
        fields: Any = (
            _as_offered(layout, played, arms),
            arms,
            np.array([each.reward for each in kept], float),
            np.array([each.weight for each in kept], float),
            np.array([each.task for each in kept], int),
            max(total - len(self._rounds), 0) + np.array(places, int),
        )
        return Rows(*fields)

    def saved(self, most: int | None) -> tuple[list[Any], dict[str, np.ndarray]]:
        """The arm and the reward of each round, and arrays for at `most` so many with features."""
        kept: Any = {
            place: each for place, each in enumerate(self._rounds) if each.played is not None
        }
        kept = dict(list(kept.items())[0 if most is None else max(len(kept) - most, 0) :])
        arrays = {
            "recent.places": np.array(list(kept), int),
            "recent.weights": np.array([each.weight for each in kept.values()], float),
            "recent.tasks": np.array([each.task for each in kept.values()], int),
            "recent.played": stacked([each.played for each in kept.values()]),
        }
        return [each[:2] for each in self._rounds], arrays

    @classmethod
    def restored(cls, pairs: list[Any], arrays: dict[str, np.ndarray]) -> "RecentRounds":
        """The inverse. A file of an older format has no features."""
        rounds = [Round(arm, reward) for arm, reward in pairs]
        columns = (
            arrays.get(f"recent.{name}", ()) for name in ("places", "weights", "tasks", "played")
        )
        for place, weight, task, played in zip(*columns, strict=True):
            rounds[place] = rounds[place]._replace(weight=weight, task=task, played=played)
        return cls(rounds)


def stacked(vectors: Sequence[np.ndarray], least: int = 0) -> np.ndarray:
    """Vectors as rows of at least this width. Earlier rounds may have had fewer features."""
    widths = {least, *map(len, vectors)}
    if len(widths - {0}) > 1 or any(not len(vector) for vector in vectors):
        vectors = [zero_padded(vector, (max(widths),)) for vector in vectors]
    return np.array(vectors, float).reshape(len(vectors), max(widths))


def _as_offered(layout: Layout, played: np.ndarray, arms: np.ndarray) -> np.ndarray:
    if layout.per_arm and layout.intercept:
        played = np.pad(played, ((0, 0), (0, 1)), constant_values=1)
    if layout.shift is not None:
        played = played - layout.shift
    if layout.items is None:
        return played
    of_context = np.pad(played, ((0, 0), (0, 1)), constant_values=1)
    products = of_context[:, :, None] * layout.arm_items.factors[arms][:, None]
    return products.reshape(len(arms), layout.offered_dim)

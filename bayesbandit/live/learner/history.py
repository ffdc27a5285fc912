"""What an agent remembers of the rounds that its policy has learnt, in a bounded size."""

from collections import deque
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bayesbandit.core.saveable import zero_padded
from bayesbandit.live.rounds import learnt_rows
from bayesbandit.live.rounds.decisions import Entry
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.live.rounds.learnt_rows import LearntRows

RECENT = 10_000  # the rounds that `posterior` reports as observed data
FORGOTTEN = -1  # stands for the arm in such a round

_MOST_WAITING = 2048


class LearntHistory:
    """It takes rounds one at a time, and sums them up many at once.

    Attributes:
        recent: The arm and the reward of the latest rounds.
    """

    def __init__(self) -> None:
        self.recent: deque[tuple[int, float]] = deque(maxlen=RECENT)
        self._learnt = LearntRows()
        self._total, self._count = np.zeros(0), 0.0
        self._waiting: list[tuple[np.ndarray, Hashable, float, int]] = []

    @property
    def learnt(self) -> LearntRows:
        """The rounds by their content."""
        self._sum_up()
        return self._learnt

    def mean_context(self, dim: int) -> np.ndarray:
        self._sum_up()
        return zero_padded(self._total[:dim], (dim,)) / max(self._count, 1)

    def add(self, layout: Layout, entry: Entry, reward: float, sign: int = 1) -> None:
        """Note a decision's round, or with a sign of −1 that it is gone."""
        name = None if entry.arms is None else entry.arms[entry.arm]
        self._waiting.append((played_in(layout, entry), name, reward, sign))
        if len(self._waiting) >= _MOST_WAITING:
            self._sum_up()

    def add_many(
        self, played: np.ndarray, names: Sequence[Hashable], rewards: np.ndarray, signs: Any = 1
    ) -> None:
        signs = np.ones(len(played)) * signs
        cells = learnt_rows.cells_of(played, names)
        width = (max(played.shape[1], len(self._total)),)
        total = zero_padded(self._total, width) + zero_padded(signs @ played, width)
        self._learnt = self._learnt.with_rounds(cells, rewards, signs)
        self._total, self._count = total, self._count + signs.sum()

    def revise_recent(self, age: int, old: tuple[int, float], new: tuple[int, float]) -> None:
        """A weight may have counted for several rounds, so the round lies at its age or after."""
        if age < RECENT:
            with suppress(ValueError):
                self.recent[self.recent.index(old, max(len(self.recent) - 1 - age, 0))] = new

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = self.learnt.to_arrays()
        return arrays | {"contexts.total": self._total, "contexts.count": np.array(self._count)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "LearntHistory":
        """The inverse. A file of an older format gives an empty history."""
        history = cls()
        history._learnt = LearntRows.from_arrays(arrays)
        if "contexts.total" in arrays:
            history._total = arrays["contexts.total"]
            history._count = float(arrays["contexts.count"])
        return history

    def _sum_up(self) -> None:
        waiting, self._waiting = self._waiting, []
        if waiting:
            vectors, names, rewards, signs = zip(*waiting, strict=True)
            self.add_many(stacked(vectors), names, np.array(rewards), np.array(signs))


def played_in(layout: Layout, entry: Entry) -> np.ndarray:
    """A decision's context without its intercept, or the features of its unnamed arm."""
    features = entry.encoded.features
    if entry.arms is None:
        return features[entry.arm].copy()
    if features.ndim == 1:
        return features[:-1] if layout.per_arm and layout.intercept else features
    return learnt_rows.played_in(layout, features[None], [entry.arm])[0]


def stacked(vectors: Sequence[np.ndarray]) -> np.ndarray:
    """Earlier rounds may have had fewer features."""
    widths = set(map(len, vectors))
    if len(widths) == 1:
        return np.array(vectors)
    return np.array([zero_padded(vector, (max(widths),)) for vector in vectors])

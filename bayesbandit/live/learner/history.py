"""What an agent remembers of the rounds that its policy has learnt, in a bounded size."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from bayesbandit.core.saveable import zero_padded
from bayesbandit.live.learner.recent_rounds import RecentRounds, stacked
from bayesbandit.live.ledger.records import Record
from bayesbandit.live.rounds import learnt_rows
from bayesbandit.live.rounds.decisions import Entry
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.live.rounds.learnt_rows import LearntRows
from bayesbandit.live.traffic.tally import Rows
from bayesbandit.live.traffic.traffic import Traffic, key_of

_MOST_WAITING = 2048


class LearntHistory:
    """It takes rounds one at a time, and sums them up many at once.

    Attributes:
        recent: The latest rounds.
        traffic: None for a policy that has no use for it. Its tally is whole after `sum_up`.
    """

    def __init__(self, traffic: Traffic | None = None) -> None:
        self.traffic = traffic
        self.recent = RecentRounds()
        self._learnt = LearntRows()
        self._total, self._count = np.zeros(0), 0.0
        self._waiting: list[tuple[np.ndarray, Entry, float, float]] = []
        self._layout: Layout | None = None

    @property
    def learnt(self) -> LearntRows:
        """The rounds by their content."""
        self.sum_up()
        return self._learnt

    def mean_context(self, dim: int) -> np.ndarray:
        self.sum_up()
        return zero_padded(self._total[:dim], (dim,)) / max(self._count, 1)

    def add(self, layout: Layout, record: Record, sign: int = 1) -> np.ndarray:
        """Note a decision's round, or with a sign of −1 that it is gone. Return its `played_in`."""
        entry, weight = record.entry, sign * record.weight
        played = played_in(layout, entry)
        self._waiting.append((played, entry, record.reward or 0.0, weight))
        self._layout = layout
        if self.traffic is not None:
            self.traffic.note(entry, weight)
        if len(self._waiting) >= _MOST_WAITING:
            self.sum_up()
        return played

    def add_many(self, layout: Layout, names: Sequence[Hashable], rows: Rows) -> None:
        """Note rounds that came without decisions."""
        self.sum_up()
        self._add(layout, names, rows, 1)
        if self.traffic is not None:
            self.traffic.note_many(len(names))

    def sum_up(self) -> None:
        """Take in the rounds that wait."""
        waiting, self._waiting = self._waiting, []
        if not waiting or self._layout is None:
            return
        vectors, entries, rewards, weights = zip(*waiting, strict=True)
        names = [None if each.arms is None else each.arms[each.arm] for each in entries]
        keys = list(map(key_of, names, (each.item for each in entries)))
        times, positions = np.array([(each.time, each.position) for each in entries]).T
        rows = Rows(keys, stacked(vectors), np.array(rewards), np.array(weights), times, positions)
        self._add(self._layout, names, rows, np.copysign(1, rows.weights))

    def _add(self, layout: Layout, names: Sequence[Hashable], rows: Rows, signs: Any) -> None:
        played, rewards = rows.features, rows.rewards
        if self.traffic is not None and not self.traffic.add(layout, rows):
            self.traffic = None
        signs = np.ones(len(played)) * signs
        cells = learnt_rows.cells_of(played, names)
        width = (max(played.shape[1], len(self._total)),)
        total = zero_padded(self._total, width) + zero_padded(signs @ played, width)
        self._learnt = self._learnt.with_rounds(cells, rewards, signs)
        self._total, self._count = total, self._count + signs.sum()

    def saved(self, max_log: int | None) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Its part of a file's header, and its arrays. They hold at most `max_log` contexts."""
        arrays = self.learnt.to_arrays()
        arrays |= {"contexts.total": self._total, "contexts.count": np.array(self._count)}
        traffic, of_traffic = (None, {}) if self.traffic is None else self.traffic.saved()
        recent, of_recent = self.recent.saved(max_log)
        return {"recent": recent, "traffic": traffic}, arrays | of_recent | of_traffic

    @classmethod
    def restored(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> "LearntHistory":
        """The inverse. A file of an older format gives only the recent rounds."""
        history = cls(header.get("traffic") and Traffic.restored(header["traffic"], arrays))
        history.recent = RecentRounds.restored(header["recent"], arrays)
        history._learnt = LearntRows.from_arrays(arrays)
        if "contexts.total" in arrays:
            history._total = arrays["contexts.total"]
            history._count = float(arrays["contexts.count"])
        return history


def played_in(layout: Layout, entry: Entry) -> np.ndarray:
    """A decision's context without its intercept, or the features of its unnamed arm."""
    features = entry.encoded.features
    if entry.arms is None:
        return features[entry.arm].copy()
    if features.ndim == 1:
        return features[:-1] if layout.per_arm and layout.intercept else features
    return learnt_rows.played_in(layout, features[None], [entry.arm])[0]

"""A record of the rounds that a policy has learnt from, so that it is not evaluated on them.

Rounds may reach an agent as arrays, decisions or a log, and come back in another log, in any order.
So the record goes by content. A *cell* is one arm with one vector of encoded features, and a
round's *key* is a hash whose high bits stand for its cell and whose low bits for its reward.
Fresh rows can equal learnt ones by chance, so rows count as learnt only where chance is ruled out.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special

from bayesbandit.data.logs import fingerprints
from bayesbandit.data.logs.fingerprints import Hashes
from bayesbandit.data.logs.log import Log
from bayesbandit.live.rounds import log_rows
from bayesbandit.live.rounds.layout import Layout

MOST_KEPT = 2**14  # the least keys are kept, which is an even sample of any number of them
_REWARD_BITS = np.uint64(20)
_NO_CHANCE = 1e-6
_FEWEST_TELLING = 8  # shared rows with a reward other than the commonest, before they count
_CHANCE_FINGERPRINTS = 0.02  # without ids, this share of fresh rows may have known fingerprints


class LearntRows(NamedTuple):
    """The different keys of some rounds, in rising order, and the number of rounds with each."""

    keys: Hashes = np.zeros(0, np.uint64)
    counts: np.ndarray = np.zeros(0, np.int64)

    def with_rounds(self, cells: Hashes, rewards: np.ndarray, signs: Any = 1) -> Self:
        """The record with these rounds too, or without those whose sign is −1."""
        keys, places = np.unique(np.append(self.keys, _keys(cells, rewards)), return_inverse=True)
        counts = np.bincount(places, np.append(self.counts, np.ones(len(cells)) * signs))
        return type(self)(keys[:MOST_KEPT], counts[:MOST_KEPT].clip(0).astype(np.int64))

    def count_in(self, layout: Layout, log: Log, seen: Hashes) -> int:
        """How many of the log's rows are among these rounds, or have a fingerprint in `seen`."""
        by_fingerprint = int(np.isin(log.fingerprints, seen).sum())
        if log.ids is None and by_fingerprint <= _CHANCE_FINGERPRINTS * len(log):
            by_fingerprint = 0
        if not len(self.keys) or not len(log):
            return by_fingerprint

        cells = _cells_of_log(layout, log)
        table = _side_by_side(self, LearntRows().with_rounds(cells, log.rewards))
        usual = log.rewards == pd.Series(log.rewards).mode()[0]
        table["telling"] = ~table.index.isin(_keys(cells[usual], log.rewards[usual]))
        return max(by_fingerprint, _contained(table), _lone_matches(table))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"learnt.keys": self.keys, "learnt.counts": self.counts}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        """The inverse. A file without a record gives an empty one."""
        return cls(*(arrays[name] for name in cls().to_arrays() if name in arrays))


def _side_by_side(learnt: LearntRows, logged: LearntRows) -> pd.DataFrame:
    """The counts of both by key, as far as both samples reach."""
    records = {"learnt": learnt, "logged": logged}
    counts = {name: pd.Series(each.counts, each.keys) for name, each in records.items()}
    table = pd.DataFrame(counts).fillna(0)
    for keys, _ in records.values():
        if len(keys) == MOST_KEPT:
            table = table[table.index <= keys[-1]]
    return table[table.any(axis=1)].copy()


def _contained(table: pd.DataFrame) -> int:
    """The rounds of the smaller side, if the other has them all and that is no chance."""
    fewer, more = sorted([table.learnt, table.logged], key=pd.Series.sum)
    if (fewer > more).any() or fewer[table.telling].sum() < _FEWEST_TELLING:
        return 0
    # If they were fresh, each of a key's rounds would fall on the smaller side with this chance.
    share = fewer.sum() / (fewer.sum() + more.sum())
    rounds = (fewer + more)[fewer > 0].to_numpy(int)
    none = (1 - share) ** rounds
    at_most_half = (special.bdtr(rounds // 2, rounds, share) - none) / (1 - none)
    return int(fewer.sum()) if fewer.equals(more) or at_most_half.prod() < _NO_CHANCE else 0


def _lone_matches(table: pd.DataFrame) -> int:
    """The rounds that are alone in their cell on both sides, if chance would give far fewer."""
    by_cell = table.groupby(table.index.to_numpy() >> _REWARD_BITS).transform("sum")
    lone = table[(by_cell.learnt == 1) & (by_cell.logged == 1)]
    have_come_again = (lone.learnt != lone.logged).any()  # the same features, with other rewards
    if have_come_again or lone.telling.sum() < _FEWEST_TELLING:
        return 0
    # Good and Turing: a fresh row has a twin among the learnt about as often as a learnt one has.
    by_chance = table.logged.sum() * table.learnt[table.learnt > 1].sum() / table.learnt.sum()
    return len(lone) if len(lone) >= 2 * by_chance else 0


def _keys(cells: Hashes, rewards: np.ndarray) -> Hashes:
    of_rewards = fingerprints.of_column("reward", rewards) >> (np.uint64(64) - _REWARD_BITS)
    return cells << _REWARD_BITS | of_rewards


def cells_of(played: np.ndarray, names: Sequence[Hashable]) -> Hashes:
    """The cell of each round. Zeros add nothing, so it stays the same when features are added."""
    of_names = fingerprints.of_column("arm", np.fromiter(names, dtype=object))
    return fingerprints.of_sparse_vectors(played) + of_names


def played_in(layout: Layout, features: np.ndarray, arms: Any) -> np.ndarray:
    """Each round's context without its intercept, or the features of its unnamed arm."""
    if features.ndim == 2:
        return features[:, : features.shape[1] - (layout.per_arm and layout.intercept)]
    played = features[np.arange(len(features)), arms]
    if layout.items is None:
        return played
    return played.reshape(len(played), -1, layout.constant_dim)[:, :-1, -1]  # of (x, 1) ⊗ (v, 1)


def names_of(arms: np.ndarray, names: Sequence[Hashable] | None) -> list[Hashable]:
    return [None if names is None else names[arm] for arm in arms.tolist()]


def _cells_of_log(layout: Layout, log: Log) -> Hashes:
    cells = []
    for rows, read, some in log_rows.slices(log_rows.adopted(layout.as_it_is, log), log):
        arms = log.chosen[rows]
        cells.append(cells_of(played_in(read, some.features, arms), names_of(arms, log.arms)))
    return np.concatenate(cells)

"""`Snapshot`: an agent's policy, frozen for the processes that serve it. It never imports JAX."""

import random
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesbandit.core import checks, files
from bayesbandit.core.checks import InputError
from bayesbandit.core.files import PathLike, PathOrFile
from bayesbandit.core.frozen import Frozen
from bayesbandit.data import containers
from bayesbandit.data.logs.log import Log
from bayesbandit.live.rounds import decisions, layout_saving, log_making, log_rows, picks, reading
from bayesbandit.live.rounds.decisions import Decision, Entry, Id
from bayesbandit.live.rounds.encoded import Encoded, full_features
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.live.rounds.learnt_rows import LearntRows
from bayesbandit.live.rounds.log_making import Outcome
from bayesbandit.live.rounds.repeats import Repeats
from bayesbandit.storage import snapshot_file

# It has no state, so no two processes can share a stream, however they were started.
_system_uniform = random.SystemRandom().random


class Snapshot:
    """A bank of draws from an agent's policy, with its encoding. `Agent.snapshot` makes one.

    Each choice picks one of the draws evenly and plays its best arm, so propensities are exact. It
    learns nothing: send its decisions and their rewards to the agent. It can be forked, pickled and
    called from several threads. Its methods take what those of `Agent` take.

    Examples:
        >>> import bayesbandit as bb
        >>> agent = bb.Agent(bb.LinTS(), arms=["red", "green"])
        >>> worker = agent.snapshot(example={"age": 0.5})
        >>> worker
        Snapshot(LinTS(), 2 named arms, 0 rounds learnt, 1000 draws)
        >>> agent.update(worker.choose({"age": 0.3}, propensity=True), reward=1.0)
        >>> agent.rounds
        1
    """

    def __init__(
        self,
        layout: Layout,
        frozen: Frozen,
        policy: str,
        rounds: int,
        learnt: LearntRows,
        seen: np.ndarray,
        floor: float,
        seed: int | None = None,
    ) -> None:
        self._policy = policy
        self._rounds = rounds
        self._layout = replace(layout, learns=False, forgotten=())
        self._all_arms = None if layout.removed else self._layout.offered  # the usual mask
        self._frozen = frozen
        self._floor = floor
        self._learnt, self._seen = learnt, seen
        self._seeded = None if seed is None else random.Random(checks.seed(seed))
        self._uniform = _system_uniform if self._seeded is None else self._seeded.random
        self._repeats = Repeats()

    @property
    def policy(self) -> str:
        """The name of the agent's policy."""
        return self._policy

    @property
    def rounds(self) -> int:
        """How many rewards the agent had learnt from."""
        return self._rounds

    @property
    def arms(self) -> list[Hashable] | None:
        """The names of the arms on offer, if they have any."""
        return None if self._layout.arms is None else list(self._layout.positions)

    @property
    def draws(self) -> int:
        """The size of the bank: 1 for a policy that is not random."""
        return self._frozen.draws

    def choose(
        self,
        features: Any = None,
        *,
        available: Any = None,
        task: Hashable = None,
        id: Id | None = None,
        propensity: bool = False,
        time: Any = None,
    ) -> Decision:
        """Choose an arm. An `id` of your own must differ from those of all workers' decisions."""
        features = reading.one_round(self._layout, features)
        id_ = decisions.checked_id(id)
        propensity = checks.flag("propensity", propensity)
        layout, encoded = reading.read(self._layout, features, available, task)
        encoded, seconds = self._repeats.to_keep(encoded), decisions.seconds_of(time)
        return self._choose(id_, layout, encoded, features, seconds, propensity)

    def choose_batch(
        self,
        features: Any,
        *,
        available: Any = None,
        task: Any = None,
        ids: Sequence[Id] | None = None,
        propensity: bool = False,
        time: Any = None,
    ) -> list[Decision]:
        """A decision for each of several rounds, as so many calls of `choose` would give."""
        features = containers.plain(features)
        rounds = reading.batch_length(features)
        ids = decisions.checked_ids(ids, rounds)
        propensity = checks.flag("propensity", propensity)
        layout, batch = reading.read(self._layout, features, available, task, rounds)
        seconds = decisions.seconds_for(time, rounds)
        chosen = []
        for row, own in enumerate(reading.rows_of(layout, features)):
            encoded = self._repeats.row_to_keep(batch, row)
            chosen.append(self._choose(ids[row], layout, encoded, own, seconds[row], propensity))
        return chosen

    def rank(
        self,
        features: Any = None,
        *,
        n: int,
        available: Any = None,
        task: Hashable = None,
        ids: Sequence[Id] | None = None,
        propensity: bool = False,
        time: Any = None,
    ) -> list[Decision]:
        """The best `n` arms under one draw, best first, or all if there are fewer.

        A propensity is the chance of that arm at that position.
        """
        features = reading.one_round(self._layout, features)
        propensity = checks.flag("propensity", propensity)
        layout, encoded = reading.read(self._layout, features, available, task)
        on_offer = np.flatnonzero(encoded.mask)
        ids = decisions.ranking_ids(ids, n, len(on_offer))
        encoded = self._repeats.to_keep(encoded)

        seconds = decisions.seconds_of(time)

        ranked = picks.ranking(self._drawn_scores(encoded), len(ids), self._uniform)
        chances: Sequence[float | None] = [None] * len(ids)
        if propensity:
            chances = picks.ranking_chances(self._scores(encoded), ranked, self._floor)
        shown = layout, encoded, features
        return [
            _served(Entry.of(ids[place], *shown, arm, seconds, chances[place], place + 1))
            for place, arm in enumerate(on_offer[ranked].tolist())
        ]

    def probabilities(
        self, features: Any = None, *, available: Any = None, task: Hashable = None
    ) -> np.ndarray:
        """The exact chance with which `choose` picks each arm, in the order of `arms` or the rows.

        Given a `Log` in place of the features, it gives (rows, the log's arms). These describe
        play; `Agent.predict` says which arm is best.
        """
        features = reading.one_round(self._layout, features)
        if isinstance(features, Log):
            return log_rows.probabilities(self._layout_for_logs, features, self._chances_in)
        layout, encoded = reading.read(self._layout, features, available, task)
        chances = self._chances(encoded)
        return chances if layout.arms is None else chances[layout.offered]

    def rows_seen(self, log: Log) -> int:
        """How many of a log's rows its agent is known to have learnt from."""
        return self._learnt.count_in(self._layout_for_logs, log, self._seen)

    def to_log(
        self,
        decisions: Sequence[Decision],
        rewards: Any,
        path: PathLike | None = None,
        *,
        weights: Any = None,
    ) -> Log:
        """Decisions of this snapshot, or of earlier ones, with their rewards as a log.

        It is also written to `path`. `Agent.fit` takes each of its rows once, by their ids.
        """
        log = log_making.as_log(self._layout, _rewarded(decisions, rewards, weights))
        if path is not None:
            log.save(path)
        return log

    def save(self, path: PathOrFile) -> None:
        """Write it as an .npz file without pickle, to a path atomically or to a binary file."""
        fields, arrays = layout_saving.saved(self._layout)
        header = {"policy": self.policy, "rounds": self.rounds, "floor": self._floor}
        header["layout"] = fields
        arrays |= {"seen": self._seen} | self._learnt.to_arrays()
        contents = snapshot_file.Contents(header, arrays, self._frozen.to_arrays())
        snapshot_file.write(files.checked_place(path), contents)

    @classmethod
    def load(cls, path: PathOrFile, seed: int | None = None) -> "Snapshot":
        """Open a file written by `save`.

        Args:
            path: The file, or a binary file object.
            seed: Decides its choices, and those of its forks and copies alike. Left out, each has
                randomness of its own.
        """
        header, arrays, bank = snapshot_file.read(files.checked_place(path))
        with files.reading(path, snapshot_file.KIND):
            layout = layout_saving.restored(header["layout"], arrays)
            learnt = LearntRows.from_arrays(arrays), arrays.get("seen", np.zeros(0, np.uint64))
            frozen = Frozen.from_arrays(bank)
            return cls(
                layout, frozen, header["policy"], header["rounds"], *learnt, header["floor"], seed
            )

    def __reduce__(self) -> tuple[Any, ...]:
        layout = replace(self._layout)
        learnt = self._learnt, self._seen
        arguments = layout, self._frozen, self.policy, self.rounds, *learnt, self._floor
        if self._seeded is None:
            return type(self), arguments
        return type(self), (*arguments, 0), self._seeded.getstate()

    def __setstate__(self, random_state: Any) -> None:
        assert self._seeded is not None
        self._seeded.setstate(random_state)

    def __repr__(self) -> str:
        arms = "" if self.arms is None else f", {len(self.arms)} named arms"
        return f"Snapshot({self.policy}{arms}, {self.rounds} rounds learnt, {self.draws} draws)"

    @property
    def _layout_for_logs(self) -> Layout:
        """Like an agent that has only seen arrays, it takes a log's columns in order."""
        return replace(
            self._layout, learns=self._layout.labelled is None and bool(self._layout.dim)
        )

    def _choose(
        self,
        id_: Id,
        layout: Layout,
        encoded: Encoded,
        features: Any,
        seconds: float,
        propensity: bool,
    ) -> Decision:
        place = picks.best(self._drawn_scores(encoded), self._uniform)
        arm = place if encoded.mask is self._all_arms else int(encoded.mask.nonzero()[0][place])
        chance = float(self._chances(encoded)[arm]) if propensity else None
        return _served(Entry.of(id_, layout, encoded, features, arm, seconds, chance))

    def _drawn_scores(self, encoded: Encoded) -> np.ndarray:
        """The scores of the arms on offer under one draw. In the floor's rounds they all tie."""
        if self._floor:
            arms = int(encoded.mask.sum())
            if self._uniform() < picks.uniform_share(self._floor, arms):
                return np.zeros(arms)
        return self._scores(encoded, int(self._uniform() * self._frozen.draws))

    def _scores(self, encoded: Encoded, draw: int | None = None) -> np.ndarray:
        """The scores of the arms on offer: under one draw, or (draws, arms)."""
        features, mask = full_features(self._layout, encoded), encoded.mask
        task = None if encoded.task is None else int(encoded.task)
        if draw is None:
            scores = self._frozen.scores(features, mask.size, task)
        else:
            scores = self._frozen.scores_of(draw, features, mask.size, task)
        return scores if mask is self._all_arms else scores.compress(mask, axis=-1)

    def _chances(self, encoded: Encoded) -> np.ndarray:
        chances = np.zeros(encoded.mask.size)
        chances[encoded.mask] = picks.chances(self._scores(encoded))
        return picks.with_floor(chances, encoded.mask, self._floor)

    def _chances_in(self, layout: Layout, batch: Encoded, salt: int) -> np.ndarray:
        return np.array([self._chances(batch.rows(row)) for row in range(len(batch.mask))])


def _served(entry: Entry) -> Decision:
    entry.served = True
    return entry.decision()


def _rewarded(given: Any, rewards: Any, weights: Any) -> list[Outcome]:
    given = decisions.listed("decisions", given)
    if not given:
        raise InputError("there are no decisions to make a log of")
    rewards = decisions.numbers_for("rewards", rewards, len(given)).tolist()
    weights = decisions.checked_weights(weights, len(given)).tolist()
    outcomes = []
    for decision, reward, weight in zip(given, rewards, weights, strict=True):
        entry = decisions.carried_by(decision)
        if entry is None or not entry.served:
            raise InputError(f"to_log takes the decisions of a snapshot; got {decision!r:.80}")
        outcomes.append(Outcome(entry, reward, weight))
    decisions.require_distinct([outcome.entry.id for outcome in outcomes])
    return outcomes

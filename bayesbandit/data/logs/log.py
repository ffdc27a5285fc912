"""Past decisions and their rewards."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.files import PathLike
from bayesbandit.data.encoding.kinds import Encoding
from bayesbandit.data.encoding.schema import Schema
from bayesbandit.data.encoding.vocabulary import Vocabulary
from bayesbandit.data.logs import fingerprints, order, roles, writer
from bayesbandit.data.logs.ids import checked as checked_ids
from bayesbandit.data.logs.ids import spelling
from bayesbandit.data.logs.logged_rounds import LoggedRounds
from bayesbandit.data.logs.sparse_offers import SparseOffers

Rows = slice | NDArray[Any] | Sequence[int]

_ALL = slice(None)

# The fields that are arrays with an entry for each round.
_BY_ROUND = (
    "chosen",
    "rewards",
    "propensities",
    "position",
    "weights",
    "ids",
    "task",
    "time",
    "offered",
    "fingerprints",
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Log(LoggedRounds):
    """Past rounds, from `read_log` or `Agent.to_log`, sorted by their time if they have one.

    Indexing by a slice or an array of rows gives a log with the same arms and schema.

    >>> import pandas as pd
    >>> import bayesbandit as bb
    >>> rounds = {"arm": ["a", "b", "a", "b"], "reward": [0, 1, 1, 1], "age": [20, 40, 20, 40]}
    >>> log = bb.read_log(pd.DataFrame(rounds).assign(time=range(4)), context="age")
    >>> earlier, later = log.split(0.5)
    >>> earlier
    <Log: 2 rounds, 2 named arms, 1 features, mean reward 0.5, without propensities>
    >>> later.features().tolist()  # the ages, standardised
    [[-1.0], [1.0]]
    >>> log[log.rewards > 0].chosen.tolist()
    [1, 0, 1]

    Attributes:
        arms: The arms' names, or None where each round brings its own arms.
        schema: How raw values become features.
        width: The most arms in a round.
        chosen: Each round's arm, as an index into `arms`, or into the round's own arms.
        rewards: Each round's reward, where more is better.
        propensities: The chance that each choice had, if it was logged. It is NaN in rounds that
            have none, and None if no round has one.
        position: The slot in which each arm was shown, if it was logged. Ranks count from 1, and
            0 is a round that was not ranked.
        weights: How many rounds each one counts for. None means 1 for all.
        ids: Each decision's id, as str or int, if it was logged. A ranking's rows may share one.
        task: The name of each round's task, if it was logged.
        time: Each round's time, as a number or as a date in UTC, if it was logged.
        context: The raw context columns.
        offered: The (rounds, width) mask, or None if every arm was always available. `mask`
            reads it.
        arm_sets: The features of unnamed arms. `features` reads them.
        fingerprints: A number that identifies each round, even after slicing or saving.
    """

    def __post_init__(self) -> None:
        if self.propensities is not None and len(self) and np.isnan(self.propensities).all():
            object.__setattr__(self, "propensities", None)
        if self.fingerprints is None:
            object.__setattr__(self, "fingerprints", self._identify())
        for values in self._arrays_by_round().values():
            values.flags.writeable = False

    @classmethod
    def of_decisions(
        cls,
        *,
        arms: Sequence[Hashable] | None,
        schema: Encoding | None,
        contexts: pd.DataFrame | None,
        features: Sequence[ArrayLike] | None,
        masks: Sequence[ArrayLike],
        chosen: ArrayLike,
        rewards: ArrayLike,
        propensities: ArrayLike | None,
        task: Sequence[Hashable] | None,
        time: ArrayLike | None,
        position: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        ids: Sequence[str | int] | None = None,
    ) -> Self:
        """An agent's own record.

        Args:
            arms: The arms' names, or None where each round brought its own arms.
            schema: None stands for plain numbers, used as they are.
            contexts: For named arms, each round's raw context.
            features: For unnamed arms, each round's (arms, features) matrix.
            masks: Each round's available arms. Arms past the end of a mask did not exist yet.
            chosen: Each round's arm, as an index.
            rewards: Each round's reward.
            propensities: The chance that each choice had, or NaN where it is not known.
            task: The name of each round's task.
            time: Seconds since the epoch.
            position: Each arm's rank, from 1, or 0 in a round that was not ranked.
            weights: How many rounds each one counts for.
            ids: Each decision's id. Ids go into the fingerprints, so the same rounds have other
                fingerprints with ids than without.
        """
        if not len(masks):
            raise InputError("there are no finished decisions to make a log of")
        context = None
        arm_sets = None
        if arms is None:
            arm_sets = _sparse_offers(features or ())
            width = int(arm_sets.counts.max())
            if schema is None:
                schema = Vocabulary.plain(arm_sets.own.shape[1])
        else:
            width = len(arms)
            if contexts is not None and len(contexts.columns):
                context = contexts.rename(columns=str).reset_index(drop=True).infer_objects()
            if schema is None:
                schema = Schema.plain(() if context is None else context.columns)
        offered = _padded_masks(masks, width)
        rounds = len(masks)
        some_propensities = partial(roles.propensities, may_lack=True)
        return cls(
            arms=None if arms is None else tuple(arms),
            schema=schema,
            width=width,
            chosen=np.array(chosen, dtype=np.int64),
            rewards=np.array(rewards, dtype=np.float64),
            propensities=_optional("propensities", propensities, rounds, some_propensities),
            position=_optional("position", position, rounds, roles.positions),
            weights=_optional("weights", weights, rounds, roles.weights),
            ids=_optional("ids", ids, rounds, checked_ids),
            task=None if task is None else np.fromiter(task, dtype=object),
            time=None if time is None else np.array(time, dtype=np.float64),
            context=context,
            offered=None if offered.all() else offered,
            arm_sets=arm_sets,
        )

    @property
    def per_arm(self) -> bool:
        """Whether each arm has its own weights: true for named arms without items."""
        return isinstance(self.schema, Schema)

    @property
    def has_propensity(self) -> NDArray[np.bool_]:
        """Whether each round has a propensity."""
        if self.propensities is None:
            return np.zeros(len(self), dtype=bool)
        return ~np.isnan(self.propensities)

    def __getitem__(self, rows: Rows) -> Self:
        rows = self._checked(rows)
        context = None if self.context is None else self.context.iloc[rows].reset_index(drop=True)
        arm_sets = None if self.arm_sets is None else self.arm_sets[rows]
        arrays = {name: values[rows] for name, values in self._arrays_by_round().items()}
        return replace(self, context=context, arm_sets=arm_sets, **arrays)

    def __repr__(self) -> str:
        parts = [f"{len(self):,} rounds"]
        if self.arms is None:
            parts.append(f"up to {self.width:,} unnamed arms")
        else:
            parts.append(f"{self.width:,} named arms")
        parts.append(f"{len(self.schema.names):,} features")
        if len(self):
            parts.append(f"mean reward {self._mean_reward():.4g}")
        if self.propensities is None:
            parts.append("without propensities")
        elif self.has_propensity.all():
            parts.append("with propensities")
        else:
            parts.append(f"{self.has_propensity.sum():,} with propensities")
        return f"<Log: {', '.join(parts)}>"

    def _mean_reward(self) -> float:
        has_weights = self.weights is not None and self.weights.any()
        return float(np.average(self.rewards, weights=self.weights if has_weights else None))

    def split(self, fraction: float = 0.7) -> tuple[Self, Self]:
        """The earliest `fraction` of the rounds, and the rest.

        Rounds without a time, or of equal time, are split at random, since a file may be sorted by
        anything. Each part keeps the order that its rounds have here.
        """
        share = checks.number("fraction", fraction, above=0, most=1)
        first = round(share * len(self))
        if not 0 < first < len(self):
            raise InputError(
                f"a fraction of {fraction:g} of {len(self):,} rounds leaves one part empty"
            )
        rows = self.learning_order()
        return self[np.sort(rows[:first])], self[np.sort(rows[first:])]

    def learning_order(self) -> NDArray[np.intp]:
        """The rows by time, and otherwise shuffled in a way that no sorting of the file changes."""
        content = self._of_arms() + self._of_features()
        for name in ("rewards", "propensities", "position", "weights", "task"):
            if getattr(self, name) is not None:
                content += fingerprints.of_column(name, getattr(self, name))
        if self.offered is not None:
            content += fingerprints.of_vectors(self.offered)
        return order.shuffled(content, self.time, self.ids)

    def in_time_order(self) -> Self:
        """The log sorted by `time`, if it has one. Ties keep their order."""
        if self.time is None or (self.time[1:] >= self.time[:-1]).all():
            return self
        return self[np.argsort(self.time, kind="stable")]

    def without_repeats(self) -> Self:
        """The last row of each decision, which corrects any earlier ones, if the log has ids."""
        if self.ids is None:
            return self
        rows = {"id": list(map(spelling, self.ids)), "arm": self.chosen, "slot": self.position}
        is_repeated = pd.DataFrame(rows).duplicated(keep="last").to_numpy()
        return self[~is_repeated] if is_repeated.any() else self

    def features(self, rows: Rows = _ALL) -> NDArray[np.float64]:
        """(rounds, features) without an intercept if `per_arm`, or else (rounds, width, features).

        They are encoded on each call, so ask for a long log's a slice at a time.
        """
        rows = self._checked(rows)
        if self.arm_sets is not None:
            return self.arm_sets[rows].dense(self.width)
        if self.context is None:
            no_columns = pd.DataFrame(index=range(self._count(rows)))
            return self.schema.encode(no_columns)
        return self.schema.encode(self.context.iloc[rows])

    def mask(self, rows: Rows = _ALL) -> NDArray[np.bool_]:
        """(rounds, width): the arms that were available."""
        rows = self._checked(rows)
        if self.offered is None:
            return np.ones((self._count(rows), self.width), dtype=bool)
        return self.offered[rows].copy()

    def save(self, path: PathLike) -> None:
        """Write a file that `read_log(path)` reads back to the same rounds and features.

        Named arms take `.csv`, `.tsv`, `.parquet` or `.jsonl`, and unnamed arms `.dsjson`, `.json`
        or `.jsonl`. All but Parquet may be followed by `.gz`. The file is written atomically.
        """
        writer.write(self, path)

    def _arrays_by_round(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name) for name in _BY_ROUND}
        return {name: values for name, values in arrays.items() if values is not None}

    def _count(self, rows: slice | NDArray[Any]) -> int:
        return len(self.chosen[rows])

    def _checked(self, rows: Rows) -> slice | NDArray[Any]:
        """A slice, a mask or the numbers of rows, if they fit this log."""
        if isinstance(rows, slice):
            return rows
        index = np.asarray(rows)
        if index.shape == (0,):  # NumPy takes an empty list for floats
            return index.astype(np.int64)
        is_mask = index.dtype == bool
        is_numbers = index.dtype.kind in "iu"
        if index.ndim != 1 or not (is_mask or is_numbers):
            raise InputError(
                "a log is indexed by a slice or an array of rows, as in log[:100]; "
                f"got {rows!r:.60}"
            )
        if is_mask:
            fits = len(index) == len(self)
        else:
            fits = -len(self) <= index.min() and index.max() < len(self)
        if not fits:
            raise InputError(f"the rows asked for do not fit a log of {len(self):,} rounds")
        return index

    def _identify(self) -> NDArray[np.uint64]:
        """The fingerprints. Saved files hold them, so what goes into them may never change."""
        of_arms, of_features = self._of_arms(), self._of_features()
        outcome = of_arms + fingerprints.of_column("reward", self.rewards)
        of_time = [] if self.time is None else [fingerprints.of_times(self.time)]
        if self.ids is not None:
            # Without the reward, so that a round whose reward is corrected stays the same round.
            details = [of_arms, of_features, *of_time]
            return fingerprints.identify_by_id(self.ids, details)

        details = [of_features]
        if self.has_propensity.all():
            details.append(fingerprints.of_column("propensity", self.propensities))
        return fingerprints.identify(outcome, details + of_time)

    def _of_arms(self) -> NDArray[np.uint64]:
        """A hash of each round's chosen arm."""
        names = np.fromiter(self.arms or range(self.width), dtype=object)
        return fingerprints.of_column("arm", names)[self.chosen]

    def _of_features(self) -> NDArray[np.uint64]:
        """A hash of each round's context, or of its unnamed arms."""
        hashes = np.zeros(len(self), dtype=np.uint64)
        if self.context is not None:
            for name, cells in self.context.items():
                hashes += fingerprints.of_column(f"context {name}", cells)
        if self.arm_sets is not None and isinstance(self.schema, Vocabulary):
            hashes += fingerprints.of_arm_sets(self.arm_sets, self.schema)
        return hashes


def _optional(name: str, values: Any, rounds: int, read: Callable[[pd.Series], Any]) -> Any:
    """A checked copy of a column that may be left out."""
    if values is None:
        return None
    cells = np.asarray(values, dtype=None if hasattr(values, "dtype") else object)
    if cells.shape != (rounds,):
        raise InputError(f"{name} needs an entry for each of {rounds:,} rounds; got {values!r:.60}")
    return read(pd.Series(cells, name=name).infer_objects()).copy()


def _sparse_offers(features: Sequence[ArrayLike]) -> SparseOffers:
    matrices = [np.asarray(matrix, dtype=np.float64) for matrix in features]
    counts = [len(matrix) for matrix in matrices]
    return SparseOffers.of(np.concatenate(matrices), counts)


def _padded_masks(masks: Sequence[ArrayLike], width: int) -> NDArray[np.bool_]:
    padded = np.zeros((len(masks), width), dtype=bool)
    for row, mask in zip(padded, map(np.asarray, masks), strict=True):
        row[: len(mask)] = mask[:width]
    return padded

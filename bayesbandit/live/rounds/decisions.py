"""A decision as its user sees it, and as it is kept."""

import os
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.data.encoding.dates import moment_of
from bayesbandit.data.values import plain
from bayesbandit.live.rounds import reading
from bayesbandit.live.rounds.encoded import Encoded
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.live.rounds.names import Names

Id = str | int

_LATEST = 1e11  # seconds, in the year 5138; a greater time is one in milliseconds
_TICK = 1e-6


class Clock(NamedTuple):
    """The number of rounds that a policy has learnt, in all and of one task."""

    rounds: int
    task_rounds: int


@dataclass(slots=True, eq=False)
class Entry:
    """What was decided, and on what.

    Attributes:
        id: As in `Decision`.
        encoded: The round.
        arms: The names of the arms by the numbers that they had then, if they have names.
        arm: The arm's number then.
        time: When it was made, in seconds since the epoch.
        propensity: As in `Decision`.
        position: As in `Decision`, but 0 if it was not ranked.
        context: The user's own values, if they came with labels.
        task: The task's label, if the policy uses tasks.
        item: The chosen item's own features, as it was shown.
        served: Whether it came from a snapshot or a log.
        alias: What stands for it in a log, if an earlier decision had its id.
        lineage: Marks the agent that made it, and that agent's saves and copies.
    """

    id: Id
    encoded: Encoded
    arms: Names | None
    arm: int
    time: float
    propensity: float | None = None
    position: int = 0
    context: Any = None
    task: Hashable = None
    item: np.ndarray | None = None
    served: bool = False
    alias: str | None = None
    lineage: str | None = None

    @classmethod
    def of(
        cls,
        id_: Id,
        layout: Layout,
        encoded: Encoded,
        features: Any,
        arm: int,
        seconds: float,
        propensity: float | None,
        position: int = 0,
    ) -> "Entry":
        """The entry of a decision that is made on the user's `features`."""
        context = reading.context_to_keep(layout, features)
        task = None if layout.tasks is None else layout.tasks[int(encoded.task or 0)]
        item = None if layout.items is None else layout.arm_items.values[arm].copy()
        shown = id_, encoded, layout.arms, arm, seconds
        return cls(*shown, propensity, position, context, task, item)

    @property
    def name(self) -> Hashable:
        """The arm's name, or for unnamed arms its row."""
        return self.arm if self.arms is None else self.arms[self.arm]

    @property
    def key(self) -> Id:
        """Its id in a log. An agent's own id is free again after its reward, but not in a log."""
        return self.alias or self.id

    def decision(self) -> "Decision":
        decision = Decision(self.name, self.id, self.propensity, self.position or None)
        vars(decision)["_entry"] = self  # no field, so that `dataclasses.asdict` stays plain
        return decision


@dataclass(frozen=True)
class Decision:
    """A choice that awaits its reward.

    It also carries its round. So it can be pickled and sent from a worker to the agent, and can be
    rewarded after an earlier save of its agent has been loaded.

    Attributes:
        arm: The arm's name, or for unnamed arms its row.
        id: Stands for the decision, in the agent that made it or expects it.
        propensity: The chance with which this arm was chosen, at this position if it was ranked,
            if that was asked for.
        position: Its place in a ranking, from 1.
    """

    arm: Any
    id: Id
    propensity: float | None = None
    position: int | None = None


def carried_by(decision: Any) -> Entry | None:
    """The entry in a decision. An id has none."""
    return vars(decision).get("_entry") if isinstance(decision, Decision) else None


def checked_id(given: Any) -> Id:
    """The user's id, or for None a new one."""
    if given is None:
        # Random, so that an older save or a fork cannot repeat one. With the time in front, new
        # ids lie together in the ledger's index.
        return f"{time.time_ns() >> 20:012x}{os.urandom(10).hex()}"
    id_ = plain(given)
    if not isinstance(id_, str | int) or isinstance(id_, bool):
        raise InputError(f"an id must be a string or a whole number; got {id_!r:.60}")
    return id_


def seconds_of(given: Any) -> float:
    """A `time=` in seconds since the epoch. None is now, and a date without a zone is in UTC."""
    if given is None:
        return time.time()
    moment = moment_of(given, None)
    if moment is not None:
        return pd.Timestamp(moment).timestamp()
    number = checks.python_value(given) if isinstance(given, np.number) else given
    if type(number) not in (int, float) or number > _LATEST:
        raise InputError(f"time must be a date, or seconds since 1970; got {given!r:.60}")
    return checks.number("time", number)


def seconds_for(given: Any, count: int) -> list[float]:
    """One time for all of so many decisions, or one for each."""
    if given is None:
        # They follow each other, whatever the clock's resolution.
        return (time.time() + _TICK * np.arange(count)).tolist()
    if isinstance(given, str) or not np.iterable(given):
        return [seconds_of(given)] * count
    return [seconds_of(each) for each in listed("time", given, count)]


def checked_ids(given: Sequence[Any] | None, count: int) -> list[Id]:
    """One for each of so many decisions."""
    if given is None:
        given = [None] * count
    ids = [checked_id(each) for each in listed("ids", given, count)]
    require_distinct(ids)
    return ids


def ranking_ids(given: Sequence[Any] | None, n: int, on_offer: int) -> list[Id]:
    """The user gives `n`, without knowing whether so many arms are on offer."""
    n = checks.integer("n", n)
    count = min(n, on_offer)
    is_for_all = given is not None and hasattr(given, "__len__") and len(given) == n
    return checked_ids(given, n if is_for_all else count)[:count]


def require_distinct(ids: Sequence[Id]) -> None:
    seen = set()
    for id_ in ids:
        if id_ in seen:
            raise InputError(f"the id {id_!r} comes twice")
        seen.add(id_)


def listed(name: str, values: Any, count: int | None = None) -> list[Any]:
    """A list with something for each decision."""
    if isinstance(values, str | dict | set) or not np.iterable(values):
        raise InputError(f"{name} must be a list; got {values!r:.60}")
    values = list(values)
    if count is not None and len(values) != count:
        raise InputError(f"there are {count:,} decisions, and {name} for {len(values):,}")
    return values


def numbers_for(name: str, values: Any, count: int) -> np.ndarray:
    """A number for each of so many decisions."""
    values = listed(name, values, count) if not count else checks.array(name, values, ("rounds",))
    if len(values) != count:
        raise InputError(f"there are {count:,} decisions, and {name} for {len(values):,}")
    return np.asarray(values, float)


def checked_weights(weights: Any, count: int) -> np.ndarray:
    """Ones, if none are given."""
    if weights is None:
        return np.ones(count)
    weights = numbers_for("weights", weights, count)
    if (weights < 0).any():
        raise InputError(f"a weight must be at least 0; got {weights.min():g}")
    return weights


def unless_ones(weights: np.ndarray) -> np.ndarray | None:
    return None if (weights == 1).all() else weights

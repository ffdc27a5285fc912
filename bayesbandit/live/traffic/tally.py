"""The sums of an agent's rounds by arm, period and slot, in NumPy."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from bayesbandit.core.blocks import take
from bayesbandit.core.checks import with_tuples
from bayesbandit.core.saveable import zero_padded
from bayesbandit.linear import kinds
from bayesbandit.linear.pooling.sums import Sums
from bayesbandit.linear.traffic.timeline import Timeline
from bayesbandit.live.traffic.periods import Periods

_MOST_PERIODS, _FEWEST_PERIODS = 64, 8
_MOST_IN_CELLS = 2**23
_MOST_IN_SOLVES = 2**21  # arms times the square of the periods
_OWN_SLOTS = 8  # further positions share slots, three for each doubling
_BEFORE_ALL = -1e18  # the time of rows that have none, and follow none that have


class Rows(NamedTuple):
    """Rounds to add. One with a negative weight takes a round out again.

    Attributes:
        keys: What stands for each one's arm.
        features: The arm's features or the context, with any constant last.
        times: In seconds.
        positions: In a ranking, or 0.
    """

    keys: Sequence[Hashable]
    features: np.ndarray
    rewards: np.ndarray
    weights: np.ndarray
    times: np.ndarray
    positions: np.ndarray


class ByArm(NamedTuple):
    """Each arm's share of the fields of `Sums` that have these names, and two counts of rows.

    Attributes:
        rows: The rows, whatever their weights.
        not_rates: Those whose reward can be neither a click nor a rate of clicks.
    """

    gram: np.ndarray
    moment: np.ndarray
    second_moment: np.ndarray
    nonzero: np.ndarray
    magnitude: np.ndarray
    squares: np.ndarray
    largest: np.ndarray
    rows: np.ndarray
    not_rates: np.ndarray

    @classmethod
    def empty(cls) -> "ByArm":
        return cls(*(np.zeros((0,) * axes) for axes in (3, 2, 2, 2, 1, 1, 1, 1, 1)))


@dataclass
class Tally:
    """Its memory does not grow with the rounds.

    Attributes:
        numbers: The place of each arm that has had a round, by its key.
        has_constant: Whether the last feature is a constant, which stays last as others come.
    """

    numbers: dict[Hashable, int] = field(default_factory=dict)
    by_arm: ByArm = field(default_factory=ByArm.empty)
    timeline: Timeline = field(default_factory=lambda: Timeline.empty(np, 0, 0, 1, 0))
    periods: Periods = field(default_factory=Periods)
    has_constant: bool = False

    @property
    def dim(self) -> int:
        return self.by_arm.moment.shape[1]

    def next_time(self) -> float:
        """A time for rows that have none: just after all rounds so far."""
        return float(np.nextafter(self.periods.ends[-1], np.inf)) if self.periods else _BEFORE_ALL

    def plus(self, rows: Rows, has_constant: bool) -> "Tally":
        """With these rows too, which may have more features than the earlier ones."""
        numbers = self.numbers.copy()
        arms = np.array([numbers.setdefault(key, len(numbers)) for key in rows.keys])
        slots = _slots_of(rows.positions)
        most_slots = max(self.timeline.rounds.shape[2], slots.max() + 1)
        grown = replace(self, has_constant=has_constant).widened(rows.features.shape[1])

        periods = Periods(**asdict(self.periods))
        most = _most_periods(len(numbers), most_slots * grown.dim)
        pairs = zip(rows.times.tolist(), rows.weights.tolist(), strict=True)
        for time, of_time in groupby(pairs, itemgetter(0)):
            periods.note(time, sum(map(itemgetter(1), of_time)), most)

        timeline = grown._timeline_in(periods)
        cells = len(numbers), len(periods), most_slots
        timeline = Timeline(*(_enlarged(each, cells) for each in timeline))
        terms = rows.weights, rows.weights * rows.rewards, rows.weights[:, None] * rows.features
        for sums, term in zip(timeline, terms, strict=True):
            np.add.at(sums, (arms, periods.places(rows.times), slots), term)

        by_arm = ByArm(*(_enlarged(each, cells[:1]) for each in grown.by_arm))
        _add(by_arm, arms, rows)
        return Tally(numbers, by_arm, timeline, periods, has_constant)

    def widened(self, dim: int) -> "Tally":
        """With features that were zero in all its rounds, up to so many."""
        if dim == self.dim:
            return self
        places = [max(self.dim - self.has_constant, 0)] * (dim - self.dim)

        def wider(values: np.ndarray, axis: int = -1) -> np.ndarray:
            return np.insert(values, places, 0, axis)

        gram, *vectors = map(wider, self.by_arm[:4])
        by_arm = ByArm._make([wider(gram, -2), *vectors, *self.by_arm[4:]])
        timeline = self.timeline._replace(features=wider(self.timeline.features))
        return replace(self, by_arm=by_arm, timeline=timeline)

    def of_arms(self, keys: Sequence[Hashable]) -> "Tally":
        """These arms alone, in this order. One that has had no round gets zeros."""
        places = np.array([self.numbers.get(key, -1) for key in keys], int)

        def chosen(values: np.ndarray) -> np.ndarray:
            return take(_enlarged(values, (len(values) + 1,)), places)

        by_arm, timeline = ByArm(*map(chosen, self.by_arm)), Timeline(*map(chosen, self.timeline))
        numbers = {key: number for number, key in enumerate(keys)}
        return replace(self, numbers=numbers, by_arm=by_arm, timeline=timeline)

    def merged_to(self, most: int, least: float = 0.0) -> "Tally":
        periods = Periods(**asdict(self.periods))
        periods.merge_to(most, least)
        return replace(self, periods=periods, timeline=self._timeline_in(periods))

    def sums(self) -> Sums:
        """Where all rewards are clicks or rates of clicks, they count as the clicks behind them."""
        gram, moment, second_moment, nonzero, magnitude, squares, largest, _, others = self.by_arm
        total, rounds = self.timeline.totals.sum(), self.timeline.rounds.sum()
        sizes = np.diagonal(gram, axis1=1, axis2=2)
        if not others.any():
            return Sums(gram, moment, moment, moment, sizes, magnitude, total, total, rounds, 1.0)
        by_arm = gram, moment, second_moment, nonzero, sizes, magnitude
        return Sums(*by_arm, squares.sum(), total, rounds, largest.max())

    def saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Plain values for JSON, and arrays."""
        plain = {"keys": list(self.numbers), "periods": asdict(self.periods)}
        arrays = self.by_arm._asdict() | {
            "cells." + n: v for n, v in self.timeline._asdict().items()
        }
        return plain | {"has_constant": self.has_constant}, arrays

    @classmethod
    def restored(cls, plain: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Tally":
        return cls(
            {key: number for number, key in enumerate(with_tuples(plain["keys"]))},
            ByArm(*(arrays[name] for name in ByArm._fields)),
            Timeline(*(arrays["cells." + name] for name in Timeline._fields)),
            Periods(**plain["periods"]),
            plain["has_constant"],
        )

    def _timeline_in(self, periods: Periods) -> Timeline:
        """For periods that have grown out of its own."""
        return self.timeline.regrouped(periods.places(self.periods.starts), len(periods))


def _add(by_arm: ByArm, arms: np.ndarray, rows: Rows) -> None:
    x, rewards, weights = rows.features, rows.rewards, rows.weights
    order = np.argsort(arms, kind="stable")
    present, firsts = np.unique(arms[order], return_index=True)
    for arm, own in zip(present, np.split(order, firsts[1:]), strict=True):
        by_arm.gram[arm] += (weights[own, None] * x[own]).T @ x[own]
        factors = weights[own] * [rewards[own], rewards[own] ** 2, rewards[own] != 0]
        for sums, term in zip(by_arm[1:4], factors @ x[own], strict=True):
            sums[arm] += term
    np.add.at(by_arm.magnitude, arms, weights * np.abs(rewards))
    np.add.at(by_arm.squares, arms, weights * rewards**2)
    np.maximum.at(by_arm.largest, arms, np.abs(rewards))
    np.add.at(by_arm.rows, arms, np.sign(weights))
    np.add.at(by_arm.not_rates, arms, np.sign(weights) * ~kinds.is_rate(rewards, np.abs(weights)))


def _slots_of(positions: np.ndarray) -> np.ndarray:
    """A decision that was not ranked was in the top slot."""
    positions = positions.clip(1)
    shared = _OWN_SLOTS + np.ceil(3 * np.log2(positions / _OWN_SLOTS))
    return np.where(positions <= _OWN_SLOTS, positions, shared).astype(int) - 1


def _most_periods(arms: int, numbers_per_period: int) -> int:
    most = min(
        _MOST_IN_CELLS / (arms * max(numbers_per_period, 1)), (_MOST_IN_SOLVES / arms) ** 0.5
    )
    return int(np.clip(most, _FEWEST_PERIODS, _MOST_PERIODS))


def _enlarged(values: np.ndarray, leading: tuple[int, ...]) -> np.ndarray:
    """A copy, with zeros added to bring the first axes to these sizes."""
    return np.array(zero_padded(values, (*leading, *values.shape[len(leading) :])))

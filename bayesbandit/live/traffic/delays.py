"""How much of each arm's reward has come after some time, where silence counts as no reward.

Only delays that are shorter than a decision's age can have been seen. The estimate allows for that.
Source: Lynden-Bell, "A Method of Allowing for Known Observational Selection in Small Samples
Applied to 3CR Quasars".
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from bayesbandit.core.checks import LARGEST
from bayesbandit.linear.ratios import ratio
from bayesbandit.live.traffic.periods import Periods

_MOST_KEPT = 8192
_BINS = 24
_POOLINGS = (1.0, 10.0, 100.0, 1e5)  # the rewards that the common delays count for, beside an arm's
_AGES_PER_PERIOD = np.linspace(0.1, 0.9, 5)
_LEAST_SHARE = 0.02
_USUAL, _MARGIN = 0.95, 1.25  # rewards are awaited for so many times this quantile of the delays
_REAL_TIME = 3600  # seconds; traffic that is over sooner is a replay, which this clock cannot time


class Arrival(NamedTuple):
    """A reward that took the place of the default, timed by two clocks.

    Attributes:
        arm: The arm's name.
        number: The decision's number in the ledger.
        time: When it was made.
        decisions: The delay in decisions, which is 0 if the policy was not asked meanwhile.
        seconds: The delay in seconds.
    """

    arm: Hashable
    number: int
    time: float
    decisions: float
    seconds: float


class Outstanding(NamedTuple):
    """What is still on its way.

    Attributes:
        shares: (arms, periods): the share of the rewards that has come, beside the quickest arm's.
        variances: The variance of the logarithm of each arm's share over all its rounds.
        open_periods: Those whose rewards are still coming.
    """

    shares: np.ndarray
    variances: np.ndarray
    open_periods: tuple[int, ...]


@dataclass
class Delays:
    """An even sample of the rewards that came by themselves.

    Attributes:
        stride: One in so many is kept.
        count: How many have come.
        asked_at: The number of decisions before the policy was last asked for more.
        since: The time of the earliest decision that awaited a reward.
        answered: The time of the latest one that has had a reward.
        now: The latest time at which a reward came.
        decision_is_timed: Whether the user gave the time of the last decision.
        reward_is_timed: Likewise for the last reward.
    """

    arrivals: list[Arrival] = field(default_factory=list)
    stride: int = 1
    count: int = 0
    asked_at: int = 0
    since: float | None = None
    answered: float = -LARGEST
    now: float = -LARGEST
    decision_is_timed: bool = False
    reward_is_timed: bool = False

    def note_decisions(self, earlier: int, time: float, is_timed: bool) -> None:
        """New decisions follow so many earlier ones."""
        self.asked_at, self.decision_is_timed = earlier, is_timed
        self.since = time if self.since is None else min(self.since, time)

    def add(self, arrival: Arrival) -> None:
        self.answered = max(self.answered, arrival.time)
        self.now = max(self.now, arrival.time + arrival.seconds)
        self.count += 1
        if self.count % self.stride == 0:
            self.arrivals.append(arrival)
        if len(self.arrivals) > _MOST_KEPT:
            self.arrivals, self.stride = self.arrivals[1::2], 2 * self.stride

    def outstanding(
        self, arms: Sequence[Hashable], periods: Periods, rounds: np.ndarray, decisions: int
    ) -> Outstanding | None:
        """For arms with these (arms, periods) of rounds, after so many decisions."""
        if not self.arrivals or self.since is None:
            return None
        starts, ends, sizes = map(np.array, (periods.starts, periods.ends, periods.sizes))
        names, *columns = zip(*self.arrivals, strict=True)
        numbers, times, in_decisions, in_seconds = np.array(columns)
        is_real = self.decision_is_timed or ends[-1] - self.since > _REAL_TIME
        if is_real and self.decision_is_timed == self.reward_is_timed:
            now = max(self.now, ends[-1])
            delays, ages, youngest, spans = in_seconds, now - times, now - ends, ends - starts
        else:
            delays, ages, spans = in_decisions, decisions + 1 - numbers, sizes
            youngest = sizes.sum() - sizes.cumsum()

        places = {arm: place for place, arm in enumerate(arms)}
        owners = np.array([places.get(name, len(arms)) for name in names])
        curves = _Curves.of(owners, len(arms), delays, ages)
        awaits = ends >= self.since
        period_ages = youngest[:, None] + spans[:, None] * _AGES_PER_PERIOD
        shares = np.where(awaits, curves.shares_at(period_ages).mean(-1), 1).clip(_LEAST_SHARE)
        # Rewards that are sent in batches follow no one law of delays. So only the differences
        # between arms count here, and what they all lack is left to the open periods.
        shares /= shares.max(0)
        lacking = curves.lacking(ages.max())[:, None] * awaits

        # A period is open even if its rewards should have come, since they may come in batches.
        is_open = (youngest < _MARGIN * np.quantile(delays, _USUAL)) | (starts > self.answered)
        is_open &= awaits & (sizes.cumsum() - sizes >= sizes.sum() / 2 - sizes / 2)
        is_open[0] = False
        weights = ratio(rounds * shares, (rounds * shares).sum(1, keepdims=True))
        variances = curves.variances(youngest + spans / 2, weights * awaits)
        return Outstanding(
            shares * np.exp(-lacking),
            variances + np.vecdot(weights, lacking) ** 2,
            tuple(np.flatnonzero(is_open).tolist()),
        )


class _Curves(NamedTuple):
    """Each arm's distribution of delays.

    Attributes:
        edges: The delays at which it is estimated.
        hazards: (arms, edges − 1): of the rewards that come by an edge, the share after the last.
        counts: The number of rewards that each of those rests on.
    """

    edges: np.ndarray
    hazards: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, owners: np.ndarray, arms: int, delays: np.ndarray, ages: np.ndarray) -> "_Curves":
        edges = np.unique(
            np.append(np.quantile(delays, np.linspace(0, 1, _BINS), method="lower"), 0)
        )
        # A delay that nearly all rewards share is a step, and no slope up from the edge before it.
        edges = np.union1d(edges, np.nextafter(edges[1:], 0))
        could_come = (delays[:, None] <= edges[1:]) & (ages[:, None] >= edges[1:])
        came = could_come & (delays[:, None] > edges[:-1])
        counts, hits = np.zeros((2, arms + 1, len(edges) - 1))
        np.add.at(counts, owners, could_come)
        np.add.at(hits, owners, came)
        common = ratio(hits.sum(0), counts.sum(0)).clip(1e-9, 1 - 1e-9)

        def log_evidence(pooling: float) -> float:
            prior = pooling * common, pooling * (1 - common)
            return float(np.sum(betaln(prior[0] + hits, prior[1] + counts - hits) - betaln(*prior)))

        pooling = max(_POOLINGS, key=log_evidence)
        hazards = (hits + pooling * common) / (counts + pooling)
        return cls(edges, hazards[:arms], counts[:arms] + pooling)

    def shares_at(self, ages: np.ndarray) -> np.ndarray:
        """For each arm, the share of its rewards that come within these ages."""
        kept = np.column_stack([1 - self.hazards, np.ones(len(self.hazards))])
        at_edges = kept[:, ::-1].cumprod(1)[:, ::-1]
        return np.array([np.interp(ages, self.edges, own) for own in at_edges])

    def variances(self, ages: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Of the logarithm of each arm's mean share over these ages, by Greenwood's formula."""
        reliance = weights @ (ages[:, None] < self.edges[1:])
        odds = self.hazards / (1 - self.hazards).clip(_LEAST_SHARE)
        return np.sum(reliance**2 * odds / self.counts, axis=1)

    def lacking(self, oldest: float) -> np.ndarray:
        """A guess, in the logarithm, at what each arm gets later than can have been seen yet.

        It goes by how much more than the quickest arm it got in the later half of the oldest age,
        and is about right for delays that are exponential.
        """
        late = 1 - self.shares_at(np.array(oldest / 2))
        return 2 * (late - late.min()) ** 2

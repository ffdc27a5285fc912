"""The sums of a regression by arm, period and slot."""

from typing import Any, NamedTuple, Self, TypeVar

from bayesbandit.core.protocols import Problem
from bayesbandit.linear.ratios import ratio
from bayesbandit.linear.ridge import REBUILD_GROWTH

Sums = TypeVar("Sums", bound=Any)

_SHORTEST_WAIT = 256  # rounds between refits in play, once there have been many
_AGE_PER_WAIT = 24
_WAIT_PER_ARM = 16
_WORK_PER_ROUND = 2**10  # that a round pays towards a refit, whose work is arms·dim³


class Timeline(NamedTuple):
    """A cell is one arm in one period and slot. The oldest period and the top slot come first.

    Attributes:
        rounds: The weight of each cell's rounds, as (arms, periods, slots).
        totals: Σr.
        features: Σx, along a further axis.
    """

    rounds: Any
    totals: Any
    features: Any

    @classmethod
    def empty(cls, xp: Any, arms: int, periods: int, slots: int, dim: int) -> Self:
        cells = arms, periods, slots
        return cls(xp.zeros(cells), xp.zeros(cells), xp.zeros((*cells, dim)))

    @property
    def centres(self) -> Any:
        """Each cell's mean features."""
        return ratio(self.features, self.rounds[..., None])

    def regrouped(self, places: Any, periods: int) -> "Timeline":
        """Each period moved to this place among so many. Those that share a place are merged."""
        xp = self.rounds.__array_namespace__()
        goes_to = (places == xp.arange(periods)[:, None]).astype(float)
        return Timeline(*(xp.tensordot(goes_to, each, (1, 1)).swapaxes(0, 1) for each in self))

    def mean_by_arm(self, values: Any) -> Any:
        """The mean of each arm's cells by their rounds, or zero for an arm that has none."""
        return ratio((self.rounds * values).sum((1, 2)), self.rounds.sum((1, 2)))

    def scaled(self, sums: Sums, factors: Any) -> Sums:
        """The sums without these factors on the cells' means: a round counts as so many trials."""
        excess = factors - 1
        usual = self.mean_by_arm(excess)
        centres, weights = _by_cell(self.centres), _by_cell(self.rounds * (excess - _wide(usual)))
        between = centres.mT @ (weights[..., None] * centres)
        gram = (1 + _wide(usual)) * sums.gram + between
        growth = ratio((self.rounds * excess).sum(), self.rounds.sum())
        return sums._replace(gram=gram, rounds=sums.rounds * (1 + growth))

    def shifted(self, sums: Sums, offsets: Any) -> Sums:
        """The sums with these offsets taken from the cells' rewards."""
        usual = self.mean_by_arm(offsets)
        # Σr·x is not kept by cell, so within cells the arm's mean offset stands for theirs.
        products = usual[:, None] * sums.moment
        products += _total(self.totals * (offsets - _wide(usual)), self.centres)
        squares = (offsets * (self.rounds * offsets - 2 * self.totals)).sum()
        return sums._replace(
            moment=sums.moment - _total(offsets, self.features),
            second_moment=sums.second_moment - 2 * products + _total(offsets**2, self.features),
            squares=sums.squares + squares,
            total=sums.total - (self.rounds * offsets).sum(),
        )


class Briefing(NamedTuple):
    """What an agent tells a policy of the present.

    Attributes:
        sums: Its `Sums`, as if all rounds had been played now, in the top slot.
        doubts: The variance of each arm's present mean reward about the one that those give.
        noise: The variance of a reward.
        levels: The `Levels` of items.
    """

    sums: Any
    doubts: Any
    noise: Any
    levels: Any = None


def first_to_merge(sizes: Any) -> Any:
    """The period that should take in the next one, given the rounds of all.

    Periods stay short at both ends: a policy changes its shares fastest at the start, and the
    latest rounds tell most about the present.
    """
    xp = sizes.__array_namespace__()
    ends = xp.cumsum(xp.concatenate([xp.zeros(1), sizes.clip(0)]))
    angles = xp.arcsin(xp.sqrt(ratio(ends, ends[-1]).clip(max=1)))
    return xp.argmin(angles[2:] - angles[:-2])


def period_in_play(rounds: Any, problem: Problem) -> Any:
    """How many rounds make a period. A refit's cost is then a small part of theirs, at any size."""
    arms, dim = problem.arms, problem.dim
    shortest = max(_SHORTEST_WAIT, _WAIT_PER_ARM * arms, problem.blocks * dim**3 / _WORK_PER_ROUND)
    return rounds.__array_namespace__().maximum(shortest, rounds / _AGE_PER_WAIT)


def wait_in_play(rounds: Any, problem: Problem) -> Any:
    """The rounds from one refit to the next: a period, or fewer while the past grows quickly."""
    xp = rounds.__array_namespace__()
    return xp.floor(xp.minimum((REBUILD_GROWTH - 1) * rounds, period_in_play(rounds, problem))) + 1


def _by_cell(values: Any) -> Any:
    """One axis in place of those of periods and slots."""
    return values.reshape(len(values), -1, *values.shape[3:])


def _wide(by_arm: Any) -> Any:
    return by_arm[:, None, None]


def _total(weights: Any, vectors: Any) -> Any:
    return (weights[..., None] * vectors).sum((1, 2))

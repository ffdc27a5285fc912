"""The effects of time and slot, and how much there is of each. `models/traffic.py` has the model.

A cell's offset is base(period) + level(arm, period) + slot, which adds to the mean reward or to its
logarithm. The base and the levels are random walks that end at zero, and the top slot has none. So
what is left, once the offsets are taken out, is about the present and the top slot.

Each spread has a grid that starts at zero, and the hypotheses are weighed by their evidence. One
`turn` is a step of Gauss and Newton, in which the arms' weights and levels are integrated out one
arm at a time. So its cost is in proportion to the arms.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from bayesbandit.linear import kinds
from bayesbandit.linear.coordinates import Coordinates
from bayesbandit.linear.ratios import ratio
from bayesbandit.linear.ridge import inverse_roots
from bayesbandit.linear.traffic.timeline import Sums, Timeline

# The standard deviation of a walk over all past rounds, and its prior chance.
BASE_SPREADS = {0.0: 0.82, 0.15: 0.04, 0.3: 0.05, 0.6: 0.04, 1.2: 0.03, 2.5: 0.015, 6.0: 0.005}
LEVEL_SPREADS = {0.0: 0.905, 0.15: 0.035, 0.35: 0.032, 0.8: 0.02, 2.0: 0.006, 6.0: 0.002}
SLOT_SPREADS = {0.0: 0.3, 1.5: 0.7}
BOTH_MOVE = 4.0  # the factor on the prior chance that the levels drift, if the base rate does

_UNIT = 0.3  # of those spreads where effects add, beside the rewards' standard deviation
_TREND = 1.5  # the standard deviation of a walk's steady rise or fall, beside that of its steps
_OPEN_SPREAD = 2.0  # of the offset of a period whose rewards are still coming
_FEWEST_EVENTS = 6  # in a period
_SHORTEST = 20  # rounds
_LONGEST_STEP = 1.5  # in the logarithm
_WIDE = 8.0  # the prior variance of an arm's level, beside the mean square by which they differ
_LEAST_MEAN = 0.1  # of a cell, beside the overall mean
_FEWEST_ROUNDS = 4.0  # that the common noise counts for, beside an arm's own
_LEAST_NOISE = 1e-8  # of the rewards' variance; less would be lost in rounding
_ROUNDING = 1e-12


class Past(NamedTuple):
    """What the effects are learnt from.

    Attributes:
        sums: The regression's `Statistics` or `Sums`.
        coordinates: Its standardised features.
        timeline: The same rounds by cell.
        noise: About the variance of a reward.
        multiplies: Whether offsets are logarithms of factors.
        known: Offsets that need not be learnt, such as those of rewards that are on their way.
        doubts: The variance that those leave in each arm's mean offset.
        open_periods: The periods in which those are only a guess.
    """

    sums: Any
    coordinates: Coordinates
    timeline: Timeline
    noise: Any
    multiplies: Any
    known: Any = 0.0
    doubts: Any = 0.0
    open_periods: tuple[int, ...] = ()

    @classmethod
    def of(cls, sums: Any, coordinates: Coordinates, timeline: Timeline, noise: Any) -> Self:
        return cls(sums, coordinates, timeline, noise, kinds.effects_multiply(sums, noise))

    def factors(self, offsets: Any) -> Any:
        xp = offsets.__array_namespace__()
        return xp.exp(xp.where(self.multiplies, offsets + self.known, 0))

    def shifts(self, offsets: Any) -> Any:
        return offsets.__array_namespace__().where(self.multiplies, 0, offsets + self.known)

    def in_rewards(self, variances: Any, offsets: Any) -> Any:
        """Variances of offsets, as variances of the present mean reward."""
        xp, timeline = offsets.__array_namespace__(), self.timeline
        level = ratio(timeline.totals.sum(), (timeline.rounds * self.factors(offsets)).sum())
        return variances * xp.where(self.multiplies, level**2, 1)

    def present(self, sums: Sums, offsets: Any) -> Sums:
        """The sums as if all their rounds had been played now, in the top slot."""
        scaled = self.timeline.scaled(sums, self.factors(offsets))
        return self.timeline.shifted(scaled, self.shifts(offsets))


class Effects(NamedTuple):
    """The offsets, and the posterior of each arm's mean offset, which is a mixture of Gaussians.

    Attributes:
        offsets: Their posterior mean, as (arms, periods, slots).
        shares: The share of all trials that each arm has had.
        chances: Each hypothesis's probability.
        errors: (hypotheses, arms): by how much the arm's mean offset exceeds that of `offsets`.
        loadings: (hypotheses, arms, causes): a root of the covariance that arms have in common.
        variances: (hypotheses, arms): the variance that an arm has besides.
    """

    offsets: Any
    shares: Any
    chances: Any
    errors: Any
    loadings: Any
    variances: Any

    @property
    def doubts(self) -> Any:
        """The variance of each arm's mean offset, apart from what moves all arms alike."""
        errors = self.errors - (self.errors @ self.shares)[:, None]
        loadings = self.loadings - (self.shares @ self.loadings)[:, None]
        return self.chances @ (errors**2 + (loadings**2).sum(-1) + self.variances)

    def draws(self, count: int, generator: np.random.Generator) -> np.ndarray:
        """(arms, count): draws of `errors`."""
        picks = generator.choice(len(self.chances), count, p=self.chances)
        _, arms, causes = self.loadings.shape
        draws = self.errors[picks] + self.variances[picks] ** 0.5 * generator.normal(
            size=(count, arms)
        )
        for pick in np.unique(picks):
            rows = np.flatnonzero(picks == pick)
            draws[rows] += generator.normal(size=(len(rows), causes)) @ self.loadings[pick].T
        return draws.T


class Regression(NamedTuple):
    """The arms' weights, for given offsets.

    Attributes:
        means: Each cell's mean reward without its offset.
        slopes: What a trial's mean reward there gains with the offset.
        ridge: The prior's precision of each coordinate, in units of an arm's noise.
        root: A root of the covariance of each arm's coordinates, in units of its noise.
        noises: Each arm's noise variance.
        unit: That of the spreads.
    """

    means: Any
    slopes: Any
    ridge: Any
    root: Any
    noises: Any
    unit: Any


def turn(past: Past, offsets: Any) -> Effects:
    """Better offsets than these."""
    xp = offsets.__array_namespace__()
    timeline = past.timeline
    arms, periods, slots = offsets.shape
    precision, shift, unit = _likelihood(past, offsets)
    walk = _walk(timeline.rounds.sum((0, 2)))
    basis, spreads, log_priors = _shared_causes(walk, slots, past.open_periods)

    # Given the shared offsets s, an arm's walk has the mean solve·(shift − precision·s).
    of_arms = unit * _grid(LEVEL_SPREADS)[0][:, None, None] * xp.pad(walk, ((0, slots), (0, 0)))
    inner = of_arms[:, None].mT @ precision @ of_arms[:, None]
    roots = inverse_roots(xp.eye(periods) + inner)
    own_roots = of_arms[:, None] @ roots
    pulls, explained = precision @ own_roots, xp.vecmat(shift, own_roots)
    left_precision = precision.sum(0) - xp.einsum("haij,hakj->hik", pulls, pulls, optimize=True)
    left_shift = shift.sum(0) - xp.matvec(pulls, explained).sum(1)
    of_levels = (explained**2).sum((1, 2)) / 2 + _log_volume(roots).sum(1)

    of_all = unit * basis * spreads[:, None]
    roots = inverse_roots(xp.eye(basis.shape[1]) + of_all.mT @ left_precision[:, None] @ of_all)
    shared_roots = of_all @ roots
    whitened = xp.vecmat(left_shift[:, None], shared_roots)
    shared = xp.matvec(shared_roots, whitened)
    log_chances = (whitened**2).sum(-1) / 2 + _log_volume(roots) + log_priors
    log_chances += (of_levels + _grid(LEVEL_SPREADS)[1])[:, None]
    log_chances += np.log(BOTH_MOVE) * np.outer(_grid(LEVEL_SPREADS)[0] > 0, spreads[:, 0] > 0)
    chances = xp.exp(log_chances - log_chances.max())
    chances /= chances.sum()

    by_levels = xp.vecmat(chances, shared)
    own = chances.sum(1)[:, None, None] * explained - xp.vecmat(by_levels[:, None], pulls)
    means = by_levels.sum(0) + xp.matvec(own_roots, own).sum(0)
    step = means[:, :periods, None] + means[:, None, periods:] - offsets
    reach = xp.where(past.multiplies, _LONGEST_STEP, xp.inf)
    offsets = offsets + step.clip(-reach, reach)

    # An arm's weights follow the offsets of its cells by their trials, and an untried arm's all.
    trials = timeline.rounds * past.factors(offsets)
    by_column, by_arm = _margins(trials), trials.sum((1, 2))
    shares = ratio(by_arm, by_arm.sum())
    mix = xp.where(by_arm[:, None] > 0, ratio(by_column, by_arm[:, None]), 0)
    of_own = xp.vecmat(mix, own_roots)
    through = mix + (by_arm[:, None] <= 0) * (shares @ mix) - xp.matvec(pulls, of_own)
    errors = shared @ through.mT + xp.vecdot(of_own, explained)[:, None]
    errors = errors.reshape(-1, arms)
    return Effects(
        offsets,
        shares,
        chances.ravel(),
        errors - chances.ravel() @ errors,
        (through[:, None] @ shared_roots).reshape(chances.size, arms, -1),
        xp.repeat((of_own**2).sum(-1) + past.doubts, len(spreads), axis=0),
    )


def fewest_rounds(sums: Any, noise: Any) -> Any:
    """The least length of a period, whose likelihood must be close to a parabola."""
    xp = sums.gram.__array_namespace__()
    per_event = ratio(xp.asarray(noise), xp.asarray(sums.total / xp.maximum(sums.rounds, 1)) ** 2)
    return xp.maximum(_FEWEST_EVENTS * per_event * kinds.effects_multiply(sums, noise), _SHORTEST)


def regression(past: Past, offsets: Any) -> Regression:
    """Each arm's weights given these offsets, under a wide prior."""
    xp, coordinates = offsets.__array_namespace__(), past.coordinates
    sums = past.present(past.sums, offsets)
    level = ratio(sums.total, sums.rounds)
    variance = ratio(sums.squares, sums.rounds) - level**2
    variance = xp.where(variance > _LEAST_NOISE * level**2, variance, level**2 + (level == 0))

    # Arms that were dropped early may lie far below the rest, and that must not pass for drift.
    rounds = sums.gram @ coordinates.constant @ coordinates.constant
    gaps = (sums.moment @ coordinates.constant - level * rounds) / (rounds.clip(0) + 1)
    apart = gaps @ gaps / (rounds > 0).sum().clip(1)
    size = xp.maximum(level, ratio(past.sums.total, past.sums.rounds))
    prior_variance = _WIDE * apart + xp.where(past.multiplies & (size > 0), size**2, variance)
    centre = level * coordinates.constant
    noise = xp.minimum(past.noise, variance)
    ridge = xp.maximum(noise / prior_variance, _LEAST_NOISE) * coordinates.company
    root = inverse_roots(coordinates.of_gram(sums.gram) + xp.diag(ridge))
    explained = xp.vecmat(coordinates.of_features(sums.moment - sums.gram @ centre), root)
    theta = centre + coordinates.weights(xp.matvec(root, explained))
    means = xp.vecdot(past.timeline.centres, theta[:, None, None])
    return Regression(
        means,
        slopes=xp.where(past.multiplies, xp.maximum(means, _LEAST_MEAN * level), 1),
        ridge=ridge,
        root=root,
        noises=_noises(sums, coordinates.constant, theta, variance),
        unit=xp.where(past.multiplies, 1, _UNIT * xp.maximum(past.noise, variance) ** 0.5),
    )


def _likelihood(past: Past, offsets: Any) -> tuple[Any, Any, Any]:
    """Each arm's parabola in its offsets for the periods and the slots, and the unit of those.

    The arm's weights are integrated out.
    """
    xp, timeline = offsets.__array_namespace__(), past.timeline
    means, slopes, _, root, noises, unit = regression(past, offsets)
    trials = timeline.rounds * past.factors(offsets)
    errors = timeline.totals - trials * (means + past.shifts(offsets))
    crossed = _margins((trials * slopes)[..., None] * timeline.centres)
    crossed = past.coordinates.of_features(crossed) @ root

    cells = trials * slopes**2
    _, periods, slots = offsets.shape
    pairs = xp.pad(cells, ((0, 0), (0, slots), (periods, 0)))
    direct = pairs + pairs.mT + _margins(cells)[..., None] * xp.eye(periods + slots)
    precision = direct - crossed @ crossed.mT
    by_column = xp.concatenate([offsets[:, :, 0], offsets[:, 0] - offsets[:, :1, 0]], axis=1)
    shift = _margins(slopes * errors) + xp.matvec(precision, by_column)
    return precision / noises[:, None, None], shift / noises[:, None], unit


def _noises(sums: Any, constant: Any, theta: Any, variance: Any) -> Any:
    """Each arm's noise variance. One that has had no rare large reward is not taken as quiet."""
    xp = theta.__array_namespace__()
    explained = xp.vecdot(theta, 2 * sums.moment - xp.matvec(sums.gram, theta))
    common = ratio(sums.squares - explained.sum(), sums.rounds).clip(_LEAST_NOISE * variance)
    rounds, squares = sums.gram @ constant @ constant, sums.second_moment @ constant
    is_known = abs(squares.sum() - sums.squares) <= 0.01 * sums.squares
    level = ratio(sums.total, sums.rounds)
    weight = xp.maximum(
        _FEWEST_ROUNDS + theta.shape[1], (sums.largest - abs(level)) ** 2 / variance
    )
    own = ((squares - explained).clip(0) + weight * common) / (rounds + weight)
    return xp.where(is_known, own, common)


def _walk(sizes: Any) -> Any:
    """A root of the covariance of a walk with a trend, as seen from the latest rounds."""
    xp = sizes.__array_namespace__()
    shares = ratio(sizes.clip(0), sizes.sum())
    later = shares.sum() - xp.cumsum(shares)
    steps = (shares + xp.append(shares[1:], 0)) / 2 * (later > _ROUNDING)
    is_before = xp.triu(xp.ones((len(sizes), len(sizes))))
    return xp.column_stack([(is_before * steps**0.5)[:, :-1], _TREND * is_before @ steps])


def _shared_causes(walk: Any, slots: int, open_periods: tuple[int, ...]) -> tuple[Any, Any, Any]:
    """What moves all arms: its (columns, causes), each hypothesis's spreads, and its log prior."""
    xp = walk.__array_namespace__()
    periods = len(walk)
    columns = np.eye(periods + slots)
    others = columns[:, [*open_periods, *range(periods + 1, periods + slots)]]
    basis = xp.concatenate([xp.pad(walk, ((0, slots), (0, 0))), others], axis=1)

    spreads, priors = [], []
    for of_slots, slots_chance in (SLOT_SPREADS if slots > 1 else {0.0: 1.0}).items():
        for of_base, base_chance in BASE_SPREADS.items():
            counts = periods, len(open_periods), slots - 1
            spreads.append(np.repeat([of_base, _OPEN_SPREAD, of_slots], counts))
            priors.append(slots_chance * base_chance)
    return basis, np.array(spreads), np.log(priors)


def _grid(spreads: dict[float, float]) -> tuple[np.ndarray, np.ndarray]:
    return np.array(list(spreads)), np.log(list(spreads.values()))


def _margins(cells: Any) -> Any:
    """Each arm's totals for the periods, and then for the slots."""
    return cells.__array_namespace__().concatenate([cells.sum(2), cells.sum(1)], axis=1)


def _log_volume(roots: Any) -> Any:
    xp = roots.__array_namespace__()
    return xp.log(xp.diagonal(roots, axis1=-2, axis2=-1)).sum(-1)

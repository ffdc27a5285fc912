"""The regression of named arms on real traffic. `models/traffic.py` states its model plainly.

Between refits a round is one more row of a ridge regression. A refit learns the effects of time,
takes them out of the sums, and pools the arms on what is left.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from bayesbandit.core import compiled
from bayesbandit.core.blocks import take
from bayesbandit.core.observations import Correction, Observation, Row, Rows
from bayesbandit.core.protocols import Problem, Scalar
from bayesbandit.likelihoods import Likelihood
from bayesbandit.linear import kinds, ridge
from bayesbandit.linear.coordinates import Coordinates
from bayesbandit.linear.ratios import ratio
from bayesbandit.linear.ridge import Penalty, Ridge, Rule, Shared
from bayesbandit.linear.statistics import Statistics
from bayesbandit.linear.traffic import effects
from bayesbandit.linear.traffic.timeline import (
    Briefing,
    Timeline,
    first_to_merge,
    period_in_play,
    wait_in_play,
)
from bayesbandit.priors import pooled

PERIODS = 16
_TURNS_FOR_EFFECTS = 2
_TURNS_FOR_SPREADS = 4
_WIDENING = 2.0  # of the variance of the arms' own slopes, which β narrows far more
_WIDEST = 4 / ridge.RIDGE_SHARE  # the variance of all of a group's slopes, over the noise
# The least spread of the levels of clicks or revenue, beside their mean.
_STANDOUT_WITH_CONTEXTS = 0.3
_STANDOUT_WITHOUT = 1.0


class Present(NamedTuple):
    """A regression that is fitted for good, and how past scores differed from its own.

    Attributes:
        fit: The posterior of the present weights.
        factors: What each arm's score was multiplied by in each period.
        shifts: What was then added to it.
        ends: The number of rows up to the end of each period but the last.
    """

    fit: Ridge
    factors: Float[Array, "arms periods"]
    shifts: Float[Array, "arms periods"]
    ends: Float[Array, " periods-1"]

    @property
    def statistics(self) -> Statistics:
        return self.fit.statistics

    def refitted(self, likelihood: Likelihood, rule: Rule) -> "Present":
        return self

    def as_played(self, rows: Rows, scores: np.ndarray) -> np.ndarray:
        cells = rows.chosen, np.searchsorted(self.ends, rows.rounds, side="right")
        return np.asarray(self.factors)[cells] * scores + np.asarray(self.shifts)[cells]


class _Analysis(NamedTuple):
    """The effects of time, the sums without them, and the pooled prior for those sums."""

    past: effects.Past
    offsets: Array
    doubts: Array
    present: Statistics
    penalty: Penalty


class Tracked(NamedTuple):
    """The regression. Its methods are those of `Laplace`, and have no use for the rule.

    Attributes:
        fit: The sums of all rounds, and the posterior of the present weights.
        timeline: The rounds by period. The last period takes the new ones.
        known: In a merged period, how far the base rate that each arm met lay above the period's.
        ends: The number of rows up to the end of each period.
        doubts: The variance of each arm's present mean reward about the one that its sums give.
        is_briefed: Whether an agent keeps the sums up to the present, in place of the timeline.
    """

    fit: Ridge
    timeline: Timeline
    known: Float[Array, "arms periods 1"]
    ends: Float[Array, " periods"]
    doubts: Float[Array, " arms"]
    is_briefed: Bool[Array, ""]

    @classmethod
    def empty(cls, problem: Problem) -> Self:
        timeline = Timeline.empty(jnp, problem.arms, PERIODS, 1, problem.dim)
        fit = ridge.init(problem, _first_penalty)
        known, ends, doubts = map(jnp.zeros, (timeline.rounds.shape, PERIODS, problem.arms))
        return cls(fit, timeline, known, ends, doubts, is_briefed=jnp.array(False))

    @property
    def statistics(self) -> Statistics:
        return self.fit.statistics

    def add(self, likelihood: Likelihood, rule: Rule, observation: Observation) -> "Tracked":
        block, played, reward, weight = row = observation.row
        fit = ridge.rank_one(self.fit, block, weight**0.5 * played, weight**0.5 * reward)
        grown = self._replace(
            fit=fit._replace(statistics=fit.statistics.add(observation)),
            timeline=_with_row(self.timeline, -1, row),
            ends=self.ends.at[-1].add(1),
        )
        return grown._refitted_if_due(likelihood, rule)

    def corrected(self, likelihood: Likelihood, rule: Rule, correction: Correction) -> "Tracked":
        """Briefed sums hold a round with another weight, so only a briefing can take it back."""
        is_kept = correction.old.weight == correction.new.weight
        counts = is_kept | ~self.is_briefed
        correction = correction.map(lambda seen: seen._replace(weight=counts * seen.weight))
        old, new = correction.old.row, correction.new.row
        period = (self.ends < self.ends[-1] - correction.age).sum()
        timeline = _with_row(self.timeline, period, old._replace(weight=-old.weight))
        fit = ridge.amended(self.fit, correction)
        amended = self._replace(
            fit=fit._replace(due=fit.due * (is_kept | self.is_briefed)),
            timeline=_with_row(timeline, period, new),
        )
        return amended._refitted_if_due(likelihood, rule)

    def briefed(self, likelihood: Likelihood, rule: Rule, briefing: Briefing) -> "Tracked":
        fit = self.fit._replace(statistics=self.statistics._replace(**briefing.sums._asdict()))
        fit = fit._replace(residual=briefing.noise * fit.statistics.rounds)
        told = self._replace(
            fit=fit, known=0 * self.known, doubts=briefing.doubts, is_briefed=jnp.array(True)
        )
        return told.refitted(likelihood, rule)

    @jax.numpy_rank_promotion("allow")
    def refitted(self, likelihood: Likelihood, rule: Rule) -> "Tracked":
        sums = self.statistics
        past, offsets, doubts, present, penalty = self._analysed(likelihood)
        if penalty.shared is not None:
            # What all arms share changes no choice, so its estimate will do. Without contexts,
            # which help to explore, the levels stay about the mean reward, and near the best arm's.
            penalty = penalty._replace(
                shared=Shared(_has_contexts(sums) * penalty.shared.mean, None)
            )

        fit = ridge.rebuild(self.fit._replace(statistics=present, penalty=penalty), None)
        fit = fit._replace(
            statistics=sums,
            residual=fit.residual * ratio(sums.rounds, present.rounds),
            due=sums.rounds + wait_in_play(sums.rounds, self._sizes),
        )
        return self._replace(fit=fit, doubts=doubts)._with_new_period_if_full(past, offsets)

    @jax.numpy_rank_promotion("allow")
    def plain(self, likelihood: Likelihood) -> "Present":
        """The regression of the present weights, with the doubt about those that arms share."""
        past, offsets, _, present, penalty = self._analysed(likelihood)
        factors, shifts = past.factors(offsets)[..., 0], past.shifts(offsets)[..., 0]
        return Present(ridge.solve(present, penalty), factors, shifts, self.ends[:-1])

    def with_only_arms(self, kept: np.ndarray, fresh: "Tracked") -> "Tracked":
        fit = ridge.only_blocks(self.fit, kept)
        timeline, known, doubts = take((self.timeline, self.known, self.doubts), kept)
        return self._replace(fit=fit, timeline=timeline, known=known, doubts=doubts)

    @property
    def _sizes(self) -> Problem:
        arms, dim = self.fit.mean.shape
        return Problem(arms=arms, dim=dim, per_arm=True)

    def _refitted_if_due(self, likelihood: Likelihood, rule: Rule) -> "Tracked":
        is_due = (self.statistics.rounds >= self.fit.due) | ridge.sizes_changed(self.fit)
        return compiled.update_if(is_due, lambda old: old.refitted(likelihood, rule), self)

    def _analysed(self, likelihood: Likelihood) -> _Analysis:
        sums, noise = self.statistics, self.fit.noise_variance
        coordinates = _coordinates_of(sums)
        past = effects.Past.of(sums, coordinates, self.timeline, noise)._replace(known=self.known)
        offsets, doubts = self._effects(past)
        present = _with_doubts(past.present(sums, offsets), coordinates.constant, doubts / noise)
        penalty = _pooled_penalty(likelihood, present, coordinates, noise)
        return _Analysis(past, offsets, doubts, present, penalty)

    def _effects(self, past: effects.Past) -> tuple[Array, Array]:
        """The offsets, and the `doubts`."""

        def turn(_: int, last: tuple[Array, Array]) -> tuple[Array, Array]:
            found = effects.turn(past, last[0])
            return found.offsets, past.in_rewards(found.doubts, found.offsets)

        turns = jnp.where((self.ends[-2] > 0) & ~self.is_briefed, _TURNS_FOR_EFFECTS, 0)
        none = jnp.zeros_like(self.timeline.rounds)
        return jax.lax.fori_loop(0, turns, turn, (none, self.doubts))

    def _with_new_period_if_full(self, past: effects.Past, offsets: Array) -> "Tracked":
        """Two old periods then merge, and the difference between their base rates is fixed."""
        sizes, numbers = self.timeline.rounds.sum((0, 2)), jnp.arange(PERIODS)
        is_full = sizes[-1] >= period_in_play(sizes.sum(), self._sizes) / 2
        is_full &= sizes[-1] >= effects.fewest_rounds(self.statistics, self.fit.noise_variance)
        places = numbers - (is_full & (numbers > first_to_merge(sizes)))
        ends = jnp.where(places <= numbers[:, None], self.ends, 0).max(1)
        known = _known_after_merging(past, offsets.mean(0), places)
        timeline = self.timeline.regrouped(places, PERIODS)
        return self._replace(timeline=timeline, known=known, ends=ends)


def _known_after_merging(past: effects.Past, base: Array, places: Array) -> Array:
    """Each arm's mean offset from the base rate of its new period, given that of each old one."""
    rounds = past.timeline.rounds
    sizes, is_together = rounds.sum(0), places == places[:, None]
    within = base - ratio(is_together @ (sizes * base), is_together @ sizes)
    terms = jnp.where(past.multiplies, past.factors(within), past.shifts(within))
    merged = past.timeline._replace(totals=rounds * terms).regrouped(places, PERIODS)
    means = ratio(merged.totals, merged.rounds)
    return jnp.where(past.multiplies, jnp.log(jnp.where(means > 0, means, 1)), means)


def _pooled_penalty(
    likelihood: Likelihood, sums: Statistics, coordinates: Coordinates, noise: Scalar
) -> Penalty:
    """The pooled prior, with room for any arm's level to stand out.

    The arms that have been tried may all be alike. A prior that took the others to be so too, and
    was narrowed by β, would never let those be tried. Nor is any weight freer than under the
    weakest ridge, since the feel-good term would keep raising those of rare features.
    """
    posterior = pooled.hierarchy_of(likelihood, sums, coordinates, noise, _TURNS_FOR_SPREADS)
    is_bounded = kinds.effects_multiply(sums, noise) & (sums.total > 0)
    standout = jnp.where(_has_contexts(sums), _STANDOUT_WITH_CONTEXTS, _STANDOUT_WITHOUT)
    by_mean = jnp.where(is_bounded, (standout * sums.mean_reward) ** 2 / noise, jnp.inf)
    variances = posterior.prior_variance.at[1:, :-1].multiply(_WIDENING)
    variances = variances.at[1:, -1].max(jnp.minimum(by_mean, 1 / ridge.RIDGE_SHARE))
    variances = variances.at[1:, :-1].min(_WIDEST / coordinates.company[:-1])
    return pooled.penalty_of(
        likelihood.penalty(sums), coordinates, posterior._replace(prior_variance=variances)
    )


def _has_contexts(sums: Statistics) -> Bool[Array, ""]:
    return (sums.columns.low < sums.columns.high).any()


def _first_penalty(statistics: Statistics) -> Penalty:
    """The weak ridge, in the form that pooling gives."""
    weak = ridge.automatic(statistics)
    shared = Shared(weak.centre, None) if len(statistics.gram) > 1 else None
    return weak._replace(
        ridge=jnp.broadcast_to(weak.matrices, statistics.gram.shape), shared=shared
    )


def _coordinates_of(sums: Statistics) -> Coordinates:
    """Briefed sums no longer show which features are indicators, but the offers do."""
    columns = sums.columns
    is_binary = (columns.squares == columns.nonzero) & (columns.low >= 0) & (columns.high <= 1)
    is_indicator = is_binary & ~columns.intercept
    has_any = (is_indicator & (columns.nonzero > 0)).any()
    return pooled.coordinates_of(sums)._replace(is_indicator=is_indicator & has_any)


def _with_row(timeline: Timeline, period: Array | int, row: Row) -> Timeline:
    terms = row.weight, row.weight * row.reward, row.weight * row.played
    pairs = zip(timeline, terms, strict=True)
    return Timeline(*(sums.at[row.block, period, 0].add(term) for sums, term in pairs))


def _with_doubts(sums: Statistics, constant: Array, doubts: Array) -> Statistics:
    """What sums tell of weights whose level differs from theirs by this variance over the noise."""
    features, totals = sums.gram @ constant, sums.moment @ constant
    lost = doubts / (1 + doubts * (features @ constant))
    return sums._replace(
        gram=sums.gram - lost[:, None, None] * features[:, :, None] * features[:, None],
        moment=sums.moment - (lost * totals)[:, None] * features,
        squares=sums.squares - lost @ totals**2,
    )

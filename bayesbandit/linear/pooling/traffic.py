"""Answers about the present and the top slot, from rounds of any time and slot.

The effects of time and slot are learnt first. The arms are then pooled on sums from which those
have been taken out, and the doubt about the effects is added to the draws.
"""

from typing import NamedTuple, Self

import numpy as np

from bayesbandit.core.predictor import Predictor
from bayesbandit.core.protocols import Offer
from bayesbandit.linear import kinds
from bayesbandit.linear.pooling import outages, rewards
from bayesbandit.linear.pooling.rewards import Rewards
from bayesbandit.linear.pooling.sums import Sums
from bayesbandit.linear.ratios import ratio
from bayesbandit.linear.traffic import effects
from bayesbandit.linear.traffic.effects import Effects, Past
from bayesbandit.linear.traffic.timeline import Briefing, Timeline

_MOST_TURNS = 10
_FEWEST_MISSES = 0.02  # as a share, in the mean rate from which odds are worked out
_TOLERANCE = 0.1  # of the offsets, in standard errors of a cell


class Present(NamedTuple):
    """The rounds, and what has been learnt of the effects that they met.

    Attributes:
        rewards: Their sums, and their kind.
        past: The same rounds by period and slot.
        effects: None if they all share one period and one slot.
        played: Each arm's rounds, with those of outages.
    """

    rewards: Rewards
    past: Past
    effects: Effects | None
    played: np.ndarray

    @classmethod
    def of(cls, rewards: Rewards, past: Past) -> Self:
        rounds = past.timeline.rounds
        if (rounds[0].size <= 1 and not np.any(past.known)) or rewards.sums.magnitude.sum() <= 0:
            return cls(rewards, past, None, rounds.sum((1, 2)))
        rewards, past = _without_outages(rewards, past)
        offsets = np.zeros(rounds.shape)
        information = past.timeline.rounds / rewards.left.variance
        if past.multiplies:
            information *= (rewards.sums.total / rewards.sums.rounds) ** 2
        for _ in range(_MOST_TURNS):
            found = effects.turn(past, offsets)
            change = information * past.factors(offsets) * (found.offsets - offsets) ** 2
            offsets = found.offsets
            if change.sum((0, 2)).max() < _TOLERANCE**2:
                break
        return cls(rewards, past, found, rounds.sum((1, 2)))

    @property
    def offsets(self) -> np.ndarray:
        if self.effects is None:
            return np.zeros(self.past.timeline.rounds.shape)
        return self.effects.offsets

    def sums(self) -> Sums:
        """The sums as if all their rounds had been played now, in the top slot."""
        if self.effects is None:
            return self.rewards.sums
        past, sums = self.past, self.rewards.sums
        if not past.multiplies:
            return past.present(sums, self.offsets)
        factors = past.factors(self.offsets)
        if self.rewards.are_clicks:
            factors = _on_the_odds(past.timeline, factors)
        return _by_segment(self.rewards, past.timeline.scaled(sums, factors))

    def briefing(self) -> Briefing:
        sums = self.sums()
        doubts = np.zeros(len(sums.gram))
        if self.effects is not None:
            doubts = self.past.in_rewards(self.effects.doubts, self.offsets)
        return Briefing(sums, doubts, self.rewards.with_sums(sums).left.variance)

    def predictor(self, draws: int, generator: np.random.Generator) -> Predictor:
        still = rewards.predictor(self.rewards.with_sums(self.sums()), draws, generator)
        return self._less(still, 0.0, generator)

    def corrected(self, still: Predictor, generator: np.random.Generator) -> Predictor:
        """For a model that took all these rounds as alike: each arm less its mean offset."""
        past, offsets = self.past, self.offsets
        trials = (past.timeline.rounds * past.factors(offsets)).sum((1, 2))
        logs = np.log((trials + 1) / (self.played + 1))
        means = logs if past.multiplies else past.timeline.mean_by_arm(offsets)
        if self.effects is not None:
            means = np.where(self.effects.shares > 0, means, self.effects.shares @ means)
        return self._less(still, means[:, None], generator)

    def _less(
        self, still: Predictor, means: np.ndarray | float, generator: np.random.Generator
    ) -> Predictor:
        found = self.effects
        if found is None:
            return still
        seed = generator.integers(2**63)
        errors: dict[int, np.ndarray] = {}

        def predictor(offers: Offer) -> np.ndarray:
            draws = still(offers)
            _, arms, count = draws.shape
            if count not in errors:
                errors[count] = means + self._tamed(found.draws(count, np.random.default_rng(seed)))
            offsets = errors[count][:arms]
            if not self.past.multiplies:
                return draws - offsets
            factors = np.exp(-offsets)
            if self.rewards.are_clicks:  # on the odds, so that a rate stays below 1
                factors = factors ** (1 / (1 - draws.mean(-1, keepdims=True)).clip(0.2))
                return draws * factors / (1 - draws + draws * factors)
            return draws * factors

        return predictor

    def _tamed(self, errors: np.ndarray) -> np.ndarray:
        """A log-normal factor's far tail would decide the means, so large ones grow as a line."""
        return np.arcsinh(errors) if self.past.multiplies else errors


def _without_outages(rewards: Rewards, past: Past) -> tuple[Rewards, Past]:
    is_dead = outages.dead_periods(past)
    if not is_dead.any():
        return rewards, past
    timeline = past.timeline
    is_live = np.broadcast_to(~is_dead[:, None], timeline.rounds.shape)
    rewards = rewards.with_sums(_by_segment(rewards, timeline.scaled(rewards.sums, 1.0 * is_live)))
    rewards = rewards._replace(
        are_skewed=bool(kinds.are_skewed(rewards.sums, rewards.left.variance))
    )
    places = np.where(is_dead, -1, np.arange(len(is_dead)))
    return rewards, past._replace(
        sums=rewards.sums,
        timeline=timeline.regrouped(places, len(places)),
        multiplies=kinds.effects_multiply(rewards.sums, rewards.left.variance) | np.any(past.known),
        open_periods=tuple({*past.open_periods, *outages.edges(is_dead)}),
    )


def _on_the_odds(timeline: Timeline, factors: np.ndarray) -> np.ndarray:
    """Factors that change only the number of a cell's misses, so that its rate stays below 1."""
    clicks, rounds = timeline.totals, timeline.rounds
    rate = min(clicks.sum() / (rounds * factors).sum(), 1 - _FEWEST_MISSES)
    of_odds = factors * (1 - rate) / np.maximum(1 - rate * factors, _FEWEST_MISSES)
    return ratio(clicks + (rounds - clicks) * of_odds, rounds)


def _by_segment(raw: Rewards, scaled: Sums) -> Sums:
    """Scaled sums in which segments exclude each other again, and each has its own trials."""
    sums, design, cells = raw.sums, raw.design, raw.cells
    if not design.constant.any():
        return scaled
    features = scaled.gram @ design.constant
    paid = sums.nonzero @ design.cells
    trials = np.where(cells.rounds > 0, np.maximum(features @ design.cells, paid), 0)
    usual = ratio(trials.sum(1), cells.rounds.sum(1))[:, None, None]
    gram = cells.gram(trials) + usual * (sums.gram - cells.gram(cells.rounds))

    # The other features' means have moved too, which the moments must make up for.
    moved = ratio(features - cells.moment(features @ design.cells), trials.sum(1)[:, None])

    def moment(values: np.ndarray) -> np.ndarray:
        return values - (values @ design.constant)[:, None] * moved

    return sums._replace(
        gram=gram,
        rounds=trials.sum(),
        moment=moment(sums.moment),
        second_moment=moment(sums.second_moment),
        nonzero=moment(sums.nonzero),
    )

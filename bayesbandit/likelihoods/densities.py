"""Whole densities of rewards, and draws from them, in NumPy.

Play needs a log likelihood only up to a term that does not depend on the score. Comparing two
models needs all of it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from bayesbandit.core.blocks import take
from bayesbandit.core.observations import Rows
from bayesbandit.core.outcomes import ByDrawAndRound, Outcomes, Places, SiteDraws

PartScores = Float[np.ndarray, "parts draws rounds"]
"""a·θ for each part of a likelihood."""

_DRAWS_TO_FIT = 32
_ROUNDS_TO_FIT = 10_000
_LEAST_VARIANCE = 1e-24  # beside the mean square
_LEAST_EXCESS = 1e-6  # of a count's variance over its mean; less is Poisson's
_GREATEST_COUNT = 1e12


class Fitted(NamedTuple):
    """Some past rounds, with their scores under a few posterior draws."""

    scores: PartScores
    rewards: np.ndarray
    weights: np.ndarray

    def mean(self, values: ByDrawAndRound) -> float:
        """The mean over draws and rounds, or 1 without rounds."""
        return float(values.mean(0) @ self.weights / self.weights.sum()) if values.size else 1.0


class Density(NamedTuple):
    """The distribution of a reward, given its scores. The fields are those of `Outcomes`."""

    log_prob: Callable[[PartScores, np.ndarray], ByDrawAndRound]
    rewards: Callable[[PartScores, np.random.Generator], ByDrawAndRound] | None
    are_whole: bool = False


def outcomes_of(
    density_for: Callable[[Fitted], Density],
    scores: Callable[[SiteDraws, Rows], Any],
    posterior: SiteDraws,
    past: Rows,
) -> Outcomes:
    """Join a model's scores with a density, whose spread is fitted to the posterior's errors."""
    some = take(past, slice(None, None, len(past.rewards) // _ROUNDS_TO_FIT + 1))
    stride = len(next(iter(posterior.values()))) // _DRAWS_TO_FIT + 1
    typical = np.asarray(scores(take(posterior, slice(None, None, stride)), some))
    density = density_for(Fitted(typical, np.asarray(some.rewards), np.asarray(some.weights)))

    def log_likelihood(sites: SiteDraws, places: Places) -> ByDrawAndRound:
        rows: Any = take(past, places)
        return rows.weights * density.log_prob(np.asarray(scores(sites, rows)), rows.rewards)

    def rewards(sites: SiteDraws, places: Places, generator: Any) -> ByDrawAndRound:
        assert density.rewards is not None
        return density.rewards(np.asarray(scores(sites, take(past, places))), generator)

    return Outcomes(log_likelihood, density.rewards and rewards, density.are_whole)


def are_whole(rewards: np.ndarray) -> bool:
    return bool((rewards == rewards.round()).all())


def gaussian(fitted: Fitted) -> Density:
    """Gaussian noise of the size that the posterior leaves unexplained.

    A density cannot be compared with the probabilities that other likelihoods give to clicks,
    counts and zeros. So a whole number gets the probability of the rewards that round to it, and
    where no reward is negative a zero gets that of the negative ones too.
    """
    noise = _noise(fitted, fitted.rewards - fitted.scores[0])
    half = 0.5 * are_whole(fitted.rewards)
    has_floor = bool((fitted.rewards >= 0).all())

    def log_prob(scores: PartScores, rewards: np.ndarray) -> ByDrawAndRound:
        errors = (rewards - scores[0]) / noise
        is_floor = has_floor & (rewards == 0)
        values = _log_normal(errors) - np.log(noise)
        if half:
            nearer, farther = (special.log_ndtr(d / noise - abs(errors)) for d in (half, -half))
            values = nearer + np.log(-np.expm1(np.minimum(farther - nearer, -1e-300)))
        values[:, is_floor] = special.log_ndtr(errors[:, is_floor] + half / noise)
        return values

    return Density(log_prob, lambda scores, generator: generator.normal(scores[0], noise))


def clicks(fitted: Fitted) -> Density:
    """Bernoulli's, whose log odds are the first part's score."""

    def log_prob(scores: PartScores, rewards: np.ndarray) -> ByDrawAndRound:
        return rewards * scores[0] - np.logaddexp(0, scores[0])

    def rewards(scores: PartScores, generator: np.random.Generator) -> ByDrawAndRound:
        return generator.binomial(1, special.expit(scores[0]))

    return Density(log_prob, rewards, are_whole=True)


def counts(fitted: Fitted) -> Density:
    """The negative binomial whose variance is φ times its mean. At φ = 1 that is Poisson's."""

    def means_of(scores: PartScores) -> ByDrawAndRound:
        return np.exp(scores[0].clip(-np.log(_GREATEST_COUNT), np.log(_GREATEST_COUNT)))

    typical = means_of(fitted.scores).mean(0, keepdims=True)
    excess = max(fitted.mean((fitted.rewards - typical) ** 2 / typical) - 1, _LEAST_EXCESS)

    def log_prob(scores: PartScores, rewards: np.ndarray) -> ByDrawAndRound:
        shape = means_of(scores) / excess
        ways = -special.betaln(shape, rewards + 1) - np.log(shape + rewards)
        return ways + rewards * np.log(excess) - (shape + rewards) * np.log1p(excess)

    def rewards(scores: PartScores, generator: np.random.Generator) -> ByDrawAndRound:
        return generator.poisson(generator.gamma(means_of(scores) / excess, excess))

    return Density(log_prob, rewards, are_whole=True)


def revenue(fitted: Fitted, unit: float) -> Density:
    """A click, times an amount whose logarithm in this unit is Gaussian."""
    paid = Fitted(*(values[..., fitted.rewards > 0] for values in fitted))
    noise = _noise(paid, np.log(paid.rewards / unit) - paid.scores[1]) if paid.rewards.size else 1
    chance: Any = clicks(fitted)

    def log_prob(scores: PartScores, rewards: np.ndarray) -> ByDrawAndRound:
        amounts = np.where(rewards > 0, rewards, unit)
        errors = (np.log(amounts / unit) - scores[1]) / noise
        of_amounts = _log_normal(errors) - np.log(noise * amounts)
        return chance.log_prob(scores, rewards > 0) + np.where(rewards > 0, of_amounts, 0)

    def rewards(scores: PartScores, generator: np.random.Generator) -> ByDrawAndRound:
        return chance.rewards(scores, generator) * unit * generator.lognormal(scores[1], noise)

    return Density(log_prob, rewards)


def _noise(fitted: Fitted, errors: ByDrawAndRound) -> float:
    least = _LEAST_VARIANCE * max(fitted.mean(fitted.rewards[None] ** 2), _LEAST_VARIANCE)
    return max(fitted.mean(errors**2), least) ** 0.5


def _log_normal(errors: np.ndarray) -> np.ndarray:
    return -(errors**2 + np.log(2 * np.pi)) / 2

"""Whether played draws could have come from their rounds' posteriors, judged by ranks.

If they did, a draw's rank among fresh draws of its own round is uniform, whatever the shape of the
posterior and however it moves. There are two independent sets of fresh draws, so that the ranks of
one among the other show what a sound sampler would score.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin
from scipy import special

from bayesbandit.analysis import arviz
from bayesbandit.core.draws import REFERENCE_DRAWS, Choices, LabelledSites

# A departure counts if it is beyond chance and also beyond these limits, within which it is slight.
MOST_DISTANCE = 0.25  # a shift by 0.45 standard deviations
MOST_ARM_GAP = 0.2
LEAST_FRESHNESS = 0.35
FRESHNESS_LAG = 16

_CHANCE = 0.005  # of a false alarm from each kind of check, in all the windows of a play
# Chains that step now and then lag a little, and among many coordinates chance adds the rest.
_SLIGHT_DISTANCE = 0.1
_LEAST_SHARE_VARIANCE = 0.01
_LEAST_EFFECTIVE_DRAWS = 3
_MANY_CHAINS = 8  # their turns come round too late for an effective sample size to notice
_UNLIKELY = 0.05
_MOST_ASTRAY = 0.25  # the share of a window's choices that may be of arms so unlikely
_WIDEST = 100  # ranks cannot tell greater ratios of variances apart
_MOST_WEIGHTS = 1024  # whose offsets are kept


class Ranks(NamedTuple):
    """By round. A rank is −1 below all the fresh draws, and 1 above them all.

    Attributes:
        played: The played draw's rank in each coordinate of θ.
        fresh: The same for one draw of each fresh set, among the other set.
        variances: The mean squared rank of the fresh draws in each coordinate.
        spread: The played draw's mean squared rank, less that of the fresh draws.
        chosen: 1 for the arm that the played draw picked.
        shares: The share of the fresh draws that picked each arm.
        chains: The number of the chain that was played.
        offset: The played draw less the mean of the fresh draws, in each weight.
        posterior_variance: Each weight's variance, by the fresh draws; 0 if it is certain.
        centre_variance: The Monte Carlo variance of their mean, by the gap between the two sets.
    """

    played: np.ndarray
    fresh: np.ndarray
    variances: np.ndarray
    spread: np.ndarray
    chosen: np.ndarray
    shares: np.ndarray
    chains: np.ndarray
    offset: np.ndarray
    posterior_variance: np.ndarray
    centre_variance: np.ndarray


class Measures(NamedTuple):
    """How a window's draws differ from the fresh ones.

    Attributes:
        r_hat: Between the played ranks and those of the two fresh sets, for the worst coordinate.
        distance: The size of the mean rank, for the worst coordinate.
        arm_gap: The greatest difference in an arm's share of the choices.
        variance_ratio: The ratio of variances that would give this spread to a Gaussian.
        freshness: The mean squared difference of ranks some rounds apart, over independent draws'.
    """

    r_hat: float
    distance: float
    arm_gap: float
    variance_ratio: float
    freshness: float


def among(played: Choices, first: Choices, second: Choices, arms: int) -> Ranks:
    """Rank the choices of some rounds among those of the two sets, which have an axis of draws."""
    rounds = len(played.arms)
    own = _judged(played).reshape(rounds, 1, -1)
    one, other = (_judged(each).reshape(rounds, REFERENCE_DRAWS, -1) for each in (first, second))
    own_ranks = np.concatenate([_ranks(own, one), _ranks(own, other)], axis=1)
    fresh_ranks = np.stack([_ranks(one, other), _ranks(other, one)], axis=1)
    variances = (fresh_ranks**2).mean((1, 2))
    own_arms, fresh_arms = played.arms, np.concatenate([first.arms, second.arms], axis=1)
    if own_arms.ndim > 1:  # no arm of the ball is played twice, so the nearest axis stands for it
        own_arms, fresh_arms = own_arms.argmax(-1), fresh_arms.argmax(-1)
    return Ranks(
        played=own_ranks.mean(1),
        fresh=fresh_ranks[:, :, 0],
        variances=variances,
        spread=(own_ranks**2).mean((1, 2)) - variances.mean(1),
        chosen=(own_arms[:, None] == np.arange(arms)).astype(float),
        shares=(fresh_arms[..., None] == np.arange(arms)).mean(1),
        chains=played.info.get("chain_number", np.zeros(rounds, int)),
        **_offsets(played, first, second),
    )


def _offsets(played: Choices, first: Choices, second: Choices) -> dict[str, np.ndarray]:
    one, other = _weights(first, axes=2), _weights(second, axes=2)
    fresh = np.concatenate([one, other], axis=1)
    centre, variance = fresh.mean(1), fresh.var(1)
    centre_variance = (one.mean(1) - other.mean(1)) ** 2 / 4
    varies = arviz.varies(centre, np.sqrt(variance))
    return {
        "offset": _weights(played, axes=1) - centre,
        "posterior_variance": np.where(varies, variance + centre_variance, 0),
        "centre_variance": centre_variance,
    }


def _weights(choices: Choices, axes: int) -> np.ndarray:
    """θ, or else all the sites, flat after so many axes. Of very many, evenly spaced ones.

    Scores would not do: new offers make those of a chain that stands still look independent.
    """
    sites = [choices.sites["theta"]] if _has_theta(choices) else choices.sites.values()
    flat = np.concatenate([np.reshape(site, (*site.shape[:axes], -1)) for site in sites], -1)
    count = flat.shape[-1]
    return flat[..., np.linspace(0, count - 1, min(count, _MOST_WEIGHTS), dtype=int)].astype(float)


def _has_theta(choices: Choices) -> bool:
    """Whether the draws hold weights that score by a·θ, and no regression's site of that name."""
    sites = choices.sites
    return "theta" in sites and not (isinstance(sites, LabelledSites) and "theta" in sites.dims)


def _judged(choices: Choices) -> np.ndarray:
    """θ, or else the arms' scores: a network's weights can differ where its function does not."""
    if _has_theta(choices):
        return np.asarray(choices.sites["theta"])
    return np.nan_to_num(choices.scores, neginf=0)


def _ranks(draws: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Both are (rounds, draws, coordinates)."""
    total = sum(np.sign(draws - others[:, [index]]) for index in range(REFERENCE_DRAWS))
    return np.asarray(total) / REFERENCE_DRAWS


def measures(ranks: Ranks) -> Measures:
    chains = np.concatenate([ranks.played[None], ranks.fresh.swapaxes(0, 1)])
    # Among chains that take turns, one of two lags in a row compares different ones.
    lags = FRESHNESS_LAG, FRESHNESS_LAG + 1
    apart = max(((ranks.played[lag:] - ranks.played[:-lag]) ** 2).mean() for lag in lags)
    with np.errstate(all="ignore"):  # a coordinate that is certain has no variance
        r_hat = np.nan_to_num(split_gelman_rubin(chains), nan=1).max()
        freshness = apart / (2 * ranks.variances.mean())
    return Measures(
        r_hat=float(r_hat),
        distance=float(np.abs(ranks.played.mean(0)).max()),
        arm_gap=float(np.abs((ranks.chosen - ranks.shares).mean(0)).max()),
        variance_ratio=_variance_ratio(ranks.spread.mean()),
        freshness=float(freshness),
    )


def _variance_ratio(spread: float) -> float:
    """A draw from N(0, v) has a mean squared rank of (2/π)·asin(v/(1 + v)) under N(0, 1)."""
    mean_square = 1 / 3 + spread / (1 - 1 / REFERENCE_DRAWS)
    share = np.sin(np.pi / 2 * np.clip(mean_square, 0, 1))
    return float(share / max(1 - share, 1 / _WIDEST))


def is_misplaced(ranks: Ranks, windows: int) -> bool:
    """Whether some coordinate keeps to one side of the fresh draws."""
    far = np.abs(ranks.played.mean(0)) > MOST_DISTANCE
    variances = ranks.variances.mean(0)
    certain = _beyond_chance(ranks.played, ranks.chains, variances, windows, _SLIGHT_DISTANCE)
    return bool((far & certain).any())


def misplays_arms(ranks: Ranks, windows: int) -> bool:
    """Whether an arm's share of the choices is wrong, or many went where no fresh draw did.

    The second catches a chain that is stuck for part of a window, whose shares are too uncertain.
    """
    gaps = ranks.chosen - ranks.shares
    variances = np.maximum((ranks.shares * (1 - ranks.shares)).mean(0), _LEAST_SHARE_VARIANCE)
    certain = _beyond_chance(gaps, ranks.chains, variances, windows)
    wrong = certain & (np.abs(gaps.mean(0)) > MOST_ARM_GAP)

    # Good and Turing's estimate of the chance of an arm that no fresh draw picked.
    lone_share = 1 / (2 * REFERENCE_DRAWS)
    chance_of_unseen = lone_share * (ranks.shares == lone_share).sum(1)
    unseen = (ranks.chosen * ranks.shares).sum(1) == 0
    astray = unseen & (chance_of_unseen < _UNLIKELY)
    return bool(wrong.any() or astray.mean() > _MOST_ASTRAY)


def is_misshapen(ranks: Ranks, windows: int, limit: float) -> bool:
    """Whether the draws are spread too widely or too narrowly."""
    (certain,) = _beyond_chance(ranks.spread[:, None], ranks.chains, 0.0, windows)
    return bool(certain) and is_off(_variance_ratio(ranks.spread.mean()), limit)


def is_off(variance_ratio: float, limit: float) -> bool:
    return not 1 / limit <= variance_ratio <= limit


def effective_draws(series: np.ndarray) -> np.ndarray:
    """The effective sample size of each column, which is at most the number of rows."""
    rounds = len(series)
    with np.errstate(all="ignore"):
        worth = np.nan_to_num(effective_sample_size(series[None]), nan=rounds)
    return np.clip(np.where(worth > 0, worth, rounds), _LEAST_EFFECTIVE_DRAWS, rounds)


def _beyond_chance(
    series: np.ndarray,
    chains: np.ndarray,
    least_variance: np.ndarray | float,
    windows: int,
    allowed: float = 0.0,
) -> np.ndarray:
    """Whether each column's |mean| exceeds `allowed`, by Student's test on its effective draws."""
    _, columns = series.shape
    worth = effective_draws(series)
    error = np.sqrt(np.maximum(series.var(0), least_variance) / worth)
    by_chain = pd.DataFrame(series).groupby(chains).mean()
    if len(by_chain) >= _MANY_CHAINS:
        error = np.maximum(error, by_chain.sem().to_numpy())
    limit = -special.stdtrit(worth - 1, _CHANCE / (2 * columns * windows))
    return np.abs(series.mean(0)) > allowed + limit * error

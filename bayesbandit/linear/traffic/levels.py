"""Items that share one weight vector, and each have a level of their own.

    mean reward = ((x, 1) ⊗ (v, 1))·θ + levelₖ,    levelₖ ~ N(0, spread²)

The spread is an upper quantile of its posterior on a grid. A few items always fit a line, so the
likeliest spread would be zero, and no other item would be tried. It runs in NumPy, for a briefing.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from bayesbandit.linear.ridge import RIDGE_SHARE
from bayesbandit.linear.traffic.timeline import Briefing

# Each spread beside the noise's standard deviation, and its prior odds.
_SPREADS = {0.0: 0.2, 0.01: 0.1, 0.025: 0.2, 0.06: 0.5, 0.15: 1.0, 0.4: 1.0, 1.0: 0.7, 2.5: 0.3}
_QUANTILE = 0.75
_RIDGE = RIDGE_SHARE / 4


class Levels(NamedTuple):
    """The posterior of the items' levels. Zeros stand for an item of which nothing is known.

    Attributes:
        means: Each one's mean.
        narrowings: By how much each one's variance is less than `variance`.
        variance: That of a new item's level.
    """

    means: Any
    narrowings: Any
    variance: Any


def for_one_weight_vector(briefing: Briefing, values: np.ndarray, tried: np.ndarray) -> Briefing:
    """From sums over (x, 1) for the `tried` among items with these features v, to sums of products.

    The rewards in those are less the items' levels, which the result holds for all the items.
    """
    sums, noise = briefing.sums, briefing.noise
    of_all = np.pad(values, ((0, 0), (0, 1)), constant_values=1)
    factors = of_all[tried]
    rounds, totals = sums.gram[:, -1, -1], sums.moment[:, -1]
    features = (sums.gram[:, -1, :, None] * factors[:, None]).reshape(len(tried), -1)
    gram = np.tensordot(sums.gram, factors[:, :, None] * factors[:, None], (0, 0))
    gram = gram.swapaxes(1, 2).reshape(features.shape[1], -1)

    def of_products(by_item: np.ndarray) -> np.ndarray:
        return (by_item.T @ factors).reshape(1, -1)

    mean = totals.sum() / rounds.sum()
    sizes = np.diag(gram) / rounds.sum()
    ridge = np.diag(_RIDGE * np.where(sizes > 0, sizes, 1) * np.count_nonzero(sizes))
    moment, centred = of_products(sums.moment)[0] - mean * gram[-1], totals - mean * rounds

    def fitted(spread: float) -> tuple[float, np.ndarray, np.ndarray, Any]:
        """The log evidence, each level's variance given θ, θ, and a factor of its precision."""
        prior = spread**2 + briefing.doubts / noise
        kept = prior / (1 + prior * rounds)
        factor = cho_factor(gram + ridge - features.T @ (kept[:, None] * features))
        shift = moment - (kept * centred) @ features
        theta = cho_solve(factor, shift)
        explained = (theta @ shift + kept @ centred**2) / noise
        volume = 2 * np.log(np.diag(factor[0])).sum() + np.log1p(prior * rounds).sum()
        return (explained - volume) / 2, kept, theta, factor

    chances = softmax([fitted(spread)[0] + np.log(odds) for spread, odds in _SPREADS.items()])
    spread = list(_SPREADS)[np.searchsorted(chances.cumsum(), _QUANTILE)]
    _, kept, theta, factor = fitted(spread)
    means = kept * (centred - features @ theta)

    # The policy takes the levels as known, so they also carry the doubt about θ that it misses.
    context = sums.gram[:, -1].sum(0) / rounds.sum()
    typical = (context[:, None] * of_all[:, None]).reshape(len(values), -1)
    typical[tried] = features * ((1 - kept * rounds) / rounds)[:, None]
    known = cho_solve(cho_factor(gram + ridge), typical.T)
    missed = np.vecdot(typical, (cho_solve(factor, typical.T) - known).T).clip(0)
    levels = Levels(np.zeros(len(values)), -noise * missed, noise * spread**2)
    levels.means[tried] = means
    levels.narrowings[tried] += noise * (spread**2 - kept)

    vectors = {name: of_products(getattr(sums, name)) for name in ("second_moment", "nonzero")}
    sums = sums._replace(
        gram=gram[None],
        moment=of_products(sums.moment) - means @ features,
        squares=sums.squares + means @ (rounds * means - 2 * totals),
        total=sums.total - means @ rounds,
        sizes=np.diag(gram)[None],
        magnitude=sums.magnitude.sum(keepdims=True),
        **vectors,
    )
    return Briefing(sums, np.zeros(1), noise, levels)

"""Revenue as a chance of any reward, times a positive amount.

Most of its noise is in whether a round pays, and a run of zeros says more about that than its
variance suggests. So the two are judged apart.
"""

import numpy as np

from bayesbandit.linear.pooling.cells import Cells
from bayesbandit.linear.pooling.design import Design
from bayesbandit.linear.pooling.events import Events, LogLink
from bayesbandit.linear.pooling.sums import Sums
from bayesbandit.linear.ratios import ratio

_PRIOR_PURCHASES = 2.0  # for which amounts are taken to be exponential
_MOST_OVER_OWN = 5.0


def as_clicks(sums: Sums, design: Design) -> Sums:
    """The sums of whether each round paid."""
    paid = float(np.sum(sums.nonzero @ design.constant))
    return sums._replace(moment=sums.nonzero, second_moment=sums.nonzero, total=paid, squares=paid)


def per_revenue(sums: Sums, design: Design) -> Events:
    """The likelihood of gamma amounts, whose a·θ is minus the logarithm of the mean amount.

    It is that of purchases as events, with the revenue in place of the number of rounds.
    """
    revenue, paid = Cells.of(sums, design), Cells.of(as_clicks(sums, design), design)
    totals, purchases = revenue.totals.sum(1), paid.totals.sum(1)
    per_round = ratio(totals, revenue.rounds.sum(1))[:, None, None]
    within = sums.gram - revenue.gram(revenue.rounds)
    of_revenue = ratio(purchases, totals)[:, None] * (sums.moment - revenue.moment(revenue.totals))

    cells = paid._replace(rounds=revenue.totals)
    swapped = sums._replace(
        gram=cells.gram(cells.rounds) + per_round * within, moment=sums.nonzero - of_revenue
    )
    return Events.of(LogLink(), swapped, cells, dispersion=_variation(revenue, paid.totals))


def _variation(revenue: Cells, purchases: np.ndarray) -> np.ndarray:
    """An amount's variance over its squared mean, by block, from the pairs of amounts in each cell.

    Blocks share one estimate, since large amounts are rare. But one huge sale must not make the
    other blocks' amounts count for nothing, so theirs stays within a factor of their own.
    """
    totals = revenue.totals
    by_arm = ratio(totals.sum(1), purchases.sum(1))
    by_segment = ratio(totals.sum(0), by_arm @ purchases)
    weights = ratio(purchases > 1, purchases * np.outer(by_arm, by_segment) ** 2)
    products = np.sum(weights * (totals**2 - revenue.squares), axis=1)
    squares = np.sum(weights * (purchases - 1) * revenue.squares, axis=1)

    def estimate(squares: np.ndarray, products: np.ndarray) -> np.ndarray:
        spread = np.maximum(squares - products, 0)
        return (spread + _PRIOR_PURCHASES) / (products + _PRIOR_PURCHASES)

    shared = estimate(squares.sum(), products.sum())
    return np.minimum(shared, _MOST_OVER_OWN * estimate(squares, products))

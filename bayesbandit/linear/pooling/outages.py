"""Stretches of time in which no reward was recorded, because tracking was broken.

The base rate is then zero, and its logarithm is out of a random walk's reach. So a stretch is
either dead or not, whichever is far likelier. Its rounds tell nothing of the arms.
"""

import numpy as np
from scipy import ndimage

from bayesbandit.linear.traffic import effects
from bayesbandit.linear.traffic.effects import Past

# These are about the clicks that a stretch should have had, and so the log odds against chance.
_EVIDENCE = 12.0
_OF_OTHER_ARMS = 3.0  # or it may be that the one arm in play has stopped paying


def dead_periods(past: Past) -> np.ndarray:
    """Marks them."""
    timeline = past.timeline
    stretches, count = ndimage.label(~timeline.totals.any((0, 2)))
    if not count:
        return stretches > 0
    none = np.zeros(timeline.rounds.shape)
    fit = effects.regression(past, none)
    lacking = (timeline.rounds * past.factors(none) * fit.means**2).sum(2) / fit.noises[:, None]
    by_stretch = lacking @ (stretches[:, None] == np.arange(1, count + 1))
    in_all = by_stretch.sum(0)
    is_shared = (in_all - by_stretch.max(0) > _OF_OTHER_ARMS) | (len(lacking) == 1)
    return np.append(False, (in_all > _EVIDENCE) & is_shared)[stretches]


def edges(is_dead: np.ndarray) -> list[int]:
    """The periods next to dead ones, which may have been dead in part."""
    return np.flatnonzero(ndimage.binary_dilation(is_dead) & ~is_dead).tolist()

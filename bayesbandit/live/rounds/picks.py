"""Choices from a bank of draws, and their exact chances.

A draw is picked evenly, and its best arm is played, with ties broken evenly. `scores` hold only
the arms on offer: (arms,) for one draw, or (draws, arms) for the bank.
"""

import math
from collections.abc import Callable

import numpy as np

from bayesbandit.core.checks import InputError, SamplerError

Uniform = Callable[[], float]

_TIE = 1e-13  # as in `Offer.best_arm`
_FEW_ARMS = 32
_LARGEST = 1e300  # infinite scores tie, and nothing can be subtracted from them


def best(scores: np.ndarray, uniform: Uniform) -> int:
    if len(scores) <= _FEW_ARMS:  # the usual case, without NumPy
        values = scores.tolist()
        *others, top = sorted(values)
        if math.isfinite(sum(values)) and others and others[-1] < top - _TIE * abs(top):
            return values.index(top)
    arm = int(scores.argmax())
    top = float(scores[arm])
    if not abs(top) < _LARGEST:
        return best(_finite(scores) / 2, uniform)
    tied = scores >= top - _TIE * abs(top)
    count = np.count_nonzero(tied)
    return arm if count == 1 else int(np.flatnonzero(tied)[int(uniform() * count)])


def chances(scores: np.ndarray) -> np.ndarray:
    """The chance of each arm."""
    by_arm = _finite(np.ascontiguousarray(scores.T))  # NumPy is slow along a short axis
    tops = by_arm.max(0)
    tied = by_arm >= tops - _TIE * np.abs(tops)
    return np.minimum(tied @ (1 / tied.sum(0)) / len(scores), 1)


def ranking(scores: np.ndarray, n: int, uniform: Uniform) -> list[int]:
    """The best `n` arms, best first."""
    scores = _finite(scores)
    order = np.argsort(-scores)
    ordered = scores[order]
    is_worse = ordered[1:] < ordered[:-1] - _TIE * np.abs(ordered[:-1])
    tiers = np.concatenate([[0], np.cumsum(is_worse)])
    contenders = np.count_nonzero(tiers <= tiers[n - 1])
    lots = np.array([uniform() for _ in range(contenders)])
    return order[np.lexsort((lots, tiers[:contenders]))[:n]].tolist()


def ranking_chances(scores: np.ndarray, ranked: list[int], floor: float) -> list[float]:
    """The chance of each ranked arm at its position.

    In a draw where it ties with k − 1 others below m better ones, it is at each of the positions
    m + 1 to m + k with chance 1/k.
    """
    scores = _finite(scores)
    by_draws = 1 - uniform_share(floor, scores.shape[1])
    found = []
    for place, arm in enumerate(ranked):
        own = scores[:, arm, None]
        slack = _TIE * np.abs(own)
        better = (scores > own + slack).sum(1)
        no_worse = (scores >= own - slack).sum(1)
        can_be_here = (better <= place) & (place < no_worse)
        found.append(min(floor + by_draws * float(np.mean(can_be_here / (no_worse - better))), 1.0))
    return found


def uniform_share(floor: float, arms: int) -> float:
    """The share of rounds in which a floor has these arms ordered at random, and not by a draw."""
    if floor * arms > 1 + _TIE:
        raise InputError(
            f"a floor of {floor:g} for each of {arms:,} arms adds up to more than 1; lower it to "
            f"at most {1 / arms:.3g}, or offer fewer arms"
        )
    return min(floor * arms, 1.0)


def with_floor(chances: np.ndarray, on_offer: np.ndarray, floor: float) -> np.ndarray:
    """The chances once those rounds are mixed in. The arms lie along the last axis."""
    counts = on_offer.sum(-1, keepdims=True)
    uniform_share(floor, int(counts.max()))
    return np.maximum(1 - floor * counts, 0) * chances + floor * on_offer


def _finite(scores: np.ndarray) -> np.ndarray:
    if np.isnan(scores).any():
        raise SamplerError("the policy's scores are NaN")
    return scores.clip(-_LARGEST, _LARGEST)

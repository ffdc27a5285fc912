"""The kind of the rewards, which their sums tell. Play and `predict` both go by it.

| Kind | The rewards so far | Time, slots and delays |
|---|---|---|
| Clicks | are all 0 or 1 | multiply the mean |
| Revenue | are never negative, with noise that is large beside their mean | multiply the mean |
| Any number | are neither | add to the mean |

The functions take `Statistics` or `Sums`, in JAX or in NumPy.
"""

from typing import Any

_SKEWED = 0.5  # the noise variance over the squared mean, from which the floor of zero matters
_TOTAL = 10  # from this weight on a reward is taken for a rate, even if it was rounded
_WHOLE = 0.005
_ROUNDING = 1e-9


def are_clicks(sums: Any) -> Any:
    """Whether every reward was 0 or 1, which makes Σr² equal Σr."""
    slack = _ROUNDING * sums.total
    return (abs(sums.squares - sums.total) <= slack) & (slack <= sums.rounds)


def are_never_negative(sums: Any) -> Any:
    return abs(sums.magnitude.sum() - sums.total) <= _ROUNDING * sums.total


def are_skewed(sums: Any, noise: Any) -> Any:
    """Whether they are revenue, or else clicks that are not common, given the noise variance."""
    return are_never_negative(sums) & (noise * sums.rounds**2 > _SKEWED * sums.total**2)


def effects_multiply(sums: Any, noise: Any) -> Any:
    return are_clicks(sums) | are_skewed(sums, noise)


def is_rate(rewards: Any, weights: Any) -> Any:
    """Whether a row can stand for clicks: as one, or as the share of them in a total of rounds."""
    clicks = rewards * weights
    is_total = (weights >= _TOTAL) | (abs(clicks - clicks.round()) < _WHOLE)
    return (
        (rewards == 0) | (rewards == 1) | ((rewards > 0) & (rewards < 1) & is_total & (weights > 1))
    )

"""Where to measure each feature from, so that its origin does not matter to a policy.

An automatic ridge follows a feature's size. A Unix time is huge beside its spread, so that ridge
would hold its weight at zero, and the sums of its squares would lose its digits.
"""

import numpy as np

# An origin is chosen from so many rounds.
FEWEST_ROUNDS = 16
MOST_ROUNDS = 4096

_FAR = 4.0  # standard deviations from zero
_DECILES_APART = 2.56  # standard deviations between the first and the last decile of a Gaussian
_FAR_IF_CONSTANT = 100.0  # as a year is, or the Unix time of a day


def origin_of(contexts: np.ndarray, has_intercept: bool = True) -> np.ndarray:
    """The median of each feature that lies far from zero, and zero for the others.

    Without an intercept, the others must add up to a constant, which takes up the difference.

    >>> origin_of(np.array([[1.7e9, 0.3], [1.7e9 + 60, -1.2], [1.7e9 + 90, 0.8]])).tolist()
    [1700000060.0, 0.0]
    """
    low, median, high = np.quantile(contexts, [0.1, 0.5, 0.9], axis=0)
    is_indicator = np.isin(contexts, (0, 1)).all(0)
    least = np.where(high > low, _FAR * (high - low) / _DECILES_APART, _FAR_IF_CONSTANT)
    is_far = (np.abs(median) > least) & ~is_indicator
    if is_far.any() and not has_intercept:
        is_level = ~is_far & (is_indicator | (np.ptp(contexts, axis=0) == 0))
        weights, *_ = np.linalg.lstsq(contexts[:, is_level], np.ones(len(contexts)))
        is_far &= np.allclose(contexts[:, is_level] @ weights, 1)
    return np.where(is_far, median, 0)

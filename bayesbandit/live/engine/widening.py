"""Moving a state into one with more features, which were zero in all past rounds.

It works on the arrays that a file would hold. An axis is one of features if its length differs
between a fresh state of the old sizes and one of the new.
"""

from typing import Any

import numpy as np

from bayesbandit.core.checks import InputError
from bayesbandit.storage import states

_STARTING_AFRESH = ".chains.", ".whitening."


def widened(state: Any, narrow: Any, wide: Any, widenings: list[np.ndarray]) -> Any:
    """What `state` has learnt, in the sizes of `wide`. `narrow` is a fresh state of its own sizes.

    `widenings` is what the policy's method of that name gives.
    """
    old, before, after = (
        states.without_caches(states.to_arrays(each)) for each in (state, narrow, wide)
    )
    if old.keys() != after.keys():
        raise InputError("its state has other parts for another number of features")
    arrays = {
        name: fresh
        if any(part in name for part in _STARTING_AFRESH)
        else _embedded(old[name], before[name].shape, fresh, widenings)
        for name, fresh in after.items()
    }
    return states.from_arrays(wide, arrays)


def _embedded(
    values: np.ndarray, narrow: tuple[int, ...], fresh: np.ndarray, widenings: list[np.ndarray]
) -> np.ndarray:
    """The values in their new places. A new feature has a fresh state's values, or in rows zero."""
    if narrow == fresh.shape:
        return values
    masks = [
        np.ones(size, bool) if old == new else _old_places(old, new, widenings)
        for size, old, new in zip(values.shape, narrow, fresh.shape, strict=True)
    ]
    shape = tuple(map(len, masks))
    # The least and the greatest value of a new feature are infinite in a fresh state, and now zero.
    known = np.where(np.isfinite(fresh), fresh, 0) if shape == fresh.shape else np.zeros(shape)
    result = known.astype(values.dtype)
    result[np.ix_(*masks)] = values
    return result


def _old_places(old: int, new: int, widenings: list[np.ndarray]) -> np.ndarray:
    """An axis may run over the features several times."""
    for is_old in widenings:
        repeats, rest = divmod(new, len(is_old))
        if not rest and repeats * is_old.sum() == old:
            return np.tile(is_old, repeats)
    raise InputError("what it has learnt does not come apart by feature")

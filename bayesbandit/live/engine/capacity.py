"""The sizes of a live state. They grow by doubling, so that few are ever compiled."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesbandit.core.policy import Traits
from bayesbandit.core.protocols import Offer, Problem

_FIRST_TASKS = 4
_FIRST_ROUNDS = 4096  # the capacity for rounds at first, in a state that keeps them all


def first_capacity(traits: Traits, offer: Offer, has_items: bool = False) -> Problem:
    """The sizes for an agent's first offer, or offers."""
    return Problem(
        arms=offer.mask.shape[-1],
        dim=offer.features.shape[-1],
        per_arm=offer.per_arm,
        rounds=_FIRST_ROUNDS,
        tasks=tasks_for(traits, offer),
        has_items=has_items,
    )


def enlarged(sizes: Problem, arms: int, rounds: int, tasks: int | None) -> Problem:
    """Sizes that hold so many arms, rounds and tasks: `sizes` itself, if it does."""
    if arms > sizes.arms:
        sizes = replace(sizes, arms=_power_of_two(arms))
    if rounds > (sizes.rounds or 0):
        sizes = replace(sizes, rounds=_power_of_two(rounds))
    if tasks is not None and sizes.tasks is not None and tasks > sizes.tasks:
        sizes = replace(sizes, tasks=tasks)
    return sizes


def tasks_for(traits: Traits, offer: Offer) -> int | None:
    """The capacity that the tasks of this offer, or these offers, need."""
    if offer.task is None:
        return None
    needed = max(int(offer.task.max()) + 1, _FIRST_TASKS)
    return traits.tasks or _power_of_two(needed)


def padded(offers: Offer, arms: int) -> Offer:
    """The offers with arms that are not available added, up to this many."""
    extra = arms - offers.mask.shape[-1]
    if extra == 0:
        return offers

    def pad(values: Any, axis: int) -> Any:
        widths = [(0, 0)] * values.ndim
        widths[axis] = 0, extra
        return np.pad(values, widths)

    features = offers.features if offers.per_arm else pad(offers.features, axis=-2)
    return Offer(features, pad(offers.mask, axis=-1), offers.task)


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()

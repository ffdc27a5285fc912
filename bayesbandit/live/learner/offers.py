"""Encoded rounds and kept decisions as the offers that a policy takes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bayesbandit.core.protocols import Offer
from bayesbandit.live.engine import capacity
from bayesbandit.live.rounds.decisions import Entry
from bayesbandit.live.rounds.encoded import Encoded, at_full_width, full_features
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.live.rounds.log_rows import SLICE_NUMBERS
from bayesbandit.live.rounds.names import moved


def of(layout: Layout, encoded: Encoded) -> Offer:
    arrays: Any = full_features(layout, encoded), encoded.mask, encoded.task
    return Offer(*arrays)


def slices(layout: Layout, batch: Encoded) -> Iterator[tuple[slice, Offer]]:
    """All the rounds at once, unless their items' features would fill the memory."""
    rounds = len(batch.mask)
    length = rounds if layout.items is None else max(1, SLICE_NUMBERS // size(layout, batch))
    for start in range(0, rounds, length):
        rows = slice(start, min(start + length, rounds))
        yield rows, of(layout, batch.rows(rows))


def size(layout: Layout, encoded: Encoded) -> int:
    """The numbers in the offer of one round: this one, or with items any."""
    if layout.items is None:
        return encoded.features.size + encoded.mask.size
    return layout.arm_items.factors.size * ((layout.dim or 0) + 1)


def arm_of(layout: Layout, entry: Entry) -> int | None:
    """The number that a decision's arm has now, or None if it has been forgotten."""
    return entry.arm if entry.arms is None else layout.numbers.get(entry.arms[entry.arm])


def of_entry(layout: Layout, entry: Entry) -> Offer:
    """A decision's round, with the arms under the numbers that they have now."""
    encoded = entry.encoded
    if encoded.features.shape[-1] != layout.offered_dim:
        encoded = encoded._replace(features=at_full_width(layout, encoded.features))
    if entry.arms is not layout.arms and entry.arms != layout.arms:
        places, count = layout.places(entry.arms or ()), len(layout.offered)
        features, mask, task = encoded
        if features.ndim > 1:
            features = moved(features, places, count)
        encoded = Encoded(features, moved(mask, places, count), task)
    offer = of(layout, encoded)
    if entry.item is None or encoded.features.ndim > 1:
        return offer
    arm = arm_of(layout, entry)
    if np.array_equal(entry.item, layout.arm_items.values[arm]):
        return offer

    as_shown: Any = np.array(offer.features)
    context = encoded.features - (0 if layout.shift is None else layout.shift)
    as_shown[arm] = np.outer(np.append(context, 1), np.append(entry.item, 1)).ravel()
    return offer._replace(features=as_shown)


def stacked(offers: Sequence[Offer]) -> Offer:
    """Stack offers, after padding the smaller ones with arms that are not available."""
    arms = max(offer.mask.size for offer in offers)
    fields = zip(*(capacity.padded(offer, arms) for offer in offers), strict=True)
    arrays: Any = [None if field[0] is None else np.array(field) for field in fields]
    return Offer(*arrays)

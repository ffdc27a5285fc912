"""The table of `Agent.explain`.

A column's part in an arm's lead is what the lead gains when that column goes from its typical
features to those of the round. The columns go one after another, so the parts add up. Where the
order matters, as under a link, the result is the mean of the first order and its reverse.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit.core.blocks import take
from bayesbandit.core.checks import InputError
from bayesbandit.core.protocols import Offer
from bayesbandit.data.encoding.open_schema import OpenSchema
from bayesbandit.data.encoding.schema import Schema
from bayesbandit.data.encoding.vocabulary import Vocabulary
from bayesbandit.live.learner import offers, prediction
from bayesbandit.live.learner.agent_state import AgentState
from bayesbandit.live.rounds import reading
from bayesbandit.live.rounds.encoded import Encoded
from bayesbandit.live.rounds.layout import Layout

BASELINE = "(baseline)"


def table(agent: AgentState, features: Any, level: Any, available: Any, task: Any) -> pd.DataFrame:
    """What `Agent.explain` gives."""
    level = prediction.checked_level(level)
    features = reading.one_round(agent.layout, features)
    prediction.prepare(agent)
    layout, encoded = reading.read(agent.layout.as_it_is, features, available, task)
    on_offer = np.flatnonzero(encoded.mask)
    if len(on_offer) < 2:
        raise InputError("a lead is over other arms, so explain needs at least two on offer")
    if layout.items is not None and encoded.features.ndim > 1:
        raise InputError("explain needs the context alone, and not the items' encoded features")

    owners = _owners(layout)
    columns = [name for name in dict.fromkeys(owners) if name is not None]
    first = take(offers.of(layout, encoded), np.newaxis)
    predictor = prediction.predictor_for(agent, layout, first, rounds=2 * len(columns) + 1)
    typical = agent.history.mean_context(layout.dim or 0)

    def leads(actual: list[Hashable]) -> np.ndarray:
        """(arms, draws), where only these columns are as in the round."""
        is_actual = np.array([owner in actual for owner in owners], bool)
        offer = take(_mixed(layout, encoded, typical, is_actual), np.newaxis)
        rewards = predictor(offer)[0, on_offer]
        return rewards - (rewards.sum(0) - rewards) / (len(on_offer) - 1)

    before, from_here = leads([]), leads(columns)
    summaries = [_summary(before, level)]
    for place in range(len(columns)):
        up_to_here, after = leads(columns[: place + 1]), leads(columns[place + 1 :])
        forwards, backwards = up_to_here - before, from_here - after
        summaries.append(_summary((forwards + backwards) / 2, level))
        before, from_here = up_to_here, after

    arms = pd.Index(layout.arms or range(encoded.mask.size), tupleize_cols=False)[on_offer]
    index = pd.MultiIndex.from_product([arms, [BASELINE, *columns]], names=["arm", "column"])
    frame = pd.DataFrame(np.stack(summaries, 1).reshape(-1, 3), index, ["mean", "low", "high"])
    frame.attrs["level"] = level
    return frame


def _summary(draws: np.ndarray, level: float) -> np.ndarray:
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=-1)
    return np.stack([draws.mean(-1), low, high], axis=-1)


def _mixed(layout: Layout, encoded: Encoded, typical: np.ndarray, is_actual: np.ndarray) -> Offer:
    """The round with typical features in place of those that are not marked.

    A typical context is the mean of those learnt, and a typical arm the mean of those on offer.
    """
    features, dim = encoded.features.copy(), layout.dim or 0
    if layout.arms is None:
        typical = features[encoded.mask].mean(0)
    features[..., :dim] = np.where(is_actual[:dim], features[..., :dim], typical)
    offer = offers.of(layout, encoded._replace(features=features))
    if layout.items is None:
        return offer
    products: Any = offer.features.reshape(encoded.mask.size, dim + 1, -1)
    products = np.where(np.append(is_actual[dim:], True), products, products[encoded.mask].mean(0))
    return offer._replace(features=products.reshape(encoded.mask.size, -1))


def _owners(layout: Layout) -> list[Hashable]:
    """The user's column behind each feature of a context, and then behind each of an item."""
    encoding = layout.encoding
    owners: list[Hashable] = list(range(layout.dim or 0))
    if isinstance(encoding, OpenSchema):
        owners = [slot and slot[0] for slot in encoding.slots]
    elif isinstance(encoding, Schema):
        owners = _columns_of(encoding)
    elif isinstance(encoding, Vocabulary):
        own, shared = (
            [name.partition("=")[0] for name in part] for part in (encoding.own, encoding.shared)
        )
        owners = [*own, *(name for name in shared for _ in own)]
    of_items = [] if layout.items is None else _columns_of(layout.items.item_schema)
    return owners + [f"{name} (item)" if name in owners else name for name in of_items]


def _columns_of(schema: Schema) -> list[Hashable]:
    return [encoder.column for encoder in schema.encoders for _ in encoder.names]

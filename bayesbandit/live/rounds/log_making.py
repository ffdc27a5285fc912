"""Rewarded decisions as a log."""

import warnings
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesbandit.core.checks import InputError
from bayesbandit.data.encoding.columns import Category, Number, numbers_of
from bayesbandit.data.encoding.kinds import Encoding
from bayesbandit.data.encoding.schema import Schema
from bayesbandit.data.encoding.vocabulary import Vocabulary
from bayesbandit.data.logs.log import Log
from bayesbandit.data.logs.sparse_offers import SparseOffers
from bayesbandit.data.structures import as_list
from bayesbandit.data.tables.cells import holds_numbers, holds_objects, inferred
from bayesbandit.data.tables.sheets import by_column
from bayesbandit.data.values import writable
from bayesbandit.live.rounds import reading
from bayesbandit.live.rounds.decisions import Entry, unless_ones
from bayesbandit.live.rounds.encoded import at_full_width
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.live.rounds.names import Names, moved


class Outcome(NamedTuple):
    """A decision, what it paid, and how many rounds that counts for."""

    entry: Entry
    reward: float
    weight: float


def as_log(layout: Layout, outcomes: Iterable[Outcome]) -> Log:
    """In the order in which the decisions were made."""
    ordered = _with_known_items(layout, sorted(outcomes, key=lambda each: each.entry.time))
    entries = [each.entry for each in ordered]
    if layout.arms is None:
        return _of_unnamed_arms(layout, ordered)

    arms = _arms(layout, entries)
    numbers = {arm: number for number, arm in enumerate(arms)}
    contexts, schema = _contexts(layout, entries)
    if layout.items is not None:
        context_schema: Any = schema or Schema.plain(contexts.columns)
        schema = replace(layout.items.select(arms), context_schema=context_schema)
    return Log.of_decisions(
        arms=arms,
        schema=schema,
        contexts=contexts,
        masks=_masks(entries, arms),
        chosen=[numbers[entry.name] for entry in entries],
        **_columns(layout, ordered),
    )


def encoded_names(layout: Layout) -> tuple[str, ...]:
    """Standardised numbers are named apart, so that no reader takes them for the user's own."""
    if layout.encoding is None:
        return Vocabulary.plain(layout.dim or 0).names
    is_of_a_log = layout.labelled is not None and not layout.labelled.takes_columns
    suffix = " (encoded)" if isinstance(layout.schema, Schema) or is_of_a_log else ""
    return tuple(f"{name}{suffix}" for name in layout.encoding.names)


def _columns(layout: Layout, outcomes: list[Outcome]) -> dict[str, Any]:
    """The arguments of `Log.of_decisions` that do not depend on the kind of arms."""
    entries, rewards, weights = zip(*outcomes, strict=True)

    def column(name: str) -> np.ndarray:
        return np.array([getattr(entry, name) for entry in entries], float)  # None is NaN

    position = column("position")
    return {
        "features": None,
        "rewards": np.array(rewards, float),
        "propensities": column("propensity"),
        "task": None if layout.tasks is None else [_task(layout, entry) for entry in entries],
        "time": column("time"),
        "position": position if position.any() else None,
        "weights": unless_ones(np.array(weights, float)),
        "ids": [entry.key for entry in entries],
    }


def _task(layout: Layout, entry: Entry) -> Hashable:
    """The ledger keeps a task's number, and a worker's decision its label."""
    return (layout.tasks or ())[int(entry.encoded.task or 0)] if entry.task is None else entry.task


def _of_unnamed_arms(layout: Layout, outcomes: list[Outcome]) -> Log:
    """Rounds that share an arm set share its rows in the log."""
    entries = [each.entry for each in outcomes]
    sets = {id(entry.encoded.features): entry.encoded.features for entry in entries}
    counts = [len(features) for features in sets.values()]
    distinct = SparseOffers.of(
        np.concatenate([at_full_width(layout, each) for each in sets.values()]), counts
    )
    places = {key: place for place, key in enumerate(sets)}
    arm_sets = distinct[np.array([places[id(entry.encoded.features)] for entry in entries])]
    without_features = Log.of_decisions(
        arms=range(max(counts)),
        schema=Vocabulary(encoded_names(layout)),
        contexts=None,
        masks=[entry.encoded.mask for entry in entries],
        chosen=[entry.arm for entry in entries],
        **_columns(layout, outcomes),
    )
    computed_anew: Any = None
    return replace(without_features, arms=None, arm_sets=arm_sets, fingerprints=computed_anew)


def _with_known_items(layout: Layout, outcomes: list[Outcome]) -> list[Outcome]:
    """A worker's decision may come long after its item was forgotten."""
    if layout.items is None:
        return outcomes
    known = [each for each in outcomes if each.entry.name in layout.items.rows]
    if not known:
        raise InputError("all the decisions are for items whose features are no longer known")
    if len(known) < len(outcomes):
        lost = len(outcomes) - len(known)
        message = f"the log lacks {lost:,} decisions for items whose features are no longer known"
        warnings.warn(message, stacklevel=4)
    return known


def _arms(layout: Layout, entries: list[Entry]) -> Names:
    """The layout's arms, and then the forgotten ones that were on offer."""
    on_offer: dict[int, tuple[Names, np.ndarray]] = {}
    for entry in entries:
        _, so_far = on_offer.get(id(entry.arms), (None, False))
        on_offer[id(entry.arms)] = entry.arms or (), so_far | entry.encoded.mask
    arms: dict[Hashable, Any] = dict(layout.numbers)
    for names, mask in on_offer.values():
        arms |= dict.fromkeys(names[number] for number in np.flatnonzero(mask).tolist())
    return tuple(arm for arm in arms if layout.items is None or arm in layout.items.rows)


def _masks(entries: list[Entry], arms: Names) -> list[np.ndarray]:
    """Each entry's mask over these arms."""
    numbers = {arm: number for number, arm in enumerate(arms)}
    lists = {id(entry.arms): entry.arms or () for entry in entries}
    places = {
        key: np.array([numbers.get(arm, -1) for arm in names])
        for key, names in lists.items()
        if names != arms[: len(names)]
    }
    masks = []
    for entry in entries:
        mask = entry.encoded.mask
        if id(entry.arms) in places:
            mask = moved(mask, places[id(entry.arms)], len(arms))
        masks.append(mask)
    return masks


def _contexts(layout: Layout, entries: list[Entry]) -> tuple[pd.DataFrame, Encoding | None]:
    """The user's own values if every decision had them, and otherwise the encoded numbers."""
    if all(entry.context is not None for entry in entries):
        contexts = [entry.context for entry in entries]
        schema = layout.schema if layout.labelled is None else reading.schema_for(layout, contexts)
        return _frame(contexts, schema), schema
    if any(entry.encoded.features.ndim > 1 for entry in entries):
        raise InputError(
            "some decisions were given encoded features, which a log of items cannot hold; "
            "pass the context alone"
        )
    without_intercept = [
        at_full_width(layout, entry.encoded.features)[: layout.dim] for entry in entries
    ]
    return pd.DataFrame(np.array(without_intercept), columns=encoded_names(layout)), None


def _frame(contexts: list[Any], schema: Any) -> pd.DataFrame:
    """The contexts in columns that a file can hold, with the meaning that they had in the calls."""
    columns = getattr(schema, "columns", ())
    rows = [row if tuple(row) == columns else by_column(row, columns) for row in contexts]
    rows = [{writable(key): _cell(value) for key, value in row.items()} for row in rows]
    frame = inferred(pd.DataFrame(rows, index=range(len(rows)), dtype=object))
    for encoder in getattr(schema, "encoders", ()):
        cells = frame.get(encoder.column, pd.Series(np.nan, frame.index))
        if type(encoder) is Number and not holds_numbers(cells):
            # A file would hold True as text, and a lone number may have come in a list.
            cells = pd.Series(numbers_of(cells.map(lambda cell: (as_list(cell) or [cell])[0])))
        elif isinstance(encoder, Category) and holds_objects(cells):
            cells = cells.map(encoder.spelling, na_action="ignore")
        frame[encoder.column] = cells
    return frame


def _cell(value: Any) -> Any:
    return writable(value) if isinstance(value, str) else value

"""A log's rows in the terms of an agent or a snapshot."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesbandit.core.checks import InputError
from bayesbandit.data.encoding.items import Items
from bayesbandit.data.encoding.open_schema import OpenSchema
from bayesbandit.data.encoding.schema import Schema
from bayesbandit.data.logs.log import Log
from bayesbandit.data.names import NameIndex
from bayesbandit.live.rounds import reading
from bayesbandit.live.rounds.decisions import Entry
from bayesbandit.live.rounds.encoded import Encoded, of_numbers, with_task
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.live.rounds.log_making import encoded_names
from bayesbandit.live.rounds.names import Names
from bayesbandit.live.rounds.repeats import Repeats

SLICE_NUMBERS = 2**22

Chances = Callable[[Layout, Encoded, int], np.ndarray]
"""Each arm's chance in some rounds. The number may seed any draws."""


class Slice(NamedTuple):
    """Some rows of a log, and the layout after reading them."""

    rows: slice
    layout: Layout
    encoded: Encoded


def adopted(layout: Layout, log: Log) -> Layout:
    """An agent that has seen nothing takes the log's arms and schema, where it was given none."""
    is_blank = layout.dim is None and layout.encoding is None
    if is_blank and (not layout.per_arm or log.per_arm):
        schema = log.schema
        if isinstance(schema, Items):
            schema = replace(schema, arms=_as_known(schema.arms, layout.arms or ()))
        layout = replace(layout, arms=layout.arms or log.arms).with_encoding(schema)
        if isinstance(layout.schema, Schema):
            layout = replace(layout, schema=None, labelled=OpenSchema.of_log(layout.schema))
    if (layout.arms is None) != (log.arms is None):
        raise InputError(
            "the arms of one of the log and the agent have names, and the other's do not; "
            "build the agent with arms=log.arms, schema=log.schema"
        )
    return layout


def slices(layout: Layout, log: Log) -> Iterator[Slice]:
    """All the rows, a few megabytes at a time. An arm is on offer if both log and agent have it."""
    if layout.arms is not None and not _holds_encoded(layout, log):
        layout = reading.learnt_from_log(layout, log)
    learns, layout = (
        layout.learns,
        replace(layout, learns=layout.labelled is None and layout.learns),
    )
    places = _places(layout, log)
    known = places >= 0
    width = max(log.width, len(layout.arms or ()))
    dim = max(len(log.schema.names), len(layout.feature_names))
    features_per_row = dim * (1 if layout.per_arm else width)
    length = max(1, SLICE_NUMBERS // (width + features_per_row))
    for start in range(0, len(log), length):
        rows = slice(start, start + length)
        logged_mask = log.mask(rows)
        layout, encoded = _encoded(layout, log, rows, len(logged_mask))
        mask = np.zeros(encoded.mask.shape, bool)
        mask[:, places[known]] = logged_mask[:, known]
        tasks = None if log.task is None else _tasks(layout, log.task[rows])
        layout, encoded = with_task(layout, encoded._replace(mask=mask), tasks)
        yield Slice(rows, replace(layout, learns=learns), encoded)


def checked_arms(layout: Layout, log: Log) -> np.ndarray:
    """The agent's number for each row's arm, or −1 for a forgotten one, if all rows suit it."""
    places = _places(layout, log)
    forgotten = set(layout.forgotten)
    for arm in np.unique(log.chosen[places[log.chosen] < 0]):
        name = _as_known(log.arms or (), layout.forgotten)[arm]
        if name not in forgotten:
            raise InputError(
                f"the log has the arm {name!r}, which the agent lacks; call add_arm first"
            )
    for _ in slices(layout, log):
        pass  # reading a row checks it
    return places[log.chosen]


def probabilities(layout: Layout, log: Log, chances_in: Chances) -> np.ndarray:
    """(rows, the log's arms): how often each would be chosen."""
    layout = adopted(layout.as_it_is, log)
    places = _places(layout, log)
    known = places >= 0
    found = np.zeros((len(log), log.width))
    for rows, layout_now, encoded in slices(layout, log):
        if layout.arms is not None:
            encoded = encoded._replace(mask=encoded.mask & layout.offered)
        if not encoded.mask.any(1).all():
            raise InputError("a row of the log offers none of the agent's arms")
        salt = int(log.fingerprints[rows.start])
        found[rows, known] = chances_in(layout_now, encoded, salt)[:, places[known]]
    return found


def entries_of(log: Log, part: Slice, repeats: Repeats) -> list[Entry]:
    """The decisions in a slice of a log with ids, as a worker would have sent them."""
    rows, layout, encoded = part
    log = log[rows]
    assert log.ids is not None
    encoded = encoded._replace(mask=log.mask())
    contexts = _contexts(layout, log)
    times = seconds_of(log)
    has_propensity = log.has_propensity
    places, arms = _places(layout, log), log.arms and known_names(layout, log)
    arms = layout.arms if arms == layout.arms else arms and repeats.names(arms)
    entries = []
    for row, id_ in enumerate(log.ids):
        features, mask, task = encoded.rows(row)
        if log.arm_sets is not None:  # without its padding
            count = log.arm_sets.counts[row]
            features, mask = features[:count], mask[:count]
        kept = repeats.to_keep(Encoded(features.copy(), mask.copy(), task))
        entry = Entry(id_, kept, arms, int(log.chosen[row]), times[row], served=True)
        entry.context = contexts[row]
        if log.propensities is not None and has_propensity[row]:
            entry.propensity = float(log.propensities[row])
        if log.position is not None:
            entry.position = int(log.position[row])
        if layout.items is not None and places[entry.arm] >= 0:
            entry.item = layout.arm_items.values[places[entry.arm]].copy()
        if layout.tasks is not None:
            entry.task = layout.tasks[int(task or 0)]
        entries.append(entry)
    return entries


def _contexts(layout: Layout, log: Log) -> list[Any]:
    if layout.arms is None or _holds_encoded(layout, log):
        return [None] * len(log)
    rows = [{}] * len(log) if log.context is None else reading.rows_of(layout, log.context)
    return [reading.context_to_keep(layout, row) for row in rows]


def _as_known(names: Names, known: Names) -> Names:
    """A log's names as the agent has them, such as "7" for the 7 of a CSV file."""
    places = zip(names, NameIndex(known).places(names), strict=True)
    return tuple(known[place] if place >= 0 else name for name, place in places)


def _tasks(layout: Layout, tasks: np.ndarray) -> np.ndarray:
    codes, labels = pd.factorize(tasks)
    return np.fromiter(_as_known(tuple(labels), layout.tasks or ()), object)[codes]


def seconds_of(log: Log) -> list[float]:
    if log.time is None:
        return [time.time()] * len(log)
    if log.time.dtype.kind == "M":
        return ((log.time - np.datetime64(0, "s")) / np.timedelta64(1, "s")).tolist()
    return log.time.astype(float).tolist()


def _places(layout: Layout, log: Log) -> np.ndarray:
    """The agent's number for each of the log's arms, or −1."""
    if layout.arms is None or log.arms is None:
        return np.arange(log.width)
    return layout.places(known_names(layout, log))


def known_names(layout: Layout, log: Log) -> Names:
    return _as_known(log.arms or (), (*(layout.arms or ()), *layout.forgotten))


def _encoded(layout: Layout, log: Log, rows: slice, count: int) -> tuple[Layout, Encoded]:
    """The rows' features in the agent's encoding."""
    if layout.arms is None:
        is_own = layout.schema == log.schema
        values = log.features(rows) if is_own else _by_name(layout, log, rows)
        return of_numbers(layout, values, (count,))
    contexts: Any = None if log.context is None else log.context.iloc[rows]
    if _holds_encoded(layout, log):
        contexts = contexts.to_numpy(float)
    return reading.read_features(layout, contexts, count)


def _holds_encoded(layout: Layout, log: Log) -> bool:
    """Whether the contexts are numbers that this agent, or its snapshot, was given as arrays."""
    schema = log.schema.context_schema if isinstance(log.schema, Items) else log.schema
    own = layout.schema if layout.labelled is None else layout.labelled.schema
    if log.context is None or own == schema:
        return False
    if layout.labelled is not None and layout.labelled.is_plain and layout.labelled.takes_columns:
        return False  # its labels are the names of its features
    return tuple(log.context.columns) == encoded_names(layout)


def _by_name(layout: Layout, log: Log, rows: slice) -> np.ndarray:
    """Unnamed arms' features in the agent's order. Two logs of a system seldom list the same."""
    features = log.features(rows)
    if layout.encoding is None:
        return features
    names = encoded_names(layout)
    columns = pd.Index(log.schema.names).get_indexer(pd.Index(names))
    if (columns < 0).all():
        raise InputError(f"the log has none of the agent's features, such as {names[0]!r}")
    return np.where(columns >= 0, features[..., columns], 0)

"""A layout as JSON and arrays, for the files of agents and of snapshots."""

from typing import Any

import numpy as np

from bayesbandit.core.checks import with_tuples
from bayesbandit.data.encoding import kinds
from bayesbandit.data.encoding.items import Items
from bayesbandit.data.encoding.open_schema import OpenSchema
from bayesbandit.data.encoding.schema import Schema
from bayesbandit.live.rounds.layout import Layout

_PLAIN_FIELDS = "arms", "intercept", "removed", "forgotten", "dim", "origin", "tasks", "most_tasks"


def saved(layout: Layout) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    fields = {name: getattr(layout, name) for name in _PLAIN_FIELDS}
    fields["schema"] = None if layout.schema is None else layout.schema.to_json()
    fields["labelled"] = None if layout.labelled is None else layout.labelled.to_json()
    items = layout.items
    if items is None:
        return fields | {"items": None}, {}
    fields["items"] = {"arms": items.arms, "schema": items.item_schema.to_json()}
    return fields, {"items": items.values}


def growth_of(layout: Layout) -> dict[str, Any]:
    """The fields that any round may change. Sightings change too often, and can be spared."""
    labelled: Any = (
        None if layout.labelled is None else layout.labelled.to_json() | {"sightings": {}}
    )
    return {"labelled": labelled, "dim": layout.dim, "tasks": layout.tasks}


def has_grown(old: Layout, new: Layout) -> bool:
    return old is not new and any(
        getattr(old, name) != getattr(new, name) for name in ("labelled", "dim", "tasks")
    )


def restored(fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> Layout:
    schema, labelled, items = fields["schema"], fields["labelled"], fields["items"]
    if schema is not None:
        schema = kinds.from_json(schema)
    if labelled is not None:
        labelled = OpenSchema.from_json(labelled)
    if items is not None:
        item_schema = Schema.from_json(items["schema"])
        items = Items(with_tuples(items["arms"]), arrays["items"], item_schema, Schema(()))
    plain = {name: with_tuples(fields[name]) for name in _PLAIN_FIELDS}
    return Layout(schema=schema, labelled=labelled, items=items, **plain)

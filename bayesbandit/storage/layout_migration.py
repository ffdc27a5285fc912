"""Brings the layout of agents up to format 3, and of snapshots of format 1, up to date."""

from typing import Any


def from_version_3(layout: dict[str, Any]) -> dict[str, Any]:
    """Features were all measured from zero, and each column of text had fixed room."""
    old = layout["labelled"]
    origin: Any = None if layout["dim"] is None else []
    return layout | {"origin": origin, "labelled": old and _open_schema(old)}


def _open_schema(old: dict[str, Any]) -> dict[str, Any]:
    encoders: list[dict[str, Any]] = []
    slots: list[Any] = []
    for label, room, levels in zip(old["columns"], old["rooms"], old["levels"], strict=True):
        column = str(tuple(label) if isinstance(label, list) else label)
        if room:
            encoders.append({"kind": "Category", "column": column, "levels": levels})
            slots += [[column, f"{column}={level}"] for level in levels]
            slots += [None] * (room - len(levels))
        else:
            encoders.append({"kind": "Number", "column": column, "mean": 0.0, "scale": 1.0})
            slots.append([column, column])
    return {"schema": encoders, "slots": slots, "takes_columns": True, "sightings": {}}

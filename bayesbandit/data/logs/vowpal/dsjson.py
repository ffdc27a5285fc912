"""Vowpal Wabbit's JSON format, which has an event on each line.

The context `c` holds the shared features, and under `_multi` those of each arm:

    {"_label_cost": -1, "_labelIndex": 0, "c": {"User": {"age": 2}, "_multi": [{"topic": "art"}]}}
"""

from collections.abc import Iterator
from typing import Any

from bayesbandit.core import checks
from bayesbandit.data.encoding.vocabulary import namespaced
from bayesbandit.data.logs.note import FINGERPRINT, NOTE
from bayesbandit.data.logs.vowpal.example import Example, Feature
from bayesbandit.data.logs.vowpal.text import label_fields
from bayesbandit.data.structures import leaves
from bayesbandit.data.tables.loading import json_lines
from bayesbandit.data.tables.skipped import Skipped
from bayesbandit.data.values import as_number

# From an event's key to its name in `Example.info`.
_INFO_NAMES = {
    "Timestamp": "time",
    "_time": "time",
    "_task": "task",
    "_available": "available",
    "_position": "position",
    "_weight": "weight",
    "_id": "id",
    FINGERPRINT: FINGERPRINT,
    NOTE: NOTE,
}


class _Object(dict[str, Any]):
    """A JSON object that also keeps its pairs, since a repeated key adds features."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def examples(content: bytes, skipped: Skipped) -> Iterator[Example]:
    """Every event of a file that can be read, with a label or without."""
    is_saved = False
    for number, event in json_lines(content, skipped, _Object):
        is_saved |= NOTE in event
        try:
            yield _example(number, event, is_saved)
        except ValueError as error:
            skipped.add(number, error)


def _example(number: int, event: dict[str, Any], is_saved: bool) -> Example:
    context = event.get("c", event)
    arms: Any = context.get("_multi") if isinstance(context, dict) else None
    has_arms = isinstance(arms, list) and arms and all(isinstance(arm, dict) for arm in arms)
    label = _label(event)
    if has_arms and not label and not is_saved:
        label = _label_among(arms)
    if "cost" not in label or event.get("_skipLearn"):
        return Example()
    if not has_arms:
        raise ValueError("the context lacks _multi, a list with an object for each action")

    features_of = _saved_features if is_saved else _features
    example = Example(
        shared=list(features_of(context)),
        arms=[list(features_of(arm)) for arm in arms],
        info={name: event[key] for key, name in _INFO_NAMES.items() if key in event},
    )
    if event.get("pdrop") and "weight" not in example.info:
        example.info["weight"] = _weight_of_survivor(event["pdrop"])
    example.label(number, _chosen(label, len(arms)), label["cost"], label.get("probability"))
    return example


def _label(record: dict[str, Any]) -> dict[str, Any]:
    """A record's `cost`, `probability`, `action` and `index`, from keys in any letter case."""
    label: dict[str, Any] = {}
    for key, value in record.items():
        key = key.lower()
        if key == "_label" and isinstance(value, dict):
            label |= {name.lower(): each for name, each in value.items()}
        elif key == "_label" and isinstance(value, str) and ":" in value:
            action, _, _ = value.partition(":")
            label |= label_fields(value) | ({"action": int(action)} if action.isdigit() else {})
        elif key.startswith("_label") and key != "_label":
            label[key.removeprefix("_label").lstrip("_")] = value
    return label


def _label_among(arms: list[dict[str, Any]]) -> dict[str, Any]:
    """A label may also stand in the chosen arm's own object."""
    for index, arm in enumerate(arms):
        label = _label(arm)
        if label:
            return label | {"index": index}
    return {}


def _chosen(label: dict[str, Any], arms: int) -> int:
    """`_labelIndex` counts from 0, and `_label_Action` from 1."""
    if "index" in label:
        return checks.integer("_labelIndex", label["index"], least=0, most=arms - 1)
    return checks.integer("_label_Action", label.get("action"), most=arms) - 1


def _weight_of_survivor(pdrop: Any) -> float:
    """An event that had this chance of being dropped stands for those that were."""
    chance = checks.number("pdrop", pdrop, least=0)
    if chance >= 1:
        raise ValueError(f"pdrop must be below 1; got {chance:g}")
    return 1 / (1 - chance)


def _saved_features(record: dict[str, Any]) -> Iterator[Feature]:
    """`Log.save` writes plain numbers under their full names, which may start with _."""
    for name, value in record.items():
        if name != "_multi":
            yield name, as_number(name, value)


def _features(record: dict[str, Any]) -> Iterator[Feature]:
    """Text is an indicator, and keys that start with _ are skipped."""
    pairs = getattr(record, "pairs", record.items())
    for path, cell in leaves(_Object([pair for pair in pairs if pair[0] != "_multi"])):
        if any(str(key).startswith("_") and key != "_text" for key in path):
            continue
        for name, value in namespaced(path, cell):
            if isinstance(value, str):
                yield f"{name}={value}", 1.0
            elif value is not None:
                yield name, as_number(name, value)

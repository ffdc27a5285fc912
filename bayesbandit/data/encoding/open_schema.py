"""The encoding of an agent that was given no schema. It grows as raw values come.

A feature never changes its place or its meaning, so what a policy has learnt of it stays true.
`growing.py` has the rules by which one column gains features.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.core.checks import with_tuples
from bayesbandit.data.encoding import growing
from bayesbandit.data.encoding.columns import Category, Number
from bayesbandit.data.encoding.growing import Column
from bayesbandit.data.encoding.schema import Schema
from bayesbandit.data.tables.sheets import by_column

Feature = tuple[str, str]
"""The name of a feature's column, and its own."""

Cells = Mapping[str, Sequence[Any] | pd.Series]

# Each growth compiles the policy anew, and each spare feature slows it.
_LEAST_SPARE = 16
_MOST_SPARE = 256
_GROWTH = 1.5


@dataclass(frozen=True)
class OpenSchema:
    """A schema, and the place of each of its features among those of the policy.

    >>> seen = OpenSchema().learnt({"age": [30], "city": ["Oslo"]}, most=100, is_first=True)
    >>> seen = seen.learnt({"age": [None], "city": ["Rome"]}, most=100)
    >>> seen.names[:5]
    ('age', 'city=Oslo', 'age is missing', 'city=Rome', '(unused 0)')

    Attributes:
        schema: The encoders so far.
        slots: The feature in each place, or None where there is spare capacity.
        takes_columns: Whether a new key becomes a column. If not, it is ignored.
        sightings: What each column remembers of values that have no feature yet.
    """

    schema: Schema = field(default_factory=lambda: Schema(()))
    slots: tuple[Feature | None, ...] = ()
    takes_columns: bool = True
    sightings: Mapping[str, tuple[str, ...]] = field(default_factory=dict, compare=False)

    @classmethod
    def of_log(cls, schema: Schema) -> Self:
        """Go on from a log's schema. Whoever read the log has chosen the columns."""
        return cls(schema, tuple(_features(schema)), takes_columns=False)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of the feature in each place."""
        unused = (f"(unused {count})" for count in range(len(self.slots)))
        return tuple(next(unused) if slot is None else slot[1] for slot in self.slots)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.schema.columns

    @property
    def is_plain(self) -> bool:
        """Whether its features are its columns, as they are."""
        encoders = self.schema.encoders
        are_raw = all(
            type(each) is Number and (each.mean, each.scale) == (0, 1) for each in encoders
        )
        return are_raw and self.names == self.columns

    @cached_property
    def places(self) -> NDArray[np.intp]:
        """The place of each of the schema's features."""
        place_of = {slot: place for place, slot in enumerate(self.slots)}
        return np.array([place_of[feature] for feature in _features(self.schema)], np.intp)

    def is_full(self, most: int) -> bool:
        return len(self.slots) >= most and None not in self.slots

    def encode(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        features = np.zeros((len(frame), len(self.slots)))
        features[:, self.places] = self.schema.encode(frame)
        return features

    def encode_row(self, row: Mapping[Any, Any]) -> NDArray[np.float64]:
        features = np.zeros(len(self.slots))
        features[self.places] = self.schema.encode_row(row)
        return features

    def knows(self, row: Mapping[str, Any]) -> bool:
        """A quick way to tell that a row has nothing to learn from."""
        columns = self._by_column
        if len(row) != len(columns):
            return False
        return all(name in columns and columns[name].knows(cell) for name, cell in row.items())

    def learnt(self, cells: Cells, most: int, is_first: bool = False) -> Self:
        """Give features to what is new in these columns, up to `most` features in all.

        `is_first` says that no round has come before these.
        """
        count = len(next(iter(cells.values()), [None]))
        given = dict.fromkeys(self.columns, [None] * count) | by_column(cells, self.columns)
        columns = dict(self._by_column)
        room = self.slots.count(None) + max(most - len(self.slots), 0)
        for name, values in given.items():
            if name in columns or self.takes_columns:
                old = columns.get(name, Column(name))
                columns[name] = growing.grown(old, values, room, is_first)
                room -= len(columns[name].names - old.names)

        encoders = tuple(each for column in columns.values() for each in column.encoders)
        sightings = {name: column.sightings for name, column in columns.items() if column.sightings}
        if encoders == self.schema.encoders:
            return self if sightings == self.sightings else self._with_sightings(sightings)
        schema = Schema(encoders)
        return replace(
            self, schema=schema, slots=self._slots_for(schema, most), sightings=sightings
        )

    def with_typical(self, features: NDArray[np.float64]) -> Self:
        """Let a missing number stand for its value among these typical features."""
        place_of = {slot: place for place, slot in enumerate(self.slots)}
        encoders = [
            replace(each, typical=float(features[place_of[each.column, each.column]]))
            if isinstance(each, Number) and each.typical is not None
            else each
            for each in self.schema.encoders
        ]
        return replace(self, schema=Schema(tuple(encoders)))

    def to_json(self) -> dict[str, Any]:
        """Plain values that `json.dumps` takes."""
        return {
            "schema": self.schema.to_json(),
            "slots": self.slots,
            "takes_columns": self.takes_columns,
            "sightings": self.sightings,
        }

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Self:
        """The inverse of `to_json`."""
        sightings = {name: tuple(values) for name, values in value["sightings"].items()}
        schema = Schema.from_json(value["schema"])
        return cls(schema, with_tuples(value["slots"]), value["takes_columns"], sightings)

    @cached_property
    def _by_column(self) -> dict[str, Column]:
        encoders: dict[str, list[Any]] = {name: [] for name in self.columns}
        for encoder in self.schema.encoders:
            encoders[encoder.column].append(encoder)
        return {
            name: Column(name, tuple(own), self.sightings.get(name, ()))
            for name, own in encoders.items()
        }

    def _with_sightings(self, sightings: dict[str, tuple[str, ...]]) -> Self:
        """A column of ids comes here in every round, so the places are not worked out again."""
        changed = replace(self, sightings=sightings)
        vars(changed)["places"] = self.places
        return changed

    def _slots_for(self, schema: Schema, most: int) -> tuple[Feature | None, ...]:
        known = set(self.slots)
        new = [feature for feature in _features(schema) if feature not in known]
        needed = len(self.slots) - self.slots.count(None) + len(new)
        capacity = len(self.slots)
        has_categories = any(isinstance(each, Category) for each in schema.encoders)
        if not capacity and not has_categories:
            capacity = needed
        elif needed > capacity:
            step = min(int(_GROWTH * capacity), _MOST_SPARE)
            capacity = min(max(needed + _LEAST_SPARE, capacity + step), max(most, needed))
        waiting = iter(new)
        slots = (*self.slots, *[None] * (capacity - len(self.slots)))
        return tuple(slot or next(waiting, None) for slot in slots)


def _features(schema: Schema) -> list[Feature]:
    return [(encoder.column, name) for encoder in schema.encoders for name in encoder.names]

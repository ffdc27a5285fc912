"""Named features for arms that have no names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.data.structures import Path, as_list, leaves
from bayesbandit.data.values import as_level, as_number, as_text, is_missing, is_missing_number


@dataclass(frozen=True)
class Vocabulary:
    """The features of one arm, by name and unscaled.

    Absent features are 0, and unseen ones are ignored. Text is an indicator, so `{"topic": "art"}`
    means `{"topic=art": 1}`.

    >>> vocabulary = Vocabulary(("price", "topic=art"), shared=("age",))
    >>> vocabulary.names
    ('price', 'topic=art', 'age * price', 'age * topic=art')
    >>> vocabulary.encode_row({"topic": "art", "age": 3, "new": 1})
    array([0., 1., 0., 3.])

    Attributes:
        own: Features that describe the arm.
        shared: Features of the round. Each enters as a product with each of `own`, since alone it
            would add the same to every arm's score.
    """

    own: tuple[str, ...]
    shared: tuple[str, ...] = ()

    @classmethod
    def plain(cls, dim: int) -> Self:
        """Features known only by their position."""
        return cls(tuple(f"x{i}" for i in range(dim)))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each feature."""
        products = [f"{shared} * {own}" for shared in self.shared for own in self.own]
        return (*self.own, *products)

    def encode(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        """The (arms, features) matrix for a row an arm. Each row repeats the shared features."""
        features = []
        for cells in frame.to_numpy(dtype=object):
            row = dict(zip(frame.columns, cells, strict=True))
            features.append(self.encode_row(row))
        return np.array(features).reshape(len(frame), len(self.names))

    def encode_row(self, row: Mapping[Any, Any]) -> NDArray[np.float64]:
        """The features of one arm."""
        values = np.zeros(len(self.own) + len(self.shared))
        for name, cell in self._named(row):
            if is_missing(cell):
                continue
            indicator = self._places.get(f"{name}={as_text(cell)}")
            if indicator is None and not isinstance(cell, float):
                indicator = self._places.get(f"{name}={as_level(cell)}")
            if indicator is not None:
                values[indicator] = 1.0
            elif name in self._places and not is_missing_number(cell):
                values[self._places[name]] = as_number(name, cell)
        own = values[: len(self.own)]
        shared = values[len(self.own) :]
        return np.concatenate([own, np.outer(shared, own).ravel()])

    def to_json(self) -> dict[str, Any]:
        """Plain values that `json.dumps` takes."""
        return {"kind": "Vocabulary", "own": list(self.own), "shared": list(self.shared)}

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Self:
        """The inverse of `to_json`."""
        return cls(tuple(value["own"]), tuple(value["shared"]))

    def _named(self, row: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
        """Each value under the name that it has here, which may be its name in dsjson."""
        for path, cell in leaves(row):
            dotted = ".".join(map(str, path))
            if dotted in self._stems and as_list(cell) is None:
                yield dotted, cell
                continue
            for parts in path, tuple(dotted.split(".")):
                named = list(namespaced(parts, cell))
                if any(name in self._stems for name, _ in named):
                    yield from named
                    break
            else:
                yield dotted, cell

    @cached_property
    def _stems(self) -> frozenset[str]:
        """The names, and those of the text values that have indicators."""
        return frozenset(self._places) | {name.partition("=")[0] for name in self._places}

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        """Where each name stands in `own` followed by `shared`. It may be in both."""
        places: dict[str, list[int]] = {}
        for place, name in enumerate((*self.own, *self.shared)):
            places.setdefault(name, []).append(place)
        return places


def namespaced(path: Path, cell: Any) -> Iterator[tuple[str, Any]]:
    """A flattened value under Vowpal Wabbit's names, where the innermost object is the namespace.

    >>> list(namespaced(("c", "User", "age"), 3)), list(namespaced(("User", "seen"), ["art", 0.5]))
    ([('User^age', 3)], [('User^seen', 'art'), ('seen^1', 0.5)])
    """
    *outer, key = map(str, path)
    namespace = next((part for part in reversed(outer) if not part.isdecimal()), "")
    name = qualified(namespace, key)
    entries = as_list(cell)
    if key == "_text" and isinstance(cell, str):
        yield from ((qualified(namespace, word), 1.0) for word in cell.split())
    elif entries is None:
        yield name, cell
    for place, entry in enumerate(entries or ()):
        yield name if isinstance(entry, str) else qualified(key, str(place)), entry


def qualified(namespace: str, name: str) -> str:
    """A feature's full name, as Vowpal Wabbit prints it."""
    return f"{namespace}^{name}" if namespace else name

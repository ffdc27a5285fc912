"""What an agent knows of its input: the names of arms and tasks, and the encoding of features.

A snapshot shares it, so nothing here imports JAX.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.data import containers
from bayesbandit.data.encoding.items import Items
from bayesbandit.data.encoding.kinds import Encoding
from bayesbandit.data.encoding.open_schema import OpenSchema
from bayesbandit.data.encoding.schema import MOST_FEATURES, Schema
from bayesbandit.data.encoding.vocabulary import Vocabulary
from bayesbandit.data.tables.frames import read_table
from bayesbandit.live.rounds import catalogue, names
from bayesbandit.live.rounds.names import Names

MOST_FORGOTTEN = 100_000

# A policy keeps matrices of features × features for each arm, which may hold so many numbers.
MOST_IN_MATRICES = 2**26


@dataclass(frozen=True)
class Layout:
    """Each change gives a new layout, so that bad input leaves the agent's as it was.

    Attributes:
        arms: The arms' names by their numbers, or None if each round brings its arms' features.
        intercept: Whether a context gets a last feature of 1.
        schema: The encoding that the user gave, if any. With items it is the context's.
        labelled: Otherwise, the one that is learnt from the features that come with labels.
        items: The features of the arms, and of forgotten ones that decisions still mention.
        removed: Those of `arms` that are no longer offered.
        forgotten: The latest arms that were forgotten. Each stays among the removed ones until
            the arms are next renumbered.
        dim: The length of an encoded context, or of an unnamed arm's features, once seen.
        origin: What is taken from the first features of a context. None until the first rounds
            have shown whether any lies far from zero.
        tasks: The labels of the tasks so far, or None for a policy that ignores tasks.
        most_tasks: The most that the policy can take, if there is a limit.
        learns: Whether new keys and categories get features. In a snapshot they count as none.
        grows: Whether `dim` may grow for those.
    """

    arms: Names | None
    intercept: bool
    schema: Schema | Vocabulary | None = None
    labelled: OpenSchema | None = None
    items: Items | None = None
    removed: Names = ()
    forgotten: Names = ()
    dim: int | None = None
    origin: tuple[float, ...] | None = None
    tasks: Names | None = None
    most_tasks: int | None = None
    learns: bool = True
    grows: bool = True

    @classmethod
    def of(cls, arms: Any, intercept: Any, schema: Any, items: Any) -> "Layout":
        """From the arguments of `Agent`."""
        named = None if arms is None else names.distinct(arms)
        layout = cls(named, checks.flag("intercept", intercept))
        layout = layout.with_encoding(_checked_schema(schema))
        if items is not None:
            layout = replace(layout, items=catalogue.read(items, named))
        if layout.items is None:
            return layout

        # The agent knows all the items, and offers those that were named.
        known = layout.items.arms
        offered = set(named or known)
        for name in offered - set(known):
            checks.one_of("item", name, known)
        return replace(layout, arms=known, removed=names.without(offered, known))

    @cached_property
    def per_arm(self) -> bool:
        """Whether each arm has a weight vector of its own."""
        return self.arms is not None and self.items is None

    @cached_property
    def numbers(self) -> dict[Hashable, int]:
        """The number of each arm that has not been forgotten."""
        forgotten = set(self.forgotten) if self.removed else ()
        return {arm: number for number, arm in enumerate(self.arms or ()) if arm not in forgotten}

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        """The number of each arm that is on offer."""
        removed = set(self.removed)
        return {arm: number for number, arm in enumerate(self.arms or ()) if arm not in removed}

    @cached_property
    def offered(self) -> np.ndarray:
        """Marks those arms. All the rounds that offer them share it."""
        mask = np.array([arm in self.positions for arm in self.arms or ()], bool)
        mask.flags.writeable = False
        return mask

    @cached_property
    def arm_items(self) -> Items:
        """The items in the order of `arms`."""
        assert self.items is not None
        return self.items.select(self.arms or ())

    @property
    def encoding(self) -> Schema | Vocabulary | OpenSchema | None:
        """What turns labelled values into features."""
        return self.schema or self.labelled

    @property
    def most_features(self) -> int:
        """The greatest `dim` to which new keys and categories may bring it."""
        if not self.grows:
            return self.dim or 0
        if self.items is not None:
            return self.items.most_context
        blocks = len(self.offered) if self.per_arm else 1
        return min(MOST_FEATURES, int((MOST_IN_MATRICES / blocks) ** 0.5))

    @cached_property
    def as_it_is(self) -> "Layout":
        """The layout for a question, which must not make the policy grow."""
        return self if self.dim is None else replace(self, grows=False)

    @cached_property
    def shift(self) -> np.ndarray | None:
        """The `origin` for a whole context with its intercept, or None if it is all zeros."""
        if not any(self.origin or ()):
            return None
        rest = (self.dim or 0) + (self.per_arm and self.intercept) - len(self.origin or ())
        return np.pad(np.array(self.origin), (0, rest))

    @cached_property
    def offered_dim(self) -> int:
        """The number of features that a policy is offered for an arm."""
        per_feature = 1 if self.items is None else self.items.values.shape[1] + 1
        return (self.dim or 0) * per_feature + self.constant_dim

    @property
    def constant_dim(self) -> int:
        """The number of those that come last and do not depend on the context."""
        if self.items is not None:
            return self.items.values.shape[1] + 1
        return int(self.per_arm and self.intercept)

    @property
    def input_names(self) -> list[Hashable]:
        """The names of the features of a context, or of an unnamed arm."""
        return list(range(self.dim or 0) if self.encoding is None else self.encoding.names)

    @property
    def feature_names(self) -> list[Hashable]:
        """The names of the features that a policy is offered."""
        read = self.input_names
        if self.items is not None:
            return list(replace(self.items, context_schema=Schema.plain(read)).names)
        return [*map(str, read), "intercept"] if self.intercept and self.per_arm else read

    def with_encoding(self, encoding: Encoding | None) -> "Layout":
        """Adopt a log's schema, which may hold items."""
        if not isinstance(encoding, Items):
            return replace(self, schema=encoding)
        items = self.items or replace(encoding, context_schema=Schema(()))
        return replace(self, schema=encoding.context_schema, items=items)

    def with_origin_of(self, other: "Layout") -> "Layout":
        """For a layout that was read ahead, before the agent settled its origin."""
        return self if self.origin == other.origin else replace(self, origin=other.origin)

    def with_arm(self, name: Any, features: Any) -> "Layout":
        """A removed arm keeps its number. A forgotten one must have lost it first."""
        arms = self._named_arms()
        (name,) = names.checked("an arm's name", [name])
        if name in self.positions:
            raise InputError(f"there is already an arm {name!r}")

        items = self.items
        if items is None:
            if features is not None:
                raise InputError(
                    "this agent's arms have no features of their own; pass the name alone"
                )
        elif features is not None:
            items = items.with_item(name, features)
        elif name not in self.numbers:
            raise InputError(
                f"this agent knows arms by their items' features; pass those of {name!r} as a dict"
            )

        return replace(
            self,
            arms=arms if name in arms else (*arms, name),
            removed=names.without({name}, self.removed),
            forgotten=names.without({name}, self.forgotten),
            items=items,
        )

    def without_arm(self, name: Any) -> "Layout":
        arms = self._named_arms()
        (position,) = self.indices("an arm's name", [name], len(arms))
        name = arms[position]
        if len(self.positions) == 1:
            raise InputError(f"{name!r} is the last arm; add another first")
        has_weights = self.dim is not None or not self.per_arm
        if not has_weights:
            return replace(self, arms=names.without({name}, arms))
        return replace(self, removed=(*self.removed, name))

    def with_forgotten(self, given: Any) -> "Layout":
        """One arm or several, whether on offer or removed."""
        arms = self._named_arms()
        is_one = not self.lists_arms(given)
        listed = names.checked("the arms to forget", [given] if is_one else given)
        gone = dict.fromkeys(arms[_number_of(name, self.numbers)] for name in listed)
        if all(name in gone for name in self.positions):
            raise InputError("that would leave no arm on offer; add another first")
        removed = (*names.without(gone, self.removed), *gone)
        return replace(self, removed=removed, forgotten=(*self.forgotten, *gone))

    def renumbered(self, mentioned: Iterable[Hashable]) -> "Layout":
        """Without the numbers of the forgotten arms. `mentioned` items keep their features."""
        arms = tuple(self.numbers)
        items = self.items
        if items is not None:
            former = [name for name in mentioned if name not in self.numbers]
            items = items.select([*arms, *(name for name in former if name in items.rows)])
        removed = tuple(name for name in self.removed if name in self.numbers)
        forgotten = self.forgotten[-MOST_FORGOTTEN:]
        return replace(self, arms=arms, items=items, removed=removed, forgotten=forgotten)

    def indices(self, name: str, arms: Any, count: int) -> np.ndarray:
        """The positions of these arms: names, or for unnamed arms rows below `count`."""
        given = names.checked(name, arms)
        if self.arms is None:
            what = f"each of {name}"
            return np.array([checks.integer(what, row, least=0, most=count - 1) for row in given])
        return np.array([_number_of(arm, self.positions) for arm in given])

    def lists_arms(self, value: Any) -> bool:
        """Whether it is a list of arms, and not one arm's name."""
        is_name = isinstance(value, str) or (names.is_name(value) and value in self.numbers)
        return isinstance(value, Iterable) and not is_name

    def places(self, arms: Names) -> np.ndarray:
        """The number of each of these arms, or −1 if it is unknown or forgotten."""
        return np.array([self.numbers.get(arm, -1) for arm in arms])

    def _named_arms(self) -> Names:
        if self.arms is None:
            raise InputError("this agent's arms have no names; each round brings its own")
        return self.arms


def _number_of(arm: Hashable, numbers: dict[Hashable, int]) -> int:
    if arm not in numbers:
        arm = checks.one_of("arm", arm, numbers)
    return numbers[arm]


def _checked_schema(schema: Any) -> Encoding | None:
    schema = containers.plain(schema)
    if isinstance(schema, pd.DataFrame):
        return Schema.fit(read_table(schema))
    if not isinstance(schema, Encoding | None):
        raise InputError(
            f"schema must be a log's schema, or a DataFrame of typical contexts; got {schema!r:.60}"
        )
    return schema

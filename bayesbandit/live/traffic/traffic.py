"""`Traffic`: an agent's rounds by arm, time and slot, and the delays of their rewards."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesbandit.core.checks import LARGEST, with_tuples
from bayesbandit.core.saveable import zero_padded
from bayesbandit.live.rounds.decisions import Entry
from bayesbandit.live.rounds.layout import MOST_IN_MATRICES, Layout
from bayesbandit.live.traffic.delays import Arrival, Delays
from bayesbandit.live.traffic.tally import Rows, Tally

MOST_ITEM_WEIGHTS = 2**18  # the items, times the features of a context and a constant
_MOST_FORMER_ITEMS = 1000
_PREFIX = "traffic."


@dataclass
class Traffic:
    """A named arm's key in the tally is its name, and an item's is its name with its features.

    Unnamed arms share the key None.

    Attributes:
        is_plain: Whether all rounds came one by one in their order, unranked, so that a policy can
            tell their periods by itself.
        latest: The time of the last of those rounds.
        news: How many have come or changed since the policy was last briefed.
    """

    tally: Tally = field(default_factory=Tally)
    delays: Delays = field(default_factory=Delays)
    is_plain: bool = True
    latest: float = -LARGEST
    news: float = 0.0

    @property
    def has_rounds(self) -> bool:
        return bool(self.tally.by_arm.rows.sum() > 0)

    def note(self, entry: Entry, weight: float) -> None:
        """A decision's round will be added, or with a negative weight taken out."""
        self.news += 1
        if weight != 1 or entry.position > 1 or entry.time < self.latest:
            self.is_plain = False
        else:
            self.latest = entry.time

    def note_many(self, count: int) -> None:
        self.is_plain, self.news = False, self.news + count

    def add(self, layout: Layout, rows: Rows) -> bool:
        """False if they would make it too large to keep.

        Their features are as `learnt_rows.played_in` gives them, and may lack the newest.
        """
        if layout.items is not None:
            items, dim = len(layout.offered), (layout.dim or 0) + 1
            if items * dim > MOST_ITEM_WEIGHTS or items * dim**2 > MOST_IN_MATRICES:
                return False
        features = zero_padded(rows.features, (len(rows.features), layout.dim or 0))
        if layout.shift is not None:
            features = features - layout.shift[: features.shape[1]]
        if layout.constant_dim:
            features = np.pad(features, ((0, 0), (0, 1)), constant_values=1)
        self.tally = self.tally.plus(rows._replace(features=features), layout.constant_dim > 0)
        return True

    def of_arms(self, layout: Layout) -> Tally:
        """The layout's arms in their order, and after them any former items."""
        keys = keys_of(layout, np.arange(len(layout.arms or [None])))
        if layout.items is not None:
            present = set(keys)
            keys += [key for key in self.tally.numbers if key not in present]
        elif layout.arms is not None:  # a forgotten arm may still have its number
            keys = [key if key in layout.numbers else object() for key in keys]
        dim = (layout.dim or 0) + (layout.constant_dim > 0)
        return self.tally.widened(dim).of_arms(keys)

    def keep_arms(self, layout: Layout) -> None:
        """Let the forgotten arms go. The latest former items stay, for what their features tell."""
        if layout.items is None:
            keys = [key for key in self.tally.numbers if key in layout.numbers]
        else:
            present = set(keys_of(layout, np.array(list(layout.numbers.values()))))
            former = [key for key in self.tally.numbers if key not in present]
            gone = set(former[:-_MOST_FORMER_ITEMS])
            keys = [key for key in self.tally.numbers if key not in gone]
        self.tally, self.news = self.tally.of_arms(keys), LARGEST

    def saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Plain values for JSON, and arrays."""
        tally, arrays = self.tally.saved()
        delays = vars(self.delays) | {"arrivals": list(self.delays.arrivals)}
        plain = vars(self) | {"tally": tally, "delays": delays}
        return plain, {_PREFIX + name: each for name, each in arrays.items()}

    @classmethod
    def restored(cls, plain: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Traffic":
        own = {name.removeprefix(_PREFIX): each for name, each in arrays.items()}
        arrivals = [Arrival(*each) for each in with_tuples(plain["delays"]["arrivals"])]
        delays = Delays(**plain["delays"] | {"arrivals": arrivals})
        parts: dict[str, Any] = {"tally": Tally.restored(plain["tally"], own), "delays": delays}
        return cls(**plain | parts)


def keys_of(layout: Layout, arms: Sequence[int] | np.ndarray) -> list[Hashable]:
    """The keys of the arms that have these numbers."""
    arms = np.asarray(arms).tolist()
    if layout.arms is None:
        return [None] * len(arms)
    if layout.items is None:
        return [layout.arms[arm] for arm in arms]
    keys = {arm: key_of(layout.arms[arm], layout.arm_items.values[arm]) for arm in set(arms)}
    return [keys[arm] for arm in arms]


def key_of(name: Hashable, item: np.ndarray | None) -> Hashable:
    """An item whose features change is another item."""
    return name if item is None else (name, tuple(item.tolist()))

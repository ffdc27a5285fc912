"""How an agent reads what its user passes: the two layouts, names, and padding."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.protocols import Offer
from bayesbandit.envs.tasks import numbered


@dataclass(frozen=True)
class Layout:
    """What an agent has learnt of its input. Reading returns a new layout, so bad input changes nothing.

    Attributes:
        arms: The names of the arms, or None if each round brings its arms' features.
        intercept: Whether a context gets a last feature of 1.
        dim: The number of features that the user passes, once seen.
        columns: Their names, from the first that came with names.
        tasks: The labels of the tasks so far, or None for a policy that ignores tasks.
        most_tasks: The most that the policy can take, if there is a limit.
    """

    arms: tuple[Hashable, ...] | None
    intercept: bool
    dim: int | None = None
    columns: tuple[Hashable, ...] | None = None
    tasks: tuple[Hashable, ...] | None = None
    most_tasks: int | None = None

    @classmethod
    def of(cls, arms: Any, intercept: Any) -> "Layout":
        if arms is None:
            return cls(None, False)
        names = _names("arms", arms)
        if len(set(names)) < len(names):
            raise InputError(f"arms has {next(name for name in names if names.count(name) > 1)!r} twice")
        return cls(names, checks.flag("intercept", intercept))

    @property
    def feature_names(self) -> list[Hashable]:
        names = list(self.columns or range(self.dim or 0))
        return [*map(str, names), "intercept"] if self.intercept else names

    def read(self, features: Any, available: Any = None, rounds: int | None = None) -> tuple["Layout", Offer]:
        """One offer as NumPy arrays, or with `rounds` that many."""
        features, columns = self._in_order(features)
        leading, axes = ((), ()) if rounds is None else ((rounds,), ("rounds",))
        if self.arms is None:
            if features is None:
                raise InputError("features are missing; for arms without any, name them with Agent(arms=[...])")
            values = checks.array("features", features, (*axes, "arms", "dim"))
        elif features is None:
            if not self.intercept:
                raise InputError("with intercept=False, named arms need a context")
            values = np.zeros((*leading, 0))
        else:
            values = checks.array("context", features, (*axes, "dim"))
        if values.shape[: len(leading)] != leading:
            raise InputError(f"there are features for {len(values)} rounds, and rewards for {rounds}")
        dim = values.shape[-1]
        if self.dim not in (None, dim):
            raise InputError(f"got {dim} features, but this agent has had {self.dim} so far")

        mask = np.ones(values.shape[:-1] if self.arms is None else (*leading, len(self.arms)), bool)
        if available is not None:
            mask[:] = False
            mask[..., self.indices("available", available, mask.shape[-1])] = True
        if self.intercept:
            values = np.concatenate([values, np.ones((*leading, 1))], axis=-1)
        layout = replace(self, dim=dim, columns=self.columns or columns)
        return layout, Offer(values, mask)  # type: ignore[arg-type]

    def with_task(self, offer: Offer, task: Any) -> tuple["Layout", Offer]:
        """Number the task of an offer, or the tasks of several, in order of first appearance."""
        if self.tasks is None:
            return self, offer
        if task is None:
            raise InputError("this policy needs each round's task; pass task=")
        leading = offer.mask.shape[:-1]
        numbers, labels = numbered(task, leading[0] if leading else 1, "rounds")
        tasks = tuple(dict.fromkeys(self.tasks + labels))
        if self.most_tasks is not None and len(tasks) > self.most_tasks:
            known = list(tasks[: self.most_tasks])
            raise InputError(
                f"unknown task {tasks[len(known)]!r}: the policy has room for {len(known)}, which are {known!r:.200}"
            )
        numbers = np.array([tasks.index(label) for label in labels], np.int64)[numbers]
        return replace(self, tasks=tasks), offer._replace(task=numbers.reshape(leading))  # type: ignore[arg-type]

    def indices(self, name: str, arms: Any, count: int) -> np.ndarray:
        """The positions of these arms: names, or for unnamed arms rows below `count`."""
        given = _names(name, arms)
        if self.arms is None:
            return np.array([checks.integer(f"each of {name}", row, least=0, most=count - 1) for row in given])
        position = {arm: index for index, arm in enumerate(self.arms)}
        return np.array([position[arm if arm in position else checks.one_of("arm", arm, position)] for arm in given])

    def _in_order(self, features: Any) -> tuple[Any, tuple[Hashable, ...] | None]:
        """Labelled features in the order in which they first came, and their labels."""
        if isinstance(features, Mapping):
            features = pd.Series(features)
        if not isinstance(features, pd.DataFrame | pd.Series):
            return features, None
        columns = tuple(features.keys())
        if len(set(columns)) < len(columns) or set(columns) != set(self.columns or columns):
            raise InputError(f"got the features {list(columns)}; expected {list(self.columns or set(columns))}")
        return features.to_numpy()[..., [columns.index(name) for name in self.columns or columns]], columns


def padded(offer: Offer, arms: int) -> Offer:
    """The offer, or offers, with unavailable arms added up to this many."""
    extra = arms - offer.mask.shape[-1]
    if extra == 0:
        return offer
    widths = [(0, 0)] * (offer.mask.ndim - 1) + [(0, extra)]
    return Offer(np.pad(offer.features, [*widths, (0, 0)]), np.pad(offer.mask, widths), offer.task)  # type: ignore[arg-type]


def _names(name: str, values: Any) -> tuple[Hashable, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list; got {values!r:.60}")
    if isinstance(values, set | frozenset):  # its order would differ from process to process
        values = sorted(values, key=str)
    items = np.asarray(values).tolist() if hasattr(values, "__array__") else values
    names = tuple(item.item() if isinstance(item, np.generic) else item for item in items)
    if not names or not all(isinstance(item, str | int | float) and item == item for item in names):
        raise InputError(f"{name} must list at least one arm, each a string or a number; got {values!r:.60}")
    return names

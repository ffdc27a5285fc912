"""The order in which tasks come, and their labels."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Int, PRNGKeyArray

from bayesbandit.core.checks import InputError

ORDERS = ("blocks", "cycle", "random")


class Schedule(NamedTuple):
    """What decides each round's task."""

    key: PRNGKeyArray
    rounds: int

    def tasks(self, order: str, count: int, times: Int[Array, " rounds"]) -> Int[Array, " rounds"]:
        if order == "random":
            return jax.vmap(lambda time: jax.random.randint(jax.random.fold_in(self.key, time), (), 0, count))(times)
        return times % count if order == "cycle" else times * count // self.rounds


def numbered(task: Any, length: int, what: str) -> tuple[np.ndarray, tuple[Hashable, ...]]:
    """Each entry's task as a number, in order of first appearance, and the tasks' labels."""
    labels = np.asarray(task, object)
    if labels.shape not in ((), (length,)):
        raise InputError(f"task must be one label, or one for each of the {length} {what}; got shape {labels.shape}")
    try:
        numbers, names = pd.factorize(np.broadcast_to(labels, length))
    except TypeError:
        raise InputError(f"a task's label must be a string or a number; got {task!r:.60}") from None
    if numbers.min() < 0:
        raise InputError(f"task is missing at position {numbers.argmin()}")
    return numbers.astype(np.int64), tuple(name.item() if isinstance(name, np.generic) else name for name in names)

"""Agents of one kind share their compiled steps, which are freed soon after the last of them.

A function under `jax.jit` keeps some megabytes for each shape that it has seen. So each kind of
agent has functions of its own, and they take their code with them when they go.
"""

import inspect
import weakref
from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any

from bayesbandit.core import compiled, steps
from bayesbandit.core.protocols import Problem

# An agent has two sets of steps. Those of the latest few kinds stay, for a loop that makes agents.
KEPT_SETS = 8

_IN_USE: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()


@lru_cache(maxsize=KEPT_SETS)
def shared(make: Callable[..., Any], *kind: Hashable) -> Any:
    """`make(*kind)`, or the one made earlier."""
    return _IN_USE.setdefault((make, *kind), make(*kind))


class StateSteps:
    """Steps on a whole state, for one structure of policy and one size. See `core/steps.py`."""

    def __init__(self, structure: Any, sizes: Problem) -> None:
        self.start = _own(steps.start)
        self.absorb = _own(steps.absorb, donate_argnames="state")
        self.with_new_chain = _own(steps.with_new_chain)
        self.with_new_arms = _own(steps.with_new_arms, static_argnames="known")
        self.with_new_features = _own(steps.with_new_features)
        self.many_scores = _own(steps.many_scores, static_argnames="draws")


def _own(step: Callable[..., Any], **options: Any) -> Any:
    """JAX keeps compiled code by function, so this compiles a new function that does the same."""
    return compiled.jit(partial(inspect.unwrap(step)), **options)

"""Runs of like length share their compiled code, since their arrays have one capacity.

Only the library's own policies and worlds are given a capacity. One of the user's may take
`Problem.rounds` for its horizon, or make arrays of `rounds` rows, and is told the very length.
"""

import math
from dataclasses import replace
from typing import Any, Self

import equinox as eqx
import jax

from bayesbandit.core.component import as_given
from bayesbandit.core.protocols import Problem

_LEAST_CAPACITY = 1280
_NEXT_CAPACITY = 4096  # and from there on, each is twice the last
_MOST_PADDING = 2**24  # features of offers, for rounds that never come


def capacity_for(rounds: int) -> int:
    if rounds <= _LEAST_CAPACITY:
        return _LEAST_CAPACITY
    return max(_NEXT_CAPACITY, 1 << (rounds - 1).bit_length())


def sizes_of_run(problem: Problem, rounds: int, policy: Any) -> Problem:
    """The sizes that a policy is told for a run of this length."""
    padding = (capacity_for(rounds) - rounds) * math.prod(problem.features_shape)
    has_users_part = any(map(_starts_itself, jax.tree.leaves(policy, is_leaf=_starts_itself)))
    is_exact = has_users_part or padding > _MOST_PADDING
    return replace(problem, rounds=rounds if is_exact else capacity_for(rounds))


class Length(eqx.Module):
    """The length of a run, as the library's worlds get it in place of an int.

    Attributes:
        rounds: The length itself, which is traced.
        capacity: A bound on it, for the shapes of arrays.
    """

    rounds: Any
    capacity: int = eqx.field(static=True)

    @classmethod
    def of(cls, rounds: "int | Self") -> Self:
        return cls(rounds, capacity_for(rounds)) if isinstance(rounds, int) else rounds


def is_of_library(thing: Any) -> bool:
    """Whether the library defines this function or class."""
    return str(getattr(thing, "__module__", "")).startswith("bayesbandit.")


def _starts_itself(part: Any) -> bool:
    """Whether this part of a policy is told the `Problem` in a method of the user's own."""
    methods = (getattr(type(as_given(part)), name, None) for name in ("init", "start"))
    return any(method is not None and not is_of_library(method) for method in methods)

"""Rounds go to compiled code in blocks of one length, so that one compilation serves them all."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from bayesbandit.core.protocols import Problem

T = TypeVar("T")

_BLOCK_NUMBERS = 2**19
_LONGEST_BLOCK = 1024


class Block(NamedTuple):
    """The numbers of a block's rows. Only the first `size` count, and the rest are padding."""

    rows: np.ndarray
    size: int


def block_length(problem: Problem) -> int:
    """As many rounds as fill a few megabytes.

    A world draws a block at a time, so saved results are replayed with this very rule.
    """
    numbers = problem.arms + math.prod(problem.features_shape)
    return max(1, min(_LONGEST_BLOCK, _BLOCK_NUMBERS // numbers))


def padded_blocks(total: int, length: int, until: int | None = None) -> Iterator[Block]:
    """The rows below `total`, in blocks of this length. The last is padded with the final row.

    With `until`, only the rows below that count, but the blocks hold the same rows as without.
    """
    until = total if until is None else until
    for start in range(0, until, length):
        rows = np.minimum(np.arange(start, start + length), total - 1)
        yield Block(rows, min(length, until - start))


def in_blocks(function: Callable[[Any], T], rows: Any, length: int = 128) -> T:
    """A compiled function of rows, on the host, for any number of them. There is at least one."""
    blocks = [
        take(jax.device_get(function(take(rows, places))), slice(size))
        for places, size in padded_blocks(len(jax.tree.leaves(rows)[0]), length)
    ]
    return joined(blocks)


def joined(parts: Sequence[T]) -> T:
    """Pytrees of rows, end to end."""
    whole: T = jax.tree.map(lambda *rows: np.concatenate(rows), *parts)
    return whole


def take(tree: T, index: Any) -> T:
    """Index the first axis of every array in a pytree."""
    return jax.tree.map(lambda leaf: leaf[index], tree)

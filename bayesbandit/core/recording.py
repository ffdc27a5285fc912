"""The compiled loop that plays a block's rounds, or makes draws, and records what each reports."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from bayesbandit.core.blocks import take

State = TypeVar("State")
Report = TypeVar("Report")


class _Loop(NamedTuple):
    row: Int[Array, ""]
    state: Any
    records: Any


def record_rounds(
    play_round: Callable[[State, Any], tuple[State, Report]],
    state: State,
    inputs: Any,
    first: int,
    last: int | Int[Array, ""],
    *,
    failed: Callable[[Report], Any] = lambda report: False,
) -> tuple[State, Report]:
    """Like `jax.lax.scan`, but between traced bounds, so that one compilation serves any stretch.

    Args:
        play_round: From the state and one row of `inputs` to the next state and a report.
        state: The state before row `first`.
        inputs: A pytree whose arrays have a row for each round.
        first: The first row to play.
        last: The row before which to stop.
        failed: Whether to stop after the round that gave this report.

    Returns:
        The last state, and the reports stacked by row. Rows that were not played hold zeros.
    """
    traced_once = jax.jit(play_round)  # for its shapes and for the loop alike
    length = len(jax.tree.leaves(inputs)[0])
    _, shapes = traced_once.eval_shape(state, take(inputs, 0))
    blank = jax.tree.map(lambda leaf: jnp.zeros((length, *leaf.shape), leaf.dtype), shapes)

    def step(loop: _Loop) -> _Loop:
        state, report = traced_once(loop.state, take(inputs, loop.row))
        records = jax.tree.map(lambda rows, new: rows.at[loop.row].set(new), loop.records, report)
        next_row = jnp.where(failed(report), last, loop.row + 1)
        return _Loop(next_row, state, records)

    start = _Loop(jnp.asarray(first, int), state, blank)
    end = jax.lax.while_loop(lambda loop: loop.row < last, step, start)
    return end.state, end.records

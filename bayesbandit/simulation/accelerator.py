"""Runs side by side on an accelerator, which one run alone would leave idle."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from bayesbandit.core import compiled, memory, steps
from bayesbandit.core.blocks import joined, take
from bayesbandit.core.checks import SamplerError
from bayesbandit.core.keys import Purpose
from bayesbandit.core.protocols import Info, Policy
from bayesbandit.simulation.played import Played, ended_early
from bayesbandit.simulation.run import Records, Run, Times, lacks_an_arm, rows_of

_BLOCK_BYTES = 2**23  # a run's block of rounds, and its copy in the stack


def play(runs: Sequence[Run], advance: Callable[[int], Any], *, keep_going: bool) -> list[Played]:
    """The records of one policy's runs, played as many at a time as fit.

    The host is called once for each block, and tells `advance` how many rounds were played.
    With `keep_going`, a `SamplerError` ends its own run and is not raised.
    """
    size = _batch_size(runs[0])
    played = []
    for start in range(0, len(runs), size):
        played += _play_batch(runs[start : start + size], advance, keep_going)
    return played


def _batch_size(run: Run) -> int:
    device_memory = jax.local_devices()[0].memory_stats() or {}
    room = device_memory.get("bytes_limit", memory.available())
    one_run = steps.state_bytes(run.policy, run.problem) + _BLOCK_BYTES
    one_run += run.reported().block_bytes
    return max(1, int(room // one_run))


def _play_batch(
    runs: Sequence[Run], advance: Callable[[int], Any], keep_going: bool
) -> list[Played]:
    policy = runs[0].policy
    play_block = runs[0].play_block
    states = _stacked([run.start() for run in runs])
    keys = _stacked([run.key(Purpose.CHOOSE) for run in runs])
    walks = [run.blocks(run.rounds) for run in runs]
    slices: list[list[Records]] = [[] for _ in runs]
    ended: dict[int, Played] = {}
    for blocks in zip(*walks, strict=True):
        times, size, _ = blocks[0]
        rounds = _stacked([block.rounds for block in blocks])
        states, info = _play_together(play_block, policy, states, rounds, keys, times, size)
        info = jax.device_get(info)
        for index, run in enumerate(runs):
            # A run that has ended stays in the batch, since a smaller one would be compiled anew.
            if index in ended:
                continue
            records = rows_of(info, (index, slice(size)))
            played = run.checked(records)
            slices[index].append(played)
            advance(len(played["arm"]))
            if lacks_an_arm(records):
                error = run.fault(take(states, index), records, times)
                if not (keep_going and isinstance(error, SamplerError)):
                    raise error
                ended[index] = ended_early(run, slices[index], error)
        if len(ended) == len(runs):
            break
    return [ended.get(index) or Played(joined(own)) for index, own in enumerate(slices)]


@partial(compiled.jit, static_argnames="play_block", donate_argnames="states")
def _play_together(
    play_block: Callable[..., tuple[Any, Info]],
    policy: Policy,
    states: Any,
    blocks: Any,
    keys: PRNGKeyArray,
    times: Times,
    size: int,
) -> tuple[Any, Info]:
    def play_one(state: Any, block: Any, key: PRNGKeyArray) -> tuple[Any, Info]:
        return play_block(policy, state, block, key, times, 0, size)

    return jax.vmap(play_one)(states, blocks, keys)


def _stacked(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)

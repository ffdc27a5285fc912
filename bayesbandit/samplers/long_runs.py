"""Long runs of chains on one target.

They go a block of draws at a time, so that one compilation serves any number of draws and any
warm-up. What needs no compiled code, such as the keys, is made in NumPy.
"""

from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray, UInt32

from bayesbandit.core import compiled, memory
from bayesbandit.core.blocks import in_blocks, joined, padded_blocks, take
from bayesbandit.core.predictor import generator_of
from bayesbandit.core.protocols import Info
from bayesbandit.core.recording import record_rounds
from bayesbandit.core.steps import strongly_typed
from bayesbandit.posterior.target import Sites

_LONGEST_BLOCK = 128
_BLOCK_BYTES = 2**26
_ADVICE = "lower chains, or the sampler's steps"


def run_chains(
    sampler: Any, target: Any, key: PRNGKeyArray, chains: int, draws: int, warmup: int
) -> tuple[Any, Info]:
    """A `BatchSampler`'s positions and info by chain and draw, without those of the warm-up."""
    generator = generator_of(key)

    def seeds(*shape: int) -> np.ndarray:
        return generator.integers(2**32, size=(*shape, 2), dtype=np.uint32)

    states = _first_states(sampler, target, seeds(chains))
    length = int(
        np.clip(_BLOCK_BYTES // (memory.size_of(jax.tree.leaves(states)) + 1), 1, _LONGEST_BLOCK)
    )
    blocks: list[Any] = []
    for numbers, size in padded_blocks(warmup + draws, length):
        arguments = sampler, target, states, seeds(length, chains), numbers < warmup, size
        if not blocks:
            compiled.within_memory(_block.trace(*arguments), "this posterior", _ADVICE)
        states, reports = _block(*arguments)
        blocks.append(take(jax.device_get(reports), np.flatnonzero(numbers[:size] >= warmup)))
    positions, info = jax.tree.map(lambda values: values.swapaxes(0, 1), joined(blocks))
    return positions, info


def sites_at(target: Any, positions: Any) -> Sites:
    """The target's sites on the host, at positions that lie along a first axis."""
    return in_blocks(partial(_sites, target), positions)


def draw_sites(
    sampler: Any, target: Any, key: PRNGKeyArray, chains: int, draws: int, warmup: int
) -> tuple[Sites, Info]:
    """The target's sites and the sampler's info, by chain and draw."""
    positions, info = sampler.sample(target, key, chains, draws, warmup)
    sites = sites_at(target, jax.tree.map(np.concatenate, positions))
    sites = jax.tree.map(lambda values: values.reshape(chains, draws, *values.shape[1:]), sites)
    # A draw without a momentum of its own gets a fresh one, so that ArviZ's energy plot works.
    coordinates = sum(leaf[0, 0].size for leaf in jax.tree.leaves(positions))
    kinetic = generator_of(key).spawn(1)[0].gamma(coordinates / 2, size=(chains, draws))
    defaults = {"energy": kinetic - info["lp"], "diverging": np.zeros((chains, draws), bool)}
    return sites, defaults | info


@compiled.jit_unoptimised
def _first_states(sampler: Any, target: Any, seeds: UInt32[Array, "chains 2"]) -> Any:
    return strongly_typed(sampler.first_states(target, jax.random.wrap_key_data(seeds)))


@compiled.jit
def _block(
    sampler: Any, target: Any, states: Any, seeds: Array, adapting: Array, size: int
) -> tuple[Any, Any]:
    def draw(states: Any, inputs: tuple[PRNGKeyArray, Array]) -> Any:
        return sampler.next_draws(states, target, *inputs)

    return record_rounds(draw, states, (jax.random.wrap_key_data(seeds), adapting), 0, size)


@compiled.jit
def _sites(target: Any, positions: Any) -> Any:
    return jax.vmap(target.sites)(positions)

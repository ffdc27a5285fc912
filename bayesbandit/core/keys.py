"""The random keys of a run. They depend on the seed and the run's number alone."""

import enum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from bayesbandit.core import compiled
from bayesbandit.core.protocols import Scalar


class Purpose(enum.IntEnum):
    """What a key is for. Saved results are replayed from these numbers, so they never change."""

    TRUTH = 0
    ROUNDS = 1
    INIT = 2
    CHOOSE = 3
    POSTERIOR = 4


def key_for(seed: int, run: int, purpose: Purpose) -> PRNGKeyArray:
    """An `Agent` has the keys of run 0."""
    return _folded(seed, run, int(purpose))


@compiled.jit_unoptimised
def _folded(seed: int, run: int, purpose: int) -> PRNGKeyArray:
    return jax.random.fold_in(jax.random.fold_in(key_of(seed), run), purpose)


def key_of(seed: int | Int[Array, ""]) -> PRNGKeyArray:
    """`jax.random.key` without the user's seed offset, which no entry point can switch off."""
    return jax.random.key(seed - jax.config.values["jax_random_seed_offset"])


class RoundKeys(NamedTuple):
    """One round's randomness: a key for the policy, and a uniform number that breaks ties."""

    policy: PRNGKeyArray
    tie: Scalar


def round_keys(key: PRNGKeyArray, round_: Int[Array, ""]) -> RoundKeys:
    policy_key, tie_key = jax.random.split(jax.random.fold_in(key, round_))
    return RoundKeys(policy_key, jax.random.uniform(tie_key))


def is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def without_key_type(leaf: Any) -> Any:
    """A random key as its integers, and any other array as it is."""
    return jax.random.key_data(leaf) if is_key(leaf) else leaf

"""Hashes: one by which an arm set is known when it comes again, and one that draws numbers."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, UInt64

from bayesbandit.core.protocols import Offer


def fingerprint(offer: Offer) -> UInt64[Array, ""]:
    """64 bits that ignore the arms that are not on offer and, for unnamed arms, their order."""
    features = offer.features.astype(jnp.float32)
    bits = jax.lax.bitcast_convert_type(features, jnp.uint32).astype(jnp.uint64)
    columns = jax.lax.broadcasted_iota(jnp.uint64, bits.shape, bits.ndim - 1)
    arms = _mix(bits + (columns << 32)).sum(-1)
    if offer.per_arm:
        arms += jnp.arange(offer.mask.size, dtype=jnp.uint64)
    task = jnp.asarray(0 if offer.task is None else offer.task).astype(jnp.uint64)
    return jnp.where(offer.mask, _mix(arms), 0).sum() + _mix(task)


def uniform_at(key: PRNGKeyArray, number: Array, stream: int = 0) -> Float[Array, ""]:
    """A uniform number that these three decide. It compiles far sooner than `jax.random` does."""
    high, low = jax.random.key_data(key).astype(jnp.uint64)
    seed = _mix((high << 32 | low) + np.uint64(stream))
    return (_mix(seed ^ _mix(number.astype(jnp.uint64))) >> 11) * 2.0**-53


def _mix(x: UInt64[Array, "..."]) -> UInt64[Array, "..."]:
    """SplitMix64."""
    x += np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> 31)

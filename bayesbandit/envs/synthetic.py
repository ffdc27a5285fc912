"""The pieces that synthetic worlds share."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from bayesbandit.core.protocols import Offer, Rounds


def instance_key(key: PRNGKeyArray, seed: int | None) -> PRNGKeyArray:
    """The run's own key, or with a seed the same key for all runs."""
    return key if seed is None else jax.random.key(seed)


def unit_vectors(key: PRNGKeyArray, *shape: int) -> Array:
    """Uniform on the sphere of the last axis."""
    # Normals are several times cheaper in float32, and the lengths are still made exact in float64.
    normals = jax.random.normal(key, shape, jnp.float32).astype(float)
    return normals / jnp.linalg.norm(normals, axis=-1, keepdims=True)


def all_offered(
    features: Array, means: Float[Array, "rounds arms"], rewards: Array, tasks: Array | None = None
) -> Rounds:
    """Rounds in which every arm may be played."""
    return Rounds(Offer(features, jnp.ones(means.shape, bool), tasks), means, rewards)


def gaussian_rewards(key: PRNGKeyArray, means: Float[Array, "rounds arms"], noise: float) -> Array:
    """One noise term a round, whichever arm is played, so that all policies meet the same noise."""
    return means + noise * jax.random.normal(key, (len(means), 1))


def bernoulli_rewards(key: PRNGKeyArray, means: Float[Array, "rounds arms"]) -> Array:
    """Ones and zeros, from one uniform number a round."""
    return (jax.random.uniform(key, (len(means), 1)) < means).astype(float)


def fresh_arms(key: PRNGKeyArray, shape: tuple[int, ...], arms: int, misspecification: float) -> tuple[Array, Array]:
    """Unit features of this shape, whose first axis is the round, and a Uniform(−ζ, ζ) error for each arm."""
    features_key, error_key = jax.random.split(key)
    return unit_vectors(features_key, *shape), misspecification * jax.random.uniform(
        error_key, (shape[0], arms), minval=-1
    )

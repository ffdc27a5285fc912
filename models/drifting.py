"""The feel-good posterior when θ takes a random walk, stated plainly.

`bb.FGTS(bb.priors.Drifting(...))` with β and λ given is tested against it.
"""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float, Int


def drifting(
    features: Float[Array, "rounds arms dim"],
    chosen: Int[Array, " rounds"],
    rewards: Float[Array, " rounds"],
    *,
    scale: float,
    inverse_temperature: float,
    feel_good: float,
    step_lengths: Float[Array, " rates"],
) -> None:
    """A step has one of `step_lengths`, such as path_length/horizon alone, as its root mean square length."""
    rounds, _, dim = features.shape
    rate = numpyro.sample("rate", dist.DiscreteUniform(0, len(step_lengths) - 1))
    drift = numpyro.deterministic("drift", jnp.asarray(step_lengths)[rate])
    first = numpyro.sample("first", dist.Normal(0, scale).expand([1, dim]).to_event(2))
    steps = numpyro.sample("steps", dist.Normal().expand([rounds, dim]).to_event(2))
    path = jnp.concatenate([first, drift / dim**0.5 * steps]).cumsum(0)
    numpyro.deterministic("theta", path[-1])

    predictions = jnp.matvec(features, path[:-1])
    errors = rewards - predictions[jnp.arange(rounds), chosen]
    numpyro.factor("fit", -inverse_temperature * jnp.sum(errors**2))
    numpyro.factor("feel_good", inverse_temperature * feel_good * jnp.sum(predictions.max(1)))

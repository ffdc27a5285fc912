"""The feel-good posterior when θ is now and then drawn afresh, stated plainly.

`bb.FGTS(bb.priors.Switching(...))` with β and λ given is tested against it.
"""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float, Int


def switching(
    features: Float[Array, "rounds arms dim"],
    chosen: Int[Array, " rounds"],
    rewards: Float[Array, " rounds"],
    *,
    scale: float,
    inverse_temperature: float,
    feel_good: float,
    hazard: float | None = None,
) -> None:
    """`hazard` is switches/horizon; None learns it. The path has a θ for each past round and for the next."""
    rounds, _, dim = features.shape
    chance = numpyro.sample("hazard", dist.Beta(0.5, 99.5)) if hazard is None else hazard
    changes = numpyro.sample("changes", dist.Bernoulli(chance).expand([rounds]).to_event(1))
    fresh = jnp.asarray(numpyro.sample("fresh", dist.Normal(0, scale).expand([rounds + 1, dim]).to_event(2)))
    starts = jax.lax.cummax(jnp.append(0, changes) * jnp.arange(rounds + 1))
    path = fresh[starts]
    numpyro.deterministic("theta", path[-1])
    numpyro.deterministic("change_point", starts[-1])

    predictions = jnp.matvec(features, path[:-1])
    errors = rewards - predictions[jnp.arange(rounds), chosen]
    numpyro.factor("fit", -inverse_temperature * jnp.sum(errors**2))
    numpyro.factor("feel_good", inverse_temperature * feel_good * jnp.sum(predictions.max(1)))

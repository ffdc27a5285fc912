"""The feel-good posterior for tasks whose θ share a few directions, stated plainly.

`bb.FGTS(bb.priors.LowRank(...))` is tested against it. Without the clip it can be improper.
"""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float, Int


def lowrank(
    features: Float[Array, "rounds arms dim"],
    chosen: Int[Array, " rounds"],
    rewards: Float[Array, " rounds"],
    task: Int[Array, " rounds"],
    *,
    rank: int,
    tasks: int,
    scale: float,
    inverse_temperature: float,
    feel_good: float,
    clip: float,
) -> None:
    """The paper's `scale` is √(rank/dim)."""
    rounds, _, dim = features.shape
    basis = numpyro.sample("basis", dist.Normal(0, scale).expand([dim, rank]).to_event(2))
    weights = numpyro.sample("weights", dist.Normal(0, rank**-0.5).expand([tasks, rank]).to_event(2))
    theta = jnp.inner(weights, basis)
    numpyro.deterministic("theta", theta)

    predictions = jnp.matvec(features, theta[task])
    errors = rewards - predictions[jnp.arange(rounds), chosen]
    numpyro.factor("fit", -inverse_temperature * jnp.sum(errors**2))
    numpyro.factor("feel_good", inverse_temperature * feel_good * jnp.sum(jnp.minimum(clip, predictions.max(1))))

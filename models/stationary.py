"""The feel-good posterior with one θ for all rounds, stated plainly.

    p(θ) ∝ N(θ; mean, scale²) · exp(−β Σ (r − a·θ)² + βλ Σ max a·θ)

`bb.FGTS(bb.priors.Gaussian(...))` samples a faster form of this, and is tested against it. Copy it to start a
model of your own. Named arms are the case in which each arm's features are zero outside its own block.
"""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float, Int


def stationary(
    features: Float[Array, "rounds arms dim"],
    chosen: Int[Array, " rounds"],
    rewards: Float[Array, " rounds"],
    *,
    scale: float,
    inverse_temperature: float,
    feel_good: float,
    mean: float = 0.0,
    clip: float = jnp.inf,
) -> None:
    rounds, _, dim = features.shape
    theta = numpyro.sample("theta", dist.Normal(mean, scale).expand([dim]).to_event(1))
    predictions = features @ theta
    errors = rewards - predictions[jnp.arange(rounds), chosen]
    numpyro.factor("fit", -inverse_temperature * jnp.sum(errors**2))
    numpyro.factor("feel_good", inverse_temperature * feel_good * jnp.sum(jnp.minimum(clip, predictions.max(1))))

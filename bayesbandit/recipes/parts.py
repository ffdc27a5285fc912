"""The sites that several recipes share."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float

from bayesbandit.adapter.history import History
from bayesbandit.core.protocols import Scalar


def standard_normal(name: str, shape: tuple[int, ...]) -> Array:
    """A site of independent N(0, 1) values."""
    return jnp.asarray(numpyro.sample(name, dist.Normal().expand(shape).to_event()))


def for_each_arm(history: History, values: Float[Array, " dim"]) -> Array:
    """One value a feature, in the shape of θ: repeated for each arm if the arms are named."""
    return jnp.broadcast_to(values, history.theta_shape)


def theta_from(history: History, weights: Array) -> Array:
    """The site `theta`, from weights that have no units.

    At about 1 each, they explain rewards of the size seen.
    """
    centre = for_each_arm(history, history.centre)
    units = for_each_arm(history, history.reward_scale * history.weight_scale)
    return jnp.asarray(numpyro.deterministic("theta", centre + units * weights))


def squared_loss(history: History, theta: Array) -> None:
    """The site `fit`: −β·Σ(r − a·θ)²."""
    numpyro.factor("fit", -history.inverse_temperature * history.squared_error(theta))


def tempered_likelihood(history: History, likelihood: dist.Distribution) -> None:
    """The site `fit`, which observes the rewards, as much colder than Bayes' rule as β is."""
    # Bayes' rule is β = 1/(2σ²).
    with numpyro.handlers.scale(scale=2 * history.inverse_temperature * history.noise_variance):
        numpyro.sample("fit", likelihood.mask(history.mask), obs=history.rewards)


def feel_good(history: History, theta: Array, reward_per_unit: Scalar | float = 1.0) -> None:
    """The site `feel_good`: βλ·Σ min(clip, max a·θ), times the reward that a unit of a·θ is."""
    weight = history.inverse_temperature * history.feel_good * reward_per_unit
    numpyro.factor("feel_good", weight * history.optimism(theta))

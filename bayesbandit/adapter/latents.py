"""A model's latent sites, unconstrained and laid out in one flat vector."""

import math
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Int, PRNGKeyArray
from numpyro import handlers
from numpyro.distributions import biject_to
from numpyro.infer import init_to_sample

from bayesbandit.core.checks import InputError
from bayesbandit.core.growth import embed
from bayesbandit.posterior.target import TRACING, Sites, Whitening


class Latents(eqx.Module):
    """The name and the shape of each site. In the vector they lie in the order of their names."""

    shapes: tuple[tuple[str, tuple[int, ...]], ...] = eqx.field(static=True)

    def filled_with(self, value: float) -> Sites:
        return {name: jnp.full(shape, value) for name, shape in self.shapes}

    @property
    def size(self) -> int:
        return sum(math.prod(shape) for _, shape in self.shapes)

    def unflatten(self, raw: Array) -> Sites:
        _, unflatten = ravel_pytree(self.filled_with(0.0))
        return unflatten(raw.ravel())

    def places_in(self, larger: "Latents") -> Int[Array, " size"]:
        """Where its coordinates lie among those of the same model with more arms."""
        ones = self.filled_with(1.0)
        zeros = larger.filled_with(0.0)
        if ones.keys() != zeros.keys():
            raise InputError(
                "the model has other sites with more arms, so arms cannot be added; name them at "
                "the start"
            )
        marks, _ = ravel_pytree({name: embed(ones[name], zeros[name]) for name in ones})
        return jnp.flatnonzero(marks)

    def moved(self, old: Whitening, larger: "Latents", fresh: Whitening) -> Whitening:
        """Each site keeps its Gaussian in its leading corner. The rest has the `fresh` one."""
        places = self.places_in(larger)
        square = 0, places[:, None], places[None]
        return Whitening(
            centre=fresh.centre.at[0, places].set(old.centre[0]),
            factor=fresh.factor.at[square].set(old.factor[0]),
            inverse=fresh.inverse.at[square].set(old.inverse[0]),
        )


def centre_and_scale(draws: Sites) -> tuple[Array, Array]:
    """Each coordinate's median, and its spread by the quantiles at one standard deviation.

    Those bear heavy tails.
    """
    flat = jax.vmap(lambda draw: ravel_pytree(draw)[0])(draws)
    low, median, high = jnp.quantile(flat, jnp.array([0.16, 0.5, 0.84]), axis=0)
    return median, jnp.where(high > low, (high - low) / 2, 1)


def prior_trace(model: Callable[[], Any], key: PRNGKeyArray) -> dict[str, Any]:
    """The sites of one run, with the latent ones drawn from their priors."""

    def draw(site: dict[str, Any]) -> Any:
        if site["type"] == "plate" and site["value"] is None:
            raise InputError(
                f"the model's plate {site['name']!r} takes a subsample, so its density is random, "
                "which MCMC cannot sample; leave subsample_size out"
            )
        return init_to_sample(site)

    drawing = handlers.substitute(handlers.seed(model, key), substitute_fn=draw)
    # `init_to_sample` draws with a leading axis, which NumPyro broadcasts against the parameters.
    with TRACING, jax.numpy_rank_promotion("allow"):
        return dict(handlers.trace(drawing).get_trace())


def trace_at(model: Callable[[], Any], values: Sites) -> dict[str, Any]:
    """The sites of one run, with the latent ones set to these values."""
    with TRACING:
        return dict(handlers.trace(handlers.substitute(seeded(model), values)).get_trace())


def unconstrained(sites: dict[str, Any]) -> Sites:
    """Each latent site's unconstrained value. It refuses a model that kernels cannot sample."""
    values = {}
    for name, site in sites.items():
        if site["type"] != "sample" or site["is_observed"]:
            continue
        support = site["fn"].support
        if support.is_discrete:
            raise InputError(
                f"the model's site {name!r} is discrete, and kernels need gradients; sum it out"
            )
        values[name] = biject_to(support).inv(site["value"])
    if not values:
        raise InputError("the model samples nothing; give its weights a prior with numpyro.sample")
    return values


def prior_draw(model: Callable[[], Any], key: PRNGKeyArray) -> Sites:
    """Each latent site's unconstrained value in one draw from the prior."""
    return unconstrained(prior_trace(model, key))


def flat_prior_draw(model: Callable[[], Any], key: PRNGKeyArray) -> Array:
    """A `prior_draw` as one vector."""
    return ravel_pytree(prior_draw(model, key))[0]


def runnable(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Callable[[], Any]:
    """A user's model with its arguments given."""

    def model() -> Any:
        # Users write plain NumPy broadcasting, whatever the caller's setting is.
        with jax.numpy_rank_promotion("allow"):
            return function(*arguments, **keywords)

    return model


def seeded(model: Callable[[], Any], seed: int = 0) -> Callable[[], Any]:
    """NumPyro's wrappers of Flax modules ask for a key, though all weights are then given."""
    return handlers.seed(model, jax.random.key(seed))

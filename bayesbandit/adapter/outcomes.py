"""The `Outcomes` of a NumPyro model, which are those of its one observed site."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.adapter.observed import by_row, family_of, log_likelihoods_of
from bayesbandit.core import compiled
from bayesbandit.core.blocks import in_blocks, take
from bayesbandit.core.keys import key_of
from bayesbandit.core.observations import Rows
from bayesbandit.core.outcomes import ByDrawAndRound, Outcomes, Places, SiteDraws
from bayesbandit.posterior.target import Sites

_AT_ONCE = 128  # draws and rows; a fixed number, so that any number of them compiles once


class Observing(Protocol):
    """A pytree that runs a model."""

    def observed(self, sites: Sites, row: Rows) -> dict[str, Any]:
        """The observed site for a single row, when the latent sites have these values."""


def outcomes_of(model: Observing, posterior: SiteDraws, past: Rows) -> Outcomes:
    can_draw, are_whole = _abilities(model, take(posterior, 0), take(past, 0))

    def log_likelihood(sites: SiteDraws, places: Places) -> ByDrawAndRound:
        rows = take(past, places)
        return np.asarray(rows.weights) * _by_blocks(partial(_log_probs, model), sites, rows)

    def rewards(sites: SiteDraws, places: Places, generator: np.random.Generator) -> ByDrawAndRound:
        def draw(sites: Sites, rows: Rows) -> Array:
            return _rewards(model, sites, rows, generator.integers(2**62))

        return _by_blocks(draw, sites, take(past, places))

    return Outcomes(log_likelihood, rewards if can_draw else None, are_whole)


def _abilities(model: Observing, sites: Any, row: Rows) -> tuple[bool, bool]:
    """Whether the site's distribution can be drawn from, and whether it gives whole numbers."""
    try:
        reward = jax.eval_shape(_reward, model, sites, row, key_of(0))
    except NotImplementedError:
        return False, False
    return True, not jnp.issubdtype(reward.dtype, jnp.floating)


def _by_blocks(evaluate: Callable[..., Array], sites: SiteDraws, rows: Rows) -> ByDrawAndRound:
    def of_some_draws(some: SiteDraws) -> np.ndarray:
        return np.transpose(in_blocks(lambda own: evaluate(some, own).T, rows, _AT_ONCE))

    return in_blocks(of_some_draws, sites, _AT_ONCE)


@compiled.jit
def _log_probs(model: Observing, sites: Sites, rows: Rows) -> Array:
    def log_prob(sites: Sites, row: Rows) -> Array:
        site = model.observed(sites, row)
        return by_row(log_likelihoods_of(site), 1, site)[0]

    return jax.vmap(jax.vmap(log_prob, (None, 0)), (0, None))(sites, rows)


@compiled.jit
def _rewards(model: Observing, sites: Sites, rows: Rows, seed: int) -> Array:
    keys = jax.random.split(key_of(seed), (_AT_ONCE, _AT_ONCE))
    return jax.vmap(jax.vmap(partial(_reward, model), (None, 0, 0)), (0, None, 0))(
        sites, rows, keys
    )


def _reward(model: Observing, sites: Sites, row: Rows, key: PRNGKeyArray) -> Array:
    with jax.numpy_rank_promotion("allow"):
        return jnp.ravel(family_of(model.observed(sites, row)).sample(key))[0]

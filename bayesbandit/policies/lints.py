"""Linear Thompson sampling."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.draws import Draws, Request
from bayesbandit.core.protocols import Facts, Offer
from bayesbandit.core.ridge import Ridge
from bayesbandit.policies.regression import RidgePolicy


class LinTS(RidgePolicy):
    """Draw θ ~ N(θ̂, scale²·V⁻¹) and play the arm that is best for it.

    Args:
        scale: Left out, the estimated noise σ̂, which makes the draw the plain Bayesian posterior.
        ridge: V is ridge·I + Σaaᵀ. Left out, it follows the size of each feature.
    """

    scale: float | None

    def __init__(self, *, scale: float | None = None, ridge: float | None = None) -> None:
        super().__init__(ridge=ridge)
        self.scale = checks.optional_number("scale", scale, least=0)

    def choose(self, fit: Ridge, offer: Offer, key: PRNGKeyArray) -> tuple[Ridge, Array, Facts]:
        return fit, offer.scores(self._draw(fit, key)), {}

    def posterior(self, fit: Ridge, request: Request, key: PRNGKeyArray) -> Draws:
        if request.sampler not in (None, "auto", "exact"):
            raise checks.InputError("LinTS draws exactly and takes no sampler; use FGTS(feel_good=0) to try one")
        keys = jax.random.split(key, (request.chains, request.draws))
        theta = jax.vmap(jax.vmap(lambda key: self._draw(fit, key)))(keys)
        beta = float(0.5 / jnp.square(self._spread(fit)))
        return Draws({"theta": theta}, {}, {"sampler": "Exact()", "inverse_temperature": beta, "feel_good": 0.0})

    def _spread(self, fit: Ridge) -> Array | float:
        return jnp.sqrt(fit.noise_variance) if self.scale is None else self.scale

    def _draw(self, fit: Ridge, key: PRNGKeyArray) -> Array:
        return fit.mean + self._spread(fit) * jnp.matvec(fit.root, jax.random.normal(key, fit.mean.shape))

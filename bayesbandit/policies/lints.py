"""Linear Thompson sampling."""

import time
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, PRNGKeyArray

from bayesbandit.core import checks, compiled
from bayesbandit.core.draws import Draws, DrawSettings
from bayesbandit.core.frozen import Frozen, Weights
from bayesbandit.core.predictor import generator_of
from bayesbandit.core.protocols import Info, Offer, Problem, Scalar, Scores
from bayesbandit.linear.fast_path import FastPathRule, Size
from bayesbandit.linear.ridge import Ridge, times
from bayesbandit.model.base import gaussian_outcomes
from bayesbandit.policies.regression import RidgePolicy

_Whitened = Float[np.ndarray, "chains draws blocks dim"]


class LinTS(RidgePolicy):
    """Draw θ from a Gaussian around the estimate, and play the arm that is best for it.

    With V = ridge·I + Σaaᵀ and θ̂ = V⁻¹Σra, an arm's score is

        a·θ,   where θ ~ N(θ̂, scale²·V⁻¹)

    Args:
        scale: Left out, the estimated noise σ̂, which makes the draw the plain Bayesian posterior.
        ridge: Left out, it follows the size of each feature.

    References:
        Agrawal and Goyal (2013), "Thompson Sampling for Contextual Bandits with Linear Payoffs",
        whose proof needs a larger scale. It is a baseline in "The Power of Feel-Good Thompson
        Sampling: A Unified Framework for Linear Bandits", Appendix B.1.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.Linear(dim=2, arms=3, noise=0.1)
        >>> result = bb.simulate(env, bb.LinTS(), rounds=200)
        >>> result.summary().regret.item() < 10  # uniform play loses over 100
        True
    """

    plays_ball: ClassVar[bool] = True

    scale: float | None

    def __init__(self, *, scale: float | None = None, ridge: float | None = None) -> None:
        super().__init__(ridge=ridge)
        self.scale = checks.optional_number("scale", scale, least=0)

    def choose(self, fit: Ridge, offer: Offer, key: PRNGKeyArray) -> tuple[Ridge, Scores, Info]:
        whitened = jax.random.normal(key, fit.mean.shape)
        theta = fit.mean + self._scale(fit) * times(fit.root, whitened)
        return fit, offer.scores(theta), {}

    def posterior(self, fit: Ridge, request: DrawSettings, key: PRNGKeyArray) -> Draws:
        """Independent draws from the Gaussian that `choose` draws from."""
        if request.sampler not in (None, "auto", "exact"):
            raise checks.InputError(
                "LinTS draws exactly and takes no sampler; use FGTS(feel_good=0) to try one"
            )
        began = time.perf_counter()
        generator = generator_of(key)
        mean, root, (in_play, noise) = jax.device_get((fit.mean, fit.root, _scales(self, fit)))
        scale = noise if request.bayes else in_play
        whitened, momentum = generator.normal(size=(2, request.chains, request.draws, *mean.shape))
        theta = mean + scale * np.einsum("bij,cdbj->cdbi", root, whitened, optimize=True)
        info, beta = _sample_stats(whitened, momentum), 0.5 / scale**2 if scale else np.inf
        draws = Draws(
            {"theta": theta}, info, "Exact()", True, float(beta), 0.0, time.perf_counter() - began
        )
        if request.past is None:
            return draws

        centre, ridge = jax.device_get((fit.penalty.centre, fit.penalty.ridge))
        prior = centre + noise * ridge**-0.5 * generator.normal(size=theta[:1].shape)
        outcomes = gaussian_outcomes({"theta": np.concatenate(theta)}, request.past)
        return draws._replace(prior={"theta": prior}, outcomes=outcomes)

    def fast_path_rule(self, fit: Ridge, problem: Problem, keys: PRNGKeyArray) -> FastPathRule:
        whitened = jax.vmap(lambda key: jax.random.normal(key, fit.mean.shape))(keys)
        greedy = FastPathRule.of(fit, problem, len(keys), has_rule=self.ridge is None)
        return greedy._replace(whitened=whitened, spread=Size.of(self.scale))

    def frozen(self, fit: Ridge, problem: Problem, draws: int, key: PRNGKeyArray) -> Frozen:
        whitened = jax.random.normal(key, (draws, *fit.mean.shape))
        deviations = jnp.einsum("bij,dbj->dbi", fit.root, whitened)
        return Weights(np.array(fit.mean[None] + self._scale(fit) * deviations))

    def _scale(self, fit: Ridge) -> Scalar | float:
        return jnp.sqrt(fit.noise_variance) if self.scale is None else self.scale


@compiled.jit
def _scales(policy: LinTS, fit: Ridge) -> tuple[Scalar | float, Scalar]:
    """The scale of play, and that of Bayes' rule."""
    return policy._scale(fit), jnp.sqrt(fit.noise_variance / fit.overfit)


def _sample_stats(whitened: _Whitened, momentum: _Whitened) -> dict[str, Any]:
    """What ArviZ expects of a sampler. The momentum serves only to give an energy."""
    potential = (whitened**2).sum((-2, -1)) / 2
    kinetic = (momentum**2).sum((-2, -1)) / 2
    diverging = np.zeros(potential.shape, bool)
    return {"lp": -potential, "energy": potential + kinetic, "diverging": diverging}

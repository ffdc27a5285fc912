"""The feel-good term, Σ min(clip, max a·θ) over past arm sets: value and gradient in one pass."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Float32

from bayesbandit.core.armsets import ArmSets, Segment
from bayesbandit.core.ridge import Penalty

Theta = Float[Array, "blocks dim"]


class Optimism(NamedTuple):
    """The term as a differentiable function of θ.

    The pass is in float32, and its sums in float64.

    Attributes:
        sets: The past arm sets.
        clip: The most that one round may add, or None.
        smooth: The temperature of a soft maximum, or None for the plain one.
        penalty: Its level is taken out before the pass, so that rewards near 100 keep their digits.
        active: False skips the pass, for a term whose weight is zero.
    """

    sets: ArmSets
    clip: Array | float | None
    smooth: Array | float | None
    penalty: Penalty
    active: Bool[Array, ""] | bool = True

    def __call__(self, theta: Theta) -> Float[Array, ""]:
        # The pass gives the gradient as the sum of the best arms, at a fraction of the cost of autodiff.
        anchor = jax.lax.stop_gradient(theta)
        value, gradient = jax.lax.stop_gradient(self.value_and_gradient(anchor))
        return value + jnp.vdot(gradient, theta - anchor)

    def value_and_gradient(self, theta: Theta) -> tuple[Float[Array, ""], Theta]:
        level = self.penalty.level
        theta = theta - jnp.where(level != 0, self.penalty.centre, 0)[None]
        rounded = theta.astype(jnp.float32)
        value, gradient = nothing = jnp.zeros(()), jnp.zeros_like(theta)
        for start, end, segment in self.sets.spans():
            more_value, more_gradient = jax.lax.cond(
                self.active & (self.sets.filled > start),
                lambda segment, weights: self._over(segment, weights, rounded),
                lambda *_: nothing,
                segment,
                self.sets.weights[start:end],
            )
            value, gradient = value + more_value, gradient + more_gradient
        return value + jnp.vdot(gradient, theta - rounded) + level * self.sets.rounds, gradient

    def _over(
        self, segment: Segment, weights: Float[Array, " slots"], theta: Float32[Array, "blocks dim"]
    ) -> tuple[Float[Array, ""], Theta]:
        per_arm = segment.features.ndim == 2
        arms, slots = segment.mask.shape
        rows = segment.features.reshape(-1, theta.shape[1])
        scores = theta @ rows.T if per_arm else (rows @ theta[0]).reshape(arms, slots)
        scores = jnp.where(segment.mask, scores, -jnp.inf)

        if self.smooth is None:
            best = scores.max(0)
            index = jax.lax.broadcasted_iota(jnp.int32, scores.shape, 0)
            winner = jnp.where(scores == best[None], index, arms - 1).min(0)  # quicker than argmax
            shares = index == winner[None]
        else:
            cooled = scores / jnp.float32(self.smooth)
            best, shares = self.smooth * jax.nn.logsumexp(cooled, axis=0), jax.nn.softmax(cooled, axis=0)

        best, slopes = best.astype(float), weights
        if self.clip is not None:
            ceiling = self.clip - self.penalty.level
            best, slopes = jnp.minimum(best, ceiling), jnp.where(best < ceiling, weights, 0)
        slopes = slopes.astype(jnp.float32)

        if per_arm:
            gradient = (shares * slopes[None]) @ rows
        elif self.smooth is None:
            gradient = slopes @ rows.at[winner * slots + jnp.arange(slots)].get(mode="promise_in_bounds")
        else:
            gradient = (shares * slopes[None]).ravel() @ rows
        return weights @ best, gradient.astype(float).reshape(theta.shape)

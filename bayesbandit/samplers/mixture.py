"""A mixture of unit Gaussians, one at each known mode, from which the jump proposes."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from bayesbandit.core.protocols import Scalar
from bayesbandit.posterior.target import Position

NEAR = 2.0  # modes closer than this many standard deviations are left to the local kernel


class Mixture(NamedTuple):
    """q(z) ∝ Σⱼ weightⱼ·N(z; centreⱼ, I), with z flattened."""

    centres: Float[Array, "modes size"]
    log_weights: Float[Array, " modes"]

    @classmethod
    def broad(cls, centres: Array, heights: Float[Array, " modes"]) -> Self:
        """Weights that fall slowly with the log height, for heights that may be rough or old."""
        depths = jnp.nan_to_num(heights.max() - heights, posinf=jnp.inf)
        return cls(centres.reshape(len(centres), -1), jax.nn.log_softmax(-jnp.log1p(depths)))

    def log_parts(self, z: Position) -> Float[Array, " modes"]:
        """The log of each component's share in q(z)."""
        return self.log_weights - ((z.reshape(1, -1) - self.centres) ** 2).sum(1) / 2

    def potential(self, z: Position) -> Scalar:
        """−log q(z), up to a constant."""
        return -jax.nn.logsumexp(self.log_parts(z))

    def squared_distances(self) -> Float[Array, "modes modes"]:
        return ((self.centres[:, None] - self.centres[None]) ** 2).sum(-1)


def up_planes(
    values: Float[Array, " modes"],
    slopes: Float[Array, "modes size"],
    strength: Scalar,
    clip: Array | float | None,
) -> tuple[Float[Array, "modes size"], Float[Array, " modes"]]:
    """The mode of N(z; 0, I)·exp(strength·min(clip, value + slope·z)), and its log height."""
    variances = (slopes**2).sum(1)
    # A mode lies `reach` times its slope from the origin: up its plane, as far as any clip.
    reach = jnp.full_like(values, strength)
    if clip is not None:
        reach = jnp.clip(jnp.nan_to_num((clip - values) / variances), 0, strength)
        values = jnp.minimum(values, clip)
    heights = strength * (values - values[0] + reach * variances) - reach**2 * variances / 2
    return reach[:, None] * slopes, heights

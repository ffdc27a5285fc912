"""The settings of the loss β·Σ[(r − a·θ)² − λ·min(clip, max a·θ)], and the rule for those left out."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

# Thompson sampling has β = 1/(2σ²). Draws sixteen times colder lose less, and leave exploring to the feel-good term.
COLDNESS = 8.0


class Loss(NamedTuple):
    """The arguments of `FGTS` that a prior needs. None leaves a number to be chosen from the data."""

    inverse_temperature: float | None
    feel_good: float | None
    clip: float | None
    smooth: float | None
    horizon: int | None
    memory: int | None

    def beta(self, noise_variance: Float[Array, ""]) -> Float[Array, ""]:
        """β as given, or 8/σ̂²."""
        given = self.inverse_temperature
        return COLDNESS / noise_variance if given is None else jnp.asarray(given, float)

    def lambda_(self, noise_variance: Float[Array, ""], rounds: Float[Array, ""]) -> Float[Array, ""]:
        """λ as given, or σ̂/√T, where the rounds so far stand in for a horizon that is unknown or past."""
        if self.feel_good is not None:
            return jnp.asarray(self.feel_good, float)
        return jnp.sqrt(noise_variance / jnp.maximum(rounds, self.horizon or 1))

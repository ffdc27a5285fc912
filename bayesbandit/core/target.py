"""What a sampler samples: a posterior over whitened coordinates z, in which it is nearly N(0, I)."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float
from numpyro.infer.util import potential_energy

from bayesbandit.core import ridge
from bayesbandit.core.optimism import Optimism, Theta
from bayesbandit.core.protocols import Offer

Position = Float[Array, "..."]
Potential = Callable[[Position], Float[Array, ""]]


class Target(Protocol):
    """A posterior whose log density holds the term `tilt · optimism(theta(z))`."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of z."""

    @property
    def tilt(self) -> Float[Array, ""]:
        """βλ, the weight of the feel-good term."""

    @property
    def optimism(self) -> Optimism:
        """The feel-good term."""

    def potential(self, z: Position) -> Float[Array, ""]:
        """Minus the log density, up to a constant."""

    def theta(self, z: Position) -> Theta:
        """The weights at z."""

    def slope(self, gradient: Theta) -> Position:
        """The gradient of z ↦ gradient·theta(z) at z = 0."""

    def deviations(self, offer: Offer) -> Float[Array, " arms"]:
        """The standard deviation of each arm's a·θ, were there no feel-good term."""


class TiltedGaussian(NamedTuple):
    """N(θ; mean, spread²·SSᵀ) · exp(tilt·optimism(θ)), with θ = mean + spread·Sz.

    A Gaussian prior and the squared loss together make the first factor, with spread = 1/√(2β).
    """

    mean: Theta
    root: Float[Array, "blocks dim dim"]
    spread: Float[Array, ""]
    tilt: Float[Array, ""]
    optimism: Optimism

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mean.shape

    def model(self) -> None:
        """The posterior as a NumPyro model."""
        z = numpyro.sample("z", dist.Normal().expand(self.shape).to_event())
        theta = numpyro.deterministic("theta", self.theta(z))
        numpyro.factor("feel_good", self.tilt * self.optimism(theta))

    def potential(self, z: Position) -> Float[Array, ""]:
        return potential_energy(self.model, (), {}, {"z": z})

    def theta(self, z: Position) -> Theta:
        return self.mean + self.spread * jnp.matvec(self.root, z)

    def slope(self, gradient: Theta) -> Position:
        return self.spread * jnp.vecmat(gradient, self.root)

    def deviations(self, offer: Offer) -> Float[Array, " arms"]:
        return self.spread * ridge.widths(self.root, offer)

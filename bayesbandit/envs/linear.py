"""Fresh random arms and one θ."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.component import Component
from bayesbandit.core.protocols import Problem, Rounds
from bayesbandit.envs.synthetic import (
    all_offered,
    bernoulli_rewards,
    fresh_arms,
    gaussian_rewards,
    instance_key,
    unit_vectors,
)


class Linear(Component):
    """Each round offers new unit vectors a, whose mean reward is a·θ + Uniform(−ζ, ζ) for a random θ.

    Args:
        dim: The number of features.
        arms: The number of arms in a round.
        noise: The standard deviation of a reward about its mean, or with `degrees_of_freedom` the scale.
        misspecification: ζ.
        norm: ‖θ‖.
        nonzero: How many of θ's weights are not zero. With `arm_spread`, how many of each arm's own, which
            are the same features for all arms. Left out, all of them.
        degrees_of_freedom: Makes the noise Student-t.
        clicks: Makes rewards Bernoulli, with the mean above as their log odds. They have no `noise`.
        arm_spread: Makes the arms named. A round brings one unit context, and each arm's weights are θ plus a
            vector of its own of this length.
        seed: Fixes one θ for all runs. None draws a new one for each.
    """

    dim: int = eqx.field(static=True)
    arms: int = eqx.field(static=True)
    noise: float | None
    misspecification: float
    norm: float
    nonzero: int | None = eqx.field(static=True)
    degrees_of_freedom: float | None
    clicks: bool = eqx.field(static=True)
    arm_spread: float | None
    seed: int | None = eqx.field(static=True)

    def __init__(
        self,
        *,
        dim: int,
        arms: int,
        noise: float | None = None,
        misspecification: float = 0.0,
        norm: float = 1.0,
        nonzero: int | None = None,
        degrees_of_freedom: float | None = None,
        clicks: bool = False,
        arm_spread: float | None = None,
        seed: int | None = None,
    ) -> None:
        self.dim = checks.integer("dim", dim)
        self.arms = checks.integer("arms", arms)
        self.clicks = checks.flag("clicks", clicks)
        if clicks and (noise, degrees_of_freedom) != (None, None):
            raise checks.InputError("clicks are Bernoulli, and take neither noise nor degrees_of_freedom")
        self.noise = None if clicks else checks.number("noise", noise, least=0)
        self.misspecification = checks.number("misspecification", misspecification, least=0)
        self.norm = checks.number("norm", norm, least=0)
        self.nonzero = None if nonzero is None else checks.integer("nonzero", nonzero, most=self.dim)
        self.degrees_of_freedom = checks.optional_number("degrees_of_freedom", degrees_of_freedom, above=1)
        self.arm_spread = checks.optional_number("arm_spread", arm_spread, least=0)
        self.seed = None if seed is None else checks.seed(seed)

    @property
    def problem(self) -> Problem:
        return Problem(arms=self.arms, dim=self.dim, per_arm=self.arm_spread is not None)

    def init(self, key: PRNGKeyArray, rounds: int) -> Float[Array, "*arms dim"]:
        weights_key, places_key, own_key = jax.random.split(instance_key(key, self.seed), 3)

        def sparse(key: PRNGKeyArray, *leading: int) -> Array:
            places = jax.random.permutation(places_key, self.dim)[: self.nonzero]
            return jnp.zeros((*leading, self.dim)).at[..., places].set(unit_vectors(key, *leading, len(places)))

        if self.arm_spread is None:
            return self.norm * sparse(weights_key)
        return self.norm * unit_vectors(weights_key, 1, self.dim) + self.arm_spread * sparse(own_key, self.arms)

    def describe(self, theta: Float[Array, "*arms dim"], rounds: int) -> xr.Dataset:
        return xr.Dataset({"theta": (("arm", "feature")[-theta.ndim :], np.asarray(theta))})

    def block(self, theta: Float[Array, "*arms dim"], key: PRNGKeyArray, times: Int[Array, " rounds"]) -> Rounds:
        (arms_key, noise_key), rounds = jax.random.split(key), len(times)
        shape = (rounds, self.dim) if self.problem.per_arm else (rounds, self.arms, self.dim)
        features, errors = fresh_arms(arms_key, shape, self.arms, self.misspecification)
        means = features @ theta.T + errors
        if self.noise is None:
            means = jax.nn.sigmoid(means)
            rewards = bernoulli_rewards(noise_key, means)
        elif self.degrees_of_freedom is None:
            rewards = gaussian_rewards(noise_key, means, self.noise)
        else:
            rewards = means + self.noise * jax.random.t(noise_key, self.degrees_of_freedom, (rounds, 1))
        return all_offered(features, means, rewards)

"""The base of the worlds like `Linear` whose θ depends on the round."""

import abc
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.component import Component
from bayesbandit.core.protocols import Problem, Rounds
from bayesbandit.envs.synthetic import all_offered, fresh_arms, gaussian_rewards


class Moving(Component):
    """Each round offers new unit vectors a, whose mean reward is a·θ + Uniform(−ζ, ζ) for that round's θ."""

    dim: int = eqx.field(static=True)
    arms: int = eqx.field(static=True)
    noise: float
    misspecification: float
    seed: int | None = eqx.field(static=True)

    def __init__(self, dim: int, arms: int, noise: float, misspecification: float, seed: int | None) -> None:
        self.dim, self.arms = checks.integer("dim", dim), checks.integer("arms", arms)
        self.noise = checks.number("noise", noise, least=0)
        self.misspecification = checks.number("misspecification", misspecification, least=0)
        self.seed = None if seed is None else checks.seed(seed)

    @abc.abstractmethod
    def init(self, key: PRNGKeyArray, rounds: int) -> Any:
        """Draw the hidden truth of one run."""

    @abc.abstractmethod
    def thetas(self, truth: Any, times: Int[Array, " rounds"]) -> Float[Array, "rounds dim"]:
        """θ in these rounds."""

    @property
    def problem(self) -> Problem:
        return Problem(arms=self.arms, dim=self.dim)

    def block(self, truth: Any, key: PRNGKeyArray, times: Int[Array, " rounds"]) -> Rounds:
        arms_key, noise_key = jax.random.split(key)
        features, errors = fresh_arms(arms_key, (len(times), self.arms, self.dim), self.arms, self.misspecification)
        means = jnp.matvec(features, self.thetas(truth, times)) + errors
        return all_offered(features, means, gaussian_rewards(noise_key, means, self.noise))

    def describe(self, truth: Any, rounds: int) -> xr.Dataset:
        """θ in each round, and the number of switches and the path length that it really has."""
        theta = np.asarray(self.thetas(truth, jnp.arange(rounds)))
        steps = np.linalg.norm(np.diff(theta, axis=0, prepend=theta[:1]), axis=1)
        facts = {"switches": np.count_nonzero(steps), "path_length": steps.sum()}
        return xr.Dataset(
            {"theta": (("round", "feature"), theta), "step": ("round", steps)} | facts, {"round": range(rounds)}
        )

    def instance(self, *, rounds: int) -> xr.Dataset:
        """`describe` for the one instance that a seed fixes."""
        if self.seed is None:
            raise checks.InputError("without a seed each run draws its own instance; see result.truth(run=...)")
        with jax.enable_x64(True):
            return self.describe(self.init(jax.random.key(0), checks.integer("rounds", rounds)), rounds)

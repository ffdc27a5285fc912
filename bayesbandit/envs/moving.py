"""The base of `Switching`, `Drifting` and `Lifelong`, whose θ depends on the round."""

import abc
from collections.abc import Callable
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bayesbandit.core import checks, compiled, memory
from bayesbandit.core.component import Component
from bayesbandit.core.lengths import capacity_for
from bayesbandit.core.protocols import Problem, Rounds
from bayesbandit.core.seeds import describe_instance, optional_seed
from bayesbandit.envs.synthetic import all_offered, checked_noise, fresh_arms, paid

_BYTES_A_NUMBER = 32  # describing a path takes four float64 copies of it


class MovingWorld(Component):
    """Round t offers new unit vectors a, whose mean reward is a·θₜ + Uniform(−ζ, ζ).

    A subclass says what θₜ is.
    """

    dim: int = eqx.field(static=True)
    arms: int = eqx.field(static=True)
    noise: float | None
    misspecification: float
    seed: int | None = eqx.field(static=True)

    def __init__(
        self,
        dim: int,
        arms: int,
        noise: float | None,
        clicks: bool,
        misspecification: float,
        seed: int | None,
    ) -> None:
        self.dim = checks.integer("dim", dim)
        self.arms = checks.integer("arms", arms)
        self.noise = checked_noise(noise, clicks)
        self.misspecification = checks.number("misspecification", misspecification, least=0)
        self.seed = optional_seed(seed)

    @abc.abstractmethod
    def init(self, key: PRNGKeyArray, rounds: int) -> Any:
        """Draw the hidden truth of one run."""

    @abc.abstractmethod
    def thetas(self, truth: Any, times: Int[Array, " rounds"]) -> Float[Array, "rounds dim"]:
        """θ in these rounds."""

    @property
    def clicks(self) -> bool:
        return self.noise is None

    @property
    def problem(self) -> Problem:
        return Problem(arms=self.arms, dim=self.dim)

    def block(self, truth: Any, key: PRNGKeyArray, times: Int[Array, " rounds"]) -> Rounds:
        arms_key, noise_key = jax.random.split(key)
        shape = (len(times), self.arms, self.dim)
        features, errors = fresh_arms(arms_key, shape, self.arms, self.misspecification)
        scores = jnp.matvec(features, self.thetas(truth, times)) + errors
        return all_offered(features, *paid(noise_key, scores, self.noise))

    def describe(self, truth: Any, rounds: int) -> xr.Dataset:
        """θ in each round, and the number of switches and the path length that it really has."""
        return described_path(in_each_round(type(self).thetas, self, truth, rounds))

    def instance(self, *, rounds: int) -> xr.Dataset:
        """`describe` for the one instance that a seed fixes."""
        size = _BYTES_A_NUMBER * checks.integer("rounds", rounds) * self.dim
        memory.require(size, "θ in every round", "lower rounds or dim")
        return describe_instance(self, rounds)


def in_each_round(method: Callable[..., Array], world: Any, truth: Any, rounds: int) -> np.ndarray:
    """A world's method of its truth and of some rounds' numbers, for all the rounds of a run."""
    times = np.arange(capacity_for(rounds)).clip(max=rounds - 1)
    return np.asarray(_call(method, world, truth, times))[:rounds]


@partial(compiled.jit_unoptimised, static_argnames="method")
def _call(method: Callable[..., Array], *arguments: Any) -> Array:
    return method(*arguments)


def described_path(theta: Float[np.ndarray, "rounds dim"]) -> xr.Dataset:
    """θ by round, the length of each step, and their number and sum."""
    moves = np.diff(theta, axis=0, prepend=theta[:1])
    steps = np.linalg.norm(moves, axis=1)
    variables = {
        "theta": (("round", "feature"), theta),
        "step": ("round", steps),
        "switches": np.count_nonzero(steps),
        "path_length": steps.sum(),
    }
    return xr.Dataset(variables, coords={"round": range(len(theta))})

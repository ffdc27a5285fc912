"""θ moves a little every round."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core import checks, memory
from bayesbandit.envs.moving import Moving
from bayesbandit.envs.synthetic import instance_key, unit_vectors


class Drifting(Moving):
    """θ starts as a unit vector and moves in one of two ways. The rest is as in `Linear`.

    Args:
        path_length: θ goes round a random unit circle at an even pace, this far in a run. A step is at most 2.
        step: θ takes a random walk, with this standard deviation in each coordinate each round.
    """

    path_length: float | None
    step: float | None

    def __init__(
        self,
        *,
        dim: int,
        arms: int,
        noise: float,
        path_length: float | None = None,
        step: float | None = None,
        misspecification: float = 0.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(dim, arms, noise, misspecification, seed)
        if (path_length is None) == (step is None):
            raise checks.InputError("give either path_length, for a circle, or step, for a random walk")
        if step is None and self.dim < 2:
            raise checks.InputError("a circle needs a dim of at least 2; give step= for a random walk")
        self.path_length = checks.optional_number("path_length", path_length, least=0)
        self.step = checks.optional_number("step", step, least=0)

    def init(self, key: PRNGKeyArray, rounds: int) -> Any:
        start_key, steps_key = jax.random.split(instance_key(key, self.seed))
        if self.path_length is not None:
            chord = jnp.minimum(self.path_length / max(rounds - 1, 1), 2)
            return jnp.linalg.qr(jax.random.normal(start_key, (self.dim, 2)))[0], 2 * jnp.arcsin(chord / 2)
        memory.require(32 * rounds * self.dim, "this random walk", "lower rounds or dim")
        steps = jnp.asarray(self.step) * jax.random.normal(steps_key, (rounds - 1, self.dim))
        return jnp.concatenate([unit_vectors(start_key, 1, self.dim), steps]).cumsum(0)

    def thetas(self, truth: Any, times: Array) -> Array:
        if self.path_length is None:
            return truth[times]
        plane, angle = truth
        return jnp.stack([jnp.cos(angle * times), jnp.sin(angle * times)], axis=1) @ plane.T

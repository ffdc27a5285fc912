"""θ moves a little every round."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.lengths import Length
from bayesbandit.core.seeds import instance_key
from bayesbandit.envs.moving import MovingWorld
from bayesbandit.envs.synthetic import orthonormal_columns, unit_vectors

LONGEST_STEP = 2  # on the unit circle: its diameter

Path = Float[Array, "rounds dim"]


class Circle(NamedTuple):
    """An orthonormal basis of the circle's plane, and the angle by which θ turns in a round."""

    plane: Float[Array, "dim 2"]
    angle: Float[Array, ""]


class Drifting(MovingWorld):
    """θ starts as a random unit vector, and goes round a circle or takes a random walk.

    Round t offers new unit vectors a, which pay r = a·θₜ + Uniform(−ζ, ζ) + noise·N(0, 1), with

        θₜ = u·cos ωt + v·sin ωt     for orthonormal u and v, and ω such that Σ ‖θₜ − θₜ₋₁‖ = P
        θₜ = θₜ₋₁ + step·N(0, I)     for a random walk

    The setting is Section 3.2.3 (Assumption 3.5) of "The Power of Feel-Good Thompson Sampling: A
    Unified Framework for Linear Bandits". The paper has no experiment in it, so both paths are the
    library's own. The arms are those of `Linear`.

    Args:
        dim: The number of features.
        arms: The number of arms in a round.
        noise: The standard deviation of a reward about its mean.
        path_length: P. θ goes round a random unit circle at an even pace, this far in a run. A
            step is at most 2.
        step: In place of `path_length`: θ takes a random walk, with this standard deviation in
            each coordinate each round.
        misspecification: ζ.
        clicks: Makes rewards Bernoulli, with the mean above as their log odds. They have no
            `noise`.
        seed: Fixes one path of θ for all runs. None draws a new one for each.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.Drifting(dim=4, arms=3, noise=0.1, path_length=1, seed=0)
        >>> env.instance(rounds=6)["step"].values.round(6).tolist()
        [0.0, 0.2, 0.2, 0.2, 0.2, 0.2]
    """

    path_length: float | None
    step: float | None

    def __init__(
        self,
        *,
        dim: int,
        arms: int,
        noise: float | None = None,
        path_length: float | None = None,
        step: float | None = None,
        misspecification: float = 0.0,
        clicks: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(dim, arms, noise, clicks, misspecification, seed)
        if (path_length is None) == (step is None):
            raise InputError("give either path_length, for a circle, or step, for a random walk")
        if step is None and self.dim < 2:
            raise InputError("a circle needs a dim of at least 2; give step= for a random walk")
        self.path_length = checks.optional_number("path_length", path_length, least=0)
        self.step = checks.optional_number("step", step, least=0)

    def init(self, key: PRNGKeyArray, rounds: int | Length) -> Circle | Path:
        start_key, steps_key = jax.random.split(instance_key(key, self.seed))
        length = Length.of(rounds)
        if self.path_length is None:
            return self._random_walk(start_key, steps_key, length.capacity)
        steps = jnp.maximum(length.rounds - 1, 1)
        chord = jnp.minimum(self.path_length / steps, LONGEST_STEP)
        plane = orthonormal_columns(start_key, self.dim, 2)
        return Circle(plane, angle=2 * jnp.arcsin(chord / 2))

    def thetas(self, truth: Circle | Path, times: Int[Array, " rounds"]) -> Path:
        if not isinstance(truth, Circle):
            return truth[times]
        angles = truth.angle * times
        in_plane = jnp.stack([jnp.cos(angles), jnp.sin(angles)], axis=1)
        return in_plane @ truth.plane.T

    def _random_walk(self, start_key: PRNGKeyArray, steps_key: PRNGKeyArray, rounds: int) -> Path:
        start = unit_vectors(start_key, 1, self.dim)
        steps = jnp.asarray(self.step) * jax.random.normal(steps_key, (rounds - 1, self.dim))
        return jnp.concatenate([start, steps]).cumsum(0)

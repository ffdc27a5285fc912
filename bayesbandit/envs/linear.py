"""Fresh random arms and one θ."""

import equinox as eqx
import jax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.component import Component
from bayesbandit.core.protocols import Problem, Rounds
from bayesbandit.envs.synthetic import all_offered, gaussian_rewards, instance_key, unit_vectors


class Linear(Component):
    """Each round offers new unit vectors a, whose mean reward is a·θ + Uniform(−ζ, ζ) for a unit θ.

    Args:
        dim: The number of features.
        arms: The number of arms in a round.
        noise: The standard deviation of a reward about its mean.
        misspecification: ζ.
        seed: Fixes one θ for all runs. None draws a new one for each.
    """

    dim: int = eqx.field(static=True)
    arms: int = eqx.field(static=True)
    noise: float
    misspecification: float
    seed: int | None = eqx.field(static=True)

    def __init__(
        self, *, dim: int, arms: int, noise: float, misspecification: float = 0.0, seed: int | None = None
    ) -> None:
        self.dim = checks.integer("dim", dim)
        self.arms = checks.integer("arms", arms)
        self.noise = checks.number("noise", noise, least=0)
        self.misspecification = checks.number("misspecification", misspecification, least=0)
        self.seed = None if seed is None else checks.seed(seed)

    @property
    def problem(self) -> Problem:
        return Problem(arms=self.arms, dim=self.dim)

    def init(self, key: PRNGKeyArray, rounds: int) -> Float[Array, " dim"]:
        return unit_vectors(instance_key(key, self.seed), self.dim)

    def block(self, theta: Float[Array, " dim"], key: PRNGKeyArray, times: Int[Array, " rounds"]) -> Rounds:
        arms_key, error_key, noise_key = jax.random.split(key, 3)
        features = unit_vectors(arms_key, len(times), self.arms, self.dim)
        errors = self.misspecification * jax.random.uniform(error_key, features.shape[:2], minval=-1)
        means = features @ theta + errors
        return all_offered(features, means, gaussian_rewards(noise_key, means, self.noise))

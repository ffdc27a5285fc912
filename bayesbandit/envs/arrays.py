"""A user's own world, given as arrays."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Int, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.component import Component
from bayesbandit.core.protocols import Problem, Rounds
from bayesbandit.envs.synthetic import all_offered, gaussian_rewards


class Arrays(Component):
    """Given features and mean rewards, with Gaussian noise. The means need not be linear in the features.

    Args:
        features: (rounds, arms, dim), or (arms, dim) for a fixed set.
        means: (rounds, arms), or (arms,) if they never change.
        noise: The standard deviation of a reward about its mean.
    """

    features: np.ndarray
    means: np.ndarray
    noise: float

    def __init__(self, features: ArrayLike, means: ArrayLike, *, noise: float) -> None:
        self.features = checks.array("features", features, ("arms", "dim"), ("rounds", "arms", "dim"))
        self.means = checks.array("means", means, ("arms",), ("rounds", "arms"))
        self.noise = checks.number("noise", noise, least=0)
        if any(a != b for a, b in zip(self.features.shape[-2::-1], self.means.shape[::-1], strict=False)):
            raise checks.InputError(
                "features and means must agree in their rounds and arms; "
                f"got shapes {self.features.shape} and {self.means.shape}"
            )

    @property
    def problem(self) -> Problem:
        *rounds, arms, dim = self.features.shape
        limit = min([*rounds, *self.means.shape[:-1]], default=None)
        return Problem(arms=arms, dim=dim, rounds=limit, fixed_arms=not rounds)

    def init(self, key: PRNGKeyArray, rounds: int) -> None:
        return None

    def block(self, truth: None, key: PRNGKeyArray, times: Int[Array, " rounds"]) -> Rounds:
        def by_round(values: np.ndarray, ndim: int) -> Array:
            if values.ndim == ndim:
                return jnp.asarray(values)[times]
            return jnp.broadcast_to(values, (len(times), *values.shape))

        means = by_round(self.means, 2)
        return all_offered(by_round(self.features, 3), means, gaussian_rewards(key, means, self.noise))

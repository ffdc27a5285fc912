"""Arms without contexts."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Int, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.component import Component
from bayesbandit.core.protocols import Problem, Rounds
from bayesbandit.envs.synthetic import all_offered, bernoulli_rewards, gaussian_rewards


class MultiArmed(Component):
    """Named arms whose only feature is an intercept.

    Args:
        means: Each arm's mean reward.
        noise: The standard deviation of Gaussian rewards. Left out, rewards are Bernoulli.
    """

    means: np.ndarray
    noise: float | None

    def __init__(self, means: ArrayLike, *, noise: float | None = None) -> None:
        self.means = checks.array("means", means, ("arms",))
        self.noise = checks.optional_number("noise", noise, least=0)
        if noise is None and not 0 <= self.means.min() <= self.means.max() <= 1:
            raise checks.InputError(
                f"Bernoulli means must be from 0 to 1; got {self.means.min():g} to {self.means.max():g}. "
                "Give noise= for Gaussian rewards"
            )

    @property
    def problem(self) -> Problem:
        return Problem(arms=len(self.means), dim=1, per_arm=True, fixed_arms=True)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return ("intercept",)

    def init(self, key: PRNGKeyArray, rounds: int) -> None:
        return None

    def block(self, truth: None, key: PRNGKeyArray, times: Int[Array, " rounds"]) -> Rounds:
        means = jnp.tile(self.means, (len(times), 1))
        rewards = bernoulli_rewards(key, means) if self.noise is None else gaussian_rewards(key, means, self.noise)
        return all_offered(jnp.ones((len(times), 1)), means, rewards)

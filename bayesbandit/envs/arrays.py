"""A user's own world, given as arrays."""

from collections.abc import Hashable
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Int, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.component import Component
from bayesbandit.core.protocols import Problem, Rounds
from bayesbandit.envs.synthetic import all_offered, gaussian_rewards
from bayesbandit.envs.tasks import numbered


class Arrays(Component):
    """Given features and mean rewards, with Gaussian noise. The means need not be linear in the features.

    Args:
        features: (rounds, arms, dim), or (arms, dim) for a fixed set.
        means: (rounds, arms), or (arms,) if they never change.
        noise: The standard deviation of a reward about its mean.
        task: One label for all rounds, or one a round.
    """

    features: np.ndarray
    means: np.ndarray
    noise: float
    task_numbers: np.ndarray | None
    task_names: tuple[Hashable, ...] | None = eqx.field(static=True)

    def __init__(self, features: ArrayLike, means: ArrayLike, *, noise: float, task: Any = None) -> None:
        self.features = checks.array("features", features, ("arms", "dim"), ("rounds", "arms", "dim"))
        self.means = checks.array("means", means, ("arms",), ("rounds", "arms"))
        self.noise = checks.number("noise", noise, least=0)
        if any(a != b for a, b in zip(self.features.shape[-2::-1], self.means.shape[::-1], strict=False)):
            raise checks.InputError(
                "features and means must agree in their rounds and arms; "
                f"got shapes {self.features.shape} and {self.means.shape}"
            )
        rounds = [*self.features.shape[:-2], *self.means.shape[:-1], np.size(task)][0] if np.ndim(task) else 1
        numbers, self.task_names = (None, None) if task is None else numbered(task, rounds, "rounds")
        self.task_numbers = None if numbers is None else numbers.reshape(np.shape(task))

    @property
    def task(self) -> Any:
        return None if self.task_names is None else np.array(self.task_names, object)[self.task_numbers]

    @property
    def problem(self) -> Problem:
        *rounds, arms, dim = self.features.shape
        limit = min([*rounds, *self.means.shape[:-1], *getattr(self.task_numbers, "shape", ())], default=None)
        return Problem(
            arms=arms, dim=dim, rounds=limit, fixed_arms=not rounds, tasks=len(self.task_names or ()) or None
        )

    def init(self, key: PRNGKeyArray, rounds: int) -> None:
        return None

    def block(self, truth: None, key: PRNGKeyArray, times: Int[Array, " rounds"]) -> Rounds:
        def by_round(values: np.ndarray, ndim: int) -> Array:
            if values.ndim == ndim:
                return jnp.asarray(values)[times]
            return jnp.broadcast_to(values, (len(times), *values.shape))

        means = by_round(self.means, 2)
        tasks = None if self.task_numbers is None else by_round(self.task_numbers, 1)
        return all_offered(by_round(self.features, 3), means, gaussian_rewards(key, means, self.noise), tasks)

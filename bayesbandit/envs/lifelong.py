"""Tasks whose θ lie in one subspace: the world of Figure 2 of the feel-good paper."""

from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.protocols import Problem, Rounds
from bayesbandit.envs.moving import Moving
from bayesbandit.envs.synthetic import instance_key, unit_vectors
from bayesbandit.envs.tasks import ORDERS, Schedule

Truth = tuple[Array, Schedule]


class Lifelong(Moving):
    """Each task's θ is Bw, for one orthonormal B and a unit w of its own. The rest is as in `Linear`.

    Args:
        tasks: The number of tasks.
        rank: The number of columns of B.
        order: "blocks" of equal length, a "cycle" of one round each, or "random".
    """

    tasks: int = eqx.field(static=True)
    rank: int = eqx.field(static=True)
    order: str = eqx.field(static=True)

    def __init__(
        self,
        *,
        dim: int,
        arms: int,
        noise: float,
        tasks: int,
        rank: int,
        order: str = "blocks",
        misspecification: float = 0.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(dim, arms, noise, misspecification, seed)
        self.tasks, self.rank = checks.integer("tasks", tasks), checks.integer("rank", rank)
        if self.rank > self.dim:
            raise checks.InputError(f"rank={rank} is above the dimension of θ, {dim}")
        self.order = checks.one_of("order", order, ORDERS)

    @property
    def problem(self) -> Problem:
        return replace(super().problem, tasks=self.tasks)

    def init(self, key: PRNGKeyArray, rounds: int) -> Truth:
        basis_key, weights_key, order_key = jax.random.split(instance_key(key, self.seed), 3)
        basis = jnp.linalg.qr(jax.random.normal(basis_key, (self.dim, self.rank)))[0]
        return unit_vectors(weights_key, self.tasks, self.rank) @ basis.T, Schedule(order_key, rounds)

    def thetas(self, truth: Truth, times: Array) -> Array:
        return truth[0][truth[1].tasks(self.order, self.tasks, times)]

    def block(self, truth: Truth, key: PRNGKeyArray, times: Array) -> Rounds:
        block = super().block(truth, key, times)
        return block._replace(offers=block.offers._replace(task=truth[1].tasks(self.order, self.tasks, times)))

    def describe(self, truth: Truth, rounds: int) -> xr.Dataset:
        task = np.asarray(truth[1].tasks(self.order, self.tasks, jnp.arange(rounds)))
        by_task = (("task", "feature"), np.asarray(truth[0]))
        return super().describe(truth, rounds).assign(round_task=("round", task), task_theta=by_task)

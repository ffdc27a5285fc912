"""Tasks whose θ lie in one subspace."""

from dataclasses import replace
from typing import NamedTuple, Self

import equinox as eqx
import jax
import numpy as np
import xarray as xr
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.lengths import Length
from bayesbandit.core.protocols import Problem, Rounds
from bayesbandit.core.seeds import instance_key
from bayesbandit.envs.moving import MovingWorld, described_path, in_each_round
from bayesbandit.envs.synthetic import orthonormal_columns, unit_vectors
from bayesbandit.envs.tasks import ORDERS, Schedule


class Truth(NamedTuple):
    """Each task's θ, and what decides each round's task."""

    task_thetas: Float[Array, "tasks dim"]
    schedule: Schedule

    @classmethod
    def drawn(
        cls, key: PRNGKeyArray, dim: int, rank: int, tasks: int, rounds: int | Length
    ) -> Self:
        """Unit vectors in one random subspace."""
        basis_key, weights_key, order_key = jax.random.split(key, 3)
        basis = orthonormal_columns(basis_key, dim, rank)
        weights = unit_vectors(weights_key, tasks, rank)
        return cls(weights @ basis.T, Schedule(order_key, Length.of(rounds).rounds))

    def described(self, round_tasks: np.ndarray) -> xr.Dataset:
        return described_path(np.asarray(self.task_thetas)[round_tasks]).assign(
            round_task=("round", round_tasks),
            task_theta=(("task", "feature"), np.asarray(self.task_thetas)),
        )


def checked_rank(rank: int, dim: int) -> int:
    if checks.integer("rank", rank) > dim:
        raise InputError(f"rank={rank} is above the dimension of θ, {dim}")
    return int(rank)


class Lifelong(MovingWorld):
    """M tasks, whose θ share a subspace of k dimensions. Each round names its task.

    A round of task m offers new unit vectors a, which pay

        r = a·Bwₘ + Uniform(−ζ, ζ) + noise·N(0, 1)

    for one random orthonormal B, and a random unit wₘ for each task.

    The setting is Section 3.2.4 (Assumption 3.6) of "The Power of Feel-Good Thompson Sampling: A
    Unified Framework for Linear Bandits". With tasks in blocks and ζ = 0 it is the world of that
    paper's Appendix B.2 and Figure 2.

    Args:
        dim: The number of features.
        arms: The number of arms in a round.
        noise: The standard deviation of a reward about its mean.
        tasks: M, the number of tasks.
        rank: k, the number of columns of B.
        order: How tasks come: in "blocks" of equal length, in a "cycle" of one round each, or at
            "random".
        misspecification: ζ.
        clicks: Makes rewards Bernoulli, with the mean above as their log odds. They have no
            `noise`.
        seed: Fixes the tasks and their order for all runs. None draws new ones for each.

    Examples:
        >>> import numpy as np
        >>> import bayesbandit as bb
        >>> env = bb.envs.Lifelong(dim=4, arms=3, noise=0.1, tasks=3, rank=2, seed=0)
        >>> truth = env.instance(rounds=6)
        >>> truth["round_task"].values.tolist()
        [0, 0, 1, 1, 2, 2]
        >>> int(np.linalg.matrix_rank(truth["task_theta"], tol=1e-9))
        2
    """

    tasks: int = eqx.field(static=True)
    rank: int = eqx.field(static=True)
    order: str = eqx.field(static=True)

    def __init__(
        self,
        *,
        dim: int,
        arms: int,
        noise: float | None = None,
        tasks: int,
        rank: int,
        order: str = "blocks",
        misspecification: float = 0.0,
        clicks: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(dim, arms, noise, clicks, misspecification, seed)
        self.tasks = checks.integer("tasks", tasks)
        self.rank = checked_rank(rank, self.dim)
        self.order = checks.one_of("order", order, ORDERS)

    @property
    def problem(self) -> Problem:
        return replace(super().problem, tasks=self.tasks)

    def init(self, key: PRNGKeyArray, rounds: int | Length) -> Truth:
        return Truth.drawn(instance_key(key, self.seed), self.dim, self.rank, self.tasks, rounds)

    def thetas(self, truth: Truth, times: Int[Array, " rounds"]) -> Float[Array, "rounds dim"]:
        return truth.task_thetas[self._tasks_at(truth, times)]

    def block(self, truth: Truth, key: PRNGKeyArray, times: Int[Array, " rounds"]) -> Rounds:
        block = super().block(truth, key, times)
        offers = block.offers._replace(task=self._tasks_at(truth, times))
        return block._replace(offers=offers)

    def describe(self, truth: Truth, rounds: int) -> xr.Dataset:
        """θ in each round, each round's task, and each task's θ."""
        return truth.described(in_each_round(type(self)._tasks_at, self, truth, rounds))

    def _tasks_at(self, truth: Truth, times: Int[Array, " rounds"]) -> Int[Array, " rounds"]:
        return truth.schedule.tasks(self.order, self.tasks, times)

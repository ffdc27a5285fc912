"""Tasks on the unit ball, whose θ lie in one subspace."""

from dataclasses import replace

import equinox as eqx
import xarray as xr
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.lengths import Length
from bayesbandit.core.protocols import Problem
from bayesbandit.core.seeds import instance_key
from bayesbandit.envs.ball.base import BallWorld
from bayesbandit.envs.lifelong import Truth, checked_rank
from bayesbandit.envs.moving import in_each_round
from bayesbandit.envs.tasks import ORDERS


class LifelongBall(BallWorld):
    """`Ball`, with M tasks whose θ share a random subspace of k dimensions.

    It is the world of Lemma F.3 of "The Power of Feel-Good Thompson Sampling: A Unified Framework
    for Linear Bandits". The tasks are those of `Lifelong`, times `norm`.

    Args:
        dim: As for `Ball`.
        tasks: M.
        rank: k.
        order: As for `Lifelong`.
        noise: As for `Ball`.
        norm: Each task's ‖θ‖.
        misspecification: As for `Ball`.
        seed: Fixes the tasks and their order for all runs. None draws new ones for each.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.LifelongBall(dim=4, tasks=3, rank=2)
        >>> bb.simulate(env, bb.Uniform(), rounds=6).truth()["round_task"].values.tolist()
        [0, 0, 1, 1, 2, 2]
    """

    tasks: int = eqx.field(static=True)
    rank: int = eqx.field(static=True)
    order: str = eqx.field(static=True)

    def __init__(
        self,
        *,
        dim: int,
        tasks: int,
        rank: int,
        order: str = "blocks",
        noise: float | None = 0.5,
        norm: float = 1.0,
        misspecification: float = 0.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(dim, noise, norm, misspecification, seed)
        self.tasks = checks.integer("tasks", tasks)
        self.rank = checked_rank(rank, self.dim)
        self.order = checks.one_of("order", order, ORDERS)

    @property
    def problem(self) -> Problem:
        return replace(super().problem, tasks=self.tasks)

    def init(self, key: PRNGKeyArray, rounds: int | Length) -> Truth:
        truth = Truth.drawn(instance_key(key, self.seed), self.dim, self.rank, self.tasks, rounds)
        return truth._replace(task_thetas=self.norm * truth.task_thetas)

    def thetas(self, truth: Truth, times: Int[Array, " rounds"]) -> Float[Array, "rounds dim"]:
        return truth.task_thetas[self.round_tasks(truth, times)]

    def round_tasks(self, truth: Truth, times: Int[Array, " rounds"]) -> Int[Array, " rounds"]:
        return truth.schedule.tasks(self.order, self.tasks, times)

    def describe(self, truth: Truth, rounds: int) -> xr.Dataset:
        """θ in each round, each round's task, and each task's θ."""
        return truth.described(in_each_round(type(self).round_tasks, self, truth, rounds))

"""A table of items with known rewards."""

from collections.abc import Hashable
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Int, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.component import Component
from bayesbandit.core.protocols import Problem, Rounds
from bayesbandit.envs.synthetic import all_offered, gaussian_rewards
from bayesbandit.envs.tasks import ORDERS, Schedule, numbered


class Pool(Component):
    """Each round offers `arms` different items, drawn uniformly and in random order.

    Args:
        features: (items, dim). A DataFrame's columns name the features.
        rewards: Each item's mean reward.
        arms: The number of items in a round.
        noise: The standard deviation of a reward about its mean.
        task: Each item's task. A round then offers items of one task.
        order: How tasks come: in "blocks", in a "cycle" or at "random".
    """

    savable: ClassVar[bool] = False

    features: np.ndarray
    rewards: np.ndarray
    arms: int = eqx.field(static=True)
    noise: float
    task: np.ndarray | None
    order: str = eqx.field(static=True)
    feature_names: tuple[str, ...] | None = eqx.field(static=True)
    task_names: tuple[Hashable, ...] | None = eqx.field(static=True)
    by_task: np.ndarray
    edges: np.ndarray

    def __init__(
        self,
        features: ArrayLike,
        rewards: ArrayLike,
        *,
        arms: int,
        noise: float = 0.0,
        task: Any = None,
        order: str = "random",
    ) -> None:
        self.features = checks.array("features", features, ("items", "dim"))
        self.rewards = checks.array("rewards", rewards, ("items",))
        if (items := len(self.features)) != len(self.rewards):
            raise InputError(f"there are features for {items} items, and rewards for {len(self.rewards)}")
        self.arms, self.noise = checks.integer("arms", arms, most=items), checks.number("noise", noise, least=0)
        self.order = checks.one_of("order", order, ORDERS)
        self.feature_names = tuple(map(str, getattr(features, "columns", ()))) or None
        self.task, self.task_names = (None, None) if task is None else numbered(task, items, "items")
        groups = np.zeros(items, int) if self.task is None else self.task
        if (sizes := np.bincount(groups)).min() < self.arms:
            name = (self.task_names or ())[sizes.argmin()]
            raise InputError(f"task {name!r} has {sizes.min()} items, and a round needs arms={arms}")
        self.by_task, self.edges = np.argsort(groups, kind="stable"), np.append(0, sizes.cumsum())

    @property
    def problem(self) -> Problem:
        return Problem(arms=self.arms, dim=self.features.shape[1], tasks=len(self.task_names or ()) or None)

    def init(self, key: PRNGKeyArray, rounds: int) -> Schedule:
        return Schedule(key, rounds)

    def block(self, schedule: Schedule, key: PRNGKeyArray, times: Int[Array, " rounds"]) -> Rounds:
        tasks, edges = schedule.tasks(self.order, len(self.edges) - 1, times), jnp.asarray(self.edges)
        keys = jax.random.split(key, len(times) + 1)
        places = jax.vmap(self._distinct)(keys[1:], jnp.diff(edges)[tasks])
        items = jnp.asarray(self.by_task)[edges[tasks][:, None] + places]
        means = jnp.asarray(self.rewards)[items]
        rewards = gaussian_rewards(keys[0], means, self.noise)
        return all_offered(jnp.asarray(self.features)[items], means, rewards, None if self.task is None else tasks)

    def _distinct(self, key: PRNGKeyArray, count: Int[Array, ""]) -> Int[Array, " arms"]:
        """Floyd's sample without replacement, whose cost does not grow with `count`."""
        draws_key, order_key = jax.random.split(key)
        tops = count - self.arms + jnp.arange(self.arms)
        draws = jax.random.randint(draws_key, (self.arms,), 0, tops + 1)

        def take(index: Array, taken: Array) -> Array:
            return taken.at[index].set(jnp.where((taken == draws[index]).any(), tops[index], draws[index]))

        return jax.random.permutation(order_key, jax.lax.fori_loop(0, self.arms, take, jnp.full(self.arms, -1)))

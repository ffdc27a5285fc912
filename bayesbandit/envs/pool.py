"""A table of items with known rewards."""

from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, ArrayLike, Int, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.component import Component
from bayesbandit.core.lengths import Length
from bayesbandit.core.protocols import Problem, Rounds
from bayesbandit.envs.asirra import Source, cats_and_dogs
from bayesbandit.envs.synthetic import all_offered, gaussian_rewards
from bayesbandit.envs.tasks import (
    ORDERS,
    Labels,
    Schedule,
    labels_of,
    numbered,
    numbered_groups,
    task_count,
)


class Pool(Component):
    """Each round offers `arms` different items, or one item of each group.

    The items are drawn uniformly and come in random order. Item i has features[i], and pays

        r = rewards[i] + noise·N(0, 1)

    This world is the library's own. It is modelled on the experiment that `Pool.asirra` builds.

    Args:
        features: (items, dim). A DataFrame's columns name the features.
        rewards: Each item's mean reward.
        arms: The number of items in a round. With `groups` it is their number, and may be left out.
        groups: Each item's group. A round then offers one item of each group.
        noise: The standard deviation of a reward about its mean.
        task: Each item's task. A round then offers items of one task.
        order: How tasks come: in "blocks", in a "cycle" or at "random".

    Attributes:
        task: Each item's task, as an index into `task_names`.
        by_cell: The items, sorted by cell. A cell is the items of one task and one group.
        edges: Where the cells begin and end: cell c is by_cell[edges[c]:edges[c + 1]].

    Examples:
        >>> import pandas as pd
        >>> import bayesbandit as bb
        >>> items = pd.DataFrame({"price": [1, 2, 3, 4], "stars": [3, 5, 4, 4]})
        >>> env = bb.envs.Pool(items, [0.2, 0.9, 0.4, 0.1], groups=["new", "new", "used", "used"])
        >>> env.problem.arms, env.feature_names
        (2, ('price', 'stars'))
    """

    savable: ClassVar[bool] = False  # the items are the user's data, and theirs to hand back

    features: np.ndarray
    rewards: np.ndarray
    arms: int = eqx.field(static=True)
    groups: np.ndarray | None
    noise: float
    task: np.ndarray | None
    order: str = eqx.field(static=True)
    feature_names: tuple[str, ...] | None = eqx.field(static=True)
    task_names: Labels | None = eqx.field(static=True)
    by_cell: np.ndarray
    edges: np.ndarray

    def __init__(
        self,
        features: ArrayLike,
        rewards: ArrayLike,
        *,
        arms: int | None = None,
        groups: Any = None,
        noise: float = 0.0,
        task: Any = None,
        order: str = "random",
    ) -> None:
        self.features = checks.array("features", features, ("items", "dim"))
        self.rewards = checks.array("rewards", rewards, ("items",))
        items = len(self.features)
        if items != len(self.rewards):
            raise InputError(
                f"there are features for {items} items, and rewards for {len(self.rewards)}"
            )

        group_names: Labels = ()
        self.groups = None
        if groups is not None:
            self.groups, group_names = numbered_groups(groups, items)
        self.arms = _arms_a_round(arms, len(group_names), items)
        self.noise = checks.number("noise", noise, least=0)
        self.order = checks.one_of("order", order, ORDERS)
        self.feature_names = _column_names(features)
        self.task = self.task_names = None
        if task is not None:
            self.task, self.task_names = numbered(task, items, "items")

        cells = self._cells(group_names)
        self.by_cell = np.argsort(cells, kind="stable")
        self.edges = np.append(0, np.bincount(cells).cumsum())

    @classmethod
    def asirra(cls, source: Source, *, misspecification: float | None = None) -> Self:
        """One cat and one dog a round, as features of length 1. The cat pays 1 and the dog 0.

        It is the experiment of Section 8.2 and Appendix B.2 of "On the Interplay Between
        Misspecification and Sub-optimality Gap: From Linear Contextual Bandits to Linear MDPs".

        Args:
            source: The path of an .npz file with `features` (images, dim) and `is_cat` (images),
                as `bayesbandit features` writes it, or the pair (features, is_cat).
            misspecification: ζ. Keep only the images with |x·θ − reward| ≤ ζ, where θ is the
                least-squares fit to all of them. Left out, all are kept.

        Examples:
            The last cat looks like a dog, and is left out.

            >>> import bayesbandit as bb
            >>> features = [[1, 0], [0, 1], [0, 1], [0, 1]]
            >>> is_cat = [True, False, False, True]
            >>> bb.envs.Pool.asirra((features, is_cat), misspecification=0.5).rewards.tolist()
            [1.0, 0.0, 0.0]
        """
        features, rewards = cats_and_dogs(source, misspecification)
        return cls(features, rewards, groups=rewards)

    def argument(self, name: str) -> Any:
        if name == "features" and self.feature_names is not None:
            return pd.DataFrame(self.features, columns=self.feature_names, copy=False)
        if name == "task" and self.task is not None and self.task_names is not None:
            return labels_of(self.task, self.task_names)
        return super().argument(name)

    @property
    def problem(self) -> Problem:
        dim = self.features.shape[1]
        return Problem(arms=self.arms, dim=dim, tasks=task_count(self.task_names))

    def init(self, key: PRNGKeyArray, rounds: int | Length) -> Schedule:
        return Schedule(key, Length.of(rounds).rounds)

    def block(self, schedule: Schedule, key: PRNGKeyArray, times: Int[Array, " rounds"]) -> Rounds:
        tasks = schedule.tasks(self.order, self.problem.tasks or 1, times)
        keys = jax.random.split(key, 1 + len(times))
        noise_key = keys[0]
        round_keys = keys[1:]

        draw_places = self._places_in_task if self.groups is None else self._place_in_each_group
        places = jax.vmap(draw_places)(round_keys, tasks)
        items = jnp.asarray(self.by_cell)[places]
        features = jnp.asarray(self.features)[items]
        means = jnp.asarray(self.rewards)[items]
        rewards = gaussian_rewards(noise_key, means, self.noise)
        return all_offered(features, means, rewards, None if self.task is None else tasks)

    def _places_in_task(self, key: PRNGKeyArray, task: Int[Array, ""]) -> Int[Array, " arms"]:
        """Different places in `by_cell`, all in the task's one cell."""
        edges = jnp.asarray(self.edges)
        size = jnp.diff(edges)[task]
        return edges[task] + _without_replacement(key, size, self.arms)

    def _place_in_each_group(self, key: PRNGKeyArray, task: Int[Array, ""]) -> Int[Array, " arms"]:
        """A place in `by_cell` for each of the task's cells, which come in random order."""
        draws_key, order_key = jax.random.split(key)
        edges = jnp.asarray(self.edges)
        cells = task * self.arms + jax.random.permutation(order_key, self.arms)
        return jax.random.randint(draws_key, (self.arms,), edges[cells], edges[cells + 1])

    def _cells(self, group_names: Labels) -> np.ndarray:
        """Each item's cell, if every task has the items to fill a round."""
        items = len(self.features)
        tasks = np.zeros(items, int) if self.task is None else self.task
        task_names = self.task_names or (None,)
        if self.groups is None:
            _check_task_sizes(tasks, task_names, self.arms)
            return tasks
        cells = tasks * self.arms + self.groups
        _check_no_empty_cell(cells, task_names, group_names)
        return cells


def _without_replacement(key: PRNGKeyArray, size: Int[Array, ""], count: int) -> Array:
    """`count` different numbers below `size`, by Floyd's method, whose cost ignores `size`."""
    draws_key, order_key = jax.random.split(key)
    highest = size - count + jnp.arange(count)
    draws = jax.random.randint(draws_key, (count,), 0, highest + 1)

    def take(index: Array, taken: Array) -> Array:
        # No earlier draw could reach this one's highest value, so that is still free.
        is_repeat = (taken == draws[index]).any()
        return taken.at[index].set(jnp.where(is_repeat, highest[index], draws[index]))

    none_taken = jnp.full(count, -1)
    taken = jax.lax.fori_loop(0, count, take, none_taken)
    # The set is uniform, but its order is not.
    return jax.random.permutation(order_key, taken)


def _column_names(features: Any) -> tuple[str, ...] | None:
    """The column names of a data frame of any library."""
    columns = getattr(features, "columns", None)
    return None if columns is None else tuple(map(str, columns))


def _arms_a_round(arms: int | None, groups: int, items: int) -> int:
    if arms is None:
        if not groups:
            raise InputError(
                "give arms=, the number of items in a round, or groups=, to offer one item of "
                "each group"
            )
        return groups
    arms = checks.integer("arms", arms, most=items)
    if groups and arms != groups:
        raise InputError(
            f"arms is {arms}, but a round offers one item of each of {groups} groups; "
            "leave arms out"
        )
    return arms


def _check_task_sizes(tasks: np.ndarray, task_names: Labels, arms: int) -> None:
    sizes = np.bincount(tasks)
    if sizes.min() < arms:
        name = task_names[sizes.argmin()]
        raise InputError(f"task {name!r} has {sizes.min()} items, and a round needs arms={arms}")


def _check_no_empty_cell(cells: np.ndarray, task_names: Labels, group_names: Labels) -> None:
    tasks = len(task_names)
    groups = len(group_names)
    if tasks * groups > len(cells):
        raise InputError(
            f"{len(cells)} items are too few for {tasks} tasks with {groups} groups each"
        )
    sizes = np.bincount(cells, minlength=tasks * groups)
    if sizes.min() == 0:
        task, group = divmod(int(sizes.argmin()), groups)
        raise InputError(f"task {task_names[task]!r} has no item of group {group_names[group]!r}")

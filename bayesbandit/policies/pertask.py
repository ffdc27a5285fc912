"""A separate copy of a policy for each task."""

from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from bayesbandit.core import steps
from bayesbandit.core.blocks import take
from bayesbandit.core.checks import InputError
from bayesbandit.core.draws import Draws, DrawSettings
from bayesbandit.core.frozen import ByTask, Frozen
from bayesbandit.core.growth import embed, moved, with_only_arms
from bayesbandit.core.observations import Correction, Observation, Weight
from bayesbandit.core.policy import Traits, learn
from bayesbandit.core.predictor import Predictor
from bayesbandit.core.protocols import Arm, Info, Offer, Policy, Problem, Scalar, Scores
from bayesbandit.policies.wrapper import Wrapper


class TaskStates(NamedTuple):
    """The tasks' states, stacked, and the task that came last."""

    stacked: Any
    latest: Int[Array, ""]

    def of(self, task: Any) -> Any:
        return take(self.stacked, task)

    def put(self, task: Any, state: Any) -> "TaskStates":
        stacked = jax.tree.map(lambda leaf, new: leaf.at[task].set(new), self.stacked, state)
        return TaskStates(stacked, task)

    def moved_into(self, fresh: "TaskStates") -> "TaskStates":
        states = [moved(self.of(task), fresh.of(task)) for task in self.tasks]
        return self._stacked_into(fresh, states)

    def with_only_arms(self, kept: np.ndarray, fresh: "TaskStates") -> "TaskStates":
        states = [with_only_arms(self.of(task), kept, fresh.of(task)) for task in self.tasks]
        return self._stacked_into(fresh, states)

    @property
    def tasks(self) -> range:
        leaves = jax.tree.leaves(self.stacked)
        return range(len(leaves[0]) if leaves else 0)

    def _stacked_into(self, fresh: "TaskStates", states: list[Any]) -> "TaskStates":
        def with_first_tasks(stack: Array, *arrays: Array) -> Array:
            return embed(jnp.stack(arrays), stack)

        return TaskStates(jax.tree.map(with_first_tasks, fresh.stacked, *states), self.latest)


class PerTask(Wrapper):
    """Tasks share nothing: each has a policy of its own, which sees only that task's rounds.

        state[m] ← update(state[m], round),    for the round's task m

    Each round copies one task's state, so give an `FGTS` with many arms a small `memory`.

    Source: the baseline of "The Power of Feel-Good Thompson Sampling", Appendix B.2.

    Args:
        policy: Any bandit policy that does not use tasks itself.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.Lifelong(dim=2, arms=3, noise=0.1, tasks=2, rank=1)
        >>> regret = bb.simulate(env, bb.PerTask(bb.LinUCB()), rounds=200).data["regret"]
        >>> bool(regret.mean() < 0.1)
        True
    """

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        if self.policy.traits.uses_tasks:
            raise InputError(f"{policy!r} uses tasks itself, and inside PerTask it would see none")

    def init(self, problem: Problem, key: PRNGKeyArray) -> TaskStates:
        if problem.tasks is None:
            raise InputError("PerTask needs each round's task, and this world has none")
        one_task = replace(problem, tasks=None)

        def init_task(task: Int[Array, ""]) -> Any:
            return self.policy.init(one_task, jax.random.fold_in(key, task))

        return TaskStates(jax.lax.map(init_task, jnp.arange(problem.tasks)), jnp.zeros((), int))

    def choose(
        self, states: TaskStates, offer: Offer, key: PRNGKeyArray
    ) -> tuple[TaskStates, Scores, Info]:
        without_task = offer._replace(task=None)
        state, scores, info = self.policy.choose(states.of(offer.task), without_task, key)
        return states.put(offer.task, state), scores, info

    def update(
        self, states: TaskStates, offer: Offer, arm: Arm, reward: Scalar, weight: Weight = 1
    ) -> tuple[TaskStates, Info]:
        observation = Observation(offer, arm, reward, weight).without_task()
        state, info = learn(self.policy, states.of(offer.task), observation)
        return states.put(offer.task, state), info

    def corrected(self, states: TaskStates, correction: Correction) -> TaskStates:
        task = correction.new.offer.task
        own = correction.map(Observation.without_task)._replace(age=correction.task_age)
        return states.put(task, self.policy.corrected(states.of(task), own))

    @property
    def traits(self) -> Traits:
        return super().traits._replace(uses_tasks=True)

    def with_new_arms(self, states: TaskStates, known: int, key: PRNGKeyArray) -> TaskStates:
        if not self.policy.can("with_new_arms"):
            return states
        stacked = jax.lax.map(
            lambda one: self.policy.with_new_arms(one, known, key), states.stacked
        )
        return states._replace(stacked=stacked)

    def with_new_features(self, states: TaskStates, key: PRNGKeyArray) -> TaskStates:
        stacked = jax.lax.map(lambda one: self.policy.with_new_features(one, key), states.stacked)
        return states._replace(stacked=stacked)

    def with_new_chain(self, states: TaskStates, key: PRNGKeyArray) -> TaskStates:
        stacked = jax.lax.map(lambda state: self.policy.with_new_chain(state, key), states.stacked)
        return states._replace(stacked=stacked)

    def last_draw(self, states: TaskStates) -> dict[str, Array]:
        return self.policy.last_draw(states.of(states.latest))

    def fault(self, states: TaskStates) -> Exception:
        return self.policy.fault(states.of(states.latest))

    def posterior(self, states: TaskStates, request: DrawSettings, key: PRNGKeyArray) -> Draws:
        """Each task's draws, along an axis of their own."""
        past = request.past

        def of_task(task: int) -> Draws:
            own = request._replace(past=past and past.of_task(task))
            return self.policy.posterior(states.of(task), own, jax.random.fold_in(key, task))  # type: ignore[no-any-return]

        return Draws.by_task([of_task(task) for task in states.tasks], past)

    def predictor(
        self, states: TaskStates, problem: Problem, draws: int, key: PRNGKeyArray
    ) -> Predictor:
        one_task = replace(problem, tasks=None)

        @cache
        def of_task(task: int) -> Predictor:
            is_known = task < (problem.tasks or 0)
            state = states.of(task) if is_known else steps.start(self.policy, one_task, key)
            own_key = jax.random.fold_in(key, task)
            return self.policy.predictor(state, one_task, draws, own_key)

        def predictor(offers: Offer) -> np.ndarray:
            task = np.asarray(offers.task).item(0)
            return of_task(task)(offers._replace(task=None))

        return predictor

    def frozen(self, states: TaskStates, problem: Problem, draws: int, key: PRNGKeyArray) -> Frozen:
        one_task = replace(problem, tasks=None)
        known = [states.of(task) for task in range(problem.tasks or 0)]
        unseen = steps.start(self.policy, one_task, key)
        banks = [
            self.policy.frozen(state, one_task, draws, jax.random.fold_in(key, task))
            for task, state in enumerate([*known, unseen])
        ]
        return ByTask(tuple(banks))

"""A policy's state between whole episodes of a user's world."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from bayesbandit.core import compiled, memory, steps
from bayesbandit.core.keys import Purpose, key_for, round_keys
from bayesbandit.episodic.landmarks import Landmarks
from bayesbandit.mdp.protocol import Episode, EpisodicProblem, Plan


class Step(NamedTuple):
    """A state is a number, or the features of its actions. None follows a termination."""

    state: Any
    action: int
    reward: float
    next_state: Any


class Learner(NamedTuple):
    """What has been learnt. It never changes in place, so an error leaves it whole.

    Attributes:
        policy: The policy.
        seed: With the number of episodes, it decides each plan.
        state: The policy's state.
        landmarks: The states that stand for all, if those come through a function.
        episodes: The number of finished episodes.
    """

    policy: Any
    seed: int
    state: Any
    landmarks: Landmarks | None = None
    episodes: int = 0

    @classmethod
    def new(
        cls, policy: Any, seed: int, problem: EpisodicProblem, features: np.ndarray | None
    ) -> "Learner":
        """Without a table of `features`, states that are not tabular get landmarks."""
        memory.require(
            steps.state_bytes(policy, problem), "this agent", "lower states, stages or the features"
        )
        state = steps.start(policy, problem, key_for(seed, 0, Purpose.INIT))
        if problem.tabular:
            return cls(policy, seed, state)
        if features is not None:
            return cls(policy, seed, steps.with_features(policy, state, features))
        return cls(policy, seed, state, Landmarks.empty(problem.states, problem.arms, problem.dim))

    @property
    def problem(self) -> EpisodicProblem:
        problem: EpisodicProblem = self.state.past.problem
        return problem

    def planned(self) -> tuple[Any, Plan]:
        """The policy's state once it has planned the next episode, and that plan on the host."""
        state, plan = _choose(
            self.policy, self.state, key_for(self.seed, 0, Purpose.CHOOSE), self.episodes
        )
        plan = jax.device_get(plan)
        if np.isnan(plan.q).any():
            raise self.policy.fault(state)
        return state, plan

    def meeting(self, states: list[np.ndarray]) -> tuple["Learner", np.ndarray]:
        """The learner whose landmarks stand for these states too, and each state's number."""
        assert self.landmarks is not None
        landmarks, of_old, numbers = self.landmarks.including(np.array(states))
        state = _merge(self.policy, self.state, of_old, landmarks.features)
        return self._replace(state=state, landmarks=landmarks), numbers

    def after(self, taken: list[Step]) -> "Learner":
        """The learner after an episode of these steps."""
        learner, problem, count = self, self.problem, len(taken)
        later = [step.next_state for step in taken if step.next_state is not None]
        states: Any = [step.state for step in taken] + later
        played = None
        if self.landmarks is not None:
            played = np.array([step.state[step.action] for step in taken])
            learner, states = self.meeting(states)
        next_states = np.full(count, problem.states)
        next_states[: len(later)] = states[count:]
        _, actions, rewards, _ = zip(*taken, strict=True)
        columns = (
            states[:count],
            actions,
            np.array(rewards, float),
            next_states,
            np.ones(count, bool),
        )

        def padded(values: Any) -> np.ndarray:
            values = np.asarray(values)
            return np.concatenate(
                [values, np.zeros((problem.stages - count, *values.shape[1:]), values.dtype)]
            )

        fields: Any = [*map(padded, columns), None if played is None else padded(played)]
        state = _update(self.policy, learner.state, Episode(*fields))
        return learner._replace(state=state, episodes=self.episodes + 1)


@compiled.jit
def _choose(policy: Any, state: Any, key: PRNGKeyArray, episode: int) -> tuple[Any, Plan]:
    state, plan, _ = policy.choose(state, round_keys(key, episode).policy)  # type: ignore[arg-type]
    return state, plan


@compiled.jit
def _update(policy: Any, state: Any, episode: Episode) -> Any:
    return policy.update(state, episode)[0]


@compiled.jit
def _merge(policy: Any, state: Any, numbers: Any, features: Any) -> Any:
    return policy.with_past(state, state.past.merged(numbers, features))

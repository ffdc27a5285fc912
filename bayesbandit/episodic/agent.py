"""`EpisodicAgent`: an episodic policy, one step at a time."""

from typing import Any, Self

import jax
import numpy as np
import pandas as pd

from bayesbandit.analysis import episodic_data, posterior_data
from bayesbandit.core import checks, compiled, files
from bayesbandit.core.checks import InputError
from bayesbandit.core.draws import DrawSettings
from bayesbandit.core.keys import Purpose, key_for
from bayesbandit.core.policy import as_policy
from bayesbandit.episodic import gymnasium, observations
from bayesbandit.episodic.landmarks import Landmarks
from bayesbandit.episodic.learner import Learner, Step
from bayesbandit.episodic.observations import FeatureFunction
from bayesbandit.mdp.protocol import EpisodicProblem, Plan, as_episodic, first_best
from bayesbandit.mdp.psrl import PSRL
from bayesbandit.storage import episodic_file, specs
from bayesbandit.storage import states as saved_states

_LANDMARKS = 1024


class EpisodicAgent:
    """Plays the episodes of your own world. Call `choose` and `update` in turn, or `play`.

    It plans once for each episode, and learns when that ends. Use it from one thread.

    Args:
        policy: `bb.FGLSVI()`, `bb.DSLSVI()`, `bb.ThompsonLSVI()`, `bb.PSRL()` or `bb.Uniform()`.
        actions: Their number. They are numbered from 0.
        stages: The most steps in an episode.
        states: Their number, if they are numbered from 0 and have no features. With a function as
            `features`, how many landmarks stand for all the states seen; 1,024 if left out.
        features: An array (states, actions, dim) for numbered states. Or a function from any
            observation to a vector, or to one for each action.
        stationary: Whether rewards and moves are the same at every stage. Each stage then learns
            from the steps of all, which is far quicker.
        seed: Decides all randomness.

    Examples:
        >>> import bayesbandit as bb
        >>> agent = bb.EpisodicAgent(bb.FGLSVI(), states=3, actions=2, stages=3)
        >>> action = agent.choose(0)
        >>> agent.update(reward=1.0, observation=2, terminated=True)
        >>> agent.episodes
        1
    """

    @compiled.entry_point
    def __init__(
        self,
        policy: Any,
        *,
        actions: int,
        stages: int,
        states: int | None = None,
        features: FeatureFunction | np.ndarray | None = None,
        stationary: bool = False,
        seed: int = 0,
    ) -> None:
        as_policy("policy", policy)
        self._given = policy
        self._policy = as_policy(
            "policy", as_episodic("policy", policy, "this agent plays episodes")
        )
        self.actions, self.stages = (
            checks.integer("actions", actions),
            checks.integer("stages", stages),
        )
        self.stationary, self.seed = checks.flag("stationary", stationary), checks.seed(seed)
        self._function = features if callable(features) else None
        self._table = (
            None
            if features is None or callable(features)
            else _checked_table(features, states, self.actions)
        )
        if self._function is not None and isinstance(policy, PSRL):
            raise InputError("PSRL needs numbered states, and takes no function as features=")
        if features is None and states is None:
            raise InputError("give the number of states=, or features= for other observations")
        by_default = _LANDMARKS if self._table is None else len(self._table)
        self.states = checks.integer("states", by_default if states is None else states)

        self._learner: Learner | None = None
        self._planned: tuple[Any, Plan] | None = None
        self._taken: list[Step] = []
        self._waiting: tuple[Any, int] | None = None  # the last state, and the action chosen there
        if self._function is None:
            self._learner = self._new_learner(None if self._table is None else self._table.shape[2])

    @classmethod
    def for_gymnasium(
        cls,
        policy: Any,
        env: Any,
        *,
        features: FeatureFunction | np.ndarray | None = None,
        stages: int | None = None,
        **settings: Any,
    ) -> Self:
        """An agent for a Gymnasium environment with discrete actions, `stationary` by default.

        Args:
            policy: As for the class.
            env: The environment, which gives the numbers of actions and of discrete states.
            features: As for the class. Observations that are not discrete need a function.
            stages: Left out, the environment's limit on the steps of an episode.
            **settings: Other arguments of the class.
        """
        sizes = gymnasium.sizes_of(env, stages, has_features=callable(features))
        return cls(policy, features=features, **{"stationary": True} | sizes | settings)

    @property
    def policy(self) -> Any:
        return self._given

    @property
    def episodes(self) -> int:
        """The number of episodes that have ended."""
        return 0 if self._learner is None else self._learner.episodes

    @property
    def stage(self) -> int:
        """The number of steps that the present episode has had."""
        return len(self._taken)

    @compiled.entry_point
    def choose(self, observation: Any) -> int:
        """The action for this observation. The first choice of an episode makes its plan."""
        state = self._read(observation)
        if self._taken and self._function is None and state != self._taken[-1].next_state:
            raise InputError(
                f"this episode's last step led to state {self._taken[-1].next_state}, not {state}. "
                "If the episode has ended, tell update so, or call end_episode()"
            )
        learner = self._learner or self._new_learner(state.shape[1])
        if learner.landmarks is not None and not learner.landmarks.known:
            learner, _ = learner.meeting([state])  # which gives the features their units
        planned = self._planned or learner.planned()
        _, plan = planned
        q: Any
        if self._function is None:
            q = plan.q[self.stage, state]
        elif plan.weights is None:  # uniform play, for which one state is as good as another
            q = plan.q[self.stage, 0]
        else:
            q = plan.values_of(self.stage, state)
        action = int(first_best(q))
        self._learner, self._planned, self._waiting = learner, planned, (state, action)
        return action

    @compiled.entry_point
    def update(
        self,
        reward: float,
        observation: Any = None,
        terminated: bool = False,
        truncated: bool = False,
    ) -> None:
        """Tell what the last action paid and where it led. An episode ends by step `stages`.

        Args:
            reward: What it paid.
            observation: What came next. It is not needed if the episode terminated.
            terminated: Whether the episode has reached an end, after which nothing can be earned.
            truncated: Whether it was only cut short, so that the next state still has its value.
        """
        if self._waiting is None:
            raise InputError("there is no action to reward; call choose first")
        reward = float(checks.array("reward", reward, ()))
        terminated, truncated = (
            checks.flag("terminated", terminated),
            checks.flag("truncated", truncated),
        )
        if observation is None and not terminated:
            raise InputError("observation is needed, unless the episode has terminated")
        next_state = None if terminated else self._read(observation)
        taken = [*self._taken, Step(*self._waiting, reward, next_state)]
        if terminated or truncated or len(taken) == self.stages:
            self._end(taken)
        else:
            self._taken, self._waiting = taken, None

    def end_episode(self) -> None:
        """End an episode that was broken off, as truncated. An action with no reward is dropped."""
        if self._taken:
            self._end(self._taken)
        self._waiting = None

    def play(self, env: Any, episodes: int) -> pd.DataFrame:
        """Play and learn in a Gymnasium environment, which is reset with a seed for each episode.

        Returns:
            For each episode its total `reward`, its `steps`, and whether it `terminated`.
        """
        if gymnasium.sizes_of(env, self.stages, has_features=True)["actions"] != self.actions:
            raise InputError(
                f"this agent has {self.actions} actions, and the environment {env.action_space}"
            )
        self.end_episode()
        first, rows = self.episodes, []
        for _ in range(checks.integer("episodes", episodes)):
            rows.append(self._play_episode(env))
        index = pd.RangeIndex(first, self.episodes, name="episode")
        return pd.DataFrame(rows, index, ["reward", "steps", "terminated"])

    @compiled.entry_point
    def posterior(
        self,
        *,
        draws: int = 1000,
        chains: int = 4,
        warmup: int = 300,
        sampler: Any = None,
        seed: int | None = None,
    ) -> Any:
        """Draws of Q and of any weights, as ArviZ data. For the arguments see `Agent.posterior`.

        Under a function as `features`, the states are the landmarks.
        """
        if self._learner is None:
            raise InputError("this agent has seen no features yet; call choose first")
        given = DrawSettings(draws, chains, warmup, sampler)
        request = posterior_data.request(self._policy, self._learner.problem, given)
        key = key_for(self.seed if seed is None else checks.seed(seed), 0, Purpose.POSTERIOR)
        return episodic_data.sample(self._policy, self._learner.state, request, key, truth=None)

    @compiled.entry_point
    def save(self, path: files.PathOrFile) -> None:
        """Write all of it, even within an episode, without pickle. Your own code stays out."""
        names = "actions", "stages", "states", "stationary", "seed"
        header = {
            "policy": specs.describe(self._given),
            "settings": {name: getattr(self, name) for name in names},
            "has_function": self._function is not None,
            "episodes": self.episodes,
            "taken": self._taken,
            "waiting": self._waiting,
        }
        arrays = {} if self._table is None else {"features": self._table}
        if self._learner is not None:
            arrays |= saved_states.to_arrays(self._learner.state)
            landmarks = self._learner.landmarks
            arrays |= {
                f"landmarks.{n}": np.asarray(v)
                for n, v in (landmarks._asdict() if landmarks else {}).items()
            }
        episodic_file.write(path, jax.tree.map(_plain, header), arrays)

    @classmethod
    @compiled.entry_point
    def load(
        cls, path: files.PathOrFile, *, features: FeatureFunction | None = None, policy: Any = None
    ) -> Self:
        """Open a file that `save` wrote.

        Args:
            path: The file.
            features: The agent's function, if it had one.
            policy: Its policy, if that held your own code.
        """
        header, arrays = episodic_file.read(path)
        with files.reading(path, episodic_file.KIND):
            if header["has_function"] != (features is not None):
                had = "a" if header["has_function"] else "no"
                raise InputError(
                    f"the agent in {path} had {had} function as features=; load it likewise"
                )
            if policy is None and header["policy"] is None:
                raise InputError(f"the policy of {path} holds your own code; pass it as policy=")
            policy = specs.build(header["policy"]) if policy is None else policy
            agent = cls(policy, features=features or arrays.get("features"), **header["settings"])
            agent._restore(header, arrays)
        return agent

    def __repr__(self) -> str:
        return f"EpisodicAgent({self._given!r}, after {self.episodes:,} episodes)"

    @compiled.entry_point
    def _end(self, taken: list[Step]) -> None:
        assert self._learner is not None
        state, _ = self._planned or self._learner.planned()
        learner = self._learner._replace(state=state).after(taken)
        self._learner, self._planned, self._taken, self._waiting = learner, None, [], None

    def _restore(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        learner, landmarks = self._learner, None
        if "landmarks.known" in arrays:
            features, known, radius, units = (
                arrays[f"landmarks.{name}"] for name in Landmarks._fields
            )
            landmarks = Landmarks(features, int(known), float(radius), units)
            learner = self._new_learner(len(units))
        if learner is not None:
            state = saved_states.from_arrays(learner.state, arrays)
            self._learner = learner._replace(
                state=state, landmarks=landmarks, episodes=header["episodes"]
            )

        def state_of(saved: Any) -> Any:
            return np.array(saved) if isinstance(saved, list) else saved

        self._taken = [Step(*map(state_of, step)) for step in header["taken"]]
        self._waiting = header["waiting"] and tuple(map(state_of, header["waiting"]))

    def _read(self, observation: Any) -> Any:
        if self._function is None:
            return observations.number_of(observation, self.states)
        dim = None if self._learner is None else self._learner.problem.dim
        return observations.features_of(self._function, observation, self.actions, dim)

    def _new_learner(self, dim: int | None) -> Learner:
        problem = EpisodicProblem(
            states=self.states,
            arms=self.actions,
            stages=self.stages,
            dim=dim or self.states * self.actions,
            tabular=dim is None,
            stationary=self.stationary,
        )
        return Learner.new(self._policy, self.seed, problem, self._table)

    def _play_episode(self, env: Any) -> tuple[float, int, bool]:
        def read(observation: Any) -> Any:
            return observation if self._function else gymnasium.state_of(env, observation)

        number, total, steps = self.episodes, 0.0, 0
        (seed,) = np.random.SeedSequence([self.seed, number]).generate_state(1)
        observation, _ = env.reset(seed=int(seed))
        while self.episodes == number:
            action = env.action_space.start + self.choose(read(observation))
            observation, reward, terminated, truncated, _ = env.step(int(action))
            self.update(
                reward, None if terminated else read(observation), bool(terminated), bool(truncated)
            )
            total, steps = total + float(reward), steps + 1
        return total, steps, bool(terminated)


def _checked_table(features: Any, states: int | None, actions: int) -> np.ndarray:
    table = checks.array("features", features, ("states", "actions", "dim"))
    if table.shape[:2] != (states or len(table), actions):
        raise InputError(
            f"features must have {states or 'some'} states and {actions} actions; got {table.shape}"
        )
    return table


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value

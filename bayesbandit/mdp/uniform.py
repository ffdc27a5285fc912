"""What `bb.Uniform` is in an MDP."""

from dataclasses import replace

import jax
from jaxtyping import PRNGKeyArray

from bayesbandit.core.protocols import Info
from bayesbandit.mdp.drawing import State
from bayesbandit.mdp.lsvi import Past
from bayesbandit.mdp.protocol import Episode, EpisodicPolicy, EpisodicProblem, Plan


class RandomActions(EpisodicPolicy):
    """Each stage and state gets a random action, which in one episode is uniform play."""

    def init(self, problem: EpisodicProblem, key: PRNGKeyArray) -> State:
        return State(Past.empty(replace(problem, stationary=True)))

    def choose(self, state: State, key: PRNGKeyArray) -> tuple[State, Plan, Info]:
        sizes = state.past.problem
        return state, Plan(jax.random.uniform(key, (sizes.stages, sizes.states, sizes.arms))), {}

    def update(self, state: State, episode: Episode) -> tuple[State, Info]:
        return state, {}

"""Two chains of states, with a small reward at the near end and a large one at the far end."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.mdp import finite_mdp
from bayesbandit.mdp.finite_mdp import FiniteMDP
from bayesbandit.mdp.protocol import EpisodicProblem
from bayesbandit.mdp.world import EpisodicWorld, table

_BEST_RETURN = 10  # of an N-chain


class RiverSwim(EpisodicWorld):
    """A swimmer starts at the left bank, and can drift left or swim right against the current.

    Action 0 always goes left, and pays 0.005 in the first state. Action 1 pays 1 in the last state.
    It goes right with the chance 0.35 and left with 0.05, and otherwise stays. In the first state
    it goes right with 0.6, and in the last it goes left with 0.4.

    The figures are those of Osband, Russo and Van Roy, "(More) Efficient Reinforcement Learning via
    Posterior Sampling".

    Args:
        states: The length of the river.
        stages: The steps in an episode.

    Examples:
        >>> import bayesbandit as bb
        >>> bb.envs.RiverSwim(states=6, stages=20).truth()["optimal_action"][0].values
        array([1, 1, 1, 1, 1, 1])
    """

    states: int = eqx.field(static=True)
    stages: int = eqx.field(static=True)

    def __init__(self, *, states: int = 6, stages: int = 20) -> None:
        self.states = checks.integer("states", states, least=2)
        self.stages = checks.integer("stages", stages)

    @property
    def problem(self) -> EpisodicProblem:
        return table(self.states, 2, self.stages)

    def init(self, key: PRNGKeyArray, rounds: int) -> FiniteMDP:
        left, here, right = _moves(self.states)
        swim = 0.05 * left + 0.6 * here + 0.35 * right
        swim[0], swim[-1] = 0.4 * here[0] + 0.6 * right[0], 0.4 * left[-1] + 0.6 * here[-1]
        return _chain(np.stack([left, swim], 1), near=0.005, start=here[0], stages=self.stages)


class NChain(EpisodicWorld):
    """A chain of N states whose moves never fail.

    An episode starts in the second, and has N + 8 steps. Action 0 goes left, and pays 0.001 in the
    first state. Action 1 goes right, and pays 1 in the last. So the best return is 10.

    It follows Osband, Blundell, Pritzel and Van Roy, "Deep Exploration via Bootstrapped DQN".

    Args:
        states: N.

    Examples:
        >>> import bayesbandit as bb
        >>> bb.envs.NChain(states=6).truth()["optimal_value"][0, 1].item()
        10.0
    """

    states: int = eqx.field(static=True)

    def __init__(self, *, states: int) -> None:
        self.states = checks.integer("states", states, least=2)

    @property
    def problem(self) -> EpisodicProblem:
        return table(self.states, 2, stages=self.states - 2 + _BEST_RETURN)

    def init(self, key: PRNGKeyArray, rounds: int) -> FiniteMDP:
        left, here, right = _moves(self.states)
        return _chain(
            np.stack([left, right], 1), near=0.001, start=here[1], stages=self.problem.stages
        )


def _moves(states: int) -> list[np.ndarray]:
    """The transitions that go left, stay and go right, as far as the ends allow."""
    return [np.eye(states)[np.clip(np.arange(states) + move, 0, states - 1)] for move in (-1, 0, 1)]


def _chain(transitions: np.ndarray, near: float, start: np.ndarray, stages: int) -> FiniteMDP:
    rewards = np.zeros(transitions.shape[:2])
    rewards[0, 0], rewards[-1, 1] = near, 1
    features = jnp.ones(rewards.shape)
    return finite_mdp.solve(
        features, jnp.asarray(transitions), jnp.asarray(rewards), jnp.asarray(start), stages
    )

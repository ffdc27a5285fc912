"""Deep Sea, the usual test of deep exploration."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.seeds import instance_key, optional_seed
from bayesbandit.mdp import finite_mdp
from bayesbandit.mdp.finite_mdp import FiniteMDP
from bayesbandit.mdp.protocol import EpisodicProblem
from bayesbandit.mdp.world import EpisodicWorld, table

_COST_OF_ALL_MOVES = 0.01


class DeepSea(EpisodicWorld):
    """A diver sinks through an N × N grid, and finds treasure only by going right in every row.

    The stage is the row and the state the column, which starts at 0. A move to the right costs
    0.01/N, and pays 1 in the last column. Which action goes right is drawn for each cell, so
    uniform play finds the treasure once in 2ᴺ episodes.

    The rules are those of bsuite: Osband and others, "Behaviour Suite for Reinforcement Learning".

    Args:
        size: N.
        noisy: Whether a move to the right fails with the chance 1/N, and the two corners of the
            last row add N(0, 1) to their rewards.
        seed: Fixes the actions' meanings for all runs. None draws new ones for each.

    Examples:
        >>> import bayesbandit as bb
        >>> truth = bb.envs.DeepSea(size=5, seed=0).truth()
        >>> round(truth["optimal_value"][0, 0].item(), 6)
        0.99
    """

    size: int = eqx.field(static=True)
    noisy: bool = eqx.field(static=True)
    seed: int | None = eqx.field(static=True)

    def __init__(self, *, size: int, noisy: bool = False, seed: int | None = None) -> None:
        self.size = checks.integer("size", size, least=2)
        self.noisy = checks.flag("noisy", noisy)
        self.seed = optional_seed(seed)

    @property
    def problem(self) -> EpisodicProblem:
        return table(states=self.size, actions=2, stages=self.size)

    @property
    def is_random(self) -> bool:
        return self.seed is None

    def init(self, key: PRNGKeyArray, rounds: int) -> FiniteMDP:
        size, columns, here = self.size, np.arange(self.size), np.eye(self.size)
        left, right = (here[np.clip(columns + move, 0, size - 1)] for move in (-1, 1))
        right += self.noisy / size * (here - right)
        paid = (columns == size - 1) - _COST_OF_ALL_MOVES / size
        noises = np.zeros((size, size, 2))
        noises[-1, [0, -1]] = self.noisy

        second = jax.random.bernoulli(instance_key(key, self.seed), shape=(size, size))
        goes_right = jnp.stack([~second, second], -1)
        transitions = jnp.where(goes_right[..., None], right[None, :, None], left[None, :, None])
        rewards = goes_right * paid[None, :, None]
        return finite_mdp.solve(
            jnp.ones((size, 2)),
            transitions,
            rewards,
            jnp.asarray(here[0]),
            size,
            jnp.asarray(noises),
        )

"""The base of the worlds that are finite MDPs."""

import abc
import math
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array, Int, PRNGKeyArray

from bayesbandit.core import compiled, memory, steps
from bayesbandit.core.checks import InputError
from bayesbandit.core.component import Component
from bayesbandit.mdp import finite_mdp
from bayesbandit.mdp.finite_mdp import FiniteMDP
from bayesbandit.mdp.protocol import EpisodeNoise, EpisodicProblem

_BYTES_AN_ENTRY = 32  # the transitions, their running sums, and a working copy of each


class EpisodicWorld(Component):
    """A subclass gives the sizes, and the MDP of a run."""

    episodic: ClassVar[bool] = True

    @property
    @abc.abstractmethod
    def problem(self) -> EpisodicProblem:
        """The sizes."""

    @abc.abstractmethod
    def init(self, key: PRNGKeyArray, rounds: int) -> FiniteMDP:
        """The MDP of one run."""

    @property
    def is_random(self) -> bool:
        """Whether each run draws an MDP of its own."""
        return False

    def __check_init__(self) -> None:
        sizes = self.problem
        entries = sizes.stages * sizes.states**2 * sizes.arms + math.prod(sizes.features_shape)
        memory.require(
            _BYTES_AN_ENTRY * entries, "this MDP", "lower states, actions, stages or dim"
        )

    @property
    def gap(self) -> float:
        """Δ, the least positive V*ₕ(s) − Q*ₕ(s, a), of an MDP that is the same in all runs."""
        return float(self.truth()["gap"])

    @compiled.entry_point
    def truth(self) -> xr.Dataset:
        """What `Result.truth` will give, for an MDP that is the same in all runs."""
        if self.is_random:
            raise InputError(
                "this world draws a new MDP for each run; give it seed=, "
                "or read result.truth(run=...)"
            )
        unused_key = jax.random.key(0)
        return self.describe(steps.draw_truth(self, unused_key, rounds=1), 1)

    def block(
        self, truth: FiniteMDP, key: PRNGKeyArray, times: Int[Array, " rounds"]
    ) -> EpisodeNoise:
        moves_key, noise_key = jax.random.split(key)
        episodes, stages = len(times), self.problem.stages
        uniform = jax.random.uniform(moves_key, (episodes, 1 + stages))
        start_draws, moves = jnp.split(uniform, [1], axis=1)
        start = (finite_mdp.cumulative(truth.start)[None] <= start_draws).sum(1)
        # Normals are several times cheaper in float32.
        normals = jax.random.normal(noise_key, (episodes, stages), jnp.float32).astype(float)
        return EpisodeNoise(start, moves, errors=normals)

    def describe(self, truth: FiniteMDP, rounds: int) -> xr.Dataset:
        """The MDP's gap and ζ, its arrays, and its optimal values and actions."""
        by_state = ("stage", "state")
        by_action = (*by_state, "action")
        optimal_q = np.asarray(truth.optimal_q)
        variables = {
            "gap": float(jax.jit(FiniteMDP.gap)(truth)),
            "misspecification": float(truth.misspecification),
            "transitions": ((*by_action, "next_state"), np.asarray(truth.transitions)),
            "rewards": (by_action, np.asarray(truth.rewards)),
            "start": ("state", np.asarray(truth.start)),
            "optimal_q": (by_action, optimal_q),
            "optimal_value": (by_state, optimal_q.max(-1)),
            "optimal_action": (by_state, optimal_q.argmax(-1)),
        }
        if truth.features.ndim == 3:
            variables["features"] = ("state", "action", "feature"), np.asarray(truth.features)
        return xr.Dataset(variables)


def table(states: int, actions: int, stages: int) -> EpisodicProblem:
    """The sizes of an MDP in which each pair of a state and an action has its own feature."""
    return EpisodicProblem(
        states=states, arms=actions, stages=stages, dim=states * actions, tabular=True
    )

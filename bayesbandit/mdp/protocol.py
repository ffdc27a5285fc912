"""What passes between an episodic MDP and its policies."""

import abc
import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from bayesbandit.core.checks import InputError
from bayesbandit.core.component import Component
from bayesbandit.core.protocols import Info, Problem

Features = Float[Array, "states actions *dim"]
"""φ(s, a). In a table each pair has a feature of its own, and only its length is given."""

Values = Float[Array, " states"]
Actions = Int[Array, "stages states"]

# Up to this many multiplications, calling a matrix routine costs more than the arithmetic.
_SMALL = 4096
_UNROLLED = 2  # more stages than this stay a loop, so that compiling does not grow with them
_TIE = 1e-11  # values this close, relative to their size, differ only by rounding


@jax.tree_util.register_static
@dataclass(frozen=True, kw_only=True)
class EpisodicProblem(Problem):
    """The sizes of an MDP. Its `arms` are the actions, and its `rounds` the episodes.

    Attributes:
        states: The number of states.
        stages: The most steps in an episode.
        tabular: Whether each pair of a state and an action has a feature of its own.
        stationary: Whether every stage may learn from the steps of all the others.
    """

    states: int
    stages: int
    tabular: bool = False
    stationary: bool = False

    @property
    def drawn_numbers(self) -> int:
        return self.stages * (self.states * self.arms + self.dim * (not self.tabular))

    @property
    def features_shape(self) -> tuple[int, ...]:
        return (self.states, self.arms) + (() if self.tabular else (self.dim,))


class Episode(NamedTuple):
    """What a policy saw and did at each stage.

    Attributes:
        states: The state before each step.
        actions: The action taken there.
        rewards: What that paid.
        next_states: The state after it, or the number of states if the episode terminated.
        taken: Whether the step took place. An episode may end before its last stage.
        played: The features of each step, if its state's own stand only roughly for them.
    """

    states: Int[Array, " stages"]
    actions: Int[Array, " stages"]
    rewards: Float[Array, " stages"]
    next_states: Int[Array, " stages"]
    taken: Bool[Array, " stages"]
    played: Float[Array, "stages dim"] | None = None


class EpisodeNoise(NamedTuple):
    """The world's randomness in each episode. It does not depend on what is played.

    Attributes:
        start: The first state.
        moves: Uniform numbers, which the cumulative transition probabilities turn into next states.
        errors: Standard normal numbers, which the noise of the rewards multiplies.
    """

    start: Int[Array, "*rounds"]
    moves: Float[Array, "*rounds stages"]
    errors: Float[Array, "*rounds stages"]


class Plan(NamedTuple):
    """The values on which an episode is played.

    Attributes:
        q: The value of each action.
        weights: Where features are no table, the w for which q = φ·w + ‖Sᵀφ‖.
        roots: S, for a policy that adds such a bonus.
    """

    q: Float[Array, "stages states actions"]
    weights: Float[Array, "stages dim"] | None = None
    roots: Float[Array, "stages dim dim"] | None = None

    @property
    def actions(self) -> Actions:
        return first_best(self.q)

    def values_of(self, stage: int, features: np.ndarray) -> np.ndarray:
        """The values of actions with these features, which need be no known state's."""
        assert self.weights is not None
        bonus = 0 if self.roots is None else np.linalg.norm(features @ self.roots[stage], axis=-1)
        return np.asarray(features @ self.weights[stage] + bonus)


class EpisodicPolicy(Component):
    """A policy for MDPs. It sees the features and its own episodes, and never the dynamics."""

    episodic: ClassVar[bool] = True

    @abc.abstractmethod
    def init(self, problem: EpisodicProblem, key: PRNGKeyArray) -> Any:
        """The state before any episode. It has a field `past`, which is yet to get the features."""

    @abc.abstractmethod
    def choose(self, state: Any, key: PRNGKeyArray) -> tuple[Any, Plan, Info]:
        """The plan for the next episode. Of tied actions the first is played."""

    def update(self, state: Any, episode: Episode) -> tuple[Any, Info]:
        """Learn from an episode."""
        return state._replace(past=state.past.add(episode)), {"kept": jnp.array(True)}

    def with_past(self, state: Any, past: Any) -> Any:
        """The state once its states have got features, or new ones."""
        return state._replace(past=past)


def is_episodic(value: Any) -> bool:
    """Whether a world is an MDP, or a policy plays one."""
    return bool(getattr(value, "episodic", False))


def refuse_episodic(policy: Any, user: str) -> None:
    """`user` works with bandit policies alone."""
    if is_episodic(policy):
        raise InputError(
            f"{user} takes a bandit policy, such as bb.FGTS(); got {type(policy).__name__}, "
            "which plays the episodes of an MDP: pass it to bb.simulate with an MDP, or to "
            "bb.EpisodicAgent"
        )


def as_episodic(name: str, policy: Any, user: str) -> Any:
    """The policy, or its form for MDPs if it is a bandit policy that has one."""
    if hasattr(policy, "in_episodes"):
        return policy.in_episodes()
    if not is_episodic(policy):
        raise InputError(
            f"{name} is a bandit policy ({type(policy).__name__}), but {user}; use bb.FGLSVI(), "
            "bb.DSLSVI(), bb.ThompsonLSVI() or bb.PSRL()"
        )
    return policy


def first_best(q: Any) -> Any:
    """Along the last axis, the first action whose value is the best but for rounding; −1 if NaN."""
    xp, actions = q.__array_namespace__(), q.shape[-1]
    best = q.max(-1, keepdims=True)
    numbers = xp.broadcast_to(np.arange(actions), q.shape)
    first = xp.where(q >= best - _TIE * abs(best), numbers, actions).min(-1)
    return xp.where(first < actions, first, -1)


def inner(left: Array, right: Array) -> Array:
    """Inner products along the last axis. A small one fuses with the operations beside it."""
    if math.prod(jnp.broadcast_shapes(left.shape, right.shape)) <= _SMALL:
        left, right = jnp.broadcast_arrays(left, right)
        return (left * right).sum(-1)
    return jnp.einsum("...i,...i->...", left, right)


def over_stages(step: Any, carry: Any, inputs: Any, *, reverse: bool = False) -> Any:
    """`jax.lax.scan` along the stages."""
    stages = len(jax.tree.leaves(inputs)[0])
    return jax.lax.scan(step, carry, inputs, reverse=reverse, unroll=stages <= _UNROLLED)

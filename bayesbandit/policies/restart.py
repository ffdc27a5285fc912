"""Wrappers that start a policy afresh on a schedule."""

import abc
from dataclasses import replace
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from bayesbandit.core import checks, compiled
from bayesbandit.core.draws import Draws, DrawSettings, LabelledSites
from bayesbandit.core.observations import Correction, Observation
from bayesbandit.core.policy import Traits, as_policy, learn
from bayesbandit.core.protocols import Arm, Info, Offer, Policy, Problem, Scalar, Scores
from bayesbandit.policies.wrapper import Enclosing


class Epoch(NamedTuple):
    """The rounds between two fresh starts.

    Attributes:
        inner: The policy's state.
        start: The round at which it began.
        rounds: Its rewards so far.
        length: Its rewards in all.
        problem: What the next start needs.
        key: The key of this start.
    """

    inner: Any
    start: Int[Array, ""]
    rounds: Int[Array, ""]
    length: Int[Array, ""]
    problem: Problem
    key: PRNGKeyArray


class Scheduled(Enclosing):
    """Starts a policy afresh after each epoch. An `FGTS` has the epoch's length as its horizon."""

    @property
    def traits(self) -> Traits:
        return super().traits._replace(follows_time=True)

    def with_horizon(self, rounds: Array) -> Self:
        """Change nothing: the wrapper's own epochs decide the horizon of the policy inside."""
        return self

    @abc.abstractmethod
    def length_after(self, length: Int[Array, ""]) -> Int[Array, ""]:
        """The next epoch's length; the first follows one of length 0."""

    def init(self, problem: Problem, key: PRNGKeyArray) -> Epoch:
        zero = jnp.zeros((), int)
        inner = self.policy.init(problem, key)
        return Epoch(inner, zero, zero, self.length_after(zero), problem, key)

    def choose(self, state: Epoch, offer: Offer, key: PRNGKeyArray) -> tuple[Epoch, Scores, Info]:
        inner, scores, info = self.within(state).choose(state.inner, offer, key)
        return state._replace(inner=inner), scores, self.reported(info, state)

    def update(self, state: Epoch, offer: Offer, arm: Arm, reward: Scalar) -> tuple[Epoch, Info]:
        observation = Observation(offer, arm, reward)
        inner, info = learn(self.within(state), state.inner, observation)
        state = state._replace(inner=inner, rounds=state.rounds + 1)
        return compiled.update_if(state.rounds >= state.length, self._next_epoch, state), info

    def corrected(self, state: Epoch, correction: Correction) -> Epoch:
        """A round of an earlier epoch needs no correction."""
        policy = self.within(state)
        is_of_this_epoch = correction.age < state.rounds

        def correct(inner: Any) -> Any:
            return policy.corrected(inner, correction)

        return state._replace(inner=compiled.update_if(is_of_this_epoch, correct, state.inner))

    def posterior(self, state: Epoch, request: DrawSettings, key: PRNGKeyArray) -> Draws:
        """The weights of this epoch say nothing of the rewards of earlier ones."""
        draws = super().posterior(state, request, key)
        return draws._replace(outcomes=None) if state.start else draws

    def within(self, state: Epoch) -> Any:
        return as_policy("policy", self.policy.with_horizon(state.length))

    def reported(self, values: dict[str, Array], state: Epoch) -> dict[str, Array]:
        """The policy counts rounds from the start of its epoch."""
        if "change_point" not in values or isinstance(values, LabelledSites):  # a user's own site
            return values
        return values | {"change_point": values["change_point"] + state.start}

    def _next_epoch(self, state: Epoch) -> Epoch:
        fresh = self.init(state.problem, jax.random.fold_in(state.key, 1))
        length = self.length_after(state.length)
        return fresh._replace(start=state.start + state.length, length=length)


class Restart(Scheduled):
    """Forget everything after each `every` rewards.

        state ← init()    after rewards number every, 2·every, 3·every, …

    Source: Zhao, Zhang, Jiang and Zhou, "A Simple Approach for Non-stationary Linear Bandits", as
    cited in "The Power of Feel-Good Thompson Sampling", Section 2.

    Args:
        policy: Any bandit policy.
        every: The length of an epoch.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.Switching(dim=2, arms=3, noise=0.1, switches=1)
        >>> result = bb.simulate(env, bb.Restart(bb.LinUCB(), every=20), rounds=200)
        >>> bool(result.data["regret"].mean() < 0.3)
        True
    """

    every: int = eqx.field(static=True)

    def __init__(self, policy: Policy, *, every: int) -> None:
        super().__init__(policy)
        self.every = checks.integer("every", every)

    def init(self, problem: Problem, key: PRNGKeyArray) -> Epoch:
        rounds = min(problem.rounds or self.every, self.every)
        return super().init(replace(problem, rounds=rounds), key)

    def length_after(self, length: Array) -> Array:
        return jnp.full_like(length, self.every)


class Doubling(Scheduled):
    """The doubling trick, for a policy that needs a horizon: each epoch is twice the last.

        length of epoch k = first·2ᵏ,    k = 0, 1, 2, …

    Source: "The Power of Feel-Good Thompson Sampling", Section 4.2.

    Args:
        policy: Any bandit policy.
        first: The length of the first epoch, in rewards.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.Linear(dim=2, arms=3, noise=0.1)
        >>> result = bb.simulate(env, bb.Doubling(bb.LinUCB(), first=50), rounds=200)
        >>> bool(result.data["regret"].mean() < 0.1)
        True
    """

    first: int = eqx.field(static=True)

    def __init__(self, policy: Policy, *, first: int = 1) -> None:
        super().__init__(policy)
        self.first = checks.integer("first", first)

    def length_after(self, length: Array) -> Array:
        return jnp.maximum(2 * length, self.first)

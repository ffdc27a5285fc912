"""What a policy and an environment must offer, and the values that pass between them.

Both are pytrees with pure methods, and run under `jax.jit` with 64-bit floats switched on.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from bayesbandit.core.checks import SamplerError

Facts = dict[str, Array]
"""Scalars that a step reports. `simulate` records each for every round, under its key."""


@jax.tree_util.register_static
@dataclass(frozen=True, kw_only=True)
class Problem:
    """The sizes that a policy may know. Nothing here tells it the truth about rewards.

    Attributes:
        arms: The most arms in a round.
        dim: The length of a feature vector.
        per_arm: False for one weight vector and features for each arm; True for named arms, which
            share one context and have a weight vector each.
        rounds: The most rounds that there can be, or None for no limit.
        fixed_arms: Whether every round makes the same offer.
        tasks: The most tasks that there can be, or None if rounds have no task.
    """

    arms: int
    dim: int
    per_arm: bool = False
    rounds: int | None = None
    fixed_arms: bool = False
    tasks: int | None = None

    @property
    def blocks(self) -> int:
        """The number of weight vectors. Inside the library, θ is always (blocks, dim)."""
        return self.arms if self.per_arm else 1

    @property
    def theta_shape(self) -> tuple[int, ...]:
        """The shape of θ as users see it."""
        return (self.arms, self.dim) if self.per_arm else (self.dim,)


class Offer(NamedTuple):
    """What one round shows to a policy.

    Attributes:
        features: (arms, dim), or for named arms the one context, (dim,).
        mask: Which arms may be played.
        task: The number of the round's task, below `Problem.tasks`; None if that is None.
    """

    features: Float[Array, "*arms dim"]
    mask: Bool[Array, " arms"]
    task: Int[Array, ""] | None = None

    @property
    def per_arm(self) -> bool:
        return self.features.ndim == self.mask.ndim

    def scores(self, theta: Float[Array, "blocks dim"]) -> Float[Array, " arms"]:
        """a·θ for each arm."""
        return theta @ self.features if self.per_arm else self.features @ theta[0]

    def played(self, arm: Int[Array, ""]) -> tuple[Int[Array, ""], Float[Array, " dim"]]:
        """The block of θ that this arm's reward tells about, and the arm's features."""
        return (arm, self.features) if self.per_arm else (jnp.zeros_like(arm), self.features[arm])

    def gradient(self, arm: Int[Array, ""]) -> Float[Array, "blocks dim"]:
        """The gradient in θ of this arm's a·θ."""
        block, features = self.played(arm)
        return jnp.zeros((self.mask.size if self.per_arm else 1, features.size)).at[block].set(features)


class Rounds(NamedTuple):
    """A block of rounds, each field with the round as its first axis. Policies see the offers alone.

    Attributes:
        offers: What each round shows.
        means: Each arm's expected reward, from which regret is reckoned.
        rewards: What each arm pays if it is played.
    """

    offers: Offer
    means: Float[Array, "rounds arms"]
    rewards: Float[Array, "rounds arms"]


@runtime_checkable
class Policy(Protocol):
    """An algorithm as three pure functions. `simulate` and `Agent` drive the same ones.

    One that needs each round's task has `uses_tasks = True`, and may give the most that it can take as `tasks`.
    """

    def init(self, problem: Problem, key: PRNGKeyArray) -> Any:
        """The state before any round."""

    def choose(self, state: Any, offer: Offer, key: PRNGKeyArray) -> tuple[Any, Float[Array, " arms"], Facts]:
        """Score the arms. The best one on offer is played, and ties are broken evenly."""

    def update(self, state: Any, offer: Offer, arm: Int[Array, ""], reward: Float[Array, ""]) -> tuple[Any, Facts]:
        """Learn from a round, which need not be the one that `choose` saw last."""


@runtime_checkable
class Environment(Protocol):
    """A world as two pure functions.

    It may also have `feature_names`, `arm_names` and `task_names`, which label posteriors, and
    `describe(truth, rounds)`, which gives `Result.truth`.
    """

    @property
    def problem(self) -> Problem:
        """Its sizes."""

    def init(self, key: PRNGKeyArray, rounds: int) -> Any:
        """Draw the hidden truth of one run of this many rounds."""

    def block(self, truth: Any, key: PRNGKeyArray, times: Int[Array, " rounds"]) -> Rounds:
        """Draw the rounds with these numbers. The last block of a run may repeat its final number."""


def fault_of(policy: Any, state: Any) -> Exception:
    """Why a policy gave scores of NaN: its own account, if it has a method `fault`."""
    return policy.fault(state) if hasattr(policy, "fault") else SamplerError("the policy's scores are NaN")

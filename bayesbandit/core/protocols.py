"""What a policy and a world must offer, and the values that pass between them.

Both are pytrees with pure methods, and run under `jax.jit` with 64-bit floats switched on.
What a policy may offer besides is in `policy.py`.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeGuard, TypeVar, runtime_checkable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray
from typing_extensions import get_protocol_members

from bayesbandit.core.checks import InputError

T = TypeVar("T")

Info = dict[str, Array]
"""Scalars and arrays that a step reports. `simulate` records each for every round, by its key."""

Scores = Float[Array, " arms"]
Arm = Int[Array, ""]
Scalar = Float[Array, ""]
Theta = Float[Array, "blocks dim"]
"""The weights: one block that all arms share, or one for each named arm."""

_TIE = 1e-13  # scores this close, relative to their size, differ only by rounding


def follows(value: Any, protocol: type[T]) -> TypeGuard[T]:
    """Whether `value` has all the members of a protocol.

    From Python 3.12 on, `isinstance` misses the members that come through `__getattr__`.
    """
    return all(hasattr(value, name) for name in _members(protocol))


_members: Callable[[Any], frozenset[str]] = functools.cache(get_protocol_members)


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
        ball: Whether the arms are the unit ball, whose axes `arms` then counts. See `ball.py`.
        has_items: Whether arms with features are a live agent's items, which keep their numbers.
        is_mapped: Whether the features are a wrapper's own making, and not the user's columns.
    """

    arms: int
    dim: int
    per_arm: bool = False
    rounds: int | None = None
    fixed_arms: bool = False
    tasks: int | None = None
    ball: bool = False
    has_items: bool = False
    is_mapped: bool = False

    @property
    def blocks(self) -> int:
        """The number of weight vectors. Inside the library, θ is always (blocks, dim)."""
        return self.arms if self.per_arm else 1

    @property
    def drawn_numbers(self) -> int:
        """About how many numbers one draw from a posterior has."""
        return self.blocks * self.dim

    @property
    def theta_shape(self) -> tuple[int, ...]:
        """The shape of θ as users see it."""
        return (self.arms, self.dim) if self.per_arm else (self.dim,)

    @property
    def features_shape(self) -> tuple[int, ...]:
        """The shape of an offer's features."""
        return (self.dim,) if self.per_arm else (self.arms, self.dim)


class Offer(NamedTuple):
    """What one round shows to a policy.

    The offer decides which arm a policy's scores pick, so that nothing else has to list its arms.
    `scores`, `played` and `gradient` serve models that are linear in the features.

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
        """Whether the arms are named, and share one context."""
        return self.features.ndim == self.mask.ndim

    def best_arm(self, scores: Scores, tie: Scalar) -> Arm:
        """The arm on offer with the highest score, or −1 if the score of one is NaN.

        The uniform number `tie` picks among equals, in a way that padding does not change.
        """
        winners, valid = self._winners(scores)
        place_among_winners = jnp.floor(tie * winners.sum())
        arm = (jnp.cumsum(winners) <= place_among_winners).sum()
        return jnp.where(valid, arm, -1)

    def shares(self, scores: Scores) -> Float[Array, " arms"]:
        """The chance with which `best_arm` picks each arm; NaN if it picks none."""
        winners, valid = self._winners(scores)
        return jnp.where(valid, winners.astype(float) / winners.sum(), jnp.nan)

    def available(self, scores: Scores) -> Scores:
        """The scores, with −∞ for the arms that are not on offer."""
        return jnp.where(self.mask, scores, -jnp.inf)

    def scores(self, theta: Theta) -> Scores:
        """a·θ for each arm."""
        return theta @ self.features if self.per_arm else self.features @ theta[0]

    def score_of(self, scores: Scores, arm: Arm) -> Scalar:
        """One arm's score."""
        return scores[arm]

    def widths(self, root: Float[Array, "blocks dim dim"]) -> Float[Array, " arms"]:
        """‖Sᵀa‖ for each arm, given a matrix S for each block. It also works in NumPy."""
        whitened = self.features @ (root if self.per_arm else root[0])
        return (whitened * whitened).sum(-1) ** 0.5

    def upper_bounds(self, theta: Theta, root: Array, radius: Any) -> Scores:
        """a·θ + radius·‖Sᵀa‖ for each arm. It also works in NumPy."""
        return self.scores(theta) + radius * self.widths(root)

    @property
    def is_listed(self) -> bool:
        """Whether its arms are a finite list."""
        return True

    def maximum(self, scores: Array, smooth: Any, axis: int) -> Array:
        """The best of the available scores along an axis, or a soft maximum of this temperature."""
        if smooth is None:
            return scores.max(axis)
        return smooth * jax.nn.logsumexp(scores / smooth, axis)

    def slopes_of_maximum(self, scores: Array, best: Array, smooth: Any) -> Array:
        """The derivative of `maximum` along the first axis, whose value is `best`."""
        if smooth is not None:
            return jax.nn.softmax(scores / smooth, axis=0)
        # The first arm that reaches the maximum. This is quicker than `argmax`.
        arms = jax.lax.broadcasted_iota(jnp.int32, scores.shape, 0)
        winner = jnp.where(scores == best[None], arms, len(scores) - 1).min(0)
        return arms == winner[None]

    def record(self, arm: Arm) -> Info:
        """What a result keeps of a played arm."""
        return {"arm": arm.astype(jnp.int32)}

    def played(self, arm: Arm) -> tuple[Int[Array, ""], Float[Array, " dim"]]:
        """The block of θ that this arm's reward tells about, and the arm's features."""
        if self.per_arm:
            return arm, self.features
        return jnp.zeros_like(arm), self.features[arm]

    def gradient(self, arm: Arm) -> Theta:
        """The gradient in θ of this arm's a·θ."""
        block, features = self.played(arm)
        blocks = self.mask.size if self.per_arm else 1
        return jnp.zeros((blocks, features.size)).at[block].set(features)

    def _winners(self, scores: Scores) -> tuple[Bool[Array, " arms"], Bool[Array, ""]]:
        """The best arms on offer, and whether all scores on offer are numbers."""
        if jnp.shape(scores) != self.mask.shape:
            raise InputError(
                f"a policy's choose must give one score an arm, {self.mask.shape}; "
                f"got {jnp.shape(scores)}"
            )
        scores = self.available(scores)
        best = scores.max()
        # The test of equality is for an infinite best, from which nothing can be subtracted.
        tied = (scores == best) | (scores >= best - _TIE * jnp.abs(best))
        return self.mask & tied, ~jnp.isnan(scores).any()


class Rounds(NamedTuple):
    """A block of rounds, each field with the round as its first axis.

    Attributes:
        offers: What each round shows. Policies see nothing else.
        means: Each arm's expected reward, from which regret is reckoned.
        rewards: What each arm pays if it is played.
    """

    offers: Offer
    means: Float[Array, "rounds arms"]
    rewards: Float[Array, "rounds arms"]

    def reward(self, arm: Arm) -> Scalar:
        """What an arm pays, if this is a single round."""
        return self.rewards[arm]

    def regret(self, arm: Arm) -> Scalar:
        """How much less it pays in expectation than the best arm on offer."""
        return self.offers.available(self.means).max() - self.means[arm]


@runtime_checkable
class Policy(Protocol):
    """An algorithm as three pure functions. `simulate` and `Agent` drive the same ones."""

    def init(self, problem: Problem, key: PRNGKeyArray) -> Any:
        """The state before any round."""

    def choose(self, state: Any, offer: Offer, key: PRNGKeyArray) -> tuple[Any, Scores, Info]:
        """Score the arms. The best one on offer is played, and ties are broken evenly."""

    def update(self, state: Any, offer: Offer, arm: Arm, reward: Scalar) -> tuple[Any, Info]:
        """Learn from a round, which need not be the one that `choose` saw last."""


@runtime_checkable
class Environment(Protocol):
    """A world as two pure functions.

    It may also have `feature_names`, `arm_names` and `task_names`, which label posteriors.
    """

    @property
    def problem(self) -> Problem:
        """The numbers of arms, features and tasks."""

    def init(self, key: PRNGKeyArray, rounds: int) -> Any:
        """Draw the hidden truth of one run of this many rounds."""

    def block(self, truth: Any, key: PRNGKeyArray, times: Int[Array, " rounds"]) -> Any:
        """Draw the `Rounds` with these numbers. A run's last block may repeat its final number."""

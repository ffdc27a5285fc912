"""What a policy learns from: a round's outcome, and a later correction of its reward."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from bayesbandit.core.ball import BallOffer
from bayesbandit.core.blocks import take
from bayesbandit.core.growth import renumbered
from bayesbandit.core.protocols import Arm, Offer, Problem, Scalar

Weight = Scalar | float
"""The number of rounds that one round counts as."""


class Row(NamedTuple):
    """The part of an observation that a regression needs.

    Attributes:
        block: The number of the weight vector that the reward tells about.
        played: The features of the played arm, or for named arms the context.
        reward: What the arm paid.
        weight: The number of rounds that the row counts as.
    """

    block: Int[Array, "*rows"]
    played: Float[Array, "*rows dim"]
    reward: Float[Array, "*rows"]
    weight: Any

    @classmethod
    def blank(cls, dim: int) -> Self:
        """A row that counts for nothing."""
        return cls(jnp.zeros((), int), jnp.zeros(dim), jnp.zeros(()), jnp.zeros(()))

    def only_arms(self, kept: np.ndarray) -> "Row":
        """Renumber the named arms of several rows. The rows of other arms get no weight."""
        blocks = renumbered(self.block, kept)
        return self._replace(block=blocks.clip(0), weight=np.where(blocks >= 0, self.weight, 0))


class Rows(NamedTuple):
    """Played rounds without their offers, as a likelihood or a user's function needs them.

    Attributes:
        played: The played arm's features, or for named arms the context.
        chosen: The played arm's number.
        rewards: What it paid.
        weights: The number of rounds that each counts as.
        tasks: The number of its task, or zero.
        rounds: The number of rounds that came before it.
    """

    played: Float[Array, "*rows dim"]
    chosen: Int[Array, "*rows"]
    rewards: Float[Array, "*rows"]
    weights: Float[Array, "*rows"]
    tasks: Int[Array, "*rows"]
    rounds: Int[Array, "*rows"]

    @classmethod
    def of(cls, played: Any, chosen: Any, rewards: Any) -> Self:
        """Rows of weight 1, all of the first task and the first round."""
        zeros = chosen * 0
        return cls(played, chosen, rewards, zeros + 1.0, zeros, zeros)

    @classmethod
    def empty(cls, rows: int, dim: int) -> Self:
        return cls.of(jnp.zeros((rows, dim)), jnp.zeros(rows, int), jnp.zeros(rows))

    def of_task(self, task: int) -> "Rows":
        """One task's rows, as a policy that has only that task knows them. It runs on the host."""
        own = take(self, self.tasks == task)
        return own._replace(tasks=0 * own.tasks, rounds=np.arange(len(own.tasks)))  # type: ignore[arg-type]

    def are_real(self, count: Array) -> Array:
        """Marks the first `count` rows that have not been taken back."""
        has_weight = self.weights > 0
        return has_weight & (jnp.cumsum(has_weight) <= count)

    def padded_with_copies(self, count: Array) -> "Rows":
        """Put the first row in place of the zeros after `count` rows, or ones and a half if none.

        A mask hides a row's value, but not the NaN that a root or a logarithm of zero puts into the
        gradient.
        """
        is_real = self.are_real(count)
        first = is_real.argmax()
        played = jnp.where(is_real[first], self.played[first], 1)
        reward = jnp.where(is_real[first], self.rewards[first], 0.5)
        return self._replace(
            played=jnp.where(is_real[:, None], self.played, played[None]),
            chosen=jnp.where(is_real, self.chosen, self.chosen[first]),
            rewards=jnp.where(is_real, self.rewards, reward),
        )


class Observation(NamedTuple):
    """One round's outcome.

    Attributes:
        offer: What was on offer.
        arm: The arm that was played.
        reward: What it paid.
        weight: The number of rounds that this one counts as.
    """

    offer: Offer
    arm: Arm
    reward: Scalar
    weight: Weight = 1

    @classmethod
    def blank(cls, problem: Problem) -> Self:
        """An observation of this problem's sizes that counts for nothing."""
        kind = BallOffer if problem.ball else Offer
        task = None if problem.tasks is None else jnp.zeros((), int)
        offer = kind(jnp.zeros(problem.features_shape), jnp.zeros(problem.arms, bool), task)
        arm = jnp.zeros(problem.dim) if problem.ball else jnp.zeros((), int)
        return cls(offer, arm, jnp.zeros(()), jnp.zeros(()))

    @property
    def row(self) -> Row:
        return Row(*self.offer.played(self.arm), self.reward, self.weight)

    def without_task(self) -> "Observation":
        return self._replace(offer=self.offer._replace(task=None))

    def only_arms(self, kept: np.ndarray) -> "Observation":
        """Renumber the named arms of several observations. Those of other arms get no weight."""
        arms = renumbered(self.arm, kept)
        offers = self.offer._replace(mask=self.offer.mask[:, kept])
        weights: Any = np.where(arms >= 0, self.weight, 0)
        return Observation(offers, arms.clip(0), self.reward, weights)


class Correction(NamedTuple):
    """A past round whose reward turned out to be another, as when a click comes late.

    Attributes:
        old: The observation as it was learnt.
        new: The same round, with its true reward. Its weight is the old one, or 0 if the round is
            taken back.
        age: The number of rounds that have been learnt since.
        task_age: The number of those that belong to the same task.
    """

    old: Observation
    new: Observation
    age: Int[Array, ""]
    task_age: Int[Array, ""]

    def map(self, change: Any) -> "Correction":
        """Apply a function to both observations."""
        return self._replace(old=change(self.old), new=change(self.new))

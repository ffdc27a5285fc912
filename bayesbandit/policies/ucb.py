"""Upper confidence bounds for arms without features."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.frozen import ByArm, Frozen
from bayesbandit.core.observations import Correction, Weight
from bayesbandit.core.policy import BasePolicy
from bayesbandit.core.predictor import Predictor, generator_of
from bayesbandit.core.protocols import Arm, Info, Offer, Problem, Scalar, Scores
from bayesbandit.linear.pooling.arms import pooled_arms


class Tally(NamedTuple):
    """The rewards so far, by arm.

    Attributes:
        counts: Each arm's plays.
        totals: Each arm's total reward.
        squares: The sum of the squared deviations of all rewards from their common mean.
    """

    counts: Float[Array, " arms"]
    totals: Float[Array, " arms"]
    squares: Scalar

    @classmethod
    def empty(cls, arms: int) -> Self:
        return cls(counts=jnp.zeros(arms), totals=jnp.zeros(arms), squares=jnp.zeros(()))

    @property
    def means(self) -> Float[Array, " arms"]:
        """Each arm's mean reward, and 0 for one that was never played."""
        return self.totals / jnp.maximum(self.counts, 1)

    def add(self, arm: Arm, reward: Scalar, weight: Weight = 1) -> "Tally":
        """Add one round. Welford's update of `squares` is accurate at any level of reward."""
        rounds = self.counts.sum()
        mean = self.totals.sum() / jnp.maximum(rounds, 1)
        share = weight * rounds / jnp.maximum(rounds + weight, 1)
        return Tally(
            counts=self.counts.at[arm].add(weight),
            totals=self.totals.at[arm].add(weight * reward),
            squares=jnp.maximum(self.squares + (reward - mean) ** 2 * share, 0),
        )

    def corrected(self, correction: Correction) -> "Tally":
        old, new = correction.old, correction.new
        return self.add(new.arm, new.reward, new.weight).add(old.arm, old.reward, -old.weight)

    def with_only_arms(self, kept: np.ndarray, fresh: "Tally") -> "Tally":
        """The spread of the rewards stays what it was."""
        share = self.counts[kept].sum() / jnp.maximum(self.counts.sum(), 1)
        return Tally(self.counts[kept], self.totals[kept], share * self.squares)

    def upper_bounds(self, radius: float | None) -> Scores:
        """The scores of `UCB`, which are infinite for arms that were never played."""
        rounds = jnp.maximum(self.counts.sum(), 1)
        # While all rewards are equal there is no unit to go by, and 1 serves.
        spread = jnp.where(self.squares > 0, jnp.sqrt(self.squares / rounds), 1)
        scale = spread if radius is None else radius
        bonuses = scale * jnp.sqrt(2 * jnp.log(rounds) / self.counts)
        return jnp.where(self.counts > 0, self.means + bonuses, jnp.inf)

    def predictor(self, draws: int, key: PRNGKeyArray) -> Predictor:
        """The arms' means, pooled."""
        squares = self.squares + self.totals.sum() ** 2 / jnp.maximum(self.counts.sum(), 1)
        return pooled_arms(self.counts, self.totals, squares, draws, generator_of(key))

    def frozen_bounds(self, radius: float | None) -> Frozen:
        """`upper_bounds`, for a snapshot."""
        return ByArm(np.append(self.upper_bounds(radius), np.inf)[None])


class UCB(BasePolicy):
    """Play each arm once, and then the one with the highest upper confidence bound.

    After t rounds, an arm that was played n times has the score

        its mean reward + radius·√(2·log(t)/n)

    An arm is a name or a row. Features and contexts are ignored.

    Args:
        radius: 1 is UCB1, for rewards from 0 to 1. Left out, the standard deviation of all rewards
            so far.

    References:
        Auer, Cesa-Bianchi and Fischer (2002), "Finite-time Analysis of the Multiarmed Bandit
        Problem".

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.MultiArmed([0.2, 0.8])
        >>> result = bb.simulate(env, bb.UCB(), rounds=200)
        >>> (result.data.arm == 1).mean().item() > 0.8  # the better arm's share
        True
    """

    radius: float | None

    def __init__(self, *, radius: float | None = None) -> None:
        self.radius = checks.optional_number("radius", radius, least=0)

    def init(self, problem: Problem, key: PRNGKeyArray) -> Tally:
        return Tally.empty(problem.arms)

    def choose(self, tally: Tally, offer: Offer, key: PRNGKeyArray) -> tuple[Tally, Scores, Info]:
        return tally, tally.upper_bounds(self.radius), {}

    def update(self, tally: Tally, offer: Offer, arm: Arm, reward: Scalar) -> tuple[Tally, Info]:
        return tally.add(arm, reward), {}

    def corrected(self, tally: Tally, correction: Correction) -> Tally:
        return tally.corrected(correction)

    def is_scale_free(self) -> bool:
        return True

    def predictor(self, tally: Tally, problem: Problem, draws: int, key: PRNGKeyArray) -> Predictor:
        return tally.predictor(draws, key)

    def frozen(self, tally: Tally, problem: Problem, draws: int, key: PRNGKeyArray) -> Frozen:
        return tally.frozen_bounds(self.radius)

"""How a policy on one ridge regression will play for as long as nothing unusual happens.

Most rounds only add a row to the regression and score the arms by it. A `FastPathRule` says for how
many rounds that is sure, so that a live agent can play them without a call into JAX.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from bayesbandit.core.protocols import Offer, Problem, Scalar, Theta
from bayesbandit.linear import ridge
from bayesbandit.linear.ridge import Matrices, Ridge

Count = Int[Array, ""]

_MARGIN = 1.25  # a usual value is at most this many times as large as the largest so far
_TINY = 1e-9  # of that largest value
_STRETCHES = (4, 8, 16, 32, 64, 128, 256)  # the numbers of rewards that are tried


class Size(NamedTuple):
    """A size of `fixed` + `per_noise`·σ̂."""

    fixed: Any
    per_noise: Any

    @classmethod
    def of(cls, given: Any, per_noise: Any = 1.0) -> Self:
        """A given size, or for None one that follows the noise."""
        return cls(0.0, per_noise) if given is None else cls(given, 0.0)


class Usual(NamedTuple):
    """So many `rewards` need no more than `ridge.rank_one`.

    That is if all their offers' features lie within `centre` ± `radius`.
    """

    rewards: Count
    centre: Float[Array, " dim"]
    radius: Float[Array, " dim"]


class FastPathRule(NamedTuple):
    """While rounds are usual, choice k after j more rewards gives arm a the score

        a·(mean + spread·S·whitened[k]) + bonus[j]·‖Sᵀa‖

    The first five fields are those of the regression, and of its sums.

    Attributes:
        usual: The rounds for which this holds.
        choices: The number of choices for which it does.
        whitened: Each choice's draw, or None for a policy that draws nothing.
        spread: Its size.
        bonus: None, or one for each number of rewards from 0 to that of the choices.
        levels: None, or what is taken from each arm's rewards before they are learnt.
        level_draws: What each choice then adds to each arm's score.
    """

    mean: Theta
    root: Matrices
    residual: Scalar
    squares: Scalar
    rounds: Scalar
    usual: Usual
    choices: Count | int
    whitened: Float[Array, "choices blocks dim"] | None = None
    spread: Size = Size(0.0, 0.0)
    bonus: Size | None = None
    levels: Float[Array, " arms"] | None = None
    level_draws: Float[Array, "choices arms"] | None = None

    @classmethod
    def of(cls, fit: Ridge, problem: Problem, choices: int, *, has_rule: bool) -> Self:
        """The rule of greedy play. `has_rule` is whether the penalty follows the data."""
        usual = _usual(fit, problem) if has_rule else _any_round(fit)
        usual = usual._replace(rewards=usual.rewards.clip(max=choices))
        sums = fit.statistics
        return cls(fit.mean, fit.root, fit.residual, sums.squares, sums.rounds, usual, choices)

    def at_most(self, rewards: Count, choices: Count) -> "FastPathRule":
        usual = self.usual._replace(rewards=jnp.minimum(self.usual.rewards, rewards))
        return self._replace(usual=usual, choices=jnp.minimum(self.choices, choices))


def _any_round(fit: Ridge) -> Usual:
    """Under a fixed penalty every round is usual until the next rebuild."""
    rewards = jnp.ceil(fit.due - fit.statistics.rounds).astype(int) - 1
    zeros = jnp.zeros_like(fit.scales)
    return Usual(rewards, centre=zeros, radius=zeros + jnp.inf)


def _usual(fit: Ridge, problem: Problem) -> Usual:
    """Count the updates that are safe before a refit, from the extremes of the features."""
    sums = fit.statistics
    columns = sums.columns
    is_constant = columns.low == columns.high
    centre = jnp.where(is_constant, columns.low, 0)
    radius = jnp.where(is_constant, 0, _MARGIN * columns.reach)

    def stays_calm(rounds: Count, share: Scalar) -> Bool[Array, ""]:
        features = jnp.broadcast_to(centre + share * radius, problem.features_shape)
        offer = Offer(features, jnp.ones(problem.arms, bool))
        later = fit._replace(statistics=sums._replace(columns=columns.add(offer, rounds)))
        return ~ridge.sizes_changed(later)

    stretches = jnp.array(_STRETCHES)
    by_future = jax.vmap(jax.vmap(stays_calm, (None, 0)), (0, None))
    is_calm = by_future(stretches, jnp.array([_TINY, 1])).all(1) & ~ridge.sizes_changed(fit)
    rewards = jnp.where(is_calm, stretches, 0).max()
    rewards = jnp.minimum(rewards, _any_round(fit).rewards)
    return Usual(rewards, centre, radius)

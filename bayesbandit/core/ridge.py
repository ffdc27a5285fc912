"""Ridge regression kept current at O(dim²) a round, with a penalty that may follow the data."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Bool, Float, Int

from bayesbandit.core.protocols import Offer, Problem
from bayesbandit.core.statistics import Statistics, add_to_block, take_block

RIDGE_SHARE = 0.3  # the automatic ridge, in units of the mean of ‖x‖²
REBUILD_GROWTH = 1.3  # factors are rebuilt whenever the number of rounds has grown by this factor
SCALE_DRIFT = 4.0  # and whenever a feature's mean square has moved by this one
# Rounding in Σaaᵀ is relative to its diagonal. A ridge below that would leave it indefinite.
RIDGE_FLOOR = 1e-11
# The same for the residual, which is a difference of sums of about Σr².
RESIDUAL_FLOOR = 1e-14


class Penalty(NamedTuple):
    """The term Σⱼ ridgeⱼ·(θⱼ − centreⱼ)².

    Attributes:
        ridge: One strength a feature.
        centre: Where it pulls each weight vector.
        level: The reward that `centre` gives to every arm, if it does no more than that; else zero.
    """

    ridge: Float[Array, " dim"]
    centre: Float[Array, " dim"]
    level: Float[Array, ""]


Rule = Callable[[Statistics], Penalty]


def automatic(statistics: Statistics) -> Penalty:
    """A penalty that ignores the units of each feature, and the level of rewards if there is an intercept."""
    columns = statistics.columns
    level = jnp.where(columns.intercept.any(), statistics.total / jnp.maximum(statistics.rounds, 1), 0)
    return Penalty(RIDGE_SHARE * columns.norms, jnp.where(columns.intercept, level / columns.low, 0), level)


def literal(statistics: Statistics, ridge: Array | float, centre: Array | float = 0.0) -> Penalty:
    """A penalty that takes nothing from the data."""
    zeros = jnp.zeros_like(statistics.columns.low)
    return Penalty(zeros + ridge, zeros + centre, jnp.zeros(()))


def rule_for(ridge: float | None) -> Rule:
    """The rule behind a policy's `ridge` argument."""
    return automatic if ridge is None else lambda statistics: literal(statistics, ridge)


class Ridge(NamedTuple):
    """The statistics, and a cache of the regression on them. V is diag(ridge) + Σaaᵀ.

    Attributes:
        statistics: The raw sums.
        penalty: The penalty as of the last rebuild.
        mean: The estimate of θ.
        root: A matrix S for each block, with SSᵀ = V⁻¹.
        residual: The penalised sum of squared errors at `mean`.
        scales: The features' mean squares at the last rebuild.
        due: The number of rounds at which to rebuild next.
    """

    statistics: Statistics
    penalty: Penalty
    mean: Float[Array, "blocks dim"]
    root: Float[Array, "blocks dim dim"]
    residual: Float[Array, ""]
    scales: Float[Array, " dim"]
    due: Float[Array, ""]

    @property
    def noise_variance(self) -> Float[Array, ""]:
        """The estimate σ̂². While every reward is zero there is no unit to go by, and 1 serves."""
        residual = jnp.maximum(self.residual, RESIDUAL_FLOOR * self.statistics.squares)
        return jnp.where(residual > 0, residual / jnp.maximum(self.statistics.rounds, 1), 1)

    def widths(self, offer: Offer) -> Float[Array, " arms"]:
        """‖a‖ in the norm of V⁻¹, for each arm."""
        return widths(self.root, offer)


def widths(root: Float[Array, "blocks dim dim"], offer: Offer) -> Float[Array, " arms"]:
    """‖Sᵀa‖ for each arm."""
    return jnp.linalg.norm(offer.features @ (root if offer.per_arm else root[0]), axis=-1)


def init(problem: Problem, rule: Rule) -> Ridge:
    """The regression on no data."""
    statistics = Statistics.empty(problem)
    penalty = rule(statistics)
    mean = jnp.broadcast_to(penalty.centre, statistics.moment.shape)
    root = jnp.broadcast_to(jnp.diag(penalty.ridge**-0.5), statistics.gram.shape)
    return Ridge(statistics, penalty, mean, root, jnp.zeros(()), statistics.columns.scales, jnp.ones(()))


def solve(statistics: Statistics, penalty: Penalty) -> Ridge:
    """The regression from scratch, at O(dim³) a block. Its root is upper triangular."""
    gram, identity = statistics.gram, jnp.broadcast_to(jnp.eye(penalty.ridge.size), statistics.gram.shape)
    ridge = jnp.maximum(penalty.ridge, RIDGE_FLOOR * jnp.diagonal(gram, axis1=1, axis2=2))
    lower = jnp.linalg.cholesky(gram + ridge[:, None, :] * identity)
    root = solve_triangular(lower, identity, lower=True).mT
    centre = jnp.broadcast_to(penalty.centre, statistics.moment.shape)
    explained = jnp.vecmat(statistics.moment - jnp.matvec(gram, centre), root)
    return Ridge(
        statistics,
        penalty,
        mean=centre + jnp.matvec(root, explained),
        root=root,
        residual=statistics.squared_error(centre) - jnp.vdot(explained, explained),
        scales=statistics.columns.scales,
        due=jnp.floor(REBUILD_GROWTH * statistics.rounds) + 1,
    )


def rebuild(fit: Ridge, rule: Rule) -> Ridge:
    """Solve again under the penalty that the rule now gives, which also clears any rounding.

    Of all the roots, this takes one that is turned like the old one. A chain in whitened coordinates then
    keeps its place in the posterior.
    """
    fresh = solve(fit.statistics, rule(fit.statistics))
    turn, stretch = jnp.linalg.qr(solve_triangular(fresh.root, fit.root))
    signs = jnp.where(jnp.diagonal(stretch, axis1=1, axis2=2) < 0, -1, 1)
    return fresh._replace(root=fresh.root @ (turn * signs[:, None, :]))


def update(fit: Ridge, rule: Rule, offer: Offer, arm: Int[Array, ""], reward: Float[Array, ""]) -> Ridge:
    """Add one round by Potter's update of the root, which cannot make V⁻¹ indefinite."""
    block, played = offer.played(arm)
    root = take_block(fit.root, block)
    whitened = played @ root
    shrink = 1 / (1 + whitened @ whitened)
    gain = shrink * (root @ whitened)
    error = reward - played @ take_block(fit.mean, block)
    fit = fit._replace(
        statistics=fit.statistics.add(offer, arm, reward),
        mean=add_to_block(fit.mean, block, error * gain),
        root=add_to_block(fit.root, block, -jnp.outer(gain / (1 + jnp.sqrt(shrink)), whitened)),
        residual=fit.residual + shrink * error**2,
    )
    # This runs once or not at all. Unlike `cond`, it does not copy the matrices when it does not run.
    return jax.lax.while_loop(_is_stale, lambda fit: rebuild(fit, rule), fit)


def _is_stale(fit: Ridge) -> Bool[Array, ""]:
    columns = fit.statistics.columns
    moved = columns.scales / fit.scales
    lost_intercept = (fit.penalty.level != 0) & (fit.penalty.centre != 0) & (columns.low != columns.high)
    changed = (moved > SCALE_DRIFT) | (moved < 1 / SCALE_DRIFT) | lost_intercept
    return (fit.statistics.rounds >= fit.due) | changed.any()

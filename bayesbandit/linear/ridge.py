"""Ridge regression kept current at O(dim²) a round, with a penalty that may follow the data."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from bayesbandit.core import compiled
from bayesbandit.core.blocks import take
from bayesbandit.core.growth import embed, moved
from bayesbandit.core.observations import Correction, Observation
from bayesbandit.core.protocols import Offer, Problem, Scalar, Theta
from bayesbandit.core.saveable import learnt_fields, restore_fields
from bayesbandit.linear.statistics import Statistics, add_to_block, take_block

Matrix = Float[Array, "dim dim"]
Matrices = Float[Array, "blocks dim dim"]

RIDGE_SHARE = 0.3  # the automatic ridge, in units of the mean of ‖x‖²
REBUILD_GROWTH = 1.3  # factors are rebuilt whenever the number of rounds has grown by this factor
SCALE_DRIFT = 4.0  # and whenever a feature's mean square has moved by this one
# With more features than this, rebuilds at that rate would cost more than all rounds between them.
_MANY_FEATURES = 256
_GROWTH_IF_MANY = 2.0
_HASTE = 5.0  # so corrections that change Σr² by 5% bring a rebuild
# Rounding in Σaaᵀ is relative to its diagonal. A ridge below that would leave it indefinite.
RIDGE_FLOOR = 1e-11
# The same for the residual, which is a difference of sums of about Σr².
RESIDUAL_FLOOR = 1e-14


class Shared(NamedTuple):
    """Weights that all blocks share, as they were estimated at the last rebuild.

    Attributes:
        mean: Their estimate, which is added to the penalty's centre.
        loadings: Each block's ridge, times a root of the covariance of that estimate. None takes
            the estimate as known.
    """

    mean: Float[Array, " dim"]
    loadings: Matrices | None


class Penalty(NamedTuple):
    """A Gaussian prior as the term (θ − mean)ᵀ·ridge·(θ − mean), in the units of the sums.

    Attributes:
        ridge: One strength a feature; or a matrix, for all blocks or for each.
        centre: Where it pulls each weight vector.
        level: The score that `centre` gives to every arm, if it does no more than that; else zero.
        shared: What a pooled prior adds to the centre, and None under any other.
    """

    ridge: Float[Array, " dim"] | Matrices
    centre: Float[Array, " dim"]
    level: Scalar
    shared: Shared | None = None

    @property
    def mean(self) -> Float[Array, " dim"]:
        return self.centre if self.shared is None else self.centre + self.shared.mean

    @property
    def matrices(self) -> Matrices:
        """The ridge as one matrix for all blocks, or as one for each."""
        return jnp.diag(self.ridge)[None] if self.ridge.ndim == 1 else self.ridge

    @property
    def diagonal(self) -> Float[Array, "blocks dim"]:
        return jnp.diagonal(self.matrices, axis1=1, axis2=2)

    @property
    def loadings(self) -> Matrices | None:
        return None if self.shared is None else self.shared.loadings

    def only_blocks(self, kept: Any) -> "Penalty":
        if self.shared is None:
            return self
        shared = self.shared._replace(loadings=take(self.shared.loadings, kept))
        return self._replace(ridge=self.ridge[kept], shared=shared)


Rule = Callable[[Statistics], Penalty]


def automatic(statistics: Statistics) -> Penalty:
    """A penalty that ignores each feature's units and, given an intercept, the rewards' level."""
    mean_reward = statistics.total / jnp.maximum(statistics.rounds, 1)
    return about_level(statistics, RIDGE_SHARE * statistics.columns.norms, mean_reward)


def about_level(statistics: Statistics, ridge: Array, level: Scalar) -> Penalty:
    """A penalty that pulls every arm's score to this level, or without an intercept to zero."""
    columns = statistics.columns
    level = jnp.where(columns.intercept.any(), level, 0)
    return Penalty(ridge, jnp.where(columns.intercept, level / columns.low, 0), level)


def literal(statistics: Statistics, ridge: ArrayLike, centre: ArrayLike = 0.0) -> Penalty:
    """A penalty that takes nothing from the data."""
    zeros = jnp.zeros_like(statistics.columns.low)
    return Penalty(zeros + ridge, zeros + centre, jnp.zeros(()))


class Ridge(NamedTuple):
    """The statistics, and a cache of the regression on them. V is ridge + Σaaᵀ.

    Attributes:
        statistics: The raw sums.
        penalty: The penalty as of the last rebuild.
        mean: The estimate of θ.
        root: A matrix S for each block, with SSᵀ = V⁻¹.
        residual: The penalised sum of squared errors at `mean`.
        scales: The features' mean squares at the last rebuild.
        due: The number of rounds at which to rebuild next. Infinity puts off every rebuild.
    """

    statistics: Statistics
    penalty: Penalty
    mean: Theta
    root: Matrices
    residual: Scalar
    scales: Float[Array, " dim"]
    due: Scalar

    @property
    def cache_fields(self) -> tuple[str, ...]:
        return "mean", "root", "residual", "scales", "due"

    @property
    def noise_variance(self) -> Scalar:
        return noise_variance(self.residual, self.statistics)

    @property
    def overfit(self) -> Scalar:
        """`noise_variance` over an estimate that allows for the weights fitted, and at most 1."""
        sums = self.statistics
        freedom = sums.rounds - jnp.vdot(self.root, sums.gram @ self.root)
        ratio = self.noise_variance * freedom / sums.squared_error(self.mean)
        return jnp.where((ratio > 0) & (ratio < 1), ratio, 1)

    def widths(self, offer: Offer) -> Float[Array, " arms"]:
        """‖a‖ in the norm of V⁻¹, for each arm."""
        return offer.widths(self.root)

    def before_data(self) -> "Ridge":
        """The regression with the mean and the root that its penalty alone gives."""
        mean, root = _without_data(self.penalty, len(self.mean))
        return self._replace(mean=mean, root=root)

    def moved_into(self, fresh: "Ridge") -> "Ridge":
        """Grow to more blocks, which start from the penalty now in force."""
        penalty = self.penalty.only_blocks(np.arange(len(fresh.mean)).clip(max=len(self.mean) - 1))
        mean, root = _without_data(penalty, len(fresh.mean))
        return self._replace(
            penalty=penalty,
            statistics=moved(self.statistics, fresh.statistics),
            mean=embed(self.mean, mean),
            root=embed(self.root, root),
        )

    def with_only_arms(self, kept: np.ndarray, fresh: "Ridge") -> "Ridge":
        return only_blocks(self, kept)

    @property
    def stack_shape(self) -> tuple[int, ...]:
        return self.residual.shape

    def saved(self) -> "Ridge":
        return learnt_fields(self)

    def restored(self, saved: "Ridge") -> "Ridge":
        fit = restore_fields(self, saved)
        return _compiled_solve(fit.statistics, fit.penalty)


def noise_variance(residual: Array, statistics: Statistics) -> Array:
    """The estimate σ̂². While every reward is zero there is no unit to go by, and 1 serves."""
    residual = jnp.maximum(residual, RESIDUAL_FLOOR * statistics.squares)
    return jnp.where(residual > 0, residual / jnp.maximum(statistics.rounds, 1), 1)


def times(matrices: Matrices, vectors: Theta) -> Theta:
    """Each block's matrix times its vector."""
    if len(matrices) == 1:  # XLA's batched product is several times slower for a lone block
        return jnp.inner(vectors, matrices[0])
    if matrices.shape[-1] == 1:  # and for blocks of one number
        return matrices[..., 0] * vectors
    return jnp.matvec(matrices, vectors)


def by_block(function: Callable[..., Any], *blocks: Array) -> Any:
    """Map over the blocks in sequence.

    Batched LAPACK calls wait on XLA's thread pool, and deadlock when several runs fill it.
    """
    return jax.lax.map(lambda each: function(*each), blocks)


def init(problem: Problem, rule: Rule) -> Ridge:
    """The regression on no data."""
    statistics = Statistics.empty(problem)
    penalty = rule(statistics)
    mean, root = _without_data(penalty, problem.blocks)
    scales = statistics.columns.scales
    return Ridge(statistics, penalty, mean, root, jnp.zeros(()), scales, due=jnp.ones(()))


def _without_data(penalty: Penalty, blocks: int) -> tuple[Theta, Matrices]:
    """The mean and the root that the penalty alone gives."""
    dim = penalty.centre.size
    if penalty.ridge.ndim == 1:
        root = jnp.diag(penalty.ridge**-0.5)
    else:
        floors = RIDGE_FLOOR * jax.vmap(jnp.diag)(penalty.diagonal)
        root = by_block(inverse_root, penalty.ridge + floors)
    return jnp.broadcast_to(penalty.mean, (blocks, dim)), jnp.broadcast_to(root, (blocks, dim, dim))


def inverse_root(matrix: Matrix) -> Matrix:
    """The upper triangular S for which SSᵀ is the inverse of this matrix."""
    return solve_triangular(jnp.linalg.cholesky(matrix), jnp.eye(len(matrix)), lower=True).T


def inverse_roots(matrices: Any) -> Any:
    """`inverse_root` of each of a stack of matrices, in JAX or in NumPy."""
    if isinstance(matrices, np.ndarray):
        return np.linalg.inv(np.linalg.cholesky(matrices)).mT
    in_a_row = matrices.reshape(-1, *matrices.shape[-2:])
    return by_block(inverse_root, in_a_row).reshape(matrices.shape)


def precision(gram: Matrix, penalty: Penalty, block: Int[Array, ""]) -> Matrix:
    """V for one block, with as much more ridge as keeps it definite after rounding."""
    ridge = take_block(penalty.matrices, block)
    is_full = penalty.ridge.ndim > 1  # rounding in such a ridge is relative to its diagonal too
    floor = RIDGE_FLOOR * jnp.diag(gram + ridge if is_full else gram)
    lacking = floor if is_full else jnp.maximum(floor - jnp.diag(ridge), 0)
    return gram + ridge + jnp.diag(lacking)


def solve(statistics: Statistics, penalty: Penalty) -> Ridge:
    """The regression from scratch, at O(dim³) a block. Its root is upper triangular."""

    def root_of(gram: Matrix, block: Int[Array, ""]) -> Matrix:
        return inverse_root(precision(gram, penalty, block))

    root = by_block(root_of, statistics.gram, jnp.arange(len(statistics.gram)))
    centre = jnp.broadcast_to(penalty.mean, statistics.moment.shape)
    centred_moment = statistics.moment - jnp.matvec(statistics.gram, centre)
    explained = jnp.vecmat(centred_moment, root)
    growth = _GROWTH_IF_MANY if root.shape[-1] > _MANY_FEATURES else REBUILD_GROWTH
    return Ridge(
        statistics,
        penalty,
        mean=centre + jnp.matvec(root, explained),
        root=root,
        residual=statistics.squared_error(centre) - jnp.vdot(explained, explained),
        scales=statistics.columns.scales,
        due=jnp.floor(growth * statistics.rounds) + 1,
    )


_compiled_solve = compiled.jit(solve)


def rebuild(fit: Ridge, rule: Rule | None, turned: bool = True) -> Ridge:
    """Solve again under the penalty that the rule now gives, which also clears any rounding.

    V⁻¹ has many roots, which differ by a rotation. With `turned`, this takes one that is turned
    like the old one, so that a chain in whitened coordinates keeps its place in the posterior.
    """

    def turned_like(root: Matrix, old_root: Matrix) -> Matrix:
        rotation, stretch = jnp.linalg.qr(solve_triangular(root, old_root))
        flipped = jnp.diag(stretch) < 0
        return root @ jnp.where(flipped[None], -rotation, rotation)

    penalty = fit.penalty if rule is None else rule(fit.statistics)
    fresh = solve(fit.statistics, penalty)
    if not turned:
        return fresh
    return fresh._replace(root=by_block(turned_like, fresh.root, fit.root))


def update(fit: Ridge, rule: Rule | None, observation: Observation, turned: bool = True) -> Ridge:
    """Add one round. With no rule the penalty stays, and the features' sizes are not followed."""
    statistics = fit.statistics.add(observation, sizes=rule is not None)
    fit = fit._replace(statistics=statistics)
    stale = statistics.rounds >= fit.due
    if rule is not None:
        stale |= sizes_changed(fit) & jnp.isfinite(fit.due)

    # A `cond` between the two would copy every block's root in each round.
    block, played, reward, weight = observation.row
    root = jnp.where(stale, 0, weight**0.5)
    fit = rank_one(fit, block, root * played, root * reward)
    return compiled.update_if(stale, lambda fit: rebuild(fit, rule, turned), fit)


def rank_one(fit: Ridge, block: Int[Array, ""], played: Array, reward: Scalar) -> Ridge:
    """Bring the cache up to date with one more row."""
    mean, root = take_block(fit.mean, block), take_block(fit.root, block)
    mean_change, root_change, residual_change = changes_by_row(mean, root, played, reward)
    return fit._replace(
        mean=add_to_block(fit.mean, block, mean_change),
        root=add_to_block(fit.root, block, root_change),
        residual=fit.residual + residual_change,
    )


def changes_by_row(mean: Any, root: Any, played: Any, reward: Any) -> tuple[Any, Any, Any]:
    """What a row adds to one block's mean and root, and to the residual. It also works in NumPy.

    This is Potter's update of the root, which cannot make V⁻¹ indefinite.
    """
    whitened = played.dot(root)
    shrink = 1 / (1 + whitened.dot(whitened))
    direction = root.dot(whitened)
    error = reward - played.dot(mean)
    root_change = direction[:, None] * (-shrink / (1 + shrink**0.5) * whitened)[None]
    return shrink * error * direction, root_change, shrink * error**2


def corrected(fit: Ridge, rule: Rule | None, correction: Correction) -> Ridge:
    """Give one of its rounds another reward, or another weight."""
    fit = amended(fit, correction)
    is_due = (fit.statistics.rounds >= fit.due) & (rule is not None)
    stale = (correction.new.weight != correction.old.weight) | is_due
    return compiled.update_if(stale, lambda fit: rebuild(fit, rule), fit)


def amended(fit: Ridge, correction: Correction) -> Ridge:
    """The corrected sums, with a cache that is right if the round keeps its weight.

    V holds no rewards, so at the same weight the root stays. But a penalty may follow the rewards,
    and so a correction brings the next rebuild nearer, by its share of Σr².
    """
    old, new = correction.old.row, correction.new.row
    root = take_block(fit.root, new.block)
    whitened = new.played @ root
    old_error = old.reward - new.played @ take_block(fit.mean, new.block)
    change = new.reward - old.reward
    leverage = new.weight * (whitened @ whitened)
    statistics = fit.statistics.corrected(correction)
    share = jnp.abs(1 - fit.statistics.squares / statistics.squares)
    return fit._replace(
        statistics=statistics,
        due=fit.due * jnp.fmax(1 - _HASTE * share, 0),
        mean=add_to_block(fit.mean, new.block, new.weight * change * (root @ whitened)),
        residual=fit.residual + new.weight * change * (2 * old_error + change * (1 - leverage)),
    )


@compiled.jit
def only_blocks(fit: Ridge, kept: np.ndarray) -> Ridge:
    """The regression as if the other blocks' rounds had never been.

    An intercept tells those rounds' number, total and Σr². Without one the sizes of the features
    tell their share, and they take as much of the residual with them, so that σ̂ stays.
    """
    old = fit.statistics
    left = old.only_blocks(kept)
    penalty = fit.penalty.only_blocks(kept)
    has_intercept = old.columns.intercept.any()
    ones = old.columns.constant
    share = jnp.nan_to_num(jnp.einsum("bii->", left.gram) / jnp.einsum("bii->", old.gram))
    rounds = jnp.where(has_intercept, ones @ left.gram.sum(0) @ ones, share * old.rounds)
    total = jnp.where(has_intercept, ones @ left.moment.sum(0), share * old.total)

    explained = old.squares - solve(left, penalty).residual
    squares = explained + fit.residual * jnp.nan_to_num(rounds / old.rounds)
    # Σr²a tells the kept blocks' Σr² exactly, if it has been kept for every round.
    is_whole = has_intercept & jnp.isclose(ones @ old.second_moment.sum(0), old.squares, rtol=1e-9)
    squares = jnp.where(is_whole, ones @ left.second_moment.sum(0), squares)
    are_clicks = has_intercept & (old.squares == old.total) & (old.largest == 1)
    left = left._replace(rounds=rounds, total=total, squares=jnp.where(are_clicks, total, squares))
    return solve(left, penalty)


def sizes_changed(fit: Ridge) -> Bool[Array, ""]:
    """Whether the penalty no longer suits the features."""
    columns = fit.statistics.columns
    ratio = columns.scales / fit.scales
    drifted = (ratio > SCALE_DRIFT) | (ratio < 1 / SCALE_DRIFT)
    was_intercept = (fit.penalty.level != 0) & (fit.penalty.centre != 0)
    lost_intercept = was_intercept & (columns.low != columns.high)
    return (drifted | lost_intercept).any()

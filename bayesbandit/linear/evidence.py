"""A ridge that is as strong as the data clearly ask for."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array

from bayesbandit.core.protocols import Scalar
from bayesbandit.linear import ridge
from bayesbandit.linear.ridge import Matrix, Penalty
from bayesbandit.linear.statistics import Statistics, take_block

_STEP = 4.0  # the factor from one ridge to the next
_CLEAR_GAIN = 2.0  # in the logarithm of the evidence


class _Search(NamedTuple):
    factor: Scalar
    log_evidence: Scalar
    gain: Scalar


def log_evidence(statistics: Statistics, penalty: Penalty) -> Scalar:
    """log p(rewards) up to a constant, with θ ~ N(centre, σ²/ridge) and the most likely σ.

    It is NaN while the rewards leave no residual to judge by.
    """
    log_shrinkage, residual = _terms(statistics, penalty)
    residual = jnp.where(residual > ridge.RESIDUAL_FLOOR * statistics.squares, residual, jnp.nan)
    return log_shrinkage - statistics.rounds / 2 * jnp.log(residual)


def log_evidence_at_unit_noise(statistics: Statistics, penalty: Penalty) -> Scalar:
    """The log evidence for σ = 1, as in the sums of a likelihood's expansions."""
    log_shrinkage, residual = _terms(statistics, penalty)
    return log_shrinkage - residual / 2


def _terms(statistics: Statistics, penalty: Penalty) -> tuple[Scalar, Scalar]:
    """The log of the posterior's volume over the prior's, and the penalised squared error.

    Neither needs the inverse that is most of the cost of `ridge.solve`. For a ridge that is a
    matrix the first is off by a constant, which scaling the ridge does not change.
    """
    centre = penalty.mean

    def of_block(gram: Matrix, moment: Array, block: Array) -> tuple[Scalar, Scalar]:
        factor = jnp.linalg.cholesky(ridge.precision(gram, penalty, block), symmetrize_input=False)
        centred_moment = moment - gram @ centre
        explained = solve_triangular(factor, centred_moment, lower=True)
        shrinkage = take_block(penalty.diagonal, block) ** 0.5 / jnp.diag(factor)
        return jnp.log(shrinkage).sum(), centre @ (moment + centred_moment) + explained @ explained

    blocks = jnp.arange(len(statistics.gram))
    log_shrinkages, gains = ridge.by_block(of_block, statistics.gram, statistics.moment, blocks)
    return log_shrinkages.sum(), statistics.squares - gains.sum()


def raised(
    statistics: Statistics,
    weakest: Penalty,
    log_evidence: Callable[[Statistics, Penalty], Scalar] = log_evidence,
    allowed: Array | bool = True,
) -> Penalty:
    """The penalty, raised in steps for as long as each makes the rewards clearly more likely.

    Where noise swamps the differences between arms, as with rare clicks, a weak ridge fits noise.
    Unless that is `allowed`, the penalty stays and nothing is searched.
    """

    def stronger(factor: Scalar) -> Penalty:
        return weakest._replace(ridge=factor * weakest.ridge)

    def step(last: _Search) -> _Search:
        factor = _STEP * last.factor
        value = log_evidence(statistics, stronger(factor))
        return _Search(factor, value, gain=value - last.log_evidence)

    start = _Search(jnp.array(1 / _STEP), jnp.array(-jnp.inf), gain=jnp.where(allowed, jnp.inf, 0))
    too_far = jax.lax.while_loop(lambda last: last.gain > _CLEAR_GAIN, step, start).factor
    return stronger(jnp.maximum(too_far / _STEP, 1))

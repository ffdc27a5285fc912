"""A bank of Kalman filters, one for each hypothesis about how θ changes."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from bayesbandit.core.keys import key_of
from bayesbandit.core.observations import Correction, Observation, Row
from bayesbandit.core.protocols import Scalar, Theta
from bayesbandit.likelihoods import Likelihood
from bayesbandit.linear import ridge
from bayesbandit.linear.ridge import Matrices
from bayesbandit.linear.statistics import Expansion, Statistics
from bayesbandit.model.prior import Part
from bayesbandit.posterior.loss import Loss

Estimates = Float[Array, "*hypotheses blocks state"]

_TILT_POINTS = 32
_JITTER = 1e-12
_LEAST_SHARE = 1e-6
_MOST_TAKEN_BACK = 0.9  # of a score's precision, by a correction


class Filters(NamedTuple):
    """The bank or, under `vmap`, one filter. Its state is θ, and then what else its dynamics need.

    Covariances are in units of the noise variance, so that the filters can run without knowing it.

    Attributes:
        log_weights: Each hypothesis's log posterior probability.
        mean: The estimate if the prior were centred on zero.
        reliance: What each unit of the rewards' level adds to it, since the prior is centred there.
        shift: What the feel-good term adds to it, if the evidence is tilted; else zero.
        covariance: Its covariance.
        residual: The sum of squared standardised errors of prediction, which estimates the noise.
        prior_precision: The precision that each coordinate would have now without any rewards, or
            zero if that is not known. It is None unless the draws must keep a given scale.
    """

    log_weights: Float[Array, " *hypotheses"]
    mean: Estimates
    reliance: Estimates
    shift: Estimates
    covariance: Float[Array, "*hypotheses blocks state state"]
    residual: Float[Array, " *hypotheses"]
    prior_precision: Estimates | None = None

    @classmethod
    def empty(cls, log_weights: Array, blocks: int, state: int) -> Self:
        count = len(log_weights)
        zeros = jnp.zeros((count, blocks, state))
        covariance = jnp.zeros((count, blocks, state, state))
        return cls(log_weights, zeros, zeros, zeros, covariance, jnp.zeros(count))

    def untilted_estimate(self, level: Scalar) -> Estimates:
        return self.mean + level * self.reliance

    def estimate(self, level: Scalar) -> Estimates:
        return self.untilted_estimate(level) + self.shift

    def restarted(self, which: Bool[Array, " state"], reliance: Array, variances: Array) -> Self:
        """Set some coordinates of every filter's state back to their prior."""
        by_estimate = which[None, None]
        precisions = jnp.where(variances > 0, 1 / variances, 0)
        by_covariance = (which[:, None] | which[None])[None, None]
        return self._replace(
            prior_precision=jax.tree.map(
                lambda old: jnp.where(by_estimate, precisions[None, None], old),
                self.prior_precision,
            ),
            mean=jnp.where(by_estimate, 0, self.mean),
            reliance=jnp.where(by_estimate, reliance[None, None], self.reliance),
            shift=jnp.where(by_estimate, 0, self.shift),
            covariance=jnp.where(by_covariance, jnp.diag(variances)[None, None], self.covariance),
        )


class Update(NamedTuple):
    """What the filters need of a round besides its observation.

    Attributes:
        statistics: The sums, which include the round.
        level: The score on which the prior is centred.
        dispersion: The noise variance of a likelihood that is not the squared error.
    """

    statistics: Statistics
    level: Scalar
    dispersion: Scalar


def is_papers(part: Part) -> bool:
    """Whether the posterior is the paper's, in which the evidence too is tempered and tilted."""
    return part.is_squared_error and part.loss.literal


def score_of(one: Filters, row: Row, level: Scalar) -> tuple[Scalar, Scalar]:
    """The mean and the variance of a row's score under one filter."""
    dim = row.played.size
    variance = row.played @ one.covariance[row.block, :dim, :dim] @ row.played
    return one.estimate(level)[row.block, :dim] @ row.played, variance


def observed(one: Filters, row: Row, part: Part, update: Update) -> Filters:
    """One filter after a row. In place of its log weight it has the row's log evidence."""
    if not part.likelihood.is_quadratic:
        rewards, weights = jnp.array([row.reward]), jnp.array([row.weight * 1.0])
        return _by_conjugacy(one, row, rewards, weights, part.likelihood, update)
    score, variance = score_of(one, row, update.level)
    stretch = 1 + row.weight * variance
    squared_error = row.weight * (row.reward - score) ** 2 / stretch
    surprise = _surprise(squared_error, row.weight, one.residual, part, update.statistics)
    return _conditioned(one, row, Expansion(row.weight, row.weight * row.reward))._replace(
        log_weights=-jnp.log(stretch) / 2 - surprise, residual=one.residual + squared_error
    )


def _by_conjugacy(
    one: Filters, row: Row, rewards: Array, weights: Array, likelihood: Likelihood, update: Update
) -> Filters:
    """One filter after these rewards for a row's features, with their log evidence as its weight.

    A block's prior follows the level of all rewards only until the block has a reward of its own.
    """
    one = one._replace(
        mean=one.mean.at[row.block].add(update.level * one.reliance[row.block]),
        reliance=one.reliance.at[row.block].set(0),
    )
    score, variance = score_of(one, row, update.level)
    expansion, log_evidence = likelihood.conjugate(
        score, variance, rewards, weights, update.dispersion
    )
    one = _conditioned(one, row, expansion)._replace(log_weights=log_evidence)
    if not likelihood.overdispersed:
        return one
    scores = jnp.full(len(rewards), score)
    # The whole error counts. Were the doubt about the score taken out, a change before every round
    # could explain away any dispersion.
    pearson = likelihood.slope(scores, rewards) ** 2 / likelihood.expand(scores, rewards).precision
    return one._replace(residual=jnp.maximum(one.residual + weights @ pearson, 0))


def _conditioned(one: Filters, row: Row, expansion: Expansion) -> Filters:
    """The Kalman update by a parabola in the row's score, which holds the row's weight."""
    block, played, dim = row.block, row.played, row.played.size
    direction = one.covariance[block, :, :dim] @ played
    gain = direction / (1 + expansion.precision * (direction[:dim] @ played))

    def moved(estimate: Array, shift: Array | float) -> Array:
        score = estimate[block, :dim] @ played
        return estimate.at[block].add(gain * (shift - expansion.precision * score))

    return one._replace(
        mean=moved(one.mean, expansion.shift),
        reliance=moved(one.reliance, 0.0),
        shift=moved(one.shift, 0.0),
        covariance=one.covariance.at[block].add(-expansion.precision * jnp.outer(gain, direction)),
    )


def _surprise(
    squared_error: Scalar, weight: Scalar, residual: Scalar, part: Part, statistics: Statistics
) -> Scalar:
    """Minus the log density of a standardised error, beside the residual of the earlier ones.

    Under the paper's posterior β gives the noise. Otherwise that is summed out, which gives
    Student's t.
    """
    if is_papers(part):
        beta, _ = part.loss.given_temperatures()
        return beta * squared_error
    residual = jnp.maximum(residual, ridge.RESIDUAL_FLOOR * statistics.squares)
    growth = jnp.log(jnp.maximum(1 + squared_error / residual, ridge.RESIDUAL_FLOOR))
    return jnp.where(residual > 0, (statistics.rounds * growth + weight * jnp.log(residual)) / 2, 0)


def corrected(
    bank: Filters, correction: Correction, shares: Array, part: Part, update: Update
) -> Filters:
    """The filters after a past row has changed, with the log evidence of that as their log weights.

    `shares` says how much each filter still remembers of the row. One that has forgotten it keeps
    its estimate, and its evidence changes as that of the others does.
    """
    old, new, likelihood = correction.old.row, correction.new.row, part.likelihood

    rewards, weights = jnp.array([old.reward, new.reward]), jnp.array([-old.weight, new.weight])

    def of_squared_error(one: Filters, share: Scalar) -> tuple[Filters, Array]:
        """The filter, with the changes in its residual and in the log of its score's variance."""
        score, variance = score_of(one, new, update.level)
        slope = weights @ (rewards - score)
        stretch = jnp.maximum(1 + weights.sum() * variance, 1 - _MOST_TAKEN_BACK)
        change = weights @ (rewards - score) ** 2 - variance * slope**2 / stretch
        kept = jnp.maximum(share * weights.sum(), -_MOST_TAKEN_BACK / variance)
        one = _conditioned(one, new, Expansion(kept, kept * score + share * slope))
        return one, jnp.array([change, jnp.log(stretch)])

    def of_any(one: Filters, share: Scalar) -> tuple[Filters, Scalar]:
        share = jnp.maximum(share, _LEAST_SHARE)
        one = _by_conjugacy(one, new, rewards, share * weights, likelihood, update)
        return one, one.log_weights / share

    def as_far_as_remembered(values: Array) -> Array:
        trust = jnp.exp(bank.log_weights) * (shares + _JITTER)
        return shares * values + (1 - shares) * (trust @ values) / trust.sum()

    if not likelihood.is_quadratic:
        filters, gains = jax.vmap(of_any)(bank, shares)
        return filters._replace(log_weights=as_far_as_remembered(gains))
    filters, found = jax.vmap(of_squared_error)(bank, shares)
    change, log_stretch = map(as_far_as_remembered, found.T)
    change = jnp.maximum(change, -bank.residual)
    surprises = _surprise(change, new.weight - old.weight, bank.residual, part, update.statistics)
    return filters._replace(
        log_weights=-surprises - log_stretch / 2, residual=bank.residual + change
    )


def tilted(bank: Filters, observation: Observation, loss: Loss, update: Update) -> Filters:
    """Weigh each filter by its mean of the round's feel-good factor, and move it as that does.

    The mean is over a few points of its Gaussian, whose covariance is left as it is. All filters
    have the same points, so that most of the error cancels between their weights.
    """
    offer = observation.offer
    blocks, dim = bank.mean.shape[1], offer.features.shape[-1]
    beta, lambda_ = loss.given_temperatures()
    key = key_of(update.statistics.rounds.astype(int))
    half = jax.random.normal(key, (_TILT_POINTS // 2, blocks, dim), jnp.float32).astype(float)
    points = jnp.concatenate([half, -half]) / jnp.sqrt(2 * beta)

    def log_mean_factor(theta: Theta, root: Array) -> Scalar:
        thetas = theta[None] + jnp.einsum("bij,nbj->nbi", root, points)
        best = loss.best(jax.vmap(offer.scores)(thetas), offer)
        return jax.nn.logsumexp(observation.weight * beta * lambda_ * best, b=1 / _TILT_POINTS)

    def tilt(one: Filters, root: Array) -> Filters:
        gain, slope = jax.value_and_grad(log_mean_factor)(one.estimate(update.level)[:, :dim], root)
        move = jnp.matvec(one.covariance[..., :dim], slope) / (2 * beta)
        return one._replace(log_weights=one.log_weights + gain, shift=one.shift + move)

    of_theta = bank.covariance[..., :dim, :dim]
    roots = roots_of(of_theta.reshape(-1, dim, dim)).reshape(of_theta.shape)
    return jax.vmap(tilt)(bank, roots)


def with_wider_prior(
    mean: Theta, root: Matrices, precision: Theta, most: Float[Array, " dim"]
) -> tuple[Theta, Matrices]:
    """A filter's mean and root, had its prior about zero had at most this precision.

    The filter is its prior times a likelihood, so the excess comes off its own precision. A block
    that has less than that to give, as it may after a correction, stays as it is.
    """

    def of_block(mean: Array, root: Array, excess: Array) -> tuple[Array, Array]:
        wider = root @ ridge.inverse_root(jnp.eye(len(root)) - (root.T * excess[None]) @ root)
        moved, is_proper = mean + wider @ ((excess * mean) @ wider), jnp.isfinite(wider).all()
        return jnp.where(is_proper, moved, mean), jnp.where(is_proper, wider, root)

    return ridge.by_block(of_block, mean, root, jnp.maximum(precision - most[None], 0))


def roots_of(covariances: Float[Array, "count dim dim"]) -> Float[Array, "count dim dim"]:
    """The Cholesky factor of each covariance."""

    def root_of(covariance: Array) -> Array:
        return jnp.linalg.cholesky(covariance + _JITTER * jnp.diag(jnp.diag(covariance)))

    return ridge.by_block(root_of, covariances)

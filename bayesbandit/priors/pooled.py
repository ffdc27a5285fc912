"""Weights that all arms share, plus each arm's own. `models/pooled.py` states it plainly."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from bayesbandit.core.protocols import Scalar
from bayesbandit.likelihoods import Likelihood
from bayesbandit.linear import hierarchy
from bayesbandit.linear.coordinates import Coordinates
from bayesbandit.linear.hierarchy import Hierarchy
from bayesbandit.linear.ridge import Matrices, Penalty, Shared, by_block
from bayesbandit.linear.spreads import Scale
from bayesbandit.linear.statistics import Statistics
from bayesbandit.model.prior import Part, Prior

Variances = Float[Array, "1+blocks coordinates"]

_JITTER = 1e-12


class Pooled(Prior):
    """Each named arm's weights are shared ones plus its own, and the data decide how far to pool.

        θₖ = shared + ownₖ,    shared, ownₖ ~ N(0, spread²)

    The features are standardised. The arms' levels, the indicators and the numbers each have a
    spread for the shared weights and one for the arms' own. Those are learnt, with room for a few
    effects to stand out, and are renewed as the rounds grow. With one weight vector there is
    nothing to pool, and only the spreads of its weights are learnt.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.Linear(dim=2, arms=3, noise=0.1, arm_spread=0.3)
        >>> regret = bb.simulate(env, bb.FGTS(bb.priors.Pooled()), rounds=200).data["regret"]
        >>> bool(regret.mean() < 0.1)
        True
    """

    plays_ball: ClassVar[bool] = False

    @property
    def is_given(self) -> bool:
        return False

    def penalty(self, part: Part, statistics: Statistics) -> Penalty:
        likelihood, coordinates = part.likelihood, coordinates_of(statistics)
        posterior = hierarchy_of(likelihood, statistics, coordinates, likelihood.noise(statistics))
        return penalty_of(likelihood.penalty(statistics), coordinates, posterior)


def coordinates_of(statistics: Statistics) -> Coordinates:
    weight = statistics.rounds * statistics.mean_precision
    return Coordinates.of(statistics.gram.sum(0), statistics.columns.constant, weight)


@jax.numpy_rank_promotion("allow")
def penalty_of(about_level: Penalty, coordinates: Coordinates, posterior: Hierarchy) -> Penalty:
    """Each block's prior given the shared weights, and the posterior of those."""
    if len(posterior.own) == 1:
        return about_level._replace(ridge=_precisions(coordinates, posterior.prior_variance[:1]))

    ridge = _precisions(coordinates, posterior.prior_variance[1:])
    root = _root(coordinates.weights(coordinates.weights(posterior.shared).T))
    shared = Shared(coordinates.weights(posterior.mean[0]), loadings=ridge @ root)
    return about_level._replace(ridge=ridge, shared=shared)


@jax.numpy_rank_promotion("allow")
def hierarchy_of(
    likelihood: Likelihood,
    statistics: Statistics,
    coordinates: Coordinates,
    noise: Scalar,
    turns: int | None = None,
) -> Hierarchy:
    """The posterior of the standardised weights, after at most so many turns.

    Its variances are in units of the noise. They stay typical until there is a round for each arm.
    """
    gram, traits = statistics.gram, jnp.ones((len(statistics.gram), 1))
    scale = Scale(likelihood.effect(statistics, noise) / jnp.sqrt(noise))
    centre = likelihood.penalty(statistics).centre
    precision = coordinates.of_gram(gram)
    shift = coordinates.of_features(statistics.moment - gram @ centre)
    affordable = hierarchy.most_turns(*shift.shape) - 1

    def turn(search: tuple[Any, ...]) -> tuple[Any, ...]:
        taken, variance, last, _ = search
        found = hierarchy.turn(precision, shift / noise**0.5, variance, traits, coordinates, scale)
        change = jnp.abs(jnp.log(found.variance / last)).max()
        return taken + 1, found.next_variance, found.variance, change

    def goes_on(search: tuple[Any, ...]) -> Array:
        taken, _, _, change = search
        is_worthwhile = (statistics.rounds >= len(gram)) & (change > hierarchy.TOLERANCE)
        return is_worthwhile & (taken < min(turns or affordable, affordable))

    first = hierarchy.first_variance(traits, coordinates, scale)
    _, prior_variance, _, _ = jax.lax.while_loop(goes_on, turn, (0, first, first, jnp.inf))
    return Hierarchy.of(precision, shift, prior_variance, traits)


def _precisions(coordinates: Coordinates, variances: Variances) -> Matrices:
    """The precision of the weights, for each row of variances of their coordinates."""
    inverses = by_block(jnp.linalg.inv, coordinates.covariance(variances))
    return (inverses + inverses.mT) / 2


def _root(covariance: Array) -> Array:
    return jnp.linalg.cholesky(covariance + _JITTER * jnp.diag(jnp.diag(covariance)))

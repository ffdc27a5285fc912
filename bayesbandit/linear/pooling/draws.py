"""Draws of θ under the pooled prior, with the doubt about its spreads included."""

from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from bayesbandit.linear import hierarchy
from bayesbandit.linear.coordinates import Coordinates
from bayesbandit.linear.hierarchy import Turn
from bayesbandit.linear.ridge import RIDGE_FLOOR
from bayesbandit.linear.spreads import Scale


class Parabola(NamedTuple):
    """The log likelihood shift·θ − θᵀ·precision·θ/2 of each block's θ.

    Attributes:
        precision: (blocks, dim, dim).
        shift: (blocks, dim).
    """

    precision: np.ndarray
    shift: np.ndarray

    @property
    def parabola(self) -> Self:
        return self

    @property
    def points(self) -> np.ndarray:
        return self.precision[:, :0]

    def refined(self, means: np.ndarray, variances: np.ndarray) -> Self:
        return self


class Refinable(Protocol):
    """A log likelihood that a `Parabola` can stand for."""

    @property
    def parabola(self) -> Parabola:
        """The stand-in."""

    @property
    def points(self) -> np.ndarray:
        """The feature vectors at which it is fitted, as (blocks, points, dim)."""

    def refined(self, means: np.ndarray, variances: np.ndarray) -> Self:
        """Fit a better stand-in, given the posterior of the score at each point."""


def pooled_draws(
    likelihood: Refinable,
    coordinates: Coordinates,
    level: float,
    scale: Scale,
    count: int,
    generator: np.random.Generator,
    traits: np.ndarray | None = None,
) -> np.ndarray:
    """Draws of θ, as (blocks, dim, count), followed by those of each further trait's weights.

    Args:
        likelihood: The likelihood of the rewards.
        coordinates: The standardised features.
        level: Roughly the mean of a·θ, if the features have a constant.
        scale: The size of the effects on a·θ.
        count: An even number. The draws come in opposite pairs, so their mean is exact.
        generator: The source of randomness.
        traits: As in `hierarchy`, if the blocks are items.
    """
    centre = level * coordinates.constant
    blocks, dim = likelihood.parabola.shift.shape
    points = coordinates.of_features(likelihood.points)
    traits = np.ones((blocks, 1)) if traits is None else traits
    prior_variance = hierarchy.first_variance(traits, coordinates, scale)
    before = np.inf
    for _ in range(hierarchy.most_turns(blocks, dim, traits.shape[1])):
        precision, shift = likelihood.parabola
        shift = coordinates.of_features(shift - precision @ centre)
        precision = coordinates.of_gram(precision)
        found = hierarchy.turn(precision, shift, prior_variance, traits, coordinates, scale)
        mean = found.posterior.by_block(found.posterior.mean)
        if np.abs(np.log(found.variance) - before).max() < hierarchy.TOLERANCE:
            break
        before, prior_variance = np.log(found.variance), found.next_variance
        means = likelihood.points @ centre + np.matvec(points, mean)
        likelihood = likelihood.refined(means, found.posterior.variance_at(points))

    deviations = _deviations(found, precision, generator, count // 2)
    values = found.posterior.mean[..., None] + np.concatenate([deviations, -deviations], axis=-1)
    theta = centre + coordinates.weights(found.posterior.by_block(values).mT)
    return np.concatenate([theta, coordinates.weights(values[1 : traits.shape[1]].mT)]).mT


def _deviations(
    found: Turn, precision: np.ndarray, generator: np.random.Generator, count: int
) -> np.ndarray:
    """Draws about the mean. A random shift of each coordinate adds the variance that it missed."""
    posterior = found.posterior
    traits, count_of_shared = posterior.traits, posterior.traits.shape[1]
    of_shared, of_own = np.split(posterior.prior_variance, [count_of_shared])
    normals, shakes = generator.standard_normal((2, *posterior.prior_variance.shape, count))
    for_shared, for_own = np.split(normals, [count_of_shared])
    from_blocks = hierarchy.shared_precision(traits, posterior.slopes, of_own)
    shared = _draws_given_precision(from_blocks, of_shared.ravel(), for_shared.reshape(-1, count))
    own = np.stack(list(map(_draws_given_precision, precision, of_own, for_own)))
    shifts = (found.spreads.missed**0.5 / found.variance)[..., None] * shakes
    draws = posterior.with_own(shared.reshape(for_shared.shape), own)
    return draws + posterior.covariance_times(shifts)


def _draws_given_precision(
    precision: np.ndarray, prior_variance: np.ndarray, normals: np.ndarray
) -> np.ndarray:
    # Rounding may have left the precision a little indefinite.
    floor = RIDGE_FLOOR * np.abs(precision).sum(1)
    upper = cholesky(precision + np.diag(np.maximum(1 / prior_variance, floor)))
    return np.asarray(solve_triangular(upper, normals))

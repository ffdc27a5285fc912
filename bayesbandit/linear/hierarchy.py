"""Weights that all arms share, plus each arm's own, whose spreads are learnt.

    θₖ = Σᵢ traitₖᵢ·sharedᵢ + ownₖ

Every arm's first trait is 1, and an item's features are its further ones. Given each coordinate's
prior variance the posterior is Gaussian. That gives each coordinate's likelihood with the others
averaged out, from which `spreads.py` learns the variances again. The two steps take turns, as in
expectation propagation. A turn works on arrays of NumPy and of JAX alike, and costs the cube of the
features for each arm.

Arrays over coordinates have a row for each trait's shared weights, and then one for each block's.
"""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np

from bayesbandit.linear import spreads
from bayesbandit.linear.coordinates import GROUPS, LEVEL, Coordinates
from bayesbandit.linear.ridge import by_block
from bayesbandit.linear.spreads import Estimates, Scale, Spreads

TOLERANCE = 0.01  # turns end once no posterior variance changes by more than this share
_MOST_TURNS = 30
_FEWEST_TURNS = 2
_WORK = 3e8  # blocks times the cube of the features, over all turns
_WORK_PER_SPREAD = 2000  # of learning one coordinate's
_STEP = 0.7  # of the way to the new variances; a full one can swing to and fro
_FLAT = 1e4  # the prior variance of the common level, beside the typical one
_ROUNDING = 1e-9


class Hierarchy(NamedTuple):
    """The Gaussian posterior under given prior variances.

    Attributes:
        traits: (blocks, traits).
        shift: The likelihood's information vector.
        prior_variance: Those variances.
        shared: The covariance of the shared coordinates, one trait's after another.
        own: The covariance of each block's own coordinates, given the shared ones.
        slopes: How far a block's own coordinates fall as its share of the shared ones rises.
    """

    traits: Any
    shift: Any
    prior_variance: Any
    shared: Any
    own: Any
    slopes: Any

    @classmethod
    def of(cls, precision: Any, shift: Any, prior_variance: Any, traits: Any) -> Self:
        """From each block's likelihood exp(shift·u − uᵀ·precision·u/2) of its coordinates u."""
        xp = precision.__array_namespace__()
        of_shared, of_own = xp.split(prior_variance, [traits.shape[1]])
        own = inverses(precision + xp.eye(shift.shape[1]) / of_own[..., None])
        slopes = own @ precision
        from_blocks = shared_precision(traits, slopes, of_own)
        (shared,) = inverses((from_blocks + xp.diag(1 / of_shared.ravel()))[None])
        return cls(
            traits, xp.vstack([traits.T @ shift, shift]), prior_variance, shared, own, slopes
        )

    @property
    def mean(self) -> Any:
        return self.covariance_times(self.shift[..., None])[..., 0]

    @property
    def variance(self) -> Any:
        xp = self.own.__array_namespace__()
        through_shared = xp.vecdot(self.slopes @ self._shared_by_block, self.slopes)
        own = xp.diagonal(self.own, axis1=1, axis2=2) + through_shared
        return xp.vstack([xp.diag(self.shared).reshape(-1, own.shape[1]), own])

    def variance_at(self, features: Any) -> Any:
        """The variance of the score of each of several feature vectors for each block."""
        kept = features - features @ self.slopes
        return ((features @ self.own) * features + (kept @ self._shared_by_block) * kept).sum(-1)

    def covariance_times(self, columns: Any) -> Any:
        """The covariance of all coordinates, times each of some columns along a last axis."""
        xp = self.own.__array_namespace__()
        of_shared, of_own = xp.split(columns, [self.traits.shape[1]])
        left = of_shared - xp.tensordot(self.traits.T, self.slopes.mT @ of_own, 1)
        shared = (self.shared @ left.reshape(len(self.shared), -1)).reshape(left.shape)
        return self.with_own(shared, self.own @ of_own)

    def with_own(self, shared: Any, alone: Any) -> Any:
        """All coordinates, from shared ones and from what the own ones would be without those."""
        xp = self.own.__array_namespace__()
        return xp.concatenate([shared, alone - self.slopes @ xp.tensordot(self.traits, shared, 1)])

    def by_block(self, values: Any) -> Any:
        """Each block's own coordinates, with its share of the shared ones added."""
        xp = self.own.__array_namespace__()
        shared, own = xp.split(values, [self.traits.shape[1]])
        return own + xp.tensordot(self.traits, shared, 1)

    @property
    def _shared_by_block(self) -> Any:
        """The covariance of each block's share of the shared coordinates."""
        xp, count, size = self.own.__array_namespace__(), self.traits.shape[1], self.own.shape[1]
        by_traits = self.shared.reshape(count, size, count, size)
        return xp.tensordot(_pairs(self.traits), by_traits, ((1, 2), (0, 2)))


def shared_precision(traits: Any, slopes: Any, own_variance: Any) -> Any:
    """What the blocks tell of the shared coordinates, with their own integrated out."""
    xp = slopes.__array_namespace__()
    by_traits = xp.tensordot(_pairs(traits), slopes / own_variance[..., None], (0, 0))
    precision = by_traits.swapaxes(1, 2).reshape(traits.shape[1] * slopes.shape[1], -1)
    return (precision + precision.T) / 2


class Turn(NamedTuple):
    """What one turn finds.

    Attributes:
        posterior: The posterior under the variances that the turn began with.
        variance: Its variance for each coordinate.
        spreads: What that posterior tells of the spreads.
        next_variance: The prior variances for the next turn.
    """

    posterior: Hierarchy
    variance: Any
    spreads: Spreads
    next_variance: Any


def most_turns(blocks: int, dim: int, traits: int = 1) -> int:
    """A large model gets few turns, so that it costs no more than a few factorisations."""
    work = blocks * dim * (dim**2 + dim * traits**2 + _WORK_PER_SPREAD) + (traits * dim) ** 3
    return int(np.clip(_WORK // work, _FEWEST_TURNS, _MOST_TURNS))


def first_variance(traits: Any, coordinates: Coordinates, scale: Scale) -> Any:
    """The prior variances for the first turn."""
    xp = coordinates.means.__array_namespace__()
    variance = xp.tile(scale.typical**2 / coordinates.company, (sum(traits.shape), 1))
    return _pinned(variance, traits, scale)


def turn(
    precision: Any,
    shift: Any,
    prior_variance: Any,
    traits: Any,
    coordinates: Coordinates,
    scale: Scale,
) -> Turn:
    """Solve under these prior variances, and learn the spreads from the solution."""
    xp = precision.__array_namespace__()
    posterior = Hierarchy.of(precision, shift, prior_variance, traits)
    variance = posterior.variance

    # Each coordinate's likelihood is its posterior, with its own prior divided out.
    own_precision = 1 / variance - 1 / prior_variance
    is_known = own_precision * prior_variance > _ROUNDING
    estimates = Estimates(is_known * own_precision, is_known * posterior.mean / variance)

    def flat(values: Any) -> Any:
        return xp.broadcast_to(values, variance.shape).ravel()

    # Each arm's margin also shakes the common level, and with it all the rest.
    margin = xp.where(coordinates.groups == LEVEL, scale.margin / 3, scale.margin)
    scales = Scale(flat(scale.typical / coordinates.company**0.5), flat(margin))
    blocks, count = traits.shape
    of_rows = np.repeat([0, 2, 1], [1, count - 1, blocks])[:, None]  # shared, by items, own
    members = xp.eye(GROUPS * (1 + of_rows.max()))[flat(coordinates.groups + GROUPS * of_rows)]
    found = spreads.learnt(Estimates(*map(flat, estimates)), scales, members)

    learnt, missed = (values.reshape(variance.shape) for values in found)
    found = Spreads(learnt, xp.where(_is_common_level(variance), 0, missed))
    next_variance = _pinned(prior_variance ** (1 - _STEP) * learnt**_STEP, traits, scale)
    return Turn(posterior, variance, found, next_variance)


def inverses(matrices: Any) -> Any:
    """The inverse of each of a stack of matrices."""
    if isinstance(matrices, np.ndarray):
        return np.linalg.inv(matrices)
    return by_block(jnp.linalg.inv, matrices)


def _pairs(traits: Any) -> Any:
    return traits[:, :, None] * traits[:, None]


def _pinned(variance: Any, traits: Any, scale: Scale) -> Any:
    """The common level is not shrunk, and a lone block has no weights of its own."""
    xp = variance.__array_namespace__()
    variance = xp.where(_is_common_level(variance), _FLAT * scale.typical**2, variance)
    if len(traits) > 1:
        return variance
    return xp.where(
        np.arange(len(variance))[:, None] < traits.shape[1],
        variance,
        (_ROUNDING * scale.typical) ** 2,
    )


def _is_common_level(like: Any) -> np.ndarray:
    marks = np.zeros(like.shape, bool)
    marks[0, -1] = True
    return marks

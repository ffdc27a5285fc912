"""Features in which a smooth function is nearly linear: Nyström's, for the Laplacian kernel.

With x standardised, L the centres of k-means, and h the geometric mean of the distances to them:

    φ(x) = K^(−1/2)·exp(−‖x − L‖/h),    K = that kernel among the centres

They are joined with x itself and a constant. The rewards decide how much each part weighs.
"""

import itertools
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import block_diag
from jaxtyping import Array, Bool, Float, Int

from bayesbandit.core import compiled
from bayesbandit.core.blocks import take
from bayesbandit.core.buffer import Buffer
from bayesbandit.core.frozen import Frozen, OnKernelFeatures
from bayesbandit.core.protocols import Problem, Scalar
from bayesbandit.linear import evidence, ridge
from bayesbandit.linear.moments import Moments
from bayesbandit.linear.statistics import Statistics

Points = Float[Array, "points dim"]

_LLOYD_STEPS = 5
_MOST_POINTS = 1024
_SAME_POINT = 1e-9  # a squared distance
_JITTER = 1e-6
_KERNEL_SHARES = (0.5, 0.9)  # of a feature vector's mean square, beside x's
_SHARE_IF_LINEAR = 1e-5
_CONSTANT_SHARE = 0.1
# Each share is judged at its best ridge, or the kernel could win merely by shrinking x's weights.
# It holds linear functions too, and so the least share gets a finer search.
_RIDGES = np.geomspace(0.03, 4, 4)
_RIDGES_IF_LINEAR = np.geomspace(0.03, 8, 9)
# Played arms pay more than the rest, so a constant held to their mean would need the kernel's help.
_CONSTANT_RIDGE = 0.1
_BENEFIT_OF_LINEAR = 2.0  # the log odds that the kernel must beat
_ROUNDS_TO_WEIGH = 256  # fewer may not show a curve yet, and the kernel costs little so early


class Sample(NamedTuple):
    """Feature vectors, of which some are only padding."""

    points: Points
    is_real: Bool[Array, " points"]

    def thinned(self) -> "Sample":
        """At most `_MOST_POINTS` from all over the sample, with as little padding as can be."""
        if len(self.points) <= _MOST_POINTS:
            return self
        _, kept = jax.lax.top_k(_scattered(len(self.points)) + self.is_real, _MOST_POINTS)
        return take(self, kept)


class KernelFeatures(NamedTuple):
    """The map.

    Attributes:
        moments: What standardises x.
        centres: L.
        bandwidth: h.
        projection: From the kernel's values, x and a constant to all features but the last.
    """

    moments: Moments
    centres: Points
    bandwidth: Scalar
    projection: Float[Array, "parts parts"]

    @classmethod
    def empty(cls, size: int, dim: int) -> Self:
        """Before any data it passes on the signs of x."""
        projection = jnp.diag(jnp.concatenate([jnp.zeros(size), jnp.ones(dim), jnp.zeros(1)]))
        return cls(Moments.empty(dim), jnp.zeros((size, dim)), jnp.ones(()), projection)

    def __call__(self, points: Points) -> Float[Array, "points features"]:
        """The last feature is 1, which a policy can centre on the mean reward."""
        return _with_constant(self._parts(points) @ self.projection)

    def frozen(self, inner: Frozen) -> Frozen:
        """For a snapshot, in which `inner` scores these features."""
        moments = self.moments
        varies = moments.low < moments.high
        return OnKernelFeatures(
            inner,
            origin=np.where(varies, moments.mean, moments.low),
            units=np.where(varies, moments.units, 0),
            centres=np.array(self.centres),
            bandwidth=np.array(self.bandwidth),
            projection=np.array(self.projection),
        )

    def _parts(self, points: Points) -> Float[Array, "points parts"]:
        x = self.moments.standardised(points)
        return _with_constant(jnp.hstack([_kernel(x, self.centres, self.bandwidth), x]))


def count_for(size: int, dim: int) -> int:
    """How many features there are."""
    return size + dim + 2


def fit(size: int, sample: Sample, played: Buffer, blocks: int) -> KernelFeatures:
    """The features for these points, weighted to suit the `Row`s that were played."""
    sample = sample.thinned()
    moments = Moments.of(sample.points, sample.is_real)
    x = moments.standardised(sample.points)
    centres, in_use = _k_means(Sample(x, sample.is_real), size)
    bandwidth = _bandwidth(Sample(x, sample.is_real), centres, in_use)

    both_in_use = in_use[:, None] & in_use[None]
    among = jnp.where(both_in_use, _kernel(centres, centres, bandwidth), jnp.eye(size))
    eigenvalues, eigenvectors = jnp.linalg.eigh(among)
    root = jnp.where(in_use[:, None], eigenvectors, 0) * (eigenvalues + _JITTER)[None] ** -0.5
    length = jnp.sqrt((x**2).sum(1).mean(where=sample.is_real))
    to_unit_length = jnp.eye(x.shape[1]) / jnp.where(length > 0, length, 1)
    plain = KernelFeatures(moments, centres, bandwidth, block_diag(root, to_unit_length, 1.0))

    share = compiled.update_if(
        played.added >= _ROUNDS_TO_WEIGH,
        lambda _: _likeliest_share(plain, played, blocks),
        jnp.array(max(_KERNEL_SHARES), float),
    )
    weights = jnp.sqrt(_squared_weights(plain, share))
    # A policy sets each feature's ridge by its size, which would undo the kernel's own weights.
    # After a rotation all features are about equally large, and the ridge is the same for all.
    return plain._replace(projection=(plain.projection * weights[None]) @ _rotation(len(weights)))


def _squared_weights(plain: KernelFeatures, share: Scalar) -> Float[Array, " parts"]:
    size, dim = plain.centres.shape
    parts = jnp.full(size, share), jnp.full(dim, 1 - share), jnp.full(1, _CONSTANT_SHARE)
    return jnp.concatenate(parts)


def _likeliest_share(plain: KernelFeatures, played: Buffer, blocks: int) -> Scalar:
    """The kernel's share of the features. Where rewards are linear in x, it gets next to none."""
    size, dim = plain.centres.shape
    rows = played.rows._replace(played=plain(played.rows.played)[:, :-1])

    def add(row: Int[Array, ""], sums: Statistics) -> Statistics:
        return sums.with_row(take(rows, row))

    empty = Statistics.empty(Problem(arms=blocks, dim=size + dim + 1, per_arm=True))
    sums = jax.lax.fori_loop(0, played.added, add, empty)
    centre = jnp.zeros(size + dim + 1).at[-1].set(sums.mean_reward)

    def log_evidence(pair: Float[Array, " 2"]) -> Scalar:
        share, strength = pair
        ridges = (strength / _squared_weights(plain, share)).at[-1].set(_CONSTANT_RIDGE)
        penalty = ridge.literal(sums, ridges, centre)
        benefit = jnp.where(share == _SHARE_IF_LINEAR, _BENEFIT_OF_LINEAR, 0)
        return jnp.nan_to_num(evidence.log_evidence(sums, penalty) + benefit, nan=-jnp.inf)

    linear = itertools.product([_SHARE_IF_LINEAR], _RIDGES_IF_LINEAR)
    pairs = jnp.array([*linear, *itertools.product(_KERNEL_SHARES, _RIDGES)])
    return pairs[jax.lax.map(log_evidence, pairs).argmax(), 0]


def _scattered(count: int) -> np.ndarray:
    """Uniform numbers that are always the same. JAX's own are slow to compile."""
    return np.random.default_rng(0).random(count)


def _rotation(size: int) -> Float[Array, "size size"]:
    """The Hartley transform after scattered changes of sign, which spreads any vector evenly."""
    index = jnp.arange(size, dtype=float)
    waves = jnp.cos(2 * np.pi / size * jnp.outer(index, index) - np.pi / 4)
    return np.where(_scattered(size) < 0.5, -1, 1)[:, None] * waves * (2 / size) ** 0.5


def _k_means(sample: Sample, size: int) -> tuple[Points, Bool[Array, " size"]]:
    """k-means++, and which centres are in use: no more than there are distinct points."""
    points, is_real = sample

    def add_centre(distances: Array, uniform: Scalar) -> tuple[Array, Any]:
        cumulative = jnp.cumsum(distances)
        centre = points[
            jnp.minimum((cumulative <= uniform * cumulative[-1]).sum(), len(points) - 1)
        ]
        to_centre = ((points - centre[None]) ** 2).sum(1)
        return jnp.minimum(distances, to_centre), (centre, distances.max() > _SAME_POINT)

    far = jnp.where(is_real, (points**2).sum(1).max() * 4 + 1, 0)
    _, (centres, in_use) = jax.lax.scan(add_centre, far, jnp.asarray(_scattered(size)))

    def lloyd_step(_: int, centres: Points) -> Points:
        nearest = jnp.where(in_use[None], _distances(points, centres), jnp.inf).argmin(1)
        nearest = jnp.where(is_real, nearest, size)  # out of range, and so dropped
        totals = jax.ops.segment_sum(_with_constant(points), nearest, size)
        sums, counts = totals[:, :-1], totals[:, -1:]
        return jnp.where(counts > 0, sums / counts, centres)

    return jax.lax.fori_loop(0, _LLOYD_STEPS, lloyd_step, centres), in_use


def _bandwidth(sample: Sample, centres: Points, in_use: Bool[Array, " size"]) -> Scalar:
    """A geometric mean, which a few far points hardly move."""
    distances = _distances(sample.points, centres)
    counts = sample.is_real[:, None] & in_use[None] & (distances**2 > _SAME_POINT)
    return jnp.exp(jnp.log(jnp.where(counts, distances, 1)).sum() / counts.sum().clip(1))


def _kernel(points: Points, centres: Points, bandwidth: Scalar) -> Float[Array, "points size"]:
    return jnp.exp(-_distances(points, centres) / bandwidth)


def _distances(points: Points, centres: Points) -> Float[Array, "points size"]:
    squares = (points**2).sum(1)[:, None] + (centres**2).sum(1)[None] - 2 * points @ centres.T
    return jnp.sqrt(jnp.maximum(squares, 0))


def _with_constant(points: Points) -> Points:
    return jnp.pad(points, ((0, 0), (0, 1)), constant_values=1)

"""The posterior of the two factors of θ = Bw. `models/lowrank.py` states it plainly."""

from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float, PRNGKeyArray

from bayesbandit.core.protocols import Offer, Scalar, Scores
from bayesbandit.likelihoods.readout import Readout
from bayesbandit.linear import ridge
from bayesbandit.model.targets import excess_of
from bayesbandit.posterior.arm_sets import ArmSets, WeightedSets
from bayesbandit.posterior.loss import Loss
from bayesbandit.posterior.target import Position, Sites

Thetas = Float[Array, "tasks blocks dim"]

# Up to this size, one block-diagonal factorisation is quicker than many tiny ones.
_ONE_MATRIX = 200


class Factors(NamedTuple):
    """A position: B and W. Neither is identified, though θ is."""

    basis: Float[Array, "blocks dim rank"]
    weights: Float[Array, "tasks rank"]

    def with_factor(self, name: str, value: Array) -> Self:
        """Replace one of the two factors by as many numbers, in any shape."""
        return self._replace(**{name: value.reshape(getattr(self, name).shape)})


class Conditional(NamedTuple):
    """One factor given the other: a Gaussian of block-diagonal precision LLᵀ and mean L⁻ᵀ·shift."""

    lower: Float[Array, "blocks size size"]
    shift: Position

    @classmethod
    def of(cls, precision: Array, linear: Array) -> Self:
        """From the log density −xᵀ·precision·x/2 + linear·x."""

        def factorise(precision: Array, linear: Array) -> tuple[Array, Array]:
            floor = ridge.RIDGE_FLOOR * jnp.diag(jnp.diag(precision))
            lower = jnp.linalg.cholesky(precision + floor)
            return lower, solve_triangular(lower, linear, lower=True)

        return cls(*ridge.by_block(factorise, precision, linear.reshape(precision.shape[:2])))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the factor's whitened coordinates."""
        return self.shift.shape

    @property
    def log_determinant(self) -> Scalar:
        """log det L, by which whitening multiplies volumes."""
        return jnp.log(jnp.diagonal(self.lower, axis1=1, axis2=2)).sum()

    def value(self, z: Position) -> Position:
        def solve(lower: Array, vector: Array) -> Array:
            return solve_triangular(lower, vector, lower=True, trans=1)

        return ridge.by_block(solve, self.lower, self.shift + z)

    def whiten(self, value: Array) -> Position:
        return jnp.vecmat(value.reshape(self.shape), self.lower) - self.shift


class LowRankPosterior(NamedTuple):
    """The posterior of θ = centre + Bw, with B ~ N(0, scale²) and w ~ N(0, 1/rank).

    Attributes:
        gram: 2β·Σaaᵀ for each task.
        moment: 2β·Σ(r − a·centre)·a for each task.
        tilt: The weight of the feel-good term.
        readout: How the weights give scores. `blocks` counts those of all the likelihood's parts.
        fits: The regression of each part, which knows the true likelihood.
        zeros: Factors of the right shapes.
    """

    gram: Float[Array, "tasks blocks dim dim"]
    moment: Thetas
    centre: Float[Array, "blocks dim"]
    scale: Float[Array, "blocks dim"]
    inverse_temperature: Scalar
    tilt: Scalar
    sets: ArmSets
    loss: Loss
    readout: Readout
    fits: tuple[Any, ...]
    zeros: Factors

    def theta(self, factors: Factors) -> Thetas:
        return self.centre[None] + jnp.einsum("bdk,mk->mbd", factors.basis, factors.weights)

    def scores(self, factors: Factors, offer: Offer) -> Scores:
        return self.readout.scores(self.theta(factors)[offer.task], offer)

    def sites(self, factors: Factors) -> Sites:
        return self.readout.sites(self.theta(factors))

    def prior_draw(self, key: PRNGKeyArray) -> Factors:
        basis_key, weights_key = jax.random.split(key)
        basis = jax.random.normal(basis_key, self.zeros.basis.shape)
        weights = jax.random.normal(weights_key, self.zeros.weights.shape)
        rank = weights.shape[1]
        return Factors(self.scale[..., None] * basis, weights / rank**0.5)

    def optimism(self, theta: Thetas) -> Scalar:
        """Σ min(clip, max a·θ), with each past round under its own task's θ."""
        return self.sets.total(partial(self._over, theta), jnp.zeros(()), active=self.tilt != 0)

    def best_arms(self, factors: Factors) -> Thetas:
        """The gradient of `optimism`: for each task, the sum of its past rounds' best arms.

        Taken segment by segment, since autodiff through the whole sum would copy the store.
        """
        theta = self.theta(factors)
        gradient = partial(jax.grad(self._over), theta)
        return self.sets.total(gradient, jnp.zeros_like(theta), active=self.tilt != 0)

    def _over(self, theta: Thetas, stored: WeightedSets) -> Scalar:
        features, mask = stored.features, stored.mask
        by_task = jnp.tensordot(
            self.readout.theta(theta).astype(jnp.float32), features, 1, precision="highest"
        )
        by_task = by_task.reshape(len(theta), *mask.shape)
        scores = jnp.take_along_axis(by_task, stored.tasks[None, None], axis=0)[0]
        offers = self.sets.latest._replace(mask=mask.T)
        return stored.weights @ self.loss.best(scores.T.astype(float), offers)

    def potential(self, factors: Factors) -> Scalar:
        theta = self.theta(factors)
        offset = theta - self.centre[None]
        misfit = jnp.vdot(offset, jnp.matvec(self.gram, offset) / 2 - self.moment)
        return misfit + self._of_prior(factors) - self.beyond_gaussian(theta)

    def beyond_gaussian(self, theta: Thetas) -> Scalar:
        """The log density's feel-good term, and what its true likelihood adds to the sums."""
        stacked = [
            part.swapaxes(0, 1).reshape(-1, part.shape[-1]) for part in self.readout.parts(theta)
        ]
        excess = 2 * self.inverse_temperature * excess_of(self.readout, self.fits, stacked)
        return excess + self.tilt * self.optimism(theta)

    def gradient(self, factors: Factors, best_arms: Thetas) -> Factors:
        """The gradient of the potential, with the plane of `best_arms` for the feel-good term."""
        offset = self.theta(factors) - self.centre[None]
        slope = jnp.matvec(self.gram, offset) - self.moment - self.tilt * best_arms
        return jax.grad(lambda at: jnp.vdot(slope, self.theta(at)) + self._of_prior(at))(factors)

    def _of_prior(self, factors: Factors) -> Scalar:
        rank = factors.weights.shape[1]
        of_basis = ((factors.basis / self.scale[..., None]) ** 2).sum()
        return (of_basis + rank * (factors.weights**2).sum()) / 2

    def conditional(
        self, name: str, factors: Factors, best_arms: Thetas | float = 0.0
    ) -> Conditional:
        """One factor given the other, with the plane of `best_arms` for the feel-good term."""
        moment = self.moment + self.tilt * best_arms
        if name == "basis":
            return self._basis_given(factors.weights, moment)
        return self._weights_given(factors.basis, moment)

    def _basis_given(self, weights: Array, moment: Thetas) -> Conditional:
        blocks, dim, rank = self.zeros.basis.shape
        pairs = weights[:, :, None] * weights[:, None]
        of_data = jnp.einsum("mbij,mkl->bikjl", self.gram, pairs).reshape(blocks, dim * rank, -1)
        of_prior = jax.vmap(jnp.diag)(jnp.repeat(self.scale**-2, rank, axis=1))
        return Conditional.of(of_data + of_prior, jnp.einsum("mbi,mk->bik", moment, weights))

    def _weights_given(self, basis: Array, moment: Thetas) -> Conditional:
        tasks, rank = self.zeros.weights.shape
        of_data = jnp.einsum("bik,mbij,bjl->mkl", basis, self.gram, basis)
        precision = of_data + rank * jnp.eye(rank)[None]
        if tasks * rank <= _ONE_MATRIX:
            block_diagonal = precision[:, :, None] * jnp.eye(tasks)[:, None, :, None]
            precision = block_diagonal.reshape(1, tasks * rank, tasks * rank)
        return Conditional.of(precision, jnp.einsum("mbi,bik->mk", moment, basis))

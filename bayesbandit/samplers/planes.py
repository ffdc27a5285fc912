"""The modes of a posterior whose scores are linear in z, as tangent planes of its feel-good term.

Put in the term's place a plane from each mode, and the posterior becomes a mixture of Gaussians:

    q(z) ∝ N(z; 0, I) · Σⱼ exp(heightⱼ + centreⱼ·z)
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from bayesbandit.core.blocks import take
from bayesbandit.core.protocols import Offer, Scalar, Theta
from bayesbandit.posterior.arm_sets import ArmSets
from bayesbandit.posterior.target import LinearTarget
from bayesbandit.samplers.mixture import NEAR, Mixture, up_planes

LATEST_MODES = 32  # the most that are sought from the arms of the latest offer
EARLIER_MODES = 8  # and from those of earlier ones, which may have had other arms
_EARLIER_SETS = 4
_ASCENTS = 3  # steps from an arm's optimistic point towards its mode
_BATCH_SCORES = 2**24  # modes share one pass unless it would hold more scores than this


class Plane(NamedTuple):
    """A tangent plane of the unclipped feel-good term, over the rounds so that it ages well.

    Attributes:
        gradient: Its gradient in θ: the mean of the best arms there.
        offset: Its value at θ = 0, which is zero unless the maximum is soft.
    """

    gradient: Theta
    offset: Scalar


class Planes(NamedTuple):
    """A `Plane` for each mode.

    Attributes:
        gradients: The planes' gradients.
        offsets: Their offsets.
        log_shares: Minus the log of how many planes found the same mode; −∞ for one not in use.
        due: The number of rounds at which to look for modes again.
    """

    gradients: Float[Array, "modes blocks dim"]
    offsets: Float[Array, " modes"]
    log_shares: Float[Array, " modes"]
    due: Int[Array, ""]

    @classmethod
    def none(cls, target: LinearTarget) -> Self:
        """One flat plane, which is exact while there is no data."""
        arms = target.optimism.sets.arms
        count = min(arms, LATEST_MODES) + min(_EARLIER_SETS * arms, EARLIER_MODES)
        return cls(
            gradients=jnp.zeros((count, *_origin(target).shape)),
            offsets=jnp.zeros(count),
            log_shares=jnp.full(count, -jnp.inf, float).at[0].set(0),
            due=jnp.ones((), int),
        )

    @staticmethod
    def find(target: LinearTarget, patience: Array | int = 1) -> "Planes":
        """Climb to a mode from each of the most promising arms."""
        return _search(target, patience)

    @property
    def several(self) -> Bool[Array, ""]:
        """Whether the planes found more than one mode. Those that found one share a weight of 1."""
        return jnp.exp(self.log_shares).sum() > 1.5

    def are_exact(self, target: LinearTarget) -> Bool[Array, ""]:
        """They are for a Gaussian with one list of arms or no tilt."""
        sets = target.optimism.sets
        return target.gaussian & ((~sets.varied & sets.latest.is_listed) | (target.tilt == 0))

    def mixture(self, target: LinearTarget) -> Mixture:
        strength = target.tilt * target.rounds
        slopes = jax.vmap(target.slope)(self.gradients).reshape(len(self.offsets), -1)
        values = self.offsets + jnp.tensordot(self.gradients, _origin(target))
        centres, heights = up_planes(values, slopes, strength, target.optimism.clip)
        return Mixture(centres, self.log_shares + heights)

    def tops(self, target: LinearTarget) -> tuple[Array, Float[Array, " modes"]]:
        """Each mode's z and the log density there; and the origin, in case none was found."""
        found = self.mixture(target).centres.reshape(-1, *target.shape)
        z = _prepend(jnp.zeros(target.shape), found)
        return z, -jax.vmap(target.potential)(z)


def followed(modes: Planes, target: LinearTarget) -> Planes:
    """For planes that all found one mode: each as the first is after one more step of its climb."""
    plane = _ascend(target, Plane(modes.gradients[modes.log_shares.argmax()], jnp.zeros(())))
    gradients = jnp.broadcast_to(plane.gradient, modes.gradients.shape)
    return modes._replace(gradients=gradients, offsets=jnp.full_like(modes.offsets, plane.offset))


def _search(target: LinearTarget, patience: Array | int) -> Planes:
    sets = target.optimism.sets
    latest = Offer(*sets.latest)  # on a ball, the climbs start from its axes
    offers = jax.tree.map(_prepend, latest, sets.sample(_EARLIER_SETS)._replace(task=None))
    candidates, usable = _promising_arms(target, offers)

    def climb_from(candidate: Int[Array, ""]) -> Plane:
        offer = take(offers, candidate // sets.arms)
        return _climb(target, offer.gradient(candidate % sets.arms))

    if len(candidates) * sets.arms * sets.slots.page_size <= _BATCH_SCORES:
        planes = jax.vmap(climb_from)(candidates)
    else:
        planes = jax.lax.map(climb_from, candidates)

    due = sets.rounds + 1 + _rounds_between_searches(sets, patience)
    modes = Planes(planes.gradient, planes.offset, jnp.zeros(len(candidates)), due)
    usable &= jnp.isfinite(planes.offset)
    twins = (modes.mixture(target).squared_distances() < NEAR**2) & usable[None]
    log_shares = jnp.where(usable, -jnp.log(twins.sum(1)), -jnp.inf)
    return jax.tree.map(jnp.nan_to_num, modes)._replace(log_shares=log_shares)


def _promising_arms(target: LinearTarget, offers: Offer) -> tuple[Array, Bool[Array, " modes"]]:
    """Arms numbered through the offers, of which the first is the latest; and which are real."""
    sets = target.optimism.sets
    origin = _origin(target)
    strength = target.tilt * jnp.maximum(sets.rounds, 1)

    def promises_in(offer: Offer) -> Float[Array, " arms"]:
        promises = offer.scores(origin) + strength * target.deviations(offer) ** 2 / 2
        # A named arm that is not on offer here may have been elsewhere.
        return promises if offer.per_arm else offer.available(promises)

    promises = jax.vmap(promises_in)(offers)
    in_latest = promises[0]
    in_earlier = jnp.where(sets.varied, promises[1:].ravel(), -jnp.inf)
    latest = jnp.sort(jnp.argsort(-in_latest)[:LATEST_MODES])
    earlier = jnp.argsort(-in_earlier)[:EARLIER_MODES]
    usable = jnp.isfinite(jnp.concatenate([in_latest[latest], in_earlier[earlier]]))
    return jnp.concatenate([latest, sets.arms + earlier]), usable


def _climb(target: LinearTarget, arm_gradient: Theta) -> Plane:
    start = Plane(arm_gradient, jnp.zeros(()))
    return jax.lax.fori_loop(0, _ASCENTS, lambda _, plane: _ascend(target, plane), start)


def _ascend(target: LinearTarget, plane: Plane) -> Plane:
    """Go to the mode that a plane gives, and take the tangent plane there."""
    rounds = jnp.maximum(target.rounds, 1)
    centre = target.tilt * rounds * target.slope(plane.gradient)
    origin, shift = jax.jvp(target.theta, (jnp.zeros(target.shape),), (centre,))
    theta = origin + shift
    value, gradient = target.optimism._replace(clip=None).value_and_gradient(theta)
    return Plane(gradient / rounds, (value - jnp.vdot(gradient, theta)) / rounds)


def _rounds_between_searches(sets: ArmSets, patience: Array | int) -> Int[Array, ""]:
    """A search costs a few passes for each mode, so the wait grows with the cost of a pass."""
    pass_cost = jnp.maximum(sets.filled, jnp.minimum(sets.rounds, 64))
    return pass_cost * patience // 4


def _origin(target: LinearTarget) -> Theta:
    return target.theta(jnp.zeros(target.shape))


def _prepend(row: Array, rows: Array) -> Array:
    return jnp.concatenate([row[None], rows])

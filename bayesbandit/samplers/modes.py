"""The modes of a feel-good posterior whose scores are linear in θ, and the search for them.

The feel-good term is convex, so there is a mode for each arm that could be best. Put in the term's
place a tangent plane from each mode, and the posterior becomes a mixture of unit Gaussians:

    q(z) ∝ N(z; 0, I) · Σⱼ exp(heightⱼ + centreⱼ·z)
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from bayesbandit.core import compiled
from bayesbandit.core.blocks import take
from bayesbandit.core.protocols import Offer, Scalar, Theta
from bayesbandit.posterior.arm_sets import ArmSets
from bayesbandit.posterior.target import LinearTarget, Position, Target

LATEST_MODES = 32  # the most that are sought from the arms of the latest offer
EARLIER_MODES = 8  # and from those of earlier ones, which may have had other arms
NEAR = 2.0  # modes closer than this many standard deviations are left to the local kernel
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


class Modes(NamedTuple):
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

    @property
    def several(self) -> Bool[Array, ""]:
        """Whether the planes found more than one mode. Those that found one share a weight of 1."""
        return jnp.exp(self.log_shares).sum() > 1.5


class Mixture(NamedTuple):
    """The mixture q, with z flattened."""

    centres: Float[Array, "modes size"]
    log_weights: Float[Array, " modes"]

    @classmethod
    def of(cls, modes: Modes, target: LinearTarget) -> Self:
        strength = target.tilt * target.rounds
        slopes = jax.vmap(target.slope)(modes.gradients).reshape(len(modes.offsets), -1)
        values = modes.offsets + jnp.tensordot(modes.gradients, _origin(target))
        variances = (slopes**2).sum(1)

        # A mode lies `reach` times its slope from the origin: up its plane, as far as any clip.
        reach = jnp.full_like(values, strength)
        clip = target.optimism.clip
        if clip is not None:
            reach = jnp.clip(jnp.nan_to_num((clip - values) / variances), 0, strength)
            values = jnp.minimum(values, clip)

        heights = strength * (values - values[0] + reach * variances) - reach**2 * variances / 2
        return cls(reach[:, None] * slopes, modes.log_shares + heights)

    def log_parts(self, z: Position) -> Float[Array, " modes"]:
        """The log of each component's share in q(z)."""
        return self.log_weights - ((z.reshape(1, -1) - self.centres) ** 2).sum(1) / 2

    def potential(self, z: Position) -> Scalar:
        """−log q(z), up to a constant."""
        return -jax.nn.logsumexp(self.log_parts(z))

    def squared_distances(self) -> Float[Array, "modes modes"]:
        return ((self.centres[:, None] - self.centres[None]) ** 2).sum(-1)


def renew_if_due(modes: Modes, target: Target, patience: Array | int = 1) -> Modes:
    """The modes, sought again if they are old. The next search waits `patience` times as long."""
    due = target.rounds >= modes.due
    return compiled.update_if(due, lambda old: find_modes(target, patience) or old, modes)


def followed(modes: Modes, target: LinearTarget) -> Modes:
    """For planes that all found one mode: each as the first is after one more step of its climb."""
    plane = _ascend(target, Plane(modes.gradients[modes.log_shares.argmax()], jnp.zeros(())))
    gradients = jnp.broadcast_to(plane.gradient, modes.gradients.shape)
    return modes._replace(gradients=gradients, offsets=jnp.full_like(modes.offsets, plane.offset))


def find_modes(target: Target, patience: Array | int = 1) -> Modes | None:
    """Climb to a mode from each of the most promising arms. None if the target is not linear."""
    if not isinstance(target, LinearTarget):
        return None
    sets = target.optimism.sets
    latest = Offer(*sets.latest)  # on a ball, the climbs start from its axes
    offers = jax.tree.map(_prepend, latest, sets.sample(_EARLIER_SETS))
    candidates, usable = _promising_arms(target, offers)

    def climb_from(candidate: Int[Array, ""]) -> Plane:
        offer = take(offers, candidate // sets.arms)
        return _climb(target, offer.gradient(candidate % sets.arms))

    if len(candidates) * sets.arms * sets.slots.page_size <= _BATCH_SCORES:
        planes = jax.vmap(climb_from)(candidates)
    else:
        planes = jax.lax.map(climb_from, candidates)

    due = sets.rounds + 1 + _rounds_between_searches(sets, patience)
    modes = Modes(planes.gradient, planes.offset, jnp.zeros(len(candidates)), due)
    usable &= jnp.isfinite(planes.offset)
    twins = (Mixture.of(modes, target).squared_distances() < NEAR**2) & usable[None]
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

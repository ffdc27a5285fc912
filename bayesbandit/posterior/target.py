"""What a prior hands to a sampler. Each kind here asks for more than the one before it.

- A `Posterior` scores arms at a position. That is all that `FGTS` needs.
- A `Target` has a differentiable potential over whitened coordinates. Any kernel can sample it.
- A `LinearTarget` scores arms by a·θ, which the tangent planes and the paper's sampler rely on.
"""

import abc
import dataclasses
import math
import threading
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from bayesbandit.core.blocks import take
from bayesbandit.core.protocols import Offer, Scalar, Scores, Theta
from bayesbandit.core.saveable import learnt_fields, restore_fields
from bayesbandit.linear import ridge
from bayesbandit.posterior.arm_sets import ArmSets
from bayesbandit.posterior.optimism import Optimism

Position = Float[Array, "blocks size"]
Potential = Callable[[Position], Scalar]
Sites = dict[str, Array]

_EARLIER_OFFERS, _MOST_OFFERS = 3, 64  # that a search for modes reads
_PULL_ALONG_AXES = 32.0  # nats for each standard deviation

TRACING = threading.RLock()
"""Hold it while tracing a NumPyro model.

NumPyro keeps one stack of effect handlers for all threads, so two models traced at once would mix
their sites.
"""


class Whitening(NamedTuple):
    """The map from z to the model's own unconstrained coordinates, block by block:

    raw = centre + factor·z
    """

    centre: Position
    factor: Float[Array, "blocks size size"]
    inverse: Float[Array, "blocks size size"]

    @classmethod
    def of(cls, centre: Position, factor: Float[Array, "blocks size size"]) -> Self:
        return cls(centre, factor, ridge.by_block(jnp.linalg.inv, factor))

    @classmethod
    def diagonal(cls, centre: Position, scale: Position) -> Self:
        return cls(centre, jax.vmap(jnp.diag)(scale), jax.vmap(jnp.diag)(1 / scale))

    def raw(self, z: Position) -> Position:
        return self.centre + ridge.times(self.factor, z)

    def whiten(self, raw: Position) -> Position:
        return ridge.times(self.inverse, raw - self.centre)

    @property
    def narrowest(self) -> Scalar:
        """The least standard deviation of a raw coordinate, given all the others."""
        return 1 / jnp.linalg.norm(self.inverse, axis=1).max()

    @property
    def cache_fields(self) -> tuple[str, ...]:
        return ("inverse",)

    def saved(self) -> "Whitening":
        return learnt_fields(self)

    def restored(self, saved: "Whitening") -> "Whitening":
        whitening = restore_fields(self, saved)
        return whitening._replace(inverse=jnp.asarray(np.linalg.inv(whitening.factor)))


class Promises(NamedTuple):
    """For arms of past offers, what the feel-good term would give if that arm were always best.

    Attributes:
        at: From an offer's number and z, to that term of the log density for each arm.
        offers: The number of offers.
        arms: The number of arms in each.
        distinct: The number of offers that are worth reading. The others repeat those.
    """

    at: Callable[[Int[Array, ""], Position], Scores]
    offers: int
    arms: int
    distinct: Int[Array, ""] | int

    @classmethod
    def of(
        cls,
        scores: Callable[[Position, Offer], Scores],
        sets: ArmSets,
        tilt: Scalar,
        clip: Array | float | None,
        tasks: int = 1,
    ) -> Self:
        """The promises of a term tilt·Σ min(clip, max score), in past sets drawn by weight.

        The first offer stands for all rounds, and each later one for the rounds of its task.
        """
        count = min(_EARLIER_OFFERS + tasks, _MOST_OFFERS)
        offers = sets.sample(count)
        of_task = jnp.asarray(offers.task)[:, None] == sets.tasks[None]
        rounds = (of_task @ sets.weights).at[0].set(sets.rounds)

        def at(number: Int[Array, ""], z: Position) -> Scores:
            offer = take(offers, number)
            values = jnp.clip(scores(z, offer), max=clip)
            return offer.available(tilt * rounds[number] * values)

        return cls(at, count, sets.arms, distinct=jnp.where(sets.varied, count, 1))


@runtime_checkable
class Posterior(Protocol):
    """A distribution over ways to score arms. A position is whatever its sampler draws."""

    def scores(self, position: Any, offer: Offer) -> Scores:
        """Each arm's score at this position."""

    def sites(self, position: Any) -> Sites:
        """What `posterior()` reports of this position, by name."""


class Target(eqx.Module):
    """A posterior over whitened coordinates z, in which it is nearly N(0, I).

    Attributes:
        gaussian: Whether z would be exactly N(0, I) without the feel-good term.
        planar: Whether tangent planes of the feel-good term place its modes. They do if scores are
            linear in z, the prior is Gaussian, and the whitening follows each reward.
    """

    gaussian: ClassVar[bool] = False
    planar: ClassVar[bool] = False

    @property
    @abc.abstractmethod
    def whitening(self) -> Whitening:
        """How z relates to the model's own coordinates."""

    @property
    @abc.abstractmethod
    def rounds(self) -> Int[Array, ""]:
        """How many rounds it has learnt from."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of z."""
        return self.whitening.centre.shape

    @abc.abstractmethod
    def potential(self, z: Position) -> Scalar:
        """Minus the log density, up to a constant."""

    def estimate(self, z: Position, key: PRNGKeyArray, rows: int) -> Scalar:
        """An unbiased estimate of the potential from so many past rounds, where that is cheaper."""
        return self.potential(z)

    def promises(self) -> Promises:
        """Where to seek modes. Return `Promises.of` your scores, or they are sought along axes."""

        def along_axes(_: Array, z: Position) -> Scores:
            return _PULL_ALONG_AXES * jnp.append(z, -z)

        return Promises(along_axes, offers=1, arms=2 * math.prod(self.shape), distinct=1)

    @abc.abstractmethod
    def scores(self, z: Position, offer: Offer) -> Scores:
        """Each arm's score at z."""

    @abc.abstractmethod
    def sites(self, z: Position) -> Sites:
        """What `posterior()` reports at z. Weights that score by a·θ are "theta", (blocks, dim)."""


class LinearTarget(Target):
    """A target whose scores are a·θ, and whose log density holds `tilt · optimism(theta(z))`.

    Attributes:
        inverse_temperature: β.
        feel_good: λ.
        optimism: The feel-good term.
    """

    planar: ClassVar[bool] = True

    inverse_temperature: Scalar
    feel_good: Scalar
    optimism: Optimism

    @property
    def tilt(self) -> Scalar:
        """The weight of the feel-good term."""
        return self.inverse_temperature * self.feel_good

    @property
    def rounds(self) -> Int[Array, ""]:
        return self.optimism.sets.rounds

    @abc.abstractmethod
    def theta(self, z: Position) -> Theta:
        """The weights at z."""

    def scores(self, z: Position, offer: Offer) -> Scores:
        return offer.scores(self.theta(z))

    def sites(self, z: Position) -> Sites:
        return {"theta": self.theta(z)}

    def promises(self) -> Promises:
        return Promises.of(self.scores, self.optimism.sets, self.tilt, self.optimism.clip)

    def slope(self, gradient: Theta) -> Position:
        """The gradient of z ↦ gradient·theta(z) at z = 0."""
        _, pull_back = jax.vjp(self.theta, jnp.zeros(self.shape))
        (slope,) = pull_back(gradient)
        return slope

    def deviations(self, offer: Offer) -> Float[Array, " arms"]:
        """The standard deviation of each arm's a·θ, were there no feel-good term."""
        jacobian = jax.jacobian(self.theta)(jnp.zeros(self.shape))
        blocks, dim, *_ = jacobian.shape
        return offer.widths(jacobian.reshape(blocks, dim, -1))

    def with_optimism(self, optimism: Callable[[Theta], Scalar]) -> Self:
        """A copy that has another function of θ as its feel-good term."""
        return dataclasses.replace(self, optimism=optimism)  # type: ignore[arg-type]


@runtime_checkable
class ExactTarget(Protocol):
    """A posterior that can make independent draws, at least for some data."""

    @property
    def exact(self) -> Bool[Array, ""]:
        """Whether `draw` is right."""

    def exact_after(self, offer: Offer) -> Bool[Array, ""]:
        """Whether it will still be right after learning from this offer."""

    def draw(self, key: PRNGKeyArray) -> Any:
        """A position."""

    def potential(self, position: Any) -> Scalar:
        """Minus the log density, up to a constant."""


def pick(log_weights: Float[Array, " options"], uniform: Scalar) -> Int[Array, ""]:
    """A categorical draw from one uniform number, so that options of weight zero change nothing."""
    cumulative = jnp.cumsum(jnp.exp(log_weights - log_weights.max()))
    return (cumulative <= uniform * cumulative[-1]).sum()

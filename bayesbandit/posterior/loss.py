"""The settings of the loss β·Σ[(r − a·θ)² − λ·min(clip, max a·θ)], and their defaults."""

from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from bayesbandit.core.protocols import Offer, Scalar
from bayesbandit.posterior import schedule
from bayesbandit.posterior.arm_sets import Memory
from bayesbandit.posterior.schedule import Schedule, Setting

# Thompson sampling has β = 1/(2σ²). Draws sixteen times colder lose less, and leave exploring to
# the feel-good term.
COLDNESS = 8.0
BAYES = 0.5

Number = Array | float


class Loss(eqx.Module):
    """The arguments of `FGTS` that a model needs. None leaves a number to be chosen from the data.

    Attributes:
        inverse_temperature: β.
        feel_good: λ.
        clip: The most that a round may add to the feel-good term, or None for no limit.
        automatic_clip: Whether the prior may choose a clip.
        smooth: The temperature of a soft maximum, or None for the plain one.
        horizon: T.
        memory: How many distinct arm sets to keep: a number, None for all, or "auto".
        epoch: The horizon that a wrapper gives, in place of the user's.
        smooth_clip: The width over which the clip is rounded off, or None for a sharp one.
        coldness: β·σ̂² for a β that is left out, or None for the prior's own rule.
    """

    inverse_temperature: Setting
    feel_good: Setting
    clip: Array | float | None
    automatic_clip: bool = eqx.field(static=True)
    smooth: float | None
    horizon: int | None = eqx.field(static=True)
    memory: Memory = eqx.field(static=True)
    epoch: Array | None = None
    smooth_clip: float | None = None
    coldness: Number | None = None

    @property
    def untempered(self) -> "Loss":
        """The loss of Bayes' rule at the estimated noise, without the feel-good term."""
        return replace(self, inverse_temperature=None, feel_good=0.0, coldness=BAYES)

    @property
    def length(self) -> Array | int:
        """T, or 1 if it is unknown."""
        if self.epoch is not None:
            return self.epoch
        return self.horizon or 1

    @property
    def literal(self) -> bool:
        """Whether both β and λ are given as numbers."""
        settings = self.inverse_temperature, self.feel_good
        return not any(isinstance(setting, Schedule | None) for setting in settings)

    @property
    def has_schedule(self) -> bool:
        """Whether β or λ is a function of the round."""
        return any(
            isinstance(each, Schedule) for each in (self.inverse_temperature, self.feel_good)
        )

    def after(self, rounds: Array) -> "Loss":
        """Replace any schedule by its value after so many rounds."""
        return replace(
            self,
            inverse_temperature=schedule.after(rounds, self.inverse_temperature),
            feel_good=schedule.after(rounds, self.feel_good),
        )

    def given_temperatures(self) -> tuple[Scalar, Scalar]:
        """β and λ, for a loss that is `literal`."""
        return jnp.asarray(self.inverse_temperature), jnp.asarray(self.feel_good)

    def temperatures(
        self, noise: Array, rounds: Array, coldness: ArrayLike = COLDNESS, rivals: ArrayLike = 2
    ) -> tuple[Scalar, Scalar]:
        """β and λ as given, or else coldness/σ̂² and σ̂·√(2/KT), where `noise` is σ̂².

        The rounds so far stand in for a T that is unknown or past. Each of K `rivals` for the best
        arm costs a regret of about λT/4, so more of them need a smaller λ.
        """
        beta = schedule.after(rounds, self.inverse_temperature)
        lambda_ = schedule.after(rounds, self.feel_good)
        if beta is None:
            beta = (coldness if self.coldness is None else self.coldness) / noise
        if lambda_ is None:
            horizon = jnp.maximum(rounds, self.length)
            lambda_ = jnp.sqrt(2 * noise / (rivals * horizon))
        return jnp.asarray(beta, float), jnp.asarray(lambda_, float)

    def of_likelihood(
        self, variance: Array, rounds: Array, rivals: Array, coldness: ArrayLike = 1.0
    ) -> tuple[Scalar, Scalar]:
        """β and λ for a log likelihood in place of the squared error: β = 1 is Bayes' rule.

        A Gaussian's is the squared error over 2σ², so an automatic λ is divided by that too.
        """
        if self.coldness is not None:
            coldness = self.coldness / BAYES
        by_rule = replace(self, coldness=None)
        beta, lambda_ = by_rule.temperatures(variance, rounds, coldness * variance, rivals.clip(2))
        return beta, lambda_ / (2 * variance) if self.feel_good is None else lambda_

    def clipped_at(self, largest_reward: Scalar) -> "Loss":
        """Set the clip to this, if it was left to the model.

        The feel-good term grows linearly in θ, so unclipped it would outweigh any prior with
        exponential or heavier tails.
        """
        return replace(self, clip=largest_reward) if self.automatic_clip else self

    def best(self, scores: Array, offer: Offer) -> Array:
        """A round's feel-good term, from scores whose last axis is that of the offer's arms."""
        available = jnp.where(jnp.broadcast_to(offer.mask, scores.shape), scores, -jnp.inf)
        return clipped(offer.maximum(available, self.smooth, -1), self.clip, self.smooth_clip)


def clipped(best: Array, clip: Number | None, width: Number | None) -> Array:
    """min(best, clip), or with a width τ its smooth form clip − τ·softplus((clip − best)/τ)."""
    if clip is None:
        return best
    if width is None:
        return jnp.minimum(best, clip)
    return -width * jnp.logaddexp(-best / width, -clip / width)


def slope_of_clipped(best: Array, clip: Number | None, width: Number | None) -> Array:
    """The derivative of `clipped` in `best`."""
    if clip is None:
        return jnp.ones_like(best)
    if width is None:
        return (best < clip).astype(best.dtype)
    return jax.nn.sigmoid((clip - best) / width)

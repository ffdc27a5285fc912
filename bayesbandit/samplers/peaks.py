"""The modes of any target, as the points at which climbs of its own density end.

Each climb starts at an arm's optimistic point: as far up the slope of that arm's score as the
feel-good term could pay for. The arms of the first offer start from z = 0. Those of each later
offer start from the highest peak so far, so that optimism in several tasks can add up.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from bayesbandit.core.protocols import Scalar, Scores
from bayesbandit.posterior.target import Position, Promises, Target
from bayesbandit.samplers.mixture import NEAR, Mixture

_PEAKS = 32  # the most that are kept, and the most arms of the first offer that are tried
_LATER_ARMS = 3  # the most that are tried of each later offer
_PROBES = 32  # points at which to judge which arms are promising
_DISTANCES = np.append(0, np.geomspace(1, 1024, 41))  # of an optimistic point, in deviations
_MOST_STEPS = 24  # of a climb
_LEAST_GAIN = 0.1  # nats; a climb ends when its next step promises less
_SUFFICIENT = 0.25  # the share of that promise that a step must keep, or it may have left its mode
# The passes over the past that a round pays for, if there are several modes and if there is one.
_PASSES_IF_SEVERAL, _PASSES_IF_ONE = 8, 1


class Peaks(NamedTuple):
    """The highest points that were found.

    Attributes:
        raw: Each in the model's own coordinates, which outlast the whitening.
        log_densities: The log density at each when it was found; −∞ for one not in use.
        due: The number of rounds at which to look for modes again.
    """

    raw: Float[Array, "modes blocks size"]
    log_densities: Float[Array, " modes"]
    due: Int[Array, ""]

    @classmethod
    def none(cls, target: Target) -> Self:
        unused = jnp.full(_PEAKS, -jnp.inf, float)
        return cls(jnp.zeros((_PEAKS, *target.shape)), unused, due=jnp.ones((), int))

    @classmethod
    def find(cls, target: Target, patience: Array | int = 1) -> Self:
        """Search, and wait with the next search until the rounds have paid for this one."""
        z, log_densities, passes = _search(target)
        peaks = cls(jax.vmap(target.whitening.raw)(z), log_densities, target.rounds)
        wait = patience * passes // jnp.where(peaks.several, _PASSES_IF_SEVERAL, _PASSES_IF_ONE)
        return peaks._replace(due=target.rounds + jnp.maximum(wait, 1))

    @property
    def several(self) -> Bool[Array, ""]:
        """Whether there is more than one."""
        return jnp.isfinite(self.log_densities).sum() > 1

    def are_exact(self, target: Target) -> Bool[Array, ""]:
        """Nothing is known of the posterior's shape about a peak."""
        return jnp.array(False)

    def mixture(self, target: Target) -> Mixture:
        return Mixture.broad(*self.tops(target))

    def tops(self, target: Target) -> tuple[Array, Float[Array, " modes"]]:
        """Each mode's z, and the log density there."""
        return jax.vmap(target.whitening.whiten)(self.raw), self.log_densities


def _search(target: Target) -> tuple[Array, Float[Array, " modes"], Int[Array, ""]]:
    """The peaks in whitened coordinates, their log densities, and about how many passes it took."""
    promises = target.promises()
    origin = jnp.zeros(target.shape)
    offers, arms = _candidates(promises, origin)
    # A climb from the origin itself comes first.
    offers, arms = np.append(0, offers), jnp.append(0, arms)
    is_first = np.arange(len(offers)) == 0
    opens_offer = np.diff(offers, prepend=0) > 0

    def try_arm(carry: Any, candidate: Any) -> tuple[Any, None]:
        peaks, heights, base, passes = carry
        offer, arm, is_first, opens_offer = candidate
        base = jnp.where(opens_offer, peaks[heights.argmax()], base)

        def to_peaks(z: Position) -> Float[Array, " modes"]:
            squares = ((peaks - z[None]) ** 2).reshape(_PEAKS, -1).sum(1)
            return jnp.where(heights > -jnp.inf, jnp.sqrt(squares), jnp.inf)

        is_tried = ~is_first & (offer < promises.distinct)
        optimistic = partial(_optimistic_point, partial(promises.at, offer), arm, base)
        start, leads = jax.lax.cond(is_tried, optimistic, lambda: (origin, is_first))
        z, height, steps = _climb(target, start, lambda z: leads & (to_peaks(z).min() > NEAR))

        # It takes the place of a peak nearby, or else of the lowest, if it is higher.
        distances = to_peaks(z)
        slot = jnp.where(distances.min() > NEAR, heights, distances).argmin()
        slot = jnp.where(height > heights[slot], slot, _PEAKS)
        peaks = peaks.at[slot].set(z, mode="drop")
        heights = heights.at[slot].set(height, mode="drop")
        return (peaks, heights, base, passes + is_tried + steps), None

    empty = jnp.zeros((_PEAKS, *origin.shape)), jnp.full(_PEAKS, -jnp.inf, float)
    candidates = offers, arms, is_first, opens_offer
    start = *empty, origin, jnp.zeros((), int)
    (peaks, heights, _, passes), _ = jax.lax.scan(try_arm, start, candidates)
    return peaks, heights, passes


def _candidates(promises: Promises, origin: Position) -> tuple[np.ndarray, Array]:
    """The offer and the arm of each climb. Of too many arms, those with the highest modes.

    A promise that is linear in z gives its mode a log mass of its mean plus half its variance.
    """
    counts = [min(promises.arms, most) for most in [_PEAKS] + [_LATER_ARMS] * (promises.offers - 1)]
    offers = np.repeat(np.arange(promises.offers), counts)
    places = np.concatenate([np.arange(count) for count in counts])
    if promises.arms <= _LATER_ARMS:
        return offers, jnp.asarray(places)
    probes = jnp.asarray(np.random.default_rng(0).normal(size=(_PROBES, *origin.shape)))

    def ranked(offer: Int[Array, ""]) -> Int[Array, " arms"]:
        values = jax.vmap(partial(promises.at, offer))(probes)
        return jnp.argsort(-values.mean(0) - values.var(0) / 2)  # NaN comes last

    return offers, jax.lax.map(ranked, jnp.arange(promises.offers))[offers, places]


def _optimistic_point(
    promises: Callable[[Position], Scores], arm: Int[Array, ""], base: Position
) -> tuple[Position, Bool[Array, ""]]:
    """The point, and whether the arm is the best there, without which it has no mode.

    A distance costs r²/2 under a Gaussian. If that keeps the arm from the lead, the point is the
    nearest at which the lead would pay for Cauchy's tails, since the prior may have those.
    """
    slope = jax.grad(lambda z: promises(z)[arm])(base)
    direction = jnp.nan_to_num(slope / jnp.linalg.norm(slope))
    distances = jnp.asarray(_DISTANCES)
    along = jax.vmap(lambda distance: promises(base + distance * direction))(distances)
    own = along[:, arm]
    leads = jnp.isfinite(own) & (own >= along.max(1))
    if_gaussian = jnp.where(jnp.isfinite(own) & (own - own[0] >= distances**2 / 2), own, -jnp.inf)
    if_cauchy = leads & (own - along[0].max() > 2 * jnp.log1p(distances))
    place = jnp.where(leads[if_gaussian.argmax()], if_gaussian.argmax(), if_cauchy.argmax())
    return base + distances[place] * direction, leads[place]


class _Climb(NamedTuple):
    z: Position
    potential: Scalar
    gradient: Position
    rate: Scalar
    steps: Int[Array, ""]


def _climb(
    target: Target, start: Position, is_new: Callable[[Position], Bool[Array, ""]]
) -> tuple[Position, Scalar, Int[Array, ""]]:
    """Gradient steps while the position `is_new`. Gives their end, its log density, their number.

    A step's length comes from the curvature along the last one (Barzilai and Borwein), and is cut
    if it gains too little (Armijo). The first has no length and finds the potential at the start,
    so that the potential is compiled once.
    """

    def promised(climb: _Climb) -> Scalar:
        return climb.rate * (climb.gradient**2).sum()

    def goes_on(climb: _Climb) -> Bool[Array, ""]:
        may_gain = (climb.steps == 0) | (promised(climb) > _LEAST_GAIN)
        return may_gain & (climb.steps < _MOST_STEPS) & is_new(climb.z)

    def step(old: _Climb) -> _Climb:
        z = old.z - old.rate * old.gradient
        potential, gradient = jax.value_and_grad(target.potential)(z)
        curvature = jnp.vdot(old.gradient, old.gradient - gradient) / promised(old)
        rate = jnp.where(old.steps == 0, 1, 1 / jnp.fmax(curvature, 0.25 / old.rate))
        gains = jnp.isfinite(potential) & (old.potential - potential >= _SUFFICIENT * promised(old))
        taken = _Climb(z, potential, gradient, rate, old.steps + 1)
        cut = old._replace(rate=old.rate / 4, steps=old.steps + 1)
        return jax.tree.map(partial(jnp.where, gains), taken, cut)

    unknown = _Climb(
        start, jnp.array(jnp.inf), jnp.zeros_like(start), jnp.ones(()), jnp.zeros((), int)
    )
    end = jax.lax.while_loop(goes_on, step, unknown)
    return end.z, -end.potential, end.steps

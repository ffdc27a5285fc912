"""Where the chains of `posterior()` start.

Chains that share a mode agree even when none of them can leave it, so they start in several.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from bayesbandit.posterior.target import Position
from bayesbandit.samplers.modes import Modes

Positions = Float[Array, "count blocks size"]

_SPREAD = 2.0  # starts lie this many times wider than the posterior
_NEGLIGIBLE = 7.0  # a mode this many nats below the highest gets no chain


def dispersed(modes: Modes, target: Any, normals: Positions) -> Positions:
    """A point for each of these normal draws, around modes that lie far apart."""
    return _far_apart(modes, target, len(normals)) + _SPREAD * normals


def _far_apart(modes: Modes, target: Any, count: int) -> Positions:
    """The highest mode, and then each time the mode that is farthest from those taken."""
    centres, heights = modes.tops(target)
    heights = jnp.nan_to_num(heights, nan=-jnp.inf)

    def take_one(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Position]:
        mode, to_nearest_taken = carry
        to_this_one = ((centres - centres[mode][None]) ** 2).sum((1, 2))
        to_nearest_taken = jnp.fmin(to_nearest_taken, to_this_one)
        return (to_nearest_taken.argmax(), to_nearest_taken), centres[mode]

    # A negative distance keeps a mode from ever being the farthest.
    distances = jnp.where(heights > heights.max() - _NEGLIGIBLE, jnp.inf, -1.0)
    _, taken = jax.lax.scan(take_one, (heights.argmax(), distances), length=count)
    return taken

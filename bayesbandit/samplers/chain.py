"""The state of a Markov chain, and the signs that it has gone wrong."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from bayesbandit.core.protocols import Info, Scalar
from bayesbandit.posterior.target import Position, Target
from bayesbandit.samplers.kernel_state import Kept
from bayesbandit.samplers.modes import Modes

CATCH_UP = 50  # the most transitions that a chain makes at once, for rounds that it has missed
MOST_IDLE = 100  # a chain has stalled after so many transitions in a row without a move
MOST_IDLE_AT_START = 25  # or after so many, if it has never moved
# The least move and the farthest position, in posterior standard deviations.
LEAST_MOVE = 1e-7
FARTHEST = 1e9
KEEP_A_CLIP = "without a clip the feel-good term can outweigh the prior, so check that there is one"


class Move(NamedTuple):
    """Where a transition has led, the potential there if it is known, and what happened."""

    z: Position
    potential: Any
    info: Info
    kept: Kept | None = None


class Chain(NamedTuple):
    """What is carried between rounds. No potential or gradient is, so none can go stale.

    Attributes:
        z: The position, in whitened coordinates.
        raw: The same in the model's own coordinates, if it is those that stay as the target moves.
        step_size: The step size for the next transition.
        transitions: How many it has made.
        idle: How many in a row have not moved it.
        rounds: How many rounds its last target had seen.
        modes: Where it may jump to, or None.
        kept: The kernel's own state, if it has any.
    """

    z: Position
    raw: Position | None
    step_size: Scalar
    transitions: Int[Array, ""]
    idle: Int[Array, ""]
    rounds: Int[Array, ""]
    modes: Modes | None
    kept: Kept | None = None

    @classmethod
    def at(cls, z: Position, step_size: Scalar) -> Self:
        zero = jnp.zeros((), int)
        return cls(z, None, step_size, transitions=zero, idle=zero, rounds=zero, modes=None)

    @property
    def cache_fields(self) -> tuple[str, ...]:
        """Without these it looks for modes again, restarts its kernel, and catches up."""
        return "idle", "rounds", "modes", "kept"

    @property
    def stalled(self) -> Bool[Array, ""]:
        never_moved = self.idle == self.transitions
        return self.idle >= jnp.where(never_moved, MOST_IDLE_AT_START, MOST_IDLE)

    @property
    def diverged(self) -> Bool[Array, ""]:
        return has_diverged(self.z)


def has_diverged(z: Position) -> Bool[Array, ""]:
    return ~(jnp.abs(z) < FARTHEST).all()


class ByChain(NamedTuple):
    """What a file holds of several chains. Each array has a first axis over them."""

    z: Any
    raw: Any
    step_size: Any
    transitions: Any


def rescued(z: Position, target: Target, key: PRNGKeyArray) -> Position:
    """A fresh start, if new data has left z where the posterior has no mass, as in a funnel's neck.

    Among draws from a posterior, potentials differ by about √size. A gap of many times that is no
    matter of chance.
    """
    fresh = jax.random.normal(key, z.shape)
    old_potential, fresh_potential = jax.vmap(target.potential)(jnp.stack([z, fresh]))
    plausible = old_potential < fresh_potential + 10 + 4 * z.size**0.5
    return jnp.where(jnp.isfinite(fresh_potential) & ~plausible, fresh, z)

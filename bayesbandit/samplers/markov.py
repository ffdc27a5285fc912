"""The driver of Markov chains: a local move, a jump between modes, and the step size.

A lone chain's round goes `advance` → `transition` → `move`. Several chains are driven by
`population.py`.
"""

import abc
import math
from typing import Any, ClassVar, Protocol

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.draws import ModeSearch
from bayesbandit.core.protocols import Info, Scalar
from bayesbandit.posterior.target import Position, Target
from bayesbandit.samplers import jump as jumps
from bayesbandit.samplers.base import Draw, Sampler
from bayesbandit.samplers.chain import (
    CATCH_UP,
    FARTHEST,
    KEEP_A_CLIP,
    LEAST_MOVE,
    Chain,
    Move,
    rescued,
)
from bayesbandit.samplers.modes import Modes, find_modes, no_modes, renew_if_due
from bayesbandit.samplers.starts import dispersed

_LEAST_GAIN = 0.02  # of adaptation, which never stops online
_UNADJUSTED_STEP = 0.6  # where there is no acceptance to go by, and the step size stays
_IDLE_BY_CHANCE = 8  # more transitions than this without a move speed adaptation up


class Shaped(Protocol):
    """A target, or a part of one that a kernel moves alone."""

    @property
    def shape(self) -> tuple[int, ...]: ...


class Markov(Sampler):
    """A local move, then perhaps a jump between modes. A subclass gives the move.

    Attributes:
        acceptance: The rate of acceptance that adaptation aims for.
    """

    acceptance: ClassVar[float] = 0.8

    step_size: float | None
    jump: bool = eqx.field(static=True)
    chains: int = eqx.field(static=True)

    def __init__(self, *, step_size: float | None, jump: bool, chains: int = 1) -> None:
        self.step_size = checks.optional_number("step_size", step_size, above=0)
        self.jump = checks.flag("jump", jump)
        self.chains = checks.integer("chains", chains)

    @abc.abstractmethod
    def move(self, chain: Chain, target: Target, key: PRNGKeyArray) -> Move:
        """The local move. Its info holds "acceptance", which is NaN if it makes no test."""

    def move_all(
        self, chains: Chain, target: Target, modes: Modes | None, key: PRNGKeyArray
    ) -> tuple[Move, Modes | None]:
        """The local moves of a population's chains, and its modes, which they may renew."""
        keys = jax.random.split(jax.random.fold_in(key, 1), self.chains)
        return jax.vmap(self.move, (0, None, 0))(chains, target, keys), modes

    @property
    def adapts(self) -> bool:
        """Whether the step size is adapted to the rate of acceptance."""
        return self.step_size is None and self.adjusted

    @property
    def mode_search(self) -> ModeSearch:
        return ModeSearch.JUMPS if self.jump else ModeSearch.STARTS

    @property
    def longest_step(self) -> float:
        """On N(0, I) a leapfrog step of √2 forgets its start, and longer ones overshoot."""
        return math.sqrt(2)

    def first_step_size(self, target: Shaped) -> float:
        """Where the step size starts if it is left out."""
        if not self.adjusted:
            return _UNADJUSTED_STEP
        return min(math.sqrt(2) * math.prod(target.shape) ** -0.25, self.longest_step)

    def starting_step_size(self, target: Shaped) -> Scalar:
        step_size = self.first_step_size(target) if self.step_size is None else self.step_size
        return jnp.asarray(step_size, float)

    def carries_raw(self, target: Target) -> bool:
        """A Gaussian's whitening moves with each reward, and takes a chain that keeps z along."""
        return not target.gaussian

    def chain_at(self, z: Position, target: Shaped, key: PRNGKeyArray) -> Chain:
        """A chain that has made no move yet."""
        return Chain.at(z, self.starting_step_size(target))

    def init(self, target: Target, key: PRNGKeyArray) -> Chain:
        z = jax.random.normal(key, target.shape)
        modes = no_modes(target) if self.jump else None
        chain = self.chain_at(z, target, jax.random.fold_in(key, 1))._replace(modes=modes)
        return chain._replace(raw=target.whitening.raw(z)) if self.carries_raw(target) else chain

    def resumed(
        self, chain: Chain, target: Target, key: PRNGKeyArray
    ) -> tuple[Chain, PRNGKeyArray]:
        """The chain in this target's coordinates, and the key that is left for its moves."""
        if chain.raw is not None:
            chain = chain._replace(z=target.whitening.whiten(chain.raw))
        if self.adjusted and not target.gaussian:
            key, rescue_key = jax.random.split(key)
            has_news = target.rounds != chain.rounds
            z = jnp.where(has_news, rescued(chain.z, target, rescue_key), chain.z)
            chain = chain._replace(z=z)
        return chain, key

    def paused(self, chain: Chain, target: Target) -> Chain:
        """The chain after its moves on this target, with what `resumed` will need."""
        raw = None if chain.raw is None else target.whitening.raw(chain.z)
        return chain._replace(rounds=target.rounds, raw=raw)

    def advance(self, chain: Chain, target: Target, key: PRNGKeyArray) -> tuple[Chain, Info]:
        """One transition for each reward that has come, and one if none has."""
        chain, key = self.resumed(chain, target, key)
        if chain.modes is not None:
            chain = chain._replace(modes=renew_if_due(chain.modes, target))
        no_move = {
            "acceptance": jnp.full((), jnp.nan),
            "step_size": chain.step_size,
            "jumped": jnp.zeros((), bool),
        }

        def transition(index: Array, carry: tuple[Chain, Info]) -> tuple[Chain, Info]:
            chain, _ = carry
            chain, info = self.transition(chain, target, jax.random.fold_in(key, index))
            return chain, {name: info[name].astype(no_move[name].dtype) for name in no_move}

        due = jnp.clip(target.rounds - chain.rounds, 1, CATCH_UP)
        chain, info = jax.lax.fori_loop(0, due, transition, (chain, no_move))
        return self.paused(chain, target), info

    def transition(
        self, chain: Chain, target: Target, key: PRNGKeyArray, adapting: Any = True
    ) -> tuple[Chain, Info]:
        """The local move, and the jump."""
        move_key, jump_key = jax.random.split(key)
        move = self.move(chain, target, move_key)
        move = jumps.attempt(chain.modes, target, move, jump_key)
        return self.record(chain, move, adapting)

    def record(self, chain: Chain, move: Move, adapting: Any) -> tuple[Chain, Info]:
        """The chain after a move, with its step size adapted, and the info on that move."""
        info = move.info | {"step_size": chain.step_size, "lp": -move.potential}
        idle = (jnp.abs(move.z - chain.z) < LEAST_MOVE).all()
        if self.adjusted:
            idle |= ~jnp.isfinite(move.potential)
        chain = chain._replace(
            z=move.z,
            transitions=chain.transitions + 1,
            idle=jnp.where(idle, chain.idle + 1, 0),
            kept=move.kept,
        )
        if not self.adapts:
            return chain, info
        adapting &= ~jnp.isnan(info["acceptance"])
        adapted = self._adapted_step_size(chain, info["acceptance"])
        return chain._replace(step_size=jnp.where(adapting, adapted, chain.step_size)), info

    def _adapted_step_size(self, chain: Chain, acceptance: Scalar) -> Scalar:
        """A Robbins–Monro step of its logarithm, towards the acceptance aimed for."""
        decaying_gain = 2 * (chain.transitions + 3.0) ** -0.6
        least_gain = _LEAST_GAIN * jnp.maximum(chain.idle - _IDLE_BY_CHANCE, 1)
        gain = jnp.maximum(decaying_gain, least_gain)
        excess = acceptance - self.acceptance
        step_size = chain.step_size * jnp.exp(gain * excess)
        return jnp.clip(step_size, 1 / FARTHEST, self.longest_step)

    def healthy(self, chain: Chain) -> Bool[Array, ""]:
        return ~(chain.stalled | chain.diverged)

    def fault(self, chain: Chain) -> Exception:
        what = "has diverged"
        if chain.stalled:
            what = f"has stalled: it has not moved in {chain.idle} steps"
        if self.step_size is not None:
            advice = "give another step_size, or leave it out"
        elif self.adapts:
            advice = f"check the model's density; {KEEP_A_CLIP}"
        else:
            advice = f"give it a step_size below {float(chain.step_size):.2g}"
        return checks.SamplerError(f"the chain of {self!r} {what}; {advice}")

    def first_states(self, target: Target, keys: PRNGKeyArray) -> Any:
        """The chains start far apart."""
        modes = find_modes(target)
        starts = dispersed(
            modes,
            target,
            jax.random.normal(jax.random.fold_in(keys[0], 1), (len(keys), *target.shape)),
        )

        def start(own: tuple[Position, PRNGKeyArray]) -> Chain:
            z, key = own
            return self.chain_at(z, target, key)._replace(modes=modes if self.jump else None)

        return jax.lax.map(start, (starts, keys))

    def next_draw(
        self, chain: Chain, target: Target, key: PRNGKeyArray, adapting: Array
    ) -> tuple[Chain, Draw]:
        chain, info = self.transition(chain, target, key, adapting)
        return chain, (chain.z, info)

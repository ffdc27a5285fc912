"""Samplers for the low-rank prior, which sweep over B and W.

Without the feel-good term, B given W is Gaussian, and so is W given B.
"""

import abc
from functools import partial
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from bayesbandit.core import compiled
from bayesbandit.core.checks import SamplerError
from bayesbandit.core.draws import ModeSearch
from bayesbandit.core.protocols import Info, Scalar
from bayesbandit.posterior.target import Position
from bayesbandit.priors.lowrank.factors import Factors, LowRankPosterior
from bayesbandit.priors.lowrank.jumps import jump_factors
from bayesbandit.samplers import LMC, Kernel, Sampler
from bayesbandit.samplers.base import Draw
from bayesbandit.samplers.chain import CATCH_UP, KEEP_A_CLIP, Chain
from bayesbandit.samplers.lmc import Schedule, descend

ALGORITHM_4 = Schedule(steps=100, renew=10)
# Best arms are found again once in so many rounds that a round pays for this many sets.
_SETS_PER_ROUND = 256
# The jumps cost about five such rounds. With few sets, where modes matter most, that is little.
_MOST_RENEWALS_PER_JUMP, _FEW_SETS = 4, 8
_JUMPS_KEY = 2**31  # folded into a sweep's key, and beyond any that the sweep splits off


class FactorChain(NamedTuple):
    """The position, how many rounds its last target had seen, and what else a sweep carries."""

    z: Factors
    rounds: Int[Array, ""]
    carry: Any

    @property
    def cache_fields(self) -> tuple[str, ...]:
        """Without these it catches up on the rounds, and finds the rest again as it does."""
        return "rounds", "carry"


class Sweeps(Sampler):
    """Drives a sweep over B and W, which a subclass gives.

    Attributes:
        reports: The names in a sweep's info that are reported in play.
    """

    reports: ClassVar[tuple[str, ...]] = ()

    @abc.abstractmethod
    def sweep(
        self, chain: FactorChain, target: LowRankPosterior, key: PRNGKeyArray, adapting: Any
    ) -> tuple[FactorChain, Info]:
        """Move both factors once."""

    @property
    @abc.abstractmethod
    def jump(self) -> bool:
        """Whether it jumps between modes."""

    @property
    def mode_search(self) -> ModeSearch:
        return ModeSearch.JUMPS if self.jump else ModeSearch.OFF

    def jumps_now(self, chain: FactorChain, target: LowRankPosterior) -> Bool[Array, ""] | bool:
        """Whether the jumps follow this sweep. That must not depend on the position."""
        return True

    def transition(
        self, chain: FactorChain, target: LowRankPosterior, key: PRNGKeyArray, adapting: Any
    ) -> tuple[FactorChain, Info]:
        """A sweep, and any jumps. The info gains "jumped"."""
        chain, info = self.sweep(chain, target, key, adapting)
        factors, jumped = stay = chain.z, jnp.zeros((), bool)
        if self.jump:
            is_due = self.jumps_now(chain, target) & (target.tilt * target.sets.rounds != 0)
            jumps = partial(jump_factors, chain.z, target, jax.random.fold_in(key, _JUMPS_KEY))
            factors, jumped = compiled.rarely(is_due, jumps, lambda: stay)
        return chain._replace(z=factors), info | {"jumped": jumped}

    def advance(
        self, chain: FactorChain, target: LowRankPosterior, key: PRNGKeyArray
    ) -> tuple[FactorChain, Info]:
        """One sweep for each reward that has come, and one if none has."""

        def sweep(index: Array, carry: tuple[FactorChain, Info]) -> tuple[FactorChain, Info]:
            chain, _ = carry
            chain, info = self.transition(chain, target, jax.random.fold_in(key, index), True)
            return chain, {name: info[name] for name in blank}

        due = jnp.clip(target.sets.rounds - chain.rounds, 1, CATCH_UP)
        blank = dict.fromkeys(self.reports, jnp.zeros(())) | {"jumped": jnp.zeros((), bool)}
        chain, info = jax.lax.fori_loop(0, due, sweep, (chain, blank))
        return chain._replace(rounds=target.sets.rounds), info

    def healthy(self, chain: FactorChain) -> Bool[Array, ""]:
        return jnp.isfinite(chain.z.basis).all() & jnp.isfinite(chain.z.weights).all()

    def fault(self, chain: FactorChain) -> Exception:
        return SamplerError(f"the low-rank chain has diverged; {KEEP_A_CLIP}")

    def first_state(self, target: LowRankPosterior, key: PRNGKeyArray) -> Any:
        return self.init(target, key)

    def next_draw(
        self, chain: FactorChain, target: LowRankPosterior, key: PRNGKeyArray, adapting: Array
    ) -> tuple[FactorChain, Draw]:
        chain, info = self.transition(chain, target, key, adapting)
        return chain, (chain.z, info | {"lp": -target.potential(chain.z)})


class LinearisedGibbs(Sweeps):
    """The default in play: Gaussian draws of B and of W. It carries the past rounds' best arms.

    The feel-good term is linearised at a recent position. That is exact for λ = 0, and otherwise
    an approximation.

    Attributes:
        steps: The draws of each factor in a sweep.
    """

    adjusted = False

    steps: int = eqx.field(static=True, default=1)

    @property
    def jump(self) -> bool:
        return True

    def jumps_now(self, chain: FactorChain, target: LowRankPosterior) -> Bool[Array, ""]:
        every = jnp.minimum(1 + target.sets.filled // _FEW_SETS, _MOST_RENEWALS_PER_JUMP)
        return _is_due(chain, target, every)

    def init(self, target: LowRankPosterior, key: PRNGKeyArray) -> FactorChain:
        no_best_arms = jnp.zeros_like(target.moment)
        return FactorChain(target.prior_draw(key), jnp.zeros((), int), no_best_arms)

    def sweep(
        self, chain: FactorChain, target: LowRankPosterior, key: PRNGKeyArray, adapting: Any
    ) -> tuple[FactorChain, Info]:
        is_due = _is_due(chain, target, every=1)
        best_arms = jax.lax.cond(is_due, lambda: target.best_arms(chain.z), lambda: chain.carry)
        factors = chain.z
        names = Factors._fields * self.steps
        for name, draw_key in zip(names, jax.random.split(key, len(names)), strict=True):
            given = target.conditional(name, factors, best_arms)
            draw = given.value(jax.random.normal(draw_key, given.shape))
            factors = factors.with_factor(name, draw)
        return chain._replace(z=factors, carry=best_arms), {}


def _is_due(chain: FactorChain, target: LowRankPosterior, every: Array | int) -> Bool[Array, ""]:
    """Whether the rounds have paid for `every` passes, or the chain is out of step with them."""
    sets = target.sets
    on_schedule = sets.rounds % (every * (1 + sets.filled // _SETS_PER_ROUND)) == 0
    return on_schedule | (sets.rounds != chain.rounds + 1)


class KernelGibbs(Sweeps):
    """A kernel's steps on B and then on W, each whitened by its Gaussian conditional.

    It carries a `Chain` for each factor, for its step size and kernel state.
    """

    reports = ("acceptance", "step_size")

    kernel: Kernel

    @property
    def adjusted(self) -> bool:  # type: ignore[override]
        return self.kernel.adjusted

    @property
    def jump(self) -> bool:
        return self.kernel.jump

    def init(self, target: LowRankPosterior, key: PRNGKeyArray) -> FactorChain:
        factors = target.prior_draw(key)
        chains = []
        keys = jax.random.split(jax.random.fold_in(key, 1))
        for name, own_key in zip(Factors._fields, keys, strict=True):
            given = target.conditional(name, factors)
            chains.append(self.kernel.chain_at(given.shift, given, own_key))
        return FactorChain(factors, jnp.zeros((), int), chains)

    def sweep(
        self, chain: FactorChain, target: LowRankPosterior, key: PRNGKeyArray, adapting: Any
    ) -> tuple[FactorChain, Info]:
        basis_chain, weights_chain = chain.carry
        basis_key, weights_key = jax.random.split(key)
        factors, basis_chain, of_basis = self._move(
            "basis", chain.z, basis_chain, target, basis_key, adapting
        )
        factors, weights_chain, of_weights = self._move(
            "weights", factors, weights_chain, target, weights_key, adapting
        )
        info = {name: (of_basis[name] + of_weights[name]) / 2 for name in self.reports}
        info["diverging"] = of_basis["diverging"] | of_weights["diverging"]
        return chain._replace(z=factors, carry=[basis_chain, weights_chain]), info

    def healthy(self, chain: FactorChain) -> Bool[Array, ""]:
        basis_chain, weights_chain = chain.carry
        both_move = self.kernel.healthy(basis_chain) & self.kernel.healthy(weights_chain)
        return super().healthy(chain) & both_move

    def fault(self, chain: FactorChain) -> Exception:
        return self.kernel.fault(max(chain.carry, key=lambda each: int(each.idle)))

    def _move(
        self,
        name: str,
        factors: Factors,
        chain: Chain,
        target: LowRankPosterior,
        key: PRNGKeyArray,
        adapting: Any,
    ) -> tuple[Factors, Chain, Info]:
        given = target.conditional(name, factors)

        def potential(z: Position) -> Scalar:
            theta = target.theta(factors.with_factor(name, given.value(z)))
            return (z**2).sum() / 2 - target.beyond_gaussian(theta)

        chain = chain._replace(z=given.whiten(getattr(factors, name)))
        move = self.kernel.run(potential, chain, key)
        chain, info = self.kernel.record(chain, move, adapting)
        return factors.with_factor(name, given.value(move.z)), chain, info


class FactorLMC(Sweeps):
    """Algorithm 4 of the feel-good paper: Langevin on B and W together, on the schedule of `LMC`.

    Left out, the first step size is 1/(dim·rank).
    """

    adjusted = False
    reports = ("step_size",)

    settings: LMC

    @property
    def jump(self) -> bool:
        return self.settings.jump

    def fault(self, chain: FactorChain) -> Exception:
        return SamplerError(f"the chain of {self.settings!r} has diverged; give a lower step_size")

    def init(self, target: LowRankPosterior, key: PRNGKeyArray) -> FactorChain:
        """B starts orthonormal."""
        factors = target.prior_draw(key)
        rank = factors.basis.shape[-1]
        orthonormal, _ = jnp.linalg.qr(factors.basis.reshape(-1, rank))
        return FactorChain(factors.with_factor("basis", orthonormal), jnp.zeros((), int), None)

    def sweep(
        self, chain: FactorChain, target: LowRankPosterior, key: PRNGKeyArray, adapting: Any
    ) -> tuple[FactorChain, Info]:
        step_size = self.settings.step_size
        if step_size is None:
            step_size = 1 / chain.z.basis.size
        first_rate = step_size / target.inverse_temperature
        schedule = self.settings.schedule(ALGORITHM_4)
        factors = descend(chain.z, target.best_arms, target.gradient, first_rate, schedule, key)
        return chain._replace(z=factors), {"step_size": jnp.asarray(step_size, float)}

"""The driver that carries a chain from round to round, while its target changes under it.

A NumPyro kernel is built and initialised afresh for every target. Only the position and the step size
pass from one to the next, so no kernel can hold a potential, a gradient or data that has gone stale.
"""

import abc
import math
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray
from numpyro.infer.mcmc import MCMCKernel

from bayesbandit.core import checks
from bayesbandit.core.component import Component
from bayesbandit.core.protocols import Facts
from bayesbandit.core.target import Position, Potential, Target
from bayesbandit.samplers import jump as jumps
from bayesbandit.samplers.jump import Modes

CATCH_UP = 50  # the most extra transitions that a chain makes for rounds that it has missed
_LEAST_GAIN = 0.02  # the target never stops moving, so neither does adaptation


class Chain(NamedTuple):
    """What is carried between rounds.

    Attributes:
        z: The position, in whitened coordinates: it moves along with the posterior.
        step_size: The step size for the next transition.
        transitions: How many it has made.
        rounds: How many rounds its last target had seen.
        modes: Where it may jump to, or None.
    """

    z: Position
    step_size: Float[Array, ""]
    transitions: Int[Array, ""]
    rounds: Int[Array, ""]
    modes: Modes | None


class Sampler(Component):
    """A NumPyro kernel, and how to run it.

    Args:
        steps: The kernel's steps for each round, and for each draw of `posterior()`.
        step_size: In posterior standard deviations. Left out, it is adapted.
        jump: Whether to try a jump between modes after those steps.
    """

    acceptance: ClassVar[float] = 0.8  # the rate that adaptation aims for
    # On N(0, I) one leapfrog step of √2 forgets its start. Longer ones overshoot, however often accepted.
    longest_step: ClassVar[float] = math.sqrt(2)

    steps: int = eqx.field(static=True)
    step_size: float | None
    jump: bool = eqx.field(static=True)

    def __init__(self, *, steps: int = 1, step_size: float | None = None, jump: bool = False) -> None:
        self.steps = checks.integer("steps", steps)
        self.step_size = checks.optional_number("step_size", step_size, above=0)
        self.jump = checks.one_of("value for jump", jump, (False, True))

    @abc.abstractmethod
    def kernel(self, potential: Potential, step_size: Float[Array, ""], key: PRNGKeyArray) -> MCMCKernel:
        """The NumPyro kernel for this potential."""

    def offline(self) -> "Sampler":
        """The sampler that `posterior()` runs in place of this one."""
        return self

    def init(self, target: Target, key: PRNGKeyArray) -> Chain:
        guess = self.longest_step * math.prod(target.shape) ** -0.25
        step_size = jnp.asarray(guess if self.step_size is None else self.step_size, float)
        zero, modes = jnp.zeros((), int), Modes.none(target) if self.jump else None
        return Chain(jax.random.normal(key, target.shape), step_size, zero, zero, modes)

    def move(self, chain: Chain, target: Target, key: PRNGKeyArray) -> tuple[Position, Float[Array, ""], Facts]:
        """The kernel's steps. Returns the new position, the potential there, and what happened."""
        return self.run_kernel(chain, target.potential, key)

    def run_kernel(self, chain: Chain, potential: Potential, key: PRNGKeyArray) -> tuple[Position, Array, Facts]:
        kernel_key, state_key = jax.random.split(key)
        kernel = self.kernel(potential, chain.step_size, kernel_key)

        def step(state: Any, _: None) -> tuple[Any, Facts]:
            state = kernel.sample(state, (), {})
            return state, {"acceptance": state.accept_prob, "diverging": state.diverging, "n_steps": state.num_steps}

        state, steps = jax.lax.scan(step, kernel.init(state_key, 0, chain.z, (), {}), length=self.steps)
        facts = {
            "acceptance": steps["acceptance"].mean(),
            "diverging": steps["diverging"].any(),
            "n_steps": steps["n_steps"].sum(),
            "energy": state.energy,
        }
        return state.z, state.potential_energy, facts

    def transition(self, chain: Chain, target: Target, key: PRNGKeyArray) -> tuple[Chain, Facts]:
        """One transition that leaves the target invariant."""
        move_key, jump_key = jax.random.split(key)
        z, potential, facts = self.move(chain, target, move_key)
        jumped = jnp.zeros((), bool)
        if chain.modes is not None:
            z, potential, jumped = jumps.attempt(chain.modes, target, z, potential, jump_key)
        facts |= {"step_size": chain.step_size, "jumped": jumped, "lp": -potential}
        return chain._replace(z=z, transitions=chain.transitions + 1), facts

    def adapt(self, chain: Chain, facts: Facts) -> Chain:
        """A Robbins–Monro step of the log step size, towards the acceptance rate aimed for."""
        if self.step_size is not None:
            return chain
        gain = jnp.maximum(2 * (chain.transitions + 3.0) ** -0.6, _LEAST_GAIN)
        step_size = chain.step_size * jnp.exp(gain * (jnp.nan_to_num(facts["acceptance"]) - self.acceptance))
        return chain._replace(step_size=jnp.minimum(step_size, self.longest_step))

    def advance(self, chain: Chain, target: Target, key: PRNGKeyArray) -> tuple[Chain, Facts]:
        """Follow the target to this round: one transition, or more if many rewards have come at once."""
        if chain.modes is not None:
            chain = chain._replace(modes=jumps.renew_if_due(chain.modes, target))
        rounds = target.optimism.sets.rounds

        def step(index: Int[Array, ""], carry: tuple[Chain, Facts]) -> tuple[Chain, Facts]:
            chain, facts = self.transition(carry[0], target, jax.random.fold_in(key, index))
            return self.adapt(chain, facts), {name: facts[name].astype(old.dtype) for name, old in carry[1].items()}

        facts = {"acceptance": jnp.zeros(()), "step_size": jnp.zeros(()), "jumped": jnp.zeros((), bool)}
        chain, facts = jax.lax.fori_loop(0, jnp.clip(rounds - chain.rounds, 1, CATCH_UP), step, (chain, facts))
        return chain._replace(rounds=rounds), facts

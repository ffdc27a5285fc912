"""Algorithm 3 of the feel-good paper, to the letter."""

from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.optimism import Theta
from bayesbandit.core.protocols import Facts
from bayesbandit.core.target import Position, Target
from bayesbandit.samplers.driver import Chain, Markov


class LMC(Markov):
    """Unadjusted Langevin on θ itself, from last round's θ. With U the potential, step s = 1, 2, … of a round is

        θ ← θ − (η/β)·∇U(θ) + √(2η/β)·N(0, I),    η = step_size/s

    Args:
        steps: The steps in a round.
        step_size: The first step's η. Left out, 1/dim, which suits features of length 1.
        renew: The best arms of past rounds are found again in the first `renew` steps and in every `renew`-th.
        jump: Whether to try a jump between modes after the steps, which the paper does not.
    """

    adjusted: ClassVar[bool] = False

    renew: int = eqx.field(static=True)

    def __init__(
        self, *, steps: int = 200, step_size: float | None = None, renew: int = 14, jump: bool = False
    ) -> None:
        super().__init__(steps=steps, step_size=step_size, jump=jump)
        self.renew = checks.integer("renew", renew)

    def first_step_size(self, target: Target) -> float:
        return 1 / target.optimism.sets.latest.features.shape[-1]

    def carries_raw(self, target: Target) -> bool:
        return True

    def move(self, chain: Chain, target: Target, key: PRNGKeyArray) -> tuple[Position, Array, Facts]:
        whitening = target.whitening

        def step(carry: tuple[Position, Theta], inputs: tuple[Array, Position]) -> tuple[tuple[Position, Theta], None]:
            (raw, stale), (s, noise) = carry, inputs
            best_arms = jax.lax.cond(
                (s <= self.renew) | (s % self.renew == 0),
                lambda: target.optimism.value_and_gradient(target.theta(whitening.whiten(raw)))[1],
                lambda: stale,
            )
            frozen = target._replace(optimism=lambda theta: jnp.vdot(best_arms, theta))
            gradient = jax.grad(lambda raw: frozen.potential(whitening.whiten(raw)))(raw)
            rate = chain.step_size / (s * target.inverse_temperature)
            return (raw - rate * gradient + jnp.sqrt(2 * rate) * noise, best_arms), None

        start = whitening.raw(chain.z), jnp.zeros_like(target.theta(chain.z))
        inputs = jnp.arange(1, self.steps + 1), jax.random.normal(key, (self.steps, *target.shape))
        z = whitening.whiten(jax.lax.scan(step, start, inputs)[0][0])
        return z, target.potential(z), {"acceptance": jnp.ones(()), "n_steps": jnp.asarray(self.steps)}

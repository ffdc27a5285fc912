"""Stochastic-gradient Langevin dynamics, for models too large for a pass over the past."""

from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.posterior.target import Position, Target
from bayesbandit.samplers.chain import Chain, Move
from bayesbandit.samplers.markov import Markov, Shaped

_STEP_SIZE = 0.3
BATCH = 64
_MEMORY = 0.99  # the share of the mean squared gradient that a step keeps


def check_batch(batch: int, target: Shaped) -> None:
    """Refuse a size of minibatch that was given for a target that has no minibatches."""
    has_minibatches = isinstance(target, Target) and type(target).estimate != Target.estimate
    if batch != BATCH and not has_minibatches:
        raise checks.InputError("only a bb.regression has minibatches; leave batch out")


class SGLD(Markov):
    """Langevin steps on minibatches, with each coordinate's step scaled by its recent gradients.

    With g an estimate of ∇U(z), and v a running mean of g²:

        z ← z − ε²·G·g/2 + ε·√G·N(0, I),    G = 1/(1 + √v)

    It is biased: it makes no Metropolis test, and the minibatches add noise, more of it as the
    past grows. Only a `bb.regression` has minibatches; any other target gives its whole gradient.

    Source: Li, Chen, Carlson and Carin, "Preconditioned Stochastic Gradient Langevin Dynamics for
    Deep Neural Networks".

    Args:
        steps: The steps for each round, and for each draw of `posterior()`.
        step_size: ε. Left out, 0.3.
        batch: The past rounds in a minibatch.
        chains: As in `Kernel`.

    Examples:
        >>> import bayesbandit as bb
        >>> bb.FGTS(model=bb.recipes.network, sampler=bb.samplers.SGLD(batch=128)).sampler
        SGLD(batch=128)
    """

    adjusted: ClassVar[bool] = False

    steps: int = eqx.field(static=True)
    batch: int = eqx.field(static=True)

    def __init__(
        self,
        *,
        steps: int = 8,
        step_size: float | None = None,
        batch: int = BATCH,
        chains: int = 1,
    ) -> None:
        super().__init__(step_size=step_size, jump=False, chains=chains)
        self.steps = checks.integer("steps", steps)
        self.batch = checks.integer("batch", batch)

    def first_step_size(self, target: Shaped) -> float:
        return _STEP_SIZE

    def chain_at(self, z: Position, target: Shaped, key: PRNGKeyArray) -> Chain:
        check_batch(self.batch, target)
        return super().chain_at(z, target, key)._replace(kept=[jnp.zeros_like(z)])

    def move(self, chain: Chain, target: Target, key: PRNGKeyArray) -> Move:
        def step(
            carry: tuple[Position, Position], key: PRNGKeyArray
        ) -> tuple[tuple[Position, Position], Position]:
            z, mean_square = carry
            batch_key, noise_key = jax.random.split(key)
            potential, gradient = jax.value_and_grad(target.estimate)(z, batch_key, self.batch)
            mean_square = _MEMORY * mean_square + (1 - _MEMORY) * gradient**2
            variance = chain.step_size**2 / (1 + jnp.sqrt(mean_square))
            noise = jax.random.normal(noise_key, z.shape, jnp.float32)
            z = z - variance * gradient / 2 + jnp.sqrt(variance) * noise
            return (z, mean_square), potential

        assert chain.kept is not None
        start = chain.z, jnp.asarray(chain.kept[0])
        (z, mean_square), potentials = jax.lax.scan(step, start, jax.random.split(key, self.steps))
        info = {"acceptance": jnp.full((), jnp.nan), "n_steps": jnp.asarray(self.steps)}
        return Move(z, potentials[-1], info, kept=[mean_square])

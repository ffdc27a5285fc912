"""The default sampler."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core.protocols import Facts
from bayesbandit.core.target import Position, Target, TiltedGaussian
from bayesbandit.samplers.base import Sampler
from bayesbandit.samplers.driver import Chain
from bayesbandit.samplers.hmc import HMC
from bayesbandit.samplers.jump import Mixture
from bayesbandit.samplers.mala import MALA
from bayesbandit.samplers.nuts import NUTS


class Auto(MALA):
    """A MALA step and a mode jump each round, for one pass over the past.

    NumPyro's kernel runs on the jump's mixture of Gaussians, which needs no past arm sets. A second Metropolis
    test then holds its move to the exact posterior (Christen and Fox, "Markov chain Monte Carlo Using an
    Approximation"). That test needs two values and no gradient, and both come from one pass.
    """

    def __init__(self, *, steps: int = 1) -> None:
        super().__init__(steps=steps, step_size=None, precondition=True, jump=True)

    def move(self, chain: Chain, target: Target, key: PRNGKeyArray) -> tuple[Position, Array, Facts]:
        assert chain.modes is not None
        assert isinstance(target, TiltedGaussian)
        kernel_key, test_key = jax.random.split(key)
        mixture = Mixture.of(chain.modes, target)
        proposal, _, facts = self.run(mixture.potential, chain.z, chain.step_size, kernel_key)
        both = jnp.stack([chain.z, proposal])
        potentials = target.potentials(both)
        before, after = potentials - jax.vmap(mixture.potential)(both)
        chance = jnp.minimum(jnp.exp(before - after), 1)
        kept = (jax.random.uniform(test_key) < chance).astype(int)
        return both[kept], potentials[kept], facts | {"acceptance": facts["acceptance"] * chance}

    def stand_in(self, *, gaussian: bool, online: bool) -> Sampler:
        """What "auto" means elsewhere: longer paths for a user's model, and for `posterior()`. All of them jump."""
        if gaussian:
            return self if online else HMC(steps=self.steps, jump=True)
        return (
            HMC(leapfrogs=6, steps=self.steps, jump=True)
            if online
            else NUTS(steps=self.steps, step_size=None, precondition=True, jump=True)
        )

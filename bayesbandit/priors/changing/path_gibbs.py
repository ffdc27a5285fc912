"""The sampler of `posterior()` on a whole path."""

from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core.checks import InputError
from bayesbandit.core.protocols import Scalar
from bayesbandit.priors.changing.paths import ChoiceAndTheta, GivenChoice, WholePath
from bayesbandit.samplers import NUTS, Auto, Kernel
from bayesbandit.samplers.auto import SamplerChoice
from bayesbandit.samplers.base import BatchSampler, Draw
from bayesbandit.samplers.chain import Chain, Move


class PathGibbs(BatchSampler):
    """Metropolis steps of the discrete choice, between a kernel's steps of z.

    z is whitened under every choice, so the choice can change while z stays. It makes no jumps.
    """

    kernel: Kernel

    @classmethod
    def for_choice(cls, choice: SamplerChoice) -> Self:
        if isinstance(choice, Auto):
            nuts = NUTS(steps=choice.steps, step_size=None, precondition=True, jump=False, chains=1)
            return cls(nuts)
        if not isinstance(choice, Kernel) or not choice.precondition:
            raise InputError(
                f"{choice!r} cannot sample the whole path; use a preconditioned kernel, such as "
                "'nuts'"
            )
        return cls(choice)

    @property
    def adjusted(self) -> bool:  # type: ignore[override]
        return self.kernel.adjusted

    def first_state(self, target: WholePath, key: PRNGKeyArray) -> tuple[GivenChoice, Chain]:
        z_key, choice_key, chain_key = jax.random.split(key, 3)
        z = 2 * jax.random.normal(z_key, target.shape)  # twice as wide as the posterior
        choice = target.prior.first_choice(len(z), choice_key)
        return target.given(choice), self.kernel.chain_at(z, target, chain_key)

    def next_draw(
        self,
        state: tuple[GivenChoice, Chain],
        target: WholePath,
        key: PRNGKeyArray,
        adapting: Array,
    ) -> tuple[Any, Draw]:
        given, chain = state
        kernel_key, choice_key = jax.random.split(key)
        move = self.kernel.run(partial(target.potential, given), chain, kernel_key)
        given, move = _choose_again(target, given, move, choice_key)
        chain, info = self.kernel.record(chain, move, adapting)
        return (given, chain), (ChoiceAndTheta(given.choice, target.path(given, chain.z)[-1]), info)


def _choose_again(
    target: WholePath, given: GivenChoice, move: Move, key: PRNGKeyArray
) -> tuple[GivenChoice, Move]:
    """Metropolis steps of the choice at the end of a move; more of them for a longer path."""

    def step(current: tuple[GivenChoice, Scalar], keys: PRNGKeyArray) -> tuple[Any, None]:
        given, potential = current
        proposal_key, test_key = keys
        proposal = target.given(target.prior.propose(given.choice, proposal_key))
        proposed_potential = target.potential(proposal, move.z)
        accept = jnp.log(jax.random.uniform(test_key)) < potential - proposed_potential
        proposed = proposal, proposed_potential
        return jax.tree.map(partial(jnp.where, accept), proposed, current), None

    steps = 4 + len(move.z) // 8
    keys = jax.random.split(key, (steps, 2))
    (given, potential), _ = jax.lax.scan(step, (given, move.potential), keys)
    return given, move._replace(potential=potential)

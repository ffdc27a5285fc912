"""The No-U-Turn sampler."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import numpyro.infer
from jaxtyping import Array, PRNGKeyArray
from numpyro.infer.mcmc import MCMCKernel

from bayesbandit.core.protocols import Info, Scalar
from bayesbandit.posterior.target import Position, Potential, Target
from bayesbandit.samplers.base import BatchSampler, Draw
from bayesbandit.samplers.kernel import Kernel
from bayesbandit.samplers.long_runs import run_chains

_DEEPEST = 8  # a whitened target needs about three doublings
_SHORTEST_ADAPTATION = 70  # draws; with its doubles, 280 of the usual warm-up of 300


class NUTS(Kernel):
    """NumPyro's NUTS: `HMC` whose path doubles, at most 8 times, until it turns back.

    With z⁻ and z⁺ the path's ends and p⁻ and p⁺ their momenta, it has turned back once

        (z⁺ − z⁻)·p⁻ < 0  or  (z⁺ − z⁻)·p⁺ < 0

    Source: Hoffman and Gelman, "The No-U-Turn Sampler: Adaptively Setting Path Lengths in
    Hamiltonian Monte Carlo". The arguments are those of `Kernel`.

    Examples:
        >>> import bayesbandit as bb
        >>> policy = bb.FGTS(sampler=bb.samplers.NUTS())
        >>> env = bb.envs.MultiArmed([0.1, 0.9])
        >>> arms = bb.simulate(env, policy, rounds=200).data["arm"]
        >>> bool(arms.mean() > 0.7)  # mostly the better arm
        True
    """

    acceptance: ClassVar[float] = 0.9
    keeps_state: ClassVar[bool] = False

    def kernel(self, potential: Potential, step_size: Scalar, key: PRNGKeyArray) -> MCMCKernel:
        return numpyro.infer.NUTS(
            potential_fn=potential,
            step_size=step_size,
            max_tree_depth=_DEEPEST,
            adapt_step_size=False,
            adapt_mass_matrix=False,
        )


class AdaptiveNUTS(BatchSampler):
    """NumPyro's NUTS with its own warm-up, which learns the step size and each coordinate's scale.

    It serves `posterior()` where a target is too large to be whitened.

    Attributes:
        steps: The transitions for each draw.
        adaptation: The draws of the warm-up in which it learns.
    """

    steps: int = eqx.field(static=True, default=1)
    adaptation: int = eqx.field(static=True, default=0)

    def sample(
        self, target: Target, key: PRNGKeyArray, chains: int, draws: int, warmup: int
    ) -> tuple[Position, Info]:
        """NumPyro compiles its schedule in, so warm-ups of like length adapt for equally long."""
        doublings = (warmup // _SHORTEST_ADAPTATION).bit_length() - 1
        adaptation = warmup if doublings < 0 else _SHORTEST_ADAPTATION << doublings
        return run_chains(AdaptiveNUTS(self.steps, adaptation), target, key, chains, draws, warmup)

    def first_state(self, target: Target, key: PRNGKeyArray) -> Any:
        z_key, chain_key = jax.random.split(key)
        return self._started(target, jax.random.normal(z_key, target.shape), chain_key)[1]

    def next_draw(
        self, state: Any, target: Target, key: PRNGKeyArray, adapting: Array
    ) -> tuple[Any, Draw]:
        """The state holds its own key, and counts the warm-up."""
        kernel, _ = self._started(target, state.z, key)
        state = jax.lax.fori_loop(0, self.steps, lambda _, s: kernel.sample(s, (), {}), state)
        info = {
            "lp": -state.potential_energy,
            "energy": state.energy,
            "diverging": state.diverging,
            "acceptance": state.accept_prob,
            "step_size": state.adapt_state.step_size,
            "n_steps": state.num_steps,
        }
        return state, (state.z, info)

    def _started(self, target: Target, z: Position, key: PRNGKeyArray) -> tuple[MCMCKernel, Any]:
        """A NumPyro kernel can step only after its `init`."""
        kernel = numpyro.infer.NUTS(potential_fn=target.potential, max_tree_depth=_DEEPEST)
        return kernel, kernel.init(key, self.adaptation * self.steps, z, (), {})

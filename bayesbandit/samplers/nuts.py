"""The No-U-Turn sampler."""

import numpyro.infer
from jaxtyping import Array, Float, PRNGKeyArray
from numpyro.infer.mcmc import MCMCKernel

from bayesbandit.core.target import Potential
from bayesbandit.samplers.driver import Sampler

_DEEPEST = 8  # a whitened target needs about three doublings


class NUTS(Sampler):
    """NumPyro's NUTS."""

    def kernel(self, potential: Potential, step_size: Float[Array, ""], key: PRNGKeyArray) -> MCMCKernel:
        return numpyro.infer.NUTS(
            potential_fn=potential,
            step_size=step_size,
            max_tree_depth=_DEEPEST,
            adapt_step_size=False,
            adapt_mass_matrix=False,
        )

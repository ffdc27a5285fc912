"""Several long chains on one fixed target, for `posterior()`."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from bayesbandit.core.protocols import Facts
from bayesbandit.core.target import Position, Target
from bayesbandit.samplers.driver import Chain, Sampler
from bayesbandit.samplers.jump import Mixture, find_modes

_SPREAD = 2.0  # starts lie this many times wider than the posterior
_NEGLIGIBLE = 7.0  # a mode this many nats below the heaviest gets no chain


@partial(jax.jit, static_argnames=("chains", "draws", "warmup"))
def run_chains(
    sampler: Sampler, target: Target, key: PRNGKeyArray, *, chains: int, draws: int, warmup: int
) -> tuple[Float[Array, "chains draws ..."], Facts]:
    """Positions and facts by chain and draw. The step size adapts during the warm-up, and then stays."""
    modes = find_modes(target)

    def run(start: tuple[Array, PRNGKeyArray]) -> tuple[Position, Facts]:
        centre, key = start
        init_key, steps_key = jax.random.split(key)
        chain = sampler.init(target, init_key)
        chain = chain._replace(
            z=centre.reshape(target.shape) + _SPREAD * chain.z, modes=None if chain.modes is None else modes
        )

        def step(chain: Chain, key: PRNGKeyArray) -> tuple[Chain, tuple[Position, Facts]]:
            chain, facts = sampler.transition(chain, target, key)
            step_size = jnp.where(chain.transitions <= warmup, sampler.adapt(chain, facts).step_size, chain.step_size)
            return chain._replace(step_size=step_size), (chain.z, facts)

        _, trace = jax.lax.scan(step, chain, jax.random.split(steps_key, warmup + draws))
        return jax.tree.map(lambda values: values[warmup:], trace)

    return jax.lax.map(run, (_dispersed(Mixture.of(modes, target), chains), jax.random.split(key, chains)))


def _dispersed(mixture: Mixture, count: int) -> Float[Array, "count size"]:
    """The heaviest mode, and then each time the one farthest from those taken.

    Chains that all start in one mode agree with each other even when none of them can leave it.
    """
    distances, heaviest = mixture.squared_distances(), mixture.log_weights.argmax()
    matters = mixture.log_weights > mixture.log_weights[heaviest] - _NEGLIGIBLE

    def take(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        mode, nearest = carry
        nearest = jnp.minimum(nearest, distances[mode])
        return (nearest.argmax(), nearest), mixture.centres[mode]

    return jax.lax.scan(take, (heaviest, jnp.where(matters, jnp.inf, -1.0)), length=count)[1]

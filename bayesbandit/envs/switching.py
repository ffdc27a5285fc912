"""θ jumps at random times."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.envs.moving import Moving
from bayesbandit.envs.synthetic import instance_key, unit_vectors


class Switching(Moving):
    """In `switches` rounds, drawn uniformly, θ is replaced by a new unit vector. The rest is as in `Linear`."""

    switches: int = eqx.field(static=True)

    def __init__(
        self,
        *,
        dim: int,
        arms: int,
        noise: float,
        switches: int,
        misspecification: float = 0.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(dim, arms, noise, misspecification, seed)
        self.switches = checks.integer("switches", switches, least=0)

    def init(self, key: PRNGKeyArray, rounds: int) -> tuple[Array, Array]:
        if self.switches >= rounds:
            raise checks.InputError(f"{self.switches} switches do not fit in {rounds} rounds")
        times_key, thetas_key = jax.random.split(instance_key(key, self.seed))
        times = jnp.sort(1 + jax.random.permutation(times_key, rounds - 1)[: self.switches])
        return times, unit_vectors(thetas_key, self.switches + 1, self.dim)

    def thetas(self, truth: tuple[Array, Array], times: Array) -> Array:
        return truth[1][(times[:, None] >= truth[0][None]).sum(1)]

"""θ jumps at random times."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.lengths import Length
from bayesbandit.core.seeds import instance_key
from bayesbandit.envs.moving import MovingWorld
from bayesbandit.envs.synthetic import unit_vectors


class Segments(NamedTuple):
    """The rounds in which θ changes, in order, and θ before, between and after them."""

    switch_times: Int[Array, " switches"]
    thetas: Float[Array, "switches+1 dim"]


class Switching(MovingWorld):
    """θ is a random unit vector, which is replaced by a new one in S rounds drawn uniformly.

    Round t offers new unit vectors a, which pay

        r = a·θₜ + Uniform(−ζ, ζ) + noise·N(0, 1),    where θₜ ≠ θₜ₋₁ in just S rounds

    The setting is Section 3.2.2 (Assumption 3.4) of "The Power of Feel-Good Thompson Sampling: A
    Unified Framework for Linear Bandits". The paper has no experiment in it, so the way in which
    the switches are drawn is the library's own. The arms are those of `Linear`.

    Args:
        dim: The number of features.
        arms: The number of arms in a round.
        noise: The standard deviation of a reward about its mean.
        switches: S, which must be less than the rounds of a run.
        misspecification: ζ.
        clicks: Makes rewards Bernoulli, with the mean above as their log odds. They have no
            `noise`.
        seed: Fixes one path of θ for all runs. None draws a new one for each.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.Switching(dim=4, arms=3, noise=0.1, switches=2, seed=0)
        >>> truth = env.instance(rounds=6)
        >>> truth["theta"].shape
        (6, 4)
        >>> int(truth["switches"])
        2
    """

    switches: int = eqx.field(static=True)

    def __init__(
        self,
        *,
        dim: int,
        arms: int,
        noise: float | None = None,
        switches: int,
        misspecification: float = 0.0,
        clicks: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(dim, arms, noise, clicks, misspecification, seed)
        self.switches = checks.integer("switches", switches, least=0)

    def require_length(self, rounds: int) -> None:
        require_room_for(self.switches, rounds)

    def init(self, key: PRNGKeyArray, rounds: int | Length) -> Segments:
        length = Length.of(rounds)
        times_key, thetas_key = jax.random.split(instance_key(key, self.seed))
        # Round 0 has no θ before it to differ from.
        later_rounds = 1 + _shuffled(times_key, length.rounds - 1, length.capacity)
        switch_times = jnp.sort(later_rounds[: self.switches])
        thetas = unit_vectors(thetas_key, self.switches + 1, self.dim)
        return Segments(switch_times, thetas)

    def thetas(self, truth: Segments, times: Int[Array, " rounds"]) -> Float[Array, "rounds dim"]:
        switches_so_far = (times[:, None] >= truth.switch_times[None]).sum(1)
        return truth.thetas[switches_so_far]


def require_room_for(switches: int, rounds: int) -> None:
    if switches >= rounds:
        raise InputError(f"{switches} switches do not fit in {rounds} rounds")


def _shuffled(key: PRNGKeyArray, count: Array, capacity: int) -> Int[Array, " capacity"]:
    """`jax.random.permutation(key, count)` for a traced count, and after it the other numbers."""
    numbers, most = jnp.arange(capacity), jnp.iinfo(jnp.uint32).max

    def sort(_: int, last: tuple[PRNGKeyArray, Array]) -> tuple[PRNGKeyArray, Array]:
        key, own_key = jax.random.split(last[0])
        ranks = jnp.where(
            numbers < count, jax.random.bits(own_key, (capacity,), jnp.uint32), jnp.uint32(most)
        )
        return key, jax.lax.sort_key_val(ranks, last[1])[1]

    # So many sorts by random ranks make it unlikely that two numbers tie in all of them.
    sorts = jnp.ceil(3 * jnp.log(jnp.maximum(count, 1)) / jnp.log(float(most))).astype(int)
    return jax.lax.fori_loop(0, sorts, sort, (key, numbers))[1]

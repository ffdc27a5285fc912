"""Algorithm 3 of the feel-good paper, to the letter."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.protocols import Scalar, Theta
from bayesbandit.linear import ridge
from bayesbandit.posterior.target import LinearTarget, Position, Target
from bayesbandit.samplers.chain import Chain, Move
from bayesbandit.samplers.markov import Markov, Shaped


class Schedule(NamedTuple):
    """The steps of a round, and how often the best arms of past rounds are found again."""

    steps: int
    renew: int


ALGORITHM_3 = Schedule(steps=200, renew=14)


class LMC(Markov):
    """The paper's sampler: unadjusted Langevin on θ itself, from last round's θ.

    With U the potential, step s = 1, 2, … of a round is

        θ ← θ − (η/β)·∇U(θ) + √(2η/β)·N(0, I),    η = step_size/s

    It is Algorithm 2 under `Drifting`, and Algorithm 4 under `LowRank`. Where scores are not a·θ,
    every step finds the best arms, and the narrowest coordinate's variance takes the place of 1/β.

    Source: "The Power of Feel-Good Thompson Sampling", Appendix B.1, Algorithm 3.

    Args:
        steps: The steps in a round. Left out, the paper's: 200, or 100 under `LowRank`.
        step_size: The first step's η. Left out, 1/dim, which suits features of length 1.
        renew: The best arms of past rounds are found again in the first `renew` steps and in every
            `renew`-th. Left out, 14, or 10 under `LowRank`.
        jump: Whether to try a jump between modes after the steps, which the paper does not.
        chains: As in `Kernel`.

    Examples:
        >>> import bayesbandit as bb
        >>> sampler = bb.samplers.LMC(steps=50, step_size=0.02)
        >>> policy = bb.FGTS(sampler=sampler, inverse_temperature=50, feel_good=0.05)
        >>> env = bb.envs.Linear(dim=2, arms=3, noise=0.1)
        >>> regret = bb.simulate(env, policy, rounds=200).data["regret"]
        >>> bool(regret.mean() < 0.1)
        True
    """

    adjusted: ClassVar[bool] = False

    steps: int | None = eqx.field(static=True)
    renew: int | None = eqx.field(static=True)

    def __init__(
        self,
        *,
        steps: int | None = None,
        step_size: float | None = None,
        renew: int | None = None,
        jump: bool = False,
        chains: int = 1,
    ) -> None:
        super().__init__(step_size=step_size, jump=jump, chains=chains)
        self.steps = checks.optional_integer("steps", steps)
        self.renew = checks.optional_integer("renew", renew)

    def schedule(self, papers: Schedule = ALGORITHM_3) -> Schedule:
        """The paper's schedule, but for what the user has given."""
        return Schedule(self.steps or papers.steps, self.renew or papers.renew)

    def first_step_size(self, target: Shaped) -> float:
        if isinstance(target, LinearTarget):
            return 1 / target.optimism.sets.dim
        return 1 / math.prod(target.shape)

    def carries_raw(self, target: Target) -> bool:
        return True

    def chain_at(self, z: Position, target: Shaped, key: PRNGKeyArray) -> Chain:
        if self.renew not in (None, 1) and not isinstance(target, LinearTarget):
            raise checks.InputError("this model finds its best arms in every step; leave renew out")
        return super().chain_at(z, target, key)

    def move(self, chain: Chain, target: Target, key: PRNGKeyArray) -> Move:
        if isinstance(target, LinearTarget) and target.gaussian:
            raw = self._on_gaussian(chain, target, key)
        elif isinstance(target, LinearTarget):
            raw = self._on_theta(chain, target, key)
        else:
            raw = self._on_any(chain, target, key)
        z = target.whitening.whiten(raw)
        info = {"acceptance": jnp.full((), jnp.nan), "n_steps": jnp.asarray(self.schedule().steps)}
        return Move(z, target.potential(z), info)

    def _on_gaussian(self, chain: Chain, target: LinearTarget, key: PRNGKeyArray) -> Any:
        """A step is one product with the precision, where autodiff would make four."""
        whitening = target.whitening
        precision = whitening.inverse.mT @ whitening.inverse
        best_arms = jax.grad(lambda raw: target.optimism(target.theta(whitening.whiten(raw))))

        def gradient(raw: Position, best: Position) -> Position:
            return ridge.times(precision, raw - whitening.centre) - target.tilt * best

        rate = chain.step_size / target.inverse_temperature
        return descend(whitening.raw(chain.z), best_arms, gradient, rate, self.schedule(), key)

    def _on_theta(self, chain: Chain, target: LinearTarget, key: PRNGKeyArray) -> Any:
        whitening = target.whitening

        def best_arms(raw: Position) -> Theta:
            _, gradient = target.optimism.value_and_gradient(target.theta(whitening.whiten(raw)))
            return gradient

        def potential(raw: Position, best: Theta) -> Scalar:
            linearised = target.with_optimism(lambda theta: jnp.vdot(best, theta))
            return linearised.potential(whitening.whiten(raw))

        rate = chain.step_size / target.inverse_temperature
        return descend(
            whitening.raw(chain.z), best_arms, jax.grad(potential), rate, self.schedule(), key
        )

    def _on_any(self, chain: Chain, target: Target, key: PRNGKeyArray) -> Any:
        whitening = target.whitening

        def potential(raw: Position, _: Array) -> Scalar:
            return target.potential(whitening.whiten(raw))

        rate = chain.step_size * whitening.narrowest**2
        start = whitening.raw(chain.z)
        return descend(start, jnp.zeros_like, jax.grad(potential), rate, self.schedule(), key)


def descend(
    start: Any,
    best_arms: Callable[[Any], Array],
    gradient: Callable[[Any, Array], Any],
    first_rate: Scalar,
    schedule: Schedule,
    key: PRNGKeyArray,
) -> Any:
    """One round's Langevin steps on any pytree.

    Args:
        start: The position.
        best_arms: From a position to the sum of the past rounds' best arms there.
        gradient: That of the potential, at a position and for such a sum, which may be stale.
        first_rate: η/β in the first step.
        schedule: The number of steps, and when to renew the sum.
        key: For the noise.
    """
    flat_start, unflatten = ravel_pytree(start)

    def step(carry: tuple[Array, Array], inputs: tuple[Array, Array]) -> tuple[Any, None]:
        flat, stale_best = carry
        number, noise = inputs
        renewing = (number <= schedule.renew) | (number % schedule.renew == 0)
        best = jax.lax.cond(renewing, lambda: best_arms(unflatten(flat)), lambda: stale_best)
        slope, _ = ravel_pytree(gradient(unflatten(flat), best))
        rate = first_rate / number
        return (flat - rate * slope + jnp.sqrt(2 * rate) * noise, best), None

    numbers = jnp.arange(1, schedule.steps + 1)
    noises = jax.random.normal(key, (schedule.steps, flat_start.size))
    no_best = jnp.zeros_like(jax.eval_shape(best_arms, start))
    (flat_end, _), _ = jax.lax.scan(step, (flat_start, no_best), (numbers, noises))
    return unflatten(flat_end)

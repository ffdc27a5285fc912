"""Algorithm 2 of the feel-good paper: Langevin on the whole path of θ.

It is the slow reference for short horizons.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from bayesbandit.core.checks import InputError, SamplerError
from bayesbandit.core.protocols import Info, Offer, Scalar, Scores, Theta
from bayesbandit.posterior.loss import Loss
from bayesbandit.posterior.target import Sites
from bayesbandit.priors.changing.paths import Path, Record
from bayesbandit.priors.changing.walks import DriftingPaths
from bayesbandit.samplers import LMC, Sampler
from bayesbandit.samplers.base import Draw

_PAST_HORIZON = (
    "sampler='lmc' holds a θ for each round of the horizon, which is over; raise horizon"
)


class RandomWalk(NamedTuple):
    """The posterior with a θ for each round of the horizon. A position is the current θ."""

    prior: DriftingPaths
    centre: Float[Array, " dim"]
    record: Record
    rounds: Int[Array, ""]
    loss: Loss

    @property
    def within_horizon(self) -> Bool[Array, ""]:
        return self.rounds < len(self.record.arm)

    def potential(self, path: Path) -> Scalar:
        record = self.record
        beta, lambda_ = self.loss.given_temperatures()
        errors = record.reward - record.predictions(path)
        loss = jnp.vdot(record.weight, errors**2) - lambda_ * record.optimism(path, self.loss)
        start = (path[0] - self.centre[None]) / self.prior.scale[None]
        steps = jnp.diff(path, axis=0) / self.prior.steps[None]
        return beta * loss + ((start**2).sum() + (steps**2).sum()) / 2

    def stiffness(self) -> Scalar:
        """A bound on the potential's curvature."""
        beta, _ = self.loss.given_temperatures()
        longest_squared = (self.record.offer.features**2).sum(-1).max()
        of_prior = 4 / self.prior.steps.min() ** 2 + 1 / self.prior.scale.min() ** 2
        return of_prior + 2 * beta * longest_squared * jnp.max(self.record.weight, initial=1)

    def scores(self, theta: Theta, offer: Offer) -> Scores:
        return offer.scores(theta)

    def sites(self, theta: Theta) -> Sites:
        return {"theta": theta, "drift": jnp.linalg.norm(self.prior.steps)}


class PathChain(NamedTuple):
    """The current θ, and the path that it is a part of."""

    z: Theta
    path: Path
    within_horizon: Bool[Array, ""]

    @property
    def cache_fields(self) -> tuple[str, ...]:
        return "z", "within_horizon"


class PathLMC(Sampler):
    """Θ ← Θ − (η/β)·∇U(Θ) + √(2η/β)·N(0, I), from last round's Θ.

    The paper leaves η open. Here it is the same in every step: `step_size`, or else half of the
    most that is stable.
    """

    adjusted = False

    settings: LMC

    def init(self, target: RandomWalk, key: PRNGKeyArray) -> PathChain:
        shape = len(target.record.arm), *target.record.theta_shape
        deviations = target.prior.deviations(jnp.array(0), jax.random.normal(key, shape))
        path = target.centre[None, None] + deviations
        return PathChain(path[0], path, jnp.array(True))

    def advance(
        self, chain: PathChain, target: RandomWalk, key: PRNGKeyArray
    ) -> tuple[PathChain, Info]:
        beta, _ = target.loss.given_temperatures()
        step_size = self.settings.step_size
        rate = 1 / target.stiffness() if step_size is None else step_size / beta

        def step(path: Path, key: PRNGKeyArray) -> tuple[Path, None]:
            gradient = jax.grad(target.potential)(path)
            noise = jax.random.normal(key, path.shape)
            return path - rate * gradient + jnp.sqrt(2 * rate) * noise, None

        keys = jax.random.split(key, self.settings.schedule().steps)
        path, _ = jax.lax.scan(step, chain.path, keys)
        chain = PathChain(path[target.rounds], path, target.within_horizon)
        return chain, {"step_size": rate * beta}

    def healthy(self, chain: PathChain) -> Bool[Array, ""]:
        return chain.within_horizon & jnp.isfinite(chain.z).all()

    def fault(self, chain: PathChain) -> Exception:
        if not chain.within_horizon:
            return InputError(_PAST_HORIZON)
        return SamplerError("Langevin on the whole path has diverged; lower step_size")

    def check(self, target: RandomWalk) -> None:
        if not target.within_horizon:
            raise InputError(_PAST_HORIZON)

    def first_state(self, target: RandomWalk, key: PRNGKeyArray) -> PathChain:
        return self.init(target, key)

    def next_draw(
        self, chain: PathChain, target: RandomWalk, key: PRNGKeyArray, adapting: Array
    ) -> tuple[PathChain, Draw]:
        chain, info = self.advance(chain, target, key)
        return chain, (chain.z, info | {"lp": -target.potential(chain.path)})

"""A stage's feel-good posterior, in the forms that samplers take.

A stage is a bandit whose past arm sets are the states that it has visited. On a table the posterior
falls apart into one bandit for each state, with one arm set, and so has exact draws.
"""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import ndtri
from jaxtyping import Array, Float, Int, PRNGKeyArray
from numpyro.infer.util import potential_energy

from bayesbandit.core.protocols import Offer, Scalar, Scores
from bayesbandit.mdp.protocol import Features, Plan
from bayesbandit.mdp.stages import ByPair, Fit
from bayesbandit.model.targets import TiltedGaussian
from bayesbandit.posterior.arm_sets import ArmSets
from bayesbandit.posterior.optimism import Optimism
from bayesbandit.posterior.target import TRACING, Position, Promises, Sites, Target, Whitening

_PROPOSALS = 4  # for each state, in one turn of a loop


class Tilted(NamedTuple):
    """N(w; mean, SSᵀ) · exp(Σ tilt(s)·max φ(s, a)·w), for one stage.

    Attributes:
        gaussian: The mean and S.
        tilts: For each state, βλ times its visits.
    """

    gaussian: Fit
    tilts: Float[Array, " states"]

    def over_features(
        self, features: Features, episodes: Array, key: PRNGKeyArray
    ) -> TiltedGaussian:
        """The bandit's target. Its rounds are the episodes, and its β of ½ leaves S as it is."""
        total, rounds = self.tilts.sum(), episodes.clip(1)
        shares = self.tilts / jnp.where(total > 0, total, 1)
        sets = ArmSets.holding(features, rounds * shares, episodes, key)
        optimism = Optimism(sets, None, None, jnp.zeros(()), jnp.zeros(sets.dim), active=total > 0)
        mean, root = self.gaussian
        return TiltedGaussian(jnp.array(0.5), 2 * total / rounds, optimism, mean[None], root[None])

    def by_state(self, episodes: Array, key: PRNGKeyArray) -> TiltedGaussian:
        """For a table, a target for each state, stacked."""

        def of_state(means: Array, deviations: Array, tilt: Scalar) -> TiltedGaussian:
            own = Tilted(Fit(means, jnp.diag(deviations)), tilt[None])
            return own.over_features(jnp.eye(len(means))[None], episodes, key)

        return jax.vmap(of_state)(*self.gaussian, self.tilts)

    def exact_draw(self, key: PRNGKeyArray) -> ByPair:
        """For a table, what `TiltedGaussian.draw` gives in each state, by one short loop."""
        (means, deviations), tilts = self.gaussian, self.tilts[:, None]
        shifts, (states, actions) = tilts * deviations**2, means.shape
        chances = jax.nn.softmax(tilts * (means + shifts / 2)).cumsum(1)
        before = jnp.pad(chances[:, :-1], ((0, 0), (1, 0)))

        def propose(uniforms: Array) -> ByPair:
            """A draw from the mixture for each state, or NaN if it is rejected."""
            for_action, for_test = uniforms[:, :1], uniforms[:, 1:2]
            is_shifted = (before <= for_action) & (for_action < chances)
            q = means + is_shifted * shifts + deviations * ndtri(uniforms[:, 2:])
            ratio = jnp.exp(tilts * (q - q.max(1, keepdims=True))).sum(1, keepdims=True)
            return jnp.where((for_test * ratio > 1) & (tilts > 0), jnp.nan, q)

        def turn(carry: tuple[Array, ByPair]) -> tuple[Array, ByPair]:
            number, q = carry
            shape = _PROPOSALS, states, 2 + actions
            uniforms = jax.random.uniform(
                jax.random.fold_in(key, number), shape, jnp.float32, 1e-30
            )
            for proposal in jax.vmap(propose)(uniforms):
                q = jnp.where(jnp.isnan(q), proposal, q)
            return number + 1, q

        def lacks_a_draw(carry: tuple[Array, ByPair]) -> Array:
            return (jnp.isnan(carry[1]) & jnp.isfinite(means + shifts)).any()

        start = jnp.zeros((), int), jnp.full_like(means, jnp.nan)
        return jax.lax.while_loop(lacks_a_draw, turn, start)[1]


class AllStages(Target):
    """The posterior of all stages together, tilted by the first stage's values alone.

    Without the tilt, each stage's weights are Gaussian given the next's, and z is their noise.

    Attributes:
        plan: From z to the values of all stages.
        size: The number of weights in all.
        tilts: For each state, βλ times the episodes that began in it.
        episodes: Their number.
    """

    gaussian: ClassVar[bool] = True

    plan: Callable[[Position], Plan] = eqx.field(static=True)
    size: int = eqx.field(static=True)
    tilts: Float[Array, " states"]
    episodes: Int[Array, ""]

    @property
    def whitening(self) -> Whitening:
        return Whitening.diagonal(jnp.zeros((self.size, 1)), jnp.ones((self.size, 1)))

    @property
    def rounds(self) -> Int[Array, ""]:
        return self.episodes

    def model(self) -> None:
        """The posterior as a NumPyro model."""
        z = numpyro.sample("z", dist.Normal().expand(self.shape).to_event())
        numpyro.factor("feel_good", self._feel_good(jnp.asarray(z)))

    def potential(self, z: Position) -> Scalar:
        with TRACING:
            return potential_energy(self.model, (), {}, {"z": z})

    def redrawn(self, z: Position, key: PRNGKeyArray) -> Position:
        """A Metropolis step that proposes new noise for one stage, without gradients.

        Where an untried action takes the lead the potential falls off a cliff, and a leapfrog step
        over that is always rejected.
        """
        stage_key, noise_key, test_key = jax.random.split(key, 3)
        stages = len(jax.eval_shape(self.plan, z).q)
        by_stage = z.reshape(stages, -1)
        noise = jax.random.normal(noise_key, by_stage.shape[1:], z.dtype)
        stage = jax.random.randint(stage_key, (), 0, stages)
        proposal = by_stage.at[stage].set(noise).reshape(z.shape)
        old, new = jax.vmap(self._feel_good)(jnp.stack([z, proposal]))
        return jnp.where(jnp.log(jax.random.uniform(test_key)) < new - old, proposal, z)

    def _feel_good(self, z: Position) -> Scalar:
        return self.tilts @ self.plan(z).q[0].max(1)

    def promises(self) -> Promises:
        """The actions of the commonest first state."""
        actions = jax.eval_shape(self.plan, jnp.zeros(self.shape)).q.shape[-1]
        return Promises(lambda _, z: self.tilts.sum() * self.scores(z, None), 1, actions, 1)

    def scores(self, z: Position, offer: Offer | None) -> Scores:
        return self.plan(z).q[0, self.tilts.argmax()]

    def sites(self, z: Position) -> Sites:
        return {"q": self.plan(z).q}

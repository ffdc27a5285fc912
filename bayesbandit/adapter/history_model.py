"""The model that serves `FGTS(model=function)`, for a function of a `History`."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.adapter import base
from bayesbandit.adapter.base import NumPyroModel
from bayesbandit.adapter.history import History, cautious_noise
from bayesbandit.adapter.history_survey import ModelFunction, no_optimism, outline, survey
from bayesbandit.adapter.history_target import ModelTarget
from bayesbandit.adapter.latents import Latents, flat_prior_draw, runnable, trace_at
from bayesbandit.adapter.outcomes import outcomes_of
from bayesbandit.core.blocks import take
from bayesbandit.core.buffer import FirstRows
from bayesbandit.core.checks import InputError
from bayesbandit.core.component import function_and_keywords
from bayesbandit.core.growth import moved
from bayesbandit.core.observations import Correction, Observation, Rows
from bayesbandit.core.outcomes import Outcomes, SiteDraws
from bayesbandit.core.policy import Traits
from bayesbandit.core.predictor import Predictor, no_rewards
from bayesbandit.core.protocols import Problem, Scalar
from bayesbandit.linear import ridge
from bayesbandit.linear.ridge import Ridge
from bayesbandit.linear.statistics import take_block
from bayesbandit.model.base import gaussian_outcomes, in_range
from bayesbandit.posterior.arm_sets import ArmSets
from bayesbandit.posterior.loss import Loss
from bayesbandit.posterior.optimism import Optimism
from bayesbandit.posterior.target import Sites, Whitening

# Bayes' rule. A model's prior is not tempered with the likelihood, so a higher β would drown it.
COLDNESS = 0.5
_NOISE_DRAWS = 16
_NOISE_ROUNDS = 4  # the regression's noise estimate counts as this many rounds beside the model's
# The whitening is refitted when the regression's precision has grown by about this share.
_REFIT_GAIN = 0.1
_ROUNDS_TO_JUDGE = 30
_FAR_WORSE = 1.5  # than the rewards' mean, in squared error
_NO_EXPECTED_REWARD = (
    "this model's a·θ is not its expected reward, as with log odds or an intercept outside theta; "
    "a bb.regression states its own mean"
)


class ModelBelief(NamedTuple):
    """The past, and a Gaussian close to the posterior without its feel-good term.

    Attributes:
        latents: The model's latent sites.
        problem: The layout of θ.
        fit: A regression, which gives the model its sums and its units.
        sets: The past arm sets.
        rows: Every played round, if the model reads them.
        whitening: That Gaussian.
        gained: The growth of log det V since it was fitted.
        unexplained: The noise variance under it, as a share of the regression's, and at most 1.
    """

    latents: Latents
    problem: Problem
    fit: Ridge
    sets: ArmSets
    rows: FirstRows | None
    whitening: Whitening
    gained: Scalar
    unexplained: Scalar

    def moved_into(self, fresh: "ModelBelief") -> "ModelBelief":
        return self._replace(
            latents=fresh.latents,
            problem=fresh.problem,
            fit=moved(self.fit, fresh.fit),
            sets=moved(self.sets, fresh.sets),
            rows=moved(self.rows, fresh.rows),
            whitening=self.latents.moved(self.whitening, fresh.latents, fresh.whitening),
        )


class HistoryModel(NumPyroModel):
    """A NumPyro model of a `History`, which states both the prior and the likelihood."""

    function: ModelFunction = eqx.field(static=True)

    @property
    def traits(self) -> Traits:
        """The function may state its `reward_range` as an attribute."""
        function, _ = function_and_keywords(self.function)
        return Traits(Traits.of(function).reward_range)

    def init(self, problem: Problem, loss: Loss, key: PRNGKeyArray) -> ModelBelief:
        sets_key, prior_key = jax.random.split(key)
        fit = ridge.init(problem, ridge.automatic)
        rows = base.empty_rows(problem)
        sizes = Problem(arms=problem.blocks, dim=problem.dim, per_arm=problem.per_arm)
        reads_rows = survey(self.function, sizes).reads_rows

        history = History(*_numbers(fit, loss, 1.0), problem, fit, no_optimism, lambda: rows.rows)
        centre, scale = base.prior_scales(runnable(self.function, history), prior_key)
        return ModelBelief(
            latents=outline(self.function, sizes).latents,
            problem=sizes,
            fit=fit,
            sets=ArmSets.empty(problem, loss.memory, sets_key),
            rows=rows if reads_rows else None,
            whitening=Whitening.diagonal(centre[None], scale[None]),
            gained=jnp.zeros(()),
            unexplained=jnp.ones(()),
        )

    def update(self, belief: ModelBelief, loss: Loss, observation: Observation) -> ModelBelief:
        block, played, _, _ = observation.row
        whitened = played @ take_block(belief.fit.root, block)
        gained = belief.gained + jnp.log1p(jnp.sum(whitened**2))
        fit = ridge.update(belief.fit, ridge.automatic, observation)
        blocks, dim = fit.mean.shape
        was_rebuilt = fit.due != belief.fit.due
        due = was_rebuilt | (gained > _REFIT_GAIN * (dim + 1) * blocks**0.5)

        belief = belief._replace(
            fit=fit,
            sets=belief.sets.add(observation.offer),
            rows=belief.rows and base.with_row(belief.rows, observation),
            gained=jnp.where(due, 0, gained),
        )
        whitening, unexplained = jax.lax.cond(
            due, lambda: self._refit(belief, loss), lambda: (belief.whitening, belief.unexplained)
        )
        return belief._replace(whitening=whitening, unexplained=unexplained)

    def corrected(self, belief: ModelBelief, loss: Loss, correction: Correction) -> ModelBelief:
        """A row that is taken back becomes zeros, like the padding."""
        _, played, reward, weight = correction.new.row
        fields = {"played": weight * played, "rewards": weight * reward, "weights": weight}
        rows = belief.rows and belief.rows.revised(correction.age, **fields)
        return belief._replace(
            fit=ridge.corrected(belief.fit, ridge.automatic, correction), rows=rows
        )

    def refitted(self, belief: ModelBelief, loss: Loss) -> ModelBelief:
        whitening, unexplained = self._refit(belief, loss)
        return belief._replace(whitening=whitening, unexplained=unexplained)

    def _refit(self, belief: ModelBelief, loss: Loss) -> tuple[Whitening, Scalar]:
        """A step of variational EM: the Gaussian for this noise, and then the noise for that."""
        target = self.target(belief, loss).with_optimism(no_optimism)
        rounds = belief.sets.rounds
        fit_key, noise_key = jax.random.split(base.refit_key(belief.sets))
        whitening = base.refined(belief.whitening, target.raw_potential, rounds, fit_key)

        z = jax.random.normal(noise_key, (_NOISE_DRAWS, *target.shape))
        thetas = jax.vmap(dataclasses.replace(target, approximation=whitening).theta)(z)
        squared_error = jax.vmap(belief.fit.statistics.squared_error)(thetas).mean()
        in_noise_units = jnp.maximum(squared_error / cautious_noise(belief.fit), 0)
        unexplained = (in_noise_units + _NOISE_ROUNDS) / (rounds + _NOISE_ROUNDS)
        return whitening, jnp.fmin(unexplained, 1)

    def temperatures(self, belief: ModelBelief, loss: Loss) -> tuple[Scalar, Scalar]:
        beta, lambda_, _ = _numbers(belief.fit, loss, belief.unexplained)
        return beta, lambda_

    def predictor(
        self, belief: ModelBelief, loss: Loss, draws: int, key: PRNGKeyArray
    ) -> Predictor:
        sums = belief.fit.statistics
        if sums.rounds == 0:
            raise no_rewards()
        if survey(self.function, belief.problem).has_link:
            raise InputError(_NO_EXPECTED_REWARD)
        belief, loss = self.untempered(belief, loss)
        target = self.target(belief, loss)
        error = sums.squared_error(target.theta(jnp.zeros(target.shape)))
        plain_error = max(sums.squares - sums.total**2 / sums.rounds, belief.fit.residual)
        if sums.rounds >= _ROUNDS_TO_JUDGE and error > _FAR_WORSE * plain_error:
            raise InputError(_NO_EXPECTED_REWARD)
        return in_range(super().predictor(belief, loss, draws, key), sums)

    def raw_prior_draw(self, belief: ModelBelief, loss: Loss, key: PRNGKeyArray) -> Array:
        one_row = Rows.of(jnp.ones((1, belief.problem.dim)), jnp.zeros(1, int), jnp.ones(1))
        return flat_prior_draw(_Observing(self, belief, loss).model(one_row), key)[None]

    def outcomes(
        self, belief: ModelBelief, loss: Loss, posterior: SiteDraws, past: Rows
    ) -> Outcomes | None:
        """A model that reads no rows has only the squared error to learn from."""
        found = survey(self.function, belief.problem)
        if not found.reads_rows:
            return gaussian_outcomes(posterior, past)
        return (
            outcomes_of(_Observing(self, belief, loss), posterior, past)
            if found.rewards_site
            else None
        )

    def target(self, belief: ModelBelief, loss: Loss) -> ModelTarget:
        fit = belief.fit
        beta, lambda_, noise = _numbers(fit, loss, belief.unexplained)
        loss = loss.clipped_at(fit.statistics.largest)
        rows = None if belief.rows is None else belief.rows.rows
        if rows is not None and survey(self.function, belief.problem).masks_padding:
            rows = rows.padded_with_copies(fit.statistics.rounds)
        return ModelTarget(
            function=self.function,
            latents=belief.latents,
            problem=belief.problem,
            fit=fit,
            rows=rows,
            approximation=belief.whitening,
            inverse_temperature=beta,
            feel_good=lambda_,
            noise_variance=noise,
            optimism=Optimism.of(belief.sets, loss, fit.penalty, active=lambda_ != 0),
        )


class _Observing(NamedTuple):
    owner: HistoryModel
    belief: ModelBelief
    loss: Loss

    def model(self, rows: Rows) -> Callable[[], Any]:
        belief = self.belief
        numbers = _numbers(belief.fit, self.loss, belief.unexplained)
        history = History(*numbers, belief.problem, belief.fit, no_optimism, lambda: rows)
        return runnable(self.owner.function, history)

    def observed(self, sites: Sites, row: Rows) -> dict[str, Any]:
        problem = self.belief.problem
        values = dict(sites) | {"theta": sites["theta"].reshape(problem.theta_shape)}
        trace = trace_at(self.model(take(row, None)), values)
        return dict(trace[survey(self.owner.function, problem).rewards_site or ""])


def _numbers(fit: Ridge, loss: Loss, unexplained: Scalar | float) -> tuple[Scalar, Scalar, Scalar]:
    """β, λ and σ̂²."""
    noise = unexplained * cautious_noise(fit)
    beta, lambda_ = loss.temperatures(noise, fit.statistics.rounds, COLDNESS)
    return beta, lambda_, noise

"""A prior joined with a likelihood. Every ability of such a model is written once, here."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core import compiled
from bayesbandit.core.blocks import take
from bayesbandit.core.frozen import Frozen
from bayesbandit.core.growth import with_only_arms
from bayesbandit.core.observations import Correction, Observation, Rows
from bayesbandit.core.outcomes import Outcomes, SiteDraws, linear_scores
from bayesbandit.core.policy import Traits
from bayesbandit.core.predictor import Predictor, generator_of, no_rewards
from bayesbandit.core.protocols import Offer, Problem, Scalar
from bayesbandit.likelihoods import densities
from bayesbandit.likelihoods.base import Likelihood, RewardDistribution
from bayesbandit.linear.fast_path import FastPathRule
from bayesbandit.linear.pooling.rewards import pooled, weights_at_noise, weights_of_numbers
from bayesbandit.linear.traffic.timeline import Briefing
from bayesbandit.model.base import (
    Model,
    OwnLevels,
    Sampling,
    frozen_by_task,
    in_range,
    positions,
)
from bayesbandit.model.laplace import Laplace
from bayesbandit.model.prior import Learnt, Part, Prior, is_squared_error
from bayesbandit.posterior.arm_sets import ArmSets
from bayesbandit.posterior.loss import BAYES, Loss
from bayesbandit.posterior.target import Sites
from bayesbandit.samplers.auto import SamplerChoice
from bayesbandit.samplers.long_runs import sites_at

_REFITS_TO_ANSWER = 3  # a learnt prior and the expansion of a likelihood settle on each other


class Belief(NamedTuple):
    """What a linear model keeps of the past.

    Attributes:
        fit: The prior's fit to the first part of the likelihood, which is mostly the only one.
        sets: The past arm sets, for the feel-good term.
        further_fits: Its fits to any other parts.
        totals: What the likelihood keeps for itself.
    """

    fit: Any
    sets: ArmSets
    further_fits: tuple[Any, ...] = ()
    totals: Any = None

    @property
    def fits(self) -> tuple[Any, ...]:
        return self.fit, *self.further_fits

    def with_fits(self, fits: tuple[Any, ...]) -> "Belief":
        return self._replace(fit=fits[0], further_fits=tuple(fits[1:]))

    def with_only_arms(self, kept: np.ndarray, fresh: "Belief") -> "Belief":
        """A prior over tasks has several blocks for each arm, which lie together."""
        blocks = np.arange(len(self.fit.statistics.gram)).reshape(self.sets.arms, -1)[kept].ravel()
        return self.with_fits(with_only_arms(self.fits, blocks, fresh.fits))._replace(
            sets=self.sets.with_only_arms(kept, fresh.sets),
            totals=with_only_arms(self.totals, kept, fresh.totals),
        )


class LinearModel(Model):
    """Rewards that depend on an arm only through scores a·θ, under a prior on θ."""

    prior: Prior
    likelihood: RewardDistribution

    def init(self, problem: Problem, loss: Loss, key: PRNGKeyArray) -> Belief:
        def start(parts: tuple[Part, ...]) -> tuple[Any, ...]:
            return tuple(self.prior.start(part, problem) for part in parts)

        sets = ArmSets.empty(problem, loss.memory, key, self.prior.automatic_memory)
        belief = Belief(None, sets, totals=self.likelihood.start(problem))
        belief = belief.with_fits(start(self._plain_parts(belief, loss)))
        # A given prior enters the sums through β, which that first start lets the model choose.
        return belief.with_fits(start(self._parts(belief, loss))) if self._needs_beta else belief

    def update(self, belief: Belief, loss: Loss, observation: Observation) -> Belief:
        offer, _, _, weight = observation
        totals, observations = self.likelihood.learn(belief.totals, observation)
        sets = belief.sets.add_weighted(offer, weight, salt=belief.fit.statistics.rounds)
        belief = belief._replace(sets=sets, totals=totals)
        return belief.with_fits(
            self.prior.learn(self._parts(belief, loss), belief.fits, observations)
        )

    def corrected(self, belief: Belief, loss: Loss, correction: Correction) -> Belief:
        totals, corrections = self.likelihood.corrected(belief.totals, correction)
        fits = self.prior.revise(self._parts(belief, loss), belief.fits, corrections)
        return belief.with_fits(fits)._replace(totals=totals)

    def briefed(self, belief: Belief, loss: Loss, briefing: Briefing) -> Belief:
        (part,) = self._parts(belief, loss)
        return belief._replace(fit=self.prior.briefed(part, belief.fit, briefing))

    def levels(self, belief: Belief) -> OwnLevels | None:
        return self.prior.levels(belief.fit)

    def can(self, method: str) -> bool:
        return method != "briefed" or (self.prior.follows_traffic and self.states_no_model())

    def states_no_model(self) -> bool:
        return is_squared_error(self.likelihood) and self.prior.states_nothing

    def with_new_arms(self, belief: Belief, loss: Loss, known: int) -> Belief:
        pairs = zip(self._parts(belief, loss), belief.fits, strict=True)
        return belief.with_fits(tuple(self.prior.with_new_arms(*pair, known) for pair in pairs))

    def with_new_features(self, belief: Belief, loss: Loss) -> Belief:
        return self.refitted(belief, loss)

    def is_scale_free(self) -> bool:
        scale, mean = getattr(self.prior, "scale", None), getattr(self.prior, "mean", 0)
        return not self.prior.is_given and scale is None and not np.any(mean)

    def refitted(self, belief: Belief, loss: Loss) -> Belief:
        """The belief with its prior chosen afresh, and its approximations brought up to date."""
        return belief.with_fits(
            tuple(map(self.prior.refit, self._parts(belief, loss), belief.fits))
        )

    def temperatures(self, belief: Belief, loss: Loss) -> tuple[Scalar, Scalar]:
        return self.prior.temperatures(self.learnt(belief, loss))

    def target(self, belief: Belief, loss: Loss) -> Any:
        return self.prior.target(self.learnt(belief, loss))

    def sampling(self, belief: Belief, loss: Loss, choice: SamplerChoice) -> Sampling:
        return self.prior.sampling(self.learnt(belief, loss), choice)

    def posterior_sampling(self, belief: Belief, loss: Loss, choice: SamplerChoice) -> Sampling:
        return self.prior.posterior_sampling(_learnt(self, belief, loss), choice)

    def untempered(self, belief: Belief, loss: Loss) -> tuple[Belief, Loss]:
        self.prior.require_untempered(self._plain_parts(belief, loss)[0])
        return _untempered(self, belief, loss.untempered)

    def prior_sites(self, belief: Belief, loss: Loss, key: PRNGKeyArray) -> Sites:
        learnt = self.learnt(belief, loss)
        return learnt.readout.sites(self.prior.draw(learnt, key))

    def outcomes(
        self, belief: Belief, loss: Loss, posterior: SiteDraws, past: Rows
    ) -> Outcomes | None:
        if self.traits.follows_time:
            return None
        names = _learnt(self, belief, loss).readout.sites_of_parts

        def scores(sites: SiteDraws, rows: Rows) -> list[np.ndarray]:
            present = (linear_scores(sites[name], rows) for name in names)
            return [self.prior.as_played(belief.fit, rows, each) for each in present]

        density_for = partial(self.likelihood.density, belief.totals)
        return densities.outcomes_of(density_for, scores, posterior, past)

    def predictor(self, belief: Belief, loss: Loss, draws: int, key: PRNGKeyArray) -> Predictor:
        """The posterior that it plays on, at the temperature of Bayes' rule and without the tilt.

        The exception is a prior that states nothing. Its ridge is made for play and misjudges the
        leading arm, so the same sums are pooled instead.
        """
        statistics = belief.fit.statistics
        if statistics.rounds <= 0:
            raise no_rewards()
        if self.states_no_model():
            return pooled(statistics, draws, generator_of(key))

        learnt = _learnt(self, *self.untempered(belief, loss))
        if self.prior.states_nothing:
            sites = _pooled_sites(learnt, draws, generator_of(key))
        else:
            sampling = self.prior.untempered_sampling(learnt)
            sites = jax.device_get(sites_at(sampling.target, positions(sampling, draws, key)))
        if isinstance(learnt.fits[0], Laplace) and not self.traits.uses_tasks:
            name = learnt.readout.sites_of_parts[0]
            sites[name] = np.asarray(
                _unskewed(learnt.parts[0].likelihood, learnt.fits[0], sites[name])
            )

        def predictor(offers: Offer) -> np.ndarray:
            task = np.asarray(offers.task).item(0) if self.traits.uses_tasks else None
            own = sites if task is None else take(sites, (slice(None), task))
            return learnt.readout.predictor(own, generator_of(key))(offers)

        return in_range(predictor, statistics) if learnt.is_squared_error else predictor

    def frozen(self, belief: Belief, loss: Loss, draw: Callable[[], SiteDraws]) -> Frozen:
        return frozen_by_task(_learnt(self, belief, loss).readout.frozen, draw(), self.traits)

    def fast_path_rule(
        self, belief: Belief, loss: Loss, problem: Problem, keys: PRNGKeyArray
    ) -> FastPathRule | None:
        return self.prior.fast_path_rule(self.learnt(belief, loss), problem, len(keys))

    def check(self, loss: Loss, choice: SamplerChoice) -> None:
        self.prior.check(self.likelihood, loss, choice)

    @property
    def reference_sampler(self) -> SamplerChoice:
        return self.prior.reference_sampler(self.likelihood)

    @property
    def traits(self) -> Traits:
        traits = Traits.of(self.prior, self.likelihood)
        plays_ball = traits.plays_ball and is_squared_error(self.likelihood)
        return traits._replace(takes_weights=True, plays_ball=plays_ball)

    def learnt(self, belief: Belief, loss: Loss) -> Learnt:
        """All that the prior needs to give a posterior."""
        parts = self._plain_parts(belief, loss)
        summaries = tuple(map(self.prior.summary, parts, belief.fits))
        readout = self.likelihood.readout(belief.totals, summaries)
        return Learnt(parts, belief.fits, belief.sets, readout)

    @property
    def _needs_beta(self) -> bool:
        return self.prior.is_given and not is_squared_error(self.likelihood)

    def _plain_parts(self, belief: Belief, loss: Loss) -> tuple[Part, ...]:
        squared = is_squared_error(self.likelihood)
        sharpness = None if squared else jnp.array(0.5)
        return tuple(
            Part(each, loss, belief.sets.varied, sharpness) for each in self.likelihood.parts
        )

    def _parts(self, belief: Belief, loss: Loss) -> tuple[Part, ...]:
        """The parts, with the β in force on their sums if a given prior needs to know that."""
        if not self._needs_beta:
            return self._plain_parts(belief, loss)
        learnt = self.learnt(belief, loss)
        beta, _ = self.prior.temperatures(learnt)
        sharpness = [beta * learnt.readout.variance / noise for noise in learnt.readout.noises]
        pairs = zip(learnt.parts, sharpness, strict=True)
        return tuple(part._replace(sharpness=value) for part, value in pairs)


def _pooled_sites(learnt: Learnt, draws: int, generator: np.random.Generator) -> SiteDraws:
    """Draws of the weights of each part of the likelihood, under the pooled prior."""
    weights = []
    for part, fit, noise in zip(learnt.parts, learnt.fits, learnt.readout.noises, strict=True):
        likelihood, sums = part.likelihood, fit.statistics
        effect = float(likelihood.effect(sums, noise))
        if likelihood.is_quadratic and sums.squares > 0:
            weights.append(weights_of_numbers(sums, effect, draws, generator))
        else:
            level = float(likelihood.penalty(sums).level)
            weights.append(weights_at_noise(sums, float(noise), level, effect, draws, generator))
    return jax.device_get(learnt.readout.sites(np.moveaxis(np.concatenate(weights), -1, 0)))  # type: ignore[arg-type]


@compiled.jit
def _untempered(model: LinearModel, belief: Belief, loss: Loss) -> tuple[Belief, Loss]:
    """The belief with every fit brought up to date under Bayes' rule, and the loss of that rule."""
    parts = model.learnt(belief, loss).parts
    belief = belief.with_fits(tuple(map(model.prior.plain, parts, belief.fits)))
    if parts[0].is_squared_error:
        loss = replace(loss, coldness=BAYES * model.prior.overfit(parts[0], belief.fit))

    def refit(_: int, old: Belief) -> Belief:
        return model.refitted(old, loss)

    return jax.lax.fori_loop(0, _REFITS_TO_ANSWER, refit, belief), loss


@compiled.jit
def _unskewed(likelihood: Likelihood, fit: Laplace, draws: Array) -> Array:
    return draws + fit.skew(likelihood, draws)[None]


@compiled.jit_unoptimised
def _learnt(model: LinearModel, belief: Belief, loss: Loss) -> Learnt:
    return model.learnt(belief, loss)

"""What the switching and drifting priors share.

By default the posterior is cut: it is built in two steps, and the second does not feed back into
the first. Hypotheses about change are weighed by their plain evidence at the estimated noise, since
a tempered or tilted likelihood takes noise for change. Only the draw of the current θ is then
tempered and tilted. With the squared error, and both β and λ given, the posterior is the paper's,
and so is the evidence.
"""

import abc
from dataclasses import replace
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.blocks import take
from bayesbandit.core.buffer import FirstRows
from bayesbandit.core.checks import InputError
from bayesbandit.core.draws import REFERENCE_DRAWS
from bayesbandit.core.observations import Correction, Observation, Row
from bayesbandit.core.protocols import Problem, Scalar
from bayesbandit.likelihoods.base import RewardDistribution
from bayesbandit.likelihoods.readout import AllWeights, PartFit
from bayesbandit.linear import ridge
from bayesbandit.linear.ridge import Penalty
from bayesbandit.linear.statistics import Expansion, Statistics
from bayesbandit.model.base import Sampling, target_of
from bayesbandit.model.prior import Fits, Learnt, Part, Prior, exact_if_possible
from bayesbandit.model.targets import TiltedGaussian
from bayesbandit.posterior.target import Sites
from bayesbandit.priors.changing import filters as kalman
from bayesbandit.priors.changing.bank import Bank
from bayesbandit.priors.changing.filters import Filters, Update, is_papers
from bayesbandit.priors.changing.hypotheses import ByHypothesis, Hypotheses, Mixed, PartFilters
from bayesbandit.priors.changing.path_gibbs import PathGibbs
from bayesbandit.priors.changing.paths import PathPrior, Record, WholePath
from bayesbandit.samplers.auto import Auto, SamplerChoice, sampler_for
from bayesbandit.samplers.exact import Exact, Untilted

EXACT_ROUNDS = 64  # up to here, `posterior()` samples the paper's posterior over the whole path
_CHAINS = 8  # more would wait too long between steps to follow a θ that moves
# Zeros do not narrow a filter of log odds, so it starts with half the usual standard deviation.
_NARROWING = 4
_REGROWTH = 1e3  # a feature whose mean square grows by this factor was first seen in other units
_REGROWTH_OF_LOG_ODDS = 4  # such a filter goes astray under a prior that is far too wide


class Changing(Prior):
    """A prior under which θ starts as N(0, scale²) and then changes.

    A subclass gives the dynamics, in the abstract methods.
    """

    follows_time: ClassVar[bool] = True
    # The arm sets only give a round's mean feel-good term, for which these are plenty.
    automatic_memory: ClassVar[int] = 512

    scale: np.ndarray | None

    @abc.abstractmethod
    def hypotheses(self, problem: Problem, part: Part) -> tuple[Filters, Any]:
        """The empty filters, and their labels."""

    @abc.abstractmethod
    def advance(self, bank: Bank, part: Part) -> Bank:
        """Carry the bank on to the next round."""

    @abc.abstractmethod
    def remembered(self, bank: Bank, part: Part, row: Row, age: Array) -> ByHypothesis:
        """How much each filter still remembers of a row after which so many rounds have come."""

    @abc.abstractmethod
    def describe(self, bank: Bank, part: Part) -> tuple[ByHypothesis, Sites]:
        """Each hypothesis's effective age in rounds, and what `posterior()` reports of it."""

    @abc.abstractmethod
    def path_prior(self, bank: Bank, part: Part) -> PathPrior:
        """This prior, stated over whole paths of θ."""

    def recorded_rounds(self, part: Part) -> int:
        """How many of the first rounds are kept whole."""
        return EXACT_ROUNDS if is_papers(part) else 0

    @property
    def is_given(self) -> bool:
        """A filter keeps its prior in units of the noise, even if its scale is given."""
        return False

    # Learning

    def start(self, part: Part, problem: Problem) -> Bank:
        checks.per_feature(problem.dim, scale=self.scale)
        filters, labels = self.hypotheses(problem, part)
        if self.scale is not None and part.is_squared_error and not is_papers(part):
            filters = filters._replace(prior_precision=jnp.zeros_like(filters.mean))
        recorded = self.recorded_rounds(part)
        blank = Observation.blank(problem).without_task()
        record = FirstRows.empty(blank, recorded) if recorded else None
        statistics, scales = Statistics.empty(problem), jnp.zeros(problem.dim)
        bank = Bank(filters, labels, statistics, scales, jnp.zeros((), int), record)
        return self._with_new_units(bank, part)

    def learn(
        self, parts: tuple[Part, ...], fits: Fits, observations: tuple[Observation, ...]
    ) -> Fits:
        banks = _reweighed(fits, list(map(self._observed, parts, fits, observations)))
        return tuple(map(self.advance, banks, parts))

    def revise(
        self, parts: tuple[Part, ...], fits: Fits, corrections: tuple[Correction, ...]
    ) -> Fits:
        return _reweighed(fits, list(map(self._corrected, parts, fits, corrections)))

    def refit(self, part: Part, fit: Bank) -> Bank:
        """A filter keeps no rows to fit again."""
        return fit

    def with_new_arms(self, part: Part, fit: Bank, known: int) -> Bank:
        filters, dim = fit.filters, fit.scales.size
        precision = self.first_penalty(fit, part).ridge
        filters = filters._replace(
            reliance=filters.reliance.at[:, known:, :dim].set(fit.statistics.columns.constant),
            covariance=filters.covariance.at[:, known:, :dim, :dim].set(jnp.diag(1 / precision)),
            prior_precision=jax.tree.map(
                lambda old: old.at[:, known:, :dim].set(precision), filters.prior_precision
            ),
        )
        return fit._replace(filters=filters)

    def summary(self, part: Part, fit: Bank) -> PartFit:
        noise = jnp.exp(fit.filters.log_weights) @ self.noises(fit, part)
        return PartFit(fit.statistics, noise, estimate=None)

    def _observed(self, part: Part, bank: Bank, observation: Observation) -> Bank:
        """The bank after a round, with that round's log evidence as its log weights."""
        row, dispersion = observation.row, self._dispersion(bank, part)
        likeliest = take(bank.filters, bank.filters.log_weights.argmax())
        score, _ = kalman.score_of(likeliest, row, self.first_penalty(bank, part).level)
        expansion = part.likelihood.expand(score, row.reward)
        bank = bank._replace(
            statistics=bank.statistics.add(observation, expansion),
            steps=bank.steps + 1,
            record=bank.record and bank.record.add(observation),
        )
        bank = self._with_new_units(bank, part)

        update = Update(bank.statistics, self.first_penalty(bank, part).level, dispersion)
        filters = jax.vmap(lambda one: kalman.observed(one, row, part, update))(bank.filters)
        if is_papers(part):
            filters = kalman.tilted(filters, observation, part.loss, update)
        return bank._replace(filters=filters)

    def _corrected(self, part: Part, bank: Bank, correction: Correction) -> Bank:
        """The bank after a correction, with the change in its log evidence as its log weights."""
        unchanged = None if part.likelihood.is_quadratic else Expansion(0.0, 0.0)
        statistics = bank.statistics.corrected(correction, unchanged)
        _, _, reward, weight = correction.new
        record = bank.record and bank.record.revised(correction.age, reward=reward, weight=weight)
        bank = self._with_new_units(bank._replace(statistics=statistics, record=record), part)

        level = self.first_penalty(bank, part).level
        update = Update(statistics, level, self._dispersion(bank, part))
        shares = self.remembered(bank, part, correction.new.row, correction.age)
        return bank._replace(
            filters=kalman.corrected(bank.filters, correction, shares, part, update)
        )

    # The posterior

    def temperatures(self, learnt: Learnt) -> tuple[Scalar, Scalar]:
        """The β and λ of the likeliest hypothesis."""
        target = self.target(learnt)
        likeliest = target.log_weights.argmax()
        return target.inverse_temperatures[likeliest], target.feel_goods[likeliest]

    def target(self, learnt: Learnt) -> Hypotheses:
        bank, part = learnt.fits[0], learnt.parts[0]
        ages, summaries = self.describe(bank, part)
        variances = self.noises(bank, part) * (learnt.readout.variance / learnt.readout.noises[0])
        # Each hypothesis has its own age for a horizon.
        present = replace(learnt.loss.after(bank.steps), horizon=None, epoch=None)
        betas, lambdas = jax.vmap(present.temperatures)(variances, ages)
        return Hypotheses(
            log_weights=bank.filters.log_weights,
            parts=tuple(
                self._gaussians(*each, betas)
                for each in zip(learnt.fits, learnt.parts, strict=True)
            ),
            variances=variances,
            inverse_temperatures=betas,
            feel_goods=lambdas,
            shares_of_past=ages / bank.steps.clip(1),
            summaries=summaries,
            optimism=learnt.optimism(self.first_penalty(bank, part), lambdas[0] != 0),
            readout=learnt.readout,
        )

    def sampling(self, learnt: Learnt, choice: SamplerChoice) -> Sampling:
        return Sampling(self._sampler(learnt, choice), self.target(learnt))

    def posterior_sampling(self, learnt: Learnt, choice: SamplerChoice) -> Sampling:
        """The paper's posterior over the whole path while that is short, and else the filters'."""
        bank, part = learnt.fits[0], learnt.parts[0]
        rounds = int(bank.steps)
        if bank.record is None or not 0 < rounds <= EXACT_ROUNDS or isinstance(choice, Exact):
            return Sampling(self._sampler(learnt, choice), target_of(self, learnt))
        centre = self.first_penalty(bank, part).centre
        record = Record(*take(bank.record.rows, slice(rounds)))
        target = WholePath(self.path_prior(bank, part), centre, record, part.loss)
        return Sampling(PathGibbs.for_choice(choice), target)

    def untempered_sampling(self, learnt: Learnt) -> Sampling:
        return Sampling(Mixed(Untilted()), self.target(learnt))  # type: ignore[arg-type]

    def require_untempered(self, part: Part) -> None:
        if is_papers(part):
            raise InputError(
                "with both inverse_temperature and feel_good given, the evidence for change was "
                "tempered and tilted as it came, so there is no untempered posterior; leave one out"
            )

    def overfit(self, part: Part, fit: Bank) -> float:
        """A filter's errors are those of predictions."""
        return 1.0

    def draw(self, learnt: Learnt, key: PRNGKeyArray) -> AllWeights:
        """The weights that a world would start with."""

        def of_part(bank: Bank, part: Part, key: PRNGKeyArray) -> Array:
            normals = jax.random.normal(key, bank.statistics.moment.shape)
            return (
                self.first_penalty(bank, part).centre[None]
                + self.prior_scale(bank, part)[None] * normals
            )

        keys = jax.random.split(key, len(learnt.parts))
        return jnp.concatenate(list(map(of_part, learnt.fits, learnt.parts, keys)))

    def reference_sampler(self, likelihood: RewardDistribution) -> SamplerChoice:
        return Auto(chains=REFERENCE_DRAWS, spaced=False)

    def _sampler(self, learnt: Learnt, choice: SamplerChoice) -> Mixed:
        choice = exact_if_possible(choice, learnt)
        return Mixed(sampler_for(choice, TiltedGaussian, online=True, population=_CHAINS))

    def _gaussians(self, bank: Bank, part: Part, betas: ByHypothesis) -> PartFilters:
        filters, dim = bank.filters, bank.scales.size
        means = filters.untilted_estimate(self.first_penalty(bank, part).level)[..., :dim]
        priors = None
        if self.scale is not None and filters.prior_precision is not None:
            given = ridge.literal(bank.statistics, self.scale**-2.0).ridge
            # A prior as weak as the automatic one is no trap, and a weaker one explores too much.
            weakest = part.likelihood.penalty(bank.statistics).ridge
            most = jnp.maximum(jnp.outer(0.5 / betas, given), weakest[None])
            priors = filters.prior_precision[..., :dim], most
        covariances = filters.covariance[..., :dim, :dim]
        return PartFilters(means, covariances, self.noises(bank, part), priors)

    # The units of the filters

    def first_penalty(self, bank: Bank, part: Part) -> Penalty:
        """The prior of a new θ, whose variance is 1/ridge in units of the noise variance."""
        if self.scale is None:
            weakest = part.likelihood.penalty(bank.statistics)
            if part.likelihood.is_quadratic:
                return weakest
            return weakest._replace(ridge=_NARROWING * self.noise(bank, part) * weakest.ridge)
        return ridge.literal(bank.statistics, self.noise(bank, part) / self.scale**2)

    def prior_scale(self, bank: Bank, part: Part) -> Float[Array, " dim"]:
        """The standard deviation of a new θ, in the weights' own units."""
        return jnp.sqrt(self.noise(bank, part) / self.first_penalty(bank, part).ridge)

    def noises(self, bank: Bank, part: Part) -> ByHypothesis:
        """The noise variance at which each hypothesis is weighed."""
        if not part.likelihood.is_quadratic:
            return jnp.full_like(bank.filters.residual, self._dispersion(bank, part))
        if is_papers(part):
            beta, _ = part.loss.given_temperatures()
            return jnp.full_like(bank.filters.residual, 0.5 / beta)
        return part.likelihood.noise_from(bank.filters.residual, bank.statistics)

    def units(self, bank: Bank, part: Part) -> ByHypothesis:
        """The variances by which a given scale or step is brought into the filters' units.

        The first rounds can put the noise near zero, so then the size of the rewards stands in.
        """
        noises, statistics = self.noises(bank, part), bank.statistics
        if is_papers(part) or not part.likelihood.is_quadratic:
            return noises
        return noises + statistics.squares / statistics.rounds.clip(1) ** 4

    def noise(self, bank: Bank, part: Part) -> Scalar:
        """The mean of `units` over the hypotheses."""
        return jnp.exp(bank.filters.log_weights) @ self.units(bank, part)

    def _dispersion(self, bank: Bank, part: Part) -> Scalar:
        pearson = jnp.exp(bank.filters.log_weights) @ bank.filters.residual
        return part.likelihood.dispersion(pearson, bank.statistics)

    def _with_new_units(self, bank: Bank, part: Part) -> Bank:
        """Restart the weights whose features were zero, or far smaller, until now."""
        columns = bank.statistics.columns
        scales = jnp.where(columns.nonzero > 0, columns.scales, 0)
        unseen = bank.scales == 0
        is_lenient = part.likelihood.is_quadratic or self.scale is not None
        growth = _REGROWTH if is_lenient else _REGROWTH_OF_LOG_ODDS
        grown = ~unseen & (scales > growth * bank.scales)
        lacks_prior = unseen
        if self.scale is not None:
            # A given scale is known in advance, and what its weight has gained by drift must stay.
            lacks_prior &= unseen.all()

        # What follows θ in a filter's state restarts along with it, from zero.
        state_size = bank.filters.mean.shape[-1]
        after_theta = (0, state_size - scales.size)
        filters = bank.filters.restarted(
            jnp.tile(grown | lacks_prior, state_size // scales.size),
            reliance=jnp.pad(columns.constant, after_theta),
            variances=jnp.pad(1 / self.first_penalty(bank, part).ridge, after_theta),
        )
        return bank._replace(filters=filters, scales=jnp.where(unseen | grown, scales, bank.scales))


def _reweighed(before: Fits, after: list[Bank]) -> Fits:
    """Add the log evidence of all parts, which `after` holds, to the log weights of `before`."""
    log_evidence = sum(bank.filters.log_weights for bank in after)
    log_weights = jax.nn.log_softmax(before[0].filters.log_weights + log_evidence)
    return tuple(bank.with_log_weights(log_weights) for bank in after)

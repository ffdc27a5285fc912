"""The base of priors: a Gaussian over weights that never change."""

from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jaxtyping import Array, Bool, PRNGKeyArray

from bayesbandit.core.checks import InputError
from bayesbandit.core.component import Component
from bayesbandit.core.draws import REFERENCE_DRAWS
from bayesbandit.core.observations import Correction, Observation, Rows
from bayesbandit.core.protocols import Problem, Scalar
from bayesbandit.likelihoods import Likelihood
from bayesbandit.likelihoods.base import RewardDistribution
from bayesbandit.likelihoods.readout import AllWeights, PartFit, Readout
from bayesbandit.linear import ridge
from bayesbandit.linear.fast_path import FastPathRule, Size
from bayesbandit.linear.ridge import Penalty, Ridge
from bayesbandit.linear.statistics import Statistics
from bayesbandit.linear.traffic.timeline import Briefing
from bayesbandit.model.base import OwnLevels, Sampling, target_of
from bayesbandit.model.regression import PartRegression, ridge_of, summary_of
from bayesbandit.model.targets import PartGaussian, TiltedGaussian, tilted
from bayesbandit.posterior.arm_sets import AUTOMATIC_SETS, ArmSets
from bayesbandit.posterior.loss import BAYES, Loss
from bayesbandit.posterior.optimism import Optimism
from bayesbandit.posterior.schedule import Schedule
from bayesbandit.samplers.auto import Auto, SamplerChoice, sampler_for
from bayesbandit.samplers.exact import NO_EXACT_DRAWS, Exact, Untilted
from bayesbandit.samplers.hmc import HMC

Fits = tuple[Any, ...]

# β·σ̂², where Thompson sampling has 1/2. Offers that vary do much of the exploring by themselves.
_COLDNESS_IF_VARIED = 16.0
_COLDNESS_IF_FIXED = 2.0
# With more features than this, the frequent steps of the first rounds would be most of the cost.
_MANY_FEATURES = 256
_FEWER_CHAINS = 16


class Part(NamedTuple):
    """One part of the likelihood, with what a prior must know to fit it.

    Attributes:
        likelihood: The part's own likelihood.
        loss: The settings of `FGTS`.
        varied: Whether the rounds so far had more than one offer.
        sharpness: The β in force on the part's sums. It is None if the whole likelihood is the
            squared error, on whose sums the loss's own β acts.
    """

    likelihood: Likelihood
    loss: Loss
    varied: Bool[Array, ""]
    sharpness: Scalar | None

    @property
    def is_squared_error(self) -> bool:
        return self.sharpness is None


class Learnt(NamedTuple):
    """The past, as a prior needs it to give a posterior.

    Attributes:
        parts: The parts of the likelihood.
        fits: The prior's fit to each.
        sets: The past arm sets.
        readout: How the likelihood turns weights into rewards.
    """

    parts: tuple[Part, ...]
    fits: Fits
    sets: ArmSets
    readout: Readout

    @property
    def loss(self) -> Loss:
        return self.parts[0].loss

    @property
    def is_squared_error(self) -> bool:
        return self.parts[0].is_squared_error

    @property
    def rivals(self) -> Scalar:
        """How many arms must be learnt one by one, and at least two.

        They are the named arms that have been tried. Arms that share their weights count up to the
        number of features, and are otherwise as many as in the mean round.
        """
        gram, columns = self.fits[0].statistics.gram, self.fits[0].statistics.columns
        if self.sets.latest.per_arm:
            return (jnp.diagonal(gram, axis1=1, axis2=2) > 0).any(1).sum().clip(2)
        mean_arms = columns.rows / self.sets.rounds.clip(1)
        return jnp.minimum((columns.nonzero > 0).sum(), mean_arms).clip(2)

    def optimism(self, penalty: Penalty, active: Any) -> Optimism:
        """The feel-good term. The penalty's level is that of θ only if there is a single part."""
        return Optimism.of(self.sets, self.loss, penalty if len(self.parts) == 1 else None, active)


class Prior(Component):
    """A Gaussian prior on each weight vector. It combines with every likelihood.

    A subclass gives `distribution`, and with that has every ability of `FGTS`. The other methods
    are what the library's own priors override, to learn their scale or to let θ change.

    Examples:
        >>> import jax.numpy as jnp
        >>> import numpyro.distributions as dist
        >>> import bayesbandit as bb
        >>> class Fading(bb.Prior):
        ...     rate: float = 0.5
        ...     def distribution(self, dim):
        ...         return dist.Normal(0, self.rate ** jnp.arange(dim))
        >>> bb.FGTS(Fading(), model=bb.recipes.logistic)
        FGTS(prior=Fading(), model=logistic, sampler=Auto())
    """

    plays_ball: ClassVar[bool] = True
    automatic_memory: ClassVar[int] = AUTOMATIC_SETS

    def distribution(self, dim: int) -> dist.Distribution:
        """The prior of one weight vector, as NumPyro's `Normal` or `MultivariateNormal`."""
        raise InputError(
            f"{type(self).__name__} must have a method distribution(self, dim). A class that keeps "
            "a belief of its own, with init, update and target, is a subclass of bb.Model"
        )

    @property
    def is_given(self) -> bool:
        """Whether the prior is stated in the weights' own units. If not, it is tempered by β."""
        return True

    @property
    def states_nothing(self) -> bool:
        """Whether it is only a ridge that the library chooses for play."""
        return False

    @property
    def follows_traffic(self) -> bool:
        """Whether it has a use for `briefed`, where arms are named or items."""
        return False

    def check(self, likelihood: RewardDistribution, loss: Loss, choice: SamplerChoice) -> None:
        """Refuse settings of `FGTS`, or a sampler, that cannot serve whatever the data."""
        if isinstance(choice, Exact) and not is_squared_error(likelihood):
            raise InputError(NO_EXACT_DRAWS)

    # Learning

    def start(self, part: Part, problem: Problem) -> Any:
        """The fit to one part before any round."""
        return self.regression(part).start(problem)

    def learn(
        self, parts: tuple[Part, ...], fits: Fits, observations: tuple[Observation, ...]
    ) -> Fits:
        """The fits after one more round."""
        if self.is_given and isinstance(parts[0].loss.inverse_temperature, Schedule):
            # The ridge moves with β in every round.
            fits = tuple(map(_with_refit_due, fits))
        return tuple(map(PartRegression.add, map(self.regression, parts), fits, observations))

    def revise(
        self, parts: tuple[Part, ...], fits: Fits, corrections: tuple[Correction, ...]
    ) -> Fits:
        """The fits after a correction."""
        return tuple(map(PartRegression.corrected, map(self.regression, parts), fits, corrections))

    def briefed(self, part: Part, fit: Any, briefing: Briefing) -> Any:
        """For a prior that `follows_traffic`: the fit once a live agent has told it the present."""
        return fit

    def levels(self, fit: Any) -> OwnLevels | None:
        """Any terms that are added to the scores a·θ."""
        return None

    def refit(self, part: Part, fit: Any) -> Any:
        """The fit with its prior chosen afresh, and its approximations brought up to date."""
        return self.regression(part).refitted(fit)

    def with_new_arms(self, part: Part, fit: Any, known: int) -> Any:
        """Set up the named arms from number `known` on. They have started from the penalty."""
        is_plain = isinstance(fit, Ridge) and fit.penalty.ridge.ndim == 1
        return fit if is_plain else self.refit(part, fit)

    def summary(self, part: Part, fit: Any) -> PartFit:
        return summary_of(part.likelihood, fit)

    def regression(self, part: Part) -> PartRegression:
        return PartRegression(part.likelihood, partial(self.penalty, part))

    def penalty(self, part: Part, statistics: Statistics) -> Penalty:
        """The prior as a ridge on the part's sums, which is its precision over 2β."""
        sharpness = part.sharpness
        if sharpness is None:
            # The noise is judged under the automatic penalty, since this one depends on the noise.
            noise = part.likelihood.noise(statistics)
            sharpness, _ = part.loss.temperatures(noise, statistics.rounds)
        given = self.given(statistics)
        return given._replace(ridge=given.ridge / (2 * sharpness))

    def given(self, statistics: Statistics) -> Penalty:
        """The mean and the precision of `distribution`."""
        dim = statistics.moment.shape[-1]
        found: Any = self.distribution(dim)
        while isinstance(found, dist.Independent | dist.ExpandedDistribution):
            found = found.base_dist
        if not isinstance(found, dist.Normal | dist.MultivariateNormal):
            raise InputError(
                f"the distribution of {self!r} must be a Normal or a MultivariateNormal; got "
                f"{type(found).__name__}. Write any other prior as a model of a bb.History"
            )
        if found.shape() not in ((), (dim,)):
            raise InputError(
                f"the distribution of {self!r} is shaped {found.shape()}, but there are {dim} "
                "features (an intercept counts as one, the last)"
            )
        if isinstance(found, dist.Normal):
            return ridge.literal(statistics, 1 / found.scale**2, found.loc)
        return ridge.literal(statistics, 0, found.loc)._replace(ridge=found.precision_matrix[None])

    # The posterior

    def temperatures(self, learnt: Learnt) -> tuple[Scalar, Scalar]:
        """β and λ as they were given, or else by the rule in the manual."""
        loss, variance, rounds = learnt.loss, learnt.readout.variance, learnt.sets.rounds
        if not self.is_given:
            # Warmer draws explore more, and need less of the feel-good term.
            rivals = (2 - learnt.sets.varied) * learnt.rivals
            return loss.temperatures(variance, rounds, self.coldness(learnt), rivals)
        if not learnt.is_squared_error:
            return loss.temperatures(variance, rounds, BAYES)
        # β may move only when the ridge does, or the prior would move too.
        (fit,) = learnt.fits
        beta = jnp.mean(self.given(fit.statistics).diagonal / (2 * fit.penalty.diagonal))
        return beta, loss.temperatures(variance, rounds, rivals=learnt.rivals)[1]

    def coldness(self, learnt: Learnt) -> Scalar:
        """β·σ̂², where neither β nor the prior is given."""
        return jnp.where(learnt.sets.varied, _COLDNESS_IF_VARIED, _COLDNESS_IF_FIXED)

    def target(self, learnt: Learnt) -> Any:
        """The posterior, with the true likelihood."""
        return self._tilted(learnt, None if learnt.is_squared_error else learnt.fits)

    def sampling(self, learnt: Learnt, choice: SamplerChoice) -> Sampling:
        """How each round's draw is made. "auto" plays by the Laplace approximation."""
        choice = exact_if_possible(choice, learnt)
        target = self._tilted(learnt) if isinstance(choice, Auto) else self.target(learnt)
        chains = {"population": _FEWER_CHAINS} if learnt.sets.dim > _MANY_FEATURES else {}
        return Sampling(sampler_for(choice, type(target), online=True, **chains), target)

    def posterior_sampling(self, learnt: Learnt, choice: SamplerChoice) -> Sampling:
        """How `posterior()` draws. It runs on the host."""
        target = target_of(self, learnt)
        sampler = sampler_for(exact_if_possible(choice, learnt), type(target), online=False)
        return Sampling(sampler, target)

    def untempered_sampling(self, learnt: Learnt) -> Sampling:
        """How `predict` draws from the posterior that "auto" plays on, given no tilt."""
        return Sampling(Untilted(), self._tilted(learnt))

    def require_untempered(self, part: Part) -> None:
        """Refuse `predict` if the fit itself was tempered or tilted."""

    def plain(self, part: Part, fit: Any) -> Any:
        """The fit without any short cuts that suit only play, for the plain posterior."""
        return fit

    def overfit(self, part: Part, fit: Any) -> Scalar | float:
        """The `overfit` of the regression whose estimate of the noise decides β."""
        sums = fit.statistics
        own = ridge.solve(sums, part.likelihood.penalty(sums)) if self.is_given else ridge_of(fit)
        return own.overfit

    def as_played(self, fit: Any, rows: Rows, scores: np.ndarray) -> np.ndarray:
        """The scores that past rows had, given those under the weights of a `plain` fit."""
        return scores

    def draw(self, learnt: Learnt, key: PRNGKeyArray) -> AllWeights:
        """Weights from the prior, with any scale or shared weights that the data gave it."""
        fits = tuple(ridge_of(fit).before_data() for fit in learnt.fits)
        target = self._tilted(learnt._replace(fits=fits))
        return target.weights(jax.random.normal(key, target.shape))

    def reference_sampler(self, likelihood: RewardDistribution) -> SamplerChoice:
        """The sampler whose draws `diagnose` holds the played ones against."""
        if is_squared_error(likelihood):
            return Auto(chains=REFERENCE_DRAWS, spaced=False)
        return HMC(jump=True, chains=REFERENCE_DRAWS)

    def fast_path_rule(self, learnt: Learnt, problem: Problem, choices: int) -> FastPathRule | None:
        """How a live agent may follow one plain regression in NumPy, if that is what this is."""
        fit, loss = learnt.fits[0], learnt.loss
        # A subclass that learns or draws in another way is not followed.
        steps = "learn", "temperatures", "target", "sampling"
        is_plain = all(getattr(type(self), name) is getattr(Prior, name) for name in steps)
        if not (is_plain and learnt.is_squared_error) or loss.has_schedule:
            return None
        fit = ridge_of(fit)
        if fit.penalty.loadings is not None:
            return None
        spread = self._tilted(learnt).spread
        follows_noise = not self.is_given and loss.inverse_temperature is None
        size = Size.of(None if follows_noise else spread, spread / fit.noise_variance**0.5)
        rule = FastPathRule.of(fit, problem, choices, has_rule=True)._replace(spread=size)
        # The first offer that differs from the others changes β.
        return rule._replace(choices=jnp.where(learnt.sets.varied, rule.choices, 0))

    def _tilted(self, learnt: Learnt, fits: Fits | None = None) -> TiltedGaussian:
        readout = learnt.readout
        ridges = [ridge_of(fit) for fit in learnt.fits]
        parts = [
            PartGaussian(fit.mean, fit.root, noise, fit.penalty.loadings)
            for fit, noise in zip(ridges, readout.noises, strict=True)
        ]
        beta, lambda_ = self.temperatures(learnt)
        optimism = learnt.optimism(ridges[0].penalty, active=lambda_ != 0)
        return tilted(parts, readout, (beta, lambda_), readout.variance, optimism, fits)


def is_squared_error(likelihood: RewardDistribution) -> bool:
    return isinstance(likelihood, Likelihood) and likelihood.is_quadratic


def exact_if_possible(choice: SamplerChoice, learnt: Learnt) -> SamplerChoice:
    """Where arms are no list, and there is no clip, a `TiltedGaussian` has independent draws."""
    has_exact_draws = not learnt.sets.latest.is_listed and learnt.loss.clip is None
    return Exact() if isinstance(choice, Auto) and has_exact_draws else choice


def _with_refit_due(fit: Any) -> Any:
    due = ridge_of(fit)._replace(due=jnp.zeros(()))
    return due if isinstance(fit, Ridge) else fit._replace(fit=due)

"""`bb.regression`: what `FGTS` keeps of the past for it, and how that is sampled."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from bayesbandit.adapter import base
from bayesbandit.adapter.base import NumPyroModel
from bayesbandit.adapter.latents import flat_prior_draw, trace_at
from bayesbandit.adapter.outcomes import outcomes_of
from bayesbandit.adapter.regression_function import Function, Parameters, Units, observed_site
from bayesbandit.adapter.regression_survey import outline, survey
from bayesbandit.adapter.regression_target import RegressionTarget
from bayesbandit.core import checks
from bayesbandit.core.blocks import take
from bayesbandit.core.buffer import FirstRows
from bayesbandit.core.frozen import Frozen
from bayesbandit.core.growth import moved
from bayesbandit.core.observations import Correction, Observation, Rows
from bayesbandit.core.outcomes import Outcomes, SiteDraws
from bayesbandit.core.policy import SupportCheck, Traits
from bayesbandit.core.protocols import Problem, Scalar
from bayesbandit.model.base import Sampling, no_snapshot
from bayesbandit.posterior.arm_sets import ArmSets
from bayesbandit.posterior.loss import Loss
from bayesbandit.posterior.target import Sites, Whitening
from bayesbandit.samplers.auto import Auto, SamplerChoice, sampler_for
from bayesbandit.samplers.nuts import AdaptiveNUTS
from bayesbandit.samplers.population import Population
from bayesbandit.samplers.sgld import SGLD

MOST_WHITENED = 200  # latent values; a fit of the whitening costs the cube of their number
_REFIT_GROWTH = 1.25  # of the rounds, between fits of the whitening


class RowsBelief(NamedTuple):
    """The past, and a Gaussian close to the posterior without its feel-good term.

    Attributes:
        function: The regression, which holds no arrays.
        rows: Every played round.
        units: The sizes of their features and rewards.
        largest: The greatest |reward|.
        plays: The number of rounds of each named arm, or of all the arms that share weights.
        sets: The past arm sets.
        whitening: That Gaussian; for a large model, the prior's scales.
        due: The number of rounds at which to fit it next.
    """

    function: Function
    rows: FirstRows
    units: Units
    largest: Scalar
    plays: Int[Array, " blocks"]
    sets: ArmSets
    whitening: Whitening
    due: Scalar

    def moved_into(self, fresh: "RowsBelief") -> "RowsBelief":
        has_same_tasks = self.function.problem.tasks == fresh.function.problem.tasks
        if self.function.has_copies and has_same_tasks:
            whitening = moved(self.whitening, fresh.whitening)
        elif self.function.has_copies or len(self.whitening.centre) > 1:
            whitening = fresh.whitening
        else:
            latents, larger = outline(self.function).latents, outline(fresh.function).latents
            whitening = latents.moved(self.whitening, larger, fresh.whitening)
        return self._replace(
            function=fresh.function,
            rows=moved(self.rows, fresh.rows),
            plays=moved(self.plays, fresh.plays),
            sets=moved(self.sets, fresh.sets),
            whitening=whitening,
        )


class _Observing(NamedTuple):
    function: Function
    units: Units

    def observed(self, sites: Sites, row: Rows) -> dict[str, Any]:
        own = take(sites, row.chosen) if self.function.has_copies else sites
        return observed_site(trace_at(self.function.model(take(row, None), self.units), dict(own)))


class Regression(NumPyroModel):
    """The model that `bb.regression` gives."""

    function: Callable[..., Any] = eqx.field(static=True)
    minibatches: bool | None = eqx.field(static=True)

    def __init__(self, function: Callable[..., Any], *, minibatches: bool | None = None) -> None:
        Parameters.of(function)
        self.function = function
        self.minibatches = None if minibatches is None else checks.flag("minibatches", minibatches)

    @property
    def traits(self) -> Traits:
        extras = Parameters.of(self.function).extras
        return Traits(
            uses_tasks="task" in extras, follows_time="round" in extras, takes_weights=True
        )

    def support_check(self, problem: Problem) -> SupportCheck:
        return survey(self._for(problem)).support.check

    def init(self, problem: Problem, loss: Loss, key: PRNGKeyArray) -> RowsBelief:
        function = self._for(problem)
        survey(function)
        sets_key, prior_key = jax.random.split(key)
        scales = base.prior_scales(function.on_stand_in(), prior_key)
        # Each copy is a block of the whitening. In a large model each number is.
        copies = problem.arms if function.has_copies else 1
        shape = (-1, 1) if self._is_large(function) else (copies, -1)
        centre, scale = (jnp.tile(each, copies).reshape(shape) for each in scales)
        return RowsBelief(
            function=function,
            rows=base.empty_rows(problem),
            units=Units.empty(problem.dim),
            largest=jnp.zeros(()),
            plays=jnp.zeros(problem.blocks, int),
            sets=ArmSets.empty(problem, loss.memory, sets_key),
            whitening=Whitening.diagonal(centre, scale),
            due=jnp.ones(()),
        )

    def update(self, belief: RowsBelief, loss: Loss, observation: Observation) -> RowsBelief:
        block, played, reward, weight = observation.row
        belief = belief._replace(
            rows=base.with_row(belief.rows, observation),
            units=Units(belief.units.x.add(played, weight), belief.units.y.add(reward, weight)),
            largest=jnp.maximum(belief.largest, jnp.abs(reward)),
            plays=belief.plays.at[block].add(1),
            sets=belief.sets.add_weighted(observation.offer, weight, salt=belief.units.y.number),
        )
        if self._is_large(belief.function):
            return belief
        # An arm's first rewards change its posterior greatly, however long the past is.
        plays, rounds = belief.plays[block], belief.rows.added
        is_due = (rounds >= belief.due) | (plays & (plays - 1) == 0)
        whitening = jax.lax.cond(
            is_due, lambda: self.refitted(belief, loss).whitening, lambda: belief.whitening
        )
        due = jnp.where(is_due, _REFIT_GROWTH * rounds, belief.due)
        return belief._replace(whitening=whitening, due=due)

    def corrected(self, belief: RowsBelief, loss: Loss, correction: Correction) -> RowsBelief:
        new = correction.new
        return belief._replace(
            rows=belief.rows.revised(correction.age, rewards=new.reward, weights=new.weight),
            units=Units(belief.units.x, belief.units.y.corrected(correction)),
            largest=jnp.maximum(belief.largest, jnp.abs(new.reward)),
        )

    def with_new_features(self, belief: RowsBelief, loss: Loss) -> RowsBelief:
        is_large = self._is_large(belief.function)
        return belief if is_large else super().with_new_features(belief, loss)

    def temperatures(self, belief: RowsBelief, loss: Loss) -> tuple[Scalar, Scalar]:
        variance = belief.units.y.deviation**2
        return loss.of_likelihood(
            variance, belief.sets.rounds, rivals=jnp.count_nonzero(belief.plays)
        )

    def target(self, belief: RowsBelief, loss: Loss) -> RegressionTarget:
        beta, lambda_ = self.temperatures(belief, loss)
        return RegressionTarget(
            function=belief.function,
            rows=belief.rows,
            units=belief.units,
            sets=belief.sets,
            approximation=belief.whitening,
            inverse_temperature=beta,
            feel_good=lambda_,
            clip=loss.clipped_at(belief.largest).clip,
            smooth=loss.smooth,
            smooth_clip=loss.smooth_clip,
        )

    def sampling(self, belief: RowsBelief, loss: Loss, choice: SamplerChoice) -> Sampling:
        if isinstance(choice, Auto) and self._is_large(belief.function):
            kernel = SGLD(steps=choice.steps * SGLD().steps, chains=choice.chains or 1)
            sampler = Population(kernel, choice.spaced) if kernel.chains > 1 else kernel
            return Sampling(sampler, self.target(belief, loss))
        return super().sampling(belief, loss, choice)

    def posterior_sampling(self, belief: RowsBelief, loss: Loss, choice: SamplerChoice) -> Sampling:
        """The default is exact at any size. A large model has no fitted whitening for it to use."""
        if isinstance(choice, Auto) and self._is_large(belief.function):
            return Sampling(AdaptiveNUTS(choice.steps), self.target(belief, loss))
        return super().posterior_sampling(belief, loss, choice)

    def untempered(self, belief: RowsBelief, loss: Loss) -> tuple[RowsBelief, Loss]:
        is_large = self._is_large(belief.function)
        return (belief, loss.untempered) if is_large else super().untempered(belief, loss)

    def raw_prior_draw(self, belief: RowsBelief, loss: Loss, key: PRNGKeyArray) -> Array:
        function = belief.function
        keys = jax.random.split(key, function.problem.arms if function.has_copies else 1)
        draws = jax.vmap(partial(flat_prior_draw, function.on_stand_in(1, belief.units)))(keys)
        return draws.reshape(belief.whitening.centre.shape)

    def outcomes(
        self, belief: RowsBelief, loss: Loss, posterior: SiteDraws, past: Rows
    ) -> Outcomes:
        return outcomes_of(_Observing(belief.function, belief.units), posterior, past)

    def frozen(self, belief: RowsBelief, loss: Loss, draw: Callable[[], SiteDraws]) -> Frozen:
        raise no_snapshot(self)

    @property
    def reference_sampler(self) -> SamplerChoice:
        """What "auto" is on a small model, so that a large one is not held against `SGLD`."""
        return sampler_for(super().reference_sampler, RegressionTarget, online=True)

    def __repr__(self) -> str:
        return super().__repr__().replace("Regression(function=", "regression(", 1)

    def refitted(self, belief: RowsBelief, loss: Loss) -> RowsBelief:
        potential, key = self.target(belief, loss).untilted, base.refit_key(belief.sets)
        whitening = base.refined(belief.whitening, potential, belief.rows.added, key)
        return belief._replace(whitening=whitening)

    def _for(self, problem: Problem) -> Function:
        tasks = problem.tasks if self.traits.uses_tasks else None
        if self.traits.uses_tasks and tasks is None:
            raise checks.InputError(f"{self!r} takes each round's task, and this world has none")
        sizes = Problem(arms=problem.blocks, dim=problem.dim, per_arm=problem.per_arm, tasks=tasks)
        return Function(self.function, sizes)

    def _is_large(self, function: Function) -> bool:
        """The size is judged at two arms and tasks, so that a growing agent keeps its sampler."""
        if self.minibatches is not None:
            return self.minibatches
        two_arms = self._for(replace(function.problem, arms=2, tasks=function.problem.tasks and 2))
        return outline(two_arms).latents.size > MOST_WHITENED


def regression(function: Callable[..., Any], *, minibatches: bool | None = None) -> Regression:
    """An ordinary NumPyro regression as the reward model of `FGTS`, whose posterior is then

        prior · exp(β Σ log p(r | x) + βλ Σ min(clip, max E[r | a]))

    An arm's score is the mean of the observed site. Left out, β is 1, which is Bayes' rule.

    Args:
        function: Takes `x`, which is (rows, dim), and the rewards `y`, which one site observes.
            With named arms `x` holds contexts. A function that has a parameter `arm` then gets
            each row's arm, and any other is copied for each arm. A parameter `arms` gets their
            number, and `units` the means and deviations of `x` and `y` so far. Parameters `task`
            and `tasks` do the same for tasks, and `round` gets each row's number, from 0.
        minibatches: Whether `sampler="auto"` plays by `SGLD`, which is biased, in place of HMC.
            Left out, it does for more than 200 latent values. `posterior()`, `predict` and the
            reference of `diagnose` read all rows either way.

    Examples:
        >>> import jax.numpy as jnp
        >>> import numpyro
        >>> import numpyro.distributions as dist
        >>> import bayesbandit as bb
        >>> def curve(x, y=None):
        ...     a = numpyro.sample("a", dist.Normal())
        ...     numpyro.sample("y", dist.Poisson(jnp.exp(jnp.tanh(a * x[:, 0]))), obs=y)
        >>> bb.FGTS(model=bb.regression(curve))
        FGTS(model=regression(curve), sampler=Auto())
    """
    return Regression(function, minibatches=minibatches)

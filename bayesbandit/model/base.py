"""What `FGTS` asks of a model of the rewards."""

import abc
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core import compiled
from bayesbandit.core.blocks import in_blocks, take
from bayesbandit.core.checks import InputError, SamplerError
from bayesbandit.core.component import Component
from bayesbandit.core.draws import REFERENCE_DRAWS
from bayesbandit.core.frozen import ByTask, Frozen, Weights, WithLevels
from bayesbandit.core.observations import Correction, Observation, Rows
from bayesbandit.core.outcomes import Outcomes, SiteDraws, linear_scores
from bayesbandit.core.policy import SupportCheck, Traits
from bayesbandit.core.predictor import Predictor, generator_of, no_rewards, within
from bayesbandit.core.protocols import Offer, Problem, Scalar
from bayesbandit.likelihoods import densities
from bayesbandit.linear.fast_path import FastPathRule
from bayesbandit.linear.kinds import are_clicks
from bayesbandit.linear.statistics import Statistics
from bayesbandit.linear.traffic.timeline import Briefing
from bayesbandit.posterior.loss import Loss
from bayesbandit.posterior.target import Sites
from bayesbandit.samplers.auto import Auto, SamplerChoice, sampler_for

_CHAINS = 4
_WARMUP = 300
_ROUNDS_AT_ONCE = 16  # a fixed number, so that scoring compiles once


class Sampling(NamedTuple):
    """A posterior, and the sampler that draws from it."""

    sampler: Any
    target: Any


class OwnLevels(NamedTuple):
    """A Gaussian term in each arm's score, which is independent of the target's draw."""

    means: Array
    spreads: Array

    def draw(self, key: PRNGKeyArray) -> Array:
        """For the key of a choice, which the sampler has too."""
        normals = jax.random.normal(jax.random.split(key)[1], self.means.shape)
        return self.means + self.spreads * normals

    def frozen(self, inner: Frozen, key: PRNGKeyArray) -> Frozen:
        normals = generator_of(key).standard_normal(inner.draws + len(self.means))
        return WithLevels(inner, np.array(self.means), np.array(self.spreads), normals)


class Model(Component):
    """Turns past rounds into a posterior, and says how that is sampled.

    What a model keeps of the rounds is its belief, which is any pytree of arrays. A subclass gives
    `init`, `update`, `temperatures` and `target`. If that target is a `Target`, every kernel can
    sample it, and the other methods can stay as they are. It may state any of the `Traits` as
    attributes. For a new prior or likelihood alone, `bb.Prior` and `bb.Likelihood` need much less.
    """

    @abc.abstractmethod
    def init(self, problem: Problem, loss: Loss, key: PRNGKeyArray) -> Any:
        """The belief before any round."""

    @abc.abstractmethod
    def update(self, belief: Any, loss: Loss, observation: Observation) -> Any:
        """The belief after one more round. Its weight is 1 unless `takes_weights` is true."""

    @abc.abstractmethod
    def temperatures(self, belief: Any, loss: Loss) -> tuple[Scalar, Scalar]:
        """The β and λ in force."""

    @abc.abstractmethod
    def target(self, belief: Any, loss: Loss) -> Any:
        """The posterior: a `Target`, or any `Posterior` that the model's own samplers know."""

    def corrected(self, belief: Any, loss: Loss, correction: Correction) -> Any:
        """The belief as it would be had a past round come with its true reward."""
        raise InputError(f"{self!r} cannot correct a reward that it has learnt")

    def briefed(self, belief: Any, loss: Loss, briefing: Briefing) -> Any:
        """The belief once a live agent has told it the present."""
        return belief

    def levels(self, belief: Any) -> OwnLevels | None:
        """Any terms that are added to the target's scores."""
        return None

    def can(self, method: str) -> bool:
        """Whether it does its part in this method of `FGTS`."""
        needs_own = method in ("corrected", "briefed")
        return not needs_own or getattr(type(self), method) is not getattr(Model, method)

    def states_no_model(self) -> bool:
        """Whether it is only a regression for play, so that an agent may answer by its own."""
        return False

    def sampling(self, belief: Any, loss: Loss, choice: SamplerChoice) -> Sampling:
        """How each round's draw is made, given the user's choice of sampler."""
        target = self.target(belief, loss)
        return Sampling(sampler_for(choice, type(target), online=True), target)

    def posterior_sampling(self, belief: Any, loss: Loss, choice: SamplerChoice) -> Sampling:
        """How `posterior()` draws. It runs on the host, so it may depend on the belief."""
        target = target_of(self, belief, loss)
        return Sampling(sampler_for(choice, type(target), online=False), target)

    def untempered(self, belief: Any, loss: Loss) -> tuple[Any, Loss]:
        """The belief and the loss whose target is the plain posterior, by Bayes' rule.

        By default the belief stays as it is, which is right if it keeps no trace of the β and λ
        that were played with. It runs on the host.
        """
        _, lambda_ = temperatures_of(self, belief, loss.untempered)
        if lambda_ != 0:
            raise InputError(
                f"{self!r} has no untempered posterior: it keeps its feel-good term at λ = 0"
            )
        return belief, loss.untempered

    def prior_sites(self, belief: Any, loss: Loss, key: PRNGKeyArray) -> Sites | None:
        """One draw of the target's sites from the prior, or None if it cannot make one."""
        return None

    def outcomes(
        self, belief: Any, loss: Loss, posterior: SiteDraws, past: Rows
    ) -> Outcomes | None:
        """How the past rewards are distributed under draws of the sites, if those can tell.

        It runs on the host, and is given the draws from the plain posterior.
        """
        return None

    def predictor(self, belief: Any, loss: Loss, draws: int, key: PRNGKeyArray) -> Predictor:
        """Draws of the expected rewards under Bayes' rule, for `predict`. It runs on the host.

        This takes the scores of the plain posterior, which is right if they are expected rewards.
        """
        sampling = self.posterior_sampling(*self.untempered(belief, loss), Auto())
        sampling.sampler.check(sampling.target)
        return partial(_score_draws, sampling.target, positions(sampling, draws, key))

    def frozen(self, belief: Any, loss: Loss, draw: Callable[[], SiteDraws]) -> Frozen:
        """How the sites that `draw` gives score arms in a snapshot. By default that is by a·θ."""
        draws = draw()
        if "theta" not in draws:
            raise no_snapshot(self)
        return frozen_by_task(lambda draws: Weights(np.array(draws["theta"])), draws, self.traits)

    def fast_path_rule(
        self, belief: Any, loss: Loss, problem: Problem, keys: PRNGKeyArray
    ) -> FastPathRule | None:
        """How a live agent may follow the posterior in NumPy. The sampler adds the draws."""
        return None

    def with_new_arms(self, belief: Any, loss: Loss, known: int) -> Any:
        """Set up the named arms from number `known` on, after the arms have changed."""
        return belief

    def with_new_features(self, belief: Any, loss: Loss) -> Any:
        """Fit again, after the belief has gained features that were zero in all past rounds."""
        return belief

    def is_scale_free(self) -> bool:
        """Whether it states no number in the features' units, so that any origin suits it."""
        return False

    def check(self, loss: Loss, choice: SamplerChoice) -> None:
        """Refuse settings of `FGTS`, or a sampler, that cannot serve whatever the data."""

    def support_check(self, problem: Problem) -> SupportCheck:
        """A check of rewards that is finer than `reward_range`, once the sizes are known."""
        return lambda rewards: None

    @property
    def reference_sampler(self) -> SamplerChoice:
        """The sampler whose draws `diagnose` holds the played ones against."""
        return Auto(chains=REFERENCE_DRAWS, spaced=False)

    @property
    def traits(self) -> Traits:
        return Traits.of(self)


@compiled.jit_unoptimised
def target_of(model: Any, *arguments: Any) -> Any:
    """The `target` of a model or a prior, by one compiled call."""
    return model.target(*arguments)


@compiled.jit_unoptimised
def temperatures_of(model: Model, belief: Any, loss: Loss) -> tuple[Scalar, Scalar]:
    """The β and λ in force, by one compiled call."""
    return model.temperatures(belief, loss)


def gaussian_outcomes(posterior: SiteDraws, past: Rows) -> Outcomes:
    """The `Outcomes` of the squared error, where the site "theta" gives the scores."""

    def scores(sites: SiteDraws, rows: Rows) -> list[np.ndarray]:
        return [linear_scores(sites["theta"], rows)]

    return densities.outcomes_of(densities.gaussian, scores, posterior, past)


def require_tasks(prior: str, tasks: int, problem: Problem) -> None:
    """Refuse a problem that a prior over so many tasks cannot hold."""
    if problem.tasks is None:
        raise InputError(f"{prior} needs each round's task, and this world has none")
    if problem.tasks > tasks:
        raise InputError(
            f"this world has {problem.tasks} tasks, but {prior} was given tasks={tasks}"
        )


def no_snapshot(model: Model) -> InputError:
    return InputError(
        f"a snapshot cannot serve {model!r}: a worker runs without JAX, and can score arms only by "
        "a·θ. Every prior with every likelihood does so, also inside Nonlinear"
    )


def frozen_by_task(
    frozen: Callable[[SiteDraws], Frozen], draws: SiteDraws, traits: Traits
) -> Frozen:
    """Freeze draws, or each task's own if the task is their second axis."""
    if not traits.uses_tasks:
        return frozen(draws)
    tasks = range(draws["theta"].shape[1])
    return ByTask(tuple(frozen(take(draws, (slice(None), task))) for task in tasks))


def in_range(predictor: Predictor, statistics: Statistics) -> Predictor:
    """Keep a linear model's expected rewards from 0 to 1 if the rewards were clicks."""
    if statistics.rounds <= 0:
        raise no_rewards()
    return within(predictor, 0, 1) if are_clicks(jax.device_get(statistics)) else predictor


def positions(sampling: Sampling, draws: int, key: PRNGKeyArray) -> Any:
    """At least so many positions of fresh chains, along a first axis."""
    found, _ = sampling.sampler.sample(sampling.target, key, _CHAINS, -(-draws // _CHAINS), _WARMUP)
    return jax.tree.map(np.concatenate, found)


def _score_draws(target: Any, positions: Any, offers: Offer) -> np.ndarray:
    scores = in_blocks(partial(_scores, target, positions), offers, _ROUNDS_AT_ONCE)
    if not np.isfinite(scores).all():
        raise SamplerError("some draws of the expected reward are not finite; check the model")
    return np.asarray(scores)


@compiled.jit
def _scores(target: Any, positions: Any, offers: Offer) -> Array:
    of_round = jax.vmap(target.scores, (0, None), out_axes=-1)
    return jax.vmap(of_round, (None, 0))(positions, offers)

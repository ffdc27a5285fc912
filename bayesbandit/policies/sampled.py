"""What a policy that plays draws from a model's posterior can do besides playing."""

import abc
import time
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core import compiled
from bayesbandit.core.blocks import in_blocks, take
from bayesbandit.core.draws import Draws, DrawSettings
from bayesbandit.core.frozen import Frozen
from bayesbandit.core.growth import with_only_arms
from bayesbandit.core.observations import Correction, Observation
from bayesbandit.core.outcomes import SiteDraws
from bayesbandit.core.policy import BasePolicy, SupportCheck, Traits
from bayesbandit.core.predictor import Predictor, within
from bayesbandit.core.protocols import Offer, Problem
from bayesbandit.core.saveable import learnt, restore
from bayesbandit.linear.fast_path import FastPathRule
from bayesbandit.linear.traffic.timeline import Briefing
from bayesbandit.model.base import Model, Sampling, temperatures_of
from bayesbandit.posterior.loss import Loss
from bayesbandit.posterior.target import Sites
from bayesbandit.samplers.auto import Auto, SamplerChoice
from bayesbandit.samplers.chain import ByChain
from bayesbandit.samplers.long_runs import draw_sites
from bayesbandit.samplers.registry import resolve

_WARMUP = 128  # draws before those of a snapshot, in which chains catch up after a `fit`


class SavedState(NamedTuple):
    """A state in a file. Each array of `chains` has a first axis over any number of chains."""

    belief: Any
    chains: Any


class State(NamedTuple):
    """What the model keeps of the data, and the chain that follows its posterior."""

    belief: Any
    chain: Any

    def saved(self) -> SavedState:
        return SavedState(learnt(self.belief), _lone_chains_at(None, learnt(self.chain)))

    def restored(self, saved: SavedState) -> "State":
        chain = _lone_chains_at(0, saved.chains)
        return State(restore(self.belief, saved.belief), restore(self.chain, chain))

    def with_only_arms(self, kept: np.ndarray, fresh: "State") -> "State":
        return State(with_only_arms(self.belief, kept, fresh.belief), fresh.chain)


class SampledPolicy(BasePolicy):
    """A model, a loss and a sampler. A subclass gives those, with `init`, `choose` and `update`."""

    sampler: SamplerChoice

    @property
    @abc.abstractmethod
    def reward_model(self) -> Model:
        """The model of the rewards."""

    @property
    @abc.abstractmethod
    def loss(self) -> Loss:
        """How its posterior is tempered and tilted in play."""

    @property
    def traits(self) -> Traits:
        traits = self.reward_model.traits
        return traits._replace(
            plays_ball=traits.plays_ball and self.loss.smooth is None,  # that needs a list of arms
            takes_weights=traits.takes_weights and super().traits.takes_weights,
        )

    def can(self, method: str) -> bool:
        return super().can(method) and self.reward_model.can(method)

    def states_no_model(self) -> bool:
        return self.reward_model.states_no_model()

    def briefed(self, state: State, briefing: Briefing) -> State:
        return State(self.reward_model.briefed(state.belief, self.loss, briefing), state.chain)

    def as_model_sees(self, offer: Offer) -> Offer:
        return offer if self.reward_model.traits.uses_tasks else offer._replace(task=None)

    def corrected(self, state: State, correction: Correction) -> State:
        if not self.traits.uses_tasks:
            correction = correction.map(Observation.without_task)
        return State(self.reward_model.corrected(state.belief, self.loss, correction), state.chain)

    def posterior(self, state: State, request: DrawSettings, key: PRNGKeyArray) -> Draws:
        """Fresh, long chains on the state's posterior."""
        model, belief, loss = self.reward_model, state.belief, self.loss
        choice = self.sampler if request.sampler is None else resolve(request.sampler)
        if not request.bayes:
            return _draws(model, belief, loss, choice, request, key)

        belief, loss = model.untempered(belief, loss)
        # A sampler that was chosen for play may be biased, so it is used only if it is named again.
        choice = Auto() if request.sampler is None else choice
        draws = _draws(model, belief, loss, choice, request, key)
        if request.past is None:
            return draws
        sites = jax.tree.map(np.concatenate, draws.sites)
        return draws._replace(
            prior=_prior_draws(model, belief, loss, request.draws, key),
            outcomes=model.outcomes(belief, loss, sites, request.past)
            if len(request.past.rewards)
            else None,
        )

    def predictor(self, state: State, problem: Problem, draws: int, key: PRNGKeyArray) -> Predictor:
        predictor = self.reward_model.predictor(state.belief, self.loss, draws, key)
        bounded = within(predictor, *self.traits.reward_range)
        return lambda offers: bounded(self.as_model_sees(offers))

    def frozen(self, state: State, problem: Problem, draws: int, key: PRNGKeyArray) -> Frozen:
        """The draws of so many further choices, with none played twice."""

        def draw() -> SiteDraws:
            keys = jax.random.split(key, _WARMUP + draws)
            chain, sites, is_healthy = _further_draws(self, state, keys)
            if not is_healthy:
                raise self.fault(state._replace(chain=chain))
            return dict(jax.device_get(sites))

        frozen = self.reward_model.frozen(state.belief, self.loss, draw)
        levels = self.reward_model.levels(state.belief)
        return frozen if levels is None else levels.frozen(frozen, key)

    def fast_path_rule(
        self, state: State, problem: Problem, keys: PRNGKeyArray
    ) -> FastPathRule | None:
        sampler, target = self.sampling(state.belief)
        upcoming = sampler.upcoming(state.chain, target, len(keys))
        rule = upcoming and self.reward_model.fast_path_rule(state.belief, self.loss, problem, keys)
        if rule is None:
            return None
        if levels := self.reward_model.levels(state.belief):
            rule = rule._replace(levels=levels.means, level_draws=jax.vmap(levels.draw)(keys))
        return rule._replace(whitened=upcoming.z).at_most(upcoming.rewards, upcoming.choices)

    def sampling(self, belief: Any) -> Sampling:
        """The sampler of play, and the posterior as that sees it."""
        return self.reward_model.sampling(belief, self.loss, self.sampler)

    def last_draw(self, state: State) -> Sites:
        return self.sampling(state.belief).target.sites(state.chain.z)

    def fault(self, state: State) -> Exception:
        return self.sampling(state.belief).sampler.fault(state.chain)

    def with_new_arms(self, state: State, known: int, key: PRNGKeyArray) -> State:
        """The chain starts again, and catches up at the next choice."""
        belief = self.reward_model.with_new_arms(state.belief, self.loss, known)
        return self.with_new_chain(state._replace(belief=belief), key)

    def with_new_features(self, state: State, key: PRNGKeyArray) -> State:
        belief = self.reward_model.with_new_features(state.belief, self.loss)
        return self.with_new_chain(state._replace(belief=belief), key)

    def is_scale_free(self) -> bool:
        return self.reward_model.is_scale_free()

    def with_new_chain(self, state: State, key: PRNGKeyArray) -> State:
        sampler, target = self.sampling(state.belief)
        return State(state.belief, sampler.init(target, key))

    def with_sampler(self, sampler: Any) -> Self:
        return type(self)(**self.all_arguments() | {"sampler": sampler})

    def support_check(self, problem: Problem) -> SupportCheck:
        return self.reward_model.support_check(problem)

    @property
    def reference_sampler(self) -> SamplerChoice:
        return self.reward_model.reference_sampler


def _draws(
    model: Model,
    belief: Any,
    loss: Loss,
    choice: SamplerChoice,
    request: DrawSettings,
    key: PRNGKeyArray,
) -> Draws:
    model.check(loss, choice)
    sampler, target = model.posterior_sampling(belief, loss, choice)
    sampler.check(target)

    draw_sites(sampler, target, key, request.chains, draws=1, warmup=0)  # which compiles
    began = time.perf_counter()
    sites, info = draw_sites(sampler, target, key, request.chains, request.draws, request.warmup)
    seconds = time.perf_counter() - began

    beta, lambda_ = map(float, temperatures_of(model, belief, loss))
    return Draws(
        sites, info, repr(sampler), sampler.adjusted, beta, lambda_, seconds, sampler.mode_search
    )


def _prior_draws(model: Model, belief: Any, loss: Loss, draws: int, key: PRNGKeyArray) -> Any:
    """Sites from the prior, as one chain."""
    return take(in_blocks(partial(_prior_sites, model, belief, loss, key), np.arange(draws)), None)


@compiled.jit
def _prior_sites(model: Model, belief: Any, loss: Loss, key: PRNGKeyArray, numbers: Array) -> Any:
    _, prior_key = jax.random.split(jax.random.fold_in(key, 2))

    def draw(number: Array) -> Sites | None:
        return model.prior_sites(belief, loss, jax.random.fold_in(prior_key, number))

    return jax.vmap(draw)(numbers)


@compiled.jit
def _further_draws(
    policy: SampledPolicy, state: State, keys: PRNGKeyArray
) -> tuple[Any, Sites, Array]:
    """The chain after a draw for each key, their sites, and whether it can still be trusted."""
    sampler, target = policy.sampling(state.belief)
    sampler = sampler.unspaced()

    def draw(chain: Any, key: PRNGKeyArray) -> tuple[Any, Sites]:
        chain, _ = sampler.advance(chain, target, key)
        return chain, target.sites(chain.z)

    chain, sites = jax.lax.scan(draw, state.chain, keys)
    return chain, jax.tree.map(lambda rows: rows[_WARMUP:], sites), sampler.healthy(chain)


def _lone_chains_at(index: int | None, chains: Any) -> Any:
    """Index the arrays of a sampler that has one chain. Several have that axis of their own."""

    def is_several(part: Any) -> bool:
        return isinstance(part, ByChain)

    def indexed(part: Any) -> Any:
        return part if is_several(part) else part[index]

    return jax.tree.map(indexed, chains, is_leaf=is_several)

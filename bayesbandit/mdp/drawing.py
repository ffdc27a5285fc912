"""The base of policies that play each episode on a draw from a posterior."""

import time
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core.checks import InputError
from bayesbandit.core.draws import Draws, DrawSettings, LabelledSites, ModeSearch
from bayesbandit.mdp.lsvi import Past
from bayesbandit.mdp.protocol import EpisodicPolicy, Plan
from bayesbandit.samplers.base import BatchSampler, Draw

_DIMS = {"q": ("stage", "state", "action"), "theta": ("stage", "feature")}


class State(NamedTuple):
    """The past, and any Markov chains."""

    past: Past
    chains: Any = None

    @property
    def cache_fields(self) -> tuple[str, ...]:
        return ("chains",)


class Drawing(EpisodicPolicy):
    """A policy whose `choose` is a draw. Its posterior is what many such draws give."""

    def init(self, problem: Any, key: PRNGKeyArray) -> State:
        return self.with_new_chain(State(Past.empty(problem)), key)

    def with_new_chain(self, state: State, key: PRNGKeyArray) -> State:
        return state

    def posterior(self, state: State, request: DrawSettings, key: PRNGKeyArray) -> Draws:
        """Each draw is one pass back through the stages. It has no one β or λ."""
        if request.bayes:
            raise InputError(
                "bayes=True is for bandits. In an MDP each stage is fitted to the drawn values of "
                "the next, so the rewards have no likelihood of their own"
            )
        if request.sampler not in (None, "auto", "exact"):
            raise InputError(f"{self!r} draws exactly and takes no sampler; bb.FGLSVI has one")
        passes = _Passes(self)
        passes.sample(state, key, request.chains, draws=1, warmup=0)  # which compiles
        began = time.perf_counter()
        warmup = request.warmup * (state.chains is not None)
        sites, info = passes.sample(state, key, request.chains, request.draws, warmup)
        seconds = time.perf_counter() - began
        return Draws(sites, info, "Exact()", True, np.nan, np.nan, seconds, ModeSearch.EXACT)


def sites_of(plan: Plan) -> LabelledSites:
    """Q, and the weights where they are not Q itself."""
    sites = {"q": plan.q} if plan.weights is None else {"q": plan.q, "theta": plan.weights}
    return LabelledSites(sites, {name: _DIMS[name] for name in sites})


class _Passes(BatchSampler):
    """Its target is the policy's state."""

    policy: Drawing

    def first_state(self, target: State, key: PRNGKeyArray) -> Any:
        return self.policy.with_new_chain(target, key).chains

    def next_draw(
        self, chains: Any, target: State, key: PRNGKeyArray, adapting: Array
    ) -> tuple[Any, Draw]:
        state, plan, info = self.policy.choose(target._replace(chains=chains), key)
        return state.chains, (sites_of(plan), info)

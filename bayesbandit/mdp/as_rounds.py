"""An episodic policy in the shape of a bandit's, so that its draws are traced and checked alike.

A round's offer is its whole episode, an arm is the first action, and the scores are all of Q.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core.draws import LabelledSites
from bayesbandit.core.policy import BasePolicy
from bayesbandit.core.protocols import Info
from bayesbandit.mdp.drawing import sites_of
from bayesbandit.mdp.protocol import Episode, Plan, first_best


class PlayedEpisode(NamedTuple):
    """It stands where a bandit has an `Offer`."""

    episode: Episode

    def best_arm(self, q: Array, tie: Array) -> Array:
        return jnp.asarray(first_best(q[0, self.episode.states[0]]))

    def available(self, q: Array) -> Array:
        return q


class Planned(NamedTuple):
    """The policy's state, and its last plan."""

    inner: Any
    plan: Plan


class AsRounds(BasePolicy):
    """It wraps a policy that has a sampler."""

    policy: Any

    def init(self, problem: Any, key: PRNGKeyArray) -> Planned:
        return self.around(self.policy.init(problem, key))

    def around(self, state: Any) -> Planned:
        """The policy's state, before any plan."""
        sizes = state.past.problem
        weights = None if sizes.tabular else np.zeros((sizes.stages, sizes.dim))
        blank: Any = np.zeros((sizes.stages, sizes.states, sizes.arms)), weights
        return Planned(state, Plan(*blank))

    def choose(self, state: Planned, offer: Any, key: PRNGKeyArray) -> tuple[Planned, Array, Info]:
        inner, plan, info = self.policy.choose(state.inner, key)
        return Planned(inner, plan), plan.q, info

    def update(self, state: Planned, offer: Any, arm: Array, reward: Array) -> tuple[Planned, Info]:
        inner, info = self.policy.update(state.inner, offer.episode)
        return state._replace(inner=inner), info

    def last_draw(self, state: Planned) -> LabelledSites:
        return sites_of(state.plan)

    def with_new_chain(self, state: Planned, key: PRNGKeyArray) -> Planned:
        return state._replace(inner=self.policy.with_new_chain(state.inner, key))

    def with_sampler(self, sampler: Any) -> "AsRounds":
        return AsRounds(self.policy.with_sampler(sampler))

    @property
    def sampler(self) -> Any:
        return self.policy.sampler

    @property
    def reference_sampler(self) -> Any:
        return self.policy.reference_sampler

"""The bases of policies that are built around another."""

from typing import Any, Self

import numpy as np
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core.draws import Draws, DrawSettings
from bayesbandit.core.frozen import Frozen
from bayesbandit.core.policy import BasePolicy, SupportCheck, Traits, as_policy, own_policy
from bayesbandit.core.predictor import Predictor
from bayesbandit.core.protocols import Policy, Problem
from bayesbandit.mdp.protocol import refuse_episodic


class Wrapper(BasePolicy):
    """A policy that has the traits of the one inside, and can do only what that can."""

    policy: Any

    def __init__(self, policy: Policy) -> None:
        self.policy = as_policy("policy", policy)
        refuse_episodic(policy, type(self).__name__)

    def argument(self, name: str) -> Any:
        return own_policy(super().argument(name))

    @property
    def traits(self) -> Traits:
        inner: Traits = self.policy.traits
        return inner._replace(takes_weights=inner.takes_weights and super().traits.takes_weights)

    def can(self, method: str) -> bool:
        return super().can(method) and self.policy.can(method)

    def support_check(self, problem: Problem) -> SupportCheck:
        return self.policy.support_check(problem)

    def mapped_problem(self, problem: Problem) -> Problem | None:
        return self.policy.mapped_problem(problem)

    def widenings(self, problem: Problem, is_old: np.ndarray) -> list[np.ndarray]:
        return self.policy.widenings(problem, is_old)

    def is_scale_free(self) -> bool:
        return self.policy.is_scale_free()

    @property
    def sampler(self) -> Any:
        return self.policy.sampler

    @property
    def reference_sampler(self) -> Any:
        return self.policy.reference_sampler

    def with_sampler(self, sampler: Any) -> Self:
        return self._around(self.policy.with_sampler(sampler))

    def with_horizon(self, rounds: Array) -> Self:
        return self._around(self.policy.with_horizon(rounds))

    def _around(self, policy: Any) -> Self:
        return type(self)(**self.all_arguments() | {"policy": policy})


class Enclosing(Wrapper):
    """A wrapper whose state is a named tuple, with the policy's one state as its field `inner`."""

    def within(self, state: Any) -> Any:
        """The policy, as it plays in this state."""
        return self.policy

    def reported(self, values: dict[str, Array], state: Any) -> dict[str, Array]:
        """The policy's sites, as they are shown outside."""
        return values

    def posterior(self, state: Any, request: DrawSettings, key: PRNGKeyArray) -> Draws:
        draws: Draws = self.within(state).posterior(state.inner, request, key)
        return draws._replace(sites=self.reported(draws.sites, state))

    def predictor(self, state: Any, problem: Problem, draws: int, key: PRNGKeyArray) -> Predictor:
        return self.within(state).predictor(state.inner, problem, draws, key)

    def frozen(self, state: Any, problem: Problem, draws: int, key: PRNGKeyArray) -> Frozen:
        return self.within(state).frozen(state.inner, problem, draws, key)

    def last_draw(self, state: Any) -> dict[str, Array]:
        return self.reported(self.within(state).last_draw(state.inner), state)

    def with_new_arms(self, state: Any, known: int, key: PRNGKeyArray) -> Any:
        return state._replace(inner=self.within(state).with_new_arms(state.inner, known, key))

    def with_new_features(self, state: Any, key: PRNGKeyArray) -> Any:
        return state._replace(inner=self.within(state).with_new_features(state.inner, key))

    def with_new_chain(self, state: Any, key: PRNGKeyArray) -> Any:
        return state._replace(inner=self.within(state).with_new_chain(state.inner, key))

    def fault(self, state: Any) -> Exception:
        return self.policy.fault(state.inner)

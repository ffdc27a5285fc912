"""The part that the policies built on one ridge regression share."""

from typing import Any

import jax
from jaxtyping import PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.observations import Correction, Observation, Weight
from bayesbandit.core.policy import BasePolicy
from bayesbandit.core.predictor import Predictor, generator_of
from bayesbandit.core.protocols import Arm, Info, Offer, Problem, Scalar
from bayesbandit.linear import ridge
from bayesbandit.linear.pooling.rewards import pooled
from bayesbandit.linear.ridge import Penalty, Ridge, Rule
from bayesbandit.linear.statistics import Statistics


class Penalised(BasePolicy):
    """A policy that regresses rewards on played arms, with V = ridge·I + Σaaᵀ and θ̂ = V⁻¹Σra.

    Args:
        ridge: Left out, each feature gets a ridge in its own units, and an intercept is centred on
            the mean reward.
    """

    ridge: float | None

    def __init__(self, *, ridge: float | None = None) -> None:
        self.ridge = checks.optional_number("ridge", ridge, above=0)

    def is_scale_free(self) -> bool:
        return self.ridge is None

    def states_no_model(self) -> bool:
        return True

    def with_new_features(self, state: Any, key: PRNGKeyArray) -> Any:
        """Rebuild each regression in the state, under the penalty that its features now ask for."""

        def is_fit(node: Any) -> bool:
            return isinstance(node, Ridge)

        def rebuilt(node: Any) -> Any:
            return ridge.rebuild(node, self.rule, turned=False) if is_fit(node) else node

        return jax.tree.map(rebuilt, state, is_leaf=is_fit)

    def penalty(self, statistics: Statistics) -> Penalty:
        """The penalty to use on these data."""
        if self.ridge is None:
            return ridge.automatic(statistics)
        return ridge.literal(statistics, self.ridge)

    @property
    def rule(self) -> Rule | None:
        """A given ridge never changes, so there is no rule to follow."""
        return self.penalty if self.ridge is None else None

    def learn(self, fit: Ridge, observation: Observation) -> Ridge:
        """Add one round to the regression."""
        # No chain lives in this root's coordinates, so any root of V⁻¹ will do.
        return ridge.update(fit, self.rule, observation, turned=False)


class RidgePolicy(Penalised):
    """A policy whose whole state is the regression on all rounds. A subclass adds `choose`."""

    def init(self, problem: Problem, key: PRNGKeyArray) -> Ridge:
        return ridge.init(problem, self.penalty)

    def update(
        self, fit: Ridge, offer: Offer, arm: Arm, reward: Scalar, weight: Weight = 1
    ) -> tuple[Ridge, Info]:
        return self.learn(fit, Observation(offer, arm, reward, weight)), {}

    def corrected(self, fit: Ridge, correction: Correction) -> Ridge:
        return ridge.corrected(fit, self.rule, correction)

    def predictor(self, fit: Ridge, problem: Problem, draws: int, key: PRNGKeyArray) -> Predictor:
        return pooled(fit.statistics, draws, generator_of(key))

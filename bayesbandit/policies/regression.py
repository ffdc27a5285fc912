"""The part that the policies built on one ridge regression share."""

from jaxtyping import Array, Float, Int, PRNGKeyArray

from bayesbandit.core import checks, ridge
from bayesbandit.core.component import Component
from bayesbandit.core.protocols import Facts, Offer, Problem
from bayesbandit.core.ridge import Ridge


class RidgePolicy(Component):
    """Keeps θ̂ = V⁻¹Σra, with V = ridge·I + Σaaᵀ. A subclass says how to score arms.

    Args:
        ridge: Left out, each feature gets a ridge in its own units, and an intercept is centred on the mean
            reward.
    """

    ridge: float | None

    def __init__(self, *, ridge: float | None = None) -> None:
        self.ridge = checks.optional_number("ridge", ridge, above=0)

    def init(self, problem: Problem, key: PRNGKeyArray) -> Ridge:
        return ridge.init(problem, ridge.rule_for(self.ridge))

    def update(self, fit: Ridge, offer: Offer, arm: Int[Array, ""], reward: Float[Array, ""]) -> tuple[Ridge, Facts]:
        return ridge.update(fit, ridge.rule_for(self.ridge), offer, arm, reward), {}

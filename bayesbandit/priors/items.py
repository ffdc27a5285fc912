"""The regression of items, whose own levels a live agent tells it from time to time."""

from typing import NamedTuple, Self

import jax.numpy as jnp

from bayesbandit.core.observations import Correction, Observation
from bayesbandit.core.protocols import Problem
from bayesbandit.likelihoods import Likelihood
from bayesbandit.linear import ridge
from bayesbandit.linear.ridge import Ridge, Rule
from bayesbandit.linear.statistics import Statistics
from bayesbandit.linear.traffic.levels import Levels
from bayesbandit.linear.traffic.timeline import Briefing


class WithLevels(NamedTuple):
    """A ridge regression of the rewards less their items' levels, with the methods of `Laplace`."""

    fit: Ridge
    levels: Levels

    @classmethod
    def empty(cls, problem: Problem, rule: Rule) -> Self:
        zeros = jnp.zeros(problem.arms)
        return cls(ridge.init(problem, rule), Levels(zeros, zeros, jnp.zeros(())))

    @property
    def statistics(self) -> Statistics:
        return self.fit.statistics

    def add(self, likelihood: Likelihood, rule: Rule, observation: Observation) -> "WithLevels":
        return self._replace(fit=ridge.update(self.fit, rule, self._less_level(observation)))

    def corrected(self, likelihood: Likelihood, rule: Rule, correction: Correction) -> "WithLevels":
        """Briefed sums hold a round with another weight, so only a briefing can take it back."""
        counts = (correction.old.weight == correction.new.weight) | ~self.levels.narrowings.any()
        correction = correction.map(lambda seen: seen._replace(weight=counts * seen.weight))
        return self._replace(fit=ridge.corrected(self.fit, rule, correction.map(self._less_level)))

    def briefed(self, likelihood: Likelihood, rule: Rule, briefing: Briefing) -> "WithLevels":
        fit = self.fit._replace(statistics=self.statistics._replace(**briefing.sums._asdict()))
        return WithLevels(ridge.rebuild(fit, rule), briefing.levels)

    def refitted(self, likelihood: Likelihood, rule: Rule) -> "WithLevels":
        """The items may have other numbers now, so their levels wait for the next briefing."""
        return WithLevels(ridge.rebuild(self.fit, rule), Levels(*map(jnp.zeros_like, self.levels)))

    def _less_level(self, observation: Observation) -> Observation:
        return observation._replace(reward=observation.reward - self.levels.means[observation.arm])

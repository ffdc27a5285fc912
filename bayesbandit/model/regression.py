"""The regression of one part of a likelihood under a Gaussian prior that never changes."""

from typing import Any, NamedTuple

from bayesbandit.core.observations import Correction, Observation
from bayesbandit.core.protocols import Problem
from bayesbandit.likelihoods import Likelihood
from bayesbandit.likelihoods.readout import PartFit
from bayesbandit.linear import ridge
from bayesbandit.linear.ridge import Ridge, Rule
from bayesbandit.model.laplace import Laplace

Fit = Ridge | Laplace | Any
"""The squared error needs only its sums, and any other likelihood also keeps its latest rows.

A prior may have a fit of its own, with the attributes and the methods of `Laplace`.
"""


class PartRegression(NamedTuple):
    """A likelihood, and the rule that gives its prior as a penalty on its sums."""

    likelihood: Likelihood
    rule: Rule

    def start(self, problem: Problem) -> Fit:
        if self.likelihood.is_quadratic:
            return ridge.init(problem, self.rule)
        return Laplace.empty(problem, self.rule)

    def add(self, fit: Fit, observation: Observation) -> Fit:
        if isinstance(fit, Ridge):
            return ridge.update(fit, self.rule, observation)
        return fit.add(*self, observation)

    def corrected(self, fit: Fit, correction: Correction) -> Fit:
        if isinstance(fit, Ridge):
            return ridge.corrected(fit, self.rule, correction)
        return fit.corrected(*self, correction)

    def refitted(self, fit: Fit) -> Fit:
        return ridge.rebuild(fit, self.rule) if isinstance(fit, Ridge) else fit.refitted(*self)


def ridge_of(fit: Fit) -> Ridge:
    """The Gaussian posterior, and the sums behind it."""
    return fit if isinstance(fit, Ridge) else fit.fit


def summary_of(likelihood: Likelihood, fit: Fit) -> PartFit:
    gaussian = ridge_of(fit)
    noise = likelihood.noise_from(gaussian.residual, fit.statistics)
    return PartFit(fit.statistics, noise, gaussian.mean)

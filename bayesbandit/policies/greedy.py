"""No exploration at all."""

from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core.protocols import Facts, Offer
from bayesbandit.core.ridge import Ridge
from bayesbandit.policies.regression import RidgePolicy


class Greedy(RidgePolicy):
    """Play the arm with the highest a·θ̂. It does well wherever contexts vary enough to explore for it."""

    def choose(self, fit: Ridge, offer: Offer, key: PRNGKeyArray) -> tuple[Ridge, Array, Facts]:
        return fit, offer.scores(fit.mean), {}

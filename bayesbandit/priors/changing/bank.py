"""What a changing prior keeps of the past, for one part of a likelihood."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int

from bayesbandit.core.blocks import take
from bayesbandit.core.buffer import FirstRows
from bayesbandit.core.growth import with_only_arms
from bayesbandit.linear.statistics import Statistics
from bayesbandit.priors.changing.filters import Filters


class Bank(NamedTuple):
    """A Kalman filter for each hypothesis about how θ changes.

    The parts of a likelihood change together, so their banks have the same weights and labels.

    Attributes:
        filters: The filters.
        labels: What each hypothesis is, in the prior's own terms.
        statistics: Sums over all rounds, which give the units of features and rewards.
        scales: Each feature's mean square when its weight's prior was set; zero until it is seen.
        steps: The number of rounds that have passed, whatever their weights.
        record: The first observations, if the posterior is the paper's.
    """

    filters: Filters
    labels: Any
    statistics: Statistics
    scales: Float[Array, " dim"]
    steps: Int[Array, ""]
    record: FirstRows | None

    def with_log_weights(self, log_weights: Array) -> "Bank":
        return self._replace(filters=self.filters._replace(log_weights=log_weights))

    def with_only_arms(self, kept: np.ndarray, fresh: "Bank") -> "Bank":
        """What the other arms have told of the noise, and of when the world changed, stays."""
        filters = self.filters._replace(
            mean=self.filters.mean[:, kept],
            reliance=self.filters.reliance[:, kept],
            shift=self.filters.shift[:, kept],
            covariance=self.filters.covariance[:, kept],
            prior_precision=take(self.filters.prior_precision, (slice(None), kept)),
        )
        return self._replace(
            filters=filters,
            statistics=self.statistics.only_blocks(kept),
            record=with_only_arms(self.record, kept, fresh.record),
        )

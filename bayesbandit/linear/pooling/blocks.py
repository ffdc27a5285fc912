"""What the blocks of a regression's sums stand for: plain arms, or items that have features."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesbandit.core.predictor import Predictor, ScoreDraws
from bayesbandit.core.protocols import Offer
from bayesbandit.linear.ratios import ratio


class Blocks:
    """Named arms, or the one weight vector of unnamed ones. An offer has the sums' own features."""

    @property
    def traits(self) -> np.ndarray | None:
        """As in `hierarchy`."""
        return None

    def as_in_sums(self, offers: Offer) -> Offer:
        return offers

    def scores(self, weights: np.ndarray) -> Predictor:
        """a·θ, for what `pooled_draws` gives."""
        return ScoreDraws(weights)


@dataclass(frozen=True)
class Items(Blocks):
    """An item's weights for the context lie about those that its features v predict.

    An offer has the products (x, 1) ⊗ (v, 1) of the first items, and the sums have (x, 1).

    Attributes:
        values: Each item's v.
        origin: The mean of those that have been tried.
        scales: What brings each feature's deviation from that into a trait.
    """

    values: np.ndarray
    origin: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, is_tried: Any) -> Self:
        """Numbers are standardised, and all traits together get a variance of 1."""
        is_indicator = np.isin(values, (0, 1)).all(0)
        deviations = np.where(np.ptp(values, axis=0) > 0, values.std(0), 0)
        scales = np.where(is_indicator, 1, ratio(1, deviations))
        length = max(np.linalg.norm(scales * deviations), 1)
        return cls(values, values[is_tried if is_tried.any() else ...].mean(0), scales / length)

    @property
    def traits(self) -> np.ndarray:
        return np.insert((self.values - self.origin) * self.scales, 0, 1, axis=1)

    def as_in_sums(self, offers: Offer) -> Offer:
        contexts: Any = self._products(offers)[:, 0, :, -1]
        return offers._replace(features=contexts)

    def scores(self, weights: np.ndarray) -> Predictor:
        theta, by_trait = np.split(weights, [len(self.values)])

        def predictor(offers: Offer) -> np.ndarray:
            arms, contexts = offers.mask.shape[1], self.as_in_sums(offers)
            scores = ScoreDraws(theta[:arms])(contexts)
            # `explain` offers items with other features than they have.
            changes = self._products(offers)[:, :, -1, :-1] - self.values[:arms]
            if changes.any():
                scores += (changes * self.scales) @ ScoreDraws(by_trait)(contexts)
            return scores

        return predictor

    def _products(self, offers: Offer) -> np.ndarray:
        return np.reshape(offers.features, (*offers.mask.shape, -1, self.values.shape[1] + 1))

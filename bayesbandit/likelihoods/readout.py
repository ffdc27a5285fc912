"""From fitted weights to scores, expected rewards and the sites of a draw."""

from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bayesbandit.core.frozen import Frozen, Weights
from bayesbandit.core.predictor import Predictor, ScoreDraws
from bayesbandit.core.protocols import Offer, Scalar, Scores, Theta
from bayesbandit.linear.statistics import Statistics

AllWeights = Float[Array, "*tasks blocks_of_all_parts dim"]
"""The weight vectors of each part of a likelihood, one part after another."""


class PartFit(NamedTuple):
    """What any prior can tell of its fit to one part of a likelihood.

    Attributes:
        statistics: The sums over all rounds.
        noise: The variance by which those sums must be divided to give a log likelihood.
        estimate: The weights that fit all those rounds, or None if they change with time.
    """

    statistics: Statistics
    noise: Scalar
    estimate: Theta | None


class Readout(eqx.Module):
    """How a likelihood with one score reads its weights, given the rounds so far.

    Attributes:
        likelihood: The likelihood.
        variance: The noise variance of a reward, from which β and λ are chosen.
        slope: The reward that one unit of a·θ is worth, at the mean reward.
        ceiling: About the greatest a·θ that the rewards have shown, for an automatic clip.
        noises: The `noise` of each part's fit.
    """

    sites_of_parts: ClassVar[tuple[str, ...]] = ("theta",)

    likelihood: Any
    variance: Scalar
    slope: Scalar
    ceiling: Scalar
    noises: tuple[Scalar, ...]

    @property
    def shares(self) -> tuple[Any, ...]:
        """How much each part's weights count in θ, on which the feel-good term acts."""
        return (1.0,)

    def parts(self, weights: AllWeights) -> list[Array]:
        return jnp.split(weights, len(self.noises), axis=-2)

    def theta(self, weights: AllWeights) -> Theta:
        return weights

    def scores(self, weights: AllWeights, offer: Offer) -> Scores:
        """Scores that rank the arms as their expected rewards do."""
        return offer.scores(weights)

    def sites(self, weights: AllWeights) -> dict[str, Array]:
        return {"theta": weights}

    def predictor(self, draws: dict[str, Any], generator: np.random.Generator) -> Predictor:
        """The expected rewards under draws of `sites`, which lie along a first axis."""
        scores = ScoreDraws(np.moveaxis(draws["theta"], 0, -1))
        return lambda offers: np.asarray(self.likelihood.mean(scores(offers)))

    def frozen(self, draws: dict[str, Any]) -> Frozen:
        """`scores` under such draws, for a snapshot."""
        return Weights(np.array(draws["theta"]))

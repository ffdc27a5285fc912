"""Revenue: a chance that a round pays at all, times a positive amount."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.special import expit

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.frozen import ChanceTimesAmount, Frozen, Weights
from bayesbandit.core.observations import Correction, Observation
from bayesbandit.core.predictor import Predictor, ScoreDraws
from bayesbandit.core.protocols import Offer, Problem, Scalar, Scores, Theta
from bayesbandit.likelihoods import densities
from bayesbandit.likelihoods.base import Likelihood, RewardDistribution
from bayesbandit.likelihoods.densities import Density, Fitted
from bayesbandit.likelihoods.families import Bernoulli, Normal
from bayesbandit.likelihoods.readout import AllWeights, PartFit, Readout
from bayesbandit.linear.moments import Moments
from bayesbandit.linear.spreads import LOG_AMOUNTS
from bayesbandit.linear.statistics import Statistics

ByBlock = Float[Array, " blocks"]

_PURCHASES = 30.0  # that the common noise of the amounts counts for, beside an arm's own


class LogAmounts(Normal):
    """The logarithms of the amounts, over the rounds that paid."""

    def effect(self, statistics: Statistics, noise: Scalar) -> Scalar | float:
        return LOG_AMOUNTS.typical

    def noise_from(self, residual: Array, statistics: Statistics) -> Array:
        """Logarithms have no unit, so one made-up error of 1 can stand for what is not yet seen."""
        return (jnp.maximum(residual, 0) + 1) / (statistics.rounds + 1)


class Takings(NamedTuple):
    """The totals of `Revenue`.

    Attributes:
        unit: The first reward above zero. Amounts are measured in it, so that the currency does
            not matter.
        rewards: The mean and the spread of all rewards.
        by_block: The total reward of each weight vector.
    """

    unit: Scalar
    rewards: Moments
    by_block: ByBlock

    def with_unit_for(self, reward: Scalar) -> "Takings":
        is_first = (reward > 0) & (self.rewards.high == 0)
        return self._replace(unit=jnp.where(is_first, reward, self.unit))

    def plus(self, observation: Observation, sign: int = 1) -> "Takings":
        block, _, reward, weight = observation.row
        return self._replace(by_block=self.by_block.at[block].add(sign * weight * reward))

    def split(self, observation: Observation) -> tuple[Observation, Observation]:
        """Whether a round paid, and its log amount, which has no weight if it did not."""
        reward, paid = observation.reward, observation.reward > 0
        log_amount = jnp.log(jnp.where(paid, reward / self.unit, 1))
        amount = observation._replace(reward=log_amount, weight=observation.weight * 1.0 * paid)
        return observation._replace(reward=paid.astype(float)), amount

    def with_only_arms(self, kept: np.ndarray, fresh: "Takings") -> "Takings":
        return self._replace(by_block=self.by_block[kept])


class Revenue(RewardDistribution):
    """Two parts, each with weights of its own.

    P(r > 0) = σ(a·chance),   log r | r > 0 ~ N(a·amount, s²)
    """

    reward_range: ClassVar[tuple[float, float]] = (0.0, checks.LARGEST)

    @property
    def parts(self) -> tuple[Likelihood, ...]:
        return Bernoulli(), LogAmounts()

    def start(self, problem: Problem) -> Takings:
        return Takings(jnp.ones(()), Moments.empty(), jnp.zeros(problem.blocks))

    def learn(
        self, totals: Takings, observation: Observation
    ) -> tuple[Takings, tuple[Observation, ...]]:
        totals = totals.with_unit_for(observation.reward).plus(observation)
        rewards = totals.rewards.add(observation.reward, observation.weight)
        return totals._replace(rewards=rewards), totals.split(observation)

    def corrected(
        self, totals: Takings, correction: Correction
    ) -> tuple[Takings, tuple[Correction, ...]]:
        old, new = correction.old, correction.new
        totals = totals.with_unit_for(new.reward).plus(new).plus(old, sign=-1)
        rewards = totals.rewards.corrected(correction)
        pairs = zip(totals.split(old), totals.split(new), strict=True)
        by_part = tuple(correction._replace(old=old, new=new) for old, new in pairs)
        return totals._replace(rewards=rewards), by_part

    def readout(self, totals: Takings, fits: tuple[PartFit, ...]) -> "RevenueReadout":
        clicks, amounts = fits
        bernoulli, log_amounts = self.parts
        miss_rate = 1 - bernoulli.mean(bernoulli.level(clicks.statistics))
        of_chance, of_amount = bernoulli.ceiling(clicks[0]), log_amounts.ceiling(amounts[0])
        return RevenueReadout(
            likelihood=self,
            variance=totals.rewards.deviation**2,
            slope=totals.rewards.mean,  # θ is on the scale of the logarithm of the mean reward
            ceiling=miss_rate * of_chance + of_amount,
            noises=(clicks.noise, amounts.noise),
            miss_rate=miss_rate,
            offsets=Offsets.of(amounts, totals),
        )

    def density(self, totals: Takings, fitted: Fitted) -> Density:
        return densities.revenue(fitted, float(totals.unit))


class Offsets(NamedTuple):
    """What must be added to each block's mean log amount to give the log of its mean amount.

    For log-normal amounts that is half of their variance. Amounts need not be log-normal, so a
    common term makes the fitted amounts add up to the real ones.

    Attributes:
        halves: Half of each block's variance.
        common: That term, with the logarithm of the unit.
        purchases: The number of amounts that each block has had.
    """

    halves: ByBlock
    common: Scalar
    purchases: ByBlock

    @classmethod
    def of(cls, amounts: PartFit, totals: Takings) -> "Offsets":
        sums, noise, theta = amounts
        ones = sums.columns.constant  # without an intercept, the counts below are zero

        def by_block(values: Array) -> ByBlock:
            """A prior over tasks has several blocks for each of these."""
            return values.reshape(len(totals.by_block), -1).sum(1)

        counts = by_block(sums.gram @ ones @ ones)
        squares = by_block(sums.second_moment @ ones)
        errors = counts * noise
        if theta is not None:
            fitted = jnp.vecdot(theta, jnp.matvec(sums.gram, theta) - 2 * sums.moment)
            has_all = jnp.isclose(squares.sum(), sums.squares) & ones.any()
            errors = jnp.where(has_all, jnp.maximum(squares + by_block(fitted), 0), errors)
        halves = (errors + _PURCHASES * noise) / (counts + _PURCHASES) / 2

        means = by_block(sums.moment @ ones) / jnp.where(counts > 0, counts, 1)
        scatter = (sums.squares - counts @ means**2) / counts.sum()
        excess = halves - counts @ halves / counts.sum()
        if_log_normal = counts @ jnp.exp(means + scatter / 2 + excess)
        ratio = totals.by_block.sum() / if_log_normal
        return cls(halves, jnp.log(jnp.where(ratio > 0, ratio, totals.unit)), counts)

    def draws(self, count: int, generator: np.random.Generator) -> np.ndarray:
        """(blocks, count), with the doubt about each variance and about the common term."""
        halves, common, purchases = jax.device_get(self)
        freedom = (purchases + _PURCHASES)[:, None]
        own = halves[:, None] * generator.chisquare(freedom, (len(halves), count)) / freedom
        variance = 2 * halves.mean()
        error = np.sqrt(np.log1p((np.expm1(variance) - variance) / max(purchases.sum(), 1)))
        shared = purchases @ (own - halves[:, None]) / max(purchases.sum(), 1)
        return own - shared + common + error * generator.standard_normal(count)


class RevenueReadout(Readout):
    """An arm's score is its expected reward.

    θ is the slope of that score's logarithm in the features, at the overall rate of purchases.

    Attributes:
        miss_rate: The share of rounds that paid nothing.
        offsets: From log amounts to mean amounts.
    """

    sites_of_parts: ClassVar[tuple[str, ...]] = ("chance", "amount")

    miss_rate: Scalar
    offsets: Offsets

    @property
    def shares(self) -> tuple[Any, ...]:
        return self.miss_rate, 1.0

    def theta(self, weights: AllWeights) -> Theta:
        chance, amount = self.parts(weights)
        return self.miss_rate * chance + amount

    def scores(self, weights: AllWeights, offer: Offer) -> Scores:
        chance, amount = map(offer.scores, self.parts(weights))
        offsets = self.offsets.halves + self.offsets.common
        return jnp.exp(jax.nn.log_sigmoid(chance) + amount + offsets)

    def sites(self, weights: AllWeights) -> dict[str, Array]:
        chance, amount = self.parts(weights)
        return {"theta": self.theta(weights), "chance": chance, "amount": amount}

    def predictor(self, draws: dict[str, Any], generator: np.random.Generator) -> Predictor:
        if self.slope <= 0:
            raise InputError("no round has paid yet, so revenue has no unit to be predicted in")
        chance, amount = (ScoreDraws(np.moveaxis(draws[n], 0, -1)) for n in self.sites_of_parts)
        offsets = self.offsets.draws(len(draws["amount"]), generator)
        return lambda offers: expit(chance(offers)) * np.exp(amount(offers) + offsets)

    def frozen(self, draws: dict[str, Any]) -> Frozen:
        chance, amount = (Weights(np.array(draws[name])) for name in self.sites_of_parts)
        offsets = np.asarray(self.offsets.halves + self.offsets.common)
        return ChanceTimesAmount(chance, amount, offsets)

"""The posterior of the current θ under a bank of filters, and its sampler."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray
from scipy.special import softmax

from bayesbandit.core import compiled
from bayesbandit.core.blocks import in_blocks, take
from bayesbandit.core.draws import ModeSearch
from bayesbandit.core.predictor import generator_of
from bayesbandit.core.protocols import Info, Offer, Scores
from bayesbandit.likelihoods.readout import AllWeights, Readout
from bayesbandit.model.targets import PartGaussian, TiltedGaussian, tilted
from bayesbandit.posterior.optimism import Optimism
from bayesbandit.posterior.target import Sites, pick
from bayesbandit.priors.changing.filters import roots_of, with_wider_prior
from bayesbandit.samplers.base import Sampler
from bayesbandit.samplers.chain import Chain
from bayesbandit.samplers.population import Members

_MODE_LIFE = 25  # rounds; θ moves, and the modes with it


ByHypothesis = Float[Array, " hypotheses"]


class HypothesisAndWeights(NamedTuple):
    """A position."""

    hypothesis: Int[Array, ""]
    weights: AllWeights


class PartFilters(NamedTuple):
    """The Gaussian N(mean, noise·covariance) of one part's weights, under each hypothesis.

    Tempering narrows a Gaussian's prior along with the rest. With `priors`, the precision of each
    one's prior and the most that a draw's may have, a given scale stays as it was given.
    """

    means: Float[Array, "hypotheses blocks dim"]
    covariances: Float[Array, "hypotheses blocks dim dim"]
    noises: ByHypothesis
    priors: tuple[Float[Array, "hypotheses blocks dim"], Float[Array, "hypotheses dim"]] | None

    def gaussian(self, hypothesis: Int[Array, ""] | int) -> PartGaussian:
        mean, covariance, noise, priors = take(self, hypothesis)
        root = roots_of(covariance)
        if priors is not None:
            mean, root = with_wider_prior(mean, root, *priors)
        return PartGaussian(mean, root, noise)


class Hypotheses(NamedTuple):
    """A mixture of tilted Gaussians.

    A hypothesis's feel-good term is its effective age times the mean term of a past round. That is
    exact for a switching world with one arm set, and an approximation otherwise.

    Attributes:
        log_weights: The log probability of each hypothesis.
        parts: Its Gaussians.
        variances: The noise variance of a reward under it.
        inverse_temperatures: Its β.
        feel_goods: Its λ.
        shares_of_past: Its effective age, over the number of rounds.
        summaries: What `posterior()` reports of it.
        optimism: The feel-good term over the whole past.
        readout: How weights give scores.
    """

    log_weights: ByHypothesis
    parts: tuple[PartFilters, ...]
    variances: ByHypothesis
    inverse_temperatures: ByHypothesis
    feel_goods: ByHypothesis
    shares_of_past: ByHypothesis
    summaries: dict[str, Array]
    optimism: Optimism
    readout: Readout

    def given(self, hypothesis: Int[Array, ""] | int) -> TiltedGaussian:
        """The posterior of the weights under one hypothesis."""
        parts = [part.gaussian(hypothesis) for part in self.parts]
        lambda_ = self.feel_goods[hypothesis] * self.shares_of_past[hypothesis]
        temperatures = self.inverse_temperatures[hypothesis], lambda_
        return tilted(parts, self.readout, temperatures, self.variances[hypothesis], self.optimism)

    def most_tilted(self) -> TiltedGaussian:
        """The posterior under the oldest hypothesis. A sampler that serves it serves them all."""
        return self.given(self.shares_of_past.argmax())

    def scores(self, position: HypothesisAndWeights, offer: Offer) -> Scores:
        return self.readout.scores(position.weights, offer)

    def sites(self, position: HypothesisAndWeights) -> Sites:
        return self.readout.sites(position.weights) | take(self.summaries, position.hypothesis)


class MixedChain(NamedTuple):
    """The inner chain is whitened, so it stays typical when the hypothesis changes."""

    z: HypothesisAndWeights
    inner: Any

    @property
    def cache_fields(self) -> tuple[str, ...]:
        return ("z",)


class Mixed(Sampler):
    """Draws a hypothesis exactly, and then θ under it by the sampler inside."""

    sampler: Sampler

    @property
    def adjusted(self) -> bool:  # type: ignore[override]
        return self.sampler.adjusted

    @property
    def mode_search(self) -> ModeSearch:
        return self.sampler.mode_search

    def init(self, target: Hypotheses, key: PRNGKeyArray) -> MixedChain:
        position = HypothesisAndWeights(jnp.zeros((), int), target.given(0).mean)
        return MixedChain(position, self.sampler.init(target.given(0), key))

    def advance(
        self, chain: MixedChain, target: Hypotheses, key: PRNGKeyArray
    ) -> tuple[MixedChain, Info]:
        pick_key, inner_key = jax.random.split(key)
        hypothesis = pick(target.log_weights, jax.random.uniform(pick_key))
        given = target.given(hypothesis)
        inner, info = self.sampler.advance(chain.inner, given, inner_key)
        position = HypothesisAndWeights(hypothesis, given.weights(inner.z))
        weights = jnp.exp(target.log_weights)
        expected = {name: weights @ values for name, values in target.summaries.items()}
        return MixedChain(position, _with_short_lived_modes(inner)), info | expected

    def unspaced(self) -> "Mixed":
        return Mixed(self.sampler.unspaced())

    def healthy(self, chain: MixedChain) -> Bool[Array, ""]:
        return self.sampler.healthy(chain.inner)

    def allows(self, target: Hypotheses, offer: Offer) -> Bool[Array, ""]:
        return self.sampler.allows(target.most_tilted(), offer)

    def fault(self, chain: MixedChain) -> Exception:
        return self.sampler.fault(chain.inner)

    def check(self, target: Hypotheses) -> None:
        self.sampler.check(_given(target, np.asarray(target.shares_of_past).argmax()))

    def sample(
        self, target: Hypotheses, key: PRNGKeyArray, chains: int, draws: int, warmup: int
    ) -> tuple[HypothesisAndWeights, Info]:
        """Each hypothesis that is picked at all gets chains of its own, to take its draws from."""
        chances = softmax(np.asarray(target.log_weights))
        picks: Any = generator_of(key).choice(len(chances), (chains, draws), p=chances)
        found: Any = None
        for hypothesis in np.unique(picks):
            is_picked = picks == hypothesis
            turns = (is_picked.cumsum(1) - 1).clip(0)
            given, own_key = _given(target, hypothesis), jax.random.fold_in(key, hypothesis)
            z, info = self.sampler.sample(given, own_key, chains, int(turns.max()) + 1, warmup)
            weights = in_blocks(partial(_weights, given), np.concatenate(z))
            weights = weights.reshape(chains, -1, *weights.shape[1:])
            own = take((weights, info), (np.arange(chains)[:, None], turns))
            found = found or own
            for kept, new in zip(jax.tree.leaves(found), jax.tree.leaves(own), strict=True):
                kept[is_picked] = new[is_picked]
        weights, info = found
        return HypothesisAndWeights(picks, weights), info


@compiled.jit
def _given(target: Hypotheses, hypothesis: Array) -> TiltedGaussian:
    return target.given(hypothesis)


@compiled.jit
def _weights(target: TiltedGaussian, z: Array) -> Array:
    return jax.vmap(target.weights)(z)


def _with_short_lived_modes(chain: Any) -> Any:
    if not isinstance(chain, Chain | Members) or chain.modes is None:
        return chain
    due = jnp.minimum(chain.modes.due, chain.rounds + _MODE_LIFE)
    return chain._replace(modes=chain.modes._replace(due=due))

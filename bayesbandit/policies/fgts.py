"""Feel-good Thompson sampling (Zhang, "Feel-Good Thompson Sampling for Contextual Bandits and Reinforcement
Learning"), over the linear policies of a prior."""

from typing import Any, Literal, NamedTuple

import equinox as eqx
import jax
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.component import Component
from bayesbandit.core.draws import Draws, Request
from bayesbandit.core.loss import Loss
from bayesbandit.core.protocols import Facts, Offer, Problem
from bayesbandit.priors import Gaussian
from bayesbandit.samplers.chains import run_chains
from bayesbandit.samplers.driver import Chain, Sampler
from bayesbandit.samplers.registry import resolve


class State(NamedTuple):
    """What the prior keeps of the data, and the chain that follows its posterior."""

    belief: Any
    chain: Chain


class FGTS(Component):
    """Draw θ from the posterior below, and play the arm that is best for it.

        p(θ) ∝ prior(θ) · exp(−β Σ (r − a·θ)² + βλ Σ min(clip, max a·θ))

    The sums run over past rounds, and the maximum over the arms that each round offered.

    Args:
        prior: One of `bb.priors`; `Gaussian()` if left out.
        sampler: A name, or one of `bb.samplers`.
        inverse_temperature: β. Left out, 8/σ̂², with σ̂ the estimated noise.
        feel_good: λ; 0 is Thompson sampling. Left out, σ̂/√t after t rounds.
        clip: A number, None for no clip, or "auto" to clip only where the posterior could be improper.
        smooth: The temperature, in units of reward, of a soft maximum to use in place of the plain one.
        horizon: T, if it is known. An automatic λ is then σ̂/√T.
        memory: How many distinct arm sets to keep; past that a sample stands for them. None keeps all.
    """

    prior: Gaussian
    sampler: Sampler
    inverse_temperature: float | None
    feel_good: float | None
    fixed_clip: float | None
    automatic_clip: bool = eqx.field(static=True)
    smooth: float | None
    horizon: int | None = eqx.field(static=True)
    memory: int | None = eqx.field(static=True)

    def __init__(
        self,
        prior: Gaussian | None = None,
        *,
        sampler: Any = "auto",
        inverse_temperature: float | None = None,
        feel_good: float | None = None,
        clip: float | Literal["auto"] | None = "auto",
        smooth: float | None = None,
        horizon: int | None = None,
        memory: int | None = 4096,
    ) -> None:
        if not isinstance(prior, Gaussian | None):
            raise checks.InputError(f"prior must be one of bb.priors, such as bb.priors.Gaussian(); got {prior!r}")
        self.prior = Gaussian() if prior is None else prior
        self.sampler = resolve(sampler)
        self.inverse_temperature = checks.optional_number("inverse_temperature", inverse_temperature, above=0)
        self.feel_good = checks.optional_number("feel_good", feel_good, least=0)
        self.automatic_clip = isinstance(clip, str) and clip == "auto"
        self.fixed_clip = None if self.automatic_clip else checks.optional_number("clip", clip)
        self.smooth = checks.optional_number("smooth", smooth, above=0)
        self.horizon = checks.optional_integer("horizon", horizon)
        self.memory = checks.optional_integer("memory", memory)

    @property
    def clip(self) -> float | str | None:
        return "auto" if self.automatic_clip else self.fixed_clip

    @property
    def loss(self) -> Loss:
        return Loss(self.inverse_temperature, self.feel_good, self.fixed_clip, self.smooth, self.horizon, self.memory)

    def init(self, problem: Problem, key: PRNGKeyArray) -> State:
        belief_key, chain_key = jax.random.split(key)
        belief = self.prior.init(problem, self.loss, belief_key)
        return State(belief, self.sampler.init(self.prior.target(belief, self.loss), chain_key))

    def choose(self, state: State, offer: Offer, key: PRNGKeyArray) -> tuple[State, Array, Facts]:
        target = self.prior.target(state.belief, self.loss)
        chain, facts = self.sampler.advance(state.chain, target, key)
        return State(state.belief, chain), offer.scores(target.theta(chain.z)), facts

    def update(self, state: State, offer: Offer, arm: Array, reward: Array) -> tuple[State, Facts]:
        return State(self.prior.update(state.belief, self.loss, offer, arm, reward), state.chain), {}

    def posterior(self, state: State, request: Request, key: PRNGKeyArray) -> Draws:
        sampler = (self.sampler if request.sampler is None else resolve(request.sampler)).offline()
        target = self.prior.target(state.belief, self.loss)
        z, facts = run_chains(sampler, target, key, chains=request.chains, draws=request.draws, warmup=request.warmup)
        beta, lambda_ = self.prior.temperatures(state.belief, self.loss)
        settings = {"sampler": repr(sampler), "inverse_temperature": float(beta), "feel_good": float(lambda_)}
        return Draws({"theta": jax.vmap(jax.vmap(target.theta))(z)}, facts, settings)

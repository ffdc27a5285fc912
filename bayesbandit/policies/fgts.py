"""Feel-good Thompson sampling."""

from typing import Any, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.component import Component
from bayesbandit.core.observations import Observation, Weight
from bayesbandit.core.protocols import Arm, Info, Offer, Problem, Scalar, Scores
from bayesbandit.likelihoods import Likelihood
from bayesbandit.model.base import Model
from bayesbandit.model.prior import Prior
from bayesbandit.policies.sampled import SampledPolicy, State
from bayesbandit.posterior import schedule
from bayesbandit.posterior.arm_sets import Memory
from bayesbandit.posterior.loss import Loss
from bayesbandit.posterior.schedule import OfRound, Setting
from bayesbandit.priors import Auto
from bayesbandit.recipes.choice import RewardModel, model_for
from bayesbandit.samplers.registry import resolve


class FGTS(SampledPolicy):
    """Draw θ from the posterior below, and play the arm that is best for it.

        p(θ) ∝ prior(θ) · exp(−β Σ (r − a·θ)² + βλ Σ min(clip, max a·θ))

    The sums run over past rounds, and the maximum over the arms that each round offered. The second
    sum is the feel-good term, which favours a θ under which some arm would have paid well.

    Source: "The Power of Feel-Good Thompson Sampling: A Unified Framework for Linear Bandits",
    Section 4.2.

    Args:
        prior: One of `bb.priors`, or your own `bb.Prior`. Left out, it is `Auto()`.
        model: A likelihood in place of the squared error: `bb.recipes.logistic`, `counts` or
            `revenue`, or your own `bb.Likelihood`. Or a whole model, which states its own prior:
            another recipe, a `bb.regression`, or a NumPyro function of a `bb.History`.
        sampler: A name, one of `bb.samplers`, your own `bb.Kernel`, or a NumPyro kernel class.
        inverse_temperature: β, as a number or a function of the round t = 1, 2, … that JAX can
            trace. Left out, a multiple of 1/σ̂², with σ̂ the estimated noise.
        feel_good: λ, likewise; 0 is Thompson sampling. Left out, at most σ̂/√t. Under the Gaussian
            prior it shrinks with the number of arms.
        clip: A number, None for no clip, or "auto": the largest |reward| under a model or
            `LowRank`, and otherwise none.
        smooth: The temperature, in units of reward, of a soft maximum in place of the plain one.
        smooth_clip: τ, in units of reward. The clip of a round's best score g then has no kink:
            it is clip − τ·softplus((clip − g)/τ). It needs a number as `clip`.
        horizon: T, if it is known. An automatic λ then has it in place of t.
        memory: How many distinct arm sets to keep; past that a sample stands for them. None keeps
            all. "auto" is 4,096, or 512 under a changing prior, and at most 1 GiB of them.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.MultiArmed([0.1, 0.9])
        >>> arms = bb.simulate(env, bb.FGTS(), rounds=200).data["arm"]
        >>> bool(arms.mean() > 0.7)  # mostly the better arm
        True
    """

    prior: Prior | Model | None
    model_part: Any  # a model that is a component, whose numbers are traced
    model_function: Any = eqx.field(static=True)
    inverse_temperature: Setting
    feel_good: Setting
    fixed_clip: float | None
    automatic_clip: bool = eqx.field(static=True)
    smooth: float | None
    smooth_clip: float | None
    horizon: int | None = eqx.field(static=True)
    memory: Memory = eqx.field(static=True)
    epoch: Array | None

    def __init__(
        self,
        prior: Prior | Model | None = None,
        *,
        model: RewardModel | None = None,
        sampler: Any = "auto",
        inverse_temperature: float | OfRound | None = None,
        feel_good: float | OfRound | None = None,
        clip: float | Literal["auto"] | None = "auto",
        smooth: float | None = None,
        smooth_clip: float | None = None,
        horizon: int | None = None,
        memory: Memory = "auto",
    ) -> None:
        self.prior = Auto() if prior is None and model is None else prior
        self.model_part = model if isinstance(model, Component) else None
        self.model_function = None if isinstance(model, Component) else model
        self.sampler = resolve(sampler)
        self.inverse_temperature = schedule.checked(
            "inverse_temperature", inverse_temperature, above=0
        )
        self.feel_good = schedule.checked("feel_good", feel_good, least=0)
        self.automatic_clip = isinstance(clip, str) and clip == "auto"
        self.fixed_clip = None if self.automatic_clip else checks.optional_number("clip", clip)
        self.smooth = checks.optional_number("smooth", smooth, above=0)
        self.smooth_clip = checks.optional_number("smooth_clip", smooth_clip, above=0)
        if smooth_clip is not None and self.fixed_clip is None:
            raise InputError("smooth_clip rounds off the clip, so give clip a number too")
        self.horizon = checks.optional_integer("horizon", horizon)
        is_automatic = isinstance(memory, str) and memory == "auto"
        self.memory = "auto" if is_automatic else checks.optional_integer("memory", memory)
        self.epoch = None
        self.reward_model.check(self.loss, self.sampler)
        if isinstance(model, Likelihood):
            model.require_rising_mean()

    def init(self, problem: Problem, key: PRNGKeyArray) -> State:
        belief_key, chain_key = jax.random.split(key)
        belief = self.reward_model.init(problem, self.loss, belief_key)
        return self.with_new_chain(State(belief, chain=None), chain_key)

    def choose(self, state: State, offer: Offer, key: PRNGKeyArray) -> tuple[State, Scores, Info]:
        """Move the chain to a draw from the posterior, and score the arms by that draw."""
        offer = self.as_model_sees(offer)
        # By default these are a `Population` of `CrankNicolson` chains and a `TiltedGaussian`.
        sampler, target = self.reward_model.sampling(state.belief, self.loss, self.sampler)
        chain, info = sampler.advance(state.chain, target, key)
        scores = target.scores(chain.z, offer)
        if levels := self.reward_model.levels(state.belief):
            scores += levels.draw(key)

        # Scores of NaN stop the play, and `fault` then says why.
        usable = sampler.healthy(chain) & sampler.allows(target, offer)
        return State(state.belief, chain), jnp.where(usable, scores, jnp.nan), info

    def update(
        self, state: State, offer: Offer, arm: Arm, reward: Scalar, weight: Weight = 1
    ) -> tuple[State, Info]:
        """Add the round to the model's belief. The chain follows at the next choice."""
        observation = Observation(self.as_model_sees(offer), arm, reward, weight)
        belief = self.reward_model.update(state.belief, self.loss, observation)
        return State(belief, state.chain), {}

    @property
    def reward_model(self) -> Model:
        return model_for(self.prior, self.model)

    @property
    def loss(self) -> Loss:
        return Loss(
            inverse_temperature=self.inverse_temperature,
            feel_good=self.feel_good,
            clip=self.fixed_clip,
            automatic_clip=self.automatic_clip,
            smooth=self.smooth,
            horizon=self.horizon,
            memory=self.memory,
            epoch=self.epoch,
            smooth_clip=self.smooth_clip,
        )

    def with_horizon(self, rounds: Array) -> "FGTS":
        return eqx.tree_at(lambda policy: policy.epoch, self, rounds, is_leaf=lambda x: x is None)

    @property
    def model(self) -> RewardModel | None:
        return self.model_function if self.model_part is None else self.model_part

    @property
    def clip(self) -> float | str | None:
        return "auto" if self.automatic_clip else self.fixed_clip

    def argument(self, name: str) -> Any:
        return schedule.as_given(super().argument(name))

"""Tasks whose θ share a few directions."""

from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.observations import Correction, Observation
from bayesbandit.core.protocols import Offer, Problem, Scalar
from bayesbandit.likelihoods.base import RewardDistribution
from bayesbandit.linear.ridge import Penalty
from bayesbandit.linear.statistics import Statistics
from bayesbandit.model.base import Sampling, require_tasks
from bayesbandit.model.prior import Fits, Learnt, Part, Prior
from bayesbandit.model.regression import Fit
from bayesbandit.posterior.loss import Loss
from bayesbandit.priors.gaussian import automatic_penalty
from bayesbandit.priors.lowrank.factors import Factors, LowRankPosterior
from bayesbandit.priors.lowrank.sweeps import FactorLMC, KernelGibbs, LinearisedGibbs
from bayesbandit.samplers import HMC, LMC, Auto, Kernel
from bayesbandit.samplers.auto import SamplerChoice, has_several_chains
from bayesbandit.samplers.exact import NO_EXACT_DRAWS


class LowRank(Prior):
    """Each task's θ mixes `rank` shared directions, with weights of its own.

        θ = Bw,    B ~ N(0, scale²),    w ~ N(0, 1/rank) for each task

    With named arms, the arms' weight vectors together are one θ. The product has exponential
    tails, so `clip="auto"` clips the feel-good term at the largest |reward|.

    Source: "The Power of Feel-Good Thompson Sampling", Section 5.1.4 and Appendix B.2.

    Args:
        rank: The number of shared directions.
        tasks: The number of tasks.
        scale: The standard deviation of a weight of θ: one number, or one a feature. The paper's is
            √(rank/dim). Left out, it is chosen as for `Gaussian`.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.Lifelong(dim=3, arms=3, noise=0.1, tasks=4, rank=1)
        >>> policy = bb.FGTS(bb.priors.LowRank(rank=1, tasks=4))
        >>> bool(bb.simulate(env, policy, rounds=200).data["regret"].mean() < 0.1)
        True
    """

    uses_tasks: ClassVar[bool] = True

    rank: int = eqx.field(static=True)
    tasks: int = eqx.field(static=True)
    scale: np.ndarray | None

    def __init__(self, *, rank: int, tasks: int, scale: ArrayLike | None = None) -> None:
        self.rank = checks.integer("rank", rank)
        self.tasks = checks.integer("tasks", tasks)
        self.scale = checks.scale(scale)

    @property
    def is_given(self) -> bool:
        """The prior is applied to the sums in each round, and is no part of the fit."""
        return False

    def check(self, likelihood: RewardDistribution, loss: Loss, choice: SamplerChoice) -> None:
        if has_several_chains(choice):
            raise InputError("under LowRank a sampler has one chain; leave chains out")
        if isinstance(choice, Auto):
            return
        if not isinstance(choice, Kernel | LMC):
            raise InputError(NO_EXACT_DRAWS)
        if isinstance(choice, Kernel) and not choice.precondition:
            raise InputError("under LowRank a kernel is always preconditioned")

    def start(self, part: Part, problem: Problem) -> Fit:
        """The fit is a plain regression with a block for each weight vector and task."""
        checks.per_feature(problem.dim, scale=self.scale)
        require_tasks("LowRank", self.tasks, problem)
        size = problem.blocks * problem.dim
        if self.rank > size:
            raise InputError(f"rank={self.rank} is above the dimension of θ, {size}")
        arms = self.tasks * problem.blocks
        return super().start(part, Problem(arms=arms, dim=problem.dim, per_arm=True))

    def learn(
        self, parts: tuple[Part, ...], fits: Fits, observations: tuple[Observation, ...]
    ) -> Fits:
        return super().learn(parts, fits, tuple(map(self._stacked, observations)))

    def revise(
        self, parts: tuple[Part, ...], fits: Fits, corrections: tuple[Correction, ...]
    ) -> Fits:
        return super().revise(parts, fits, tuple(each.map(self._stacked) for each in corrections))

    def penalty(self, part: Part, statistics: Statistics) -> Penalty:
        """The ridge of a plain regression, which estimates the noise or where to expand."""
        if part.likelihood.is_quadratic:
            return part.likelihood.penalty(statistics)
        return automatic_penalty(part, statistics)

    def temperatures(self, learnt: Learnt) -> tuple[Scalar, Scalar]:
        return learnt.loss.temperatures(learnt.readout.variance, learnt.fits[0].statistics.rounds)

    def target(self, learnt: Learnt) -> LowRankPosterior:
        return self._posterior(learnt, learnt.loss.clipped_at(learnt.readout.ceiling), self.scale)

    def draw(self, learnt: Learnt, key: PRNGKeyArray) -> Array:
        target = self.target(learnt)
        return target.theta(target.prior_draw(key))

    def sampling(self, learnt: Learnt, choice: SamplerChoice) -> Sampling:
        if isinstance(choice, LMC):
            return Sampling(FactorLMC(choice), self._papers_target(learnt))
        if isinstance(choice, Kernel):
            return Sampling(KernelGibbs(choice), self.target(learnt))
        assert isinstance(choice, Auto)
        return Sampling(LinearisedGibbs(choice.steps), self.target(learnt))

    def posterior_sampling(self, learnt: Learnt, choice: SamplerChoice) -> Sampling:
        """The default here is exact, unlike the one in play."""
        return self.sampling(
            learnt, HMC(steps=choice.steps, jump=True) if isinstance(choice, Auto) else choice
        )

    def untempered_sampling(self, learnt: Learnt) -> Sampling:
        return self.sampling(learnt, Auto())

    def reference_sampler(self, likelihood: RewardDistribution) -> SamplerChoice:
        return HMC(jump=True)

    def _papers_target(self, learnt: Learnt) -> LowRankPosterior:
        """The posterior unclipped and with the paper's prior, unless the user gave those."""
        size = learnt.fits[0].statistics.moment.size // self.tasks
        scale = (self.rank / size) ** 0.5 if self.scale is None else self.scale
        return self._posterior(learnt, learnt.loss, scale)

    def _posterior(self, learnt: Learnt, loss: Loss, scale: Any) -> LowRankPosterior:
        """The blocks of the likelihood's parts lie one after another, and share each task's w."""
        readout = learnt.readout
        beta, lambda_ = self.temperatures(learnt)

        def of_part(part: Part, fit: Fit, noise: Scalar) -> tuple[Array, ...]:
            factor = 2 * beta * readout.variance / noise
            sums, weakest = fit.statistics, part.likelihood.penalty(fit.statistics)
            gram, moment = factor * self._by_task(sums.gram), factor * self._by_task(sums.moment)
            centre = weakest.centre * (scale is None)
            own_scale = (factor * weakest.ridge) ** -0.5 if scale is None else scale
            by_block = (jnp.broadcast_to(each, moment.shape[1:]) for each in (centre, own_scale))
            return gram, moment - gram @ centre, *by_block

        grams, moments, centres, scales = zip(
            *map(of_part, learnt.parts, learnt.fits, readout.noises), strict=True
        )
        centre = jnp.concatenate(centres)
        return LowRankPosterior(
            gram=jnp.concatenate(grams, axis=1),
            moment=jnp.concatenate(moments, axis=1),
            centre=centre,
            scale=jnp.concatenate(scales),
            inverse_temperature=beta * readout.variance / readout.noises[0],
            tilt=beta * lambda_ * readout.slope,
            sets=learnt.sets,
            loss=loss,
            readout=readout,
            fits=learnt.fits,
            zeros=Factors(
                jnp.zeros((*centre.shape, self.rank)), jnp.zeros((self.tasks, self.rank))
            ),
        )

    def _stacked(self, observation: Observation) -> Observation:
        """A round as the regression sees it. Blocks lie arm by arm, so a new arm's come last."""
        block, played, _, _ = observation.row
        stacked_block = block * self.tasks + jnp.asarray(observation.offer.task)
        return observation._replace(offer=Offer(played, jnp.ones(1, bool)), arm=stacked_block)

    def _by_task(self, stacked: Array) -> Array:
        """The stacked blocks, with an axis for the task and then one for the weight vector."""
        return stacked.reshape(-1, self.tasks, *stacked.shape[1:]).swapaxes(0, 1)

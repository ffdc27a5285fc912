"""θ moves a little every round. `models/drifting.py` states the paper's posterior plainly."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.observations import Row
from bayesbandit.core.protocols import Problem
from bayesbandit.likelihoods.base import RewardDistribution
from bayesbandit.model.base import Sampling
from bayesbandit.model.prior import Learnt, Part, is_squared_error
from bayesbandit.posterior.loss import Loss
from bayesbandit.posterior.target import Sites
from bayesbandit.priors.changing.bank import Bank
from bayesbandit.priors.changing.filters import Filters, is_papers, score_of
from bayesbandit.priors.changing.hypotheses import ByHypothesis
from bayesbandit.priors.changing.path_lmc import PathLMC, RandomWalk
from bayesbandit.priors.changing.paths import Record
from bayesbandit.priors.changing.prior import Changing
from bayesbandit.priors.changing.walks import DriftingPaths
from bayesbandit.samplers import LMC
from bayesbandit.samplers.auto import SamplerChoice

# A rate of drift is named by its window: the number of past rounds that a filter still learns from.
WALK_WINDOWS = np.array([np.inf, 10_000, 2500, 1000, 400, 160, 64, 25, 10])
TREND_WINDOWS = np.array([2000.0, 1000, 500, 250, 120, 60])
TREND_PERSISTENCE = 4.0  # a trend keeps its direction for this many windows
PERSISTENCES = np.array([0.0, 4, 16, 64, 256, 1024, 4096])  # for a step whose length is given
LONGEST_RECORD = 2000
# No rate's log weight falls below this, so that it can come back when the world's rate changes.
_LEAST_LOG_WEIGHT = -30.0
_LONGEST_WINDOW = 1e12
_PRIORS_A_WINDOW = 4


class Rates(NamedTuple):
    """What each hypothesis says of the steps.

    Attributes:
        windows: Its window in rounds, which sets their size; infinite if that is given.
        persistences: For how many rounds they keep their direction; zero for a random walk.
    """

    windows: Any
    persistences: Any


class Drifting(Changing):
    """θ takes a Gaussian step each round.

        θ₁ ~ N(0, scale²),    θₜ₊₁ = θₜ + N(0, (path_length/horizon)²/dim · I)

    That is the paper's posterior, which it takes when FGTS is given both β and λ. Otherwise rates
    of drift are weighed by their plain evidence, only the draw of the current θ is tempered and
    tilted (a cut posterior), and trends, whose steps keep their direction, are weighed too.

    Source: "The Power of Feel-Good Thompson Sampling", Sections 3.2.3 and 5.1.3.

    Args:
        path_length: How far θ travels within FGTS's `horizon`. Left out, the rate is learnt.
        scale: The standard deviation: one number, or one a feature. Left out, it is chosen as for
            `Gaussian`.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.Drifting(dim=2, arms=3, noise=0.1, path_length=3)
        >>> result = bb.simulate(env, bb.FGTS(bb.priors.Drifting()), rounds=200)
        >>> bool(result.data["regret"].mean() < 0.1)
        True
    """

    path_length: float | None

    def __init__(self, *, path_length: float | None = None, scale: ArrayLike | None = None) -> None:
        self.path_length = checks.optional_number("path_length", path_length, least=0)
        self.scale = checks.scale(scale)

    def check(self, likelihood: RewardDistribution, loss: Loss, choice: SamplerChoice) -> None:
        if self.path_length is not None and loss.horizon is None:
            raise InputError(
                "path_length needs FGTS(horizon=), the number of rounds that it is spread over"
            )
        if not isinstance(choice, LMC):
            return
        fully_given = self.path_length is not None and loss.literal
        fully_given &= is_squared_error(likelihood)
        if not fully_given or (loss.horizon or 0) > LONGEST_RECORD or choice.jump:
            raise InputError(
                "under Drifting, sampler='lmc' is the paper's Algorithm 2. It needs path_length, "
                f"inverse_temperature, feel_good and a horizon of at most {LONGEST_RECORD}, and "
                "has the squared error and makes no jumps"
            )
        if choice.chains > 1 or choice.renew not in (None, 1):
            raise InputError(
                "under Drifting, sampler='lmc' has one chain and finds its best arms in every "
                "step; leave chains and renew out"
            )

    def sampling(self, learnt: Learnt, choice: SamplerChoice) -> Sampling:
        if not isinstance(choice, LMC):
            return super().sampling(learnt, choice)
        (bank,), (part,) = learnt.fits, learnt.parts
        paths, centre = self.path_prior(bank, part), self.first_penalty(bank, part).centre
        target = RandomWalk(paths, centre, Record(*bank.record.rows), bank.steps, part.loss)
        return Sampling(PathLMC(choice), target)

    def posterior_sampling(self, learnt: Learnt, choice: SamplerChoice) -> Sampling:
        if isinstance(choice, LMC):
            return self.sampling(learnt, choice)
        return super().posterior_sampling(learnt, choice)

    def recorded_rounds(self, part: Part) -> int:
        """Algorithm 2 needs every round."""
        if not is_papers(part):
            return 0
        return max(super().recorded_rounds(part), min(part.loss.horizon or 0, LONGEST_RECORD))

    def hypotheses(self, problem: Problem, part: Part) -> tuple[Filters, Rates]:
        """A filter's state is θ, and then its last step."""
        rates = self._rates(part)
        count = len(rates.windows)
        log_weights = jnp.full(count, -np.log(count))
        return Filters.empty(log_weights, problem.blocks, 2 * problem.dim), rates

    def advance(self, bank: Bank, part: Part) -> Bank:
        """step ← ρ·step + noise, and then θ ← θ + step."""
        filters = bank.filters
        persistences, steps = self._rates(part).persistences, self._step_variances(bank, part)
        with np.errstate(divide="ignore"):
            rho = np.exp(-1 / persistences)

        def moved(values: Array, axis: int = -1) -> Array:
            theta, step = jnp.split(values, 2, axis)
            step = step * np.expand_dims(rho, tuple(range(1, values.ndim)))
            return jnp.concatenate([theta + step, step], axis)

        # The same noise enters the step and θ.
        noise_variances = (1 - rho[:, None] ** 2) * steps
        noise = jnp.tile(jax.vmap(jnp.diag)(noise_variances), (1, 2, 2))
        filters = filters._replace(
            mean=moved(filters.mean),
            reliance=moved(filters.reliance),
            shift=moved(filters.shift),
            covariance=moved(moved(filters.covariance), axis=-2) + noise[:, None],
        )
        if (precision := filters.prior_precision) is not None:
            # This is what a step adds to a walk's variance, and the most that it adds to a trend's.
            added = steps * (1 + 2 * jnp.minimum(bank.steps, persistences))[:, None]
            precision /= 1 + precision * jnp.tile(added, 2)[:, None]
            filters = filters._replace(prior_precision=precision)
        if not is_papers(part):
            log_weights = jnp.maximum(filters.log_weights, _LEAST_LOG_WEIGHT)
            filters = filters._replace(log_weights=log_weights)
        return bank._replace(filters=filters)

    def remembered(self, bank: Bank, part: Part, row: Row, age: Array) -> ByHypothesis:
        """A row fades as the drift since then grows beside the doubt about its score."""
        _, variances = jax.vmap(lambda one: score_of(one, row, jnp.zeros(())))(bank.filters)
        in_one_direction = 1 + jnp.minimum(age, 2 * self._rates(part).persistences)
        drift = age * in_one_direction * (self._step_variances(bank, part) @ row.played**2)
        return jnp.exp(-jnp.nan_to_num(drift / variances))

    def describe(self, bank: Bank, part: Part) -> tuple[ByHypothesis, Sites]:
        persistences = self._rates(part).persistences
        variances = self._step_variances(bank, part)
        # A filter's window is where its error from the noise meets its error from the drift.
        ratio = (self._one_round_variance(bank, part)[None] / variances).mean(1)
        as_walk = jnp.sqrt(ratio / (1 + 2 * persistences))
        as_trend = (2 * ratio * persistences) ** 0.25
        windows = jnp.fmax(as_walk, as_trend).clip(1, _LONGEST_WINDOW)
        ages = windows * jnp.tanh(bank.steps / windows)
        return ages, {"drift": jnp.sqrt(self.noises(bank, part) * variances.sum(1))}

    def path_prior(self, bank: Bank, part: Part) -> DriftingPaths:
        steps = jnp.sqrt(self.noise(bank, part) * self._step_variances(bank, part))
        return DriftingPaths(self.prior_scale(bank, part), steps)

    def _rates(self, part: Part) -> Rates:
        """The paper's posterior has random walks alone."""
        if self.path_length is not None:
            persistences = PERSISTENCES[:1] if is_papers(part) else PERSISTENCES
            return Rates(np.full_like(persistences, np.inf), persistences)
        walks = Rates(WALK_WINDOWS, np.zeros_like(WALK_WINDOWS))
        trends = Rates(TREND_WINDOWS, TREND_PERSISTENCE * TREND_WINDOWS)
        return walks if is_papers(part) else jax.tree.map(np.append, walks, trends)

    def _step_variances(self, bank: Bank, part: Part) -> Float[Array, "hypotheses dim"]:
        """The variance of a step of each weight, in units of the noise variance."""
        one_round = self._one_round_variance(bank, part)
        if self.path_length is not None:
            variance = (self.path_length / part.loss.length) ** 2 / one_round.size
            return jnp.outer(variance / self.units(bank, part), jnp.ones_like(one_round))
        windows, persistences = self._rates(part)
        if not part.is_squared_error:
            # A window too short to hold a few events would know less than the prior does.
            shortest = _PRIORS_A_WINDOW * jnp.mean(one_round * self.first_penalty(bank, part).ridge)
            windows = jnp.maximum(windows, shortest)
        shares = jnp.where(persistences == 0, windows**-2.0, 2 * TREND_PERSISTENCE * windows**-3.0)
        return jnp.outer(shares, one_round)

    def _one_round_variance(self, bank: Bank, part: Part) -> Float[Array, " dim"]:
        """n rounds tell each weight with about 1/n of this variance."""
        statistics = bank.statistics
        mean_weight = (statistics.rounds + 1) / (bank.steps + 1)
        precisions = (
            statistics.columns.norms * part.likelihood.information(statistics) * mean_weight
        )
        return precisions.size / precisions

"""θ stays put, and now and then is drawn afresh. `models/switching.py` states it plainly."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import betaln, xlog1py, xlogy
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.observations import Row
from bayesbandit.core.protocols import Problem, Scalar
from bayesbandit.likelihoods.base import RewardDistribution
from bayesbandit.linear.statistics import Statistics
from bayesbandit.model.prior import Part
from bayesbandit.posterior.loss import Loss
from bayesbandit.posterior.target import Sites
from bayesbandit.priors.changing.bank import Bank
from bayesbandit.priors.changing.filters import Filters, is_papers
from bayesbandit.priors.changing.hypotheses import ByHypothesis
from bayesbandit.priors.changing.paths import Path
from bayesbandit.priors.changing.prior import Changing
from bayesbandit.samplers import LMC
from bayesbandit.samplers.auto import SamplerChoice

HYPOTHESES = 16  # the change points kept; each round a new one replaces the least likely
# A hazard that is learnt has a Beta prior, as if so many rounds had changed and had not.
PRIOR_CHANGES = 0.5
PRIOR_STAYS = 99.5
_GREATEST_HAZARD = 0.999


class ChangePoints(NamedTuple):
    """The round of each hypothesis's last change, and its expected number of changes."""

    starts: Int[Array, " hypotheses"]
    switches: Float[Array, " hypotheses"]


class SwitchingPaths(NamedTuple):
    """A `PathPrior` whose choice says, for each round but the first, whether θ changes there."""

    scale: Float[Array, " dim"]
    hazard: Array | float | None

    def first_choice(self, length: int, key: PRNGKeyArray) -> Bool[Array, " rounds"]:
        can_change = jnp.isfinite(self.log_prior(jnp.ones(1)))
        return jax.random.uniform(key, (length - 1,)) < jnp.where(can_change, 1 / length, 0)

    def propose(self, choice: Array, key: PRNGKeyArray) -> Array:
        """Flip one round, or exchange it with the next, which moves a change point."""
        here, exchanging = jax.random.randint(key, (2,), 0, jnp.array([choice.size, 2]))
        pair = jnp.array([here, (here + 1) % choice.size])
        exchanged = choice.at[pair].set(choice[pair[::-1]])
        flipped = choice.at[here].set(~choice[here])
        return jnp.where(exchanging, exchanged, flipped)

    def log_prior(self, choice: Array) -> Scalar:
        changes = choice.sum(dtype=float)
        stays = choice.size - changes
        if self.hazard is None:
            return betaln(PRIOR_CHANGES + changes, PRIOR_STAYS + stays)
        return xlogy(changes, self.hazard) + xlog1py(stays, -self.hazard)

    def deviations(self, choice: Array, u: Path) -> Path:
        """Each stretch takes the u of its last round, so the current θ stays as changes move."""
        ends_stretch = jnp.append(choice, True)
        ends = jnp.where(ends_stretch, jnp.arange(len(u)), len(u))
        own_end = jax.lax.cummin(ends, reverse=True)
        return self.scale[None, None] * u[own_end]

    def summaries(self, choice: Array) -> Sites:
        rounds = jnp.arange(1, choice.size + 1)
        return {"change_point": jnp.where(choice, rounds, 0).max()}


class Switching(Changing):
    """Before each round, with some hazard, θ is drawn afresh.

        θₜ₊₁ ~ N(0, scale²) with probability switches/horizon, and otherwise θₜ₊₁ = θₜ

    It takes the paper's posterior when FGTS is given both β and λ. Otherwise change points are
    weighed by their plain evidence, and only the draw of the current θ is tempered and tilted (a
    cut posterior).

    Source: "The Power of Feel-Good Thompson Sampling", Sections 3.2.2 and 5.1.2.

    Args:
        switches: How many changes to expect within FGTS's `horizon`. Left out, the hazard is
            learnt: (changes so far + ½)/(rounds + 100).
        scale: The standard deviation: one number, or one a feature. Left out, it is chosen as for
            `Gaussian`.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.Switching(dim=2, arms=3, noise=0.1, switches=1)
        >>> result = bb.simulate(env, bb.FGTS(bb.priors.Switching()), rounds=200)
        >>> bool(result.data["regret"].mean() < 0.1)
        True
    """

    switches: float | None

    def __init__(self, *, switches: float | None = None, scale: ArrayLike | None = None) -> None:
        self.switches = checks.optional_number("switches", switches, least=0)
        self.scale = checks.scale(scale)

    def check(self, likelihood: RewardDistribution, loss: Loss, choice: SamplerChoice) -> None:
        if self.switches is not None and (loss.horizon or 0) <= self.switches:
            raise InputError(
                f"switches={self.switches:g} needs a greater FGTS(horizon=) to be counted over"
            )
        if isinstance(choice, LMC):
            raise InputError(
                "sampler='lmc' needs a density on the whole path, and a piecewise constant path "
                "has none"
            )

    def hypotheses(self, problem: Problem, part: Part) -> tuple[Filters, ChangePoints]:
        only_the_first = jnp.full(HYPOTHESES, -jnp.inf).at[0].set(0)
        filters = Filters.empty(only_the_first, problem.blocks, problem.dim)
        return filters, ChangePoints(jnp.zeros(HYPOTHESES, int), jnp.zeros(HYPOTHESES))

    def advance(self, bank: Bank, part: Part) -> Bank:
        """A change before the next round becomes a hypothesis, in place of the least likely."""
        filters, labels = bank.filters, bank.labels
        rounds = bank.steps
        hazard = self._hazard(part.loss)
        if hazard is None:
            hazard = (labels.switches + PRIOR_CHANGES) / (rounds - 1 + PRIOR_CHANGES + PRIOR_STAYS)
        if_changed = filters.log_weights + jnp.log(hazard)
        if_stayed = filters.log_weights + jnp.log1p(-hazard)

        parents = jnp.nan_to_num(jax.nn.softmax(if_changed))
        zeros = jnp.zeros_like(filters.mean[0])
        precision = self.first_penalty(bank, part).ridge
        if self.scale is None and part.is_squared_error and not is_papers(part):
            precision *= _rarity(bank.statistics)
        new_filter = Filters(
            log_weights=jax.nn.logsumexp(if_changed),
            mean=zeros,
            reliance=zeros + bank.statistics.columns.constant[None],
            shift=zeros,
            covariance=zeros[..., None] + jnp.diag(1 / precision)[None],
            residual=parents @ filters.residual,
            prior_precision=None if filters.prior_precision is None else zeros + precision[None],
        )
        new_label = ChangePoints(starts=rounds, switches=parents @ labels.switches + 1)

        def replace_least_likely(old: Array, new: Array) -> Array:
            return old.at[if_stayed.argmin()].set(new)

        filters = filters._replace(log_weights=if_stayed)
        filters = jax.tree.map(replace_least_likely, filters, new_filter)
        filters = filters._replace(log_weights=jax.nn.log_softmax(filters.log_weights))
        labels = jax.tree.map(replace_least_likely, labels, new_label)
        return bank._replace(filters=filters, labels=labels)

    def remembered(self, bank: Bank, part: Part, row: Row, age: Array) -> ByHypothesis:
        return (bank.labels.starts < bank.steps - age).astype(float)

    def describe(self, bank: Bank, part: Part) -> tuple[ByHypothesis, Sites]:
        ages = bank.steps - bank.labels.starts
        return ages.astype(float), {"change_point": bank.labels.starts}

    def path_prior(self, bank: Bank, part: Part) -> SwitchingPaths:
        return SwitchingPaths(self.prior_scale(bank, part), self._hazard(part.loss))

    def _hazard(self, loss: Loss) -> Array | None:
        if self.switches is None:
            return None
        return jnp.minimum(self.switches / loss.length, _GREATEST_HAZARD)


def _rarity(statistics: Statistics) -> Scalar:
    """About 1/p if only a share p of the rewards is off zero, or off the top; 1 for Gaussian ones.

    A new θ must have this much less variance, or one rare reward would look like a change.
    """
    rounds, squares, largest = statistics.rounds, statistics.squares, statistics.largest
    # The second bound serves where `magnitude` misses rounds, such as those of forgotten arms.
    size = jnp.fmax(statistics.magnitude.sum(), squares / largest) / rounds
    # Each side is the variance of the rewards' distance from a bound, over its squared mean.
    off_zero = squares / rounds / size**2 - 1
    mean = statistics.mean_reward
    off_top = (squares / rounds - mean**2) / (largest - mean) ** 2
    return jnp.fmin(jnp.maximum(off_zero, off_top), rounds).clip(1)

"""A uniform prior on a finite class of policies, with exact weights."""

import math
from typing import Any, ClassVar, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.observations import Correction, Observation, Rows
from bayesbandit.core.outcomes import Outcomes, SiteDraws
from bayesbandit.core.predictor import Predictor
from bayesbandit.core.protocols import Problem
from bayesbandit.linear import ridge
from bayesbandit.model.base import Model, gaussian_outcomes, in_range, require_tasks
from bayesbandit.posterior.loss import Loss
from bayesbandit.posterior.target import Sites
from bayesbandit.priors.finite import nets
from bayesbandit.priors.finite.base import PolicyClass, Temperatures
from bayesbandit.priors.finite.constant import Constant
from bayesbandit.priors.finite.paths import Paths
from bayesbandit.priors.finite.tasks import SharedBasis
from bayesbandit.samplers import Auto, Exact
from bayesbandit.samplers.auto import SamplerChoice

_ROUNDING = 1e-9  # so that 2P/ε is not rounded down from a whole number


class Finite(Model):
    """θₜ is one of `thetas`, and each allowed sequence Θ of them is as likely as the next.

        P(Θ) ∝ exp(−β Σ (r − a·θₜ)² + βλ Σ min(clip, max a·θₜ))

    With `thetas` alone θ never changes. Draws are exact, and `memory` is unused. Where θ may
    change, each round is weighed with the β and λ in force in it, so give both as numbers for the
    paper's algorithm; a β that is left out is then that of Bayes' rule.

    Source: "The Power of Feel-Good Thompson Sampling", Section 4.2, Algorithm 1, with the classes
    of Appendix E.

    Args:
        thetas: (members, dim), or for named arms (members, arms, dim). With `bases`, they are the
            w that a task may have, (members, rank).
        switches: θ changes at most so often within FGTS's `horizon`.
        path_length: P, for the paper's class of slow paths: those with ⌊2P/ε⌋ changes or fewer.
        epsilon: That ε. The class comes within ε of each such path if `thetas` is an ε/2-net.
        bases: The B that all tasks may share: (count, dim, rank), or (count, arms, dim, rank).
        tasks: With `bases`, the number of tasks. Each has θ = Bw for a w of its own.

    Examples:
        >>> import bayesbandit as bb
        >>> prior = bb.priors.Finite.net(dim=2, epsilon=0.2, switches=1)
        >>> env = bb.envs.Switching(dim=2, arms=3, noise=0.1, switches=1)
        >>> regret = bb.simulate(env, bb.FGTS(prior, horizon=200), rounds=200).data["regret"]
        >>> bool(regret.mean() < 0.15)
        True
    """

    plays_ball: ClassVar[bool] = True

    thetas: np.ndarray
    switches: int | None = eqx.field(static=True)
    path_length: float | None = eqx.field(static=True)
    epsilon: float | None = eqx.field(static=True)
    bases: np.ndarray | None
    tasks: int | None = eqx.field(static=True)

    def __init__(
        self,
        thetas: ArrayLike,
        *,
        switches: int | None = None,
        path_length: float | None = None,
        epsilon: float | None = None,
        bases: ArrayLike | None = None,
        tasks: int | None = None,
    ) -> None:
        _check_one_class(switches=switches, path_length=path_length, tasks=tasks)
        _check_together(path_length=path_length, epsilon=epsilon)
        _check_together(bases=bases, tasks=tasks)
        self.switches = checks.optional_integer("switches", switches, least=0)
        self.path_length = checks.optional_number("path_length", path_length, least=0)
        self.epsilon = checks.optional_number("epsilon", epsilon, above=0)
        self.tasks = checks.optional_integer("tasks", tasks)
        if bases is None:
            shapes = ("members", "dim"), ("members", "arms", "dim")
            self.thetas = checks.array("thetas", thetas, *shapes)
            self.bases = None
            return
        of_bases = ("count", "dim", "rank"), ("count", "arms", "dim", "rank")
        self.bases = checks.array("bases", bases, *of_bases)
        self.thetas = checks.array("thetas", thetas, ("members", "rank"))
        if self.thetas.shape[-1] != self.bases.shape[-1]:
            raise InputError(
                "with bases, each of thetas needs a weight for each of a basis's "
                f"{self.bases.shape[-1]} columns; got {self.thetas.shape[-1]}"
            )

    @classmethod
    def net(
        cls,
        *,
        dim: int,
        epsilon: float,
        radius: float = 1.0,
        switches: int | None = None,
        path_length: float | None = None,
        rank: int | None = None,
        tasks: int | None = None,
    ) -> Self:
        """An ε-net: in every round, some one sequence is within `epsilon` of θ.

        That holds for any θ with ‖θ‖ ≤ radius that never changes, or has at most so many
        `switches`, or at most this `path_length`, or has so many `tasks` of this `rank`.
        """
        dim = checks.integer("dim", dim)
        epsilon = checks.number("epsilon", epsilon, above=0)
        radius = checks.number("radius", radius, above=0)
        _check_one_class(switches=switches, path_length=path_length, tasks=tasks)
        _check_together(rank=rank, tasks=tasks)
        if path_length is not None:
            members = nets.of_ball(dim, epsilon / 2, radius)
            return cls(members, path_length=path_length, epsilon=epsilon)
        if rank is None:
            return cls(nets.of_ball(dim, epsilon, radius), switches=switches)
        rank = checks.integer("rank", rank, most=dim)
        weights = nets.of_ball(rank, epsilon / 2, radius)
        bases = nets.of_bases(dim, rank, epsilon / (2 * radius))
        nets.require_size(math.log10(len(bases) * len(weights)))
        return cls(weights, bases=bases, tasks=tasks)

    @property
    def most_switches(self) -> int:
        """The most changes that a sequence may have."""
        if self.path_length is None or self.epsilon is None:
            return self.switches or 0
        return math.floor(2 * self.path_length / self.epsilon + _ROUNDING)

    @property
    def uses_tasks(self) -> bool:
        return self.tasks is not None

    @property
    def follows_time(self) -> bool:
        return self.most_switches > 0

    def policy_class(self, horizon: int | None) -> PolicyClass:
        """The sequences of this length that it allows."""
        if self.bases is not None and self.tasks is not None:
            bases = jnp.reshape(self.bases, (len(self.bases), -1, *self.bases.shape[-2:]))
            return SharedBasis(jnp.einsum("nbdk,mk->nmbd", bases, self.thetas), self.tasks)
        members = jnp.reshape(self.thetas, (len(self.thetas), -1, self.thetas.shape[-1]))
        switches = min(self.most_switches, (horizon or 1) - 1)
        return Paths(members, switches) if switches else Constant(members)

    def check(self, loss: Loss, choice: SamplerChoice) -> None:
        if self.most_switches and loss.horizon is None:
            raise InputError(
                "a θ that changes needs FGTS(horizon=), the length of the sequences to count"
            )
        if not isinstance(choice, Auto | Exact):
            raise InputError(
                f"a finite prior has no gradient for {choice!r} to follow; its draws are exact"
            )

    def init(self, problem: Problem, loss: Loss, key: PRNGKeyArray) -> Any:
        if self.tasks is not None:
            require_tasks("Finite", self.tasks, problem)
        shape = self.thetas.shape[1:] if self.bases is None else self.bases.shape[1:-1]
        if shape != problem.theta_shape:
            each = "each of thetas" if self.bases is None else "each column of bases"
            raise InputError(f"{each} is shaped {shape}, but θ is {problem.theta_shape} here")
        return self.policy_class(loss.horizon).init(ridge.init(problem, ridge.automatic))

    def update(self, belief: Any, loss: Loss, observation: Observation) -> Any:
        fit = ridge.update(belief.fit, ridge.automatic, observation)
        return self._weighed(belief, loss, observation)._replace(fit=fit)

    def corrected(self, belief: Any, loss: Loss, correction: Correction) -> Any:
        old = correction.old._replace(weight=-correction.old.weight)
        fit = ridge.corrected(belief.fit, ridge.automatic, correction)
        belief = self._weighed(self._weighed(belief, loss, old), loss, correction.new)
        return belief._replace(fit=fit)

    def can(self, method: str) -> bool:
        """Where θ may change, a round's weight has been summed over the paths through it."""
        return super().can(method) and not (method == "corrected" and self.most_switches)

    def _weighed(self, belief: Any, loss: Loss, observation: Observation) -> Any:
        temperatures = self.temperatures(belief, loss)
        return self.policy_class(loss.horizon).update(belief, loss, temperatures, observation)

    def temperatures(self, belief: Any, loss: Loss) -> Temperatures:
        fit = belief.fit
        coldness = self.policy_class(loss.horizon).coldness
        return loss.temperatures(fit.noise_variance, fit.statistics.rounds, coldness)

    def untempered(self, belief: Any, loss: Loss) -> tuple[Any, Loss]:
        if self.most_switches:
            raise InputError(
                "a finite class of paths weighs each round with the β and λ in force, so it has no "
                "untempered posterior; bb.priors.Switching and Drifting have one"
            )
        return belief, loss.untempered

    def prior_sites(self, belief: Any, loss: Loss, key: PRNGKeyArray) -> Sites:
        target = self.target(self.policy_class(loss.horizon).init(belief.fit), loss)
        return dict(target.sites(target.draw(key)))

    def outcomes(self, belief: Any, loss: Loss, posterior: SiteDraws, past: Rows) -> Outcomes:
        return gaussian_outcomes(posterior, past)

    def predictor(self, belief: Any, loss: Loss, draws: int, key: PRNGKeyArray) -> Predictor:
        return in_range(super().predictor(belief, loss, draws, key), belief.fit.statistics)

    def target(self, belief: Any, loss: Loss) -> Any:
        return self.policy_class(loss.horizon).target(belief, loss, self.temperatures(belief, loss))


def _check_one_class(**settings: Any) -> None:
    given = [name for name, value in settings.items() if value is not None]
    if len(given) > 1:
        raise InputError(f"give only one of {' and '.join(given)}")


def _check_together(**settings: Any) -> None:
    if len({value is None for value in settings.values()}) > 1:
        raise InputError(f"give {' and '.join(settings)} together")

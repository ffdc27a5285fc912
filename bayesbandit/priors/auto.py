"""The default prior, which goes by the kind of problem."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike

from bayesbandit.core.observations import Rows
from bayesbandit.core.protocols import Problem, Scalar
from bayesbandit.linear.traffic.timeline import Briefing
from bayesbandit.model.base import OwnLevels
from bayesbandit.model.prior import Learnt, Part
from bayesbandit.priors.gaussian import Gaussian
from bayesbandit.priors.items import WithLevels
from bayesbandit.priors.traffic import Present, Tracked

# β·σ̂². The prior is narrowed by β too, and pooling has made it narrow already.
_COLDNESS_IF_VARIED = 6.0
# Items' own levels have no feel-good term, so their draws are warmer than θ's.
_SPREAD_OF_LEVELS = 0.7  # of what Bayes' rule gives


class Auto(Gaussian):
    """For named arms and items, a model of traffic whose structure is learnt. Else `Gaussian`.

        mean reward = x·(shared + ownₖ),  moved by  base(period) + levelₖ(period) + slot

    The base rate and each arm's level are random walks. They multiply the mean of clicks and of
    revenue, and add to that of other rewards. The evidence decides how much there is of each term,
    which may be none. Only an `Agent` knows slots and delays, and tells them from time to time.
    Items share their weights, and in an `Agent` each has a level of its own besides.

    Args:
        mean: As for `Gaussian`, which this prior is if either is given, or under a `model`.
        scale: Likewise.

    Examples:
        >>> import bayesbandit as bb
        >>> bb.FGTS().prior
        Auto()
    """

    is_bare: bool = eqx.field(static=True)  # `mean` is traced, and so cannot tell

    def __init__(self, *, mean: ArrayLike = 0, scale: ArrayLike | None = None) -> None:
        super().__init__(mean=mean, scale=scale)
        self.is_bare = self.states_nothing

    @property
    def follows_traffic(self) -> bool:
        return self.is_bare

    def start(self, part: Part, problem: Problem) -> Any:
        if self.is_bare and part.is_squared_error and not problem.is_mapped:
            if problem.per_arm:
                return Tracked.empty(problem)
            if problem.has_items:
                return WithLevels.empty(problem, self.regression(part).rule)
        return super().start(part, problem)

    def levels(self, fit: Any) -> OwnLevels | None:
        if not isinstance(fit, WithLevels):
            return None
        means, narrowings, variance = fit.levels
        return OwnLevels(means, _SPREAD_OF_LEVELS * jnp.sqrt(jnp.maximum(variance - narrowings, 0)))

    def briefed(self, part: Part, fit: Any, briefing: Briefing) -> Any:
        return fit.briefed(*self.regression(part), briefing)

    def plain(self, part: Part, fit: Any) -> Any:
        if isinstance(fit, WithLevels):
            levels = fit.levels.means[:, None]
            return Present(fit.fit, jnp.ones_like(levels), levels, ends=jnp.zeros(0))
        return fit.plain(part.likelihood) if isinstance(fit, Tracked) else fit

    def as_played(self, fit: Any, rows: Rows, scores: np.ndarray) -> np.ndarray:
        return fit.as_played(rows, scores) if isinstance(fit, Present) else scores

    def coldness(self, learnt: Learnt) -> Scalar:
        usual = super().coldness(learnt)
        if not isinstance(learnt.fits[0], Tracked):
            return usual
        return jnp.where(learnt.sets.varied, _COLDNESS_IF_VARIED, usual)

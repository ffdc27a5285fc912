"""What a user's NumPyro model is told of the past."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from bayesbandit.core.observations import Rows
from bayesbandit.core.protocols import Problem, Scalar, Theta
from bayesbandit.linear.ridge import Ridge


def cautious_noise(fit: Ridge) -> Scalar:
    """The regression's σ̂², drawn towards the rewards' whole variance while it may overfit.

    A Gaussian prior shrugs off a σ̂ that is too low. One that selects features would select noise.
    """
    weights = fit.mean.size
    doubt = (weights / (weights + fit.statistics.rounds)) ** 2
    return doubt * _reward_variance(fit) + (1 - doubt) * fit.noise_variance


def _reward_variance(fit: Ridge) -> Scalar:
    """The rewards' mean square about their level, and at least σ̂²."""
    statistics = fit.statistics
    level = fit.penalty.level
    squares = statistics.squares - level * (2 * statistics.total - level * statistics.rounds)
    return jnp.maximum(squares / jnp.maximum(statistics.rounds, 1), fit.noise_variance)


@dataclass(frozen=True)
class History:
    """The argument of a model passed to `FGTS(model=...)`.

    Every played row is kept only if the model reads `played`, `chosen`, `rewards`, `mask` or
    `predictions`.

    Attributes:
        inverse_temperature: β.
        feel_good: λ.
        noise_variance: The estimate σ̂².
    """

    inverse_temperature: Scalar
    feel_good: Scalar
    noise_variance: Scalar
    _problem: Problem
    _fit: Ridge
    _optimism: Callable[[Theta], Scalar]
    _rows: Callable[[], Rows]

    @property
    def theta_shape(self) -> tuple[int, ...]:
        """(dim,), or (arms, dim) for named arms."""
        return self._problem.theta_shape

    def squared_error(self, theta: Array) -> Scalar:
        """Σ(r − a·θ)², at a cost that does not grow with the rounds."""
        return self._fit.statistics.squared_error(jnp.atleast_2d(theta))

    def optimism(self, theta: Array) -> Scalar:
        """Σ min(clip, max a·θ)."""
        return self._optimism(jnp.atleast_2d(theta))

    @property
    def centre(self) -> Float[Array, " dim"]:
        """Zero, except that an intercept's entry gives the mean reward."""
        return self._fit.penalty.centre

    @property
    def reward_scale(self) -> Scalar:
        """The root mean square of the rewards about a·`centre`."""
        return jnp.sqrt(_reward_variance(self._fit))

    @property
    def weight_scale(self) -> Float[Array, " dim"]:
        """A standard deviation for each weight at which a·θ is about 1, in any units."""
        return self._fit.statistics.columns.norms**-0.5

    @property
    def played(self) -> Float[Array, "rows dim"]:
        """The played arm's features, or for named arms the context."""
        return self._rows().played

    @property
    def chosen(self) -> Int[Array, " rows"]:
        """The played arm's number."""
        return self._rows().chosen

    @property
    def rewards(self) -> Float[Array, " rows"]:
        """Each round's reward."""
        return self._rows().rewards

    @property
    def mask(self) -> Bool[Array, " rows"]:
        """Which rows have been played. The rest are padding, for a likelihood to leave out.

        A model that does so gets copies of a real row as padding. Any other gets zeros.
        """
        return self._rows().are_real(self._fit.statistics.rounds)

    def predictions(self, theta: Array) -> Float[Array, " rows"]:
        """a·θ for each row, in either layout."""
        if self._problem.per_arm:
            values = jnp.vecdot(self.played, theta[self.chosen])
        else:
            values = self.played @ theta
        return jnp.where(self.mask, values, jax.lax.stop_gradient(values))

"""One stage's regression of r + V(s′) on the features, from sums that do not grow with the past.

Σφ·V(s′) is a table of features by next state times V, so no past step is kept. A `Table` has a
weight for each pair of a state and an action, at a table's cost. `Linear` has any features.
"""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, Float

from bayesbandit.core.protocols import Scalar
from bayesbandit.linear.ridge import RIDGE_FLOOR, inverse_root
from bayesbandit.mdp.protocol import Episode, EpisodicProblem, Features, Values, inner

ByPair = Float[Array, "states actions"]

_UNSEEN = 1e-10  # the share of the ridge that is left for a direction in which no state lies
_WEAK_RIDGE = 1e-3  # under which the noise is judged, beside a typical step's weight


class Fit(NamedTuple):
    """The estimate of the weights, and S with SSᵀ = U⁻¹, where U = ridge + Σφφᵀ.

    A table's weights are its values, and its S is diagonal, so both are shaped (states, actions).
    """

    mean: Array
    root: Array


class Table(NamedTuple):
    """The sums of each pair of a state and an action.

    Attributes:
        visits: The number of its steps.
        paid: Σr.
        squares: Σr².
        arrivals: The number of steps that led to each state.
    """

    visits: ByPair
    paid: ByPair
    squares: ByPair
    arrivals: Float[Array, "states actions states"]

    @classmethod
    def empty(cls, problem: EpisodicProblem) -> Self:
        pairs = problem.states, problem.arms
        return cls(*map(jnp.zeros, (pairs, pairs, pairs, (*pairs, problem.states))))

    def add(self, stages: Array, episode: Episode, features: Features) -> "Table":
        """Add each step to its stage, in sums that have a first axis over stages."""
        cells, counts = (stages, episode.states, episode.actions), episode.taken.astype(float)
        return Table(
            self.visits.at[cells].add(counts),
            self.paid.at[cells].add(counts * episode.rewards),
            self.squares.at[cells].add(counts * episode.rewards**2),
            self.arrivals.at[(*cells, episode.next_states)].add(counts, mode="drop"),
        )

    @staticmethod
    def ridge_for(features: Features, ridge: Any) -> Array:
        """A ridge on the features' weights as one on the values. None gives a value the ridge 1."""
        return jnp.ones_like(features) if ridge is None else ridge / features**2

    def fit(self, later: Values, ridge: Array) -> Fit:
        precision = self.visits + ridge
        return Fit((self.paid + inner(self.arrivals, later)) / precision, precision**-0.5)

    def errors(self, later: Values, unit_ridge: Array) -> tuple[Array, Array]:
        """For each state, the squared errors of r + V(s′) and their degrees of freedom."""
        counts = self.visits.clip(1)
        of_rewards = self.squares - self.paid**2 / counts
        of_values = inner(self.arrivals, later**2) - inner(self.arrivals, later) ** 2 / counts
        # Each pair counts about equally, so that the much-played action does not speak for all.
        weights = 1 / counts
        return (weights * (of_rewards + of_values).clip(0)).sum(1), (1 - weights).sum(1)

    @staticmethod
    def moved(fit: Fit, z: Array) -> Array:
        """The weights mean + Sz."""
        return fit.mean + fit.root * z

    @staticmethod
    def q(features: Features, weights: Array) -> ByPair:
        return weights

    @staticmethod
    def widths(features: Features, root: Array) -> ByPair:
        """‖φ‖ in the norm of U⁻¹."""
        return root

    @staticmethod
    def longest(features: Features, ridge: Array) -> Scalar:
        """The greatest width before any step."""
        return ridge.min() ** -0.5


class Linear(NamedTuple):
    """The sums over a stage's steps.

    Attributes:
        visits: The number of steps of each pair of a state and an action.
        gram: Σφφᵀ.
        paid: Σφr.
        squares: Σr².
        arrivals: Σφ, Σr and the number of the steps that led to each state, in this order.
    """

    visits: ByPair
    gram: Float[Array, "dim dim"]
    paid: Float[Array, " dim"]
    squares: Scalar
    arrivals: Float[Array, "dim+2 states"]

    @classmethod
    def empty(cls, problem: EpisodicProblem) -> Self:
        dim, states = problem.dim, problem.states
        return cls(
            *map(jnp.zeros, ((states, problem.arms), (dim, dim), dim, (), (dim + 2, states)))
        )

    def add(self, stages: Array, episode: Episode, features: Features) -> "Linear":
        counts = episode.taken.astype(float)
        played = (
            features[episode.states, episode.actions] if episode.played is None else episode.played
        )
        played, rewards = counts[:, None] * played, counts * episode.rewards
        columns = jnp.column_stack([played, rewards, counts])
        by_stage = played.reshape(len(self.gram), -1, played.shape[-1])
        return Linear(
            self.visits.at[stages, episode.states, episode.actions].add(counts),
            self.gram + inner(by_stage.mT[:, :, None], by_stage.mT[:, None]),
            self.paid + (played * rewards[:, None]).reshape(by_stage.shape).sum(1),
            self.squares + (rewards**2).reshape(len(self.gram), -1).sum(1),
            self.arrivals.at[stages, :, episode.next_states].add(columns, mode="drop"),
        )

    @staticmethod
    def ridge_for(features: Features, ridge: Any) -> Array:
        """A ridge matrix. None gives that of the features' second moments, at which ‖φ‖ is about 1.

        No choice then depends on their units or, beside a constant, on their distance from zero.
        """
        rows = features.reshape(-1, features.shape[-1])
        if ridge is not None:
            return ridge * jnp.eye(rows.shape[1])
        moments = rows.T @ rows / rows.any(1).sum().clip(1)
        sizes = jnp.where(jnp.diag(moments) > 0, jnp.diag(moments), 1)
        definite = moments + jnp.diag(_UNSEEN * sizes)
        rank = jnp.trace(jnp.linalg.solve(definite, moments))
        return rank.clip(1) * definite

    def fit(self, later: Values, ridge: Array) -> Fit:
        root = inverse_root(self.gram + ridge + jnp.diag(RIDGE_FLOOR * jnp.diag(self.gram)))
        return Fit(inner(root, inner(root.T, self._moment(later))), root)

    def errors(self, later: Values, unit_ridge: Array) -> tuple[Array, Array]:
        """The squared errors of r + V(s′), and their degrees of freedom."""
        weights, root = self.fit(later, _WEAK_RIDGE * unit_ridge)
        rewards, counts = self.arrivals[-2:]
        squares = self.squares + inner(2 * rewards + counts * later, later)
        errors = squares + inner(weights, inner(self.gram, weights) - 2 * self._moment(later))
        fitted = (
            len(weights) - _WEAK_RIDGE * (inner(unit_ridge[:, None], root.T[None]) * root).sum()
        )
        return errors.clip(0), (self.visits.sum() - fitted).clip(0)

    @staticmethod
    def moved(fit: Fit, z: Array) -> Array:
        return fit.mean + inner(fit.root, z)

    @staticmethod
    def q(features: Features, weights: Array) -> ByPair:
        return inner(features, weights)

    @staticmethod
    def widths(features: Features, root: Array) -> ByPair:
        return jnp.sqrt((inner(features[:, :, None], root.T) ** 2).sum(-1))

    @staticmethod
    def longest(features: Features, ridge: Array) -> Scalar:
        return Linear.widths(features, inverse_root(ridge)).max()

    def _moment(self, later: Values) -> Array:
        return self.paid + inner(self.arrivals[:-2], later)


Stage = Table | Linear

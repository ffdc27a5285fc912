"""What both kinds of NumPyro model share: their rows, and the Gaussian that whitens them."""

import abc
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bayesbandit.adapter import variational
from bayesbandit.adapter.latents import centre_and_scale, prior_draw
from bayesbandit.core import compiled
from bayesbandit.core.buffer import FirstRows
from bayesbandit.core.checks import InputError
from bayesbandit.core.observations import Observation
from bayesbandit.core.protocols import Problem
from bayesbandit.model.base import Model
from bayesbandit.posterior.arm_sets import ArmSets
from bayesbandit.posterior.loss import Loss
from bayesbandit.posterior.target import Potential, Whitening
from bayesbandit.samplers.auto import SamplerChoice
from bayesbandit.samplers.exact import NO_EXACT_DRAWS, Exact

_PRIOR_DRAWS = 64
_REFITS_TO_ANSWER = 4  # the whitening was fitted under the β of play


class Rows(NamedTuple):
    """Played rounds, as a user's function gets them.

    Attributes:
        played: The played arm's features, or for named arms the context.
        chosen: The played arm's number.
        rewards: What it paid.
        weights: The number of rounds that each counts as.
        tasks: The number of its task, or zero.
        rounds: The number of rounds that came before it.
    """

    played: Float[Array, "*rows dim"]
    chosen: Int[Array, "*rows"]
    rewards: Float[Array, "*rows"]
    weights: Float[Array, "*rows"]
    tasks: Int[Array, "*rows"]
    rounds: Int[Array, "*rows"]

    @classmethod
    def of(cls, played: Any, chosen: Any, rewards: Any) -> Self:
        """Rows of weight 1, all of the first task and the first round."""
        zeros = chosen * 0
        return cls(played, chosen, rewards, zeros + 1.0, zeros, zeros)

    @classmethod
    def empty(cls, rows: int, dim: int) -> Self:
        return cls.of(jnp.zeros((rows, dim)), jnp.zeros(rows, int), jnp.zeros(rows))

    def are_real(self, count: Array) -> Array:
        """Marks the first `count` rows that have not been taken back."""
        has_weight = self.weights > 0
        return has_weight & (jnp.cumsum(has_weight) <= count)

    def padded_with_copies(self, count: Array) -> "Rows":
        """Put the first row in place of the zeros after `count` rows, or ones and a half if none.

        A mask hides a row's value, but not the NaN that a root or a logarithm of zero puts into the
        gradient.
        """
        is_real = self.are_real(count)
        first = is_real.argmax()
        played = jnp.where(is_real[first], self.played[first], 1)
        reward = jnp.where(is_real[first], self.rewards[first], 0.5)
        return self._replace(
            played=jnp.where(is_real[:, None], self.played, played[None]),
            chosen=jnp.where(is_real, self.chosen, self.chosen[first]),
            rewards=jnp.where(is_real, self.rewards, reward),
        )


class NumPyroModel(Model):
    """A model whose belief has the fields `rows`, `sets` and `whitening`."""

    @abc.abstractmethod
    def refitted(self, belief: Any, loss: Loss) -> Any:
        """The belief, with its whitening moved towards the posterior without a feel-good term."""

    def check(self, loss: Loss, choice: SamplerChoice) -> None:
        if isinstance(choice, Exact):
            raise InputError(NO_EXACT_DRAWS)

    def with_new_features(self, belief: Any, loss: Loss) -> Any:
        """The whitening has started again from the prior."""
        times = _REFITS_TO_ANSWER * (belief.sets.rounds > 0)
        return jax.lax.fori_loop(0, times, lambda _, old: self.refitted(old, loss), belief)

    def refitted_to_answer(self, belief: Any, loss: Loss) -> Any:
        """The belief, with its whitening fitted under Bayes' rule."""
        return _refitted_several_times(self, belief, loss.untempered)


def empty_rows(problem: Problem) -> FirstRows:
    """Capacity for every round."""
    return FirstRows(Rows.empty(problem.rounds or 1, problem.dim), jnp.zeros((), int))


def with_row(rows: FirstRows, observation: Observation) -> FirstRows:
    offer, arm, reward, weight = observation
    task = 0 if offer.task is None else offer.task
    return rows.add(Rows(observation.row.played, arm, reward, weight, task, rows.added))  # type: ignore[arg-type]


def prior_scales(model: Callable[[], Any], key: PRNGKeyArray) -> tuple[Array, Array]:
    """The centre and the scale of each unconstrained coordinate under the prior."""
    keys = jax.random.split(key, _PRIOR_DRAWS)
    return centre_and_scale(jax.vmap(partial(prior_draw, model))(keys))


def refit_key(sets: ArmSets) -> PRNGKeyArray:
    """The store of arm sets folds the same key with the rounds, and this with their negative."""
    return jax.random.fold_in(sets.key, -sets.rounds.astype(jnp.int32))


def refined(
    whitening: Whitening, potential: Potential, rounds: Array, key: PRNGKeyArray
) -> Whitening:
    """Move a whitening towards a posterior. The first rounds may change the scale of everything."""
    return variational.refine(whitening, potential, key, steps=4 + 32 // rounds)


@compiled.jit
def _refitted_several_times(model: NumPyroModel, belief: Any, loss: Loss) -> Any:
    return jax.lax.fori_loop(0, _REFITS_TO_ANSWER, lambda _, b: model.refitted(b, loss), belief)

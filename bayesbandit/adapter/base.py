"""What both kinds of NumPyro model share: their rows, and the Gaussian that whitens them."""

import abc
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.adapter import variational
from bayesbandit.adapter.latents import centre_and_scale, prior_draw
from bayesbandit.core import compiled
from bayesbandit.core.buffer import FirstRows
from bayesbandit.core.checks import InputError
from bayesbandit.core.observations import Observation, Rows
from bayesbandit.core.protocols import Problem
from bayesbandit.model.base import Model
from bayesbandit.posterior.arm_sets import ArmSets
from bayesbandit.posterior.loss import Loss
from bayesbandit.posterior.target import Position, Potential, Sites, Whitening
from bayesbandit.samplers.auto import SamplerChoice
from bayesbandit.samplers.exact import NO_EXACT_DRAWS, Exact

_PRIOR_DRAWS = 64
_REFITS_TO_ANSWER = 4  # the whitening was fitted under the β of play


class NumPyroModel(Model):
    """A model whose belief has the fields `rows`, `sets` and `whitening`."""

    @abc.abstractmethod
    def refitted(self, belief: Any, loss: Loss) -> Any:
        """The belief, with its whitening moved towards the posterior without a feel-good term."""

    @abc.abstractmethod
    def raw_prior_draw(self, belief: Any, loss: Loss, key: PRNGKeyArray) -> Position:
        """Unconstrained values from the prior, laid out as the whitening's centre is."""

    def check(self, loss: Loss, choice: SamplerChoice) -> None:
        if isinstance(choice, Exact):
            raise InputError(NO_EXACT_DRAWS)

    def with_new_features(self, belief: Any, loss: Loss) -> Any:
        """The whitening has started again from the prior."""
        times = _REFITS_TO_ANSWER * (belief.sets.rounds > 0)
        return jax.lax.fori_loop(0, times, lambda _, old: self.refitted(old, loss), belief)

    def untempered(self, belief: Any, loss: Loss) -> tuple[Any, Loss]:
        """The belief has its whitening fitted again."""
        if belief.sets.rounds:
            belief = _refitted_several_times(self, belief, loss.untempered)
        return belief, loss.untempered

    def prior_sites(self, belief: Any, loss: Loss, key: PRNGKeyArray) -> Sites:
        target = self.target(belief, loss)
        return target.sites(target.whitening.whiten(self.raw_prior_draw(belief, loss, key)))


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
    """A key that changes with the rounds."""
    return jax.random.fold_in(sets.key, -sets.rounds.astype(jnp.int32))


def refined(
    whitening: Whitening, potential: Potential, rounds: Array, key: PRNGKeyArray
) -> Whitening:
    """Move a whitening towards a posterior. The first rounds may change the scale of everything."""
    return variational.refine(whitening, potential, key, steps=4 + 32 // rounds)


@compiled.jit
def _refitted_several_times(model: NumPyroModel, belief: Any, loss: Loss) -> Any:
    return jax.lax.fori_loop(0, _REFITS_TO_ANSWER, lambda _, b: model.refitted(b, loss), belief)

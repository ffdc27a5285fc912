"""How a user's regression is called: for its prior, its likelihood and its means."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from numpyro import handlers
from numpyro.infer.util import constrain_fn, potential_energy
from numpyro.primitives import Messenger

from bayesbandit.adapter.latents import runnable, seeded, trace_at
from bayesbandit.adapter.observed import by_row, is_observed, log_likelihoods_of, mean_of
from bayesbandit.core.checks import InputError
from bayesbandit.core.observations import Rows
from bayesbandit.core.protocols import Problem, Scalar
from bayesbandit.linear.moments import Moments
from bayesbandit.posterior.target import TRACING, Sites

_EXTRAS = ("arm", "arms", "task", "tasks", "round", "units")


class Units(NamedTuple):
    """The sizes of the played features and of the rewards so far, for a prior that ignores units.

    Each has a `mean` and a `deviation`, and `x.standardised(rows)` takes them out of some rows.
    """

    x: Moments
    y: Moments

    @classmethod
    def empty(cls, dim: int) -> Self:
        return cls(Moments.empty(dim), Moments.empty())


class Parameters(NamedTuple):
    """The name under which a function takes the rewards, and which extras it asks for."""

    rewards: str
    extras: tuple[str, ...]

    @classmethod
    def of(cls, function: Any) -> Self:
        while isinstance(function, Messenger):  # a handler used as a decorator has no signature
            function = function.fn
        names = list(inspect.signature(function).parameters)[1:] if callable(function) else []
        others = [name for name in names if name not in _EXTRAS]
        if not others:
            raise InputError(
                "bb.regression needs a function of the features and the rewards, such as "
                f"def model(x, y=None); got {function!r:.60}"
            )
        extras = tuple(name for name in names if name in _EXTRAS)
        return cls("y" if "y" in others else others[0], extras)


@jax.tree_util.register_static
@dataclass(frozen=True)
class Function:
    """A regression, for a problem. Where it has a copy for each arm, this is one copy."""

    function: Callable[..., Any]
    problem: Problem

    @property
    def has_copies(self) -> bool:
        """Named arms that the function cannot tell apart each get a copy of it."""
        return self.problem.per_arm and "arm" not in Parameters.of(self.function).extras

    def model(self, rows: Rows, units: Units) -> Callable[[], Any]:
        """The function with its arguments given."""
        parameters = Parameters.of(self.function)
        # Arms that share their weights have no numbers of their own.
        arm = rows.chosen if self.problem.per_arm else jnp.zeros_like(rows.chosen)
        extras = {"arm": arm, "arms": self.problem.blocks, "units": units}
        extras |= {"task": rows.tasks, "tasks": self.problem.tasks or 1, "round": rows.rounds}
        keywords = {parameters.rewards: rows.rewards} | {
            name: extras[name] for name in parameters.extras
        }
        return runnable(self.function, rows.played, **keywords)

    def stand_in(self, count: int) -> Rows:
        """Rows for a run in which they do not matter."""
        return Rows.of(jnp.ones((count, self.problem.dim)), jnp.zeros(count, int), jnp.ones(count))

    def on_stand_in(self, count: int = 1, units: Units | None = None) -> Callable[[], Any]:
        """The model on so many of those rows."""
        return self.model(self.stand_in(count), units or Units.empty(self.problem.dim))

    def prior_potential(self, raw: Sites, units: Units) -> Scalar:
        """Minus the log prior of unconstrained values."""
        prior = handlers.block(seeded(self.on_stand_in(1, units)), is_observed)
        with TRACING, jax.numpy_rank_promotion("allow"):
            return jnp.asarray(potential_energy(prior, (), {}, raw))

    def constrained(self, raw: Sites, units: Units, deterministic: bool = False) -> Sites:
        model = seeded(self.on_stand_in(1, units))
        with TRACING, jax.numpy_rank_promotion("allow"):
            return dict(constrain_fn(model, (), {}, raw, return_deterministic=deterministic))

    def log_likelihoods(self, values: Sites, rows: Rows, units: Units) -> Float[Array, " rows"]:
        site = observed_site(trace_at(self.model(rows, units), values))
        return by_row(log_likelihoods_of(site), len(rows.rewards), site)

    def means(self, values: Sites, rows: Rows, units: Units) -> Float[Array, " rows"]:
        """The expected reward of each row. The function is not shown the rows' own rewards."""
        count = len(rows.played)
        model = self.model(rows._replace(rewards=jnp.ones(count)), units)
        return jnp.broadcast_to(mean_of(observed_site(trace_at(model, values))).ravel(), count)


def observed_site(sites: dict[str, Any]) -> dict[str, Any]:
    names = [name for name, site in sites.items() if is_observed(site)]
    if not names:
        raise InputError(
            "the regression has no observed site; end it with numpyro.sample('y', ..., obs=y)"
        )
    if len(names) > 1:
        raise InputError(
            f"the regression has several observed sites, {names[:4]}, but a round has one reward; "
            "observe all of y at one site, with a hurdle or a mixture if it has two parts"
        )
    return dict(sites[names[0]])

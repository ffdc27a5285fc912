"""What a regression is made of, and whether it means here what it means in NumPyro.

NumPyro runs a model once, on all its rows. The library takes the prior from a run on one made-up
row, the likelihood from pages or minibatches, and the means from rows without their rewards. The
two agree only if each row counts by itself, so both are computed on probes and compared.
"""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import checkify
from jaxtyping import Array
from numpyro.distributions import constraints
from numpyro.infer.util import compute_log_probs

from bayesbandit.adapter import observed as likelihood
from bayesbandit.adapter import probes
from bayesbandit.adapter.latents import prior_trace, seeded, trace_at
from bayesbandit.adapter.observed import by_row
from bayesbandit.adapter.outline import (
    Outline,
    dims_of,
    errors_explained,
    inspected,
    outline_of,
    require_priors,
)
from bayesbandit.adapter.probes import Probe, agree
from bayesbandit.adapter.regression_function import Function, Units, observed_site
from bayesbandit.core import compiled
from bayesbandit.core.blocks import take
from bayesbandit.core.checks import InputError
from bayesbandit.core.draws import Dims
from bayesbandit.core.observations import Rows
from bayesbandit.posterior.target import TRACING, Sites

_FEW_ROWS = 3
_PROBED_ROWS = 131
_LONG_PROBE = 5003  # rows, to show a window over the latest ones
_LONG_PROBE_VALUES = 2**21  # fewer rows where that many would take more features than this
_MANY_ROWS = 100_003  # these are only traced, so they take no memory

_USE_UNITS = "a parameter named units gets the mean and the deviation of x and y so far"


class Support(NamedTuple):
    """The rewards that a likelihood allows.

    Attributes:
        family: The name of its distribution.
        constraint: Its support, or a wider one if that depends on rows or latent values.
    """

    family: str
    constraint: Any

    def check(self, rewards: np.ndarray) -> None:
        possible = np.asarray(self.constraint(rewards))
        if not possible.all():
            raise InputError(
                f"a reward of {rewards[~possible][0]:g} is impossible under the regression's "
                f"likelihood, {self.family}, whose support is {self.constraint!r}"
            )


class Survey(NamedTuple):
    """What is known of a regression that has passed the checks.

    Attributes:
        support: The rewards that it allows.
        reported: Its latent sites, and the deterministic ones that do not depend on the rows.
    """

    support: Support
    reported: tuple[str, ...]


class _Run(NamedTuple):
    """What NumPyro makes of all of a probe's rows at once.

    Attributes:
        log_probs: The log density of each sample site.
        values: The value of each site that may be reported.
    """

    log_probs: Sites
    values: Sites


@lru_cache(maxsize=256)
@compiled.entry_point
def outline(function: Function, rows: int = _FEW_ROWS) -> Outline:
    """The regression's sites on so many rows. It refuses one that has not one value a row."""

    def read(sites: dict[str, Any]) -> Outline:
        site = observed_site(sites)
        by_row(site["value"], rows, site)
        by_row(likelihood.log_likelihoods_of(site), rows, site)
        return outline_of(sites)

    with errors_explained(f"x of shape {(rows, function.problem.dim)}"):
        found: Outline = inspected(partial(function.on_stand_in, rows), read)
    return found


@lru_cache(maxsize=64)
def dims(function: Function) -> dict[str, Dims]:
    """The names of the axes of the sites of one copy."""
    return dims_of(lambda problem: outline(replace(function, problem=problem)), function.problem)


@lru_cache(maxsize=64)
@compiled.entry_point
def survey(function: Function) -> Survey:
    """It refuses a regression that cannot serve, and says why."""
    same_shape = outline(function).shared_with(outline(function, _PROBED_ROWS))
    with errors_explained("made-up rows"):
        _require_columns(function)
        _require_all_arms_and_tasks(function)
        name, support = inspected(function.on_stand_in, partial(_observed, function))
    probes_of = partial(probes.probes_for, outline(function).latents, function.problem)
    reported = _compared(function, probes_of(_PROBED_ROWS), name, support, same_shape)
    if not _loops_over_rows(function):
        outline(function).shared_with(outline(function, _MANY_ROWS))
        rows = min(_LONG_PROBE, _LONG_PROBE_VALUES // function.problem.dim)
        reported = _compared(function, probes_of(rows, kinds_of_x=1), name, support, reported)
    return Survey(support, tuple(reported))


def _compared(
    function: Function, made_up: Probe, name: str, support: Support, sites: list[str]
) -> list[str]:
    """Refuse any difference from NumPyro on these probes of the observed site `name`.

    Returns:
        The `sites` whose values do not depend on the rows.
    """
    rewards = np.asarray(made_up.rows.rewards)
    with errors_explained(f"{rewards.shape[1]} made-up rows"):
        found = probes.evaluated(partial(_both_ways, function, sites), made_up)
    whole, again, stand_in = found["whole"], found["again"], found["stand_in"]
    probes.require_repeatable(whole.log_probs, again.log_probs)
    _require_fixed_prior(whole.log_probs, stand_in.log_probs, observed=name)
    possible = np.asarray(support.constraint(rewards))
    if not probes.are_rewards(found["observed"][possible], rewards[possible]):
        raise probes.changed_rewards(name)
    _require_separate_rows(found, name)
    if np.isfinite(found["log_likelihoods"]).any() and not found["has_mean"].any():
        raise InputError(
            f"the likelihood of {name!r}, {support.family}, has no mean, and arms are scored by "
            "their mean reward"
        )
    return [site for site in sites if agree(whole.values[site], stand_in.values[site])]


def _require_columns(function: Function) -> None:
    """JAX answers an index past the last column with the last column. NumPy raises an error."""
    rows = Rows.of(np.ones((1, function.problem.dim)), np.zeros(1, int), np.ones(1))
    try:
        with np.errstate(all="ignore"):
            inspected(lambda: function.model(rows, Units.empty(function.problem.dim)), len)
    except IndexError as error:
        raise InputError(f"the regression reads past the end of its data: {error}") from error
    except Exception:  # it needs JAX's arrays, which is what it will get
        return


def _require_all_arms_and_tasks(function: Function) -> None:
    """JAX likewise answers an arm or a task past the end of a site with the site's last value."""
    arms = 1 if function.has_copies else function.problem.blocks
    counts = {"arm": arms, "task": function.problem.tasks or 1}
    if max(counts.values()) == 1:
        return

    def run_on(arm: Array, task: Array) -> None:
        rows = Rows.of(jnp.zeros((1, function.problem.dim)), arm[None], jnp.ones(1))
        model = function.model(rows._replace(tasks=task[None]), Units.empty(function.problem.dim))
        prior_trace(model, jax.random.key(0))

    checked = jax.vmap(checkify.checkify(run_on, checkify.index_checks))
    last_arms, last_tasks = (
        np.array([0, counts["arm"] - 1, 0]),
        np.array([0, 0, counts["task"] - 1]),
    )
    errors, _ = compiled.now(lambda: checked(jnp.asarray(last_arms), jnp.asarray(last_tasks)))
    for place, (name, count) in enumerate(counts.items(), start=1):
        if take(errors, 0).get() is None and take(errors, place).get() is not None:
            raise InputError(
                f"the regression indexes a site by {name} past its end, since there is room for "
                f"{count} {name}s; give the function a parameter named {name}s, and size the site "
                "by that"
            )


def _loops_over_rows(function: Function) -> bool:
    """Whether it has a Python loop over the rows, which would take minutes to trace on many."""

    def operations(rows: int) -> int:
        def run() -> None:
            prior_trace(function.on_stand_in(rows), jax.random.key(0))

        return len(jax.make_jaxpr(run)().eqns)

    return operations(_PROBED_ROWS) - operations(_FEW_ROWS) >= _PROBED_ROWS - _FEW_ROWS


def _observed(function: Function, sites: dict[str, Any]) -> tuple[str, Support]:
    require_priors(function.on_stand_in(), sites)
    site = observed_site(sites)
    family = likelihood.family_of(site)
    support = family.support
    has_fixed_bounds = all(isinstance(leaf, int | float) for leaf in jax.tree.leaves(support))
    if constraints.is_dependent(support):
        support = constraints.real
    elif not has_fixed_bounds:
        support = constraints.nonnegative_integer if support.is_discrete else constraints.real
    return site["name"], Support(type(family).__name__, support)


def _both_ways(function: Function, reported: list[str], probe: Probe) -> dict[str, Any]:
    """The model's densities and means on a probe, as NumPyro has them and as the library does."""
    rows = probe.rows
    count = len(rows.rewards)
    units = Units.empty(function.problem.dim)
    for row in range(_FEW_ROWS):
        units = Units(units.x.add(rows.played[row]), units.y.add(rows.rewards[row]))
    values = function.constrained(probe.raw, units)

    def run(rows: Rows, seed: int) -> tuple[_Run, dict[str, Any]]:
        with TRACING, jax.numpy_rank_promotion("allow"):
            model = seeded(function.model(rows, units), seed)
            log_probs, sites = compute_log_probs(model, (), {}, values)
        shown = {name: sites[name]["value"] for name in reported}
        return _Run(log_probs, shown), observed_site(sites)

    def alone(row: Rows) -> tuple[Array, Array]:
        one = take(row, jnp.newaxis)
        mean = function.means(values, one, units)
        return function.log_likelihoods(values, one, units), mean

    whole, site = run(rows, seed=0)
    log_likelihoods_alone, means_alone = jax.vmap(alone)(rows)
    found = {
        "whole": whole,
        "again": run(rows, seed=1)[0],
        "stand_in": run(function.stand_in(1), seed=0)[0],
        "observed": by_row(site["value"], count, site),
        "log_likelihoods": by_row(likelihood.log_likelihoods_of(site), count, site),
        "log_likelihoods_alone": log_likelihoods_alone,
        "means": jnp.broadcast_to(likelihood.mean_of(site).ravel(), count),
        "means_for_other_rewards": function.means(values, rows, units),
        "means_alone": means_alone,
        "has_mean": jnp.isfinite(likelihood.stated_mean(site)).any(),
    }
    with suppress(Exception):  # a model need not run without its rewards
        to_predict = function.model(rows._replace(rewards=None), units)  # type: ignore[arg-type]
        sites = trace_at(to_predict, values | {site["name"]: site["value"]})
        predicted = likelihood.mean_of(sites[site["name"]])
        found["means_without_rewards"] = jnp.broadcast_to(predicted.ravel(), count)
    return found


def _require_fixed_prior(log_probs: Sites, on_stand_in: Sites, observed: str) -> None:
    """Refuse a latent site or a factor whose density differs between a probe and a made-up row."""
    for name in sorted((log_probs.keys() | on_stand_in.keys()) - {observed}):
        one, other = log_probs.get(name), on_stand_in.get(name)
        if one is None or other is None or not agree(one, other):
            raise InputError(
                f"the regression's site {name!r} depends on the rows or on their number, which "
                f"only the observed site may; {_USE_UNITS}"
            )


def _require_separate_rows(found: dict[str, Any], name: str) -> None:
    """Refuse a likelihood that is no product over rows, or whose means need more than a row's x."""
    means, log_likelihoods = found["means"], found["log_likelihoods"]
    if not agree(means, found["means_for_other_rewards"]):
        raise InputError(
            f"the mean of {name!r} depends on the rewards, as with y.mean() or a lag of y, and an "
            f"arm is scored before it has one; {_USE_UNITS}"
        )
    if not agree(means, found.get("means_without_rewards", means)):
        raise InputError(f"the mean of {name!r} changes when y is None; give it one distribution")
    if not (
        agree(means, found["means_alone"])
        and agree(log_likelihoods, found["log_likelihoods_alone"])
    ):
        raise InputError(
            f"the distribution of {name!r} for a row depends on other rows, as with x.mean(0), "
            f"y.std(), len(x), a lag or a sort; {_USE_UNITS}"
        )
    with np.errstate(all="ignore"):
        total = log_likelihoods.sum(1)
    if not agree(found["whole"].log_probs[name], total):
        raise InputError(
            f"NumPyro counts each reward at {name!r} more than once, since a plate or expand gives "
            "the site more values than there are rows"
        )

"""From a policy's state to labelled ArviZ data."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np
import xarray as xr
from jaxtyping import PRNGKeyArray

from bayesbandit.analysis import arviz, pointwise
from bayesbandit.analysis.arviz import BY_DRAW
from bayesbandit.analysis.lazy import lazy_dataset
from bayesbandit.core import checks, compiled, memory
from bayesbandit.core.blocks import take
from bayesbandit.core.checks import InputError, SamplerError
from bayesbandit.core.draws import Choices, Dims, Draws, DrawSettings, LabelledSites
from bayesbandit.core.observations import Rows
from bayesbandit.core.policy import require
from bayesbandit.core.predictor import generator_of
from bayesbandit.core.protocols import Problem

_NOTE = (
    "These are fresh draws from the policy's posterior, not those that it played; "
    "bb.diagnose(result) and bb.diagnose(agent) check those. They may be colder than Bayes' rule "
    "and tilted towards optimism, and then give no credible intervals; posterior(bayes=True) does."
)
_BAYES_NOTE = (
    "These are draws from the model's plain posterior, which the policy tempers and tilts to play."
)
_TRACE_NOTE = (
    "These are the draws that were played, each from its own round's posterior. They are no sample "
    "of one distribution."
)
QUANTILES = (0.05, 0.5, 0.95)
"""Those of the plain posterior that a played one holds, for `plot_posterior`."""

_BYTES_A_NUMBER = 3 * 8  # float64, with the copies made on the way to ArviZ
_AXES_WITH_TASKS = 5  # chain, draw, task, block and feature
_WEIGHTS = ("theta", "chance", "amount")  # the sites that hold weight vectors
_CHANGES = {"change_point": "Round of the last change", "drift": "Length of a step of θ"}


class Labels(NamedTuple):
    """The names of the features, of named arms and of tasks.

    None in place of a list numbers them. An arm whose name is None is left out.
    """

    features: Sequence[Any] | None
    arms: Sequence[Any] | None
    tasks: Sequence[Any] | None


class Past(NamedTuple):
    """What came before the draws.

    Attributes:
        arms: The numbers of the arms that were played in the last rounds.
        rewards: What they paid.
        rounds: How many rounds there were in all.
        rows: Gives the last rounds with their features.
        truth: What the world's `describe` gives, if it has that.
    """

    arms: Any
    rewards: Any
    rounds: int
    rows: Callable[[], Rows]
    truth: xr.Dataset | None = None


def request(policy: Any, problem: Problem, given: DrawSettings) -> DrawSettings:
    """Check a call of `posterior()` before any work is done for it."""
    require(policy, "posterior")
    draws = checks.integer("draws", given.draws)
    chains = checks.integer("chains", given.chains)
    warmup = checks.integer("warmup", given.warmup, least=0)
    tasks = policy.traits.tasks or problem.tasks or 1
    problem = policy.mapped_problem(problem) or problem
    numbers = chains * (warmup + draws) * tasks * problem.drawn_numbers
    memory.require(_BYTES_A_NUMBER * numbers, "this posterior", "lower draws or chains")
    return DrawSettings(draws, chains, warmup, given.sampler, checks.flag("bayes", given.bayes))


def sample(
    policy: Any,
    state: Any,
    problem: Problem,
    request: DrawSettings,
    labels: Labels,
    past: Past,
    key: PRNGKeyArray,
) -> Any:
    """Draw from the posterior of this state, and put the draws in ArviZ's groups."""
    rows = past.rows() if request.bayes else None
    draws = policy.posterior(state, request._replace(past=rows), key)
    if policy.mapped_problem(problem):
        past = past._replace(truth=None)

    def labelled(sites: dict[str, Any]) -> xr.Dataset:
        chains, count = jax.tree.leaves(sites)[0].shape[:2]
        coords = {"chain": np.arange(chains), "draw": np.arange(count)}
        dataset = _posterior(sites, *_as_seen_by(policy, problem, labels), coords)
        if labels.tasks and policy.traits.tasks is None:  # the rest is only spare capacity
            dataset = dataset.isel(task=slice(len(labels.tasks)), missing_dims="ignore")
        return arviz.without_spare_features(dataset)

    posterior = labelled(draws.sites).assign_attrs(attributes(draws, request.bayes))
    stats = sample_stats(draws.info, {dim: posterior[dim].values for dim in BY_DRAW})
    settings = {"inverse_temperature": draws.inverse_temperature, "feel_good": draws.feel_good}
    constants = xr.Dataset(settings | _true_values(past, posterior))
    groups = {"posterior": posterior, "sample_stats": stats}

    if rows is None:
        kept = jax.device_put(state, may_alias=False)  # an agent's next step would overwrite it
        plain = request._replace(bayes=True, sampler=None)
        constants["plain_quantiles"] = _plain_quantiles(
            lambda: labelled(policy.posterior(kept, plain, key).sites), posterior
        )
        return arviz.assemble(**groups, observed_data=_observed_data(past), constant_data=constants)

    groups |= pointwise.groups(draws, rows, seed=int(generator_of(key).integers(2**32)))
    if draws.prior is not None:
        groups["prior"] = labelled(draws.prior)
    rewards = np.asarray(rows.rewards)
    if draws.outcomes is not None and draws.outcomes.are_whole and (rewards % 1 == 0).all():
        rewards = rewards.astype(int)  # ArviZ picks its plots by the type
    groups["observed_data"] = xr.Dataset({"reward": ("round", rewards)}, {"round": rows.rounds})
    played = _played(rows, problem, labels)
    return arviz.assemble(**groups, constant_data=constants.assign(played.data_vars))


def _plain_quantiles(draw: Callable[[], xr.Dataset], played: xr.Dataset) -> xr.DataArray:
    """The weights' `QUANTILES` under Bayes' rule, drawn when first read; NaN if refused."""
    one_draw = arviz.weights(played.isel(chain=[0], draw=[0])).isel(chain=0, draw=0, drop=True)

    @cache
    @compiled.entry_point
    def quantiles() -> np.ndarray:
        try:
            values = arviz.weights(draw()).values
        except (InputError, SamplerError):
            return np.full((*one_draw.shape, len(QUANTILES)), np.nan)
        return np.moveaxis(np.quantile(values, QUANTILES, axis=(0, 1)), 0, -1)

    coords = {str(dim): one_draw[dim].values for dim in one_draw.dims} | {
        "quantile": np.array(QUANTILES)
    }
    return lazy_dataset("values", coords, float, lambda places: quantiles()[..., places])["values"]


def _played(rows: Rows, problem: Problem, labels: Labels) -> xr.Dataset:
    """All that is known of the rounds but their rewards."""
    played = {"features": (("round", "feature"), rows.played), "chosen": ("round", rows.chosen)}
    if problem.tasks:
        names = np.array(labels.tasks or range(problem.tasks))
        played["round_task"] = ("round", names[rows.tasks])
    if (rows.weights != 1).any():
        played["weight"] = ("round", rows.weights)
    features = list(labels.features or range(problem.dim))
    return arviz.without_spare_features(
        xr.Dataset(played, {"round": rows.rounds, "feature": features})
    )


def trace(
    choices: Choices, rounds: np.ndarray, problem: Problem, labels: Labels, policy: Any
) -> Any:
    """Played draws in ArviZ's groups: one chain, whose draws are numbered by their rounds."""
    coords = {"chain": [0], "draw": rounds}
    info = {"chain_number": np.zeros(len(rounds), np.int32)} | choices.info
    sites, info = take((choices.sites, info), np.newaxis)
    problem, labels = _as_seen_by(policy, problem, labels)
    settings = {"sampler": repr(policy.sampler), "note": _TRACE_NOTE}
    return arviz.assemble(
        posterior=_posterior(sites, problem, labels, coords).assign_attrs(settings),
        sample_stats=sample_stats(info, coords),
        observed_data=xr.Dataset({"chosen": _chosen(choices.arms)}, {"round": rounds}),
    )


def _as_seen_by(policy: Any, problem: Problem, labels: Labels) -> tuple[Problem, Labels]:
    """Features that a policy makes for itself are numbered."""
    mapped = policy.mapped_problem(problem)
    return (problem, labels) if mapped is None else (mapped, labels._replace(features=None))


def _posterior(
    draws: dict[str, Any], problem: Problem, labels: Labels, coords: dict[str, Any]
) -> xr.Dataset:
    axes = {"feature": list(labels.features or range(problem.dim))}
    if problem.per_arm:
        axes["arm"] = list(range(problem.arms))
    sizes = {dim: len(names) for dim, names in axes.items()}
    sites = {}
    for name in sorted(draws, key=lambda name: name != "theta"):
        values, dims = _with_dims(name, draws, problem)
        if "task" in dims and problem.tasks:
            axes["task"] = _task_labels(
                labels.tasks, values.shape[len(BY_DRAW) + dims.index("task")]
            )
        sites[name] = _distinct_dims(name, dims, values.shape[len(BY_DRAW) :], sizes), values

    used = {dim for dims, _ in sites.values() for dim in dims}
    variables = {_variable_name(name, {*used, *sites}, used): site for name, site in sites.items()}
    posterior = xr.Dataset(variables, coords | {dim: axes[dim] for dim in axes if dim in used})
    if not isinstance(draws, LabelledSites):  # a user's model may mean anything by these names
        for name in _CHANGES.keys() & draws.keys():
            posterior[name].attrs["long_name"] = _CHANGES[name]
    if "arm" in posterior.coords and labels.arms:
        shown = {place: name for place, name in enumerate(labels.arms) if name is not None}
        posterior = posterior.isel(arm=list(shown)).assign_coords(arm=list(shown.values()))
    return posterior


def _with_dims(name: str, draws: dict[str, Any], problem: Problem) -> tuple[np.ndarray, Dims]:
    """A site's draws as users see them, and the names of the axes after chain and draw."""
    values = np.asarray(draws[name])
    if isinstance(draws, LabelledSites) and name in draws.dims:
        return values, draws.dims[name]
    of_theta = ("arm", "feature") if problem.per_arm else ("feature",)
    if name in _WEIGHTS and values.shape[2:][-2:] == (problem.blocks, problem.dim):
        tasks = ("task",) if values.ndim == _AXES_WITH_TASKS else ()
        return values.reshape(*values.shape[:-2], *problem.theta_shape), (*tasks, *of_theta)
    return values, (None,) * (values.ndim - len(BY_DRAW))


def _distinct_dims(
    name: str, dims: Dims, shape: tuple[int, ...], sizes: dict[str, int]
) -> tuple[str, ...]:
    """All of a site's dimensions. An axis is numbered if it has no name that it can keep.

    `sizes` holds the size of each name so far, and gains those of this site.
    """
    named = list(BY_DRAW)
    for axis, (dim, size) in enumerate(zip(dims, shape, strict=True)):
        if dim is None or dim in named or sizes.setdefault(dim, size) != size:
            dim = f"{name}_dim_{axis}"
        named.append(dim.replace("/", "."))
    return tuple(named)


def _variable_name(name: str, taken: set[str], dims: set[str]) -> str:
    """NetCDF has no slash in a name, and xarray no variable that is named as a dimension."""
    name = name.replace("/", ".")
    if name in dims:
        while name in taken:
            name += "_"
    return name


def _task_labels(names: Sequence[Any] | None, count: int) -> list[Any]:
    """A prior over tasks may have room for more than have come."""
    seen = list(names or range(count))
    if len(seen) == count:
        return seen
    unseen = [f"unseen {number}" for number in range(count - len(seen))]
    return [str(name) for name in seen] + unseen


def attributes(draws: Draws, bayes: bool) -> dict[str, Any]:
    return {
        "sampler": draws.sampler,
        "inverse_temperature": draws.inverse_temperature,
        "feel_good": draws.feel_good,
        "seconds": draws.seconds,
        "adjusted": int(draws.adjusted),  # NetCDF has no booleans
        "mode_search": str(draws.mode_search),
        "bayes": int(bayes),
        "note": _BAYES_NOTE if bayes else _NOTE,
    }


def sample_stats(info: dict[str, Any], coords: dict[str, Any]) -> xr.Dataset:
    variables = {name: (BY_DRAW, np.asarray(values)) for name, values in info.items()}
    stats = xr.Dataset(variables, coords)
    if "acceptance" in stats:
        stats = stats.rename(acceptance="acceptance_rate")  # ArviZ's name for it
    return stats


def _observed_data(past: Past) -> xr.Dataset:
    rewards = np.asarray(past.rewards, float)
    rounds = np.arange(past.rounds - len(rewards), past.rounds)
    return xr.Dataset(
        {"reward": ("round", rewards), "chosen": _chosen(past.arms)}, {"round": rounds}
    )


def _chosen(arms: Any) -> xr.Variable:
    """Numbers, or on the ball vectors."""
    if np.ndim(arms) > 1:
        return xr.Variable(("round", "feature"), arms)
    return xr.Variable("round", np.asarray(arms, int))


def _true_values(past: Past, posterior: xr.Dataset) -> dict[str, Any]:
    """The world's own values of the posterior's sites, in the round that the draws are for."""
    if past.truth is None or not arviz.has_theta(posterior):
        return {}
    so_far = past.truth.isel(round=slice(past.rounds + 1), missing_dims="ignore")
    site = "task_theta" if "task" in posterior.dims else "theta"
    if site not in so_far:
        return {}
    theta = so_far[site].isel(round=-1, missing_dims="ignore")
    one_draw = posterior["theta"].isel(chain=0, draw=0, drop=True)
    values: dict[str, Any] = {}
    if theta.shape == one_draw.shape:
        values["true_theta"] = one_draw.copy(data=theta.values)
    # No step leads into round 0, so these are the steps into rounds 1, 2 and so on.
    steps = so_far["step"].values[1:] if "step" in so_far else np.zeros(0)
    if "change_point" in arviz.changes(posterior):
        changes = np.flatnonzero(steps) + 1
        values["true_change_point"] = changes.max(initial=0)
    if "drift" in arviz.changes(posterior):
        values["true_drift"] = steps.sum() / max(len(steps), 1)
    return values

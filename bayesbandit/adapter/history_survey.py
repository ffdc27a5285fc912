"""What a model of a `History` is made of, and whether it means here what it means in NumPyro.

NumPyro would run it on the played rows alone. The library pads those to a fixed size, and scores
arms by a·θ. Both are tried on probes.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpyro.distributions import constraints
from numpyro.infer.util import constrain_fn, potential_energy

from bayesbandit.adapter import observed as likelihood
from bayesbandit.adapter import probes
from bayesbandit.adapter.history import History
from bayesbandit.adapter.latents import runnable, seeded, trace_at
from bayesbandit.adapter.outline import (
    Outline,
    dims_of,
    errors_explained,
    inspected,
    outline_of,
    require_priors,
)
from bayesbandit.adapter.probes import Probe, agree
from bayesbandit.core import compiled
from bayesbandit.core.checks import InputError
from bayesbandit.core.draws import Dims
from bayesbandit.core.observations import Rows
from bayesbandit.core.protocols import Problem, Scalar, Theta
from bayesbandit.linear import ridge
from bayesbandit.posterior.target import TRACING, Sites

ModelFunction = Callable[[History], Any]

_ROWS = 13
_CAPACITY = 37


class Survey(NamedTuple):
    """What is known of a model that has passed the checks.

    Attributes:
        reported: Its latent sites, and the deterministic ones that have no value for each row.
        reads_rows: Whether the played rows must be kept.
        masks_padding: False if it counts on rows of zeros, as an unmasked sum of squares does.
        has_link: Whether its rewards' mean is a rising function of a·θ other than a·θ itself.
        rewards_site: The name of the one site that observes the rewards, if there is such a site.
    """

    reported: tuple[str, ...]
    reads_rows: bool
    masks_padding: bool = False
    has_link: bool = False
    rewards_site: str | None = None


def no_optimism(theta: Theta) -> Scalar:
    return jnp.zeros(())


@lru_cache(maxsize=256)
@compiled.entry_point
def outline(function: ModelFunction, problem: Problem, capacity: int = _CAPACITY) -> Outline:
    """The model's sites. It refuses a model without weights θ of the right shape."""
    with errors_explained(f"a history with room for {capacity} rows"):
        found: Outline = inspected(partial(_on_blanks, function, problem, capacity), outline_of)
    if "theta" not in found.shapes:
        raise InputError(
            "the model needs a sample or deterministic site named 'theta'; it has "
            f"{list(found.shapes)}. For scores other than a·θ, write it as a bb.regression"
        )
    if (shape := found.shapes["theta"]) != problem.theta_shape:
        raise InputError(
            f"the model's theta is shaped {shape}, but history.theta_shape is {problem.theta_shape}"
        )
    return found


@lru_cache(maxsize=64)
def dims(function: ModelFunction, problem: Problem) -> dict[str, Dims]:
    """The names of the axes of each site but θ."""
    found = dims_of(partial(outline, function), problem)
    return {name: each for name, each in found.items() if name != "theta"}


@lru_cache(maxsize=64)
@compiled.entry_point
def survey(function: ModelFunction, problem: Problem) -> Survey:
    """It refuses a model that cannot serve, and says why."""
    padded = outline(function, problem)
    reported = tuple(padded.shared_with(outline(function, problem, _ROWS)))
    readings = []

    def note_reading() -> Rows:
        readings.append(True)
        return Rows.empty(_CAPACITY, problem.dim)

    def model() -> Callable[[], Any]:
        return runnable(function, _history(problem, note_reading))

    with errors_explained(f"{_ROWS} made-up rows"):
        inspected(model, lambda sites: require_priors(model(), sites))
        made_up = probes.probes_for(padded.latents, problem, _ROWS)
        found = probes.evaluated(partial(_both_ways, function, problem, bool(readings)), made_up)
    probes.require_repeatable(found["unpadded"], found["again"])
    if not readings:
        return Survey(reported, reads_rows=False)

    masks_padding = _same_posterior(found["unpadded"], found["with_copies"])
    if not masks_padding and not _same_posterior(found["unpadded"], found["with_zeros"]):
        raise InputError(
            "the model's density changes with the padding after the played rows, as it does with "
            "an unmasked likelihood, rewards.mean() or len(rewards); leave out the rows where "
            "history.mask is false, or write it as a bb.regression"
        )
    # With several observed sites, as in a hurdle, no one of them states the mean reward.
    sites, rewards = found["observed"], np.asarray(made_up.rows.rewards)
    has_link = len(sites) == 1 and any(_has_link(name, sites[name], rewards) for name in sites)
    names = [name for name, site in sites.items() if _observes_rewards(site, rewards)]
    return Survey(
        reported, True, masks_padding, has_link, names[0] if len(sites) == len(names) == 1 else None
    )


def _history(problem: Problem, rows: Callable[[], Rows]) -> History:
    """A history in which `_ROWS` rows have been played."""
    fit = ridge.init(problem, ridge.automatic)
    sums = fit.statistics._replace(rounds=fit.statistics.rounds + _ROWS)
    one = jnp.ones(())
    return History(one, one, one, problem, fit._replace(statistics=sums), no_optimism, rows)


def _on_blanks(function: ModelFunction, problem: Problem, capacity: int) -> Callable[[], Any]:
    return runnable(function, _history(problem, partial(Rows.empty, capacity, problem.dim)))


def _both_ways(
    function: ModelFunction, problem: Problem, reads_rows: bool, probe: Probe
) -> dict[str, Any]:
    """The model's potential at two points, with and without padding, and its observed sites."""
    points = jax.tree.map(lambda raw: jnp.stack([raw, -raw / 2]), probe.raw)

    def model_on(rows: Rows, seed: int = 0) -> Callable[[], Any]:
        return seeded(runnable(function, _history(problem, lambda: rows)), seed)

    def potentials(rows: Rows, seed: int = 0) -> Array:
        with TRACING, jax.numpy_rank_promotion("allow"):
            return jax.vmap(partial(potential_energy, model_on(rows, seed), (), {}))(points)

    def observed(values: Sites, rows: Rows) -> dict[str, dict[str, Array]]:
        sites = trace_at(model_on(rows), values)
        scores = _history(problem, lambda: rows).predictions(sites["theta"]["value"])
        return {
            name: {
                "value": jnp.ravel(site["value"]),
                "means": jnp.broadcast_to(likelihood.mean_of(site).ravel(), _ROWS),
                "scores": scores,
                "possible": _possible(site, rows.rewards),
            }
            for name, site in sites.items()
            if likelihood.is_observed(site) and _has_a_mean_for_each_row(site)
        }

    rows = probe.rows
    found: dict[str, Any] = {"unpadded": potentials(rows), "again": potentials(rows, seed=1)}
    if not reads_rows:
        return found
    blanks = Rows.empty(_CAPACITY - _ROWS, problem.dim)
    with_zeros = jax.tree.map(lambda *parts: jnp.concatenate(parts), rows, blanks)
    with TRACING, jax.numpy_rank_promotion("allow"):
        values = constrain_fn(model_on(rows), (), {}, probe.raw)
    both_arms = jax.tree.map(lambda *pair: jnp.stack(pair), rows, _other_last_arm(rows, problem))
    return found | {
        "with_zeros": potentials(with_zeros),
        "with_copies": potentials(with_zeros.padded_with_copies(jnp.array(_ROWS))),
        "observed": jax.vmap(partial(observed, values))(both_arms),
    }


def _has_a_mean_for_each_row(site: dict[str, Any]) -> bool:
    """It refuses a site that broadcasts each row's reward against every row's mean."""
    if jnp.size(site["value"]) != _ROWS:
        return False
    log_likelihoods = likelihood.log_likelihoods_of(site)
    if log_likelihoods.size > _ROWS:
        likelihood.by_row(log_likelihoods, _ROWS, site)
    return likelihood.mean_of(site).size in (1, _ROWS)


def _possible(site: dict[str, Any], rewards: Array) -> Array:
    """Which rewards the site's distribution could give, as far as its support is known."""
    support = likelihood.family_of(site).support
    if constraints.is_dependent(support) or support.event_dim:
        return jnp.ones(_ROWS, bool)
    with jax.numpy_rank_promotion("allow"):
        return jnp.asarray(support(rewards.reshape(jnp.shape(site["value"])))).ravel()[:_ROWS]


def _other_last_arm(rows: Rows, problem: Problem) -> Rows:
    """A copy of the rows in which the last round played another arm."""
    if problem.per_arm:
        return rows._replace(chosen=rows.chosen.at[-1].set((rows.chosen[-1] + 1) % problem.arms))
    return rows._replace(played=rows.played.at[-1].set(rows.played[0]))


def _same_posterior(unpadded: np.ndarray, padded: np.ndarray) -> bool:
    """Whether each probe's two potentials differ alike, where they are finite without padding."""
    finite = np.isfinite(unpadded).all(1)
    with np.errstate(all="ignore"):
        shifted = padded - padded[:, :1] + unpadded[:, :1]
    return not finite.any() or agree(unpadded[finite], shifted[finite])


def _observes_rewards(site: dict[str, np.ndarray], rewards: np.ndarray) -> bool:
    possible = site["possible"][:, 0]
    return probes.are_rewards(site["value"][:, 0][possible], rewards[possible])


def _has_link(name: str, site: dict[str, np.ndarray], rewards: np.ndarray) -> bool:
    """Whether a site's mean is other than a·θ. It refuses one by which a·θ misjudges the arms.

    Each array of `site` is by probe, by the two arms of the last round, and by row.
    """
    means, scores = site["means"], site["scores"]
    is_linear = agree(scores, means)
    if not _observes_rewards(site, rewards):
        if is_linear:
            raise probes.changed_rewards(name)
        return False  # it observes something else, and says nothing of the mean reward
    with np.errstate(all="ignore"):
        gains = np.diff(means[..., -1]) * np.sign(np.diff(scores[..., -1]))
        if (gains < -1e-6 * np.abs(means[:, :1, -1])).any():
            raise InputError(
                f"the mean of {name!r} ranks arms otherwise than a·θ does, as it would with an "
                "intercept for each arm outside theta, and this kind of model plays by a·θ; "
                "write it as a bb.regression, which plays by its mean"
            )
    return not is_linear and bool(np.isfinite(means).any())

"""ArviZ's groups that have a value for each draw and each round. They are filled when read."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
import xarray as xr

from bayesbandit.analysis.lazy import lazy_dataset
from bayesbandit.core import checks, compiled, memory
from bayesbandit.core.draws import Draws
from bayesbandit.core.observations import Rows
from bayesbandit.core.outcomes import SiteDraws

_BLOCK = 128  # rounds; each block has a seed of its own, so a part is the same as in the whole
_COPIES = 2

_NO_OUTCOMES = (
    "this posterior has no log_likelihood and no predictive groups, so az.loo and the predictive "
    "plots cannot use it: {}"
)
_NO_ROUNDS = "there is no past round whose features were kept"
_NO_LIKELIHOOD = (
    "its draws do not give each past reward a probability. Where θ changes or the policy restarts "
    "they are of the present θ alone, and a model of a History must observe the rewards at one site"
)
_NO_REWARDS = (
    "this posterior has no predictive groups, since no rewards can be drawn from its likelihood. "
    "A bb.Likelihood's log_prob must be the whole density, with terms such as −log r!, for that "
    "and for az.compare between likelihoods. A NumPyro distribution needs a method sample"
)


def groups(draws: Draws, past: Rows, seed: int) -> dict[str, xr.Dataset]:
    """The log likelihood and the predictive groups. A warning says why any is missing."""
    outcomes = draws.outcomes
    if outcomes is None or not len(past.rewards):
        cause = _NO_LIKELIHOOD if len(past.rewards) else _NO_ROUNDS
        checks.warn(_NO_OUTCOMES.format(cause))
        return {}

    def rewards(group: int, sites: SiteDraws, places: np.ndarray) -> np.ndarray:
        assert outcomes.rewards is not None
        return outcomes.rewards(sites, places, np.random.default_rng([seed, group, places[0]]))

    found = {"log_likelihood": _group(outcomes.log_likelihood, draws.sites, past, float)}
    if outcomes.rewards is None:
        checks.warn(_NO_REWARDS)
        return found
    dtype = int if outcomes.are_whole else float
    found["posterior_predictive"] = _group(partial(rewards, 0), draws.sites, past, dtype)
    if draws.prior is not None:
        found["prior_predictive"] = _group(partial(rewards, 1), draws.prior, past, dtype)
    return found


def _group(
    evaluate: Callable[[SiteDraws, np.ndarray], np.ndarray], sites: Any, past: Rows, dtype: type
) -> xr.Dataset:
    chains, draws = jax.tree.leaves(sites)[0].shape[:2]
    in_a_row = {name: np.concatenate(np.asarray(values)) for name, values in sites.items()}
    rounds = len(past.rewards)

    @compiled.entry_point
    def values_at(places: np.ndarray) -> np.ndarray:
        advice = "lower draws, or select some rounds first, as in .isel(round=slice(-5000, None))"
        memory.require(_COPIES * 8 * chains * draws * len(places), "this group", advice)
        values: Any = np.empty((chains * draws, len(places)), dtype)
        for block in np.unique(places // _BLOCK):
            is_in = places // _BLOCK == block
            whole = evaluate(in_a_row, np.arange(block * _BLOCK, min((block + 1) * _BLOCK, rounds)))
            values[:, is_in] = whole[:, places[is_in] % _BLOCK]
        return np.reshape(values, (chains, draws, len(places)))

    coords = {"chain": np.arange(chains), "draw": np.arange(draws), "round": past.rounds}
    return lazy_dataset("reward", coords, dtype, values_at)

"""From an episodic policy's state to labelled ArviZ data."""

from typing import Any

import numpy as np
import xarray as xr
from jaxtyping import PRNGKeyArray

from bayesbandit.analysis import arviz
from bayesbandit.analysis.arviz import BY_DRAW
from bayesbandit.analysis.posterior_data import attributes, sample_stats
from bayesbandit.core.draws import DrawSettings

_NOTE = (
    "These are fresh draws of the values on which the policy would play, each from one pass back "
    "through the stages. They may be tempered and tilted, and then give no credible intervals."
)
_BY_ACTION = ("stage", "state", "action")


def sample(
    policy: Any, state: Any, request: DrawSettings, key: PRNGKeyArray, truth: xr.Dataset | None
) -> Any:
    """Draws of Q and of any weights, with each action's visits and, given the truth, Q*."""
    draws = policy.posterior(state, request, key)
    sites = {
        name: ((*BY_DRAW, *draws.sites.dims[name]), values) for name, values in draws.sites.items()
    }
    posterior = xr.Dataset(sites)
    posterior = posterior.assign_coords(
        {dim: np.arange(size) for dim, size in posterior.sizes.items()}
    )
    settings = attributes(draws, bayes=False) | {"note": _NOTE}
    del settings["inverse_temperature"], settings["feel_good"]  # each stage has its own

    shape = posterior["q"].shape[len(BY_DRAW) :]
    constants = {"visits": (_BY_ACTION, np.broadcast_to(state.past.sums.visits, shape).astype(int))}
    if truth is not None:
        constants["optimal_q"] = _BY_ACTION, truth["optimal_q"].values
    return arviz.assemble(
        posterior=posterior.assign_attrs(settings),
        sample_stats=sample_stats(draws.info, {dim: posterior[dim].values for dim in BY_DRAW}),
        constant_data=xr.Dataset(constants, {dim: posterior[dim].values for dim in _BY_ACTION}),
    )

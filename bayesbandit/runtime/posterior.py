"""From a policy's state to labelled ArviZ data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from jaxtyping import PRNGKeyArray

from bayesbandit.analysis import arviz
from bayesbandit.core import checks, memory
from bayesbandit.core.draws import Request
from bayesbandit.core.protocols import Problem

_NOTE = (
    "Draws from the distribution that the policy acts on. Unless feel_good is 0 and inverse_temperature is "
    "1/(2 x the noise variance), it is colder than the Bayesian posterior or tilted towards optimism, and its "
    "intervals are not credible intervals."
)


class Labels(NamedTuple):
    """The names of the features and of named arms; None numbers them."""

    features: Sequence[Any] | None
    arms: Sequence[Any] | None


def request(policy: Any, problem: Problem, draws: int, chains: int, warmup: int, sampler: Any) -> Request:
    """Check a call of `posterior()` before any work is done for it."""
    if not hasattr(policy, "posterior"):
        raise checks.InputError(f"{policy!r} has no posterior to draw from; FGTS and LinTS have one")
    draws, chains = checks.integer("draws", draws), checks.integer("chains", chains)
    warmup = checks.integer("warmup", warmup, least=0)
    size = 3 * 8 * chains * (warmup + draws) * problem.blocks * problem.dim
    memory.require(size, "this posterior", "lower draws or chains")
    return Request(draws, chains, warmup, sampler)


def sample(policy: Any, state: Any, problem: Problem, request: Request, labels: Labels, key: PRNGKeyArray) -> Any:
    draws = policy.posterior(state, request, key)
    by_draw = ("chain", "draw")
    coords: dict[str, Any] = {"chain": np.arange(request.chains), "draw": np.arange(request.draws)}
    axes = {"arm": list(labels.arms or range(problem.arms))} if problem.per_arm else {}
    axes["feature"] = list(labels.features or range(problem.dim))
    theta = np.asarray(draws.sites["theta"]).reshape(request.chains, request.draws, *problem.theta_shape)
    posterior = xr.Dataset({"theta": ((*by_draw, *axes), theta)}, coords | axes, draws.settings | {"note": _NOTE})
    stats = xr.Dataset({name: (by_draw, np.asarray(values)) for name, values in draws.facts.items()}, coords)
    if "acceptance" in stats:
        stats = stats.rename(acceptance="acceptance_rate")  # ArviZ's name for it
    return arviz.assemble(posterior=posterior, sample_stats=stats)

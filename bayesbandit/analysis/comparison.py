"""Samplers side by side, against draws that are known to be right."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesbandit.analysis import arviz
from bayesbandit.core.checks import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_REFERENCE_LENGTH = 5  # the reference has this many times the draws
_BIASED = 2.5  # how far the root mean square of errors, in standard errors, may pass 1; less for many coordinates


class SamplerComparison(pd.DataFrame):
    """A table with one row a sampler, and its plot. `attrs["reference"]` says what the errors are measured from.

    Columns:
        seconds: Warm-up and draws, without compilation.
        ess, ess_per_second, r_hat: For the worst coordinate of θ.
        mean_error: The error of the mean, in posterior standard deviations: its root mean square over θ.
        variance_error: The mean over θ of variance/reference − 1.
        biased: Whether either is beyond Monte Carlo error.
    """

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":  # type: ignore[override]
        """Error against effective draws a second: the best samplers are at the lower right."""
        from bayesbandit.analysis.plots import speed_and_error

        return speed_and_error(self.table, ax)


def compare_samplers(
    agent: Any,
    samplers: Sequence[Any] | Mapping[str, Any] = ("auto", "mala", "hmc", "nuts", "barker", "ula"),
    *,
    draws: int = 2000,
    chains: int = 4,
) -> SamplerComparison:
    """Run each sampler on an agent's posterior, and measure its speed and its error.

    The reference is exact draws where they exist, and otherwise a long run of "auto".
    """
    if not hasattr(agent, "choose") or not hasattr(agent, "posterior"):
        raise InputError(f"compare_samplers takes a bb.Agent; got {agent!r:.60}")
    if not isinstance(samplers, Mapping | list | tuple) or not samplers:
        raise InputError(f"samplers must be a list or dict of at least one sampler; got {samplers!r:.60}")
    if not isinstance(samplers, Mapping):
        samplers = {each if isinstance(each, str) else getattr(each, "__name__", repr(each)): each for each in samplers}
    runs = {name: agent.posterior(draws=draws, chains=chains, sampler=each) for name, each in samplers.items()}
    long = {"draws": _REFERENCE_LENGTH * draws, "chains": chains, "seed": (agent.seed + 1) % 2**63}
    try:
        reference, kind = agent.posterior(sampler="exact", **long), "exact draws"
    except InputError:
        reference, kind = agent.posterior(sampler="auto", **long), "a long run of 'auto'"

    theta = _theta(reference)
    mean, sd = theta.mean(("chain", "draw")), theta.std(("chain", "draw"))
    varying = sd > 1e-12 * np.abs(mean)

    def standardised(data: Any) -> xr.DataArray:
        return ((_theta(data) - mean) / sd.where(varying, 1)).where(varying, 0)

    truth = _moments(standardised(reference))
    rows = {name: _row(data, _moments(standardised(data)), truth) for name, data in runs.items()}
    comparison = SamplerComparison(pd.DataFrame.from_dict(rows, orient="index").rename_axis("sampler"))
    comparison.attrs = {"reference": kind, "reference_r_hat": float(truth[0].r_hat.max())}
    return comparison


def _theta(data: Any) -> xr.DataArray:
    return arviz.group(data, "posterior")["theta"]


def _moments(standard: xr.DataArray) -> list[pd.DataFrame]:
    """Convergence tables for each coordinate, and for the mean of their squares, which pools a bias that they share."""
    squares = (standard**2).mean([axis for axis in standard.dims if axis not in ("chain", "draw")])
    return [arviz.convergence(arviz.assemble(posterior=each.to_dataset(name="x"))) for each in (standard, squares)]


def _row(data: Any, moments: list[pd.DataFrame], truth: list[pd.DataFrame]) -> dict[str, Any]:
    seconds, first = arviz.group(data, "posterior").attrs["seconds"], moments[0]
    biased = not np.isfinite(first["mean"]).all()
    for ours, theirs in zip(moments, truth, strict=True):
        ratios = (ours["mean"] - theirs["mean"]) / np.hypot(ours.mcse_mean, theirs.mcse_mean)
        biased |= bool((ratios**2).mean() ** 0.5 > 1 + _BIASED / len(ratios) ** 0.25)
    return {
        "seconds": seconds,
        "ess": first.ess_bulk.min(),
        "ess_per_second": first.ess_bulk.min() / seconds,
        "r_hat": first.r_hat.max(),
        "mean_error": (first["mean"] ** 2).mean(skipna=False) ** 0.5,
        "variance_error": (first.sd**2 / truth[0].sd ** 2).mean() - 1,
        "biased": biased,
    }

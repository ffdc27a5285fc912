"""All use of ArviZ, whose 0.23 and 1.x lines differ."""

import re
import warnings
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

BY_DRAW = ("chain", "draw")
"""The leading dimensions of every site."""

_TAILS = (0.05, 0.95)
_ROUNDING = 1e-12
_SPARE = re.compile(r"\(unused \d+\)")


def _arviz() -> ModuleType:
    """The module. It is imported on first use, since that takes seconds."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # 0.23 announces 1.0 on import
        import arviz
    return arviz


def assemble(**groups: xr.Dataset) -> Any:
    """`InferenceData` on ArviZ 0.23 and `DataTree` on 1.x. Empty groups are left out."""
    groups = {name: group for name, group in groups.items() if group.data_vars}
    arviz = _arviz()
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**groups)
    return xr.DataTree.from_dict(groups)


def group(data: Any, name: str) -> xr.Dataset:
    """One group as a plain dataset, empty if there is none."""
    if not hasattr(data, "groups") or name not in data:
        return xr.Dataset()
    return data[name].to_dataset() if isinstance(data, xr.DataTree) else data[name]


def has_theta(posterior: xr.Dataset) -> bool:
    """Whether it has a weight for each feature under that name."""
    return "theta" in posterior and "feature" in posterior["theta"].dims


def without_spare_features(data: xr.Dataset) -> xr.Dataset:
    """Drop the capacity that an agent keeps for keys and categories that have not come yet."""
    if "feature" not in data.coords:
        return data
    return data.isel(feature=[not _SPARE.fullmatch(str(name)) for name in data["feature"].values])


def changes(posterior: xr.Dataset) -> list[str]:
    """The sites in which a changing prior reports how θ has moved. They alone have a long name."""
    return [str(name) for name, site in posterior.items() if "long_name" in site.attrs]


def weights(posterior: xr.Dataset) -> xr.DataArray:
    """θ, or else all the sites' values along one dimension, "site", with names such as "w[0]"."""
    if has_theta(posterior):
        return posterior["theta"]
    names = list(_by_coordinate(posterior.isel(chain=0, draw=0)))
    flat = [site.values.reshape(*site.shape[:2], -1) for site in posterior.values()]
    return xr.DataArray(np.concatenate(flat, -1), {"site": names}, (*BY_DRAW, "site"))


def convergence(data: Any) -> pd.DataFrame:
    """The mean, sd, MCSE, bulk and tail ESS and R-hat of each coordinate of the posterior."""
    arviz = _arviz()
    posterior = group(data, "posterior")
    with np.errstate(all="ignore"):  # a stuck chain has no variance
        measures = {
            "mean": posterior.mean(BY_DRAW, skipna=False),
            "sd": posterior.std(BY_DRAW, skipna=False),
            "mcse_mean": arviz.mcse(posterior, method="mean"),
            "ess_bulk": arviz.ess(posterior, method="bulk"),
            "ess_tail": arviz.ess(posterior, method="tail", prob=_TAILS),
            "r_hat": arviz.rhat(posterior),
        }
    return pd.DataFrame({name: _by_coordinate(values) for name, values in measures.items()})


def varies(mean: Any, sd: Any) -> Any:
    """Whether the draws of each coordinate differ by more than rounding."""
    return sd > _ROUNDING * np.abs(mean)


def _by_coordinate(dataset: xr.Dataset) -> dict[str, float]:
    """Each value under a name such as "theta[red, price]"."""
    rows = {}
    for name, values in dataset.items():
        axes = [values[dim].values for dim in values.dims]
        for index, value in np.ndenumerate(values.values):
            labels = ", ".join(str(axis[place]) for axis, place in zip(axes, index, strict=True))
            coordinate = f"{name}[{labels}]" if labels else str(name)
            rows[coordinate] = float(value)
    return rows

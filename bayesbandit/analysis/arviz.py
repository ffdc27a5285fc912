"""All use of ArviZ, whose 0.23 and 1.x lines differ. It is imported on first use, since that takes seconds."""

import warnings
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr


def _arviz() -> ModuleType:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # 0.23 announces 1.0 on import
        import arviz
    return arviz


def assemble(**groups: xr.Dataset) -> Any:
    """`InferenceData` on ArviZ 0.23 and `DataTree` on 1.x. Empty groups are left out."""
    groups = {name: group for name, group in groups.items() if group.data_vars}
    arviz = _arviz()
    return arviz.InferenceData(**groups) if arviz.__version__.startswith("0.") else xr.DataTree.from_dict(groups)


def group(data: Any, name: str) -> xr.Dataset:
    """One group as a plain dataset, empty if there is none."""
    if not hasattr(data, "groups") or name not in data:
        return xr.Dataset()
    return data[name].to_dataset() if isinstance(data, xr.DataTree) else data[name]


def convergence(data: Any) -> pd.DataFrame:
    """The mean, sd, MCSE, bulk and tail ESS and R-hat of each coordinate of the posterior."""
    arviz, posterior = _arviz(), group(data, "posterior")
    with np.errstate(all="ignore"):  # a stuck chain has no variance
        measures = {
            "mean": posterior.mean(("chain", "draw"), skipna=False),
            "sd": posterior.std(("chain", "draw"), skipna=False),
            "mcse_mean": arviz.mcse(posterior, method="mean"),
            "ess_bulk": arviz.ess(posterior, method="bulk"),
            "ess_tail": arviz.ess(posterior, method="tail", prob=(0.05, 0.95)),
            "r_hat": arviz.rhat(posterior),
        }
    return pd.DataFrame({name: _by_coordinate(values) for name, values in measures.items()})


def _by_coordinate(dataset: xr.Dataset) -> dict[str, float]:
    rows = {}
    for name, values in dataset.items():
        axes = [values[axis].values for axis in values.dims]
        for index, value in np.ndenumerate(values.values):
            labels = ", ".join(str(axis[i]) for axis, i in zip(axes, index, strict=True))
            rows[f"{name}[{labels}]" if labels else str(name)] = float(value)
    return rows

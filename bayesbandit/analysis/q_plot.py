"""The drawn values of an MDP's actions, beside the optimal ones."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from bayesbandit.analysis.arviz import BY_DRAW
from bayesbandit.analysis.posterior_data import QUANTILES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PANELS = 4
_WIDTH = 0.7  # that the actions of one state share


def plot_q(q: xr.DataArray, constants: xr.Dataset) -> "Figure":
    """A panel for each of a few stages. An action that was never tried is only marked."""
    import matplotlib.pyplot as plt
    import seaborn as sns

    stages = np.unique(np.linspace(0, q.sizes["stage"] - 1, _PANELS).round().astype(int))
    size = max(3.2 * len(stages), 6.4), 3.8
    figure, grid = plt.subplots(1, len(stages), figsize=size, squeeze=False, layout="constrained")
    colours = sns.color_palette("colorblind", q.sizes["action"])
    for ax, stage in zip(grid.flat, stages, strict=True):
        for action, colour in enumerate(colours):
            own = {"stage": stage, "action": action}
            places = q["state"].values + _WIDTH * ((action + 0.5) / len(colours) - 0.5)
            label = f"Action {action}: median and 90% of draws"
            _draw_action(
                ax, places, q.isel(own), constants.isel(own, missing_dims="ignore"), colour, label
            )
        ax.set(title=f"Stage {q['stage'].values[stage]}", xlabel="State")
        ax.locator_params("x", integer=True)
        sns.despine(ax=ax)
    grid[0, 0].set_ylabel("Q")
    entries = {
        label: handle
        for ax in grid.flat
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        entries.values(),
        entries.keys(),
        loc="outside upper center",
        ncols=2 * min(len(stages), 2),
        frameon=False,
    )
    return figure


def _draw_action(
    ax: "Axes",
    places: np.ndarray,
    q: xr.DataArray,
    constants: xr.Dataset,
    colour: object,
    label: str,
) -> None:
    tried = constants["visits"].values > 0 if "visits" in constants else np.ones(len(places), bool)
    low, median, high = q.quantile(QUANTILES, BY_DRAW).values[:, tried]
    ax.errorbar(
        places[tried],
        median,
        (median - low, high - median),
        fmt="o",
        markersize=3.5,
        color=colour,
        label=label,
    )
    if "optimal_q" in constants:
        ax.plot(places, constants["optimal_q"], "_", color="black", markersize=9, label="Q*")
    if not tried.all():
        bottom = np.full(len(places), 0.02)[~tried]
        ax.plot(
            places[~tried],
            bottom,
            "x",
            color="0.6",
            markersize=4,
            label="Never tried",
            transform=ax.get_xaxis_transform(),
        )

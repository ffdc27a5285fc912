"""A posterior at a glance, beside the truth where the world has one."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from bayesbandit.analysis import arviz
from bayesbandit.core.checks import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CHANGES = {"change_point": "Round of the last change", "drift": "Length of a step of θ"}
_MOST_LABELS = 25


def plot_posterior(data: Any) -> "Figure":
    """Plot θ (for each task, if there are tasks), and the last change point or the rate of drift if there is one."""
    import matplotlib.pyplot as plt
    import seaborn as sns

    posterior, constant = arviz.group(data, "posterior"), arviz.group(data, "constant_data")
    if "theta" not in posterior:
        raise InputError(f"plot_posterior needs the ArviZ data of posterior(); got {data!r:.60}")
    changes, colours = [name for name in _CHANGES if name in posterior], sns.color_palette("colorblind")
    figure, (axes,) = plt.subplots(
        1, 1 + len(changes), figsize=(6.4 + 4 * len(changes), 4), squeeze=False, layout="constrained"
    )
    _weights(axes[0], posterior["theta"], constant.get("true_theta"), colours)
    for ax, name in zip(axes[1:], changes, strict=True):
        values, counts = np.unique(posterior[name], return_counts=True)
        ax.vlines(values, 0, counts / counts.sum(), color=colours[0], linewidth=3, label="Posterior")
        if f"true_{name}" in constant:
            ax.axvline(float(constant[f"true_{name}"]), color=colours[1], linestyle="--", label="Truth")
        ax.set(xlabel=_CHANGES[name], ylabel="Probability", xlim=(0, None), ylim=(0, None))
        ax.locator_params("x", nbins=5)
    for ax in axes:
        ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
        sns.despine(ax=ax)
    return figure


def _weights(ax: "Axes", theta: xr.DataArray, truth: xr.DataArray | None, colours: Any) -> None:
    from bayesbandit.analysis.plots import as_text

    low, middle, high = theta.quantile([0.05, 0.5, 0.95], ("chain", "draw")).values.reshape(3, -1)
    outer = theta[theta.dims[2]].values
    per_label = middle.size // len(outer)
    against_truth = truth is not None and "task" in theta.dims
    places = truth.values.ravel() if truth is not None and against_truth else np.arange(middle.size)
    style: dict[str, Any] = {
        "fmt": "o",
        "markersize": 4 if middle.size < 60 else 2,
        "elinewidth": 1,
        "color": colours[0],
    }
    ax.errorbar(places, middle, (middle - low, high - middle), label="Median, and 90% of draws", **style)
    if against_truth:
        ax.axline((0, 0), slope=1, color=colours[1], linestyle="--", label="Truth")
        ax.set(xlabel="True weight, for each task and feature", ylabel="θ")
        return
    if truth is not None:
        ax.plot(places, truth.values.ravel(), "x", color=colours[1], label="Truth", zorder=3)
    shown = np.arange(0, len(outer), -(-len(outer) // _MOST_LABELS))
    labels = [as_text(label) for label in outer[shown]]
    ax.set_xticks(shown * per_label + (per_label - 1) / 2, labels, rotation=90 * (max(map(len, labels)) > 3))
    ax.set(xlabel=", then ".join(map(str, theta.dims[2:])).capitalize(), ylabel="θ")

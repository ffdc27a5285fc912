"""A posterior at a glance, beside the truth where the world has one.

Seaborn takes a second to import, so it is imported only when a figure is drawn.
"""

import itertools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from bayesbandit.analysis import arviz
from bayesbandit.analysis.posterior_data import QUANTILES
from bayesbandit.analysis.q_plot import plot_q
from bayesbandit.core.checks import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_APART = 0.15  # how far each kind of interval stands to its side of a weight's place
_CROWDED = 60  # from this many weights on, the markers are smaller
_MOST_LABELS = 25
_LONGEST_UPRIGHT = 3  # characters; longer labels are turned on their side


class _Colours(NamedTuple):
    plain: Any
    played: Any
    truth: Any


class _Intervals(NamedTuple):
    """The `QUANTILES` of each weight, along a first axis, and how they are shown."""

    quantiles: np.ndarray
    label: str
    colour: Any


def plot_posterior(data: Any) -> "Figure":
    """Plot θ, for each task if there are tasks, and the last change point or the rate of drift.

    A posterior that a policy plays on is drawn beside the plain one, which shows what β and λ do.
    Only the plain one's intervals are meant to cover the truth. A `bb.regression` that
    has no θ gets all its sites instead. In an MDP it plots Q at some stages, against Q*.

    Args:
        data: What `Agent.posterior` or `Result.posterior` gives. The latter holds the truth of a
            synthetic world, which is drawn too.
    """
    import matplotlib.pyplot as plt
    import seaborn as sns

    posterior = arviz.group(data, "posterior")
    constants = arviz.group(data, "constant_data")
    if not posterior.data_vars:
        raise InputError(f"plot_posterior needs the ArviZ data of posterior(); got {data!r:.60}")
    if "q" in posterior and "stage" in posterior["q"].dims:
        return plot_q(posterior["q"], constants)
    changes = arviz.changes(posterior)
    size = 6.4 + 4 * len(changes), 4.4
    panels = 1 + len(changes)
    figure, grid = plt.subplots(1, panels, figsize=size, squeeze=False, layout="constrained")
    blue, orange = sns.color_palette("colorblind", 2)
    colours = _Colours(plain=blue, played=orange, truth="black")
    theta_ax, *change_axes = grid.flat
    theta = arviz.weights(posterior)
    intervals = _intervals(theta, posterior.attrs, constants, colours)
    _draw_theta(
        theta_ax, theta.isel(chain=0, draw=0), intervals, constants.get("true_theta"), colours
    )
    for ax, name in zip(change_axes, changes, strict=True):
        _draw_change(ax, posterior[name], constants.get(f"true_{name}"), colours)
    for ax in grid.flat:
        ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1))
        sns.despine(ax=ax)
    return figure


def _intervals(
    theta: xr.DataArray, settings: dict[Any, Any], constants: xr.Dataset, colours: _Colours
) -> list[_Intervals]:
    """Those of the plain posterior, where there is one, and those of a played one."""
    own = theta.quantile(QUANTILES, arviz.BY_DRAW).values.reshape(len(QUANTILES), -1)
    plain = "Plain posterior: median and 90%"
    if settings.get("bayes"):
        return [_Intervals(own, plain, colours.plain)]
    label = "As played: median and 90%"
    if "feel_good" in settings:
        label += f" (β = {settings['inverse_temperature']:.3g}, λ = {settings['feel_good']:.2g})"
    played = _Intervals(own, label, colours.played)
    if "plain_quantiles" not in constants or constants["plain_quantiles"].isnull().all():
        return [played._replace(label=f"{label}; no credible interval")]
    quantiles = constants["plain_quantiles"].values.reshape(-1, len(QUANTILES)).T
    return [_Intervals(quantiles, plain, colours.plain), played]


def _draw_theta(
    ax: "Axes",
    one_draw: xr.DataArray,
    intervals: list[_Intervals],
    truth: xr.DataArray | None,
    colours: _Colours,
) -> None:
    """The weights in a row; or, where tasks make them many, against their true values."""
    if truth is not None and "task" in one_draw.dims:
        for each in intervals:
            _draw_intervals(ax, truth.values.ravel(), each)
        ax.axline((0, 0), slope=1, color=colours.truth, linestyle="--", label="Truth")
        ax.set(xlabel="True weight, for each task and feature", ylabel="θ")
        return
    places = np.arange(one_draw.size)
    for side, each in zip((-1, 1) if len(intervals) > 1 else (0,), intervals, strict=True):
        _draw_intervals(ax, places + side * _APART, each)
    if truth is not None:
        size = 14 if one_draw.size < _CROWDED else 5
        ax.plot(
            places,
            truth.values.ravel(),
            "_",
            color=colours.truth,
            markersize=size,
            label="Truth",
            zorder=3,
        )
    _tick_first_axis(ax, one_draw)
    what = "θ" if one_draw.name == "theta" else "Value"
    ax.set(xlabel=", then ".join(map(str, one_draw.dims)).capitalize(), ylabel=what)


def _draw_intervals(ax: "Axes", places: np.ndarray, intervals: _Intervals) -> None:
    low, median, high = intervals.quantiles
    ax.errorbar(
        places,
        median,
        (median - low, high - median),
        fmt="o",
        markersize=3.5 if median.size < _CROWDED else 1.5,
        elinewidth=1.2,
        color=intervals.colour,
        label=intervals.label,
    )


def _tick_first_axis(ax: "Axes", one_draw: xr.DataArray) -> None:
    """Name each weight. If they are many, name each task or arm under the middle of its weights."""
    from bayesbandit.analysis.plots import as_text

    names = one_draw[one_draw.dims[0]].values
    if one_draw.size <= _MOST_LABELS:
        axes = [one_draw[dim].values.astype(str) for dim in one_draw.dims]
        names = np.array([", ".join(parts) for parts in itertools.product(*axes)])
    weights_each = one_draw.size // len(names)
    shown = np.arange(0, len(names), math.ceil(len(names) / _MOST_LABELS))
    middles = shown * weights_each + (weights_each - 1) / 2
    labels = [as_text(name) for name in names[shown]]
    rotation = 90 if max(map(len, labels)) > _LONGEST_UPRIGHT else 0
    ax.set_xticks(middles, labels, rotation=rotation)


def _draw_change(
    ax: "Axes", draws: xr.DataArray, truth: xr.DataArray | None, colours: _Colours
) -> None:
    values, counts = np.unique(draws, return_counts=True)
    shares = counts / counts.sum()
    ax.vlines(values, 0, shares, color=colours.plain, linewidth=3, label="Posterior")
    if truth is not None:
        ax.axvline(float(truth), color=colours.truth, linestyle="--", label="Truth")
    ax.set(xlabel=draws.attrs["long_name"], ylabel="Probability")
    ax.set(xlim=(0, None), ylim=(0, None))
    ax.locator_params("x", nbins=5)

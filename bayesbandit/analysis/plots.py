"""Figures of regret and of samplers, and the styles and labels that all figures share."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, NullLocator
from matplotlib.transforms import offset_copy

_MOST_POINTS = 1000  # of a curve
_MOST_TICKS = 8
_LEVEL_CHARACTERS = 48  # of all the ticks of an axis
_LEAST_TICK_GAP = 0.06  # of the axis
_LOG_SPAN = 4  # values that span this factor may get a logarithmic axis
_FEW_DECADES = 1000
_ROUNDING = 1e-9
_COLOURS = (0, 1, 2, 3, 4, 5, 7, 9, 6)  # of the colour-blind palette, whose yellow is lost on white
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)), (0, (1, 3)))
_MARKERS = "osD^vPX<>*h"
# A row of beads, which is unlike any measured line and unlike a band of standard errors.
FITTED_RATE: dict[str, Any] = {
    "linewidth": 4.5,
    "linestyle": (0, (0.01, 1.6)),
    "dash_capstyle": "round",
    "alpha": 0.45,
}
CROSS: dict[str, Any] = {"marker": "x", "markersize": 8, "markeredgewidth": 2, "linestyle": ""}
# A legend of points goes above the axes, where it cannot be taken for data.
ABOVE: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 2}
_CROSS_ROW = 11  # points between the rows of crosses above a plot of totals
_MOST_COLUMNS = 3
_PANEL_WIDTH = 4.8  # inches
_PANEL_HEIGHT = 3.9
_LONE_PANEL_ZOOM = 1.4
DIVERGED = "A run diverged"


class Style(NamedTuple):
    """A policy's look. Dashes and markers tell policies apart where colour does not."""

    colour: Any
    dashes: Any
    marker: str


def styles(names: Iterable[str]) -> dict[str, Style]:
    """A style for each name, by its first place among them."""
    return {name: _style(place) for place, name in enumerate(dict.fromkeys(names))}


def _style(place: int) -> Style:
    colour = sns.color_palette("colorblind")[_COLOURS[place % len(_COLOURS)]]
    return Style(colour, _DASHES[place % len(_DASHES)], _MARKERS[place % len(_MARKERS)])


def new_axes(ax: Axes | None) -> Axes:
    """The user's axes, or else those of a new figure."""
    if ax is None:
        _, ax = plt.subplots(figsize=(6.4, 4.2), layout="constrained")
    return ax


def panels(count: int, figure: Figure | None) -> tuple[Figure, list[Axes]]:
    """Fill an empty figure, or else a new one of pyplot's, with so many axes."""
    # Four panels make a square, and not a full row above a lone panel.
    columns = 2 if count == 4 else min(count, _MOST_COLUMNS)
    rows = math.ceil(count / columns)
    zoom = _LONE_PANEL_ZOOM if count == 1 else 1
    figure = figure or plt.figure(layout="constrained")
    figure.set_size_inches(zoom * _PANEL_WIDTH * columns, zoom * _PANEL_HEIGHT * rows)
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def as_text(name: object) -> str:
    """A user's name, kept from Matplotlib, which reads $ as mathematics and hides a leading _."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def setting_name(key: str) -> str:
    """A sweep's key as a label."""
    return as_text(key.removeprefix("env.").removeprefix("*.").replace("_", " "))


def point_name(point: Mapping[str, Any]) -> str:
    """A point of a sweep as a label."""
    return ", ".join(f"{setting_name(key)} = {value_name(value)}" for key, value in point.items())


def name_at(policy: str, point: Mapping[str, Any]) -> str:
    """A policy at a point as a label, which does not repeat its name in its own keys."""
    settings = [point_name({key.removeprefix(f"{policy}."): value}) for key, value in point.items()]
    return ", ".join(filter(None, [as_text(policy), *settings]))


def is_numeric(labels: np.ndarray) -> bool:
    return labels.dtype.kind in "iuf"


def value_name(value: Any) -> str:
    """A swept value as a label."""
    return f"{value:g}" if isinstance(value, float) else as_text(value)


def regret_curves(
    regret: xr.DataArray,
    styles: Mapping[str, Style],
    ax: Axes | None = None,
    diverged: xr.DataArray | None = None,
) -> Axes:
    """Mean cumulative regret by policy, with a band of one standard error.

    `diverged` counts each policy's diverged runs. Its curve ends in a cross where the first did.
    """
    ax = new_axes(ax)
    runs = regret.sizes["run"]
    played = np.append(0, regret["round"] + 1)
    shown = np.unique(np.linspace(0, len(played) - 1, _MOST_POINTS).astype(int))
    x = played[shown]
    for name in regret["policy"].values:
        style = styles[name]
        cumulative = regret.sel(policy=name).values.cumsum(1)
        from_zero = np.pad(cumulative, ((0, 0), (1, 0)))
        totals = from_zero[:, shown]
        mean = totals.mean(0)
        look = {"color": style.colour, "linestyle": style.dashes, "label": as_text(name)}
        sns.lineplot(x=x, y=mean, errorbar=None, ax=ax, **look)
        if runs > 1:
            error = _standard_error(totals, axis=0)
            ax.fill_between(x, mean - error, mean + error, color=style.colour, alpha=0.2, lw=0)
        if diverged is not None and diverged.sel(policy=name):
            _cross_at_end(ax, played, from_zero.mean(0), style)
    if diverged is not None and diverged.any():
        _add_cross_to_legend(ax)
        ax.set_xlim(0, played[-1])  # even if no curve gets there
    ax.margins(x=0)
    ax.locator_params("x", nbins=5)
    ax.set_ylim(bottom=0)
    return _finished(ax, "Round", "Cumulative regret", runs)


def _cross_at_end(ax: Axes, x: np.ndarray, curve: np.ndarray, style: Style) -> None:
    last = np.flatnonzero(~np.isnan(curve))[-1]
    ax.plot(x[last], curve[last], color=style.colour, clip_on=False, zorder=3, **CROSS)


def _add_cross_to_legend(ax: Axes) -> None:
    ax.plot([], [], color="black", label=DIVERGED, **CROSS)


def regret_totals(
    totals: xr.DataArray,
    over: str,
    styles: Mapping[str, Style],
    ax: Axes | None = None,
    rates: xr.DataArray | None = None,
) -> Axes:
    """Mean total regret against one swept key, a line for each policy and value of the others.

    With `rates`, each line gets the theory's rate beside it, times a fitted constant. A total
    of NaN is that of a diverged run, and gets a cross above the axes, where it has no value.
    """
    ax = new_axes(ax)
    labels = totals[over].values
    numeric = is_numeric(labels)
    order = np.argsort(labels) if numeric else np.arange(len(labels))
    to_scale = numeric and not _would_collide(labels[order])
    x = labels[order].astype(float) if to_scale else np.arange(len(labels))
    lines = [
        (name, index, point)
        for name in totals["policy"].values
        for index, point in enumerate(points_beside(totals.sel(policy=name), over))
    ]
    rows_of_crosses = 0
    has_rate = False
    for name, index, point in lines:
        # With other keys, the colour tells the policy, and dashes and markers tell the point.
        style = _style(index) if point else styles[name]
        if totals.sizes["policy"] > 1:
            style = style._replace(colour=styles[name].colour)
        if not numeric:
            style = style._replace(dashes="")
        label = name_at(name, point)
        by_run = at(totals.sel(policy=name), point, keeping=[over, "run"]).values[order]
        _draw_totals(ax, x, by_run, style, label)
        diverged = np.isnan(by_run).any(1)
        if diverged.any():
            rows_of_crosses += 1
            _crosses_above(ax, x[diverged], style, rows_of_crosses)
        if rates is not None:
            rate = at(rates.sel(policy=name), point, keeping=[over]).values[order]
            has_rate |= _draw_fitted_rate(ax, x, by_run.mean(1), rate, style)

    if has_rate:
        label = "The theory's rate × a fitted constant"
        ax.plot([], [], color="0.3", label=label, **FITTED_RATE)
    if rows_of_crosses:
        _add_cross_to_legend(ax)
    if to_scale and spans_widely(x) and not _evenly_spaced(x):
        all_positive = totals.mean("run").min() > 0
        ax.set(xscale="log", yscale="log" if all_positive else "linear")
        ax.xaxis.set_minor_locator(NullLocator())
        if all_positive:
            _plain_numbers(ax)
    else:
        ax.set_ylim(bottom=0)
    if not to_scale or len(x) <= _MOST_TICKS:
        set_ticks_across(ax, x, labels[order].tolist())
    return _finished(ax, setting_name(over), "Total regret", totals.sizes["run"])


def set_ticks_across(ax: Axes, places: Any, values: list[Any]) -> None:
    """Name swept values along the horizontal axis, slanted if they would run into each other."""
    names = [value_name(value) for value in values]
    is_crowded = len(names) * max(map(len, names)) > _LEVEL_CHARACTERS
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if is_crowded else {}
    ax.set_xticks(places, names, **slant)


def _plain_numbers(ax: Axes) -> None:
    """On a logarithmic axis, 200 and 500 in place of 2 × 10² and 5 × 10²."""
    low, high = ax.get_ylim()
    if high <= _FEW_DECADES * low:
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:,g}")
        ax.yaxis.set_minor_formatter(NullFormatter())


def points_beside(values: xr.DataArray, *shown: str) -> list[dict[str, Any]]:
    """Each choice of labels for those other swept keys that make a difference to one policy."""

    def matters(key: str) -> bool:
        return values.sizes[key] == 1 or not (values == values.isel({key: 0})).all()

    keys = [str(key) for key in values.dims if key not in ("run", *shown) and matters(str(key))]
    axes = [values[key].values.tolist() for key in keys]
    return [dict(zip(keys, labels, strict=True)) for labels in itertools.product(*axes)]


def at(values: xr.DataArray, point: Mapping[str, Any], keeping: list[str]) -> xr.DataArray:
    """The values at one of those points, over these dimensions."""
    there = values.sel(point)
    return there.isel({key: 0 for key in there.dims if key not in keeping}).transpose(*keeping)


def _draw_totals(ax: Axes, x: np.ndarray, by_run: np.ndarray, style: Style, label: str) -> None:
    colour, dashes, marker = style
    mean = by_run.mean(1)
    ax.plot(x, mean, color=colour, linestyle=dashes, marker=marker, markersize=5, label=label)
    if by_run.shape[1] > 1:
        error = _standard_error(by_run, axis=1)
        ax.errorbar(x, mean, error, color=colour, linestyle="", capsize=2)


def _crosses_above(ax: Axes, x: np.ndarray, style: Style, row: int) -> None:
    """Each line has a row of its own, so that no cross hides another."""
    figure = ax.get_figure(root=True)
    above = offset_copy(ax.get_xaxis_transform(), figure, y=row * _CROSS_ROW, units="points")
    ax.plot(x, np.ones(len(x)), transform=above, color=style.colour, clip_on=False, **CROSS)
    ax.update_datalim([(place, 1) for place in x], updatey=False)
    ax.autoscale_view()


def _draw_fitted_rate(
    ax: Axes, x: np.ndarray, mean: np.ndarray, rate: np.ndarray, style: Style
) -> bool:
    """Whether there is one: its constant is fitted to logarithms, so all must be positive."""
    finished = ~np.isnan(mean)
    if not (finished.any() and (rate > 0).all() and (mean[finished] > 0).all()):
        return False
    constant = np.exp(np.log(mean / rate)[finished].mean())
    ax.plot(x, constant * rate, color=style.colour, **FITTED_RATE)
    return True


def speed_and_error(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each sampler's two errors against its effective draws a second."""
    ax = new_axes(ax)
    speeds = table["ess_per_second"]
    legend = {"mean_error": "Mean, in posterior sd", "variance_error": "Variance, relative"}
    errors = table[list(legend)].abs()
    for column, (colour, _, marker) in styles(legend).items():
        label = legend[column]
        ax.scatter(speeds, errors[column], marker=marker, color=colour, label=label, zorder=2)
    tops = errors.max(axis=1)
    ax.vlines(speeds, errors.min(axis=1), tops, color="0.8", zorder=1)
    just_above: dict[str, Any] = {"xytext": (0, 7), "textcoords": "offset points", "ha": "center"}
    for name, speed, top, biased in zip(table.index, speeds, tops, table["biased"], strict=True):
        text = f"{as_text(name)} (biased)" if biased else as_text(name)
        ax.annotate(text, (speed, top), fontsize="small", **just_above)
    ax.set(xscale="log", xlabel="Effective draws a second")
    ax.tick_params("x", which="minor", labelsize="x-small")
    ax.set(yscale="log", ylabel="Error against the reference")
    ax.margins(0.15)
    ax.legend(frameon=False, **ABOVE)
    sns.despine(ax=ax)
    return ax


def _standard_error(values: np.ndarray, axis: int) -> np.ndarray:
    return values.std(axis, ddof=1) / np.sqrt(values.shape[axis])


def spans_widely(ascending: np.ndarray) -> bool:
    return bool(ascending[0] > 0 and ascending[-1] >= _LOG_SPAN * ascending[0])


def _would_collide(ascending: np.ndarray) -> bool:
    """Whether ticks at a few values such as 0, 0.01 and 1 would, which no logarithm can part."""
    if not 1 < len(ascending) <= _MOST_TICKS or ascending[0] > 0:
        return False
    return bool(np.diff(ascending).min() < _LEAST_TICK_GAP * np.ptp(ascending))


def _evenly_spaced(ascending: np.ndarray) -> bool:
    return bool(np.ptp(np.diff(ascending)) <= _ROUNDING * ascending[-1])


def _finished(ax: Axes, across: str, measure: str, runs: int) -> Axes:
    if runs > 1:
        measure += f" (mean of {runs} runs ± s.e.)"
    ax.set(xlabel=across, ylabel=measure)
    ax.legend(frameon=False, fontsize="small")
    sns.despine(ax=ax)
    return ax

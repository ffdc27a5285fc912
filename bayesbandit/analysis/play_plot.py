"""How samplers fared in play."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from bayesbandit.analysis.plots import CROSS, as_text, spans_widely, styles

_REPORTS = {"acceptance": "Acceptance", "step_size": "Step size"}
_MEASURES = {"r_hat": "R-hat against the reference", "distance": "Distance from the reference"}
_POINTS = 50  # of a report's curve; each is a mean over rounds
_FAILED: dict[str, Any] = CROSS | {"color": "black", "markersize": 6, "markeredgewidth": 1.5}
_LABELS = {
    "regret": "Regret (mean ± s.e.)",
    "seconds": "Seconds a run",
    "ess_per_second": "Effective draws a second",
    "mean_error": "Error of the mean, in posterior sd",
    "variance_error": "Error of the variance, relative",
}
_PANELS = [
    ("seconds", "regret"),
    ("mean_error", "regret"),
    ("ess_per_second", "mean_error"),
    ("ess_per_second", "variance_error"),
]
_SLIGHT_ERROR = 0.1  # an axis of errors is linear up to here, and logarithmic beyond


def over_rounds(reports: pd.DataFrame, windows: pd.DataFrame) -> Figure:
    """Four panels, with a line for each run and a cross on each window that failed."""
    figure, grid = plt.subplots(2, 2, figsize=(9, 5.6), sharex=True, layout="constrained")
    axes = dict(zip([*_REPORTS, *_MEASURES], grid.flat, strict=True))
    looks = styles(reports.index.unique("policy"))

    def look_of(policy: str) -> dict[str, Any]:
        return {"color": looks[policy].colour, "linestyle": looks[policy].dashes}

    for (policy, _), run in reports.groupby(["policy", "run"], sort=False):
        _draw_reports(axes, run.reset_index(), look_of(str(policy)))
    for (policy, _), run in windows.groupby(["policy", "run"], sort=False):
        _draw_windows(axes, run.reset_index(), look_of(str(policy)))

    for name, label in (_REPORTS | _MEASURES).items():
        axes[name].set_ylabel(label)
        axes[name].locator_params("x", nbins=5)
        sns.despine(ax=axes[name])
    for name in _REPORTS:
        if reports[name].isna().all():
            middle = {"ha": "center", "transform": axes[name].transAxes}
            axes[name].text(0.5, 0.5, "The sampler reports none", **middle)
    axes["acceptance"].set_ylim(0, 1.04)
    axes["step_size"].set_ylim(0, 1.1 * axes["step_size"].get_ylim()[1])
    axes["r_hat"].set(xlabel="Round", ylim=(0.98, max(1.2, axes["r_hat"].get_ylim()[1])))
    axes["distance"].set(xlabel="Round", ylim=(0, 1.04))

    handles = [Line2D([], [], label=as_text(policy), **look_of(policy)) for policy in looks]
    if not windows["ok"].all():
        handles.append(Line2D([], [], label="Did not follow the posterior", **_FAILED))
    figure.legend(handles=handles, loc="outside upper center", ncols=5, frameon=False)
    return figure


def _draw_reports(axes: dict[str, Axes], run: pd.DataFrame, look: dict[str, Any]) -> None:
    stretches = np.arange(len(run)) * _POINTS // len(run)
    means = run[["round", *_REPORTS]].groupby(stretches).mean()
    for name in _REPORTS:
        axes[name].plot(means["round"], means[name], **look)


def _draw_windows(axes: dict[str, Axes], run: pd.DataFrame, look: dict[str, Any]) -> None:
    middles = (run["first_round"] + run["last_round"]) / 2
    failed = ~run["ok"]
    for name in _MEASURES:
        axes[name].plot(middles, run[name], marker=".", **look)
        axes[name].plot(middles[failed], run[name][failed], **_FAILED)


def trade_offs(table: pd.DataFrame, ax: Axes | None) -> Axes:
    """Samplers' regret, error and cost against each other. Given axes get the first panel alone."""
    axes = [ax] if ax else plt.figure(figsize=(9.6, 6.4), layout="constrained").subplots(2, 2).flat
    finished = table.dropna(subset="regret")
    looks: dict[str, dict[str, Any]] = {
        name: {"color": colour, "marker": marker, "linestyle": "", "markersize": 8, "alpha": 0.8}
        | {"fillstyle": "full" if table["ok"][name] else "none"}
        for name, (colour, _, marker) in styles(finished.index).items()
    }
    for panel, (x, y) in zip(axes, _PANELS, strict=False):
        for name, look in looks.items():
            row = finished.loc[name]
            bar = np.nan_to_num(row["regret_se"]) if y == "regret" else None
            panel.errorbar(row[x], row[y], bar, elinewidth=1, **look)
        _scale(panel, "x", finished[x])
        _scale(panel, "y", finished[y])
        panel.set(xlabel=_LABELS[x], ylabel=_LABELS[y], xmargin=0.1, ymargin=0.1)
        sns.despine(ax=panel)

    # Sound samplers lie close together, where names beside the points would run into each other.
    handles = [Line2D([], [], label=as_text(name), **look) for name, look in looks.items()]
    notes = [f"Diverged: {as_text(name)}" for name in table.index.difference(finished.index)]
    if not finished["ok"].all():
        notes.insert(0, "Hollow: did not follow\nthe posterior in some run")
    handles += [Line2D([], [], linestyle="", label=note) for note in notes]
    if ax is None:
        axes[0].figure.legend(handles=handles, loc="outside right upper", frameon=False)
    else:
        ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return axes[0]


def _scale(ax: Axes, which: str, values: pd.Series) -> None:
    """Logarithmic where the values span widely. Any other axis shows its 0."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    set_scale = ax.set_xscale if which == "x" else ax.set_yscale
    is_error = str(values.name).endswith("error")
    if is_error and values.abs().max() > 10 * _SLIGHT_ERROR:
        set_scale("symlog", linthresh=_SLIGHT_ERROR)
        axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    elif not is_error and values.count() and spans_widely(np.sort(values.dropna())):
        set_scale("log")
        is_short = values.max() < (20 if which == "x" else 100) * values.min()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_short else (1,)))
        axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        axis.set_minor_formatter(NullFormatter())
        # An error bar that nearly reaches 0 would stretch the axis.
        ax.set(**{f"{which}lim": (values.min() / 1.5, values.max() * 1.5)})
    elif is_error:  # so that errors which are all slight look so
        low = -_SLIGHT_ERROR if (values < 0).any() else 0
        ax.update_datalim([(low, low), (_SLIGHT_ERROR, _SLIGHT_ERROR)], which == "x", which == "y")
    if axis.get_scale() != "log":
        (ax.axvline if which == "x" else ax.axhline)(0, color="0.85", linewidth=1, zorder=0)

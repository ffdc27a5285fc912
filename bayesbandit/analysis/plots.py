"""Figures."""

from itertools import cycle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import xarray as xr
from matplotlib.axes import Axes

_MOST_POINTS = 1000
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)), (0, (1, 3)))


def new_axes(ax: Axes | None) -> Axes:
    return plt.subplots(figsize=(6.4, 4.2), layout="constrained")[1] if ax is None else ax


def as_text(name: object) -> str:
    """A user's name, kept from Matplotlib's reading of $ as mathematics and of a leading _ as hidden."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def regret_curves(regret: xr.DataArray, ax: Axes | None = None) -> Axes:
    """Mean cumulative regret by policy, each with its own colour and dashes, and a band of one standard error."""
    ax, runs, rounds = new_axes(ax), regret.sizes["run"], regret.sizes["round"]
    shown = np.unique(np.linspace(0, rounds, _MOST_POINTS).astype(int))
    for name, colour, dashes in zip(regret["policy"].values, cycle(sns.color_palette("colorblind")), cycle(_DASHES)):
        totals = np.pad(regret.sel(policy=name).values.cumsum(1), ((0, 0), (1, 0)))[:, shown]
        mean = totals.mean(0)
        sns.lineplot(x=shown, y=mean, color=colour, linestyle=dashes, label=as_text(name), errorbar=None, ax=ax)
        if runs > 1:
            error = totals.std(0, ddof=1) / np.sqrt(runs)
            ax.fill_between(shown, mean - error, mean + error, color=colour, alpha=0.2, linewidth=0)
    ax.set(xlabel="Round", ylabel="Cumulative regret" + (f" (mean of {runs} runs ± s.e.)" if runs > 1 else ""))
    ax.margins(x=0)
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False)
    sns.despine(ax=ax)
    return ax


def speed_and_error(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each sampler's two errors against its effective draws a second."""
    ax = new_axes(ax)
    errors = table[["mean_error", "variance_error"]].abs()
    for column, label, marker, colour in zip(
        errors, ("Mean, in posterior sd", "Variance, relative"), "os", sns.color_palette("colorblind"), strict=False
    ):
        ax.scatter(table.ess_per_second, errors[column], marker=marker, color=colour, label=label, zorder=2)
    ax.vlines(table.ess_per_second, errors.min(axis=1), errors.max(axis=1), color="0.8", zorder=1)
    for name, speed, error, biased in zip(
        table.index, table.ess_per_second, errors.max(axis=1), table.biased, strict=True
    ):
        text = as_text(name) + (" (biased)" if biased else "")
        ax.annotate(text, (speed, error), xytext=(0, 7), textcoords="offset points", ha="center", fontsize="small")
    ax.set(xscale="log", yscale="log", xlabel="Effective draws a second", ylabel="Error against the reference")
    ax.margins(0.15)
    ax.legend(frameon=False)
    sns.despine(ax=ax)
    return ax

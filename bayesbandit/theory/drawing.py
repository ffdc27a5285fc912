"""Fitted rates and proven bounds beside a plot of regret curves."""

import itertools
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesbandit.theory.comparison import Comparison, comparisons, warn_of_lacking_facts
from bayesbandit.theory.matching import NONE, TRIVIAL
from bayesbandit.theory.summary import ResultLike, WorldSummary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKERS = "osD^vPX*"
_MARKER_SPACING = 0.15  # as a share of the panel's diagonal
_LOG_DEPTH = 30  # the logarithmic axis starts this many times below the lowest end of a curve
_LOG_MARGIN = 2  # and ends this many times above the highest
_PANEL_SHARE = 0.65  # the height of the panel of bounds, as a share of that of the curves
# The legend's distance is in sizes of the font, so that it clears the axis label at any height.
_LEGEND_DISTANCE = 4.5


def draw(result: ResultLike, ax: "Axes", colours: Mapping[str, Any]) -> None:
    """Add the theory to a result's regret curves, as `Result.plot(theory=True)` does.

    Each upper rate is scaled to its policy's curve, and drawn over it as a row of pale beads.

    Explicit bounds are often thousands of times the regret, so they get a logarithmic panel below
    the curves, which are repeated there for scale. A bound is black if its assumptions hold and
    grey if not. The panel takes its space from `ax`, and a figure with no other axes grows for it.

    Args:
        result: One with no sweep.
        ax: The axes that hold its regret curves.
        colours: Each policy's colour, by name.
    """
    played = WorldSummary(result).played
    found = list(comparisons(result, {}))
    notes = [each.bound.broken[-1] for each in found if each.bound.name == NONE]
    warn_of_lacking_facts(notes, stacklevel=5)

    bounds = _explicit_bounds(found)
    if bounds:
        panel = _panel_below(ax)
        _draw_bounds(panel, played, bounds)
        ends = [each.bound.values[-1] for each in bounds]
        ends += [each.regret for each in found if each.regret > 0]
        panel.set_ylim(min(ends) / _LOG_DEPTH, max(ends) * _LOG_MARGIN)
    _draw_fitted_rates(ax, played, found, colours)


def _draw_fitted_rates(
    ax: "Axes", played: np.ndarray, found: list[Comparison], colours: Mapping[str, Any]
) -> None:
    from bayesbandit.analysis import plots  # seaborn takes a second to import

    drawn: Counter[str] = Counter()
    for each in found:
        if each.constant > 0:
            policy, rate, constant = each.policy, each.bound, each.constant
            drawn[policy] += 1
            label = f"Fit to {plots.as_text(policy)}: {constant:.2g} × [{rate.name}]"
            look = dict(plots.FITTED_RATE)
            look["linewidth"] /= drawn[policy]  # a policy's second rate has smaller beads
            curve = constant * rate.values
            ax.plot(played, curve, color=colours.get(policy), label=label, zorder=1, **look)
    ax.autoscale(axis="y")
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False, fontsize="small")


def _explicit_bounds(found: list[Comparison]) -> list[Comparison]:
    """The explicit bounds that have a value, highest first. One that policies share comes once."""
    known = [each for each in found if each.bound.kind == "explicit" and each.bound.values[-1] > 0]
    known.sort(key=lambda each: each.bound.values[-1], reverse=True)
    return list({_label(each): each for each in known}.values())


def _panel_below(ax: "Axes") -> "Axes":
    """Split off logarithmic axes that share the rounds of `ax` and repeat its curves."""
    from matplotlib.figure import Figure
    from matplotlib.gridspec import GridSpec

    figure = ax.figure
    box = ax.get_position()
    # Axes that were placed by hand belong to no grid.
    whole = GridSpec(1, 1, left=box.x0, right=box.x1, bottom=box.y0, top=box.y1)[0]
    halves = (ax.get_subplotspec() or whole).subgridspec(2, 1, height_ratios=[1, _PANEL_SHARE])
    if isinstance(figure, Figure) and len(figure.axes) == 1:
        figure.set_figheight(figure.get_figheight() * (1 + _PANEL_SHARE))
    ax.set_subplotspec(halves[0])
    panel = figure.add_subplot(halves[1], sharex=ax)
    for curve in ax.lines:
        panel.plot(*curve.get_data(), color=curve.get_color(), linestyle=curve.get_linestyle())
    panel.set(xlabel=ax.get_xlabel(), ylabel="Regret and bounds\n(log scale)", yscale="log")
    panel.margins(x=0)
    panel.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel("")
    ax.tick_params(labelbottom=False)
    return panel


def _draw_bounds(panel: "Axes", played: np.ndarray, bounds: list[Comparison]) -> None:
    """No bound has a policy's colour, so none can be taken for a measurement."""
    for place, (each, marker) in enumerate(zip(bounds, itertools.cycle(_MARKERS))):
        # Markers are staggered, so that those of equal bounds do not hide each other.
        first_marker = _MARKER_SPACING * (place + 1) / len(bounds)
        panel.plot(
            played,
            each.bound.values,
            label=_label(each),
            color="0.6" if each.bound.broken else "black",
            linewidth=1,
            zorder=1,
            marker=marker,
            markerfacecolor="white",
            markersize=5,
            markevery=(first_marker, _MARKER_SPACING),
        )
    below: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0)}
    panel.legend(borderaxespad=_LEGEND_DISTANCE, frameon=False, fontsize="small", **below)


def _label(comparison: Comparison) -> str:
    from bayesbandit.analysis.plots import as_text

    bound = comparison.bound
    value = f"{float(f'{bound.values[-1]:.3g}'):,g}"
    if bound.name == TRIVIAL:
        return f"Trivial bound: {value}"
    whose = as_text(comparison.policy) if bound.side == "upper" else "any policy"
    parts = [f"{bound.side.capitalize()} bound for {whose} ({bound.name}): {value}"]
    if bound.broken:
        parts.append("assumptions not met")
    if comparison.above_trivial:
        parts.append("above trivial")
    return ", ".join(parts)

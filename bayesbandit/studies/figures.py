"""The figures of a study's report."""

import math
from collections.abc import Iterator, Sequence

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from bayesbandit.analysis import heatmap, plots
from bayesbandit.simulation.result import Result
from bayesbandit.studies import schema
from bayesbandit.studies.part import Part

_MOST_PANELS = 6  # of curves that the file did not ask for
_THEORY_STRETCH = 1.9  # how much taller a row of panels is with bounds and their legend below it


def of_part(part: Part, result: Result, order: Sequence[str]) -> Iterator[tuple[str, Figure]]:
    """Each figure after its kind.

    `order` holds all the study's policies, so that each has the same look in every part.
    """
    for settings in part.figures or _default_figures(result):
        held = result.at(settings.at)
        if settings.kind == "map":
            figure = _map(held, settings, part)
        elif settings.kind == "totals":
            figure = _totals(held, settings, order)
        else:
            figure = _curves(held, settings, order)
        yield settings.kind, figure


def _default_figures(result: Result) -> list[schema.Figure]:
    figures = [schema.Figure(kind="totals", over=key) for key in result.swept]
    points = math.prod(result.data.sizes[key] for key in result.swept)
    if points <= _MOST_PANELS:
        figures.insert(0, schema.Figure(kind="curves"))
    return figures


def _empty_figure() -> Figure:
    return Figure(dpi=150, layout="constrained")


def _curves(result: Result, settings: schema.Figure, order: Sequence[str]) -> Figure:
    """Regret by round, with a panel for each point of the sweep."""
    points = list(result.points())
    figure, axes = plots.panels(len(points), _empty_figure())
    for ax, (point, at_point) in zip(axes, points, strict=True):
        at_point.plot(ax=ax, theory=settings.theory, order=order)
        ax.set_title(plots.point_name(point), fontsize="medium")

    # The panels share one legend, unless each needs the height for bounds of its own.
    if len(axes) > 1 and settings.theory:
        figure.set_figheight(_THEORY_STRETCH * figure.get_figheight())
    elif len(axes) > 1:
        entries: dict[str, Artist] = {}
        for ax in axes:
            handles, labels = ax.get_legend_handles_labels()
            entries |= dict(zip(labels, handles, strict=True))
        figure.legend(
            entries.values(), entries.keys(), loc="outside lower center", ncols=4, frameon=False
        )
        for ax in axes:
            ax.legend().remove()
    return figure


def _totals(result: Result, settings: schema.Figure, order: Sequence[str]) -> Figure:
    """Total regret against one swept key."""
    figure, (ax,) = plots.panels(1, _empty_figure())
    result.plot(ax=ax, theory=settings.theory, over=settings.over, order=order)
    return figure


def _map(result: Result, settings: schema.Figure, part: Part) -> Figure:
    """Regret over two swept keys, with a panel for each policy."""
    x, y = result.swept
    last = part.late_rounds if settings.regret == "late" else None
    figure = result.heatmap(x, y, regret=settings.regret, last=last, figure=_empty_figure())
    if settings.line:
        label = plots.as_text(settings.line_label or settings.line)
        across, up = result.data[x].values, result.data[y].values
        for ax in figure.axes[: len(result.policies)]:
            heatmap.add_line(ax, across, up, lambda value: part.line(settings, {x: value}), label)
    return figure

"""A number over two swept settings, in cells of equal size and on one colour scale."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patheffects import withStroke

from bayesbandit.analysis import plots

_MOST_WRITTEN = 8  # cells to a row; with more, their numbers would not fit in them
_LINE_POINTS = 200


def draw(values: xr.DataArray, x: str, y: str, label: str, figure: Figure | None) -> Figure:
    """A panel for each policy and value of any other key. NaN marks a diverged run."""
    values = values.sortby([key for key in (x, y) if plots.is_numeric(values[key].values)])
    panels = [
        (name, point)
        for name in values["policy"].values.tolist()
        for point in plots.points_beside(values.sel(policy=name), x, y)
    ]
    figure, axes = plots.panels(len(panels), figure)
    # Colour follows the square root, so that a small regret stands out from none.
    scale = PowerNorm(0.5, 0, float(values.fillna(0).max()) or 1)
    for ax, (name, point) in zip(axes, panels, strict=True):
        cells = plots.at(values.sel(policy=name), point, keeping=[y, x])
        image = _draw_cells(ax, cells.values, scale)
        ax.set_title(plots.name_at(name, point), fontsize="medium")
        ax.set(xlabel=plots.setting_name(x), ylabel=plots.setting_name(y))
        plots.set_ticks_across(ax, range(values.sizes[x]), values[x].values.tolist())
        ax.set_yticks(range(values.sizes[y]), map(plots.value_name, values[y].values.tolist()))
    colour_bar = figure.colorbar(image, ax=axes, label=label)
    if values.isnull().all():
        colour_bar.set_ticks([])
    return figure


def add_line(
    ax: Axes, across: np.ndarray, up: np.ndarray, height: Callable[[float], float], label: str
) -> None:
    """Draw y = height(x) over a panel whose columns and rows have these values."""
    columns = np.linspace(*ax.get_xlim(), _LINE_POINTS)
    x_places, x_knots, is_x_log = _knots(across)
    x = np.interp(columns, x_places, x_knots)
    y = np.array([height(value) for value in (np.exp(x) if is_x_log else x)])
    y_places, y_knots, is_y_log = _knots(up)
    if is_y_log:
        y = np.log(np.where(y > 0, y, np.nan))
    rows = np.interp(y, y_knots, y_places, left=np.nan, right=np.nan)
    outline = withStroke(linewidth=3.5, foreground="black")
    look: dict[str, Any] = {"color": "white", "path_effects": [outline], "label": label}
    ax.plot(columns, rows, scalex=False, scaley=False, **look)
    _legend_below(ax)


def _knots(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """The cells' places and values, with one more at each end, and whether those are logarithms."""
    centres = np.sort(labels).astype(float)
    is_logarithmic = plots.spans_widely(centres)
    on_axis = np.log(centres) if is_logarithmic else centres
    places = np.arange(-1, len(centres) + 1)
    return places, np.pad(on_axis, 1, "reflect", reflect_type="odd"), is_logarithmic


def _draw_cells(ax: Axes, cells: np.ndarray, scale: Normalize) -> AxesImage:
    image = ax.imshow(cells, cmap="cividis", norm=scale, origin="lower", aspect="auto")
    if cells.shape[1] <= _MOST_WRITTEN:
        for row, column in np.argwhere(~np.isnan(cells)):
            value = cells[row, column]
            text = f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
            colour = "black" if scale(value) > 0.5 else "white"
            # A backing in the cell's colour keeps a line from striking the number out.
            backing = {"facecolor": image.cmap(scale(value)), "linewidth": 0, "pad": 2}
            look: dict[str, Any] = {"color": colour, "bbox": backing, "fontsize": "small"}
            ax.text(column, row, text, ha="center", va="center", **look)
    rows, columns = np.nonzero(np.isnan(cells))
    if len(rows):
        ax.plot(columns, rows, color="black", label=plots.DIVERGED, **plots.CROSS)
        _legend_below(ax)
    return image


def _legend_below(ax: Axes) -> None:
    """There it hides no cell, and its cross is not taken for one."""
    below: dict[str, Any] = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0),
        "borderaxespad": 4.5,
    }
    ax.legend(ncols=2, frameon=False, fontsize="small", **below)

"""The figures of the measures of spatial structure."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..._display.labels import format_variable_label
from ..._utils.validation import check_choice
from .._common import BLUE, RED, ensure_axes

#: The colour scale of a force map, and a histogram's range, end at this quantile of the values.
RANGE_QUANTILE = 0.98

#: A force map hides the bins with fewer pairs, whose means are mostly noise.
MIN_PAIR_COUNT = 5

HISTOGRAM_BIN_COUNT = 40


def draw_pair_distribution(result: xr.DataArray, ax: Axes | None, **options: Any) -> Axes:
    """Draw g(r), and the level of uniform points."""
    ax = ensure_axes(ax)
    ax.axhline(1, color="0.6", linestyle=":", linewidth=1)
    ax.update_datalim([(0, 0)])
    _draw_curve(result, "distance", ax, **options)
    return ax


def draw_density_map(result: xr.DataArray, ax: Axes | None, **options: Any) -> Axes:
    """Draw the density around a focal agent that heads up. In 3D, draw the slice through it."""
    ax = ensure_axes(ax)
    _draw_map(_select_plane(result), result.max_distance, ax, **{"vmin": 0} | options)
    return ax


def draw_force_map(
    result: xr.Dataset,
    ax: Axes | None,
    variable: str | None = None,
    min_pair_count: int = MIN_PAIR_COUNT,
    **options: Any,
) -> Axes:
    """Draw each component of the force, on a colour scale that is symmetric about 0."""
    names = [str(name) for name in result.data_vars]
    panels = _create_panels(result, names, variable, ax, is_stacked=False)
    for name, panel in panels.items():
        plane = _select_plane(result[name])
        plane = plane.where(plane.pair_count >= min_pair_count).assign_attrs(plane.attrs)
        magnitudes = abs(plane.values[np.isfinite(plane.values)])
        limit = np.quantile(magnitudes, RANGE_QUANTILE) if magnitudes.any() else 1
        defaults = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}
        _draw_map(plane, result.max_distance, panel, **defaults | options)
    return next(iter(panels.values()))


def draw_voronoi_neighbours(
    result: xr.Dataset,
    ax: Axes | None,
    variable: str | None = None,
    label: str | None = None,
    **options: Any,
) -> Axes:
    """Draw histograms of the cells, as fractions of the interior and of the border cells."""
    names = ["neighbour_count", "mean_distance", "cell_size"]
    if variable is not None:
        check_choice("variable", variable, names)
    panels = _create_panels(result, names, variable, ax, is_stacked=False)
    for name, panel in panels.items():
        finite_mask = np.isfinite(result[name].values)
        values = result[name].values[finite_mask]
        border_mask = result.is_border.values[finite_mask]
        if name == "neighbour_count":
            edges = np.arange(values.max(initial=0) + 2) - 0.5
        else:
            limit = np.quantile(values, RANGE_QUANTILE) if values.any() else 1
            edges = np.linspace(0, limit, HISTOGRAM_BIN_COUNT + 1)
        for kind, mask, colour, linestyle in (
            ("interior", ~border_mask, BLUE, "-"),
            ("border", border_mask, RED, "--"),
        ):
            if mask.any():
                fractions = np.histogram(values[mask], edges)[0] / mask.sum()
                # Labelled results share their axes, so they take the next colours of the cycle.
                style: dict[str, Any] = (
                    {"label": f"{label}, {kind}"} if label else {"label": kind, "color": colour}
                )
                style["linestyle"] = linestyle
                panel.stairs(fractions, edges, **style | options)
        panel.set(xlabel=format_variable_label(result[name]), ylabel="fraction of cells")
        if len(values):
            panel.legend()
    return next(iter(panels.values()))


def draw_group_shape(
    result: xr.Dataset, ax: Axes | None, variable: str | None = None, **options: Any
) -> Axes:
    """Draw the group's size, density, elongation and alignment over time."""
    names = ["gyration_radius", "density", "elongation", "alignment"]
    panels = _create_panels(result, names, variable, ax, is_stacked=True)
    for name, panel in panels.items():
        _draw_curve(result[name], "time", panel, **{"linewidth": 1} | options)
        if len(panels) > 1:
            panel.label_outer()
    return next(iter(panels.values()))


def _create_panels(
    result: xr.Dataset,
    names: Sequence[str],
    variable: str | None,
    ax: Axes | None,
    is_stacked: bool,
) -> dict[str, Axes]:
    """Return new axes for each of `names`, or one for `variable` or the first name."""
    if variable is not None:
        check_choice("variable", variable, list(result.data_vars))
    if variable is not None or ax is not None:
        return {variable or names[0]: ensure_axes(ax)}
    from matplotlib import pyplot

    count = len(names)
    shape = (count, 1) if is_stacked else (1, count)
    size = (7, 1.9 * count) if is_stacked else (4.4 * count, 3.6)
    _, axes = pyplot.subplots(*shape, figsize=size, sharex=is_stacked, layout="constrained")
    return dict(zip(names, axes))


def _draw_curve(array: xr.DataArray, dimension: str, ax: Axes, **options: Any) -> None:
    ax.plot(array[dimension].values, array.values, **options)
    ax.set(xlabel=format_variable_label(array[dimension]), ylabel=format_variable_label(array))
    if options.get("label"):
        ax.legend()


def _select_plane(array: xr.DataArray) -> xr.DataArray:
    """Return a slice through the focal agent, which is vertical only for the climbing force."""
    if array.ndim == 2:
        return array
    if array.name == "climbing":
        return array.sel(left=0, method="nearest").transpose("up", "forward")
    return array.sel(up=0, method="nearest")


def _draw_map(plane: xr.DataArray, max_distance: float, ax: Axes, **options: Any) -> None:
    vertical_name, horizontal_name = plane.dims
    limits = -max_distance, max_distance
    image = ax.imshow(plane.values, origin="lower", extent=(*limits, *limits), **options)
    ax.figure.colorbar(image, ax=ax, label=format_variable_label(plane))
    is_top_view = horizontal_name == "left"
    ax.plot(0, 0, marker="^" if is_top_view else ">", color="white", markeredgecolor="black")
    ax.set(
        xlim=limits[::-1] if is_top_view else limits,  # the agent's left is the reader's left
        xlabel=format_variable_label(plane[horizontal_name]),
        ylabel=format_variable_label(plane[vertical_name]),
        facecolor="0.85",  # distinguishes an empty bin from a value of 0
    )


FIGURES: dict[str, Callable[..., Any]] = {
    "pair_distribution": draw_pair_distribution,
    "density_map": draw_density_map,
    "force_map": draw_force_map,
    "voronoi_neighbours": draw_voronoi_neighbours,
    "group_shape": draw_group_shape,
}

"""Figures of a comparison of treatments: every effect, or one measure in each video."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..._display.labels import escape_mathtext, format_axis_label
from ..._utils.validation import check_choice
from .._common import BLUE, GREY, RED, ensure_axes

#: The height of a new figure of effects, in inches.
MARGIN_HEIGHT = 1.3
ROW_HEIGHT = 0.2

#: A larger effect size would compress the others, so the axis is then logarithmic beyond the limit.
MAX_LINEAR_EFFECT = 30
LINEAR_LIMIT = 2

#: The videos of a treatment are spread over this width, so that equal values remain visible.
STRIP_WIDTH = 0.3


def draw_comparison(result: xr.Dataset, ax: Axes | None, measure: str | None = None) -> Axes:
    """Draw the effect size of every measure, or the videos' values of one `measure`."""
    if measure is not None:
        check_choice("measure", measure, result.measure.to_numpy().tolist())
        return _draw_videos(result.sel(measure=measure), ensure_axes(ax))
    tested = result.isel(measure=result.p_value.notnull().to_numpy())
    if ax is None:
        ax = ensure_axes(None)
        height = MARGIN_HEIGHT + ROW_HEIGHT * tested.sizes["measure"]
        ax.figure.set(figheight=height, layout_engine="constrained")
    return _draw_effects(tested, ax)


def _draw_effects(result: xr.Dataset, ax: Axes) -> Axes:
    rows = np.arange(result.sizes["measure"])
    colours = np.where(result.significant, RED, GREY).tolist()
    deviations = result.pooled_deviation.where(result.pooled_deviation > 0)
    ax.axvline(0, color="black", linewidth=0.8)
    for prefix, width in [("simultaneous_", 0.8), ("", 2.5)]:
        lower = result[f"{prefix}lower"] / deviations
        upper = result[f"{prefix}upper"] / deviations
        ax.hlines(rows, lower, upper, colors=colours, linewidth=width)
    ax.scatter(result.effect_size, rows, s=22, facecolors="white", edgecolors=colours, zorder=3)
    if abs(result.effect_size).max() > MAX_LINEAR_EFFECT:
        ax.set_xscale("symlog", linthresh=LINEAR_LIMIT)
    ax.set_yticks(rows, [escape_mathtext(name) for name in result.measure.to_numpy()])
    ax.set_ylim(len(rows) - 0.5, -0.5)
    p_value_axis = ax.secondary_yaxis("right")
    p_value_axis.set_yticks(rows, [f"{p_value:.2g}" for p_value in result.p_value.to_numpy()])
    p_value_axis.set_ylabel("corrected p")
    first_name, second_name = map(escape_mathtext, result.treatment.to_numpy()[[0, -1]])
    level = 100 * (1 - result.attrs["alpha"])
    ax.set_xlabel(
        f"{second_name} − {first_name}, in standard deviations\n"
        f"{level:g} % intervals: single (thick), simultaneous (thin)"
    )
    if result.attrs["min_p_value"] > result.attrs["alpha"]:
        ax.set_title("Too few videos for any result to be significant")
    return ax


def _draw_videos(result: xr.Dataset, ax: Axes) -> Axes:
    treatments = result.treatment.to_numpy()
    names = treatments[[0, -1]]
    grid_name = result.grid_name.item()
    grid = result.grid.to_numpy()
    for index, (name, colour) in enumerate(zip(names, (BLUE, RED))):
        values = result.value.to_numpy()[treatments == name]
        if grid_name:
            lines = ax.plot(grid, values.T, color=colour, linewidth=1, alpha=0.7)
            lines[0].set_label(escape_mathtext(name))
        else:
            offsets = STRIP_WIDTH * np.linspace(-0.5, 0.5, len(values))
            ax.plot(index + offsets, values[:, 0], "o", color=colour)
            mean = result["second_mean" if index else "first_mean"].item()
            ax.hlines(mean, index - STRIP_WIDTH, index + STRIP_WIDTH, color=colour)
    if grid_name:
        differing_mask = ((result.curve_lower > 0) | (result.curve_upper < 0)).to_numpy()
        if differing_mask.any():
            ax.plot(
                grid[differing_mask],
                np.zeros(differing_mask.sum()),
                "k^",
                transform=ax.get_xaxis_transform(),
                clip_on=False,
                label="significant point",
            )
        ax.set_xlabel(format_axis_label(escape_mathtext(grid_name), result.grid_unit.item()))
        ax.legend()
    else:
        ax.set_xticks([0, 1], [escape_mathtext(name) for name in names])
    unit = result.unit.item()
    quantity = escape_mathtext(result.measure.item())
    ax.set_ylabel(format_axis_label(quantity, "" if unit == "1" else unit))
    ax.set_title(f"corrected p = {result.p_value.item():.2g}")
    return ax


FIGURES: dict[str, Callable[..., Any]] = {"treatments": draw_comparison}

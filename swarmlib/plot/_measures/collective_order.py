"""Figures of heading order, collective states, velocity correlation and number fluctuations."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator, NullFormatter

from ..._display.labels import escape_mathtext, format_variable_label
from .._common import BLUE, GREEN, GREY, RED, ensure_axes

STATE_COLOURS = {"polarised": BLUE, "milling": RED, "swarm": GREEN, "transition": GREY}

#: More frames than this would hide each other, so lines are thin and the diagram is a histogram.
MAX_DISTINCT_FRAMES = 2000
HISTOGRAM_BIN_COUNT = 40


def _join_labels(label: str | None, description: str) -> str:
    return escape_mathtext(f"{label}: {description}" if label else description)


def draw_heading_order(
    result: xr.Dataset, ax: Axes | None, label: str | None = None, **line_options: Any
) -> Axes:
    ax = ensure_axes(ax)
    if len(result.time) > MAX_DISTINCT_FRAMES:
        line_options = {"linewidth": 0.4, "alpha": 0.7} | line_options
    for name in ("polarization", "rotation"):
        ax.plot(result.time, result[name], label=_join_labels(label, name), **line_options)
    ax.set(xlabel=format_variable_label(result.time), ylabel="order", ylim=(0, 1.02))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2)
    return ax


def draw_state_diagram(result: xr.DataArray, ax: Axes | None, label: str | None = None) -> Axes:
    """Draw each frame in the plane of rotation and polarization, over the states' regions."""
    ax = ensure_axes(ax)
    states = result[result != ""]
    is_scatter = len(states) <= MAX_DISTINCT_FRAMES
    if not is_scatter:
        edges = np.linspace(0, 1, HISTOGRAM_BIN_COUNT + 1)
        mesh = ax.hist2d(states.rotation, states.polarization, [edges, edges], cmap="Greys")[-1]
        ax.figure.colorbar(mesh, cax=ax.inset_axes((1.04, 0, 0.04, 1)), label="frames")
    low = result.attrs["low"]
    high = result.attrs["high"]
    regions = {
        "polarised": ((0, high), low, 1 - high),
        "milling": ((high, 0), 1 - high, low),
        "swarm": ((0, 0), low, low),
    }
    handles = []
    for state, colour in STATE_COLOURS.items():
        frames = states[states == state]
        entry = f"{state} {100 * len(frames) / max(len(states), 1):.0f} %"
        handles.append(Rectangle((0, 0), 1, 1, color=colour, label=entry))
        if state in regions:
            ax.add_patch(Rectangle(*regions[state], edgecolor=colour, fill=False, clip_on=False))
        if is_scatter:
            ax.scatter(frames.rotation, frames.polarization, s=8, color=colour, clip_on=False)
    ax.set(xlabel="rotation", ylabel="polarization", xlim=(0, 1), ylim=(0, 1), aspect="equal")
    # This corner is empty, because polarization and rotation cannot both be near 1.
    title = label and escape_mathtext(label)
    ax.legend(handles=handles, title=title, loc="upper right", fontsize="small", handlelength=0.8)
    return ax


def draw_velocity_correlation(
    result: xr.DataArray, ax: Axes | None, label: str | None = None, **line_options: Any
) -> Axes:
    ax = ensure_axes(ax)
    length = result.correlation_length.item()
    length_text = f"{float(f'{length:.3g}'):g} {result.distance.attrs.get('units', '')}".strip()
    description = f"ξ = {length_text}, χ = {result.susceptibility.item():.3g}"
    label = _join_labels(label, "no zero crossing" if np.isnan(length) else description)
    ax.axhline(0, color=GREY, linewidth=0.8)
    style: dict[str, Any] = {"marker": "."}
    (line,) = ax.plot(result.distance, result, label=label, **style | line_options)
    ax.plot(length, 0, "o", color=line.get_color(), markerfacecolor="white")
    ax.set(xlabel=format_variable_label(result.distance), ylabel=format_variable_label(result))
    ax.legend()
    return ax


def draw_number_fluctuations(
    result: xr.DataArray, ax: Axes | None, label: str | None = None, **line_options: Any
) -> Axes:
    ax = ensure_axes(ax)
    positive = result[result > 0]
    means = positive.mean_count.to_numpy()
    reference_label = None if ax.lines else "independent agents: exponent 0.5"
    ax.plot(means, np.sqrt(means), "--", color=GREY, linewidth=1, label=reference_label)
    label = _join_labels(label, f"exponent {result.exponent.item():.2f}")
    style: dict[str, Any] = {"marker": "o"}
    ax.plot(means, positive, label=label, **style | line_options)
    ax.set(xlabel=format_variable_label(result.mean_count), ylabel=format_variable_label(result))
    if len(positive):
        ax.set(xscale="log", yscale="log")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(LogLocator(subs=(1, 3)))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(NullFormatter())
    ax.legend()
    return ax


FIGURES: dict[str, Callable[..., Any]] = {
    "heading_order": draw_heading_order,
    "states": draw_state_diagram,
    "velocity_correlation": draw_velocity_correlation,
    "number_fluctuations": draw_number_fluctuations,
}

"""Contour plots of Betti numbers over time and scale, and the player of a stack of them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure

from .._utils.validation import FloatArray, check_int
from .labels import format_axis_label
from .picture import PANEL_FIGURE_SIZE, create_picture_panel, encode_figure, render_png
from .player import Player, limit_frame_rate

#: Each bin's least Betti number, label and colour. A small number indicates structure, and has
#: a colour of its own. A large number reflects sampling, and is grey.
BETTI_BINS = (
    (0, "0", "#ffffff"),
    (1, "1", "#fde06b"),
    (2, "2", "#6cc677"),
    (3, "3", "#25908d"),
    (4, "4", "#3b4d8f"),
    (5, "5+", "#e0e0e0"),
    (10, "10+", "#c4c4c4"),
    (30, "30+", "#a6a6a6"),
    (100, "100+", "#878787"),
)
TITLE_SUFFIXES = {0: ": components", 1: ": loops", 2: ": voids"}

# In inches, for each plot in a row.
PLOT_WIDTH = 3.8
PLOT_HEIGHT = 3

#: More frames than this are illegible and slow to draw, so they are summarised in windows.
MAX_DRAWN_FRAMES = 3000
#: About one for each pixel of a plot's width. More would show noise, and fewer would hide events.
WINDOW_COUNT = 300

#: Each frame of a stack's player is an image, so this limits its size and its rendering time.
MAX_STACK_FRAMES = 24
STACK_FRAMES_PER_SECOND = 3

MIN_SCALE_DIGITS = 3
MAX_SCALE_DIGITS = 12


class CrockerGrid(NamedTuple):
    """The coordinates of a crocker's two axes, with their units."""

    times: FloatArray
    scales: FloatArray
    time_unit: str
    scale_unit: str


def check_crocker_degree(betti: np.ndarray, degree: int) -> None:
    """Raise ValueError unless `betti` (degrees, frames, scales) has data to draw for `degree`."""
    if check_int("degree", degree, minimum=0) >= len(betti):
        raise ValueError(
            f"degree={degree} exceeds this crocker's largest degree, {len(betti) - 1}. Compute it "
            f"with max_degree={degree}."
        )
    if not betti.shape[1]:
        raise ValueError(f"The crocker has no frames to draw: betti has shape {betti.shape}.")


def resolve_degrees(betti: np.ndarray, degrees: Sequence[int] | None) -> list[int]:
    """Return the `degrees` of `betti` to draw, by default all, after checking each."""
    degree_list = np.ravel(range(len(betti)) if degrees is None else degrees).tolist()
    if not degree_list:
        raise ValueError("degrees is empty. Pass at least one degree, or None for all.")
    for degree in degree_list:
        check_crocker_degree(betti, degree)
    return degree_list


def draw_crocker(
    ax: Axes, betti: np.ndarray, grid: CrockerGrid, degree: int, has_colour_bar: bool
) -> None:
    """Draw one `degree` of `betti` (degrees, frames, scales) as filled contours."""
    bin_starts, bin_labels, bin_colours = zip(*BETTI_BINS)
    bin_edges = np.append(bin_starts, max(int(betti.max()), bin_starts[-1]) + 1) - 0.5
    colour_map = ListedColormap(bin_colours)
    style: dict[str, Any] = {"cmap": colour_map, "norm": BoundaryNorm(bin_edges, colour_map.N)}
    times, values, window_length = _summarise_frames(grid.times, betti[degree])
    artist: ScalarMappable
    if min(values.shape) > 1:
        artist = ax.contourf(times, grid.scales, values.T, levels=bin_edges, **style)
    else:  # contours need two rows and two columns
        time_mesh, scale_mesh = np.meshgrid(times, grid.scales)
        artist = ax.scatter(time_mesh, scale_mesh, c=values.T.ravel(), marker="s", **style)
    if _is_log_spaced(grid.scales):
        ax.set_yscale("log")
    ax.set_title(f"$b_{{{degree}}}$" + TITLE_SUFFIXES.get(degree, ""))
    window_note = f", median of {window_length:,} frames" if window_length > 1 else ""
    ax.set_xlabel(format_axis_label("time", grid.time_unit) + window_note)
    ax.set_ylabel(format_axis_label("scale ε", grid.scale_unit))
    if has_colour_bar:
        bin_centres = (bin_edges[:-1] + bin_edges[1:]) / 2
        colour_bar = ax.figure.colorbar(artist, ax=ax, ticks=bin_centres, pad=0.02)
        colour_bar.set_ticklabels(bin_labels)
        colour_bar.ax.tick_params(which="both", length=0, labelsize="small")


def _summarise_frames(times: FloatArray, values: np.ndarray) -> tuple[FloatArray, np.ndarray, int]:
    """Return the times and the medians of `values` (frames, scales) in windows, and their length.

    Up to MAX_DRAWN_FRAMES, each frame is a window.
    """
    frame_count = len(times)
    if frame_count <= MAX_DRAWN_FRAMES:
        return times, values, 1
    window_length = math.ceil(frame_count / WINDOW_COUNT)
    # Windows overlap slightly, so that all have the same length and every frame is in one.
    starts = np.linspace(0, frame_count - window_length, WINDOW_COUNT).round().astype(int)
    median_rank = (window_length - 1) // 2  # the lower median is a Betti number that occurred
    medians = np.empty((WINDOW_COUNT, values.shape[1]), values.dtype)
    for index, start in enumerate(starts):
        window = values[start : start + window_length]
        medians[index] = np.partition(window, median_rank, axis=0)[median_rank]
    window_times = (times[starts] + times[starts + window_length - 1]) / 2
    window_times[[0, -1]] = times[[0, -1]]  # a player's cursor needs the whole span on the axis
    return window_times, medians, window_length


def _is_log_spaced(scales: FloatArray) -> bool:
    """Return whether `scales` are more evenly spaced on a logarithmic axis than on a linear one."""
    if len(scales) < 3 or not 0 < scales[0] < scales[-1]:
        return False
    linear_steps = np.diff(scales)
    log_steps = np.diff(np.log(scales))
    return bool(log_steps.std() / log_steps.mean() < linear_steps.std() / linear_steps.mean())


def create_crocker_figure(
    betti: np.ndarray,
    grid: CrockerGrid,
    degrees: Sequence[int] | None = None,
    is_vertical: bool = False,
) -> tuple[Figure, list[Axes]]:
    """Return a row or a column of plots, one per degree, in a figure that pyplot does not hold."""
    degrees = resolve_degrees(betti, degrees)
    plot_count = len(degrees)
    figure_size = PANEL_FIGURE_SIZE if is_vertical else (PLOT_WIDTH * plot_count, PLOT_HEIGHT)
    figure = Figure(figure_size, layout="constrained")
    shape = (plot_count, 1) if is_vertical else (1, plot_count)
    axes = list(figure.subplots(*shape, sharex=True, sharey=True, squeeze=False).ravel())
    for ax, degree in zip(axes, degrees):
        draw_crocker(ax, betti, grid, degree, has_colour_bar=is_vertical or ax is axes[-1])
        ax.label_outer()
    return figure, axes


def encode_cells(
    axes: Sequence[Axes], degrees: Sequence[int], grid: CrockerGrid, max_degree: int
) -> dict[str, Any]:
    """Return the geometry of the plots up to `max_degree`, and a label for each scale.

    The figure must have been rendered. Coordinates are fractions of it, from its top left.
    """
    plots = []
    for axes_index, (ax, degree) in enumerate(zip(axes, degrees)):
        if degree > max_degree:
            continue
        data_to_figure = ax.transData - ax.figure.transFigure
        points = np.column_stack(np.broadcast_arrays(grid.times[0], grid.scales))
        y_positions = 1 - data_to_figure.transform(points)[:, 1]
        bounds = ax.get_position()
        plots.append(
            {
                "axesIndex": axes_index,
                "degree": degree,
                "left": bounds.x0,
                "right": bounds.x1,
                "y": y_positions.round(5).tolist(),
            }
        )
    return {"plots": plots, "scaleLabels": _format_scales(grid)}


def _format_scales(grid: CrockerGrid) -> list[str]:
    """Return a label for each scale, with enough digits to distinguish it from the others."""
    for digit_count in range(MIN_SCALE_DIGITS, MAX_SCALE_DIGITS + 1):
        values = [float(f"{scale:.{digit_count}g}") for scale in grid.scales]
        if len(set(values)) == len(set(grid.scales)):
            break
    return [f"ε = {value:.{MAX_SCALE_DIGITS}g} {grid.scale_unit}".strip() for value in values]


def render_crocker_png(betti: np.ndarray, grid: CrockerGrid) -> bytes:
    """Return an image of every degree of `betti` (degrees, frames, scales)."""
    figure, _ = create_crocker_figure(betti, grid)
    return render_png(figure)


def create_stack_player(
    ranks: np.ndarray,
    alphas: FloatArray,
    grid: CrockerGrid,
    degrees: Sequence[int] | None = None,
    caption: str = "",
) -> Player:
    """Return a player over the last axis of `ranks` (degrees, frames, scales, alphas)."""
    degrees = resolve_degrees(ranks[..., 0], degrees)
    alpha_indices = range(0, len(alphas), math.ceil(len(alphas) / MAX_STACK_FRAMES))
    figure, axes = create_crocker_figure(ranks[..., 0], grid, degrees)
    panel = create_picture_panel(figure)
    figure.set_layout_engine("none")  # the layout costs more than drawing, and frames share it
    for alpha_index in alpha_indices[1:]:
        for ax, degree in zip(axes, degrees):
            ax.collections[0].remove()
            draw_crocker(ax, ranks[..., alpha_index], grid, degree, has_colour_bar=False)
            ax.label_outer()
        panel["images"].append(encode_figure(figure))
    labels = [f"α = {alphas[alpha_index]:.3g}" for alpha_index in alpha_indices]
    return Player([panel], labels, caption, limit_frame_rate(STACK_FRAMES_PER_SECOND, len(labels)))

"""Figures of crockers, persistence diagrams and vineyards."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._display.crocker import MAX_DRAWN_FRAMES, CrockerGrid, check_crocker_degree, draw_crocker
from .._display.labels import format_axis_label
from .._utils.validation import FloatArray, as_float_array
from ..topology import Crocker, CrockerStack, Vineyard
from ._common import BLUE, RED, SERIES_COLOURS, ensure_axes, get_cyclic_style, require_instance

DEGREE_MARKERS = ("o", "^", "s", "D")

#: By default, the scale axis ends at this multiple of the last finite birth or death.
SCALE_LIMIT_FACTOR = 1.1

#: In points. The bars of a barcode share this total width, within the limits for one bar.
TOTAL_BAR_WIDTH = 120
BAR_WIDTH_LIMITS = (0.5, 4)

#: The gap between two degrees of a barcode grows by one row for this many bars.
BARS_PER_GAP_ROW = 25


def crocker(result: Crocker, degree: int = 1, ax: Axes | None = None, *, key: bool = True) -> Axes:
    """Draw one Betti number as filled contours over time and scale.

    The values 0 to 4 have a colour each, the same in every plot, and larger ones are grey. Scales
    that are spaced by equal ratios get a logarithmic axis. Over 3,000 frames, the plot shows the
    median in each of 300 windows, as its label says. For every frame, draw ``result[start:stop]``.

    Parameters
    ----------
    result : Crocker
        From :func:`swarmlib.topology.crocker`, with at least one frame.
    degree : int
        0 for connected components, 1 for loops, 2 for voids.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    key : bool
        Whether to add the colour bar.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    >>> result = sw.topology.crocker([square, 2 * square], np.linspace(0, 3, 30))
    >>> sw.plot.crocker(result, degree=0).get_title()
    '$b_{0}$: components'
    """
    require_instance("result", result, Crocker, "topology.crocker")
    check_crocker_degree(result.betti, degree)
    ax = ensure_axes(ax)
    draw_crocker(ax, result.betti, get_crocker_grid(result), degree, has_colour_bar=key)
    return ax


def get_crocker_grid(result: Crocker | CrockerStack) -> CrockerGrid:
    return CrockerGrid(result.times, result.scales, result.time_unit, result.scale_unit)


def barcode(
    diagrams: Sequence[ArrayLike], ax: Axes | None = None, top: float | None = None
) -> Axes:
    """Draw a bar from each birth to its death. Arrows mark the deaths beyond `top`.

    Parameters
    ----------
    diagrams : list of arrays (bars, 2)
        One for each degree, as from :func:`~swarmlib.topology.persistence`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    top : float, optional
        The largest scale shown, by default 1.1 times the last finite birth or death.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    >>> ax = sw.plot.barcode(sw.topology.persistence(square), top=2)
    >>> ax.get_legend_handles_labels()[1]
    ['degree 0', 'degree 1']
    """
    bars_by_degree, max_scale = _select_visible_bars(diagrams, top)
    ax = ensure_axes(ax)
    bar_count = sum(map(len, bars_by_degree))
    line_width = float(np.clip(TOTAL_BAR_WIDTH / max(bar_count, 1), *BAR_WIDTH_LIMITS))
    first_row = 0
    for degree, bars in enumerate(bars_by_degree):
        colour = get_cyclic_style(SERIES_COLOURS, degree)
        rows = first_row + np.arange(len(bars))
        clipped_deaths = np.minimum(bars[:, 1], max_scale)
        ax.hlines(rows, bars[:, 0], clipped_deaths, colour, lw=line_width, label=f"degree {degree}")
        clipped_mask = bars[:, 1] > max_scale
        ax.scatter(
            clipped_deaths[clipped_mask], rows[clipped_mask], 25, colour, marker=">", clip_on=False
        )
        first_row += len(bars) + 1 + bar_count // BARS_PER_GAP_ROW
    ax.set(xlim=(0, max_scale), yticks=[], xlabel="scale ε", ylabel="features")
    ax.legend(loc="lower right")
    return ax


def diagram(
    diagrams: Sequence[ArrayLike], ax: Axes | None = None, top: float | None = None
) -> Axes:
    """Draw a point at each (birth, death). A death beyond `top` is drawn on the dashed line.

    Parameters
    ----------
    diagrams : list of arrays (bars, 2)
        One for each degree, as from :func:`~swarmlib.topology.persistence`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    top : float, optional
        The largest scale shown, by default 1.1 times the last finite birth or death.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    >>> ax = sw.plot.diagram(sw.topology.persistence(square))
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('birth', 'death')
    """
    bars_by_degree, max_scale = _select_visible_bars(diagrams, top)
    ax = ensure_axes(ax)
    ax.plot([0, max_scale], [0, max_scale], color="0.6", lw=1)
    ax.axhline(max_scale, color="0.6", lw=1, ls="--")
    for degree, bars in enumerate(bars_by_degree):
        colour = get_cyclic_style(SERIES_COLOURS, degree)
        marker = get_cyclic_style(DEGREE_MARKERS, degree)
        births, deaths = np.minimum(bars, max_scale).T
        ax.scatter(births, deaths, 18, colour, marker=marker, label=f"degree {degree}", zorder=2)
    limits = (-0.04 * max_scale, 1.04 * max_scale)
    ax.set(xlim=limits, ylim=limits, aspect="equal", xlabel="birth", ylabel="death")
    ax.legend(loc="lower right")
    return ax


def vineyard(result: Vineyard, degree: int = 1, ax: Axes | None = None) -> Axes:
    """Draw the birth and the death of every bar against time. Longer bars have larger markers.

    At most 3,000 evenly spaced frames are drawn, and the label says if some are omitted.

    Parameters
    ----------
    result : Vineyard
        From :func:`swarmlib.topology.vineyard`.
    degree : int
        0 for connected components, 1 for loops.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    >>> ax = sw.plot.vineyard(sw.topology.vineyard([square, 2 * square, 3 * square]))
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('time (frame)', 'scale ε')
    """
    require_instance("result", result, Vineyard, "topology.vineyard")
    stride = max(math.ceil(len(result.times) / MAX_DRAWN_FRAMES), 1)
    bars_by_frame = result.bars(degree)[::stride]
    times = np.repeat(result.times[::stride], [len(bars) for bars in bars_by_frame])
    all_bars = np.concatenate([np.empty((0, 2)), *bars_by_frame])
    max_scale = _choose_max_scale([all_bars])
    births, deaths = np.minimum(all_bars, max_scale).T
    marker_areas = 0.3 + 14 * (deaths - births) / max_scale
    ax = ensure_axes(ax)
    ax.scatter(times, deaths, marker_areas, RED, marker="v", lw=0, label="death")
    ax.scatter(times, births, marker_areas, BLUE, marker="^", lw=0, label="birth")
    stride_note = f", 1 frame in {stride:,}" if stride > 1 else ""
    ax.set_xlabel(format_axis_label("time", result.time_unit) + stride_note)
    ax.set_ylabel(format_axis_label("scale ε", result.scale_unit))
    # Searching for the best location would take longer than drawing the markers.
    ax.legend(markerscale=2, loc="upper right", frameon=True)
    return ax


def _select_visible_bars(
    diagrams: Sequence[ArrayLike], max_scale: float | None
) -> tuple[list[FloatArray], float]:
    """Return the bars of each degree born by `max_scale`, and that scale or its default."""
    bars_by_degree = [as_float_array("diagrams", bars) for bars in diagrams]
    for degree, bars in enumerate(bars_by_degree):
        if bars.shape[1:] != (2,):
            raise ValueError(
                "diagrams must be a list with one (bars, 2) array per degree, as persistence "
                f"returns, but diagrams[{degree}] has shape {bars.shape}. For a single diagram, "
                "pass [bars]."
            )
    if max_scale is None:
        max_scale = _choose_max_scale(bars_by_degree)
    return [bars[bars[:, 0] <= max_scale] for bars in bars_by_degree], max_scale


def _choose_max_scale(diagrams: Sequence[FloatArray]) -> float:
    max_endpoint = max((bars[np.isfinite(bars)].max(initial=0) for bars in diagrams), default=0)
    return SCALE_LIMIT_FACTOR * max_endpoint or 1.0

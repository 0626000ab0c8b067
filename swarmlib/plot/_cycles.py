"""The figure of loops through time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from .._display.labels import format_axis_label
from .._utils.validation import check_int
from ..topology import CycleTracks
from ._common import SERIES_COLOURS, ensure_axes, get_cyclic_style, require_instance

BACKGROUND_COLOUR = "0.7"

#: The space above the highest curve, as a fraction of its height, which holds the legend.
LEGEND_MARGIN = 0.35


def cycle_tracks(result: CycleTracks, ax: Axes | None = None, *, highlight_count: int = 4) -> Axes:
    """Draw the persistence of each loop against time, as one curve for each label.

    A lasting mill is one long curve, and a series of brief holes is many short ones. The loops with
    the longest lifetimes have colours, and the rest are grey. A loop that winds round a periodic
    box is dashed, and is never highlighted. A dotted line marks `min_persistence`.

    Parameters
    ----------
    result : CycleTracks
        From :func:`swarmlib.topology.track_cycles`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    highlight_count : int
        The number of loops that have a colour and an entry in the legend.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    >>> tracks = sw.topology.track_cycles(sw.Trajectory([square] * 5), min_persistence=0.1)
    >>> sw.plot.cycle_tracks(tracks).get_legend_handles_labels()[1]
    ['loop 0']
    """
    require_instance("result", result, CycleTracks, "topology.track_cycles")
    highlight_count = check_int("highlight_count", highlight_count, minimum=0)
    table = result.to_dataframe()
    lifetimes = result.summarise_lifetimes()
    points = np.column_stack([table.time, table.death.clip(upper=result.max_scale) - table.birth])
    curves = {label: points[rows] for label, rows in table.groupby("label").indices.items()}
    holes = lifetimes[~lifetimes.wraps_box]
    highlighted_labels = holes.lifetime.nlargest(highlight_count).index

    ax = ensure_axes(ax)
    for index, label in enumerate(highlighted_labels):
        colour = get_cyclic_style(SERIES_COLOURS, index)
        ax.plot(*curves[label].T, ".-", color=colour, ms=3, zorder=3, label=f"loop {label}")
    for name, labels, colour, line_style in (
        ("other loops", holes.index.difference(highlighted_labels), BACKGROUND_COLOUR, "-"),
        ("round the box", lifetimes.index[lifetimes.wraps_box], "0.4", "--"),
    ):
        if len(labels):
            lines = [curves[label] for label in labels]
            ax.add_collection(LineCollection(lines, color=colour, ls=line_style, lw=1, label=name))
            # A loop that lasts one frame has no line.
            x, y = np.array([line[0] for line in lines]).T
            ax.scatter(x, y, 4, colour, lw=0)
    ax.axhline(result.min_persistence, color="0.4", ls=":", lw=1)
    if len(result.times):
        ax.set_xlim(result.times[0] - result.dt / 2, result.times[-1] + result.dt / 2)
    ax.set_ylim(0, (1 + LEGEND_MARGIN) * points[:, 1].max(initial=result.min_persistence) or 1)
    ax.set_xlabel(format_axis_label("time", result.time_unit))
    ax.set_ylabel(format_axis_label("persistence", result.scale_unit))
    if curves:
        ax.legend(loc="upper center", ncols=3)
    return ax

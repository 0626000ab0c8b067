"""Figures of directional correlations, their delays, and the leader network."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from ..._display.labels import escape_mathtext, format_variable_label
from .._common import BLUE, ensure_axes

#: A figure labels at most this many agents, and draws at most this many curves or arrows.
MAX_LABELLED_AGENTS = 30
MAX_CURVES = 8
MAX_ARROWS = 150

#: Multiples of this, modulo 1, are spread evenly, and consecutive ones are far apart.
GOLDEN_FRACTION = (np.sqrt(5) - 1) / 2


def _require_pairs(result: xr.DataArray | xr.Dataset) -> None:
    if not result.attrs["pair_count"]:
        raise ValueError(
            f"result has no {result.attrs['selection']}. Compute it with a lower max_lag or "
            "min_overlap."
        )


def draw_directional_correlation(
    result: xr.DataArray, ax: Axes | None, leader: int | str | None = None, **options: Any
) -> Axes:
    """Draw the highest curves of one `leader`, by default the first that has any."""
    _require_pairs(result)
    result = result.expand_dims(
        [name for name in ("leader", "follower") if name not in result.dims]
    )
    if leader is not None:
        result = result.sel(leader=[leader])
    maxima = result.max("lag").where(result.leader != result.follower)
    heights = maxima.transpose("leader", "follower").values
    row = np.isfinite(heights).any(axis=1).argmax()
    columns = np.flatnonzero(np.isfinite(heights[row]))
    highest_columns = np.sort(columns[np.argsort(-heights[row, columns])[:MAX_CURVES]])
    ax = ensure_axes(ax)
    ax.axvline(0, color="0.7", linewidth=0.8)
    for column in highest_columns:
        curve = result.isel(leader=row, follower=column)
        style: dict[str, Any] = {
            "label": escape_mathtext(curve.follower.item()),
            "marker": "o",
            "markersize": 4,
        }
        ax.plot(curve.lag, curve, markevery=[int(np.nanargmax(curve.values))], **style | options)
    title = f"leader {escape_mathtext(result.leader.values[row])}"
    if len(columns) > MAX_CURVES:
        title += f": the {MAX_CURVES} highest of {len(columns)} curves"
    ax.set(
        xlabel=format_variable_label(result.lag), ylabel=format_variable_label(result), title=title
    )
    if len(columns):
        ax.legend(title="follower", loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def draw_directional_delay(result: xr.DataArray, ax: Axes | None, **options: Any) -> Axes:
    """Draw the matrix of delays, in which a leader's row is red, and a missing pair is grey."""
    _require_pairs(result)
    ax = ensure_axes(ax)
    delays = result.transpose("leader", "follower").values
    limit = np.nanmax(abs(delays), initial=0) or 1
    colour_map = colormaps["RdBu_r"].with_extremes(bad="0.75")
    style: dict[str, Any] = {
        "cmap": colour_map,
        "vmin": -limit,
        "vmax": limit,
        "interpolation": "nearest",
    }
    image = ax.imshow(delays, **style | options)
    colour_bar_label = f"{format_variable_label(result)}, > 0 if the follower is later"
    ax.figure.colorbar(image, ax=ax, label=colour_bar_label)
    for axis, name, rotation in (ax.xaxis, "follower", 90), (ax.yaxis, "leader", 0):
        ids = result[name].values
        indices = np.arange(0, len(ids), -(-len(ids) // MAX_LABELLED_AGENTS))
        labels = [escape_mathtext(agent_id) for agent_id in ids[indices]]
        axis.set_ticks(indices, labels, rotation=rotation, fontsize="x-small")
        axis.set_label_text(name)
    ax.grid(False)
    return ax


def draw_leader_network(result: xr.Dataset, ax: Axes | None, color: Any = BLUE) -> Axes:
    """Draw each linked agent at the height of its lead time, with an arrow to each follower.

    A link that two downward links already imply is a faint line, so that chains stand out.
    """
    _require_pairs(result)
    ax = ensure_axes(ax)
    ax.set(xlim=(-0.05, 1.15), xticks=[], ylabel=format_variable_label(result.lead_time))
    ax.margins(y=0.1)
    ax.grid(False)
    link_mask = result.link.values
    if not link_mask.any():
        ax.set(yticks=[], title=f"no link among {result.attrs['pair_count']:,} pairs")
        return ax

    lead_times = result.lead_time.values
    linked_indices = np.flatnonzero(np.isfinite(lead_times))
    ranks = np.argsort(np.argsort(-lead_times, stable=True))  # NaN sorts last
    points = np.column_stack([(0.5 + GOLDEN_FRACTION * ranks) % 1, lead_times])
    ax.scatter(points[:, 0], points[:, 1], s=25, color=color, zorder=4)
    if len(linked_indices) <= MAX_LABELLED_AGENTS:
        box = {"boxstyle": "round,pad=0.1", "color": "white", "alpha": 0.6}
        style: dict[str, Any] = {"textcoords": "offset points", "size": "small", "bbox": box}
        for index in linked_indices:
            label = escape_mathtext(result.individual.values[index])
            ax.annotate(label, points[index], (7, 4), **style)

    downward_links = 1.0 * (link_mask & (lead_times[:, None] > lead_times))
    direct_links = np.argwhere(link_mask & (downward_links @ downward_links == 0))
    ax.add_collection(
        LineCollection(list(points[np.argwhere(link_mask)]), color="0.85", lw=0.5, zorder=1)
    )
    order = np.argsort(-result.correlation.values[*direct_links.T], stable=True)
    arrow = {"arrowstyle": "-|>", "color": color, "linewidth": 0.9, "shrinkB": 4}
    for leader, follower in direct_links[order[:MAX_ARROWS]]:
        ax.annotate("", points[follower], points[leader], arrowprops=arrow, zorder=2)

    ax.set_title(
        f"{link_mask.sum():,} links, {len(linked_indices):,} of {len(lead_times):,} agents, "
        f"hierarchy {result.hierarchy.item():.2f}"
    )
    if len(direct_links) > MAX_ARROWS:
        ax.set_xlabel(f"arrows: the {MAX_ARROWS} most correlated direct links; grey: the others")
    elif len(direct_links) < link_mask.sum():
        ax.set_xlabel("grey: links that a chain of arrows implies")
    return ax


FIGURES: dict[str, Callable[..., Any]] = {
    "directional_correlation": draw_directional_correlation,
    "directional_delay": draw_directional_delay,
    "leader_network": draw_leader_network,
}

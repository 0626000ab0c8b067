"""The diagram of flows between groups over time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from ..._display.labels import format_axis_label
from ..._utils.validation import check_int
from .._common import SERIES_COLOURS, ensure_axes

#: The rest of Okabe and Ito's palette follows the shared colours.
_COLOURS = *SERIES_COLOURS, "#E69F00", "#56B4E9", "#F0E442"
_POOLED_COLOUR = "0.75"
_POOLED_LABEL = -1

#: The gap between two bands, as a fraction of the largest number of agents in a frame.
_GAP_FRACTION = 0.08

#: The horizontal and vertical progress along a ribbon, whose edges are smoothstep curves.
_PROGRESS = np.linspace(0, 1, 12)
_EASED_PROGRESS = _PROGRESS**2 * (3 - 2 * _PROGRESS)


def draw_groups(
    groups: Any,
    ax: Axes | None = None,
    *,
    start: float | None = None,
    stop: float | None = None,
    max_frames: int = 60,
    max_groups: int = 7,
) -> Axes:
    """Draw each smoothed group as a band that is as wide as its number of agents.

    Up to `max_frames` frames from time `start` to `stop` are sampled. In each, the groups after
    the `max_groups` largest share one grey band.
    """
    max_groups = check_int("max_groups", max_groups, minimum=1)
    sizes, flows = groups.smooth().compute_flows(start, stop, max_frames)
    if sizes["frame"].nunique() < 2:
        raise ValueError(
            "A diagram of flows needs at least 2 frames with agents, but there are "
            f"{sizes['frame'].nunique()} from start={start} to stop={stop}."
        )
    bands, flows = _pool_small_groups(sizes, flows, max_groups)
    agent_count = int(bands.groupby("frame")["agent_count"].sum().max())
    bands = _stack_bands(bands, flows, _GAP_FRACTION * agent_count)
    bands["colour"] = bands["group"].map(_assign_colours(bands))

    ax = ensure_axes(ax)
    outlines, colours = _build_ribbons(bands, flows)
    # Edges of the same colour hide the seams between ribbons.
    ax.add_collection(PolyCollection(list(outlines), color=colours, linewidth=0.6))
    isolated = bands.drop(index=np.union1d(flows["source"], flows["target"]))
    tops = isolated["bottom"] + isolated["agent_count"]
    ax.vlines(isolated["time"], isolated["bottom"], tops, colors=list(isolated["colour"]))
    ax.autoscale_view()
    ax.set_xlim(bands["time"].min(), bands["time"].max())
    ax.set_xlabel(format_axis_label("time", groups.attrs["time_unit"]))
    # Height has no meaning, so the vertical axis is only a scale bar for the widths.
    ax.set_ylabel("band width (agents)")
    ax.set_yticks([-agent_count / 2, agent_count / 2], ["0", f"{agent_count:,}"])
    ax.spines["left"].set_bounds(-agent_count / 2, agent_count / 2)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _pool_small_groups(
    sizes: pd.DataFrame, flows: pd.DataFrame, max_groups: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Replace the groups after each frame's `max_groups` largest by one band."""
    ranked = sizes.sort_values(["frame", "agent_count", "group"], ascending=[True, False, True])
    is_shown = ranked.groupby("frame").cumcount() < max_groups
    ranked["group"] = ranked["group"].where(is_shown, _POOLED_LABEL)
    by_band = ranked.groupby(["frame", "time", "group"], as_index=False)
    band_indices = by_band.ngroup()
    flows = flows.assign(**{end: flows[end].map(band_indices) for end in ("source", "target")})
    return by_band["agent_count"].sum(), flows.groupby(["source", "target"], as_index=False).sum()


def _stack_bands(bands: pd.DataFrame, flows: pd.DataFrame, gap: float) -> pd.DataFrame:
    """Add each band's `bottom`. Bands are sorted by the mean height of their sources."""
    widths = bands["agent_count"].to_numpy()
    sources, targets, weights = flows[["source", "target", "agent_count"]].to_numpy().T
    inflows = np.bincount(targets, weights, len(bands))
    is_pooled = bands["group"].to_numpy() == _POOLED_LABEL
    centres = np.zeros(len(bands))
    for indices in bands.groupby("frame").indices.values():
        height_sums = np.bincount(targets, weights * centres[sources], len(bands))
        heights = np.where(inflows > 0, height_sums / np.maximum(inflows, 1), np.inf)
        order = indices[np.lexsort((-widths[indices], heights[indices], is_pooled[indices]))]
        tops = np.cumsum(widths[order] + gap) - gap
        centres[order] = tops - widths[order] / 2 - tops[-1] / 2
    return bands.assign(bottom=centres - widths / 2)


def _assign_colours(bands: pd.DataFrame) -> dict[int, str]:
    """Give each label, from the largest area down, the colour least used in its frames."""
    frame_ranks = np.unique(bands["frame"], return_inverse=True)[1]
    use_counts = np.zeros((frame_ranks.max() + 1, len(_COLOURS)))
    colours = {_POOLED_LABEL: _POOLED_COLOUR}
    by_label = bands.groupby("group")
    areas = by_label["agent_count"].sum().drop(_POOLED_LABEL, errors="ignore")
    for label in areas.sort_values(ascending=False, kind="stable").index:
        ranks = frame_ranks[by_label.indices[label]]
        # The adjacent frames count too, so that a change of label is visible.
        colour_index = use_counts[max(ranks[0] - 1, 0) : ranks[-1] + 2].sum(axis=0).argmin()
        use_counts[ranks, colour_index] += 1
        colours[label] = _COLOURS[colour_index]
    return colours


def _build_ribbons(bands: pd.DataFrame, flows: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Return each flow's outline (flows, vertices, 2) and colour, from the widest down."""
    flows = flows.sort_values("agent_count", ascending=False, kind="stable")
    ends = []
    for end, opposite_end in ("source", "target"), ("target", "source"):
        # A band's flows fill its width, in the order of their other ends so that they do not cross.
        ordered = flows.iloc[np.argsort(flows[opposite_end].map(bands["bottom"]))]
        by_band = ordered.groupby(end)["agent_count"]
        scales = ordered[end].map(bands["agent_count"]) / by_band.transform("sum")
        tops = ordered[end].map(bands["bottom"]) + scales * by_band.cumsum()
        bottoms = tops - scales * ordered["agent_count"]
        columns = pd.concat([ordered[end].map(bands["time"]), bottoms, tops], axis=1)
        ends.append(columns.loc[flows.index].to_numpy().T[..., None])
    starts, stops = ends
    progress = np.stack([_PROGRESS, _EASED_PROGRESS, _EASED_PROGRESS])[:, None]
    times, bottoms, tops = starts + (stops - starts) * progress
    outlines = np.dstack([np.hstack([times, times[:, ::-1]]), np.hstack([bottoms, tops[:, ::-1]])])

    # A part that leaves or joins has its own colour, which is that of the ribbon's narrower end.
    source_widths, target_widths = (
        flows[end].map(bands["agent_count"]) for end in ("source", "target")
    )
    narrower_bands = flows["source"].where(source_widths < target_widths, flows["target"])
    return outlines, list(narrower_bands.map(bands["colour"]))


FIGURES: dict[str, Callable[..., Any]] = {"groups": draw_groups}

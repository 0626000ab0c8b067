"""Figures of a trajectory: one frame, its order parameters, and its quality report."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.figure import FigureBase
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import ArrayLike

from .._display.labels import escape_mathtext, format_axis_label
from .._display.swarm import HEADING_COLOURS
from .._spatial.periodic import get_periods, wrap_positions
from ..order import count_agents
from ..tracks import Quality
from ..trajectory import Trajectory, require_trajectory
from ._common import (
    BLUE,
    ORDER_PARAMETER_SYMBOLS,
    RED,
    ensure_axes,
    get_cyclic_style,
    require_instance,
)

LINE_STYLES = ("-", "--", "-.", ":")
PRESENT_COLOUR = "#a9d0ea"

#: The width of a snapshot in arrow lengths, for few agents and for many.
ARROWS_PER_WIDTH_LIMITS = (12, 40)

#: A longer id is truncated in a tick label.
MAX_ID_LENGTH = 16

#: The histogram of gaps has at least this many bins, each twice as wide as the last.
MIN_GAP_BIN_COUNT = 4

#: More tracks than this have less than a pixel each, so short ones are grouped by their length.
MAX_PRESENCE_ROWS = 250
MAX_MEAN_PRESENCE = 0.5  # of the frames, for tracks that count as short

#: A longer recording is sampled to this many frames, which exceeds the width of the figure.
MAX_PRESENCE_COLUMNS = 4000
TIME_BIN_COUNT = 200

#: With more jumps or duplicates than this, the markers shrink so as not to cover the tracks.
MAX_FULL_SIZE_MARKERS = 500
MARKER_SIZE_LIMITS = (0.5, 4)

# These two ratios stop one tiny value from stretching the logarithmic axis of step lengths.
MIN_STEP_RATIO = 1e-5  # of the shortest step shown to the longest
MIN_THRESHOLD_RATIO = 1e-3  # of a marked threshold to the first bin edge


def snapshot(traj: Trajectory, frame: int = -1, ax: Axes | None = None) -> Axes:
    """Draw one frame as arrows coloured by heading. Agents at rest are grey dots.

    Parameters
    ----------
    traj : Trajectory
        A 3D swarm is projected on the xy plane. The vertical axis follows its `y_axis`.
    frame : int
        The index of the frame, by default the last.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> run = sw.models.Aphids().simulate(10, duration=30, seed=0)
    >>> sw.plot.snapshot(run, frame=20).get_xlabel()
    'x (m)'
    """
    require_trajectory(traj)
    if not -traj.n_frames <= frame < traj.n_frames:
        raise IndexError(f"frame={frame} is out of range, since traj has {traj.n_frames:,} frames.")
    frame_index = frame % traj.n_frames
    table = traj[frame_index : frame_index + 1].sightings
    ax = ensure_axes(ax)
    periods = get_periods(traj.box, traj.dims)
    positions = wrap_positions(table.positions, periods)[:, :2]
    velocities = table.velocities[:, :2]
    is_y_inverted = traj.y_axis == "down"
    speeds = np.hypot(*velocities.T)
    moving_mask = speeds > 0
    ax.scatter(positions[~moving_mask, 0], positions[~moving_mask, 1], s=8, c="0.4")

    x, y = positions[moving_mask].T
    velocity_x, velocity_y = velocities[moving_mask].T
    screen_angles = np.arctan2(-velocity_y if is_y_inverted else velocity_y, velocity_x)
    arrows_per_width = np.clip(1.2 * np.sqrt(len(x)), *ARROWS_PER_WIDTH_LIMITS)
    ax.quiver(
        x,
        y,
        velocity_x / speeds[moving_mask],
        velocity_y / speeds[moving_mask],
        screen_angles,
        cmap=ListedColormap(HEADING_COLOURS),
        clim=(-np.pi, np.pi),
        pivot="middle",
        angles="xy",
        scale=arrows_per_width,
        width=0.14 / arrows_per_width,
        headwidth=4,
        headlength=4.5,
        headaxislength=4,
    )

    is_periodic = np.isfinite(periods[:2]).all()
    if is_periodic:
        ax.set(xlim=(0, periods[0]), ylim=(0, periods[1]))
    ax.set_aspect("equal", adjustable="box" if is_periodic else "datalim")
    ax.yaxis.set_inverted(is_y_inverted)
    direction_suffix = f", {traj.y_axis}wards" if traj.y_axis else ""
    ax.set_xlabel(format_axis_label("x", traj.length_unit))
    ax.set_ylabel(format_axis_label("y", traj.length_unit) + direction_suffix)
    return ax


def order_series(traj: Trajectory, series: Mapping[str, ArrayLike], ax: Axes | None = None) -> Axes:
    """Draw named series, such as those of :func:`swarmlib.order.summary`, against time.

    If the number of agents varies, it is shaded behind the series, on an axis at the right. The
    series share one axis, so draw a distance such as "D_NN" separately if it is far above 1.

    Parameters
    ----------
    traj : Trajectory
        It gives the times, their unit, and the number of agents.
    series : dict of arrays (frames,)
        The values, by the names for the legend.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> run = sw.models.Aphids().simulate(10, duration=30, seed=0)
    >>> ax = sw.plot.order_series(run, sw.order.summary(run))
    >>> len(ax.lines), ax.get_xlabel()
    (4, 'time (s)')
    """
    require_trajectory(traj)
    ax = ensure_axes(ax)
    lines = []
    for index, (name, values) in enumerate(series.items()):
        if np.shape(values) != (traj.n_frames,):
            raise ValueError(
                f"series[{name!r}] must have shape ({traj.n_frames},), one value per frame of "
                f"traj, not {np.shape(values)}."
            )
        lines += ax.plot(traj.times, values, ls=get_cyclic_style(LINE_STYLES, index))
    ax.set(xlabel=format_axis_label("time", traj.time_unit), ylabel="order parameter")
    ax.legend(lines, [ORDER_PARAMETER_SYMBOLS.get(name, escape_mathtext(name)) for name in series])
    _shade_agent_counts(ax, traj)
    return ax


def _shade_agent_counts(ax: Axes, traj: Trajectory) -> None:
    agent_counts = count_agents(traj)
    if not len(agent_counts) or agent_counts.min() == agent_counts.max():
        return
    count_ax = ax.inset_axes((0, 0, 1, 1), zorder=0, sharex=ax)
    count_ax.fill_between(traj.times, agent_counts, step="mid", color="0.9", lw=0)
    count_ax.set(ylim=(0, 1.05 * agent_counts.max()), ylabel="agents counted", facecolor="none")
    count_ax.xaxis.set_visible(False)
    count_ax.yaxis.tick_right()
    count_ax.yaxis.set_label_position("right")
    count_ax.locator_params("y", integer=True, nbins=4)
    count_ax.grid(False)


def quality(report: Quality, figure: FigureBase | None = None) -> dict[str, Axes]:
    """Draw each agent's presence, jumps and duplicates, above histograms of gaps and speeds.

    More than 250 short tracks are grouped by their length, and the shade of each group is the
    number of its sightings at that time.

    Parameters
    ----------
    report : Quality
        From :func:`swarmlib.tracks.quality`.
    figure : matplotlib Figure or SubFigure, optional
        The figure to draw in, by default a new one.

    Returns
    -------
    dict of matplotlib.axes.Axes
        With the keys "presence", "count", "gaps" and "speeds".

    Examples
    --------
    >>> positions = np.random.default_rng(0).normal(size=(50, 5, 2)).cumsum(axis=0)
    >>> positions[20:25, 3] = np.nan
    >>> axes = sw.plot.quality(sw.tracks.quality(sw.Trajectory(positions)))
    >>> axes["gaps"].get_xlabel()
    'length of gap (frames)'
    """
    require_instance("report", report, Quality, "tracks.quality")
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=(7.5, 6), layout="constrained")
    mosaic = [["presence"] * 2, ["count"] * 2, ["gaps", "speeds"]]
    axes = figure.subplot_mosaic(mosaic, height_ratios=[3, 1, 1.7])  # type: ignore[arg-type]
    _draw_presence(axes["presence"], report)
    axes["count"].sharex(axes["presence"])
    _draw_present_counts(axes["count"], report)
    _draw_gap_lengths(axes["gaps"], report)
    _draw_step_lengths(axes["speeds"], report)
    return axes


def _draw_presence(ax: Axes, report: Quality) -> None:
    traj = report.traj
    time_limits = tuple(traj.times[[0, -1]] + np.array([-0.5, 0.5]) * traj.dt)
    if traj.n_agents > MAX_PRESENCE_ROWS and 1 - report.share_absent < MAX_MEAN_PRESENCE:
        agent_heights = report.present.sum(axis=0)
        _draw_track_lengths(ax, report, agent_heights, time_limits)
    else:
        agent_heights = np.arange(traj.n_agents)
        _draw_agent_rows(ax, report, time_limits)
    ax.scatter([], [], 40, PRESENT_COLOUR, marker="s", label="present")
    for name, error_mask, colour, marker in (
        ("jumps", report.jumps, RED, "x"),
        ("duplicates", report.duplicates, "black", "."),
    ):
        frame_indices, agent_indices = error_mask.nonzero()
        min_size, max_size = MARKER_SIZE_LIMITS
        size_factor = min(math.sqrt(MAX_FULL_SIZE_MARKERS / max(len(frame_indices), 1)), 1)
        ax.plot(
            traj.times[frame_indices],
            agent_heights[agent_indices],
            marker,
            color=colour,
            markersize=max(size_factor * max_size, min_size),
            markeredgewidth=size_factor,
            label=f"{name}: {len(frame_indices):,}",
        )
    for handle in ax.legend(loc=(0, 1), ncols=3).get_lines():
        handle.set(markersize=max_size, markeredgewidth=1)
    ax.tick_params(labelbottom=False)


def _draw_track_lengths(
    ax: Axes, report: Quality, track_lengths: np.ndarray, time_limits: tuple[float, float]
) -> None:
    """Draw the sightings by time and by the length of their track, in bins that double."""
    frame_count = report.traj.n_frames
    frame_indices, agent_indices = report.present.nonzero()
    length_bin_count = int(track_lengths.max()).bit_length()
    time_bin_count = min(TIME_BIN_COUNT, frame_count)
    length_bins = np.log2(track_lengths.clip(1)).astype(np.intp)
    bins = length_bins[agent_indices] * time_bin_count
    bins += frame_indices * time_bin_count // frame_count
    counts = np.bincount(bins, minlength=length_bin_count * time_bin_count)
    # Bins differ by one frame in width, which would otherwise show as stripes.
    bin_widths = np.bincount(np.arange(frame_count) * time_bin_count // frame_count)
    ax.pcolormesh(
        np.linspace(*time_limits, time_bin_count + 1),
        2.0 ** np.arange(length_bin_count + 1) - 0.25,  # so that no marker is on an edge
        counts.reshape(length_bin_count, time_bin_count) / bin_widths,
        cmap=LinearSegmentedColormap.from_list("presence", ["white", PRESENT_COLOUR, BLUE]),
        vmin=0,
    )
    ax.set(yscale="log", ylabel=f"length of track (frames)\n{len(track_lengths):,} tracks")
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.tick_params("y", which="minor", labelleft=False)


def _draw_agent_rows(ax: Axes, report: Quality, time_limits: tuple[float, float]) -> None:
    traj = report.traj
    ax.imshow(
        report.present[:: math.ceil(traj.n_frames / MAX_PRESENCE_COLUMNS)].T,
        LinearSegmentedColormap.from_list("presence", ["white", PRESENT_COLOUR]),
        vmin=0,
        vmax=1,
        aspect="auto",
        interpolation="nearest",
        extent=(*time_limits, traj.n_agents - 0.5, -0.5),
    )
    id_by_index = dict(enumerate(traj.ids))

    def format_id(agent_index: int, _tick_index: int) -> str:
        return escape_mathtext(str(id_by_index.get(agent_index, ""))[:MAX_ID_LENGTH])

    ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(FuncFormatter(format_id))
    ax.set_ylabel("agent")


def _draw_present_counts(ax: Axes, report: Quality) -> None:
    ax.plot(report.traj.times, report.present.sum(axis=1), BLUE, lw=0.8, drawstyle="steps-mid")
    ax.set(xlabel=format_axis_label("time", report.traj.time_unit), ylabel="present")
    ax.set_ylim(0, 1.15 * ax.dataLim.y1)
    ax.yaxis.set_major_locator(MaxNLocator(3, integer=True))


def _draw_gap_lengths(ax: Axes, report: Quality) -> None:
    gap_lengths = report.gaps[:, 2]
    bin_count = max(int(gap_lengths.max(initial=1)).bit_length(), MIN_GAP_BIN_COUNT)
    bin_edges = 2.0 ** np.arange(bin_count + 1)
    _draw_log_histogram(ax, gap_lengths, bin_edges, "length of gap (frames)", "gaps")


def _draw_step_lengths(ax: Axes, report: Quality) -> None:
    traj = report.traj
    step_lengths = report.sighting_speeds[report.sighting_speeds > 0] * traj.dt
    min_length: float = step_lengths.min() if len(step_lengths) else 1
    max_length = step_lengths.max() if len(step_lengths) else 1
    min_length = max(min_length, MIN_STEP_RATIO * max_length)
    bin_edges = np.geomspace(min_length / 1.5, 1.5 * max_length, 40)
    xlabel = format_axis_label("move in a frame", traj.length_unit)
    _draw_log_histogram(ax, step_lengths, bin_edges, xlabel, "moves")
    for label, threshold, colour, line_style in (
        ("noise", report.noise, "0.3", ":"),
        ("jump", report.max_speed * traj.dt, RED, "--"),
    ):
        if MIN_THRESHOLD_RATIO * bin_edges[0] < threshold < np.inf:
            ax.axvline(threshold, color=colour, ls=line_style, label=label)
    if ax.lines:
        ax.legend(loc=(0, 1), ncols=2)


def _draw_log_histogram(
    ax: Axes, values: np.ndarray, bin_edges: np.ndarray, xlabel: str, ylabel: str
) -> None:
    ax.set(xscale="log", xlabel=xlabel, ylabel=ylabel)
    if len(values):
        ax.hist(values.clip(bin_edges[0]), bin_edges.tolist(), color=PRESENT_COLOUR, log=True)
        ax.set_ylim(0.5, max(ax.get_ylim()[1], 10))
    else:
        ax.text(0.5, 0.5, "none", ha="center", transform=ax.transAxes)
        ax.set(xticks=[], yticks=[])
        ax.minorticks_off()

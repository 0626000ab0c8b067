"""Convert a table to a trajectory.

A long table has one row per agent and frame. A wide table has one row per frame.
"""

import re
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._utils.units import SECONDS_PER_UNIT
from ..._utils.validation import FloatArray
from ...trajectory import MIN_DENSE_FILL_FRACTION, Trajectory
from . import coordinates, deeplabcut, identities, timestamps
from .columns import (
    POSITION_LABELS,
    PointColumns,
    find_columns_for_role,
    find_point_columns,
    resolve_column_name,
)
from .detections import (
    find_identity_like_columns,
    has_simultaneous_agents,
    mark_untracked,
    number_detections,
    split_tracks,
)
from .grid import build_sparse_trajectory, build_trajectory
from .missing_columns import require_positions
from .options import ReaderOptions, format_list
from .parts import select_part
from .pivot import pivot_rows, sort_sightings
from .points import (
    UNGROUPED_KEYPOINTS_MESSAGE,
    PointValues,
    find_candidate_points,
    read_long_positions,
    read_points,
    select_long_points,
    select_wide_points,
)
from .table import (
    NO_ROWS_MESSAGE,
    UNIT_NAMES,
    Table,
    as_name_index,
    drop_empty_rows,
    drop_repeated_columns,
    get_tracker_metadata,
)
from .time_axis import TimeAxis, build_axis_from_frames, build_axis_from_times, read_times
from .time_columns import select_time_columns
from .velocities import (
    check_velocity_columns,
    convert_velocities,
    find_velocity_columns,
    read_velocities,
)

#: With this many frames and no repeated value, a column numbers detections and not agents.
_MIN_FRAMES_FOR_ID_CHECK = 3
#: In a table of dividing cells, such a column has the id of another cell.
_ANCESTOR_NAME = re.compile(r"parent|mother|lineage|root", re.IGNORECASE)


class _Layout(NamedTuple):
    """The roles of a table's columns."""

    is_long: bool
    points: PointColumns
    identity_candidates: list[str]
    frame_name: str | None
    time_name: str | None

    @property
    def order_name(self) -> str | None:
        """The column that orders the rows in time, if there is one."""
        return self.frame_name or self.time_name


class _Detections(NamedTuple):
    """The rows that belong to an agent, and their agents and coordinates."""

    rows: pd.DataFrame
    agent_indices: np.ndarray
    ids: list[int | str]
    point_values: PointValues
    has_identity: bool = True


def as_table(rows: pd.DataFrame) -> Table:
    """Return `rows` with their index as columns, and with the units in their `attrs`."""
    metadata = {name: rows.attrs[name] for name in UNIT_NAMES if name in rows.attrs}
    if isinstance(rows.index, pd.PeriodIndex):
        rows = rows.to_timestamp()
    if rows.index.names == [None]:
        if timestamps.is_timestamp_column(rows.index.to_series()):
            rows = rows.rename_axis("time")
        elif rows.index.dtype.kind in "iuf":
            rows = rows.rename_axis("index")
    if level_names := [name for name in rows.index.names if name and name not in rows.columns]:
        rows = rows.reset_index(level_names, col_level=-1)
    return Table(rows, metadata)


def convert_plain_table(table: Table, options: ReaderOptions) -> Trajectory:
    """Convert a table that needs no adapter from `conventions.py`, or has passed through one."""
    rows = table.rows.reset_index(drop=True)
    if rows.columns.nlevels > 1 and len(rows.columns):
        if deeplabcut.has_column_level(rows, "bodyparts"):
            return deeplabcut.convert_rows(rows, options)
        rows = rows.set_axis([" ".join(map(str, label)).strip() for label in rows], axis=1)
    rows.columns = as_name_index(rows.columns)
    rows = drop_repeated_columns(rows)
    names = list(rows)
    metadata = get_tracker_metadata(names) | table.metadata
    layout = _detect_layout(rows, options)

    if layout.order_name and rows[layout.order_name].hasnans:
        rows = drop_empty_rows(rows)
    rows = select_video(rows, options)
    if layout.time_name is not None:
        rows = _parse_time_column(rows, layout.time_name, layout.frame_name is not None)

    select_points = select_long_points if layout.is_long else select_wide_points
    points = select_points(layout.points, names, options)
    require_positions(rows, list(points.values()))
    velocity_names = find_velocity_columns(names, options)
    check_velocity_columns(velocity_names, points)
    if coordinates.is_geographic(next(iter(points.values()))):
        rows = coordinates.project_to_metres(rows, list(points.values()))
        metadata |= {"y_axis": "up"}
    is_z_requested = "position" in options
    if not is_z_requested and _is_planar(rows, points, metadata):
        points = {label: axis_names[:2] for label, axis_names in points.items()}

    detections = _read_detections(rows, points, layout, options)
    time_axis = _build_time_axis(detections, layout, metadata, options)
    point_units = [coordinates.get_length_units(axis_names) for axis_names in points.values()]
    ids = detections.ids
    point_values = detections.point_values
    position_count = len(point_values[0])
    if velocity_names:  # as further axes of the point, they are sorted and merged with it
        (axis_values,) = point_values
        point_values = [axis_values + read_velocities(detections.rows, velocity_names, axis_values)]
    arguments = time_axis, detections.agent_indices, ids
    cell_count = (int(time_axis.frame_indices.max()) + 1) * len(ids)
    is_separated = options.get("duplicates") == "separate"
    # Rows that fill the grid are copied into it, which is several times as fast as sorting them.
    fills_grid = len(detections.rows) >= MIN_DENSE_FILL_FRACTION * cell_count and not is_separated
    is_grid = fills_grid or not layout.is_long
    if is_grid:
        vectors = pivot_rows(*arguments, point_values, options)
    else:
        frame_indices, agent_indices, vectors = sort_sightings(*arguments, point_values[0], options)
    positions = vectors[..., :position_count] if velocity_names else vectors
    if positions.shape[-1] == 3:
        grid = positions if is_grid else _compute_bounds(positions, agent_indices, len(ids))
        positions = positions[..., : _count_axes(grid, ids, point_units[0], is_z_requested)]
    grid, length_unit = coordinates.convert_to_common_unit(
        positions if is_grid else positions[None], point_units, layout.is_long
    )
    attributes: dict[str, Any] = time_axis.trajectory_attributes | {
        "box": metadata.get("box"),
        "length_unit": length_unit or metadata.get("length_unit", ""),
        "y_axis": metadata.get("y_axis", ""),
    }
    if velocity_names:
        attributes["velocities"] = convert_velocities(
            vectors[..., position_count:],
            velocity_names,
            point_units[0][: positions.shape[-1]],
            attributes["length_unit"],
            time_axis,
            _compute_rate_factor(detections, layout, metadata, options, time_axis),
        )
    if is_grid:
        return build_trajectory(grid, ids=ids, **attributes)
    positions = grid[0]
    if not is_separated:
        return build_sparse_trajectory(frame_indices, agent_indices, positions, ids, **attributes)
    positions[np.isinf(positions)] = np.nan
    if detections.has_identity:
        agent_indices, ids = split_tracks(frame_indices, agent_indices, positions, ids)
    else:
        agent_indices, ids = number_detections(positions)
    return Trajectory.from_sightings(frame_indices, agent_indices, positions, ids=ids, **attributes)


def select_video(rows: pd.DataFrame, options: ReaderOptions) -> pd.DataFrame:
    """Return the rows of the video that the option `video` names, or of the only video."""
    if rows.empty:
        raise ValueError(NO_ROWS_MESSAGE)
    for name in find_columns_for_role("video", list(rows)):
        codes, video_ids = identities.encode_ids(rows[name])
        if name != options.get("identity") and (len(video_ids) > 1 or "video" in options):
            return rows[codes == video_ids.index(select_part("video", video_ids, options))]
    return rows


def _detect_layout(rows: pd.DataFrame, options: ReaderOptions) -> _Layout:
    names = list(rows)
    points = find_candidate_points(names, options)
    identity_candidates = _find_identity_candidates(names, options)
    has_numbered_points = any(label.isdigit() for label in points)
    has_position_label = any(label in POSITION_LABELS for label in points)
    is_long = bool(identity_candidates) or (has_position_label and not has_numbered_points)
    is_single_agent = len(points) == 1 and not has_numbered_points
    vector_names = [*chain(*points.values()), *find_velocity_columns(names, options)]
    frame_name, time_name = select_time_columns(
        rows, vector_names, is_long or is_single_agent, options
    )
    order_name = frame_name or time_name
    if not is_long and not has_numbered_points and order_name:  # detections, as in cx and cy
        has_repeats = is_single_agent and rows[order_name].dropna().duplicated().any()
        is_long = bool(has_repeats) or options.get("duplicates") == "separate"
    return _Layout(is_long, points, identity_candidates, frame_name, time_name)


def _find_identity_candidates(names: list[str], options: ReaderOptions) -> list[str]:
    if (requested_name := options.consume_value("identity")) is not None:
        return [] if requested_name is False else [resolve_column_name(str(requested_name), names)]
    excluded_names = find_columns_for_role("frame", names) + find_columns_for_role("video", names)
    candidates = [
        resolve_column_name(name, names)  # raises if two columns have this name
        for name in find_columns_for_role("identity", names)
        if name not in excluded_names
    ]
    return [name for name in candidates if not _ANCESTOR_NAME.match(name)] or candidates


def _parse_time_column(rows: pd.DataFrame, time_name: str, has_frames: bool) -> pd.DataFrame:
    """Return `rows` with any dates and times of day in the column `time_name` parsed."""
    dates = timestamps.find_dates(rows, time_name)
    if has_frames and (dates is None or not timestamps.is_timestamp_column(rows[time_name])):
        return rows  # only a sample of the times is needed, for the frame rate
    rows = rows.copy(deep=False)
    try:
        rows[time_name] = timestamps.parse_timestamps(rows[time_name], dates)
    except ValueError:
        if not has_frames:
            raise
        rows[time_name] = np.nan  # the frame rate is unknown
    return rows


def _is_planar(rows: pd.DataFrame, points: PointColumns, metadata: dict[str, Any]) -> bool:
    """Whether the z columns must be ignored, according to `metadata` or their missing values."""
    if metadata.get("is_planar"):
        return True
    has_z = min(map(len, points.values())) == 3
    return has_z and coordinates.is_z_mostly_missing(rows, list(points.values()))


def _read_detections(
    rows: pd.DataFrame, points: PointColumns, layout: _Layout, options: ReaderOptions
) -> _Detections:
    if not layout.is_long:
        ids = identities.parse_column_labels(list(points))
        point_values = read_points(rows, list(points.values()))
        return _Detections(rows, np.zeros(len(rows), int), ids, point_values)

    has_duplicates_option = "duplicates" in options
    rows, axis_values = read_long_positions(rows, points, options)
    order_name = layout.order_name
    candidates = [name for name in layout.identity_candidates if identities.has_ids(rows[name])]
    if not candidates or order_name is None:
        key_names = (
            [order_name, *find_columns_for_role("keypoint", list(rows))] if order_name else []
        )
        if (
            key_names
            and not has_duplicates_option
            and has_simultaneous_agents(rows[key_names], axis_values)
        ):
            _accept_detections(rows, key_names, points, options)
        elif "identity" not in options and options.get("duplicates") != "separate":
            _check_single_agent(rows, order_name)
        return _Detections(rows, np.zeros(len(rows), int), [0], [axis_values], has_identity=False)

    identity_name = candidates[0]
    if len(candidates) > 1:
        times, _ = read_times(rows[order_name])
        identity_name = identities.choose_identity_column(rows[candidates], times, axis_values)
    agent_indices, ids = identities.encode_ids(rows[identity_name])
    if isinstance(ids[-1], str):  # text ids are sorted after integers
        agent_indices, ids = identities.drop_repeated_markers(agent_indices, ids, rows[order_name])
        identities.check_no_summary_row(agent_indices, ids)
        identities.warn_about_similar_ids(ids)
    is_unique = len(ids) == len(rows) and "identity" not in options
    is_unique &= options.get("duplicates") != "separate"
    if is_unique and rows[order_name].nunique() >= _MIN_FRAMES_FOR_ID_CHECK:
        if not has_simultaneous_agents(rows[[order_name]], axis_values):
            raise ValueError(
                f"every value of the column {identity_name!r} is unique, so it does not identify "
                "tracks. Pass the column that does as identity=, or identity=False if there is "
                "none."
            )
        mark_untracked(options)
    identified_mask = agent_indices >= 0
    if not identified_mask.all():
        dropped_count = (~identified_mask).sum()
        identities.warn_caller(f"Dropped {dropped_count:,} rows that have no {identity_name!r}.")
        rows = rows[identified_mask]
        agent_indices = agent_indices[identified_mask]
        axis_values = [values[identified_mask] for values in axis_values]
    return _Detections(rows, agent_indices, ids, [axis_values])


def _accept_detections(
    rows: pd.DataFrame, key_names: list[str], points: PointColumns, options: ReaderOptions
) -> None:
    """Make each row an agent, unless a column with no recognised role may be the identity."""
    if options.keys().isdisjoint({"identity", "position"}):
        excluded_names = {"index", *chain(*points.values())}
        if names := find_identity_like_columns(rows, key_names, excluded_names):
            raise ValueError(
                f"each frame has several rows, and {format_list(names)} may identify their agents. "
                "Pass a column as identity= if each agent keeps its value in every frame. "
                "Otherwise pass duplicates='separate', which gives positions with no velocities."
            )
    if any(rows[name].nunique() > 1 for name in key_names[1:]):
        raise ValueError(UNGROUPED_KEYPOINTS_MESSAGE)
    options.pop("duplicates", None)  # the default for rows of keypoints
    if options.get("identity") is False:
        options["duplicates"] = "separate"
    mark_untracked(options)


def _check_single_agent(rows: pd.DataFrame, order_name: str | None) -> None:
    """Raise if a text column with no recognised role varies, since it may be the identity."""
    names = list(rows)
    assigned_names = [
        order_name,
        *find_columns_for_role("keypoint", names),
        *chain(*find_point_columns(names).values()),
    ]
    varying_names = [
        name
        for name, column in rows.select_dtypes(exclude=["number", "bool"]).items()
        if name not in assigned_names and column.nunique() > 1
    ]
    if varying_names:
        raise ValueError(
            f"{format_list(varying_names)} may identify different agents. Pass the column that "
            "does as identity=, or identity=False if all rows belong to one agent."
        )


def _build_time_axis(
    detections: _Detections, layout: _Layout, metadata: dict[str, Any], options: ReaderOptions
) -> TimeAxis:
    rows = detections.rows
    fps = options.consume_value("fps") or metadata.get("fps")
    time_unit = metadata.get("time_unit")
    times = None if layout.time_name is None else rows[layout.time_name]
    if layout.frame_name is None and times is not None:
        time_axis = build_axis_from_times(times, detections.agent_indices, fps, time_unit)
    else:
        frames = rows.index.to_series() if layout.frame_name is None else rows[layout.frame_name]
        time_axis = build_axis_from_frames(frames, times, fps, time_unit)
        if time_axis.time_unit == "frame" and (dt := metadata.get("dt")):
            start_time = time_axis.start_time * dt
            return time_axis._replace(start_time=start_time, dt=time_axis.dt * dt, time_unit="")
    if times is not None and not fps and not timestamps.is_timestamp_column(times):
        return time_axis._replace(time_unit=metadata.get("time_unit", time_axis.time_unit))
    return time_axis


def _compute_rate_factor(
    detections: _Detections,
    layout: _Layout,
    metadata: dict[str, Any],
    options: ReaderOptions,
    time_axis: TimeAxis,
) -> float:
    """Return the factor by which the option `fps` changes a rate in the table's unit of time."""
    if "fps" not in options:
        return 1.0
    try:
        return _build_time_axis(detections, layout, metadata, ReaderOptions()).dt / time_axis.dt
    except ValueError:  # the times are uneven, so fps sets the frames and keeps the durations
        _, unit = read_times(detections.rows[layout.time_name])
        return 1 / SECONDS_PER_UNIT.get(unit or metadata.get("time_unit", "s"), 1.0)


def _compute_bounds(positions: FloatArray, agent_indices: np.ndarray, count: int) -> FloatArray:
    """Return the minimum and maximum finite coordinates of `count` agents, (2, agents, dims)."""
    bounds = np.full((2, count, positions.shape[1]), np.nan)
    for axis, values in enumerate(positions.T):
        finite_values = np.where(np.isfinite(values), values, np.nan)
        np.fmin.at(bounds[0, :, axis], agent_indices, finite_values)
        np.fmax.at(bounds[1, :, axis], agent_indices, finite_values)
    return bounds


def _count_axes(
    grid: FloatArray, ids: list[int | str], axis_units: list[str], is_z_requested: bool
) -> int:
    """Return 2 if z is neither requested nor a coordinate. `grid` may be just the bounds."""
    if not is_z_requested:
        if not coordinates.is_z_coordinate(grid):
            return 2
        if axis_units[0] and not axis_units[2]:
            raise ValueError(
                f"x is in {axis_units[0]}, and z has no unit. Add the unit to the name of the z "
                "column, or pass the columns that share a unit as position=."
            )
    coordinates.check_z_present(grid, ids)
    return 3

"""DeepLabCut's table. Its last column levels are (individuals,) bodyparts and coords."""

import numpy as np
import pandas as pd

from ..._utils.validation import FloatArray
from ...trajectory import Trajectory
from .grid import build_trajectory
from .identities import parse_ids
from .keypoints import select_keypoints
from .numerals import parse_numbers
from .options import ReaderOptions
from .pivot import pivot_rows
from .points import read_mean_point
from .table import IMAGE_UNITS, NO_ROWS_MESSAGE, Table
from .time_axis import build_axis_from_frames

#: The column indices of one individual, by body part and then by x, y, z or likelihood.
type _PoseColumns = dict[str, dict[str, int]]


def has_column_level(rows: pd.DataFrame, level_name: str) -> bool:
    """A DataFrame has its level names in `columns.names`, and a CSV file in its first column."""
    return level_name in [str(name).lower() for name in (*rows.columns.names, *rows.columns[0])]


def convert_rows(rows: pd.DataFrame, options: ReaderOptions) -> Trajectory:
    """Convert a table whose first column is the frame number."""
    rows = rows.dropna(how="all")
    poses = _find_pose_columns(rows)
    if rows.empty or not poses:
        raise ValueError(NO_ROWS_MESSAGE)
    rows = rows.set_axis(range(rows.shape[1]), axis=1)
    point_values = [_read_position(rows, pose, options) for pose in poses.values()]
    time_axis = build_axis_from_frames(rows[0].rename("index"), None, options.consume_value("fps"))
    ids = parse_ids(poses)
    grid = pivot_rows(time_axis, np.zeros(len(rows), int), ids, point_values, options)
    units = IMAGE_UNITS if grid.shape[2] == 2 else {}
    return build_trajectory(grid, ids=ids, **time_axis.trajectory_attributes, **units)


def _find_pose_columns(rows: pd.DataFrame) -> dict[str, _PoseColumns]:
    has_individuals = has_column_level(rows, "individuals")
    poses: dict[str, _PoseColumns] = {}
    for column_index, (*outer_levels, body_part, axis) in enumerate(list(rows)[1:], 1):
        axis_name = str(axis).lower()
        if axis_name not in ("x", "y", "z", "likelihood"):
            continue
        individual = outer_levels[-1] if has_individuals else "0"
        indices_by_axis = poses.setdefault(individual, {}).setdefault(str(body_part), {})
        if axis_name in indices_by_axis:
            raise ValueError(
                f"the table has several columns for the {axis} of {body_part!r}. Keep one scorer."
            )
        indices_by_axis[axis_name] = column_index
    # The individual named "single" contains landmarks that belong to no animal.
    return {name: pose for name, pose in poses.items() if str(name).lower() != "single"} or poses


def _read_position(
    rows: pd.DataFrame, pose: _PoseColumns, options: ReaderOptions
) -> list[FloatArray]:
    body_parts = list(pose)
    points = []
    score_indices = []
    for index in select_keypoints(body_parts, options):
        indices_by_axis = pose[body_parts[index]]
        if not indices_by_axis.keys() >= {"x", "y"}:
            raise ValueError(f"the body part {body_parts[index]!r} lacks an x or a y column.")
        points.append([indices_by_axis[axis] for axis in "xyz" if axis in indices_by_axis])
        score_indices.append(indices_by_axis.get("likelihood"))
    return read_mean_point(rows, points, score_indices, options)


def mask_negative_likelihoods(table: Table) -> Table:
    """DeepLabCut pads undetected keypoints with -1, and may then scale and offset x and y."""
    rows = table.rows
    labels = [label if isinstance(label, tuple) else (label,) for label in rows]
    indices_by_name = {" ".join(map(str, label)).lower(): i for i, label in enumerate(labels)}
    for name, index in indices_by_name.items():
        x_index = indices_by_name.get(name.removesuffix("likelihood") + "x")
        if not name.endswith("likelihood") or x_index is None:
            continue
        likelihoods = parse_numbers(rows.iloc[:, index])
        # Values below -1 are log-likelihoods, and not padding.
        if (likelihoods < 0).any() and not (likelihoods < -1).any():
            x = parse_numbers(rows.iloc[:, x_index])
            rows = rows.copy(deep=False)
            rows.isetitem(x_index, np.where(likelihoods < 0, np.nan, x))
    return Table(rows, table.metadata)

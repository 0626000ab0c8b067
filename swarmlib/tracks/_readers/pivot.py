"""Arrange the rows of a table by frame and agent, and merge the rows that share both."""

from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..._spatial.sightings import IndexArray
from ..._utils.arrays import as_kernel_indices
from ..._utils.jit import kernel
from ..._utils.sorting import argsort_indices
from ..._utils.validation import FloatArray, as_float_array
from .grid import require_frame_memory, require_grid_memory
from .options import ReaderOptions
from .points import PointValues
from .time_axis import TimeAxis


def pivot_rows(
    time_axis: TimeAxis,
    agent_indices: np.ndarray,
    ids: list[int | str],
    point_values: PointValues,
    options: ReaderOptions,
) -> FloatArray:
    """Return the grid (frames, agents, dims), with NaN where the table has no row.

    A row of a long table has one point, which belongs to its entry of `agent_indices`. A row of a
    wide table has a point for every agent, and its entry of `agent_indices` is 0.
    """
    frame_indices = as_kernel_indices(time_axis.frame_indices)
    agent_indices = as_kernel_indices(agent_indices)
    frame_count = int(frame_indices.max()) + 1
    dims = len(point_values[0])
    require_grid_memory(frame_count, len(ids), dims)
    aggregation = options.consume_value("duplicates")
    rows_per_frame = len(ids) // len(point_values)
    grid = np.full((frame_count, len(ids), dims), np.nan)
    filled_mask = np.zeros((frame_count, rows_per_frame), bool)
    for point_index, axis_values in enumerate(point_values):
        axes = _as_axes(axis_values)
        _scatter_point(frame_indices, agent_indices, point_index, axes, grid, filled_mask)

    has_duplicates = np.count_nonzero(filled_mask) < len(agent_indices)
    if has_duplicates:
        grid_rows = frame_indices * rows_per_frame + agent_indices
        if aggregation in (None, "separate"):
            is_wide = len(point_values) > 1 or aggregation == "separate"
            raise _build_duplicates_error(grid_rows, time_axis, [0] if is_wide else ids, is_wide)
        merged_rows = _aggregate_rows(list(chain(*point_values)), grid_rows, aggregation)
        grid.reshape(frame_count, rows_per_frame, -1)[filled_mask] = merged_rows
    return grid


@kernel
def _scatter_point(
    frame_indices: IndexArray,
    agent_indices: IndexArray,
    point_index: int,
    axes: tuple[FloatArray, ...],
    grid: FloatArray,
    filled_mask: NDArray[np.bool_],
) -> None:
    """Copy one point of every row into `grid`, and mark the row's cell in `filled_mask`."""
    for row in range(len(frame_indices)):
        frame = frame_indices[row]
        agent = agent_indices[row]
        filled_mask[frame, agent] = True
        for axis in range(len(axes)):
            grid[frame, agent + point_index, axis] = axes[axis][row]


def sort_sightings(
    time_axis: TimeAxis,
    agent_indices: np.ndarray,
    ids: list[int | str],
    axis_values: list[FloatArray],
    options: ReaderOptions,
) -> tuple[np.ndarray, np.ndarray, FloatArray]:
    """Return the frame indices, agent indices and positions of a long table.

    Unless the option `duplicates` is "separate", they are new arrays, sorted by frame and then by
    agent, and no two rows share both.
    """
    require_frame_memory(int(time_axis.frame_indices.max()) + 1)
    aggregation = options.consume_value("duplicates")
    if aggregation == "separate":
        return time_axis.frame_indices, agent_indices, np.column_stack(axis_values)
    frame_indices = as_kernel_indices(time_axis.frame_indices)
    agent_indices = as_kernel_indices(agent_indices)
    order = argsort_indices(agent_indices, frame_indices)
    sightings = np.empty_like(order), np.empty_like(order), np.empty((len(order), len(axis_values)))
    axes = _as_axes(axis_values)
    duplicate_count = _gather_rows(order, frame_indices, agent_indices, axes, *sightings)
    if not duplicate_count:
        return sightings
    cell_indices = frame_indices * len(ids) + agent_indices
    if aggregation is None:
        raise _build_duplicates_error(cell_indices, time_axis, ids)
    rows = _aggregate_rows(axis_values, cell_indices, aggregation)
    return *np.divmod(rows.index.to_numpy(), len(ids)), rows.to_numpy(copy=True)


@kernel
def _gather_rows(
    order: IndexArray,
    frame_indices: IndexArray,
    agent_indices: IndexArray,
    axes: tuple[FloatArray, ...],
    sorted_frames: IndexArray,
    sorted_agents: IndexArray,
    positions: FloatArray,
) -> int:
    """Fill the last three arguments with the rows `order`, and count those that repeat a cell."""
    duplicate_count = 0
    previous_cell = (-1, -1)
    for index in range(len(order)):
        row = order[index]
        cell = (frame_indices[row], agent_indices[row])
        duplicate_count += cell == previous_cell
        previous_cell = cell
        sorted_frames[index], sorted_agents[index] = cell
        for axis in range(len(axes)):
            positions[index, axis] = axes[axis][row]
    return duplicate_count


def _as_axes(axis_values: list[FloatArray]) -> tuple[FloatArray, ...]:
    """A kernel can index a tuple only if its arrays have the same layout and flags."""
    return tuple(as_float_array("positions", values) for values in axis_values)


def _aggregate_rows(columns: list[FloatArray], keys: np.ndarray, aggregation: str) -> pd.DataFrame:
    rows = pd.DataFrame(np.transpose(columns)).replace([np.inf, -np.inf], np.nan)
    return rows.groupby(keys).agg(aggregation)


def _build_duplicates_error(
    cell_indices: np.ndarray, time_axis: TimeAxis, ids: list[int | str], is_wide: bool = False
) -> ValueError:
    cells, row_counts = np.unique(cell_indices, return_counts=True)
    frame_index, agent_index = divmod(int(cells[row_counts.argmax()]), len(ids))
    subject = f"identity {ids[agent_index]!r}" if len(ids) > 1 else "the table"
    remedy = (
        "If the rows are different agents, as after a cell divides, pass duplicates='separate'."
    )
    if is_wide:
        remedy = "If it contains several videos, name each in a column 'video'."
    return ValueError(
        f"{subject} has {row_counts.max()} rows for {time_axis.describe_frame(frame_index)}. If "
        f"another column identifies the agents, pass it as identity=. {remedy} If the rows repeat "
        "one measurement, pass duplicates='first', 'last' or 'mean'."
    )

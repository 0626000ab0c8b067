"""The result of every reader: a grid (frames, agents, dims) or sightings, as a trajectory."""

from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ..._spatial.sightings import IndexArray, Sightings
from ..._utils.arrays import freeze_array
from ..._utils.memory import require_memory
from ..._utils.validation import FloatArray
from ...trajectory import Trajectory, wrap_table

#: Three float64 values: the position, its velocity, and one working copy.
_BYTES_PER_COORDINATE = 3 * 8.0
#: The time, the offset of the frame's sightings, and a few summaries.
_BYTES_PER_FRAME = 6 * 8.0
#: 256 kB of float64, which fits in the CPU cache.
_BLOCK_VALUE_COUNT = 2**15
#: Added to each block, so that a very wide table does not take one Python iteration per row.
_MIN_BLOCK_ROW_COUNT = 256


def split_into_blocks(row_count: int, column_count: int = 1) -> list[slice]:
    """Return slices of rows that fit in the cache. Copying a column costs as much as parsing it."""
    block_length = _BLOCK_VALUE_COUNT // max(column_count, 1) + _MIN_BLOCK_ROW_COUNT
    return [slice(start, start + block_length) for start in range(0, row_count, block_length)]


def build_trajectory(positions: FloatArray, fps: Any = None, **attributes: Any) -> Trajectory:
    """Return a trajectory in which a point is absent unless all of its coordinates are finite.

    `fps` is the unvalidated frame rate from a file. `positions` is frozen and not copied, so it
    must not be a user's writable array.
    """
    if positions.ndim == 3 and _has_invalid_points(positions):
        finite_mask = np.isfinite(positions).all(axis=2, keepdims=True)
        positions = np.where(finite_mask, positions, np.nan)
    if isinstance(fps, np.ndarray) and fps.size == 1:
        fps = fps.item()
    if fps is not None and not isinstance(fps, Real):
        raise ValueError(f"the stored frame rate must be a number, not {type(fps).__name__}.")
    if fps is not None and 0 < float(fps) < np.inf:
        attributes |= {"dt": 1 / float(fps), "time_unit": "s"}
    attributes.setdefault("time_unit", "frame")
    return Trajectory(freeze_array(positions), **attributes)


def build_sparse_trajectory(
    frame_indices: IndexArray,
    agent_indices: IndexArray,
    positions: FloatArray,
    ids: list[int | str],
    velocities: FloatArray | None = None,
    **attributes: Any,
) -> Trajectory:
    """Return a trajectory of the rows whose coordinates are all finite.

    The rows must be sorted by frame and then by agent, and `ids` must be unique. Unlike
    `Trajectory.from_sightings`, this checks neither, and freezes the arrays with no copy.
    """
    interpolated = np.zeros(len(positions), bool)
    frame_count = int(frame_indices[-1]) + 1
    table = Sightings(
        frame_indices,
        agent_indices,
        np.ascontiguousarray(positions),
        velocities,
        interpolated,
        frame_count,
        len(ids),
    )
    if not (finite_mask := np.isfinite(positions)).all():
        table = table.select_rows(finite_mask.all(axis=1))
    return wrap_table(table, tuple(ids), **attributes)


def _has_invalid_points(positions: FloatArray) -> bool:
    """Whether any point has an infinite coordinate, or NaN on only some of its axes."""
    for block in split_into_blocks(len(positions), positions[:1].size):
        x_mask, *other_masks = np.moveaxis(np.isnan(positions[block]), 2, 0)
        if np.isinf(positions[block]).any() or any((x_mask != mask).any() for mask in other_masks):
            return True
    return False


def require_grid_memory(frame_count: float, agent_count: int, dims: int) -> None:
    """Raise MemoryError unless a grid, its velocities and one working copy fit in memory."""
    require_memory(
        _BYTES_PER_COORDINATE * frame_count * agent_count * dims,
        f"A grid of {frame_count:,.0f} frames and {agent_count:,} identities",
        "Check the frame numbers and identities, or use a shorter part of the video.",
    )


def require_frame_memory(frame_count: int) -> None:
    """Raise MemoryError unless a few values for each frame fit. Every summary needs as much."""
    require_memory(
        _BYTES_PER_FRAME * frame_count,
        f"A recording of {frame_count:,} frames",
        "Check the table for a wrong frame number or time.",
    )


def require_file_memory(path: Path | str, byte_count: float) -> None:
    """Raise MemoryError unless the `byte_count` bytes that reading `path` needs are free."""
    require_memory(byte_count, f"Opening {path}", "Split the recording into shorter files.")

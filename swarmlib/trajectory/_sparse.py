"""Operations that treat dense and sparse storage alike, and build no grid of all agents."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._spatial.packing import NO_AGENT, NO_VELOCITIES, FrameBlock, assign_columns, iterate_blocks
from .._spatial.sightings import IndexArray, build_sightings, extract_sightings
from .._utils.validation import check_int
from ._core import Trajectory, get_columns, require_trajectory, wrap_table


class PackedTracks(NamedTuple):
    """The result of `pack_tracks`."""

    source: Trajectory
    #: Dense, with the frames and attributes of `source`. Its agents are the columns.
    trajectory: Trajectory
    #: (frames, columns), into ``source.ids``. It covers a segment's gaps, and is NO_AGENT outside.
    agent_indices: IndexArray
    #: The column of each of ``source.sightings``, or None if `trajectory` is `source`.
    column_indices: IndexArray | None

    def gather_rows(self, grid: np.ndarray) -> np.ndarray:
        """Return the values of `grid` (frames, columns, ...) for each of ``source.sightings``."""
        if self.column_indices is None:
            return grid[self.source.present]
        return grid[self.source.sightings.frame_indices, self.column_indices]

    def unpack_trajectory(self, processed: Trajectory) -> Trajectory:
        """Return `processed`, a modified `trajectory`, with the agents and storage of `source`.

        It may have lost sightings, or gained some inside segments. Its other attributes are kept.
        """
        shape = (processed.n_frames, processed.n_agents)
        if shape != self.agent_indices.shape:
            raise ValueError(
                f"processed must have (frames, columns) = {self.agent_indices.shape}, not {shape}."
            )
        if self.column_indices is None:
            return processed
        table = extract_sightings(
            processed.positions, processed._given_velocities, processed.interpolated
        )
        agent_indices = table.gather_rows(self.agent_indices)
        if outside_count := np.count_nonzero(agent_indices == NO_AGENT):
            raise ValueError(
                f"processed has {outside_count} positions outside every segment. Call pack_tracks "
                "with a max_gap that is at least the longest gap to fill."
            )
        columns = get_columns(table) | {"agent_indices": agent_indices}
        table = build_sightings(**columns, n_frames=table.n_frames, n_agents=self.source.n_agents)
        arguments: dict[str, Any] = processed._get_header() | {
            "ids": self.source.ids,
            "box": processed.box,
        }
        return wrap_table(table, **arguments)


def pack_tracks(traj: Trajectory, max_gap: int = 0) -> PackedTracks:
    """Return `traj` as a narrow dense trajectory, in which segments of tracks share columns.

    A segment is a maximal part of a track with no gap of more than `max_gap` absent frames. More
    than `max_gap` absent frames separate the segments of a column. So an algorithm that crosses no
    longer gap never links two tracks, and estimated velocities are unchanged.

    A trajectory with dense storage is its own packing, and each column is one whole track.
    """
    require_trajectory(traj)
    max_gap = check_int("max_gap", max_gap, minimum=0)
    if not traj.is_sparse:
        return PackedTracks(traj, traj, _get_dense_agent_indices(traj), None)
    column_indices, agent_indices = assign_columns(traj.sightings, max_gap)
    column_count = agent_indices.shape[1]
    # This table is not sorted by column within a frame, which building its grids does not need.
    table = dataclasses.replace(traj.sightings, agent_indices=column_indices, n_agents=column_count)
    header: dict[str, Any] = traj._get_header() | {"ids": tuple(range(column_count))}
    grids = wrap_table(table, box=traj.box, **header)._get_arrays()
    return PackedTracks(traj, Trajectory(**grids, **header), agent_indices, column_indices)


def iterate_frame_blocks(traj: Trajectory, with_velocities: bool = False) -> Iterator[FrameBlock]:
    """Yield at least one compact grid of consecutive frames, for a summary of each frame.

    Dense storage is a single block, without a copy.
    """
    require_trajectory(traj)
    if traj.is_sparse and traj.n_frames:
        yield from iterate_blocks(traj.sightings, with_velocities)
        return
    velocities = traj.velocities if with_velocities else NO_VELOCITIES
    agent_indices = _get_dense_agent_indices(traj)
    yield FrameBlock(slice(0, traj.n_frames), traj.positions, velocities, agent_indices)


def replace_sightings(
    traj: Trajectory, rows: np.ndarray | None = None, **changes: Any
) -> Trajectory:
    """Apply `Trajectory.replace`, with arguments of `Trajectory.from_sightings` as `changes`.

    If `rows`, a mask or indices, is given, only those of ``traj.sightings`` are kept, and an array
    in `changes` has one value for each. Estimated velocities are then recomputed. The storage is
    unchanged by default.
    """
    table = traj.sightings
    if rows is not None:
        table = table.select_rows(rows)
    changes_tracks = rows is not None or not changes.keys().isdisjoint(
        {"frame_indices", "agent_indices"}
    )
    if changes_tracks and traj.velocities_are_estimated:
        changes = {"velocities": None} | changes
    defaults = {"n_frames": traj.n_frames, "storage": "sparse" if traj.is_sparse else "dense"}
    arguments: dict[str, Any] = get_columns(table) | defaults | traj._merge_changes(changes)
    return Trajectory.from_sightings(**arguments)


def _get_dense_agent_indices(traj: Trajectory) -> IndexArray:
    return np.broadcast_to(np.arange(traj.n_agents), (traj.n_frames, traj.n_agents))

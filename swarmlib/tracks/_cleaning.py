"""Remove, split and interpolate sightings. Each function returns a new trajectory."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from .._spatial.sightings import IndexArray
from .._spatial.sparse_mask import SparseMask
from .._utils.arrays import freeze_array
from .._utils.memory import require_memory
from .._utils.validation import check_float, check_int
from ..geometry import displacement
from ..trajectory import Trajectory, require_trajectory
from ._filtering import differentiate
from ._readers.derived_ids import generate_derived_ids
from ._readers.options import format_list
from ._storage import (
    assign_agents,
    find_track_gaps,
    get_cell_arrays,
    get_cell_indices,
    get_cell_velocities,
    get_presence_mask,
    get_provenance,
    insert_sightings,
    remove_sightings,
    replace_cell_arrays,
    slice_frames,
)

#: Times are increased by this fraction of dt, so that rounding moves no frame across a bound.
TIME_TOLERANCE = 1e-6

#: The peak memory of `fill_gaps` for each coordinate of a new position.
_BYTES_PER_FILLED_COORDINATE = 100.0


def drop(
    traj: Trajectory,
    agents: Iterable[int | str] | int | str = (),
    *,
    shorter_than: int = 0,
    where: ArrayLike | None = None,
) -> Trajectory:
    """Remove agents, or single positions.

    Parameters
    ----------
    traj : Trajectory
        The tracks.
    agents : int, str, or a sequence of them
        The ids to remove, as in `traj.ids`.
    shorter_than : int
        Also remove the agents that are present in fewer frames than this.
    where : array of bool (frames, agents) or (sightings,), optional
        Positions to make absent first, such as ``quality(traj).duplicates``.

    Returns
    -------
    Trajectory
        With the same frames. The remaining agents keep their ids and their order.

    Examples
    --------
    >>> positions = np.zeros((10, 3, 2))
    >>> positions[2:, 1] = np.nan  # "b" is present in two frames
    >>> traj = sw.Trajectory(positions, ids=["a", "b", "c"])
    >>> sw.tracks.drop(traj, shorter_than=5).ids
    ('a', 'c')
    >>> sw.tracks.drop(traj, "a").ids
    ('b', 'c')
    """
    require_trajectory(traj)
    dropped_ids = _check_ids(agents, traj)
    min_frame_count = check_int("shorter_than", shorter_than, minimum=0)
    if where is not None:
        frame_indices, agent_indices = _find_marked_cells("where", where, traj)
        traj, removed_mask = remove_sightings(traj, frame_indices, agent_indices)
        traj = _update_velocities(traj, frame_indices[removed_mask], agent_indices[removed_mask])
    retained_mask = get_presence_mask(traj).sum(axis=0) >= min_frame_count
    if dropped_ids:
        retained_mask &= np.array([agent_id not in dropped_ids for agent_id in traj.ids])
    return traj.select_agents(retained_mask)


def cut(
    traj: Trajectory,
    start: float | None = None,
    stop: float | None = None,
    *,
    at: ArrayLike | None = None,
) -> Trajectory:
    """Keep the times from `start` to just before `stop`, and split tracks.

    Parameters
    ----------
    traj : Trajectory
        The tracks.
    start, stop : float, optional
        In the trajectory's unit of time. By default all frames are kept.
    at : array of bool (frames, agents) or (sightings,), optional
        Where to split, such as ``quality(traj).jumps``. From each marked frame on, the track is a
        new agent, so no later step joins the two.

    Returns
    -------
    Trajectory
        Frames keep their times. The segments of agent 7 have the ids 7, "7/2", "7/3" and so on,
        and the new agents come last. Split tracks have sparse storage if they fill less than half
        of the grid.

    Examples
    --------
    >>> traj = sw.Trajectory([[[x, 0]] for x in (0, 1, 2, 50, 51)], dt=0.5, ids=[7])
    >>> sw.tracks.cut(traj, start=0.5, stop=2).times
    array([0.5, 1. , 1.5])
    >>> segments = sw.tracks.cut(traj, at=sw.tracks.quality(traj, max_speed=10).jumps)
    >>> segments.ids
    (7, '7/2')
    >>> segments.positions[..., 0].T
    array([[ 0.,  1.,  2., nan, nan],
           [nan, nan, nan, 50., 51.]])
    """
    require_trajectory(traj)
    frames = _select_frames(traj, start, stop)
    sliced = slice_frames(traj, frames)
    if at is None:
        return sliced
    frame_indices, agent_indices = _find_marked_cells("at", at, traj)
    inside_mask = (frames.start <= frame_indices) & (frame_indices < frames.stop)
    if not inside_mask.any():
        return sliced
    return _split_tracks(
        sliced, frame_indices[inside_mask] - frames.start, agent_indices[inside_mask]
    )


def fill_gaps(traj: Trajectory, longest: int = 3) -> Trajectory:
    """Fill short gaps by linear interpolation.

    Between measurements at frames a and b, x(t) = x(a) + (x(b) − x(a)) (t − a) / (b − a). In a
    periodic box, the difference is the minimum image.

    Parameters
    ----------
    traj : Trajectory
        The tracks.
    longest : int
        The longest gap to fill, in frames. No part of a longer one is filled.

    Returns
    -------
    Trajectory
        It marks the new positions in `interpolated`, and a fit of a rule excludes them. Frames
        before an agent's first position or after its last stay absent.

    Examples
    --------
    >>> traj = sw.Trajectory([[[x, 0]] for x in (0, np.nan, 2, np.nan, np.nan, 5)])
    >>> filled = sw.tracks.fill_gaps(traj, longest=1)
    >>> filled.positions[:, 0, 0]
    array([ 0.,  1.,  2., nan, nan,  5.])
    >>> filled.interpolated[:, 0]
    array([False,  True, False, False, False, False])
    """
    require_trajectory(traj)
    max_length = check_int("longest", longest, minimum=0)
    gaps = find_track_gaps(traj)
    fill_counts = np.where(gaps.lengths <= max_length, gaps.lengths, 0)
    require_memory(
        _BYTES_PER_FILLED_COORDINATE * fill_counts.sum() * traj.dims,
        f"Interpolating {fill_counts.sum():,} positions",
        f"Set longest to less than {fill_counts.max(initial=0):,}.",
    )
    # These arrays have one entry for each position to fill.
    gap_indices = np.repeat(np.arange(len(fill_counts)), fill_counts)
    offsets_in_gap = np.arange(len(gap_indices)) - (fill_counts.cumsum() - fill_counts)[gap_indices]
    frame_indices = gaps.start_frames[gap_indices] + offsets_in_gap
    agent_indices = gaps.agent_indices[gap_indices]
    fractions = (offsets_in_gap + 1) / (gaps.lengths[gap_indices] + 1)

    arrays = get_cell_arrays(traj)
    values: dict[str, np.ndarray] = {"interpolated": np.ones(len(gap_indices), bool)}
    for name in arrays.keys() - {"interpolated"}:
        start_values = arrays[name][gaps.cells_before]
        box = traj.box if name == "positions" else None
        differences = displacement(start_values, arrays[name][gaps.cells_after], box)
        values[name] = start_values[gap_indices] + differences[gap_indices] * fractions[:, None]
    filled = insert_sightings(traj, frame_indices, agent_indices, values)
    return _update_velocities(filled, frame_indices, agent_indices)


def _select_frames(traj: Trajectory, start: float | None, stop: float | None) -> slice:
    """Return the slice of the frames whose times are in [start, stop)."""
    times = traj.times + TIME_TOLERANCE * traj.dt
    start_frame = 0
    stop_frame = len(times)
    if start is not None:
        start_frame = int(np.searchsorted(times, check_float("start", start)))
    if stop is not None:
        stop_frame = int(np.searchsorted(times, check_float("stop", stop)))
    if start_frame >= stop_frame and (start, stop) != (None, None):
        end_time = traj.start_time + traj.dt * (len(times) - 1)
        raise ValueError(
            f"start={start} and stop={stop} select no frame. traj.times ranges from "
            f"{traj.start_time:g} to {end_time:g}."
        )
    return slice(start_frame, stop_frame)


def _split_tracks(
    traj: Trajectory, split_frames: IndexArray, split_agents: IndexArray
) -> Trajectory:
    """Return `traj` with a new agent from each of the given cells on."""
    split_keys = np.sort(split_agents * traj.n_frames + split_frames)
    split_agents, split_frames = np.divmod(split_keys, traj.n_frames)

    def find_new_agents(frame_indices: IndexArray, agent_indices: IndexArray) -> IndexArray:
        # The first segment keeps its index. Split i starts the agent with the index n_agents + i.
        keys = agent_indices * traj.n_frames + frame_indices
        latest_splits = np.searchsorted(split_keys, keys, side="right") - 1
        split_mask = (latest_splits >= 0) & (split_agents[latest_splits] == agent_indices)
        return np.where(split_mask, traj.n_agents + latest_splits, agent_indices)

    ids = [*traj.ids, *_generate_segment_ids(traj, split_agents)]
    segments = assign_agents(traj, find_new_agents(*get_cell_indices(traj)), ids)
    edited_frames = np.concatenate([(split_frames - 1).clip(0), split_frames])
    edited_agents = find_new_agents(edited_frames, np.tile(split_agents, 2))
    return _update_velocities(segments, edited_frames, edited_agents)


def _generate_segment_ids(traj: Trajectory, split_agents: IndexArray) -> list[str]:
    """Return an id for each new segment: "7/2", "7/3" and so on, except those in `traj.ids`."""
    existing_ids = set(traj.ids)
    segment_ids: list[str] = []
    for agent_index, split_count in zip(*np.unique(split_agents, return_counts=True)):
        segment_ids += generate_derived_ids(traj.ids[agent_index], split_count, existing_ids)
    return segment_ids


def _update_velocities(
    traj: Trajectory, edited_frames: IndexArray, edited_agents: IndexArray
) -> Trajectory:
    """Estimate stored velocities again, only where they depend on an edited cell's position."""
    velocities = get_cell_arrays(traj).get("velocities")
    if velocities is None or not traj.velocities_are_estimated or not len(edited_frames):
        return traj
    if traj.velocity_fit:
        window = traj.velocity_fit[0]
        refitted = differentiate(traj, *traj.velocity_fit)
    else:
        window = 2
        refitted = traj.replace(velocities=None)
    # The keys of different agents differ by more than the window.
    key_stride = traj.n_frames + window
    edited_keys = np.sort(edited_agents * key_stride + edited_frames)
    frame_indices, agent_indices = get_cell_indices(traj)
    keys = agent_indices * key_stride + frame_indices
    next_edits = np.searchsorted(edited_keys, keys - window, side="right")
    stale_mask = abs(edited_keys.take(next_edits, mode="clip") - keys) < window
    velocities = np.where(stale_mask[..., None], get_cell_velocities(refitted), velocities)
    return replace_cell_arrays(traj, velocities=freeze_array(velocities), **get_provenance(traj))


def _check_ids(agents: Iterable[int | str] | int | str, traj: Trajectory) -> set[int | str]:
    """Return `agents` as a set of ids, all of which are in `traj.ids`."""
    agent_ids = (
        list(agents) if isinstance(agents, Iterable) and not isinstance(agents, str) else [agents]
    )
    existing_ids = set(traj.ids)
    for agent_id in agent_ids:
        # True == 1, so a boolean mask would otherwise be accepted as the ids 0 and 1.
        if agent_id not in existing_ids or isinstance(agent_id, bool | np.bool_):
            raise ValueError(
                f"agents contains the id {agent_id!r}, which is not in traj.ids: "
                f"{format_list(traj.ids)}."
            )
    return set(agent_ids)


def _find_marked_cells(
    parameter_name: str, value: ArrayLike, traj: Trajectory
) -> tuple[IndexArray, ...]:
    """Return the frame and agent indices at which a mask over the grid or the sightings is True."""
    mask = value if isinstance(value, SparseMask) else np.asarray(value)
    grid_shape = (traj.n_frames, traj.n_agents)
    if mask.dtype == bool and mask.shape == grid_shape:
        return mask.nonzero()
    frame_indices, agent_indices = get_presence_mask(traj).nonzero()
    if mask.dtype != bool or mask.shape != frame_indices.shape:
        raise ValueError(
            f"{parameter_name} must have a bool for each frame and agent, shape {grid_shape}, or "
            f"for each row of traj.sightings, shape {frame_indices.shape}, not {mask.dtype} of "
            f"shape {mask.shape}. Compute it from the same trajectory."
        )
    return frame_indices[mask], agent_indices[mask]

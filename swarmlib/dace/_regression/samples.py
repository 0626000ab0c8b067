"""From trajectories to samples: an environment, and the acceleration that followed it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._spatial.cutoff import FrameBlock, NeighbourSearch, compute_default_cutoff
from ..._spatial.environments import Environments, as_cutoff, merge_units
from ..._spatial.periodic import get_periods
from ..._utils.arrays import is_present
from ..._utils.validation import FloatArray, check_int
from ...tracks import fill_gaps
from ...trajectory import Trajectory, as_trajectories
from .._basis.history import History
from .._track_grids import (
    PackedWindow,
    compute_causal_velocities,
    iterate_packed_windows,
    require_identities,
)

#: The longest gap, in frames, that is interpolated with no model of the motion.
MAX_SHORT_GAP = 5


def trajectory_data(
    traj: Trajectory | Iterable[Trajectory],
    cutoff: float | None = None,
    *,
    history: int | History | None = 0,
    times: ArrayLike | None = None,
    lagged: bool = False,
) -> tuple[Any, ...]:
    """Turn trajectories into samples: an environment, and the acceleration that followed it.

    An acceleration is (v(t + dt) − v(t)) / dt. A trajectory made from positions alone gets
    backward differences here, since central ones would leak the target into the input.
    A sample is left out if it needs an unmeasured state of its own agent. In a gap of up to 5
    frames, an agent is interpolated, so that it remains a neighbour of the others. Agents at
    exactly one position, with no direction between them, are left out of that frame.

    Parameters
    ----------
    traj : Trajectory, or a list of them
        A list is converted to its first known units, which `envs` record.
    cutoff : float, optional
        At least that of the basis. By default, each basis or rule that reads `envs` gets the
        neighbours within its own cutoff.
    history : int or History
        How many past velocities to keep. Frames with too short a past are left out.
    times : sequence of int, optional
        The frames to use, such as ``range(0, 60, 2)``. By default all but the last.
    lagged : bool
        Also return the same agents' environments and accelerations one frame earlier.

    Returns
    -------
    envs : Environments
        Ordered by trajectory, then by frame, and then by agent.
    accs : array (samples, dims)
        In length per time squared, without NaN.
    lagged_envs, lagged_accs : Environments and array (samples, dims)
        Only if `lagged` is True.

    Examples
    --------
    One agent at x = t², whose acceleration is 2:

    >>> traj = sw.Trajectory([[(0, 0)], [(1, 0)], [(4, 0)], [(9, 0)]], dt=1)
    >>> envs, accs = sw.dace.trajectory_data(traj, cutoff=5)
    >>> envs.velocities[:, 0], accs[:, 0]
    (array([1., 3.]), array([2., 2.]))
    """
    if isinstance(history, History):
        lag_count = history.lags
        uses_neighbour_past = history.neighbours
    else:
        lag_count = check_int("history", history or 0, minimum=0)
        uses_neighbour_past = lag_count > 0
    runs = as_trajectories(traj, allow_single=True)
    states_by_window = [
        states for run in runs for states in _iterate_states(run, times, lag_count, lagged)
    ]
    if cutoff != 0:
        for states in chain.from_iterable(states_by_window):
            _remove_coincident_agents(states)
    states_by_shift = list(zip(*states_by_window))  # the selected frames, then those one earlier
    searches = [
        NeighbourSearch(tuple(states.block for states in run_states)) if cutoff is None else None
        for run_states in states_by_shift
    ]
    cutoff = compute_default_cutoff(searches[0].blocks) if searches[0] else as_cutoff(cutoff)  # type: ignore[arg-type]
    outputs: list[Any] = []
    valid_masks = []
    for run_states, search in zip(states_by_shift, searches):
        envs = Environments.joined([_build_environments(states, cutoff) for states in run_states])
        envs = replace(envs, search=search, **merge_units(runs))
        outputs += [envs, np.concatenate([states.accs for states in run_states])]
        valid_mask = np.concatenate([states.valid_mask for states in run_states])
        if uses_neighbour_past:
            # The neighbour relation is symmetric, so these samples have a neighbour with no past.
            no_past_mask = np.concatenate([states.no_past_mask for states in run_states])
            valid_mask[envs[no_past_mask].list_neighbour_rows()] = False
        valid_masks.append(valid_mask)
    valid_mask = np.all(valid_masks, axis=0)
    return tuple(output[valid_mask] for output in outputs)


class _FrameStates(NamedTuple):
    """Every agent in selected frames of a run. `accs` and the masks have a row for each."""

    block: FrameBlock
    velocities: FloatArray  # (frames, agents, 1 + lags, dims)
    dt: float
    accs: FloatArray
    valid_mask: np.ndarray
    no_past_mask: np.ndarray


def _iterate_states(
    run: Trajectory, times: ArrayLike | None, lag_count: int, lagged: bool
) -> Iterator[list[_FrameStates]]:
    """Yield, window by window, the states at `times`, and if `lagged`, those one frame earlier."""
    require_identities(run)
    frames = np.arange(run.n_frames - 1) if times is None else _check_times(times, run.n_frames)
    frames = frames[frames >= lag_count + lagged]
    past_frame_count = lag_count + lagged + 1
    max_gap = max(past_frame_count, MAX_SHORT_GAP)
    margin = past_frame_count + MAX_SHORT_GAP
    for window in iterate_packed_windows(run, frames, max_gap, margin):
        tracks = window.trajectory
        if not tracks.present.all():  # an undetected agent still exerts its force
            tracks = fill_gaps(tracks, MAX_SHORT_GAP)
        velocities = compute_causal_velocities(tracks)
        states_by_shift = [
            _select_states(tracks, velocities, window.frames - shift, lag_count)
            for shift in range(1 + lagged)
        ]
        yield _sort_by_agent(states_by_shift, window) if run.is_sparse else states_by_shift


def _sort_by_agent(states_by_shift: list[_FrameStates], window: PackedWindow) -> list[_FrameStates]:
    """Put the present agents of each frame first, in order of index, and drop empty columns.

    All shifts get the same permutation, so that a row is the same agent in each.
    """
    present_mask = np.any([is_present(states.block.positions) for states in states_by_shift], 0)
    shifts = range(len(states_by_shift))
    agent_indices = np.max([window.agent_indices[window.frames - shift] for shift in shifts], 0)
    column_count = present_mask.sum(axis=1).max(initial=0)
    columns = np.lexsort((agent_indices, ~present_mask))[:, :column_count]
    cells = np.arange(len(columns))[:, None], columns
    rows = np.ravel(cells[0] * present_mask.shape[1] + columns)
    return [
        _FrameStates(
            states.block._replace(positions=states.block.positions[cells]),
            states.velocities[cells],
            states.dt,
            states.accs[rows],
            states.valid_mask[rows],
            states.no_past_mask[rows],
        )
        for states in states_by_shift
    ]


def _select_states(
    run: Trajectory, run_velocities: FloatArray, frames: np.ndarray, lag_count: int
) -> _FrameStates:
    velocities = np.stack([run_velocities[frames - lag] for lag in range(lag_count + 1)], axis=2)
    velocity_mask = is_present(velocities)
    positions = run.positions[frames]
    positions[~velocity_mask[:, :, 0]] = np.nan
    accs = (run_velocities[frames + 1] - run_velocities[frames]) / run.dt
    valid_mask = is_present(positions) & velocity_mask.all(axis=2) & is_present(accs)
    if run.interpolated.any():  # still a neighbour, but its acceleration was not measured
        for offset in range(-lag_count - run.velocities_are_estimated, 2):
            valid_mask &= ~run.interpolated[(frames + offset).clip(0)]
    no_past_mask = ~velocity_mask[:, :, min(lag_count, 1)]
    if lag_count:  # a wider search can reach an agent with no past, so give it a constant velocity
        velocities = np.where(velocity_mask[..., None], velocities, velocities[:, :, :1])
    block = FrameBlock(positions, get_periods(run.box, run.dims), run.rule_cutoff)
    accs = accs.reshape(-1, run.dims)
    return _FrameStates(block, velocities, run.dt, accs, valid_mask.ravel(), no_past_mask.ravel())


def _remove_coincident_agents(states: _FrameStates) -> None:
    """Mark as absent, in place, the agents that share a position. Whole pixels make this likely."""
    positions = states.block.positions
    x_differences = np.diff(np.sort(positions[..., 0], axis=1), axis=1)
    frames = np.flatnonzero((x_differences == 0).any(axis=1))  # only these need the slower sort
    order = np.lexsort(np.moveaxis(positions[frames], 2, 0))
    sorted_positions = positions[frames[:, None], order]
    rows, ranks = np.nonzero((sorted_positions[:, 1:] == sorted_positions[:, :-1]).all(axis=2))
    for columns in order[rows, ranks], order[rows, ranks + 1]:
        positions[frames[rows], columns] = np.nan
        states.valid_mask[frames[rows] * positions.shape[1] + columns] = False


def _build_environments(states: _FrameStates, cutoff: float) -> Environments:
    positions, periods, _ = states.block
    return Environments.of_frames(positions, states.velocities, periods, cutoff, states.dt)


def _check_times(times: ArrayLike, frame_count: int) -> np.ndarray:
    frames = np.ravel(times)
    max_frame = frame_count - 2
    if not len(frames):
        raise ValueError("times is empty. Pass at least one frame index, or None for all.")
    if frames.dtype.kind not in "iu" or frames.min() < 0 or frames.max() > max_frame:
        raise ValueError(
            f"times must be integer frame indices from 0 to {max_frame}, since each needs a next "
            f"frame, not {np.array2string(frames, threshold=10)}."
        )
    return frames.astype(np.int64)

"""The crocker panel of a player, and the link from its cells to the agents that they count."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._display.crocker import create_crocker_figure, encode_cells
from .._display.overlays import encode_counted_loops, encode_spanning_trees
from .._display.picture import create_picture_panel
from .._display.player import Panel
from .._display.swarm import MAX_AGENTS
from .._spatial.sightings import IndexArray
from .._utils.units import get_time_factor
from ..topology import Crocker
from ..topology._crocker_features import find_counted_components, find_counted_loops
from ..trajectory import Trajectory
from ._player_overlays import find_frames
from ._topology import get_crocker_grid

#: By default, loops are found only if the shown frames have at most this many pairs of agents.
MAX_LOOP_PAIRS = 10_000_000


class Explanation(NamedTuple):
    """What a crocker counts in the `frames` of the run `name`, up to `max_degree`."""

    name: str
    frames: slice
    features: Panel
    max_degree: int


def find_explanation(
    runs: Mapping[str, Trajectory],
    crocker: Crocker,
    degrees: Sequence[int],
    frames: slice,
    is_required: bool,
) -> Explanation | None:
    """Return the features of the first run whose positions give the counts of `crocker`.

    If there is none, return None, or raise ValueError if `is_required`.
    """
    first_run = next(iter(runs.values()))
    crocker_frames = _find_crocker_frames(first_run, crocker)
    frames = _align_frames(frames, crocker_frames)
    shown_frames = range(first_run.n_frames)[frames]
    counts_by_frame = {
        shown_frames.index(frame_index): crocker.betti[:, crocker_index]
        for crocker_index, frame_index in enumerate(crocker_frames.tolist())
        if frame_index in shown_frames
    }
    reason = "crocker has none of the times of traj"
    for name, run in runs.items() if counts_by_frame else ():
        table = run[frames].sightings
        agent_counts = np.diff(table.frame_offsets)
        if agent_counts.max() > MAX_AGENTS:
            reason = f"a player draws only {MAX_AGENTS:,} of the {agent_counts.max():,} agents"
            continue
        reason = "the counts of crocker are not those of the positions of traj, with alpha=0"
        trees = find_counted_components(table, crocker.scales, _select_degree(counts_by_frame, 0))
        if trees is None:
            continue
        features = {"spanningTrees": encode_spanning_trees(*trees)}
        pair_count = (agent_counts * (agent_counts - 1) // 2).sum()
        if 1 not in degrees or (pair_count > MAX_LOOP_PAIRS and not is_required):
            return Explanation(name, frames, features, max_degree=0) if 0 in degrees else None
        loops = find_counted_loops(table, crocker.scales, _select_degree(counts_by_frame, 1))
        if loops is not None:
            features["countedLoops"] = encode_counted_loops(*loops, table.n_frames)
            return Explanation(name, frames, features, max_degree=1)
    if is_required:
        raise ValueError(f"explain=True cannot show what the crocker counts: {reason}.")
    return None


def create_crocker_panel(
    crocker: Crocker,
    degrees: Sequence[int],
    run: Trajectory,
    frames: slice,
    explanation: Explanation | None,
) -> Panel:
    """Return a panel with a cursor at each of the `frames` of `run`."""
    grid = get_crocker_grid(crocker)
    figure, axes = create_crocker_figure(crocker.betti, grid, degrees, is_vertical=True)
    cursor_times = run.times[frames] * get_crocker_time_factor(run, crocker)
    panel = create_picture_panel(figure, axes, cursor_times)
    if explanation is not None:
        shared_mask = np.isin(np.arange(run.n_frames)[frames], _find_crocker_frames(run, crocker))
        panel["cells"] = encode_cells(axes, degrees, grid, explanation.max_degree) | {
            "frameIndices": np.flatnonzero(shared_mask).tolist(),
            "title": str(explanation.name),
        }
    return panel


def _select_degree(counts_by_frame: Mapping[int, np.ndarray], degree: int) -> dict[int, np.ndarray]:
    return {frame_index: counts[degree] for frame_index, counts in counts_by_frame.items()}


def get_crocker_time_factor(run: Trajectory, crocker: Crocker) -> float:
    """Return the factor from the times of `run` to those of `crocker`."""
    if crocker.time_unit == "frame":  # a crocker of plain arrays has frame numbers for times
        return 1
    return get_time_factor(run.time_unit, crocker.time_unit)


def _find_crocker_frames(run: Trajectory, crocker: Crocker) -> IndexArray:
    """Return the frame of `run` at each time of `crocker`, or -1 if it has none."""
    times = crocker.times / get_crocker_time_factor(run, crocker)
    return find_frames(times, run.start_time, run.dt, run.n_frames)


def _align_frames(frames: slice, crocker_frames: IndexArray) -> slice:
    """Return frames with under twice the step of `frames`, and the most `crocker_frames`.

    Steps of 165 and 49 frames, for example, would otherwise share only one frame in 8,085.
    """
    crocker_frames = crocker_frames[crocker_frames >= 0]
    if not len(crocker_frames):
        return frames
    crocker_step = int(np.gcd.reduce(np.diff(crocker_frames))) or frames.step
    step = min(range(frames.step, 2 * frames.step), key=lambda step: math.lcm(step, crocker_step))
    return slice(int(crocker_frames[0]) % math.gcd(step, crocker_step), None, step)

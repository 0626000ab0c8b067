"""Initial states for long rollouts, taken from recordings."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..._spatial.arena import Arena
from ..._spatial.nearest import compute_nearest_distances
from ..._spatial.periodic import get_periods
from ..._utils.validation import FloatArray
from ...trajectory import Trajectory

type State = tuple[FloatArray, FloatArray]


def select_states(steps: Sequence[Trajectory], state_count: int, agent_count: int) -> list[State]:
    """Return (positions, velocities) from evenly spaced parts of the pooled frames of `steps`.

    `steps` come from `extract_measured_steps`. Each part gives its first frame that has
    `agent_count` agents, or else its fullest.
    """
    counts = [np.diff(traj.sightings.frame_offsets) for traj in steps]
    frames = [(traj, index) for traj, n in zip(steps, counts) for index in np.flatnonzero(n)]
    usable_counts = np.concatenate([n[n > 0] for n in counts]).clip(max=agent_count)
    states = []
    for start, stop in pairwise(len(frames) * np.arange(state_count + 1) // state_count):
        traj, frame_index = frames[start + usable_counts[start : max(stop, start + 1)].argmax()]
        rows = traj.sightings.get_frame_rows(int(frame_index))
        states.append((traj.sightings.positions[rows], traj.sightings.velocities[rows]))
    return states


def resize_state(
    state: State,
    agent_count: int,
    box: FloatArray | None,
    arena: Arena | None,
    rng: np.random.Generator,
) -> State:
    """Return `state` with `agent_count` agents, all inside `arena`.

    Surplus agents are removed at random. Missing ones are copies, about one spacing away.
    """
    positions, velocities = state
    present_count, dims = positions.shape
    indices = np.sort(np.resize(rng.permutation(present_count), agent_count))
    copy_mask = np.diff(indices, prepend=-1) == 0
    spacing = float(np.median(compute_nearest_distances(positions[None], get_periods(box, dims))))
    if np.isinf(spacing):  # a single agent
        spacing = arena.size if arena else 1.0
    positions = positions[indices]
    velocities = velocities[indices]
    positions[copy_mask] += rng.normal(0, spacing, (copy_mask.sum(), dims))
    if arena is not None:  # a false detection or a copy may be outside
        arena.reflect_agents(positions, velocities)
    return positions, velocities

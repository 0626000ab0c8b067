"""The steps of each track: displacements over a fixed number of frames."""

from typing import NamedTuple

import numpy as np

from ..._spatial.periodic import compute_displacement
from ..._spatial.sightings import IndexArray
from ..._utils.validation import FloatArray
from ...trajectory import Trajectory


class Steps(NamedTuple):
    """Steps in order of agent and then of frame. Rows are those of ``traj.sightings``."""

    start_rows: IndexArray
    end_rows: IndexArray
    displacements: FloatArray  # (steps, dims), by the minimum image


def find_steps(traj: Trajectory, lag: int = 1) -> Steps:
    """Return a step for every two sightings of one agent that are `lag` frames apart."""
    table = traj.sightings
    lag = min(lag, table.n_frames)  # avoids an integer overflow
    # The stride separates the agents' keys by more than `lag`.
    keys = (table.agent_indices * (table.n_frames + lag) + table.frame_indices)[table.agent_order]
    end_indices = np.searchsorted(keys, keys + lag).clip(max=len(keys) - 1)
    step_mask = keys[end_indices] == keys + lag
    start_rows = table.agent_order[step_mask]
    end_rows = table.agent_order[end_indices[step_mask]]
    displacements = compute_displacement(
        table.positions[start_rows], table.positions[end_rows], traj.box
    )
    return Steps(start_rows, end_rows, displacements)

"""Velocities by finite differences of a grid of positions."""

import numpy as np

from .._utils.arrays import freeze_array, is_present
from .._utils.validation import FloatArray
from ..geometry import displacement


def estimate_velocities(positions: FloatArray, dt: float, box: FloatArray | None) -> FloatArray:
    """Return central differences (frames, agents, dims), or one-sided ones next to an absence."""
    frame_count, agent_count, dims = positions.shape
    steps = np.full((frame_count + 1, agent_count, dims), np.nan)
    steps[1:-1] = displacement(positions[:-1], positions[1:], box)
    # The cells are flattened, since indexing by a mask with two axes is several times as slow.
    backward_steps = steps[:-1].reshape(-1, dims)
    forward_steps = steps[1:].reshape(-1, dims)
    missing_mask = ~is_present(steps)
    no_backward_mask = missing_mask[:-1].ravel()
    no_forward_mask = missing_mask[1:].ravel()
    # Displacements over 2 dt, which are then divided in place.
    velocities = backward_steps + forward_steps
    start_cells = np.flatnonzero(no_backward_mask)
    velocities[start_cells] = 2 * forward_steps[start_cells]
    end_cells = np.flatnonzero(no_forward_mask)
    velocities[end_cells] = 2 * backward_steps[end_cells]
    velocities[np.flatnonzero(no_backward_mask & no_forward_mask)] = np.nan
    velocities /= 2 * dt
    return freeze_array(velocities.reshape(positions.shape))

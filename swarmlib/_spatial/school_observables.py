"""The quantities whose distributions tell a simulated school from a real one.

Positions are (frames, agents, dims), with NaN for an absent agent. A *step* is the displacement
from the previous frame, and an agent is *moving* if its step is longer than `min_step`.
"""

import math
from typing import NamedTuple

import numpy as np

from .._utils.jit import inlined, kernel
from .._utils.validation import FloatArray
from .._utils.vectors import add_scaled, cross, dot, get_row, norm
from .group_sums import compute_mean_coordinate
from .nearest import compute_nearest_distances
from .pairwise import gather_present
from .periodic import apply_minimum_image, compute_vector_offset, pad_periods

#: The polarisation of fewer moving agents is high by chance.
MIN_MOVING_COUNT = 5


class SchoolObservables(NamedTuple):
    """Each field is NaN where it is undefined."""

    step_length: FloatArray  # (frames, agents)
    turning_angle: FloatArray  # (frames, agents): in [0, π], between two moving steps
    nearest_distance: FloatArray  # (frames, agents)
    spread: FloatArray  # (frames,): the root mean square distance from the centroid
    polarisation: FloatArray  # (frames,): the norm of the mean heading of the moving agents


def compute_school_observables(
    positions: FloatArray,
    periods: FloatArray,
    min_step: float,
    min_moving_count: int = MIN_MOVING_COUNT,
) -> SchoolObservables:
    """Return the observables of `positions`, by the minimum image for finite `periods` (dims,).

    Spread and polarisation are defined in frames with at least `min_moving_count` moving agents.
    """
    positions = np.require(positions, float, ["C", "W"])  # one compiled signature serves all
    frame_count, agent_count, dims = positions.shape
    nearest_distances = compute_nearest_distances(positions, periods)
    nearest_distances[np.isinf(nearest_distances)] = np.nan
    observables = SchoolObservables(
        step_length=np.full((frame_count, agent_count), np.nan),
        turning_angle=np.full((frame_count, agent_count), np.nan),
        nearest_distance=nearest_distances,
        spread=np.full(frame_count, np.nan),
        polarisation=np.full(frame_count, np.nan),
    )
    padded_periods = pad_periods(periods)
    coordinates = np.empty((dims, agent_count))
    _fill_observables(
        positions, padded_periods, float(min_step), min_moving_count, coordinates, observables
    )
    return observables


@inlined
def _compute_step(
    positions: FloatArray, frame: int, agent: int, periods: tuple[float, float, float]
) -> tuple[float, float, float]:
    start = get_row(positions[frame - 1], agent)
    end = get_row(positions[frame], agent)
    return compute_vector_offset(start, end, periods)


@inlined
def _compute_spread(
    points: FloatArray, periods: tuple[float, float, float], coordinates: FloatArray
) -> float:
    present_count = gather_present(points, coordinates)
    squared_sum = 0.0
    for axis in range(len(coordinates)):
        centre = compute_mean_coordinate(coordinates[axis, :present_count], periods[axis])
        for i in range(present_count):
            offset = apply_minimum_image(coordinates[axis, i] - centre, periods[axis])
            squared_sum += offset * offset
    return math.sqrt(squared_sum / present_count)


@kernel
def _fill_observables(
    positions: FloatArray,
    periods: tuple[float, float, float],
    min_step: float,
    min_moving_count: int,
    coordinates: FloatArray,
    observables: SchoolObservables,
) -> None:
    """Fill all but the nearest distances. `coordinates` (dims, agents) is scratch space."""
    for frame in range(1, len(positions)):
        heading_sum = (0.0, 0.0, 0.0)
        moving_count = 0
        for i in range(positions.shape[1]):
            step = _compute_step(positions, frame, i, periods)
            step_length = norm(step)
            observables.step_length[frame, i] = step_length
            if not step_length > min_step:
                continue
            heading_sum = add_scaled(heading_sum, 1 / step_length, step)
            moving_count += 1
            if observables.step_length[frame - 1, i] > min_step:
                previous_step = _compute_step(positions, frame - 1, i, periods)
                angle = math.atan2(norm(cross(previous_step, step)), dot(previous_step, step))
                observables.turning_angle[frame, i] = angle
        if moving_count and moving_count >= min_moving_count:
            observables.polarisation[frame] = norm(heading_sum) / moving_count
            observables.spread[frame] = _compute_spread(positions[frame], periods, coordinates)

"""Sums of velocity and angular momentum over the agents of each frame, for the order parameters.

Positions and velocities are (frames, agents, dims). An agent with a NaN in either is skipped.
"""

import math
from typing import NamedTuple

import numpy as np

from .._utils.jit import inlined, kernel
from .._utils.validation import FloatArray
from .._utils.vectors import add_scaled, cross, get_row, norm
from .pairwise import gather_present
from .periodic import apply_minimum_image, compute_vector_offset


class VelocitySums(NamedTuple):
    """Each field is an array (frames,)."""

    agent_count: FloatArray
    net_speed: FloatArray  # |Σ v|
    total_speed: FloatArray  # Σ |v|
    moving_count: FloatArray  # the number of agents that are faster than a threshold


class MomentumSums(NamedTuple):
    """Each field is an array (frames,). r is a position relative to the centre of mass."""

    agent_count: FloatArray
    net_momentum: FloatArray  # |Σ r × v|
    absolute_momentum: FloatArray  # Σ |r × v|
    max_momentum: FloatArray  # Σ |r| |v|


def sum_velocities(positions: FloatArray, velocities: FloatArray, threshold: float) -> VelocitySums:
    sums = VelocitySums(*np.empty((len(VelocitySums._fields), len(positions))))
    fill_velocity_sums(positions, velocities, threshold, sums)
    return sums


def sum_angular_momenta(
    positions: FloatArray, velocities: FloatArray, periods: FloatArray
) -> MomentumSums:
    frame_count, agent_count, dims = positions.shape
    sums = MomentumSums(*np.empty((len(MomentumSums._fields), frame_count)))
    fill_momentum_sums(positions, velocities, periods, np.empty((dims, agent_count)), sums)
    return sums


def compute_centroids(positions: FloatArray, periods: FloatArray) -> FloatArray:
    """Return the centroid of each frame, (frames, dims), or NaN for a frame with no agents."""
    frame_count, agent_count, dims = positions.shape
    centroids = np.full((frame_count, dims), np.nan)
    positions = np.require(positions, float, ["C", "W"])  # one compiled signature serves all
    _fill_centroids(positions, periods, np.empty((dims, agent_count)), centroids)
    return centroids


@kernel
def fill_velocity_sums(
    positions: FloatArray, velocities: FloatArray, threshold: float, sums: VelocitySums
) -> None:
    for frame in range(len(positions)):
        agent_count = 0.0
        net_velocity = (0.0, 0.0, 0.0)
        total_speed = 0.0
        moving_count = 0.0
        for i in range(positions.shape[1]):
            velocity = get_row(velocities[frame], i)
            speed = norm(velocity)
            if not np.isnan(sum(get_row(positions[frame], i)) + speed):
                agent_count += 1
                net_velocity = add_scaled(net_velocity, 1.0, velocity)
                total_speed += speed
                moving_count += speed > threshold
        sums.agent_count[frame] = agent_count
        sums.net_speed[frame] = norm(net_velocity)
        sums.total_speed[frame] = total_speed
        sums.moving_count[frame] = moving_count


@inlined
def compute_mean_coordinate(coordinates: FloatArray, period: float) -> float:
    """Return the mean of the minimum images of `coordinates` around their circular mean."""
    origin = coordinates[0]
    if period < np.inf:
        cos_sum = 0.0
        sin_sum = 0.0
        for coordinate in coordinates:
            angle = coordinate * (2 * math.pi / period)
            cos_sum += math.cos(angle)
            sin_sum += math.sin(angle)
        origin = math.atan2(sin_sum, cos_sum) * period / (2 * math.pi)
    offset_sum = 0.0
    for coordinate in coordinates:
        offset_sum += apply_minimum_image(coordinate - origin, period)
    return origin + offset_sum / len(coordinates) if len(coordinates) > 1 else coordinates[0]


@kernel
def _fill_centroids(
    positions: FloatArray, periods: FloatArray, coordinates: FloatArray, centroids: FloatArray
) -> None:
    for frame in range(len(positions)):
        present_count = gather_present(positions[frame], coordinates)
        if present_count:
            for axis in range(len(periods)):
                present_coordinates = coordinates[axis, :present_count]
                centroids[frame, axis] = compute_mean_coordinate(present_coordinates, periods[axis])


@kernel
def fill_momentum_sums(
    positions: FloatArray,
    velocities: FloatArray,
    periods: FloatArray,
    coordinates: FloatArray,
    sums: MomentumSums,
) -> None:
    """Fill `sums`. `coordinates` (dims, agents) is scratch space."""
    is_3d = len(periods) == 3
    z_period = periods[2] if is_3d else np.inf
    for frame in range(len(positions)):
        agent_count = 0.0
        net_momentum = (0.0, 0.0, 0.0)
        absolute_momentum = 0.0
        max_momentum = 0.0
        present_count = gather_present(positions[frame], coordinates)
        if present_count:
            centre = (
                compute_mean_coordinate(coordinates[0, :present_count], periods[0]),
                compute_mean_coordinate(coordinates[1, :present_count], periods[1]),
                compute_mean_coordinate(coordinates[2, :present_count], z_period) if is_3d else 0.0,
            )
            for i in range(positions.shape[1]):
                position = get_row(positions[frame], i)
                velocity = get_row(velocities[frame], i)
                offset = compute_vector_offset(centre, position, (periods[0], periods[1], z_period))
                momentum_bound = norm(offset) * norm(velocity)
                if not np.isnan(momentum_bound):
                    momentum = cross(offset, velocity)
                    agent_count += 1
                    net_momentum = add_scaled(net_momentum, 1.0, momentum)
                    absolute_momentum += norm(momentum)
                    max_momentum += momentum_bound
        sums.agent_count[frame] = agent_count
        sums.net_momentum[frame] = norm(net_momentum)
        sums.absolute_momentum[frame] = absolute_momentum
        sums.max_momentum[frame] = max_momentum

"""Distances from one point to LANE_COUNT consecutive points, as a SIMD vector."""

import numpy as np

from .._utils.jit import inlined
from .._utils.simd import FLOAT64_LANES, SimdVector, broadcast_scalar, load_vector, round_lanes
from .._utils.validation import FloatArray

LANE_COUNT = FLOAT64_LANES


@inlined
def wrap_lanes(differences: SimdVector, period: float) -> SimdVector:
    """Do as `apply_minimum_image` in each lane."""
    if period == np.inf:
        return differences
    period_counts = round_lanes(differences * broadcast_scalar(1.0 / period))
    return differences - period_counts * broadcast_scalar(period)


@inlined
def compute_squared_distances(
    coordinates: FloatArray, periods: FloatArray | tuple[float, ...], i: int, start: int
) -> SimdVector:
    """Return the squared distances from point `i` to the LANE_COUNT points from `start`.

    `coordinates` is (dims, points), with LANE_COUNT columns of padding after the last point.
    """
    squared_distances = broadcast_scalar(0.0)
    for axis in range(len(periods)):
        origin = broadcast_scalar(coordinates[axis, np.uint64(i)])
        differences = origin - load_vector(coordinates, (axis, start))
        differences = wrap_lanes(differences, periods[axis])
        squared_distances = squared_distances + differences * differences
    return squared_distances

"""Geometry in a periodic box: the minimum image, wrapping and unwrapping.

A *box* lists the period of each axis, with ``inf`` for an open axis. ``None`` means that all axes
are open, and `get_periods` converts it to an array of ``inf`` for kernels.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import find_last_present, is_present
from .._utils.jit import inlined
from .._utils.validation import FloatArray, as_float_array
from .._utils.vectors import Vector

_MAX_FLOAT = sys.float_info.max


def as_box(box: ArrayLike | None, dims: int) -> FloatArray | None:
    """Return the period of each axis, (dims,), from a scalar or an array. None stays None."""
    if box is None:
        return None
    periods = as_float_array("box", box)
    if periods.shape not in ((), (dims,)):
        raise ValueError(
            f"box must be one side length or {dims} of them, one per coordinate, but its shape "
            f"is {periods.shape}. Use inf for a coordinate that does not wrap."
        )
    if not (periods > 0).all():
        raise ValueError(f"The sides of box must be positive, not {box}. Use None for no box.")
    return as_float_array("box", np.full(dims, periods))


def get_periods(box: FloatArray | None, dims: int) -> FloatArray:
    """Return the period of each axis in a new array, which is all ``inf`` if `box` is None."""
    return np.full(dims, np.inf) if box is None else np.array(box)


def pad_periods(periods: FloatArray) -> Vector:
    """Return the periods of three axes, for kernels that treat 2D as 3D."""
    x_period, y_period, z_period = (*periods.tolist(), np.inf)[:3]
    return x_period, y_period, z_period


@inlined
def apply_minimum_image(difference: float, period: float) -> float:
    """Return difference - period × round(difference / period), or `difference` on an open axis.

    Outside kernels, ``apply_minimum_image.py_func`` applies it to arrays.
    """
    finite_period = np.minimum(period, _MAX_FLOAT)  # inf × 0 would be NaN
    return difference - finite_period * np.rint(difference * (1.0 / period))


@inlined
def compute_vector_offset(start: Vector, end: Vector, periods: Vector) -> Vector:
    """Return the minimum image of ``end - start``."""
    return (
        apply_minimum_image(end[0] - start[0], periods[0]),
        apply_minimum_image(end[1] - start[1], periods[1]),
        apply_minimum_image(end[2] - start[2], periods[2]),
    )


@inlined
def compute_periodic_distance(a: float, b: float, period: float) -> float:
    """Return the minimum-image distance between two coordinates that lie in [0, period).

    For such coordinates it equals ``abs(apply_minimum_image(a - b, period))``, and needs no
    division or rounding. So the innermost loops of the neighbour searches use this form.
    """
    direct_distance = abs(a - b)
    wrapped_distance = period - direct_distance
    return direct_distance if direct_distance < wrapped_distance else wrapped_distance


@inlined
def wrap_coordinate(coordinate: float, period: float) -> float:
    """Return `coordinate` modulo `period`, in [0, period)."""
    if 0.0 <= coordinate < period:
        return coordinate
    return coordinate % period % period  # twice, since -1e-20 % 1 rounds to 1


def compute_displacement(start: ArrayLike, end: ArrayLike, box: FloatArray | None) -> FloatArray:
    """Return the minimum image of ``end - start``, (..., dims), given a box from `as_box`."""
    difference = np.subtract(end, start, dtype=float)
    if box is not None:
        for axis in np.flatnonzero(np.isfinite(box)):
            difference[..., axis] = apply_minimum_image.py_func(difference[..., axis], box[axis])
    return difference


def wrap_positions(points: FloatArray, periods: FloatArray) -> FloatArray:
    """Return a copy of `points` (..., dims), wrapped as by `wrap_coordinate` on periodic axes."""
    wrapped_points = np.array(points, order="C")
    for axis in np.flatnonzero(np.isfinite(periods)):
        wrapped_points[..., axis] = wrapped_points[..., axis] % periods[axis] % periods[axis]
    return wrapped_points


def unwrap_positions(positions: FloatArray, box: FloatArray | None) -> FloatArray:
    """Return tracks (frames, agents, dims) without jumps at the box's boundary, even in a gap."""
    if box is None:
        return positions
    last_present_frames = find_last_present(is_present(positions))[..., None]
    forward_filled = np.nan_to_num(np.take_along_axis(positions, last_present_frames, axis=0))
    displacements = compute_displacement(forward_filled[:-1], forward_filled[1:], box)
    corrections = displacements - np.diff(forward_filled, axis=0)  # multiples of the periods
    return positions + np.concatenate([np.zeros_like(positions[:1]), corrections.cumsum(axis=0)])


def compute_backward_velocities(
    positions: FloatArray, dt: float, box: FloatArray | None, lag: int = 1
) -> FloatArray:
    """Return backward differences over `lag` frames. The first `lag` frames are NaN."""
    velocities = np.full(positions.shape, np.nan)
    velocities[lag:] = compute_displacement(positions[:-lag], positions[lag:], box) / (lag * dt)
    return velocities


def build_kd_tree(points: FloatArray, periods: FloatArray) -> Any:
    """Return a SciPy ``KDTree`` of `points` that measures minimum-image distances."""
    from scipy.spatial import KDTree

    is_periodic = np.isfinite(periods)
    boxsize = np.where(is_periodic, periods, 0) if is_periodic.any() else None  # 0 is open in SciPy
    return KDTree(wrap_positions(points, periods), boxsize=boxsize, balanced_tree=False)

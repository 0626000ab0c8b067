"""Change the units, origin and axes of tracks."""

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import freeze_array
from .._utils.validation import as_coordinates, check_float
from ..trajectory import Trajectory, require_trajectory
from ._storage import get_cell_arrays, replace_cell_arrays

_FLIPPED_Y_AXES = {"up": "down", "down": "up", "": ""}


def rescale(
    traj: Trajectory,
    length: float = 1.0,
    length_unit: str | None = None,
    *,
    fps: float | None = None,
    origin: ArrayLike | None = None,
    flip_y: bool = False,
) -> Trajectory:
    """Change the units and axes.

    A position x becomes ``length * (x - origin)``, before any change of the sign of y.

    Parameters
    ----------
    traj : Trajectory
        The tracks.
    length : float
        Multiplies every length: the size of the old unit in the new one.
    length_unit : str, optional
        The new unit. If lengths change and none is given, the unit is unknown.
    fps : float, optional
        The true frames per second. Time is then in seconds.
    origin : array (dims,), optional
        The point, in the old coordinates, that becomes 0.
    flip_y : bool
        Change the sign of y, as from a video's downward axis to an upward one.

    Returns
    -------
    Trajectory
        With its positions, velocities, box and times converted.

    Examples
    --------
    A tank of 60 cm spans 2,400 pixels, at 25 frames per second.

    >>> pixels = sw.Trajectory([[[0, 0]], [[40, 0]]], length_unit="px")
    >>> traj = sw.tracks.rescale(pixels, 60 / 2400, "cm", fps=25)
    >>> traj
    <Trajectory: 1 agent in 2D, 2 frames, dt = 0.04 s, lengths in cm>
    >>> traj.velocities[0]  # cm/s
    array([[25.,  0.]])
    """
    require_trajectory(traj)
    axis_scales = np.full(traj.dims, check_float("length", length, exclusive_minimum=0))
    if flip_y:
        axis_scales[1] *= -1
    new_origin = as_coordinates("origin", np.zeros(traj.dims) if origin is None else origin)
    if new_origin.shape != (traj.dims,) or np.isnan(new_origin).any():
        raise ValueError(f"origin must be one point with {traj.dims} coordinates, not {origin!r}.")
    dt = traj.dt if fps is None else 1 / check_float("fps", fps, exclusive_minimum=0)
    if length_unit is None:
        length_unit = traj.length_unit if length == 1 else ""
    arrays = get_cell_arrays(traj)
    velocities = arrays.get("velocities")
    if velocities is not None:
        velocities = freeze_array(velocities * axis_scales * (traj.dt / dt))
    return replace_cell_arrays(
        traj,
        positions=freeze_array((arrays["positions"] - new_origin) * axis_scales),
        velocities=velocities,
        velocities_are_estimated=traj.velocities_are_estimated,
        velocity_fit=traj.velocity_fit,
        rule_cutoff=traj.rule_cutoff and traj.rule_cutoff * length,
        box=None if traj.box is None else traj.box * length,
        dt=dt,
        start_time=traj.start_time * (dt / traj.dt),
        time_unit=traj.time_unit if fps is None else "s",
        length_unit=length_unit,
        y_axis=_FLIPPED_Y_AXES[traj.y_axis] if flip_y else traj.y_axis,
    )

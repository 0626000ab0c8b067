"""Smooth and differentiate tracks with local polynomials."""

from .._spatial.periodic import unwrap_positions
from .._utils.arrays import freeze_array, is_present
from .._utils.local_polynomials import apply_savitzky_golay
from .._utils.validation import FloatArray, check_int
from ..trajectory import Trajectory, require_trajectory
from ._storage import filter_segments, replace_cell_arrays

#: The maximum window of a local fit, in frames. The size of its weight matrix is the square.
MAX_WINDOW = 1001


def smooth(traj: Trajectory, window: int = 5, degree: int = 2) -> Trajectory:
    """Replace each position by a polynomial fitted to the `window` frames centred on it.

    This is the Savitzky–Golay filter, applied separately to each gap-free segment of a track. Near
    an end of a segment the fit uses its first or last `window` frames, and a shorter segment is a
    single window.

    Parameters
    ----------
    traj : Trajectory
        The tracks.
    window : int
        An odd number of frames, from 3 to 1,001.
    degree : int
        The degree of the polynomial, less than `window`.

    Returns
    -------
    Trajectory
        With the same shape and gaps. It records the window in `smoothing_window`.

    Examples
    --------
    A spike is spread over its neighbouring frames.

    >>> traj = sw.Trajectory([[[x, 0]] for x in (1, 1, 1, 4, 1, 1, 1)])
    >>> sw.tracks.smooth(traj, window=3, degree=0).positions[:, 0, 0].round(2)
    array([1., 1., 2., 2., 2., 1., 1.])
    """
    require_trajectory(traj)
    _check_window(window, degree, min_degree=0)

    def smooth_positions(positions: FloatArray) -> FloatArray:
        unwrapped = unwrap_positions(positions, traj.box)
        present_mask = is_present(positions)
        fitted = apply_savitzky_golay(unwrapped, present_mask, window, degree, derivative=False)
        return positions + (fitted - unwrapped)

    smoothed = replace_cell_arrays(
        traj,
        positions=freeze_array(filter_segments(traj, smooth_positions)),
        smoothing_window=traj.smoothing_window + window - 1,
    )
    return differentiate(smoothed, *traj.velocity_fit) if traj.velocity_fit else smoothed


def differentiate(traj: Trajectory, window: int = 5, degree: int = 2) -> Trajectory:
    """Keep the positions, and take the velocities from the polynomials that :func:`smooth` fits.

    Later operations keep these velocities, and repeat the fit wherever they change the positions.

    Parameters
    ----------
    traj : Trajectory
        The tracks.
    window : int
        An odd number of frames, from 3 to 1,001.
    degree : int
        The degree of the polynomial, from 1 to ``window - 1``.

    Returns
    -------
    Trajectory
        With velocities in length / time, and (`window`, `degree`) in `velocity_fit`. An agent that
        is present in neither adjacent frame has the velocity NaN.

    Examples
    --------
    For x = t² the fit gives 2t, even at the ends, where plain differences are one-sided.

    >>> traj = sw.Trajectory([[[t**2, 0]] for t in range(1, 6)])
    >>> traj.velocities[:, 0, 0]
    array([3., 4., 6., 8., 9.])
    >>> sw.tracks.differentiate(traj).velocities[:, 0, 0].round(6)
    array([ 2.,  4.,  6.,  8., 10.])
    """
    require_trajectory(traj)
    _check_window(window, degree, min_degree=1)

    def compute_derivatives(positions: FloatArray) -> FloatArray:
        unwrapped = unwrap_positions(positions, traj.box)
        present_mask = is_present(positions)
        return apply_savitzky_golay(unwrapped, present_mask, window, degree, derivative=True)

    return replace_cell_arrays(
        traj,
        velocities=freeze_array(filter_segments(traj, compute_derivatives) / traj.dt),
        velocities_are_estimated=True,
        velocity_fit=(window, degree),
    )


def _check_window(window: int, degree: int, min_degree: int) -> None:
    if check_int("window", window, minimum=3) % 2 == 0 or window > MAX_WINDOW:
        raise ValueError(
            f"window must be an odd number of frames up to {MAX_WINDOW}, not {window}."
        )
    if check_int("degree", degree, minimum=min_degree) >= window:
        raise ValueError(f"degree must be less than the window, {window}, not {degree}.")

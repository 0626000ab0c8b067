"""The directional correlation of each pair of agents, and the delay at its maximum."""

import xarray as xr

from ..._utils.validation import FloatArray
from ...trajectory import Trajectory
from .._results import describe_variable, tag_result
from .pairs import PairCorrelations, correlate_pairs

PAIR_DIMS = "leader", "follower"


def compute_directional_correlation(
    traj: Trajectory,
    max_lag: int | None = None,
    *,
    min_overlap: int | None = None,
    max_tracks: int | None = None,
) -> xr.DataArray:
    r"""Return how well each agent's heading matches each other agent's later heading.

    This is the directional correlation of Nagy et al. (2010), of the unit headings :math:`u`:

    .. math:: C_{ij}(\tau) = \langle u_i(t) \cdot u_j(t + \tau) \rangle_t

    The mean is over the frames in which both headings exist. An agent at rest has none.

    Parameters
    ----------
    traj : Trajectory
    max_lag : int, optional
        In frames. By default 20, or a quarter of a shorter recording.
    min_overlap : int, optional
        A pair is NaN unless both have a heading in this many common frames. By default
        ``2 * max_lag + 1``, or all the frames of a shorter recording.
    max_tracks : int, optional
        If there are more identities, the result has only the longest tracks: at most this many,
        each with at least `min_overlap` headings. By default 500, or the largest number of agents
        in one frame if that is more. ``attrs["selection"]`` states what was used.

    Returns
    -------
    xarray.DataArray (leader, follower, lag)
        From -1 to 1, for lags from `-max_lag` to `max_lag` frames, labelled in time units.
        `plot.measure` draws one leader's curves, which its option `leader` selects by id.

    Examples
    --------
    Two agents circle, the second 3 frames behind the first.

    >>> angles = 0.1 * (np.arange(100)[:, None] - [0, 3])
    >>> traj = sw.Trajectory(np.stack([np.cos(angles), np.sin(angles)], axis=-1))
    >>> curves = sw.measure.compute_directional_correlation(traj, max_lag=5)
    >>> curves.sel(leader=0, follower=1, lag=[-3, 0, 3]).values.round(2)
    array([0.83, 0.96, 1.  ])
    """
    correlations = correlate_pairs(traj, max_lag, min_overlap, max_tracks)
    lag_coordinate = "lag", correlations.lags * traj.dt, describe_variable("lag", traj.time_unit)
    result = xr.DataArray(
        correlations.build_matrix(correlations.curves, correlations.curves[:, ::-1]),
        correlations.build_coordinates() | {"lag": lag_coordinate},
        (*PAIR_DIMS, "lag"),
        name="directional_correlation",
        attrs=describe_variable("directional correlation") | correlations.attrs,
    )
    return tag_result(result, "directional_correlation")


def compute_directional_delay(
    traj: Trajectory,
    max_lag: int | None = None,
    *,
    min_overlap: int | None = None,
    max_tracks: int | None = None,
) -> xr.DataArray:
    """Return the time by which each agent's turns follow each other agent's.

    The delay of Nagy et al. (2010) is the lag at which :func:`compute_directional_correlation` is
    greatest. Even unrelated agents have one: :func:`compute_leader_network` tests it.

    Parameters
    ----------
    traj : Trajectory
    max_lag : int, optional
        In frames. By default 20, or a quarter of a shorter recording. A delay of this many frames
        is at the end of the search, so the true one may be longer.
    min_overlap, max_tracks : int, optional
        As for :func:`compute_directional_correlation`. By default a pair needs ``2 * max_lag + 1``
        common frames, and a recording of many fragments is reduced to its 500 longest tracks.

    Returns
    -------
    xarray.DataArray (leader, follower)
        A whole number of frames, in time units. It is positive if the follower turns later, and
        antisymmetric. Of equal maxima the one nearest to 0 counts. It is NaN if two are equally
        near, or if the pair overlaps too little. `plot.measure` draws the matrix.

    Examples
    --------
    Two agents circle, the second 3 frames behind the first.

    >>> angles = 0.1 * (np.arange(100)[:, None] - [0, 3])
    >>> traj = sw.Trajectory(np.stack([np.cos(angles), np.sin(angles)], axis=-1), dt=0.5)
    >>> sw.measure.compute_directional_delay(traj, max_lag=20).values
    array([[ 0. ,  1.5],
           [-1.5,  0. ]])
    """
    correlations = correlate_pairs(traj, max_lag, min_overlap, max_tracks)
    peak_lags, _ = correlations.find_peaks()
    result = build_delay_matrix(traj, correlations, peak_lags)
    return tag_result(result.assign_attrs(correlations.attrs), "directional_delay")


def build_delay_matrix(
    traj: Trajectory, correlations: PairCorrelations, peak_lags: FloatArray
) -> xr.DataArray:
    delays = peak_lags * traj.dt
    return xr.DataArray(
        correlations.build_matrix(delays, 0 - delays),  # -delays would hold negative zeros
        correlations.build_coordinates(),
        PAIR_DIMS,
        name="directional_delay",
        attrs=describe_variable("delay", traj.time_unit),
    )

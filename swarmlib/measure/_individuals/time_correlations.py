"""Averages over time origins: mean squared displacement and velocity autocorrelation."""

import numpy as np
import pandas as pd
import xarray as xr

from ..._utils.arrays import compute_ratio, normalise_vectors
from ..._utils.validation import FloatArray, check_int
from ...trajectory import Trajectory, require_trajectory
from .._results import describe_variable, format_unit, tag_result
from .lag_sums import sum_dot_products, sum_squared_displacements

#: The default `max_lag` is this fraction of a typical track. Longer lags have few time origins.
DEFAULT_LAG_FRACTION = 0.25

#: The default `max_lag` is at least this many frames, if the typical track is that long.
MIN_DEFAULT_LAG = 10

#: By default an autocorrelation ends after this many correlation times. Beyond, it is mostly noise.
DEFAULT_CORRELATION_TIME_COUNT = 10


def compute_msd(traj: Trajectory, max_lag: int | None = None) -> xr.DataArray:
    """Compute the mean squared displacement, over all agents and time origins.

    MSD(τ) is the mean of ``|x(t + τ) - x(t)|²`` over every pair of sightings of one agent that are
    τ apart, also across a gap. It is freud's "window" mode (Ramasubramani et al. 2020). It equals
    v²τ² for straight motion at speed v, and 2dDτ for diffusion in d dimensions. In an arena it
    saturates. The group's own drift is not subtracted.

    In a periodic box, tracks are unwrapped by the minimum image. That is exact if an agent moves
    less than half a side between successive sightings.

    Parameters
    ----------
    traj : Trajectory
    max_lag : int, optional
        In frames. By default a quarter of the track length of the median sighting, and at least 10
        if that track allows it.

    Returns
    -------
    xarray.DataArray (lag,)
        For 0 to `max_lag` frames, with `lag` in time units. The coordinate `pair_count` is the
        number of pairs in each mean, which is NaN if there are none. Its figure has logarithmic
        axes, with lines of slope 1 and 2.

    Examples
    --------
    >>> positions = np.arange(5)[:, None, None] * [3, 4]  # 5 units of length in each frame
    >>> msd = sw.measure.compute_msd(sw.Trajectory(positions, dt=0.5), max_lag=3)
    >>> msd.values
    array([  0.,  25., 100., 225.])
    >>> msd.lag.values, msd.pair_count.values
    (array([0. , 0.5, 1. , 1.5]), array([5, 4, 3, 2]))
    """
    max_lag = _choose_max_lag(traj, max_lag, DEFAULT_LAG_FRACTION)
    sums, pair_counts = sum_squared_displacements(traj, max_lag)
    attrs = describe_variable("mean squared displacement", format_unit(traj, length=2))
    return _label_curve(traj, compute_ratio(sums, pair_counts), pair_counts, "msd", attrs)


def compute_velocity_autocorrelation(
    traj: Trajectory, max_lag: int | None = None, *, normalise: bool = True, headings: bool = False
) -> xr.DataArray:
    """Compute how long an agent's velocity stays correlated with its earlier value.

    C(τ) is the mean of ``v(t) · v(t + τ)`` over every pair of sightings of one agent that are τ
    apart. No mean velocity is subtracted, so straight motion gives a constant. Velocities that are
    estimated by central differences share positions up to a lag of 2 frames, so tracking noise
    raises C at lag 0 and lowers it at lag 2.

    Parameters
    ----------
    traj : Trajectory
    max_lag : int, optional
        In frames. By default 10 correlation times, but at most the track length of the median
        sighting.
    normalise : bool
        Whether to divide by C(0). The ratio can exceed 1 if the longer tracks are the faster ones.
    headings : bool
        Whether to use unit vectors, which gives the mean cosine of the change in direction.
        Sightings with zero speed are then omitted.

    Returns
    -------
    xarray.DataArray (lag,)
        With the coordinates of :func:`compute_msd`. ``attrs["correlation_time"]`` is the first
        time at which C falls to C(0) / e, by linear interpolation, or NaN if it does not.

    Examples
    --------
    An agent that circles once in 8 frames has reversed after 4.

    >>> angles = np.arange(40)[:, None] * np.pi / 4
    >>> positions = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    >>> circling = sw.Trajectory(positions)[1:-1]
    >>> sw.measure.compute_velocity_autocorrelation(circling, max_lag=4).values[[0, 1, 4]].round(3)
    array([ 1.   ,  0.707, -1.   ])
    """
    is_default_range = max_lag is None
    max_lag = _choose_max_lag(traj, max_lag, track_fraction=1)
    vectors = traj.sightings.velocities
    if headings:
        vectors = normalise_vectors(vectors, fill_value=np.nan)
    sums, pair_counts = sum_dot_products(traj.sightings, vectors, max_lag)
    means = compute_ratio(sums, pair_counts)
    ratios = compute_ratio(means, means[0])
    unit = "" if normalise or headings else format_unit(traj, length=2, time=-2)
    attrs = describe_variable(f"{'heading' if headings else 'velocity'} autocorrelation", unit)
    decay_lag = _find_decay_lag(ratios)
    if is_default_range and np.isfinite(decay_lag):
        max_lag = round(DEFAULT_CORRELATION_TIME_COUNT * decay_lag)
    lags = slice(max_lag + 1)
    values = ratios if normalise else means
    result = _label_curve(traj, values[lags], pair_counts[lags], "velocity_autocorrelation", attrs)
    result.attrs["correlation_time"] = decay_lag * traj.dt
    return result


def _choose_max_lag(traj: Trajectory, max_lag: int | None, track_fraction: float) -> int:
    """Validate both arguments, and return `max_lag` or else `track_fraction` of a typical track."""
    require_trajectory(traj)
    if max_lag is not None:
        return check_int("max_lag, a number of frames,", max_lag, minimum=0)
    if traj.is_sparse:
        track_lengths = np.diff(traj.sightings.agent_offsets)
    else:
        track_lengths = traj.present.sum(axis=0)
    if not track_lengths.any():
        return 0
    median_length = int(
        np.quantile(track_lengths, 0.5, weights=track_lengths, method="inverted_cdf")
    )
    default_lag = max(int(track_fraction * median_length), MIN_DEFAULT_LAG)
    return min(default_lag, max(median_length - 1, 1))


def _find_decay_lag(ratios: FloatArray) -> float:
    """Return the lag, in frames, at which `ratios` first falls to 1/e, or NaN."""
    threshold = np.exp(-1.0)
    lags = np.flatnonzero(np.isfinite(ratios))
    below_mask = ratios[lags] <= threshold
    if not below_mask.any():
        return np.nan
    index = below_mask.argmax()
    bracket = lags[[index, index - 1]]
    return float(np.interp(threshold, ratios[bracket], bracket))


def _label_curve(
    traj: Trajectory, values: FloatArray, pair_counts: FloatArray, kind: str, attrs: dict[str, str]
) -> xr.DataArray:
    # With fastpath, xarray skips its validation, which takes longer than a small group's MSD.
    index = xr.indexes.PandasIndex(pd.Index(traj.dt * np.arange(len(values))), "lag")
    coords = index.create_variables()
    coords["lag"].attrs = describe_variable("lag", traj.time_unit)
    coords["pair_count"] = xr.Variable("lag", pair_counts.astype(np.int64), fastpath=True)
    variable = xr.Variable("lag", values, attrs | {"max_lag": len(values) - 1}, fastpath=True)
    result = xr.DataArray(variable, coords, name=kind, indexes={"lag": index}, fastpath=True)
    return tag_result(result, kind)

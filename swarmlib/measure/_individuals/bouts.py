"""Bursts and rests: the bouts of intermittent locomotion, and their durations."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._spatial.sightings import IndexArray
from ..._utils.arrays import compute_norms
from ..._utils.validation import FloatArray, check_float
from ...trajectory import Trajectory, require_trajectory
from .._results import describe_variable, format_unit, tag_result
from .steps import find_steps

#: For the default threshold, speeds are clipped at this quantile of the positive ones, so that
#: jumps of the tracker do not form the fast class.
SPEED_CLIP_QUANTILE = 0.99

#: The default threshold, as a fraction of the mean speed of the fast class.
THRESHOLD_FRACTION = 0.5

#: A speed within this relative distance of a threshold equals it, in any units.
THRESHOLD_TOLERANCE = 1e-9


def find_bursts(
    traj: Trajectory, threshold: float | None = None, *, hysteresis: float = 0.0
) -> xr.Dataset:
    """Divide each track into bursts and rests, and estimate the distributions of their durations.

    These are the moves and pauses of intermittent locomotion (Kramer and McLaughlin 2001). A bout
    is a maximal run of steps, each from one frame to the next, that are all faster than `threshold`
    (a burst) or all not (a rest). Check the threshold against :func:`compute_speed_distribution`:
    with only one mode, bouts are merely the faster and the slower parts of a track.

    A bout that touches an end of its track, or a gap, is censored: its duration is a lower bound.
    Omitting those would favour short bouts. So the distributions are estimated by the method of
    Kaplan and Meier (1958), from all bouts whose start was observed. It assumes that the loss of a
    track is independent of how long the bout would have lasted.

    Parameters
    ----------
    traj : Trajectory
    threshold : float, optional
        A speed. By default the speeds are divided into a slow and a fast class with the least
        variance within them (Otsu 1979), and it is half the mean of the fast class. So agents of
        constant speed never rest. Pass one value to compare recordings.
    hysteresis : float
        From 0 to less than 1. A burst starts above ``threshold * (1 + hysteresis)``, and ends at
        ``threshold * (1 - hysteresis)``. Increase it if noise divides bouts.

    Returns
    -------
    xarray.Dataset (bout,)
        A table, in order of agent and time, with ``to_dataframe()``. Its columns are `individual`,
        `state` ("burst" or "rest"), `start_time`, `duration`, `path_length`, `peak_speed`,
        `start_censored`, `end_censored`, `censored` (either) and `survival`. That is the estimated
        probability that a bout of this state lasts longer than this `duration`, and the figure
        shows it. `attrs` has the `threshold`, the `burst_fraction` of all steps, and the estimated
        `median_burst_duration` and `median_rest_duration`. What cannot be estimated is NaN.

    Examples
    --------
    >>> x = np.cumsum([0, 0, 0, 4, 4, 4, 0, 0, 4])
    >>> bouts = sw.measure.find_bursts(sw.Trajectory(x[:, None, None] * [1, 0]))
    >>> bouts[["state", "duration", "censored"]].to_dataframe().to_numpy().tolist()
    [['rest', 2.0, True], ['burst', 3.0, False], ['rest', 2.0, False], ['burst', 1.0, True]]
    >>> bouts.attrs["threshold"]
    2.0
    """
    require_trajectory(traj)
    if check_float("hysteresis", hysteresis, minimum=0) >= 1:
        raise ValueError(f"hysteresis must be a fraction less than 1, not {hysteresis}.")
    if threshold is not None:
        threshold = check_float("threshold", threshold, minimum=0)
    start_rows, speeds, segment_start_mask = _compute_step_speeds(traj)
    if threshold is None:
        threshold = _choose_threshold(speeds)
    burst_mask = _classify_steps(speeds, segment_start_mask, threshold, hysteresis)

    bout_start_mask = segment_start_mask | (burst_mask != np.roll(burst_mask, 1))
    first_steps = np.flatnonzero(bout_start_mask)
    first_rows = start_rows[first_steps]
    step_counts = np.diff(first_steps, append=len(speeds))
    is_burst = burst_mask[first_steps]
    start_censored = segment_start_mask[first_steps]
    end_censored = np.roll(start_censored, -1)

    attrs = {
        "threshold": threshold,
        "hysteresis": float(hysteresis),
        "burst_fraction": float(burst_mask.mean()) if len(speeds) else np.nan,
    }
    survival = np.empty(len(first_steps))
    for state, state_mask in ("burst", is_burst), ("rest", ~is_burst):
        sample_mask = state_mask & ~start_censored
        curve = _estimate_survival(
            step_counts[sample_mask], end_censored[sample_mask], step_counts.max(initial=0)
        )
        survival[state_mask] = curve[step_counts[state_mask]]
        median_mask = curve <= 0.5 + THRESHOLD_TOLERANCE
        median_step_count = median_mask.argmax() if median_mask.any() else np.nan
        attrs[f"median_{state}_duration"] = float(median_step_count * traj.dt)

    table = traj.sightings
    path_lengths = np.add.reduceat(speeds, first_steps) * traj.dt
    columns = {
        "individual": (np.asarray(traj.ids)[table.agent_indices[first_rows]], ""),
        "state": (np.where(is_burst, "burst", "rest"), ""),
        "start_time": (traj.times[table.frame_indices[first_rows]], traj.time_unit),
        "duration": (step_counts * traj.dt, traj.time_unit),
        "path_length": (path_lengths, traj.length_unit),
        "peak_speed": (np.maximum.reduceat(speeds, first_steps), format_unit(traj, 1, -1)),
        "start_censored": (start_censored, ""),
        "end_censored": (end_censored, ""),
        "censored": (start_censored | end_censored, ""),
        "survival": (survival, ""),
    }
    variables = {
        name: ("bout", values, describe_variable(name.replace("_", " "), unit))
        for name, (values, unit) in columns.items()
    }
    return tag_result(xr.Dataset(variables, attrs=attrs), "bursts")


def _compute_step_speeds(traj: Trajectory) -> tuple[IndexArray, FloatArray, NDArray[np.bool_]]:
    """Return each step's first row, its speed, and whether it has no preceding step."""
    # Central differences would blur each change of state over two frames.
    steps = find_steps(traj)
    segment_start_mask = steps.start_rows != np.roll(steps.end_rows, 1)
    return steps.start_rows, compute_norms(steps.displacements) / traj.dt, segment_start_mask


def _choose_threshold(speeds: FloatArray) -> float:
    """Return THRESHOLD_FRACTION of the mean of the fast class of Otsu's partition."""
    if len(speeds) < 2 or not speeds.any():
        return THRESHOLD_FRACTION * float(speeds.sum())
    max_speed = np.quantile(speeds[speeds > 0], SPEED_CLIP_QUANTILE)
    sorted_speeds = np.sort(speeds).clip(max=max_speed)
    slow_counts = np.arange(1.0, len(speeds))
    centred_sums = np.cumsum(sorted_speeds - sorted_speeds.mean())[:-1]
    between_variances = centred_sums**2 / (slow_counts * (len(speeds) - slow_counts))
    # The first of any tied maxima, so that rounding does not select one.
    best_mask = between_variances >= between_variances.max() * (1 - THRESHOLD_TOLERANCE)
    return THRESHOLD_FRACTION * float(sorted_speeds[best_mask.argmax() + 1 :].mean())


def _classify_steps(
    speeds: FloatArray, segment_start_mask: NDArray[np.bool_], threshold: float, hysteresis: float
) -> NDArray[np.bool_]:
    """Return whether each step is in a burst. Within the hysteresis band, the state persists."""
    threshold *= 1 + THRESHOLD_TOLERANCE
    decisive_mask = segment_start_mask | (abs(speeds - threshold) >= hysteresis * threshold)
    last_decisive_steps = np.maximum.accumulate(np.arange(len(speeds)) * decisive_mask)
    return (speeds > threshold)[last_decisive_steps]


def _estimate_survival(
    step_counts: IndexArray, end_censored: NDArray[np.bool_], max_step_count: int
) -> FloatArray:
    """Return the Kaplan-Meier estimate of P(steps > k), for k from 0 to `max_step_count`."""
    end_counts = np.bincount(step_counts[~end_censored], minlength=max_step_count + 1)
    # Whether a bout ends after k steps is observed only in step k + 1. So a bout that is censored
    # after k steps is at risk up to k - 1.
    exit_counts = np.bincount(step_counts - end_censored, minlength=max_step_count + 1)
    risk_counts = exit_counts[::-1].cumsum()[::-1]
    survival = np.cumprod(1 - end_counts / np.maximum(risk_counts, 1))
    return np.where((risk_counts > 0) | (survival == 0), survival, np.nan)

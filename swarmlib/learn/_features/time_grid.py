"""The frames at which videos of unequal length or frame rate are sampled for their features."""

import math
import warnings
from typing import NamedTuple

import numpy as np

from ..._utils.jit import PACKAGE_ROOT
from ..._utils.validation import check_float, get_common_step
from ...trajectory import Trajectory, replace_sightings

#: In frames. It absorbs the rounding error in ratios such as 0.3 / 0.1, which should be integers.
FRAME_TOLERANCE = 1e-6


class TimeGrid(NamedTuple):
    """Evenly spaced times from the start of a video."""

    dt: float
    frame_count: int
    time_unit: str
    #: Whether the training runs were cut or resampled. A finite difference is noisier at the end of
    #: a video and at a high frame rate, so velocities are then estimated again from the samples.
    reestimates_velocities: bool

    def check_run(self, run: Trajectory, name: str) -> None:
        """Warn if `run` lacks frames of the grid. Messages call it `name`."""
        _check_time_unit(run, name, self.dt, self.time_unit)
        frame_count = _count_frames(run, self.dt)
        if not frame_count:
            raise ValueError(f"{name} has no frames.")
        if _get_stride(run, self.dt) < 1:
            _warn(
                f"{name} has dt = {run.dt:g}, but the features have dt_ = {self.dt:g}, so its "
                "positions are interpolated. To avoid that, include such a video in fit."
            )
        if frame_count < self.frame_count:
            _warn(
                f"{name} covers {frame_count} of the {self.frame_count} frames of the features, so "
                "they are extended by reflection in time. To avoid that, fit with "
                f"duration={(frame_count - 1) * self.dt:.12g}."
            )

    def sample_run(self, run: Trajectory) -> Trajectory:
        """Return `run` at the times of the grid, up to its own end."""
        stride = _get_stride(run, self.dt)
        frame_count = min(_count_frames(run, self.dt), self.frame_count)
        if not stride.is_integer():
            samples = _interpolate_frames(run, stride, frame_count)
        elif stride > 1 or frame_count < run.n_frames:
            samples = run[: (frame_count - 1) * int(stride) + 1 : int(stride)]
        else:
            samples = run
        has_finite_differences = run.velocities_are_estimated and run.velocity_fit is None
        if has_finite_differences and (self.reestimates_velocities or stride != 1):
            return samples.replace(velocities=None)
        return samples


def fit_time_grid(runs: list[Trajectory], duration: float | None, time_unit: str) -> TimeGrid:
    """Return the longest grid within `duration` that all `runs` cover, at their largest `dt`."""
    time_steps = [run.dt for run in runs]
    dt = get_common_step(*time_steps) or max(time_steps)
    reference_dt = next(run.dt for run in runs if bool(run.time_unit) == bool(time_unit))
    for index, run in enumerate(runs):
        _check_time_unit(run, f"X[{index}]", reference_dt, time_unit)
    frame_counts = [_count_frames(run, dt) for run in runs]
    shortest_index = int(np.argmin(frame_counts))
    frame_count = frame_counts[shortest_index]
    if not frame_count:
        raise ValueError(f"X[{shortest_index}] has no frames.")
    if duration is not None:
        max_duration = (frame_count - 1) * dt
        duration = check_float("duration", duration, minimum=0)
        frame_count = math.floor(duration / dt + FRAME_TOLERANCE) + 1
        if frame_count > frame_counts[shortest_index]:
            raise ValueError(
                f"duration={duration:g} is longer than X[{shortest_index}], which lasts "
                f"{max_duration:.12g}. Lower duration, or omit that trajectory."
            )
    is_unchanged = all(run.n_frames == frame_count and _get_stride(run, dt) == 1 for run in runs)
    return TimeGrid(dt, frame_count, time_unit, reestimates_velocities=not is_unchanged)


def _check_time_unit(run: Trajectory, name: str, dt: float, time_unit: str) -> None:
    """Raise ValueError if `run` has another `dt`, and only one of the two has a known unit."""
    if bool(run.time_unit) != bool(time_unit) and not get_common_step(run.dt, dt):
        raise ValueError(
            f"{name} has dt = {run.dt:g} with time_unit={run.time_unit!r}, and cannot be resampled "
            f"to dt = {dt:g} with time_unit={time_unit!r}. Give every video its frame rate, as in "
            "sw.load(path, fps=25)."
        )


def _get_stride(run: Trajectory, dt: float) -> float:
    """Return `dt` in frames of `run`, as a whole number if it is one except for rounding."""
    stride = dt / run.dt
    return float(round(stride)) if get_common_step(stride, round(stride)) else stride


def _count_frames(run: Trajectory, dt: float) -> int:
    """Return how many of the times 0, `dt`, 2 `dt`, ... are within `run`."""
    return max(math.floor((run.n_frames - 1) / _get_stride(run, dt) + FRAME_TOLERANCE) + 1, 0)


def _interpolate_frames(run: Trajectory, stride: float, frame_count: int) -> Trajectory:
    """Return `frame_count` frames that are a fractional `stride` apart.

    Each is the nearest frame, advanced along its central differences. Unlike linear interpolation,
    that loses no agent at the end of a track, and does not average the tracking noise away.
    """
    table = run.sightings
    fractional_frames = stride * np.arange(frame_count)
    nearest_frames = np.rint(fractional_frames).astype(np.intp)
    row_counts = np.diff(table.frame_offsets)[nearest_frames]
    frame_indices = np.repeat(np.arange(frame_count), row_counts)
    row_shifts = table.frame_offsets[nearest_frames] - (row_counts.cumsum() - row_counts)
    rows = np.arange(len(frame_indices)) + row_shifts[frame_indices]
    time_offsets = (fractional_frames - nearest_frames)[frame_indices, None] * run.dt
    slopes = np.nan_to_num(run.replace(velocities=None).sightings.velocities[rows])
    return replace_sightings(
        run,
        rows,
        frame_indices=frame_indices,
        positions=table.positions[rows] + time_offsets * slopes,
        velocities=table.velocities[rows],
        n_frames=frame_count,
        dt=stride * run.dt,
    )


def _warn(message: str) -> None:
    warnings.warn(message, skip_file_prefixes=(str(PACKAGE_ROOT),))

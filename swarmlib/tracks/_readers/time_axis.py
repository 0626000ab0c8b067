"""Convert a table's frame numbers or times to evenly spaced frames."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._utils.sorting import argsort_indices
from ..._utils.units import SECONDS_PER_UNIT
from ..._utils.validation import FloatArray
from .codes import factorize_bits, map_codes
from .columns import normalise_name, split_brackets, split_unit
from .numerals import FLOAT_INTEGER_LIMIT, parse_numbers
from .timestamps import DAY, HOUR, convert_to_seconds, is_timestamp_column, parse_timestamps

#: Statistics of a larger table are estimated from about this many rows, to bound their cost.
SAMPLE_ROW_COUNT = 200_000

_UNIX_TIME_RANGE = (1e9, 2.2e9)  # 2001 to 2039, in seconds
_UNIX_TIME_FACTORS = (1, 1e-3, 1e-6, 1e-9)  # from s, ms, µs and ns to seconds
_SERIAL_DATE_RANGES = ((29_221, 58_440), (723_181, 752_400))  # 1980 to 2060: Excel's, MATLAB's
#: The intervals, in seconds, that a logger or time-lapse camera is set to.
_LOGGING_INTERVALS = np.concatenate(
    [
        [1, 2, 5, 10, 15, 20, 30],
        60 * np.array([1, 2, 3, 4, 5, 6, 10, 15, 20, 30, 45, 90]),
        HOUR * np.array([1, 2, 3, 4, 6, 8, 12, 24]),
    ]
)
#: Relative. It allows for the rounding of stored times.
_LOGGING_INTERVAL_TOLERANCE = 0.01
#: In seconds. A longer step is plausible only if it is one of `_LOGGING_INTERVALS`.
_MAX_ARBITRARY_STEP = 30
#: In seconds. A shorter step implies a rate that no camera has, such as 1,440 frames/s.
_MIN_CAMERA_STEP = 1e-3
#: In seconds. Serial dates with a shorter step are days, even if it is no logging interval.
_MAX_ARBITRARY_SERIAL_STEP = 2

#: With fewer distinct frame numbers, a common divisor may be a coincidence.
_MIN_FRAMES_FOR_STRIDE = 10
#: The range of the residuals, in steps, above which the nearest frame is unreliable.
_MAX_RESIDUAL_STEPS = 0.75
#: Uneven times with no unit are not seconds if `fps` would then put this many frames in a step.
_MAX_FRAMES_PER_STEP = 100
#: With frame numbers, the residuals may span this fraction of the duration, or one step.
_MAX_DRIFT_FRACTION = 0.01
#: Times wrap at midnight if they span a day to within this many steps: one, plus rounding.
_MAX_MIDNIGHT_GAP_STEPS = 1.5
#: With fewer steps in a day, a wrap at midnight cannot be distinguished from a gap.
_MIN_STEPS_PER_DAY = 24
#: A low quantile of the increments is a single step, even if most increments span gaps.
_SINGLE_STEP_QUANTILE = 0.25
#: Increments in this range, relative to that quantile, are single steps with rounding errors.
_SINGLE_STEP_RANGE = (0.5, 1.6)
#: A step is rounded to at most this many digits, and a rate such as 29.97 to one more.
_MAX_ROUNDED_DIGITS = 4
#: A rounded step may widen the range of the residuals by this factor.
_ROUNDED_RESIDUAL_FACTOR = 1.5
#: The relative error of times that were stored as float32.
_FLOAT32_TOLERANCE = 2e-7


class TimeAxis(NamedTuple):
    """The frame of each row of a table, and the time of each frame."""

    frame_indices: np.ndarray  #: of each row, from 0
    start_time: float
    dt: float
    time_unit: str
    first_frame_number: int | None = None  #: the table's number for frame 0, if it has numbers
    stride: int = 1  #: the increment of the table's frame number per frame

    @property
    def trajectory_attributes(self) -> dict[str, Any]:
        return {"dt": self.dt, "start_time": self.start_time, "time_unit": self.time_unit}

    def describe_frame(self, frame_index: int) -> str:
        """Return the table's own frame number or time, for an error message."""
        if self.first_frame_number is None:
            return f"the time {self.start_time + frame_index * self.dt:g}"
        return f"frame {self.first_frame_number + frame_index * self.stride}"


def read_times(
    column: pd.Series, agent_indices: np.ndarray | None = None
) -> tuple[FloatArray, str | None]:
    """Return a column of times as numbers, and its unit: "" if unknown, or None if unstated.

    Times of day continue across midnight if `agent_indices` gives each row's agent.
    """
    column = parse_timestamps(column)
    if column.dtype.kind in "mM":
        return convert_to_seconds(column, agent_indices), "s"
    name = str(column.name)
    _, unit = split_unit(name)
    if unit in SECONDS_PER_UNIT or unit == "frame":
        return parse_numbers(column), unit
    _, annotation = split_brackets(name.lower())
    is_stated = unit or annotation not in ("", "utc", "gmt", "unix", "epoch")
    return parse_numbers(column), "" if is_stated else None


def build_axis_from_frames(
    column: pd.Series, times: pd.Series | None, fps: float | None, time_unit: str | None = None
) -> TimeAxis:
    """Use the frame numbers in `column`. The rate is `fps`, or fitted to `times`, or unknown.

    `time_unit` is the unit of `times`, if the source gives it outside the header.
    """
    frame_numbers = _read_frame_numbers(column)
    first_number = int(frame_numbers.min())
    frame_offsets = frame_numbers - first_number if first_number else frame_numbers
    timing = None
    if fps:
        timing = first_number / fps, 1 / fps, "s"
    elif times is not None:
        sample = slice(None, None, len(frame_offsets) // SAMPLE_ROW_COUNT + 1)
        timing = _fit_timing(frame_offsets[sample], times.iloc[sample], first_number, time_unit)
    start_time, dt, unit = timing or (float(first_number), 1.0, "frame")
    stride = _find_stride(frame_offsets)
    frame_indices = frame_offsets // stride if stride > 1 else frame_offsets
    return TimeAxis(frame_indices, start_time, dt * stride, unit, first_number, stride)


def _read_frame_numbers(column: pd.Series) -> np.ndarray:
    if column.dtype == np.int64:
        numbers = column.to_numpy()
        if numbers.min() > -FLOAT_INTEGER_LIMIT and numbers.max() < FLOAT_INTEGER_LIMIT:
            return numbers
    values = parse_numbers(column)
    invalid_mask = ~(abs(values) < FLOAT_INTEGER_LIMIT) | (values != np.rint(values))
    if invalid_mask.any():
        advice = "Correct that row."
        if np.isfinite(values).all():
            advice += " If the values are times, pass that column as time=, and omit frame=."
        raise ValueError(
            f"every row needs an integer frame number, and the column {column.name} contains "
            f"{values[invalid_mask][0]:g}. {advice}"
        )
    return values.astype(np.int64)


def _find_stride(frame_offsets: np.ndarray) -> int:
    """Every fifth frame of a video is a recording at a lower rate, not one with 80 % gaps."""
    if (frame_offsets[:SAMPLE_ROW_COUNT] == 1).any():
        return 1
    distinct_offsets = pd.unique(frame_offsets)
    if len(distinct_offsets) < _MIN_FRAMES_FOR_STRIDE:
        return 1
    return int(np.gcd.reduce(distinct_offsets))


def _fit_timing(
    frame_offsets: np.ndarray, column: pd.Series, first_number: int, time_unit: str | None
) -> tuple[float, float, str] | None:
    """Return the start time, step and unit, or None if the times in `column` do not give them."""
    name = str(column.name)
    agent_indices = None
    if is_timestamp_column(column):  # in the order of the frames, midnight is unambiguous
        order = np.argsort(frame_offsets, kind="stable")
        order = order[column.notna().to_numpy()[order]]
        frame_offsets = frame_offsets[order]
        column = column.iloc[order]
        agent_indices = np.zeros(len(order), int)
    try:
        if agent_indices is None and column.dtype.kind == "O":  # the valid cells give the rate
            column = pd.Series(parse_numbers(column, is_strict=False), name=name)
        times, unit = read_times(column, agent_indices)
        valid_mask = np.isfinite(times)
        frame_offsets = frame_offsets[valid_mask]
        times = times[valid_mask]
        if not len(frame_offsets) or not np.ptp(frame_offsets):
            return None
        unit = time_unit if unit is None else unit
        factor = 1.0
        if unit is None:
            factor, unit = _infer_unit(name, times, np.ptp(times) / np.ptp(frame_offsets))
    except ValueError:  # the frame numbers suffice without a rate
        return None
    # If TrackMate was given no rate, it copies the frame into T and labels it as seconds.
    is_frame_number = (times == frame_offsets + first_number).all()
    if is_frame_number and (not unit or normalise_name(name) == "positiont"):
        return None
    dt, residual_range = _fit_step(frame_offsets, (times - times.min()) * factor)
    if not residual_range < dt * max(1, _MAX_DRIFT_FRACTION * np.ptp(frame_offsets)):
        return None
    if factor == DAY:  # dates count from the first
        return 0.0, dt, unit
    return times[frame_offsets.argmin()] * factor - dt * frame_offsets.min(), dt, unit


def build_axis_from_times(
    column: pd.Series, agent_indices: np.ndarray, fps: float | None, time_unit: str | None = None
) -> TimeAxis:
    """Assign each time to its nearest frame. Times may be rounded, or offset between agents."""
    times, unit = read_times(column, agent_indices)
    unit = time_unit if unit is None else unit
    is_unit_stated = unit is not None
    codes, times_by_code = factorize_bits(times)
    distinct_times, ranks_by_code = np.unique(times_by_code, return_inverse=True)
    if not np.isfinite(distinct_times).all():
        raise ValueError(
            f"every row needs a time, and the column {column.name} has missing values."
        )
    has_steps = len(distinct_times) > 1
    step = _estimate_step(times, agent_indices, distinct_times) if has_steps else np.nan
    if unit != "" and (day_length := _find_day_length(distinct_times, step, unit or "s")):
        unwrapped_times = np.where(times < day_length / 2, times + day_length, times)
        column = pd.Series(unwrapped_times, name=column.name)
        return build_axis_from_times(column, agent_indices, fps, unit)

    factor = 1.0
    if unit is None:
        try:
            factor, unit = _infer_unit(str(column.name), distinct_times, step)
        except ValueError:
            if not fps:
                raise
            unit = ""
    start_time = 0.0 if factor == DAY else distinct_times[0] * factor  # dates count from the first
    if not has_steps:
        return TimeAxis(ranks_by_code[codes], start_time, 1.0, unit)

    elapsed_times = (distinct_times - distinct_times[0]) * factor
    step_counts = np.cumsum(np.rint(np.diff(distinct_times, prepend=distinct_times[0]) / step))
    dt, residual_range = _fit_step(step_counts, elapsed_times)
    if residual_range > _MAX_RESIDUAL_STEPS * dt:
        if fps and not is_unit_stated and step * fps < _MAX_FRAMES_PER_STEP:
            unit = unit or "s"
        if not fps or unit not in SECONDS_PER_UNIT:
            raise _build_uneven_times_error(str(column.name), step * factor, unit, fps)
        dt = 1 / (SECONDS_PER_UNIT[unit] * fps)
        step_counts = np.rint(elapsed_times / dt)
    frames_by_code = np.fmin(step_counts, FLOAT_INTEGER_LIMIT).astype(np.int64)[ranks_by_code]
    frame_indices = map_codes(codes, frames_by_code)
    if fps:
        return TimeAxis(frame_indices, start_time / dt / fps, 1 / fps, "s")
    return TimeAxis(frame_indices, start_time, dt, unit or ("frame" if dt == 1 else ""))


def _build_uneven_times_error(name: str, step: float, unit: str, fps: float | None) -> ValueError:
    """`step` is the typical time between one agent's rows, in `unit`."""
    actions = []
    if unit not in SECONDS_PER_UNIT:
        base_name = split_brackets(name)[0]
        actions.append(f"give their unit in the header, as in '{base_name} (s)' or 'time (ms)'")
    if not fps:
        rate = 1 / (step * SECONDS_PER_UNIT.get(unit, np.nan))
        actions.append("pass fps=" + (f" (the typical rate is {rate:.3g})" if rate > 0 else ""))
    return ValueError(
        f"the times in the column {name} are not evenly spaced. To assign each to its nearest "
        f"frame, {', and '.join(actions)}. Add duplicates='mean' if an agent can then have several "
        "rows in a frame. If another column has frame numbers, pass it as frame= instead."
    )


def _find_day_length(distinct_times: FloatArray, step: float, unit: str) -> float | None:
    """Return one day in `unit` if the sorted times count from midnight and wrap at the next."""
    day_length = DAY / SECONDS_PER_UNIT.get(unit, np.nan)
    is_within_day = distinct_times[0] >= 0 and distinct_times[-1] <= day_length
    spans_day = 0 < day_length - np.ptp(distinct_times) < _MAX_MIDNIGHT_GAP_STEPS * step
    if not (is_within_day and spans_day) or _MIN_STEPS_PER_DAY * step > day_length:
        return None
    noon_index = np.searchsorted(distinct_times, day_length / 2)
    noon_gap = distinct_times[noon_index] - distinct_times[noon_index - 1]
    return day_length if noon_gap > day_length / 2 else None


def _infer_unit(name: str, times: FloatArray, step: float) -> tuple[float, str]:
    """Return the factor that converts `times`, whose step is `step`, and the resulting unit."""
    start_time = times.min()
    name_key = normalise_name(split_brackets(name)[0])
    has_fractions = bool((np.floor(times) < times).any())
    for factor in _UNIX_TIME_FACTORS:
        if _UNIX_TIME_RANGE[0] < start_time * factor < _UNIX_TIME_RANGE[1]:
            # A counter since boot can be as large, but then its step would be implausible.
            step_seconds = step * factor
            is_plausible = step_seconds <= _MAX_ARBITRARY_STEP or _is_logging_interval(step_seconds)
            return (factor, "s") if is_plausible or (factor == 1 and has_fractions) else (1, "")
    is_serial = any(lower < start_time < upper for lower, upper in _SERIAL_DATE_RANGES)
    if is_serial and name_key in ("date", "datetime"):
        return DAY, "s"
    # Integers may count frames, milliseconds or any other unit, as may TrackMate's T.
    is_day_step = _is_logging_interval(step * DAY)
    may_be_days = is_serial and is_day_step and name_key == "timestamp"
    if not (has_fractions or may_be_days) or name_key not in ("t", "time", "timestamp", "simtime"):
        return 1, ""
    is_day_fraction = is_serial or 0 < start_time <= times.max() < 1
    if is_day_fraction and is_day_step and step < _MIN_CAMERA_STEP:
        return DAY, "s"
    if is_serial and step * DAY < _MAX_ARBITRARY_SERIAL_STEP:
        return DAY, "s"
    if is_serial and is_day_step:
        raise ValueError(
            f"the column {name} starts at {start_time:.10g}, so it may contain seconds, or days "
            f"as in Excel's serial dates. Name it '{name} (s)' or '{name} (days)', or pass fps=."
        )
    return 1, "s"


def _is_logging_interval(seconds: float) -> bool:
    return bool((abs(seconds / _LOGGING_INTERVALS - 1) < _LOGGING_INTERVAL_TOLERANCE).any())


def _estimate_step(
    times: FloatArray, agent_indices: np.ndarray, distinct_times: FloatArray
) -> float:
    """Return the typical time between one agent's rows. Two agents' clocks may be offset."""
    last_sampled_agent = int(agent_indices.max()) * SAMPLE_ROW_COUNT // len(agent_indices)
    sample_mask = agent_indices <= last_sampled_agent
    sampled_times = times[sample_mask]
    sampled_agents = agent_indices[sample_mask]
    order = argsort_indices(sampled_agents)
    is_same_agent = np.diff(sampled_agents[order]) == 0
    increments = np.diff(sampled_times[order])[is_same_agent]
    if (increments < 0).any():  # rows are usually in order of time, which saves a slow sort
        order = np.lexsort((sampled_times, sampled_agents))
        increments = np.diff(sampled_times[order])[is_same_agent]
    increments = increments[increments > 0] if increments.any() else np.diff(distinct_times)
    reference_step = np.quantile(increments, _SINGLE_STEP_QUANTILE, method="lower")
    min_step, max_step = (ratio * reference_step for ratio in _SINGLE_STEP_RANGE)
    return float(increments[(increments > min_step) & (increments < max_step)].mean())


def _fit_step(step_counts: np.ndarray, elapsed_times: FloatArray) -> tuple[float, float]:
    """Return the time per step, and the range of the residuals of its least-squares fit.

    The step, or its reciprocal, is rounded to the fewest digits that fit nearly as well.
    """
    centred_counts = step_counts - step_counts.mean()
    if not centred_counts.any():
        return 0.0, np.inf
    fitted_dt = float(centred_counts @ elapsed_times / (centred_counts @ centred_counts))
    if fitted_dt <= 0:
        return 0.0, np.inf
    residual_range = float(np.ptp(elapsed_times - fitted_dt * step_counts))
    tolerance = _ROUNDED_RESIDUAL_FACTOR * residual_range + _FLOAT32_TOLERANCE * elapsed_times.max()
    for digit_count in range(1, _MAX_ROUNDED_DIGITS + 1):
        rounded_rate = float(f"{1 / fitted_dt:.{digit_count + 1}g}")
        rounded_dt = float(f"{fitted_dt:.{digit_count}g}")
        for dt in (1 / rounded_rate, rounded_dt):
            if np.ptp(elapsed_times - dt * step_counts) <= tolerance:
                return dt, residual_range
    return fitted_dt, residual_range

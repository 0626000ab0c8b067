"""Estimate the measurement error of an observation, and give a rollout the same error."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, stats

from .._utils.arrays import compute_norms
from .._utils.tracking_errors import FOURTH_DIFFERENCE_VARIANCE_FACTOR
from .._utils.validation import FloatArray
from ..geometry import displacement
from ..trajectory import Trajectory, pack_tracks

#: Consecutive steps in a window. Their third difference is a fourth difference of positions.
WINDOW_STEPS = 4

#: Fewer windows do not determine a low quantile. More add time, and little precision.
MIN_WINDOWS = 20
MAX_WINDOWS = 5000

#: A low quantile is set by the smoothest motion, in which tracking noise is least masked.
ROUGHNESS_QUANTILE = 0.1

#: Relative differences below this are floating-point rounding.
ROUNDING_TOLERANCE = 1e-9

#: The noise is estimated from this quantile of the fourth differences, where motion adds least.
NOISE_QUANTILE = 0.02

#: The resting threshold is this quantile of the speeds that noise alone produces.
RESTING_QUANTILE = 0.99

#: Confidence bounds are this many standard errors from an estimate, for about 95% coverage.
CONFIDENCE_Z_SCORE = 2

#: The upper bracket of the search for the noise, relative to the roughness, and its tolerance.
MAX_RELATIVE_NOISE = 100
NOISE_TOLERANCE = 0.01

#: A component of a step below this fraction of the largest is 0, apart from rounding errors.
MIN_RELATIVE_COMPONENT = 1e-6

#: On a grid, each component is within this many spacings of a multiple of the spacing.
GRID_TOLERANCE = 0.01


class TrackingError(NamedTuple):
    """The measurement error of an observation. Lengths are in its `length_unit`."""

    noise: float | None  #: standard deviation of a coordinate, or None to match `roughness`
    roughness: float  #: see `_compute_roughness`
    max_autocovariance: float  #: upper confidence bound on the mean of `_compute_lag_products`
    grid_spacing: float  #: the spacing that coordinates are rounded to, or 0
    grid_origin: FloatArray


def estimate_tracking_error(observed: Trajectory, noise: float | None) -> TrackingError:
    """Return the error of `observed`, whose velocities are backward differences."""
    windows = _extract_observed_windows(observed)
    roughness = 0.0
    max_autocovariance = 0.0
    if len(windows) >= MIN_WINDOWS:
        roughness = _compute_roughness(windows)
        products = _compute_lag_products(windows)
        max_autocovariance = products.mean() + CONFIDENCE_Z_SCORE * stats.sem(products)
    grid_spacing = _find_grid_spacing(observed)
    grid_origin = observed.sightings.positions[0]
    return TrackingError(noise, roughness, max_autocovariance, grid_spacing, grid_origin)


def estimate_resting_threshold(observed: Trajectory, error: TrackingError) -> float:
    """Return the speed that tracking noise exceeds in 1% of a resting agent's steps.

    Abrupt motion inflates the estimate of the noise, so the result is at most half the root mean
    square speed.
    """
    steps = observed.sightings.velocities * observed.dt
    rms_step = math.sqrt(np.mean(compute_norms(steps) ** 2))
    windows = _extract_observed_windows(observed)
    noise = error.noise or 0.0
    if error.noise is None and len(windows) >= MIN_WINDOWS:
        fourth_differences = compute_norms(np.diff(windows, 3, axis=1))
        error_norms = fourth_differences / math.sqrt(FOURTH_DIFFERENCE_VARIANCE_FACTOR)
        unit_quantile = stats.chi.ppf(NOISE_QUANTILE, observed.dims)
        noise = np.quantile(error_norms, NOISE_QUANTILE) / unit_quantile
    quantisation_noise = error.grid_spacing / math.sqrt(12)  # of a uniform distribution
    noise = max(noise, quantisation_noise)
    resting_step = math.sqrt(2) * noise * stats.chi.ppf(RESTING_QUANTILE, observed.dims)
    return float(np.clip(resting_step, ROUNDING_TOLERANCE * rms_step, rms_step / 2) / observed.dt)


def add_tracking_error(
    run: Trajectory, present_mask: NDArray[np.bool_], error: TrackingError, rng: np.random.Generator
) -> tuple[FloatArray, float]:
    """Return the positions of `run` as measured, and the standard deviation of the added noise."""
    positions = run.positions
    noise = error.noise
    if noise is None:
        noise = _match_noise(run, present_mask, error, rng)
    if noise:
        positions = positions + rng.normal(0, noise, positions.shape)
    if error.grid_spacing:
        offsets = displacement(error.grid_origin, positions, run.box)
        positions = error.grid_origin + _round_to_grid(offsets, error.grid_spacing)
    return positions, noise


def _match_noise(
    run: Trajectory, present_mask: NDArray[np.bool_], error: TrackingError, rng: np.random.Generator
) -> float:
    """Return the noise that makes `run` as rough as the observation, or 0 if it already is.

    Tracks alone cannot separate noise from abrupt motion, so the noise is a nuisance parameter
    that is fitted under each model. It must not hide that a model is too smooth, so it is limited
    to what the observation's autocovariance allows.
    """
    if not error.roughness:
        return 0.0
    steps = displacement(run.positions[:-1], run.positions[1:], run.box)
    windows = _extract_windows(steps, present_mask[1:])
    if len(windows) < MIN_WINDOWS:
        return 0.0
    paths = np.pad(windows, [(0, 0), (1, 0), (0, 0)]).cumsum(axis=1)
    unit_noise = rng.normal(size=paths.shape)
    if error.grid_spacing:
        paths += error.grid_spacing * rng.random((len(paths), 1, run.dims))

    def compute_relative_roughness(relative_noise: float) -> float:
        measured_paths = paths + relative_noise * error.roughness * unit_noise
        if error.grid_spacing:
            measured_paths = _round_to_grid(measured_paths, error.grid_spacing)
        return _compute_roughness(np.diff(measured_paths, axis=1)) / error.roughness

    # The confidence bound on the log ratio of two such quantiles.
    sampling_error = CONFIDENCE_Z_SCORE * math.sqrt(2 / (ROUGHNESS_QUANTILE * len(windows)))
    if compute_relative_roughness(0) > math.exp(-sampling_error):
        return 0.0
    relative_noise = optimize.brentq(
        lambda noise: compute_relative_roughness(noise) - 1,
        0,
        MAX_RELATIVE_NOISE,
        rtol=NOISE_TOLERANCE,
    )
    products = _compute_lag_products(windows)
    max_variance = (
        error.max_autocovariance - products.mean() + CONFIDENCE_Z_SCORE * stats.sem(products)
    )
    return min(relative_noise * error.roughness, math.sqrt(max(max_variance, 0)))


def _compute_lag_products(windows: FloatArray) -> FloatArray:
    """Return the products of second differences of a coordinate, two frames apart.

    Tracking noise adds its variance to their mean. A random walk or a random force adds nothing.
    """
    second_differences = np.diff(windows, axis=1)
    return (second_differences[:, 0] * second_differences[:, 2]).ravel()


def _compute_roughness(windows: FloatArray) -> float:
    """Return a low quantile of the absolute third difference of the step length.

    Without noise it is 0 for agents that often rest or keep a constant speed.
    """
    step_lengths = compute_norms(windows)
    roughness = np.quantile(abs(np.diff(step_lengths, 3)), ROUGHNESS_QUANTILE)
    return float(roughness) if roughness > ROUNDING_TOLERANCE * step_lengths.mean() else 0.0


def _extract_observed_windows(observed: Trajectory) -> FloatArray:
    """Return `_extract_windows` of `observed`, which does not depend on its storage."""
    packed = pack_tracks(observed)
    steps = packed.trajectory.velocities * observed.dt
    return _extract_windows(steps, packed.trajectory.present, packed.agent_indices)


def _extract_windows(
    steps: FloatArray, present_mask: NDArray[np.bool_], agent_indices: np.ndarray | None = None
) -> FloatArray:
    """Return evenly spaced windows without gaps, (windows, WINDOW_STEPS, dims).

    They are in order of agent. If columns hold several agents, `agent_indices` gives each cell's.
    """
    start_count = max(len(steps) - WINDOW_STEPS + 1, 0)
    masks = [present_mask[lag : lag + start_count] for lag in range(WINDOW_STEPS)]
    columns, start_frames = np.nonzero(np.logical_and.reduce(masks).T)
    if agent_indices is not None:
        window_order = np.lexsort((start_frames, agent_indices[start_frames, columns]))
        columns = columns[window_order]
        start_frames = start_frames[window_order]
    stride = 1 + len(start_frames) // MAX_WINDOWS
    frame_indices = start_frames[::stride, None] + np.arange(WINDOW_STEPS)
    return steps[frame_indices, columns[::stride, None]]


def _find_grid_spacing(observed: Trajectory) -> float:
    """Return the length that every step's components are multiples of, such as a pixel, or 0."""
    components = abs(observed.sightings.velocities) * observed.dt
    components = components[components > MIN_RELATIVE_COMPONENT * components.max()]
    if not len(components):
        return 0.0
    multiples = components / components.min()
    nearest_integers = multiples.round()
    are_integers = abs(multiples - nearest_integers).max() < GRID_TOLERANCE
    # Components that are all equal indicate a constant velocity, not a grid.
    return float(components.min()) if are_integers and nearest_integers.max() > 1 else 0.0


def _round_to_grid(values: FloatArray, spacing: float) -> FloatArray:
    return spacing * np.rint(values / spacing)

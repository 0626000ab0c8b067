"""Extract from tracks the steps that the aphid model's response curves are fitted to."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import order
from ..._utils.validation import FloatArray
from ...models import Aphids
from ...trajectory import Trajectory, pack_tracks
from .._imputation import extract_measured_steps, get_measured_positions, impute_positions
from .._tracking_noise import estimate_resting_threshold, estimate_tracking_error

#: Fewer steps than this do not determine a curve's three or four parameters.
MIN_STEPS = 50

#: Tracking noise makes every step nonzero, so tracks with at most this fraction count as exact.
MAX_NONZERO_STEP_FRACTION = 0.95


class StepSamples(NamedTuple):
    """The data of one response curve, as arrays (steps,) in the order of time."""

    frame_indices: NDArray[np.intp]
    distances: FloatArray  #: to the nearest neighbour, at the start of the step
    outcomes: FloatArray


def estimate_speed_threshold(runs: list[Trajectory]) -> float:
    """Return the resting speed: the median of the runs' thresholds, or 0 for exact tracks."""
    thresholds = []
    for run in runs:
        measured_run = extract_measured_steps(run)
        if len(measured_run.sightings) < MIN_STEPS:
            continue
        nonzero_mask = measured_run.sightings.velocities.any(axis=1)
        if nonzero_mask.mean() <= MAX_NONZERO_STEP_FRACTION:
            thresholds.append(0.0)
            continue
        tracking_error = estimate_tracking_error(measured_run, None)
        thresholds.append(estimate_resting_threshold(measured_run, tracking_error))
    return float(np.median(thresholds)) if thresholds else 0.0


def collect_steps(
    runs: list[Trajectory], model: Aphids, threshold: float, margin: float
) -> dict[str, StepSamples]:
    """Return each curve's steps in all `runs`, whose frames are numbered consecutively."""
    samples_by_curve: dict[str, list[StepSamples]] = {}
    frame_offset = 0
    for run in runs:
        for name, samples in _extract_steps(run, model, threshold, margin).items():
            shifted_samples = samples._replace(frame_indices=samples.frame_indices + frame_offset)
            samples_by_curve.setdefault(name, []).append(shifted_samples)
        frame_offset += run.n_frames

    pooled_samples = {}
    for name, run_samples in samples_by_curve.items():
        pooled_samples[name] = StepSamples(*map(np.concatenate, zip(*run_samples)))
        step_count = len(pooled_samples[name].distances)
        if step_count < MIN_STEPS:
            raise ValueError(
                f"tracks has {step_count} steps for the curve {name!r}, and at least {MIN_STEPS} "
                "are required. They need two or more agents that both rest and move, at least "
                f"margin={margin:g} from the wall. Check threshold={threshold:g}, "
                f"radius={model.radius:g} and centre={model.centre}."
            )
    return pooled_samples


def _extract_steps(
    run: Trajectory, model: Aphids, threshold: float, margin: float
) -> dict[str, StepSamples]:
    """Return each curve's steps in `run` that start at least `margin` from the wall of `model`."""
    packed = pack_tracks(impute_positions(run))
    run = packed.trajectory
    complex_steps = np.diff(get_measured_positions(run) @ [1, 1j], axis=0)
    step_lengths = np.abs(complex_steps)
    turning_angles = np.diff(np.angle(complex_steps), axis=0)
    distances = order.neighbour_distances(run)[1:-1]
    # Steps are selected by their start. Their end depends on the outcome, and would bias the fit.
    interior_mask = (model.depth(run.positions[:-1]) >= margin) & ~np.isnan(step_lengths)
    valid_mask = interior_mask[:-1] & interior_mask[1:] & np.isfinite(distances)
    moving_mask = step_lengths > threshold * run.dt
    was_moving = moving_mask[:-1]
    is_moving = moving_mask[1:]

    def select_steps(condition_mask: NDArray[np.bool_], outcomes: np.ndarray) -> StepSamples:
        frame_indices, columns = np.nonzero(valid_mask & condition_mask)
        # In order of frame and then of agent, so that the fit does not depend on the storage.
        step_order = np.lexsort((packed.agent_indices[frame_indices, columns], frame_indices))
        cells = (frame_indices, columns[step_order])
        return StepSamples(frame_indices, distances[cells], outcomes[cells].astype(float))

    return {
        "stop": select_steps(was_moving, ~is_moving),
        "go": select_steps(~was_moving, is_moving),
        "stride": select_steps(is_moving, step_lengths[1:]),
        "straightness": select_steps(was_moving & is_moving, np.cos(turning_angles)),
    }

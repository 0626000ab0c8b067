"""Choose the time step of a rule, and resample the tracks at that step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._spatial.nearest import compute_nearest_distances
from ..._spatial.periodic import compute_backward_velocities, get_periods
from ..._utils.arrays import compute_norms, is_present
from ..._utils.strides import is_whole_stride
from ..._utils.validation import FloatArray
from ...trajectory import Trajectory, pack_tracks

#: The candidate steps, in frames.
CANDIDATE_STRIDES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)

#: A longer step is a candidate only while the relative change of velocity in one step is within
#: this factor of its least value. Beyond that, the step no longer resolves the motion.
MAX_CHANGE_RATIO = 1.15
FALLBACK_CHANGE_RATIO = 1.05

#: At this autocorrelation, tracking noise is about a tenth of the squared accelerations.
MIN_AUTOCORRELATION = -0.06

#: A candidate needs this many pairs of consecutive accelerations.
MIN_PAIR_COUNT = 100

#: Larger accelerations are left out when a step is chosen, since they may be identity swaps.
INLIER_QUANTILE = 0.99

#: Packed tracks are more than this many steps apart, so no observable links two of them.
GUARD_STEPS = 4


class Tracks(NamedTuple):
    """One recording at the rule's step, as a compact grid."""

    positions: FloatArray  # (steps, columns, dims)
    velocities: FloatArray  # backward differences
    periods: FloatArray

    @property
    def agent_counts(self) -> np.ndarray:
        return is_present(self.positions).sum(axis=1)


def choose_stride(runs: Sequence[Trajectory], dt: float) -> int:
    """Return the shortest step, in multiples of `dt`, that tracking noise does not dominate.

    Independent position errors give consecutive accelerations a correlation of −2/3, and motion
    gives them one of 0 or more. Those errors also make the relative change of velocity fall as the
    step grows, and motion makes it rise.
    """
    changes_by_stride: dict[int, float] = {}
    for stride in CANDIDATE_STRIDES:
        if not all(is_whole_stride(run.dt, stride * dt) for run in runs):
            continue
        summary = _summarise_accelerations([_resample_run(run, stride * dt) for run in runs])
        if summary is None:
            break
        relative_change, autocorrelation = summary
        min_change = min(changes_by_stride.values(), default=relative_change)
        if relative_change > MAX_CHANGE_RATIO * min_change:
            break
        if autocorrelation >= MIN_AUTOCORRELATION and relative_change >= min_change:
            return stride
        changes_by_stride[stride] = relative_change
    if not changes_by_stride:
        raise ValueError(
            f"trajs has too little motion to learn from: it needs at least {MIN_PAIR_COUNT} "
            "cases of a moving agent that is present in 4 consecutive frames."
        )
    # No step is both free of noise and short enough, so take one with nearly the least change.
    max_change = FALLBACK_CHANGE_RATIO * min(changes_by_stride.values())
    return min(stride for stride, change in changes_by_stride.items() if change <= max_change)


def build_tracks(run: Trajectory, step: float) -> Tracks:
    """Return `run` at `step`, without the detections that cannot be part of a sample."""
    positions, velocities, periods = _resample_run(run, step)
    has_velocity = is_present(velocities)
    # A detection that lasts less than one step is probably false.
    valid_mask = has_velocity | np.roll(has_velocity, -1, axis=0)
    # Two agents at one position have no direction between them.
    valid_mask &= compute_nearest_distances(positions, periods) != 0
    positions = np.where(valid_mask[..., None], positions, np.nan)
    positions = np.ascontiguousarray(positions[:, valid_mask.any(axis=0)])
    return Tracks(positions, compute_backward_velocities(positions, step, run.box), periods)


def _resample_run(run: Trajectory, step: float) -> Tracks:
    positions = pack_tracks(run[:: round(step / run.dt)], GUARD_STEPS).trajectory.positions
    velocities = compute_backward_velocities(positions, step, run.box)
    return Tracks(positions, velocities, get_periods(run.box, run.dims))


def _summarise_accelerations(recordings: Sequence[Tracks]) -> tuple[float, float] | None:
    """Return the relative change of velocity in a step and its autocorrelation, or None."""
    triples_by_recording = []
    for _, velocities, _ in recordings:
        present_mask = is_present(velocities)
        frames, columns = np.nonzero(present_mask[:-2] & present_mask[1:-1] & present_mask[2:])
        triples_by_recording.append([velocities[frames + shift, columns] for shift in range(3)])
    triples = np.concatenate(triples_by_recording, axis=1)  # (3, samples, dims)
    if np.count_nonzero(compute_norms(triples[1])) < MIN_PAIR_COUNT:
        return None
    changes = np.diff(triples, axis=0)
    change_sizes = compute_norms(changes).max(axis=0)
    inlier_mask = change_sizes <= np.quantile(change_sizes, INLIER_QUANTILE)
    changes = changes[:, inlier_mask]
    change_variance = np.mean(changes**2)
    if not change_variance:
        return 0.0, 0.0
    relative_change = np.sqrt(change_variance / np.mean(triples[:, inlier_mask] ** 2))
    return float(relative_change), float(np.mean(changes[0] * changes[1]) / change_variance)

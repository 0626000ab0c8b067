"""How recordings and rollouts are sampled for `assess_fidelity`, and the defaults of that."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..._spatial.arena import Arena
from ..._spatial.group_sums import compute_centroids
from ..._spatial.periodic import compute_displacement, get_periods
from ..._spatial.school_observables import MIN_MOVING_COUNT, compute_school_observables
from ..._spatial.sightings import IndexArray
from ..._utils.arrays import compute_norms, is_present
from ..._utils.units import get_time_factor
from ..._utils.validation import FloatArray
from ...trajectory import Trajectory
from .._whole_tracks import pack_whole_tracks

#: The default interval leaves at least this many samples in all, and in a typical track.
MIN_SAMPLE_COUNT = 100
MIN_SAMPLES_PER_TRACK = 4

#: By default a step below this fraction of the mean step has no heading: noise would dominate it.
RELATIVE_MIN_STEP = 0.2


class Samples(NamedTuple):
    """Evenly spaced frames of one recording or rollout, without interpolated positions."""

    positions: FloatArray  #: (samples, columns, dims)
    agent_indices: IndexArray  #: (samples, columns): the track that each cell belongs to

    def select_range(self, start: int, stop: int) -> Samples:
        return Samples(self.positions[start:stop], self.agent_indices[start:stop])


class Sampling(NamedTuple):
    """The settings that recordings and rollouts share, in the recordings' units."""

    stride: int  #: the frames from one sample to the next
    interval: float
    min_step: float
    agent_count: int  #: the mean number of detected agents
    box: FloatArray | None
    arena: Arena | None
    centre: FloatArray | None  #: the origin of the radius, or None for each frame's centroid


def sample_tracks(traj: Trajectory, stride: int) -> Samples:
    return Samples(*pack_whole_tracks(traj[::stride], separation=0, measured_only=True))


def count_detections(parts: Sequence[Samples]) -> IndexArray:
    """Return the number of agents in each sample that has any."""
    counts = np.concatenate([is_present(part.positions).sum(axis=1) for part in parts])
    return counts[counts > 0]


def choose_stride(trajs: Sequence[Trajectory], models: Iterable[Any]) -> int:
    """Return the frames in which a typical agent covers the distance to its nearest neighbour.

    Short tracks and recordings lower it. It is a multiple of the time steps of `models`, within
    which a rollout moves in a straight line.
    """
    parts = [sample_tracks(traj, 1) for traj in trajs]
    periods = get_periods(trajs[0].box, trajs[0].dims)
    observables = [compute_school_observables(part.positions, periods, 0) for part in parts]
    mean_step = _compute_pooled_mean([values.step_length for values in observables])
    spacing = _compute_pooled_mean([values.nearest_distance for values in observables])
    track_lengths = np.concatenate(
        [np.bincount(part.agent_indices[is_present(part.positions)]) for part in parts]
    )
    # The mean over sightings, so that many very short tracks do not dominate it.
    typical_length = np.sum(track_lengths**2) / max(track_lengths.sum(), 1)
    stride = min(
        spacing / mean_step if mean_step else 1,
        typical_length // MIN_SAMPLES_PER_TRACK,
        sum(traj.n_frames for traj in trajs) // MIN_SAMPLE_COUNT,
    )
    frames_per_step = math.lcm(*(_count_frames_per_step(model, trajs[0]) for model in models))
    return frames_per_step * max(round(stride / frames_per_step), 1)


def _count_frames_per_step(model: Any, traj: Trajectory) -> int:
    step = getattr(model, "step", None)
    if not isinstance(step, Real):
        return 1
    time_factor = get_time_factor(getattr(model, "time_unit", ""), traj.time_unit)
    return max(round(float(step) * time_factor / traj.dt), 1)


def build_sampling(
    parts: Sequence[Samples],
    traj: Trajectory,
    stride: int,
    arena: Arena | None,
    min_step: float | None = None,
    centre: FloatArray | None = None,
) -> Sampling:
    """Return the settings for `parts`, which were sampled from recordings such as `traj`."""
    if min_step is None:
        step_lengths = [compute_norms(compute_steps(part.positions, traj.box)) for part in parts]
        min_step = RELATIVE_MIN_STEP * _compute_pooled_mean(step_lengths)
    if centre is None and arena is not None:
        centre = (np.nanmin(arena.outline, axis=0) + np.nanmax(arena.outline, axis=0)) / 2
    counts = count_detections(parts)
    agent_count = round(counts.mean()) if len(counts) else 0
    return Sampling(stride, stride * traj.dt, min_step, agent_count, traj.box, arena, centre)


def compute_steps(positions: FloatArray, box: FloatArray | None) -> FloatArray:
    """Return the displacement from each sample to the next, (samples - 1, columns, dims)."""
    return compute_displacement(positions[:-1], positions[1:], box)


def measure_observables(positions: FloatArray, sampling: Sampling) -> dict[str, FloatArray]:
    """Return each observable as (samples, columns) or (samples,), with NaN where undefined."""
    periods = get_periods(sampling.box, positions.shape[2])
    # A small group seldom has MIN_MOVING_COUNT moving agents. Two suffice for a polarisation.
    min_moving_count = min(MIN_MOVING_COUNT, max(sampling.agent_count // 2, 2))
    school = compute_school_observables(positions, periods, sampling.min_step, min_moving_count)
    centre = sampling.centre
    if centre is None:
        centre = compute_centroids(positions, periods)[:, None]
    observables = {
        "speed": school.step_length / sampling.interval,
        "turning angle": school.turning_angle,
        "neighbour distance": school.nearest_distance,
        "radius": compute_norms(compute_displacement(centre, positions, sampling.box)),
        "spread": school.spread,
        "polarisation": school.polarisation,
    }
    if sampling.arena is not None:
        observables["wall distance"] = sampling.arena.distance(positions)
    return observables


def _compute_pooled_mean(arrays: Sequence[FloatArray]) -> float:
    """Return the mean of the values that are not NaN, or 0 if there are none."""
    values = np.concatenate([array[~np.isnan(array)] for array in arrays])
    return float(values.mean()) if len(values) else 0.0

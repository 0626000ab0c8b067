"""The features of a school and of each fish in it, computed from positions alone.

Saved detectors hold weights for exactly these features, so changing one changes the file format.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ... import order, topology
from ..._spatial.packing import NO_AGENT
from ..._spatial.periodic import unwrap_positions
from ..._utils.arrays import is_present
from ..._utils.units import get_length_factor, get_time_factor
from ..._utils.validation import FloatArray, as_float_array
from ...tracks import fill_gaps
from ...trajectory import Trajectory, require_trajectory
from .._whole_tracks import pack_whole_tracks
from .fish_features import (
    MAX_FRAMES_PER_STEP,
    RESPONSE_LAGS,
    SMOOTHING_HALF_WIDTH,
    compute_drifts,
    compute_fish_features,
)

#: The scales of the crocker, in units of the spacing.
CROCKER_SCALES = np.geomspace(0.5, 8, 13)

#: One scale equals the spacing, which is an edge's length. Rounding must not exclude that edge.
SCALE_TOLERANCE = 1e-9

#: Added to D_NN in spacings, so that its logarithm is finite for coincident fish.
LOG_DISTANCE_OFFSET = 1e-3

#: The smoothing and the lags each span several frames, and the features average over the rest.
MIN_FRAMES = 20

#: The school's features average at most this many frames, which trades noise against time.
MAX_SNAPSHOTS = 40

#: Alternations between the estimates of positions and of drifts. Each is a pass over the tracks.
IMPUTATION_ITERATIONS = 4

#: No feature relates two positions of one fish that are more frames apart than this.
MAX_FEATURE_LAG = max(*RESPONSE_LAGS, 2 * SMOOTHING_HALF_WIDTH)


class _LookArrays(NamedTuple):
    order: FloatArray
    crocker: FloatArray
    fish: FloatArray
    film: FloatArray


class Look(_LookArrays):
    """The averages over one trajectory that a :class:`Detector` classifies it by.

    It is a named tuple of four arrays, from :func:`look`. `units` is an attribute but not a field,
    so a look that is rebuilt from its fields has unknown units, unless you pass ``units=``.

    Attributes
    ----------
    order : array (6,)
        The log of the spacing, the speed in spacings per frame, P, M_ang, M_abs, and the log of
        D_NN in spacings.
    crocker : array (26,)
        b0 and then b1 per fish, at 13 scales.
    fish : array (fish, 47)
        NaN for a fish whose steps were measured in under a tenth of the frames.
    film : array (5,)
        Of the recording: the dimension, dt, the numbers of frames and of fish, and the spacing.
    units : (str, str)
        Of length and of time, or "" where unknown.

    Examples
    --------
    >>> school = sw.models.FishSchool().simulate(10, duration=30, seed=0)
    >>> features = sw.learn.look(school.replace(length_unit="cm", time_unit="s"))
    >>> order, crocker, fish, film = features
    >>> fish.shape, features.units
    ((10, 47), ('cm', 's'))
    """

    units: tuple[str, str] = ("", "")

    def __new__(
        cls,
        order: FloatArray,
        crocker: FloatArray,
        fish: FloatArray,
        film: FloatArray,
        *,
        units: tuple[str, str] = ("", ""),
    ) -> Self:
        self = super().__new__(cls, order, crocker, fish, film)
        self.units = units
        return self

    def _replace(self, **changes: Any) -> Self:
        arguments: dict[str, Any] = self._asdict() | {"units": self.units} | changes
        return type(self)(**arguments)

    __replace__ = _replace


def look(traj: Trajectory) -> Look:
    """Reduce a trajectory to a few kilobytes, using positions and identities only.

    Lengths are in units of the *spacing*, the median distance to a nearest neighbour. A fish's
    features describe its position in the school, and how its steps, relative to the school's,
    correlate with the directions to its neighbours within four radii and with the school's heading,
    at lags of up to four frames. No feature depends on the origin, the directions of the axes, or
    the order of the fish.

    In a gap in its track, a fish is given a position that is interpolated relative to the school,
    so that its neighbours' features are unbiased. Its own features use only its measured steps.

    Parameters
    ----------
    traj : Trajectory
        At least 20 frames of two or more fish, in 2D or 3D.

    Returns
    -------
    Look
        The features of the school, and 47 for each fish. A :class:`Detector` accepts it instead of
        the trajectory.

    Examples
    --------
    >>> school = sw.models.FishSchool().simulate(10, duration=30, seed=0)
    >>> features = sw.learn.look(school)
    >>> features.order.shape, features.crocker.shape, features.fish.shape
    ((6,), (26,), (10, 47))
    """
    return compute_school_features(traj, impute_gaps=True)


def convert_feature_units(features: Look, length_unit: str, time_unit: str) -> Look:
    """Return `features` in other units. A quantity is unchanged if either unit is unknown ("")."""
    source_length_unit, source_time_unit = map(str, features.units)
    length_factor = get_length_factor(source_length_unit, length_unit)
    time_factor = get_time_factor(source_time_unit, time_unit)
    log_spacing = features.order[0] + np.log(length_factor)
    return features._replace(
        order=np.r_[log_spacing, features.order[1:]],
        film=np.multiply(features.film, [1, time_factor, 1, 1, length_factor]),
        units=(length_unit or source_length_unit, time_unit or source_time_unit),
    )


def compute_school_features(traj: Trajectory, impute_gaps: bool) -> Look:
    """Compute :func:`look`. Without `impute_gaps`, the positions are used unchanged."""
    require_trajectory(traj)
    if traj.n_frames < MIN_FRAMES:
        raise ValueError(f"traj must have at least {MIN_FRAMES} frames, not {traj.n_frames}.")
    positions, fish_indices = pack_whole_tracks(traj, MAX_FEATURE_LAG, measured_only=impute_gaps)
    measured_mask = is_present(positions)
    step_mask = measured_mask[:-1] & measured_mask[1:]
    step_counts = np.bincount(fish_indices[:-1][step_mask], minlength=traj.n_agents)
    positions = as_float_array("positions", unwrap_positions(positions, traj.box))
    drifts = compute_drifts(positions, step_mask)
    if impute_gaps and not measured_mask.all():
        track_mask = fish_indices != NO_AGENT
        positions, drifts = _impute_in_school_frame(positions, track_mask, drifts, traj.box)

    snapshots = _sample_snapshots(positions, measured_mask, traj.box)
    nearest_distances = order.neighbour_distances(snapshots)
    spacing = _measure_spacing(snapshots, nearest_distances)
    order_features = _compute_order_features(snapshots, nearest_distances, spacing)
    crocker_features = _compute_crocker_features(snapshots, spacing)
    fish_features = compute_fish_features(
        positions, step_mask, fish_indices, step_counts, drifts, traj.box, spacing
    )
    if np.isnan(fish_features).all():
        raise ValueError(
            f"traj must have a fish with measured steps in 1/{MAX_FRAMES_PER_STEP} of its "
            f"{traj.n_frames} frames, but the maximum is {step_counts.max()} steps. If the "
            "tracks are short, take fewer frames with traj[start:stop]."
        )
    max_fish_count = snapshots.present.sum(axis=1).max()
    metadata = np.array([traj.dims, traj.dt, traj.n_frames, max_fish_count, spacing])
    units = (traj.length_unit, traj.time_unit)
    return Look(order_features, crocker_features, fish_features, metadata, units=units)


def _impute_in_school_frame(
    positions: FloatArray, track_mask: NDArray[np.bool_], drifts: FloatArray, box: FloatArray | None
) -> tuple[FloatArray, FloatArray]:
    """Interpolate gaps linearly in the school's frame of reference. Return positions and drifts.

    The `drifts` of the measured steps alone are noisier than those of a whole school, and a
    detector would read the noise as changes of heading. So positions and drifts are estimated
    alternately. Cells outside `track_mask` lie between two tracks of one column, and stay absent.
    """
    frame_count, _, dims = positions.shape
    for _ in range(IMPUTATION_ITERATIONS):
        school_path = (drifts.cumsum(axis=0) - drifts)[:, None, :dims]
        relative_run = fill_gaps(Trajectory(positions - school_path, box=box), longest=frame_count)
        relative_positions = unwrap_positions(relative_run.positions, box)
        track_positions = np.where(track_mask[..., None], relative_positions + school_path, np.nan)
        imputed_positions = as_float_array("positions", track_positions)
        present_mask = relative_run.present & track_mask
        step_mask = present_mask[:-1] & present_mask[1:]
        drifts = compute_drifts(imputed_positions, step_mask)
    return imputed_positions, drifts


def _sample_snapshots(
    positions: FloatArray, measured_mask: NDArray[np.bool_], box: FloatArray | None
) -> Trajectory:
    """Return evenly spaced frames, with central differences of measured positions as velocities."""
    # Over a single frame, noise can dominate a fish's direction.
    window_length = 2 * SMOOTHING_HALF_WIDTH
    stride = math.ceil(len(positions) / MAX_SNAPSHOTS)
    start_frames = np.arange(0, len(positions) - window_length, stride)
    end_frames = start_frames + window_length
    velocities = (positions[end_frames] - positions[start_frames]) / window_length
    velocities[~(measured_mask[end_frames] & measured_mask[start_frames])] = np.nan
    return Trajectory(positions[start_frames + SMOOTHING_HALF_WIDTH], velocities, box=box)


def _measure_spacing(snapshots: Trajectory, nearest_distances: FloatArray) -> float:
    """Return the median of the positive nearest-neighbour distances."""
    distances = nearest_distances[np.isfinite(nearest_distances) & (nearest_distances > 0)]
    missing_mask = np.isnan(snapshots.velocities + snapshots.positions).any(axis=2)
    if not len(distances) or missing_mask.all():
        raise ValueError(
            "traj must have two or more fish at distinct positions, tracked for at least "
            f"{2 * SMOOTHING_HALF_WIDTH + 1} consecutive frames."
        )
    return np.median(distances)


def _compute_order_features(
    snapshots: Trajectory, nearest_distances: FloatArray, spacing: float
) -> FloatArray:
    """Return the field `order` of a `Look`."""
    # Those of `order.summary`, which would repeat the search for `nearest_distances`.
    series = [
        order.polarization(snapshots),
        order.angular_momentum(snapshots),
        order.absolute_angular_momentum(snapshots),
        np.log(order.compute_mean_distances(nearest_distances) / spacing + LOG_DISTANCE_OFFSET),
    ]
    relative_speed = np.nanmean(np.linalg.norm(snapshots.velocities, axis=2)) / spacing
    return np.array([np.log(spacing), relative_speed, *map(np.nanmean, series)])


def _compute_crocker_features(snapshots: Trajectory, spacing: float) -> FloatArray:
    """Return the field `crocker` of a `Look`."""
    scales = spacing * CROCKER_SCALES * (1 + SCALE_TOLERANCE)
    betti = topology.crocker(snapshots, scales, n_jobs=1).betti
    return (betti.sum(axis=1) / snapshots.present.sum()).ravel()

"""Validate tracks, and compute the quantities that fitting, scoring and resampling share."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..._spatial.environments import Environments
from ..._utils.arrays import is_present
from ..._utils.validation import FloatArray, check_int, get_common_step
from ...models._rule import Rule
from ...trajectory import Trajectory, as_trajectories, convert_units
from .._basis.basis import BaseBasis
from .._model import Model
from .._track_grids import (
    count_agents_by_frame,
    remove_interpolated_positions,
    require_identities,
    sample_positions,
)
from .likelihood import estimate_noise
from .noise import Noise
from .segments import Segment, iterate_segments

Tracks = Trajectory | Iterable[Trajectory]

#: The noise is estimated from a pilot sample of about this many agent-frames.
PILOT_SIZE = 30_000

#: The arena is checked on at most this many evenly spaced frames, to save time.
MAX_ARENA_CHECK_FRAMES = 1000

#: A window of 3 frames interpolates its positions, so it does not smooth.
MIN_WIDTH = 3

#: The default half width is HALF_WIDTH_FACTOR · (noise ratio)^(1/3), up to MAX_HALF_WIDTH. A wider
#: window has less variance and more bias. The factor was tuned on simulated swarms.
HALF_WIDTH_FACTOR = 2.4
MAX_HALF_WIDTH = 15


def prepare_tracks(trajs: Tracks, rule: BaseBasis | Rule) -> list[Trajectory]:
    """Return the measured positions of `trajs`, in the units of `rule` if it has any."""
    if isinstance(trajs, np.ndarray):
        raise TypeError(
            "trajs must be a Trajectory or a list of them, not an ndarray. Wrap an array of "
            "positions as Trajectory(positions, dt=...)."
        )
    recordings = as_trajectories(trajs, allow_single=True)
    for recording in recordings:
        if recording.dims != rule.dims:
            raise ValueError(
                f"The model is for {rule.dims}D, and trajs has a recording with "
                f"dims={recording.dims}. A basis in 3D has frame='heading' or 'vertical'."
            )
    if (window := max(recording.smoothing_window for recording in recordings)) > 1:
        raise ValueError(
            f"trajs has smoothing_window={window}. Smoothing makes each position depend on later "
            "frames, which biases a fit and inflates a score. Pass the tracks from before "
            f"tracks.smooth, or frames that share no window: traj[::{window}]."
        )
    if isinstance(rule, Rule):
        recordings = [
            convert_units(recording, rule.length_unit, rule.time_unit) for recording in recordings
        ]
    recordings = [remove_interpolated_positions(recording) for recording in recordings]
    _check_recordings(recordings, rule)
    return recordings


def _check_recordings(recordings: Sequence[Trajectory], rule: BaseBasis | Rule) -> None:
    """Check the y axes, time steps, lengths and extents of `recordings` against `rule`."""
    if isinstance(rule, Model):
        for recording in recordings:
            rule.check_y_axis(recording)
    time_steps = [recording.dt for recording in recordings]
    if rule.lags and get_common_step(*time_steps) is None:
        raise ValueError(
            "A basis with a history needs recordings with one frame rate, and the dt of trajs "
            f"ranges from {min(time_steps):g} to {max(time_steps):g}."
        )
    for recording in recordings:
        require_identities(recording)
    if not any(count_agents_by_frame(recording)[1:-1].any() for recording in recordings):
        raise ValueError(
            "trajs has no agent that is present in three consecutive frames, which is the minimum "
            "for an acceleration."
        )
    if rule.arena:
        for recording in recordings:
            stride = 1 + recording.n_frames // MAX_ARENA_CHECK_FRAMES
            rule.arena.check_points_inside(sample_positions(recording, stride))


def prepare_fitted_tracks(model: Model, trajs: Tracks) -> list[Trajectory]:
    """Apply `prepare_tracks`, after checking that `model` is a result of `fit_tracks`."""
    if not isinstance(model, Model) or not model.width or not model.drive:
        raise TypeError(
            f"model must be a Model that fit_tracks returned, and this {type(model).__name__} is "
            "not. Pass that model first, and then the same tracks."
        )
    return prepare_tracks(trajs, model)


def estimate_motion_prior(recordings: Sequence[Trajectory]) -> Noise:
    """Return the noise of `recordings` under no rule, where all acceleration is random force."""
    pilot_segments = list(
        iterate_segments(recordings, MIN_WIDTH, cutoff=0, lag_count=0, sample_count=PILOT_SIZE)
    )
    accelerations = [segment.get_sample_accelerations() for segment in pilot_segments]
    return estimate_noise(pilot_segments, accelerations, allow_anisotropy=False)


def resolve_width(width: int | None, prior: Noise) -> int:
    """Return the validated `width`, or if it is None, the default for tracks with this `prior`."""
    if width is None:
        noise_ratio = prior.tracking_std / (prior.force.size * prior.force.step**2)
        half_width = round(HALF_WIDTH_FACTOR * noise_ratio ** (1 / 3))
        return 1 + 2 * int(np.clip(half_width, 1, MAX_HALF_WIDTH))
    if check_int("width", width, minimum=MIN_WIDTH) % 2 == 0:
        raise ValueError(
            f"width must be an odd number of frames, such as {width + 1}, not {width}."
        )
    return int(width)


def predict_accelerations(rule: Rule, envs: Environments, shape: tuple[int, ...]) -> FloatArray:
    """Return an array (frames, agents, dims). It is 0 for absent agents, which `rule` skips."""
    accelerations = np.zeros(shape)
    present_mask = is_present(envs.table.positions[envs.table.focal_rows])
    if present_mask.any():
        accelerations[present_mask.reshape(shape[:2])] = rule.predict(envs[present_mask])
    return accelerations


def predict_samples(model: Model, segment: Segment) -> FloatArray:
    """Return the accelerations (samples, dims) of `model` at the smooth states of `segment`."""
    accelerations = predict_accelerations(model, segment.smooth_envs, segment.accelerations.shape)
    return segment.samples.gather_values(accelerations)


def compute_residuals(model: Model, segment: Segment) -> FloatArray:
    """Return the measured accelerations (samples, dims) of `segment`, less `predict_samples`."""
    accelerations = segment.get_sample_accelerations()
    if not model.coefficients.any():
        return accelerations
    return accelerations - predict_samples(model, segment)

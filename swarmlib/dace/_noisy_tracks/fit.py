"""Fit a rule to tracked positions by the refined instrumental variable method."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from ..._spatial.arena import Arena
from ..._spatial.environments import merge_units
from ..._utils.validation import FloatArray, get_common_step
from .._basis.basis import BaseBasis
from .._basis.scales import resolve_scales
from .._model import Model
from .._regression.validation import require_vectors
from .._support import measure_support
from .._track_grids import count_agents_by_frame
from .designs import Design, count_design_bytes, iterate_designs
from .instruments import MomentEquations, as_coefficients, as_unknowns, filter_design
from .likelihood import compute_log_likelihood_ratio, estimate_noise, report_tracking_noise
from .noise import Noise
from .preparation import (
    PILOT_SIZE,
    Tracks,
    compute_residuals,
    estimate_motion_prior,
    predict_samples,
    prepare_tracks,
    resolve_width,
)
from .segments import Segment, iterate_segments
from .stages import list_stage_columns

#: The coefficients and the noise are fitted alternately, until an iteration increases the log
#: likelihood by less than MIN_LIKELIHOOD_GAIN.
MIN_LIKELIHOOD_GAIN = 50
MAX_ITERATIONS = 12

#: These trade memory for time. The pilot's designs are cached between iterations up to this size,
#: and the segments are cached between stages up to this many agent-frames.
MAX_CACHED_DESIGN_BYTES = 256e6
MAX_CACHED_SAMPLES = 200_000


def fit_tracks(
    basis: BaseBasis,
    trajs: Tracks,
    reflections: bool = True,
    *,
    arena: Arena | None = None,
    width: int | None = None,
) -> Model:
    """Fit a model to noisy positions with gaps. Any velocities in the trajectories are ignored.

    The coefficients c solve (LZ)ᵀ(La − LXc) = 0, with a ridge penalty. Here a holds the measured
    accelerations, X is the design at the smoothed states, the instruments Z are the design at
    states that use no later frame, and L is a Kalman filter that whitens the residuals. This is a
    refined instrumental variable method, which :doc:`noisy_tracks` describes.

    Parameters
    ----------
    basis : Basis or Composite
        Its unset scales are derived from the tracks. A history is fitted in stages.
    trajs : Trajectory, or a list of them
        Unsmoothed recordings with any numbers of agents. They are converted to the units of the
        first, which are those of `basis` and `arena`. Interpolated positions count as absent.
    reflections : bool
        Make the rule mirror symmetric.
    arena : Arena, optional
        Adds a term for its wall. To set the term's reach, pass ``basis.with_wall(arena, reach)``.
    width : int, optional
        The odd number of frames over which positions and velocities are smoothed. 3 is no
        smoothing. By default it grows with the tracking noise.

    Returns
    -------
    Model
        In the units of the tracks. It also holds the `width`, the random force `drive` that a
        rollout adds, and the `tracking_noise`, which is NaN if the tracks do not resolve it.

    Examples
    --------
    Synthetic tracks, with a tracking noise of 0.002 and a preferred speed of √2:

    >>> run = sw.models.ManyBody().simulate(20, 8, seed=0, drive=sw.dace.RandomForce(1))
    >>> positions = np.random.default_rng(0).normal(run.positions, 0.002)
    >>> recording = sw.Trajectory(positions, dt=run.dt)
    >>> model = sw.dace.fit_tracks(sw.dace.Basis.social_force(), recording)
    >>> round(model.tracking_noise, 3)
    0.002
    >>> sw.dace.speed_regulation(model, [1, 2]).round(1)  # the truth is 0.5 and -2
    array([ 0.5, -2.1])
    """
    if not isinstance(basis, BaseBasis):
        raise TypeError(
            f"basis must be a Basis or a Composite, not {type(basis).__name__}. Call "
            "fit_tracks(basis, trajs), with the basis first."
        )
    require_vectors(basis)
    if arena is not None:
        basis = basis.with_wall(arena)
    recordings = prepare_tracks(trajs, basis)
    prior = estimate_motion_prior(recordings)
    width = resolve_width(width, prior)
    cutoff = basis.cutoff
    if "cutoff" in basis.default_scales:
        cutoff = resolve_scales(basis, recordings).cutoff

    sample_segments = partial(
        iterate_segments, recordings, width, cutoff, basis.lags, prior=prior, with_gap_weights=True
    )
    pilot_segments = list(sample_segments(PILOT_SIZE))
    pilot_envs = [segment.smooth_envs[segment.valid_mask.ravel()] for segment in pilot_segments]
    if not any(map(len, pilot_envs)):
        raise ValueError(
            f"basis has {basis.lags} lags, so trajs needs a track of {basis.lags + 3} frames."
        )
    # Velocity scales come from the smooth states, since tracking noise inflates raw differences.
    basis = resolve_scales(basis, pilot_envs)
    _warn_if_no_neighbours(basis, pilot_segments)
    total_sample_count = sum(
        count_agents_by_frame(recording)[1:-1].sum() for recording in recordings
    )

    dt = get_common_step(*(recording.dt for recording in recordings))
    zero_coefficients = np.zeros(len(basis), float if reflections else complex)
    model = Model(basis, zero_coefficients, dt=dt, **merge_units(recordings))
    noise = prior
    stage_lambdas = []
    stage_columns = list_stage_columns(basis)
    cached_segments = None
    if len(stage_columns) > 1 and total_sample_count <= MAX_CACHED_SAMPLES:
        cached_segments = list(sample_segments(excluded_segments=pilot_segments))
    residuals = [segment.get_sample_accelerations() for segment in pilot_segments]
    for columns in stage_columns:
        stage_fitter = _StageFitter(model, columns, pilot_segments, residuals)
        noise = stage_fitter.refine_noise(noise)
        other_segments = cached_segments or sample_segments(excluded_segments=pilot_segments)
        coefficients, lam = stage_fitter.fit_coefficients(noise, other_segments)
        model = replace(model, coefficients=model.coefficients + coefficients)
        stage_lambdas.append(lam)
        residuals = stage_fitter.compute_pilot_residuals(coefficients)
        del stage_fitter  # free its designs before the next stage builds its own
    return replace(
        model,
        lam=(stage_lambdas[0],),
        lam_self=(stage_lambdas[min(1, len(stage_lambdas) - 1)],),
        drive=noise.force,
        tracking_noise=report_tracking_noise(pilot_segments, residuals, noise),
        width=width,
        support=measure_support(basis, pilot_envs),
    )


class _StageFitter:
    """Fits `columns` to the residuals of `base_model`, which in the pilot are `pilot_targets`."""

    def __init__(
        self,
        base_model: Model,
        columns: np.ndarray,
        pilot_segments: Sequence[Segment],
        pilot_targets: Sequence[FloatArray],
    ) -> None:
        self.base_model = base_model
        self.columns = columns
        self.pilot_segments = pilot_segments
        self.pilot_targets = pilot_targets
        self.pilot_designs: list[Design] = []
        if count_design_bytes(base_model, columns, pilot_targets) <= MAX_CACHED_DESIGN_BYTES:
            self.pilot_designs = list(self._iterate_designs(zip(pilot_segments, pilot_targets)))

    def _iterate_designs(
        self, segments_and_targets: Iterable[tuple[Segment, FloatArray]]
    ) -> Iterator[Design]:
        columns = self.columns
        for segment, targets in segments_and_targets:
            yield from iterate_designs(self.base_model, columns, columns, segment, targets)

    def fit_coefficients(
        self, noise: Noise, other_segments: Iterable[Segment] = ()
    ) -> tuple[np.ndarray, float]:
        """Fit the pilot and `other_segments`. Return this stage's coefficients, and its λ."""
        base_model = self.base_model
        basis = base_model.basis
        designs = chain(
            self.pilot_designs
            or self._iterate_designs(zip(self.pilot_segments, self.pilot_targets)),
            self._iterate_designs(
                (segment, compute_residuals(base_model, segment)) for segment in other_segments
            ),
        )
        batches = (filter_design(design, noise) for design in designs)
        equations = MomentEquations(
            basis, batches, self.columns, self.columns, np.zeros_like(base_model.coefficients)
        )
        _, lam, ridge = equations.maximise_evidence()
        return as_coefficients(ridge.solve(lam), basis), lam

    def compute_pilot_residuals(self, coefficients: np.ndarray) -> list[FloatArray]:
        """Return each pilot segment's residuals, for the `coefficients` of `fit_coefficients`."""
        if not self.pilot_designs:
            stage_model = replace(self.base_model, coefficients=coefficients)
            return [
                targets - predict_samples(stage_model, segment)
                for segment, targets in zip(self.pilot_segments, self.pilot_targets)
            ]
        unknowns = as_unknowns(coefficients[self.columns])
        residuals = [design.compute_residuals(unknowns) for design in self.pilot_designs]
        segment_stops = np.cumsum([len(targets) for targets in self.pilot_targets])
        return np.split(np.concatenate(residuals), segment_stops[:-1])

    def refine_noise(self, noise: Noise) -> Noise:
        """Alternate between fitting the pilot and estimating its noise. Return the last noise."""
        segments = self.pilot_segments
        for _ in range(MAX_ITERATIONS):
            coefficients, _ = self.fit_coefficients(noise)
            residuals = self.compute_pilot_residuals(coefficients)
            previous_noise = noise
            noise = estimate_noise(segments, residuals, allow_anisotropy=True, initial_noise=noise)
            gain = compute_log_likelihood_ratio(segments, residuals, noise, previous_noise)
            if gain < MIN_LIKELIHOOD_GAIN:
                break
        return noise


def _warn_if_no_neighbours(basis: BaseBasis, segments: Sequence[Segment]) -> None:
    """Warn of a `cutoff` in the wrong units, which would silently give no social force."""
    has_social_terms = basis.columns.body_order.max() > 1
    if has_social_terms and not any(segment.smooth_envs.counts.any() for segment in segments):
        warnings.warn(
            f"No agent has a neighbour within the cutoff, {basis.cutoff:g}. Pass cutoff in the "
            "units of trajs, or omit it to derive it from the tracks.",
            stacklevel=3,
        )

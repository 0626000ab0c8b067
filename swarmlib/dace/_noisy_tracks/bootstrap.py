"""The sampling variability of a fit to tracks, by a multiplier bootstrap."""

import inspect
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._utils.validation import FloatArray, check_int, check_probability
from ...models._simulation import Seed
from ...trajectory import Trajectory
from .._model import Model
from .._response_curves import landmark_force, wall_force
from .instruments import Batch, as_coefficients, as_unknowns
from .preparation import Tracks, prepare_fitted_tracks
from .stages import Stage, restore_stages

#: More blocks give a more precise variance, and longer blocks allow for more autocorrelation.
DEFAULT_BLOCK_COUNT = 40

#: With 2 blocks the multipliers would have a Cauchy distribution, which has no mean.
MIN_BLOCK_COUNT = 3


def resample(
    model: Model, trajs: Tracks, n: int = 200, *, block: int | str | None = None, seed: Seed = 0
) -> list[Model]:
    """Draw models that show the sampling variability of a fit to tracks, for :func:`band`.

    This is a multiplier bootstrap. Each model solves the fit's equations with Σ w_b (s_b − s̄)
    added to Zᵀy, where s_b is the score Zᵀ(y − Xc) of block b, s̄ is the mean score, and w_b is a
    Student's t multiplier. A draw from the prior covers the directions that the data do not
    determine.

    Parameters
    ----------
    model : Model
        The result of :func:`fit_tracks` on these `trajs`.
    trajs : Trajectory, or a list of them
    n : int
        The number of models, at least 2.
    block : int or "video", optional
        The number of frames in a block, by default 1/40 of all frames. "video" resamples whole
        recordings, so the bands also allow for variation between groups. There must be at least
        3 blocks.
    seed : int or numpy.random.Generator, optional
        The seed of the random draws.

    Returns
    -------
    list of Model
        `n` copies of `model`, which differ only in their coefficients.

    Examples
    --------
    >>> recording = sw.models.ManyBody().simulate(15, 5, seed=0, drive=sw.dace.RandomForce(1))
    >>> model = sw.dace.fit_tracks(sw.dace.Basis.social_force(), recording)
    >>> models = sw.dace.resample(model, recording, n=50)
    >>> values = [sw.dace.speed_regulation(sample, 1) for sample in models]
    >>> print(f"{np.mean(values):.1f} ± {np.std(values):.2f}")  # the truth is 0.5
    0.5 ± 0.04
    """
    recordings = prepare_fitted_tracks(model, trajs)
    sample_count = check_int("n", n, minimum=2)
    block_length = _resolve_block_length(block, recordings)
    rng = np.random.default_rng(seed)
    samples = np.zeros((sample_count, len(as_unknowns(model.coefficients))))
    blocks: list[tuple[int, int]] = []
    for stage in restore_stages(model, recordings):
        scores_by_block: dict[tuple[int, int], Any] = defaultdict(float)
        batches = stage.build_batches(recordings)
        equations = stage.build_equations(
            _record_scores(batches, stage, block_length, scores_by_block)
        )
        if not blocks:  # all stages share the blocks and their multipliers
            blocks = sorted(scores_by_block)
            multipliers = _draw_multipliers(sample_count, len(blocks), rng)
        zero_score = np.zeros(equations.stage_mask.sum())
        scores = np.array([scores_by_block.get(key, zero_score) for key in blocks])
        centred_scores = scores - scores.mean(axis=0)
        samples = equations.sample_unknowns(multipliers @ centred_scores, samples, rng)
    return [
        replace(model, coefficients=as_coefficients(unknowns, model.basis)) for unknowns in samples
    ]


def _resolve_block_length(block: int | str | None, recordings: list[Trajectory]) -> int:
    """Return the number of frames in a block, for the `block` argument of `resample`."""
    frame_counts = [recording.n_frames for recording in recordings]
    if block is None:
        return math.ceil(sum(frame_counts) / DEFAULT_BLOCK_COUNT)
    if block == "video":
        return max(frame_counts)
    return check_int("block, unless it is 'video',", block, minimum=1)


def _record_scores(
    batches: Iterable[Batch], stage: Stage, block_length: int, scores_by_block: dict
) -> Iterator[Batch]:
    """Yield each batch, and add its scores Zᵀ(y − Xc) to `scores_by_block`."""
    residual_weights = np.r_[-as_unknowns(stage.model.coefficients[stage.design_columns]), 1]
    for batch in batches:
        residuals = batch.augmented_design @ residual_weights
        sample_scores = np.einsum("sdk,sd->sk", batch.instruments, residuals)
        block_indices = batch.frame_indices // block_length
        for block_index in np.unique(block_indices[batch.instruments.any(axis=(1, 2))]):
            block_score = sample_scores[block_indices == block_index].sum(axis=0)
            scores_by_block[batch.recording_index, block_index] += block_score
        yield batch


def _draw_multipliers(sample_count: int, block_count: int, rng: np.random.Generator) -> FloatArray:
    """Draw Student's t multipliers, which allow for a variance estimated from few blocks."""
    if block_count < MIN_BLOCK_COUNT:
        raise ValueError(
            f"block must divide trajs into {MIN_BLOCK_COUNT} blocks or more, not {block_count}. "
            "Use shorter blocks."
        )
    normal_draws = rng.normal(size=(sample_count, block_count))
    t_scales = np.sqrt(block_count / rng.chisquare(block_count - 1, (sample_count, 1)))
    return normal_draws * t_scales


def band(
    models: Sequence[Model], reading: Callable, *arguments: Any, level: float = 0.95, **options: Any
) -> tuple[FloatArray, FloatArray]:
    """Compute a pointwise confidence band for ``reading(model, *arguments, **options)``.

    Parameters
    ----------
    models : list of Model
        From :func:`resample`.
    reading : callable
        A function of a model, such as :func:`pair_force` or :func:`speed_regulation`.
    *arguments
        Passed to `reading`, after the model.
    level : float
        The confidence level.
    **options
        Passed to `reading`, as in ``band(models, pair_force, distances, speed=2)``.

    Returns
    -------
    low, high : array
        With the shape and units of the result of `reading`. Both are NaN where there were no data:
        where an argument named `speed`, `speeds`, `distances` or `r` is outside the models'
        `support`.

    Examples
    --------
    The truth at a speed of 1 is 0.5, and no agent reached a speed of 10:

    >>> recording = sw.models.ManyBody().simulate(15, 5, seed=0, drive=sw.dace.RandomForce(1))
    >>> model = sw.dace.fit_tracks(sw.dace.Basis.social_force(), recording)
    >>> models = sw.dace.resample(model, recording, n=50)
    >>> low, high = sw.dace.band(models, sw.dace.speed_regulation, [1, 10])
    >>> low.round(1), high.round(1)
    (array([0.4, nan]), array([0.6, nan]))
    """
    if not isinstance(models, Sequence) or len(models) < 2:
        description = len(models) if isinstance(models, Sequence) else type(models).__name__
        raise TypeError(
            f"models must be a list of 2 or more models, not {description}. Pass the result of "
            "resample(model, trajs)."
        )
    tail_probability = (1 - check_probability("level", level)) / 2
    curves = [reading(model, *arguments, **options) for model in models]
    bounds = np.quantile(curves, [tail_probability, 1 - tail_probability], axis=0, method="weibull")
    support_mask = _compute_support_mask(models[0], reading, arguments, options, bounds.shape[1:])
    lower_bound, upper_bound = np.where(support_mask, bounds, np.nan)
    return lower_bound, upper_bound


def _compute_support_mask(
    model: Model, response: Callable, arguments: tuple, options: dict, shape: tuple[int, ...]
) -> np.ndarray:
    """Return the mask of the outputs of `response` whose inputs are within ``model.support``."""
    support_mask = np.ones(shape, bool)
    if not (support := getattr(model, "support", None)):
        return support_mask
    bound_arguments = inspect.signature(response).bind(model, *arguments, **options)
    bound_arguments.apply_defaults()
    ranges_by_response = {
        wall_force: support.wall_distance,
        landmark_force: support.landmark_distance,
    }
    distance_range = ranges_by_response.get(getattr(response, "func", response), support.distance)
    distance_range = distance_range or (np.nan, np.nan)
    ranges_by_parameter = {
        "speed": support.speed,
        "speeds": support.speed,
        "distances": distance_range,
        "r": distance_range,
    }
    for name, (minimum, maximum) in ranges_by_parameter.items():
        if (values := bound_arguments.arguments.get(name)) is None:
            continue
        values = np.linalg.norm(values, axis=-1) if name == "r" else np.asarray(values)
        in_range_mask = (minimum <= values) & (values <= maximum)
        if values.shape == shape[: values.ndim]:
            support_mask[~in_range_mask] = False
        else:  # `response` reduces over its inputs, so all must be in range
            support_mask &= in_range_mask.all()
    return support_mask

"""The stages of a fit to tracks, and their reconstruction from a fitted model."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...trajectory import Trajectory
from .._basis.basis import BaseBasis
from .._model import Model
from .._regression.stages import list_column_stages
from .._track_grids import count_agents_by_frame
from .designs import iterate_designs
from .instruments import Batch, MomentEquations, filter_design
from .likelihood import estimate_noise
from .noise import Noise
from .preparation import PILOT_SIZE, compute_residuals, estimate_motion_prior
from .segments import iterate_segments


def list_stage_columns(basis: BaseBasis) -> list[np.ndarray]:
    """Return the column indices of each stage. The history's stages come last."""
    return [columns for _, columns in list_column_stages(basis, np.arange(len(basis)), "staged")]


class Stage(NamedTuple):
    """One stage of a fit to tracks."""

    model: Model  # with 0 for the coefficients of later stages
    width: int
    columns: np.ndarray
    design_columns: np.ndarray  # of this stage and the earlier ones
    prior: Noise | None
    noise: Noise

    def build_batches(self, recordings: list[Trajectory]) -> Iterator[Batch]:
        has_gap_noise = bool(self.noise.bridging_variance or self.noise.omission_variance)
        segments = iterate_segments(
            recordings,
            self.width,
            self.model.cutoff,
            self.model.lags,
            prior=self.prior,
            with_gap_weights=has_gap_noise,
        )
        for segment in segments:
            targets = segment.get_sample_accelerations()
            designs = iterate_designs(
                self.model, self.columns, self.design_columns, segment, targets
            )
            for design in designs:
                yield filter_design(design, self.noise)

    def build_equations(self, batches: Iterable[Batch]) -> MomentEquations:
        fixed_coefficients = self.model.coefficients.copy()
        fixed_coefficients[self.columns] = 0
        return MomentEquations(
            self.model.basis, batches, self.columns, self.design_columns, fixed_coefficients
        )


def restore_stages(model: Any, recordings: list[Trajectory]) -> Iterator[Stage]:
    """Yield each stage of `model`, a result of `fit_tracks`.

    The noise is estimated again, since a model stores only some of its parameters.
    """
    has_gaps = any(
        (count_agents_by_frame(recording) < recording.n_agents).any() for recording in recordings
    )
    prior = estimate_motion_prior(recordings) if has_gaps else None
    pilot_segments = list(
        iterate_segments(
            recordings,
            model.width,
            model.cutoff,
            model.lags,
            PILOT_SIZE,
            prior=prior,
            with_gap_weights=True,
        )
    )
    noise = Noise(np.nan_to_num(model.tracking_noise), model.drive)
    coefficients = np.zeros_like(model.coefficients)
    design_columns = np.empty(0, np.intp)
    for columns in list_stage_columns(model.basis):
        design_columns = np.union1d(design_columns, columns)
        coefficients[columns] = model.coefficients[columns]
        partial_model = replace(model, coefficients=coefficients)
        residuals = [compute_residuals(partial_model, segment) for segment in pilot_segments]
        noise = estimate_noise(
            pilot_segments, residuals, allow_anisotropy=True, initial_noise=noise
        )
        yield Stage(partial_model, model.width, columns, design_columns, prior, noise)

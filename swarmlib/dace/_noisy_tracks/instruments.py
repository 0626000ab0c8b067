"""The moment equations of a fit to tracks: the innovations are uncorrelated with the past.

With X the filtered design of the smooth states, Z that of the causal states, and y the filtered
accelerations, they are Zᵀ(y − Xc) = 0. So Z holds the instruments, and the fit is two-stage least
squares with a ridge penalty. All arithmetic is real: a complex coefficient is two unknowns.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import blas

from ..._utils.validation import FloatArray
from .._basis.basis import BaseBasis
from .._basis.indices import Function
from .._regression.ridge import LAMBDA_GRID, Ridge
from .._regression.summaries import QRFactor
from .designs import Design
from .kalman import KalmanFilter
from .noise import Noise

#: The evidence selects, in this order, an extra factor on the penalty of the social terms, another
#: on those that depend on the agent's own state, and the exponent of the smoothness prior.
SOCIAL_PENALTIES = (1e-2, 1, 1e2, 1e4, 1e6)
COUPLING_PENALTIES = (1, 1e2, 1e4, 1e6)
PRIOR_EXPONENTS = (4, 6, 8)
DEFAULT_PRIOR_EXPONENT = 6

#: A confidence band must cover the shrinkage bias. So the bootstrap takes the weakest penalties
#: whose log evidence is within this tolerance of the maximum, and divides λ by the divisor.
BOOTSTRAP_EVIDENCE_TOLERANCE = 3
BOOTSTRAP_LAMBDA_DIVISOR = 3

#: Eigenvalues of the scaled ZᵀZ below this fraction of the largest are rounding error.
RANK_TOLERANCE = 1e-13


class Batch(NamedTuple):
    """The filtered equations of a `Design`, for its samples that have an innovation."""

    recording_index: int
    frame_indices: np.ndarray  # (samples,): in the recording
    instruments: FloatArray  # Z: (samples, dims, unknowns)
    augmented_design: FloatArray  # X and then y: (samples, dims, unknowns + 1)
    squared_norms: FloatArray  # (unknowns,): of the design before filtering


def filter_design(design: Design, noise: Noise) -> Batch:
    segment = design.segment
    samples = design.samples
    kalman_filter = KalmanFilter(samples, segment.dt, noise, diffuse_start=True)
    frame_offsets = samples.cell_indices[samples.innovation_mask] // segment.valid_mask.shape[1]
    return Batch(
        segment.recording_index,
        segment.frames.start + frame_offsets,
        kalman_filter.whiten_series(design.instruments),
        kalman_filter.whiten_series(design.augmented_design),
        design.squared_norms,
    )


class RidgeFit(NamedTuple):
    """A ridge problem, with the λ that maximises its evidence."""

    log_evidence: float
    lam: float
    ridge: Ridge


class MomentEquations:
    """The sums ZᵀX and Zᵀy over batches, reduced to about one independent equation per unknown.

    The unknowns are the `columns` of one stage, which are those of Z. X has the `design_columns`,
    which include them. The target is y less X times the `fixed_coefficients` of the whole basis.
    """

    def __init__(
        self,
        basis: BaseBasis,
        batches: Iterable[Batch],
        columns: np.ndarray,
        design_columns: np.ndarray,
        fixed_coefficients: np.ndarray,
    ) -> None:
        self.basis = basis
        self.fixed_unknowns = as_unknowns(fixed_coefficients)
        self.stage_mask = self._build_mask(columns)
        design_mask = self._build_mask(design_columns)
        self.equation_count = 0
        instrument_count = self.stage_mask.sum()
        # BLAS adds to Fortran-ordered arrays in place. It fills only the lower triangle of ZᵀZ.
        gram_matrix = np.zeros((instrument_count, instrument_count), order="F")
        cross_moments = np.zeros((instrument_count, design_mask.sum() + 1), order="F")
        squared_norms = np.zeros(design_mask.sum())
        for batch in batches:
            squared_norms += batch.squared_norms
            if not len(batch.instruments):
                continue
            instruments = batch.instruments.reshape(-1, instrument_count).T
            augmented_design = batch.augmented_design.reshape(-1, cross_moments.shape[1]).T
            blas.dsyrk(1, instruments, 1, gram_matrix, lower=True, overwrite_c=True)
            blas.dgemm(
                1, instruments, augmented_design, 1, cross_moments, trans_b=True, overwrite_c=True
            )
            self.equation_count += instruments.shape[1]
        if not self.equation_count or not gram_matrix.any():
            raise ValueError(
                f"trajs gives {self.equation_count} equations, and no nonzero instrument. The "
                "tracks are too short for this basis and width, or no agent has a neighbour "
                f"within the cutoff, {basis.cutoff:g}."
            )
        self.projector = _compute_projector(gram_matrix)
        self.projected_moments = np.zeros((len(self.projector), len(design_mask) + 1))
        self.projected_moments[:, np.r_[design_mask, True]] = self.projector @ cross_moments
        self.squared_norms = np.zeros(len(design_mask))
        self.squared_norms[design_mask] = squared_norms
        self.squared_norms *= self.stage_mask

    def _build_mask(self, columns: np.ndarray) -> np.ndarray:
        """Return the mask of the unknowns that belong to `columns`."""
        return np.resize(np.isin(np.arange(len(self.basis)), columns), len(self.fixed_unknowns))

    def maximise_evidence(
        self, with_social_terms: bool = True, evidence_tolerance: float = 0
    ) -> RidgeFit:
        """Return the ridge fit whose prior has the highest evidence.

        Among the penalties whose log evidence is within `evidence_tolerance` of the maximum, it
        selects the weakest.
        """
        unknown_count = len(self.fixed_unknowns)
        social_mask = np.resize(self.basis.columns.body_order > 1, unknown_count) & self.stage_mask
        design = self.projected_moments[:, :-1] * self.stage_mask
        if not with_social_terms:
            design = design * ~social_mask
            social_mask[:] = False
        coupling_mask = social_mask & np.resize(_find_coupled_columns(self.basis), unknown_count)
        target = self.projected_moments @ np.r_[-self.fixed_unknowns, 1]
        # This row sets the noise variance in the evidence to 1, which is that of innovations.
        variance_row = np.r_[np.zeros(unknown_count), np.sqrt(self.equation_count)]
        factor = QRFactor(np.vstack([np.c_[design, target], variance_row]))
        # The prior is on the norm of a basis function before filtering, as in a fit to exact data.
        filtered_squared_norms = factor.compute_column_norms()[:-1] ** 2
        nonzero_mask = filtered_squared_norms > 0
        norm_ratios = self.squared_norms / np.where(nonzero_mask, filtered_squared_norms, 1)
        norm_ratios *= filtered_squared_norms.sum() / self.squared_norms.sum()

        @cache
        def fit_ridge(
            social_penalty: float, coupling_penalty: float, prior_exponent: float
        ) -> RidgeFit:
            smoothness_weights = np.resize(self.basis.smoothness(prior_exponent), unknown_count)
            penalty_weights = smoothness_weights * social_penalty**social_mask
            penalty_weights *= coupling_penalty**coupling_mask
            penalty_weights = np.where(nonzero_mask, penalty_weights * norm_ratios, 1)
            ridge = Ridge(factor, penalty_weights, self.equation_count + len(target))
            log_evidences = ridge.compute_log_evidence() / 2
            return RidgeFit(log_evidences.max(), float(LAMBDA_GRID[log_evidences.argmax()]), ridge)

        social_fits = {
            penalty: fit_ridge(penalty, 1, DEFAULT_PRIOR_EXPONENT)
            for penalty in (SOCIAL_PENALTIES if social_mask.any() else (1,))
        }
        social_penalty = _select_weakest_penalty(social_fits, evidence_tolerance)
        coupling_fits = {}
        previous_log_evidence = -np.inf
        for penalty in COUPLING_PENALTIES if coupling_mask.any() else (1,):
            coupling_fits[penalty] = fit_ridge(social_penalty, penalty, DEFAULT_PRIOR_EXPONENT)
            if coupling_fits[penalty].log_evidence < previous_log_evidence:
                break
            previous_log_evidence = coupling_fits[penalty].log_evidence
        coupling_penalty = _select_weakest_penalty(coupling_fits, evidence_tolerance)
        candidate_fits = [
            fit_ridge(social_penalty, coupling_penalty, exponent) for exponent in PRIOR_EXPONENTS
        ]
        return max(candidate_fits, key=lambda fit: fit.log_evidence)

    def sample_unknowns(
        self, score_samples: FloatArray, fixed_samples: FloatArray, rng: np.random.Generator
    ) -> FloatArray:
        """Return a fit for each row of `score_samples` added to Zᵀy, with a random prior mean.

        The rows of `fixed_samples` replace the coefficients of the earlier stages.
        """
        _, lam, ridge = self.maximise_evidence(evidence_tolerance=BOOTSTRAP_EVIDENCE_TOLERANCE)
        lam /= BOOTSTRAP_LAMBDA_DIVISOR
        spectrum = ridge.spectrum
        target_changes = score_samples @ self.projector.T
        target_changes -= (fixed_samples - self.fixed_unknowns) @ self.projected_moments[:, :-1].T
        gradients = target_changes @ (
            self.projected_moments[:, ridge.nonzero_columns] * ridge.scales
        )
        # Drawn for each unknown, since the signs of singular vectors depend on rounding.
        gradients += lam * rng.normal(size=fixed_samples.shape)[:, ridge.nonzero_columns]
        projections = spectrum.projected_target + gradients @ spectrum.right_vectors
        scaled_samples = (
            projections / (spectrum.squared_singular_values + lam**2) @ spectrum.right_vectors.T
        )
        samples = fixed_samples.copy()
        samples[:, ridge.nonzero_columns] += scaled_samples * ridge.scales
        return samples


def _find_coupled_columns(basis: BaseBasis) -> np.ndarray:
    """Return the mask of the interactions that have a factor of the agent's own state.

    A central force and an alignment have none. The others are most of a basis, and are poorly
    determined at high speeds, where there are few samples.
    """
    return np.array(
        [
            isinstance(function, Function) and function.centre.degree > 0
            for member in basis.members
            for function in member.functions
        ]
    )


def _compute_projector(gram_matrix: FloatArray) -> FloatArray:
    """Return the matrix that maps Zᵀr to the components of r in an orthonormal basis of Z.

    It reads only the lower triangle of `gram_matrix`.
    """
    diagonal = gram_matrix.diagonal()
    scales = np.where(diagonal > 0, diagonal, np.inf) ** -0.5
    eigenvalues, eigenvectors = linalg.eigh(gram_matrix * scales * scales[:, None], driver="evd")
    rank_mask = eigenvalues > RANK_TOLERANCE * eigenvalues.max()
    return (eigenvectors[:, rank_mask] / np.sqrt(eigenvalues[rank_mask])).T * scales


def _select_weakest_penalty(
    fits_by_penalty: dict[float, RidgeFit], evidence_tolerance: float
) -> float:
    """Return the penalty with the least penalty · λ², among those with enough evidence."""
    threshold = max(fit.log_evidence for fit in fits_by_penalty.values()) - evidence_tolerance
    shrinkages = {
        penalty: penalty * fit.lam**2
        for penalty, fit in fits_by_penalty.items()
        if fit.log_evidence >= threshold
    }
    return min(shrinkages, key=lambda penalty: shrinkages[penalty])


def as_unknowns(coefficients: np.ndarray) -> FloatArray:
    """Return real `coefficients` unchanged, or else the real parts and then the imaginary parts."""
    if np.iscomplexobj(coefficients):
        return np.r_[coefficients.real, coefficients.imag]
    return coefficients


def as_coefficients(unknowns: FloatArray, basis: BaseBasis) -> np.ndarray:
    """Invert `as_unknowns`."""
    return unknowns if len(unknowns) == len(basis) else [1, 1j] @ unknowns.reshape(2, -1)

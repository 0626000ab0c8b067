"""Fit one response curve by binned least squares, with a block bootstrap."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult, least_squares

from ..._utils.validation import FloatArray
from ...models._aphid_kernels import evaluate_response_curve
from .steps import StepSamples

#: Steps are pooled in bins of distance, so the cost of a fit does not grow with their number.
BIN_COUNT = 600

#: Blocks of time for the bootstrap. Longer blocks allow for longer autocorrelation, but are fewer.
BLOCK_COUNT = 60

#: Bounds on log(range / largest distance). Outside them, the data hardly constrain a range.
MIN_LOG_RANGE = -8
MAX_LOG_RANGE = 2

#: The cost may have local minima, so the first fit starts from each of these log ranges.
INITIAL_LOG_RANGES = (-6, -4, -2)

#: The initial near and far values over the mean outcome: a flat curve, strictly inside the bounds.
INITIAL_RELATIVE_VALUE = 0.99

#: The optimiser stops at this relative change in cost, which determines a curve to about 0.1%.
COST_TOLERANCE = 1e-6


def draw_block_weights(resample_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return the multiplicity of each block in each bootstrap resample, (resamples, blocks)."""
    return rng.multinomial(BLOCK_COUNT, [1 / BLOCK_COUNT] * BLOCK_COUNT, resample_count)


def fit_response_curve(
    samples: StepSamples, parameter_count: int, max_value: float, block_weights: np.ndarray
) -> list[tuple[float, ...]]:
    """Return the curve's parameters for all `samples`, and then for each row of `block_weights`.

    The parameters are the near and far values, from 0 to `max_value`, and one or two ranges. The
    optimiser's variables are of order 1: the values over the mean outcome, and the logarithms of
    the ranges over the largest distance.
    """
    distance_scale = samples.distances.max() or 1.0
    outcome_scale = np.abs(samples.outcomes).mean() or 1.0
    binned_sums = _compute_binned_sums(samples, distance_scale)
    range_count = parameter_count - 2
    lower_bounds = [0, 0] + [MIN_LOG_RANGE] * range_count
    upper_bounds = [max_value / outcome_scale] * 2 + [MAX_LOG_RANGE] * range_count

    def to_parameters(variables: FloatArray) -> tuple[float, ...]:
        limit_values = np.minimum(variables[:2] * outcome_scale, max_value)
        ranges = np.exp(variables[2:]) * distance_scale
        return (*limit_values, *ranges)

    def solve_least_squares(weights: np.ndarray, initial_variables: ArrayLike) -> OptimizeResult:
        step_counts, distance_sums, squared_distance_sums, outcome_sums = weights @ binned_sums
        residual_weights = np.sqrt(step_counts / max(step_counts.sum(), 1)) / outcome_scale
        divisors = np.maximum(step_counts, 1)
        mean_outcomes = outcome_sums / divisors
        mean_distances = distance_sums / divisors
        distance_variances = np.maximum(squared_distance_sums / divisors - mean_distances**2, 0)
        # The curve is not linear within a bin, so average it at the mean ± one standard deviation.
        quadrature_points = mean_distances + [[-1], [1]] * np.sqrt(distance_variances)

        def compute_residuals(variables: FloatArray) -> FloatArray:
            values = evaluate_response_curve.py_func(to_parameters(variables), quadrature_points)
            return residual_weights * (values.mean(axis=0) - mean_outcomes)

        bounds = (lower_bounds, upper_bounds)
        return least_squares(
            compute_residuals, initial_variables, bounds=bounds, ftol=COST_TOLERANCE
        )

    solutions = []
    for log_range in INITIAL_LOG_RANGES:
        initial_variables = np.r_[[INITIAL_RELATIVE_VALUE] * 2, log_range + np.arange(range_count)]
        solutions.append(solve_least_squares(np.ones(BLOCK_COUNT), initial_variables))
    best_solution = min(solutions, key=lambda solution: solution.cost)
    resampled_solutions = [solve_least_squares(row, best_solution.x) for row in block_weights]
    return [to_parameters(solution.x) for solution in (best_solution, *resampled_solutions)]


def _compute_binned_sums(samples: StepSamples, max_distance: float) -> FloatArray:
    """Return the sums of 1, distance, distance² and outcome, (4, blocks, bins)."""
    frame_indices, distances, outcomes = samples
    frame_span = frame_indices[-1] - frame_indices[0] + 1
    block_indices = (frame_indices - frame_indices[0]) * BLOCK_COUNT // frame_span
    # Bins are narrowest at short distances, where the curvature is greatest.
    bin_coordinates = BIN_COUNT * np.sqrt(distances / max_distance)
    bin_indices = np.minimum(bin_coordinates, BIN_COUNT - 1).astype(int)
    flat_indices = block_indices * BIN_COUNT + bin_indices
    sums = [
        np.bincount(flat_indices, weights, BLOCK_COUNT * BIN_COUNT)
        for weights in (None, distances, distances**2, outcomes)
    ]
    return np.reshape(sums, (-1, BLOCK_COUNT, BIN_COUNT))

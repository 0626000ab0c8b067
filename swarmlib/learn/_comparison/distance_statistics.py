"""Statistics of a distance matrix whose row 0 is an observation, and whose other rows are runs."""

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from ..._utils.validation import FloatArray

RunIndices = NDArray[np.int64]

#: A leave-one-out sum of squares below this fraction of the total is a rounding error.
MIN_RELATIVE_SUM_OF_SQUARES = 1e-12

#: Avoids 0 / 0 when all the distances are equal.
MIN_VARIANCE = 1e-300


def compare_energy_scores(
    distances: FloatArray, first_runs: RunIndices, second_runs: RunIndices
) -> tuple[float, float]:
    """Return the second model's energy score minus the first's, and its standard error.

    The error is the standard deviation of that difference with a run as the observation, under
    the model for which it is larger.
    """
    first_scores = _compute_energy_scores(distances, first_runs)
    second_scores = _compute_energy_scores(distances, second_runs)
    differences = second_scores - first_scores
    standard_error = max(differences[runs].std(ddof=1) for runs in (first_runs, second_runs))
    return differences[0], standard_error


def compare_mean_distances(
    distances: FloatArray, first_runs: RunIndices, second_runs: RunIndices
) -> tuple[float, float]:
    """Return the second model's mean distance minus the first's, and Welch's standard error."""
    first_distances = distances[0, first_runs]
    second_distances = distances[0, second_runs]
    standard_error = np.hypot(stats.sem(first_distances), stats.sem(second_distances))
    return second_distances.mean() - first_distances.mean(), standard_error


def standardise_mean_distances(distances: FloatArray) -> FloatArray:
    """Return the leave-one-out z-score of each row's mean, so that no outlier masks itself."""
    row_count = len(distances)
    deviations = distances.mean(axis=1) - distances.mean()
    total_squares = np.sum(deviations**2)
    leave_one_out_squares = total_squares - deviations**2 * row_count / (row_count - 1)
    min_squares = MIN_RELATIVE_SUM_OF_SQUARES * total_squares
    variances = np.maximum(leave_one_out_squares, min_squares) / (row_count - 2)
    return deviations * row_count / (row_count - 1) / np.sqrt(variances + MIN_VARIANCE)


def _compute_energy_scores(distances: FloatArray, run_indices: RunIndices) -> FloatArray:
    """Return one model's energy score, E d(X, y) - E d(X, X') / 2, with each row as y.

    X and X' are distinct runs in `run_indices`. A run that serves as y is excluded from them.
    """
    distance_sums = distances[:, run_indices].sum(axis=1)
    member_mask = np.isin(np.arange(len(distances)), run_indices)
    run_counts = len(run_indices) - member_mask
    pair_counts = run_counts * (run_counts - 1)
    pair_distance_sums = distance_sums[run_indices].sum() - 2 * member_mask * distance_sums
    return distance_sums / run_counts - pair_distance_sums / pair_counts / 2

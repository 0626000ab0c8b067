"""Test whether an observation is exchangeable with a model's runs, for `Comparison.adequacy`."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from ..._utils.validation import FloatArray, check_probability
from .distance_statistics import RunIndices, standardise_mean_distances
from .distributions import DistributionSample

#: Added to a significance level, so that a p-value equal to it is significant despite rounding.
ALPHA_TOLERANCE = 1e-12

#: Distances between CDFs are rounded, so that floating-point errors do not break ties.
CDF_DISTANCE_DECIMALS = 9


class AdequacyTest(NamedTuple):
    """The outcome of `Comparison.classify_models`, and the columns of `Comparison.adequacy`."""

    outcome: str
    p: float
    worst: str
    oddness: float


def compute_alpha(level: float, null_sample_count: int, count_name: str) -> float:
    """Return the significance level 1 - `level`, if a permutation test can reach it.

    `count_name` is the user's parameter that sets `null_sample_count`, for the error message.
    """
    alpha = 1 - check_probability("level", level) + ALPHA_TOLERANCE
    if alpha * (null_sample_count + 1) < 1:
        raise ValueError(
            f"With {null_sample_count} {count_name}, the smallest p-value is "
            f"1/{null_sample_count + 1}, which is not significant at level={level:g}. Increase "
            f"{count_name}."
        )
    return alpha


def assess_adequacy(
    separations: Mapping[str, FloatArray],
    run_indices: RunIndices,
    samples: Mapping[str, DistributionSample],
    is_deterministic: bool,
    level: float,
    margin: float,
) -> AdequacyTest:
    """Test the model whose runs are the rows `run_indices` of `separations`."""
    alpha = compute_alpha(level, len(run_indices), "runs")
    margin = check_probability("margin", margin)
    anomaly_scores = _compute_anomaly_scores(separations, run_indices, samples)
    statistics = anomaly_scores.max(axis=1).to_numpy()
    p_value = np.mean(statistics >= statistics[0])
    upper_bound = max((sample.compute_upper_bound(level) for sample in samples.values()), default=1)
    discrepancy = max((sample.compute_discrepancy() for sample in samples.values()), default=0)
    if p_value > alpha and upper_bound < margin:
        outcome = "fits"
    elif p_value <= alpha and (not is_deterministic or discrepancy > margin):
        outcome = "does not fit"
    else:
        outcome = "undecided"
    return AdequacyTest(outcome, p_value, anomaly_scores.iloc[0].idxmax(), statistics[0])


def _compute_anomaly_scores(
    separations: Mapping[str, FloatArray],
    run_indices: RunIndices,
    samples: Mapping[str, DistributionSample],
) -> pd.DataFrame:
    """Return a row for the observation and each run, and a column per summary or quantity."""
    row_indices = np.r_[0, run_indices]
    scores = {
        name: abs(standardise_mean_distances(distances[np.ix_(row_indices, row_indices)]))
        for name, distances in separations.items()
    }
    # One-sided: a distribution that is unusually close to the runs' does not reject a model.
    for name, sample in samples.items():
        distances = cdist(sample.cdfs, sample.cdfs, "chebyshev").round(CDF_DISTANCE_DECIMALS)
        scores[name] = standardise_mean_distances(distances)
    return pd.DataFrame(scores)

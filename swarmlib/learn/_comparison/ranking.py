"""Rank pairs of models by their distances to an observation, for `Comparison.differences`."""

from collections.abc import Mapping
from itertools import combinations

import pandas as pd
from scipy import stats

from ..._utils.validation import FloatArray, check_int, check_probability
from .distance_statistics import RunIndices, compare_energy_scores, compare_mean_distances


def rank_models(
    separations: Mapping[str, FloatArray],
    runs_by_model: Mapping[str, RunIndices],
    level: float,
    experiments: int,
    method: str,
) -> pd.DataFrame:
    """Return the table of `Comparison.differences`. `runs_by_model` indexes `separations`."""
    if method not in ("score", "distance"):
        raise ValueError(f"method must be 'score' or 'distance', not {method!r}.")
    if len(runs_by_model) < 2:
        raise ValueError(
            f"differences() requires at least two models, not {list(runs_by_model)}. To test a "
            "single model, use adequacy()."
        )
    compare_models = compare_energy_scores if method == "score" else compare_mean_distances
    model_pairs = list(combinations(runs_by_model.items(), 2))
    experiment_count = check_int("experiments", experiments, minimum=1)
    test_count = len(model_pairs) * len(separations) * experiment_count
    alpha_per_test = (1 - check_probability("level", level)) / test_count
    run_count = len(next(iter(runs_by_model.values())))
    critical_value = stats.t.isf(alpha_per_test / 2, run_count - 1)

    rows = []
    for summary_name, distances in separations.items():
        for (first_model, first_runs), (second_model, second_runs) in model_pairs:
            difference, standard_error = compare_models(distances, first_runs, second_runs)
            low = difference - critical_value * standard_error
            high = difference + critical_value * standard_error
            preferred_model = first_model if low > 0 else second_model if high < 0 else ""
            interval = (difference, low, high)
            rows.append((summary_name, first_model, second_model, *interval, preferred_model))
    columns = ["summary", "first", "second", "difference", "low", "high", "preferred"]
    return pd.DataFrame(rows, columns=columns).set_index("summary")

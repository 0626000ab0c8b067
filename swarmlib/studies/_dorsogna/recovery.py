"""Recover (C, ℓ) and the phenotype of a run, after Bhaskar et al. (2019)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from threadpoolctl import threadpool_limits

from ... import topology
from ..._sweep.runner import sweep
from ..._utils.threads import resolve_worker_count
from ..._utils.validation import FloatArray, check_float
from ...learn._metrics import assign_medoids, compute_centred_gram_matrix
from ...models import DOrsogna
from .. import grid
from .._tables import summarise_proportion
from .classification import ColumnFeatures, GramFeatures, build_svm, make_cell_labels, make_folds

Features = ColumnFeatures | GramFeatures

#: Accuracy in % for (C, ℓ), from slide 20 of L. Ziegelmeier's talk at ICERM on 7 August 2019.
PUBLISHED_ACCURACIES = {
    "P": {"SVM": 57.7, "PCA 3": 46.7},
    "M_ang": {"SVM": 34.4, "PCA 3": 30.0},
    "M_abs": {"SVM": 68.0, "PCA 3": 58.8},
    "D_NN": {"SVM": 91.1, "PCA 3": 81.5},
    "all four": {"SVM": 89.2, "PCA 3": 68.6},
    "delayed b0": {"SVM": 99.6, "PCA 87": 99.7, "PCA 3": 89.7},
    "delayed b1": {"SVM": 99.3, "PCA 87": 99.9, "PCA 3": 82.8},
    "delayed b0 and b1": {"SVM": 99.1, "PCA 87": 99.7, "PCA 3": 89.6},
}

CLOUD_TYPES = "position", "delayed"

#: The feature set that also has supervised reductions, and subsets of its frames.
MAIN_FEATURE_NAME = "delayed b0 and b1"

#: The length of one order parameter's series, to which the paper reduces the crockers.
COMPONENT_COUNT = 87

#: With fewer runs per principal component, the discriminants would fit noise.
MIN_RUNS_PER_COMPONENT = 4


def simulate_features(
    seed: np.random.Generator, C: float, ell: float, step: float, duration: float = 100
) -> dict[str, Any]:
    """Simulate one run, and return its order parameters and crockers."""
    run = DOrsogna(C, ell).simulate(grid.AGENT_COUNT, duration, grid.RECORD_EVERY, seed, step=step)
    bounded_run = grid.held(run)
    position_clouds = topology.positions(bounded_run, every=grid.EVERY)
    delayed_clouds = topology.delayed(bounded_run, lag=grid.LAG, every=grid.EVERY)
    return {
        "order": grid.compute_order_series(run[:: grid.EVERY]),
        "displacement_order": grid.compute_order_from_displacements(run, grid.EVERY, grid.LAG),
        "position": grid.compute_betti_numbers(position_clouds),
        "delayed": grid.compute_betti_numbers(delayed_clouds),
    }


def recovery(
    size: int = 100, *, step: float = 0.01, duration: float = 100, **options: Any
) -> pd.DataFrame:
    """Classify and cluster D'Orsogna runs from 25 (C, ℓ) cells, by many kinds of feature.

    The protocol is that of Bhaskar et al. (2019).

    Parameters
    ----------
    size : int
        The number of runs per cell, 5 or more.
    step : float
        The integrator's time step.
    duration : float
        The length of each run in model time, 5 or more.
    **options
        `seed`, `folder` and `n_jobs`, as in :func:`~swarmlib.sweep`.

    Returns
    -------
    pandas.DataFrame
        One row per `features`, `method` and `label`, which counts the correct predictions. `count`
        of `runs` gives the `percent`, and `low` and `high` are its 95% interval. `published` is the
        published accuracy in %, or NaN, and `wrong_in_collapse` counts the errors in cells that
        collapse.

    Examples
    --------
    This study is slow even at a small size, so the example opens its stored table. Calling
    `run_study` would compute that table again.

    >>> from functools import partial
    >>> table = sw.studies.load_stored("recovery")
    >>> run_study = partial(sw.studies.recovery, size=table.attrs["size"])
    >>> rows = table.query("method == 'SVM' and label == 'parameters'").set_index("features")
    >>> print(rows.percent["delayed b0 and b1"] > rows.percent["P"])
    True
    """
    cell_labels = make_cell_labels(size)
    duration = check_float("duration", duration, minimum=5)
    cases = [cell | {"step": step, "duration": duration} for cell in grid.CELLS]
    results = sweep(simulate_features, cases, size, **options)
    return score_runs(results, cell_labels, options.get("n_jobs"))


def score_runs(
    results: dict[str, np.ndarray], cell_labels: np.ndarray, n_jobs: int | None
) -> pd.DataFrame:
    """Return the table of :func:`recovery`, from the stacked outputs of `simulate_features`."""
    targets = {"parameters": cell_labels, "phenotype": np.array(grid.PHENOTYPES)[cell_labels]}
    thread_pool = Parallel(resolve_worker_count(n_jobs), require="sharedmem")
    with threadpool_limits(1):  # every core has a task, so BLAS threads would only compete
        feature_sets = _build_order_features(results) | _build_crocker_features(
            results, thread_pool
        )
        # The slowest task starts first, so that no core is idle while it finishes.
        names = sorted(feature_sets, key=lambda name: name != MAIN_FEATURE_NAME)
        row_groups = thread_pool(
            delayed(_score_features)(name, feature_sets[name], targets) for name in names
        )
    rows_by_name = dict(zip(names, row_groups))
    return pd.DataFrame([row for name in feature_sets for row in rows_by_name[name]])


def _build_order_features(results: dict[str, np.ndarray]) -> dict[str, Features]:
    series = results["order"]
    all_series = series.reshape(len(series), -1)
    displacement_series = results["displacement_order"].reshape(len(series), -1)
    return {
        "P": ColumnFeatures(series[:, 0]),
        "M_ang": ColumnFeatures(series[:, 1]),
        "M_abs": ColumnFeatures(series[:, 2]),
        "D_NN": ColumnFeatures(series[:, 3]),
        "log D_NN": ColumnFeatures(np.log(series[:, 3])),
        "all four": ColumnFeatures(all_series),
        "all four, standardised": ColumnFeatures(all_series, is_standardised=True),
        "all four from displacements, standardised": ColumnFeatures(
            displacement_series, is_standardised=True
        ),
    }


def _build_crocker_features(
    results: dict[str, np.ndarray], thread_pool: Parallel
) -> dict[str, Features]:
    crockers = {
        f"{cloud_type} b{degree}": results[cloud_type][:, degree]
        for cloud_type in CLOUD_TYPES
        for degree in (0, 1)
    }
    frame_subsets = {
        f"{MAIN_FEATURE_NAME}, first 3 frames": results["delayed"][:, :, :3],
        f"{MAIN_FEATURE_NAME}, last frame": results["delayed"][:, :, -1],
    }
    crockers |= frame_subsets
    matrices = thread_pool(
        delayed(compute_centred_gram_matrix)(betti_numbers.reshape(len(betti_numbers), -1))
        for betti_numbers in crockers.values()
    )
    matrix_by_name = dict(zip(crockers, matrices))
    feature_sets: dict[str, Features] = {}
    for cloud_type in CLOUD_TYPES:
        b0_matrix = matrix_by_name[f"{cloud_type} b0"]
        b1_matrix = matrix_by_name[f"{cloud_type} b1"]
        feature_sets[f"{cloud_type} b0"] = GramFeatures(b0_matrix)
        feature_sets[f"{cloud_type} b1"] = GramFeatures(b1_matrix)
        # Concatenating two sets of columns adds their inner products.
        feature_sets[f"{cloud_type} b0 and b1"] = GramFeatures(b0_matrix + b1_matrix)
    return feature_sets | {name: GramFeatures(matrix_by_name[name]) for name in frame_subsets}


def _score_features(
    feature_name: str, features: Features, targets: dict[str, np.ndarray]
) -> list[dict[str, Any]]:
    """Return the table's rows for one feature set."""
    collapse_mask = targets["phenotype"] == "collapse"
    rows = []
    for method, target_name, predictions in predict_targets(feature_name, features, targets):
        correct_mask = predictions == targets[target_name]
        row = summarise_proportion(
            correct_mask, features=feature_name, method=method, label=target_name
        )
        row["wrong_in_collapse"] = int((~correct_mask & collapse_mask).sum())
        published_accuracy = PUBLISHED_ACCURACIES.get(feature_name, {}).get(method)
        row["published"] = published_accuracy if target_name == "parameters" else None
        rows.append(row)
    return rows


def predict_targets(
    feature_name: str, features: Features, targets: dict[str, np.ndarray]
) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield (method, target name, predictions). Every step of an SVM is fitted within a fold."""
    predictions: dict[str, dict[str, np.ndarray]] = {target_name: {} for target_name in targets}
    for train_indices, test_indices in make_folds(targets["parameters"]):
        methods = _prepare_methods(feature_name, features, train_indices)
        for target_name, labels in targets.items():
            for method in methods if target_name == "parameters" else ["SVM"]:
                classifier, inputs = methods[method]
                classifier.fit(inputs[train_indices], labels[train_indices])
                output = predictions[target_name].setdefault(method, np.empty_like(labels))
                output[test_indices] = classifier.predict(inputs[test_indices])
    distances = features.compute_distances().T  # symmetric; in this layout PAM needs no copy
    for target_name, labels in targets.items():
        for method, predicted_labels in predictions[target_name].items():
            yield method, target_name, predicted_labels
        yield "k-medoids", target_name, labels[assign_medoids(distances, len(np.unique(labels)))]


def _prepare_methods(
    feature_name: str, features: Features, train_indices: np.ndarray
) -> dict[str, tuple[Any, FloatArray]]:
    """Return the classifier of each method that applies, and its input for every run."""
    run_count, column_count = features.matrix.shape
    component_counts = [3, COMPONENT_COUNT] if column_count > COMPONENT_COUNT else [3]
    fold = features.prepare_fold(train_indices, max(component_counts))
    methods = {"SVM": (fold.svm, fold.svm_features)}
    for count in component_counts:
        methods[f"PCA {count}"] = build_svm(), fold.components[:, :count]
    if feature_name == MAIN_FEATURE_NAME:
        components = fold.components[:, : run_count // MIN_RUNS_PER_COMPONENT]
        nca = NeighborhoodComponentsAnalysis(3, init="identity")
        methods["LDA 3"] = build_svm(LinearDiscriminantAnalysis(n_components=3)), components
        methods["NCA 3"] = build_svm(LinearDiscriminantAnalysis(), nca), components
    return methods

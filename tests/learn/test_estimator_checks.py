"""scikit-learn's estimator checks, which supply arrays where our estimators take trajectories.

An adapter subclass validates each array as scikit-learn does, turns its rows into trajectories,
and calls the real method. So the checks of dtype, NaN, sparse input and `n_features_in_` test the
adapter. The others test the estimator: cloning, pickling, repeated fits, subsets and orders of the
samples, pipelines, output containers, accuracy, and the agreement of the prediction methods.
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.utils import estimator_checks
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

import swarmlib as sw
from swarmlib.learn import CrockerFeatures, Detector, OrderFeatures, look

POSITIONS, VELOCITIES = np.random.default_rng(0).normal(size=(2, 6, 2))


@cache
def build_trajectory(row, frame_count):
    """Six agents. The first value of `row` sets their spacing, and the last their common drift."""
    log_spacing, drift = np.arctan([row[0], row[-1]])
    times = np.arange(frame_count)[:, None, None] / 50
    positions = POSITIONS + times * (VELOCITIES + np.array([2 + drift, 0]))
    return sw.Trajectory(positions * np.exp(log_spacing / 4))


@cache
def build_features(row):
    return look(build_trajectory(row, 20))


class ArrayInputMixin:
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        return tags

    def validate_rows(self, X, reset):
        if not reset:
            check_is_fitted(self)
        return list(map(tuple, validate_data(self, X, reset=reset, dtype=float)))


class FeaturesAdapterMixin(ArrayInputMixin):
    def convert_rows(self, X, reset):
        return [build_trajectory(row, 2) for row in self.validate_rows(X, reset)]

    def fit(self, X, y=None):
        return super().fit(self.convert_rows(X, reset=True), y)

    def transform(self, X):
        runs = self.convert_rows(X, reset=False)
        return super().transform(pd.Series(runs, X.index) if isinstance(X, pd.DataFrame) else runs)


class CrockerAdapter(FeaturesAdapterMixin, CrockerFeatures):
    pass


class OrderAdapter(FeaturesAdapterMixin, OrderFeatures):
    pass


class DetectorAdapter(ArrayInputMixin, Detector):
    """Also maps the checks' two class labels, such as 1 and 2, to False and True."""

    def fit(self, X, y):
        X, y = validate_data(self, X, y, dtype=float)
        if type_of_target(y, input_name="y", raise_unknown=True) != "binary":
            raise ValueError(f"Only binary classification is supported, not {type_of_target(y)}.")
        self.classes_, is_sick = np.unique(y, return_inverse=True)
        return super().fit([build_features(tuple(row)) for row in X], is_sick)

    def decision_function(self, X):
        return super().decision_function(map(build_features, self.validate_rows(X, reset=False)))

    def predict(self, X):
        is_sick = super().predict(X)
        return self.classes_[is_sick.astype(int)]

    def score(self, X, y):
        looks = list(map(build_features, self.validate_rows(X, reset=False)))
        detector = Detector()
        vars(detector).update(vars(self))
        return detector.score(looks, np.equal(y, self.classes_[1]))


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr("swarmlib.learn._detection.set_network.TRAINING_STEPS", 30)


@estimator_checks.parametrize_with_checks(
    [CrockerAdapter(scales=4, n_jobs=1), OrderAdapter(), DetectorAdapter()]
)
def test_estimator_check_passes(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("estimator", [CrockerAdapter(scales=4, n_jobs=1), OrderAdapter()])
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
    ],
)
def test_output_check_passes(estimator, check):
    check(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", [CrockerFeatures(), OrderFeatures(), Detector()])
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
        estimator_checks.check_set_params,
        estimator_checks.check_valid_tag_types,
        estimator_checks.check_mixin_order,
    ],
)
def test_check_without_data_passes_without_adapter(estimator, check):
    check(type(estimator).__name__, estimator)

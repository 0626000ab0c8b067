"""The labels, folds and classifier with which runs are assigned to the cells of the grid."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import KernelCenterer, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.extmath import randomized_svd

from ..._utils.validation import FloatArray, check_int
from .. import grid

FOLD_COUNT = 5

#: With features of unit total variance, a penalty this large makes the margin nearly hard.
SVM_PENALTY = 1e4

#: Where classes overlap, a tighter tolerance takes minutes longer and gives the same accuracy.
SVM_TOLERANCE = 0.1

#: These apply the Gram matrix 7 times, as do the 7 iterations of scikit-learn's PCA on columns.
POWER_ITERATION_COUNT = 3

#: At unit total variance, a smaller eigenvalue of a Gram matrix is rounding error.
MIN_EIGENVALUE = 1e-12


def make_cell_labels(size: int) -> NDArray[np.int64]:
    """Return the cell index of each run, in a sweep with `size` runs per cell."""
    runs_per_cell = check_int("size, the runs per cell,", size, minimum=FOLD_COUNT)
    return np.repeat(np.arange(len(grid.CELLS)), runs_per_cell)


def make_folds(cell_labels: NDArray[np.int64]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the training and test indices of each fold, stratified by cell."""
    # The runs are independent, so they need no shuffling.
    return list(StratifiedKFold(FOLD_COUNT).split(cell_labels, cell_labels))


class UnitVarianceScaler(TransformerMixin, BaseEstimator):
    """Centre the columns and scale them to a total variance of 1, to remove the common unit."""

    def fit(self, X: FloatArray, y: object = None) -> UnitVarianceScaler:
        self.mean_ = X.mean(axis=0)
        self.scale_ = np.sqrt(X.var(axis=0).sum()) or 1.0
        return self

    def transform(self, X: FloatArray) -> FloatArray:
        return (X - self.mean_) / self.scale_


def build_svm(*transformers: Any) -> Pipeline:
    """Return a pipeline of `transformers` and a linear one-versus-one support vector machine."""
    return make_pipeline(*transformers, UnitVarianceScaler(), _build_svc("linear"))


def _build_svc(kernel: str) -> SVC:
    return SVC(kernel=kernel, C=SVM_PENALTY, tol=SVM_TOLERANCE)


class FoldInputs(NamedTuple):
    """Arrays with a row for every run, from steps that are fitted to the training runs alone."""

    svm: Any  # an unfitted classifier for `svm_features`
    svm_features: FloatArray
    components: FloatArray  # principal components, by decreasing variance


@dataclass(frozen=True)
class ColumnFeatures:
    """Features as a matrix (runs, columns)."""

    matrix: FloatArray
    is_standardised: bool = False

    def prepare_fold(self, train_indices: np.ndarray, component_count: int) -> FoldInputs:
        matrix = self._scale_columns(train_indices)
        pca = PCA(component_count, random_state=0).fit(matrix[train_indices])
        return FoldInputs(build_svm(), matrix, pca.transform(matrix))

    def compute_distances(self) -> FloatArray:
        return pairwise_distances(self._scale_columns(slice(None)))

    def _scale_columns(self, train_indices: np.ndarray | slice) -> FloatArray:
        if not self.is_standardised:
            return self.matrix
        return StandardScaler().fit(self.matrix[train_indices]).transform(self.matrix)


@dataclass(frozen=True)
class GramFeatures:
    """Features as their inner products (runs, runs), which is faster if they have many columns.

    A linear SVM, PCA and distances depend on nothing else.
    """

    matrix: FloatArray

    def prepare_fold(self, train_indices: np.ndarray, component_count: int) -> FoldInputs:
        products = self.matrix.take(train_indices, axis=1)
        products = KernelCenterer().fit(products[train_indices]).transform(products, copy=False)
        total_variance = products[train_indices, np.arange(len(train_indices))].mean()
        products /= total_variance or 1.0  # as in UnitVarianceScaler
        eigenvectors, eigenvalues, _ = randomized_svd(
            products[train_indices], component_count, n_iter=POWER_ITERATION_COUNT, random_state=0
        )
        axes = eigenvectors / np.sqrt(np.maximum(eigenvalues, MIN_EIGENVALUE))
        return FoldInputs(_build_svc("precomputed"), products, products @ axes)

    def compute_distances(self) -> FloatArray:
        squared_norms = self.matrix.diagonal()
        squared_distances = np.add.outer(squared_norms, squared_norms)
        squared_distances -= 2 * self.matrix
        np.maximum(squared_distances, 0, out=squared_distances)
        return np.sqrt(squared_distances, out=squared_distances)

"""Posterior samples from a regression of parameters on features, and from its residuals."""

import math
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.neighbors import NearestNeighbors

from ..._utils.validation import FloatArray

#: More principal components keep more of the features' information, and more of their noise.
MAX_PCA_COMPONENTS = 30

#: The rank of the kernel's approximation, which trades accuracy against time.
MAX_KERNEL_COMPONENTS = 600

#: Candidates for cross-validation: the Gaussian kernel's gamma × the total variance of the inputs.
RELATIVE_GAMMAS = (0.25, 1, 4)
RIDGE_PENALTIES = np.logspace(-5, 1, 7)


class _KernelRidgeFit(NamedTuple):
    kernel_map: Nystroem
    ridge: RidgeCV
    leave_one_out_predictions: FloatArray


class PosteriorSampler:
    """Approximate Bayesian computation, with a learnt summary and a regression adjustment.

    The summary is a kernel ridge prediction of `targets` (simulations, parameters) from `points`.
    A posterior sample is a new prediction plus the leave-one-out residual of one of the
    2 √simulations simulations with the nearest predictions.
    """

    def __init__(self, points: FloatArray, targets: FloatArray) -> None:
        self._pca = PCA(min(MAX_PCA_COMPONENTS, points.shape[1]), random_state=0).fit(points)
        components = self._pca.transform(points)
        fits = [_fit_kernel_ridge(components, targets, gamma) for gamma in RELATIVE_GAMMAS]
        self._kernel_map, self._ridge, predictions = max(
            fits, key=lambda fit: fit.ridge.best_score_
        )
        self._residuals = targets - predictions
        sample_count = int(2 * math.sqrt(len(points)))
        self._neighbour_search = NearestNeighbors(n_neighbors=sample_count).fit(predictions)

    def sample_targets(self, points: FloatArray) -> FloatArray:
        """Return posterior samples of the targets, (points, samples, parameters)."""
        kernel_features = self._kernel_map.transform(self._pca.transform(points))
        predictions = self._ridge.predict(kernel_features).reshape(len(points), -1)
        neighbour_indices = self._neighbour_search.kneighbors(predictions, return_distance=False)
        return predictions[:, None] + self._residuals[neighbour_indices]


def _fit_kernel_ridge(
    points: FloatArray, targets: FloatArray, relative_gamma: float
) -> _KernelRidgeFit:
    """Fit at one kernel width, with the penalty that has the smallest leave-one-out error."""
    total_variance = points.var(axis=0).sum()
    kernel_map = Nystroem(
        gamma=relative_gamma / total_variance,
        n_components=min(len(points), MAX_KERNEL_COMPONENTS),
        random_state=0,
    )
    ridge = RidgeCV(RIDGE_PENALTIES, scoring="neg_mean_absolute_error", store_cv_results=True)
    ridge.fit(kernel_map.fit_transform(points), targets)
    penalty_index = list(RIDGE_PENALTIES).index(ridge.alpha_)
    predictions = ridge.cv_results_[..., penalty_index].reshape(targets.shape)
    return _KernelRidgeFit(kernel_map, ridge, predictions)

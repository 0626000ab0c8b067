"""A test of whether observed features are an outlier among simulated ones."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from ..._utils.validation import FloatArray

#: Simulations that reconstruct a point. More of them span more directions, but are less local.
NEIGHBOUR_COUNT = 60

#: Relative to the mean diagonal of the neighbours' Gram matrix, which may be singular.
RELATIVE_RIDGE = 1e-3

#: Reconstruction errors are divisors, so this fraction of their mean is added to each.
RELATIVE_ERROR_FLOOR = 0.01

#: Keeps the divisors positive even if every reconstruction is exact.
ABSOLUTE_ERROR_FLOOR = 1e-12


class MisfitTest:
    """Score a point by the error with which its nearest simulations reconstruct it.

    The variance of the features depends on the parameters, so the anomaly score is a local ratio:
    the point's reconstruction error over the mean error of its neighbours.
    """

    def __init__(self, simulated_points: FloatArray) -> None:
        self._simulated_points = simulated_points
        self._neighbour_search = NearestNeighbors(n_neighbors=NEIGHBOUR_COUNT).fit(simulated_points)
        neighbour_indices = self._neighbour_search.kneighbors(return_distance=False)
        errors = self._compute_reconstruction_errors(simulated_points, neighbour_indices)
        self._error_scales = errors + RELATIVE_ERROR_FLOOR * errors.mean() + ABSOLUTE_ERROR_FLOOR
        self._null_scores = errors / self._error_scales[neighbour_indices].mean(axis=1)

    def compute_p_values(self, points: FloatArray) -> FloatArray:
        """Return (1 + simulations with at least the point's anomaly score) / (1 + simulations)."""
        neighbour_indices = self._neighbour_search.kneighbors(points, return_distance=False)
        errors = self._compute_reconstruction_errors(points, neighbour_indices)
        anomaly_scores = errors / self._error_scales[neighbour_indices].mean(axis=1)
        exceedance_counts = (self._null_scores >= anomaly_scores[:, None]).sum(axis=1)
        return (1 + exceedance_counts) / (1 + len(self._null_scores))

    def _compute_reconstruction_errors(
        self, points: FloatArray, neighbour_indices: np.ndarray
    ) -> FloatArray:
        """Return each point's distance from the best affine combination of its neighbours."""
        errors = np.zeros(len(points))
        for index, point in enumerate(points):
            offsets = self._simulated_points[neighbour_indices[index]] - point
            gram_matrix = offsets @ offsets.T
            if ridge := RELATIVE_RIDGE * gram_matrix.diagonal().mean():
                regularised_matrix = gram_matrix + ridge * np.eye(NEIGHBOUR_COUNT)
                weights = np.linalg.solve(regularised_matrix, np.ones(NEIGHBOUR_COUNT))
                errors[index] = np.linalg.norm(weights @ offsets) / weights.sum()
        return errors

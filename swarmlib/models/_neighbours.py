"""The neighbours of all samples as flat arrays, for rules that are written in NumPy."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._spatial.environments import Environments, list_pairs_within, require_environments
from .._utils.validation import FloatArray


class NeighbourPairs(NamedTuple):
    """One row for each pair of a sample and a neighbour, sorted by sample."""

    sample_indices: NDArray[np.integer]
    offsets: FloatArray  # (pairs, dims), from the sample to the neighbour
    relative_velocities: FloatArray
    sample_count: int

    def compute_distances(self) -> FloatArray:
        """Return the distance of each pair, as a column (pairs, 1)."""
        return np.linalg.norm(self.offsets, axis=1, keepdims=True)

    def compute_row_bounds(self) -> NDArray[np.intp]:
        """Return `bounds` such that sample i has the rows ``bounds[i]:bounds[i + 1]``."""
        return np.searchsorted(self.sample_indices, np.arange(self.sample_count + 1))

    def sum_by_sample(self, values: FloatArray) -> FloatArray:
        """Sum `values` (pairs, columns) into (samples, columns)."""
        sums = [np.bincount(self.sample_indices, column, self.sample_count) for column in values.T]
        return np.transpose(sums).astype(float)  # bincount returns integers if there is no pair


def list_neighbour_pairs(envs: Environments, dims: int, cutoff: float) -> NeighbourPairs:
    """Check that `envs` suit a rule with these `dims` and `cutoff`, and return their pairs."""
    require_environments(envs, dims, cutoff)
    sample_indices, offsets, relative_velocities = list_pairs_within(envs, cutoff)
    return NeighbourPairs(sample_indices, offsets, relative_velocities, len(envs))

"""NumPy operations on arrays of vectors (..., dims). A vector with a NaN is absent."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .validation import FloatArray


def freeze_array[Array: np.ndarray](array: Array) -> Array:
    """Make a newly computed `array` read-only, so that a Trajectory takes it without a copy."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner.flags.writeable = False
        owner = owner.base
    return array


def as_immutable(array: FloatArray) -> FloatArray:
    """Return `array`, or a read-only copy if its memory can be written through another array."""
    owner: Any = array
    while isinstance(owner, np.ndarray) and not owner.flags.writeable:
        if owner.base is None:
            return array
        owner = owner.base
    return freeze_array(array.copy())


def as_kernel_indices(indices: np.ndarray) -> NDArray[np.intp]:
    """Return a read-only, contiguous view or copy, so that a kernel is compiled for one type."""
    array = np.ascontiguousarray(indices, np.intp).view()
    array.flags.writeable = False
    return array


def is_present(vectors: FloatArray) -> NDArray[np.bool_]:
    """Return a mask (...) of the `vectors` that have no NaN component."""
    return ~np.isnan(np.einsum("...d->...", vectors))  # much faster than sum on a short axis


def find_last_present(present_mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return, for each (frame, agent), the latest frame up to it with that agent present, or 0."""
    frame_indices = np.arange(len(present_mask))[:, None]
    return np.maximum.accumulate(present_mask * frame_indices)


def find_roots(parent_indices: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the root of each node of a forest, in which a root is its own parent."""
    # Pointer jumping: each pass doubles the number of links that an ancestor spans.
    ancestor_indices = parent_indices
    while not np.array_equal(next_indices := ancestor_indices[ancestor_indices], ancestor_indices):
        ancestor_indices = next_indices
    return ancestor_indices


def compute_norms(vectors: FloatArray) -> FloatArray:
    return np.sqrt(np.einsum("...d,...d", vectors, vectors))


def compute_ratio(
    numerator: np.ndarray, denominator: np.ndarray, fill_value: float = np.nan
) -> FloatArray:
    """Divide, with `fill_value` where `denominator` is not positive."""
    quotient = np.full(numerator.shape, fill_value)
    return np.divide(numerator, denominator, out=quotient, where=denominator > 0)


def normalise_vectors(vectors: FloatArray, fill_value: float = 0.0) -> FloatArray:
    """Return unit vectors. Each component of a zero vector becomes `fill_value`."""
    norms = compute_norms(vectors)[..., None]
    return np.divide(vectors, norms, out=np.full(vectors.shape, fill_value), where=norms != 0)


def compute_complex_headings(vectors: FloatArray) -> np.ndarray:
    """Return the direction of each 2D vector as a unit complex number, or 1 for a zero vector."""
    complex_vectors = vectors @ [1, 1j]
    return np.sign(np.where(complex_vectors == 0, 1, complex_vectors))


def rotate_quarter_turn(vectors: FloatArray) -> FloatArray:
    """Return 2D `vectors` rotated by 90° anticlockwise."""
    return vectors[..., ::-1] * [-1, 1]

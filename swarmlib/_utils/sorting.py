"""A counting sort of rows by small integer keys, such as frame or agent indices."""

import numpy as np
from numpy.typing import NDArray

from .arrays import as_kernel_indices
from .jit import inlined, kernel


def argsort_indices(*keys: np.ndarray) -> NDArray[np.intp]:
    """Return ``np.lexsort(keys)``: the stable order by the last key, then the one before it.

    Keys are non-negative integers. Time and memory are linear in their length and their maximum.
    """
    order = np.arange(len(keys[0]))
    next_order = np.empty_like(order)
    for key in map(as_kernel_indices, keys):
        if len(key) != len(order) or key.min(initial=0) < 0:
            raise ValueError("keys must have equal lengths and no negative value.")
        offsets = np.zeros(key.max(initial=0) + 2, np.intp)
        _sort_rows(key, order, offsets, next_order)
        order, next_order = next_order, order
    return order


@kernel
def _sort_rows(
    keys: NDArray[np.intp],
    rows: NDArray[np.intp],
    offsets: NDArray[np.intp],
    sorted_rows: NDArray[np.intp],
) -> None:
    """Sort `rows`, a permutation, by ``keys[rows]``. `offsets` must start as zeros."""
    for row in range(len(keys)):
        offsets[keys[row] + 1] += 1
    for key in range(1, len(offsets)):
        offsets[key] += offsets[key - 1]
    for index in range(len(rows)):
        key = keys[rows[index]]
        sorted_rows[offsets[key]] = rows[index]
        offsets[key] += 1


@inlined
def insert_sorted(indices: np.ndarray, keys: np.ndarray, index: int, key: float) -> None:
    """Insert `index` and `key` in ascending order of `keys`, which drops the last entry."""
    rank = len(keys) - 1
    while rank > 0 and keys[rank - 1] > key:
        keys[rank] = keys[rank - 1]
        indices[rank] = indices[rank - 1]
        rank -= 1
    keys[rank] = key
    indices[rank] = index

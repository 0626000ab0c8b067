"""The order of a large cloud's edges for a grid of scales.

Between two scales any order gives the same counts. A k-d tree lists nearby edges together, so
keeping its order saves cache misses, which dominate the time of a large complex.
"""

import numpy as np
from numpy.typing import NDArray

from ..._utils.jit import kernel
from ..._utils.validation import FloatArray
from .edge_list import EdgeList, encode_key, get_edge, get_key, reduce_scale, set_edge


def group_by_scale(edges: EdgeList, buffer: EdgeList, scales: FloatArray) -> EdgeList:
    """Return the edges in a slice of `buffer`, stably sorted by the first scale that has them."""
    ordered_edges = buffer.get_slice(0, edges.size)
    scale_keys = np.empty(len(scales), np.int64)
    scale_indices = np.zeros(edges.size, np.uint32)
    group_ends = np.zeros(len(scales) + 1, np.int64)
    _sort_by_scale_index(edges, scales, scale_keys, scale_indices, group_ends, ordered_edges)
    return ordered_edges


@kernel
def _sort_by_scale_index(
    edges: EdgeList,
    scales: FloatArray,
    scale_keys: NDArray[np.int64],
    scale_indices: NDArray[np.uint32],
    group_ends: NDArray[np.int64],
    ordered_edges: EdgeList,
) -> None:
    """Do a counting sort into `ordered_edges`. No edge is longer than the last of `scales`."""
    for k in range(len(scales)):
        scale_keys[k] = encode_key(reduce_scale(scales[k], edges.is_squared))
    # A binary search for all edges at once. One edge at a time would mispredict every step.
    candidate_count = len(scales)
    while candidate_count > 1:
        half_count = candidate_count >> 1
        pivots = scale_keys[half_count - 1 :]
        for edge in range(len(scale_indices)):
            index = scale_indices[edge]
            scale_indices[edge] = index + half_count * (pivots[index] < get_key(edges, edge))
        candidate_count -= half_count
    for scale_index in scale_indices:
        group_ends[scale_index + 1] += 1
    for k in range(len(scales)):  # entry k becomes the start of group k, and then its end
        group_ends[k + 1] += group_ends[k]
    for edge, scale_index in enumerate(scale_indices):
        set_edge(ordered_edges, group_ends[scale_index], get_edge(edges, edge))
        group_ends[scale_index] += 1

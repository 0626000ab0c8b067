"""Sorting of edges, either fully or as far as a grid of scales requires, and of vertices."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..._utils.jit import inlined, kernel
from ..._utils.validation import FloatArray
from .dispatch import bypass_dispatch
from .edge_list import EdgeList, encode_key, get_edge, get_key, reduce_scale, set_edge
from .edges import Metric

#: More buckets than this no longer fit the processor's cache.
MAX_BUCKETS = 2048

#: More edges than this no longer fit the processor's cache while they are sorted.
SORT_BLOCK_SIZE = 4096

#: Up to this many edges, `sort_few_edges` is faster than NumPy, despite its quadratic worst case.
INSERTION_SORT_MAX_EDGES = 1024

# Partitioning at one scale takes as long as sorting this many edges, or as this many moves.
SORTED_EDGES_PER_SCALE = 3
MOVES_PER_SCALE = 16


def sort_edges(edges: EdgeList, buffer: EdgeList, scales: FloatArray | None = None) -> EdgeList:
    """Return the edges by increasing length, or only partitioned at `scales` if those are given.

    The result is a slice of `buffer`.
    """
    edge_count = edges.size
    ordered_edges = buffer.get_slice(0, edge_count)
    bucket_ends = np.empty(MAX_BUCKETS, np.int64)
    if edge_count <= INSERTION_SORT_MAX_EDGES:
        _sort_few_edges(edges, edge_count, ordered_edges, bucket_ends)
    elif scales is not None:
        threshold = edges.reduced_lengths.max()
        partition_edges(edges, edge_count, threshold, scales, ordered_edges, bucket_ends)
    elif edge_count <= SORT_BLOCK_SIZE:
        _sort_block(edges, ordered_edges)
    else:  # sort a few buckets at a time
        bucket_ends[:] = edge_count
        min_key, max_key = _bound_keys(edges, edge_count)
        _sort_into_buckets(edges, edge_count, min_key, max_key, ordered_edges, bucket_ends)
        _, boundary_buckets = np.unique(bucket_ends // SORT_BLOCK_SIZE, return_index=True)
        for start, stop in pairwise([0, *bucket_ends[boundary_buckets].tolist(), edge_count]):
            block = ordered_edges.get_slice(start, stop)
            _sort_block(block, block)
    return ordered_edges


def _sort_block(edges: EdgeList, ordered_edges: EdgeList) -> None:
    order = edges.reduced_lengths.argsort()
    ordered_edges.words[:] = edges.words.reshape(-1, 2).take(order, axis=0).ravel()


@inlined
def _bound_keys(edges: EdgeList, edge_count: int) -> tuple[int, int]:
    """Return the least key of a nonzero length, or else 0, and the greatest key."""
    min_key = np.uint64(np.iinfo(np.int64).max)
    max_key = np.int64(0)
    for edge in range(edge_count):
        key = get_key(edges, edge)
        min_key = min(min_key, np.uint64(key - 1))  # 0 wraps to the largest value
        max_key = max(max_key, key)
    return min(np.int64(min_key), max_key), max_key


@inlined
def _get_bucket(key: int, min_key: int, shift: int) -> np.uint64:
    return np.uint64(max(key - min_key, 0) >> shift)


@inlined
def _convert_sizes_to_starts(bucket_ends: NDArray[np.int64], bucket_count: int) -> None:
    bucket_start = 0
    for bucket in range(bucket_count):
        bucket_size = bucket_ends[bucket]
        bucket_ends[bucket] = bucket_start
        bucket_start += bucket_size


@kernel
def _sort_into_buckets(
    edges: EdgeList,
    edge_count: int,
    min_key: int,
    max_key: int,
    ordered_edges: EdgeList,
    bucket_ends: NDArray[np.int64],
) -> int:
    """Do a counting sort by the leading bits of ``key - min_key``. Return the right shift."""
    shift = np.int64(0)
    max_bucket_count = min(edge_count // 2 + 1, MAX_BUCKETS)
    while (max_key - min_key) >> shift >= max_bucket_count:
        shift += 1
    bucket_count = ((max_key - min_key) >> shift) + 1

    # Each entry of bucket_ends is first a size, then a start, and last an end.
    for bucket in range(bucket_count):
        bucket_ends[bucket] = 0
    for edge in range(edge_count):
        bucket_ends[_get_bucket(get_key(edges, edge), min_key, shift)] += 1
    _convert_sizes_to_starts(bucket_ends, bucket_count)
    for edge in range(edge_count):
        words = get_edge(edges, edge)
        edge_bucket = _get_bucket(words[1], min_key, shift)
        target_index = bucket_ends[edge_bucket]
        bucket_ends[edge_bucket] += 1
        set_edge(ordered_edges, target_index, words)
    return shift


@kernel
def _sort_by_insertion(
    edges: EdgeList,
    edge_count: int,
    max_move_count: int,
    ordered_edges: EdgeList,
    bucket_ends: NDArray[np.int64],
) -> bool:
    """Do as `sort_few_edges`, but return False, unfinished, after `max_move_count` moves."""
    min_key, max_key = _bound_keys(edges, edge_count)
    _sort_into_buckets(edges, edge_count, min_key, max_key, ordered_edges, bucket_ends)
    move_count = 0
    for stop in range(1, edge_count):
        words = get_edge(ordered_edges, stop)
        index = stop
        while index > 0 and get_key(ordered_edges, index - 1) > words[1]:
            set_edge(ordered_edges, index, get_edge(ordered_edges, index - 1))
            index -= 1
        set_edge(ordered_edges, index, words)
        move_count += stop - index
        if move_count > max_move_count:
            return False
    return True


@kernel
def sort_few_edges(
    edges: EdgeList, edge_count: int, ordered_edges: EdgeList, bucket_ends: NDArray[np.int64]
) -> None:
    """Copy the edges to `ordered_edges` by increasing length: into buckets, then by insertion."""
    _sort_by_insertion(edges, edge_count, edge_count * edge_count, ordered_edges, bucket_ends)


@kernel
def partition_edges(
    edges: EdgeList,
    edge_count: int,
    threshold: float,
    scales: FloatArray,
    ordered_edges: EdgeList,
    bucket_ends: NDArray[np.int64],
) -> None:
    """Copy the edges to `ordered_edges`, in buckets by length, and partitioned at each scale.

    The Betti numbers at `scales` depend on no finer order. No reduced length exceeds `threshold`.
    """
    if edge_count <= SORTED_EDGES_PER_SCALE * len(scales):
        max_move_count = MOVES_PER_SCALE * len(scales)
        if _sort_by_insertion(edges, edge_count, max_move_count, ordered_edges, bucket_ends):
            return
    # The edges below the first positive scale share a bucket.
    scale_index = 0
    while scale_index + 1 < len(scales) and not scales[scale_index]:
        scale_index += 1
    max_key = encode_key(threshold)
    min_key = min(encode_key(reduce_scale(scales[scale_index], edges.is_squared)), max_key)
    shift = _sort_into_buckets(edges, edge_count, min_key, max_key, ordered_edges, bucket_ends)

    # A scale may fall inside a bucket. Partition that bucket, with the scale as the pivot.
    boundary = np.int64(0)
    for scale in scales:
        scale_key = encode_key(reduce_scale(scale, edges.is_squared))
        if scale_key >= max_key:
            break
        bucket = np.int64(_get_bucket(scale_key, min_key, shift))
        boundary = max(boundary, bucket_ends[bucket - 1] if bucket else np.int64(0))
        for edge in range(boundary, bucket_ends[bucket]):
            words = get_edge(ordered_edges, edge)
            set_edge(ordered_edges, edge, get_edge(ordered_edges, boundary))
            set_edge(ordered_edges, boundary, words)
            boundary += words[1] <= scale_key


@kernel
def sort_vertices(metric: Metric, vertex_count: int, bucket_ends: NDArray[np.int64]) -> None:
    """Sort the vertices roughly by x, which speeds up `list_edges` and branch prediction."""
    if not len(metric.periods):
        return
    x = metric.coordinates[0]
    min_x = np.inf
    max_x = -np.inf
    for v in range(vertex_count):
        min_x = min(min_x, x[v])
        max_x = max(max_x, x[v])
    bucket_count = min(vertex_count, MAX_BUCKETS)
    buckets_per_length = (bucket_count - 1) / (max_x - min_x)
    if not 0 < buckets_per_length < np.inf:
        return
    indices = metric.present_indices  # first each vertex's bucket, then its new index
    bucket_ends[:bucket_count] = 0
    for v in range(vertex_count):
        indices[v] = int((x[v] - min_x) * buckets_per_length)
        bucket_ends[np.uint64(indices[v])] += 1
    _convert_sizes_to_starts(bucket_ends, bucket_count)
    for v in range(vertex_count):
        bucket = np.uint64(indices[v])
        indices[v] = bucket_ends[bucket]
        bucket_ends[bucket] += 1
    for axis in range(len(metric.periods)):
        for v in range(vertex_count):
            metric.distance_row[v] = metric.coordinates[axis, v]
        for v in range(vertex_count):
            metric.coordinates[axis, np.uint64(indices[v])] = metric.distance_row[v]


_sort_few_edges = bypass_dispatch(sort_few_edges)

"""Kernels that list the edges of a Rips complex. Distances are reduced, as in edge_list.py."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._spatial.kd_tree import (
    LEAF_SIZE,
    START,
    STOP,
    KDTree,
    find_points_near_box,
    list_nearby_leaves,
    measure_leaf,
)
from ..._spatial.lanes import LANE_COUNT, compute_squared_distances
from ..._spatial.pairwise import gather_present
from ..._utils.bits import clear_lowest_bit, count_trailing_zeros, get_low_bits
from ..._utils.jit import inlined, kernel
from ..._utils.simd import store_vector
from ..._utils.threads import STOP_FLAG, JobState
from ..._utils.validation import FloatArray
from .edge_list import EdgeList, decode_key, encode_key, get_capacity, reduce_scale, set_edge

#: Each further candidate costs a row of distances, and may lower the number of edges.
MAX_CENTRE_CANDIDATES = 9

#: A fixed number of steps is faster than a loop whose end is mispredicted.
MAX_SKIPS_PER_ROW = 2

OPEN_4D_PERIODS = (np.inf,) * 4


class Metric(NamedTuple):
    """The metric of a cloud, with buffers for evaluating it."""

    is_precomputed: bool  # the cloud is a distance matrix, whose absent points have a NaN diagonal
    periods: FloatArray
    coordinates: FloatArray  # (dims, padded points), of the points that are present
    present_indices: NDArray[np.int64]  # their rows in a distance matrix
    distance_row: FloatArray  # the reduced distances from one vertex
    lower_bounds: FloatArray  # scratch space, with one value for each vertex

    @classmethod
    def allocate(cls, is_precomputed: bool, periods: FloatArray, point_count: int) -> Metric:
        return cls(
            is_precomputed,
            periods,
            coordinates=np.zeros((len(periods), point_count + LANE_COUNT)),
            present_indices=np.empty(point_count, np.int64),
            distance_row=np.empty(point_count + LANE_COUNT),
            lower_bounds=np.empty(point_count),
        )


@inlined
def _is_open_4d(metric: Metric) -> bool:
    return len(metric.periods) == len(OPEN_4D_PERIODS) and min(metric.periods) == np.inf


@inlined
def _fill_distance_row(
    cloud: FloatArray, metric: Metric, is_open_4d: bool, u: int, start: int, stop: int
) -> None:
    """Fill `metric.distance_row[start:stop]` with the distances from vertex u."""
    if metric.is_precomputed:
        for v in range(start, stop):
            metric.distance_row[v] = cloud[metric.present_indices[u], metric.present_indices[v]]
        return
    while start < stop:
        if is_open_4d:  # as in the delayed clouds of a planar swarm; constants unroll the loop
            distances = compute_squared_distances(metric.coordinates, OPEN_4D_PERIODS, u, start)
        else:
            distances = compute_squared_distances(metric.coordinates, metric.periods, u, start)
        store_vector(metric.distance_row, start, distances)
        start += LANE_COUNT


@kernel
def gather_vertices(cloud: FloatArray, metric: Metric) -> int:
    """Store the points that are present in `metric`, and return their number."""
    if not metric.is_precomputed:
        return gather_present(cloud, metric.coordinates)
    vertex_count = 0
    for i in range(len(cloud)):
        metric.present_indices[vertex_count] = i
        vertex_count += not np.isnan(cloud[i, i])
    return vertex_count


@inlined
def _find_key(keys: NDArray[np.int64], key: int) -> int:
    """Return the first index of `key`, which is in `keys`."""
    index = np.uint64(0)
    while keys[index] != key:
        index += np.uint64(1)
    return np.int64(index)


@kernel
def compute_threshold(
    cloud: FloatArray, metric: Metric, vertex_count: int, max_scale: float
) -> float:
    """Return a reduced distance beyond which no edge changes the homology up to `max_scale`.

    At the eccentricity of any vertex, that vertex is joined to all others, so the complex is a
    cone and has trivial homology. The least eccentricity is the *enclosing radius*. To approach
    it in linear time, the candidates alternate between the vertex farthest from the last one and
    the vertex with the least lower bound on its eccentricity.
    """
    threshold = reduce_scale(max_scale, not metric.is_precomputed)
    # Keys are compared, because the extrema of integers can be vectorised.
    distances = metric.distance_row.view(np.int64)
    lower_bounds = metric.lower_bounds.view(np.int64)
    for v in range(vertex_count):
        lower_bounds[v] = 0
    candidate = np.int64(0)
    for iteration in range(min(vertex_count, MAX_CENTRE_CANDIDATES)):
        _fill_distance_row(cloud, metric, _is_open_4d(metric), candidate, np.int64(0), vertex_count)
        eccentricity = 0
        min_lower_bound = encode_key(np.inf)
        for v in range(vertex_count):
            lower_bound = max(lower_bounds[v], distances[v])
            lower_bounds[v] = lower_bound
            eccentricity = max(eccentricity, distances[v])
            min_lower_bound = min(min_lower_bound, lower_bound)
        threshold = min(threshold, decode_key(eccentricity))
        if min_lower_bound >= encode_key(threshold):  # no vertex has a smaller eccentricity
            break
        if iteration % 2:
            candidate = _find_key(lower_bounds, min_lower_bound)
        else:
            candidate = _find_key(distances, eccentricity)
    return threshold


@kernel
def list_edges(
    cloud: FloatArray,
    metric: Metric,
    vertex_count: int,
    threshold: float,
    edges: EdgeList,
    job_state: JobState,
) -> int:
    """Fill `edges` with the pairs at a reduced distance up to `threshold`, and return their number.

    If `edges` is too short, the number is still right, but its contents are invalid. If the
    vertices are roughly sorted along an open first axis, the pairs far apart on it are skipped.
    """
    keys = metric.distance_row.view(np.int64)
    max_key = encode_key(threshold)
    is_open_4d = _is_open_4d(metric)
    can_skip = len(metric.periods) > 0 and metric.periods[0] == np.inf
    min_later_x = metric.lower_bounds  # [u] is the least x of the vertices from u
    if can_skip:
        min_x = np.inf
        for u in range(vertex_count - 1, -1, -1):
            min_x = min(min_x, metric.coordinates[0, u])
            min_later_x[u] = min_x
    start = np.int64(0)
    word_index = np.uint64(0)
    for u in range(1, vertex_count):
        if job_state[STOP_FLAG]:
            return 0
        if can_skip:
            for _ in range(MAX_SKIPS_PER_ROW):
                gap = max(min_later_x[u] - metric.coordinates[0, np.uint64(start)], 0.0)
                start += (gap * gap > threshold) & (start < u)
        _fill_distance_row(cloud, metric, is_open_4d, u, start, u)
        row_keys = keys[start:u]
        if np.int64(word_index) + 2 * u <= len(edges.words):
            for offset in range(len(row_keys)):
                # Write every pair, and advance only past an edge: no branch to mispredict.
                key = row_keys[offset]
                edges.words[word_index] = (u << 32 | start) + offset
                edges.words[word_index + np.uint64(1)] = key
                word_index += np.uint64(2 * (key <= max_key))
        else:
            for key in row_keys:
                word_index += np.uint64(2 * (key <= max_key))
    return np.int64(word_index) >> 1


@kernel
def list_tree_edges(
    tree: KDTree,
    leaves: NDArray[np.int64],
    squared_radii: FloatArray,
    edges: EdgeList,
    job_state: JobState,
) -> int:
    """Do as `list_edges` for the sorted points of `tree`, where the larger vertex is in `leaves`.

    `squared_radii` holds LEAF_SIZE copies of the threshold.
    """
    threshold = squared_radii[0]
    edge_count = np.int64(0)
    last_edge = get_capacity(edges) - 1
    for leaf in leaves:
        if job_state[STOP_FLAG]:
            return 0
        nearby_count = list_nearby_leaves(tree, leaf, threshold, tree.nodes[leaf, STOP])
        for other_leaf in tree.nearby_leaves[:nearby_count]:
            other_start = tree.nodes[other_leaf, START]
            u_mask = find_points_near_box(tree, leaf, other_leaf, squared_radii)
            while u_mask:
                u = tree.nodes[leaf, START] + count_trailing_zeros(u_mask)
                u_mask = clear_lowest_bit(u_mask)
                v_mask = measure_leaf(tree, u, other_leaf, threshold)
                v_mask &= get_low_bits(min(u - other_start, LEAF_SIZE))
                while v_mask:
                    offset = count_trailing_zeros(v_mask)
                    v_mask = clear_lowest_bit(v_mask)
                    key = encode_key(tree.leaf_distances[np.uint64(offset)])
                    words = (u << 32 | (other_start + offset), key)
                    set_edge(edges, min(edge_count, last_edge), words)
                    edge_count += 1
    return edge_count

"""A k-d tree that kernels can search, in any dimension, on open or periodic axes.

Each node is a range of the sorted points, with its bounding box. A search lists the leaves near a
leaf, and then measures a leaf's points in SIMD lanes. The boxes only exclude pairs: every distance
is computed from the original coordinates, exactly as it would be without a tree.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils.bits import get_low_bits
from .._utils.jit import inlined, kernel
from .._utils.simd import broadcast_scalar, find_at_most, load_vector, select_maxima, store_vector
from .._utils.validation import FloatArray
from .lanes import LANE_COUNT, compute_squared_distances, wrap_lanes
from .periodic import apply_minimum_image, wrap_positions

#: The most points in a leaf. A mask of them must fit in a word.
LEAF_SIZE = 2 * LANE_COUNT

#: Boxes are enlarged by this fraction of the coordinates, which exceeds their rounding errors.
BOX_MARGIN = 1e-14

# The columns of `KDTree.nodes`.
START = 0
STOP = 1
FIRST_CHILD = 2  # the other child follows it; 0 in a leaf


class KDTree(NamedTuple):
    """A tree whose root is node 0."""

    periods: FloatArray
    point_indices: NDArray[np.int64]  # the original index of each sorted point
    coordinates: FloatArray  # (dims, padded points), sorted
    nodes: NDArray[np.int64]  # (nodes, 3)
    centres: FloatArray  # (nodes, dims), of the boxes
    half_widths: FloatArray
    leaves: NDArray[np.int64]  # the nodes without children, in the order of their points
    node_stack: NDArray[np.int64]  # scratch space
    nearby_leaves: NDArray[np.int64]  # the result of `list_nearby_leaves`
    leaf_distances: FloatArray  # the result of `measure_leaf`

    @classmethod
    def build(cls, points: FloatArray, periods: FloatArray) -> KDTree:
        """Return the tree of `points` (points, dims), which are finite and at least one."""
        point_count, dims = points.shape
        point_indices = np.arange(point_count)
        # The pages of the nodes that are not used are never touched.
        nodes = np.empty((2 * point_count, 3), np.int64)
        bounds = np.empty((2, 2 * point_count, dims))
        node_count = _split_nodes(wrap_positions(points, periods), point_indices, nodes, bounds)
        nodes = nodes[:node_count]
        lower_halves, upper_halves = bounds[:, :node_count] / 2  # halved, so that no sum overflows
        margins = BOX_MARGIN * np.abs(bounds[:, :node_count]).max(axis=0)
        for axis in np.flatnonzero(np.isfinite(periods)):
            margins[:, axis] = BOX_MARGIN * max(np.abs(points[:, axis]).max(), periods[axis])
        coordinates = np.zeros((dims, point_count + LEAF_SIZE))
        coordinates[:, :point_count] = points.take(point_indices, axis=0).T
        leaves = np.flatnonzero(nodes[:, FIRST_CHILD] == 0)
        return cls(
            periods=np.array(periods),
            point_indices=point_indices,
            coordinates=coordinates,
            nodes=nodes,
            centres=lower_halves + upper_halves,
            half_widths=upper_halves - lower_halves + margins,
            leaves=leaves[nodes[leaves, START].argsort()],
            node_stack=np.empty(node_count, np.int64),
            nearby_leaves=np.empty(len(leaves), np.int64),
            leaf_distances=np.empty(LEAF_SIZE),
        )


@inlined
def _fit_box(points: FloatArray, indices: NDArray[np.int64], bounds: FloatArray, node: int) -> int:
    """Set `bounds[:, node]` to the extremes of ``points[indices]``. Return the widest axis."""
    widest_axis = 0
    max_width = 0.0
    for axis in range(points.shape[1]):
        lower_bound = np.inf
        upper_bound = -np.inf
        for k in range(len(indices)):
            coordinate = points[np.uint64(indices[k]), axis]
            lower_bound = min(lower_bound, coordinate)
            upper_bound = max(upper_bound, coordinate)
        bounds[0, node, axis] = lower_bound
        bounds[1, node, axis] = upper_bound
        if upper_bound - lower_bound > max_width:
            widest_axis = axis
            max_width = upper_bound - lower_bound
    return widest_axis


@kernel
def _split_nodes(
    points: FloatArray,
    point_indices: NDArray[np.int64],
    nodes: NDArray[np.int64],
    bounds: FloatArray,
) -> int:
    """Split each large node at the middle of its widest axis, and return the number of nodes."""
    nodes[0, START] = 0
    nodes[0, STOP] = len(points)
    node_count = 1
    node = np.int64(0)
    while node < node_count:
        start = nodes[node, START]
        stop = nodes[node, STOP]
        indices = point_indices[start:stop]
        axis = _fit_box(points, indices, bounds, node)
        nodes[node, FIRST_CHILD] = 0
        if len(indices) > LEAF_SIZE:
            pivot = bounds[0, node, axis] / 2 + bounds[1, node, axis] / 2
            lower_count = 0
            for k in range(len(indices)):
                index = indices[k]
                is_lower = points[np.uint64(index), axis] < pivot
                indices[k] = indices[np.uint64(lower_count)]
                indices[np.uint64(lower_count)] = index
                lower_count += is_lower
            if not 0 < lower_count < len(indices):  # the points are equal, or nearly
                lower_count = len(indices) // 2
            nodes[node, FIRST_CHILD] = node_count
            nodes[node_count, START] = start
            nodes[node_count, STOP] = start + lower_count
            nodes[node_count + 1, START] = start + lower_count
            nodes[node_count + 1, STOP] = stop
            node_count += 2
        node += 1
    return node_count


@inlined
def _compute_squared_gap(tree: KDTree, a: np.uint64, b: np.uint64) -> float:
    """Return a lower bound on the squared distance between the points of two nodes."""
    squared_gap = 0.0
    for axis in range(len(tree.periods)):
        difference = tree.centres[a, axis] - tree.centres[b, axis]
        if tree.periods[axis] < np.inf:
            difference = apply_minimum_image(difference, tree.periods[axis])
        gap = abs(difference) - tree.half_widths[a, axis] - tree.half_widths[b, axis]
        squared_gap += max(gap, 0.0) ** 2
    return squared_gap


@inlined
def list_nearby_leaves(tree: KDTree, leaf: int, squared_radius: float, stop: int) -> int:
    """Fill `tree.nearby_leaves` with those that may be within a radius of `leaf`, and count them.

    Only the leaves that start before point `stop` are listed.
    """
    leaf_count = 0
    tree.node_stack[0] = 0
    stack_size = 1
    while stack_size:
        stack_size -= 1
        node = np.uint64(tree.node_stack[stack_size])
        if tree.nodes[node, START] >= stop:
            continue
        if _compute_squared_gap(tree, np.uint64(leaf), node) > squared_radius:
            continue
        first_child = tree.nodes[node, FIRST_CHILD]
        if first_child:
            tree.node_stack[stack_size] = first_child + 1
            tree.node_stack[stack_size + 1] = first_child
            stack_size += 2
        else:
            tree.nearby_leaves[leaf_count] = node
            leaf_count += 1
    return leaf_count


@inlined
def find_points_near_box(
    tree: KDTree, leaf: int, box_node: int, squared_radii: FloatArray
) -> np.uint64:
    """Return a mask of the points k of `leaf` that are within `squared_radii[k]` of a box."""
    start = tree.nodes[leaf, START]
    zeros = broadcast_scalar(0.0)
    mask = np.uint64(0)
    for offset in range(0, LEAF_SIZE, LANE_COUNT):
        squared_gaps = zeros
        for axis in range(len(tree.periods)):
            coordinates = load_vector(tree.coordinates, (axis, start + offset))
            differences = coordinates - broadcast_scalar(tree.centres[box_node, axis])
            differences = wrap_lanes(differences, tree.periods[axis])
            distances = select_maxima(differences, zeros - differences)
            gaps = distances - broadcast_scalar(tree.half_widths[box_node, axis])
            gaps = select_maxima(gaps, zeros)
            squared_gaps = squared_gaps + gaps * gaps
        mask |= find_at_most(squared_gaps, load_vector(squared_radii, offset)) << np.uint64(offset)
    return mask & get_low_bits(tree.nodes[leaf, STOP] - start)


@inlined
def measure_leaf(tree: KDTree, i: int, leaf: int, squared_radius: float) -> np.uint64:
    """Fill `tree.leaf_distances` with the squared distances from point `i` to those of `leaf`.

    Returns a mask of the ones that are at most `squared_radius`.
    """
    start = tree.nodes[leaf, START]
    mask = np.uint64(0)
    for offset in range(0, LEAF_SIZE, LANE_COUNT):
        distances = compute_squared_distances(tree.coordinates, tree.periods, i, start + offset)
        store_vector(tree.leaf_distances, offset, distances)
        mask |= find_at_most(distances, broadcast_scalar(squared_radius)) << np.uint64(offset)
    return mask & get_low_bits(tree.nodes[leaf, STOP] - start)


@inlined
def _compute_point_gap(tree: KDTree, point: FloatArray, node: int) -> float:
    """Return a lower bound on the squared distance from `point` to the points of `node`."""
    squared_gap = 0.0
    for axis in range(len(point)):
        difference = point[axis] - tree.centres[np.uint64(node), axis]
        distance = abs(apply_minimum_image(difference, tree.periods[axis]))
        margin = tree.half_widths[np.uint64(node), axis] + BOX_MARGIN * abs(difference)
        squared_gap += max(distance - margin, 0.0) ** 2
    return squared_gap


@inlined
def search_nearest_point(tree: KDTree, point: FloatArray, squared_tolerance: float) -> float:
    """Return the least squared distance to `point`, or any that is at most `squared_tolerance`."""
    minimum = np.inf
    tree.node_stack[0] = 0
    stack_size = 1
    while stack_size:
        stack_size -= 1
        node = tree.node_stack[stack_size]
        if _compute_point_gap(tree, point, node) >= minimum:
            continue
        while tree.nodes[node, FIRST_CHILD]:
            child = tree.nodes[node, FIRST_CHILD]
            first_gap = _compute_point_gap(tree, point, child)
            is_second_nearer = _compute_point_gap(tree, point, child + 1) < first_gap
            node = child + 1 if is_second_nearer else child
            tree.node_stack[stack_size] = child if is_second_nearer else child + 1
            stack_size += 1
        for j in range(tree.nodes[node, START], tree.nodes[node, STOP]):
            squared_distance = 0.0
            for axis in range(len(point)):
                difference = tree.coordinates[axis, np.uint64(j)] - point[axis]
                squared_distance += apply_minimum_image(difference, tree.periods[axis]) ** 2
            if squared_distance <= squared_tolerance:
                return squared_distance
            minimum = min(minimum, squared_distance)
    return minimum

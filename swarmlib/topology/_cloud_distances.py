"""Distances between clouds. By the stability theorem, twice each bounds the bottleneck distance."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._spatial.kd_tree import KDTree, search_nearest_point
from .._spatial.pairwise import fill_squared_distances
from .._spatial.periodic import as_box, build_kd_tree, get_periods
from .._utils.arrays import is_present
from .._utils.jit import kernel
from .._utils.validation import FloatArray, as_coordinates

# A kernel returns after about this many pairs or searches, so that Python can handle Ctrl-C.
PAIRS_PER_BLOCK = 10**7
POINTS_PER_BLOCK = 10**4

#: Up to this many pairs, measuring them all is faster than building two k-d trees.
BRUTE_FORCE_MAX_PAIRS = 400_000


def hausdorff(a: ArrayLike, b: ArrayLike, box: ArrayLike | None = None) -> float:
    r"""Return the Hausdorff distance: the largest distance from a point to the other cloud.

    .. math:: d_H = \max \Big( \max_i \min_j d(a_i, b_j),\ \max_j \min_i d(a_i, b_j) \Big)

    Parameters
    ----------
    a, b : array (points, dims)
        Two clouds in the same space, of any sizes. Rows with a NaN are ignored.
    box : float or array (dims,), optional
        The periods of the axes, ``inf`` for a coordinate that does not wrap.

    Returns
    -------
    float
        In the unit of the points. It is ``inf`` if only one cloud is empty, and 0 if both are.

    Examples
    --------
    >>> sw.topology.hausdorff([[0, 0]], [[0, 0], [3, 4]])
    5.0
    """
    a = _as_cloud("a", a)
    b = _as_cloud("b", b)
    a = a[is_present(a)]
    b = b[is_present(b)]
    if not (len(a) and len(b)):
        return math.inf if len(a) or len(b) else 0.0
    if a.shape[1] != b.shape[1]:
        raise ValueError(
            f"a and b must have the same number of coordinates, not {a.shape[1]} and {b.shape[1]}."
        )
    periods = _get_cloud_periods(box, a)
    if len(a) * len(b) <= BRUTE_FORCE_MAX_PAIRS:
        coordinates = np.ascontiguousarray(np.concatenate([a, b]).T)
        return _compute_hausdorff(coordinates, periods, np.full((2, len(a)), np.inf))
    maximum = 0.0
    for cloud, other_cloud in (a, b), (b, a):
        tree = KDTree.build(cloud, periods)
        for start in range(0, len(other_cloud), POINTS_PER_BLOCK):
            points = other_cloud[start : start + POINTS_PER_BLOCK]
            maximum = _update_max_distance(tree, points, maximum)
    return math.sqrt(maximum)


def gromov_hausdorff_bound(a: ArrayLike, b: ArrayLike, box: ArrayLike | None = None) -> float:
    r"""Return an upper bound on the Gromov-Hausdorff distance, from matching row i with row i.

    .. math:: d_{GH} \le \tfrac12 \max_{i,j} \big| d(a_i, a_j) - d(b_i, b_j) \big|

    It is half the largest change in the distance between two agents, so translating or rotating a
    whole cloud does not affect it.

    Parameters
    ----------
    a, b : array (agents, dims)
        The same agents in two clouds. An agent that is absent (NaN) from one is matched with its
        nearest neighbour among those present in both.
    box : float or array (dims,), optional
        The periods of the axes, ``inf`` for a coordinate that does not wrap.

    Returns
    -------
    float
        In the unit of the points. It is ``inf`` if no agent is present in both, unless both clouds
        are empty, which gives 0.

    Examples
    --------
    >>> pair = np.array([[0, 0], [1, 0]])
    >>> sw.topology.gromov_hausdorff_bound(pair, pair + 100)
    0.0
    >>> sw.topology.gromov_hausdorff_bound(pair, 3 * pair)
    1.0
    """
    a = _as_cloud("a", a)
    b = _as_cloud("b", b)
    if len(a) != len(b):
        raise ValueError(
            f"a and b must have the same number of rows, not {len(a)} and {len(b)}. Row i is the "
            "same agent in both, with NaN where it is absent. For unmatched clouds, use hausdorff."
        )
    if not (is_present(a) & is_present(b)).any():
        return math.inf if (is_present(a) | is_present(b)).any() else 0.0
    coordinates_a = _fill_absent_agents(a, b, box)
    coordinates_b = _fill_absent_agents(b, a, box)
    periods_a = _get_cloud_periods(box, a)
    periods_b = _get_cloud_periods(box, b)
    agent_count = coordinates_a.shape[1]
    buffer = np.empty((2, agent_count))
    block_size = 1 + PAIRS_PER_BLOCK // agent_count
    distortion = 0.0
    for start in range(0, agent_count, block_size):
        stop = min(start + block_size, agent_count)
        block_distortion = _compute_distortion(
            coordinates_a, periods_a, coordinates_b, periods_b, start, stop, buffer
        )
        distortion = max(distortion, block_distortion)
    return distortion / 2


def _fill_absent_agents(
    cloud: FloatArray, reference_cloud: FloatArray, box: ArrayLike | None
) -> FloatArray:
    """Return the coordinates (dims, agents) in `cloud` of the agents present in either cloud.

    An agent that is absent from `cloud` takes the position of the agent that is nearest to it in
    `reference_cloud`, among those present in both.
    """
    intersection_mask = is_present(cloud) & is_present(reference_cloud)
    union_mask = is_present(cloud) | is_present(reference_cloud)
    absent_mask = union_mask & ~is_present(cloud)
    filled_cloud = cloud.copy()
    if absent_mask.any():
        periods = _get_cloud_periods(box, reference_cloud)
        tree = build_kd_tree(reference_cloud[intersection_mask], periods)
        _, nearest_indices = tree.query(reference_cloud[absent_mask])
        filled_cloud[absent_mask] = cloud[intersection_mask][nearest_indices]
    return np.ascontiguousarray(filled_cloud[union_mask].T)


@kernel
def _compute_hausdorff(coordinates: FloatArray, periods: FloatArray, buffer: FloatArray) -> float:
    """Return the Hausdorff distance between the first n points of `coordinates` and the others.

    `buffer` has the shape (2, n), and is filled with inf.
    """
    squared_distances = buffer[0]
    column_minima = buffer[1]
    maximum = 0.0
    for i in range(len(squared_distances), coordinates.shape[1]):
        fill_squared_distances(coordinates, i, periods, squared_distances)
        is_farther = True  # than the maximum so far, from all n points
        for j in range(len(squared_distances)):
            column_minima[j] = np.fmin(column_minima[j], squared_distances[j])
            is_farther &= squared_distances[j] > maximum
        if is_farther:  # rare, and unlike the loop above, a minimum is not vectorised
            maximum = min(squared_distances)
    return np.sqrt(max(maximum, max(column_minima)))


@kernel
def _update_max_distance(tree: KDTree, points: FloatArray, maximum: float) -> float:
    """Return the largest of `maximum` and the squared distances from `points` to `tree`."""
    for index in range(len(points)):
        maximum = max(maximum, search_nearest_point(tree, points[index], maximum))
    return maximum


@kernel
def _compute_distortion(
    coordinates_a: FloatArray,
    periods_a: FloatArray,
    coordinates_b: FloatArray,
    periods_b: FloatArray,
    start: int,
    stop: int,
    buffer: FloatArray,
) -> float:
    """Return the largest |d_a(i, j) - d_b(i, j)| for `start` ≤ i < `stop` and j < i."""
    distortion = 0.0
    for i in range(start, stop):
        fill_squared_distances(coordinates_a, i, periods_a, buffer[0, :i])
        fill_squared_distances(coordinates_b, i, periods_b, buffer[1, :i])
        for j in range(i):
            distortion = max(distortion, abs(np.sqrt(buffer[0, j]) - np.sqrt(buffer[1, j])))
    return distortion


def _as_cloud(name: str, points: ArrayLike) -> FloatArray:
    cloud = as_coordinates(name, points)
    if cloud.shape == (0,):
        return cloud.reshape(0, 1)
    if cloud.ndim != 2:
        raise ValueError(
            f"{name} must have shape (points, dims), not {cloud.shape}. Select one frame."
        )
    return cloud


def _get_cloud_periods(box: ArrayLike | None, cloud: FloatArray) -> FloatArray:
    dims = cloud.shape[1]
    return get_periods(as_box(box, dims), dims)

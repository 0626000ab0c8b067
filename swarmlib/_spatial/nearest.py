"""Each agent's distance to its nearest neighbour, in every frame.

The agents are sorted by x and searched by a plane sweep. If the sweep prunes too few candidates, as
when they all have the same x, a k-d tree is used instead. A simulation's kernel can neither call
NumPy's sort nor build a tree, so `fill_planar_nearest_distances` searches a cell list.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import is_present
from .._utils.bits import clear_lowest_bit, count_trailing_zeros
from .._utils.jit import inlined, kernel
from .._utils.simd import load_vector, select_minima, store_vector
from .._utils.threads import DONE_COUNT, STOP_FLAG, JobState, run_in_threads
from .._utils.validation import FloatArray
from .cell_grid import OPEN_PERIODS, CellGrid, get_adjacent_range, get_row_range, sort_into_grid
from .cell_list import ROUNDING_MARGIN
from .kd_tree import (
    LEAF_SIZE,
    START,
    STOP,
    KDTree,
    find_points_near_box,
    list_nearby_leaves,
    measure_leaf,
)
from .lanes import LANE_COUNT
from .pairwise import update_nearest_distances
from .periodic import wrap_coordinate, wrap_positions

#: One k-d tree query takes about as long as this many distance comparisons.
COMPARISONS_PER_TREE_QUERY = 400

#: The sweep may exceed the tree's cost by this many blocks, so a few dense blocks do not end it.
EXTRA_BLOCK_BUDGET = 20

#: The sweep compares blocks of this many agents. Larger blocks vectorise better, but prune less.
BLOCK_SIZE = 32

#: Up to this many agents form a single block, and need no sorting.
BRUTE_FORCE_MAX_POINTS = 160

#: Frames are sorted in batches of about this many points, which fit the processor's cache.
POINTS_PER_BATCH = 20_000

#: With fewer points the search is too short to need a worker thread and a progress bar.
MIN_THREADED_POINTS = 1_000_000

#: Up to this many points in a kernel, testing every pair is faster than building a cell list.
MAX_POINTS_WITHOUT_CELLS = 100

#: The mean number of points in a cell. The adjacent cells then hold nearly all nearest neighbours.
POINTS_PER_CELL = 1.5

#: Adjacent cells are searched in chunks of this many points. One chunk is usually enough, so the
#: processor predicts the branches. The extra points of a chunk cannot change a minimum.
CHUNK_SIZE = 8


def compute_nearest_distances(positions: FloatArray, periods: FloatArray) -> FloatArray:
    """Return nearest-neighbour distances (frames, agents) for `positions` (frames, agents, dims).

    The distance is inf for the only agent in a frame, and NaN for an absent agent.
    """
    frame_count, agent_count, _ = positions.shape
    distances = np.full((frame_count, agent_count), np.nan)
    frames_per_batch = 1 + POINTS_PER_BATCH // max(agent_count, 1)

    def search_batches(job_state: JobState) -> None:
        uses_sweep = True
        for start in range(0, frame_count, frames_per_batch):
            batch = slice(start, start + frames_per_batch)
            if uses_sweep:
                uses_sweep = _search_by_sweep(positions[batch], periods, distances[batch])
            if not uses_sweep:
                _search_by_tree(positions[batch], periods, distances[batch])
            if job_state[STOP_FLAG]:
                return
            job_state[DONE_COUNT] += len(positions[batch])

    is_small = frame_count * agent_count < MIN_THREADED_POINTS
    run_in_threads([search_batches], total=frame_count, unit="frame", synchronous=is_small)
    return distances


def _search_by_tree(positions: FloatArray, periods: FloatArray, distances: FloatArray) -> None:
    """Fill `distances` (frames, agents), with one k-d tree for each frame."""
    for points, frame_distances in zip(positions, distances):
        present_indices = np.flatnonzero(is_present(points))
        if not len(present_indices):
            continue
        tree = KDTree.build(wrap_positions(points[present_indices], periods), periods)
        squared_distances = np.empty(len(present_indices) + LEAF_SIZE)
        _search_leaves(tree, squared_distances)
        sorted_indices = present_indices[tree.point_indices]
        frame_distances[sorted_indices] = np.sqrt(squared_distances[: len(sorted_indices)])


@inlined
def _lower_to_leaf(tree: KDTree, i: int, leaf: int, squared_distances: FloatArray) -> None:
    """Lower `squared_distances[i]` to that from point `i` to the nearest point of `leaf`."""
    minimum = squared_distances[i]
    mask = measure_leaf(tree, i, leaf, minimum)
    while mask:
        offset = count_trailing_zeros(mask)
        mask = clear_lowest_bit(mask)
        minimum = min(minimum, tree.leaf_distances[np.uint64(offset)])
    squared_distances[i] = minimum


@kernel
def _search_leaves(tree: KDTree, squared_distances: FloatArray) -> None:
    """Fill `squared_distances`, padded by LEAF_SIZE, for the sorted points of `tree`."""
    point_count = len(tree.point_indices)
    for leaf in tree.leaves:
        start = tree.nodes[leaf, START]
        stop = tree.nodes[leaf, STOP]
        leaf_minima = squared_distances[start : start + LEAF_SIZE]
        leaf_minima[:] = np.inf
        # The first bounds are from the leaf's points, and the two beside it in case it has one.
        for i in range(max(start - 1, 0), min(stop + 1, point_count)):
            measure_leaf(tree, i, leaf, 0.0)
            if start <= i < stop:
                tree.leaf_distances[i - start] = np.inf
            for offset in range(0, LEAF_SIZE, LANE_COUNT):
                distances = load_vector(tree.leaf_distances, offset)
                minima = select_minima(distances, load_vector(leaf_minima, offset))
                store_vector(leaf_minima, offset, minima)
        squared_radius = 0.0
        for i in range(start, stop):
            squared_radius = max(squared_radius, squared_distances[i])
        if not squared_radius:  # many equal points would take quadratic time
            continue
        nearby_count = list_nearby_leaves(tree, leaf, squared_radius, point_count)
        for other_leaf in tree.nearby_leaves[:nearby_count]:
            if other_leaf != leaf:
                mask = find_points_near_box(tree, leaf, other_leaf, leaf_minima)
                while mask:
                    i = start + count_trailing_zeros(mask)
                    mask = clear_lowest_bit(mask)
                    _lower_to_leaf(tree, i, other_leaf, squared_distances)


def _search_by_sweep(positions: FloatArray, periods: FloatArray, distances: FloatArray) -> bool:
    """Fill `distances` (frames, agents). Return False, unfinished, if a tree would be faster."""
    _, agent_count, dims = positions.shape
    present_mask = is_present(positions)
    is_single_block = agent_count <= BRUTE_FORCE_MAX_POINTS
    x = 0.0 if is_single_block else wrap_positions(positions[..., :1], periods[:1])[..., 0]
    sort_keys = np.where(present_mask, x, np.inf)  # absent agents sort last
    sort_order = sort_keys.argsort(axis=1, stable=is_single_block)
    block_size = BRUTE_FORCE_MAX_POINTS if is_single_block else BLOCK_SIZE
    return _sweep_frames(
        positions,
        sort_order,
        present_mask.sum(axis=1),
        tuple(periods.tolist()),
        np.empty((dims, agent_count)),
        np.empty(block_size),
        distances,
    )


@inlined
def _sweep_from_block(
    coordinates: FloatArray,
    periods: tuple[float, ...],
    agent_count: int,
    block_size: int,
    block_index: int,
    min_squared_distances: FloatArray,
) -> int:
    """Fill `min_squared_distances` for one block. Return the number of other blocks searched.

    In each direction, the search stops once the gap in x exceeds every distance in the block.
    """
    block_count = -(-agent_count // block_size)
    start = block_index * block_size
    stop = start + len(min_squared_distances)
    min_squared_distances[:] = np.inf
    update_nearest_distances(coordinates, periods, range(start, stop), start, min_squared_distances)
    searched_count = 0
    for direction in (1, -1):
        for block_offset in range(1, block_count):
            candidate_start = (block_index + direction * block_offset) % block_count * block_size
            candidates = range(candidate_start, min(candidate_start + block_size, agent_count))
            left_index = stop - 1 if direction == 1 else candidates.stop - 1
            right_index = candidates.start if direction == 1 else start
            x_gap = coordinates[0, right_index] - coordinates[0, left_index]
            if left_index >= right_index:  # across the boundary, which is infinitely far if open
                x_gap += periods[0]
            squared_search_radius = 0.0
            for squared_distance in min_squared_distances:
                squared_search_radius = max(squared_search_radius, squared_distance)
            if x_gap * x_gap >= squared_search_radius:
                break
            update_nearest_distances(coordinates, periods, candidates, start, min_squared_distances)
            searched_count += 1
    return searched_count


@kernel
def _sweep_frames(
    positions: FloatArray,
    sort_order: NDArray[np.intp],
    present_counts: NDArray[np.intp],
    periods: tuple[float, ...],
    coordinates: FloatArray,
    block_buffer: FloatArray,
    distances: FloatArray,
) -> bool:
    """Run `_search_by_sweep`. `coordinates` (dims, agents) and `block_buffer` are scratch space."""
    block_size = len(block_buffer)
    for frame in range(len(positions)):
        agent_count = present_counts[frame]
        for i in range(agent_count):
            for axis in range(len(periods)):
                coordinate = positions[frame, sort_order[frame, i], axis]
                if periods[axis] < np.inf:
                    coordinate = wrap_coordinate(coordinate, periods[axis])
                coordinates[axis, i] = coordinate
        comparison_count = 0  # for one agent of each block
        for block_index in range(-(-agent_count // block_size)):
            start = block_index * block_size
            min_squared_distances = block_buffer[: min(block_size, agent_count - start)]
            comparison_count += block_size * _sweep_from_block(
                coordinates, periods, agent_count, block_size, block_index, min_squared_distances
            )
            for k in range(len(min_squared_distances)):
                distances[frame, sort_order[frame, start + k]] = math.sqrt(min_squared_distances[k])
            if comparison_count > COMPARISONS_PER_TREE_QUERY * (block_index + EXTRA_BLOCK_BUDGET):
                return False
    return True


class PlanarSearch(NamedTuple):
    """The storage of `fill_planar_nearest_distances`."""

    grid: CellGrid
    sorted_points: FloatArray  # (padded points, 2)

    @classmethod
    def allocate(cls, point_count: int) -> PlanarSearch:
        return cls(CellGrid.allocate(point_count), np.empty((point_count + CHUNK_SIZE, 2)))


@inlined
def fill_planar_nearest_distances(
    coordinates: FloatArray, search: PlanarSearch, squared_distances: FloatArray
) -> None:
    """Fill `squared_distances` for `coordinates` (2, points) in the open plane."""
    point_count = len(squared_distances)
    squared_distances[:] = np.inf
    if point_count <= MAX_POINTS_WITHOUT_CELLS:
        periods = (np.inf, np.inf)
        update_nearest_distances(coordinates, periods, range(point_count), 0, squared_distances)
    else:
        _search_by_cells(coordinates, search, squared_distances)


@inlined
def _find_nearest_in_range(points: FloatArray, start: int, stop: int, x: float, y: float) -> float:
    """Return the least squared distance from (x, y) to chunks that cover points[start:stop]."""
    minimum = np.inf
    while True:
        for k in range(CHUNK_SIZE):
            j = np.uint64(start + k)
            minimum = min(minimum, (points[j, 0] - x) ** 2 + (points[j, 1] - y) ** 2)
        start += CHUNK_SIZE
        if start >= stop:
            return minimum


@kernel
def _search_by_cells(
    coordinates: FloatArray, search: PlanarSearch, squared_distances: FloatArray
) -> None:
    """Search a square of cells around each point, and widen it until no other can be nearer."""
    grid, points = search
    layout = sort_into_grid(coordinates, OPEN_PERIODS, 0.0, (1, 1, 1), POINTS_PER_CELL, grid)
    x_count, y_count, _ = layout.shape
    cell_starts = grid.cell_starts
    point_count = np.int64(cell_starts[x_count * y_count])
    for k in range(point_count):
        for axis in range(2):
            points[k, axis] = coordinates[axis, grid.point_indices[k]]
    points[point_count:] = np.inf
    x_width = layout.widths[0] if x_count > 1 else np.inf
    y_width = layout.widths[1] if y_count > 1 else np.inf
    min_width = min(x_width, y_width) / ROUNDING_MARGIN
    for row in range(y_count):
        for k in get_row_range(layout, row, cell_starts):
            x = points[k, 0]
            y = points[k, 1]
            points[k, 0] = np.inf  # so that the point does not find itself
            column = grid.point_cells[k] - row * x_count
            minimum = np.inf
            reach = np.int64(1)
            while True:
                columns = get_adjacent_range(column, x_count, np.inf, reach)
                for adjacent_row in get_adjacent_range(row, y_count, np.inf, reach):
                    start = np.int64(cell_starts[x_count * adjacent_row + columns.start])
                    stop = np.int64(cell_starts[x_count * adjacent_row + columns.stop])
                    minimum = min(minimum, _find_nearest_in_range(points, start, stop, x, y))
                if minimum <= (reach * min_width) ** 2 or reach >= max(x_count, y_count):
                    break
                reach *= 2
            points[k, 0] = x
            squared_distances[grid.point_indices[k]] = minimum

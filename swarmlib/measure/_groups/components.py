"""The connected components of each frame, by a cell list and a union-find forest."""

import math

import numpy as np

from ..._spatial.cell_list import (
    CellList,
    compute_squared_distance,
    fill_candidate_ranges,
    sort_into_cells,
)
from ..._spatial.periodic import get_periods, wrap_coordinate
from ..._spatial.sightings import IndexArray, Sightings
from ..._utils.jit import inlined, kernel
from ..._utils.validation import FloatArray

#: The cell count of the grid that open axes are wrapped onto, per agent.
CELLS_PER_AGENT = 2

#: Enlarges the cells, since wrapping a coordinate far from the origin has a large rounding error.
CELL_MARGIN = 1.001


def find_components(table: Sightings, radius: float) -> IndexArray:
    """Return each sighting's component, (sightings,), numbered in order of their first rows."""
    dims = table.positions.shape[1]
    periods = get_periods(table.box, dims)
    max_agent_count = int(np.diff(table.frame_offsets).max(initial=1))
    # Open axes are wrapped too, but only to choose a cell (spatial hashing). So one grid serves
    # every frame, however far the agents drift or scatter.
    cell_width = CELL_MARGIN * radius or 1.0
    cells_per_axis = math.ceil((CELLS_PER_AGENT * max_agent_count) ** (1 / dims))
    grid_periods = np.where(np.isinf(periods), CELL_MARGIN * cell_width * cells_per_axis, periods)
    components = np.empty(len(table), np.intp)
    _label_frames(
        table.positions,
        table.frame_offsets,
        tuple(periods.tolist()),
        _compute_squared_threshold(radius),
        CellList.allocate(grid_periods, cell_width, max_agent_count),
        np.empty((max_agent_count, dims)),
        np.empty((2, max_agent_count), np.intp),
        components,
    )
    return components


def _compute_squared_threshold(radius: float) -> float:
    """Return the largest float whose square root is at most `radius`, as √3 ** 2 is below 3."""
    threshold = radius * radius
    while threshold < math.inf and math.sqrt(math.nextafter(threshold, math.inf)) <= radius:
        threshold = math.nextafter(threshold, math.inf)
    return threshold


@inlined
def find_root(parents: IndexArray, node: int) -> int:
    """Return the root of `node`, and halve the path to it."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inlined
def merge_trees(parents: IndexArray, first_node: int, second_node: int) -> None:
    """Unite the sets of two nodes. The root of a set is its smallest node."""
    first_root = find_root(parents, first_node)
    second_root = find_root(parents, second_node)
    parents[max(first_root, second_root)] = min(first_root, second_root)


@inlined
def _merge_close_pairs(
    points: FloatArray,
    periods: tuple[float, ...],
    squared_radius: float,
    cells: CellList,
    parents: IndexArray,
) -> None:
    """Unite each pair of `points`, which are sorted by cell, that is within the radius."""
    x_count, y_count, z_count = cells.shape
    ranges = cells.candidate_ranges
    cell_index = -1
    for z in range(z_count):
        for y in range(y_count):
            for x in range(x_count):
                cell_index += 1
                cell_start = np.intp(cells.cell_starts[cell_index])
                cell_stop = np.intp(cells.cell_starts[cell_index + 1])
                if cell_start == cell_stop:
                    continue
                range_count = fill_candidate_ranges(cells, x, y, z)
                for i in range(cell_start, cell_stop):
                    ranges[0, 0] = i + 1  # earlier points of this cell are already paired with i
                    for range_index in range(range_count):
                        for j in range(ranges[range_index, 0], ranges[range_index, 1]):
                            if parents[j] == parents[i]:
                                continue
                            if compute_squared_distance(points, i, j, periods) <= squared_radius:
                                merge_trees(parents, i, np.intp(j))


@kernel
def _label_frames(
    positions: FloatArray,
    frame_offsets: IndexArray,
    periods: tuple[float, ...],
    squared_radius: float,
    cells: CellList,
    points: FloatArray,
    forest: IndexArray,
    components: IndexArray,
) -> None:
    """Fill `components`. `points` (agents, dims) and `forest` (2, agents) are scratch space."""
    parents = forest[0]
    root_components = forest[1]
    component_count = 0
    for frame in range(len(frame_offsets) - 1):
        first_row = frame_offsets[frame]
        agent_count = frame_offsets[frame + 1] - first_row
        for i in range(agent_count):
            parents[i] = i
            root_components[i] = -1
            for axis in range(len(periods)):
                coordinate = positions[first_row + i, axis]
                period = cells.periods[axis]
                remainder = coordinate - period * np.floor(coordinate / period)
                points[i, axis] = min(max(remainder, 0.0), period)
        sort_into_cells(points[:agent_count], cells)
        for i in range(agent_count):
            for axis in range(len(periods)):
                coordinate = positions[first_row + i, axis]
                if periods[axis] < np.inf:
                    coordinate = wrap_coordinate(coordinate, periods[axis])
                points[cells.sorted_indices[i], axis] = coordinate
        _merge_close_pairs(points, periods, squared_radius, cells, parents)
        for i in range(agent_count):
            root = find_root(parents, np.intp(cells.sorted_indices[i]))
            if root_components[root] < 0:
                root_components[root] = component_count
                component_count += 1
            components[first_row + i] = root_components[root]

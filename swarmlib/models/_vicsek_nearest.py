"""Sum the headings of a fixed number of nearest neighbours, by searching shells of cells."""

import math

import numpy as np
from numpy.typing import NDArray

from .._spatial.cell_list import CellList, compute_squared_distance
from .._utils.jit import inlined, kernel
from .._utils.sorting import insert_sorted
from .._utils.threads import STOP_FLAG, JobState
from .._utils.validation import FloatArray

#: At uniform density a cell holds at most this fraction of an agent and its neighbours. Larger
#: cells give more candidates, and smaller ones need more shells.
CELL_OCCUPANCY_FRACTION = 0.35

#: While a cell holds too many agents, its width is divided by this.
_REFINEMENT_FACTOR = 1.1


@kernel
def compute_cell_width(periods: tuple[float, ...], agent_count: int, neighbour_count: int) -> float:
    """Return a width for which the adjacent cells usually hold all of an agent's neighbours."""
    width = max(periods)
    while True:
        occupancy = float(agent_count)
        for period in periods:
            occupancy *= min(width / period, 1.0)
        if occupancy <= CELL_OCCUPANCY_FRACTION * (neighbour_count + 1):
            return width
        width /= _REFINEMENT_FACTOR


@kernel
def sum_nearest_headings(
    agents: FloatArray,
    cells: CellList,
    interaction_periods: tuple[float, ...],
    neighbours: NDArray[np.uint32],
    squared_distances: FloatArray,
    heading_sums: FloatArray,
    job_state: JobState,
) -> None:
    """Fill `heading_sums` with each agent's heading plus those of its nearest neighbours.

    `agents` is sorted by cell. `neighbours` and `squared_distances` are scratch arrays, whose
    length is the number of neighbours. It must be from 1 to the number of other agents.
    """
    dims = len(interaction_periods)
    is_periodic = math.isfinite(interaction_periods[0])
    for i in range(len(agents)):
        if job_state[STOP_FLAG]:
            return
        x, x_width, x_margin = _locate_on_axis(agents, i, cells, 0)
        y, y_width, y_margin = _locate_on_axis(agents, i, cells, 1)
        z, z_width, z_margin = _locate_on_axis(agents, i, cells, 2)
        # An infinite distance marks an unused entry. The index is valid even if none replaces it.
        for rank in range(len(neighbours)):
            squared_distances[rank] = np.inf
            neighbours[rank] = i
        for shell in range(max(cells.shape)):
            min_dx, max_dx = _get_offset_limits(x, cells.shape[0], shell, is_periodic)
            min_dy, max_dy = _get_offset_limits(y, cells.shape[1], shell, is_periodic)
            min_dz, max_dz = _get_offset_limits(z, cells.shape[2], shell, is_periodic)
            for dz in range(min_dz, max_dz + 1):
                for dy in range(min_dy, max_dy + 1):
                    row = _wrap_cell(y + dy, cells.shape[1])
                    row += cells.shape[1] * _wrap_cell(z + dz, cells.shape[2])
                    for dx in range(min_dx, max_dx + 1):
                        if max(abs(dx), abs(dy), abs(dz)) < shell:
                            continue
                        cell = _wrap_cell(x + dx, cells.shape[0]) + cells.shape[0] * row
                        for j in range(cells.cell_starts[cell], cells.cell_starts[cell + 1]):
                            candidate = compute_squared_distance(agents, i, j, interaction_periods)
                            if candidate < squared_distances[-1] and j != i:
                                insert_sorted(neighbours, squared_distances, j, candidate)
            searched_radius = min(
                x_margin + shell * x_width, y_margin + shell * y_width, z_margin + shell * z_width
            )
            if squared_distances[-1] <= searched_radius**2:
                break
        for axis in range(dims):
            total = agents[i, dims + axis]
            for j in neighbours:
                total += agents[j, dims + axis]
            heading_sums[i, axis] = total


@inlined
def _locate_on_axis(
    agents: FloatArray, i: int, cells: CellList, axis: int
) -> tuple[int, float, float]:
    """Return the index and width of agent i's cell, and the distance to the nearer other cell."""
    cell_count = cells.shape[axis]
    if cell_count == 1:  # which includes the third axis in 2D
        return 0, 0.0, np.inf
    coordinate = agents[i, axis] * (cell_count / cells.periods[axis])  # as in sort_into_cells
    index = min(int(coordinate), cell_count - 1)
    width = cells.periods[axis] / cell_count
    return index, width, width * min(coordinate - index, index + 1 - coordinate)


@inlined
def _get_offset_limits(
    index: int, cell_count: int, shell: int, is_periodic: bool
) -> tuple[int, int]:
    """Return the least and greatest offset up to `shell`, such that no cell occurs twice."""
    if is_periodic:
        return -min(shell, (cell_count - 1) // 2), min(shell, cell_count // 2)
    return -min(shell, index), min(shell, cell_count - 1 - index)


@inlined
def _wrap_cell(index: int, cell_count: int) -> int:
    """Return `index` modulo `cell_count`, for an index at most one period out of range."""
    return index + cell_count * (int(index < 0) - int(index >= cell_count))

"""Sum the headings within a radius, one row of cells at a time.

A row and its adjacent rows are merged into a *strip*, in the order of their cells along x. An
agent's candidates are then one range of the strip. Testing them all takes more arithmetic than a
list of pairs would, but it vectorises and has few unpredictable branches. The members of the strips
change only when the agents are sorted.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._spatial.cell_list import MAX_CELLS_PER_POINT, CellList, wrap_cell_index
from .._spatial.periodic import compute_periodic_distance
from .._utils.jit import inlined, kernel, vectorised
from .._utils.threads import STOP_FLAG, JobState
from .._utils.validation import FloatArray
from .._utils.vectors import Vector

#: Ranges are padded to a multiple of this, so that vectorised loops have no scalar remainder.
LANE_COUNT = 8


class Strips(NamedTuple):
    members: NDArray[np.uint32]  # the agents of each row's strip, row after row
    starts: NDArray[np.uint32]  # by cell: the first member with the cell's x, in its row's strip
    agents: FloatArray  # (2 × dims, agents + LANE_COUNT): the members of the current strip


def allocate_strips(agent_count: int, dims: int) -> Strips:
    """Allocate strips that are long enough for any grid of cells."""
    return Strips(
        members=np.empty(3 ** (dims - 1) * agent_count, np.uint32),
        starts=np.zeros(MAX_CELLS_PER_POINT * agent_count + 1, np.uint32),
        agents=np.zeros((2 * dims, agent_count + LANE_COUNT)),
    )


@kernel
def sum_headings_within_radius(
    agents: FloatArray,
    agent_cells: NDArray[np.uint32],
    cells: CellList,
    radius: float,
    periods: tuple[float, ...],
    strips: Strips,
    heading_sums: FloatArray,
    job_state: JobState,
) -> None:
    """Fill `heading_sums` with each agent's sum of the headings within `radius`, and its own.

    `agents` (2 × dims, agents) is sorted by `agent_cells`, and `strips` are from `list_strips`.
    `periods` are those of the interaction.
    """
    x_count, y_count, z_count = cells.shape
    for row in range(y_count * z_count):
        first_cell = x_count * row
        row_start = cells.cell_starts[first_cell]
        row_stop = cells.cell_starts[first_cell + x_count]
        if row_start == row_stop:
            continue
        starts = strips.starts[first_cell : first_cell + x_count + 1]
        _gather_strip(agents, strips.members[starts[0] : starts[-1]], len(periods), strips.agents)
        for i in range(row_start, row_stop):
            if job_state[STOP_FLAG]:
                return
            x = agent_cells[i] - first_cell
            if 0 < x < x_count - 1 and not _is_near_boundary(agents, i, radius, periods):
                start = _get_column(starts, x - 1)
                stop = _get_column(starts, x + 2)
                sums = _sum_range(agents, i, strips.agents, start, stop, radius, periods, False)
            else:
                sums = _sum_at_boundary(agents, i, strips.agents, starts, x, radius, periods)
            for axis in range(len(periods)):
                heading_sums[axis, i] = sums[axis]


@inlined
def _get_adjacent_cell(cells: CellList, y: int, z: int, y_index: int, z_index: int) -> int:
    """Return the first cell of row (y + y_index - 1, z + z_index - 1), which wraps."""
    x_count, y_count, z_count = cells.shape
    adjacent_y = wrap_cell_index(y + y_index - 1, y_count)
    adjacent_z = wrap_cell_index(z + z_index - 1, z_count)
    return x_count * (adjacent_y + y_count * adjacent_z)


@kernel
def list_strips(agent_cells: NDArray[np.uint32], cells: CellList, strips: Strips) -> None:
    """Fill `strips.members` and `strips.starts`. The strip of an empty row is empty."""
    x_count, y_count, z_count = cells.shape
    for row in range(y_count * z_count):
        first_cell = x_count * row
        # cursors[x] is the write cursor of the cells at x, so it ends at the start of the next.
        cursors = strips.starts[first_cell + 1 : first_cell + 1 + x_count]
        cursors[:] = strips.starts[first_cell]
        if cells.cell_starts[first_cell] < cells.cell_starts[first_cell + x_count]:
            _merge_adjacent_rows(agent_cells, cells, row, cursors, strips.members)


@inlined
def _merge_adjacent_rows(
    agent_cells: NDArray[np.uint32],
    cells: CellList,
    row: int,
    cursors: NDArray[np.uint32],
    members: NDArray[np.uint32],
) -> None:
    """Append the agents of `row` and its adjacent rows to `members`, by a counting sort."""
    x_count, y_count, z_count = cells.shape
    z, y = divmod(row, y_count)
    for z_index in range(min(z_count, 3)):
        for y_index in range(min(y_count, 3)):
            cell_starts = cells.cell_starts[_get_adjacent_cell(cells, y, z, y_index, z_index) :]
            row_start = cell_starts[0]
            for x in range(x_count):
                cursors[x] += cell_starts[x] - row_start
    for z_index in range(min(z_count, 3)):
        for y_index in range(min(y_count, 3)):
            first_cell = _get_adjacent_cell(cells, y, z, y_index, z_index)
            cell_starts = cells.cell_starts[first_cell:]
            # The cursors advance in loops of their own, so that no copy waits for the previous one.
            for x in range(x_count):
                cursors[x] -= cell_starts[x]
            for j in range(cell_starts[0], cell_starts[x_count]):
                members[np.uint32(cursors[np.uint64(agent_cells[j] - first_cell)] + j)] = j
            for x in range(x_count):
                cursors[x] += cell_starts[x + 1]


@inlined
def _gather_strip(
    agents: FloatArray, members: NDArray[np.uint32], dims: int, out: FloatArray
) -> None:
    """Copy ``agents[:, members]`` to the first columns of `out`."""
    for column in range(len(members)):
        j = members[column]
        for component in range(2 * dims):
            out[component, column] = agents[component, j]
    for axis in range(dims):
        for lane in range(LANE_COUNT):  # the padding has headings that add nothing
            out[dims + axis, np.uint64(len(members) + lane)] = 0


@inlined
def _get_column(starts: NDArray[np.uint32], x: int) -> int:
    """Return the column at which the cells at `x` start, in the strip that has these `starts`."""
    return np.int64(starts[np.uint64(x)]) - np.int64(starts[0])  # type: ignore[return-value]


@inlined
def _sum_at_boundary(
    agents: FloatArray,
    i: int,
    candidates: FloatArray,
    starts: NDArray[np.uint32],
    x: int,
    radius: float,
    periods: tuple[float, ...],
) -> Vector:
    """Return the sum for agent i in cell `x`, whose candidates may be at both ends of the strip."""
    x_count = len(starts) - 1
    length = _get_column(starts, x_count)
    start = _get_column(starts, wrap_cell_index(x - 1, x_count))
    stop = _get_column(starts, wrap_cell_index(x + 1, x_count) + 1)
    if 0 < x < x_count - 1:
        return _sum_range(agents, i, candidates, start, stop, radius, periods, True)
    first_sum = _sum_range(agents, i, candidates, 0, stop, radius, periods, True)
    start = max(start, _pad_count(stop))  # no candidate may count twice
    second_sum = _sum_range(agents, i, candidates, start, length, radius, periods, True)
    return first_sum[0] + second_sum[0], first_sum[1] + second_sum[1], first_sum[2] + second_sum[2]


@inlined
def _pad_count(count: int) -> int:
    return (count + LANE_COUNT - 1) // LANE_COUNT * LANE_COUNT


@inlined
def _is_near_boundary(
    agents: FloatArray, i: int, radius: float, periods: tuple[float, ...]
) -> bool:
    is_near = False
    for axis in range(len(periods)):
        is_near |= min(agents[axis, i], periods[axis] - agents[axis, i]) <= radius
    return is_near


@inlined
def _compute_axis_distance(a: float, b: float, period: float, is_near_boundary: bool) -> float:
    """Return the distance between two coordinates, up to its sign."""
    return compute_periodic_distance(a, b, period) if is_near_boundary else a - b


@vectorised
def _sum_range(
    agents: FloatArray,
    i: int,
    candidates: FloatArray,
    start: int,
    stop: int,
    radius: float,
    periods: tuple[float, ...],
    is_near_boundary: bool,
) -> Vector:
    """Return the sum of the headings within `radius` of agent i, among a range of candidates.

    The range is padded with the next candidates, which are too far away to contribute. A constant
    `is_near_boundary` compiles two loops, and the common one has no minimum image.
    """
    dims = len(periods)
    sum_x = 0.0
    sum_y = 0.0
    sum_z = 0.0
    for index in range(_pad_count(stop - start)):
        j = np.uint64(start + index)
        # In 2D the z values repeat the y values, and are unused.
        dx = _compute_axis_distance(agents[0, i], candidates[0, j], periods[0], is_near_boundary)
        dy = _compute_axis_distance(agents[1, i], candidates[1, j], periods[1], is_near_boundary)
        dz = _compute_axis_distance(
            agents[dims - 1, i], candidates[dims - 1, j], periods[-1], is_near_boundary
        )
        squared_distance = dx * dx + dy * dy + (dz * dz if dims == 3 else 0.0)
        weight = 1.0 if squared_distance <= radius * radius else 0.0
        sum_x += weight * candidates[dims, j]
        sum_y += weight * candidates[dims + 1, j]
        sum_z += weight * candidates[2 * dims - 1, j]
    return sum_x, sum_y, sum_z

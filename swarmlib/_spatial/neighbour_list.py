"""Each agent's list of neighbours, in time proportional to the number of agents and pairs."""

import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import is_present
from .._utils.jit import inlined, kernel
from .._utils.memory import require_memory
from .._utils.threads import create_job_state
from .._utils.validation import FloatArray
from .._utils.vectors import Vector, dot, get_row
from .cell_list import MIN_CELLS_PER_AXIS, ROUNDING_MARGIN, CellList, list_pairs, sort_into_cells
from .periodic import compute_vector_offset, pad_periods, wrap_positions

IntArray = NDArray[np.integer]

#: Up to this many agents, testing every pair is faster than building a cell list.
BRUTE_FORCE_MAX_AGENTS = 100

_BYTES_PER_NEIGHBOUR = 4.0  # an int32 index

#: The relative rounding error of wrapping a coordinate: a few times the machine epsilon.
_WRAPPING_ERROR = 1e-15

#: The minimum width of a folded box, in cutoffs. The excess covers the cells' rounding margin.
_MIN_FOLDED_WIDTH = MIN_CELLS_PER_AXIS + 0.01

# The buffer of candidate pairs grows until they fit. A larger one takes memory, and saves retries.
_INITIAL_PAIRS_PER_AGENT = 20
_BUFFER_GROWTH_FACTOR = 4
_BYTES_PER_CANDIDATE = 25.0  # an estimate for the buffer and the int64 pairs that are built from it

#: A pair beyond this multiple of the squared cutoff is rejected without taking a square root.
_SQUARED_CUTOFF_MARGIN = 1.001

NO_COINCIDENT_AGENT = -1


@inlined
def compute_offset(positions: FloatArray, i: int, j: int, periods: Vector) -> Vector:
    """Return the minimum-image displacement from agent `i` to agent `j`."""
    return compute_vector_offset(get_row(positions, i), get_row(positions, j), periods)


def compute_list_starts(counts: IntArray) -> IntArray:
    """Return the start index of each list, when lists of lengths `counts` are concatenated."""
    return counts.cumsum() - counts


def build_neighbour_lists(
    frames: FloatArray, periods: FloatArray, cutoff: float
) -> tuple[IntArray, IntArray]:
    """Return each agent's neighbour count in each frame, and the concatenated neighbour lists.

    For `frames` (frames, agents, dims), an agent's index is frame × agents + agent. A neighbour is
    strictly nearer than `cutoff`, each list is in increasing order, and an absent agent is in none.
    """
    frame_count, agent_count, _ = frames.shape
    candidate_pairs = None
    if agent_count > BRUTE_FORCE_MAX_AGENTS and 0 < cutoff < np.inf:
        candidate_pairs = [
            frame_index * agent_count + _find_candidate_pairs(points, periods, cutoff)
            for frame_index, points in enumerate(frames)
        ]
    elif cutoff == np.inf:
        byte_count = _BYTES_PER_NEIGHBOUR * frame_count * agent_count**2
        require_memory(byte_count, "Listing all pairs with cutoff=inf", "Set a finite cutoff.")

    # The first pass counts the neighbours, and the second lists them.
    counts = np.zeros(frame_count * agent_count, np.int64)
    _add_neighbours(frames, periods, cutoff, candidate_pairs, counts, np.empty(0, np.int32))
    total_count = int(counts.sum())
    require_memory(
        _BYTES_PER_NEIGHBOUR * total_count,
        f"Listing {total_count:,} neighbours within cutoff={cutoff:g}",
        "Lower the cutoff.",
    )
    neighbours = np.empty(total_count, np.int32)
    cursors = compute_list_starts(counts)
    _add_neighbours(frames, periods, cutoff, candidate_pairs, cursors, neighbours)
    if candidate_pairs is None:
        return counts, neighbours
    sorted_neighbours = np.empty_like(neighbours)
    _sort_lists(counts, neighbours, compute_list_starts(counts), sorted_neighbours)
    return counts, sorted_neighbours


def _add_neighbours(
    frames: FloatArray,
    periods: FloatArray,
    cutoff: float,
    candidate_pairs: list[IntArray] | None,
    cursors: IntArray,
    neighbours: IntArray,
) -> None:
    """Apply `_add_pair` to the `candidate_pairs` of each frame, or to all pairs if that is None."""
    frame_count, agent_count, dims = frames.shape
    positions = frames.reshape(-1, dims)
    periods_3d = pad_periods(periods)
    coincident_row = NO_COINCIDENT_AGENT
    if candidate_pairs is None:
        coincident_row = add_all_pairs(
            positions, periods_3d, cutoff, agent_count, cursors, neighbours
        )
    else:
        for pairs in candidate_pairs:
            coincident_row = _add_pairs(positions, periods_3d, cutoff, pairs, cursors, neighbours)
            if coincident_row != NO_COINCIDENT_AGENT:
                break
    if coincident_row != NO_COINCIDENT_AGENT:
        frame_index, agent_index = divmod(coincident_row, agent_count)
        frame_text = f" of frame {frame_index}" if frame_count > 1 else ""
        raise ValueError(
            f"Agent {agent_index}{frame_text} has exactly the same position as another agent, so "
            "the direction between them is undefined. Mark one of them as absent, with NaN."
        )


def _find_candidate_pairs(points: FloatArray, periods: FloatArray, cutoff: float) -> IntArray:
    """Return index pairs (2, pairs) that include all pairs of `points` within `cutoff`.

    The points are folded (wrapped) into a small periodic box, so that a distant outlier adds no
    cells. Folding never increases a distance, so no pair is lost.
    """
    present_indices = np.flatnonzero(is_present(points))
    present_points = points[present_indices]
    point_count, dims = present_points.shape
    if point_count < 2:
        return np.empty((2, 0), np.int64)
    search_radius = cutoff * ROUNDING_MARGIN + _WRAPPING_ERROR * np.abs(present_points).max()
    target_width = search_radius * max(_MIN_FOLDED_WIDTH, point_count ** (1 / dims))
    folded_periods = np.where(np.isfinite(periods), periods, target_width)
    folded_periods /= np.maximum(folded_periods // target_width, 1)  # a divisor of each period
    folded_points = wrap_positions(present_points, folded_periods)

    cells = CellList.allocate(folded_periods, search_radius, point_count)
    sort_into_cells(folded_points, cells)
    folded_points[cells.sorted_indices] = folded_points.copy()
    present_indices[cells.sorted_indices] = present_indices.copy()

    pair_starts = np.empty(point_count + 1, np.int64)
    neighbours = np.empty(_INITIAL_PAIRS_PER_AGENT * point_count, np.uint32)
    while not list_pairs(folded_points, cells, pair_starts, neighbours, create_job_state()):
        capacity = _BUFFER_GROWTH_FACTOR * len(neighbours)
        operation = f"Listing the neighbours within cutoff={cutoff:g}"
        require_memory(_BYTES_PER_CANDIDATE * capacity, operation, "Lower the cutoff.")
        neighbours = np.empty(capacity, np.uint32)
    source_indices = present_indices.repeat(np.diff(pair_starts))
    target_indices = present_indices[neighbours[: pair_starts[-1]]]
    return np.stack([source_indices, target_indices])


@inlined
def _add_pair(
    positions: FloatArray,
    i: int,
    j: int,
    periods: Vector,
    cutoff: float,
    cursors: IntArray,
    neighbours: IntArray,
) -> bool:
    """Append agents i and j to each other's lists, if within `cutoff`. Return if they coincide.

    `cursors` holds the next write index of each list. If `neighbours` is empty, only the cursors
    advance, which counts the pair.
    """
    offset = compute_offset(positions, i, j, periods)
    squared_distance = dot(offset, offset)
    if squared_distance > _SQUARED_CUTOFF_MARGIN * cutoff**2:
        return False
    if not np.sqrt(squared_distance) < cutoff:  # also rejects NaN, for an absent agent
        return False
    if len(neighbours):
        neighbours[cursors[i]] = j
        neighbours[cursors[j]] = i
    cursors[i] += 1
    cursors[j] += 1
    return squared_distance == 0


@kernel
def add_all_pairs(
    positions: FloatArray,
    periods: Vector,
    cutoff: float,
    agent_count: int,
    cursors: IntArray,
    neighbours: IntArray,
) -> int:
    """Add every pair of each frame. Stop at an agent that coincides with another, and return it."""
    for i in range(len(positions)):
        frame_start = i - i % agent_count
        for j in range(frame_start, i):
            if _add_pair(positions, i, j, periods, cutoff, cursors, neighbours):
                return i
    return NO_COINCIDENT_AGENT


@kernel
def _add_pairs(
    positions: FloatArray,
    periods: Vector,
    cutoff: float,
    pairs: IntArray,
    cursors: IntArray,
    neighbours: IntArray,
) -> int:
    """Add `pairs` (2, pairs). Stop at an agent that coincides with another, and return it."""
    for k in range(pairs.shape[1]):
        if _add_pair(positions, pairs[0, k], pairs[1, k], periods, cutoff, cursors, neighbours):
            return pairs[0, k]
    return NO_COINCIDENT_AGENT


@kernel
def _sort_lists(
    counts: IntArray, neighbours: IntArray, cursors: IntArray, sorted_neighbours: IntArray
) -> None:
    """Sort every list in linear time, by transposing the symmetric adjacency matrix."""
    start = 0
    for i in range(len(counts)):
        for j in neighbours[start : start + counts[i]]:
            sorted_neighbours[cursors[j]] = i
            cursors[j] += 1
        start += counts[i]

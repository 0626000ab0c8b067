"""The sums over each fish's three zones. Index k is within a tile, and i and j are global.

A small or compact school tests every pair, vectorised over the fish of a tile. Any other tests the
window of each fish in a cell list, vectorised over that window.
"""

from typing import Any, NamedTuple

import numpy as np

from .._spatial.cell_grid import (
    OPEN_PERIODS,
    CellGrid,
    gather_columns,
    get_row_range,
    get_window,
    list_row_candidates,
    sort_into_grid,
)
from .._utils.fast_math import f32
from .._utils.jit import inlined, kernel, vectorised
from .._utils.simd import FLOAT32_LANES, Float32Array
from .._utils.threads import STOP_FLAG, JobState
from .._utils.validation import FloatArray
from .._utils.vectors import set_column
from ._fish_state import (
    ATTRACTION_RADIUS,
    HEADING_ROW,
    ORIENTATION_RADIUS,
    PADDING_COORDINATE,
    REPULSION_RADIUS,
    SPEED_ROW,
    TILE_SIZE,
    FishParameters,
    FishState,
)

#: Three components in single precision.
Vector32 = tuple[f32, f32, f32]

#: A position and a heading.
Pose = tuple[Vector32, Vector32]

#: A cell list saves time if a fish's window excludes more than this many other fish.
MIN_EXCLUDED_COUNT = 200

#: That number is estimated from this many pairs, whose indices are scattered by two primes.
SAMPLE_PAIR_COUNT = 64
SAMPLE_STRIDES = (7919, 104_729)

#: A window extends about this many cutoffs from its fish, along each axis.
WINDOW_HALF_WIDTH = 1.4

#: The number of cells that span the largest radius of attraction, on each axis.
CELL_REACHES = (2, 1, 1)

#: A sparse school gets cells large enough for this mean, since empty cells take time to visit.
MIN_FISH_PER_CELL = 0.3


class ZoneSearch(NamedTuple):
    """The storage of the search of a cell list."""

    grid: CellGrid
    candidates: Float32Array  # (7, padded fish): columns of the snapshot

    @classmethod
    def allocate(cls, fish_count: int) -> ZoneSearch:
        candidates = np.zeros((SPEED_ROW + 1, fish_count + FLOAT32_LANES), f32)
        return cls(CellGrid.allocate(fish_count), candidates)


@inlined
def _get_vector(array: Float32Array, j: int) -> Vector32:
    return array[0, j], array[1, j], array[2, j]


@inlined
def _get_pose(snapshot: Float32Array, j: int) -> Pose:
    heading = snapshot[HEADING_ROW, j], snapshot[HEADING_ROW + 1, j], snapshot[HEADING_ROW + 2, j]
    return _get_vector(snapshot, j), heading


@inlined
def _get_squared_radii(traits: Float32Array, i: int) -> Vector32:
    return (
        traits[REPULSION_RADIUS, i] ** 2,
        traits[ORIENTATION_RADIUS, i] ** 2,
        traits[ATTRACTION_RADIUS, i] ** 2,
    )


@vectorised
def _locate_neighbour(
    pose: Pose, squared_radii: Vector32, neighbour_position: Vector32, min_view_cosine: float
) -> tuple[Vector32, Vector32]:
    """Return the offset from `pose` to a neighbour, and a weight for each of the three zones.

    The weight is 1 if the neighbour is visible in that zone, and otherwise 0. With weights in place
    of branches, the caller's loop is vectorised.
    """
    position, heading = pose
    dx = neighbour_position[0] - position[0]
    dy = neighbour_position[1] - position[1]
    dz = neighbour_position[2] - position[2]
    squared_distance = dx * dx + dy * dy + dz * dz
    if min_view_cosine > -1:
        projection = dx * heading[0] + dy * heading[1] + dz * heading[2]
        is_hidden = projection < f32(min_view_cosine) * np.sqrt(squared_distance)
        squared_distance = f32(0) if is_hidden else squared_distance
    weights = (
        f32((squared_distance > 0) & (squared_distance < squared_radii[0])),
        f32((squared_distance > squared_radii[0]) & (squared_distance < squared_radii[1])),
        f32((squared_distance > squared_radii[1]) & (squared_distance < squared_radii[2])),
    )
    return (dx, dy, dz), weights


@vectorised
def _add_weighted(total: Vector32, weight: f32, term: Vector32) -> Vector32:
    return total[0] + weight * term[0], total[1] + weight * term[1], total[2] + weight * term[2]


@vectorised
def _add_neighbour(
    zone_sums: tuple, pose: Pose, squared_radii: Vector32, neighbour: Pose, min_view_cosine: float
) -> tuple:
    """Return the three `zone_sums`, with `neighbour` added to that of the zone that contains it."""
    offset, weights = _locate_neighbour(pose, squared_radii, neighbour[0], min_view_cosine)
    return (
        _add_weighted(zone_sums[0], weights[0], offset),
        _add_weighted(zone_sums[1], weights[1], neighbour[1]),
        _add_weighted(zone_sums[2], weights[2], offset),
    )


@inlined
def is_in_orientation_zone(state: FishState, i: int, j: int, min_view_cosine: float) -> bool:
    """Return whether fish i sees fish j in its zone of orientation."""
    pose = _get_pose(state.snapshot, i)
    squared_radii = _get_squared_radii(state.traits, i)
    position = _get_vector(state.snapshot, j)
    return _locate_neighbour(pose, squared_radii, position, min_view_cosine)[1][1] > 0


@vectorised
def _count_zone_members(
    pose: Pose,
    squared_radii: Vector32,
    candidates: Float32Array,
    window: range,
    min_view_cosine: float,
) -> Vector32:
    """Return a column of `FishState.member_sums`, for the columns of `candidates` in `window`."""
    repulsion_count = f32(0)
    orientation_count = f32(0)
    speed_sum = f32(0)
    for k in range(len(window)):
        j = np.uint64(window.start + k)
        position = _get_vector(candidates, j)
        _, weights = _locate_neighbour(pose, squared_radii, position, min_view_cosine)
        repulsion_count += weights[0]
        orientation_count += weights[1]
        speed_sum += weights[1] * candidates[SPEED_ROW, j]
    return repulsion_count, orientation_count, speed_sum


@vectorised
def _sum_window(
    pose: Pose,
    squared_radii: Vector32,
    candidates: Float32Array,
    window: range,
    min_view_cosine: float,
) -> tuple[Vector32, Vector32, Vector32]:
    """Return the three zone sums over the columns of `candidates` in `window`."""
    zero = (f32(0), f32(0), f32(0))
    zone_sums = (zero, zero, zero)
    for k in range(len(window)):
        neighbour = _get_pose(candidates, np.uint64(window.start + k))
        zone_sums = _add_neighbour(zone_sums, pose, squared_radii, neighbour, min_view_cosine)
    return zone_sums


@inlined
def _needs_member_sums(parameters: FishParameters) -> bool:
    return parameters.released or parameters.speed_matching_fraction > 0


@inlined
def _estimate_excluded_count(positions: FloatArray, cutoff: float) -> float:
    """Return about how many of the fish at `positions` (3, fish) are outside a typical window."""
    fish_count = positions.shape[1]
    distant_pair_count = 0
    for k in range(1, SAMPLE_PAIR_COUNT + 1):
        i = k * SAMPLE_STRIDES[0] % fish_count
        j = (k * k * SAMPLE_STRIDES[1] + k) % fish_count
        max_offset = 0.0
        for axis in range(3):
            max_offset = max(max_offset, abs(positions[axis, i] - positions[axis, j]))
        distant_pair_count += max_offset > WINDOW_HALF_WIDTH * cutoff
    return fish_count * distant_pair_count / SAMPLE_PAIR_COUNT


@kernel
def _search_cells(
    state: FishState,
    search: ZoneSearch,
    parameters: FishParameters,
    cutoff: float,
    job_state: JobState,
) -> None:
    """Fill `state.zone_sums`, and `state.member_sums` if the model needs them."""
    grid, candidates = search
    min_view_cosine = parameters.min_view_cosine
    layout = sort_into_grid(
        state.positions, OPEN_PERIODS, cutoff, CELL_REACHES, MIN_FISH_PER_CELL, grid
    )
    for row in range(layout.shape[1] * layout.shape[2]):
        candidate_count = list_row_candidates(layout, row, grid)
        if not candidate_count:
            continue
        candidate_indices = grid.candidate_indices[:candidate_count]
        gather_columns(state.snapshot, SPEED_ROW + 1, candidate_indices, candidates)
        candidates[0, candidate_count : candidate_count + FLOAT32_LANES] = PADDING_COORDINATE
        for sorted_index in get_row_range(layout, row, grid.cell_starts):
            if job_state[STOP_FLAG]:
                return
            i = np.int64(grid.point_indices[sorted_index])
            pose = _get_pose(state.snapshot, i)
            squared_radii = _get_squared_radii(state.traits, i)
            window = get_window(layout, row, grid.point_cells[sorted_index], grid.candidate_starts)
            # Whole vectors are faster, and the extra candidates are outside every zone.
            window = range(window.start, window.stop + -len(window) % FLOAT32_LANES)
            if min_view_cosine > -1:
                zone_sums = _sum_window(pose, squared_radii, candidates, window, min_view_cosine)
            else:  # the constant compiles to a loop without the test for the blind angle
                zone_sums = _sum_window(pose, squared_radii, candidates, window, -1.0)
            set_column(state.zone_sums[0], i, zone_sums[0])
            set_column(state.zone_sums[1], i, zone_sums[1])
            set_column(state.zone_sums[2], i, zone_sums[2])
            if _needs_member_sums(parameters):
                sums = _count_zone_members(pose, squared_radii, candidates, window, min_view_cosine)
                set_column(state.member_sums, i, sums)


@inlined
def search_neighbours(
    state: FishState, search: ZoneSearch, parameters: FishParameters, job_state: JobState
) -> bool:
    """Do the search that precedes `load_tile`. Return whether it filled `state.zone_sums`."""
    fish_count = state.positions.shape[1]
    if fish_count > MIN_EXCLUDED_COUNT:
        cutoff = 0.0
        for radius in state.traits[ATTRACTION_RADIUS]:
            cutoff = max(cutoff, radius)
        if _estimate_excluded_count(state.positions, cutoff) > MIN_EXCLUDED_COUNT:
            _search_cells(state, search, parameters, cutoff, job_state)
            return True
    if _needs_member_sums(parameters):
        snapshot = state.snapshot
        window = range(snapshot.shape[1])
        for i in range(fish_count):
            if job_state[STOP_FLAG]:
                break
            pose = _get_pose(snapshot, i)
            squared_radii = _get_squared_radii(state.traits, i)
            sums = _count_zone_members(
                pose, squared_radii, snapshot, window, parameters.min_view_cosine
            )
            set_column(state.member_sums, i, sums)
    return False


@vectorised
def _accumulate_in_tile(tile: Any, k: int, neighbour: Pose, min_view_cosine: float) -> None:
    pose = _get_vector(tile.positions, k), _get_vector(tile.headings, k)
    squared_radii = _get_vector(tile.squared_radii, k)
    zone_sums = (
        _get_vector(tile.repulsion_sums, k),
        _get_vector(tile.orientation_sums, k),
        _get_vector(tile.attraction_sums, k),
    )
    zone_sums = _add_neighbour(zone_sums, pose, squared_radii, neighbour, min_view_cosine)
    set_column(tile.repulsion_sums, k, zone_sums[0])
    set_column(tile.orientation_sums, k, zone_sums[1])
    set_column(tile.attraction_sums, k, zone_sums[2])


@vectorised
def _sum_all_pairs(state: FishState, padded_count: int, min_view_cosine: float) -> None:
    """Add every fish to the zone sums of the first `padded_count` fish of the tile."""
    tile = state.tile[0]
    # Two neighbours per pass halve the number of stores to each sum.
    for j in range(0, state.positions.shape[1], 2):
        even_pose = _get_pose(state.snapshot, j)
        odd_pose = _get_pose(state.snapshot, j + 1)
        for k in range(padded_count):
            _accumulate_in_tile(tile, k, even_pose, min_view_cosine)
            _accumulate_in_tile(tile, k, odd_pose, min_view_cosine)


@vectorised
def load_tile(
    state: FishState, tile_start: int, has_zone_sums: bool, min_view_cosine: float
) -> None:
    """Load the fish from index `tile_start` into the tile, with the sums over their zones."""
    snapshot = state.snapshot
    tile = state.tile[0]
    padded_count = min(snapshot.shape[1] - tile_start, TILE_SIZE)
    fish_count = min(state.positions.shape[1] - tile_start, TILE_SIZE)
    for row in range(3):
        coordinates = snapshot[row, tile_start:]
        heading_components = snapshot[HEADING_ROW + row, tile_start:]
        radii = state.traits[REPULSION_RADIUS + row, tile_start:]
        for k in range(padded_count):
            tile.positions[row, k] = coordinates[k]
            tile.headings[row, k] = heading_components[k]
            tile.repulsion_sums[row, k] = 0
            tile.orientation_sums[row, k] = 0
            tile.attraction_sums[row, k] = 0
        for k in range(fish_count):
            tile.squared_radii[row, k] = radii[k] ** 2
    if has_zone_sums:
        for axis in range(3):
            zone_sums = state.zone_sums[:, axis, tile_start:]
            for k in range(fish_count):
                tile.repulsion_sums[axis, k] = zone_sums[0, k]
                tile.orientation_sums[axis, k] = zone_sums[1, k]
                tile.attraction_sums[axis, k] = zone_sums[2, k]
    elif min_view_cosine > -1:
        _sum_all_pairs(state, padded_count, min_view_cosine)
    else:  # as in _search_cells
        _sum_all_pairs(state, padded_count, -1.0)

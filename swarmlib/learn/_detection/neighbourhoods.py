"""The number of fish in each neighbourhood of each fish, and the sum of the offsets to them.

Lengths are in units of the *spacing*, the median distance to a nearest neighbour.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._spatial.cell_grid import (
    MAX_IMAGE_COUNT,
    CellGrid,
    gather_columns,
    get_row_range,
    get_window,
    list_row_candidates,
    sort_into_grid,
)
from ..._spatial.periodic import apply_minimum_image
from ..._utils.fast_math import f32
from ..._utils.jit import inlined, kernel, vectorised
from ..._utils.simd import FLOAT32_LANES
from ..._utils.validation import FloatArray
from ..._utils.vectors import Vector, get_row, scale_vector

#: The radii of a fish's neighbourhoods. The last one contains the whole of a small school.
NEIGHBOURHOOD_RADII = (1.3, 1.9, 2.6, 20.0)

#: Each search of a cell list has a start and a stop in NEIGHBOURHOOD_RADII, and for each axis the
#: number of cells that span its largest radius.
CELL_SEARCHES = ((0, 3, (1, 1, 1)), (3, 4, (4, 2, 2)))

#: A sparse school gets cells large enough for this mean, since empty cells take time to visit.
MIN_FISH_PER_CELL = 2.0

#: Up to this many fish, testing every pair is faster than building cell lists.
BRUTE_FORCE_MAX_FISH = 256

#: Puts an absent fish outside every neighbourhood. Its square is still finite in float32.
ABSENT_COORDINATE = 1e18


class Neighbourhoods(NamedTuple):
    """The results for one frame, and the storage of the search."""

    counts: FloatArray  # (fish, radii)
    offset_sums: FloatArray  # (fish, radii, 3)
    coordinates: NDArray[np.float32]  # (3, padded fish), with ABSENT_COORDINATE for an absent fish
    grid_coordinates: FloatArray  # (3, fish), with NaN for an absent fish
    candidates: NDArray[np.float32]  # (3, padded candidates)
    grid: CellGrid

    @classmethod
    def allocate(cls, fish_count: int) -> Neighbourhoods:
        return cls(
            counts=np.zeros((fish_count, len(NEIGHBOURHOOD_RADII))),
            offset_sums=np.zeros((fish_count, len(NEIGHBOURHOOD_RADII), 3)),
            coordinates=np.zeros((3, _pad_length.py_func(fish_count)), f32),
            grid_coordinates=np.empty((3, fish_count)),
            candidates=np.zeros((3, MAX_IMAGE_COUNT * fish_count + FLOAT32_LANES), f32),
            grid=CellGrid.allocate(fish_count),
        )


@inlined
def _pad_length(length: int) -> int:
    return (length + FLOAT32_LANES - 1) // FLOAT32_LANES * FLOAT32_LANES


@inlined
def _load_coordinates(
    points: FloatArray, periods: Vector, spacing: float, neighbourhoods: Neighbourhoods
) -> int:
    """Copy one frame, in units of `spacing`. Return the number of present fish."""
    coordinates = neighbourhoods.coordinates
    origin = (0.0, 0.0, 0.0)
    present_count = 0
    coordinates[0, :] = ABSENT_COORDINATE
    for i in range(len(points)):
        point = get_row(points, i)
        if np.isnan(sum(point)):
            neighbourhoods.grid_coordinates[0, i] = np.nan
            continue
        if present_count == 0:
            origin = point  # float32 needs an origin inside the school
        for axis in range(3):
            offset = point[axis] - origin[axis]
            if periods[axis] < np.inf:
                offset = apply_minimum_image(offset, periods[axis])
            coordinates[axis, i] = offset * (1 / spacing)
            neighbourhoods.grid_coordinates[axis, i] = coordinates[axis, i]
        present_count += 1
    return present_count


@vectorised
def _wrap_offset(offset: f32, period: float) -> f32:
    """Apply `apply_minimum_image` in single precision."""
    return offset - f32(min(period, ABSENT_COORDINATE)) * np.rint(offset * f32(1 / period))


@vectorised
def _sum_offsets(
    origin: tuple[f32, f32, f32],
    candidates: NDArray[np.float32],
    window: range,
    radius: float,
    periods: Vector,
    is_periodic: bool,
) -> tuple[f32, f32, f32, f32]:
    """Return the sum of the offsets to the fish within `radius` of `origin`, and their number."""
    squared_radius = f32(radius * radius)
    fish_count = f32(0)
    sum_x = f32(0)
    sum_y = f32(0)
    sum_z = f32(0)
    # Whole vectors are faster. On open axes, the extra candidates are beyond the radius.
    for k in range(_pad_length(len(window))):
        j = np.uint64(window.start + k)
        dx = candidates[0, j] - origin[0]
        dy = candidates[1, j] - origin[1]
        dz = candidates[2, j] - origin[2]
        is_valid = True
        if is_periodic:
            is_valid = (k < len(window)) & (candidates[0, j] < f32(ABSENT_COORDINATE))
            dx = _wrap_offset(dx, periods[0])
            dy = _wrap_offset(dy, periods[1])
            dz = _wrap_offset(dz, periods[2])
        indicator = f32(is_valid & (dx * dx + dy * dy + dz * dz < squared_radius))
        fish_count += indicator
        sum_x += indicator * dx
        sum_y += indicator * dy
        sum_z += indicator * dz
    return sum_x, sum_y, sum_z, fish_count - f32(1)  # the fish at `origin` counted itself


@inlined
def _sum_window(
    neighbourhoods: Neighbourhoods,
    i: int,
    candidates: NDArray[np.float32],
    window: range,
    radius_indices: range,
    periods: Vector,
) -> None:
    """Fill the sums of fish i for `radius_indices`, from the `candidates` in `window`."""
    coordinates = neighbourhoods.coordinates
    origin = coordinates[0, i], coordinates[1, i], coordinates[2, i]
    for radius_index in radius_indices:
        radius = NEIGHBOURHOOD_RADII[radius_index]
        if min(periods) < np.inf:
            sums = _sum_offsets(origin, candidates, window, radius, periods, True)
        else:  # the constant compiles to a loop without the minimum image
            sums = _sum_offsets(origin, candidates, window, radius, periods, False)
        for axis in range(3):
            neighbourhoods.offset_sums[i, radius_index, axis] = sums[axis]
        neighbourhoods.counts[i, radius_index] = sums[3]


@kernel
def sum_neighbourhoods(
    points: FloatArray, periods: Vector, spacing: float, neighbourhoods: Neighbourhoods
) -> int:
    """Fill the counts and sums for the present `points` (fish, dims). Return their number."""
    present_count = _load_coordinates(points, periods, spacing, neighbourhoods)
    periods = scale_vector(periods, 1 / spacing)
    coordinates = neighbourhoods.coordinates
    if len(points) <= BRUTE_FORCE_MAX_FISH:
        all_radii = range(len(NEIGHBOURHOOD_RADII))
        for i in range(len(points)):
            if coordinates[0, i] < f32(ABSENT_COORDINATE):
                _sum_window(neighbourhoods, i, coordinates, range(len(points)), all_radii, periods)
        return present_count

    grid = neighbourhoods.grid
    candidates = neighbourhoods.candidates
    for radius_start, radius_stop, reaches in CELL_SEARCHES:
        radius_indices = range(radius_start, radius_stop)
        cutoff = NEIGHBOURHOOD_RADII[radius_stop - 1]
        layout = sort_into_grid(
            neighbourhoods.grid_coordinates, periods, cutoff, reaches, MIN_FISH_PER_CELL, grid
        )
        for row in range(layout.shape[1] * layout.shape[2]):
            candidate_count = list_row_candidates(layout, row, grid)
            gather_columns(coordinates, 3, grid.candidate_indices[:candidate_count], candidates)
            candidates[0, candidate_count : candidate_count + FLOAT32_LANES] = ABSENT_COORDINATE
            for sorted_index in get_row_range(layout, row, grid.cell_starts):
                i = np.int64(grid.point_indices[sorted_index])  # type: ignore[assignment]
                cell = grid.point_cells[sorted_index]
                window = get_window(layout, row, cell, grid.candidate_starts)
                _sum_window(neighbourhoods, i, candidates, window, radius_indices, periods)
    return present_count

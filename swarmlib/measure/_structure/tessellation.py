"""The Voronoi cells of one frame, in open space, a periodic box or an arena."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._spatial.arena import Arena
from ..._spatial.sightings import IndexArray
from ..._utils.arrays import compute_norms
from ..._utils.jit import kernel
from ..._utils.validation import FloatArray
from .voronoi_faces import MIN_FACE_WIDTH, NO_NEIGHBOUR, build_faces

#: Relative to the extent, a vertex this near to the hull is on it, and so not outside.
HULL_TOLERANCE = 1e-9

#: The label of an edge of a clipped cell that is part of a wall.
_WALL = -1


class Cells(NamedTuple):
    """The cell of each site, and each of its faces that adjoins another site."""

    sizes: FloatArray
    border_mask: NDArray[np.bool_]
    site_indices: IndexArray  # (faces,), sorted
    neighbour_indices: IndexArray
    distances: FloatArray


def build_walls(arena: Arena) -> list[tuple[int, np.ndarray]]:
    """Return the sign of the area inside each wall, and its corners as complex numbers."""
    points = np.append(np.nan, arena.outline @ [1, 1j])
    # Each wall starts with NaN, and ends with its first corner. The outer wall is the first.
    outer_wall, *inner_walls = np.split(points, np.flatnonzero(np.isnan(points)))[1:]
    return [(1, outer_wall[1:-1])] + [(-1, wall[1:-1]) for wall in inner_walls]


def build_cells(
    sites: FloatArray, periods: FloatArray, walls: list[tuple[int, np.ndarray]]
) -> Cells:
    """Tessellate distinct `sites` (sites, dims), which must lie inside the box."""
    site_count, dims = sites.shape
    periodic_mask = np.isfinite(periods)
    sides = np.where(periodic_mask, periods, np.ptp(sites, axis=0))
    extent = max([sides.max(), *(abs(corners - complex(*sites[0])).max() for _, corners in walls)])
    faces = build_faces(sites, periods, extent or 1.0)
    distances = compute_norms(faces.offsets)
    border_mask = np.zeros(site_count, bool)
    shared_mask = faces.neighbour_indices != NO_NEIGHBOUR
    if walls:
        sizes = np.zeros(site_count)
        face_sizes = np.zeros(len(distances))
        face_offsets = np.searchsorted(faces.site_indices, np.arange(site_count + 1))
        for sign, corners in walls:
            # Each cut adds at most one corner for each wall that it crosses.
            capacity = (len(corners) + 1) * (int(np.diff(face_offsets).max()) + 1)
            buffers = np.empty((2, capacity), complex), np.empty((2, capacity), np.intp)
            cells = sites @ [1, 1j], face_offsets, faces.offsets @ [1, 1j]
            _add_clipped_cells(*cells, corners, sign, *buffers, sizes, face_sizes, border_mask)
        shared_mask &= face_sizes > MIN_FACE_WIDTH * distances
    else:
        # A cell is a union of pyramids, each on one face with its apex at the site.
        sizes = np.bincount(faces.site_indices, faces.sizes * distances / (2 * dims), site_count)
        if not periodic_mask.all():
            outside_mask = _mask_outside_hull(
                sites[:, ~periodic_mask], faces.vertices[:, ~periodic_mask]
            )
            border_mask[faces.vertex_sites[outside_mask]] = True
            sizes[border_mask] = np.nan
    return Cells(
        sizes,
        border_mask,
        faces.site_indices[shared_mask],
        faces.neighbour_indices[shared_mask],
        distances[shared_mask],
    )


def _mask_outside_hull(sites: FloatArray, points: FloatArray) -> NDArray[np.bool_]:
    """Return which `points` are outside the convex hull of `sites`, which have 1 to 3 axes."""
    from scipy.spatial import ConvexHull, QhullError

    tolerance = HULL_TOLERANCE * np.ptp(sites, axis=0).max()
    if sites.shape[1] < 2:
        excesses = np.maximum(sites.min(axis=0) - points, points - sites.max(axis=0))
        return (excesses > tolerance).any(axis=1)
    try:
        equations = ConvexHull(sites).equations
    except QhullError:  # the hull is flat
        return np.ones(len(points), bool)
    outside_mask = np.zeros(len(points), bool)
    _mark_outside_points(np.ascontiguousarray(points), equations, tolerance, outside_mask)
    return outside_mask


@kernel
def _mark_outside_points(
    points: FloatArray, equations: FloatArray, tolerance: float, outside_mask: NDArray[np.bool_]
) -> None:
    """Mark each point with ``normal @ point + offset > tolerance`` for a row of `equations`."""
    dims = points.shape[1]
    for index in range(len(points)):
        for facet in range(len(equations)):
            height = equations[facet, dims]
            for axis in range(dims):
                height += equations[facet, axis] * points[index, axis]
            if height > tolerance:
                outside_mask[index] = True
                break


@kernel
def _add_clipped_cells(
    sites: np.ndarray,
    face_offsets: IndexArray,
    neighbour_offsets: np.ndarray,
    wall_corners: np.ndarray,
    sign: int,
    corners: np.ndarray,
    labels: IndexArray,
    areas: FloatArray,
    face_lengths: FloatArray,
    border_mask: NDArray[np.bool_],
) -> None:
    """Add `sign` times the area of each cell, and the length of each face, inside one wall.

    Points are complex. The wall is clipped to each face's half-plane (Sutherland-Hodgman), between
    the two rows of `corners`. `labels` has the face on which the edge that ends at a corner lies.
    """
    for site in range(len(sites)):
        source = 0
        corner_count = len(wall_corners)
        for index in range(corner_count):
            corners[source, index] = wall_corners[index] - sites[site]
            labels[source, index] = _WALL
        for face in range(face_offsets[site], face_offsets[site + 1]):
            target = 1 - source
            clipped_count = 0
            for index in range(corner_count):
                start = corners[source, index - 1 if index else corner_count - 1]
                end = corners[source, index]
                normal = neighbour_offsets[face].conjugate()
                start_height = ((start - neighbour_offsets[face] * 0.5) * normal).real
                end_height = ((end - neighbour_offsets[face] * 0.5) * normal).real
                if (start_height < 0) != (end_height < 0):
                    fraction = start_height / (start_height - end_height)
                    corners[target, clipped_count] = start + fraction * (end - start)
                    labels[target, clipped_count] = (
                        face if end_height < 0 else labels[source, index]
                    )
                    clipped_count += 1
                if end_height < 0:
                    corners[target, clipped_count] = end
                    labels[target, clipped_count] = labels[source, index]
                    clipped_count += 1
            source = target
            corner_count = clipped_count
        for index in range(corner_count):
            start = corners[source, index - 1 if index else corner_count - 1]
            signed_area = sign * (start.conjugate() * corners[source, index]).imag / 2
            areas[site] += signed_area
            face = labels[source, index]
            if face == _WALL:
                border_mask[site] = True
            else:
                # Lengths are signed, so edges that bridge a concavity of the wall cancel.
                face_lengths[face] += 4 * signed_area / abs(neighbour_offsets[face])

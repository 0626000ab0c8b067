"""The faces of Voronoi cells, by clipping a box around each site, as in Rycroft's Voro++.

Each nearby site removes the part of the box beyond the plane halfway to it. In 2D the box is a
prism, and the length of an edge is the area of its face over the prism's height.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from ..._spatial.kd_tree import FIRST_CHILD, LEAF_SIZE, START, STOP, KDTree
from ..._spatial.lanes import LANE_COUNT
from ..._spatial.periodic import pad_periods
from ..._spatial.sightings import IndexArray
from ..._utils.jit import inlined, kernel
from ..._utils.memory import require_memory
from ..._utils.simd import broadcast_scalar, find_at_most, load_vector, select_maxima
from ..._utils.sorting import insert_sorted
from ..._utils.validation import FloatArray
from ..._utils.vectors import Vector, add_scaled, dot, get_column, get_row, norm, set_column
from .polyhedron import (
    BOX_FACE_COUNT,
    UNUSED,
    VERTEX_COUNT,
    Indices,
    Polyhedron,
    clip_polyhedron,
    measure_faces,
    measure_heights,
    reset_to_box,
)

#: On an open axis, cells end at this multiple of the extent from their site.
OPEN_HALF_WIDTH = 1000.0

#: In units of the distance between its sites, a narrower face is only a contact, as on a grid.
MIN_FACE_WIDTH = 1e-7

#: The neighbour of a face that ends a cell on an open axis.
NO_NEIGHBOUR = -1

# The buffers grow until all cells fit. A random cell in 3D has 27 vertices on average.
_INITIAL_ROWS_PER_SITE = {2: 16, 3: 32}
_MIN_ROW_COUNT = 256
_BUFFER_GROWTH_FACTOR = 4
_BYTES_PER_ROW = 80.0


class Faces(NamedTuple):
    """The faces and vertices of all cells. A face between two sites occurs twice."""

    site_indices: IndexArray  # (faces,), sorted
    neighbour_indices: IndexArray  # in a periodic box, possibly the site itself
    offsets: FloatArray  # (faces, dims), from the site to its neighbour
    sizes: FloatArray
    vertices: FloatArray  # (vertices, dims)
    vertex_sites: IndexArray

    @classmethod
    def allocate(cls, capacity: int, dims: int) -> Faces:
        return cls(
            site_indices=np.empty(capacity, np.intp),
            neighbour_indices=np.empty(capacity, np.intp),
            offsets=np.empty((capacity, dims)),
            sizes=np.empty(capacity),
            vertices=np.empty((capacity, dims)),
            vertex_sites=np.empty(capacity, np.intp),
        )


class _Planes(NamedTuple):
    """The planes that have clipped the current cell, indexed by face."""

    neighbour_indices: IndexArray
    offsets: FloatArray  # (3, planes)
    corner_indices: Indices
    areas: FloatArray
    perimeters: FloatArray
    candidates: Indices  # scratch space: the sites of one leaf

    @classmethod
    def allocate(cls, capacity: int) -> _Planes:
        return cls(
            neighbour_indices=np.empty(capacity, np.intp),
            offsets=np.empty((3, capacity)),
            corner_indices=np.empty(capacity, np.uint32),
            areas=np.empty(capacity),
            perimeters=np.empty(capacity),
            candidates=np.empty(LEAF_SIZE, np.uint32),
        )


def build_faces(sites: FloatArray, periods: FloatArray, extent: float) -> Faces:
    """Return the faces of distinct `sites` (sites, dims), which must lie inside the box."""
    site_count, dims = sites.shape
    tree = KDTree.build(sites, np.full(dims, np.inf))
    sorted_indices = np.argsort(tree.point_indices)
    periods_3d = pad_periods(periods)
    # The unshifted sites come first, since they remove the most.
    shifts = np.array(list(product(*[(0.0, -p, p) if p < np.inf else (0.0,) for p in periods_3d])))
    row_count = _MIN_ROW_COUNT + _INITIAL_ROWS_PER_SITE[dims] * site_count
    while True:
        faces = Faces.allocate(row_count, dims)
        planes = _Planes.allocate(row_count)
        cell = Polyhedron.allocate(row_count)
        face_count, vertex_count = _fill_faces(
            tree, sorted_indices, periods_3d, shifts, float(extent), cell, planes, faces
        )
        if face_count >= 0:
            return Faces(
                site_indices=faces.site_indices[:face_count],
                neighbour_indices=faces.neighbour_indices[:face_count],
                offsets=faces.offsets[:face_count],
                sizes=faces.sizes[:face_count],
                vertices=faces.vertices[:vertex_count],
                vertex_sites=faces.vertex_sites[:vertex_count],
            )
        row_count *= _BUFFER_GROWTH_FACTOR
        operation = f"The Voronoi cells of {site_count:,} agents"
        require_memory(_BYTES_PER_ROW * row_count, operation, "Pass fewer agents.")


@inlined
def _get_site(tree: KDTree, index: int) -> Vector:
    return get_row(tree.coordinates.T, np.uint64(index))


@inlined
def _compute_offset(tree: KDTree, site: int, other: int, shift: Vector) -> Vector:
    return add_scaled(add_scaled(_get_site(tree, other), -1.0, _get_site(tree, site)), 1.0, shift)


@inlined
def _can_clip(cell: Polyhedron, centre: Vector, half_widths: Vector) -> bool:
    """Return whether any point of a box is as near to a vertex of `cell` as its site is."""
    zeros = broadcast_scalar(0.0)
    for start in range(0, cell.counts[VERTEX_COUNT], LANE_COUNT):
        squared_gaps = zeros
        squared_radii = zeros
        for axis in range(3):
            coordinates = load_vector(cell.vertices, (axis, start))
            differences = coordinates - broadcast_scalar(centre[axis])
            distances = select_maxima(differences, zeros - differences)
            gaps = select_maxima(distances - broadcast_scalar(half_widths[axis]), zeros)
            squared_gaps = squared_gaps + gaps * gaps
            squared_radii = squared_radii + coordinates * coordinates
        if find_at_most(squared_gaps, squared_radii):
            return True
    return False


@inlined
def _clip_by_sites(
    tree: KDTree, site: int, shift: Vector, cell: Polyhedron, planes: _Planes, plane_count: int
) -> int:
    """Clip `cell` by all other sites, moved by `shift`. Return the new plane count, or -1."""
    origin = add_scaled(_get_site(tree, site), -1.0, shift)
    stack = tree.node_stack
    stack[0] = 0
    stack_size = 1
    while stack_size:
        stack_size -= 1
        node = stack[stack_size]
        centre = add_scaled(get_row(tree.centres, node), -1.0, origin)
        if not _can_clip(cell, centre, get_row(tree.half_widths, node)):
            continue
        child = tree.nodes[node, FIRST_CHILD]
        if child:
            first_offset = add_scaled(get_row(tree.centres, child), -1.0, origin)
            second_offset = add_scaled(get_row(tree.centres, child + 1), -1.0, origin)
            is_second_nearer = dot(second_offset, second_offset) < dot(first_offset, first_offset)
            stack[stack_size] = child + 1 - is_second_nearer
            stack[stack_size + 1] = child + is_second_nearer
            stack_size += 2
            continue
        # The nearest sites go first, so that few faces are made only to be removed.
        candidate_count = 0
        for other in range(tree.nodes[node, START], tree.nodes[node, STOP]):
            offset = _compute_offset(tree, site, other, shift)
            if other != site and measure_heights(cell, offset):
                candidate_count += 1
                squared_distances = tree.leaf_distances[:candidate_count]
                insert_sorted(planes.candidates, squared_distances, other, dot(offset, offset))
        for other in planes.candidates[:candidate_count]:
            offset = _compute_offset(tree, site, other, shift)
            if measure_heights(cell, offset):
                if max(plane_count + 1, 4 * cell.counts[VERTEX_COUNT]) > len(planes.areas):
                    return -1
                clip_polyhedron(cell, plane_count)
                planes.neighbour_indices[plane_count] = tree.point_indices[other]
                set_column(planes.offsets, plane_count, offset)
                plane_count += 1
    return plane_count


@kernel
def _fill_faces(
    tree: KDTree,
    sorted_indices: IndexArray,
    periods: Vector,
    shifts: FloatArray,
    extent: float,
    cell: Polyhedron,
    planes: _Planes,
    faces: Faces,
) -> tuple[int, int]:
    """Fill `faces`, and return the numbers of faces and vertices, or -1 if a buffer is full."""
    dims = len(tree.periods)
    open_width = 2 * OPEN_HALF_WIDTH * extent
    half_widths = (
        min(periods[0], open_width) / 2,
        min(periods[1], open_width) / 2,
        min(periods[2], open_width) / 2 if dims == 3 else extent / 2,
    )
    face_count = 0
    vertex_count = 0
    for site in range(len(sorted_indices)):
        sorted_index = sorted_indices[site]
        reset_to_box(cell, half_widths)
        for plane in range(BOX_FACE_COUNT):
            axis = plane // 2
            planes.neighbour_indices[plane] = site if periods[axis] < np.inf else NO_NEIGHBOUR
            set_column(planes.offsets, plane, (0.0, 0.0, 0.0))
            planes.offsets[axis, plane] = (2 if plane % 2 else -2) * half_widths[axis]
        plane_count = np.int64(BOX_FACE_COUNT)
        for image in range(len(shifts)):
            shift = get_row(shifts, image)
            plane_count = _clip_by_sites(tree, sorted_index, shift, cell, planes, plane_count)
            if plane_count < 0:
                return -1, -1
        required_rows = max(face_count + plane_count, vertex_count + cell.counts[VERTEX_COUNT])
        if required_rows > len(faces.sizes):
            return -1, -1

        areas = planes.areas[:plane_count]
        perimeters = planes.perimeters[:plane_count]
        measure_faces(cell, planes.offsets, planes.corner_indices, areas, perimeters)
        for plane in range(plane_count):
            offset = get_column(planes.offsets, plane)
            is_prism_end = dims == 2 and offset[2] != 0
            min_area = MIN_FACE_WIDTH * norm(offset) * perimeters[plane] / 2
            if areas[plane] > min_area and not is_prism_end:
                faces.site_indices[face_count] = site
                faces.neighbour_indices[face_count] = planes.neighbour_indices[plane]
                faces.sizes[face_count] = areas[plane] / (1.0 if dims == 3 else extent)
                for axis in range(dims):
                    faces.offsets[face_count, axis] = offset[axis]
                face_count += 1
        for vertex in range(cell.counts[VERTEX_COUNT]):
            if cell.faces[3 * vertex] != UNUSED and (dims == 3 or cell.vertices[2, vertex] > 0):
                faces.vertex_sites[vertex_count] = site
                for axis in range(dims):
                    position = tree.coordinates[axis, sorted_index]
                    faces.vertices[vertex_count, axis] = position + cell.vertices[axis, vertex]
                vertex_count += 1
    return face_count, vertex_count

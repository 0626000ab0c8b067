"""A convex polyhedron around the origin, which kernels clip by one plane after another.

Three edges meet at each vertex. Half-edge ``3 * vertex + k`` leaves that vertex, between its faces
k and k + 1 (mod 3), and its *twin* is the same edge from the other end. A clip follows these links
and never matches coordinates, so rounding errors cannot make the surface inconsistent.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._spatial.lanes import LANE_COUNT
from ..._utils.bits import get_low_bits
from ..._utils.jit import inlined, kernel
from ..._utils.simd import broadcast_scalar, find_at_most, load_vector, select_maxima, store_vector
from ..._utils.validation import FloatArray
from ..._utils.vectors import Vector, add_scaled, cross, dot, get_column, norm, set_column

#: Unsigned, so that kernels omit the test for a negative index.
Indices = NDArray[np.uint32]

#: Faces 2 × axis and 2 × axis + 1 are the lower and upper sides of the initial box.
BOX_FACE_COUNT = 6

#: The face of an unused vertex. It lies at the origin, so no plane removes it.
UNUSED = 2**32 - 1

# The entries of `Polyhedron.counts`.
VERTEX_COUNT = 0  # including the unused ones
UNUSED_COUNT = 1


class Polyhedron(NamedTuple):
    vertices: FloatArray  # (3, capacity), padded with zeros
    faces: Indices  # by half-edge: face k of its vertex
    twins: Indices  # by half-edge
    counts: Indices
    unused_vertices: Indices  # a stack
    removed_vertices: Indices  # scratch space
    cut_edges: Indices  # scratch space
    heights: FloatArray  # scratch space: of each vertex above the clipping plane

    @classmethod
    def allocate(cls, capacity: int) -> Polyhedron:
        """Allocate `capacity` vertices. A clip may temporarily need four times those in use."""
        return cls(
            vertices=np.zeros((3, capacity + LANE_COUNT)),
            faces=np.empty(3 * capacity, np.uint32),
            twins=np.empty(3 * capacity, np.uint32),
            counts=np.zeros(2, np.uint32),
            unused_vertices=np.empty(capacity, np.uint32),
            removed_vertices=np.empty(capacity, np.uint32),
            cut_edges=np.empty(capacity, np.uint32),
            heights=np.empty(capacity + LANE_COUNT),
        )


def _build_box() -> tuple[FloatArray, Indices, Indices]:
    """Return the vertices, faces and twins of the box [-1, 1]³."""
    corners = np.array(list(product((0, 1), repeat=3)))
    faces = corners + np.arange(0, BOX_FACE_COUNT, 2)
    mirrored_mask = corners.sum(axis=1) % 2 == 1
    faces[mirrored_mask] = faces[mirrored_mask, ::-1]  # so that all vertices have one orientation
    face_pairs = list(zip(faces.flat, np.roll(faces, -1, axis=1).flat))
    twins = [face_pairs.index(pair[::-1]) for pair in face_pairs]
    return 2.0 * corners - 1, faces.ravel(), np.array(twins)


_BOX_VERTICES, _BOX_FACES, _BOX_TWINS = _build_box()


@inlined
def reset_to_box(polyhedron: Polyhedron, half_widths: Vector) -> None:
    for vertex in range(polyhedron.counts[VERTEX_COUNT]):
        set_column(polyhedron.vertices, vertex, (0.0, 0.0, 0.0))
    for vertex in range(len(_BOX_VERTICES)):
        for axis in range(3):
            polyhedron.vertices[axis, vertex] = _BOX_VERTICES[vertex, axis] * half_widths[axis]
    for edge in range(len(_BOX_FACES)):
        polyhedron.faces[edge] = _BOX_FACES[edge]
        polyhedron.twins[edge] = _BOX_TWINS[edge]
    polyhedron.counts[VERTEX_COUNT] = len(_BOX_VERTICES)
    polyhedron.counts[UNUSED_COUNT] = 0


@inlined
def _get_next_edge(edge: int) -> np.uint32:
    """Return the next half-edge around the same vertex."""
    return np.uint32(edge - 2 if edge % 3 == 2 else edge + 1)


@inlined
def _link_edges(twins: Indices, first_edge: int, second_edge: int) -> None:
    twins[first_edge] = second_edge
    twins[second_edge] = first_edge


@inlined
def measure_heights(polyhedron: Polyhedron, point: Vector) -> bool:
    """Fill `heights` for the plane halfway to `point`, and return whether any is positive."""
    level = dot(point, point) / 2
    maxima = broadcast_scalar(0.0)
    for start in range(0, polyhedron.counts[VERTEX_COUNT], LANE_COUNT):
        heights = broadcast_scalar(-level)
        for axis in range(3):
            coordinates = load_vector(polyhedron.vertices, (axis, start))
            heights = heights + coordinates * broadcast_scalar(point[axis])
        store_vector(polyhedron.heights, start, heights)
        maxima = select_maxima(heights, maxima)
    return find_at_most(maxima, broadcast_scalar(0.0)) != get_low_bits(LANE_COUNT)


@inlined
def _split_edge(polyhedron: Polyhedron, edge: int, face: int) -> None:
    """Add a vertex of `face` where `edge`, from a removed vertex to a kept one, meets its plane."""
    vertices, faces, twins, counts, unused_vertices, _, _, heights = polyhedron
    if counts[UNUSED_COUNT]:
        counts[UNUSED_COUNT] -= 1
        vertex = unused_vertices[counts[UNUSED_COUNT]]
    else:
        vertex = counts[VERTEX_COUNT]
        counts[VERTEX_COUNT] += 1
    kept_vertex = twins[edge] // 3
    start = get_column(vertices, kept_vertex)
    span = add_scaled(get_column(vertices, edge // 3), -1.0, start)
    fraction = heights[kept_vertex] / (heights[kept_vertex] - heights[edge // 3])
    set_column(vertices, vertex, add_scaled(start, fraction, span))
    heights[vertex] = 0.0
    faces[3 * vertex] = faces[edge]
    faces[3 * vertex + 1] = faces[_get_next_edge(edge)]
    faces[3 * vertex + 2] = face
    _link_edges(twins, 3 * vertex, twins[edge])
    twins[edge] = 3 * vertex


@inlined
def clip_polyhedron(polyhedron: Polyhedron, face: int) -> None:
    """Replace the part above the plane of the last `measure_heights` by a new `face`."""
    vertices, faces, twins, counts, unused_vertices, removed_vertices, cut_edges, heights = (
        polyhedron
    )
    # Both lists are built without branches: the next candidate overwrites a rejected one.
    removed_count = 0
    for vertex in range(counts[VERTEX_COUNT]):
        removed_vertices[removed_count] = vertex
        removed_count += heights[vertex] > 0
    cut_count = 0
    for vertex in removed_vertices[:removed_count]:
        for k in range(3):
            cut_edges[cut_count] = 3 * vertex + k
            cut_count += not heights[twins[3 * vertex + k] // 3] > 0  # NaN must count as kept
    for edge in cut_edges[:cut_count]:
        _split_edge(polyhedron, edge, face)
    # From each new vertex, a walk along an old face, through removed vertices, ends at the next.
    for edge in cut_edges[:cut_count]:
        end_edge = twins[_get_next_edge(edge)]
        while heights[end_edge // 3] > 0:
            end_edge = twins[_get_next_edge(end_edge)]
        _link_edges(twins, twins[edge] + 1, end_edge + 2)
    for vertex in removed_vertices[:removed_count]:
        set_column(vertices, vertex, (0.0, 0.0, 0.0))
        faces[3 * vertex] = UNUSED
        unused_vertices[counts[UNUSED_COUNT]] = vertex
        counts[UNUSED_COUNT] += 1


@kernel
def measure_faces(
    polyhedron: Polyhedron,
    normals: FloatArray,
    corner_indices: Indices,
    areas: FloatArray,
    perimeters: FloatArray,
) -> None:
    """Fill the `areas` and `perimeters` of all faces.

    `normals` (3, faces) may have any length, and `corner_indices` is scratch space.
    """
    vertices, faces, twins, counts = polyhedron[:4]
    for face in range(len(areas)):
        corner_indices[face] = UNUSED
        areas[face] = 0.0
        perimeters[face] = 0.0
    for vertex in range(counts[VERTEX_COUNT]):
        if faces[3 * vertex] == UNUSED:
            continue
        start = get_column(vertices, vertex)
        for edge in range(3 * vertex, 3 * vertex + 3):
            # The triangles from one corner to each edge cover a face. Their areas are signed, since
            # the outline can retrace a line that lies in a clipping plane, up to rounding.
            face = faces[edge]
            corner_indices[face] = min(corner_indices[face], vertex)
            spoke = add_scaled(start, -1.0, get_column(vertices, corner_indices[face]))
            side = add_scaled(get_column(vertices, twins[edge] // 3), -1.0, start)
            areas[face] += dot(cross(spoke, side), get_column(normals, face))
            perimeters[face] += norm(side)
    for face in range(len(areas)):
        areas[face] = abs(areas[face]) / (2 * norm(get_column(normals, face)))

"""Exact Vietoris-Rips persistence in degree 2, over Z/2, without listing a tetrahedron.

The *link* of a new edge uv is the graph on the common neighbours of u and v. Each vertex w of the
link is a new triangle uvw, and each edge wx of the link is a new tetrahedron uvwx. They are
inserted along a spanning forest of the link.

- The first root's triangle pairs with uv. Each further root's triangle either causes a death in
  degree 1, or else is a birth in degree 2, with a cocycle that is 1 on that triangle alone.
- The tetrahedron of a forest edge determines every 2-cocycle on the child's triangle.
- Any other tetrahedron on whose boundary a 2-cocycle has a nonzero sum is a death in degree 2.

The 2-cocycles share the `CocycleStore` of the 1-cocycles, in which each edge has a list of rows as
a vertex does: w's bit of the row at edge uv is the cocycle's value on triangle uvw. Bits are mapped
back to vertices, so each vertex's colour must be its index.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._utils.bits import clear_lowest_bit, count_trailing_zeros
from ..._utils.jit import inlined, kernel
from ..._utils.validation import FloatArray
from .bars import DEATH, record_bar
from .bitsets import WORD_BITS, Bitsets, get_bit, set_bit
from .cocycles import (
    COCYCLE,
    NEXT_AT_VERTEX,
    OVERFLOW_FLAG,
    CocycleStore,
    add_cocycle,
    ensure_row,
    get_next_cocycle,
    remove_cocycle,
)

#: Above this, the lists at the edges, whose number is quadratic, cost too much in a sparse cloud.
DEGREE_TWO_MAX_POINTS = 1000

# The rows of `LinkState.vertex_sets`.
LINK = 0
UNVISITED = 1
FRONTIER = 2  # visited, but their neighbours are not
CHILDREN = 3

NO_VERTEX = -1


class LinkState(NamedTuple):
    """The buffers for degree 2."""

    vertex_sets: Bitsets  # (4, words)
    support: Bitsets  # (vertices, words); a graph that includes every edge that has a row

    @classmethod
    def allocate(cls, vertex_count: int, word_count: int) -> LinkState:
        return cls(
            vertex_sets=np.empty((4, word_count), np.uint64),
            support=np.empty((vertex_count, word_count), np.uint64),
        )


def count_row_lists(vertex_count: int) -> int:
    """Return the number of lists of rows: one for each vertex, then one for each edge."""
    return vertex_count + math.comb(vertex_count, 2)


@inlined
def _get_edge_list(link: LinkState, u: int, v: int) -> np.uint32:
    """Return the index in `CocycleStore.vertex_head` of the rows at edge uv."""
    larger_vertex = max(u, v)
    return np.uint32(len(link.support) + (larger_vertex * (larger_vertex - 1) >> 1) + min(u, v))


@inlined
def clear_edge_lists(link: LinkState, store: CocycleStore, vertex_count: int) -> None:
    store.vertex_head[len(link.support) : _get_edge_list(link, vertex_count, np.int64(0))] = 0
    link.support[:vertex_count] = 0


@inlined
def _get_lowest_vertex(word_index: int, word: np.uint64) -> int:
    return WORD_BITS * word_index + count_trailing_zeros(word)


@inlined
def _pop_vertex(vertex_sets: Bitsets, row: int) -> int:
    """Remove and return the lowest vertex of a set, or NO_VERTEX if it is empty."""
    for word_index in range(vertex_sets.shape[1]):
        word = vertex_sets[row, word_index]
        if word:
            vertex_sets[row, word_index] = clear_lowest_bit(word)
            return _get_lowest_vertex(word_index, word)
    return NO_VERTEX


@kernel
def _remove_violating_cocycle(
    store: CocycleStore, lists: tuple[int, int], vertices: tuple[int, int, int, int]
) -> int:
    """Apply the elder rule to the cocycles whose sum over four simplices is 1.

    Those are the first two `vertices` in the rows of `lists[0]`, and the last two in `lists[1]`.
    The youngest such cocycle is added to the others, removed and returned. With none, this is 0.
    """
    youngest_cocycle = np.uint32(0)
    cursor_a = store.vertex_head[lists[0]]
    cursor_b = store.vertex_head[lists[1]]
    while (cursor_a | cursor_b) and not store.allocator[OVERFLOW_FLAG]:
        cocycle, row_a, row_b, cursor_a, cursor_b = get_next_cocycle(store, cursor_a, cursor_b)
        sum_a = get_bit(store.bits, row_a, vertices[0]) ^ get_bit(store.bits, row_a, vertices[1])
        sum_b = get_bit(store.bits, row_b, vertices[2]) ^ get_bit(store.bits, row_b, vertices[3])
        if sum_a != sum_b:
            if youngest_cocycle:
                add_cocycle(store, youngest_cocycle, cocycle)
            else:
                youngest_cocycle = cocycle
    if youngest_cocycle:
        remove_cocycle(store, youngest_cocycle)
    return youngest_cocycle


@inlined
def _extend_to_children(link: LinkState, store: CocycleStore, u: int, v: int, parent: int) -> None:
    """Set each 2-cocycle on uvw, for w in CHILDREN, to its sum on the other faces of uvw-parent."""
    bits = store.bits
    vertex_sets = link.vertex_sets
    list_uv = _get_edge_list(link, u, v)
    row_uv = store.vertex_head[list_uv]
    while row_uv:
        if get_bit(bits, row_uv, parent):
            for word_index in range(bits.shape[1]):
                bits[row_uv, word_index] ^= vertex_sets[CHILDREN, word_index]
        row_uv = store.links[row_uv, NEXT_AT_VERTEX]

    cursor_u = store.vertex_head[_get_edge_list(link, u, parent)]
    cursor_v = store.vertex_head[_get_edge_list(link, v, parent)]
    while cursor_u | cursor_v:
        cocycle, row_u, row_v, cursor_u, cursor_v = get_next_cocycle(store, cursor_u, cursor_v)
        for word_index in range(bits.shape[1]):
            sums = bits[row_u, word_index] ^ bits[row_v, word_index]
            sums &= vertex_sets[CHILDREN, word_index]
            if sums:
                bits[ensure_row(store, cocycle, list_uv), word_index] ^= sums


@inlined
def _traverse_component(
    adjacency: Bitsets, link: LinkState, store: CocycleStore, u: int, v: int, root: int
) -> int:
    """Extend the 2-cocycles over the component of `root`, and return the number of parents."""
    vertex_sets = link.vertex_sets
    vertex_sets[FRONTIER, :] = 0
    parent_count = 0
    parent = root
    while parent != NO_VERTEX:
        any_children = np.uint64(0)
        any_unvisited = np.uint64(0)
        for word_index in range(adjacency.shape[1]):
            children = vertex_sets[UNVISITED, word_index] & adjacency[parent, word_index]
            vertex_sets[CHILDREN, word_index] = children
            vertex_sets[FRONTIER, word_index] |= children
            vertex_sets[UNVISITED, word_index] ^= children
            any_children |= children
            any_unvisited |= vertex_sets[UNVISITED, word_index]
        if any_children:
            _extend_to_children(link, store, u, v, parent)
            parent_count += 1
        parent = _pop_vertex(vertex_sets, FRONTIER) if any_unvisited else NO_VERTEX
    return parent_count


@inlined
def _copy_to_other_edges(link: LinkState, store: CocycleStore, u: int, v: int) -> None:
    """Copy the values on each triangle uvw from the rows at uv to those at uw and vw."""
    row_uv = store.vertex_head[_get_edge_list(link, u, v)]
    while row_uv and not store.allocator[OVERFLOW_FLAG]:
        set_bit(link.support, u, v)
        set_bit(link.support, v, u)
        cocycle = store.links[row_uv, COCYCLE]
        for word_index in range(store.bits.shape[1]):
            word = store.bits[row_uv, word_index]
            while word:
                w = _get_lowest_vertex(word_index, word)
                word = clear_lowest_bit(word)
                for endpoint, other_endpoint in ((u, v), (v, u)):
                    row = ensure_row(store, cocycle, _get_edge_list(link, endpoint, w))
                    set_bit(store.bits, row, other_endpoint)
                    set_bit(link.support, endpoint, w)
                    set_bit(link.support, w, endpoint)
        row_uv = store.links[row_uv, NEXT_AT_VERTEX]


@inlined
def _find_violating_neighbour(
    adjacency: Bitsets, link: LinkState, store: CocycleStore, u: int, v: int, w: int
) -> int:
    """Return an x such that a 2-cocycle with a row at uw or vw sums to 1 on uvwx, or NO_VERTEX."""
    bits = store.bits
    cursor_uv = store.vertex_head[_get_edge_list(link, u, v)]
    cursor_u = store.vertex_head[_get_edge_list(link, u, w)]
    cursor_v = store.vertex_head[_get_edge_list(link, v, w)]
    while cursor_u | cursor_v:
        cocycle, row_uw, row_vw, cursor_u, cursor_v = get_next_cocycle(store, cursor_u, cursor_v)
        while store.links[cursor_uv, COCYCLE] > cocycle:
            cursor_uv = store.links[cursor_uv, NEXT_AT_VERTEX]
        row_uv = cursor_uv if store.links[cursor_uv, COCYCLE] == cocycle else np.uint32(0)
        value_uvw = np.uint64(0) - get_bit(bits, row_uv, w)  # all zeros or all ones
        for word_index in range(bits.shape[1]):
            sums = bits[row_uv, word_index] ^ bits[row_uw, word_index] ^ bits[row_vw, word_index]
            neighbours = adjacency[w, word_index] & link.vertex_sets[LINK, word_index]
            violating_bits = (sums ^ value_uvw) & neighbours
            if violating_bits:
                return _get_lowest_vertex(word_index, violating_bits)
    return NO_VERTEX


@inlined
def _find_violating_edge(
    adjacency: Bitsets, link: LinkState, store: CocycleStore, u: int, v: int
) -> tuple[int, int]:
    """Return an edge wx of the link such that a 2-cocycle sums to 1 on uvwx, or NO_VERTEX twice."""
    for word_index in range(adjacency.shape[1]):
        word = link.support[u, word_index] | link.support[v, word_index]
        word &= link.vertex_sets[LINK, word_index]
        while word:
            w = _get_lowest_vertex(word_index, word)
            word = clear_lowest_bit(word)
            x = _find_violating_neighbour(adjacency, link, store, u, v, w)
            if x != NO_VERTEX:
                return w, x
    return NO_VERTEX, NO_VERTEX


@kernel
def insert_link(
    adjacency: Bitsets,
    link: LinkState,
    store: CocycleStore,
    u: int,
    v: int,
    length: float,
    bars: FloatArray,
    end_row: int,
) -> int:
    """Insert the triangles and tetrahedra of a new edge uv, and return the new `end_row` of `bars`.

    This also removes the 1-cocycles that have no extension over uv. If `bars` or the store has too
    few rows, it sets OVERFLOW_FLAG.
    """
    vertex_sets = link.vertex_sets
    for word_index in range(adjacency.shape[1]):
        vertex_sets[LINK, word_index] = adjacency[u, word_index] & adjacency[v, word_index]
        vertex_sets[UNVISITED, word_index] = vertex_sets[LINK, word_index]
    # Each vertex may need a row, for a birth here or for an essential class of degree 0.
    if end_row + 2 * len(adjacency) >= len(bars):
        store.allocator[OVERFLOW_FLAG] = True

    first_root = _pop_vertex(vertex_sets, UNVISITED)
    root = first_root
    parent_count = 0
    while root != NO_VERTEX and not store.allocator[OVERFLOW_FLAG]:
        if root != first_root:
            vertex_lists = (np.uint32(u), np.uint32(v))
            apexes = (first_root, root, first_root, root)
            dead_cocycle = _remove_violating_cocycle(store, vertex_lists, apexes)
            if dead_cocycle:
                bars[dead_cocycle, DEATH] = length
            else:
                record_bar(bars, end_row, 2.0, length, np.inf)
                store.cocycle_head[end_row] = 0
                store.cocycle_size[end_row] = 0
                row_uv = ensure_row(store, np.uint32(end_row), _get_edge_list(link, u, v))
                set_bit(store.bits, row_uv, root)
                end_row += 1
        parent_count += _traverse_component(adjacency, link, store, u, v, root)
        root = _pop_vertex(vertex_sets, UNVISITED)
    _copy_to_other_edges(link, store, u, v)

    # With one parent, the link is a cone and isolated vertices, so no 2-cocycle can die.
    while parent_count > 1 and not store.allocator[OVERFLOW_FLAG]:
        w, x = _find_violating_edge(adjacency, link, store, u, v)
        if w == NO_VERTEX:
            break
        # The faces uwv, uwx, vxu and vxw of the tetrahedron are in the rows at two opposite edges.
        edge_lists = (_get_edge_list(link, u, w), _get_edge_list(link, v, x))
        bars[_remove_violating_cocycle(store, edge_lists, (v, x, u, w)), DEATH] = length
    return end_row

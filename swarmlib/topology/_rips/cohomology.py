"""Exact Vietoris-Rips persistence in degrees 0 and 1, over Z/2, without listing a triangle.

Edges are inserted in filtration order. When uv is inserted, its cofacets are the triangles uvw,
one for each common neighbour w of u and v. The vertex w is the *apex* of that triangle.

- With no cofacet, uv either merges two components, which is a death in degree 0, or closes a
  cycle, which is a birth in degree 1. The new class has a cocycle that is 1 on uv alone.
- Otherwise each cocycle is extended over uv. The cocycle condition says that it sums to zero on
  the boundary of every triangle, so its value on uv is its sum along the path u-w-v. If two apexes
  give different sums, no extension exists. By the elder rule, the youngest such cocycle dies,
  after it is added to each older one that has different sums at the same two apexes.

This is the persistent cohomology algorithm of de Silva, Morozov and Vejdemo-Johansson (2011),
applied to all the cofacets of an edge at once, 256 to a SIMD register.
"""

from typing import NamedTuple

import numpy as np

from ..._utils.bits import count_trailing_zeros
from ..._utils.compiler_hints import assume, prefetch_item
from ..._utils.jit import inlined, kernel
from ..._utils.simd import SimdVector, has_any_bit
from ..._utils.threads import STOP_FLAG, JobState
from ..._utils.validation import FloatArray
from .bars import BIRTH, DEATH, record_bar
from .bitsets import (
    Bitsets,
    allocate_bitsets,
    count_blocks,
    get_bit,
    set_bit_in_block,
)
from .blocks import BLOCK_BITS, BLOCK_WORDS, WORD_BITS, get_block
from .cocycles import (
    LINK_COLUMN_COUNT,
    NEXT_AT_VERTEX,
    OVERFLOW_FLAG,
    CocycleStore,
    Indices,
    add_cocycle,
    clear_store,
    ensure_row,
    get_next_cocycle,
    prefetch_row,
    remove_cocycle,
)
from .degree_two import LinkState, clear_edge_lists, insert_link
from .edge_list import EdgeList, get_endpoints, get_length

#: Returned by a search that has no result.
NOT_FOUND = -1
#: Returned by `compute_persistence` if its arrays overflowed or it was stopped.
INCOMPLETE = -1
#: As a `max_birth`, this requests degree 0 alone.
DEGREE_ZERO_ONLY = -1.0
#: The number of edges whose insertion takes as long as a load from main memory.
PREFETCH_DISTANCE = 4
#: In longer bitsets most blocks have no apex, so it pays to test for one.
MAX_DENSE_BLOCKS = 8


class ComplexState(NamedTuple):
    """The 1-skeleton of the complex so far, and its bars."""

    adjacency: Bitsets  # (vertices, words)
    colours: Indices  # each vertex's bit in every bitset; see colouring.py
    parents: Indices  # a union-find forest of the components
    bars: FloatArray  # (rows, 3); a cocycle's number is the row of its bar, so row 0 is unused

    @classmethod
    def allocate(cls, vertex_count: int, row_count: int, word_count: int) -> ComplexState:
        return cls(
            adjacency=allocate_bitsets(vertex_count, word_count),
            colours=np.arange(vertex_count, dtype=np.uint32),
            parents=np.empty(vertex_count, np.uint32),
            bars=np.empty((row_count, 3)),
        )


@inlined
def _find_root(parents: Indices, vertex: int) -> int:
    while parents[vertex] != vertex:
        parents[vertex] = parents[parents[vertex]]  # path halving
        vertex = parents[vertex]
    return vertex


@inlined
def _get_apexes(adjacency: Bitsets, u: int, v: int, block_index: int) -> SimdVector:
    return get_block(adjacency, u, block_index) & get_block(adjacency, v, block_index)


@inlined
def _has_cofacet(state: ComplexState, u: int, v: int) -> bool:
    block_count = count_blocks(state.adjacency)
    # Nearby vertices have similar colours, so u's own block is the likeliest to have an apex.
    first_block = state.colours[u] // BLOCK_BITS if block_count > 1 else 0
    for block_index in range(first_block, block_count):
        if has_any_bit(_get_apexes(state.adjacency, u, v, block_index)):
            return True
    for block_index in range(first_block - 1, -1, -1):
        if has_any_bit(_get_apexes(state.adjacency, u, v, block_index)):
            return True
    return False


@inlined
def _prefetch_edges(
    edges: EdgeList, edge: int, stop: int, state: ComplexState, store: CocycleStore
) -> None:
    """Prefetch for the edges after `edge`, in three stages, each of which reads the last's data."""
    if count_blocks(state.adjacency) == 1 or edge + 3 * PREFETCH_DISTANCE >= stop:
        return
    for vertex in get_endpoints(edges, edge + 3 * PREFETCH_DISTANCE):
        prefetch_item(state.adjacency, vertex)
        prefetch_item(state.colours, vertex)
        prefetch_item(store.vertex_head, vertex)
    for vertex in get_endpoints(edges, edge + 2 * PREFETCH_DISTANCE):
        prefetch_row(store, store.vertex_head[vertex])
    for vertex in get_endpoints(edges, edge + PREFETCH_DISTANCE):
        prefetch_row(store, store.links[store.vertex_head[vertex], NEXT_AT_VERTEX])


@inlined
def _join_vertices(state: ComplexState, u: int, v: int) -> None:
    set_bit_in_block(state.adjacency, u, state.colours[v])
    set_bit_in_block(state.adjacency, v, state.colours[u])


@inlined
def _skip_edges_with_cofacets(edges: EdgeList, start: int, stop: int, state: ComplexState) -> int:
    """Return the first edge from `start` that has no cofacet in the current graph, or `stop`.

    With no live cocycle, the edges before it change no homology. So they are inserted only if
    there is such an edge, and the longest half of a typical filtration is never inserted.
    """
    for next_edge in range(start, stop):
        u, v = get_endpoints(edges, next_edge)
        if not _has_cofacet(state, u, v):
            for edge in range(start, next_edge):
                u, v = get_endpoints(edges, edge)
                _join_vertices(state, u, v)
            return next_edge
    return stop


@inlined
def _find_path_sums(
    adjacency: Bitsets, bits: Bitsets, u: int, v: int, row_u: int, row_v: int
) -> tuple[bool, bool]:
    """Return whether a cocycle sums to 0 along some path u-apex-v, and whether to 1 along some."""
    has_zero = False
    has_one = False
    block_index = np.int64(0)
    while True:  # there is at least one block, and usually no more
        apexes = _get_apexes(adjacency, u, v, block_index)
        if count_blocks(adjacency) <= MAX_DENSE_BLOCKS or has_any_bit(apexes):
            row_block = get_block(bits, row_u, block_index)
            sums = row_block ^ get_block(bits, row_v, block_index)
            odd_apexes = apexes & sums
            has_one |= has_any_bit(odd_apexes)
            has_zero |= has_any_bit(apexes ^ odd_apexes)
        block_index += 1
        if block_index == count_blocks(adjacency):
            return has_zero, has_one


@inlined
def _find_apex(
    adjacency: Bitsets, bits: Bitsets, u: int, v: int, row_u: int, row_v: int, path_sum: int
) -> int:
    """Return the colour of an apex at which a cocycle has the sum `path_sum`, or NOT_FOUND."""
    for word_index in range(adjacency.shape[1]):
        sums = bits[row_u, word_index] ^ bits[row_v, word_index]
        apex_bits = adjacency[u, word_index] & adjacency[v, word_index]
        matching_bits = apex_bits & (sums if path_sum else ~sums)
        if matching_bits:
            return WORD_BITS * word_index + count_trailing_zeros(matching_bits)
    return NOT_FOUND


@inlined
def _have_different_sums(bits: Bitsets, row_u: int, row_v: int, apexes: tuple[int, int]) -> bool:
    """Return whether a cocycle, given its rows at u and v, has different sums at two apexes."""
    first_sum = get_bit(bits, row_u, apexes[0]) ^ get_bit(bits, row_v, apexes[0])
    return first_sum != get_bit(bits, row_u, apexes[1]) ^ get_bit(bits, row_v, apexes[1])


@inlined
def _extend_cocycles(state: ComplexState, store: CocycleStore, u: int, v: int) -> tuple[int, int]:
    """Extend the cocycles over uv, youngest first, until one has no extension.

    Returns the cursors at that cocycle, or two zeros if all were extended.
    """
    cursor_u = store.vertex_head[u]
    cursor_v = store.vertex_head[v]
    while cursor_u | cursor_v:
        cocycle, row_u, row_v, next_u, next_v = get_next_cocycle(store, cursor_u, cursor_v)
        has_zero, has_one = _find_path_sums(state.adjacency, store.bits, u, v, row_u, row_v)
        if has_one:
            if has_zero:
                break
            row_u = row_u if row_u else ensure_row(store, cocycle, u)
            row_v = row_v if row_v else ensure_row(store, cocycle, v)
            set_bit_in_block(store.bits, row_u, state.colours[v])
            set_bit_in_block(store.bits, row_v, state.colours[u])
        cursor_u = next_u
        cursor_v = next_v
    return cursor_u, cursor_v


@inlined
def _insert_regular_edges(
    edges: EdgeList, start: int, stop: int, state: ComplexState, store: CocycleStore
) -> int:
    """Insert edges from `start`, and return the first that causes a birth or death, or `stop`."""
    next_endpoints = get_endpoints(edges, start)
    for edge in range(start, stop):
        u, v = next_endpoints
        _prefetch_edges(edges, edge, stop, state, store)
        # Loaded early, because a load may have to wait for the addresses of earlier stores.
        next_endpoints = get_endpoints(edges, min(edge + 1, stop - 1))
        if not _has_cofacet(state, u, v):
            return edge
        cursor_u, cursor_v = _extend_cocycles(state, store, u, v)
        if cursor_u | cursor_v:
            return edge
        _join_vertices(state, u, v)
    return stop


@kernel
def _eliminate_cocycle(
    adjacency: Bitsets,
    store: CocycleStore,
    u: int,
    v: int,
    cursors: tuple[int, int],
    is_paired: bool,
) -> int:
    """Remove and return one cocycle, given that the one at `cursors` has no extension over uv.

    This is a step of Gaussian elimination. The elder rule makes the youngest candidate the pivot.
    Unless `is_paired`, the pivot is the smallest candidate, which limits the fill-in.
    """
    pivot, row_u, row_v, cursor_u, cursor_v = get_next_cocycle(store, cursors[0], cursors[1])
    apexes = (
        _find_apex(adjacency, store.bits, u, v, row_u, row_v, np.int64(0)),
        _find_apex(adjacency, store.bits, u, v, row_u, row_v, np.int64(1)),
    )
    while not is_paired and cursor_u | cursor_v:
        cocycle, row_u, row_v, cursor_u, cursor_v = get_next_cocycle(store, cursor_u, cursor_v)
        is_smaller = store.cocycle_size[cocycle] < store.cocycle_size[pivot]
        if is_smaller and _have_different_sums(store.bits, row_u, row_v, apexes):
            pivot = cocycle
    cursor_u, cursor_v = cursors
    while cursor_u | cursor_v:
        cocycle, row_u, row_v, cursor_u, cursor_v = get_next_cocycle(store, cursor_u, cursor_v)
        if cocycle != pivot and _have_different_sums(store.bits, row_u, row_v, apexes):
            add_cocycle(store, pivot, cocycle)
    remove_cocycle(store, pivot)
    return np.int64(pivot)


@kernel
def compute_persistence(
    edges: EdgeList,
    vertex_count: int,
    edge_count: int,
    max_birth: float,
    is_paired: bool,
    state: ComplexState,
    store: CocycleStore,
    job_state: JobState,
    link: LinkState | None,
) -> int:
    """Insert `edge_count` ordered edges, and write the bars to `state.bars[1:end_row]`.

    A degree-1 bar born after `max_birth` may be missing or have no death. Bars may have zero
    length. Unless `is_paired`, the births and deaths of degree 1 are right but their pairing is
    not, which suffices for Betti numbers; `max_birth` must then be no less than any edge's length.
    A `link` adds degree 2, and needs an infinite `max_birth`. With None, that code is not compiled.

    Returns `end_row`, or INCOMPLETE if there were too few rows or the job was stopped.
    """
    arguments = (edges, vertex_count, edge_count, max_birth, is_paired, state, store, job_state)
    word_count = state.adjacency.shape[1]
    if link is None and word_count == BLOCK_WORDS:  # this copy has no loops over blocks
        return _insert_edges(*arguments, link, np.int64(BLOCK_WORDS))
    return _insert_edges(*arguments, link, word_count)


@inlined
def _insert_edges(
    edges: EdgeList,
    vertex_count: int,
    edge_count: int,
    max_birth: float,
    is_paired: bool,
    state: ComplexState,
    store: CocycleStore,
    job_state: JobState,
    link: LinkState | None,
    word_count: int,
) -> int:
    """Run `compute_persistence`. `word_count` is the length of every bitset."""
    adjacency, colours, parents, bars = state
    assume(adjacency.shape[1] == word_count)
    assume(store.bits.shape[1] == word_count)
    assume(store.links.shape[1] == LINK_COLUMN_COUNT)
    adjacency[:vertex_count] = 0
    clear_store(store, vertex_count)
    if link is not None:
        clear_edge_lists(link, store, vertex_count)
    for vertex in range(vertex_count):
        parents[vertex] = vertex
    # A plain 1 would be typed as a literal, and each function that is given it compiled twice.
    end_row = np.int64(1)
    component_count = vertex_count
    live_cocycle_count = 0  # of those born by max_birth

    edge = np.int64(0)
    while edge < edge_count:
        if link is None:
            if live_cocycle_count:
                edge = _insert_regular_edges(edges, edge, edge_count, state, store)
            elif component_count == 1 and get_length(edges, edge) > max_birth:
                break
            else:
                edge = _skip_edges_with_cofacets(edges, edge, edge_count, state)
            if edge == edge_count:
                break
        u, v = get_endpoints(edges, edge)
        length = get_length(edges, edge)
        if not _has_cofacet(state, u, v):
            if end_row + component_count >= len(bars) or job_state[STOP_FLAG]:
                return INCOMPLETE
            root_u = _find_root(parents, u)
            root_v = _find_root(parents, v)
            if root_u != root_v:  # a death in degree 0
                parents[root_u] = root_v
                record_bar(bars, end_row, 0.0, 0.0, length)
                end_row += 1
                component_count -= 1
            elif max_birth != DEGREE_ZERO_ONLY:  # a birth in degree 1
                live_cocycle_count += length <= max_birth
                record_bar(bars, end_row, 1.0, length, np.inf)
                new_cocycle = np.uint32(end_row)
                store.cocycle_head[end_row] = 0
                store.cocycle_size[end_row] = 0
                set_bit_in_block(store.bits, ensure_row(store, new_cocycle, u), colours[v])
                set_bit_in_block(store.bits, ensure_row(store, new_cocycle, v), colours[u])
                end_row += 1
        else:
            if link is not None:
                end_row = insert_link(
                    adjacency, link, store, np.int64(u), np.int64(v), length, bars, end_row
                )
            while True:  # one edge may cause several deaths
                if store.allocator[OVERFLOW_FLAG] | job_state[STOP_FLAG]:
                    return INCOMPLETE
                cursors = _extend_cocycles(state, store, u, v)
                if not cursors[0] | cursors[1]:
                    break
                dead_cocycle = _eliminate_cocycle(adjacency, store, u, v, cursors, is_paired)
                bars[dead_cocycle, DEATH] = length
                live_cocycle_count -= bars[dead_cocycle, BIRTH] <= max_birth
        _join_vertices(state, u, v)
        edge += 1

    if store.allocator[OVERFLOW_FLAG] | job_state[STOP_FLAG]:
        return INCOMPLETE
    for row in range(end_row, end_row + component_count):  # the essential classes of degree 0
        record_bar(bars, row, 0.0, 0.0, np.inf)
    return end_row + component_count

"""Sparse storage for the live 1-cocycles of the Rips kernel.

A cocycle gives each edge the value 0 or 1. It is stored as one bitset, or *row*, per vertex:
w's bit of the row at u is its value on edge uw. A cocycle has a small support, so a row is
allocated only when it is first written. Each row is in two linked lists: the rows at its vertex,
youngest cocycle first, and the rows of its cocycle. Row 0 is all zeros, and terminates every list.
degree_two.py stores 2-cocycles here too, with further lists for the edges.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._utils.compiler_hints import prefetch_item
from ..._utils.jit import inlined, kernel
from .bitsets import Bitsets, allocate_bitsets

Indices = NDArray[np.uint32]

# The columns of `CocycleStore.links`. They are one record, so that a row costs one cache miss.
COCYCLE = 0
VERTEX = 1
NEXT_AT_VERTEX = 2
NEXT_OF_COCYCLE = 3
PREVIOUS_OF_COCYCLE = 4
LINK_COLUMN_COUNT = 5

# The entries of `CocycleStore.allocator`.
FREE_LIST_HEAD = 0  # the first row that was released, or 0
NEXT_UNUSED_ROW = 1  # the first row that was never allocated
OVERFLOW_FLAG = 2  # set when an allocation fails


class CocycleStore(NamedTuple):
    """The rows of all live cocycles, which are numbered from 1 in order of birth."""

    bits: Bitsets
    links: Indices  # (rows, LINK_COLUMN_COUNT)
    cocycle_size: Indices  # the number of rows of each cocycle
    cocycle_head: Indices  # the first row of each cocycle
    vertex_head: Indices  # the first row at each vertex
    allocator: Indices

    @classmethod
    def allocate(cls, vertex_count: int, row_count: int, word_count: int) -> CocycleStore:
        return cls(
            bits=allocate_bitsets(row_count, word_count),
            links=np.empty((row_count, LINK_COLUMN_COUNT), np.uint32),
            cocycle_size=np.empty(row_count, np.uint32),
            cocycle_head=np.empty(row_count, np.uint32),
            vertex_head=np.empty(vertex_count, np.uint32),
            allocator=np.empty(3, np.uint32),
        )


@inlined
def clear_store(store: CocycleStore, vertex_count: int) -> None:
    store.bits[0, :] = 0
    store.vertex_head[:vertex_count] = 0
    store.links[0, COCYCLE] = 0
    store.links[0, NEXT_AT_VERTEX] = 0
    store.allocator[FREE_LIST_HEAD] = 0
    store.allocator[NEXT_UNUSED_ROW] = 1
    store.allocator[OVERFLOW_FLAG] = False


@inlined
def prefetch_row(store: CocycleStore, row: int) -> None:
    prefetch_item(store.links, row)
    prefetch_item(store.bits, row)


@inlined
def get_next_cocycle(
    store: CocycleStore, cursor_u: int, cursor_v: int
) -> tuple[int, int, int, int, int]:
    """Take one step in merging the lists at vertices u and v, from rows `cursor_u` and `cursor_v`.

    Returns the youngest cocycle in either list, its rows at u and v (or 0), and the next cursors.
    """
    cocycle = max(store.links[cursor_u, COCYCLE], store.links[cursor_v, COCYCLE])
    is_at_u = store.links[cursor_u, COCYCLE] == cocycle
    is_at_v = store.links[cursor_v, COCYCLE] == cocycle
    zero_row = np.uint32(0)
    return (
        cocycle,
        cursor_u if is_at_u else zero_row,
        cursor_v if is_at_v else zero_row,
        store.links[cursor_u, NEXT_AT_VERTEX] if is_at_u else cursor_u,
        store.links[cursor_v, NEXT_AT_VERTEX] if is_at_v else cursor_v,
    )


@inlined
def _find_insertion_point(store: CocycleStore, cocycle: int, vertex: int) -> tuple[int, int]:
    """Return the last row at `vertex` of a cocycle younger than `cocycle`, and the row after it."""
    previous_row = np.uint32(0)
    row = store.vertex_head[vertex]
    while store.links[row, COCYCLE] > cocycle:
        previous_row = row
        row = store.links[row, NEXT_AT_VERTEX]
    return previous_row, row


@inlined
def _link_at_vertex(store: CocycleStore, vertex: int, previous_row: int, row: int) -> None:
    if previous_row:
        store.links[previous_row, NEXT_AT_VERTEX] = row
    else:
        store.vertex_head[vertex] = row


@inlined
def ensure_row(store: CocycleStore, cocycle: int, vertex: int) -> int:
    """Return the row of `cocycle` at `vertex`, and allocate it if it does not exist.

    If no row is available, this sets OVERFLOW_FLAG, and the store's contents become invalid.
    """
    previous_row, next_row = _find_insertion_point(store, cocycle, vertex)
    if store.links[next_row, COCYCLE] == cocycle:
        return next_row

    row = store.allocator[FREE_LIST_HEAD]
    if row:
        store.allocator[FREE_LIST_HEAD] = store.links[row, NEXT_OF_COCYCLE]
    else:
        row = store.allocator[NEXT_UNUSED_ROW]
        if row == len(store.bits):
            store.allocator[OVERFLOW_FLAG] = True
            return next_row
        store.allocator[NEXT_UNUSED_ROW] += 1
    store.bits[row, :] = 0
    store.links[row, COCYCLE] = cocycle
    store.links[row, VERTEX] = vertex

    store.links[row, NEXT_AT_VERTEX] = next_row
    _link_at_vertex(store, vertex, previous_row, row)

    head_row = store.cocycle_head[cocycle]
    store.links[row, NEXT_OF_COCYCLE] = head_row
    store.links[head_row, PREVIOUS_OF_COCYCLE] = row
    store.links[row, PREVIOUS_OF_COCYCLE] = 0
    store.cocycle_head[cocycle] = row
    store.cocycle_size[cocycle] += 1
    return row


@inlined
def _release_row(store: CocycleStore, row: int) -> None:
    """Move `row` from both its lists to the free list."""
    cocycle = store.links[row, COCYCLE]
    vertex = store.links[row, VERTEX]
    previous_at_vertex, _ = _find_insertion_point(store, cocycle, vertex)
    _link_at_vertex(store, vertex, previous_at_vertex, store.links[row, NEXT_AT_VERTEX])

    previous_row = store.links[row, PREVIOUS_OF_COCYCLE]
    next_row = store.links[row, NEXT_OF_COCYCLE]
    store.links[next_row, PREVIOUS_OF_COCYCLE] = previous_row
    if previous_row:
        store.links[previous_row, NEXT_OF_COCYCLE] = next_row
    else:
        store.cocycle_head[cocycle] = next_row
    store.cocycle_size[cocycle] -= 1

    store.links[row, NEXT_OF_COCYCLE] = store.allocator[FREE_LIST_HEAD]
    store.allocator[FREE_LIST_HEAD] = row


@kernel
def add_cocycle(store: CocycleStore, source: int, target: int) -> None:
    """Add cocycle `source` to cocycle `target`, modulo 2."""
    source_row = store.cocycle_head[source]
    while source_row:
        next_row = store.links[source_row, NEXT_OF_COCYCLE]
        prefetch_row(store, next_row)
        target_row = ensure_row(store, target, store.links[source_row, VERTEX])
        if store.allocator[OVERFLOW_FLAG]:
            return
        nonzero_bits = np.uint64(0)
        for word_index in range(store.bits.shape[1]):
            store.bits[target_row, word_index] ^= store.bits[source_row, word_index]
            nonzero_bits |= store.bits[target_row, word_index]
        if not nonzero_bits:  # sums often cancel, and zero rows would slow every traversal
            _release_row(store, target_row)
        source_row = next_row


@kernel
def remove_cocycle(store: CocycleStore, cocycle: int) -> None:
    while store.cocycle_head[cocycle]:
        _release_row(store, store.cocycle_head[cocycle])

"""Short bitsets for a large, sparse complex, from a greedy distance-3 colouring of its graph.

When edge uv is inserted, the Rips kernel compares the bitsets at u and v, and never maps a bit
back to its vertex. So only the neighbours of u and v need distinct bits, and two vertices may
have the same bit, or *colour*, if they are more than three edges apart. The number of colours
then depends on the density of the points, and not on their number.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._utils.bits import count_trailing_zeros
from ..._utils.jit import kernel
from ..._utils.threads import STOP_FLAG, JobState
from .blocks import WORD_BITS
from .cocycles import Indices
from .edge_list import EdgeList, get_capacity, get_endpoints

#: Larger groups share more neighbours, but use more colours.
GROUP_SIZE = 32


class ColourSets(NamedTuple):
    """For each vertex, sets of the 64 colours that are being assigned."""

    used_colours: NDArray[np.uint64]  # those within two edges
    new_colours: NDArray[np.uint64]  # those of the current group within one edge
    new_vertices: Indices  # a list of the vertices that have new colours

    @classmethod
    def allocate(cls, vertex_count: int) -> ColourSets:
        used_colours, new_colours = np.zeros((2, vertex_count), np.uint64)
        return cls(used_colours, new_colours, np.empty(vertex_count + 1, np.uint32))


def colour_vertices(vertex_count: int, edges: EdgeList, job_state: JobState) -> Indices:
    """Return a colour for each vertex: its own index, unless shared colours would be faster."""
    colours = np.arange(vertex_count, dtype=np.uint32)
    # A graph this dense would fail the next test too, which takes longer.
    if edges.size >= vertex_count * vertex_count / (2 * WORD_BITS):
        return colours
    neighbourhood_sizes = np.ones(vertex_count, np.int64)
    _add_degrees(edges, neighbourhood_sizes)
    # Colouring visits every path of two edges. Without it, each edge reads a full-length bitset.
    colouring_cost = np.square(neighbourhood_sizes, dtype=float).sum()
    full_bitset_cost = neighbourhood_sizes.sum() * vertex_count / WORD_BITS
    if colouring_cost > full_bitset_cost:
        return colours

    offsets = np.r_[0, neighbourhood_sizes.cumsum() - neighbourhood_sizes]
    neighbours = np.empty(neighbourhood_sizes.sum(), np.uint32)
    _list_neighbourhoods(edges, offsets, neighbours)
    uncoloured_vertices = colours.copy()
    first_colour = 0
    while len(uncoloured_vertices) and not job_state[STOP_FLAG]:
        colour_sets = ColourSets.allocate(vertex_count)
        uncoloured_count = _assign_colours(
            first_colour, uncoloured_vertices, offsets, neighbours, colour_sets, colours, job_state
        )
        uncoloured_vertices = uncoloured_vertices[:uncoloured_count]
        first_colour += WORD_BITS
    return colours


@kernel
def _add_degrees(edges: EdgeList, counts: NDArray[np.int64]) -> None:
    for edge in range(get_capacity(edges)):
        u, v = get_endpoints(edges, edge)
        counts[u] += 1
        counts[v] += 1


@kernel
def _list_neighbourhoods(edges: EdgeList, offsets: NDArray[np.int64], neighbours: Indices) -> None:
    """Fill `neighbours[offsets[u]:offsets[u + 1]]` with u and its neighbours.

    On entry `offsets[u + 1]` is the start of that range, and it is advanced to the end.
    """
    for u in range(len(offsets) - 1):
        neighbours[offsets[u + 1]] = u
        offsets[u + 1] += 1
    for edge in range(get_capacity(edges)):
        u, v = get_endpoints(edges, edge)
        neighbours[offsets[u + 1]] = v
        neighbours[offsets[v + 1]] = u
        offsets[u + 1] += 1
        offsets[v + 1] += 1


@kernel
def _assign_colours(
    first_colour: int,
    uncoloured_vertices: Indices,
    offsets: NDArray[np.int64],
    neighbours: Indices,
    colour_sets: ColourSets,
    colours: Indices,
    job_state: JobState,
) -> int:
    """Assign the 64 colours from `first_colour`, and return how many vertices remain uncoloured.

    Those are moved to the front of `uncoloured_vertices`. Consecutive vertices have many common
    neighbours, so a group of them takes distinct colours, which are then propagated together.
    """
    used_colours, new_colours, new_vertices = colour_sets
    uncoloured_count = 0
    for group_start in range(0, len(uncoloured_vertices), GROUP_SIZE):
        if job_state[STOP_FLAG]:
            break
        group_colours = np.uint64(0)
        new_count = np.uint64(0)
        for u in uncoloured_vertices[group_start : group_start + GROUP_SIZE]:
            neighbourhood = neighbours[offsets[u] : offsets[u + 1]]
            available_colours = ~group_colours
            for v in neighbourhood:
                available_colours &= ~used_colours[v]
            if not available_colours:
                uncoloured_vertices[uncoloured_count] = u
                uncoloured_count += 1
                continue
            bit_index = count_trailing_zeros(available_colours)
            colours[u] = first_colour + bit_index
            colour_bit = np.uint64(1) << np.uint64(bit_index)
            group_colours |= colour_bit
            for v in neighbourhood:
                new_vertices[new_count] = v
                new_count += np.uint64(new_colours[v] == 0)
                new_colours[v] |= colour_bit
        for v in new_vertices[:new_count]:
            colour_bits = new_colours[v]
            new_colours[v] = 0
            for w in neighbours[offsets[v] : offsets[v + 1]]:
                used_colours[w] |= colour_bits
    return uncoloured_count

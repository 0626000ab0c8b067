"""The search for the shortest cycle through the edge that creates a bar."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._spatial.sightings import IndexArray
from .._utils.jit import inlined, kernel
from .._utils.threads import STOP_FLAG, JobState
from .._utils.validation import FloatArray
from ._rips.bars import BIRTH, DEATH, DEGREE
from ._rips.edge_list import EdgeList, get_capacity, get_endpoints, get_length
from ._rips.sorting import sort_edges
from ._rips.workspace import Workspace

#: The end of a linked list, or the mark of a vertex that no search has visited.
NO_INDEX = -1


class _Graph(NamedTuple):
    """Adjacency lists, with buffers for a search. Edge e has the arcs 2e and 2e + 1."""

    first_arcs: IndexArray  # (vertices,)
    next_arcs: IndexArray  # (arcs,)
    arc_targets: IndexArray
    neighbour_marks: IndexArray  # (vertices,): the last edge whose endpoint was adjacent to it
    search_marks: IndexArray  # the last edge whose search reached it
    predecessors: IndexArray
    frontier: IndexArray
    path_lengths: FloatArray

    @classmethod
    def allocate(cls, vertex_count: int, edge_count: int) -> _Graph:
        return cls(
            first_arcs=np.full(vertex_count, NO_INDEX),
            next_arcs=np.empty(2 * edge_count, np.int64),
            arc_targets=np.empty(2 * edge_count, np.int64),
            neighbour_marks=np.full(vertex_count, NO_INDEX),
            search_marks=np.full(vertex_count, NO_INDEX),
            predecessors=np.empty(vertex_count, np.int64),
            frontier=np.empty(vertex_count, np.int64),
            path_lengths=np.empty(vertex_count),
        )


class CycleWorkspace(Workspace):
    """A workspace whose methods return vertices as indices of the frame's present points."""

    unsorted_edges: EdgeList  # of the last frame

    def find_edges(self, frame_index: int, max_scale: float) -> tuple[int, EdgeList]:
        vertex_count, self.unsorted_edges = super().find_edges(frame_index, max_scale)
        return vertex_count, self.unsorted_edges

    def _get_point_indices(self, vertices: IndexArray) -> IndexArray:
        return vertices if self.tree is None else self.tree.point_indices[vertices]

    def find_cycles(
        self, frame_index: int, max_scale: float, min_persistence: float
    ) -> list[tuple[float, float, IndexArray]]:
        """Return (birth, death, vertices) for each degree-1 bar, sorted by birth and death."""
        bars = self.compute_bars(frame_index, max_scale, max_birth=np.inf)
        persistences = bars[:, DEATH] - bars[:, BIRTH]
        is_loop = bars[:, DEGREE] == 1
        selected_mask = is_loop & (persistences > 0) & (persistences >= min_persistence)
        selected_rows = np.flatnonzero(selected_mask)
        if not len(selected_rows):
            return []
        edge_lengths = np.where(is_loop, bars[:, BIRTH], bars[:, DEATH])[: selected_rows[-1] + 1]
        # The sort is deterministic, so ties are in the order that `compute_bars` used.
        edges = sort_edges(self.unsorted_edges, self.ordered_edges)
        edge_count = int(edges.compute_lengths().searchsorted(edge_lengths[-1], "right"))
        edges = edges.get_slice(0, edge_count)
        offsets = np.zeros(len(selected_rows) + 1, np.int64)
        capacity = 2 * self.point_count
        while True:
            vertices = np.empty(capacity, np.int64)
            graph = _Graph.allocate(self.point_count, edge_count)
            _trace_cycles(
                edges, edge_lengths, selected_mask, graph, offsets, vertices, self.job_state
            )
            if offsets[-1] <= capacity:
                break
            capacity = offsets[-1]
        vertices = self._get_point_indices(vertices[: offsets[-1]])
        cycles = [
            (birth, death, vertices[offsets[index] : offsets[index + 1]])
            for index, (birth, death) in enumerate(bars[selected_rows, BIRTH:].tolist())
        ]
        return sorted(cycles, key=lambda cycle: cycle[:2])

    def select_edges(self, length: float) -> IndexArray:
        """Return the endpoints (edges, 2) of the last frame's edges that have this `length`."""
        edges = self.unsorted_edges
        endpoints = edges.endpoints[edges.compute_lengths() == length]
        return self._get_point_indices(endpoints.astype(int))


@inlined
def _has_common_neighbour(graph: _Graph, edge: int, u: int, v: int) -> bool:
    arc = graph.first_arcs[u]
    while arc != NO_INDEX:
        graph.neighbour_marks[graph.arc_targets[arc]] = edge
        arc = graph.next_arcs[arc]
    arc = graph.first_arcs[v]
    while arc != NO_INDEX:
        if graph.neighbour_marks[graph.arc_targets[arc]] == edge:
            return True
        arc = graph.next_arcs[arc]
    return False


@inlined
def _find_shortest_path(
    graph: _Graph, edges: EdgeList, edge: int, source: int, target: int
) -> None:
    """Set `graph.predecessors` from `target` back to `source`, by Dijkstra's algorithm."""
    frontier = graph.frontier
    path_lengths = graph.path_lengths
    frontier_size = 0
    graph.search_marks[source] = edge
    graph.predecessors[source] = NO_INDEX
    path_lengths[source] = 0.0
    vertex = source
    while vertex != target:
        arc = graph.first_arcs[vertex]
        while arc != NO_INDEX:
            neighbour = graph.arc_targets[arc]
            path_length = path_lengths[vertex] + get_length(edges, arc // 2)
            is_new = graph.search_marks[neighbour] != edge
            if is_new:
                graph.search_marks[neighbour] = edge
                frontier[frontier_size] = neighbour
                frontier_size += 1
            if is_new or path_length < path_lengths[neighbour]:
                path_lengths[neighbour] = path_length
                graph.predecessors[neighbour] = vertex
            arc = graph.next_arcs[arc]
        # The frontier of a geometric graph is small, so a linear search replaces a heap.
        nearest_index = 0
        for index in range(1, frontier_size):
            if path_lengths[frontier[index]] < path_lengths[frontier[nearest_index]]:
                nearest_index = index
        vertex = frontier[nearest_index]
        frontier_size -= 1
        frontier[nearest_index] = frontier[frontier_size]


@inlined
def _insert_arc(graph: _Graph, arc: int, source: int, target: int) -> None:
    graph.arc_targets[arc] = target
    graph.next_arcs[arc] = graph.first_arcs[source]
    graph.first_arcs[source] = arc


@kernel
def _trace_cycles(
    edges: EdgeList,
    edge_lengths: FloatArray,
    selected_mask: NDArray[np.bool_],
    graph: _Graph,
    offsets: IndexArray,
    vertices: IndexArray,
    job_state: JobState,
) -> None:
    """Write the cycle of the k-th selected bar to `vertices[offsets[k]:offsets[k + 1]]`.

    `compute_persistence` writes one bar for each edge whose endpoints have no common neighbour, in
    order, and `edge_lengths` are the lengths of those edges. Inserting the same edges again
    identifies each bar's edge, even among equal lengths. If `vertices` is too short, `offsets` is
    still right.
    """
    row = 0
    cycle_count = 0
    output_index = 0
    for edge in range(get_capacity(edges)):
        if row == len(edge_lengths) or job_state[STOP_FLAG]:
            return
        endpoints = get_endpoints(edges, edge)
        u = np.int64(endpoints[0])
        v = np.int64(endpoints[1])
        has_bar_length = get_length(edges, edge) == edge_lengths[row]
        if has_bar_length and not _has_common_neighbour(graph, edge, u, v):
            if selected_mask[row]:
                _find_shortest_path(graph, edges, edge, u, v)
                vertex = v
                while vertex != NO_INDEX:
                    if output_index < len(vertices):
                        vertices[output_index] = vertex
                    output_index += 1
                    vertex = graph.predecessors[vertex]
                cycle_count += 1
                offsets[cycle_count] = output_index
            row += 1
        _insert_arc(graph, 2 * edge, u, v)
        _insert_arc(graph, 2 * edge + 1, v, u)

"""The Rips kernels for one frame at a time, in buffers that are reused between frames."""

import numpy as np
from numpy.typing import NDArray

from ..._spatial.kd_tree import LEAF_SIZE, KDTree
from ..._spatial.periodic import get_periods
from ..._utils.memory import require_memory
from ..._utils.threads import STOP_FLAG, JobState
from ..._utils.validation import FloatArray, as_float_array
from .bitsets import count_words
from .blocks import WORD_BITS
from .cocycles import CocycleStore
from .cohomology import INCOMPLETE, ComplexState, compute_persistence
from .colouring import colour_vertices
from .degree_two import LinkState, count_row_lists
from .dispatch import bypass_dispatch
from .edge_list import EdgeList
from .edges import Metric, compute_threshold, gather_vertices, list_edges, list_tree_edges
from .scale_groups import group_by_scale
from .sorting import MAX_BUCKETS, sort_edges

#: Up to this many points, it is fastest to measure every pair, and to share no colours.
BRUTE_FORCE_MAX_POINTS = 2000

#: The edge count is first estimated from a sample of at most this many of a tree's leaves.
MAX_SAMPLED_LEAVES = 64
#: The sample has at most one in this many leaves.
MIN_SAMPLE_STRIDE = 16
#: An estimate is multiplied by this, since too low a one repeats the search.
SAMPLE_MARGIN = 1.2

# Initial capacities trade unused memory against repeating a frame after an overflow.
MAX_INITIAL_EDGES = 1 << 20
INITIAL_ROWS_PER_POINT = 8
INITIAL_EXTRA_ROWS = 256
ROW_GROWTH_FACTOR = 3

#: 16 bytes in each of the unsorted list, the sorted list and the temporary arrays.
BYTES_PER_EDGE = 48.0
#: An upper bound on a row's bar and list links, without its bitset.
OVERHEAD_BYTES_PER_ROW = 64

_MEMORY_REMEDY = "Lower the largest scale, subsample the points, or use fewer threads (n_jobs)."

_gather_vertices = bypass_dispatch(gather_vertices)
_compute_threshold = bypass_dispatch(compute_threshold)
_list_edges = bypass_dispatch(list_edges)
_compute_persistence = bypass_dispatch(compute_persistence)


class Workspace:
    """Buffers for the frames of `points`, which are reallocated when a kernel overflows them.

    `points`, `box` and `is_precomputed` are as in `Clouds`. Each of `thread_count` threads has a
    workspace of its own, which the memory checks allow for. `has_degree_two` adds that degree to
    the bars, for up to DEGREE_TWO_MAX_POINTS points.
    """

    #: That of the last frame, if it had one. The vertices are then numbered in its order.
    tree: KDTree | None = None

    def __init__(
        self,
        points: FloatArray,
        box: FloatArray | None,
        is_precomputed: bool,
        job_state: JobState,
        thread_count: int = 1,
        has_degree_two: bool = False,
    ) -> None:
        self.points = as_float_array("points", points)
        self.job_state = job_state
        self.thread_count = thread_count
        _, point_count, column_count = self.points.shape
        self.point_count = point_count
        self.is_brute_force = point_count <= BRUTE_FORCE_MAX_POINTS
        periods = get_periods(box, 0 if is_precomputed else column_count).astype(float)
        self.metric = Metric.allocate(is_precomputed, periods, point_count)
        self._allocate_edges(min(point_count * (point_count - 1) // 2, MAX_INITIAL_EDGES))
        # A large cloud may need far fewer colours than points, but that depends on its edges.
        word_count = count_words(point_count if self.is_brute_force else 1)
        self.bucket_ends = np.empty(MAX_BUCKETS, np.int64)
        self.link = LinkState.allocate(point_count, word_count) if has_degree_two else None
        self._allocate_rows(INITIAL_ROWS_PER_POINT * point_count + INITIAL_EXTRA_ROWS, word_count)

    def release(self) -> None:
        """End the use of this workspace. Only a pooled one is used again."""

    def find_edges(self, frame_index: int, max_scale: float) -> tuple[int, EdgeList]:
        """Return a frame's vertex count, and the edges that affect homology up to `max_scale`."""
        cloud = self.points[frame_index]
        vertex_count = _gather_vertices(cloud, self.metric)
        threshold = _compute_threshold(cloud, self.metric, vertex_count, max_scale)
        self.tree = None
        if vertex_count > BRUTE_FORCE_MAX_POINTS and not self.metric.is_precomputed:
            points = self.metric.coordinates[:, :vertex_count].T
            self.tree = KDTree.build(points, self.metric.periods)
            # A complex that cannot fit in memory is refused before all its edges are counted.
            leaves = self.tree.leaves
            stride = max(len(leaves) // MAX_SAMPLED_LEAVES, MIN_SAMPLE_STRIDE)
            sampled_count = self._list_tree_edges(leaves[stride // 2 :: stride].copy(), threshold)
            self._reserve_edges(int(SAMPLE_MARGIN * stride * sampled_count))
        while True:
            if self.tree is None:
                edge_count = _list_edges(
                    cloud, self.metric, vertex_count, threshold, self.edges, self.job_state
                )
            else:
                edge_count = self._list_tree_edges(self.tree.leaves, threshold)
            was_reallocated = self._reserve_edges(edge_count)
            if not was_reallocated:
                return vertex_count, self.edges.get_slice(0, edge_count)

    def compute_bars(
        self,
        frame_index: int,
        max_scale: float,
        max_birth: float,
        scales: FloatArray | None = None,
        is_paired: bool = True,
    ) -> FloatArray:
        """Return the rows (degree, birth, death) of a frame, which the next call overwrites.

        `max_birth` and `is_paired` are as in `compute_persistence`. If `scales` are given, a birth
        or death is exact only as to which two consecutive scales it lies between.
        """
        job_state = self.job_state
        vertex_count, edges = self.find_edges(frame_index, max_scale)
        if not (self.is_brute_force or job_state[STOP_FLAG]):
            self._update_colours(vertex_count, edges)
        if not job_state[STOP_FLAG]:
            if self.tree is None or scales is None:
                edges = sort_edges(edges, self.ordered_edges, scales)
            else:
                edges = group_by_scale(edges, self.ordered_edges, scales)
        while not job_state[STOP_FLAG]:
            state = self.state
            edge_count = edges.size
            end_row = _compute_persistence(
                edges,
                vertex_count,
                edge_count,
                max_birth,
                is_paired,
                state,
                self.store,
                job_state,
                self.link,
            )
            if end_row != INCOMPLETE:
                return state.bars[1:end_row]
            self._allocate_rows(ROW_GROWTH_FACTOR * len(state.bars), state.adjacency.shape[1])
            self.state.colours[:] = state.colours
        return np.empty((0, 3))

    def _update_colours(self, vertex_count: int, edges: EdgeList) -> None:
        colours = colour_vertices(vertex_count, edges, self.job_state)
        word_count = count_words(int(colours.max(initial=0)) + 1)
        if word_count != self.state.adjacency.shape[1]:
            self._allocate_rows(len(self.state.bars), word_count)
        self.state.colours[:vertex_count] = colours

    def _list_tree_edges(self, leaves: NDArray[np.int64], threshold: float) -> int:
        squared_radii = np.full(LEAF_SIZE, threshold)
        return list_tree_edges(self.tree, leaves, squared_radii, self.edges, self.job_state)

    def _reserve_edges(self, edge_count: int) -> bool:
        """Ensure a capacity of `edge_count`, and return whether the buffers were reallocated."""
        # list_edges writes up to one row of pairs beyond the last edge.
        if edge_count + self.point_count <= self.edges.size:
            return False
        self._allocate_edges(edge_count + edge_count // 8)  # a later frame may have slightly more
        return True

    def _allocate_edges(self, edge_count: int) -> None:
        byte_count = BYTES_PER_EDGE * edge_count * self.thread_count
        require_memory(byte_count, f"A complex of about {edge_count:,} edges", _MEMORY_REMEDY)
        is_squared = not self.metric.is_precomputed
        self.edges = EdgeList.allocate(edge_count + self.point_count, is_squared)
        self.ordered_edges = EdgeList.allocate(edge_count + self.point_count, is_squared)

    def _allocate_rows(self, row_count: int, word_count: int) -> None:
        bytes_per_row = word_count * WORD_BITS / 8 + OVERHEAD_BYTES_PER_ROW
        byte_count = (row_count + self.point_count) * bytes_per_row * self.thread_count
        description = f"Storing the cocycles of {self.point_count:,} points"
        require_memory(byte_count, description, _MEMORY_REMEDY)
        self.state = ComplexState.allocate(self.point_count, row_count, word_count)
        list_count = self.point_count if self.link is None else count_row_lists(self.point_count)
        self.store = CocycleStore.allocate(list_count, row_count, word_count)

"""Degrees 2 and above by ripser, from our edges, for requests that `degree_two` cannot serve."""

import math
from collections.abc import Iterator

import numpy as np

from ..._utils.memory import require_memory
from ..._utils.threads import create_job_state, show_progress
from ..._utils.validation import FloatArray
from .bars import DEGREE
from .edge_list import EdgeList
from .sorting import sort_edges
from .workspace import Workspace

# ripser cannot be interrupted, so a cloud that reaches either limit goes to a worker process,
# which can be killed.
IN_PROCESS_SIMPLEX_LIMIT = 2e6
IN_PROCESS_POINT_LIMIT = 100

#: An estimate of ripser's memory for each simplex that it stores.
BYTES_PER_SIMPLEX = 32.0
#: Larger counts are clipped to this, so that they can be converted to a float.
MAX_SIMPLEX_COUNT = 10**30

#: ripser indexes simplices in 55 bits.
RIPSER_SIMPLEX_LIMIT = 2**55
#: It reads the ranks of the edges as float32, which is exact for integers up to this.
RIPSER_EDGE_LIMIT = 2**24


def compute_higher_bars(
    points: FloatArray,
    box: FloatArray | None,
    is_precomputed: bool,
    max_degree: int,
    max_scale: float,
    worker_count: int,
) -> Iterator[FloatArray]:
    """Yield each frame's bars of degrees 2 to `max_degree`, as rows (degree, birth, death)."""
    from joblib import Parallel, delayed

    workspace = Workspace(points, box, is_precomputed, create_job_state())
    frame_count, point_count, _ = points.shape
    is_in_process = (
        math.comb(point_count, max_degree + 2) < IN_PROCESS_SIMPLEX_LIMIT
        and point_count < IN_PROCESS_POINT_LIMIT
    )
    # joblib starts processes only for two jobs or more; pre_dispatch keeps the extra one idle.
    parallel = Parallel(
        n_jobs=1 if is_in_process else max(worker_count, 2),
        pre_dispatch=worker_count,
        batch_size=1,
        return_as="generator",
    )

    def generate_tasks() -> Iterator[object]:
        for frame_index in range(frame_count):
            vertex_count, edges = workspace.find_edges(frame_index, max_scale)
            # A new buffer, because the workspace is reused while this task is queued.
            edges = sort_edges(edges, EdgeList.allocate(edges.size, edges.is_squared))
            _check_ripser_limits(vertex_count, edges, max_degree, worker_count)
            yield delayed(_run_ripser)(vertex_count, edges, max_degree)

    with show_progress(frame_count, "cloud") as progress_bar:
        for bars in parallel(generate_tasks()):
            progress_bar.update()
            yield bars


def _check_ripser_limits(
    vertex_count: int, edges: EdgeList, max_degree: int, worker_count: int
) -> None:
    """Raise MemoryError if ripser could not store or index the simplices."""
    # ripser stores every simplex of one degree. A vertex with k lower neighbours is the largest
    # vertex of at most comb(k, degree) of them.
    larger_vertices = edges.endpoints[:, 1]
    lower_neighbour_counts = np.bincount(larger_vertices).tolist()
    simplex_count = max(
        sum(math.comb(neighbour_count, degree) for neighbour_count in lower_neighbour_counts)
        for degree in range(max_degree + 1)
    )
    description = f"max_degree={max_degree} on {vertex_count:,} points"
    remedy = "Lower the largest scale or max_degree, or use fewer points."
    byte_count = BYTES_PER_SIMPLEX * min(simplex_count, MAX_SIMPLEX_COUNT) * worker_count
    require_memory(byte_count, description, remedy)

    index_count = math.comb(vertex_count, min(max_degree + 2, vertex_count // 2))
    if index_count >= RIPSER_SIMPLEX_LIMIT or edges.size >= RIPSER_EDGE_LIMIT:
        raise MemoryError(f"{description} has more simplices than ripser can index. {remedy}")


def _run_ripser(vertex_count: int, edges: EdgeList, max_degree: int) -> FloatArray:
    from ripser import ripser
    from scipy.sparse import coo_matrix

    if not edges.size:
        return np.empty((0, 3))
    # ripser works in single precision, so it is given ranks, which map back to exact lengths.
    lengths, ranks = np.unique(edges.compute_lengths(), return_inverse=True)
    graph = coo_matrix((ranks + 1.0, edges.endpoints.T), shape=(vertex_count, vertex_count))
    rank_diagrams = ripser(graph, maxdim=max_degree, distance_matrix=True)["dgms"]
    length_by_rank = np.concatenate([[0], lengths, [np.inf]])
    bars_by_degree = []
    for degree, rank_diagram in enumerate(rank_diagrams[2:], start=2):
        finite_ranks = np.minimum(rank_diagram, len(length_by_rank) - 1).astype(int)
        bars_by_degree.append(np.insert(length_by_rank[finite_ranks], DEGREE, degree, axis=1))
    return np.concatenate(bars_by_degree)

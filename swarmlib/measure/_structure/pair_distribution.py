"""The pair distribution function g(r)."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from ..._spatial.arena import Arena
from ..._utils.arrays import compute_ratio
from ..._utils.jit import kernel
from ..._utils.validation import FloatArray, check_float, check_int
from ...trajectory import Trajectory
from .._bins import DistanceBins, as_edges, build_distance_bins, find_bin_index
from .._pairs import iterate_close_pairs
from .._results import describe_variable, format_unit, tag_result
from .arguments import check_trajectory_and_arena, require_planar_walls
from .regions import UNIT_BALL_VOLUMES, BoxRegion, ChordRegion, select_region

#: The default range holds at most this many neighbours at a uniform density, which bounds the cost.
MAX_DEFAULT_NEIGHBOUR_COUNT = 300


def compute_pair_distribution(
    traj: Trajectory,
    bins: int | ArrayLike = 50,
    *,
    max_distance: float | None = None,
    arena: Arena | None = None,
) -> xr.DataArray:
    """Compute the pair distribution function g(r), corrected for the edge of the region.

    g(r) is the number of pairs at distance r, over the number expected if the same agents were
    independent and uniform in the region. A frame of n agents has n (n - 1) / 2 pairs, and all
    frames are pooled. The expectation uses the region's isotropised set covariance (Ohser 1983).
    In a periodic box, g equals freud's ``RDF`` with ``normalization_mode="finite_size"``.

    The region is `arena`, or else the periodic box. In open space it is the convex hull of all
    positions, dilated for the part that a finite sample misses (Ripley and Rasson 1977). If the
    hull of the positions relative to each frame's centroid is smaller, as for a group that travels,
    that is the region. g is proportional to the region's size, so pass `arena` to compare
    recordings, and where the tank is not convex or false detections lie outside it.

    Parameters
    ----------
    traj : Trajectory
        In 2D or 3D.
    bins : int or array (bins + 1,)
        The number of equal bins from 0 to `max_distance`, or their increasing edges. A bin includes
        only its lower edge.
    max_distance : float, optional
        By default half of the region's diameter or of the shortest period, but at most the radius
        that would hold 300 neighbours at a uniform density.
    arena : Arena, optional
        The walls, in 2D.

    Returns
    -------
    xarray.DataArray (distance,)
        At the bins' centres: 1 for uniform points, and NaN where no pair is possible. The
        coordinate `pair_count` has the counts. `attrs` has `bin_edges`, the kind of `region` and
        its area or volume, `region_size`. Its figure is a curve, with a line at 1.

    Examples
    --------
    >>> points = np.random.default_rng(0).random((200, 100, 2))
    >>> g = sw.measure.compute_pair_distribution(sw.Trajectory(points), bins=[0, 0.2, 0.4, 0.8])
    >>> g.values.round(1)
    array([1., 1., 1.])
    """
    check_trajectory_and_arena(traj, arena)
    require_planar_walls(arena, "compute_pair_distribution")
    table = traj.sightings
    agent_counts = np.diff(table.frame_offsets)
    total_pair_count = int(agent_counts @ (agent_counts - 1)) // 2
    region = select_region(table, arena)
    if np.ndim(bins) == 0:
        if max_distance is None:
            max_distance = _select_max_distance(region, int(agent_counts.max(initial=0)))
        max_distance = check_float("max_distance", max_distance, exclusive_minimum=0)
        edges = np.linspace(0, max_distance, check_int("bins", bins, minimum=1) + 1)
    elif max_distance is None:
        edges = as_edges(bins, minimum=0)
    else:
        raise ValueError("Pass either max_distance or an array of edges as bins, but not both.")

    pair_counts = _count_pairs(traj, edges)
    values = np.full(len(pair_counts), np.nan)
    if region is not None:
        expected_counts = total_pair_count * region.compute_bin_probabilities(edges)
        values = compute_ratio(pair_counts, expected_counts)
    distance_attrs = describe_variable("distance", format_unit(traj, length=1))
    result = xr.DataArray(
        values,
        dims="distance",
        coords={
            "distance": ("distance", (edges[:-1] + edges[1:]) / 2, distance_attrs),
            "pair_count": ("distance", pair_counts, describe_variable("number of pairs")),
        },
        name="pair_distribution",
        attrs=describe_variable("g(r)")
        | {
            "bin_edges": edges,
            "region": "none" if region is None else region.name,
            "region_size": np.nan if region is None else region.volume,
        },
    )
    return tag_result(result, "pair_distribution")


def _select_max_distance(region: ChordRegion | BoxRegion | None, agent_count: int) -> float:
    if region is None:
        raise ValueError(
            "No frame of traj has two agents at different positions, so there is no default "
            "range of distances. Pass max_distance, or the edges as bins."
        )
    ball_volume = region.volume * MAX_DEFAULT_NEIGHBOUR_COUNT / max(agent_count, 1)
    return min(region.radius, (ball_volume / UNIT_BALL_VOLUMES[region.dims]) ** (1 / region.dims))


def _count_pairs(traj: Trajectory, edges: FloatArray) -> NDArray[np.int64]:
    """Return the number of pairs in each bin, over all frames."""
    table = traj.sightings
    bins = build_distance_bins(edges)
    counts = np.zeros(len(bins.upper_edges), np.int64)
    for batch in iterate_close_pairs(table.positions, table.frame_offsets, table.box, edges[-1]):
        _add_to_histogram(batch.squared_distances, bins, counts)
    return counts[1:-1]


@kernel
def _add_to_histogram(
    squared_distances: FloatArray, bins: DistanceBins, counts: NDArray[np.int64]
) -> None:
    for squared_distance in squared_distances:
        counts[find_bin_index(bins, squared_distance)] += 1

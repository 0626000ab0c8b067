"""Voronoi neighbours and cell sizes."""

import math

import numpy as np
import xarray as xr

from ..._spatial.arena import Arena
from ..._spatial.periodic import get_periods, wrap_positions
from ..._utils.sorting import argsort_indices
from ..._utils.validation import FloatArray, check_int
from ...trajectory import Trajectory
from .._results import describe_variable, format_unit, tag_result
from .arguments import check_trajectory_and_arena, require_planar_walls
from .tessellation import build_cells, build_walls

#: By default, frames are sampled up to these totals, which take under a second.
MAX_DEFAULT_SIGHTINGS = {2: 50_000, 3: 5_000}
MAX_DEFAULT_FRAMES = 1_000

#: Rounding errors grow with the extent, so it may be at most this multiple of the agents' spread.
MAX_EXTENT_RATIO = 1e7


def compute_voronoi_neighbours(
    traj: Trajectory, *, frame_step: int | None = None, arena: Arena | None = None
) -> xr.Dataset:
    """Find each agent's Voronoi neighbours, their distances and the size of its cell.

    An agent's cell is the space that is nearer to it than to any other agent. Two agents are
    neighbours if their cells share a face, and not only a corner.

    - In open space, a border cell extends beyond the frame's convex hull. Its size is NaN, and its
      neighbours may be distant, so select ``~is_border`` for the statistics of the interior.
    - In an arena, cells are clipped to the walls, so their sizes sum to its area. A border cell
      touches a wall, and only a face inside the arena makes neighbours. Distances are straight.
    - In a periodic box, no cell is a border cell, except along an open axis. Each face counts, so
      in a very small group an agent can adjoin two images of another, or its own.

    Agents at the same position share one cell equally, and only the first is listed in pairs.

    Parameters
    ----------
    traj : Trajectory
        In 2D or 3D.
    frame_step : int, optional
        Use every `frame_step`-th frame that has an agent, so 1 uses all. The default, which is in
        `attrs`, takes up to 1,000 frames and about 50,000 sightings (5,000 in 3D).
    arena : Arena, optional
        The walls, in 2D. A circular wall is approximated by 200 edges.

    Returns
    -------
    xarray.Dataset
        Along `sighting`, with the coordinates `time` and `individual`: `neighbour_count`,
        `mean_distance`, `cell_size` (area or volume) and `is_border`. Along `pair`, once in each
        direction: `distance`, and the `focal` and `neighbour` indices into `sighting`, sorted by
        both. Its figure has histograms for the interior and the border, or of one ``variable=``.

    Examples
    --------
    In a periodic plane, the mean number of neighbours is exactly 6.

    >>> points = np.random.default_rng(0).random((3, 50, 2))
    >>> cells = sw.measure.compute_voronoi_neighbours(sw.Trajectory(points, box=1))
    >>> float(cells.neighbour_count.mean()), round(float(cells.cell_size.mean()), 6)
    (6.0, 0.02)
    """
    check_trajectory_and_arena(traj, arena)
    require_planar_walls(arena, "compute_voronoi_neighbours")
    table = traj.sightings
    occupied_frames = np.flatnonzero(np.diff(table.frame_offsets))
    if frame_step is None:
        frame_step = max(
            math.ceil(len(table) / MAX_DEFAULT_SIGHTINGS[traj.dims]),
            math.ceil(len(occupied_frames) / MAX_DEFAULT_FRAMES),
            1,
        )
    frame_step = check_int("frame_step", frame_step, minimum=1)
    frame_indices = occupied_frames[::frame_step]
    table = table.select_rows(np.isin(table.frame_indices, frame_indices))
    periods = get_periods(traj.box, traj.dims)
    points = wrap_positions(table.positions, periods)
    _check_extent(points, periods)
    walls = [] if arena is None else build_walls(arena)

    neighbour_counts = np.zeros(len(table), int)
    distance_sums = np.zeros(len(table))
    cell_sizes = np.zeros(len(table))
    border_mask = np.zeros(len(table), bool)
    pair_blocks = [np.empty((2, 0), np.intp)]
    distance_blocks = [np.empty(0)]
    for frame_index in frame_indices:
        rows = table.get_frame_rows(frame_index)
        sites, first_indices, site_indices, multiplicities = np.unique(
            points[rows], axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        cells = build_cells(sites, periods, walls)
        face_counts = np.bincount(cells.site_indices, minlength=len(sites))
        site_distance_sums = np.bincount(cells.site_indices, cells.distances, len(sites))
        neighbour_counts[rows] = face_counts[site_indices]
        distance_sums[rows] = site_distance_sums[site_indices]
        cell_sizes[rows] = (cells.sizes / multiplicities)[site_indices]
        border_mask[rows] = cells.border_mask[site_indices]
        site_pairs = np.stack([cells.site_indices, cells.neighbour_indices])
        pair_blocks.append(rows.start + first_indices[site_pairs])
        distance_blocks.append(cells.distances)

    pairs = np.hstack(pair_blocks)
    pair_order = argsort_indices(pairs[1], pairs[0])
    focal_rows, neighbour_rows = pairs.take(pair_order, axis=1)
    distances = np.concatenate(distance_blocks)[pair_order]
    mean_distances = distance_sums / np.where(neighbour_counts > 0, neighbour_counts, np.nan)
    unit = format_unit(traj, length=1)
    size_attrs = describe_variable(
        "cell area" if traj.dims == 2 else "cell volume", format_unit(traj, length=traj.dims)
    )
    variables = {
        "neighbour_count": ("sighting", neighbour_counts, describe_variable("Voronoi neighbours")),
        "mean_distance": (
            "sighting",
            mean_distances,
            describe_variable("mean neighbour distance", unit),
        ),
        "cell_size": ("sighting", cell_sizes, size_attrs),
        "is_border": ("sighting", border_mask, describe_variable("border cell")),
        "focal": ("pair", focal_rows, describe_variable("index of the focal sighting")),
        "neighbour": ("pair", neighbour_rows, describe_variable("index of the neighbour sighting")),
        "distance": ("pair", distances, describe_variable("distance", unit)),
    }
    times = traj.times[table.frame_indices]
    coords = {
        "time": ("sighting", times, describe_variable("time", traj.time_unit)),
        "individual": ("sighting", np.asarray(traj.ids)[table.agent_indices]),
    }
    result = xr.Dataset(variables, coords, {"frame_step": frame_step})
    return tag_result(result, "voronoi_neighbours")


def _check_extent(points: FloatArray, periods: FloatArray) -> None:
    """Raise if an outlier or the box is so large that rounding would distort the cells."""
    if not len(points):
        return
    deviations = abs(points - np.median(points, axis=0)).max(axis=1)
    spread = np.median(deviations)
    extent = periods[np.isfinite(periods)].max(initial=deviations.max())
    if 0 < MAX_EXTENT_RATIO * spread < extent:
        raise ValueError(
            f"Half of the positions are within {spread:.3g} of their median, but an outlier or the "
            f"box extends to {extent:.3g}. The ratio must be below {MAX_EXTENT_RATIO:.0e}. "
            "Mark missing positions with NaN, and an open axis of box with inf."
        )

"""Maps over the position of a neighbour, in the heading frame of a focal agent."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._spatial.arena import Arena
from ..._spatial.periodic import apply_minimum_image, compute_displacement
from ..._spatial.sightings import IndexArray
from ..._utils.arrays import compute_norms, compute_ratio, is_present, normalise_vectors
from ..._utils.jit import kernel
from ..._utils.validation import FloatArray, check_float, check_int
from ...trajectory import Trajectory
from .._pairs import (
    compute_default_radius,
    get_period_tuple,
    iterate_close_pairs,
    iterate_nearest_pairs,
)
from .._results import describe_variable, format_unit, tag_result
from .arguments import check_trajectory_and_arena

AXIS_NAMES = ("forward", "left", "up")
FORCE_NAMES = ("speeding", "turning", "climbing")

#: By dimension. The counts are odd, so that a neighbour straight ahead is on no edge between bins.
DEFAULT_BIN_COUNTS = {2: 41, 3: 15}

#: In bin widths. A neighbour on an edge, as with whole pixels, goes to the upper bin in any unit.
_EDGE_MARGIN = 1e-9

#: Accelerations are computed in batches of this many rows, which bounds the temporary arrays.
_ROWS_PER_BATCH = 2**16


class _MapSums(NamedTuple):
    """The totals in each bin, each array with one axis for each axis of space."""

    pair_counts: NDArray[np.int64]
    focal_counts: IndexArray
    vector_sums: FloatArray  # with a last axis of components
    coords: dict[str, Any]
    attrs: dict[str, Any]


def compute_density_map(
    traj: Trajectory,
    bins: int | None = None,
    *,
    max_distance: float | None = None,
    n_neighbours: int | None = None,
    min_speed: float = 0.0,
    arena: Arena | None = None,
) -> xr.DataArray:
    """Map the density of neighbours around a focal agent, in its heading frame (Katz et al. 2011).

    Each agent with a heading is the focal agent in turn, in every frame. "left" is its own left,
    also where ``traj.y_axis`` is "down". In 3D the z axis is vertical and "left" is horizontal, so
    an agent that moves vertically is not a focal agent.

    Parameters
    ----------
    traj : Trajectory
        In 2D or 3D. Headings are the directions of its velocities.
    bins : int, optional
        The number of bins on each axis. By default 41 in 2D and 15 in 3D.
    max_distance : float, optional
        Half the side of the map. By default 5 times the median nearest-neighbour distance (3 in
        3D), or less if the map would not fit in the periodic box or the arena. Only the nearest
        periodic image of a neighbour counts.
    n_neighbours : int, optional
        Count only this many nearest neighbours. By default all count.
    min_speed : float
        A focal agent must be faster than this. The heading of a slow one is mostly tracking noise.
    arena : Arena, optional
        Corrects for the walls: a bin uses only the focal agents to which all of it is nearer than
        the wall. Without it, the space beyond a wall counts as empty.

    Returns
    -------
    xarray.DataArray (forward, left) or (forward, left, up)
        Neighbours per unit of area or volume, or NaN in a bin with no focal agent. The coordinate
        `pair_count` has the counts. Its figure has the focal agent at the centre, heading up.

    Examples
    --------
    Two agents move side by side, so each has one neighbour at a distance of 1.

    >>> pair = sw.Trajectory([[[0, 0], [0, 1]], [[1, 0], [1, 1]]])
    >>> density = sw.measure.compute_density_map(pair, bins=3, max_distance=1.5)
    >>> density.sel(forward=0).values
    array([0.5, 0. , 0.5])
    """
    check_trajectory_and_arena(traj, arena)
    sums = _sum_over_neighbours(traj, None, bins, max_distance, n_neighbours, min_speed, arena)
    bin_volume = (2 * sums.attrs["max_distance"] / len(sums.pair_counts)) ** traj.dims
    result = xr.DataArray(
        compute_ratio(sums.pair_counts / bin_volume, sums.focal_counts),
        dims=AXIS_NAMES[: traj.dims],
        coords=sums.coords,
        name="density",
        attrs=describe_variable("neighbour density", format_unit(traj, -traj.dims)) | sums.attrs,
    )
    return tag_result(result, "density_map")


def compute_force_map(
    traj: Trajectory,
    bins: int | None = None,
    *,
    max_distance: float | None = None,
    n_neighbours: int | None = None,
    min_speed: float = 0.0,
    arena: Arena | None = None,
) -> xr.Dataset:
    """Map a focal agent's mean acceleration by the position of a neighbour (Katz et al. 2011).

    The speeding force is the acceleration along the heading, and the turning force is that towards
    the agent's left. An acceleration is the central difference of measured or fitted velocities, or
    else the second difference of positions. It needs three consecutive frames, none interpolated.

    The map equals the pair force only for two agents: in a group, it includes the response to all
    other neighbours. Tracking noise resembles attraction, so smooth noisy tracks first.

    Parameters
    ----------
    traj, bins, max_distance, n_neighbours, min_speed, arena
        As for :func:`compute_density_map`, which defines the axes.

    Returns
    -------
    xarray.Dataset (forward, left) or (forward, left, up)
        `speeding`, `turning` and, in 3D, `climbing`, with NaN in an empty bin. The coordinate
        `pair_count` has the counts. Its figure has a panel for each, or for one ``variable=``.

    Examples
    --------
    Two agents circle each other anticlockwise, so each turns towards a neighbour on its left.

    >>> angles = 0.01 * np.arange(50)[:, None] + [0, np.pi]
    >>> pair = sw.Trajectory(np.stack([np.cos(angles), np.sin(angles)], axis=-1), dt=0.01)
    >>> forces = sw.measure.compute_force_map(pair, bins=3, max_distance=3)
    >>> forces.turning.sel(forward=0).values.round(3)
    array([nan, nan,  1.])
    """
    check_trajectory_and_arena(traj, arena)
    accelerations = _compute_accelerations(traj)
    sums = _sum_over_neighbours(
        traj, accelerations, bins, max_distance, n_neighbours, min_speed, arena
    )
    variables = {
        name: (
            AXIS_NAMES[: traj.dims],
            compute_ratio(sums.vector_sums[..., axis], sums.pair_counts),
            describe_variable(f"{name} force", format_unit(traj, length=1, time=-2)),
        )
        for axis, name in enumerate(FORCE_NAMES[: traj.dims])
    }
    return tag_result(xr.Dataset(variables, sums.coords, sums.attrs), "force_map")


def _sum_over_neighbours(
    traj: Trajectory,
    vectors: FloatArray | None,
    bins: int | None,
    max_distance: float | None,
    n_neighbours: int | None,
    min_speed: float,
    arena: Arena | None,
) -> _MapSums:
    """Count the pairs in each bin, and sum the focal agents' `vectors` (sightings, dims) if any."""
    table = traj.sightings
    dims = traj.dims
    bin_count = DEFAULT_BIN_COUNTS[dims] if bins is None else check_int("bins", bins, minimum=1)
    min_speed = check_float("min_speed", min_speed, minimum=0)
    # A focal agent counts in the bins within its clearance, so one with -inf counts in none.
    clearances = np.full(len(table), np.inf) if arena is None else arena.distance(table.positions)
    if max_distance is None:
        max_distance = _select_max_distance(traj, clearances.max(initial=0))
    max_distance = check_float("max_distance", max_distance, exclusive_minimum=0)
    attrs = {"max_distance": max_distance, "min_speed": min_speed}
    if n_neighbours is None:
        cutoff = max_distance * np.sqrt(dims)
        batches = iterate_close_pairs(table.positions, table.frame_offsets, table.box, cutoff)
    else:
        attrs["n_neighbours"] = check_int("n_neighbours", n_neighbours, minimum=1)
        batches = iterate_nearest_pairs(table, n_neighbours)

    bases = _build_heading_bases(traj, min_speed)
    clearances[np.isnan(bases[:, 1, 0])] = -np.inf
    if vectors is None:
        components = np.empty((len(table), 0))
    else:
        components = np.einsum("nij,nj->ni", bases, vectors, order="C")
        clearances[~is_present(components)] = -np.inf

    shape = (bin_count,) * dims
    half_width = max_distance / bin_count
    centres = half_width * np.arange(1 - bin_count, bin_count, 2)
    corner_distances = np.sqrt(sum(np.ix_(*[(abs(centres) + half_width) ** 2] * dims))).ravel()
    pair_counts = np.zeros(len(corner_distances), np.int64)
    vector_sums = np.zeros((len(corner_distances), components.shape[1]))
    periods = get_period_tuple(traj.box, dims)
    agents = table.positions, periods, bases, clearances, components
    grid = max_distance, bin_count, corner_distances, pair_counts, vector_sums
    for batch in batches:
        _add_pairs(batch.first_rows, batch.second_rows, *agents, *grid)
        if n_neighbours is None:
            _add_pairs(batch.second_rows, batch.first_rows, *agents, *grid)
    clearances.sort()
    focal_counts = len(table) - np.searchsorted(clearances, corner_distances)

    names = AXIS_NAMES[:dims]
    unit = format_unit(traj, length=1)
    coords: dict[str, Any] = {
        name: (name, centres, describe_variable(f"distance {name}", unit)) for name in names
    }
    coords["pair_count"] = names, pair_counts.reshape(shape), describe_variable("number of pairs")
    return _MapSums(
        pair_counts.reshape(shape),
        focal_counts.reshape(shape),
        vector_sums.reshape(*shape, components.shape[1]),
        coords,
        attrs,
    )


def _select_max_distance(traj: Trajectory, max_clearance: float) -> float:
    """Return the default cutoff, reduced so that the map fits in the box or between the walls."""
    cutoff = compute_default_radius(traj.sightings)
    if not cutoff:
        raise ValueError(
            "No frame of traj has two agents at different positions, so max_distance has no "
            "default. Pass max_distance."
        )
    min_period = min(get_period_tuple(traj.box, traj.dims))
    return min(cutoff, min_period / (2 * np.sqrt(traj.dims)), max_clearance or np.inf)


def _build_heading_bases(traj: Trajectory, min_speed: float) -> FloatArray:
    """Return each sighting's unit vectors forward, left and up, (sightings, dims, dims), or NaN."""
    velocities = traj.sightings.velocities
    handedness = -1 if traj.y_axis == "down" else 1
    bases = np.zeros((len(velocities), traj.dims, traj.dims))
    speeds = compute_norms(velocities)
    speeds[speeds <= min_speed] = np.nan
    for axis in range(traj.dims):
        np.divide(velocities[:, axis], speeds, out=bases[:, 0, axis])
    bases[:, 1, 0] = -handedness * bases[:, 0, 1]
    bases[:, 1, 1] = handedness * bases[:, 0, 0]
    if traj.dims == 3:
        bases[:, 1] = normalise_vectors(bases[:, 1], fill_value=np.nan)
        bases[:, 2] = handedness * np.cross(bases[:, 0], bases[:, 1])
    return bases


def _compute_accelerations(traj: Trajectory) -> FloatArray:
    """Return the accelerations (sightings, dims), or NaN without three consecutive measurements."""
    table = traj.sightings
    uses_positions = traj.velocities_are_estimated and traj.velocity_fit is None
    measured_mask = ~table.interpolated[table.agent_order]
    step_mask = ~table.find_segment_starts()[1:] & measured_mask[:-1] & measured_mask[1:]
    centre_indices = 1 + np.flatnonzero(step_mask[:-1] & step_mask[1:])
    accelerations = np.full(table.positions.shape, np.nan)
    for start in range(0, len(centre_indices), _ROWS_PER_BATCH):
        indices = centre_indices[start : start + _ROWS_PER_BATCH]
        rows = table.agent_order[indices + np.array([[-1], [0], [1]])]
        if uses_positions:
            points = table.positions.take(rows, axis=0)
            steps = compute_displacement(points[:-1], points[1:], table.box)
            accelerations[rows[1]] = (steps[1] - steps[0]) / traj.dt**2
        else:
            velocity_changes = table.velocities[rows[2]] - table.velocities[rows[0]]
            accelerations[rows[1]] = velocity_changes / (2 * traj.dt)
    return accelerations


@kernel
def _add_pairs(
    focal_rows: IndexArray,
    neighbour_rows: IndexArray,
    positions: FloatArray,
    periods: tuple[float, ...],
    bases: FloatArray,
    clearances: FloatArray,
    components: FloatArray,
    max_distance: float,
    bin_count: int,
    corner_distances: FloatArray,
    pair_counts: NDArray[np.int64],
    vector_sums: FloatArray,
) -> None:
    """Add each pair to the flat bin of the neighbour's position in the focal agent's basis."""
    bins_per_length = bin_count / (2 * max_distance)
    for pair in range(len(focal_rows)):
        i = np.uint64(focal_rows[pair])
        j = np.uint64(neighbour_rows[pair])
        is_inside = True
        flat_index = 0.0
        for map_axis in range(len(periods)):
            coordinate = max_distance
            for axis in range(len(periods)):
                offset = apply_minimum_image(positions[j, axis] - positions[i, axis], periods[axis])
                coordinate += bases[i, map_axis, axis] * offset
            axis_index = np.floor(coordinate * bins_per_length + _EDGE_MARGIN)
            is_inside &= (axis_index >= 0) & (axis_index < bin_count)
            flat_index = flat_index * bin_count + axis_index
        # Branchless: a pair outside the map adds a count of 0 to the first bin.
        bin_index = np.uint64(flat_index if is_inside else 0.0)
        is_counted = is_inside & (clearances[i] >= corner_distances[bin_index])
        pair_counts[bin_index] += is_counted
        for axis in range(components.shape[1]):
            vector_sums[bin_index, axis] += components[i, axis] if is_counted else 0.0

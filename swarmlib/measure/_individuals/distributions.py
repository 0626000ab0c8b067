"""Distributions of speed, turning angle and distance to the wall."""

import json

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..._spatial.arena import Annulus, Arena, Circle, arena_around, as_arena, encode_arena
from ..._spatial.arena.base import MAX_OUTSIDE_FRACTION
from ..._utils.arrays import compute_norms
from ..._utils.validation import FloatArray, check_float, check_int
from ...trajectory import Trajectory, require_trajectory
from .._results import format_unit
from .histogram import EDGE_TOLERANCE, build_distribution, build_edges
from .steps import find_steps

#: Default bins of speed end at this quantile, so that jumps of the tracker do not set their width.
SPEED_RANGE_QUANTILE = 0.999

#: Angles and wall distances are computed in batches of this many rows, which bounds the memory.
BATCH_ROW_COUNT = 2**16

#: A polygon's uniform distribution is integrated on a lattice of this many points.
LATTICE_POINT_COUNT = 2**16

_GOLDEN_RATIO = (1 + 5**0.5) / 2


def compute_speed_distribution(traj: Trajectory, bins: int | ArrayLike = 40) -> xr.DataArray:
    """Compute the probability density of speed, over all sightings that have a velocity.

    Speed is the norm of ``traj.velocities``. Tracking noise inflates low speeds, and positions in
    whole pixels give discrete ones. :func:`~swarmlib.tracks.smooth` reduces both effects.

    Parameters
    ----------
    traj : Trajectory
    bins : int or array
        The edges, or a number of equal bins from 0. The last of those is centred on the 99.9th
        percentile.

    Returns
    -------
    xarray.DataArray (speed,)
        At the centres of the bins, with the coordinates `lower_edge`, `upper_edge` and
        `sample_count`. Its integral is the fraction of samples within the bins, and it is NaN if
        there are no samples. `attrs` has the `total_count`, `mean` and `median` of all samples.

    Examples
    --------
    >>> positions = np.arange(10)[:, None, None] * [[1, 0], [0, 3]]  # speeds 1 and 3
    >>> speeds = sw.measure.compute_speed_distribution(sw.Trajectory(positions), bins=[0, 2, 4])
    >>> speeds.values, speeds.attrs["mean"]
    (array([0.25, 0.25]), 2.0)
    """
    require_trajectory(traj)
    speeds = compute_norms(traj.sightings.velocities)
    speeds = speeds[np.isfinite(speeds)]
    upper_limit = 1.0  # no length can be derived if no agent moves
    if speeds.any():
        upper_limit = np.quantile(speeds, SPEED_RANGE_QUANTILE) or speeds.max()
    edges = build_edges(bins, 0, upper_limit)
    if np.ndim(bins) == 0:  # a constant speed is then at the centre of a bin
        edges = edges * upper_limit / edges[-2:].mean()
    unit = format_unit(traj, length=1, time=-1)
    result = build_distribution(speeds, edges, "speed_distribution", "speed", "speed", unit)
    if unit:
        result.attrs["units"] = format_unit(traj, length=-1, time=1)
    return result


def compute_turning_distribution(
    traj: Trajectory,
    bins: int | ArrayLike = 45,
    *,
    lag: int = 1,
    min_speed: float = 0.0,
    signed: bool | None = None,
) -> xr.DataArray:
    """Compute the probability density of the angle between an agent's successive steps.

    This is the turning angle of a correlated random walk (Kareiva and Shigesada 1983). It is taken
    between ``x(t) - x(t - lag)`` and ``x(t + lag) - x(t)``, at every t with all three sightings.
    So it depends on the duration of a step: compare recordings at equal ``lag * dt``.

    Parameters
    ----------
    traj : Trajectory
    bins : int or array
        The edges in radians, or a number of equal bins over all possible angles.
    lag : int
        The frames in one step. Increase it if a step is only a few pixels long.
    min_speed : float
        Both steps must be faster than this. The direction of a slow step is mostly tracking noise.
    signed : bool, optional
        By default True in 2D: angles are from -π to π, and positive from the x axis towards the y
        axis, which is clockwise on screen if y points down. Exact reversals are divided equally
        between -π and π. Unsigned angles, the only ones in 3D, are from 0 to π.

    Returns
    -------
    xarray.DataArray (angle,)
        As for :func:`compute_speed_distribution`. The coordinate `uniform` is the density for
        independent, uniform directions. `attrs` also has `mean_cosine` and `step_duration`.

    Examples
    --------
    >>> square = sw.Trajectory([[(0, 0)], [(1, 0)], [(1, 1)], [(0, 1)], [(0, 0)]])
    >>> turns = sw.measure.compute_turning_distribution(square)
    >>> float(np.degrees(turns.attrs["mean"])), turns.attrs["total_count"]
    (90.0, 3)
    """
    require_trajectory(traj)
    lag = check_int("lag, a number of frames,", lag, minimum=1)
    min_speed = check_float("min_speed", min_speed, minimum=0)
    if signed and traj.dims == 3:
        raise ValueError("A turning angle has no sign in 3D, so signed must be False or None.")
    signed = traj.dims == 2 if signed is None else signed
    edges = build_edges(bins, -np.pi if signed else 0, np.pi)
    angles = _compute_turning_angles(traj, lag, min_speed)
    if signed:
        # The sign of a reversal is rounding error.
        reversals = np.flatnonzero(abs(angles) > np.pi - EDGE_TOLERANCE)
        angles[reversals] = np.resize([np.pi, -np.pi], len(reversals))
        uniform_cdf = edges.clip(-np.pi, np.pi) / (2 * np.pi)
    else:
        angles = abs(angles)
        limits = edges.clip(0, np.pi)
        uniform_cdf = limits / np.pi if traj.dims == 2 else (1 - np.cos(limits)) / 2
    result = build_distribution(
        angles, edges, "turning_distribution", "angle", "turning angle", "rad"
    )
    result.attrs["mean_cosine"] = float(np.cos(angles).mean()) if len(angles) else np.nan
    result.attrs["step_duration"] = lag * traj.dt
    result.attrs["min_speed"] = min_speed
    return result.assign_coords(uniform=("angle", np.diff(uniform_cdf) / np.diff(edges)))


def _compute_turning_angles(traj: Trajectory, lag: int, min_speed: float) -> FloatArray:
    """Return the angles between successive steps, which are signed in 2D."""
    steps = find_steps(traj, lag)
    min_length = min_speed * lag * traj.dt * (1 + EDGE_TOLERANCE)
    moving_steps = np.flatnonzero(compute_norms(steps.displacements) > min_length)
    step_by_start_row = np.full(len(traj.sightings), -1)
    step_by_start_row[steps.start_rows[moving_steps]] = moving_steps
    angles = [np.empty(0)]
    for start in range(0, len(moving_steps), BATCH_ROW_COUNT):
        batch = moving_steps[start : start + BATCH_ROW_COUNT]
        next_steps = step_by_start_row[steps.end_rows[batch]]
        incoming = steps.displacements[batch[next_steps >= 0]]
        outgoing = steps.displacements[next_steps[next_steps >= 0]]
        if traj.dims == 2:
            cross_products = incoming[:, 0] * outgoing[:, 1] - incoming[:, 1] * outgoing[:, 0]
        else:
            cross_products = compute_norms(np.cross(incoming, outgoing))
        angles.append(np.arctan2(cross_products, np.vecdot(incoming, outgoing)))
    return np.concatenate(angles)


def compute_wall_distance_distribution(
    traj: Trajectory, bins: int | ArrayLike = 30, *, arena: Arena | None = None
) -> xr.DataArray:
    """Compute the probability density of the distance to the nearest wall.

    Most of an arena's area is near its wall, so a peak there does not show a preference. Compare
    the density with its coordinate `uniform`, which is the density of uniform positions.

    In 3D, a 2D arena is the tank's cross-section in (x, y), as is the default. The floor and the
    surface are walls only in a 3D arena.

    Parameters
    ----------
    traj : Trajectory
    bins : int or array
        The edges, or a number of equal bins from 0 to the largest distance in the arena.
    arena : Arena, optional
        By default :func:`~swarmlib.dace.arena_around` estimates it from the extremes of the tracks.
        Pass it if the agents avoid the wall, or if there are false detections beyond it. A periodic
        box has no wall to estimate, so there the default raises ValueError.

    Returns
    -------
    xarray.DataArray (distance,)
        As for :func:`compute_speed_distribution`, with the coordinate `uniform`. `attrs` also has
        `uniform_mean`, the `arena` as JSON, `arena_source` ("given" or "estimated") and
        `outside_fraction`. Positions outside the wall count as distance 0.

    Examples
    --------
    >>> traj = sw.Trajectory([[(9, 0), (0, 8)], [(0, 9), (1, 0)]])
    >>> arena = sw.dace.Circle((0, 0), 10)
    >>> distances = sw.measure.compute_wall_distance_distribution(traj, bins=2, arena=arena)
    >>> distances.sample_count.values, distances.uniform.values
    (array([3, 1]), array([0.15, 0.05]))
    """
    require_trajectory(traj)
    dims = traj.dims if getattr(arena, "dims", 2) == 3 else 2
    points = traj.sightings.positions[:, :dims]
    arena_source = "estimated" if arena is None else "given"
    arena = as_arena(arena, dims) or _estimate_arena(traj, points)
    batches = np.array_split(points, len(points) // BATCH_ROW_COUNT + 1)
    distances = np.concatenate([arena.distance(batch) for batch in batches])
    outside_count = np.count_nonzero(distances < -EDGE_TOLERANCE * arena.size)
    if outside_count > MAX_OUTSIDE_FRACTION * len(points):
        arena.check_points_inside(points)
    distances = distances.clip(min=0)
    edges, uniform_cdf, uniform_mean = _tabulate_uniform_distances(
        arena, bins, distances.max(initial=0)
    )
    result = build_distribution(
        distances,
        edges,
        "wall_distance_distribution",
        "distance",
        "distance to the wall",
        traj.length_unit,
    )
    result.attrs["uniform_mean"] = uniform_mean
    result.attrs["arena"] = json.dumps(encode_arena(arena))
    result.attrs["arena_source"] = arena_source
    result.attrs["outside_fraction"] = float(outside_count / max(len(points), 1))
    return result.assign_coords(uniform=("distance", np.diff(uniform_cdf) / np.diff(edges)))


def _estimate_arena(traj: Trajectory, points: FloatArray) -> Arena:
    if traj.box is not None and np.isfinite(traj.box[:2]).any():
        raise ValueError(
            f"traj is in the periodic box {traj.box.tolist()}, which has no wall. To measure "
            "distances to a boundary, pass it as arena, such as a Circle or a Polygon."
        )
    return arena_around(Trajectory(points[:, None]))


def _tabulate_uniform_distances(
    arena: Arena, bins: int | ArrayLike, max_observed_distance: float
) -> tuple[FloatArray, FloatArray, float]:
    """Return the edges, and for uniform positions the distance's CDF at them and its mean."""
    if isinstance(arena, Circle):
        edges = build_edges(bins, 0, arena.radius)
        return edges, 1 - (1 - (edges / arena.radius).clip(0, 1)) ** 2, arena.radius / 3
    if isinstance(arena, Annulus):
        # The two circles at one distance from the walls have a constant total length.
        edges = build_edges(bins, 0, arena.size / 2)
        return edges, (2 * edges / arena.size).clip(0, 1), arena.size / 4
    # Unlike a square grid, a Fibonacci lattice has no rows that are parallel to a wall.
    indices = np.arange(LATTICE_POINT_COUNT) + 0.5
    lattice = np.c_[indices / LATTICE_POINT_COUNT, indices * _GOLDEN_RATIO % 1]
    if arena.dims == 3:
        lattice = np.c_[lattice, indices * np.sqrt(2) % 1]
    lower_corner = np.nanmin(arena.outline, axis=0)
    sides = np.nanmax(arena.outline, axis=0) - lower_corner
    distances = arena.distance(lower_corner + lattice * sides)
    distances = np.sort(distances[distances > 0])
    edges = build_edges(bins, 0, max(distances[-1], max_observed_distance))
    cdf = np.searchsorted(distances, edges, side="right") / len(distances)
    return edges, cdf, float(distances.mean())

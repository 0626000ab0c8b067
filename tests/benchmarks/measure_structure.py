"""g(r) and Voronoi cells against freud, and maps against trajectorytools, by CPU time."""

import math
from functools import partial
from itertools import product

import freud
import numpy as np
import trajectorytools as tt
from benchmarks.timing import measure_cpu_times, print_result
from trajectorytools import socialcontext

import swarmlib as sw

BIN_COUNT = 41


def compute_pair_distribution(points, side, max_distance):
    traj = sw.Trajectory(points, box=side)
    return sw.measure.compute_pair_distribution(traj, BIN_COUNT, max_distance=max_distance).values


def compute_freud_rdf(points, box, max_distance):
    rdf = freud.density.RDF(BIN_COUNT, max_distance, normalization_mode="finite_size")
    for frame in points:
        rdf.compute((box, frame), reset=False)
    return rdf.rdf


def compute_density_map(points, velocities, max_distance, neighbour_count):
    return sw.measure.compute_density_map(
        sw.Trajectory(points, velocities), max_distance=max_distance, n_neighbours=neighbour_count
    ).pair_count.values


def compute_trajectorytools_map(points, velocities, max_distance, neighbour_count):
    """Use its own functions, but its slow neighbour search only if `neighbour_count` needs it."""
    if neighbour_count:
        indices = socialcontext.neighbour_indices(points, neighbour_count)[..., 1:]
    blocks = []
    for focal in range(points.shape[1]):
        if neighbour_count:
            neighbours = np.take_along_axis(points, indices[:, focal, :, None], axis=1)
        else:
            neighbours = np.delete(points, focal, axis=1)
        offsets = tt.center_in_trajectory(neighbours, points[:, focal])
        blocks.append(tt.fixed_to_comoving(offsets, velocities[:, focal]).reshape(-1, 2))
    right, forward = np.concatenate(blocks).T
    return np.histogram2d(forward, -right, BIN_COUNT, [(-max_distance, max_distance)] * 2)[0]


def compute_numpy_map(points, velocities, max_distance):
    """Count all neighbours, with a matrix product and bincount for its einsum and histogram2d."""
    rotations = tt.matrix_rotate_to_vector(velocities)
    blocks = []
    for focal in range(points.shape[1]):
        neighbours = np.delete(points, focal, axis=1)
        offsets = tt.center_in_trajectory(neighbours, points[:, focal])
        blocks.append((offsets @ rotations[:, focal].mT).reshape(-1, 2))
    right, forward = np.concatenate(blocks).T
    inside_mask = np.maximum(abs(right), abs(forward)) < max_distance
    scale = BIN_COUNT / (2 * max_distance)
    rows = ((max_distance + forward[inside_mask]) * scale).astype(int)
    columns = ((max_distance - right[inside_mask]) * scale).astype(int)
    return np.bincount(rows * BIN_COUNT + columns, minlength=BIN_COUNT**2).reshape(BIN_COUNT, -1)


def draw_frames(rng, side, frame_count, agent_count, dims):
    """Return uniform points in a periodic box, and the same points and box in freud's format."""
    points = rng.uniform(-side / 2, side / 2, (frame_count, agent_count, dims))
    freud_points = np.pad(points, [(0, 0), (0, 0), (0, 3 - dims)]).astype(np.float32)
    return points, freud_points, freud.Box.from_box([side] * dims)


def compare_pair_distribution(rng):
    for dims, frame_count, agent_count, max_distance in [
        (2, 1000, 10, 1.5),
        (2, 200, 100, 4.9),
        (2, 1, 1000, 5),
        (2, 1, 2000, 22),
        (2, 1, 100_000, 1),
        (2, 1, 30_000, 5),
        (3, 200, 100, 2.3),
        (3, 1, 30_000, 2),
    ]:
        side = agent_count ** (1 / dims)
        points, freud_points, freud_box = draw_frames(rng, side, frame_count, agent_count, dims)
        (seconds, freud_seconds), outputs = measure_cpu_times(
            partial(compute_pair_distribution, points, side, max_distance),
            partial(compute_freud_rdf, freud_points, freud_box, max_distance),
        )
        # freud's single precision moves a few pairs to an adjacent bin.
        np.testing.assert_allclose(*outputs, rtol=0.02)
        label = f"g(r), {frame_count:,} × {agent_count:,} agents in {dims}D, r < {max_distance}"
        print_result(label, seconds, "freud", freud_seconds)


def compute_voronoi_sizes(points, side):
    cells = sw.measure.compute_voronoi_neighbours(sw.Trajectory(points, box=side), frame_step=1)
    return cells.cell_size.values


def compute_freud_voronoi_sizes(points, box):
    voronoi = freud.locality.Voronoi()
    return np.concatenate([voronoi.compute((box, frame)).volumes for frame in points])


def compare_voronoi_cells(rng):
    for dims, (frame_count, agent_count) in product((2, 3), [(100, 30), (30, 300), (1, 10_000)]):
        side = agent_count ** (1 / dims)
        points, freud_points, freud_box = draw_frames(rng, side, frame_count, agent_count, dims)
        (seconds, freud_seconds), outputs = measure_cpu_times(
            partial(compute_voronoi_sizes, points, side),
            partial(compute_freud_voronoi_sizes, freud_points, freud_box),
        )
        np.testing.assert_allclose(*outputs, atol=0.01)
        label = f"Voronoi cells, {frame_count:,} × {agent_count:,} agents in {dims}D"
        print_result(label, seconds, "freud", freud_seconds)


def compare_density_map(rng):
    for frame_count, agent_count, neighbour_count in [
        (20_000, 2, None),
        (500, 8, None),
        (10_000, 8, None),
        (300, 60, None),
        (2, 1000, None),
        (300, 8, 4),
        (200, 60, 6),
        (10, 3000, 6),
    ]:
        points = rng.uniform(0, math.sqrt(agent_count), (frame_count, agent_count, 2))
        arguments = points, rng.normal(size=points.shape), 2.5, neighbour_count
        (seconds, peer_seconds), outputs = measure_cpu_times(
            partial(compute_density_map, *arguments),
            partial(compute_trajectorytools_map, *arguments),
        )
        np.testing.assert_array_equal(*outputs)
        label = f"map, {frame_count:,} × {agent_count:,} agents, {neighbour_count or 'all'} nearest"
        print_result(label, seconds, "trajectorytools", peer_seconds)
        if neighbour_count is None:
            (seconds, numpy_seconds), outputs = measure_cpu_times(
                partial(compute_density_map, *arguments), partial(compute_numpy_map, *arguments[:3])
            )
            np.testing.assert_array_equal(*outputs)
            print_result(label, seconds, "tuned NumPy", numpy_seconds)


def main():
    freud.parallel.set_num_threads(1)
    rng = np.random.default_rng(1)
    compare_pair_distribution(rng)
    compare_density_map(rng)
    compare_voronoi_cells(rng)

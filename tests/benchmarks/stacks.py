"""Stacks against their own crockers, distances against persim and SciPy, and the other calls."""

from functools import partial

import numpy as np
import persim
from benchmarks.crockers import SCALES, make_delayed_clouds
from benchmarks.timing import measure_min_times, print_result
from scipy.spatial import KDTree
from scipy.spatial.distance import directed_hausdorff

import swarmlib as sw
from swarmlib import topology


def make_vicsek_clouds(noise):
    run = sw.models.Vicsek(noise, wrap_neighbours=False).simulate(300, 2000, 10, seed=0)
    return topology.position_heading(run)


def benchmark_stacks():
    published_grids = (np.linspace(0, 0.35, 50), np.arange(18) / 100)
    cases = {
        f"Vicsek at noise {noise}": (make_vicsek_clouds(noise), *published_grids)
        for noise in (0.01, 0.3, 2)
    }
    cases["delayed D'Orsogna"] = (make_delayed_clouds(every=100), SCALES, np.linspace(0, 0.17, 18))
    cases["500 uniform points"] = (np.random.default_rng(0).random((40, 500, 2)), *published_grids)
    for name, (clouds, scales, alphas) in cases.items():
        crocker_time, stack_time = measure_min_times(
            partial(topology.crocker, clouds, scales, n_jobs=1),
            partial(topology.crocker_stack, clouds, scales, alphas, n_jobs=1),
            rounds=9,
        )
        print_result(
            f"a stack of 18 α, {name}: {stack_time / crocker_time:.2f} crockers", stack_time
        )


def benchmark_distances():
    a, b = topology.vineyard(np.random.default_rng(0).random((2, 300, 2))).diagrams
    finite_diagram_pairs = [(a[0][:-1], b[0][:-1]), (a[1], b[1])]
    for name in ("bottleneck", "wasserstein"):
        for degree, diagram_pair in enumerate(finite_diagram_pairs):
            swarmlib_time, persim_time = measure_min_times(
                partial(getattr(topology, name), *diagram_pair),
                partial(getattr(persim, name), *diagram_pair),
            )
            label = f"{name} in degree {degree}, between clouds of 300"
            print_result(label, swarmlib_time, "persim", persim_time)


def benchmark_hausdorff():
    for point_count in (30, 300, 3000, 20_000):
        a, b = np.random.default_rng(0).random((2, point_count, 2))
        swarmlib_time, *scipy_times = measure_min_times(
            partial(topology.hausdorff, a, b),
            partial(directed_hausdorff, a, b),
            partial(directed_hausdorff, b, a),
        )
        label = f"hausdorff between clouds of {point_count:,}"
        print_result(label, swarmlib_time, "SciPy", sum(scipy_times))


def benchmark_nearest_neighbours():
    for shape in [(30, 1000, 2), (30, 1000, 3), (1, 30_000, 2), (1, 30_000, 3)]:
        run = sw.Trajectory(np.random.default_rng(0).random(shape))
        swarmlib_time, scipy_time = measure_min_times(
            partial(sw.order.nearest_neighbour_distance, run),
            partial(query_nearest_neighbours, run.positions),
        )
        label = f"nearest neighbours, (frames, agents, dims) = {shape}"
        print_result(label, swarmlib_time, "KDTree", scipy_time)


def query_nearest_neighbours(positions):
    for points in positions:
        tree = KDTree(points, balanced_tree=False)
        tree.query(points[tree.indices], k=[2])


def list_other_calls(run):
    """Return the calls that no other benchmark times, by name."""
    first_cloud, last_cloud = run.positions[[0, -1]]
    vineyard = topology.vineyard(run, max_scale=4, n_jobs=1)
    grid = np.linspace(0, 4, 50)
    return {
        "positions": partial(topology.positions, run),
        "position_velocity": partial(topology.position_velocity, run),
        "position_heading": partial(topology.position_heading, run, length=10),
        "delayed": partial(topology.delayed, run),
        "vineyard": partial(topology.vineyard, run, max_scale=4, n_jobs=1),
        "Vineyard.to_dataframe": vineyard.to_dataframe,
        "Vineyard.distances": partial(vineyard[1:].distances, vineyard[:-1]),
        "rank_invariant": partial(topology.rank_invariant, vineyard.diagrams[0][1], grid, grid),
        "find_cycles": partial(topology.find_cycles, first_cloud, max_scale=4),
        "track_cycles": partial(topology.track_cycles, run, max_scale=4),
        "gromov_hausdorff_bound": partial(topology.gromov_hausdorff_bound, first_cloud, last_cloud),
    }


def benchmark_other_calls():
    rng = np.random.default_rng(0)
    for frame_count, agent_count in [(20, 100), (200, 100), (20, 1000)]:
        start_positions = rng.random((agent_count, 2)) * agent_count**0.5
        steps = rng.normal(0, 0.05, (frame_count, agent_count, 2))
        run = sw.Trajectory(start_positions + steps.cumsum(axis=0), time_unit="s")
        for name, call in list_other_calls(run).items():
            (seconds,) = measure_min_times(call, rounds=2)
            print_result(f"{name}, {frame_count} frames of {agent_count:,}", seconds)


def main():
    benchmark_stacks()
    benchmark_distances()
    benchmark_hausdorff()
    benchmark_nearest_neighbours()
    benchmark_other_calls()

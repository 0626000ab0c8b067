"""Groups with lasting labels, against SciPy's k-d tree and connected_components, in CPU time."""

from functools import partial

import numpy as np
from benchmarks.timing import measure_cpu_times, print_result
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

import swarmlib as sw

SIGHTING_COUNT = 60_000  # in all frames together, so that every case takes a similar time

#: At unit density, groups are small at the first radius, and one has most agents at the second.
RADII = 0.8, 2.0


def label_with_scipy(positions, radius, box):
    """Label all frames with one call of connected_components, which is faster than one for each."""
    frame_count, agent_count, _ = positions.shape
    pairs = [
        KDTree(points, boxsize=box, balanced_tree=False).query_pairs(radius, output_type="ndarray")
        + frame * agent_count
        for frame, points in enumerate(positions)
    ]
    rows, columns = np.concatenate(pairs).T
    graph = coo_array((np.ones(len(rows)), (rows, columns)), (frame_count * agent_count,) * 2)
    return connected_components(graph, directed=False)[1].reshape(frame_count, agent_count)


def label_with_swarmlib(positions, radius, box):
    return sw.measure.find_groups(sw.Trajectory(positions, box=box), radius).labels


def main():
    rng = np.random.default_rng(1)
    for agent_count in 30, 300, 10_000:
        frame_count = SIGHTING_COUNT // agent_count
        side = np.sqrt(agent_count)
        steps = rng.normal(0, 0.1, (frame_count, agent_count, 2))
        positions = (rng.uniform(0, side, (agent_count, 2)) + steps.cumsum(axis=0)) % side
        for box in None, side:
            for radius in RADII:
                functions = [
                    partial(function, positions, radius, box)
                    for function in (label_with_swarmlib, label_with_scipy)
                ]
                times, outputs = measure_cpu_times(*functions)
                labels, expected = (output[-1] for output in outputs)
                assert len(set(zip(labels, expected))) == len(set(labels)) == len(set(expected))
                seconds, scipy_seconds = np.divide(times, frame_count)
                boundary = "periodic" if box else "open"
                label = f"a frame of {agent_count:,} agents, {boundary}, radius {radius}"
                print_result(label, seconds, "SciPy", scipy_seconds)

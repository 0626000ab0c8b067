"""Call each kernel once, in each dimension, and each live widget, to fill their caches."""

import tempfile
from pathlib import Path

import numpy as np

import swarmlib as sw
from swarmlib.trajectory import pack_tracks


def compile_model_and_summary_kernels(dims):
    for model in (sw.models.Vicsek(dims=dims), sw.models.DOrsogna(dims=dims)):
        run = model.simulate(10, duration=2, record_every=1, seed=0)
        sw.order.summary(run)
        sw.order.summary(run[::2])
        sw.topology.crocker(run, [0, 1])
        sw.topology.persistence(run.positions[0], max_degree=2)
    sw.learn.look(sw.models.FishSchool(dims=dims).simulate(10, duration=9, seed=0))
    sw.models.ContinuousSchool(dims=dims).simulate(10, duration=1, seed=0)


def compile_large_cloud_and_distance_kernels():
    clouds = np.random.default_rng(0).random((2, 5000, 2))
    sw.topology.crocker(clouds, [0.03])
    sw.topology.crocker(np.dstack([clouds, clouds[::-1]]), [0.1])  # in 4D
    sw.topology.hausdorff(*clouds)
    sw.topology.hausdorff(*clouds[:, :300])
    sw.topology.gromov_hausdorff_bound(*clouds)
    for compute_distance in (sw.topology.erosion, sw.topology.wasserstein):
        compute_distance([(0, 1)], [(0, 2)])


def compile_aphid_kernels():
    model = sw.models.Aphids()
    sw.learn.compare(model.simulate(10, duration=9, seed=0), {"aphids": model}, 20)


def compile_dace_kernels(dims, reference_frame):
    run = sw.models.ManyBody(three=1, dims=dims).simulate(10, seed=0)
    basis = sw.dace.Basis((2, 2), frame=reference_frame)
    model = sw.dace.fit(basis, *sw.dace.trajectory_data(run))
    model.simulate(10, duration=0.1, seed=0)
    sw.dace.fit_tracks(basis, run)
    sw.plot.explore_model(model, n_agents=10)


def compile_wall_and_fidelity_kernels():
    arena = sw.dace.Circle((0, 0), 5)
    run = sw.models.ManyBody().placed(arena, sw.dace.RandomForce(2)).simulate(8, 20, seed=0)
    sw.learn.assess_fidelity(sw.dace.learn_rule(run, arena, effort=0.05), run, starts=2)


def compile_track_kernels():
    run = sw.models.ManyBody().simulate(10, seed=0)
    rows = run.sightings
    # Each track lasts 10 frames, so the storage is sparse.
    track_indices = rows.frame_indices // 10 * run.n_agents + rows.agent_indices
    fragments = sw.Trajectory.from_sightings(
        rows.frame_indices, track_indices, rows.positions, dt=run.dt
    )
    sw.tracks.quality(fragments)
    sw.order.summary(fragments)
    pack_tracks(fragments)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "tracks.csv")
        for traj in (run, fragments):
            sw.tracks.to_frame(traj)[["time", "agent", "x", "y"]].to_csv(path, index=False)
            sw.load(path)


def compile_measure_kernels(dims):
    measure = sw.measure
    for agent_count in (10, 30):  # pairs are found by brute force, and with a cell list
        run = sw.models.Vicsek(box=4, dims=dims).simulate(agent_count, duration=20, seed=0)
        for traj in (run, run.replace(box=None)):
            measure.compute_msd(traj)
            measure.compute_pair_distribution(traj)
            measure.compute_density_map(traj)
            measure.compute_force_map(traj)
            measure.compute_voronoi_neighbours(traj)
            measure.compute_group_shape(traj)
            measure.compute_velocity_correlation(traj)
            measure.compute_directional_delay(traj)
            measure.find_groups(traj, radius=0.7).smooth()


def compile_arena_and_loop_kernels():
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    ring = sw.Trajectory([np.column_stack([np.cos(angles), np.sin(angles)])] * 2)
    sw.measure.compute_voronoi_neighbours(ring, arena=sw.dace.Circle((0, 0), 2))
    sw.topology.track_cycles(ring)
    sw.plot.player(ring, sw.topology.crocker(ring, [0, 1]))


def compile_live_widgets():
    models = sw.models
    for model_class in (models.Vicsek, models.DOrsogna, models.FishSchool, models.ManyBody):
        for dims in (2, 3):
            sw.plot.explore_model(model_class(dims=dims), n_agents=10)
    sw.plot.explore_model(models.Aphids(), n_agents=10)
    square = [(0, 0), (1, 0), (1, 1), (0, 1)]
    sw.plot.explore_persistence(square)
    sw.plot.explore_stability(square)


compile_model_and_summary_kernels(dims=2)
compile_model_and_summary_kernels(dims=3)
compile_large_cloud_and_distance_kernels()
compile_aphid_kernels()
compile_dace_kernels(dims=2, reference_frame=None)
compile_dace_kernels(dims=3, reference_frame="heading")
compile_wall_and_fidelity_kernels()
compile_track_kernels()
compile_measure_kernels(dims=2)
compile_measure_kernels(dims=3)
compile_arena_and_loop_kernels()
compile_live_widgets()

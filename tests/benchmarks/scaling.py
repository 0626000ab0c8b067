"""Each public function on a small and a typical swarm, and with ten times the frames or agents."""

import io
import tempfile
from functools import cached_property, partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from benchmarks.timing import format_duration, measure_min_times

import swarmlib as sw
from swarmlib import dace, learn, measure, models, order, plot, topology, tracks

#: The agent count and the step count of each column.
SIZES = {"10 × 50": (10, 50), "100 × 500": (100, 500), "frames": (100, 5000), "agents": (1000, 500)}
SCALES = np.linspace(0, 5, 50)
BASIS = dace.Basis((4, 4), maxl=0, maxm=1)


class BenchmarkData:
    """Noisy tracks with gaps, at a fixed density, and the derived inputs of the timed functions."""

    def __init__(self, agent_count, step_count, output_directory):
        self.agent_count = agent_count
        self.step_count = step_count
        self.path = Path(output_directory, "swarm.npz")
        self.arena = dace.Circle((0, 0), 2 * np.sqrt(agent_count))
        self.rule = models.ManyBody().placed(self.arena, dace.RandomForce(2))
        self.school = models.FishSchool(tank=1000 * np.cbrt(agent_count / 100))
        self.aphids = models.Aphids(radius=0.02 * np.sqrt(agent_count))
        rng = np.random.default_rng(1)
        true_positions = self.simulate(self.rule, 0.05).positions
        positions = true_positions + rng.normal(0, 0.002, true_positions.shape)
        self.first_positions, self.last_positions = positions[[0, -1]]
        positions[rng.random(positions.shape[:2]) < 0.02] = np.nan
        self.run = sw.Trajectory(positions, dt=0.05)
        self.run.save(self.path)

    def simulate(self, model, record_every):
        return model.simulate(
            self.agent_count, record_every * self.step_count, record_every, seed=1
        )

    @cached_property
    def diagrams(self):
        clouds = (self.first_positions, self.last_positions)
        return [topology.persistence(points)[1] for points in clouds]

    @cached_property
    def crocker(self):
        return topology.crocker(self.run, SCALES)

    @cached_property
    def quality_report(self):
        return tracks.quality(self.run)

    @cached_property
    def table(self):
        return tracks.to_frame(self.run)

    @cached_property
    def samples(self):
        return dace.trajectory_data(self.run)

    @cached_property
    def model(self):
        return dace.fit_tracks(BASIS, self.run, arena=self.arena)

    @cached_property
    def groups(self):
        return measure.find_groups(self.run, radius=1)

    @cached_property
    def labelled_schools(self):
        school_models = [self.school, models.FishSchool.sick(0.5, tank=self.school.tank)] * 2
        schools = [self.simulate(model, 0.3) for model in school_models]
        return schools, [model.is_sick(self.agent_count) for model in school_models]

    @cached_property
    def detector(self):
        return learn.Detector().fit(*self.labelled_schools)

    @cached_property
    def aphid_run(self):
        return self.aphids.simulate(self.agent_count, 5 * self.step_count, seed=1)


def render_figure(plot_function, *arguments):
    plot_function(*arguments)
    plt.savefig(io.BytesIO())
    plt.close("all")


def build_trajectory_jobs(*functions, **options):
    """Return a job for each function whose only positional argument is the trajectory."""
    return {
        function.__name__: lambda data, function=function: function(data.run, **options)
        for function in functions
    }


def compare_with_rule(data):
    return learn.compare(data.run[: data.step_count // 5], {"rule": data.rule}, runs=20, n_jobs=1)


def save_and_load(result, data):
    path = data.path.with_name("result.npz")
    result.save(path)
    type(result).load(path)


JOBS = {
    "Vicsek": lambda data: data.simulate(models.Vicsek(box=np.sqrt(data.agent_count)), 1),
    "DOrsogna": lambda data: data.simulate(models.DOrsogna(), 0.05),
    "FishSchool": lambda data: data.simulate(data.school, 0.3),
    "ContinuousSchool": lambda data: data.simulate(models.ContinuousSchool(), 0.01),
    "Aphids": lambda data: data.simulate(data.aphids, 0.5),
    "ManyBody": lambda data: data.simulate(data.rule, 0.05),
    "Boids": lambda data: data.simulate(models.Boids().placed(data.arena), 0.05),
    "save": lambda data: data.run.save(data.path),
    "load": lambda data: sw.load(data.path),
    "load a table": lambda data: sw.load(data.table),
    **build_trajectory_jobs(tracks.quality, tracks.fill_gaps, tracks.smooth, tracks.differentiate),
    **build_trajectory_jobs(tracks.to_frame, order.summary, order.alignment, order.share_moving),
    **build_trajectory_jobs(order.count_agents, order.neighbour_distances),
    **build_trajectory_jobs(
        measure.compute_speed_distribution,
        measure.compute_turning_distribution,
        measure.compute_wall_distance_distribution,
        measure.compute_msd,
        measure.compute_velocity_autocorrelation,
        measure.find_bursts,
        measure.compute_pair_distribution,
        measure.compute_density_map,
        measure.compute_force_map,
        measure.compute_voronoi_neighbours,
        measure.compute_group_shape,
        measure.classify_states,
        measure.compute_velocity_correlation,
        measure.compute_number_fluctuations,
        measure.find_groups,
    ),
    "velocity correlation, r < 5": lambda data: measure.compute_velocity_correlation(
        data.run, SCALES
    ),
    # Their results have a cell for every pair of tracks, so the number of tracks is capped.
    **build_trajectory_jobs(
        measure.compute_directional_delay, measure.compute_leader_network, max_tracks=100
    ),
    "smoothed groups' events": lambda data: data.groups.smooth().events,
    "compute_flows": lambda data: data.groups.compute_flows(),
    "drop, cut, rescale": lambda data: tracks.rescale(tracks.cut(tracks.drop(data.run, 0), 1), 2),
    "persistence": lambda data: topology.persistence(data.last_positions),
    "crocker": lambda data: topology.crocker(data.run, SCALES),
    "crocker, delayed": lambda data: topology.crocker(topology.delayed(data.run), SCALES),
    "crocker_stack": lambda data: topology.crocker_stack(data.run, SCALES, SCALES[:10]),
    "vineyard": lambda data: topology.vineyard(data.run, max_scale=5),
    "bottleneck": lambda data: topology.bottleneck(*data.diagrams),
    "wasserstein": lambda data: topology.wasserstein(*data.diagrams),
    "erosion": lambda data: topology.erosion(*data.diagrams),
    "hausdorff": lambda data: topology.hausdorff(data.first_positions, data.last_positions),
    "CrockerFeatures": lambda data: learn.CrockerFeatures(SCALES).fit_transform([data.run]),
    **{
        transformer.__name__: lambda data, transformer=transformer: transformer(
            every=10
        ).fit_transform([data.run])
        for transformer in (
            learn.OrderFeatures,
            learn.PersistenceImageFeatures,
            learn.PersistenceLandscapeFeatures,
        )
    },
    "compare, a fifth of the frames": compare_with_rule,
    "assess_fidelity, one rollout": lambda data: learn.assess_fidelity(
        data.rule, data.run, duration=0.05 * data.step_count, starts=1, n_jobs=1
    ),
    "fit_aphids": lambda data: learn.fit_aphids(data.aphid_run, resamples=20),
    **build_trajectory_jobs(learn.look, dace.trajectory_data),
    "Detector.fit, four schools": lambda data: learn.Detector().fit(*data.labelled_schools),
    "Detector.which": lambda data: data.detector.which(data.labelled_schools[0][1]),
    "save and load a Detector": lambda data: save_and_load(data.detector, data),
    "save and load a Crocker": lambda data: save_and_load(data.crocker, data),
    "save and load a Model": lambda data: save_and_load(data.model, data),
    "fit": lambda data: dace.fit(BASIS, *data.samples),
    "predict": lambda data: data.model.predict(data.samples[0]),
    "fit_tracks": lambda data: dace.fit_tracks(BASIS, data.run, arena=data.arena),
    "score_tracks": lambda data: dace.score_tracks(data.model, data.run),
    "compare_forecasts": lambda data: learn.compare_forecasts(data.model, data.rule, data.run),
    "resample": lambda data: dace.resample(data.model, data.run),
    "social_test, one shift": lambda data: dace.social_test(data.model, data.run, 1),
    "rollout": lambda data: data.simulate(data.model, 0.05),
    "player": lambda data: plot.player(data.run, data.crocker).to_html(),
    "plot.crocker": lambda data: render_figure(plot.crocker, data.crocker),
    "plot.snapshot": lambda data: render_figure(plot.snapshot, data.run),
    "plot.quality": lambda data: render_figure(plot.quality, data.quality_report),
    "plot.rule_curves": lambda data: render_figure(plot.rule_curves, data.model),
}


def main():
    plt.switch_backend("agg")
    print(" " * 36, *(f"{column_name:>10}" for column_name in SIZES))
    with tempfile.TemporaryDirectory() as root_directory:
        datasets = [
            BenchmarkData(agent_count, step_count, tempfile.mkdtemp(dir=root_directory))
            for agent_count, step_count in SIZES.values()
        ]
        for job_name, job in JOBS.items():
            timings = [measure_min_times(partial(job, data), rounds=2)[0] for data in datasets]
            cells = [format_duration(seconds) for seconds in timings[:2]]
            cells += [f"{seconds / timings[1]:.0f}×" for seconds in timings[2:]]
            print(f"  {job_name:<34}", *(f"{cell:>10}" for cell in cells), flush=True)

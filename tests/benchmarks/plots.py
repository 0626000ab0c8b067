"""Each figure and player, rendered from a result that is already computed, at three sizes."""

import io
import tempfile
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from benchmarks.timing import format_duration, measure_min_times, print_result

from swarmlib import dace, learn, measure, models, order, plot, studies, topology, tracks
from swarmlib._report._analysis import compute_analysis
from swarmlib._report._page import encode_page

#: The agent count and the frame count of each column.
SIZES = {"30 × 500": (30, 500), "frames": (30, 5000), "agents": (300, 500)}

#: The functions of `measure` that need only a trajectory.
MEASURE_FUNCTIONS = [
    getattr(measure, name)
    for name in measure.__all__
    if name not in ("Groups", "compare_treatments")
]


def render_figure(plot_function, *arguments):
    plot_function(*arguments)
    plt.savefig(io.BytesIO())
    plt.close("all")


def render_page(plot_function, *arguments, **options):
    plot_function(*arguments, **options).to_html()


def iterate_jobs(traj, scales, directory):
    """Yield the name of each call, and a function that makes it."""
    crocker = topology.crocker(traj, scales)
    stack = topology.crocker_stack(traj, scales, scales[:10])
    loops = topology.track_cycles(traj)
    points = traj[-1:].sightings.positions
    diagrams = topology.persistence(points)
    for plot_function, *arguments in [
        (plot.snapshot, traj),
        (plot.order_series, traj, order.summary(traj)),
        (plot.quality, tracks.quality(traj)),
        (plot.crocker, crocker),
        (plot.barcode, diagrams),
        (plot.diagram, diagrams),
        (plot.vineyard, topology.vineyard(traj, max_scale=scales[-1])),
        (plot.cycle_tracks, loops),
    ]:
        yield plot_function.__name__, partial(render_figure, plot_function, *arguments)
    for measure_function in MEASURE_FUNCTIONS:
        yield (
            measure_function.__name__,
            partial(render_figure, plot.measure, measure_function(traj)),
        )
    render_player = partial(render_page, plot.player, traj)
    yield "player", render_player
    yield "player, crocker", partial(render_player, crocker)
    yield "player, groups", partial(render_player, groups=measure.find_groups(traj))
    yield "player, loops", partial(render_player, loops=loops)
    yield "stack_player", partial(render_page, plot.stack_player, stack)
    cloud = points[:100]
    yield "filtration", partial(render_page, plot.filtration, cloud, topology.persistence(cloud))
    yield "explore_persistence", partial(render_page, plot.explore_persistence, cloud)
    yield "explore_stability", partial(render_page, plot.explore_stability, cloud)
    yield "save_animation", partial(plot.save_animation, traj, directory / "swarm.gif", crocker)
    yield "a report's page", partial(encode_page, "", "", compute_analysis(traj, None), [])


def iterate_fixed_size_jobs():
    """Yield likewise the calls whose time does not depend on the size of a recording."""
    aphids = models.Aphids()
    run = aphids.simulate(10, duration=200, seed=0)
    rule = models.ManyBody(three=1)
    comparison = learn.compare(run[:30], {"aphids": aphids}, runs=20, n_jobs=1)
    for plot_function, *arguments in [
        (plot.responses, learn.fit_aphids(run, resamples=10)),
        (plot.distances, comparison),
        (plot.fidelity, learn.assess_fidelity(aphids, run, starts=2, n_jobs=1)),
        (plot.shares, studies.load_stored("wall_followers"), "arena", "wall term"),
        (plot.rule_curves, rule),
        (plot.rule_maps, rule),
        (plot.body_orders, rule, dace.trajectory_data(rule.simulate(30, seed=0))[0]),
    ]:
        yield plot_function.__name__, partial(render_figure, plot_function, *arguments)
    yield "explore_model", partial(render_page, plot.explore_model, models.DOrsogna())


def simulate_flock(agent_count, frame_count):
    """Return a flock of one agent per unit area, without its periodic box."""
    model = models.Vicsek(noise=2, speed=0.1, box=np.sqrt(agent_count))
    return model.simulate(agent_count, frame_count - 1, seed=0).replace(box=None)


def main():
    plt.switch_backend("agg")
    scales = np.linspace(0, 3, 50)
    print(" " * 38, *(f"{column_name:>10}" for column_name in SIZES))
    with tempfile.TemporaryDirectory() as directory:
        flocks = [simulate_flock(*size) for size in SIZES.values()]
        columns = [dict(iterate_jobs(flock, scales, Path(directory))) for flock in flocks]
        for name in columns[0]:
            timings = measure_min_times(*(jobs[name] for jobs in columns), rounds=2)
            print(f"  {name:<36}", *(f"{format_duration(t):>10}" for t in timings), flush=True)
    for name, job in iterate_fixed_size_jobs():
        print_result(name, *measure_min_times(job, rounds=2))

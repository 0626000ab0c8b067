"""The simulators against NumPy under SciPy's RK45, and against pyvicsek."""

from functools import partial

import numpy as np
import vicsek
from benchmarks.timing import measure_min_times, print_result
from reference_implementations.models import (
    compute_school_acceleration,
    integrate_dorsogna,
    step_aphids,
    step_fish,
)
from scipy.spatial.distance import pdist, squareform

import swarmlib as sw


def compute_acceleration_with_blas(model, positions, velocities):
    """Evaluate each pair once, then sum by a matrix product: our fastest NumPy version."""
    distances = pdist(positions)
    weights = squareform(model.pair_force(distances) / distances)
    squared_speeds = (velocities**2).sum(axis=1, keepdims=True)
    propulsion = (model.alpha - model.beta * squared_speeds) * velocities
    return propulsion + weights.sum(axis=1, keepdims=True) * positions - weights @ positions


def benchmark_dorsogna():
    model = sw.models.DOrsogna(C=0.5, ell=0.1)
    run = model.simulate(200, seed=0)
    run_scipy = partial(integrate_dorsogna, model, run.positions[0], run.velocities[0], run.times)
    [seconds] = measure_min_times(lambda: model.simulate(200, seed=0))
    baselines = {
        "vectorised NumPy + RK45": run_scipy,
        "pdist and BLAS + RK45": partial(run_scipy, compute_acceleration_with_blas),
        "the same at atol = 0.01": partial(run_scipy, compute_acceleration_with_blas, atol=1e-2),
    }
    label = "a mill of 200 agents to t = 100"
    for baseline_name, baseline_seconds in zip(
        baselines, measure_min_times(*baselines.values(), rounds=1)
    ):
        print_result(label, seconds, baseline_name, baseline_seconds)
        label = ""


def build_vicsek_model(agent_count, speed=0.03):
    """Return a model with the density of 300 agents in a box of side 25."""
    return sw.models.Vicsek(noise=0.5, box=25 * np.sqrt(agent_count / 300), speed=speed)


def build_pyvicsek_flock(model, agent_count):
    particles = vicsek.initialize_random_particles(
        n_particles=agent_count, box_length=model.box, speed=model.speed, n_dimensions=2, seed=0
    )
    return vicsek.Vicsek(
        particles=particles,
        length=model.box,
        interaction_range=1,
        speed=model.speed,
        noise_factor=model.noise / np.sqrt(6),  # gives the same variance of the turning angle
        seed=0,
    )


def run_next_pyvicsek_flock(flocks, step_count):
    flock = flocks.pop()
    for _ in range(step_count):
        flock.step()


def benchmark_vicsek():
    build_vicsek_model(10).simulate(10, 1)  # compiles the kernels
    round_count = 5
    for agent_count, step_count, speed in [
        (300, 2000, 0.03),
        (300, 2000, 0.5),
        (10_000, 200, 0.03),
        (10_000, 200, 0.5),
    ]:
        model = build_vicsek_model(agent_count, speed)
        # pyvicsek updates its state in place, so each round needs a new flock.
        flocks = [build_pyvicsek_flock(model, agent_count) for _ in range(round_count)]
        seconds, unrecorded_seconds, baseline_seconds = measure_min_times(
            partial(model.simulate, agent_count, step_count, seed=0),
            partial(model.simulate, agent_count, step_count, step_count, seed=0),
            partial(run_next_pyvicsek_flock, flocks, step_count),
            rounds=round_count,
        )
        label = f"a Vicsek step, {agent_count:,} agents at speed {speed}"
        baseline = "pyvicsek", baseline_seconds / step_count
        print_result(label, seconds / step_count, *baseline)
        print_result("  without recording", unrecorded_seconds / step_count, *baseline)
    for agent_count in (10**4, 10**5, 10**6):
        model = build_vicsek_model(agent_count)
        [seconds] = measure_min_times(
            partial(model.simulate, agent_count, 100, 100, seed=0), rounds=2
        )
        print_result(
            f"a Vicsek step, per agent, among {agent_count:,}", seconds / 100 / agent_count
        )


def simulate_fish_with_numpy(model, fish_count, step_count):
    rng = np.random.default_rng(0)
    traits = np.array(model._list_traits(fish_count)).T[..., None]
    frames = [(rng.normal(0, 100, (fish_count, 3)), rng.uniform(-0.5, 0.5, (fish_count, 3)))]
    for _ in range(step_count):
        frames.append(step_fish(*frames[-1], traits, model, rng))


def benchmark_fish_school():
    all_extensions = {"blind_angle": 1.5, "turning_rate": 1, "speed_time": 2}
    for description, options, fish_count, step_count in [
        ("a school", {}, 100, 2000),
        ("a school", {}, 20, 2000),
        ("a school", {}, 1000, 100),
        ("a released school", {"released": True}, 100, 2000),
        ("a school with every extension", all_extensions, 100, 2000),
    ]:
        model = sw.models.FishSchool(**options)
        seconds, baseline_seconds = measure_min_times(
            partial(model.simulate, fish_count, step_count * model.step, seed=0),
            partial(simulate_fish_with_numpy, model, fish_count, step_count),
            rounds=7,
        )
        label = f"{description}, {fish_count:,} fish for {step_count:,} steps"
        print_result(label, seconds, "vectorised NumPy", baseline_seconds)
    run = sw.models.FishSchool().simulate(100, seed=0)[600:]
    print_result(
        "learn.look, 100 fish for 1,400 steps", *measure_min_times(partial(sw.learn.look, run))
    )


def benchmark_aphids():
    model = sw.models.Aphids()
    rng = np.random.default_rng(0)

    def simulate_with_numpy():
        frames = [(rng.uniform(-0.1, 0.1, (20, 2)), np.zeros(20), np.zeros(20, bool))]
        for _ in range(5400):
            frames.append(step_aphids(*frames[-1], model, rng))

    seconds, baseline_seconds = measure_min_times(
        partial(model.simulate, 20, seed=0), simulate_with_numpy
    )
    print_result("20 aphids for 45 minutes", seconds, "vectorised NumPy", baseline_seconds)


def simulate_continuous_school_with_numpy(model, fish_count, step_count):
    rng = np.random.default_rng(0)
    step = 0.01
    noise_per_step = np.sqrt(step) * model.noise
    lattice_shape = (int(np.ceil(fish_count ** (1 / model.dims))),) * model.dims
    positions = model.distance * np.array(list(np.ndindex(lattice_shape)))[:fish_count]
    velocities = np.zeros_like(positions)
    for _ in range(step_count):
        velocities = velocities + step * compute_school_acceleration(positions, velocities, model)
        positions = positions + step * velocities + rng.normal(0, noise_per_step, positions.shape)


def benchmark_continuous_school():
    for description, options, fish_count, duration in [
        ("", {}, 50, 30),
        ("", {}, 15, 30),
        ("", {}, 300, 1),
        (" in 3D", {"dims": 3}, 120, 4),
        (" with p = 2.5", {"p": 2.5}, 50, 30),
    ]:
        model = sw.models.ContinuousSchool(**options)
        seconds, baseline_seconds = measure_min_times(
            partial(model.simulate, fish_count, duration, seed=0),
            partial(simulate_continuous_school_with_numpy, model, fish_count, 100 * duration),
        )
        label = f"a continuous school of {fish_count}{description}, to t = {duration}"
        print_result(label, seconds, "NumPy, Euler's method", baseline_seconds)


def build_fish_job(agent_count, step_count=100):
    """Return a run that starts at the density of 100 fish in the default tank."""
    model = sw.models.FishSchool(tank=1000 * np.cbrt(agent_count / 100))
    return partial(model.simulate, agent_count, step_count * model.step, seed=0)


def build_aphid_job(agent_count, step_count=100):
    model = sw.models.Aphids(radius=0.02 * np.sqrt(agent_count))
    return partial(model.simulate, agent_count, step_count * model.step, seed=0)


def build_look_job(agent_count, dims, frame_count=100):
    """Return a call of `look` on random walks at unit density."""
    rng = np.random.default_rng(0)
    start_positions = rng.uniform(0, agent_count ** (1 / dims), (agent_count, dims))
    steps = rng.normal(0, 0.03, (frame_count, agent_count, dims))
    return partial(sw.learn.look, sw.Trajectory(start_positions + steps.cumsum(axis=0)))


def benchmark_growth_at_fixed_density():
    agent_counts = (100, 1000, 10_000)
    for name, build_job in {
        "FishSchool, 100 steps": build_fish_job,
        "Aphids, 100 steps": build_aphid_job,
        "look, 100 frames in 2D": partial(build_look_job, dims=2),
        "look, 100 frames in 3D": partial(build_look_job, dims=3),
    }.items():
        timings = measure_min_times(*map(build_job, agent_counts), rounds=2)
        print_result(f"{name}, {agent_counts[0]} agents", timings[0])
        for agent_count, seconds, previous_seconds in zip(agent_counts[1:], timings[1:], timings):
            label = f"  {agent_count:,} agents, in {seconds / previous_seconds:.1f}× that time"
            print_result(label, seconds)


def benchmark_sparse_vicsek():
    for agent_count, side, dims, step_count in [
        (30, 10, 2, 5000),
        (30, 10, 3, 2000),
        (3000, 20, 3, 45),
    ]:
        model = sw.models.Vicsek(noise=0.5, box=side, dims=dims)
        [seconds] = measure_min_times(partial(model.simulate, agent_count, step_count, seed=0))
        label = f"a Vicsek step, {agent_count:,} agents in a {dims}D box of side {side}"
        print_result(label, seconds / step_count)


def build_small_calls(agent_count, step_count):
    """Return, by name, the public calls that no other benchmark times."""
    pair_rule = sw.models.ManyBody()
    mixed_rule = sw.models.ManyBody(three=2, four=4)
    custom_rule = sw.models.CustomRule(lambda env: env.u.sum(axis=0))
    quantiles = np.tile(np.linspace(-4, 4, 9), (2, 2, 1))
    empirical_force = sw.dace.EmpiricalForce([0, 2], quantiles, step=0.05)
    rules = {
        "ManyBody": pair_rule,
        "ManyBody, mixed": mixed_rule,
        "ManyBody.select_orders": pair_rule.select_orders([1, 2]),
        "Boids": sw.models.Boids(),
        "Zonal": sw.models.Zonal(),
        "CustomRule": custom_rule,
        "RandomForce": pair_rule.placed(drive=sw.dace.RandomForce((1, 0.5), 0.5)),
        "RandomPropulsion": pair_rule.placed(drive=sw.models.RandomPropulsion(1, bursts=True)),
        "EmpiricalForce": pair_rule.placed(drive=empirical_force),
    }
    calls = {
        name: partial(rule.simulate, agent_count, step_count * rule.step, seed=0)
        for name, rule in rules.items()
    }
    flock = sw.models.Vicsek(box=np.sqrt(agent_count), n_neighbours=7, informed_share=0.1)
    run = flock.simulate(agent_count, step_count, seed=0)
    values = np.linspace(0, 1, agent_count * step_count)
    sweep = partial(sw.sweep, lambda seed: {"draw": seed.random(agent_count)}, [{}], step_count)
    return calls | {
        "Vicsek, nearest neighbours": partial(flock.simulate, agent_count, step_count, seed=0),
        "compute_preferred_directions": partial(flock.compute_preferred_directions, values),
        "DOrsogna.pair_force": partial(sw.models.DOrsogna().pair_force, values),
        "Aphids.curves": partial(sw.models.Aphids().curves, values),
        "Aphids.depth": partial(sw.models.Aphids(radius=100).depth, run.positions),
        "compute_size": partial(empirical_force.compute_size, values),
        "grid.held": partial(sw.studies.grid.held, run),
        "sweep": partial(sweep, n_jobs=1),
        "sweep, to_dataframe": sweep(n_jobs=1).to_dataframe,
    }


def benchmark_small_calls():
    print("  30 agents for 20 steps; the factors are for ten times the agents, and the steps")
    call_sets = [build_small_calls(*size) for size in [(30, 20), (300, 20), (30, 200)]]
    for name in call_sets[0]:
        seconds, *larger = measure_min_times(*(calls[name] for calls in call_sets))
        print_result(f"{name}: {larger[0] / seconds:.1f}×, {larger[1] / seconds:.1f}×", seconds)


def main():
    benchmark_dorsogna()
    benchmark_vicsek()
    benchmark_sparse_vicsek()
    benchmark_fish_school()
    benchmark_aphids()
    benchmark_continuous_school()
    benchmark_growth_at_fixed_density()
    benchmark_small_calls()

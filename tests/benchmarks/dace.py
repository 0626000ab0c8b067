"""dACE against vectorised NumPy and direct LAPACK calls, on the mixed rule and a 4-body basis."""

import math
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks.timing import measure_min_times, print_result
from reference_implementations.dace import compute_signed_power, evaluate_legendre
from scipy import linalg, sparse
from threadpoolctl import threadpool_limits

import swarmlib as sw
from swarmlib import dace
from swarmlib.dace._basis import enumeration
from swarmlib.dace._basis.algebra import count_conjugate_pairs, expand_legendre_product
from swarmlib.dace._regression.summaries import QR_BLOCK_SIZE

BASIS_OPTIONS = {"maxdeg": (6, 12, 8, 6), "maxl": 0, "maxm": 1}
RULE = sw.models.ManyBody(three=2, four=4)

#: The NumPy design works on this many samples at once, which trades cache use against overhead.
NUMPY_CHUNK_SIZE = 150

LARGE_FIT_SCRIPT = f"""
import numpy as np, swarmlib as sw
rule = sw.models.ManyBody()  # the mixed rule is unstable with so many agents
runs = [rule.simulate(1000, duration=5, seed=seed) for seed in range(10)]
envs, accs = sw.dace.trajectory_data(runs)
accs += np.random.default_rng(0).normal(0, 0.1, accs.shape)
sw.dace.fit(sw.dace.Basis(**{BASIS_OPTIONS}), envs, accs, reflections=True)
# Linux's peak for this process alone. That of getrusage is inherited from the parent.
print(len(envs), int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1e6)
"""


def iterate_partitions(items):
    if not items:
        yield []
        return
    for partition in iterate_partitions(items[1:]):
        yield [items[:1], *partition]
        for k, block in enumerate(partition):
            yield [*partition[:k], items[:1] + block, *partition[k + 1 :]]


def assign_index(index_by_key, key):
    return index_by_key.setdefault(key, len(index_by_key))


def build_sparse_matrix(entries):
    weights, rows, columns = zip(*entries)
    return sparse.csr_array((weights, (rows, columns)))


def build_partition_map(tuple_indices):
    """Return the matrix from products of 3 blocks to tuples, those products, and the blocks."""
    block_indices = {(): 0}  # the empty block is 1, and pads a product to 3 blocks
    product_indices = {}
    entries = []
    for factors, row in tuple_indices.items():
        for partition in iterate_partitions(factors):
            weight = math.prod(
                (-1) ** (len(block) - 1) * math.factorial(len(block) - 1) for block in partition
            )
            padded_partition = [*partition, (), (), ()][:3]
            key = tuple(assign_index(block_indices, block) for block in padded_partition)
            entries.append((weight, row, assign_index(product_indices, key)))
    return build_sparse_matrix(entries), np.array(list(product_indices)), block_indices


def build_block_map(block_indices):
    """Return the matrix from pooled sums to blocks, and the (radial, angular) key of each sum."""
    pooled_indices = {}
    entries = []
    for block, row in list(block_indices.items())[1:]:
        n, _, m, l, _, mu, *_ = zip(*block)  # noqa: E741
        speed_terms = expand_legendre_product(l, "l", count_conjugate_pairs(mu))
        for radial_degree, radial_weight in expand_legendre_product(n):
            for speed_degree, speed_weight in speed_terms:
                key = (len(block), radial_degree), (speed_degree, sum(m), sum(mu))
                entries.append(
                    (radial_weight * speed_weight, row, assign_index(pooled_indices, key))
                )
    return build_sparse_matrix(entries), list(pooled_indices)


def build_numpy_evaluator(basis):
    """Return a vectorised design function: pooled sums, then sparse maps to blocks and tuples."""
    centre_indices = {}
    tuple_indices = {}
    column_centres = np.array(
        [assign_index(centre_indices, centre) for centre, _ in basis.functions]
    )
    column_tuples = np.array(
        [assign_index(tuple_indices, factors) for _, factors in basis.functions]
    )
    partition_map, product_blocks, block_indices = build_partition_map(tuple_indices)
    block_map, pooled_keys = build_block_map(block_indices)
    radial_indices = {}
    angular_indices = {}
    pooled_radial = np.array([assign_index(radial_indices, key) for key, _ in pooled_keys])
    pooled_angular = np.array([assign_index(angular_indices, key) for _, key in pooled_keys])

    def compute_pooled_sums(envs):
        sample_indices, offsets, relative_velocities = envs.pairs()
        offsets = offsets @ [1, 1j]
        relative_velocities = relative_velocities @ [1, 1j] / basis.vscale
        distances = abs(offsets)
        radial_span = np.expm1(-basis.cutoff / basis.rscale)
        radial_variable = 1 - 2 * np.expm1(-distances / basis.rscale) / radial_span
        envelope = (1 - distances**2 / basis.cutoff**2) ** 2
        radial_values = np.array(
            [
                envelope**factor_count * evaluate_legendre(degree, radial_variable)
                for factor_count, degree in radial_indices
            ]
        )
        angular_values = np.array(
            [
                evaluate_legendre(degree, 2 * abs(relative_velocities) ** 2 - 1)
                * compute_signed_power(offsets / distances, m)
                * compute_signed_power(relative_velocities, mu)
                for degree, m, mu in angular_indices
            ]
        )
        pair_count = len(offsets)
        pooling_matrix = sparse.csr_array(
            (np.ones(pair_count), (sample_indices, range(pair_count))), (len(envs), pair_count)
        )
        pair_values = radial_values.T[:, pooled_radial] * angular_values.T[:, pooled_angular]
        return (pooling_matrix @ pair_values).T

    def evaluate_chunk(envs):
        block_sums = block_map @ compute_pooled_sums(envs)
        block_sums[0] = 1
        i, j, k = product_blocks.T
        tuple_sums = partition_map @ (block_sums[i] * block_sums[j] * block_sums[k])
        velocities = envs.velocities @ [1, 1j] / basis.vscale
        centre_values = np.array(
            [
                evaluate_legendre(centre.p, 2 * abs(velocities) ** 2 - 1)
                * compute_signed_power(velocities, centre.m)
                for centre in centre_indices
            ]
        )
        return (centre_values[column_centres] * tuple_sums[column_tuples]).T

    def evaluate_design(envs):
        starts = range(0, len(envs), NUMPY_CHUNK_SIZE)
        return np.vstack(
            [evaluate_chunk(envs[start : start + NUMPY_CHUNK_SIZE]) for start in starts]
        )

    return evaluate_design


def factorise_with_lapack(chunks):
    """Run a streamed QR of a precomputed matrix, and the SVD of its factor."""
    factor = np.zeros((chunks[0].shape[1],) * 2, order="F")
    for chunk in chunks:
        factor = linalg.lapack.dtpqrt(0, QR_BLOCK_SIZE, factor, chunk, overwrite_a=True)[0]
    linalg.svd(factor)


def simulate_dataset(run_count):
    runs = [RULE.simulate(30, seed=seed) for seed in range(run_count)]
    return dace.trajectory_data(runs, times=range(0, 60, 2))


def measure_evaluation(basis, model):
    envs, _ = simulate_dataset(4)
    evaluate_with_numpy = build_numpy_evaluator(basis)
    assert np.allclose(evaluate_with_numpy(envs[:99]), basis.evaluate(envs[:99]))
    times = measure_min_times(
        partial(basis.evaluate, envs, n_jobs=1),
        partial(evaluate_with_numpy, envs),
        partial(model.predict, envs, n_jobs=1),
        rounds=7,
    )
    design_time, numpy_time, prediction_time = np.divide(times, len(envs))
    print_result("a row of the design, 2,133 columns", design_time, "vectorised NumPy", numpy_time)
    print_result("a prediction", prediction_time, "a row of the design", design_time)


def measure_rollouts(basis, model):
    for agent_count, step_count in [(30, 60), (300, 20), (1000, 10)]:
        start = RULE.simulate(agent_count, 0, seed=0)
        run_rollout = partial(model.simulate, duration=step_count * RULE.step, start=start)
        envs, _ = dace.trajectory_data(run_rollout())
        times = measure_min_times(run_rollout, partial(basis.evaluate, envs, n_jobs=1), rounds=9)
        rollout_time, design_time = np.divide(times, len(envs))
        label = f"a rollout of {agent_count:,}, per agent and step"
        print_result(label, rollout_time, "a row of the design", design_time)


def measure_neighbour_search():
    for agent_count in (10**3, 10**4, 10**5, 10**6):
        start = RULE.simulate(agent_count, 0, seed=0)
        [search_time] = measure_min_times(
            partial(dace.environments, start.positions[0], start.velocities[0])
        )
        print_result(f"an environment among {agent_count:,} agents", search_time / agent_count)


def measure_fits(basis):
    """Time fits to two data sets, and return the model of the larger."""
    for run_count in (8, 32):
        envs, accs = simulate_dataset(run_count)
        rows = np.c_[basis.evaluate(envs), accs @ [1, 1j]]
        chunks = [
            np.asfortranarray(np.r_[chunk.real, chunk.imag])
            for chunk in np.array_split(rows, run_count // 4)
        ]
        del rows  # about 1 GB
        fit_model = partial(dace.fit, basis, envs, accs, reflections=True)
        with threadpool_limits(2):
            auto_time, qr_time, lapack_time = measure_min_times(
                fit_model,
                partial(fit_model, method="qr"),
                partial(factorise_with_lapack, chunks),
                rounds=2,
            )
        label = f"an evidence fit to {len(envs):,} samples, two threads"
        print_result(label, auto_time, "tpqrt + SVD", lapack_time)
        print_result("the same by QR", qr_time, "tpqrt + SVD", lapack_time)
    return fit_model()


def measure_compilation(basis):
    envs = simulate_dataset(1)[0][:1]
    basis.evaluate(envs)  # loads the kernel
    [build_time] = measure_min_times(lambda: dace.Basis((6, 12, 8)).evaluate(envs), rounds=1)
    print_result(f"building and compiling {len(dace.Basis((6, 12, 8))):,} columns", build_time)


def measure_small_calls():
    envs = simulate_dataset(1)[0][:1]
    for maxdeg in (4, 4), (4, 8), (2, 8, 6):
        basis = dace.Basis(maxdeg)
        model = dace.Model(basis, np.random.default_rng(0).normal(size=len(basis)))
        times = measure_min_times(
            partial(basis.evaluate, envs),
            partial(model.predict, envs),
            partial(build_uncached_basis, maxdeg),
            rounds=200,
        )
        labels = "evaluating one environment", "predicting one environment", "building a basis"
        for label, seconds in zip(labels, times):
            print_result(f"{label}, {len(basis):,} columns", seconds)


def build_uncached_basis(maxdeg):
    enumeration.list_functions_by_part.cache_clear()
    enumeration._list_unfiltered_functions.cache_clear()
    enumeration._list_values.cache_clear()
    return dace.Basis(maxdeg)


def measure_exact_fits():
    """Time default fits to the pair rule, which these bases fit almost exactly."""
    for basis in dace.Basis(**BASIS_OPTIONS), dace.Basis(frame="heading"):
        runs = [sw.models.ManyBody(dims=basis.dims).simulate(30, seed=seed) for seed in range(8)]
        envs, accs = dace.trajectory_data(runs, times=range(0, 60, 2))
        fit_model = partial(dace.fit, basis, envs, accs)
        with threadpool_limits(1):
            auto_time, qr_time = measure_min_times(
                fit_model, partial(fit_model, method="qr"), rounds=1
            )
        label = f"a nearly exact fit in {basis.dims}D, {len(basis):,} columns"
        print_result(label, auto_time, "the same by QR", qr_time)


def build_regression_calls(run, output_directory):
    """Return the public calls of bases and statistics on `run`, by name."""
    lagged_data = dace.trajectory_data(run, lagged=True)
    envs, accs, lagged_envs, lagged_accs = lagged_data
    template = dace.Basis((4, 4))
    basis = dace.resolve_scales(template, envs)
    smaller_basis = dace.resolve_scales(dace.Basis((4, 2)), envs)
    datasets = [(envs[offset::2], accs[offset::2]) for offset in range(2)]
    groups = [dace.statistics(basis, *dataset) for dataset in datasets]
    ar1 = dace.fit_ar1(basis, *lagged_data)
    wall_basis = basis.with_wall(dace.Circle((0, 0), 1000))
    landmark_basis = basis.with_landmarks(envs.positions[:3], reach=basis.cutoff)
    path = output_directory / "statistics.npz"
    return {
        "trajectory_data": partial(dace.trajectory_data, run),
        "trajectory_data, two lags": partial(dace.trajectory_data, run, history=2),
        "resolve_scales on a trajectory": partial(dace.resolve_scales, template, run),
        "resolve_scales on environments": partial(dace.resolve_scales, template, envs),
        "evaluate": partial(basis.evaluate, envs),
        "evaluate with a wall": partial(wall_basis.evaluate, envs),
        "evaluate with landmarks": partial(landmark_basis.evaluate, envs),
        "smoothness": basis.smoothness,
        "statistics": partial(dace.statistics, basis, envs, accs),
        "Statistics + Statistics": partial(sum, groups),
        "Statistics.subset": partial(groups[0].subset, smaller_basis),
        "Statistics.error": partial(groups[0].error, ar1.model),
        "Statistics.save": partial(groups[0].save, path),
        "Statistics.load": partial(dace.Statistics.load, path),
        "fit to data": partial(dace.fit, basis, envs, accs),
        "fit to statistics": partial(dace.fit, groups[0]),
        "fit_path": partial(dace.fit_path, groups[0]),
        "select_lambda": partial(dace.select_lambda, *groups),
        "select_basis": partial(dace.select_basis, [smaller_basis, basis], *datasets),
        "cross_validate": partial(dace.cross_validate, groups),
        "shared_lambda": partial(dace.shared_lambda, groups),
        "fit_ar1": partial(dace.fit_ar1, basis, *lagged_data),
        "AR1.predict": partial(ar1.predict, envs, lagged_envs, lagged_accs),
    }


def measure_regression_calls():
    for agent_count, duration in (30, 3), (30, 30), (300, 3):
        drive = dace.RandomForce(1, persistence=0.5)
        box = 2 * math.sqrt(agent_count)
        run = sw.models.ManyBody().simulate(agent_count, duration, seed=0, drive=drive, box=box)
        with tempfile.TemporaryDirectory() as output_directory:
            calls = build_regression_calls(run, Path(output_directory))
            times = measure_min_times(*calls.values(), rounds=3)
        for name, seconds in zip(calls, times):
            print_result(f"{name}, {agent_count} agents, {run.n_frames} frames", seconds)


def measure_track_fit():
    run = sw.models.ManyBody().simulate(50, 100, seed=0, drive=dace.RandomForce(1), box=14)
    positions = np.random.default_rng(0).normal(run.positions, 0.002) % 14
    recording = sw.Trajectory(positions, dt=run.dt, box=14)
    options = {"maxl": 0, "maxm": 1, "inputmap": "tanh", "normaliser": (1, 1)}
    basis = dace.Basis((6, 6), cutoff=7, vscale=2, history=dace.History((1, 2)), **options)
    with threadpool_limits(1):
        [seconds] = measure_min_times(partial(dace.fit_tracks, basis, recording), rounds=2)
    print_result("fit_tracks, two lags, 40 neighbours, 100,000 samples", seconds)


def measure_large_fit():
    output_fields = []

    def run_script():
        output = subprocess.check_output([sys.executable, "-c", LARGE_FIT_SCRIPT], text=True)
        output_fields.extend(output.split())

    [total_time] = measure_min_times(run_script, rounds=1)
    sample_count, peak_gigabytes = output_fields
    label = (
        f"simulating and fitting {int(sample_count):,} samples, in {float(peak_gigabytes):.2f} GB"
    )
    print_result(label, total_time)


def main():
    basis = dace.Basis(**BASIS_OPTIONS)
    measure_compilation(basis)
    measure_small_calls()
    measure_regression_calls()
    measure_exact_fits()
    measure_track_fit()
    model = measure_fits(basis)
    measure_evaluation(basis, model)
    measure_rollouts(basis, model)
    measure_neighbour_search()
    measure_large_fit()

"""`fit_tracks` against StochasticForceInference (SFI), and its time on real and simulated tracks.

Times are CPU times.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from benchmarks import sfi_peer
from benchmarks.sfi_peer import Setting
from benchmarks.timing import measure_cpu_times, print_result

import swarmlib as sw
from swarmlib import dace
from swarmlib.studies.tracking import BASIS, PAIR_RULE, add_tracking_errors, simulate_pair_runs

NOISE_LEVELS = (0.002, 0.01)
REPORTED_SEEDS = (0, 1, 2)
SELECTION_SEED = 100
TEST_FRAMES = range(0, 60, 2)

#: The study takes one step for each frame, as `fit_tracks` assumes. SFI assumes continuous time,
#: which this many steps for each frame approximate.
CONTINUOUS_SUBSTEPS = 20

#: No other setting of the survey was better by more than a tenth.
REPORTED_SETTING = Setting("infer_force", "exponential", 4, is_calibrated=True)

#: `python -m benchmarks.noisy_tracks` compares all of these, on the draw of SELECTION_SEED.
SURVEY_SETTINGS = (
    Setting("infer_force", "exponential"),
    Setting("infer_force", "exponential", 4),
    REPORTED_SETTING,
    REPORTED_SETTING._replace(basis_name="Gaussian"),
    REPORTED_SETTING._replace(basis_name="compact"),
    REPORTED_SETTING._replace(options=(("eiv", False),)),
    Setting("infer_force_linear", "exponential"),
    Setting("infer_force_linear", "exponential", 4),
    Setting("infer_force_linear", "dACE", 4),
)

#: Every third frame of alternate three-minute blocks of 30 fish is about 110,000 agent-frames.
FISH_BLOCK_FRAMES = 1500
FISH_STRIDE = 3

HISTORY_OPTIONS = {
    "maxl": 0,
    "maxm": 1,
    "inputmap": "tanh",
    "normaliser": (1, 1),
    "history": dace.History(selfterm=(1, 2)),
}

#: The agent count and the duration of the runs for `fit_zones`.
ZONE_SIZES = ((30, 5), (30, 50), (300, 5))


class Draw(NamedTuple):
    """The data of one repeat of `studies.tracking_errors`."""

    noise: float
    recordings: list
    test_runs: list


def simulate_draw(seed, noise, substeps=1):
    rng = np.random.default_rng(seed)
    dt = PAIR_RULE.step
    runs = [PAIR_RULE.simulate(30, 3, dt, rng, step=dt / substeps, box=100) for _ in range(16)]
    recordings = [add_tracking_errors(run, noise, 0, rng) for run in runs]
    return Draw(noise, recordings, simulate_pair_runs(4, rng))


def measure_cpu_time(function, *arguments):
    """Return the result of the call, and its CPU time in seconds."""
    [seconds], [result] = measure_cpu_times(partial(function, *arguments), rounds=1)
    return result, seconds


def evaluate_fit_tracks(draw):
    """Return the relative force error on the test runs, and the time of the fit."""
    model, seconds = measure_cpu_time(dace.fit_tracks, BASIS, draw.recordings)
    test_samples = dace.trajectory_data(draw.test_runs, PAIR_RULE.cutoff, times=TEST_FRAMES)
    return model.error(*test_samples), seconds


def evaluate_sfi(setting, draw):
    """As `evaluate_fit_tracks`. The time includes compilation, which SFI repeats for each fit.

    The error is the lowest of four: with and without PASTIS, in both conventions for the velocity.
    """
    fits, seconds = measure_cpu_time(
        sfi_peer.fit_coefficients, setting, draw.recordings, draw.noise
    )
    accelerations = np.concatenate(
        [
            dace.trajectory_data(run, times=TEST_FRAMES)[1].reshape(len(TEST_FRAMES), -1, 2)
            for run in draw.test_runs
        ],
        axis=1,
    )
    errors = [
        sfi_peer.compute_force_error(
            setting.basis_name, coefficients, draw.test_runs, TEST_FRAMES, accelerations, step
        )
        for coefficients in fits
        for step in (0, PAIR_RULE.step)
    ]
    return np.nanmin(errors), seconds


def compare_methods(seed, noise, substeps=1):
    draw = simulate_draw(seed, noise, substeps)
    error, seconds = evaluate_fit_tracks(draw)
    sfi_error, sfi_seconds = evaluate_sfi(REPORTED_SETTING, draw)
    print(
        f"  σ = {noise:<6} substeps {substeps:<3} seed {seed}   "
        f"fit_tracks {error:6.2%} in {seconds:4.1f} s   "
        f"SFI {sfi_error:6.2%} in {sfi_seconds:4.0f} s   ratio of errors {error / sfi_error:.2f}",
        flush=True,
    )


def compare_sfi_settings(settings=SURVEY_SETTINGS):
    draws = [simulate_draw(SELECTION_SEED, noise) for noise in NOISE_LEVELS]
    for setting in settings:
        print(f"  {setting}")
        for draw in draws:
            error, seconds = evaluate_sfi(setting, draw)
            print(f"    σ = {draw.noise:<6} {error:6.2%} in {seconds:.0f} s", flush=True)


def measure_history_fit(label, basis, recordings, arena=None):
    fit_model = partial(dace.fit_tracks, basis, arena=arena)
    fit_model(recordings[0][:40])  # compiles the kernels
    model, seconds = measure_cpu_time(fit_model, recordings)
    print_result(f"two lags, {len(model.basis)} columns, {label}", seconds)


def measure_fish_fit(school):
    starts = range(0, school.n_frames - FISH_BLOCK_FRAMES + 1, 2 * FISH_BLOCK_FRAMES)[:8]
    blocks = [school[start : start + FISH_BLOCK_FRAMES : FISH_STRIDE] for start in starts]
    basis = dace.Basis((6, 6), cutoff=192, vscale=100, **HISTORY_OPTIONS)  # 12 spacings, in pixels
    measure_history_fit("30 fish", basis, blocks, dace.arena_around(school))


def measure_simulated_fit():
    run = sw.models.ManyBody().simulate(50, 100, seed=0, drive=dace.RandomForce(1), box=14)
    positions = np.random.default_rng(0).normal(run.positions, 0.002) % run.box
    recording = sw.Trajectory(positions, dt=run.dt, box=run.box)
    basis = dace.Basis((6, 6), cutoff=7, vscale=2, **HISTORY_OPTIONS)
    measure_history_fit("50 simulated agents", basis, [recording])


def measure_other_calls():
    """Time the calls that `benchmarks.scaling` does not."""
    recording = sw.models.ManyBody().simulate(15, 5, seed=0, drive=dace.RandomForce(1))
    models = dace.resample(dace.fit_tracks(BASIS, recording), recording)
    _, seconds = measure_cpu_time(dace.band, models, dace.pair_force, np.linspace(0.1, 5, 50))
    print_result(f"band of {len(models)} models", seconds)
    for agent_count, duration in ZONE_SIZES:
        run = sw.models.Boids().simulate(agent_count, duration, seed=0, box=3 * agent_count**0.5)
        envs, accs = dace.trajectory_data(run)
        model, seconds = measure_cpu_time(dace.fit_zones, dace.Basis((2, 2)), envs, accs)
        size = f"{agent_count} agents, {len(envs):,} samples"
        print_result(f"fit_zones, {size}", seconds)
        print_result(f"predict with zones, {size}", measure_cpu_time(model.predict, envs)[1])


def main():
    measure_fish_fit(sw.datasets.fetch_etroplus(30, 2))
    measure_simulated_fit()
    measure_other_calls()
    for noise in NOISE_LEVELS:
        for seed in REPORTED_SEEDS:
            compare_methods(seed, noise)
        compare_methods(REPORTED_SEEDS[0], noise, CONTINUOUS_SUBSTEPS)


if __name__ == "__main__":
    compare_sfi_settings()

import runpy
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

import swarmlib as sw
from swarmlib import dace
from swarmlib.dace._ensemble import ENSEMBLE_SIZE, simulate_ensemble
from swarmlib.learn import Fidelity, assess_fidelity
from swarmlib.learn._fidelity.time_correlations import compute_correlations, sum_lagged_pairs
from swarmlib.trajectory import convert_units

OBSERVABLES = ["speed", "turning angle", "neighbour distance", "radius", "spread", "polarisation"]


@dataclass(frozen=True)
class Oscillators:
    """Independent AR(2) coordinates about the origin, which have a steady state."""

    size: float = 1.0
    length_unit = "cm"
    time_unit = "s"

    def simulate(self, n_agents=8, duration=400, record_every=1, seed=0, *, start=None, dims=2):
        agent_shape = (n_agents, dims) if start is None else start[0].shape
        shape = (round(duration / record_every) + 1, *agent_shape)
        forces = np.random.default_rng(seed).normal(0, self.size, shape)
        positions = signal.lfilter([1], [1, -1.6, 0.7], forces, axis=0)
        return sw.Trajectory(positions, dt=record_every, length_unit="cm", time_unit="s")


class Replay:
    """Returns the given runs in turn, and records its starts."""

    def __init__(self, runs):
        self.runs = iter(runs)
        self.starts = []

    def simulate(self, duration, record_every, seed, start):
        if duration == record_every:  # the trial step
            return sw.Trajectory([start[0], start[0]], dt=record_every)
        self.starts.append(start[0])
        return sw.Trajectory(next(self.runs), dt=record_every)


def assess_serially(rule, trajs, **options):
    return assess_fidelity(rule, trajs, **{"starts": 2, "n_jobs": 1} | options)


def assert_same_table(actual, expected):
    tables = [result.to_dataframe().drop(columns="kind") for result in (actual, expected)]
    assert_allclose(*tables, atol=1e-6)


@pytest.fixture(scope="module")
def held_out():
    return Oscillators().simulate()


@pytest.fixture(scope="module")
def result(held_out):
    return assess_serially(Oscillators(), held_out)


@pytest.mark.parametrize("dims", [2, 3])
def test_true_rule_is_as_close_as_real_data_and_wrong_rule_is_not(dims):
    held_out = Oscillators().simulate(dims=dims)
    right = assess_serially(Oscillators(), held_out)
    wrong = assess_serially(Oscillators(2), held_out).to_dataframe()
    assert right.mean_hellinger < 2 * right.real_mean_hellinger < 0.3
    assert right.mean_hellinger == pytest.approx(right.to_dataframe().distance[OBSERVABLES].mean())
    for name in ("speed", "neighbour distance", "radius", "spread", "b0 crocker"):
        assert wrong.distance[name] > 3 * wrong.real_distance[name]
    assert wrong.distance["turning angle"] < 0.15  # it does not depend on the size


def test_distances_match_scipy_and_correlations_match_numpy(held_out):
    run = Oscillators(1.3).simulate(seed=1).positions
    options = {"interval": 2, "duration": 400, "burn_in": 100, "tracking_error": False}
    result = assess_serially(Replay([run]), held_out, starts=1, **options)
    real, simulated = (
        np.linalg.norm(np.diff(positions[::2], axis=0), axis=2)
        for positions in (held_out.positions, run[100:])
    )
    expected = stats.ks_2samp(real.ravel(), simulated.ravel()).statistic
    assert result.to_dataframe().ks["speed"] == pytest.approx(expected, abs=0.003)
    statistic = result.statistics["speed correlation"]
    expected = np.corrcoef(simulated[3:].ravel(), simulated[:-3].ravel())[0, 1]
    assert statistic.curves[1, statistic.grid == 6] == pytest.approx(expected)


def test_correlations_pair_only_values_of_one_track():
    values = np.repeat([1.0, -1.0], 20)[:, None, None] * [3, 4]
    values[5] = np.nan
    sums = sum_lagged_pairs(values, np.repeat([0, 1], 20)[:, None], np.array([2, 25]))
    assert sums[:, 0].tolist() == [34, 0]
    assert_allclose(compute_correlations(sums, is_centred=False), [1, np.nan])


@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning:<run_path>")
def test_explicit_options_reproduce_the_benchmark_script(shared_data_directory):
    script = runpy.run_path(shared_data_directory.parent / "scripts" / "fidelity.py")
    path = shared_data_directory / "schools" / "etroplus15_trial1.csv.gz"
    positions = script["load_packed"](path)[:6000]
    centre, _ = script["fit_circle"](positions)
    training, held_out = script["split_blocks"](positions)
    runs = centre + Oscillators(3).simulate(14, 3601).positions.reshape(2, 1801, 14, 2)
    real, reference, simulated = (
        script["compute_observables"]([run[::3] for run in sample], centre)
        for sample in (held_out, training, runs[:, 300:])
    )
    traj = sw.tracks.drop(sw.load(path), shorter_than=6)[:6000]
    training, held_out = sw.tracks.split_blocks(traj, 1500)
    options = {"interval": 3, "min_step": 3, "duration": 1800, "burn_in": 300, "n_agents": 14}
    result = assess_serially(
        Replay(runs), held_out, reference=training, centre=centre, tracking_error=False, **options
    )
    table = result.to_dataframe().loc[OBSERVABLES]
    for column, sample in (("distance", simulated), ("real_distance", reference)):
        expected = list(script["compute_hellinger"](real, sample).values())
        assert_allclose(table[column], expected, atol=1e-4)


def test_result_is_independent_of_units(held_out, result):
    converted = assess_serially(Oscillators(), convert_units(held_out, "m", "min"))
    assert_same_table(converted, result)
    assert converted.min_step == pytest.approx(result.min_step / 100)


def test_fragmented_tracks_give_the_detected_count_in_either_storage(held_out):
    frames, agents = np.nonzero(np.random.default_rng(0).random((401, 8)) < 0.75)
    columns = frames, agents + 8 * (frames // 30), held_out.positions[frames, agents]
    dense, sparse = (
        assess_serially(Oscillators(), sw.Trajectory.from_sightings(*columns, storage=storage))
        for storage in ("dense", "sparse")
    )
    assert_same_table(sparse, dense)
    assert sparse.n_agents == 6
    traj = sw.Trajectory.from_sightings(*columns)
    thinned, complete = (
        assess_serially(Oscillators(), traj, n_agents=16, tracking_error=value).to_dataframe()
        for value in (None, False)
    )
    assert thinned.ks["neighbour distance"] < 0.1 < complete.ks["neighbour distance"]


def test_result_is_invariant_to_a_periodic_shift():
    model = sw.models.Vicsek(2, box=3)
    traj = model.simulate(10, 100, seed=0)
    shifted = traj.replace(positions=(traj.positions + 1.3) % 3)
    results = [assess_serially(model, run, duration=30) for run in (traj, shifted)]
    assert_same_table(*results)


def test_rollouts_start_in_each_reference_block(held_out):
    training, test_blocks = sw.tracks.split_blocks(held_out, 100)
    rule = Replay([held_out.positions] * 2)
    assess_serially(rule, test_blocks, reference=training, duration=400)
    assert_allclose(rule.starts, held_out.positions[[1, 201]])


@pytest.mark.parametrize("diverged_count", [1, 2])
def test_divergence_is_reported_and_raises_the_distances(held_out, diverged_count):
    runs = [held_out.positions * np.nan] * diverged_count + [held_out.positions]
    with pytest.warns(RuntimeWarning, match=f"{diverged_count} of 2 rollouts diverged"):
        result = assess_serially(Replay(runs), held_out, duration=400, burn_in=0)
    expected = np.sqrt(1 - np.sqrt(1 - diverged_count / 2))
    assert result.mean_hellinger == pytest.approx(expected, abs=1e-3)
    assert f"{diverged_count} of 2 rollouts DIVERGED" in repr(result)
    assert ("rollout" in result.crockers) == (diverged_count == 1)


def test_tracking_error_is_added_unless_the_rule_includes_it(held_out, monkeypatch):
    noisy = held_out.positions + np.random.default_rng(1).normal(0, 2, held_out.positions.shape)
    assert assess_serially(Oscillators(), sw.Trajectory(noisy)).noise == pytest.approx(2, rel=0.3)
    monkeypatch.setattr("swarmlib.learn._rollouts.includes_tracking_error", lambda rule: True)
    assert assess_serially(Oscillators(), sw.Trajectory(noisy)).noise == 0


def test_single_agent_has_only_individual_statistics():
    traj = Oscillators().simulate(1, 20)
    table = assess_serially(Oscillators(), traj, arena=dace.Circle((0, 0), 30)).to_dataframe()
    expected = ["speed", "turning angle", "radius", "wall distance"]
    assert list(table.index[table.kind == "distribution"]) == expected


def test_reopened_result_has_the_same_text_and_a_panel_for_each_row(result, tmp_path):
    from matplotlib import pyplot

    result.save(tmp_path / "fidelity.npz")
    reopened = Fidelity.load(tmp_path / "fidelity.npz")
    assert repr(reopened) == repr(result)
    axes = sw.plot.fidelity(reopened)
    assert list(axes) == [*result.to_dataframe().index, "held out", "rollout"]
    assert_allclose(axes["speed"].lines[0].get_ydata(), result.statistics["speed"].curves[1])
    pyplot.close()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interval": 1.5}, "multiple of the frame interval"),
        ({"interval": 1000}, "no agent in two consecutive samples"),
        ({"duration": 10, "burn_in": 10}, "fewer than 3 samples"),
        ({"starts": [np.zeros((8, 2))]}, "list of pairs"),
        ({"centre": (0, 0, 0)}, "2 coordinates"),
        ({"reference": Oscillators().simulate(record_every=2)}, "one frame interval"),
    ],
)
def test_invalid_options_are_rejected(held_out, options, message):
    with pytest.raises(ValueError, match=message):
        assess_serially(Oscillators(), held_out, **options)


def test_comparison_has_the_fidelity_of_each_model(held_out):
    models = {"true": Oscillators(), "large": Oscillators(2)}
    fidelity = sw.learn.compare(held_out[:60], models, 20, n_jobs=1).fidelity
    assert fidelity["true"].runs == 20
    assert fidelity["true"].mean_hellinger < fidelity["large"].mean_hellinger - 0.1


def test_ensemble_runs_are_independent_and_match_single_runs():
    run = sw.models.ManyBody().simulate(6, 2, seed=0)
    model = dace.fit(dace.Basis.social_force(), *dace.trajectory_data(run))
    start = run[-1:].replace(dt=run.dt / 2, velocities=run.velocities[-1:])
    expected = model.simulate(duration=10 * start.dt, record_every=start.dt, start=start)
    rng = np.random.default_rng(0)
    exact, noisy = (
        simulate_ensemble(model.placed(drive=dace.RandomForce(size)), start, 11, rng)
        for size in (0, 1)
    )
    assert_allclose(exact, np.broadcast_to(expected.positions, exact.shape), atol=1e-9)
    assert len(np.unique(noisy[:, -1, 0, 0])) == ENSEMBLE_SIZE


def test_blocks_alternate_and_an_overlong_duration_is_rejected(held_out):
    training, test_blocks = sw.tracks.split_blocks(held_out, 80)
    assert [block.start_time for block in training + test_blocks] == [0, 160, 320, 80, 240]
    assert {block.n_frames for block in training + test_blocks} == {80}
    with pytest.raises(ValueError, match="half of the recording"):
        sw.tracks.split_blocks(held_out, 201)

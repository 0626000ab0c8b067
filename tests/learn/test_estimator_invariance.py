"""No estimator depends on the unit of length or time, or on a shift in a periodic box."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import swarmlib as sw
from swarmlib.learn import Alarm, CrockerFeatures, Detector, Inference, OrderFeatures, look
from swarmlib.learn._features.clouds import CLOUD_NAMES
from swarmlib.trajectory import convert_units

FEW_EXAMPLES = settings(derandomize=True, deadline=None, database=None, max_examples=5)
FACTORS = st.floats(-9, 9).map(lambda exponent: 10**exponent)
LENGTH_UNITS = st.sampled_from(["mm", "m", "in", "um"])
TIME_UNITS = st.sampled_from(["ms", "min", "h"])
SHIFTS = st.tuples(st.floats(-30, 30), st.floats(-30, 30))
BOX = 12.0


def make_walk(seed, step=0.2, box=None, absent_share=0.05, frame_count=24):
    rng = np.random.default_rng(seed)
    positions = rng.normal(0, 1, (10, 2)) + rng.normal(0, step, (frame_count, 10, 2)).cumsum(0)
    positions[rng.random((frame_count, 10)) < absent_share] = np.nan
    return sw.Trajectory(positions, dt=0.5, box=box, length_unit="cm", time_unit="s")


def scale_run(run, length_factor, time_factor):
    """Return `run` in other units, without their names."""
    box = None if run.box is None else run.box * length_factor
    return sw.Trajectory(run.positions * length_factor, dt=run.dt * time_factor, box=box)


def shift_run(run, shift):
    return run.replace(positions=(run.positions + shift) % BOX)


@pytest.mark.parametrize("cloud", CLOUD_NAMES)
@FEW_EXAMPLES
@given(FACTORS, FACTORS)
def test_crocker_features_are_invariant_to_scale(cloud, length_factor, time_factor):
    runs = [make_walk(seed) for seed in range(3)]
    scaled_runs = [scale_run(run, length_factor, time_factor) for run in runs]
    features = CrockerFeatures(12, cloud, n_jobs=1)
    assert_array_equal(features.fit_transform(scaled_runs), features.fit_transform(runs))


@pytest.mark.parametrize(
    "features", [OrderFeatures(), *(CrockerFeatures(12, cloud) for cloud in CLOUD_NAMES)]
)
@FEW_EXAMPLES
@given(SHIFTS, LENGTH_UNITS, TIME_UNITS)
def test_features_convert_units_and_are_invariant_to_shift(features, shift, length_unit, time_unit):
    runs = [make_walk(seed, box=BOX) for seed in range(3)]
    shifted_runs = [shift_run(run, shift) for run in runs]
    converted_runs = [convert_units(run, length_unit, time_unit) for run in shifted_runs]
    expected = features.fit_transform(runs)
    assert_allclose(features.transform(converted_runs), expected, rtol=1e-9)
    assert_allclose(features.fit_transform([shifted_runs[0], *converted_runs[1:]]), expected, 1e-9)


@FEW_EXAMPLES
@given(FACTORS, FACTORS, SHIFTS)
def test_look_is_invariant_to_scale_and_shift(length_factor, time_factor, shift):
    run = make_walk(0)
    expected = look(run)
    actual = look(scale_run(shift_run(run.replace(box=BOX), shift), length_factor, time_factor))
    assert_allclose(actual.order - [np.log(length_factor), 0, 0, 0, 0, 0], expected.order, 1e-7)
    assert_array_equal(actual.crocker, expected.crocker)
    assert_allclose(actual.fish, expected.fish, rtol=0, atol=1e-5)  # offsets are float32


def fit_detector(runs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("swarmlib.learn._detection.set_network.TRAINING_STEPS", 20)
        return Detector().fit(runs, np.arange(len(runs)) % 2)


def make_schools():
    return [make_walk(seed, step=0.1 + 0.2 * (seed % 2)) for seed in range(8)]


@cache
def fit_baseline_detector():
    return fit_detector(make_schools())


@FEW_EXAMPLES
@given(FACTORS, FACTORS)
def test_detector_and_alarm_are_invariant_to_scale(length_factor, time_factor):
    runs = make_schools()
    scaled_runs = [scale_run(run, length_factor, time_factor) for run in runs]
    expected = fit_baseline_detector().decision_function(runs)
    actual = fit_detector(scaled_runs).decision_function(scaled_runs)
    assert_allclose(actual, expected, rtol=0, atol=2e-3)  # training is in float32
    assert_allclose(Alarm(1).level(actual), Alarm(1).level(expected), rtol=0, atol=1e-2)


@FEW_EXAMPLES
@given(LENGTH_UNITS, TIME_UNITS)
def test_detector_converts_units_after_reload(tmp_path_factory, length_unit, time_unit):
    runs = make_schools()
    converted_runs = [convert_units(run, length_unit, time_unit) for run in runs]
    expected = fit_baseline_detector().decision_function(runs)
    path = tmp_path_factory.mktemp("detector") / "detector.npz"
    fit_detector([runs[0], *converted_runs[1:]]).save(path)
    for schools in (converted_runs, map(look, converted_runs)):
        assert_allclose(Detector.load(path).decision_function(schools), expected, rtol=0, atol=2e-3)


@dataclass
class Walkers:
    step: float
    length_factor: float = 1

    def simulate(self, seed):
        run = make_walk(seed, self.step, BOX, absent_share=0, frame_count=3)
        return sw.tracks.rescale(run, self.length_factor, "cm")


def summarise_lengths_and_ratios(run):
    speeds = np.linalg.norm(run.velocities, axis=2).mean(axis=1)
    return np.r_[speeds, sw.order.nearest_neighbour_distance(run), sw.order.polarization(run)]


@cache
def fit_inference(length_factor):
    def build_model(step):
        return Walkers(step, length_factor)

    prior = {"step": (0.1, 1)}
    return Inference.simulate(build_model, prior, summarise_lengths_and_ratios, 200, n_jobs=1)


@FEW_EXAMPLES
@given(st.sampled_from([1e-9, 1e6]), SHIFTS, LENGTH_UNITS, TIME_UNITS)
def test_inference_is_invariant_to_units_and_shift(length_factor, shift, length_unit, time_unit):
    run = Walkers(0.4).simulate(0)
    expected = fit_inference(1).estimate(run)
    scaled_run = sw.tracks.rescale(shift_run(run, shift), length_factor, "cm")
    actual = fit_inference(length_factor).estimate(
        convert_units(scaled_run, length_unit, time_unit)
    )
    assert not expected.misfit
    assert actual.p_value == expected.p_value
    assert_allclose(actual.interval["step"], expected.interval["step"], rtol=1e-5)


@cache
def simulate_aphids():
    return sw.models.Aphids().simulate(20, 300, seed=0)


def compute_curves(run, length_factor):
    """Return the curves that are fitted to `run` at a distance of 1 cm, with strides in metres."""
    curves = sw.learn.fit_aphids(run, resamples=2).model.curves(0.01 * length_factor)
    return curves | {"stride": curves["stride"] / length_factor}


@pytest.fixture(scope="module")
def baseline_curves():
    return compute_curves(simulate_aphids(), 1)


@pytest.fixture(scope="module")
def noisy_positions():
    return np.random.default_rng(0).normal(simulate_aphids().positions, 2e-5)


@pytest.fixture(scope="module")
def noisy_curves(noisy_positions):
    return compute_curves(sw.Trajectory(noisy_positions), 1)


# The optimiser stops at a relative change in cost of 1e-6, which fixes a curve to about 1e-3.
@FEW_EXAMPLES
@given(LENGTH_UNITS, TIME_UNITS)
def test_fit_aphids_converts_units(baseline_curves, length_unit, time_unit):
    run = simulate_aphids()
    converted_run = convert_units(run, length_unit, time_unit)
    length_factor = converted_run.positions[0, 0, 0] / run.positions[0, 0, 0]
    assert compute_curves(converted_run, length_factor) == pytest.approx(baseline_curves, rel=2e-3)
    mixed_runs = [run[:300], converted_run[300:]]
    assert compute_curves(mixed_runs, 1) == pytest.approx(baseline_curves, rel=0.02)


@FEW_EXAMPLES
@given(FACTORS, FACTORS, SHIFTS)
def test_fit_aphids_derives_scales_from_noisy_tracks(
    noisy_positions, noisy_curves, length_factor, time_factor, shift
):
    run = scale_run(sw.Trajectory(noisy_positions + shift), length_factor, time_factor)
    assert compute_curves(run, length_factor) == pytest.approx(noisy_curves, rel=2e-3)


def test_estimators_reject_inconvertible_unit():
    runs = make_schools()
    run_in_pixels = runs[0].replace(length_unit="px")
    for apply_estimator in (
        OrderFeatures().fit(runs).transform,
        CrockerFeatures(4).fit(runs).transform,
        fit_baseline_detector().predict,
        lambda inputs: fit_inference(1).estimate(*inputs),
        lambda inputs: sw.learn.fit_aphids([simulate_aphids(), *inputs]),
    ):
        with pytest.raises(ValueError, match="'px' cannot be converted"):
            apply_estimator([run_in_pixels])


def test_reprs_encode_in_cp1252():
    run = Walkers(0.4).simulate(0)
    for value in (
        fit_inference(1).estimate(run),
        fit_inference(1).estimate(Walkers(0.4, 100).simulate(0)),
        sw.learn.fit_aphids(simulate_aphids(), resamples=2),
        look(make_walk(0)),
        Alarm(1),
        Detector(),
        CrockerFeatures(),
    ):
        assert repr(value).encode("cp1252").decode("cp1252") == repr(value)

import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import ortho_group
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import swarmlib as sw
from swarmlib.learn import Detector, look
from swarmlib.models import FishSchool

VERSION_1_PATH = Path(__file__).parents[1] / "data" / "detector_v1.npz"
VERSION_2_PATH = VERSION_1_PATH.with_name("detector_v2.npz")


def simulate_school(seed, sick_fraction=0.0, fish_count=100):
    return FishSchool.sick(sick_fraction).simulate(fish_count, 360, seed=seed)[400:]


@cache
def compute_school_features(seed, sick_fraction):
    return look(simulate_school(seed, sick_fraction))


def build_dataset(seeds):
    """Return the features and fish labels of schools. With an odd seed, 20% of fish are sick."""
    sick_fractions = [0.2 * (seed % 2) for seed in seeds]
    looks = list(map(compute_school_features, seeds, sick_fractions))
    fish_labels = [FishSchool.sick(fraction).is_sick(100) for fraction in sick_fractions]
    return looks, fish_labels


def build_analytic_trajectory():
    """Return a closed-form trajectory. Unlike a chaotic run, it is the same on every processor."""
    frames, agents, axes = np.ogrid[:801, 1:101, 1:4]
    slow_oscillation = 26 * np.sin(agents**2 * axes**0.5 + frames / 900)
    drift = 0.4 * frames * (axes == 1)
    jitter = 1.4 * np.sin(frames * frames * agents * axes)
    return sw.Trajectory(slow_oscillation + drift + jitter, dt=0.3)


def remove_positions(run):
    frames, agents = np.ogrid[: run.n_frames, : run.n_agents]
    absent_mask = (7 * frames + agents**2) % 23 == 0
    return run.replace(positions=np.where(absent_mask[..., None], np.nan, run.positions))


@pytest.fixture(scope="module")
def detector():
    return Detector().fit(*build_dataset(range(80)))


def test_detector_classifies_held_out_schools_and_fish(detector):
    looks, fish_labels = build_dataset(range(100, 160))
    accuracy = detector.score(looks, np.any(fish_labels, axis=1))
    assert accuracy > 0.68  # 0.82 to 0.94 over 3 sets of seeds
    fish_probabilities = list(map(detector.which, looks))
    assert roc_auc_score(np.ravel(fish_labels), np.ravel(fish_probabilities)) > 0.85


def test_prediction_ignores_velocities_rigid_motion_and_fish_order(detector):
    run = simulate_school(200, 0.2)
    permutation = np.random.default_rng(0).permutation(100)
    positions = run.positions[:, permutation] @ ortho_group.rvs(3, random_state=0) + 1e6
    transformed_run = sw.Trajectory(positions, np.zeros_like(positions), run.dt)
    assert np.allclose(detector.which(transformed_run), detector.which(run)[permutation], atol=2e-3)
    assert np.allclose(*detector.decision_function([run, transformed_run]), atol=2e-2)


def test_prediction_is_robust_to_gaps_and_unused_identities(detector):
    run = simulate_school(201, 0.2)
    positions = np.concatenate([run.positions, np.full((run.n_frames, 30, 3), np.nan)], axis=1)
    padded_probabilities = detector.which(sw.Trajectory(positions, dt=run.dt))
    assert np.allclose(padded_probabilities[:100], detector.which(run), atol=1e-4)
    assert np.isnan(padded_probabilities[100:]).all()

    gap_starts = np.random.default_rng(0).integers(750, size=100)
    for fish_index, start_frame in enumerate(gap_starts):
        positions[start_frame : start_frame + 20, fish_index] = np.nan
    probabilities_with_gaps = detector.which(sw.Trajectory(positions, dt=run.dt))
    sick_mask = np.arange(100) < 20
    baseline_auc = roc_auc_score(sick_mask, padded_probabilities[:100])
    assert roc_auc_score(sick_mask, probabilities_with_gaps[:100]) > max(baseline_auc - 0.1, 0.8)


def test_score_and_cross_validation_accept_fish_labels(detector, monkeypatch):
    looks, fish_labels = build_dataset(range(100, 108))
    school_labels = np.any(fish_labels, axis=1)
    expected = np.mean(detector.predict(looks) == school_labels)
    for labels in (fish_labels, np.array(fish_labels), pd.DataFrame(fish_labels), school_labels):
        assert detector.score(iter(looks), labels) == expected
    assert detector.score(looks, ~school_labels) == 1 - expected

    monkeypatch.setattr("swarmlib.learn._detection.set_network.TRAINING_STEPS", 20)
    pipeline = make_pipeline(Detector())
    scores = cross_val_score(pipeline, looks, np.array(fish_labels), cv=2, error_score="raise")
    assert scores[0] == pipeline.fit(looks[4:], fish_labels[4:]).score(looks[:4], fish_labels[:4])


def test_pickle_round_trip_preserves_predictions(detector):
    looks, _ = build_dataset(range(100, 108))
    restored_detector = pickle.loads(pickle.dumps(detector))
    assert_array_equal(
        restored_detector.decision_function(looks), detector.decision_function(looks)
    )


def test_predict_rejects_metadata_outside_training_range(detector):
    run = simulate_school(0)
    for mismatched_run, message in [
        (run[::2], "dt is 0.6"),
        (run[:200], "number of frames"),
        (simulate_school(0, fish_count=15), "number of fish"),
        (sw.Trajectory(run.positions[..., :2], dt=run.dt), "dimension"),
        (sw.Trajectory(10 * run.positions, dt=run.dt), "distance between neighbours"),
    ]:
        with pytest.raises(ValueError, match=message):
            detector.predict([mismatched_run])


def test_school_labels_train_school_classifier_only():
    runs = [simulate_school(seed, seed % 2) for seed in range(30)]
    school_labels = np.arange(30) % 2
    detector = Detector(["order", "crocker"]).fit(iter(runs[:20]), school_labels[:20])
    assert detector.score(runs[20:], school_labels[20:]) >= 0.8
    with pytest.raises(ValueError, match="a label for each fish"):
        detector.which(runs[0])
    with pytest.raises(ValueError, match="True for sick"):
        Detector().fit(runs[:2], ["healthy", "sick"])


def test_save_round_trips_and_load_rejects_truncated_file(detector, tmp_path):
    path = tmp_path / "detector.npz"
    detector.save(path)
    features = compute_school_features(0, 0.0)
    assert np.array_equal(Detector.load(path).which(features), detector.which(features))
    with pytest.raises(ValueError, match=r"contains a swarmlib\.Detector"):
        sw.load(path)
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(ValueError, match="truncated"):
        Detector.load(path)


def test_resaved_file_has_same_keys_and_arrays_as_version_2_file(tmp_path):
    path = tmp_path / "detector.npz"
    Detector.load(VERSION_2_PATH).save(path)
    with np.load(VERSION_2_PATH) as expected, np.load(path) as actual:
        assert actual.files == expected.files
        for key in expected.files:
            assert_array_equal(actual[key], expected[key])


def test_version_1_file_reproduces_predictions():
    detector = Detector.load(VERSION_1_PATH)
    run = build_analytic_trajectory()
    assert detector.decision_function([run]) == pytest.approx([3.947], abs=0.01)
    assert np.log(detector.which(run)[:3]) == pytest.approx([-25.696, -0.963, -11.614], abs=0.01)


def test_version_1_file_reproduces_prediction_with_gaps_and_after_resaving(tmp_path):
    resaved_path = tmp_path / "detector.npz"
    Detector.load(VERSION_1_PATH).save(resaved_path)
    run = remove_positions(build_analytic_trajectory())
    for path in (VERSION_1_PATH, resaved_path):
        assert Detector.load(path).decision_function([run]) == pytest.approx([2.197], abs=0.01)


def test_version_2_file_reproduces_units_and_prediction():
    detector = Detector.load(VERSION_2_PATH)
    run = remove_positions(build_analytic_trajectory()).replace(length_unit="cm", time_unit="s")
    runs = [run, sw.tracks.rescale(run, 10, "mm")]
    assert detector.decision_function(runs) == pytest.approx([5.722] * 2, abs=0.01)

"""Estimators give the same results for both storages, and build no grid for sparse storage."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import swarmlib as sw
from swarmlib import learn
from swarmlib._spatial.sightings import Sightings
from swarmlib.learn._detection.detector_inputs import select_training_rows
from swarmlib.learn._features.clouds import CLOUD_NAMES
from swarmlib.models import Aphids


def split_tracks(run, mean_length):
    """Return `run` with identity changes and missed detections, in dense and sparse storage."""
    rng = np.random.default_rng(0)
    start_mask = rng.random((run.n_agents, run.n_frames)) < 1 / mean_length
    start_mask[:, 0] = True
    track_indices = start_mask.cumsum().reshape(start_mask.shape).T - 1
    detected_mask = rng.random(track_indices.shape) > 0.05
    columns = (
        np.nonzero(detected_mask)[0],
        track_indices[detected_mask],
        run.positions[detected_mask],
    )
    return [
        sw.Trajectory.from_sightings(*columns, dt=run.dt, box=run.box, storage=storage, **run.units)
        for storage in ("dense", "sparse")
    ]


@pytest.fixture(autouse=True)
def forbid_grid_of_identities(monkeypatch, aphids, schools):
    identity_counts = {aphids[0].n_agents, schools[0].n_agents}
    build_grid = Sightings.build_grid

    def build_narrow_grid(table, *arguments):
        assert table.n_agents not in identity_counts
        return build_grid(table, *arguments)

    monkeypatch.setattr(Sightings, "build_grid", build_narrow_grid)


@pytest.fixture(scope="module")
def aphids():
    run = Aphids().simulate(12, 150, seed=0)
    noise = np.random.default_rng(1).normal(0, 5e-5, run.positions.shape)
    return split_tracks(run.replace(positions=run.positions + noise), mean_length=20)


@pytest.fixture(scope="module")
def schools():
    return split_tracks(sw.models.Vicsek(1, box=3).simulate(12, 100, seed=0), mean_length=15)


def test_comparison_is_independent_of_storage(aphids, monkeypatch):
    monkeypatch.setattr("swarmlib.learn._tracking_noise.MAX_WINDOWS", 100)
    expected, actual = (learn.compare(run[:80], {"true": Aphids()}, 20, n_jobs=1) for run in aphids)
    assert_allclose(actual.distances(), expected.distances())
    assert_allclose(actual.compare_distributions(), expected.compare_distributions())
    assert actual.noise == expected.noise
    assert actual.noise["true"] == pytest.approx(5e-5, rel=0.6)


def test_aphid_fit_is_independent_of_storage(aphids):
    expected, actual = (learn.fit_aphids(run, resamples=2) for run in aphids)
    assert_allclose(actual.table(), expected.table())


@pytest.mark.parametrize(
    "features",
    [learn.OrderFeatures(), *(learn.CrockerFeatures(6, name, every=10) for name in CLOUD_NAMES)],
)
def test_features_are_independent_of_storage(features, schools):
    assert_allclose(*(features.fit_transform([run]) for run in schools), atol=1e-12)


@pytest.mark.parametrize("is_filled", [False, True])
def test_look_is_independent_of_storage(schools, is_filled):
    runs = map(sw.tracks.fill_gaps, schools) if is_filled else schools
    expected, actual = map(learn.look, runs)
    for actual_array, expected_array in zip(actual, expected):
        assert_allclose(actual_array, expected_array, rtol=1e-4, atol=1e-5)
    tracked_mask = ~np.isnan(actual.fish).any(axis=1)
    assert 12 < tracked_mask.sum() < len(tracked_mask)
    assert_array_equal(select_training_rows(actual), tracked_mask)


def test_estimate_is_independent_of_storage(schools):
    parameters = {"noise": (0, 6)}
    options = {"n_agents": 12, "duration": 20, "n_jobs": 1}
    inference = learn.Inference.simulate(
        lambda noise: sw.models.Vicsek(noise, box=3), parameters, sw.order.alignment, 200, **options
    )
    expected, actual = (inference.estimate(run[:21]) for run in schools)
    assert actual.interval["noise"] == pytest.approx(expected.interval["noise"])
    assert actual.p_value == expected.p_value

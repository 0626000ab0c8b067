"""Persistence images and landscapes, against their definitions."""

import pickle
import runpy
import sys

import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import swarmlib as sw
from swarmlib.learn import PersistenceImageFeatures, PersistenceLandscapeFeatures

parametrize_class = pytest.mark.parametrize(
    "transformer_class", [PersistenceImageFeatures, PersistenceLandscapeFeatures]
)


def make_run(seed, frame_count=2):
    return sw.Trajectory(np.random.default_rng(seed).random((frame_count, 30, 2)))


def compute_finite_bars(run, degree):
    bars = sw.topology.persistence(run.positions[0])[degree]
    return bars[np.isfinite(bars[:, 1])]


@pytest.mark.parametrize("degree", [0, 1])
def test_image_is_integral_of_weighted_gaussians(degree):
    run = make_run(0, frame_count=1)
    bars = compute_finite_bars(run, degree)
    weights = np.diff(bars)[:, 0] / np.diff(bars).max()
    edges = np.linspace(0, 1, 9)
    birth_masses = np.diff(norm.cdf(edges, bars[:, :1] / bars.max(), 2 / 8))
    persistence_masses = np.diff(norm.cdf(edges, weights[:, None], 2 / 8))
    expected = np.einsum("i,ib,ip->bp", weights, birth_masses, persistence_masses)
    features = PersistenceImageFeatures(8, bandwidth=2, degrees=[degree]).fit_transform([run])
    assert expected.max() > 0.01
    assert_allclose(features.reshape(8, 8), expected, atol=1e-12)


@pytest.mark.parametrize("log_scale", [False, True])
@pytest.mark.parametrize("degree", [0, 1])
def test_landscape_is_within_half_step_of_definition(degree, log_scale):
    run = make_run(0, frame_count=1)
    transformer = PersistenceLandscapeFeatures(201, 2, log_scale, degrees=[degree])
    landscape = transformer.fit_transform([run]).reshape(2, 201)
    limits = transformer.scale_limits_[0]
    bars = compute_finite_bars(run, degree).clip(*limits)
    to_axis = np.log if log_scale else np.asarray
    bars = np.interp(to_axis(bars), to_axis(limits), [0, 1])
    scales = np.linspace(0, 1, 201)
    values = np.minimum(scales - bars[:, :1], bars[:, 1:] - scales).clip(0)
    expected = np.sort(values, axis=0)[::-1][:2]
    assert expected[1].max() > 1 / 200
    assert_allclose(landscape, expected, atol=0.5 / 200 + 1e-12)


@parametrize_class
def test_transform_does_not_depend_on_other_runs_or_change_grid(transformer_class):
    transformer = transformer_class(10).fit([make_run(0)])
    limits = transformer.scale_limits_.copy()
    expected = transformer.transform([make_run(1)])[0]
    large_run = sw.Trajectory(100 * make_run(2).positions)
    assert_array_equal(transformer.transform([large_run, make_run(1)])[1], expected)
    assert_array_equal(transformer.scale_limits_, limits)


@parametrize_class
@pytest.mark.parametrize("log_scale", [False, True])
def test_features_do_not_depend_on_unit_or_storage(transformer_class, log_scale):
    positions = make_run(0, frame_count=3).positions.copy()
    positions[0, :5] = np.nan
    transformer = transformer_class(10, log_scale=log_scale)
    expected = transformer.fit_transform([sw.Trajectory(positions)])
    present_mask = ~np.isnan(positions[..., 0])
    scaled_run = sw.Trajectory.from_sightings(
        *np.nonzero(present_mask), 1000 * positions[present_mask], storage="sparse"
    )
    assert_allclose(transformer.fit_transform([scaled_run]), expected, atol=1e-9)


@parametrize_class
def test_diagram_without_bars_gives_zeros_silently(transformer_class, capsys):
    line = sw.Trajectory([[(0, 0), (1, 0), (3, 0)]])
    assert not transformer_class(degrees=[1]).fit_transform([line]).any()
    assert capsys.readouterr().out == ""


@parametrize_class
def test_pipeline_separates_rings_from_discs(transformer_class):
    rng = np.random.default_rng(0)
    labels = np.arange(12) % 2
    radii = np.where(labels[:, None], 1, np.sqrt(rng.random((12, 40))))
    points = radii * np.exp(2j * np.pi * rng.random((12, 40)))
    runs = [sw.Trajectory([np.c_[cloud.real, cloud.imag]]) for cloud in points]
    pipeline = make_pipeline(transformer_class(10, degrees=[1]), SVC(kernel="linear", C=1e4))
    assert cross_val_score(pipeline, runs, labels, cv=2).min() == 1


@parametrize_class
def test_transformer_can_be_cloned_and_pickled_and_names_its_columns(transformer_class):
    transformer = clone(transformer_class(5, cloud="delayed", lag=1)).set_output(transform="pandas")
    table = transformer.fit_transform([make_run(0)])
    assert table.columns.is_unique
    assert table.columns[-1].startswith("h1_frame0_")
    assert pickle.loads(pickle.dumps(transformer)).transform([make_run(0)]).equals(table)


@pytest.mark.parametrize(
    ("transformer", "message"),
    [
        (PersistenceImageFeatures(resolution=0), "resolution"),
        (PersistenceImageFeatures(bandwidth=0), "bandwidth"),
        (PersistenceImageFeatures(degrees=[]), "degrees"),
        (PersistenceLandscapeFeatures(resolution=2), "resolution"),
        (PersistenceLandscapeFeatures(layer_count=0), "layer_count"),
    ],
)
def test_invalid_parameter_is_rejected(transformer, message):
    with pytest.raises(ValueError, match=message):
        transformer.fit([make_run(0)])


@parametrize_class
def test_coincident_points_are_rejected(transformer_class):
    with pytest.raises(ValueError, match="two distinct points"):
        transformer_class().fit([sw.Trajectory(np.zeros((2, 3, 2)))])


@parametrize_class
def test_persim_is_imported_lazily_and_keeps_matplotlib_style(transformer_class, monkeypatch):
    for name in [name for name in sys.modules if name.partition(".")[0] == "persim"]:
        monkeypatch.delitem(sys.modules, name)
    runpy.run_path(
        sys.modules[transformer_class.__module__].__file__,
        run_name=f"{transformer_class.__module__}_copy",
    )
    assert "persim" not in sys.modules
    with matplotlib.rc_context({"font.size": 31}):
        expected = dict(matplotlib.rcParams)
        transformer_class(5).fit_transform([make_run(0)])
        assert "persim" in sys.modules
        assert dict(matplotlib.rcParams) == expected

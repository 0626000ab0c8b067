import copy
import pickle

import numpy as np
import pytest

import swarmlib as sw
from swarmlib.learn import Look, look
from swarmlib.learn._detection.neighbourhoods import (
    NEIGHBOURHOOD_RADII,
    Neighbourhoods,
    sum_neighbourhoods,
)
from swarmlib.models import FishSchool


def simulate_school(seed, fish_count):
    return FishSchool.sick(0.0).simulate(fish_count, 360, seed=seed)[400:]


def test_fish_features_match_numpy_reference():
    run = simulate_school(0, fish_count=13)[:60]
    features = look(run)
    spacing = features.film[-1]
    offsets = (run.positions[:-1, None] - run.positions[:-1, :, None]) / spacing
    for k, radius in enumerate(NEIGHBOURHOOD_RADII):
        neighbour_mask = np.linalg.norm(offsets, axis=3) < radius
        neighbour_counts = neighbour_mask.sum(axis=2) - 1
        offset_sums = (neighbour_mask[..., None] * offsets).sum(axis=2)
        asymmetries = np.linalg.norm(offset_sums, axis=2) / np.maximum(neighbour_counts, 1)
        assert np.allclose(features.fish[:, 2 * k], neighbour_counts.mean(axis=0) / 13)
        assert np.allclose(features.fish[:, 2 * k + 1], asymmetries.mean(axis=0), atol=1e-5)
    steps = np.diff(run.positions, axis=0) / spacing
    relative_steps = steps - steps.mean(axis=1, keepdims=True)
    assert np.allclose(features.fish[:, 10], (relative_steps**2).sum(axis=2).mean(axis=0))


@pytest.mark.parametrize("fish_count", [45, 500])  # by brute force, and by cell lists
@pytest.mark.parametrize(
    ("sides", "periodic_axes"),
    [
        ((90, 60), ()),
        ((90, 60), (0, 1)),
        ((45, 30), (0, 1)),
        ((200, 6), (1,)),
        ((50, 45, 8), ()),
        ((50, 45, 8), (0, 1, 2)),
    ],
    ids=str,
)
def test_neighbourhoods_match_numpy_reference(sides, periodic_axes, fish_count):
    dims = len(sides)
    periods = tuple(float(sides[axis]) if axis in periodic_axes else np.inf for axis in range(3))
    points = np.random.default_rng(0).uniform(0, sides, (fish_count, dims)) + 1000
    points[::9] = np.nan
    present_mask = ~np.isnan(points[:, 0])
    neighbourhoods = Neighbourhoods.allocate(fish_count)
    assert sum_neighbourhoods(points, periods, 1.0, neighbourhoods) == present_mask.sum()
    points = points[present_mask]
    offsets = sw.geometry.displacement(points[:, None], points, periods[:dims])
    distances = np.linalg.norm(offsets, axis=2)
    for k, radius in enumerate(NEIGHBOURHOOD_RADII):
        neighbour_mask = distances < radius
        expected_sums = np.einsum("ij,ijd->id", neighbour_mask, offsets)
        actual_sums = neighbourhoods.offset_sums[present_mask, k, :dims]
        assert np.array_equal(neighbourhoods.counts[present_mask, k], neighbour_mask.sum(1) - 1)
        assert np.allclose(actual_sums, expected_sums, rtol=0, atol=2e-3)


def test_absent_fish_do_not_bias_geometric_features():
    run = simulate_school(300, fish_count=100)
    absent_mask = np.random.default_rng(0).random((801, 100, 1)) < 0.2
    run_with_gaps = sw.Trajectory(np.where(absent_mask, np.nan, run.positions), dt=run.dt)
    expected = look(run)
    actual = look(run_with_gaps)
    # Without imputation, the spacing would grow by a factor of 0.8 ** (-1 / 3) = 1.08.
    assert actual.film == pytest.approx(expected.film, rel=0.02)
    assert actual.fish[:, :8].mean(0) == pytest.approx(expected.fish[:, :8].mean(0), rel=0.05)
    assert np.array_equal(look(sw.tracks.fill_gaps(run_with_gaps)).fish, actual.fish)


def test_look_is_named_tuple_of_four_fields():
    features = Look(*np.eye(4), units=("cm", "s"))
    assert len(features) == 4
    assert tuple(features._asdict()) == Look._fields == ("order", "crocker", "fish", "film")
    assert Look(*features).units == Look._make(features).units == ("", "")


def test_copies_of_look_preserve_units():
    features = Look(*np.eye(4), units=("cm", "s"))
    for duplicate in (
        pickle.loads(pickle.dumps(features)),
        copy.deepcopy(features),
        copy.replace(features, fish=np.zeros(4)),
        features._replace(fish=np.zeros(4)),
    ):
        assert duplicate.units == ("cm", "s")

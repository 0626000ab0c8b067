from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from swarmlib import dace
from swarmlib.models import ManyBody

GROUP_POSITIONS = [(0, 0), (1, 1), (-1, -1), (0, 3), (0, -3)]


def is_odd_in_bearing(centre, factors):
    return all(abs(factor.m) == 1 and not factor.mu for factor in factors)


def make_model():
    """Return a model to which two opposite neighbours add nothing but their count."""
    options = {"vscale": 2, "maxl": 0, "maxm": 1, "filter": is_odd_in_bearing}
    basis = dace.Basis((3, 3), 2.5, **options)
    basis += dace.Basis((0, 2), 4, normaliser=(1, 0.5), **options)
    basis += dace.Basis((0, 2), 9, normaliser=(2, 1), **options)
    return dace.Model(basis, np.cos(np.arange(len(basis))))


def build_focal_environment(positions):
    return dace.environments(positions, [(1, 0)] * len(positions))[:1]


@pytest.mark.parametrize("offset", [(0.5, 1), (3, -1), (-6, 2)])
def test_pair_response_is_the_effect_of_one_more_neighbour(offset):
    model = make_model()
    group = build_focal_environment(GROUP_POSITIONS)
    larger_group = build_focal_environment([*GROUP_POSITIONS, offset])
    [expected] = model.predict(larger_group) - model.predict(group)
    assert_allclose(
        dace.pair_response(dace.embed_in_group(model, group), offset, speed=1), expected
    )
    assert not np.allclose(dace.pair_response(model, offset, speed=1), expected)


def test_embedding_changes_no_prediction_and_is_idempotent_and_saved(tmp_path):
    model = make_model()
    group = build_focal_environment(GROUP_POSITIONS)
    embedded = dace.embed_in_group(model, group)
    assert_allclose(embedded.predict(group), model.predict(group))
    dace.embed_in_group(embedded, group).save(tmp_path / "model.npz")
    assert_allclose(
        dace.pair_force(dace.Model.load(tmp_path / "model.npz"), [1, 3], speed=1),
        dace.pair_force(embedded, [1, 3], speed=1),
    )


def test_learnt_rule_is_embedded_in_its_training_data():
    arena = dace.Circle((0, 0), 20)  # wide, so that the rule has a normalised long-range term
    recording = ManyBody().placed(arena, dace.RandomForce(2)).simulate(8, duration=10, seed=0)
    rule = dace.learn_rule(recording, arena, effort=0)
    expected = dace.embed_in_group(rule, dace.trajectory_data(recording)[0])
    assert max(rule.neighbour_counts) > 1
    assert_allclose(rule.neighbour_counts, expected.neighbour_counts, rtol=0.05)


def test_invalid_arguments_are_rejected():
    group = build_focal_environment(GROUP_POSITIONS)
    with pytest.raises(TypeError, match="fitted Model"):
        dace.embed_in_group(ManyBody(), group)
    with pytest.raises(ValueError, match="no sample"):
        dace.embed_in_group(make_model(), group[:0])
    with pytest.raises(ValueError, match="neighbour_counts must be empty or have 3 values"):
        replace(make_model(), neighbour_counts=(1.0,))

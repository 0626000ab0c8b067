"""Ids are never merged or dropped, in text, workbooks and DataFrames."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import swarmlib as sw


def build_table(labels, column="id"):
    """Give each label two frames of its own, so that a merge raises no duplicate-row error."""
    frames = np.arange(2 * len(labels))
    return pd.DataFrame({"frame": frames, column: np.repeat(labels, 2), "x": frames, "y": 0.5})


@pytest.mark.parametrize(
    ("labels", "expected_ids"),
    [
        (["1.1", "1.10"], ("1.1", "1.10")),
        (["1.0", "1.00", "1.5"], ("1.0", "1.00", "1.5")),
        (["7", "007"], (7, "007")),
        (["1", "1,000"], (1, "1,000")),
        (["1000", "1E3"], (1000, "1E3")),
        (["NA", "None", "null", "Oak"], ("NA", "None", "null", "Oak")),
        (["TRUE", "True"], ("TRUE", "True")),
        (["900000000000000001", "900000000000000002"], (900000000000000001, 900000000000000002)),
        (["-1", "2", "10"], (-1, 2, 10)),
        (["1.0", "2.0"], (1, 2)),
        (["1.000000e+00", "1.200000e+01"], (1, 12)),
    ],
)
def test_ids_stay_distinct(load_table, labels, expected_ids):
    traj = load_table(build_table(labels))
    assert traj.ids == expected_ids
    assert_array_equal(traj.present.sum(axis=0), 2)


def test_unicode_variants_of_id_are_one_agent(load_table):
    labels = ["Bär 1", "Ba\N{COMBINING DIAERESIS}r 1", "Bär\N{NO-BREAK SPACE}1"]
    assert load_table(build_table(labels)).ids == ("Bär 1",)


def test_named_identity_column_is_read_as_text(load_table):
    assert load_table(build_table(["1.1", "1.10"], "who"), identity="who").ids == ("1.1", "1.10")


@pytest.mark.parametrize("marker", ["", "NA", "NaN", "-"])
def test_missing_marker_among_integers_is_dropped(load_table, marker):
    with pytest.warns(match="Dropped 2 rows"):
        traj = load_table(build_table(["900000000000000001", marker, "900000000000000002"]))
    assert traj.ids == (900000000000000001, 900000000000000002)


def test_marker_repeated_in_one_frame_is_dropped(load_table):
    table = pd.DataFrame({"frame": [0, 0, 0, 1], "id": ["a", "NA", "NA", "a"], "x": 1, "y": 2})
    with pytest.warns(match="Dropped 2 rows"):
        assert load_table(table).ids == ("a",)


def test_float_ids_beyond_integer_precision_raise():
    with pytest.raises(ValueError, match="stored as a float"):
        sw.load(build_table([9e17, 9.1e17]))


def test_videos_stay_distinct(load_table):
    table = build_table(["1.1", "1.10"], "trial").assign(id=1)
    assert load_table(table, video="1.10").positions[:, 0, 0].tolist() == [2, 3]


def test_ids_that_differ_only_in_case_give_a_warning(load_text):
    with pytest.warns(UserWarning, match="'Anna' and 'anna'"):
        assert load_text("frame,id,x,y\n0,Anna,0,0\n1,anna,1,0\n").n_agents == 2


def test_row_of_totals_raises(load_text):
    text = "id,time,x,y\na,0,1,2\na,0.5,1,2\na,1,1,2\nTotal,1.5,3,6\n"
    with pytest.raises(ValueError, match="only the last row has the id 'Total'"):
        load_text(text)
    assert load_text(text + "Total,2,3,6\n").ids == ("a", "Total")

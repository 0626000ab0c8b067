"""Encodings, decimal marks and thousands separators in text tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import swarmlib as sw


@pytest.mark.parametrize(
    ("encoding", "ids"),
    [
        *[(name, ("Bär", "Bür")) for name in ("utf-8-sig", "utf-16", "utf-32", "latin-1")],
        ("cp1252", ("Chloë", "Šárka", "Œil")),
        ("utf-8", ("¤§¶", "Ã©", "рыба", "魚🐟")),
    ],
)
@pytest.mark.parametrize("frame_count", [1, 300])
def test_each_encoding_preserves_ids_and_units(load_text, encoding, ids, frame_count):
    rows = [f"{frame},{name},1.5,2\r\n" for frame in range(frame_count) for name in ids]
    traj = load_text("# coding: ascii\r\nframe,id,x (µm),y (µm)\r\n" + "".join(rows), encoding)
    assert (set(traj.ids), traj.length_unit, traj.n_frames) == (set(ids), "µm", frame_count)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_encoding_is_detected_below_ascii_head(load_text, encoding):
    rows = [f"{frame},{name},1,2\n" for frame, name in enumerate(["a"] * 300 + ["Šárka"])]
    assert load_text("frame,id,x,y\n" + "".join(rows), encoding).ids == ("a", "Šárka")


def test_ids_in_another_code_page_stay_distinct(load_text):
    assert load_text("frame,id,x,y\n0,魚、,1,2\n1,魚。,1,2\n", "shift_jis").n_agents == 2


def test_long_ids_below_head_are_not_truncated(load_text):
    ids = ["a"] * 300 + ["zebrafish1", "zebrafish2"]
    rows = [f"{frame},{name},1,2\n" for frame, name in enumerate(ids)]
    assert load_text("frame,id,x,y\n" + "".join(rows)).ids == ("a", "zebrafish1", "zebrafish2")


@pytest.mark.parametrize("csv_options", [{}, {"sep": ";", "decimal": ","}, {"decimal": ","}])
def test_floats_round_trip_exactly(load_text, csv_options):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 2)) * 10.0 ** rng.integers(-12, 12, (2000, 2))
    table = pd.DataFrame(values, columns=["x", "y"])
    assert_array_equal(load_text(table.to_csv(**csv_options)).positions[:, 0], values)
    assert_array_equal(sw.load(table.astype(str)).positions[:, 0], values)


def build_text(separator, x_cells, y_cell):
    rows = [(frame, f'"{x}"', f'"{y_cell}"') for frame, x in enumerate(x_cells)]
    return "".join(separator.join(map(str, row)) + "\n" for row in [("frame", "x", "y"), *rows])


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("x_cells", "y_cell", "expected"),
    [
        (["1,001", "1,002"], "5.5", [1001, 1002]),
        (["999", "1.000", "1.001"], "5,5", [999, 1000, 1001]),
        (["999"] * 300 + ["1.001"], "5,5", [999] * 300 + [1001]),
        (["1,001", "1,002"], "5,5", [1.001, 1.002]),
        (["1.001", "1.002"], "5.5", [1.001, 1.002]),
        (["1.001", "1.002"], "5", [1.001, 1.002]),
        (["1,001", "1,234,567"], "5", [1001, 1234567]),
        (["1.001", "1.234,5"], "5", [1001, 1234.5]),
        (["1 001,5", "1\u202f002,5"], "5", [1001.5, 1002.5]),
        (["1'001.5", "-1'002"], "5", [1001.5, -1002]),
    ],
)
def test_thousands_separators(load_text, separator, x_cells, y_cell, expected):
    assert load_text(build_text(separator, x_cells, y_cell)).positions[:, 0, 0].tolist() == expected


@pytest.mark.parametrize(
    ("separator", "x_cells"),
    [
        (",", ["1,001", "1,002"]),
        (";", ["999", "1,001"]),
        (";", ["999", "1.001"]),
        ("\t", ["999"] * 300 + ["1.001"]),
    ],
)
def test_ambiguous_separators_raise(load_text, separator, x_cells):
    with pytest.raises(ValueError, match=r"1.001.*decimals or thousands"):
        load_text(build_text(separator, x_cells, "5"))


def test_thousands_separators_in_times(load_text):
    assert load_text("time (ms);x;y\n960;1,5;2\n1.000;2;3\n1.040;2;3\n").dt == 40
    for rows in ("960;1;2\n1.000;2;3\n1.040;2;3\n", "1.000;1,5;2\n1.040;2;3\n"):
        with pytest.raises(ValueError, match="decimals or thousands"):
            load_text("time;x;y\n" + rows)


def test_ambiguous_separators_in_cells_of_text(load_table):
    with pytest.raises(ValueError, match="decimals or thousands"):
        load_table(pd.DataFrame({"frame": [0, 1], "x": ["1,001", "1,002"], "y": 5}))


@pytest.mark.parametrize("marker", ["-", "--", "N/A", "null", "#N/A"])
def test_leading_rows_of_missing_values_are_frames(load_table, marker):
    table = pd.DataFrame([[marker] * 4] * 2 + [[1.5, 2, 3, 4]], columns=["x1", "y1", "x2", "y2"])
    assert load_table(table).present.tolist() == [[False, False], [False, False], [True, True]]


def test_leading_rows_of_unknown_text_raise(load_text):
    with pytest.raises(ValueError, match="contains 'lost'"):
        load_text("x1,y1\nlost,lost\n1,2\n")


def test_timestamp_split_by_separator_raises(load_text):
    with pytest.raises(ValueError, match="more cells than the header"):
        load_text("time,x,y\n10:00:00,100,1,2\n10:00:01,200,1,2\n")


def test_spaces_below_head_are_stripped_from_ids(load_text):
    rows = [f'{k},"a",{k},0' for k in range(300)] + ['300, "a", 300, 0']
    traj = load_text("\n".join(["frame,id,x,y", *rows, ""]))
    assert traj.ids == ("a",) and traj.present.all()


@pytest.mark.parametrize("title", ["", "\ufeffA title\n\n", '5" tank,"open\n', '"two\nlines"\n'])
@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
def test_multithreaded_parse_reads_every_row(tmp_path, title, line_ending):
    """pandas parses a file of over 5 MB in several threads."""
    positions = np.arange(120_000.0).reshape(-1, 3, 2)
    path = tmp_path / "long.csv"
    rows = [f"{k // 3},{k % 3},{2 * k},{2 * k + 1},{'note' * 25}" for k in range(60_000)]
    path.write_text(
        title + "\n".join(["frame,id,x,y,note", *rows, ""]), "utf-8", newline=line_ending
    )
    assert_array_equal(sw.load(path).positions, positions)
    with open(path, "a") as file:
        file.write("20000,0,1,5,2,5,note\n")
    with pytest.raises(ValueError, match="more cells"):
        sw.load(path)


def _write_rows(path, row_count, last_row, encoding="utf-8", preamble=""):
    rows = "".join(f"{frame},a,1.5,2.5\n" for frame in range(row_count))
    path.write_text(f"{preamble}frame,id,x,y\n{rows}{last_row}", encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_encoding_is_detected_from_last_block(tmp_path, encoding):
    path = tmp_path / "tracks.csv"
    _write_rows(path, 20_000, "0, Šárka, NA, NA\n1, Šárka, 3, 4\n", encoding)
    traj = sw.load(path)
    assert traj.ids == ("a", "Šárka")
    assert_array_equal(traj.positions[:2, 1], [[np.nan, np.nan], [3, 4]])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-32"])
def test_accented_label_in_middle_of_large_file_is_decoded(load_text, encoding):
    rows = [f"{frame},a,1.5,2.5,{'note' * 250}\n" for frame in range(2400)]
    text = "".join(["frame,id,x,y,note\n", *rows[:1200], "0,Bär,3,4,\n", *rows[1200:]])
    assert load_text(text, encoding).ids == ("a", "Bär")


def test_zero_padded_id_below_head_stays_distinct(load_text):
    rows = [f"{frame},{name},1,2\n" for frame, name in enumerate(["7"] * 300 + ["007"])]
    assert load_text("frame,id,x,y\n" + "".join(rows)).ids == (7, "007")


@pytest.mark.parametrize("preamble", ["", "a,b,c,d\n", "title\n", "\n", ",,,\n", '"a,b",c,d\n'])
def test_preamble_changes_no_row_or_error(tmp_path, preamble):
    path = tmp_path / "tracks.csv"
    _write_rows(path, 300, "300,a\n301,a,3,4\n", preamble=preamble)
    expected = [[1.5, 2.5]] * 300 + [[np.nan, np.nan], [3, 4]]
    assert_array_equal(sw.load(path).positions[:, 0], expected)
    _write_rows(path, 300, "300,a,3,4,5\n", preamble=preamble)
    with pytest.raises(ValueError, match="more cells than the header"):
        sw.load(path)

"""The command ``swarmlib report``."""

import inspect
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import swarmlib as sw
from swarmlib.__main__ import LOAD_OPTIONS, main
from swarmlib._report import _analysis, _batch, _page, _summary_table

MARKUP_NAME = "=1+1 <img src=x onerror=alert(1)> é"
PAGE_NAME = "=1+1 _img src=x onerror=alert(1)_ é.html"
MARKUP_UNIT = "</script><b>$"

#: Two agents move in parallel, 3 apart. The columns are frame, identity, x and y.
HEADERLESS_ROWS = "".join(
    f"{frame},{agent},{frame + 0.5},{3 * agent + 0.5}\n" for frame in range(6) for agent in (0, 1)
)
TABLE = "frame,id,x,y\n" + HEADERLESS_ROWS


@pytest.fixture
def skip_rendering(monkeypatch):
    """Build the figures of a page without rendering them, which takes most of the time."""
    monkeypatch.setattr(_page, "encode_figure", lambda figure: "")


@pytest.fixture
def empty_pages(tmp_path, monkeypatch):
    """Work in `tmp_path`, and write pages with no contents."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_batch, "encode_page", lambda *_: _page.PAGE_SIGNATURE)


@pytest.fixture(scope="module")
def mixed_run(tmp_path_factory):
    """The exit status and output directory of a run on a bad file, and then a good one."""
    if sys.platform == "win32":
        pytest.skip("needs angle brackets in a file name")
    directory = tmp_path_factory.mktemp("report")
    (directory / "0.csv").write_bytes(b"")
    (directory / f"{MARKUP_NAME}.csv").write_text(TABLE)
    options = ["-o", str(directory / "output"), "--fps", "2", "--length-unit", MARKUP_UNIT]
    return main(["report", str(directory), *options]), directory / "output"


def read_summary(output_directory="swarmlib-report"):
    return pd.read_csv(Path(output_directory, "summary.csv"))


def test_a_bad_file_is_reported_and_does_not_stop_the_next(mixed_run):
    exit_status, output_directory = mixed_run
    bad_row, good_row = read_summary(output_directory).itertuples()
    assert exit_status == 1
    assert bad_row.status == "error" and "empty" in bad_row.error
    assert good_row.status == "ok"
    assert (good_row.recording, good_row.page) == (f"'{MARKUP_NAME}", f"'{PAGE_NAME}")
    assert (good_row.sighting_count, good_row.duration) == (12, 2.5)
    assert (good_row.P_mean, good_row.D_NN_mean) == (1, 3)
    assert len(list(output_directory.iterdir())) == 2


def test_the_page_is_self_contained_and_shows_markup_as_text(mixed_run, browser):
    path = mixed_run[1] / PAGE_NAME
    with browser.new_page(viewport={"width": 360, "height": 700}) as page:
        events = []
        page.on("pageerror", lambda error: events.append(error))
        page.on("request", lambda request: events.append(request.url))
        page.set_content(path.read_text(encoding="utf-8"))
        assert page.inner_text("h1") == MARKUP_NAME
        assert f"lengths in {MARKUP_UNIT}" in page.inner_text("body")
        headings = page.locator("h2").all_inner_texts()
        assert headings == ["Quality", "Order parameters", "Crockers", "Player"]
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 7
        assert page.locator("swarm-player canvas").count() == 2
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert not events


def test_a_single_agent_gets_a_page_that_says_what_is_undefined(skip_rendering):
    analysis = _analysis.compute_analysis(sw.Trajectory(np.zeros((1, 1, 3))), None)
    page = _page.encode_page("one", "one.npz", analysis, ["a <warning>"]).decode()
    assert "Polarization is undefined" in page and "There is no crocker" in page
    assert "a &lt;warning&gt;" in page
    assert b"nan" not in _summary_table.encode_table([_summary_table.summarise_analysis(analysis)])


def test_many_short_tracks_need_no_grid(skip_rendering):
    rows = np.arange(200_000)  # the grid would take 160 GB
    positions = np.c_[rows // 2, rows % 2]
    traj = sw.Trajectory.from_sightings(rows // 2, rows // 4 * 2 + rows % 2, positions)
    analysis = _analysis.compute_analysis(traj, max_scale=2)
    page = _page.encode_page("long", "long.npz", analysis, []).decode()
    assert "500 of 100,000 frames" in page and "An excerpt" in page
    assert analysis.crocker.scales[-1] == 2
    assert analysis.crocker.betti[0, 0, [0, -1]].tolist() == [2, 1]


def test_every_argument_of_load_has_an_option():
    assert {"path", *LOAD_OPTIONS} == set(inspect.signature(sw.load).parameters)


def test_columns_are_selected_by_number(empty_pages, capsys):
    Path("a.txt").write_text(HEADERLESS_ROWS)
    assert main(["report", "a.txt"]) == 1
    assert "--position x y" in capsys.readouterr().err
    options = ["--frame", "0", "--identity", "1", "--position", "2", "3", "--box", "4"]
    assert main(["report", "a.txt", *options]) == 0
    assert "[1/1] a.txt" in capsys.readouterr().err
    assert read_summary()["D_NN_mean"].tolist() == [1]


def test_a_second_run_ignores_and_replaces_its_own_output(empty_pages):
    for name in ("a", "b"):
        Path(f"{name}.csv").write_text(TABLE)
        assert main(["report", ".", "-o", "."]) == 0
    assert read_summary(".")["recording"].tolist() == ["a", "b"]


@pytest.mark.parametrize("name", ["summary.csv", "a.html"])
def test_an_input_is_never_overwritten(name, empty_pages, capsys):
    Path(name).write_text(TABLE)
    assert main(["report", name, "-o", "."]) == 1
    assert "--output-directory" in capsys.readouterr().err
    assert Path(name).read_text() == TABLE


def test_each_video_of_a_table_is_reported_after_a_bad_one(empty_pages):
    rows = [f"{video},{row}" for video in "ab" for row in HEADERLESS_ROWS.split()]
    Path("all.csv").write_text("\n".join(["video,frame,id,x,y", "a,0,0,9,9", *rows]))
    assert main(["report", "all.csv"]) == 1
    outcomes = read_summary()[["recording", "status"]].to_numpy().tolist()
    assert outcomes == [["all/a", "error"], ["all/b", "ok"]]


def test_page_names_are_unique(tmp_path):
    writer = _batch.PageWriter(tmp_path, max_scale=None)
    page_names = [writer.reserve_page_name(name) for name in ("a/b", "a_b", "A_B", "../c")]
    assert page_names == ["a_b.html", "a_b_2.html", "A_B_3.html", ".._c.html"]


def test_the_module_exits_with_a_message_for_a_missing_file(empty_pages, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["swarmlib", "report", "missing.csv"])
    monkeypatch.delitem(sys.modules, "swarmlib.__main__")  # runpy warns if it is imported
    with pytest.raises(SystemExit, match="1"):
        runpy.run_module("swarmlib", run_name="__main__")
    assert capsys.readouterr().err == "swarmlib report: Found no recording in missing.csv.\n"
    assert not list(Path().iterdir())

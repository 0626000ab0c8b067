import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import swarmlib as sw

SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]


def get_pixel_colour(ax, x, y):
    ax.figure.canvas.draw()
    column, row = ax.transData.transform((x, y)).astype(int)
    return np.asarray(ax.figure.canvas.buffer_rgba())[-row, column, :3].tolist()


def test_a_crocker_is_drawn_at_its_times_and_scales(ax):
    traj = sw.Trajectory([SQUARE] * 3, dt=5, time_unit="s", length_unit=r"$\oops$")
    assert sw.plot.crocker(sw.topology.crocker(traj, np.linspace(0, 2, 41)), 1, ax) is ax
    yellow = [253, 224, 107]
    white = [255, 255, 255]
    assert [get_pixel_colour(ax, 7, scale) for scale in (0.8, 1.2, 1.6)] == [white, yellow, white]
    assert (ax.get_xlim(), ax.get_xlabel(), ax.get_yscale()) == ((0, 10), "time (s)", "linear")


def test_a_long_crocker_is_drawn_as_medians_over_its_whole_span(ax):
    betti = np.zeros((1, 24_001, 2), int)
    betti[0, 12_000:] = 1
    betti[0, ::3] = 50  # a stride or a mean would show these outliers
    sw.plot.crocker(sw.topology.Crocker(betti, np.arange(24_001.0), np.arange(2.0), "s"), 0, ax)
    colours = [get_pixel_colour(ax, time, 0.5) for time in (300, 11_700, 12_300, 23_700)]
    assert colours == [[255, 255, 255]] * 2 + [[253, 224, 107]] * 2
    assert ax.get_xlim() == (0, 24_000)
    assert ax.get_xlabel() == "time (s), median of 81 frames"


def test_a_long_vineyard_is_drawn_with_a_stride(ax):
    diagrams = [[np.array([[0.0, 1.0]])]] * 9000
    sw.plot.vineyard(sw.topology.Vineyard(diagrams, np.arange(9000.0)), 0, ax)
    assert_allclose(ax.collections[0].get_offsets()[:, 0], np.arange(0, 9000, 3))
    assert ax.get_xlabel() == "time, 1 frame in 3"


@pytest.mark.parametrize("frame_count", [1, 3])
def test_log_spaced_scales_get_a_logarithmic_axis(ax, frame_count):
    sw.plot.crocker(sw.topology.crocker([SQUARE] * frame_count, np.geomspace(0.1, 9, 9)), 0, ax)
    assert ax.get_yscale() == "log"


def test_barcode_draws_every_bar_and_clips_the_infinite_one(ax):
    sw.plot.barcode(sw.topology.persistence(SQUARE), ax, top=2)
    intervals = [line[:, 0] for lines in ax.collections[::2] for line in lines.get_segments()]
    assert_allclose(intervals, [(0, 1), (0, 1), (0, 1), (0, 2), (1, 2**0.5)])


def test_a_diagram_has_every_point(ax):
    sw.plot.diagram(sw.topology.persistence(SQUARE), ax, top=2)
    assert_allclose(ax.collections[0].get_offsets(), [(0, 1), (0, 1), (0, 1), (0, 2)])
    assert_allclose(ax.collections[1].get_offsets(), [(1, 2**0.5)])


def test_a_vineyard_shows_each_birth_and_death_at_its_time(ax):
    vineyard = sw.topology.vineyard([SQUARE, SQUARE[:2], np.multiply(SQUARE, 2)], times=[0, 5, 7])
    deaths, births = sw.plot.vineyard(vineyard, 1, ax).collections
    assert_allclose(births.get_offsets(), [(0, 1), (7, 2)])
    assert_allclose(deaths.get_offsets(), [(0, 2**0.5), (7, 8**0.5)])


def test_crocker_png_repr_leaves_no_figure_open():
    assert sw.topology.crocker([SQUARE] * 2, [0, 1])._repr_png_().startswith(b"\x89PNG")
    assert not plt.get_fignums()


@pytest.mark.parametrize("frame_count", [1, 2])  # one frame is drawn as markers
def test_a_stack_players_later_image_equals_that_of_its_alpha_alone(frame_count):
    def list_images(alphas):
        stack = sw.topology.crocker_stack([SQUARE] * frame_count, np.linspace(0, 2, 41), alphas)
        return sw.plot.stack_player(stack).panels[0]["images"]

    first_image, second_image = list_images([0, 0.1])
    assert first_image != second_image
    assert [second_image] == list_images([0.1])


def test_empty_degrees_are_refused():
    traj = sw.Trajectory([SQUARE] * 2)
    with pytest.raises(ValueError, match="degrees is empty"):
        sw.plot.player(traj, sw.topology.crocker(traj, [0, 1]), degrees=[])
    with pytest.raises(ValueError, match="degrees is empty"):
        sw.plot.stack_player(sw.topology.crocker_stack(traj, [0, 1], [0]), degrees=[])

"""The HTML page of one recording. It needs no network, and escapes all text from a user."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import plot
from .._display.labels import format_axis_label
from .._display.picture import encode_figure
from .._display.swarm import DEFAULT_MAX_FRAMES
from .._utils.validation import FloatArray
from .._utils.version import __version__
from ..plot._common import BLUE, ORDER_PARAMETER_SYMBOLS
from ..trajectory import Trajectory
from ._analysis import Analysis, compute_mean_and_deviation

#: Every page starts with these bytes, which identify a file that a later run may replace.
PAGE_SIGNATURE = b'<!doctype html><html lang="en"><meta name="generator" content="swarmlib report">'

ORDER_PARAMETER_NAMES = {
    "P": "Polarization",
    "M_ang": "Angular momentum",
    "M_abs": "Absolute angular momentum",
    "D_NN": "Nearest-neighbour distance",
}

# In inches.
QUALITY_FIGURE_SIZE = (7.5, 5.5)
SERIES_FIGURE_SIZE = (4.2, 2.2)
CROCKER_FIGURE_SIZE = (4.2, 3.2)

#: A longer series is drawn in a pale colour, under the means of about `BLOCK_COUNT` blocks.
MAX_PLAIN_SERIES_LENGTH = 1000
BLOCK_COUNT = 200

#: If the player skips more frames than this at each step, a second one shows an excerpt.
MAX_SMOOTH_FRAME_STEP = 5


def encode_page(name: str, path: str, analysis: Analysis, warnings: Sequence[str]) -> bytes:
    """Return the page of the recording `name`, which was loaded from `path`."""
    style_sheet = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    with matplotlib.style.context(["default", "swarmlib.plot.book"]):
        elements = [
            '<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(name)}</title><style>{style_sheet}</style>",
            f'<h1>{escape(name)}</h1><p class="source">{escape(path)}</p>',
            *(f'<p class="warning">{escape(warning)}</p>' for warning in warnings),
            *_render_quality(analysis),
            *_render_order_parameters(analysis),
            *_render_crockers(analysis),
            *_render_players(analysis),
            f"<footer>Written by swarmlib {__version__}. The tracks were not cleaned.</footer>",
        ]
    return PAGE_SIGNATURE + "\n".join(elements).encode(errors="backslashreplace")


def _render_quality(analysis: Analysis) -> Iterator[str]:
    yield "<h2>Quality</h2>"
    for line in repr(analysis.quality).splitlines():
        yield f'<p class="quality">{escape(line)}</p>'
    figure = Figure(QUALITY_FIGURE_SIZE)
    plot.quality(analysis.quality, figure)
    yield _render_image(figure, "Presence over time, and histograms of gaps and steps")


def _render_order_parameters(analysis: Analysis) -> Iterator[str]:
    yield '<h2>Order parameters</h2><div class="grid">'
    for key, values in analysis.order_series.items():
        title = ORDER_PARAMETER_NAMES[key]
        mean, deviation = compute_mean_and_deviation(values)
        is_distance = key == "D_NN"
        if math.isnan(mean):
            requirement = "two agents" if is_distance else "two agents with velocities"
            yield f"<p>{title} is undefined: no frame has {requirement}.</p>"
            continue
        unit = analysis.traj.length_unit if is_distance else ""
        figure = Figure(SERIES_FIGURE_SIZE)
        ax = figure.subplots()
        block_length = _draw_series(ax, analysis.traj, values)
        ax.set(title=title, ylabel=format_axis_label(ORDER_PARAMETER_SYMBOLS[key], unit))
        ax.set_ylim(0, None if is_distance else 1.02)
        caption = f"Mean {mean:.3g} {unit}".strip() + f", standard deviation {deviation:.3g}."
        if block_length > 1:
            caption += f" The dark line averages blocks of {block_length:,} frames."
        image = _render_image(figure, f"{title} over time")
        yield f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"
    yield "</div>"


def _draw_series(ax: Axes, traj: Trajectory, values: FloatArray) -> int:
    """Draw `values` against time, and return the number of frames in each averaged block."""
    ax.set_xlabel(format_axis_label("time", traj.time_unit))
    if len(values) <= MAX_PLAIN_SERIES_LENGTH:
        ax.plot(traj.times, values, ".-", color=BLUE, lw=1, ms=1.5)  # a dot shows a lone value
        return 1
    block_length = math.ceil(len(values) / BLOCK_COUNT)
    split_indices = range(block_length, len(values), block_length)
    block_times = [times.mean() for times in np.split(traj.times, split_indices)]
    means = [compute_mean_and_deviation(block)[0] for block in np.split(values, split_indices)]
    ax.plot(traj.times, values, color=BLUE, alpha=0.2, lw=0.5)
    ax.plot(block_times, means, color=BLUE, lw=1)
    return block_length


def _render_crockers(analysis: Analysis) -> Iterator[str]:
    yield "<h2>Crockers</h2>"
    crocker = analysis.crocker
    if crocker is None:
        yield "<p>There is no crocker: no sampled frame has two agents at different positions.</p>"
        return
    yield (
        "<p>The number of connected components and of loops, when agents within a distance ε are "
        f"joined. Computed for {len(crocker.times):,} of {analysis.traj.n_frames:,} frames.</p>"
    )
    yield '<div class="grid">'
    for degree in range(len(crocker.betti)):
        figure = Figure(CROCKER_FIGURE_SIZE)
        plot.crocker(crocker, degree, figure.subplots())
        yield _render_image(figure, f"Betti number of degree {degree}, over time and scale")
    yield "</div>"


def _render_players(analysis: Analysis) -> Iterator[str]:
    yield "<h2>Player</h2>"
    traj = analysis.traj
    player = plot.player(traj, analysis.crocker, caption="The whole recording.")
    yield player._repr_html_()
    if traj.n_frames > MAX_SMOOTH_FRAME_STEP * DEFAULT_MAX_FRAMES:
        start = traj.n_frames // 2
        excerpt = traj[start : start + DEFAULT_MAX_FRAMES]
        yield plot.player(excerpt, caption="An excerpt from its middle.")._repr_html_()


def _render_image(figure: Figure, description: str) -> str:
    return f'<img src="data:image/png;base64,{encode_figure(figure)}" alt="{escape(description)}">'

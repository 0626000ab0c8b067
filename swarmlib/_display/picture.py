"""Matplotlib figures as PNG images, and as player panels."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL import Image

from .player import Panel

#: In inches. A figure beside a swarm is square, so that all panels are equal.
PANEL_FIGURE_SIZE = (3.6, 3.6)

PNG_DPI = 120

#: A palette image is about a third of the size of an RGB one.
PALETTE_SIZE = 128

#: As a fraction of the axis, so that rounding does not hide a cursor at either end.
CURSOR_TOLERANCE = 1e-9


def render_png(figure: Figure) -> bytes:
    figure.set(dpi=PNG_DPI, facecolor="white")
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    buffer = io.BytesIO()
    image.quantize(PALETTE_SIZE, Image.Quantize.MAXCOVERAGE).save(buffer, "png")
    return buffer.getvalue()


def encode_figure(figure: Figure) -> str:
    return base64.b64encode(render_png(figure)).decode()


def create_picture_panel(
    figure: Figure, cursor_axes: Sequence[Axes] = (), cursor_values: ArrayLike = ()
) -> Panel:
    """Return a panel of `figure`. Its list of images may be extended to one for each frame.

    In frame i, each of `cursor_axes` has a vertical cursor at x = `cursor_values[i]`.
    """
    # Rendering fixes the layout, so it must precede reading the positions of the axes.
    images = [encode_figure(figure)]
    cursors = [_encode_cursor(ax, cursor_values) for ax in cursor_axes]
    width, height = figure.get_size_inches()
    return {"kind": "picture", "images": images, "cursors": cursors, "aspectRatio": width / height}


def _encode_cursor(ax: Axes, x_values: ArrayLike) -> dict[str, object]:
    """Return a cursor in fractions of the figure from its top left. An x off the axis is None."""
    bounds = ax.get_position()
    x_min, x_max = ax.get_xlim()
    fractions = (np.asarray(x_values) - x_min) / (x_max - x_min)
    x_positions = [
        bounds.x0 + fraction * bounds.width
        if -CURSOR_TOLERANCE <= fraction <= 1 + CURSOR_TOLERANCE
        else None
        for fraction in fractions
    ]
    return {"x": x_positions, "top": 1 - bounds.y1, "bottom": 1 - bounds.y0}

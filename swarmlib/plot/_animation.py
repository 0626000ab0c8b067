"""`save_animation`: draw the axes once, and in each frame only the agents, time and cursors."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import CircleCollection, PolyCollection
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.figure import Figure, SubFigure
from matplotlib.transforms import IdentityTransform
from mpl_toolkits.mplot3d import proj3d
from PIL import Image

from .._display.crocker import BETTI_BINS, draw_crocker, resolve_degrees
from .._display.labels import escape_mathtext, format_axis_label
from .._display.player import limit_frame_rate
from .._display.swarm import FRAMES_PER_SECOND, HEADING_COLOURS
from .._display.viewports import compute_bounding_viewports
from .._spatial.periodic import get_periods, wrap_positions
from .._utils.arrays import normalise_vectors
from .._utils.threads import show_progress
from .._utils.validation import FloatArray, check_float, check_int
from ..topology import Crocker
from ..trajectory import Trajectory, require_trajectory
from ._common import RED, require_instance
from ._crocker_cells import get_crocker_time_factor
from ._topology import get_crocker_grid
from ._video import write_gif, write_mp4

DEFAULT_MAX_FRAMES = 300

#: In inches. The swarm and the crocker each have a square panel.
PANEL_SIZE = 4.5

#: The corners of an arrowhead of length 1 that points along the real axis.
ARROW_CORNERS = np.array([0.6, -0.4 + 0.3j, -0.2, -0.4 - 0.3j])

#: The width of the view in arrow lengths: this factor × √agents, within the limits.
ARROWS_PER_WIDTH_FACTOR = 2.5
ARROWS_PER_WIDTH_LIMITS = (30, 100)

#: An agent with no heading is a dot, whose diameter is this fraction of an arrow's length.
DOT_DIAMETER_RATIO = 0.4
DOT_COLOUR = "0.4"
POINTS_PER_INCH = 72

#: The palette of a GIF has each colour at these opacities over white, for antialiased edges.
PALETTE_OPACITIES = (1, 0.75, 0.5, 0.25)
PALETTE_GREY_COUNT = 24


def save_animation(
    traj: Trajectory,
    path: str | os.PathLike[str],
    crocker: Crocker | None = None,
    *,
    degrees: Sequence[int] | None = None,
    fps: float | None = None,
    max_frames: int = DEFAULT_MAX_FRAMES,
    dpi: float = 120,
) -> None:
    """Write a swarm as a GIF or an MP4, with fixed axes and agents coloured by heading.

    Parameters
    ----------
    traj : Trajectory
        In 2D or 3D. An agent with no heading is a grey dot, and an absent one is not drawn.
    path : str or path
        Its suffix is ``.gif`` or ``.mp4``. MP4 requires the program ffmpeg.
    crocker : Crocker, optional
        Drawn beside the swarm, with a cursor at the current time.
    degrees : sequence of int, optional
        Which of the crocker's degrees to draw. By default all.
    fps : float, optional
        Frames per second of playback. By default 20, or fewer so that it lasts 4 seconds. A GIF
        allows up to 50, and rounds the time between frames to 0.01 s.
    max_frames : int
        Frames are skipped evenly to meet this limit. To show every frame of a part of a long
        recording, pass a slice, such as ``traj[3000:3300]``.
    dpi : float
        Pixels per inch. The swarm and the crocker are each 4.5 inches square.

    Returns
    -------
    None
        An existing file is replaced only once the new one is complete.

    Examples
    --------
    >>> run = sw.models.Aphids().simulate(10, duration=5, seed=0)
    >>> result = sw.topology.crocker(run, scales=np.linspace(0, 0.2, 20))
    >>> sw.plot.save_animation(run, "aphids.gif", crocker=result)
    """
    require_trajectory(traj)
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in (".gif", ".mp4"):
        raise ValueError(f"path must end in .gif or .mp4, not {path.name!r}.")
    if not traj.n_frames:
        raise ValueError("traj has no frames to animate.")
    max_frames = check_int("max_frames", max_frames, minimum=1)
    dpi = check_float("dpi", dpi, minimum=10)
    clip = traj[:: math.ceil(traj.n_frames / max_frames)]
    if fps is None:
        fps = limit_frame_rate(FRAMES_PER_SECOND, clip.n_frames)
    fps = check_float("fps", fps, exclusive_minimum=0)

    # The style is fixed, because the GIF's palette is.
    with matplotlib.style.context(["default", "swarmlib.plot.book"]):
        scene = _Scene(clip, crocker, degrees, dpi)
    images = scene.render_frames(_format_times(clip))
    if suffix == ".gif":
        write_gif(path, images, fps, _build_palette())
    else:
        write_mp4(path, images, fps)


def _format_times(traj: Trajectory) -> list[str]:
    """Return a label for each frame. A fixed number of decimals keeps the text from shifting."""
    if traj.time_unit == "frame":
        return [f"frame {time:.0f}" for time in traj.times]
    decimal_count = max(1 - math.floor(math.log10(traj.dt)), 0)  # two digits of the time step
    return [f"t = {time:.{decimal_count}f} {traj.time_unit}".strip() for time in traj.times]


class _Scene:
    """A rendered background, and the artists that are drawn over it in each frame."""

    def __init__(
        self, traj: Trajectory, crocker: Crocker | None, degrees: Sequence[int] | None, dpi: float
    ) -> None:
        panel_count = 1 if crocker is None else 2
        figure = Figure((panel_count * PANEL_SIZE, PANEL_SIZE), dpi, layout="constrained")
        self.canvas = FigureCanvasAgg(figure)
        panels = figure.subfigures(1, panel_count, squeeze=False)[0]
        self.sightings = traj.sightings
        periods = get_periods(traj.box, traj.dims)
        self.positions = wrap_positions(self.sightings.positions, periods)
        centres, widths = compute_bounding_viewports(self.positions[None], periods)
        self.view_width = widths[0]
        self.ax = _create_swarm_axes(panels[0], traj, centres[0], self.view_width)
        # The placeholder reserves the height of the title in the layout.
        self.title = panels[0].suptitle("t", alpha=0)

        crocker_axes = []
        self.cursor_times = traj.times
        if crocker is not None:
            crocker_axes = _create_crocker_axes(panels[1], crocker, degrees)
            self.cursor_times *= get_crocker_time_factor(traj, crocker)

        self.canvas.draw()
        self.background = self.canvas.copy_from_bbox(figure.bbox)
        self.title.set_alpha(1)
        self.cursors = [ax.axvline(ax.get_xlim()[0], color=RED) for ax in crocker_axes]
        self._create_agent_artists(figure)

    def _create_agent_artists(self, figure: Figure) -> None:
        """Create the arrows and the dots, whose coordinates are pixels."""
        peak_count = np.diff(self.sightings.frame_offsets).max()
        arrows_per_width = ARROWS_PER_WIDTH_FACTOR * np.sqrt(peak_count)
        self.arrow_length = max(self.ax.bbox.size) / np.clip(
            arrows_per_width, *ARROWS_PER_WIDTH_LIMITS
        )
        self.arrows = PolyCollection(
            [], cmap=ListedColormap(HEADING_COLOURS), linewidths=0, transform=IdentityTransform()
        )
        self.arrows.set(clim=(-np.pi, np.pi), figure=figure)
        dot_diameter = DOT_DIAMETER_RATIO * self.arrow_length * POINTS_PER_INCH / figure.dpi
        self.dots = CircleCollection(
            [np.pi * dot_diameter**2 / 4], facecolors=DOT_COLOUR, linewidths=0
        )
        self.dots.set(offset_transform=IdentityTransform(), figure=figure)

    def render_frames(self, labels: Sequence[str]) -> Iterator[Image.Image]:
        """Yield an RGB image of each frame, with its label as the title."""
        renderer = self.canvas.get_renderer()
        with show_progress(len(labels), "frame") as bar:
            for frame_index, label in enumerate(labels):
                self.canvas.restore_region(self.background)
                self._update_agents(frame_index)
                self.title.set_text(escape_mathtext(label))
                for cursor in self.cursors:
                    cursor.set_xdata([self.cursor_times[frame_index]] * 2)
                for artist in (self.dots, self.arrows, self.title, *self.cursors):
                    artist.draw(renderer)
                yield Image.fromarray(np.asarray(renderer.buffer_rgba())).convert("RGB")
                bar.update()

    def _update_agents(self, frame_index: int) -> None:
        rows = self.sightings.get_frame_rows(frame_index)
        positions = self.positions[rows]
        headings = np.nan_to_num(normalise_vectors(self.sightings.velocities[rows]))
        centres = self._project(positions)
        directions = self._project(positions + self.view_width * headings) - centres
        moving_mask = directions != 0
        angles = np.angle(directions[moving_mask])
        rotated_corners = np.exp(1j * angles)[:, None] * ARROW_CORNERS
        corners = centres[moving_mask, None] + self.arrow_length * rotated_corners
        self.arrows.set_verts(_as_points(corners))  # type: ignore[arg-type]  # an array is faster
        self.arrows.set_array(angles)
        self.dots.set_offsets(_as_points(centres[~moving_mask]))
        # A collection with no offsets would be drawn once, at the origin.
        self.dots.set_visible(not moving_mask.all())

    def _project(self, positions: FloatArray) -> np.ndarray:
        """Return the pixel of each of `positions` (points, dims), as a complex number."""
        if positions.shape[1] == 3:
            x, y, _ = proj3d.proj_transform(*positions.T, self.ax.get_proj())
            positions = np.column_stack([x, y])
        return self.ax.transData.transform(positions) @ np.array([1, 1j])


def _as_points(numbers: np.ndarray) -> FloatArray:
    return np.stack([numbers.real, numbers.imag], axis=-1)


def _create_swarm_axes(panel: SubFigure, traj: Trajectory, centre: FloatArray, width: float) -> Any:
    """Return 2D or 3D axes with equal scales. The projection is orthographic."""
    ax: Any
    if traj.dims == 3:
        ax = panel.add_subplot(projection="3d", proj_type="ortho")
        ax.set_box_aspect((1, 1, 1), zoom=0.9)  # the margin is for the labels
    else:
        ax = panel.add_subplot(aspect="equal")
        ax.spines[:].set_visible(True)
    for axis_name, midpoint in zip("xyz", centre):
        limits = (midpoint - width / 2, midpoint + width / 2)
        label = format_axis_label(axis_name, traj.length_unit)
        ax.set(**{f"{axis_name}lim": limits, f"{axis_name}label": label})
    if traj.dims == 2 and traj.box is not None and np.isfinite(traj.box).all():
        ax.set(xlim=(0, traj.box[0]), ylim=(0, traj.box[1]))
    ax.locator_params(nbins=5)
    if traj.dims == 2 and traj.y_axis == "down":
        ax.invert_yaxis()
    return ax


def _create_crocker_axes(
    panel: SubFigure, crocker: Crocker, degrees: Sequence[int] | None
) -> list[Axes]:
    require_instance("crocker", crocker, Crocker, "topology.crocker")
    degrees = resolve_degrees(crocker.betti, degrees)
    axes = list(panel.subplots(len(degrees), sharex=True, squeeze=False).ravel())
    for ax, degree in zip(axes, degrees):
        draw_crocker(ax, crocker.betti, get_crocker_grid(crocker), degree, has_colour_bar=True)
        ax.label_outer()
    return axes


def _build_palette() -> FloatArray:
    """Return the RGB colours that a scene contains, (colours, 3)."""
    artist_colours = np.vstack([HEADING_COLOURS[::2], to_rgb(RED)])
    tints = [1 - opacity * (1 - artist_colours) for opacity in PALETTE_OPACITIES]
    greys = np.linspace(np.zeros(3), np.ones(3), PALETTE_GREY_COUNT)
    betti_colours = [to_rgb(colour) for _, _, colour in BETTI_BINS]
    return np.unique(np.vstack([*tints, greys, betti_colours]), axis=0)

"""Players of trajectories, filtrations and crocker stacks. `_display` encodes and draws them."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from .._display.crocker import create_stack_player, resolve_degrees
from .._display.picture import PANEL_FIGURE_SIZE, create_picture_panel
from .._display.player import Player
from .._display.swarm import (
    DEFAULT_MAX_FRAMES,
    create_sightings_panel,
    create_timed_player,
    select_frames,
)
from .._display.viewports import (
    ViewportFunction,
    compute_arena_viewports,
    compute_bounding_viewports,
    compute_median_viewports,
    encode_outline,
)
from .._spatial.arena import Arena, Circle, as_arena
from .._utils.arrays import is_present
from .._utils.validation import FloatArray, as_coordinates, check_float, check_int, get_common_step
from ..measure import Groups
from ..topology import Crocker, CrockerStack, CycleTracks
from ..tracks._storage import get_presence_mask
from ..trajectory import Trajectory, as_trajectories
from ._common import require_instance
from ._crocker_cells import create_crocker_panel, find_explanation
from ._player_overlays import as_run_results, select_group_labels, select_loops
from ._topology import barcode, get_crocker_grid

#: Drawing every triangle of a larger cloud would be slow, and too dense to read.
MAX_FILTRATION_POINTS = 120

FILTRATION_SCALE_COUNT = 121
FILTRATION_FRAMES_PER_SECOND = 12
FILTRATION_INITIAL_FRAME = 24  # a fifth of the largest scale


def player(
    traj: Trajectory | Mapping[str, Trajectory],
    crocker: Crocker | None = None,
    *,
    degrees: Sequence[int] | None = None,
    follow: bool = False,
    width: float | None = None,
    arena: Arena | tuple[ArrayLike, float] | None = None,
    highlight: ArrayLike | None = None,
    groups: Groups | Mapping[str, Groups] | None = None,
    loops: CycleTracks | Mapping[str, CycleTracks] | None = None,
    explain: bool | None = None,
    max_frames: int = DEFAULT_MAX_FRAMES,
    caption: str = "",
) -> Player:
    """Return an animation of a swarm, with agents coloured by heading. Drag a 3D one to rotate it.

    Parameters
    ----------
    traj : Trajectory, or a dictionary of them
        Several play side by side under their keys, with the first one's times. They must have
        the same number of frames and the same `dt`.
    crocker : Crocker, optional
        Drawn beside the swarm, with a cursor at the current time.
    degrees : sequence of int, optional
        Which of the crocker's degrees to draw. By default all.
    follow : bool
        Move and zoom the view with the swarm, rather than show the extent of all frames.
    width : float, optional
        Follow the swarm's median position in a view of this width. Outliers may leave it.
    arena : Arena or (centre, radius), optional
        Walls and obstacles to draw and keep in view, such as a Circle in 2D or a Cuboid in 3D.
    highlight : array of bool (agents,), optional
        These agents are drawn large and red, and the others grey.
    groups : Groups, or a dictionary with keys of `traj`, optional
        From `measure.find_groups`, of `traj` or of a trajectory that it is a slice of. Each group
        keeps one colour for as long as its label lasts, and an agent that is alone is grey. There
        are 14 colours, so of more groups at once, the smallest share them.
    loops : CycleTracks, or a dictionary with keys of `traj`, optional
        From `topology.track_cycles`, likewise. Each loop is drawn through its agents, in the
        colour of its label.
    explain : bool, optional
        Whether pointing at a cell of the crocker moves to its frame and shows the components or
        loops that it counts. A click or a tap keeps the cell, the arrow keys and Page Up and Page
        Down move it, and Escape clears it. This needs a crocker of the trajectory's positions,
        which is checked from its counts, and at most 1,500 agents in a frame. By default it is on
        where that holds, but without loops if the shown frames have over 10 million pairs of
        agents. True lifts that limit, and raises ValueError for a crocker that does not match.
    max_frames : int
        Frames are skipped evenly to meet this limit, and more for a large swarm. Of more than
        1,500 agents in a frame, a sample is drawn.
    caption : str
        Shown below, and read out by screen readers.

    Returns
    -------
    Player
        One panel for each trajectory, and one for the crocker.

    Examples
    --------
    >>> walk = sw.Trajectory(np.random.default_rng(0).normal(size=(300, 10, 2)).cumsum(axis=0))
    >>> sw.plot.player(walk, follow=True, caption="Ten random walks.")
    <Player: 150 frames>
    >>> sw.plot.player({"early": walk[:50], "late": walk[250:]})
    <Player: 50 frames>
    >>> groups = sw.measure.find_groups(walk, radius=5)
    >>> sw.plot.player(walk[:50], groups=groups, loops=sw.topology.track_cycles(walk))
    <Player: 50 frames>
    """
    runs = _as_synchronised_runs(traj)
    first_run = next(iter(runs.values()))
    max_frames = check_int("max_frames", max_frames, minimum=1)
    frames = select_frames([get_presence_mask(run) for run in runs.values()], max_frames)
    if bool(follow) + (width is not None) + (arena is not None) > 1:
        raise ValueError(
            f"Only one of follow, width and arena may set the view, but follow={follow!r}, "
            f"width={width!r} and arena={arena!r}."
        )
    outline = None if arena is None else _as_arena(arena, first_run.dims).outline
    compute_viewports = _choose_viewport_function(follow, width, outline)
    if groups is not None and highlight is not None:
        raise ValueError("groups and highlight both set the agents' colours. Pass only one.")
    groups = as_run_results("groups", groups, runs)
    loops = as_run_results("loops", loops, runs)

    explanation = None
    if crocker is not None:
        require_instance("crocker", crocker, Crocker, "topology.crocker")
        degrees = resolve_degrees(crocker.betti, degrees)
        if explain is None or explain:
            explanation = find_explanation(
                runs, crocker, degrees, frames, is_required=bool(explain)
            )
    elif explain:
        raise ValueError("explain=True requires a crocker, but crocker is None.")
    if explanation is not None:
        frames = explanation.frames

    panels = []
    for name, run in runs.items():
        shown_run = run[frames]
        panel = create_sightings_panel(
            shown_run.sightings,
            run.length_unit,
            run.y_axis,
            title=str(name),
            compute_viewports=compute_viewports,
            highlight=highlight,
            group_labels=select_group_labels(groups[name], shown_run) if name in groups else None,
            loops=select_loops(loops[name], shown_run) if name in loops else None,
            features=explanation.features if explanation and explanation.name == name else None,
        )
        if outline is not None:
            panel["wall"] = encode_outline(outline)
        panels.append(panel)
    if crocker is not None:
        assert degrees is not None
        panels.append(create_crocker_panel(crocker, degrees, first_run, frames, explanation))
    times = first_run.times[frames]
    return create_timed_player(panels, times, first_run.dt, first_run.time_unit, str(caption))


def _as_synchronised_runs(traj: Trajectory | Mapping[str, Trajectory]) -> dict[str, Trajectory]:
    """Return the trajectories by title, after checking that their frames correspond."""
    runs = dict(traj) if isinstance(traj, Mapping) else {"": traj}
    if not runs:
        raise ValueError("traj is an empty dictionary. Pass at least one trajectory.")
    runs = dict(zip(runs, as_trajectories(runs.values())))
    first_run = next(iter(runs.values()))
    for name, run in runs.items():
        has_same_step = run.n_frames < 2 or get_common_step(run.dt, first_run.dt)
        if run.n_frames != first_run.n_frames or not has_same_step:
            raise ValueError(
                f"traj[{name!r}] has n_frames={run.n_frames} and dt={run.dt:g}, but the first "
                f"trajectory has n_frames={first_run.n_frames} and dt={first_run.dt:g}. Slice "
                "them to match."
            )
    return runs


def _as_arena(arena: Arena | tuple[ArrayLike, float], dims: int) -> Arena:
    if isinstance(arena, tuple | list) and len(arena) == 2 and np.shape(arena[0]) == (2,):
        arena = Circle(tuple(arena[0]), arena[1])  # type: ignore[arg-type]
    if not isinstance(arena, Arena):
        raise ValueError(
            f"arena must be a Circle, another arena or ((x, y), radius), not {arena!r}."
        )
    as_arena(arena, dims)
    return arena


def _choose_viewport_function(
    follow: bool, width: float | None, outline: FloatArray | None
) -> ViewportFunction:
    if outline is not None:
        return partial(compute_arena_viewports, outline=outline)
    if width is not None:
        width = check_float("width", width, exclusive_minimum=0)
        return partial(compute_median_viewports, width=width)
    return partial(compute_bounding_viewports, per_frame=follow)


def filtration(
    points: ArrayLike, diagrams: Sequence[ArrayLike], top: float | None = None, *, caption: str = ""
) -> Player:
    """Return the Rips complex of a point cloud, growing with the scale ε beside its barcode.

    Parameters
    ----------
    points : array (n, 2)
        At most 120 points.
    diagrams : sequence of arrays (bars, 2)
        The persistence diagram of `points` in each degree, from `topology.persistence`.
    top : float, optional
        The largest scale. By default it is set from `diagrams`, as in `barcode`.
    caption : str
        Shown below, and read out by screen readers.

    Returns
    -------
    Player
        Its slider runs over 121 scales, from 0 to `top`.

    Examples
    --------
    >>> square = [(0, 0), (1, 0), (1, 1), (0, 1)]
    >>> animation = sw.plot.filtration(square, sw.topology.persistence(square), top=2)
    >>> animation.labels[-1]
    'ε = 2'
    """
    cloud = as_coordinates("points", points)
    if cloud.ndim != 2 or cloud.shape[1] != 2 or len(cloud) > MAX_FILTRATION_POINTS:
        raise ValueError(
            f"points must have shape (n, 2) with n up to {MAX_FILTRATION_POINTS}, not "
            f"{cloud.shape}. Subsample the points, or draw the barcode alone."
        )
    max_scale = None if top is None else check_float("top", top, exclusive_minimum=0)
    figure = Figure(PANEL_FIGURE_SIZE, layout="constrained")
    ax = barcode(diagrams, figure.subplots(), max_scale)
    scales = np.linspace(0, ax.get_xlim()[1], FILTRATION_SCALE_COUNT)
    present_points = cloud[is_present(cloud)]
    complex_panel = {
        "kind": "complex",
        "points": present_points.tolist(),
        "scales": scales.tolist(),
    }
    return Player(
        panels=[complex_panel, create_picture_panel(figure, [ax], scales)],
        labels=[f"ε = {scale:.3g}" for scale in scales],
        caption=str(caption),
        frames_per_second=FILTRATION_FRAMES_PER_SECOND,
        first=FILTRATION_INITIAL_FRAME,
    )


def stack_player(
    stack: CrockerStack, *, degrees: Sequence[int] | None = None, caption: str = ""
) -> Player:
    """Return the crockers of a stack, with a slider over the smoothing α.

    Parameters
    ----------
    stack : CrockerStack
        From `topology.crocker_stack`.
    degrees : sequence of int, optional
        Which of the stack's degrees to draw. By default all.
    caption : str
        Shown below, and read out by screen readers.

    Returns
    -------
    Player
        One frame for each α. Of more than 24, some are skipped evenly.

    Examples
    --------
    >>> square = [(0, 0), (1, 0), (1, 1), (0, 1)]
    >>> stack = sw.topology.crocker_stack([square, square], np.linspace(0, 2, 21), [0, 0.1])
    >>> sw.plot.stack_player(stack, degrees=[1]).labels
    ['α = 0', 'α = 0.1']
    """
    require_instance("stack", stack, CrockerStack, "topology.crocker_stack")
    grid = get_crocker_grid(stack)
    return create_stack_player(stack.ranks, stack.alphas, grid, degrees, str(caption))

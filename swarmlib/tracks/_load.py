"""`load`: validate the arguments, and apply those that are common to every source."""

from collections.abc import Iterator, Sequence, Set
from typing import Any

from numpy.typing import ArrayLike

from .._utils.validation import check_choice, check_float
from ..trajectory import Trajectory
from ._readers.arrays import check_axes
from ._readers.directories import sort_paths
from ._readers.options import ReaderOptions
from ._readers.parts import MultiplePartsError
from ._rescaling import rescale
from ._sources import convert_source, is_path


def load(
    path: Any,
    *,
    fps: float | None = None,
    length_unit: str | None = None,
    y_axis: str | None = None,
    box: ArrayLike | None = None,
    identity: str | int | bool | None = None,
    frame: str | int | None = None,
    time: str | int | None = None,
    position: Sequence[str | int] | None = None,
    velocity: Sequence[str | int] | None = None,
    keypoint: str | Sequence[str] | None = None,
    min_likelihood: float | None = None,
    duplicates: str | None = None,
    video: int | str | None = None,
    sheet: str | Sequence[str] | None = None,
    axes: Sequence[str] | None = None,
) -> Trajectory:
    r"""Open a saved trajectory, a tracker's file or directory, a table or an array.

    Tracks are returned as stored: no gap is filled and no axis flipped. Lengths are converted only
    from longitude and latitude, which become metres, and from mixed units. If the source has no
    frame rate, time is counted in frames. No code in a file is ever run. Most sources need no
    other argument. If a source is ambiguous, the error names the argument to pass.

    Parameters
    ----------
    path : path, DataFrame, xarray object, array (frames, agents, dims), or list or dict of paths
        The source. :doc:`tracks` lists the formats. A list or a directory has one file for each
        animal of one group, as has a dict ``{id: path}``. To open several videos, use
        :func:`~swarmlib.tracks.load_recordings`.
    fps : float, optional
        Frames per second, which overrides any rate in the file.
    length_unit : str, optional
        The unit of the stored lengths. To convert them, use :func:`~swarmlib.tracks.rescale`.
    y_axis : "up" or "down", optional
        The direction in which the stored y increases.
    box : float or array (dims,), optional
        Sides of a periodic box, in the stored unit, with ``inf`` for an axis that does not wrap.
    identity, frame, time : str or int, optional
        A table's columns, by name or 0-based number. ``identity=False`` means that no column
        identifies agents.
    position : sequence of str or int, optional
        The two or three columns of coordinates.
    velocity : sequence of str or int, optional
        A table's columns of measured velocities, one for each coordinate. Unless their names state
        a unit, as in "vx (cm/s)", they are in the units of length and time that the table has
        without `fps`. By default velocities are estimated from the positions.
    keypoint : str, or a sequence of them, optional
        The body part to use, or those to average. By default all are averaged.
    min_likelihood : float, optional
        Keypoints with a lower likelihood or score are absent.
    duplicates : "first", "last", "mean" or "separate", optional
        How to combine several rows for one agent and frame. By default they raise an error.
        "separate" makes them different agents, as after a cell divides.
    video : int or str, optional
        The video to open, if a table or directory contains several.
    sheet : str, or a list of them, optional
        The table or array to open, if a workbook, HDF5 or MATLAB file contains several. A list
        names one for each animal.
    axes : sequence of str, optional
        "frames", "agents" and "dims", in the order of the axes of a stored array.

    Returns
    -------
    Trajectory
        With NaN where an agent is absent, and the source's identities in `ids`.

    Examples
    --------
    >>> from pathlib import Path
    >>> rows = ["frame,id,x,y", "0,a,0,0", "0,b,5,5", "1,a,1,0", "2,a,2,0", "2,b,5,7"]
    >>> _ = Path("tracks.csv").write_text("\n".join(rows))
    >>> traj = sw.load("tracks.csv", fps=25, length_unit="cm")
    >>> traj
    <Trajectory: 2 agents in 2D, 3 frames, dt = 0.04 s, lengths in cm, 17 % absent>
    >>> traj.ids
    ('a', 'b')
    """
    if fps is not None:
        fps = check_float("fps", fps, exclusive_minimum=0)
    if min_likelihood is not None:
        min_likelihood = check_float("min_likelihood", min_likelihood)
    if duplicates is not None:
        check_choice("duplicates", duplicates, ("first", "last", "mean", "separate"))
    if axes is not None:
        check_axes(axes)
    if isinstance(path, Iterator | Set):  # a glob yields its paths in no particular order
        path = sort_paths(path)
    if position is not None and (isinstance(position, str) or len(position) not in (2, 3)):
        raise ValueError(f"position must name 2 or 3 columns, as in ('x', 'y'), not {position!r}.")
    if velocity is not None and (isinstance(velocity, str) or len(velocity) not in (2, 3)):
        raise ValueError(
            f"velocity must name 2 or 3 columns, as in ('vx', 'vy'), not {velocity!r}."
        )
    options = ReaderOptions(
        fps=fps,
        identity=identity,
        frame=frame,
        time=time,
        position=position,
        velocity=velocity,
        keypoint=keypoint,
        min_likelihood=min_likelihood,
        duplicates=duplicates,
        video=video,
        sheet=sheet,
        axes=axes,
    )
    traj = _read_source(path, options)
    if traj.length_unit == "m" and length_unit in ("°", "deg", "degree", "degrees"):
        length_unit = None  # it describes the stored longitude and latitude, which are projected
    attributes = {"length_unit": length_unit, "y_axis": y_axis, "box": box}
    overrides = {name: value for name, value in attributes.items() if value is not None}
    return traj.replace(**overrides) if overrides else traj


def _read_source(source: Any, options: ReaderOptions) -> Trajectory:
    """Call the reader of `source`, and prefix its ValueError with the name of the source."""
    try:
        traj = convert_source(source, options)
        if "fps" not in options.consumed_names and (fps := options.consume_value("fps")):
            traj = rescale(traj, fps=fps)
        if traj.velocities_are_estimated:  # a tracker's reader may keep only a table's positions
            options.consumed_names.discard("velocity")
        options.require_all_consumed()
    except ValueError as error:
        source_name = source if is_path(source) else f"the {type(source).__name__}"
        message = f"Cannot open {source_name}: {str(error).strip()}"
        if isinstance(error, MultiplePartsError):
            raise MultiplePartsError(message, error.name, error.values) from None
        raise ValueError(message) from None
    return traj

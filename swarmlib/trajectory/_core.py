"""The Trajectory class."""

from __future__ import annotations  # xarray is imported only when a dataset is built

import dataclasses
import math
import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._spatial.packing import NO_AGENT
from .._spatial.periodic import as_box
from .._spatial.sightings import (
    Sightings,
    as_interpolation_mask,
    as_velocities,
    build_sightings,
    extract_sightings,
)
from .._utils.arrays import as_immutable, freeze_array, is_present
from .._utils.formatting import format_count
from .._utils.validation import (
    FloatArray,
    as_coordinates,
    check_choice,
    check_float,
    check_int,
    check_ints,
)
from ._archive import read_archive, write_grids, write_sightings
from ._arguments import as_ids, check_positions_shape, find_agent_indices
from ._dataset import SourceDataset, build_grid_dataset, build_sighting_dataset
from ._velocities import estimate_velocities

if TYPE_CHECKING:
    import xarray as xr

#: The fill fraction from which a 2D grid (16 bytes a cell) is no larger than a table (33 a row).
MIN_DENSE_FILL_FRACTION = 0.5


@dataclasses.dataclass(frozen=True, init=False, repr=False, eq=False)
class Trajectory:
    """The motion of a group, in evenly spaced frames.

    Slice it by frames: ``traj[100:]``, ``traj[::10]``. As the last line of a notebook cell, it is
    displayed as an animation. Its arrays are read-only, and a writable input array is copied.

    For a recording of many short tracks, use :meth:`from_sightings`, whose memory is proportional
    to the number of sightings and not to frames × agents.

    Parameters
    ----------
    positions : array (frames, agents, dims)
        In 2 or 3 dimensions. An agent with a NaN coordinate is absent from that frame.
    velocities : array (frames, agents, dims), optional
        Estimated from the positions if not given.
    dt : float
        Time between frames.
    box : float or array (dims,), optional
        Sides of a periodic box, with ``inf`` for an axis that does not wrap.
    start_time : float
        Time of the first frame.
    time_unit, length_unit : str
        Shown on the axes of plots. Empty for a model's own units, or unknown ones.
    y_axis : "up", "down" or ""
        The direction of increasing y, which is down in a video. Plots follow it. Empty if unknown.
    ids : sequence of int or str, optional
        The agents' identifiers, such as a tracker's identities. By default 0, 1, 2, ...
    velocities_are_estimated : bool
        Whether given velocities were computed from the positions, rather than measured.
    interpolated : array of bool (frames, agents), optional
        The positions that were interpolated, as by :func:`~swarmlib.tracks.fill_gaps`.
    smoothing_window : int
        The number of frames that each position was smoothed over. 1 is no smoothing.
    velocity_fit : (window, degree), optional
        The local polynomial fit that gave the velocities, as by
        :func:`~swarmlib.tracks.differentiate`.
    rule_cutoff : float, optional
        The cutoff of the rule that simulated these positions. It is the default of a dACE fit.

    Examples
    --------
    One agent moves 1 cm to the right in each frame, and another rests.

    >>> positions = [[[0, 0], [5, 5]], [[1, 0], [5, 5]], [[2, 0], [5, 5]]]
    >>> traj = sw.Trajectory(positions, dt=0.5, time_unit="s", length_unit="cm")
    >>> traj
    <Trajectory: 2 agents in 2D, 3 frames, dt = 0.5 s, lengths in cm>
    >>> traj.velocities[0]
    array([[2., 0.],
           [0., 0.]])
    >>> traj[1:].times
    array([0.5, 1. ])
    """

    dt: float
    box: FloatArray | None
    start_time: float
    time_unit: str
    length_unit: str
    y_axis: str
    ids: tuple[int | str, ...]
    velocities_are_estimated: bool
    smoothing_window: int
    velocity_fit: tuple[int, ...] | None
    rule_cutoff: float | None
    _shape: tuple[int, ...]  # (frames, agents, dims)
    # Sparse storage sets this table. Dense storage sets None, and assigns `positions`,
    # `_given_velocities` and `_interpolated`, which shadows their cached properties.
    _table: Sightings | None
    # Only slices and subsets of agents inherit it, since their positions are unchanged.
    _source: SourceDataset | None = None

    def __init__(
        self,
        positions: ArrayLike,
        velocities: ArrayLike | None = None,
        dt: float = 1.0,
        box: ArrayLike | None = None,
        *,
        start_time: float = 0.0,
        time_unit: str = "",
        length_unit: str = "",
        y_axis: str = "",
        ids: Iterable[int | str] | None = None,
        velocities_are_estimated: bool = False,
        interpolated: ArrayLike | None = None,
        smoothing_window: int = 1,
        velocity_fit: Iterable[int] | None = None,
        rule_cutoff: float | None = None,
    ) -> None:
        positions = as_immutable(as_coordinates("positions", positions))
        check_positions_shape(positions.shape)
        if velocities is not None:
            velocities = as_velocities(velocities, positions.shape)
        if interpolated is not None:
            mask = as_interpolation_mask(interpolated, positions.shape[:2]) & is_present(positions)
            interpolated = freeze_array(mask) if mask.any() else None
        vars(self).update(
            positions=positions,
            _given_velocities=velocities,
            _interpolated=interpolated,
            _shape=positions.shape,
            _table=None,
            ids=as_ids(ids, positions.shape[1]),
        )
        self._set_attributes(
            velocities is not None,
            dt=dt,
            box=box,
            start_time=start_time,
            time_unit=time_unit,
            length_unit=length_unit,
            y_axis=y_axis,
            velocities_are_estimated=velocities_are_estimated,
            smoothing_window=smoothing_window,
            velocity_fit=velocity_fit,
            rule_cutoff=rule_cutoff,
        )

    def _set_attributes(
        self,
        has_velocities: bool,
        /,
        *,
        dt: float,
        box: ArrayLike | None,
        start_time: float = 0.0,
        time_unit: str = "",
        length_unit: str = "",
        y_axis: str = "",
        velocities_are_estimated: bool = False,
        smoothing_window: int = 1,
        velocity_fit: Iterable[int] | None = None,
        rule_cutoff: float | None = None,
    ) -> None:
        """Validate and assign the attributes that do not depend on the storage."""
        if y_axis not in ("up", "down", ""):
            raise ValueError(f"y_axis must be 'up', 'down' or '' for unknown, not {y_axis!r}.")
        if velocity_fit is not None:
            velocity_fit = check_ints("velocity_fit", velocity_fit, minimum=1)
        if rule_cutoff is not None:
            rule_cutoff = check_float("rule_cutoff", rule_cutoff, exclusive_minimum=0)
        vars(self).update(
            velocities_are_estimated=not has_velocities or bool(velocities_are_estimated),
            dt=check_float("dt, the time between frames,", dt, exclusive_minimum=0),
            box=as_box(box, self.dims),
            start_time=check_float("start_time", start_time),
            time_unit=str(time_unit),
            length_unit=str(length_unit),
            y_axis=y_axis,
            smoothing_window=check_int("smoothing_window", smoothing_window, minimum=1),
            velocity_fit=velocity_fit,
            rule_cutoff=rule_cutoff,
        )

    @classmethod
    def from_sightings(
        cls,
        frame_indices: ArrayLike,
        agent_indices: ArrayLike,
        positions: ArrayLike,
        velocities: ArrayLike | None = None,
        dt: float = 1.0,
        box: ArrayLike | None = None,
        *,
        n_frames: int | None = None,
        ids: Iterable[int | str] | None = None,
        interpolated: ArrayLike | None = None,
        storage: str = "auto",
        **attributes: Any,
    ) -> Trajectory:
        """Build a trajectory from sightings, each of which is one agent in one frame.

        Parameters
        ----------
        frame_indices, agent_indices : array of int (sightings,)
            Counted from 0, in any order. No pair may occur twice.
        positions : array (sightings, dims)
            In 2 or 3 dimensions. A row with a NaN coordinate is dropped.
        velocities : array (sightings, dims), optional
            Estimated from the positions if not given.
        dt, box
            As for :class:`Trajectory`.
        n_frames : int, optional
            By default the largest frame index plus 1.
        ids : sequence of int or str, optional
            The identifier for each agent index. By default 0, 1, ... up to the largest index.
        interpolated : array of bool (sightings,), optional
            The positions that were interpolated.
        storage : "auto", "dense" or "sparse"
            Dense storage is the grid (frames, agents, dims), and sparse storage is the table of
            :attr:`sightings`. "auto" is dense if the sightings fill at least half of the grid.
        **attributes
            Any other arguments of :class:`Trajectory`, such as `length_unit`.

        Returns
        -------
        Trajectory
            Its attributes have the same meaning with either storage.

        Examples
        --------
        Three tracks of two frames each fill a third of the grid.

        >>> positions = [[0, 0], [1, 0], [5, 5], [5, 7], [9, 9], [8, 9]]
        >>> traj = sw.Trajectory.from_sightings(range(6), [0, 0, 1, 1, 2, 2], positions)
        >>> traj
        <Trajectory: 3 agents in 2D, 6 frames, dt = 1, 67 % absent>
        >>> traj.is_sparse
        True
        >>> traj.sightings.velocities[traj.sightings.get_agent_rows(1)]
        array([[0., 2.],
               [0., 2.]])
        """
        check_choice("storage", storage, ("auto", "dense", "sparse"))
        ids = None if ids is None else tuple(ids)
        n_agents = None if ids is None else len(ids)
        table = build_sightings(
            frame_indices, agent_indices, positions, velocities, interpolated, n_frames, n_agents
        )
        traj = wrap_table(table, as_ids(ids, table.n_agents), dt=dt, box=box, **attributes)
        if storage == "auto":
            is_filled = len(table) >= MIN_DENSE_FILL_FRACTION * table.n_frames * table.n_agents
            storage = "dense" if is_filled else "sparse"
        return traj if storage == "sparse" else cls(**traj._get_header(), **traj._get_arrays())

    def replace(self, **changes: Any) -> Trajectory:
        """Return a copy with some arguments changed.

        Nothing is converted. Estimated velocities are recomputed if `positions`, `dt` or `box`
        changes.

        Parameters
        ----------
        **changes
            Any arguments of :class:`Trajectory`.

        Returns
        -------
        Trajectory
            The original is unchanged. To convert units, use :func:`~swarmlib.tracks.rescale`.

        Examples
        --------
        >>> traj = sw.Trajectory([[[0, 0]], [[1, 0]]])
        >>> traj.replace(dt=0.1, length_unit="cm").velocities[0]
        array([[10.,  0.]])
        """
        arguments = self._merge_changes(changes)
        if self._table is not None and "positions" not in changes:
            return self._replace_sparse(self._table, arguments)
        positions = arguments["positions"] if "positions" in changes else self.positions
        if "velocities" not in arguments:
            arguments["velocities"] = self._given_velocities
        if "interpolated" not in arguments and self._interpolated is not None:
            has_same_cells = as_coordinates("positions", positions).shape[:2] == self._shape[:2]
            arguments["interpolated"] = self._interpolated if has_same_cells else None
        arguments["positions"] = positions
        return Trajectory(**arguments)

    def _merge_changes(self, changes: dict[str, Any]) -> dict[str, Any]:
        """Return the header and box with `changes`, and reset the arguments that they outdate."""
        arguments = self._get_header() | {"box": self.box}
        changes_motion = not changes.keys().isdisjoint({"positions", "dt", "box"})
        if "velocities" in changes or (self.velocities_are_estimated and changes_motion):
            arguments.update(velocities=None, velocities_are_estimated=False, velocity_fit=None)
        if "positions" in changes:
            arguments["rule_cutoff"] = None
        return arguments | changes

    def _replace_sparse(self, table: Sightings, arguments: dict[str, Any]) -> Trajectory:
        """Return `table` with `arguments`, in which `velocities` and `interpolated` are grids."""
        if "velocities" in arguments:
            velocities = arguments.pop("velocities")
            if velocities is not None:
                velocities = table.gather_rows(as_velocities(velocities, self._shape))
            table = dataclasses.replace(table, given_velocities=velocities)
        if "interpolated" in arguments:
            grid = arguments.pop("interpolated")
            grid = np.broadcast_to(False, self._shape[:2]) if grid is None else grid
            mask = table.gather_rows(as_interpolation_mask(grid, self._shape[:2]))
            table = dataclasses.replace(table, interpolated=mask)
        if arguments["ids"] is not self.ids:  # validation takes time proportional to the agents
            arguments["ids"] = as_ids(arguments["ids"], self.n_agents)
        return wrap_table(table, **arguments)

    def select_agents(self, agents: Iterable[int | str] | ArrayLike) -> Trajectory:
        """Return the trajectory of a subset of the agents, over all frames.

        Parameters
        ----------
        agents : sequence of int or str, or array of bool (agents,)
            Values of `ids`, in the order of the result, or a mask. A single id is accepted too.

        Returns
        -------
        Trajectory
            The selected agents keep their ids.

        Examples
        --------
        >>> traj = sw.Trajectory(np.zeros((5, 3, 2)), ids=["ewe", "lamb", "dog"])
        >>> traj.select_agents(["dog", "ewe"]).ids
        ('dog', 'ewe')
        >>> traj.select_agents([name != "dog" for name in traj.ids]).ids
        ('ewe', 'lamb')
        """
        indices = find_agent_indices(self.ids, agents)
        arguments: dict[str, Any] = self._get_header() | {
            "ids": [self.ids[index] for index in indices.tolist()]
        }
        if self._table is None:
            for name, array in self._get_arrays().items():
                arguments[name] = array if name == "box" else freeze_array(array.take(indices, 1))
            return Trajectory(**arguments)._set_source(self._source)
        new_indices = np.full(self.n_agents, NO_AGENT)
        new_indices[indices] = np.arange(len(indices))
        table = self._table.select_rows(new_indices[self._table.agent_indices] != NO_AGENT)
        columns: dict[str, Any] = get_columns(table) | {
            "agent_indices": new_indices[table.agent_indices]
        }
        subset = self.from_sightings(**columns, **arguments, box=self.box, n_frames=self.n_frames)
        return subset._set_source(self._source)

    def _set_source(self, source: SourceDataset | None) -> Trajectory:
        """Record the dataset that this new trajectory was read from, and return `self`."""
        if source is not None:
            vars(self)["_source"] = source
        return self

    @property
    def units(self) -> dict[str, Any]:
        """`time_unit`, `length_unit` and `y_axis` by name, for ``Trajectory(x, **traj.units)``."""
        return {"time_unit": self.time_unit, "length_unit": self.length_unit, "y_axis": self.y_axis}

    @property
    def n_frames(self) -> int:
        """The number of frames."""
        return self._shape[0]

    @property
    def n_agents(self) -> int:
        """The number of agents, including those that are absent from some frames."""
        return self._shape[1]

    @property
    def dims(self) -> int:
        """The number of spatial dimensions, 2 or 3."""
        return self._shape[2]

    @property
    def times(self) -> FloatArray:
        """The time of each frame, (frames,)."""
        return self.start_time + self.dt * np.arange(self.n_frames, dtype=float)

    @property
    def is_sparse(self) -> bool:
        """Whether the table of :attr:`sightings` is stored, and grids are built on first access."""
        return self._table is not None

    @cached_property
    def sightings(self) -> Sightings:
        """A read-only table with one row for each present agent in each frame.

        Rows are sorted by frame and then by agent, as in ``traj.positions[traj.present]``. The
        columns are `frame_indices`, `agent_indices` (into `ids`) and `interpolated`, each
        (sightings,), and `positions` and `velocities`, each (sightings, dims).
        ``get_frame_rows(frame_index)`` and ``get_agent_rows(agent_index)`` return the rows of one
        frame or one agent, in constant time after the first call.
        """
        if self._table is not None:
            return self._table
        table = extract_sightings(self.positions, self._given_velocities, self.interpolated)
        return dataclasses.replace(table, dt=self.dt, box=self.box)

    @cached_property
    def positions(self) -> FloatArray:
        """The positions, with NaN for an absent agent, (frames, agents, dims).

        With sparse storage this raises MemoryError if the grid does not fit. Use :attr:`sightings`.
        """
        return freeze_array(self.sightings.build_grid("positions", self.sightings.positions))

    @cached_property
    def _given_velocities(self) -> FloatArray | None:
        return None if self.sightings.given_velocities is None else self.velocities

    @cached_property
    def _interpolated(self) -> NDArray[np.bool_] | None:
        mask = self.sightings.interpolated
        if not mask.any():
            return None
        return freeze_array(self.sightings.build_grid("interpolated", mask, False))

    @property
    def present(self) -> NDArray[np.bool_]:
        """Whether each agent is in each frame, (frames, agents)."""
        if self._table is not None:
            return self._table.build_grid("present", np.ones(len(self._table), bool), False)
        return is_present(self.positions)

    @property
    def interpolated(self) -> NDArray[np.bool_]:
        """Whether each position was interpolated and not measured, (frames, agents)."""
        if self._interpolated is None:
            return np.broadcast_to(False, self._shape[:2])
        return self._interpolated

    @cached_property
    def velocities(self) -> FloatArray:
        """The velocities as given, or else by finite differences, (frames, agents, dims).

        Differences are central, and one-sided at the ends of a track. They never span a gap: an
        agent that is absent from both adjacent frames has the velocity NaN.
        """
        if self._table is not None:
            return freeze_array(self._table.build_grid("velocities", self._table.velocities))
        if self._given_velocities is not None:
            return self._given_velocities
        return estimate_velocities(self.positions, self.dt, self.box)

    def _slice_velocities(self, frames: range) -> FloatArray:
        """Return the `velocities` of `frames`, for dense storage, from the adjacent frames only."""
        if self._given_velocities is not None or "velocities" in vars(self) or frames.step > 1:
            return self.velocities[frames.start : frames.stop : frames.step]
        first_frame = max(frames.start - 1, 0)
        positions = self.positions[first_frame : frames.stop + 1]
        velocities = estimate_velocities(positions, self.dt, self.box)
        return velocities[frames.start - first_frame :][: len(frames)]

    def __getitem__(self, frames: slice) -> Trajectory:
        if not isinstance(frames, slice):
            raise TypeError(
                "A Trajectory is indexed by a slice of frames, as in traj[10:20] or traj[::5], "
                f"not by {type(frames).__name__}. For one frame, index traj.positions. For a "
                "subset of agents, call traj.select_agents."
            )
        start, stop, step = frames.indices(self.n_frames)
        if step < 0:
            raise ValueError(f"The step of a slice of frames must be positive, not {step}.")
        arguments: dict[str, Any] = self._get_header() | {
            "box": self.box,
            "dt": self.dt * step,
            "start_time": self.start_time + start * self.dt,
            "smoothing_window": math.ceil(self.smoothing_window / step),
            "velocity_fit": self.velocity_fit if step == 1 else None,
        }
        # Estimated velocities are sliced too, since estimates from the slice would be coarser.
        if self._table is not None:
            table = self._table.slice_frames(range(start, stop, step))
            return wrap_table(table, **arguments)._set_source(self._source)
        interpolated = None if self._interpolated is None else self._interpolated[frames]
        velocities = self._slice_velocities(range(start, stop, step))
        return Trajectory(
            self.positions[frames], velocities, interpolated=interpolated, **arguments
        )._set_source(self._source)

    def __getstate__(self) -> dict[str, Any]:
        omitted_names = {"velocities", "sightings", "_source"}
        if self.is_sparse:
            omitted_names |= {"positions", "_given_velocities", "_interpolated"}
        return {name: value for name, value in vars(self).items() if name not in omitted_names}

    def __repr__(self) -> str:
        parts = [
            f"{format_count(self.n_agents, 'agent')} in {self.dims}D",
            format_count(self.n_frames, "frame"),
            f"dt = {self.dt:g} {self.time_unit}".strip(),
        ]
        if self.length_unit:
            parts.append(f"lengths in {self.length_unit}")
        if self.y_axis:
            parts.append(f"y {self.y_axis}")
        if self.box is not None:
            parts.append("periodic box " + " × ".join(f"{period:g}" for period in self.box))
        cell_count = self.n_frames * self.n_agents
        sighting_count = np.count_nonzero(self.present) if self._table is None else len(self._table)
        if sighting_count < cell_count:
            absent_percentage = 100 * (1 - sighting_count / cell_count)
            rounded_percentage = float(f"{absent_percentage:.2g}")  # so that 100 is not 1e+02
            if rounded_percentage == 100 and sighting_count:  # it would look empty
                parts.append(format_count(int(sighting_count), "sighting", ","))
            else:
                parts.append(f"{rounded_percentage:g} % absent")
        interpolated_mask = self._interpolated if self._table is None else self._table.interpolated
        if interpolated_mask is not None and interpolated_mask.any():
            interpolated_count = int(interpolated_mask.sum())
            parts.append(f"{format_count(interpolated_count, 'position', ',')} interpolated")
        if self.smoothing_window > 1:
            parts.append(f"smoothed over {self.smoothing_window} frames")
        return f"<Trajectory: {', '.join(parts)}>"

    def _repr_html_(self) -> str:
        from .._display.swarm import create_sightings_panel, create_timed_player, select_frames
        from .._spatial.sparse_mask import SparseMask

        present_mask = SparseMask.from_rows(self.sightings) if self.is_sparse else self.present
        frames = select_frames([present_mask])
        panel = create_sightings_panel(self[frames].sightings, self.length_unit, self.y_axis)
        caption = repr(self)[1:-1]
        player = create_timed_player([panel], self.times[frames], self.dt, self.time_unit, caption)
        return player._repr_html_()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the trajectory to a file that :func:`swarmlib.load` opens.

        Parameters
        ----------
        path : str or path
            Used exactly as given. The usual suffix is ``.npz``.

        Returns
        -------
        None
            An existing file is replaced only once the new one is complete.

        Examples
        --------
        >>> sw.Trajectory(np.zeros((10, 3, 2)), dt=0.04, time_unit="s").save("resting.npz")
        >>> sw.load("resting.npz")
        <Trajectory: 3 agents in 2D, 10 frames, dt = 0.04 s>
        """
        if self._table is None:
            write_grids(path, self._get_header(), self._get_arrays())
        else:
            columns = get_columns(self._table) | {"box": self.box}
            write_sightings(path, self._get_header(), columns, self.n_frames)

    def to_xarray(self, layout: str = "auto") -> xr.Dataset:
        """Return a labelled copy, which :func:`swarmlib.load` reads back, also from netCDF.

        A trajectory that was loaded from a dataset of the `movement` package returns that dataset
        as its grid, with its keypoints, confidence and attributes. Its slices and subsets of agents
        return their part of it. After any other change, the grid has one keypoint, "centroid".

        Parameters
        ----------
        layout : "auto", "grid" or "sightings"
            "grid" is movement's format, with `position` (time, space, keypoint, individual).
            "sightings" has `position` (sighting, space), with a `time` and an `individual` for
            each sighting. "auto" builds no grid for sparse storage, and is otherwise "grid".

        Returns
        -------
        xarray.Dataset
            With `velocity`, `interpolated` and the coordinate `box` if the trajectory stores them.
            A known unit is in ``attrs["units"]`` of its variable or coordinate.

        Examples
        --------
        >>> traj = sw.Trajectory(np.zeros((10, 3, 2)), dt=0.04, time_unit="s", length_unit="cm")
        >>> dataset = traj.to_xarray()
        >>> dataset.position.dims, dataset.position.units
        (('time', 'space', 'keypoint', 'individual'), 'cm')
        >>> sw.load(dataset)
        <Trajectory: 3 agents in 2D, 10 frames, dt = 0.04 s, lengths in cm>
        >>> traj.to_xarray("sightings").position.shape
        (30, 2)
        """
        check_choice("layout", layout, ("auto", "grid", "sightings"))
        if layout != "sightings" and self._source is not None:
            return self._source.select_subset(self.times, self.dt, self.ids)
        if layout == "sightings" or (layout == "auto" and self.is_sparse):
            return build_sighting_dataset(self.sightings, self.times, self._get_header())
        return build_grid_dataset(self._get_arrays(), self.times, self._get_header())

    def _get_header(self) -> dict[str, Any]:
        return self.units | {
            "dt": self.dt,
            "start_time": self.start_time,
            "ids": self.ids,
            "velocities_are_estimated": self.velocities_are_estimated,
            "smoothing_window": self.smoothing_window,
            "velocity_fit": self.velocity_fit,
            "rule_cutoff": self.rule_cutoff,
        }

    def _get_arrays(self) -> dict[str, Any]:
        """Return the constructor's array arguments. For sparse storage this builds the grids."""
        arrays = {
            "positions": self.positions,
            "velocities": self._given_velocities,
            "box": self.box,
            "interpolated": self._interpolated,
        }
        return {name: array for name, array in arrays.items() if array is not None}


def wrap_table(table: Sightings, ids: tuple[int | str, ...], **attributes: Any) -> Trajectory:
    """Return a trajectory with sparse storage. `table` and `ids` must already be valid."""
    traj = object.__new__(Trajectory)
    vars(traj).update(ids=ids, _shape=(table.n_frames, table.n_agents, table.positions.shape[1]))
    traj._set_attributes(table.given_velocities is not None, **attributes)
    vars(traj)["_table"] = dataclasses.replace(table, dt=traj.dt, box=traj.box)
    return traj


def get_columns(table: Sightings) -> dict[str, Any]:
    """Return the array arguments of `Trajectory.from_sightings`, which are also the file's keys."""
    return {
        "frame_indices": table.frame_indices,
        "agent_indices": table.agent_indices,
        "positions": table.positions,
        "velocities": table.given_velocities,
        "interpolated": table.interpolated if table.interpolated.any() else None,
    }


def require_trajectory(traj: object) -> None:
    """Raise TypeError unless `traj` is a Trajectory."""
    if not isinstance(traj, Trajectory):
        raise TypeError(
            f"Expected a Trajectory, not {type(traj).__name__}. Wrap an array of positions as "
            "Trajectory(positions)."
        )


def read_trajectory(path: Path) -> Trajectory:
    """Open a file that :meth:`Trajectory.save` wrote."""
    return read_archive(path, Trajectory, Trajectory.from_sightings)

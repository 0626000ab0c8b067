"""`find_groups` and its result."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..._spatial.sightings import IndexArray
from ..._utils.arrays import freeze_array
from ..._utils.validation import check_float, check_int
from ...trajectory import Trajectory, require_trajectory
from .._pairs import compute_default_radius
from .._results import build_time_coordinate, describe_variable
from .components import find_components
from .flows import count_flows
from .formigram import find_merges, find_splits, smooth_partition
from .lineage import Lineage, build_lineage

DEFAULT_TOLERANCE_FRAMES = 6

#: In frames. Without it, a tolerance of 0.3 at dt = 0.1 would round down to 2 frames.
_ROUNDING_MARGIN = 1e-6


def find_groups(
    traj: Trajectory, radius: float | None = None, *, tolerance: float | None = None
) -> Groups:
    """Find who is with whom in each frame, and when groups split and merge.

    A group is a connected component: agents at most `radius` apart are in the same group, and so
    are chains of them. A lone agent is a group of one. The labels are not smoothed, so each frame
    has as many groups as the crocker's b₀ at that scale. Only the events depend on `tolerance`.

    A label lasts as long as its group, and is never reused:

    - At a split, the part with the most members keeps it, or in a tie the part with the lowest
      agent index. At a merge, the group that contributes the most keeps it, or in a tie the older.
    - Only consecutive frames are compared, so it outlasts a gradual change of every identity. If
      all change at once, members are matched to the nearest within `radius` in the frame before.
    - Agents that appear or disappear neither split nor merge, though a group splits if it loses
      the only agent that connected its parts. A wholly absent group resumes its label on return.

    :func:`swarmlib.plot.measure` draws the smoothed groups as bands that part and join. Its options
    are `start` and `stop` (times), `max_frames` and `max_groups`.

    Parameters
    ----------
    traj : Trajectory
        Distances are minimum images in a periodic box. They ignore an arena's walls.
    radius : float, optional
        By default 5 times the median nearest-neighbour distance, or 3 times in 3D. At a uniform
        density that encloses about 18 neighbours, so that a gap seldom arises by chance.
    tolerance : float, optional
        The longest separation that is ignored as flicker, in time units. By default 6 frames. It
        is 2ε in the ε-smoothing of a formigram (Kim and Mémoli, 2023), which retains every
        contact: two groups that touch in a single frame have merged and split.

    Returns
    -------
    Groups

    Examples
    --------
    The third agent is apart in frame 10, which is flicker, and in frames 20 to 39.

    >>> positions = np.tile([[0.0, 0], [1, 0], [2, 0]], (60, 1, 1))
    >>> positions[[10, *range(20, 40)], 2, 0] = 5
    >>> groups = sw.measure.find_groups(sw.Trajectory(positions), radius=1.5)
    >>> groups.labels[[9, 10, 20, 40]].tolist()
    [[0, 0, 0], [0, 0, 1], [0, 0, 2], [0, 0, 0]]
    >>> groups.events
       time  frame   kind  group  other_group  group_size  other_size
    0  20.0     20  split      0            2           2           1
    1  40.0     40  merge      0            2           2           1
    """
    require_trajectory(traj)
    table = traj.sightings
    if radius is None:
        radius = compute_default_radius(table)
    else:
        radius = check_float("radius", radius, exclusive_minimum=0)
    if tolerance is None:
        tolerance = DEFAULT_TOLERANCE_FRAMES * traj.dt
    tolerance = check_float("tolerance", tolerance, minimum=0)
    lineage = build_lineage(table, find_components(table, radius), radius)
    return Groups(radius, tolerance, 0.0, traj, lineage)


@dataclass(frozen=True, eq=False, repr=False)
class Groups:
    """The groups of each frame, with their splits and merges, as :func:`find_groups` returns them.

    Attributes
    ----------
    radius, tolerance : float
        As given or chosen, in the trajectory's units.
    smoothing : float
        The tolerance that :meth:`smooth` has applied to the labels. 0 for raw labels.

    Examples
    --------
    >>> traj = sw.Trajectory([[[0, 0], [1, 0], [5, 0]], [[0, 0], [np.nan, np.nan], [5, 0]]])
    >>> groups = sw.measure.find_groups(traj, radius=2)
    >>> groups.labels.tolist()
    [[0, 0, 1], [0, -1, 1]]
    >>> groups.sizes["agent_count"].tolist()
    [2, 1, 1, 1]
    """

    radius: float
    tolerance: float
    smoothing: float
    _traj: Trajectory
    _lineage: Lineage

    def __repr__(self) -> str:
        label_count = self._lineage.labels.max(initial=-1) + 1
        return (
            f"<Groups: {label_count:,} labels in {self._traj.n_frames:,} frames, "
            f"radius={self.radius:.4g}, tolerance={self.tolerance:.4g}>"
        )

    @property
    def attrs(self) -> dict[str, Any]:
        """The kind of measurement, its parameters and their units."""
        return {
            "measure": "groups",
            "radius": self.radius,
            "tolerance": self.tolerance,
            "smoothing": self.smoothing,
            "length_unit": self._traj.length_unit,
            "time_unit": self._traj.time_unit,
        }

    @cached_property
    def sighting_labels(self) -> IndexArray:
        """The label of each row of ``traj.sightings``, (sightings,)."""
        return freeze_array(self._lineage.labels[self._lineage.sighting_nodes])

    @cached_property
    def labels(self) -> IndexArray:
        """The label of each agent, or -1 if absent, (frames, agents). It is built on request."""
        name = "labels (Groups.sighting_labels needs no grid)"
        return freeze_array(self._traj.sightings.build_grid(name, self.sighting_labels, -1))

    @cached_property
    def counts(self) -> IndexArray:
        """The number of groups in each frame, (frames,)."""
        return freeze_array(np.bincount(self._lineage.frames, minlength=self._traj.n_frames))

    @cached_property
    def events(self) -> pd.DataFrame:
        """The splits and merges whose parts are apart for longer than `tolerance`.

        `time` and `frame` are those of the first frame after the event, and `kind` is "split" or
        "merge". `group` and `other_group` are the labels of the main part and the other part while
        they are apart, and `group_size` and `other_size` are their sizes. An event with three parts
        has two rows. A part that is present for less than half of `tolerance` is ignored.
        """
        lineage = self._lineage
        merges = find_merges(lineage, self._tolerance_frames)
        splits = find_splits(lineage, self._tolerance_frames)
        events = np.hstack([merges, splits])
        order = np.argsort(events[0], stable=True)
        frames, main_parts, other_parts = events[:, order]
        return pd.DataFrame(
            {
                "time": self._traj.times[frames],
                "frame": frames,
                "kind": pd.array(["merge", "split"]).take(np.intp(order >= merges.shape[1])),
                "group": lineage.labels[main_parts],
                "other_group": lineage.labels[other_parts],
                "group_size": lineage.sizes[main_parts],
                "other_size": lineage.sizes[other_parts],
            }
        )

    @cached_property
    def sizes(self) -> pd.DataFrame:
        """One row for each group in each frame: `time`, `frame`, `group` and `agent_count`."""
        return self._tabulate_nodes(np.arange(len(self._lineage.frames)))

    @cached_property
    def lifetimes(self) -> pd.DataFrame:
        """One row for each label, which is the index.

        `start` and `end` are the times of its first and last frames, and `lifetime` is
        end - start + dt. `censored` marks a group of the recording's first or last frame, whose
        true lifetime may be longer. `mean_size` and `max_size` count its agents.
        """
        table = self.sizes.groupby("group").agg(
            start=("time", "min"),
            end=("time", "max"),
            mean_size=("agent_count", "mean"),
            max_size=("agent_count", "max"),
        )
        table.insert(2, "lifetime", table["end"] - table["start"] + self._traj.dt)
        times = self._traj.times
        table["censored"] = table["start"].isin(times[:1]) | table["end"].isin(times[-1:])
        return table

    def smooth(self) -> Groups:
        """Return the groups of the smoothed formigram, whose sizes and lifetimes ignore flicker.

        At time t, two agents are together if a chain of shared groups connects them between t - ε
        and t + ε, where ε is half of `tolerance`. So merges are ε earlier, and splits ε later.

        Returns
        -------
        Groups
            With labels of its own, and a `tolerance` of 0.

        Examples
        --------
        >>> traj = sw.Trajectory([[[0, 0], [x, 0]] for x in (1, 1, 3, 1, 1)])
        >>> groups = sw.measure.find_groups(traj, radius=2)
        >>> groups.counts.tolist(), groups.smooth().counts.tolist()
        ([1, 1, 2, 1, 1], [1, 1, 1, 1, 1])
        """
        if not self.tolerance:
            return self
        nodes = smooth_partition(self._lineage, self._tolerance_frames)
        lineage = build_lineage(self._traj.sightings, nodes, self.radius)
        return Groups(self.radius, 0.0, self.tolerance, self._traj, lineage)

    def compute_flows(
        self, start: float | None = None, stop: float | None = None, max_frames: int = 60
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the groups of evenly spaced frames, and the flows between them, for a diagram.

        An agent whose track ends between two of the frames follows the majority of its last group.

        Parameters
        ----------
        start, stop : float, optional
            The first and last time. By default those of the recording.
        max_frames : int
            The largest number of frames to sample. Empty frames are skipped.

        Returns
        -------
        sizes : DataFrame
            The rows of :attr:`sizes` in the sampled frames.
        flows : DataFrame
            `source` and `target`, which are values of the index of `sizes`, and `agent_count`.

        Examples
        --------
        >>> traj = sw.Trajectory([[[0, 0], [1, 0], [x, 0]] for x in (2, 5)])
        >>> sizes, flows = sw.measure.find_groups(traj, radius=1.5).compute_flows()
        >>> flows.to_numpy().tolist()
        [[0, 1, 2], [0, 2, 1]]
        """
        max_frames = check_int("max_frames", max_frames, minimum=2)
        start = -math.inf if start is None else check_float("start", start)
        stop = math.inf if stop is None else check_float("stop", stop)
        times = self._traj.times
        frames = np.flatnonzero((self.counts > 0) & (start <= times) & (times <= stop))
        if len(frames) > max_frames:
            frames = frames[np.linspace(0, len(frames) - 1, max_frames).round().astype(int)]
        sources, targets, weights = count_flows(self._traj.sightings, self._lineage, frames)
        sizes = self._tabulate_nodes(np.flatnonzero(np.isin(self._lineage.frames, frames)))
        return sizes, pd.DataFrame({"source": sources, "target": targets, "agent_count": weights})

    def to_dataframe(self) -> pd.DataFrame:
        """Return the membership of the groups, with one row for each sighting.

        Returns
        -------
        DataFrame
            `time`, `frame`, `individual` (from ``traj.ids``) and `group`.

        Examples
        --------
        >>> traj = sw.Trajectory([[[0, 0], [5, 0]]], ids=["a", "b"])
        >>> sw.measure.find_groups(traj, radius=1).to_dataframe()
           time  frame individual  group
        0   0.0      0          a      0
        1   0.0      0          b      1
        """
        table = self._traj.sightings
        return pd.DataFrame(
            {
                "time": self._traj.times[table.frame_indices],
                "frame": table.frame_indices,
                "individual": pd.Index(self._traj.ids).take(table.agent_indices),
                "group": self.sighting_labels,
            }
        )

    def to_xarray(self) -> xr.Dataset:
        """Return the labels, the number of groups and the events, which write to netCDF.

        Returns
        -------
        xarray.Dataset
            `label` is (time, individual). For sparse storage it is (sighting,), with the
            coordinates `frame_index` and `individual_index`. `group_count` and `largest_group_size`
            are (time,). Each column of :attr:`events` is (event,), with the prefix ``event_``.

        Examples
        --------
        >>> traj = sw.Trajectory([[[0, 0], [1, 0], [5, 0]]])
        >>> sw.measure.find_groups(traj, radius=2).to_xarray()["largest_group_size"].item()
        2
        """
        traj = self._traj
        max_sizes = np.zeros(traj.n_frames, np.intp)
        np.maximum.at(max_sizes, self._lineage.frames, self._lineage.sizes)
        coordinates = {"time": build_time_coordinate(traj), "individual": np.array(traj.ids)}
        variables: dict[str, Any] = {
            "group_count": ("time", self.counts, describe_variable("number of groups")),
            "largest_group_size": ("time", max_sizes, describe_variable("size of largest group")),
        }
        if traj.is_sparse:
            variables["label"] = "sighting", self.sighting_labels, describe_variable("group")
            coordinates["frame_index"] = "sighting", traj.sightings.frame_indices
            coordinates["individual_index"] = "sighting", traj.sightings.agent_indices
        else:
            variables["label"] = ("time", "individual"), self.labels, describe_variable("group")
        for name, column in self.events.items():
            variables[f"event_{name}"] = "event", column.to_numpy(str if name == "kind" else None)
        # The figure needs the Groups itself, so the dataset names no figure.
        attrs = {name: value for name, value in self.attrs.items() if name != "measure"}
        dataset = xr.Dataset(variables, coordinates, attrs)
        dataset["event_time"].attrs = describe_variable("time", traj.time_unit)
        return dataset

    @property
    def _tolerance_frames(self) -> int:
        frame_count = self.tolerance / self._traj.dt + _ROUNDING_MARGIN
        return int(min(frame_count, 2 * self._traj.n_frames))

    def _tabulate_nodes(self, nodes: IndexArray) -> pd.DataFrame:
        frames = self._lineage.frames[nodes]
        columns = {
            "time": self._traj.times[frames],
            "frame": frames,
            "group": self._lineage.labels[nodes],
            "agent_count": self._lineage.sizes[nodes],
        }
        return pd.DataFrame(columns, index=nodes)

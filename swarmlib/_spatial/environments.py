"""Local environments: each agent's velocity, and its neighbours' offsets and velocities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._utils.formatting import format_count
from .._utils.memory import require_memory
from .._utils.units import get_length_factor, get_time_factor
from .._utils.validation import FloatArray, as_coordinates, check_float, get_common_step
from .cutoff import FrameBlock, NeighbourSearch, compute_default_cutoff, scale_block
from .neighbour_list import IntArray, build_neighbour_lists, compute_list_starts
from .periodic import apply_minimum_image, as_box, get_periods

#: An estimate for the arrays that `Environments.pairs` returns, and its temporary ones.
_BYTES_PER_PAIR = 150.0

#: The relative rounding error that a unit conversion may leave in a cutoff.
_CUTOFF_TOLERANCE = 1e-12


class Environment(NamedTuple):
    """One agent's environment: an item of :class:`Environments`, and the input of a custom rule.

    All values are in the units of the data.

    Examples
    --------
    >>> envs = sw.dace.environments([(0, 0), (3, 0)], [(1, 0), (1, 2)], cutoff=5)
    >>> env = envs[0]
    >>> env.v, env.r, env.u
    (array([1., 0.]), array([[3., 0.]]), array([[0., 2.]]))
    """

    v: FloatArray  #: its velocity, (dims,)
    r: FloatArray  #: each neighbour's position minus its own, (neighbours, dims)
    u: FloatArray  #: each neighbour's velocity minus its own, (neighbours, dims)
    past: FloatArray  #: its earlier velocities, the most recent first, (lags, dims)


class EnvironmentArrays(NamedTuple):
    """The arrays of an `Environments`, for kernels. Each agent's state is stored only once.

    Sample s has the neighbours ``neighbour_rows[start : start + count]``, where start is
    ``neighbour_starts[s]`` and count is ``neighbour_counts[s]``.
    """

    positions: FloatArray  # (agents, dims)
    velocities: FloatArray  # (agents, 1 + lags, dims)
    neighbour_rows: IntArray  # (pairs,): the concatenated neighbour lists, as indices of agents
    focal_rows: IntArray  # (samples,): the index of each sample's agent
    neighbour_starts: IntArray  # (samples,)
    neighbour_counts: IntArray  # (samples,)
    periods: FloatArray  # (samples, dims)


@dataclass(frozen=True, eq=False, repr=False)
class Environments:
    """A sequence of :class:`Environment`. Slice it, mask it, or join two with ``+``.

    :func:`environments` and :func:`trajectory_data` create one.

    Attributes
    ----------
    cutoff : float
        The radius of the neighbour search. If it was not given, the search is repeated at the
        cutoff of each basis or rule that reads these environments.
    dt : float or None
        The time between frames, if known.
    length_unit : str
        The trajectories' unit of length, or "" if unknown.
    time_unit : str
        The trajectories' unit of time, or "" if unknown.
    y_axis : str
        The direction of the trajectories' y axis: "" if unknown, or "mixed" if they differ in it.

    Examples
    --------
    >>> envs = sw.dace.environments([(0, 0), (1, 0), (9, 0)], np.ones((3, 2)), cutoff=2)
    >>> envs.counts
    array([1, 1, 0])
    >>> envs[envs.counts > 0]
    <2 environments in 2D: 1 neighbour each within 2>
    """

    table: EnvironmentArrays
    cutoff: float
    dt: float | None = None
    length_unit: str = ""
    time_unit: str = ""
    y_axis: str = ""
    search: NeighbourSearch | None = None  # only if the cutoff was not given

    @classmethod
    def of_frames(
        cls, x: FloatArray, v: FloatArray, sides: FloatArray, cutoff: float | None, dt: float | None
    ) -> Environments:
        # Return one sample for each agent in each frame. `x` is (frames, agents, dims), `v` is
        # (frames, agents, 1 + lags, dims), and an open axis has a side of inf or 0.
        positions = x
        velocities = v
        periods = np.where(sides > 0, sides, np.inf)
        search = None
        if cutoff is None:
            search = NeighbourSearch((FrameBlock(positions, periods),))
            cutoff = compute_default_cutoff(search.blocks)
        neighbour_counts, neighbour_rows = build_neighbour_lists(positions, periods, cutoff)
        sample_count = len(neighbour_counts)
        table = EnvironmentArrays(
            positions=positions.reshape(-1, len(periods)),
            velocities=velocities.reshape(-1, *velocities.shape[2:]),
            neighbour_rows=neighbour_rows,
            focal_rows=np.arange(sample_count),
            neighbour_starts=compute_list_starts(neighbour_counts),
            neighbour_counts=neighbour_counts,
            periods=periods[None].repeat(sample_count, axis=0),
        )
        return cls(table, cutoff, dt, search=search)

    @classmethod
    def joined(cls, parts: Sequence[Environments]) -> Environments:
        """Concatenate several sets of environments, as ``+`` does for two.

        Parameters
        ----------
        parts : sequence of Environments
            With the same dimension, units and number of past velocities. Those with past
            velocities must also share `dt`.

        Returns
        -------
        Environments
            The samples of `parts` in order, with the smallest of their explicit cutoffs.

        Examples
        --------
        >>> pair = sw.dace.environments([(0, 0), (1, 0)], np.ones((2, 2)), cutoff=2)
        >>> sw.dace.Environments.joined([pair, pair, pair[:1]])
        <5 environments in 2D: 1 neighbour each within 2>
        """
        state_shapes = {(part.lags, part.dims) for part in parts}
        if len(state_shapes) != 1:
            raise ValueError(
                f"Joined environments must have the same (lags, dims), not {sorted(state_shapes)}."
            )
        steps = [part.dt for part in parts]
        dt = get_common_step(*steps)
        if parts[0].lags and not dt:
            raise ValueError(
                f"Environments with past velocities must share one dt, not {set(steps)}."
            )
        units = merge_units(parts)
        explicit_cutoffs = [part.cutoff for part in parts if not part.search]
        search = None
        if explicit_cutoffs:
            cutoff = min(explicit_cutoffs)
        else:
            blocks = [block for part in parts if part.search for block in part.search.blocks]
            search = NeighbourSearch(tuple(blocks))
            cutoff = compute_default_cutoff(blocks)
        table = _concatenate_arrays([part.with_cutoff(cutoff).table for part in parts])
        return cls(table, cutoff, dt, search=search, **units)

    def with_cutoff(self, cutoff: float) -> Environments:
        # Repeat the neighbour search at `cutoff`, unless self.cutoff was given explicitly.
        if not self.search or cutoff == self.cutoff:
            return self
        starts, counts, neighbour_rows = self.search.find_neighbours(cutoff)
        table = self.table._replace(
            neighbour_rows=neighbour_rows,
            neighbour_starts=starts[self.table.focal_rows],
            neighbour_counts=counts[self.table.focal_rows],
        )
        return replace(self, table=table, cutoff=cutoff)

    def convert_units(self, length_unit: str, time_unit: str) -> tuple[Environments, float]:
        # Return a copy in other units, and the factor that converts its accelerations.
        # A quantity is unchanged if either of its units is unknown.
        length_factor = get_length_factor(self.length_unit, length_unit)
        time_factor = get_time_factor(self.time_unit, time_unit)
        if length_factor == 1 and time_factor == 1:
            return self, 1.0
        table = self.table._replace(
            positions=self.table.positions * length_factor,
            velocities=self.table.velocities * (length_factor / time_factor),
            periods=self.table.periods * length_factor,
        )
        search = self.search and NeighbourSearch(
            tuple(scale_block(block, length_factor) for block in self.search.blocks)
        )
        converted = Environments(
            table,
            self.cutoff * length_factor,
            self.dt and self.dt * time_factor,
            self.length_unit if length_factor == 1 else length_unit,
            self.time_unit if time_factor == 1 else time_unit,
            self.y_axis,
            search,
        )
        return converted, length_factor / time_factor**2

    @property
    def dims(self) -> int:
        """The number of spatial dimensions, 2 or 3."""
        return self.table.positions.shape[1]

    @property
    def lags(self) -> int:
        """The number of past velocities in each environment."""
        return self.table.velocities.shape[1] - 1

    @property
    def positions(self) -> FloatArray:
        """The position of each focal agent, (samples, dims)."""
        return self.table.positions[self.table.focal_rows]

    @property
    def velocities(self) -> FloatArray:
        """The velocity of each focal agent, (samples, dims)."""
        return self.table.velocities[self.table.focal_rows, 0]

    @property
    def counts(self) -> IntArray:
        """The number of neighbours in each environment, (samples,)."""
        return self.table.neighbour_counts.copy()

    def pairs(self) -> tuple[IntArray, FloatArray, FloatArray]:
        """List every neighbour of every sample, in flat arrays.

        Returns
        -------
        sample_indices : int array (pairs,)
            The sample that each neighbour belongs to, in ascending order.
        r : array (pairs, dims)
            The neighbour's position minus the agent's. In a periodic box, the minimum image.
        u : array (pairs, dims)
            The neighbour's velocity minus the agent's.

        Examples
        --------
        >>> envs = sw.dace.environments([(0, 0), (1, 0), (9, 0)], np.ones((3, 2)), cutoff=2)
        >>> sample_indices, r, u = envs.pairs()
        >>> sample_indices, r[:, 0]
        (array([0, 1]), array([ 1., -1.]))
        """
        table = self.table
        pair_count = int(table.neighbour_counts.sum())
        require_memory(
            _BYTES_PER_PAIR * pair_count,
            f"Listing {pair_count:,} pairs",
            "Call pairs() on a slice of the environments.",
        )
        sample_indices = np.arange(len(self)).repeat(table.neighbour_counts)
        focal_rows = table.focal_rows[sample_indices]
        neighbour_rows = self.list_neighbour_rows()
        differences = table.positions[neighbour_rows] - table.positions[focal_rows]
        offsets = apply_minimum_image.py_func(differences, table.periods[sample_indices])
        relative_velocities = table.velocities[neighbour_rows, 0] - table.velocities[focal_rows, 0]
        return sample_indices, offsets, relative_velocities

    def compute_distance_extremes(self, cutoff: float) -> FloatArray:
        # Return the distances (2, samples) to the nearest and farthest neighbours within `cutoff`.
        # Samples with no such neighbour are omitted.
        sample_indices, offsets, _ = list_pairs_within(self, cutoff)
        distances = np.linalg.norm(offsets, axis=1)
        starts = np.flatnonzero(np.diff(sample_indices, prepend=-1))
        return np.array([ufunc.reduceat(distances, starts) for ufunc in (np.minimum, np.maximum)])

    def list_neighbour_rows(self) -> IntArray:
        # Return the agent index of every neighbour of every sample, (pairs,).
        table = self.table
        # A selection of samples shares the original lists, so its own are not contiguous.
        start_offsets = table.neighbour_starts - compute_list_starts(table.neighbour_counts)
        return table.neighbour_rows[
            np.arange(table.neighbour_counts.sum()) + start_offsets.repeat(table.neighbour_counts)
        ]

    def __len__(self) -> int:
        return len(self.table.focal_rows)

    def __getitem__(self, index: Any) -> Any:
        table = self.table
        if isinstance(index, int | np.integer):
            _, offsets, relative_velocities = self[[index]].pairs()
            velocities = table.velocities[table.focal_rows[index]].copy()
            return Environment(velocities[0], offsets, relative_velocities, velocities[1:])
        selection = table._replace(
            focal_rows=np.ascontiguousarray(table.focal_rows[index]),
            neighbour_starts=np.ascontiguousarray(table.neighbour_starts[index]),
            neighbour_counts=np.ascontiguousarray(table.neighbour_counts[index]),
            periods=np.ascontiguousarray(table.periods[index]),
        )
        return replace(self, table=selection)

    def __add__(self, other: Environments) -> Environments:
        return self.joined([self, other]) if isinstance(other, Environments) else NotImplemented

    def __repr__(self) -> str:
        mean_neighbour_count = self.table.neighbour_counts.sum() / max(len(self), 1)
        sample_text = format_count(len(self), "environment", ",")
        neighbour_text = format_count(mean_neighbour_count, "neighbour", ".3g")
        history_text = f", {format_count(self.lags, 'past step')}" if self.lags else ""
        return (
            f"<{sample_text} in {self.dims}D: {neighbour_text} each within "
            f"{self.cutoff:g}{history_text}>"
        )


def _concatenate_arrays(tables: Sequence[EnvironmentArrays]) -> EnvironmentArrays:
    """Concatenate `tables`, and shift the indices of each by the lengths of the preceding ones."""
    shifted_tables = []
    agent_offset = 0
    pair_offset = 0
    for table in tables:
        shifted_table = table._replace(
            neighbour_rows=table.neighbour_rows + agent_offset,
            focal_rows=table.focal_rows + agent_offset,
            neighbour_starts=table.neighbour_starts + pair_offset,
        )
        shifted_tables.append(shifted_table)
        agent_offset += len(table.positions)
        pair_offset += len(table.neighbour_rows)
    return EnvironmentArrays(*map(np.concatenate, zip(*shifted_tables)))


def environments(
    positions: ArrayLike,
    velocities: ArrayLike,
    cutoff: float | None = None,
    *,
    box: ArrayLike | None = None,
    past: ArrayLike | None = None,
    dt: float | None = None,
) -> Environments:
    """Build the environment of each agent in one snapshot.

    Parameters
    ----------
    positions, velocities : array (agents, dims)
        In 2D or 3D, without NaN.
    cutoff : float, optional
        A neighbour is strictly nearer than this. It may be 0 or infinite. By default, each basis
        or rule that reads them gets the neighbours within its own cutoff.
    box : float or array (dims,), optional
        Sides of a periodic box. Each other agent is counted once, at its minimum image.
    past : array (lags, agents, dims), optional
        Earlier velocities, the most recent first.
    dt : float, optional
        The time between those velocities. Required with `past`.

    Returns
    -------
    Environments
        One for each agent, in the order of `positions`, with unknown units.

    Examples
    --------
    These two agents are neighbours across the edge of a periodic box:

    >>> envs = sw.dace.environments([(1, 5), (9, 5)], np.ones((2, 2)), cutoff=3, box=10)
    >>> envs[0].r
    array([[-2.,  0.]])
    """
    positions = as_coordinates("positions", positions)
    velocities = as_coordinates("velocities", velocities)
    is_snapshot = positions.ndim == 2 and positions.shape[1] in (2, 3)
    if not is_snapshot or velocities.shape != positions.shape:
        raise ValueError(
            f"positions and velocities must both have shape (agents, 2) or (agents, 3), not "
            f"{positions.shape} and {velocities.shape}. For many frames, use trajectory_data."
        )
    velocity_history = stack_past_velocities(velocities, past)
    for name, values in ("positions", positions), ("velocities or past", velocity_history):
        if np.isnan(values).any():
            raise ValueError(f"{name} contains NaN. Omit the agents that are absent.")
    if dt is not None or velocity_history.shape[1] > 1:
        dt = check_float("dt, the time between the past velocities,", dt, exclusive_minimum=0)
    dims = positions.shape[1]
    periods = get_periods(as_box(box, dims), dims)
    if cutoff is not None:
        cutoff = as_cutoff(cutoff)
    return Environments.of_frames(
        positions[None].copy(), velocity_history[None], periods, cutoff, dt
    )


def merge_units(parts: Sequence[Any]) -> dict[str, Any]:
    """Return the `length_unit`, `time_unit` and `y_axis` of `parts`, whose units must agree."""
    units = {}
    for name, get_factor in ("length_unit", get_length_factor), ("time_unit", get_time_factor):
        values = [getattr(part, name) for part in parts if getattr(part, name)] or [""]
        if any(get_factor(value, values[0]) != 1 for value in values):
            raise ValueError(
                f"The inputs differ in {name}: {sorted(set(values))}. Pass the trajectories to one "
                "call of trajectory_data, which converts them, or use tracks.rescale first."
            )
        units[name] = values[0]
    y_axes = {part.y_axis for part in parts} - {""}
    units["y_axis"] = "mixed" if len(y_axes) > 1 else "".join(y_axes)
    return units


def stack_past_velocities(velocities: FloatArray, past: ArrayLike | None) -> FloatArray:
    """Stack `velocities` (agents, dims) and `past` (lags, agents, dims) along a new axis 1."""
    shape = velocities.shape
    past_velocities = np.empty((0, *shape)) if past is None else as_coordinates("past", past)
    if past_velocities.shape[1:] != shape:
        raise ValueError(
            f"past must be a list of arrays of shape {shape}, not {past_velocities.shape}."
        )
    return np.stack([velocities, *past_velocities], axis=1)


def as_cutoff(cutoff: float) -> float:
    """Return `cutoff` as a float that is 0 or more, and may be infinite."""
    return np.inf if cutoff == np.inf else check_float("cutoff", cutoff, minimum=0)


def require_environments(envs: Environments, dims: int, cutoff: float = 0.0) -> None:
    """Raise unless `envs` has `dims` dimensions, and can supply all neighbours within `cutoff`."""
    if not isinstance(envs, Environments):
        raise TypeError(
            f"Expected Environments, not {type(envs).__name__}. Create them with dace.environments "
            "or dace.trajectory_data. For a single environment, use a slice: envs[:1]."
        )
    if envs.dims != dims:
        raise ValueError(
            f"These environments are in {envs.dims}D, and the model is for {dims}D. A basis in 3D "
            "has frame='heading' or 'vertical'; a rule has dims=3."
        )
    if not envs.search and envs.cutoff < cutoff * (1 - _CUTOFF_TOLERANCE):
        raise ValueError(
            f"These environments contain neighbours only within {envs.cutoff:g}. Rebuild them "
            f"with cutoff={cutoff:g} or more."
        )


def list_pairs_within(
    envs: Environments, cutoff: float
) -> tuple[np.ndarray, FloatArray, FloatArray]:
    """Return ``envs.pairs()``, restricted to the neighbours that are nearer than `cutoff`."""
    envs = envs.with_cutoff(cutoff)
    sample_indices, offsets, relative_velocities = envs.pairs()
    if cutoff >= envs.cutoff:
        return sample_indices, offsets, relative_velocities
    within_mask = np.linalg.norm(offsets, axis=1) < cutoff
    return sample_indices[within_mask], offsets[within_mask], relative_velocities[within_mask]

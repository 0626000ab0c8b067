"""A table with one row for each sighting, which is one agent in one frame.

It is the coordinate (COO) format of the grid (frames, agents), sorted by frame and then by agent.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._utils.arrays import as_immutable, freeze_array, is_present
from .._utils.memory import require_memory
from .._utils.sorting import argsort_indices
from .._utils.validation import FloatArray, as_coordinates, check_int
from .periodic import compute_displacement

IndexArray = NDArray[np.intp]

# Velocities are estimated in batches of this many rows, which bounds the temporary arrays.
_ROWS_PER_BATCH = 2**16

_GRID_REMEDY = (
    "Use traj.sightings, which has one row for each sighting, or first take a subset of agents "
    "with traj.select_agents(ids) and of frames with traj[start:stop]."
)


@dataclass(frozen=True, eq=False, repr=False)
class Sightings:
    """The read-only table that `Trajectory.sightings` returns and documents.

    The constructor freezes its arrays and validates nothing. `build_sightings` validates.
    """

    frame_indices: IndexArray
    agent_indices: IndexArray
    positions: FloatArray
    given_velocities: FloatArray | None
    interpolated: NDArray[np.bool_]
    n_frames: int
    n_agents: int
    dt: float = 1.0
    box: FloatArray | None = None

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                freeze_array(value)

    def __reduce__(self) -> tuple[Any, ...]:
        # Cached arrays are omitted, and the constructor freezes the unpickled ones.
        return Sightings, tuple(getattr(self, field.name) for field in fields(self))

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        return (
            f"<Sightings: {len(self):,} rows, n_frames={self.n_frames}, n_agents={self.n_agents}>"
        )

    @cached_property
    def frame_offsets(self) -> IndexArray:
        """The first row of each frame, and then the row count, (frames + 1,)."""
        return freeze_array(np.searchsorted(self.frame_indices, np.arange(self.n_frames + 1)))

    @cached_property
    def agent_order(self) -> IndexArray:
        """The row indices, sorted by agent and then by frame, (sightings,)."""
        return freeze_array(argsort_indices(self.agent_indices))

    @cached_property
    def agent_offsets(self) -> IndexArray:
        """The start of each agent in `agent_order`, and then the row count, (agents + 1,)."""
        row_counts = np.bincount(self.agent_indices, minlength=self.n_agents)
        return freeze_array(np.cumulative_sum(row_counts, include_initial=True))

    @cached_property
    def velocities(self) -> FloatArray:
        """The velocities, given or estimated as by `Trajectory.velocities`, (sightings, dims)."""
        if self.given_velocities is not None:
            return self.given_velocities
        continues_mask = ~self.find_segment_starts()[1:]
        # The sum of each row's forward and backward steps, which is then divided in place.
        velocities = np.zeros(self.positions.shape)
        durations = np.zeros(len(self))
        for start in range(0, len(self), _ROWS_PER_BATCH):
            batch = slice(start, start + _ROWS_PER_BATCH)
            start_rows = self.agent_order[:-1][batch][continues_mask[batch]]
            end_rows = self.agent_order[1:][batch][continues_mask[batch]]
            start_positions = self.positions.take(start_rows, axis=0)
            end_positions = self.positions.take(end_rows, axis=0)
            steps = compute_displacement(start_positions, end_positions, self.box)
            for rows in (start_rows, end_rows):
                velocities[rows] = velocities.take(rows, axis=0) + steps
                durations[rows] += self.dt
        durations[durations == 0] = np.nan
        velocities /= durations[:, None]
        return freeze_array(velocities)

    def get_frame_rows(self, frame_index: int) -> slice:
        """Return the rows of one frame, in order of agent. A negative index counts from the end."""
        index = _normalise_index("frame_index", frame_index, self.n_frames)
        return slice(*self.frame_offsets[index : index + 2].tolist())

    def get_agent_rows(self, agent_index: int) -> IndexArray:
        """Return the rows of one agent, in order of frame. A negative index counts from the end."""
        index = _normalise_index("agent_index", agent_index, self.n_agents)
        return self.agent_order[self.agent_offsets[index] : self.agent_offsets[index + 1]]

    def find_segment_starts(self, max_gap: int = 0) -> NDArray[np.bool_]:
        """Return a mask over `agent_order` of the rows that start a segment.

        A segment is a maximal part of a track with no gap of more than `max_gap` absent frames.
        """
        start_mask = np.ones(len(self), dtype=bool)
        start_mask[1:] = np.diff(self.agent_indices[self.agent_order]) != 0
        start_mask[1:] |= np.diff(self.frame_indices[self.agent_order]) > max_gap + 1
        return start_mask

    def select_rows(self, rows: slice | np.ndarray) -> Sightings:
        """Return the table of `rows`, a slice, mask or index array. It is not sorted again."""
        velocities = self.given_velocities
        return replace(
            self,
            frame_indices=self.frame_indices[rows],
            agent_indices=self.agent_indices[rows],
            positions=self.positions[rows],
            given_velocities=None if velocities is None else velocities[rows],
            interpolated=self.interpolated[rows],
        )

    def slice_frames(self, frames: range) -> Sightings:
        """Return the table of `frames`, renumbered from 0, with this table's `velocities`."""
        first_row, stop_row = np.searchsorted(self.frame_indices, [frames.start, frames.stop])
        table = replace(self, given_velocities=self.velocities)
        table = table.select_rows(slice(first_row, stop_row))
        if frames.step > 1:
            table = table.select_rows((table.frame_indices - frames.start) % frames.step == 0)
        frame_indices = (table.frame_indices - frames.start) // frames.step
        return replace(table, frame_indices=frame_indices, n_frames=len(frames))

    def build_grid(self, name: str, values: np.ndarray, fill_value: Any = np.nan) -> np.ndarray:
        """Return `values` (sightings, ...) as a new grid (frames, agents, ...), if it fits.

        A MemoryError calls the grid `name`.
        """
        shape = (self.n_frames, self.n_agents, *values.shape[1:])
        require_memory(
            np.prod(shape, dtype=float) * values.itemsize,
            f"The grid of {name} for {self.n_frames:,} frames × {self.n_agents:,} agents",
            _GRID_REMEDY,
        )
        grid = np.full(shape, fill_value, dtype=values.dtype)
        grid[self.frame_indices, self.agent_indices] = values
        return grid

    def gather_rows(self, grid: np.ndarray) -> np.ndarray:
        """Return the values (sightings, ...) of `grid` (frames, agents, ...)."""
        return grid[self.frame_indices, self.agent_indices]


def build_sightings(
    frame_indices: ArrayLike,
    agent_indices: ArrayLike,
    positions: ArrayLike,
    velocities: ArrayLike | None,
    interpolated: ArrayLike | None,
    n_frames: int | None,
    n_agents: int | None,
) -> Sightings:
    """Validate and sort the columns of a table, and drop the rows with a NaN coordinate.

    A count that is None is the largest index plus 1. The input arrays are copied.
    """
    positions = as_coordinates("positions", positions)
    if positions.ndim != 2 or positions.shape[1] not in (2, 3):
        raise ValueError(
            f"positions must have shape (sightings, dims) with dims 2 or 3, not {positions.shape}."
        )
    row_count = len(positions)
    if n_frames is not None:
        n_frames = check_int("n_frames", n_frames, minimum=0)
    frames, n_frames = _as_indices("frame_indices", frame_indices, row_count, "n_frames", n_frames)
    agents, n_agents = _as_indices("agent_indices", agent_indices, row_count, "len(ids)", n_agents)
    if n_frames * max(n_agents, 1) > np.iinfo(np.int64).max:
        raise ValueError(
            f"{n_frames:,} frames × {n_agents:,} agents overflows a 64-bit index. Number "
            "frame_indices and agent_indices consecutively from 0."
        )
    if velocities is not None:
        velocities = as_velocities(velocities, positions.shape)
    interpolated = np.zeros(row_count, bool) if interpolated is None else interpolated
    interpolated = as_interpolation_mask(interpolated, (row_count,))
    rows = _sort_present_rows(frames * n_agents + agents, is_present(positions), n_agents)
    return Sightings(
        frames[rows],
        agents[rows],
        positions.take(rows, axis=0),
        None if velocities is None else velocities.take(rows, axis=0),
        interpolated[rows],
        n_frames,
        n_agents,
    )


def extract_sightings(
    positions: FloatArray, velocities: FloatArray | None, interpolated: NDArray[np.bool_]
) -> Sightings:
    """Return the table of the present cells of grids (frames, agents, ...)."""
    present_mask = is_present(positions)
    cell_indices = np.flatnonzero(present_mask)
    frame_indices, agent_indices = np.divmod(cell_indices, max(present_mask.shape[1], 1))
    dims = positions.shape[2]
    # take is several times faster than a boolean mask on a short last axis.
    return Sightings(
        frame_indices,
        agent_indices,
        positions.reshape(-1, dims).take(cell_indices, axis=0),
        None if velocities is None else velocities.reshape(-1, dims).take(cell_indices, axis=0),
        interpolated[present_mask],
        *present_mask.shape,
    )


def as_velocities(velocities: ArrayLike, shape: tuple[int, ...]) -> FloatArray:
    """Return `velocities` as an immutable array. `shape` is that of the positions."""
    array = as_immutable(as_coordinates("velocities", velocities))
    if array.shape != shape:
        raise ValueError(
            f"velocities has shape {array.shape} and positions {shape}. "
            "Pass one velocity per position, or velocities=None to estimate them."
        )
    return array


def as_interpolation_mask(interpolated: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Return `interpolated` as an array, or raise ValueError unless it is bool and has `shape`."""
    mask = np.asarray(interpolated)
    if mask.dtype != bool or mask.shape != shape:
        raise ValueError(
            f"interpolated must be a bool array of shape {shape}, not {mask.dtype} of shape "
            f"{mask.shape}."
        )
    return mask


def _as_indices(
    name: str, values: ArrayLike, row_count: int, count_name: str, count: int | None
) -> tuple[IndexArray, int]:
    """Return `values`, which must be in range(`count`), and `count` or its default."""
    indices = np.asarray(values)
    if indices.shape != (row_count,) or (row_count and indices.dtype.kind not in "iu"):
        raise ValueError(
            f"{name} must have one integer for each of the {row_count} rows of positions, but it "
            f"is {indices.dtype} of shape {indices.shape}."
        )
    if row_count and indices.min() < 0:
        raise ValueError(f"{name} must be 0 or more, but it contains {indices.min()}.")
    min_count = int(indices.max()) + 1 if row_count else 0
    if count is not None and count < min_count:
        raise ValueError(
            f"{name} must be less than {count_name} = {count}, but it contains {min_count - 1}."
        )
    return indices.astype(np.intp, copy=False), min_count if count is None else count


def _sort_present_rows(
    cell_indices: IndexArray, present_mask: NDArray[np.bool_], n_agents: int
) -> IndexArray:
    """Return the present rows, sorted by their flat index in the grid, which must be unique."""
    rows = np.argsort(cell_indices, stable=True)
    rows = rows[present_mask[rows]]
    sorted_cells = cell_indices[rows]
    duplicate_cells = sorted_cells[1:][sorted_cells[1:] == sorted_cells[:-1]]
    if len(duplicate_cells):
        raise ValueError(
            "frame_indices and agent_indices repeat the pair "
            f"{divmod(int(duplicate_cells[0]), n_agents)}. An agent has at most one position in "
            "each frame."
        )
    return rows


def _normalise_index(name: str, index: int, count: int) -> int:
    if not -count <= index < count:
        raise IndexError(f"{name} must be from {-count} to {count - 1}, not {index}.")
    return index % count

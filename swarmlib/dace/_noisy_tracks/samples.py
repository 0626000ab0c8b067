"""The samples of a segment as flat arrays, in the order in which the Kalman filter reads them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._utils.arrays import find_last_present
from ..._utils.validation import FloatArray


class SampleTable(NamedTuple):
    """Occupied cells of a grid (frames, agents), ordered by agent and then by frame.

    A *run* is a sequence of samples over which the filter propagates its state. A sample that the
    filter cannot use is a run of its own, with no innovation.
    """

    cell_indices: np.ndarray  # (samples,): indices into the flattened grid
    start_mask: np.ndarray  # (samples,): it is the first of a run
    innovation_mask: np.ndarray  # (samples,): it is usable, and its next position was measured
    gap_weights: FloatArray  # (samples, 3), from `gaps.compute_gap_weights`
    rotations: np.ndarray  # (samples, 2), complex: to the heading's axes, from world and previous

    def gather_values(self, grid: FloatArray) -> FloatArray:
        """Return the values (samples, dims) of `grid` (frames, agents, dims)."""
        return grid.reshape(-1, grid.shape[2]).take(self.cell_indices, axis=0)

    def split_runs(self, batch_size: int) -> Iterator[tuple[slice, SampleTable]]:
        """Yield the rows and the table of each batch: whole runs, of about `batch_size` samples."""
        run_starts = np.flatnonzero(self.start_mask)
        _, first_runs = np.unique(run_starts // batch_size, return_index=True)
        for start, stop in pairwise([*run_starts[first_runs], len(self.start_mask)]):
            yield slice(start, stop), SampleTable(*(field[start:stop] for field in self))


def build_sample_table(
    occupied_mask: np.ndarray,
    valid_mask: np.ndarray,
    present_mask: np.ndarray,
    gap_weights: FloatArray,
    headings: np.ndarray,
) -> SampleTable:
    """Return the cells of `occupied_mask`. Row ``frame + 1`` of `present_mask` is that `frame`."""
    # A run starts from two consecutive measurements, and continues while the samples are valid.
    candidate_mask = valid_mask & present_mask[:-2] & present_mask[1:-1]
    last_events = find_last_present(candidate_mask | ~valid_mask)
    active_mask = np.take_along_axis(candidate_mask, last_events, axis=0)
    start_mask = np.ones_like(active_mask)
    start_mask[1:] = ~(active_mask[1:] & active_mask[:-1])
    agent_indices, frame_indices = np.nonzero(occupied_mask.T)
    cell_indices = frame_indices * valid_mask.shape[1] + agent_indices
    from_world = headings.take(cell_indices).conj()
    return SampleTable(
        cell_indices=cell_indices,
        start_mask=start_mask.take(cell_indices),
        innovation_mask=(active_mask & present_mask[2:]).take(cell_indices),
        gap_weights=gap_weights[frame_indices, agent_indices],
        rotations=np.c_[from_world, from_world / np.roll(from_world, 1)],
    )


def concatenate_tables(tables: Sequence[SampleTable]) -> SampleTable:
    """Return the runs of all `tables`. Each cell index still refers to its own table's grid."""
    return SampleTable(*map(np.concatenate, zip(*tables)))

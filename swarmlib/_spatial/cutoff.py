"""The default neighbour cutoff, and a neighbour search that can be repeated at another cutoff."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._utils.arrays import is_present
from .._utils.validation import FloatArray
from .nearest import compute_nearest_distances
from .neighbour_list import IntArray, build_neighbour_lists, compute_list_starts

#: The ratio of the default cutoff to the median nearest-neighbour distance, by dimension. At a
#: uniform density, both enclose about 18 neighbours.
CUTOFF_PER_SPACING = {2: 5.0, 3: 3.0}

#: The spacing is measured in evenly spaced frames, up to these totals, which bound its cost.
MAX_SAMPLED_FRAMES = 50
MAX_SAMPLED_POSITIONS = 20_000


class FrameBlock(NamedTuple):
    """Frames that share their agents and their periodic box."""

    positions: FloatArray  # (frames, agents, dims)
    periods: FloatArray
    rule_cutoff: float | None = None  # as in Trajectory


def compute_default_cutoff(blocks: Sequence[FrameBlock]) -> float:
    """Return a multiple of the median nearest-neighbour distance, or 0 if there is no pair.

    If rules simulated all the `blocks`, return the largest of their cutoffs.
    """
    if blocks and all(block.rule_cutoff for block in blocks):
        return max(block.rule_cutoff or 0.0 for block in blocks)
    agent_counts = [is_present(block.positions).sum(axis=1) for block in blocks]
    frames = [
        (block, frame_index)
        for block, counts in zip(blocks, agent_counts)
        for frame_index in np.flatnonzero(counts > 1)
    ]
    if not frames:
        return 0.0
    max_agent_count = max(int(counts.max(initial=0)) for counts in agent_counts)
    sample_count = min(
        len(frames), MAX_SAMPLED_FRAMES, 1 + MAX_SAMPLED_POSITIONS // max_agent_count
    )
    # The midpoints of sample_count equal intervals.
    sample_indices = (2 * np.arange(sample_count) + 1) * len(frames) // (2 * sample_count)
    nearest_distances = []
    for sample_index in sample_indices:
        block, frame_index = frames[sample_index]
        distances = compute_nearest_distances(block.positions[frame_index, None], block.periods)
        nearest_distances.append(distances[0])
    return scale_spacing(np.concatenate(nearest_distances), len(blocks[0].periods))


def scale_spacing(nearest_distances: FloatArray, dims: int) -> float:
    """Return the default cutoff for `nearest_distances`, or 0 if none is positive."""
    distances = nearest_distances[nearest_distances > 0]
    return CUTOFF_PER_SPACING[dims] * float(np.median(distances)) if len(distances) else 0.0


def scale_block(block: FrameBlock, factor: float) -> FrameBlock:
    """Return `block` with all its lengths multiplied by `factor`."""
    rule_cutoff = block.rule_cutoff and factor * block.rule_cutoff
    return FrameBlock(factor * block.positions, factor * block.periods, rule_cutoff)


@dataclass(frozen=True, eq=False)
class NeighbourSearch:
    """The source frames of an `Environments`. Its slices share them, and the cached last result."""

    blocks: tuple[FrameBlock, ...]
    _cache: dict[float, tuple[IntArray, ...]] = field(default_factory=dict, repr=False)

    def find_neighbours(self, cutoff: float) -> tuple[IntArray, ...]:
        """Return each list's start and length, and the neighbours, indexed across all blocks."""
        if (cached_lists := self._cache.get(cutoff)) is not None:
            return cached_lists
        counts_by_block = []
        neighbours_by_block = []
        row_offset = 0
        for block in self.blocks:
            counts, neighbours = build_neighbour_lists(block.positions, block.periods, cutoff)
            counts_by_block.append(counts)
            neighbours_by_block.append(neighbours + row_offset)
            row_offset += len(counts)
        counts = np.concatenate(counts_by_block)
        neighbour_lists = compute_list_starts(counts), counts, np.concatenate(neighbours_by_block)
        self._cache.clear()
        self._cache[cutoff] = neighbour_lists
        return neighbour_lists

    def __reduce__(self) -> tuple:
        """Omit the cache, which would change the fingerprint of a sweep's input."""
        return NeighbourSearch, (self.blocks,)

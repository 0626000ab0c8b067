"""The edges of bins, and the search for the bin of a distance inside a kernel."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._utils.jit import inlined
from .._utils.validation import FloatArray, as_float_array

#: A distance this close to an edge, relative to it, equals it. Whole-pixel data have many such
#: distances, whose bin would otherwise depend on rounding and so on the unit.
DISTANCE_TOLERANCE = 1e-12

#: The entries of `DistanceBins.first_indices` for each edge.
_LOOKUP_ENTRIES_PER_EDGE = 32


class DistanceBins(NamedTuple):
    """Bins that include their lower edge. Bin 0 is below all edges, and the last is above all."""

    upper_edges: FloatArray  # (edges + 1,)
    first_indices: NDArray[np.uint64]  # the lowest bin of each equal interval of distance
    entries_per_length: float


def as_edges(bins: ArrayLike, minimum: float = -math.inf) -> FloatArray:
    """Return a copy of `bins`, which must be increasing edges of at least `minimum`."""
    edges = np.array(as_float_array("bins", bins))
    is_sequence = edges.ndim == 1 and len(edges) > 1 and np.isfinite(edges).all()
    if not (is_sequence and edges[0] >= minimum and (np.diff(edges) > 0).all()):
        bound = f" of {minimum:g} or more" if math.isfinite(minimum) else ""
        raise ValueError(
            f"bins must be an integer, or at least 2 finite, increasing edges{bound}, not "
            f"{np.array2string(edges, threshold=10)}."
        )
    return edges


def build_distance_bins(edges: FloatArray, *, includes_last_edge: bool = False) -> DistanceBins:
    upper_edges = np.append(edges * (1 - DISTANCE_TOLERANCE), np.inf)
    if includes_last_edge:
        upper_edges[-2] = edges[-1] * (1 + DISTANCE_TOLERANCE)
    entry_count = _LOOKUP_ENTRIES_PER_EDGE * len(edges)
    first_indices = np.searchsorted(upper_edges, np.linspace(0, edges[-1], entry_count + 1))
    return DistanceBins(upper_edges, first_indices.astype(np.uint64), entry_count / edges[-1])


@inlined
def find_bin_index(bins: DistanceBins, squared_distance: float) -> int:
    """Return the bin of a distance that exceeds the last edge by no more than rounding."""
    distance = math.sqrt(squared_distance)
    # Unsigned indices need no check for a negative value.
    bin_index = bins.first_indices[np.uint32(distance * bins.entries_per_length)]
    while distance >= bins.upper_edges[bin_index]:
        bin_index += np.uint64(1)
    return bin_index

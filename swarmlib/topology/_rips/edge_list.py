"""The storage of the edges of a Rips complex.

An edge has a *reduced length*: its squared length, so that only births and deaths need a square
root, or else an entry of a distance matrix. Its *key* is the bit pattern of that float, read as an
integer. Keys have the order of the lengths, and grow like their logarithm.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._utils.jit import inlined
from ..._utils.validation import FloatArray

MAX_FLOAT = np.finfo(np.float64).max

#: At most this many floats have the same square root.
MAX_EQUAL_ROOTS = 3


class EdgeList(NamedTuple):
    """Two words for each edge, which are adjacent so that moving an edge touches one cache line.

    The first is ``u << 32 | v``, for endpoints u > v. The second is the key.
    """

    words: NDArray[np.int64]
    is_squared: bool

    @classmethod
    def allocate(cls, capacity: int, is_squared: bool = True) -> EdgeList:
        return cls(np.empty(2 * capacity, np.int64), is_squared)

    @property
    def size(self) -> int:
        return len(self.words) // 2

    @property
    def endpoints(self) -> NDArray[np.uint32]:
        """A view (edges, 2), with the smaller vertex first."""
        return self.words.view(np.uint32).reshape(-1, 4)[:, :2]

    @property
    def reduced_lengths(self) -> FloatArray:
        return self.words[1::2].view(np.float64)

    def compute_lengths(self) -> FloatArray:
        return np.sqrt(self.reduced_lengths) if self.is_squared else self.reduced_lengths

    def get_slice(self, start: int, stop: int) -> EdgeList:
        return EdgeList(self.words[2 * start : 2 * stop], self.is_squared)


@inlined
def encode_key(reduced_length: float) -> int:
    return np.float64(reduced_length).view(np.int64)


@inlined
def decode_key(key: int) -> float:
    return np.int64(key).view(np.float64)


@inlined
def reduce_scale(scale: float, is_squared: bool) -> float:
    """Return the largest finite reduced length of an edge whose length is at most `scale`."""
    if not is_squared:
        return min(scale, MAX_FLOAT)
    # The search starts below the square, since a subnormal one may be rounded up too far.
    min_key = max(encode_key(min(scale * scale, MAX_FLOAT)) - 1, 0)
    key = min_key
    for offset in range(1, MAX_EQUAL_ROOTS + 1):
        key += np.sqrt(decode_key(min_key + offset)) <= scale
    return min(decode_key(key), MAX_FLOAT)


@inlined
def get_capacity(edges: EdgeList) -> int:
    return len(edges.words) >> 1


@inlined
def get_key(edges: EdgeList, edge: int) -> int:
    return edges.words[np.uint64(2 * edge + 1)]  # an unsigned index needs no test for wraparound


@inlined
def get_edge(edges: EdgeList, edge: int) -> tuple[int, int]:
    return edges.words[np.uint64(2 * edge)], get_key(edges, edge)


@inlined
def set_edge(edges: EdgeList, edge: int, words: tuple[int, int]) -> None:
    edges.words[np.uint64(2 * edge)] = words[0]
    edges.words[np.uint64(2 * edge + 1)] = words[1]


@inlined
def get_endpoints(edges: EdgeList, edge: int) -> tuple[np.uint32, np.uint32]:
    word = edges.words[np.uint64(2 * edge)]
    return np.uint32(word >> 32), np.uint32(word)


@inlined
def get_length(edges: EdgeList, edge: int) -> float:
    reduced_length = decode_key(get_key(edges, edge))
    return np.sqrt(reduced_length) if edges.is_squared else reduced_length

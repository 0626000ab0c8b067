"""A *block*: consecutive words of a bitset, held in one SIMD vector."""

import numpy as np

from ..._utils.jit import inlined
from ..._utils.simd import UINT64_LANES, SimdVector, load_vector, store_vector

WORD_BITS = 64
BLOCK_WORDS = UINT64_LANES
BLOCK_BITS = BLOCK_WORDS * WORD_BITS


@inlined
def get_block(bitsets: np.ndarray, row: int, block_index: int) -> SimdVector:
    return load_vector(bitsets, (row, np.intp(block_index) * BLOCK_WORDS))


@inlined
def set_block(bitsets: np.ndarray, row: int, block_index: int, block: SimdVector) -> None:
    store_vector(bitsets, (row, np.intp(block_index) * BLOCK_WORDS), block)

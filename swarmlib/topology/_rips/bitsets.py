"""Operations on bitsets, each of which is one row of an array of 64-bit words."""

import math

import numpy as np
from numpy.typing import NDArray

from ..._utils.jit import inlined
from .blocks import BLOCK_BITS, BLOCK_WORDS, WORD_BITS, get_block, set_block

Bitsets = NDArray[np.uint64]  # (rows, words)

_WORD_BYTES = WORD_BITS // 8
_CACHE_LINE_WORDS = 8

#: Row i is a block in which only bit i is set.
_BIT_MASKS = np.packbits(np.eye(BLOCK_BITS, dtype=bool), axis=1, bitorder="little").view(np.uint64)


def count_words(bit_count: int) -> int:
    """Return the number of words in the fewest blocks that hold `bit_count` bits, at least one."""
    return BLOCK_WORDS * max(math.ceil(bit_count / BLOCK_BITS), 1)


def allocate_bitsets(row_count: int, word_count: int) -> Bitsets:
    """Return uninitialised bitsets, which start at the beginning of a cache line."""
    buffer = np.empty(row_count * word_count + _CACHE_LINE_WORDS, np.uint64)
    start = -buffer.ctypes.data // _WORD_BYTES % _CACHE_LINE_WORDS
    return buffer[start : start + row_count * word_count].reshape(row_count, word_count)


@inlined
def count_blocks(bitsets: Bitsets) -> int:
    return bitsets.shape[1] // BLOCK_WORDS


@inlined
def get_bit(bitsets: Bitsets, row: int, index: int) -> np.uint64:
    word = bitsets[row, np.uint64(index >> 6)]  # an unsigned index needs no test for wraparound
    return (word >> np.uint64(index & 63)) & np.uint64(1)


@inlined
def set_bit(bitsets: Bitsets, row: int, index: int) -> None:
    bitsets[row, np.uint64(index >> 6)] |= np.uint64(1) << np.uint64(index & 63)


@inlined
def set_bit_in_block(bitsets: Bitsets, row: int, index: int) -> None:
    """Do as `set_bit`, but store a whole block: loading a block after a shorter store stalls."""
    # With one block, the store's address is known before `index` is loaded.
    block_index = index // BLOCK_BITS if count_blocks(bitsets) > 1 else 0
    mask = get_block(_BIT_MASKS, index % BLOCK_BITS, 0)
    set_block(bitsets, row, block_index, get_block(bitsets, row, block_index) | mask)

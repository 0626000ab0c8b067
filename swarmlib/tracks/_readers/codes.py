"""Encode a long column as integer codes of its distinct values, and map the codes."""

import numpy as np
from numpy.typing import NDArray

from ..._utils.arrays import as_kernel_indices
from ..._utils.jit import kernel
from .grid import split_into_blocks

_DIGIT_ZERO = ord("0")

#: The first hash table has 2**17 slots, which fit in the CPU cache. Each retry has 8 times as many.
_INITIAL_HASH_BITS = 17
_HASH_BITS_PER_RETRY = 3
#: 2**64 divided by the golden ratio. The highest bits of a product depend on every bit of a key.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_NO_CODE = -1


def factorize_bits(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes and the distinct values of an array with an item size of 8 bytes.

    It is `pandas.factorize` of their bits, and several times as fast for the times of a table.
    """
    keys = as_kernel_indices(values.view(np.int64))
    codes = np.empty(len(keys), np.intp)
    hash_bits = min(_INITIAL_HASH_BITS, len(keys).bit_length() + 1)
    while True:
        codes_by_slot = np.full(2**hash_bits, _NO_CODE, np.int32)
        distinct_keys = np.empty(len(codes_by_slot) // 2, np.int64)
        code_count = _assign_codes(keys, hash_bits, codes_by_slot, distinct_keys, codes)
        if code_count != _NO_CODE:
            return codes, distinct_keys[:code_count].view(values.dtype)
        hash_bits += _HASH_BITS_PER_RETRY


@kernel
def _assign_codes(
    keys: NDArray[np.int64],
    hash_bits: int,
    codes_by_slot: NDArray[np.int32],
    distinct_keys: NDArray[np.int64],
    codes: NDArray[np.intp],
) -> int:
    """Number `keys` in order of appearance, in a hash table with linear probing.

    Return the number of codes, or `_NO_CODE` if `distinct_keys` is too short.
    """
    code_count = 0
    for row in range(len(keys)):
        slot = np.int64((np.uint64(keys[row]) * _HASH_MULTIPLIER) >> np.uint64(64 - hash_bits))
        while codes_by_slot[slot] != _NO_CODE and distinct_keys[codes_by_slot[slot]] != keys[row]:
            slot = (slot + 1) % len(codes_by_slot)
        if codes_by_slot[slot] == _NO_CODE:
            if code_count == len(distinct_keys):
                return _NO_CODE
            codes_by_slot[slot] = code_count
            distinct_keys[code_count] = keys[row]
            code_count += 1
        codes[row] = codes_by_slot[slot]
    return code_count


def parse_integer_labels(cells: NDArray[np.bytes_]) -> NDArray[np.int64] | None:
    """Return `cells` as integers, or None unless each is only digits, with no leading zero.

    A cell that fills its item size may have been truncated, and gives None too.
    """
    integers = np.empty(len(cells), np.int64)
    characters = np.ascontiguousarray(cells).view(np.uint8).reshape(-1, cells.itemsize)
    characters.flags.writeable = False
    return integers if _parse_digits(characters, integers) else None


@kernel
def _parse_digits(characters: NDArray[np.uint8], integers: NDArray[np.int64]) -> bool:
    """Fill `integers` from rows of null-terminated text, and return whether all are valid."""
    for row in range(len(characters)):
        if characters[row, 0] == 0 or characters[row, -1] != 0:
            return False
        if characters[row, 0] == _DIGIT_ZERO and characters[row, 1] != 0:
            return False
        value = 0
        length = 0
        while characters[row, length] != 0:
            digit = characters[row, length] - _DIGIT_ZERO
            if not 0 <= digit <= 9:
                return False
            value = 10 * value + digit
            length += 1
        integers[row] = value
    return True


def find_used_codes(codes: np.ndarray, code_count: int) -> np.ndarray:
    """Return the distinct values of `codes` other than -1, in increasing order."""
    used_mask = np.zeros(code_count + 1, bool)  # the last entry takes the code -1
    for block in split_into_blocks(len(codes)):
        used_mask[codes[block].astype(np.intp, copy=False)] = True
        if used_mask[:-1].all():
            break
    return np.flatnonzero(used_mask[:-1])


def map_codes(codes: np.ndarray, values_by_code: np.ndarray) -> np.ndarray:
    """Return ``values_by_code[codes]``, without converting all of `codes` to intp at once."""
    values = np.empty(len(codes), values_by_code.dtype)
    for block in split_into_blocks(len(codes)):
        # "wrap" takes the last entry for the code -1, and writes to `out` with no buffer.
        values_by_code.take(codes[block], out=values[block], mode="wrap")
    return values

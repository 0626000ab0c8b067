"""Operations on the bits of a 64-bit word, for kernels."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from .jit import inlined


@intrinsic
def _call_cttz(typing_context: Any, word: Any) -> Any:
    """Call LLVM's `cttz`, for which numba has no public function."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_zero_undefined = context.get_constant(types.boolean, False)
        return builder.cttz(arguments[0], is_zero_undefined)

    return types.int64(types.uint64), generate_code


@inlined
def count_trailing_zeros(word: np.uint64) -> int:
    """Return the index of the lowest set bit of `word`, or 64 if no bit is set."""
    return _call_cttz(word)


@inlined
def clear_lowest_bit(word: np.uint64) -> np.uint64:
    return word & (word - np.uint64(1))


@inlined
def get_low_bits(bit_count: int) -> np.uint64:
    """Return a word in which the lowest `bit_count` bits are set, for a count below 64."""
    return (np.uint64(1) << np.uint64(bit_count)) - np.uint64(1)

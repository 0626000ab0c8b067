"""A *vector*: consecutive items of an array, held in SIMD registers, for use inside kernels.

numba vectorises only an innermost loop, and spends longer on aliasing checks and remainders than on
a short row. Each operation here emits LLVM's vector instruction instead. Vectors of floats support
+, -, * and /, and vectors of words support &, | and ^. They act on each item, or *lane*, and round
as the scalar operation would.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_item_pointer, get_or_insert_function, unpack_tuple
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

Float32Array = NDArray[np.float32]

#: The length of a vector follows from the type of its items.
FLOAT32_LANES = 8
FLOAT64_LANES = 16
UINT64_LANES = 4

_LLVM_TYPES = {
    types.float32: ir.VectorType(ir.FloatType(), FLOAT32_LANES),
    types.float64: ir.VectorType(ir.DoubleType(), FLOAT64_LANES),
    types.uint64: ir.VectorType(ir.IntType(64), UINT64_LANES),
}


class SimdVector(types.Type):
    """The numba type of a vector of `dtype`."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"SimdVector({dtype})")


register_model(SimdVector)(
    lambda manager, vector: models.PrimitiveModel(manager, vector, _LLVM_TYPES[vector.dtype])
)


def allocate_aligned(*shape: int) -> Float32Array:
    """Return zeros that start at a multiple of a vector's size, where access is fastest."""
    size = math.prod(shape)
    buffer = np.zeros(size + FLOAT32_LANES, np.float32)
    start = -(buffer.ctypes.data // buffer.itemsize) % FLOAT32_LANES
    return buffer[start : start + size].reshape(shape)


def _register_operator(function: Any, emit_instruction: Any) -> None:
    type_callable(function)(
        lambda _: lambda a, b: a if isinstance(a, SimdVector) and a == b else None
    )
    lower_builtin(function, SimdVector, SimdVector)(
        lambda context, builder, signature, operands: emit_instruction(builder, *operands)
    )


_register_operator(operator.add, ir.IRBuilder.fadd)
_register_operator(operator.sub, ir.IRBuilder.fsub)
_register_operator(operator.mul, ir.IRBuilder.fmul)
_register_operator(operator.truediv, ir.IRBuilder.fdiv)
_register_operator(operator.and_, ir.IRBuilder.and_)
_register_operator(operator.or_, ir.IRBuilder.or_)
_register_operator(operator.xor, ir.IRBuilder.xor)


def _get_vector_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Return the address of a vector, given the arguments (array, index, ...)."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    if isinstance(index_type, types.BaseTuple):
        typed_indices = list(zip(unpack_tuple(builder, arguments[1]), index_type))
    else:
        typed_indices = [(arguments[1], index_type)]
    indices = [context.cast(builder, *typed_index, types.intp) for typed_index in typed_indices]
    pointer = get_item_pointer(context, builder, array_type, array, indices)
    return builder.bitcast(pointer, _LLVM_TYPES[array_type.dtype].as_pointer())


@intrinsic
def load_vector(typing_context: Any, array: Any, index: Any) -> Any:
    """Return the vector that starts at ``array[index]``. The last axis must be contiguous."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _get_vector_pointer(context, builder, signature, arguments)
        return builder.load(pointer, align=array.dtype.bitwidth // 8)

    return SimdVector(array.dtype)(array, index), generate_code


@intrinsic
def store_vector(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """Overwrite the vector that starts at ``array[index]``."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _get_vector_pointer(context, builder, signature, arguments)
        builder.store(arguments[2], pointer, align=array.dtype.bitwidth // 8)

    return types.void(array, index, SimdVector(array.dtype)), generate_code


@intrinsic
def broadcast_scalar(typing_context: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        llvm_type = _LLVM_TYPES[value]
        index_type = ir.IntType(32)
        vector = builder.insert_element(llvm_type(None), arguments[0], index_type(0))
        zero_indices = ir.VectorType(index_type, llvm_type.count)(None)
        return builder.shuffle_vector(vector, vector, zero_indices)

    return SimdVector(value)(value), generate_code


def _define_llvm_function(name: str) -> Callable[[Any], Any]:
    """Return an intrinsic that applies LLVM's function `name` to each lane of floats."""

    @intrinsic
    def apply_function(typing_context: Any, vector: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            llvm_type = arguments[0].type
            full_name = f"llvm.{name}.v{llvm_type.count}f{vector.dtype.bitwidth}"
            function_type = ir.FunctionType(llvm_type, [llvm_type])
            function = get_or_insert_function(builder.module, function_type, full_name)
            return builder.call(function, arguments)

        return vector(vector), generate_code

    return apply_function


def _define_selection(comparison: str) -> Callable[[Any, Any], Any]:
    """Return an intrinsic that selects a lane of `a` if it satisfies `comparison`, else of `b`."""

    @intrinsic
    def select_lanes(typing_context: Any, a: Any, b: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, *arguments), *arguments)

        return a(a, a), generate_code

    return select_lanes


compute_square_roots = _define_llvm_function("sqrt")
round_lanes = _define_llvm_function("rint")
select_minima = _define_selection("<")
select_maxima = _define_selection(">")


@intrinsic
def find_at_most(typing_context: Any, a: Any, b: Any) -> Any:
    """Return a word whose bit k is set if lane k of `a` is at most that of `b`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.fcmp_ordered("<=", *arguments)
        return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), ir.IntType(64))

    return types.uint64(a, a), generate_code


@intrinsic
def has_any_bit(typing_context: Any, vector: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bit_count = arguments[0].type.count * vector.dtype.bitwidth
        bits = builder.bitcast(arguments[0], ir.IntType(bit_count))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(vector), generate_code

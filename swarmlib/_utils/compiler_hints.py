"""Hints from a kernel to the compiler and the processor. They affect only speed."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_item_pointer, get_or_insert_function
from numba.extending import intrinsic


@intrinsic
def assume(typing_context: Any, condition: Any) -> Any:
    """Let the compiler rely on `condition`, which must be true."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.assume(arguments[0])

    return types.void(types.boolean), generate_code


@intrinsic
def prefetch_item(typing_context: Any, array: Any, index: Any) -> Any:
    """Start to load the beginning of ``array[index]`` into the processor's cache."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        struct = context.make_array(array)(context, builder, arguments[0])
        indices = [arguments[1]] + [arguments[1].type(0)] * (array.ndim - 1)
        item_pointer = get_item_pointer(context, builder, array, struct, indices)
        pointer = builder.bitcast(item_pointer, ir.IntType(8).as_pointer())
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # read, all cache levels, data
        function_type = ir.FunctionType(ir.VoidType(), [value.type for value in (pointer, *flags)])
        function = get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [pointer, *flags])

    return types.void(array, types.intp), generate_code

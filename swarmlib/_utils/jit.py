"""The decorators that compile this library's inner loops."""

import hashlib
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic, is_jitted

_PACKAGE_NAME = __name__.partition(".")[0]
PACKAGE_ROOT = Path(sys.modules[_PACKAGE_NAME].__path__[0])

_INTRINSIC_TYPE: Any = type(intrinsic(lambda typing_context: None))  # numba does not export it
_HASH_LENGTH = 16  # hexadecimal digits; a hash is part of the name of a cache file


def compute_source_hash() -> str:
    """Return a hash of all of this library's source files."""
    sources = (path.read_bytes() for path in sorted(PACKAGE_ROOT.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:_HASH_LENGTH]


def _hash_file(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _describe_global(value: Any) -> Any:
    """Return what numba would compile into a kernel that reads `value`, or None if nothing."""
    if isinstance(value, int | float | complex | str | bytes):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, tuple):
        return [_describe_global(item) for item in value]
    if isinstance(value, type):  # a named tuple's layout, or a scalar type such as np.float32
        return value.__name__, getattr(value, "_fields", None)
    if isinstance(value, _INTRINSIC_TYPE):
        return _hash_file(value.__wrapped__.__code__.co_filename)
    return value.__qualname__ if is_jitted(value) else None


def _describe_namespace(namespace: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: description
        for name, value in namespace.items()
        if not name.startswith("__") and (description := _describe_global(value)) is not None
    }


def _hash_dependencies(function: Any) -> str:
    """Hash the file of `function`, and the constants and kernels that precede it in its module.

    An imported kernel's name ends with its own hash, so this covers indirect dependencies too.
    """
    namespaces = [function.__globals__]
    for value in function.__globals__.values():
        if isinstance(value, ModuleType) and value.__name__.startswith(f"{_PACKAGE_NAME}."):
            namespaces.append(vars(value))
    file_hashes = _hash_file(__file__), _hash_file(function.__code__.co_filename)
    description = file_hashes, [_describe_namespace(namespace) for namespace in namespaces]
    return hashlib.sha256(repr(description).encode()).hexdigest()[:_HASH_LENGTH]


def _select_private_options() -> dict[str, bool]:
    """Return those undocumented options that this numba accepts. They affect only speed."""
    try:
        from numba.core.cpu import CPUTargetOptions
    except ImportError:
        return {}
    # Kernels use arrays that their caller allocates, so they need no reference counts (_nrt),
    # whose atomic updates would cost more than the short loops between them. None is called from C.
    options = {"_nrt": False, "no_cfunc_wrapper": True}
    return {name: value for name, value in options.items() if hasattr(CPUTargetOptions, name)}


def _make_decorator(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    options |= {"nogil": True, "error_model": "numpy"} | _select_private_options()

    def compile_function(function: Callable[..., Any]) -> Any:
        # numba detects an edit to a function's own file, but not to anything that it imports.
        # Its cache is keyed by the qualified name, so the hash goes there.
        function.__qualname__ += f"_{_hash_dependencies(function)}"
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # no cache directory is writable, so each process compiles
            return numba.njit(**options)(function)

    return compile_function


#: Strict IEEE arithmetic, so that a distance is bitwise equal to NumPy's.
kernel = _make_decorator(fastmath=False)

#: For small functions inside a kernel's loops.
inlined = _make_decorator(forceinline=True, fastmath=False)

#: May reorder sums and fuse multiplications, which lets the compiler vectorise loops.
vectorised = _make_decorator(forceinline=True, fastmath={"contract", "reassoc", "nsz"})

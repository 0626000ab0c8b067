"""Kernels compile wherever the package is installed, and their cache is never stale."""

import pytest
from package_copy import copy_package, replace_text, run_python

PROBE_MODULES = {
    "_probe_constants": """
import numpy as np
TABLE = np.array([100])
def get_unrelated_value(): return 1""",
    "_probe_callee": """
from ._utils.jit import inlined
from ._utils.threads import STOP_FLAG
from ._probe_intrinsic import get_offset
@inlined
def get_stop(): return 10 + STOP_FLAG + get_offset()""",
    "_probe_intrinsic": """
from numba import extending, types
@extending.intrinsic
def get_offset(typing_context):
    return types.int64(), lambda context, *_: context.get_constant(types.int64, 0)""",
    "_probe": """
from . import _probe_constants
from ._utils.jit import kernel
from ._probe_callee import get_stop
@kernel
def compute_total(): return get_stop() + _probe_constants.TABLE[0]""",
}
PROBE = """
from swarmlib._probe import compute_total
print(compute_total(), "cached" if compute_total.stats.cache_hits else "compiled", end="")"""


@pytest.fixture
def package(tmp_path):
    package = copy_package(tmp_path)
    for name, source in PROBE_MODULES.items():
        (package / f"{name}.py").write_text(source)
    return package


def test_kernel_recompiles_only_when_a_dependency_changes(package):
    assert run_python(PROBE, package.parent) == "110 compiled"
    replace_text(package / "_probe_constants.py", "return 1", "return 2")
    assert run_python(PROBE, package.parent) == "110 cached"
    replace_text(package / "_utils/threads.py", "STOP_FLAG = 0", "STOP_FLAG = 2")
    assert run_python(PROBE, package.parent) == "112 compiled"
    replace_text(package / "_probe_constants.py", "[100]", "[200]")
    assert run_python(PROBE, package.parent) == "212 compiled"
    replace_text(package / "_probe_callee.py", "10 +", "20 +")
    assert run_python(PROBE, package.parent) == "222 compiled"
    replace_text(package / "_probe_intrinsic.py", "int64, 0", "int64, 1000")
    assert run_python(PROBE, package.parent) == "1222 compiled"


def test_kernel_runs_without_a_writable_cache(package):
    # Root ignores permissions, but no user can create a directory below a regular file.
    regular_file = package / "__pycache__"
    regular_file.touch()
    variables = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(regular_file))
    assert run_python(PROBE, package.parent, **variables) == "110 compiled"


def test_kernel_runs_if_numba_drops_a_private_option(package):
    removal_code = """
from numba.core.cpu import CPUTargetOptions
for base in CPUTargetOptions.__mro__:
    if "_nrt" in vars(base): del base._nrt"""
    assert run_python(removal_code + PROBE, package.parent) == "110 compiled"


def test_installed_numba_accepts_the_private_options():
    """Without them the kernels are correct but slower."""
    from swarmlib._utils.jit import _select_private_options

    assert _select_private_options().keys() == {"_nrt", "no_cfunc_wrapper"}

"""Test inputs for the chapters, in one module for each.

`CHANGED_PARAMETERS` is code that runs after the chapter's parameters cell, as a reader's edit.

`WRONG_ANSWERS` maps each answer's name to a list of plausible mistakes. A mistake is a value, or a
`Derived` function of the solution's namespace.
"""

import importlib
from collections.abc import Callable
from typing import NamedTuple


class Derived(NamedTuple):
    function: Callable


def load_cases(chapter):
    return importlib.import_module(f"{__name__}.{chapter.stem}")

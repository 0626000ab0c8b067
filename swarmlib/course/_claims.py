"""Claims of a chapter's text, which fail the build and only inform a reader."""

import ast
import linecache
import os
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from numbers import Real
from types import TracebackType
from typing import Any

import numpy as np

#: If this environment variable is "1", a failed claim raises. The build and the tests set it.
STRICT_VARIABLE = "SWARMLIB_STRICT_CLAIMS"


@contextmanager
def check_claim(statement: str) -> Iterator[None]:
    """Run a block that asserts one claim. If it fails, print a sentence and continue.

    If the environment variable ``SWARMLIB_STRICT_CLAIMS`` is 1, as in the book's build and its
    tests, the error is raised, with that sentence as a note.

    Parameters
    ----------
    statement : str
        The claim, as a sentence.

    Returns
    -------
    context manager
        It prints nothing if the claim holds. Otherwise it prints `statement`, the failed
        condition and the values of that condition's operands.

    Examples
    --------
    >>> polarization = 0.95
    >>> with sw.course.check_claim("At low noise the flock is ordered."):
    ...     assert polarization > 0.9
    """
    try:
        yield
    except Exception as error:
        message = _describe_failure(statement, error)
        if os.environ.get(STRICT_VARIABLE) == "1":
            error.add_note(message)
            raise
        print(message)


def _describe_failure(statement: str, error: Exception) -> str:
    if not isinstance(error, AssertionError):
        cause = f"{type(error).__name__}: {error}"
        return f"This claim cannot be checked with these settings: {statement}\n    ({cause})"
    lines = [f"This claim no longer holds: {statement}"]
    # The first entry is check_claim's own frame, and the second is that of the `with` block.
    traceback = error.__traceback__ and error.__traceback__.tb_next
    if traceback and (condition := _find_condition(traceback)):
        lines.append(f"It requires {ast.unparse(condition)}")
        lines += _describe_operands(condition, traceback)
    return "\n    ".join(lines)


def _find_condition(traceback: TracebackType) -> ast.expr | None:
    """Return the condition of the assert statement that failed, if its source is available."""
    source = "".join(linecache.getlines(traceback.tb_frame.f_code.co_filename))
    with suppress(SyntaxError):  # a cell may hold IPython's own syntax
        for node in ast.walk(ast.parse(source)):
            if not isinstance(node, ast.Assert):
                continue
            if node.lineno <= traceback.tb_lineno <= (node.end_lineno or node.lineno):
                return node.test
    return None


def _describe_operands(condition: ast.expr, traceback: TracebackType) -> Iterator[str]:
    namespace = traceback.tb_frame.f_globals | dict(traceback.tb_frame.f_locals)
    for expression in dict.fromkeys(map(ast.unparse, _find_operands(condition))):
        with suppress(Exception):  # an operand that the condition short-circuited may be invalid
            yield f"{expression} = {_format_value(eval(expression, namespace))}"


def _find_operands(node: ast.expr) -> Iterator[ast.expr]:
    """Yield the expressions that a condition compares, other than constants."""
    children: list[ast.expr]
    match node:
        case ast.BoolOp(values=children):
            pass
        case ast.Compare(left=left, comparators=comparators):
            operands = [left, *comparators]
            yield from filter(_contains_name, operands)
            return
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            children = [operand]
        case ast.Call(args=[ast.GeneratorExp(elt=element, generators=generators)]):
            yield from (ast.ListComp(operand, generators) for operand in _find_operands(element))
            return
        case ast.Call(func=ast.Attribute(value=value, attr="all" | "any"), args=[]):
            children = [value]
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name), args=children) if name in (
            "all",
            "any",
            "allclose",
            "isclose",
            "array_equal",
        ):
            pass
        case _:
            yield from filter(_contains_name, [node])
            return
    for child in children:
        yield from _find_operands(child)


def _contains_name(node: ast.expr) -> bool:
    return any(isinstance(child, ast.Name) for child in ast.walk(node))


def _format_value(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{value:.4g}"
    with suppress(ValueError, TypeError):
        if (array := np.asarray(value)).dtype.kind in "biuf":
            formatter: Any = {"float_kind": "{:.4g}".format}
            return np.array2string(array.ravel(), 200, threshold=12, formatter=formatter)
    return reprlib.repr(value)

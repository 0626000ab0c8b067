"""The registry of the exercises' answers, and their verdicts."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

#: Takes the answer, then the chapter's variables that its other parameters name.
Predicate = Callable[..., bool]


class Verdict(StrEnum):
    PASSED = "passed"
    WRONG = "not right yet"
    MALFORMED = "not in the form asked for"
    UNANSWERED = "not answered yet"
    NOT_RUN = "cannot be checked until you run the chapter's cells above"


@dataclass(frozen=True)
class AnswerCheck:
    """One variable that an exercise asks for."""

    name: str
    description: str
    hint: str
    predicate: Predicate

    @property
    def required_names(self) -> list[str]:
        """The chapter's variables that the predicate reads."""
        return list(inspect.signature(self.predicate).parameters)[1:]

    def evaluate(self, namespace: Mapping[str, Any]) -> Verdict:
        """Return the verdict on the variable `name` in `namespace`."""
        answer = namespace.get(self.name)
        if answer is None:
            return Verdict.UNANSWERED
        if not namespace.keys() >= set(self.required_names):
            return Verdict.NOT_RUN
        arguments = [namespace[name] for name in self.required_names]
        try:
            with warnings.catch_warnings(action="ignore"):
                return Verdict.PASSED if self.predicate(answer, *arguments) else Verdict.WRONG
        except Exception:  # the error's text could show the expected value
            return Verdict.MALFORMED


CHECKS_BY_LABEL: dict[str, list[AnswerCheck]] = {}


def register_answer(
    label: str, name: str, description: str, hint: str = ""
) -> Callable[[Predicate], Predicate]:
    """Make the decorated predicate the check of the variable `name` in the exercise `label`."""

    def register_predicate(predicate: Predicate) -> Predicate:
        CHECKS_BY_LABEL.setdefault(label, []).append(
            AnswerCheck(name, description, hint, predicate)
        )
        return predicate

    return register_predicate


def require_type(answer: Any, expected_type: type) -> None:
    """Raise TypeError, whose verdict is MALFORMED, unless `answer` is an `expected_type`."""
    if not isinstance(answer, expected_type):
        raise TypeError(f"answer must be a {expected_type.__name__}, not {type(answer).__name__}.")


def is_near(answer: Any, expected: ArrayLike, *, atol: ArrayLike = 0, rtol: ArrayLike = 0) -> bool:
    """Return whether `answer` is within a tolerance of `expected`, entry by entry.

    Raises TypeError unless `answer` holds real numbers in the shape of `expected`.
    """
    array = np.asarray(answer)
    if array.dtype.kind not in "iuf" or array.shape != np.shape(expected):
        raise TypeError(
            f"answer must hold real numbers in the shape {np.shape(expected)}, "
            f"not {array.dtype} in the shape {array.shape}."
        )
    return bool(np.isclose(array, expected, rtol=rtol, atol=atol, equal_nan=True).all())

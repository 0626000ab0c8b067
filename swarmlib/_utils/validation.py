"""Validation of arguments. Each message names the cause and the remedy."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

FloatArray = NDArray[np.float64]

#: Time steps with a smaller relative difference are equal except for rounding.
_STEP_TOLERANCE = 1e-6


def check_float(
    name: str, value: Any, *, exclusive_minimum: float = -math.inf, minimum: float = -math.inf
) -> float:
    """Return `value` as a finite float, greater than `exclusive_minimum` and at least `minimum`."""
    # The concrete type comes first, so that most calls skip the slow check against the ABC.
    if not isinstance(value, (float, Real)) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    float_value = float(value)
    if not math.isfinite(float_value):
        raise ValueError(f"{name} must be finite, not {float_value}.")
    if float_value <= exclusive_minimum:
        raise ValueError(f"{name} must be greater than {exclusive_minimum:g}, not {float_value:g}.")
    if float_value < minimum:
        raise ValueError(f"{name} must be {minimum:g} or more, not {float_value:g}.")
    return float_value


def check_probability(name: str, value: Any) -> float:
    """Return `value` as a float that is strictly between 0 and 1."""
    if check_float(name, value, exclusive_minimum=0) >= 1:
        raise ValueError(f"{name} must be a probability less than 1, such as 0.9, not {value}.")
    return float(value)


def check_fraction(name: str, value: Any) -> float:
    """Return `value` as a float from 0 to 1, both included."""
    if check_float(name, value, minimum=0) > 1:
        raise ValueError(f"{name} must be a fraction from 0 to 1, not {value}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Raise ValueError unless `value` is one of `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def get_common_step(*steps: float | None) -> float | None:
    """Return the first of `steps` if all are known and equal except for rounding, or else None."""
    reference_step = steps[0]
    if not reference_step:
        return None
    for step in steps:
        if not step or not math.isclose(step, reference_step, rel_tol=_STEP_TOLERANCE):
            return None
    return reference_step


def check_int(name: str, value: Any, *, minimum: int) -> int:
    """Return `value` as an int that is at least `minimum`."""
    if not isinstance(value, (int, Integral)) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    if int(value) < minimum:
        raise ValueError(f"{name} must be {minimum} or more, not {value}.")
    return int(value)


def check_ints(name: str, values: Any, *, minimum: int) -> tuple[int, ...]:
    """Apply `check_int` to a single value or to each item of an iterable."""
    items = values if np.iterable(values) else [values]
    return tuple(check_int(name, item, minimum=minimum) for item in items)


def as_float_array(name: str, values: ArrayLike) -> FloatArray:
    """Return a read-only, contiguous float64 view or copy of `values`. Masked entries are NaN."""
    is_float_array = type(values) is np.ndarray and values.dtype == np.float64
    if is_float_array and (flags := values.flags).c_contiguous:  # type: ignore[union-attr]
        if flags.writeable:
            values = values.view()  # type: ignore[union-attr]
            values.setflags(False)  # `write`; naming it would take longer than the call
        return values  # type: ignore[return-value]
    try:
        if not is_float_array and np.iscomplexobj(values):
            raise TypeError("pass the real and imaginary parts as two coordinates")
        if isinstance(values, list | tuple) and _contains_masked_array(values):
            # np.asarray would drop the masks.
            values = [as_float_array(name, item) for item in values]
        if hasattr(values, "mask") and isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        array = np.asarray(values, dtype=np.float64, order="C").view()
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a rectangular array of real numbers, with NaN for missing "
            f"values ({error})."
        ) from None
    array.flags.writeable = False
    return array


def _contains_masked_array(values: list | tuple) -> bool:
    return any(
        _contains_masked_array(item) if isinstance(item, list | tuple) else hasattr(item, "mask")
        for item in values
    )


def as_coordinates(name: str, values: ArrayLike) -> FloatArray:
    """Return ``as_float_array(name, values)``, or raise ValueError if a value is infinite."""
    array = as_float_array(name, values)
    if np.isinf(array).any():
        index = tuple(np.argwhere(np.isinf(array))[0].tolist())
        raise ValueError(
            f"{name} is infinite at index {index}. Mark an absent agent with NaN: "
            "np.where(np.isinf(x), np.nan, x)."
        )
    return array

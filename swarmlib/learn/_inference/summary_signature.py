"""Recognise a user's summary function, which cannot itself be saved."""

import pickle
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._sweep.fingerprint import Fingerprint
from ..._utils.validation import FloatArray, as_float_array
from ...trajectory import Trajectory, require_trajectory

Summarise = Callable[[Trajectory], ArrayLike]

#: Allows for another machine's rounding errors: relative to each value, and to the largest.
RELATIVE_TOLERANCE = 1e-6
ZERO_TOLERANCE = 1e-12

_REMEDY = "Pass the function that the saved features were computed with, or train a new Inference."


class FeatureSignature(NamedTuple):
    """The `features` that a function gave for the trajectory `example`."""

    example: Trajectory
    features: FloatArray
    is_deterministic: bool

    def check_function(self, summarise: Summarise) -> None:
        """Raise ValueError unless `summarise` gives the same features."""
        features = as_float_array("features", summarise(self.example))
        if features.shape != self.features.shape:
            cause = f"features of shape {features.shape}, not {self.features.shape}"
        elif self.is_deterministic and not is_close(features, self.features):
            cause = "other features"
        else:
            return
        raise ValueError(
            f"summarise does not match the saved one: for the saved trajectory it gives {cause}. "
            f"{_REMEDY}"
        )


class CodeSignature(NamedTuple):
    """The hash of a function's code, and of the values that it refers to."""

    fingerprint: str

    def check_function(self, summarise: Summarise) -> None:
        """Raise ValueError unless `summarise` has the same hash."""
        if Fingerprint().hash(summarise) != self.fingerprint:
            raise ValueError(
                "summarise does not match the saved one: its code, a value that it reads, or the "
                f"version of Python or of a library differs. {_REMEDY} If only a version differs, "
                "omit summarise, and pass features to estimate."
            )


SummarySignature = FeatureSignature | CodeSignature


def build_signature(summarise: Summarise, example: Trajectory | None) -> SummarySignature:
    """Return the signature of `summarise`: its features of `example`, or else its code's hash."""
    if example is None:
        try:
            return CodeSignature(Fingerprint().hash(summarise))
        except (TypeError, pickle.PicklingError) as error:
            raise TypeError(
                "summarise refers to an object that cannot be hashed. Pass a trajectory as example."
            ) from error
    require_trajectory(example)
    features = as_float_array("features", summarise(example)).copy()
    repeated_features = as_float_array("features", summarise(example))
    return FeatureSignature(example, features, is_close(repeated_features, features))


def is_close(actual: FloatArray, expected: FloatArray) -> bool:
    """Return whether two arrays are equal except for rounding, whatever their unit."""
    tolerance = ZERO_TOLERANCE * np.max(abs(expected), where=np.isfinite(expected), initial=0)
    return actual.shape == expected.shape and np.allclose(
        actual, expected, rtol=RELATIVE_TOLERANCE, atol=tolerance, equal_nan=True
    )

"""Validate the schools and labels that a `Detector` takes, and convert them to arrays."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..._utils.validation import FloatArray
from ...trajectory import Trajectory
from .school_features import Look, compute_school_features

Schools = Iterable[Trajectory | Look] | Mapping[str, Trajectory | Look]

#: For each entry of `Look.film`, the factor by which it may be outside its range in training.
METADATA_TOLERANCE_FACTORS = {
    "dimension": 1,
    "dt": 1.01,
    "number of frames": 1.25,
    "number of fish": 1.25,
    "distance between neighbours": 3,
}


def iterate_features(schools: Schools, impute_gaps: bool = True) -> Iterator[Look]:
    """Return a lazy iterator over the features of `schools`. A `Look` is passed through."""
    if isinstance(schools, Trajectory | Look):
        raise TypeError(
            f"schools must be a list, not a single {type(schools).__name__}. Pass [school]."
        )
    return (
        school if isinstance(school, Look) else compute_school_features(school, impute_gaps)
        for school in (schools.values() if isinstance(schools, Mapping) else schools)
    )


def check_metadata(metadata: FloatArray, training_range: FloatArray) -> None:
    """Raise ValueError if `metadata` is too far outside `training_range`, (2, entries)."""
    entries = zip(METADATA_TOLERANCE_FACTORS.items(), metadata, *training_range)
    for (name, factor), value, low, high in entries:
        if not low / factor <= value <= high * factor:
            range_text = f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}"
            raise ValueError(
                f"The school's {name} is {value:.4g}, but was {range_text} in training. Slice or "
                "rescale the tracks to match, or train on schools with this value."
            )


def select_school_features(features: Look, groups: Sequence[str]) -> FloatArray:
    """Concatenate the order parameters and the crocker, with zeros for any not in `groups`.

    The network ignores a feature that was constant in training, so prediction needs no mask.
    """
    return np.r_[features.order * ("order" in groups), features.crocker * ("crocker" in groups)]


def as_fish_labels(sick: Iterable[ArrayLike], looks: list[Look]) -> list[FloatArray]:
    """Return an array (fish,) for each school: 1 if sick, 0 if healthy, and NaN if unknown."""
    # Iterating over a DataFrame would give its column names.
    labels = list(np.asarray(sick) if hasattr(sick, "__array__") else sick)
    if len(labels) != len(looks):
        raise ValueError(f"Expected labels for {len(looks)} schools, not for {len(labels)}.")
    return [_expand_label(label, len(features.fish)) for label, features in zip(labels, looks)]


def _expand_label(label: ArrayLike, fish_count: int) -> FloatArray:
    """Return a label for each fish. In a school that has the single label True, all are NaN."""
    values = np.asarray(label)
    if values.shape not in ((), (fish_count,)) or not np.isin(values, [0, 1]).all():
        raise ValueError(
            "A label must be True for sick or False for healthy, or an array of shape "
            f"({fish_count},) with one for each fish, not {label!r:.60}."
        )
    if values.shape:
        return values.astype(float)
    return np.full(fish_count, np.nan if values else 0.0)


def select_training_rows(features: Look) -> np.ndarray:
    """Return a mask of the tracked fish, and of untracked ones up to the size of the school.

    A fragmented recording has far more identities than fish. Their empty rows would fill the
    memory, and dilute the mean loss of the others.
    """
    _, _, _, fish_count, _ = features.film
    tracked_mask = ~np.isnan(features.fish).any(axis=1)
    return tracked_mask | ((~tracked_mask).cumsum() <= fish_count - tracked_mask.sum())


def stack_with_padding(arrays: list[FloatArray]) -> np.ndarray:
    """Stack arrays (fish, ...) of unequal length as float32, padded with NaN."""
    max_fish_count = max(map(len, arrays))
    padded_array = np.full((len(arrays), max_fish_count, *arrays[0].shape[1:]), np.nan, np.float32)
    for row, array in zip(padded_array, arrays):
        row[: len(array)] = array
    return padded_array

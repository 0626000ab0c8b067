"""Reduce the keypoints of a pose to one position."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ..._utils.validation import FloatArray
from .columns import normalise_name
from .options import ReaderOptions, format_list


def select_keypoints(names: Sequence[str], options: ReaderOptions) -> list[int]:
    """Return the indices in `names` of the keypoints to average: by default, all."""
    selection = options.consume_value("keypoint")
    if selection is None:
        return list(range(len(names)))
    selected_names = np.ravel(selection).astype(str).tolist()
    name_keys = list(map(normalise_name, names))
    if not selected_names or any(normalise_name(name) not in name_keys for name in selected_names):
        raise ValueError(f"keypoint={selection!r} is not among {format_list(names)}.")
    return [
        names.index(name) if name in names else name_keys.index(normalise_name(name))
        for name in selected_names
    ]


def average_keypoints(
    points: FloatArray, scores: FloatArray | None, options: ReaderOptions
) -> FloatArray:
    """Return the mean of the detected `points` (..., keypoints, dims), or NaN if there are none."""
    # all(axis=-1) is several times as slow on so short an axis.
    detected_mask = reduce(np.logical_and, np.moveaxis(np.isfinite(points), -1, 0))
    if scores is not None:
        # Trackers write an undetected keypoint as (0, 0) with score 0, or as (-1, -1) with score
        # -1. The coordinates of that placeholder may since have been scaled.
        x = points[..., 0]
        has_placeholder_x = ((scores == 0) & (x == 0)) | ((scores == -1) & (x < 0))
        if has_placeholder_x.any():
            has_equal_coordinates = (points == x[..., None]).all(axis=-1)
            detected_mask &= ~(has_placeholder_x & has_equal_coordinates)
        if (min_likelihood := options.consume_value("min_likelihood")) is not None:
            detected_mask &= ~(scores < min_likelihood)
    detected_counts = detected_mask.sum(axis=-1)[..., None]
    coordinate_sums = points.sum(axis=-2, where=detected_mask[..., None])
    return coordinate_sums / np.where(detected_counts, detected_counts, np.nan)

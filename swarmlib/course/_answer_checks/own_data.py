"""Checks for the chapter "Your own data".

Each computes the expected value from the chapter's variables, so a reader's recording works too.
"""

import io
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ... import dace, topology
from ..._utils.validation import FloatArray
from ...trajectory import Trajectory
from .._registry import is_near, register_answer, require_type

FRAME_COUNT = 100

#: Rollouts are chaotic, so only this many of their first frames are compared.
COMPARED_FRAME_COUNT = 10

#: The weights that reduce a position to a sort key. Being irrational, they make ties unlikely.
SORT_WEIGHTS = np.sqrt([2, 3, 5])


def _are_equal_coordinates(actual: FloatArray, expected: FloatArray) -> bool:
    tolerance = 1e-5 * np.nanstd(expected)
    return actual.shape == expected.shape and is_near(actual, expected, atol=tolerance)


def _sort_rows_by_position(traj: Trajectory) -> NDArray[np.intp]:
    """Return the row indices of `traj.sightings`, sorted by frame and then by position."""
    keys = traj.sightings.positions @ SORT_WEIGHTS[: traj.dims]
    return np.lexsort((keys, traj.sightings.frame_indices))


@register_answer(
    "own-spreadsheet",
    "csv_text",
    "The text of your file, as a string. DataFrame.to_csv returns it if you give no path.",
    "It needs every row of the table, in a shuffled order, with semicolons and decimal commas.",
)
def check_csv_text(answer: str, raw: Trajectory) -> bool:
    import pandas as pd

    require_type(answer, str)
    table = pd.read_csv(io.StringIO(answer), sep=";", decimal=",")
    axes = list("xyz"[: raw.dims])
    # With decimal points, the coordinates are read as text.
    if not {"frame", *axes} <= set(table.select_dtypes("number")):
        return False
    excerpt = raw[:FRAME_COUNT]
    return not table.frame.is_monotonic_increasing and _are_equal_coordinates(
        np.sort(table[axes], axis=0), np.sort(excerpt.sightings.positions, axis=0)
    )


@register_answer(
    "own-spreadsheet",
    "reloaded",
    "The Trajectory that sw.load gives for that file.",
    f"Does the file hold the first {FRAME_COUNT} frames of `raw`, with every column?",
)
def check_reloaded_tracks(answer: Trajectory, raw: Trajectory) -> bool:
    require_type(answer, Trajectory)
    actual = answer.sightings
    expected = raw[:FRAME_COUNT].sightings
    has_same_frames = np.array_equal(actual.frame_indices, expected.frame_indices)
    return has_same_frames and _are_equal_coordinates(actual.positions, expected.positions)


@register_answer(
    "own-swaps",
    "shuffled",
    "A Trajectory with the positions of `smoothed`, in a new random order in every frame.",
    "Permute whole positions within each frame, and draw a new permutation for each.",
)
def check_shuffled_tracks(answer: Trajectory, smoothed: Trajectory) -> bool:
    require_type(answer, Trajectory)
    actual = answer.sightings
    expected = smoothed.sightings
    if not np.array_equal(actual.frame_indices, expected.frame_indices):
        return False
    actual_rows = _sort_rows_by_position(answer)
    expected_rows = _sort_rows_by_position(smoothed)
    if not _are_equal_coordinates(actual.positions[actual_rows], expected.positions[expected_rows]):
        return False
    source_indices = np.empty_like(actual.agent_indices)
    source_indices[actual_rows] = expected.agent_indices[expected_rows]
    track_rows = actual.agent_order
    is_same_agent = np.diff(actual.agent_indices[track_rows]) == 0
    is_tracked = is_same_agent & (np.diff(actual.frame_indices[track_rows]) == 1)
    is_switched = np.diff(source_indices[track_rows]) != 0
    # A new permutation switches half of the identities of two agents, and more of a larger group.
    return bool(is_switched.sum(where=is_tracked) >= 0.25 * is_tracked.sum())


@register_answer(
    "own-swaps",
    "shuffled_crocker",
    "The Crocker of shuffled[::plot_stride], at crocker.scales.",
    "Use the positions alone, with the chapter's frames and scales, and any periodic box.",
)
def check_shuffled_crocker(answer: topology.Crocker, crocker: topology.Crocker) -> bool:
    require_type(answer, topology.Crocker)
    return np.array_equal(answer.betti, crocker.betti)


@register_answer(
    "own-noise",
    "calm_rollout",
    "The Trajectory from rule.simulate, with the duration, start and seed of `rollout`.",
    "Pass drive=, with half of the quantiles of rule.drive and its other fields unchanged.",
)
def check_calm_rollout(
    answer: Trajectory, rule: dace.Model, rollout: Trajectory, start: Trajectory, SEED: int
) -> bool:
    require_type(answer, Trajectory)
    if answer.n_frames != rollout.n_frames:
        return False
    drive = replace(rule.drive, quantiles=rule.drive.quantiles / 2)
    duration = (COMPARED_FRAME_COUNT - 1) * rollout.dt
    expected = rule.simulate(duration=duration, start=start, seed=SEED, drive=drive)
    return _are_equal_coordinates(
        answer[: expected.n_frames].sightings.positions, expected.sightings.positions
    )

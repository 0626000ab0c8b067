"""Rows of one frame that are different agents: detections with no identity, and dividing cells."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from ..._utils.arrays import find_roots, is_present
from ..._utils.validation import FloatArray
from .derived_ids import generate_derived_ids
from .identities import warn_caller
from .options import ReaderOptions
from .time_axis import SAMPLE_ROW_COUNT

#: With fewer distinct positions in a frame, on average, they may be errors in one agent's track.
_MIN_DETECTIONS_PER_FRAME = 1.5
#: A column may be the identity if at most this fraction of rows repeats a value within a frame.
_MAX_SIMULTANEOUS_FRACTION = 0.01
#: A column may be the identity if at least this fraction of rows repeats a value.
_MIN_RECURRING_FRACTION = 0.1


def mark_untracked(options: ReaderOptions) -> None:
    """Make each row an agent of its own, and warn that the tracks are not known."""
    if "duplicates" not in options:
        options["duplicates"] = "separate"
        warn_caller(
            "No column identifies tracks, so each row is an agent for one frame, with no velocity. "
            "Pass a column as identity=, or duplicates='separate' to accept this."
        )


def has_simultaneous_agents(keys: pd.DataFrame, axis_values: list[FloatArray]) -> bool:
    """Whether rows with equal `keys`, such as the frame, usually have several positions."""
    # Hashing is much faster than sorting, and a sample of rows would miss the other agents.
    key_codes = keys.groupby(list(keys), sort=False, dropna=False, observed=True).ngroup()
    if key_codes.max() + 1 == len(keys):
        return False
    rows = pd.DataFrame(dict(enumerate([key_codes.to_numpy(), *axis_values[:2]])), copy=False)
    step = len(rows) // SAMPLE_ROW_COUNT + 1
    rows = rows[rows[0] % step == 0].dropna().drop_duplicates()
    return len(rows) >= _MIN_DETECTIONS_PER_FRAME * rows[0].nunique() > 0


def find_identity_like_columns(
    rows: pd.DataFrame, key_names: list[str], excluded_names: Collection[str]
) -> list[str]:
    """Return the columns of labels that recur, and are distinct among rows with equal keys."""
    rows = rows.iloc[:SAMPLE_ROW_COUNT]
    names = []
    for name, column in rows.loc[:, ~rows.columns.duplicated()].items():
        has_fractions = column.dtype.kind == "f" and (column.dropna() % 1).any()
        if name in excluded_names or name in key_names or has_fractions:
            continue
        labels = column.astype(str)
        keys = rows[key_names].set_axis(range(len(key_names)), axis=1).assign(label=labels)
        is_recurring = labels.duplicated().mean() >= _MIN_RECURRING_FRACTION
        if is_recurring and keys.duplicated().mean() <= _MAX_SIMULTANEOUS_FRACTION:
            names.append(str(name))
    return names


def number_detections(positions: FloatArray) -> tuple[np.ndarray, list[int | str]]:
    """Return agent indices and ids in which each row that has a position is an agent."""
    agent_indices = np.maximum(np.cumsum(is_present(positions)) - 1, 0)
    return agent_indices, list(range(agent_indices[-1] + 1))


def split_tracks(
    frame_indices: np.ndarray,
    agent_indices: np.ndarray,
    positions: FloatArray,
    ids: list[int | str],
) -> tuple[np.ndarray, list[int | str]]:
    """Return agent indices and ids in which no agent has two rows for one frame.

    Within a track, a row continues the nearest row of the previous frame, unless another row is
    nearest to that one too. That is a division: the parent ends, and each child is a new agent.
    The first branch keeps the id 7, and the others are "7/2", "7/3" and so on.
    """
    cell_indices = pd.Series(frame_indices * len(ids) + agent_indices)
    is_present_row = is_present(positions)
    is_repeated = cell_indices[is_present_row].duplicated().to_numpy()
    is_divided = np.isin(agent_indices, agent_indices[is_present_row][is_repeated])
    rows = np.flatnonzero(is_divided & is_present_row)
    if not len(rows):
        return agent_indices, ids
    divided_count = len(np.unique(agent_indices[rows]))
    warn_caller(
        f"Split {divided_count:,} of the tracks, with several rows in a frame, into branches."
    )
    rows = rows[np.lexsort((frame_indices[rows], agent_indices[rows]))]
    first_rows = _find_branch_starts(frame_indices[rows], agent_indices[rows], positions[rows])
    start_rows, branch_indices = np.unique(first_rows, return_inverse=True)
    branch_agents = agent_indices[rows[start_rows]]
    branch_counts = np.maximum(np.bincount(branch_agents, minlength=len(ids)), 1)
    first_indices = np.cumulative_sum(branch_counts, include_initial=True)
    branch_ranks = np.arange(len(start_rows)) - np.searchsorted(branch_agents, branch_agents)
    new_indices = first_indices[agent_indices]
    new_indices[rows] += branch_ranks[branch_indices]
    return new_indices, _name_branches(ids, branch_counts)


def _find_branch_starts(
    frame_indices: np.ndarray, agent_indices: np.ndarray, positions: FloatArray
) -> np.ndarray:
    """Return the first row of each row's branch. The rows are sorted by agent and then frame."""
    from scipy.spatial import KDTree

    is_new_agent = np.diff(agent_indices, prepend=-1) != 0
    group_indices = np.cumsum(is_new_agent | (np.diff(frame_indices, prepend=-1) != 0))
    # An extra coordinate puts each frame of a track further from the others than any two positions
    # are, so one tree serves every search.
    spacing = 2 * np.linalg.norm(np.ptp(positions, axis=0)) or 1.0
    tree = KDTree(np.column_stack([positions, spacing * group_indices]))
    _, parent_rows = tree.query(np.column_stack([positions, spacing * (group_indices - 1)]))
    has_parent = group_indices[parent_rows] == group_indices - 1
    has_parent &= agent_indices[parent_rows] == agent_indices
    child_counts = np.bincount(parent_rows[has_parent], minlength=len(positions))
    is_continued = has_parent & (child_counts[parent_rows] == 1)
    return find_roots(np.where(is_continued, parent_rows, np.arange(len(positions))))


def _name_branches(ids: list[int | str], branch_counts: np.ndarray) -> list[int | str]:
    existing_ids = set(ids)
    branch_ids: list[int | str] = []
    for agent_id, branch_count in zip(ids, branch_counts):
        branch_ids += [agent_id, *generate_derived_ids(agent_id, branch_count - 1, existing_ids)]
    return branch_ids

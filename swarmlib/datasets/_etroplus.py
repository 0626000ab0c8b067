"""The Etroplus schools of Jhawar et al. (2020), whose files link rows by position."""

import re

import numpy as np
import pandas as pd

from .._spatial.sightings import IndexArray
from .._utils.arrays import find_roots
from .._utils.validation import check_choice
from ..trajectory import Trajectory
from ._sources import CacheDirectory, fetch_file, get_source

TIME_STEP = 0.12  # seconds: 25/3 frames per second

#: The files have no header. The index within the frame is not an identity.
COLUMN_NAMES = ["frame", "index", "x", "y", "previous_x", "previous_y", "vx", "vy"]
LINK_COLUMNS = ["frame", "x", "y", "previous_x", "previous_y"]

FILE_NAME_PATTERN = re.compile(r"raw_data(\d+)tr(\d+)\.csv")


def fetch_etroplus(
    group_size: int = 30, trial: int = 2, *, cache_directory: CacheDirectory = None
) -> Trajectory:
    """Return about 50 minutes of a school of Etroplus in a round tank (Jhawar et al., 2020).

    The file has no identities, so each row is linked to the row of the previous frame at its
    stored previous position. That gives tens of thousands of tracks, most of them a frame or two
    long. Some fish are not detected, and some detections are false and do not move.

    Parameters
    ----------
    group_size : 15, 30 or 60
        The number of fish in the tank.
    trial : int
        From 1 to 4. There is no trial 1 of 60 fish.
    cache_directory : path, optional
        The directory of downloaded files. By default ``swarmlib/datasets`` in the user's cache.

    Returns
    -------
    Trajectory
        In pixels and seconds, with sparse storage. Tracks are numbered in order of appearance.

    Examples
    --------
    >>> school = sw.datasets.fetch_etroplus(group_size=30, trial=2)
    >>> school.dt, school.time_unit, school.length_unit
    (0.12, 's', 'px')
    """
    paths_by_group_size: dict[int, dict[int, str]] = {}
    for repository_path in get_source("etroplus").checksums:
        file_group_size, file_trial = map(int, FILE_NAME_PATTERN.findall(repository_path)[0])
        paths_by_group_size.setdefault(file_group_size, {})[file_trial] = repository_path
    check_choice("group_size", group_size, paths_by_group_size)
    path_by_trial = paths_by_group_size[group_size]
    check_choice(f"trial, for group_size={group_size},", trial, path_by_trial)

    path = fetch_file("etroplus", path_by_trial[trial], cache_directory)
    rows = pd.read_csv(path, names=COLUMN_NAMES, usecols=LINK_COLUMNS, dtype=float)
    rows = rows.dropna(subset=["frame", "x", "y"]).reset_index(drop=True)
    frame_numbers = rows["frame"].to_numpy(np.intp)
    first_frame = frame_numbers.min()
    return Trajectory.from_sightings(
        frame_numbers - first_frame,
        _label_tracks(_find_predecessors(rows)),
        rows[["x", "y"]].to_numpy(),
        dt=TIME_STEP,
        start_time=first_frame * TIME_STEP,
        time_unit="s",
        length_unit="px",
        storage="sparse",
    )


def _find_predecessors(rows: pd.DataFrame) -> IndexArray:
    """Return the index of each row's predecessor, or its own index if it starts a track."""
    candidates = _index_by_position(rows["frame"], rows["x"], rows["y"])
    references = _index_by_position(rows["frame"] - 1, rows["previous_x"], rows["previous_y"])
    links = references.merge(
        candidates, on=["frame", "x", "y", "rank"], suffixes=("", "_of_predecessor")
    )
    predecessor_indices = np.arange(len(rows))
    predecessor_indices[links["row"]] = links["row_of_predecessor"]
    return predecessor_indices


def _index_by_position(frame: pd.Series, x: pd.Series, y: pd.Series) -> pd.DataFrame:
    """Return a unique key for each row that has a position, with the index in the column "row"."""
    keys = pd.DataFrame({"frame": frame, "x": x, "y": y}).dropna()
    # Detections can share a pixel. Their rank pairs them one to one, so no track branches.
    keys["rank"] = keys.groupby(["frame", "x", "y"], sort=False).cumcount()
    return keys.reset_index(names="row")


def _label_tracks(predecessor_indices: IndexArray) -> IndexArray:
    """Return the track of each row, numbered from 0 in the order of the tracks' first rows."""
    ancestor_indices = find_roots(predecessor_indices)
    start_mask = ancestor_indices == np.arange(len(ancestor_indices))
    return (np.cumsum(start_mask) - 1)[ancestor_indices]

"""A parsed table with its metadata, and the metadata that a tracker's column names imply."""

from __future__ import annotations  # pandas is imported only when a table is read

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from .columns import FASTTRACK_KEYS, normalise_name
from .options import ReaderOptions, is_column_number

if TYPE_CHECKING:
    import pandas as pd

#: The units of coordinates in a video image.
IMAGE_UNITS: dict[str, Any] = {"length_unit": "px", "y_axis": "down"}
#: Seconds between frames in the pea aphid study of Nilsen et al. (2013).
APHID_FRAME_INTERVAL = 0.5
UNIT_NAMES = ("time_unit", "length_unit", "y_axis")
NO_ROWS_MESSAGE = "the table has no rows below its header."

_APHID_METADATA = {"length_unit": "m", "fps": 1 / APHID_FRAME_INTERVAL}
_METADATA_BY_COLUMN_KEYS: dict[tuple[str, ...], dict[str, Any]] = {
    ("x1", "y1", "probid1"): IMAGE_UNITS,  # idTracker
    ("seconds", "x1", "y1"): IMAGE_UNITS,  # idtracker.ai
    ("frameidx", "instancescore"): IMAGE_UNITS,  # SLEAP
    ("particle", "frame", "mass"): IMAGE_UNITS,  # trackpy
    FASTTRACK_KEYS: IMAGE_UNITS,
    ("trackid", "positionx"): {"y_axis": "down"},  # TrackMate
    ("xwcentroid",): {"y_axis": "down"},  # TRex
    ("video", "trajectory", "frame", "xpos", "ypos"): _APHID_METADATA,
}


class Table(NamedTuple):
    """A DataFrame, and the metadata that its source stores outside the rows."""

    rows: pd.DataFrame
    #: Any of `UNIT_NAMES`, `fps`, and `is_planar`, which means that z is not a coordinate.
    metadata: dict[str, Any]


def get_tracker_metadata(names: list[str]) -> dict[str, Any]:
    """Return the metadata of the tracker that writes the columns `names`, or {} if none does."""
    name_keys = set(map(normalise_name, names))
    for column_keys, metadata in _METADATA_BY_COLUMN_KEYS.items():
        if name_keys.issuperset(column_keys):
            return metadata
    return {}


def as_name_index(labels: Iterable[Any]) -> pd.Index:
    """Return `labels` as text, in an index that is ten times as fast to iterate as the default."""
    import pandas as pd

    return pd.Index([str(label) for label in labels], dtype=object)


def drop_empty_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that have a value in some column other than the saved index."""
    return rows[rows.drop(columns="index", errors="ignore").notna().any(axis=1)]


def resolve_column_numbers(rows: pd.DataFrame, options: ReaderOptions) -> pd.DataFrame:
    """Replace the column numbers in `options` by names, and return `rows` with those names.

    Call it before any column is added or removed. A second call has no effect.
    """
    numbers = options.get_column_numbers()
    if not numbers:
        return rows
    labels = list(rows)
    names = get_unique_names(labels, options)
    if all(map(is_column_number, labels)) and set(labels).issuperset(numbers):
        # A DataFrame keeps a file's column numbers as labels, after other columns are dropped.
        options.replace_column_numbers(dict(zip(labels, names)))
    else:
        options.replace_column_numbers(names)
    has_levels = rows.columns.nlevels > 1  # without position=, they identify agents and keypoints
    return rows if has_levels and "position" not in options else rows.set_axis(names, axis=1)


def get_unique_names(labels: list[Any], options: ReaderOptions) -> list[str]:
    """Return `labels` as text, in which no column that `options` numbers shares its name."""
    names = [
        " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)
        for label in labels
    ]
    numbers = options.get_column_numbers()
    return [
        f"#{index} {name}" if index in numbers and names.count(name) > 1 else name
        for index, name in enumerate(names)
    ]


def drop_repeated_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop each leading column that a later one repeats. trackpy saves its index as columns too."""
    names = list(rows)
    for index, name in enumerate(names):
        if name not in names[index + 1 :]:
            break
        repeated_column = rows.iloc[:, names.index(name, index + 1)]
        if name in ("x", "y") or not rows.iloc[:, index].equals(repeated_column):
            break
    return rows.iloc[:, index:] if names and index else rows

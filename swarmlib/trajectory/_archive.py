"""The file format of a trajectory. Its keys are the arguments of a constructor."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._utils.arrays import freeze_array
from .._utils.io import Archive

# A key that is missing from an earlier version gets the default of the constructor's argument.
ARCHIVE = Archive("Trajectory", version=4)

# Version 4 adds only sparse storage, so dense storage is written as version 3.
_DENSE_ARCHIVE = Archive("Trajectory", version=3)


def write_grids(
    path: str | os.PathLike[str], header: dict[str, Any], grids: dict[str, Any]
) -> None:
    """Save dense storage."""
    _DENSE_ARCHIVE.write(path, header, grids)


def write_sightings(
    path: str | os.PathLike[str], header: dict[str, Any], columns: dict[str, Any], frame_count: int
) -> None:
    """Save sparse storage. A column that is None is omitted."""
    arrays = {name: array for name, array in columns.items() if array is not None}
    ARCHIVE.write(path, header | {"storage": "sparse", "n_frames": frame_count}, arrays)


def read_archive[Result](
    path: Path, build_dense: Callable[..., Result], build_sparse: Callable[..., Result]
) -> Result:
    """Call the constructor for the file's storage with the file's keys."""

    def build_trajectory(header: dict, arrays: dict) -> Result:
        arrays = {name: freeze_array(array) for name, array in arrays.items()}
        if "storage" not in header:
            return build_dense(**arrays, **header)
        try:
            return build_sparse(**arrays, **header)
        except ValueError as error:
            raise ValueError(f"its table of sightings is damaged: {error}") from None

    remedy = "Open it yourself, and pass its positions to Trajectory."
    return ARCHIVE.read(path, build_trajectory, remedy)

"""The one data type for motion, simulated or measured."""

from ._core import (
    MIN_DENSE_FILL_FRACTION,
    Trajectory,
    read_trajectory,
    require_trajectory,
    wrap_table,
)
from ._sparse import PackedTracks, iterate_frame_blocks, pack_tracks, replace_sightings
from ._units import as_trajectories, convert_units, get_common_units

__all__ = [
    "MIN_DENSE_FILL_FRACTION",
    "PackedTracks",
    "Trajectory",
    "as_trajectories",
    "convert_units",
    "get_common_units",
    "iterate_frame_blocks",
    "pack_tracks",
    "read_trajectory",
    "replace_sightings",
    "require_trajectory",
    "wrap_table",
]

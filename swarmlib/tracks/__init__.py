"""Open trackers' files, assess their quality, and clean them."""

from ._aphids import AphidVideos, read_aphids
from ._blocks import split_blocks
from ._cleaning import cut, drop, fill_gaps
from ._export import to_frame
from ._filtering import differentiate, smooth
from ._load import load
from ._quality import Quality, quality
from ._recordings import load_recordings
from ._rescaling import rescale

__all__ = [
    "AphidVideos",
    "Quality",
    "cut",
    "differentiate",
    "drop",
    "fill_gaps",
    "load",
    "load_recordings",
    "quality",
    "read_aphids",
    "rescale",
    "smooth",
    "split_blocks",
    "to_frame",
]

"""Formats that are recognised and not read, each with the way to export its tracks."""

import re

#: The number of leading bytes that the signatures need.
HEAD_LENGTH = 1024

_EXPORT_REMEDY = "Export the tracks as CSV, with the columns frame, id, x and y."
_TRACKER_REMEDY = "Run a tracker such as TRex, idtracker.ai or SLEAP on it, and open its output."
_XML_START = rb"(\xef\xbb\xbf)?\s*<"

#: The signature of each format, its name and the remedy. The first match applies.
_FORMATS = [
    (
        rb"SQLite format 3\0",
        "a SQLite database",
        "Read its table of positions with pandas.read_sql, and pass that DataFrame to load, with "
        "the frame rate as fps=. JuPedSim's table is trajectory_data, and its rate is in metadata.",
    ),
    (
        _XML_START + rb"(\?xml.*<)?(TrackMate|Tracks\s[^>]*TrackMate)",
        "TrackMate's XML",
        "Open it in TrackMate, press Tracks, and export the table of spots to CSV.",
    ),
    (_XML_START + rb"(?i:!doctype html|html)", "a web page", "Download the raw data file."),
    (_XML_START + rb"(\?xml|gpx\s|kml\s)", "XML", _EXPORT_REMEDY),
    (
        rb'(\xef\xbb\xbf)?\s*(\{\s*"|\[\s*[\[{])',
        "JSON",
        "Read it with pandas.read_json or json.load, and pass a DataFrame with the columns frame, "
        "id, x and y.",
    ),
    (
        rb"ITEM: [A-Z]",
        "a LAMMPS dump",
        "Read it with OVITO or MDAnalysis, and pass the positions as an array (frames, atoms, "
        "dims), with box=.",
    ),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch its contents with git lfs pull."),
    (rb"\xd0\xcf\x11\xe0", "an Excel 97 workbook (.xls)", "Save it as .xlsx or CSV."),
    (
        rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis",
        "an OpenDocument file (.ods)",
        "Save it as .xlsx or CSV.",
    ),
    (rb"RD[XAB][23]\n|X\n\0\0\0", "R data", "In R, save the table with write.csv."),
    (rb"%PDF", "a PDF document", _EXPORT_REMEDY),
    (rb"[\x01-\x03]\x50[\x00-\xff]\0", "motion capture in C3D", _EXPORT_REMEDY),
    (rb"#ROSBAG|\x89MCAP", "a ROS bag", _EXPORT_REMEDY),
    (rb"\xdf\x65\xdf\x65|.\0\0\0CORD", "a GSD or DCD trajectory", "Pass its array of positions."),
    (rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar", "an archive", "Extract it, and open its contents."),
    (
        rb"\0\0..(ftyp|moov|mdat|wide)|RIFF....AVI |\x1a\x45\xdf\xa3|\0\0\x01[\xb3\xba]"
        rb"|\x30\x26\xb2\x75|FLV\x01|PV\d+\0",
        "a video",
        _TRACKER_REMEDY,
    ),
    (
        rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II[*+]\0|MM\0[*+]|BM....\0\0\0\0|RIFF....WEBP",
        "an image",
        _TRACKER_REMEDY,
    ),
]


def check_format(head: bytes, suffix: str = "") -> None:
    """Raise ValueError if `head`, the start of a file, is that of a format that is not read."""
    if suffix.lower() in (".rds", ".rda", ".rdata") and b"\0" in head:  # compression hides it
        head = b"RDX3\n"
    for signature, name, remedy in _FORMATS:
        if re.match(signature, head, re.DOTALL):
            raise ValueError(f"the file is {name}, which is not read. {remedy}")

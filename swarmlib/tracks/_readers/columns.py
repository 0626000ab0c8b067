"""Infer the role and unit of a table's columns from their names.

Names are compared by key: the result of `normalise_name`.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from ..._utils.units import METRES_PER_UNIT
from .options import ReaderOptions, format_list

#: The names of the x, y and perhaps z columns of each point, by the point's label.
type PointColumns = dict[str, list[str]]

#: A longer name is truncated, to bound the time that the patterns take.
_MAX_NAME_LENGTH = 200
#: Enough for the columns of a wide table with thousands of agents.
_NAME_CACHE_SIZE = 2**14
#: Each stage of a reader searches the same few lists of names.
_HEADER_CACHE_SIZE = 8

_METRE = "met(er|re)s?"
_SECOND = "sec(ond)?s?"
#: The spellings of each unit, in lower case.
_UNIT_PATTERNS = {
    "px": "px|pix|pixels?",
    "nm": f"nm|nano{_METRE}",
    "µm": f"[µμu]m|microns?|micro{_METRE}",
    "mm": f"mm|milli{_METRE}",
    "cm": f"cm|centi{_METRE}",
    "m": f"m|{_METRE}",
    "km": f"km|kilo{_METRE}",
    "in": "in|inch(es)?",
    "ft": "ft|feet",
    "deg": "(°|deg(rees?)?)[ _]?(n|e|north|east)?",
    "rad": "rad|radians?",
    "ns": f"ns|nanos|n(ano)?{_SECOND}",
    "µs": f"[µμu]s|micros|([µμu]|micro){_SECOND}",
    "ms": f"ms|millis|m(illi)?{_SECOND}",
    "s": f"s|{_SECOND}",
    "min": "min(ute)?s?",
    "h": "h|hrs?|hours?",
    "d": "d|days?",
    "frame": "frames?",
}
#: Outside brackets these are units only after a time word: compare time_min with x_min.
_AMBIGUOUS_UNITS = {"min", "h", "d", "µs", "ns", "frame", "in", "deg", "rad"}
TIME_WORD = re.compile(r"time|elapsed|clock|epoch|^t$")
_BRACKETS = re.compile(r" ?[(\[]([^()\[\]]*)[)\]]$")
_AGENT_WORDS = (
    "track|tracklet|traj|trajectory|particle|individuals?|ind|animal|agent|object|obj|subject|"
    "cell|fish|bird|ant|bee|fly|mouse|robot|person|pers|pedestrian|ped|tag|player"
)
_ID_WORD = r"\w*id(?<!centroid)(?<!valid)(?<!grid)"
_NUMBER_SUFFIX = "(id|idx|index|no|nr|num|number|name|label)?"

#: The keys of the column names that match each role.
ROLE_PATTERNS = {
    "identity": rf"({_AGENT_WORDS}){_NUMBER_SUFFIX}|track(fixed|corrected)|identity|name|label"
    rf"|{_ID_WORD}|individuallocalidentifier",
    "frame": rf"(frames?|fr|step|timestep|slice){_NUMBER_SUFFIX}|imagenumber",
    "time": "t|times?|timestamp|datetime|seconds|positiont|trialtime|simtime",
    "video": r"(video|movie|trial|experiment|session|recording|replicate|run|file)"
    + _NUMBER_SUFFIX,
    "keypoint": "keypoints?|bodyparts?|node",
    "score": "likelihood|score|confidence",
}

#: Labels of a point that is the agent's position and not a keypoint, in order of preference.
POSITION_LABELS = (
    "wcentroid",
    "",
    "pos",
    "position",
    "coord",
    "centroid",
    "center",
    "centre",
    "location",
)

#: FastTrack's head and tail are the halves of the body, so the body is the agent's position.
FASTTRACK_KEYS = ("xbody", "ybody", "tbody", "imagenumber")

# "ax" is an acceleration, but "a_x" may be an animal.
_NON_POSITION_WORD = re.compile(
    r"(?<![a-z])([vaud]x|v(?![a-z])|x?(vel|velocity|speed|acc|accel|acceleration|heading|dir)x?"
    r"(?![a-z])|mag(?![a-z])|magnet|gyro|accelerometer|quaternion)"
)
_WORD_START = "(?:(?<![a-z])|(?<=gps)|(?<=location))"
_GEOGRAPHIC_AXES = {
    "longitude": re.compile(f"longitude|{_WORD_START}(lon|long|lng)(?![a-z])"),
    "latitude": re.compile(f"latitude|{_WORD_START}lat(?![a-z])"),
}
_HEIGHT = re.compile(
    f"{_WORD_START}(altitude|alt|height|elevation|elev|ele|z)(.above.(msl|ellipsoid))?(?![a-z])"
)
#: Words in the name of a geographic column that do not identify an agent.
_GEOGRAPHIC_WORDS = {"gps", "location", "decimal", "deg", "degrees", "dd", "rad", "wgs84"}


def parse_unit(text: str) -> str:
    """Return the symbol of the unit that `text` names, such as "min" for "(Minutes)", or ""."""
    text = text.lower().strip("()[]. ").removeprefix("in ")
    return next(
        (unit for unit, pattern in _UNIT_PATTERNS.items() if re.fullmatch(pattern, text)), ""
    )


@lru_cache(maxsize=_NAME_CACHE_SIZE)
def split_unit(name: str) -> tuple[str, str]:
    """Split "x (cm)", "x [cm]", "x/cm" or "x_cm" into the name, in lower case, and the unit."""
    name = " ".join(unicodedata.normalize("NFKC", name[:_MAX_NAME_LENGTH]).lower().split())
    if (match := _BRACKETS.search(name)) and match.start() and (unit := parse_unit(match[1])):
        return name[: match.start()], unit
    match = re.fullmatch(r"(.+?)(?:[_ ]in)?[/_., ] ?([^\W_]+)", name)
    match = match or re.fullmatch(r"(timestamp|time)([a-z]{2,})", name)
    unit = parse_unit(match[2]) if match else ""
    if match and unit and (unit not in _AMBIGUOUS_UNITS or TIME_WORD.search(match[1])):
        return match[1], unit
    is_time_unit = re.fullmatch(r"\w*(seconds|minutes|hours|days)|msec|ms", name)
    return name, parse_unit(name) if is_time_unit else ""


def split_brackets(name: str) -> tuple[str, str]:
    """Split "Time (UTC)" into "Time" and "UTC"."""
    match = _BRACKETS.search(name)
    return (name[: match.start()], match[1]) if match else (name, "")


def add_header_units(names: list[str], header_rows: list[list[str]]) -> list[str]:
    """Return `names` with the units that the further `header_rows` give, as in "x (cm)"."""
    if not header_rows:
        return names
    labelled_names = []
    for index, name in enumerate(names):
        cells = [row[index] for row in header_rows if index < len(row)]
        units = [unit for cell in cells if (unit := parse_unit(cell))]
        # An unknown unit of time must not default to seconds.
        if not units and find_columns_for_role("time", [name]):
            cells = [cell.strip("()[] -") for cell in cells]
            units = [cell for cell in cells if cell and not find_columns_for_role("time", [cell])]
        has_unit = split_unit(name)[1]
        labelled_names.append(f"{name} ({units[-1]})" if units and not has_unit else name)
    return labelled_names


@lru_cache(maxsize=_NAME_CACHE_SIZE)
def normalise_name(name: str) -> str:
    """Return the key of `name`: no unit, case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", split_unit(name)[0])


def match_columns(requested_name: str, names: Sequence[str]) -> list[str]:
    """Return the `names` that match exactly, or else by key, or else without brackets."""
    requested_key = normalise_name(str(requested_name))
    return (
        [name for name in names if name == requested_name]
        or [name for name in names if normalise_name(name) == requested_key]
        or [name for name in names if normalise_name(split_brackets(name)[0]) == requested_key]
    )


def resolve_column_name(requested_name: str, names: Sequence[str]) -> str:
    """Return the only one of `names` that matches `requested_name`."""
    matches = match_columns(requested_name, names)
    if len(matches) != 1:
        raise ValueError(
            f"expected one column named {requested_name!r}, and the columns are "
            f"{format_list(names)}. Pass a unique name, or its 0-based number in the source."
        )
    return matches[0]


def find_columns_for_role(role: str, names: Sequence[str]) -> list[str]:
    """Return the `names` that match `role`, which is a key of `ROLE_PATTERNS`."""
    return list(_match_role(role, tuple(names)))


@lru_cache(maxsize=_HEADER_CACHE_SIZE * len(ROLE_PATTERNS))
def _match_role(role: str, names: tuple[str, ...]) -> tuple[str, ...]:
    pattern = re.compile(ROLE_PATTERNS[role])
    return tuple(name for name in names if pattern.fullmatch(normalise_name(name)))


def find_time_columns(names: Sequence[str]) -> list[str]:
    """Return the columns named as times, or else those such as "Time (UTC)"."""
    if time_names := find_columns_for_role("time", names):
        return time_names
    base_names = [split_brackets(name)[0] for name in names]
    time_names = find_columns_for_role("time", base_names)
    return [name for name, base_name in zip(names, base_names) if base_name in time_names]


def find_label_columns(names: Sequence[str], options: ReaderOptions) -> list[int]:
    """Return the indices of the columns that may contain labels, and so must be read as text."""
    identity_key = normalise_name(str(options.get("identity", "")))
    label_names = {
        *find_columns_for_role("identity", names),
        *find_columns_for_role("video", names),
    }
    # SLEAP has columns such as inst0.track.
    label_names |= {name for name in names if normalise_name(name).endswith("track")}
    label_names -= {
        *find_columns_for_role("frame", names),
        options.get("frame"),
        options.get("time"),
    }
    return [
        index
        for index, name in enumerate(names)
        if name in label_names or (identity_key and normalise_name(name) == identity_key)
    ]


def choose_column(
    role: str, candidates: Sequence[str], names: Sequence[str], options: ReaderOptions
) -> str | None:
    """Return the one of `names` that the option `role` names, or else the only candidate."""
    if (requested_name := options.consume_value(role)) is not None:
        return resolve_column_name(requested_name, names)
    if len(candidates) > 1:
        raise ValueError(
            f"{format_list(candidates)} each match the role {role!r}. Pass one as {role}=."
        )
    return candidates[0] if candidates else None


def find_point_columns(names: Sequence[str]) -> PointColumns:
    """Group the `names` that differ only by x, y and perhaps z. The common part is the label.

    "x1" and "y1" have the label "1", and "Nose.x" and "Nose.y" the label "nose". Velocities are
    excluded. If there are no such columns, return longitudes, latitudes and heights.
    """
    return {label: list(axis_names) for label, axis_names in _group_axes(tuple(names)).items()}


@lru_cache(maxsize=_HEADER_CACHE_SIZE)
def _group_axes(names: tuple[str, ...]) -> PointColumns:
    base_name_counts = Counter(split_unit(name)[0] for name in names)
    names_by_base_and_unit = {split_unit(name): name for name in names}
    names_by_unique_base = {
        base_name: name
        for (base_name, _), name in names_by_base_and_unit.items()
        if base_name_counts[base_name] == 1
    }
    points: PointColumns = {}
    for base_name, unit in names_by_base_and_unit:
        for match in re.finditer("x", base_name):
            prefix = base_name[: match.start()]
            suffix = base_name[match.end() :]
            axis_bases = [prefix + axis + suffix for axis in "xyz"]
            axis_names = [names_by_base_and_unit.get((base, unit)) for base in axis_bases]
            if base_name in names_by_unique_base:  # the axes may differ in unit
                axis_names = [
                    name or names_by_unique_base.get(base)
                    for name, base in zip(axis_names, axis_bases)
                ]
            if not axis_names[1] or _NON_POSITION_WORD.search(base_name):
                continue
            label = " ".join(re.findall(r"[^\W_]+", f"{prefix} {suffix}"))
            if label in points:
                label = f"{label} {unit}".strip()
            points[label] = [name for name in axis_names if name]
    if "body" in points and set(map(normalise_name, names)).issuperset(FASTTRACK_KEYS):
        points.setdefault("", points["body"])
    return points or _find_geographic_points(names)


@lru_cache(maxsize=_NAME_CACHE_SIZE)
def get_geographic_axis(name: str) -> str:
    """Return "longitude", "latitude" or "". With a unit of length, lat may mean lateral."""
    base_name, unit = split_unit(name)
    axes = [axis for axis, pattern in _GEOGRAPHIC_AXES.items() if pattern.search(base_name)]
    return axes[0] if len(axes) == 1 and unit not in {*METRES_PER_UNIT, "px"} else ""


def _find_geographic_points(names: Sequence[str]) -> PointColumns:
    axes_by_label: dict[str, dict[str, str]] = {}
    for name in names:
        axis = get_geographic_axis(name)
        base_name = split_brackets(split_unit(name)[0])[0]
        remainder, match_count = _GEOGRAPHIC_AXES.get(axis, _HEIGHT).subn(" ", base_name)
        words = [
            word for word in re.findall(r"[^\W_]+", remainder) if word not in _GEOGRAPHIC_WORDS
        ]
        if match_count:
            axes_by_label.setdefault(" ".join(words), {}).setdefault(axis or "height", name)
    return {
        label: [axes[axis] for axis in ("longitude", "latitude", "height") if axis in axes]
        for label, axes in axes_by_label.items()
        if axes.keys() >= _GEOGRAPHIC_AXES.keys()
    }

"""Parse and order agent ids, and choose the identity column of a long table."""

import re
import unicodedata
import warnings
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.jit import PACKAGE_ROOT
from ..._utils.validation import FloatArray
from .codes import find_used_codes, map_codes
from .directories import get_natural_sort_key
from .numerals import FLOAT_INTEGER_LIMIT, MISSING_VALUES
from .options import format_list
from .time_axis import SAMPLE_ROW_COUNT

# The exponent needs its sign, since 1E5 may be the name of a well or a tag.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,29})([.,][0-9]{0,30})?([eE][-+][0-9]{1,2})?")
_DECIMAL = re.compile(r"-?\d+[.,]\d+")
_SUMMARY_LABEL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)

#: An id is usually in the first rows, which saves encoding the whole column.
_PROBE_ROW_COUNT = 100
#: A column is not the identity if its mean speed is more than this multiple of another's.
_MAX_SPEED_RATIO = 2
#: A column numbers detections, and not agents, if at most this fraction of rows repeats a value.
_MIN_RECURRING_FRACTION = 0.1
#: A column labels groups, and not agents, if more of its repeats than this are simultaneous.
_MAX_SIMULTANEOUS_FRACTION = 0.3


def encode_ids(column: pd.Series) -> tuple[np.ndarray, list[int | str]]:
    """Return each row's agent index, or -1, and the ids in natural order: fish2 before fish10."""
    codes, used_codes, values = _factorize_column(column)
    agents_by_code = np.full(used_codes.max(initial=0) + 2, -1)  # the last is for the code -1
    if values.dtype.kind in "iu":
        order = values.argsort(kind="stable")
        agents_by_code[used_codes[order]] = np.arange(len(order))
        is_unchanged = np.array_equal(agents_by_code[:-1], np.arange(len(order)))
        agent_indices = codes if is_unchanged else map_codes(codes, agents_by_code)
        return agent_indices.astype(np.intp, copy=False), values[order].tolist()
    parsed_ids = [
        "" if agent_id in ("#N/A", "<NA>") else agent_id for agent_id in parse_ids(values)
    ]
    if _has_missing_marker(parsed_ids):
        parsed_ids = ["" if agent_id in MISSING_VALUES else agent_id for agent_id in parsed_ids]
    sorted_ids = sorted(set(parsed_ids) - {""}, key=get_natural_sort_key)
    indices_by_id = {agent_id: index for index, agent_id in enumerate(sorted_ids)}
    agents_by_code[used_codes] = [indices_by_id.get(agent_id, -1) for agent_id in parsed_ids]
    return map_codes(codes, agents_by_code), sorted_ids


def _factorize_column(column: pd.Series) -> tuple[np.ndarray, np.ndarray, pd.Index]:
    """Return each row's code or -1, the codes in use, and their values.

    Categories and small integers are their own codes, which is much faster than hashing them.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.array.codes
        values = column.cat.categories
    elif code_count := _count_direct_codes(column):
        codes = column.to_numpy()
        values = pd.RangeIndex(code_count)
    else:
        codes, values = pd.factorize(column)
    used_codes = find_used_codes(codes, len(values))
    return codes, used_codes, values[used_codes]


def _count_direct_codes(column: pd.Series) -> int:
    """Return the length of a lookup table that `column` can index, or 0 if it must be hashed."""
    if column.dtype != np.int64 or column.empty:
        return 0
    values = column.to_numpy()
    code_count = int(values.max()) + 1
    return code_count if values.min() >= 0 and code_count <= len(values) else 0


def _has_missing_marker(ids: list[int | str]) -> bool:
    """Whether a value such as NA marks a missing id. Among text ids it is an ordinary id."""
    markers = MISSING_VALUES.intersection(ids) - {""}
    if other_ids := set(ids) - MISSING_VALUES:
        return bool(markers) and all(isinstance(agent_id, int) for agent_id in other_ids)
    return len(markers) == 1


def has_ids(column: pd.Series) -> bool:
    """Whether any row of `column` has an id."""
    if column.dtype == np.int64:
        return not column.empty
    return bool(encode_ids(column.iloc[:_PROBE_ROW_COUNT])[1] or encode_ids(column)[1])


def drop_repeated_markers(
    agent_indices: np.ndarray, ids: list[int | str], times: pd.Series
) -> tuple[np.ndarray, list[int | str]]:
    """Remove an id such as NA if it has several rows at one time, since then it is not an agent."""
    for marker in MISSING_VALUES.intersection(ids):
        index = ids.index(marker)
        times_by_agent = times.groupby(agent_indices)
        rows_per_time = times_by_agent.size() / times_by_agent.nunique()
        other_maximum = rows_per_time.drop([index, -1], errors="ignore").max()
        if rows_per_time[index] > max(1, other_maximum):
            agent_indices = np.where(
                agent_indices == index, -1, agent_indices - (agent_indices > index)
            )
            ids = ids[:index] + ids[index + 1 :]
    return agent_indices, ids


def check_no_summary_row(agent_indices: np.ndarray, ids: list[int | str]) -> None:
    """Raise if the last row is a spreadsheet's total, which would be read as another agent."""
    last_index = agent_indices[-1]
    if last_index < 0 or not _SUMMARY_LABEL.fullmatch(str(ids[last_index])):
        return
    if np.count_nonzero(agent_indices == last_index) == 1 and len(agent_indices) > len(ids):
        raise ValueError(
            f"only the last row has the id {ids[last_index]!r}, so it may summarise the other "
            "rows. Delete the row, or rename the agent."
        )


def warn_about_similar_ids(ids: list[int | str]) -> None:
    """Warn if two ids may be spellings of one name, such as Anna and anna."""
    ids_by_key: dict[str, str] = {}
    for agent_id in ids:
        if isinstance(agent_id, str) and len(agent_id) > 1:  # a and A may be codes
            key = unicodedata.normalize("NFKC", agent_id).casefold().rstrip(".")
            if ids_by_key.setdefault(key, agent_id) != agent_id:
                warn_caller(
                    f"The ids {ids_by_key[key]!r} and {agent_id!r} are read as different agents. "
                    "If they are one, give them the same spelling."
                )
                return


def parse_column_labels(labels: list[str]) -> list[int | str]:
    """Return the ids of a wide table's agents. The columns x01 and y01 belong to agent 1."""
    ids = [int(label or 0) if re.fullmatch(r"\d{0,30}", label) else label for label in labels]
    return ids if len(set(ids)) == len(ids) else parse_ids(labels)


def parse_ids(values: Iterable[Any]) -> list[int | str]:
    """Return the id of each of `values`: an int for an integer, and otherwise its text.

    Different texts give different ids, except that 7 and 7.0 are equal in a column of integers.
    """
    texts = [_to_text(value) for value in values]
    ids = [as_id(text) for text in texts]
    has_fractions = any(
        isinstance(agent_id, str) and _DECIMAL.fullmatch(agent_id) for agent_id in ids
    )
    spellings = {text.removesuffix(".0").removesuffix(",0") for text in texts}
    if has_fractions or len(set(ids)) < len(spellings):
        return [agent_id if str(agent_id) == text else text for agent_id, text in zip(ids, texts)]
    return ids


def as_id(value: Any) -> int | str:
    """Return 7 for 7, 7.0, " 7" and 7.0e+00. Any other value, such as 007 or 1.10, is text."""
    text = _to_text(value)
    if not (match := _NUMBER.fullmatch(text)):
        return text
    if match.lastindex == 1:
        return int(text)
    number = Decimal(text.replace(",", "."))
    if "e" in text.lower() and abs(number) >= FLOAT_INTEGER_LIMIT:
        raise ValueError(
            f"the id {text} was stored as a float, which drops digits and can merge agents. "
            "Store the ids as text or as integers."
        )
    return int(number) if number == int(number) else text


def _to_text(value: Any) -> str:
    """Return `value` as text without invisible differences, such as decomposed accents."""
    if isinstance(value, float | np.floating) and abs(float(value)) >= FLOAT_INTEGER_LIMIT:
        return f"{value:e}"
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip("\0").strip()


def choose_identity_column(
    candidates: pd.DataFrame, times: FloatArray, axis_values: list[FloatArray]
) -> str:
    """Return the name of the column that gives continuous tracks, and the fewest of them."""
    sampled_times = times[:: len(times) // SAMPLE_ROW_COUNT + 1]
    end_time = np.nanquantile(sampled_times, min(SAMPLE_ROW_COUNT / len(times), 1))
    sample_mask = times <= end_time
    times = times[sample_mask]
    points = np.transpose([values[sample_mask] for values in axis_values])
    agents_by_name = {
        name: encode_ids(column[sample_mask])[0] for name, column in candidates.items()
    }
    # A detection number never recurs, so it has no speed. A species recurs within one frame, so
    # its speed is infinite.
    speeds = {
        name: speed
        for name, agent_indices in agents_by_name.items()
        if (speed := _compute_mean_speed(agent_indices, times, points)) is not None
    }
    max_speed = _MAX_SPEED_RATIO * min(speeds.values(), default=np.inf)
    continuous_names = [name for name, speed in speeds.items() if speed <= max_speed]
    continuous_names = continuous_names or list(agents_by_name)[:1]
    best_name = min(continuous_names, key=lambda name: agents_by_name[name].max())
    best_agents = agents_by_name[best_name]
    if not all(_is_refinement(agents_by_name[name], best_agents) for name in continuous_names):
        raise ValueError(
            f"{format_list(continuous_names)} could each be the identity. Pass one as identity=."
        )
    conflicting_names = [
        name
        for name, speed in speeds.items()
        if speed < np.inf
        and name != best_name
        and not _is_refinement(best_agents, agents_by_name[name])
    ]
    if conflicting_names:
        warn_caller(
            f"Selected {best_name!r} as the identity: with {format_list(conflicting_names)} the "
            "tracks have more jumps or fragments. Pass identity= to select a column."
        )
    return best_name


def warn_caller(message: str) -> None:
    """Issue a warning that points to the first stack frame outside swarmlib."""
    warnings.warn(message, skip_file_prefixes=(str(PACKAGE_ROOT),))


def _compute_mean_speed(
    agent_indices: np.ndarray, times: FloatArray, points: FloatArray
) -> float | None:
    """Return the mean speed along tracks: inf if many rows share a time, None if few ids recur."""
    order = np.lexsort((times, agent_indices))
    sorted_agents = agent_indices[order]
    is_same_agent = (np.diff(sorted_agents) == 0) & (sorted_agents[1:] >= 0)
    intervals = np.diff(times[order])[is_same_agent]
    if len(intervals) <= _MIN_RECURRING_FRACTION * (agent_indices >= 0).sum():
        return None
    if (intervals == 0).mean() > _MAX_SIMULTANEOUS_FRACTION:
        return np.inf
    with np.errstate(all="ignore"):
        distances = np.linalg.norm(np.diff(points[order], axis=0)[is_same_agent], axis=1)
        speeds = distances / intervals
    finite_speeds = speeds[np.isfinite(speeds)]
    return float(finite_speeds.mean()) if len(finite_speeds) else None


def _is_refinement(fine_codes: np.ndarray, coarse_codes: np.ndarray) -> bool:
    """Whether rows with equal `fine_codes` always have equal `coarse_codes`. Codes start at -1."""
    pair_codes = fine_codes * np.int64(coarse_codes.max() + 2) + coarse_codes + 1
    return len(np.unique(pair_codes)) == len(np.unique(fine_codes))

"""Read a table from `to_frame`, which a user may have filtered, edited or concatenated."""

import json
import math
import re
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from ..._utils.validation import FloatArray
from ...trajectory import Trajectory, replace_sightings
from .dataframe import convert_plain_table, select_video
from .export_ids import ESCAPE_PREFIX, get_sort_key
from .grid import require_frame_memory
from .identities import as_id, encode_ids
from .numerals import parse_numbers
from .options import ReaderOptions
from .table import UNIT_NAMES, Table, drop_empty_rows

_CONTEXT_COLUMNS = (
    *("dt", "start_time", "box_x", "box_y", "box_z", "smoothing_window", "interpolated"),
    *("velocities_are_estimated", "velocity_fit_window", "velocity_fit_degree"),
    *("agent_order", "agent_is_text", "frame_count", "row_count", "absent_agents"),
)
_DATA_COLUMNS = ("frame", "time", "agent", "x", "y", "z", "vx", "vy", "vz")
_NAMES_BY_KEY = {
    name.replace("_", ""): name for name in (*_DATA_COLUMNS, *_CONTEXT_COLUMNS, *UNIT_NAMES)
}

#: Relative. Excel keeps 15 significant digits.
_TIME_TOLERANCE = 1e-14
#: Relative to dt. It allows for the rounding of ``start_time + frame * dt``.
_STEP_TOLERANCE = 1e-9
#: Relative. Two rows agree on a constant if they differ only by rounding in a file.
_CONSTANT_TOLERANCE = 1e-12
#: Rounding changes the step by less than this factor, and a change of unit by more.
_MAX_STEP_RATIO = 1.5


def is_export(rows: pd.DataFrame) -> bool:
    names = (name for name in map(str, rows) if "=" in name)
    return any(_standardise_name(name).startswith("time_unit=") for name in names)


def _standardise_name(label: Any) -> str:
    """Undo a change of case or punctuation in the name of an exported column."""
    name, separator, unit = str(label).partition("=")
    standard_name = _NAMES_BY_KEY.get(re.sub(r"[\W_]", "", name).lower(), name)
    return standard_name + separator + (unit if name.islower() else unit.lower())


def read_export(table: Table, options: ReaderOptions) -> Trajectory:
    """Convert the data columns as a plain table, and restore the context from the other columns."""
    rows = _select_rows(table.rows, options)
    units = {name: table.metadata.get(name, _decode_unit(rows, name)) for name in UNIT_NAMES}
    plain_rows = rows[[name for name in rows if name not in _CONTEXT_COLUMNS and "=" not in name]]
    # `load` applies fps afterwards, which rescales the velocities too. Those are restored from
    # the export's own columns, so the option `velocity` does not apply.
    forwarded_names = options.keys() - {"fps", "video", "velocity"}
    plain_options = ReaderOptions(**{name: options.consume_value(name) for name in forwarded_names})
    stored_axes = [axis for axis in "xyz" if axis in rows and rows[axis].notna().any()]
    if stored_axes[:2] == ["x", "y"]:
        plain_options.setdefault("position", stored_axes)
    ids: list[int | str] = []
    if "agent" in rows and plain_options.setdefault("identity", "agent") == "agent":
        agent_indices, ids = _decode_agents(rows)
        labels = pd.Index([_make_label(agent_id) for agent_id in ids])
        plain_rows = plain_rows.assign(agent=pd.Categorical.from_codes(agent_indices, labels))

    traj, frames = _convert_with_time_axis(Table(plain_rows, units), rows, plain_options)
    plain_options.require_all_consumed()
    axes = list(plain_options.get("position", ()))
    if ids:
        traj = _restore_ids(traj, ids)
    if set(axes) <= set(stored_axes):
        traj = traj.replace(box=_decode_box(rows, axes or list("xyz"[: traj.dims])))
    if frames is not None and ids:
        traj, frames = _restore_empty_frames_and_agents(traj, rows, frames)

    dt = _get_constant(rows, "dt")
    stride = max(round(traj.dt / dt), 1) if dt and frames is not None else 1
    smoothing_window = math.ceil(_get_column(rows, "smoothing_window", 1).max() / stride)
    traj = traj.replace(smoothing_window=smoothing_window)
    has_processing = "interpolated" in rows or "velocities_are_estimated" in rows
    if frames is None or not ids or not has_processing or "duplicates" in options:
        return traj
    index_by_id = {agent_id: index for index, agent_id in enumerate(traj.ids)}
    restored_indices = np.array([index_by_id[agent_id] for agent_id in ids])
    has_agent = agent_indices >= 0
    cell_indices = frames[has_agent] * traj.n_agents + restored_indices[agent_indices[has_agent]]
    sighting_rows = _align_rows(rows[has_agent], cell_indices, traj)
    return replace_sightings(traj, **_decode_processing(sighting_rows, axes, stride))


def _align_rows(rows: pd.DataFrame, cell_indices: np.ndarray, traj: Trajectory) -> pd.DataFrame:
    """Return a row for each of ``traj.sightings``. A cell index is frame × n_agents + agent."""
    rows = rows.set_axis(cell_indices)
    sightings = traj.sightings
    sighting_cells = sightings.frame_indices * traj.n_agents + sightings.agent_indices
    return rows[~rows.index.duplicated(keep="last")].reindex(sighting_cells)


def _select_rows(rows: pd.DataFrame, options: ReaderOptions) -> pd.DataFrame:
    """Return the non-empty rows of one video, with the column names that `to_frame` wrote."""
    renamed_rows = rows.rename(columns=_standardise_name)
    if renamed_rows.columns.has_duplicates:  # a user has added a column such as X beside x
        renamed_rows = rows.rename(columns=str)
    if "frame" in renamed_rows and renamed_rows["frame"].hasnans:
        renamed_rows = drop_empty_rows(renamed_rows)
    return select_video(renamed_rows, options).reset_index(drop=True)


def _restore_ids(traj: Trajectory, ids: list[int | str]) -> Trajectory:
    """Replace the labels from `_make_label` by `ids`, and put the agents in that order."""
    labels = tuple(map(_make_label, ids))
    return (traj if labels == traj.ids else traj.select_agents(labels)).replace(ids=ids)


def _convert_with_time_axis(
    table: Table, rows: pd.DataFrame, options: ReaderOptions
) -> tuple[Trajectory, np.ndarray | None]:
    """Return the trajectory of `table`, and each row's frame unless the times changed scale."""
    plain_rows = table.rows
    metadata = table.metadata | {"time_unit": ""}
    dt = _get_constant(rows, "dt")
    if any(options.get(name, name) != name for name in ("frame", "time")):
        return convert_plain_table(Table(plain_rows, metadata), options), None
    start_times = _get_column(rows, "start_time", 0)
    if dt and (frames := _compute_frames(rows, dt, start_times)) is not None:
        options.pop("time", None)
        plain_rows = plain_rows.assign(frame=frames).drop(columns="time", errors="ignore")
        traj = convert_plain_table(Table(plain_rows, metadata), options)
        timed_traj = traj.replace(
            dt=traj.dt * dt,
            start_time=start_times.min() + traj.start_time * dt,
            time_unit=table.metadata["time_unit"],
        )
        return timed_traj, _find_grid_frames(frames, traj)
    if "time" in rows and np.ptp(start_times):  # the frame restarts in each concatenated part
        plain_rows = plain_rows.drop(columns="frame", errors="ignore")
    traj = convert_plain_table(Table(plain_rows, metadata), options)
    if traj.time_unit == "frame" or not _has_same_step(plain_rows, traj, dt):
        return traj, None
    frames = _find_grid_frames(parse_numbers(rows["time"]), traj)
    return traj.replace(time_unit=table.metadata["time_unit"]), frames


def _get_column(rows: pd.DataFrame, name: str, default: float) -> FloatArray:
    """Return a column of context. It is null in the rows of a part that had the default."""
    if name not in rows:
        return np.broadcast_to(float(default), len(rows))
    values = parse_numbers(rows[name])
    null_mask = np.isnan(values)
    return np.where(null_mask, default, values) if null_mask.any() else values


def _get_constant(rows: pd.DataFrame, name: str, default: float = 0.0) -> float:
    values = _get_column(rows, name, default)
    if not np.isclose(values.min(), values.max(), rtol=_CONSTANT_TOLERANCE, atol=0):
        raise _make_mismatch_error(name, float(values.min()), float(values.max()))
    return float(values[0])


def _make_mismatch_error(name: str, first_value: Any, second_value: Any) -> ValueError:
    return ValueError(
        f"the table concatenates trajectories that differ in {name}: {first_value!r} and "
        f"{second_value!r}. Convert them before to_frame, or name each in a column 'video' and "
        "pass video=."
    )


def _decode_unit(rows: pd.DataFrame, name: str) -> str:
    masks = {
        _decode_percent_escapes(column.removeprefix(f"{name}=")): _get_column(rows, column, 0) != 0
        for column in rows
        if column.startswith(f"{name}=")
    }
    values = [value for value, mask in masks.items() if mask.any()]
    if len(values) > 1 or (values and not masks[values[0]].all()):
        raise _make_mismatch_error(name, values[0], values[1] if len(values) > 1 else "")
    return values[0] if values else ""


def _decode_box(rows: pd.DataFrame, axes: list[str]) -> list[float] | None:
    if not any(f"box_{axis}" in rows and rows[f"box_{axis}"].notna().any() for axis in axes):
        return None
    return [_get_constant(rows, f"box_{axis}", np.inf) for axis in axes]


def _decode_agents(rows: pd.DataFrame) -> tuple[np.ndarray, list[int | str]]:
    """Return each row's index into the ids (-1 if it has no agent), and the ids."""
    if rows["agent"].dtype == np.int64 and {"agent_is_text", "agent_order"}.isdisjoint(rows):
        return encode_ids(rows["agent"])
    name_codes, names = pd.factorize(rows["agent"])
    is_text = _get_column(rows, "agent_is_text", 0) != 0
    # The number 7 and the text "7" are different agents, so the lowest bit records the type.
    codes, typed_codes = pd.factorize(2 * name_codes + is_text)
    decoded_ids = [
        _decode_id(names[code // 2], code % 2) if code >= 0 else None for code in typed_codes
    ]
    ranks = np.full(len(decoded_ids), np.inf)
    if "agent_order" in rows:
        np.minimum.at(ranks, codes, _get_column(rows, "agent_order", np.inf))
    rank_by_id = {
        agent_id: rank for agent_id, rank in zip(decoded_ids, ranks) if agent_id is not None
    }
    ids = sorted(rank_by_id, key=lambda agent_id: (rank_by_id[agent_id], get_sort_key(agent_id)))
    index_by_id: dict[Any, int] = {agent_id: index for index, agent_id in enumerate(ids)}
    indices_by_code = np.array([index_by_id.get(agent_id, -1) for agent_id in decoded_ids])
    return indices_by_code[codes], ids


def _make_label(agent_id: int | str) -> int | str:
    """Quote a text id, so that `convert_plain_table` neither parses nor strips it."""
    return repr(agent_id) if isinstance(agent_id, str) else agent_id


def _decode_id(value: Any, is_text: bool) -> int | str:
    if isinstance(value, str) and value.startswith(ESCAPE_PREFIX):
        return _decode_percent_escapes(value.removeprefix(ESCAPE_PREFIX))
    return str(value) if is_text else as_id(value)


def _decode_percent_escapes(text: str) -> str:
    return unquote(text, errors="surrogatepass")


def _compute_frames(rows: pd.DataFrame, dt: float, start_times: FloatArray) -> np.ndarray | None:
    """Return each row's frame since the earliest start_time, or None if times were edited."""
    origin = start_times.min()
    if "frame" in rows:
        frames = parse_numbers(rows["frame"]) + (start_times - origin) / dt
    elif "time" in rows:
        frames = (parse_numbers(rows["time"]) - origin) / dt
    else:
        return None
    times = _get_column(rows, "time", np.nan)
    times = np.where(np.isnan(times), origin + dt * frames, times)
    frames = np.rint(frames)
    tolerance = _TIME_TOLERANCE * max(abs(origin), abs(times).max()) + _STEP_TOLERANCE * dt
    is_exact = (abs(origin + dt * frames - times) <= tolerance).all()
    return frames.astype(np.int64) if is_exact else None


def _has_same_step(rows: pd.DataFrame, traj: Trajectory, dt: float) -> bool:
    """Whether edited times were only shifted or rounded, and not converted to another unit."""
    if "time" not in rows:
        return False
    step = traj.dt
    if "frame" in rows and np.ptp(parse_numbers(rows["frame"])):
        step = np.ptp(parse_numbers(rows["time"])) / np.ptp(parse_numbers(rows["frame"]))
    return not dt or dt / _MAX_STEP_RATIO < step < dt * _MAX_STEP_RATIO


def _find_grid_frames(times: np.ndarray, traj: Trajectory) -> np.ndarray:
    indices = np.rint((times - traj.start_time) / traj.dt)
    return np.clip(indices, 0, traj.n_frames - 1).astype(np.intp)


def _decode_processing(rows: pd.DataFrame, axes: list[str], stride: int) -> dict[str, Any]:
    """Return the interpolation mask, and the velocities if they were not plain differences."""
    changes: dict[str, Any] = {}
    if "interpolated" in rows:
        changes["interpolated"] = _get_column(rows, "interpolated", 0) != 0
    is_estimated = _get_column(rows, "velocities_are_estimated", np.nan)
    if not axes or np.isnan(is_estimated).any() or any(f"v{axis}" not in rows for axis in axes):
        return changes
    changes["velocities"] = np.column_stack([parse_numbers(rows[f"v{axis}"]) for axis in axes])
    changes["velocities_are_estimated"] = is_estimated.any()
    windows = _get_column(rows, "velocity_fit_window", 0)
    if len(windows) and windows.all() and not np.ptp(windows) and stride == 1:
        degree = _get_column(rows, "velocity_fit_degree", 1).max()
        changes["velocity_fit"] = int(windows[0]), int(degree)
    return changes


def _restore_empty_frames_and_agents(
    traj: Trajectory, rows: pd.DataFrame, frames: np.ndarray
) -> tuple[Trajectory, np.ndarray]:
    """Add the frames and agents that had no row, if no row was removed. Renumber `frames` too."""
    start_times = _get_column(rows, "start_time", 0)
    if (_get_column(rows, "row_count", 0) != len(rows)).any() or np.ptp(start_times):
        return traj, frames
    dt = _get_constant(rows, "dt")
    frame_count = int(_get_column(rows, "frame_count", 0).max())
    exported_frames = _compute_frames(rows, dt, start_times) if dt else None
    if exported_frames is None or exported_frames.min() < 0 or exported_frames.max() >= frame_count:
        return traj, frames
    ids = list(traj.ids)
    present_ids = set(ids)
    for index, agent_id in sorted(_decode_absent_ids(rows).items()):
        if agent_id not in present_ids:
            ids.insert(index, agent_id)
    index_by_id = {agent_id: index for index, agent_id in enumerate(ids)}
    require_frame_memory(frame_count)
    destination_agents = np.array([index_by_id[agent_id] for agent_id in traj.ids])
    traj = replace_sightings(
        traj,
        frame_indices=exported_frames.min() + round(traj.dt / dt) * traj.sightings.frame_indices,
        agent_indices=destination_agents[traj.sightings.agent_indices],
        n_frames=frame_count,
        ids=ids,
        dt=dt,
        start_time=start_times[0],
        storage="auto",
    )
    return traj, exported_frames


def _decode_absent_ids(rows: pd.DataFrame) -> dict[int, int | str]:
    cells = rows["absent_agents"].dropna().unique() if "absent_agents" in rows else []
    try:
        return {
            int(index): agent_id for cell in cells for index, agent_id in json.loads(cell).items()
        }
    except ValueError, TypeError, AttributeError:
        raise ValueError(
            "the column absent_agents is not the JSON that to_frame writes. Drop the column."
        ) from None

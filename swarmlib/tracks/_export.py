"""Export tracks as a tidy table, which `_readers/exported_table.py` reads.

A file keeps no `attrs`, so the context of the positions is repeated in each row, where it survives
filtering, shuffling and concatenation. Text such as a unit is put in the name of a column of ones,
as ``length_unit=cm``, so that the table stays numeric.
"""

from __future__ import annotations  # so that a signature can be read without loading its types

import json
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np

from .._utils.arrays import is_present
from ..trajectory import Trajectory, require_trajectory
from ._readers.export_ids import ESCAPE_PREFIX, get_sort_key
from ._storage import get_cell_arrays, get_cell_velocities, get_presence_mask

if TYPE_CHECKING:
    import pandas as pd

#: Text that a spreadsheet would evaluate, or that a reader would strip or unescape.
_UNSAFE_TEXT = re.compile(r"^[=+\-@#'\s]|\s$|^$")


def to_frame(traj: Trajectory) -> pd.DataFrame:
    """Return the tracks as a tidy table.

    An id that a spreadsheet would evaluate, such as ``=1+1``, gets a leading apostrophe, which
    `load` removes.

    Parameters
    ----------
    traj : Trajectory
        The tracks.

    Returns
    -------
    pandas.DataFrame
        A row for each agent in each frame where it is present. The first columns are frame (from
        0), time, agent (its id), x, y, perhaps z, and likewise vx, vy and vz. The others give the
        time step, units and box, so that :func:`swarmlib.load` restores `traj` from the table, or
        from its CSV or Excel file. The table's `attrs` contain the units too.

    Examples
    --------
    >>> traj = sw.Trajectory([[[0, 3]], [[1, 3]]], dt=0.5, ids=["a"])
    >>> sw.tracks.to_frame(traj).iloc[:, :7]
       frame  time agent    x    y   vx   vy
    0      0   0.0     a  0.0  3.0  2.0  0.0
    1      1   0.5     a  1.0  3.0  2.0  0.0
    """
    import pandas as pd

    require_trajectory(traj)
    present_mask = is_present(get_cell_arrays(traj)["positions"])
    frame_indices, agent_indices = get_presence_mask(traj).nonzero()
    cells = np.flatnonzero(present_mask)
    # take is several times as fast as a mask on a short last axis.
    positions = get_cell_arrays(traj)["positions"].reshape(-1, traj.dims).take(cells, axis=0)
    velocities = get_cell_velocities(traj).reshape(-1, traj.dims).take(cells, axis=0)
    escaped_ids = pd.Index([escape_id(agent_id) for agent_id in traj.ids])
    columns = {
        "frame": frame_indices,
        "time": traj.times[frame_indices],
        "agent": escaped_ids[agent_indices],
    }
    columns |= zip("xyz", positions.T)
    columns |= zip(("vx", "vy", "vz"), velocities.T)
    columns |= _encode_time_and_space(traj)
    columns |= _encode_processing(traj, present_mask)
    columns |= _encode_ids(traj.ids, agent_indices)
    columns |= _encode_empty_frames_and_agents(traj, len(frame_indices))
    table = pd.DataFrame(columns, copy=False)
    table.attrs = traj.units
    return table


def _encode_time_and_space(traj: Trajectory) -> dict[str, Any]:
    columns: dict[str, Any] = {"dt": traj.dt}
    if traj.start_time:
        columns["start_time"] = traj.start_time
    for name, value in traj.units.items():
        if value or name == "time_unit":  # this column identifies the table as an export
            encoded_value = re.sub(r"\W", lambda match: _encode_percent_escapes(match[0]), value)
            columns[f"{name}={encoded_value}"] = np.int8(1)
    if traj.box is not None:
        columns |= zip(("box_x", "box_y", "box_z"), traj.box)
    return columns


def _encode_processing(traj: Trajectory, present_mask: np.ndarray) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    arrays = get_cell_arrays(traj)
    if "velocities" in arrays:
        columns["velocities_are_estimated"] = traj.velocities_are_estimated
    if traj.velocity_fit is not None:
        columns |= zip(("velocity_fit_window", "velocity_fit_degree"), traj.velocity_fit)
    if traj.smoothing_window > 1:
        columns["smoothing_window"] = traj.smoothing_window
    if arrays["interpolated"].any():
        columns["interpolated"] = arrays["interpolated"][present_mask]
    return columns


def _encode_ids(ids: tuple[int | str, ...], agent_indices: np.ndarray) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    if list(ids) != sorted(ids, key=get_sort_key):
        columns["agent_order"] = agent_indices
    if any(isinstance(agent_id, str) and agent_id[:1].isdigit() for agent_id in ids):
        text_mask = np.array([isinstance(agent_id, str) for agent_id in ids])
        columns["agent_is_text"] = text_mask[agent_indices]
    return columns


def _encode_empty_frames_and_agents(traj: Trajectory, row_count: int) -> dict[str, Any]:
    """Describe the frames and agents that have no row. `row_count` reveals a filtered table."""
    present_mask = get_presence_mask(traj)
    absent_agents = np.flatnonzero(~present_mask.any(axis=0)).tolist()
    if not absent_agents and present_mask.any(axis=1).all():
        return {}
    columns: dict[str, Any] = {"frame_count": traj.n_frames, "row_count": row_count}
    if absent_agents:
        # The entries are spread over the rows, since a spreadsheet limits the length of a cell.
        cells = np.full(row_count, "{}", object)
        for row_index in range(min(row_count, len(absent_agents))):
            agent_indices = absent_agents[row_index::row_count]
            cells[row_index] = json.dumps({index: traj.ids[index] for index in agent_indices})
        columns["absent_agents"] = cells
    return columns


def escape_id(agent_id: int | str) -> int | str:
    if isinstance(agent_id, int) or (agent_id.isprintable() and not _UNSAFE_TEXT.search(agent_id)):
        return agent_id
    characters = (
        character
        if character.isprintable() and character not in "% "
        else _encode_percent_escapes(character)
        for character in agent_id
    )
    return ESCAPE_PREFIX + "".join(characters)


def _encode_percent_escapes(text: str) -> str:
    return quote(text, safe="", errors="surrogatepass")

"""Validation of the ids and shapes that a Trajectory is given."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from .._spatial.sightings import IndexArray
from .._utils.memory import require_memory

_BYTES_PER_ID = 40  # a Python int, and its pointer in a tuple


def find_agent_indices(ids: tuple[int | str, ...], agents: Any) -> IndexArray:
    """Return the indices into `ids` of `agents`, which is one id, several ids or a mask."""
    values = list(agents) if np.iterable(agents) and not isinstance(agents, str) else [agents]
    if values and set(map(type, values)) <= {bool, np.bool_}:
        if len(values) != len(ids):
            raise ValueError(
                f"agents is a mask of length {len(values)}, but there are {len(ids)} agents."
            )
        return np.flatnonzero(values)
    index_by_id: dict[object, int] = {identifier: index for index, identifier in enumerate(ids)}
    indices = []
    for value in values:
        if not isinstance(value, (int, str, Integral)) or value not in index_by_id:
            raise ValueError(
                f"agents contains {value!r}, which is not in traj.ids. Its first values are "
                f"{ids[:5]}."
            )
        indices.append(index_by_id[value])
    if len(set(indices)) < len(indices):
        raise ValueError(
            f"agents must not repeat an id, but only {len(set(indices))} of its {len(indices)} "
            "values are unique."
        )
    return np.array(indices, dtype=np.intp)


def as_ids(ids: Iterable[int | str] | None, n_agents: int) -> tuple[int | str, ...]:
    if ids is None:
        remedy = "Number agent_indices consecutively from 0, and pass the identifiers as ids."
        require_memory(n_agents * _BYTES_PER_ID, f"Numbering {n_agents:,} agents", remedy)
        return tuple(range(n_agents))
    identifiers = tuple(ids)
    if not set(map(type, identifiers)) <= {int, str}:
        identifiers = tuple(
            int(value) if isinstance(value, Integral) else str(value) for value in identifiers
        )
    unique_count = len(set(identifiers))
    if not len(identifiers) == unique_count == n_agents:
        raise ValueError(
            f"ids must have one unique value for each of the {n_agents} agents, but it has "
            f"{len(identifiers)} values, of which {unique_count} are unique."
        )
    return identifiers


def check_positions_shape(shape: tuple[int, ...]) -> None:
    if len(shape) == 3 and shape[2] in (2, 3):
        return
    remedy = ""
    if len(shape) == 2:
        remedy = " Use positions[None] for a single frame, or positions[:, None] for one agent."
    elif len(shape) == 3 and (shape[0] in (2, 3) or shape[1] in (2, 3)):
        axis = 1 if shape[1] in (2, 3) else 0
        remedy = f" Its axes may be transposed: try np.moveaxis(positions, {axis}, -1)."
    raise ValueError(
        f"positions must have shape (frames, agents, dims) with dims 2 or 3, not {shape}.{remedy}"
    )

"""The live Vicsek model."""

import math
from typing import NamedTuple

import numpy as np

from .._spatial.cell_list import MAX_CELLS_PER_POINT, CellList, compute_cell_shape
from .._utils.jit import inlined, kernel
from ..models import Vicsek
from ..models import _vicsek_kernels as kernels
from ..models._simulation import FrameBuffer
from ..models._vicsek_leaders import Leaders, count_informed_agents
from .parameters import get_parameter
from .simulation import (
    Adapter,
    LiveState,
    resolve_record_every,
    restart_clock,
    set_viewport,
)

PARAMETER_PATHS = (
    "noise",
    "speed",
    "radius",
    "wrap_neighbours",
    "n_neighbours",
    "informed_share",
    "informed_weight",
    "preferred_angle",
    "preferred_turning_rate",
    "switch_every",
)
(
    NOISE,
    SPEED,
    RADIUS,
    WRAP_NEIGHBOURS,
    N_NEIGHBOURS,
    INFORMED_SHARE,
    INFORMED_WEIGHT,
    PREFERRED_ANGLE,
    PREFERRED_TURNING_RATE,
    SWITCH_EVERY,
    FIRST_SIDE,
) = range(11)

DEFAULT_AGENT_COUNT = 300


class LiveVicsek(NamedTuple):
    flock: kernels.VicsekState
    open_periods: tuple[float, ...]  # all inf
    has_one_side: bool  # one parameter is the side on every axis


def build_adapter(model: Vicsek, n_agents: int | None, record_every: float | None) -> Adapter:
    agent_count = n_agents or DEFAULT_AGENT_COUNT
    has_one_side = not isinstance(model.box, tuple)
    side_paths = ["box"] if has_one_side else [f"box[{axis}]" for axis in range(model.dims)]
    # A program cannot grow an array, so it has room for any grid of cells.
    flock = kernels.allocate_state(agent_count, model._compute_parameters(agent_count))
    cell_starts = np.empty(MAX_CELLS_PER_POINT * agent_count + 2, np.uint32)
    flock = flock._replace(cells=flock.cells._replace(cell_starts=cell_starts))
    values = {path: get_parameter(model, path) for path in [*PARAMETER_PATHS, *side_paths]}
    return Adapter(
        reset_run,
        load_agents,
        advance_frame,
        LiveVicsek(flock, (math.inf,) * model.dims, has_one_side),
        parameters={path: 0.0 if value is None else value for path, value in values.items()},
        default_sliders=_select_default_sliders(model),
        agent_count=agent_count,
        dims=model.dims,
        record_every=resolve_record_every(record_every, step=1.0),
        max_scale=model.radius,
        order_parameters=("polarization",),
    )


def _select_default_sliders(model: Vicsek) -> dict[str, tuple[float, float]]:
    """Return a range for the noise, and for each option that `model` uses."""
    sliders = {"noise": (0.0, 6.3)}
    if model.n_neighbours:
        sliders["n_neighbours"] = 1, 20
    if model.informed_share:
        sliders |= {"informed_share": (0, 1), "informed_weight": (0, 2)}
        if model.preferred_turning_rate:
            sliders["preferred_turning_rate"] = -0.1, 0.1
        if model.switch_every:
            sliders["switch_every"] = 10, 500
        if not (model.preferred_turning_rate or model.switch_every):
            sliders["preferred_angle"] = -3.2, 3.2
    return sliders


@inlined
def _get_side(state: LiveState, axis: int) -> float:
    return state.parameters[FIRST_SIDE + (0 if state.model.has_one_side else axis)]


@inlined
def _get_periods(state: LiveState, open_periods: tuple[float, ...]) -> tuple[float, ...]:
    if len(open_periods) == 2:  # numba compiles only the branch that applies
        return _get_side(state, 0), _get_side(state, 1)
    return _get_side(state, 0), _get_side(state, 1), _get_side(state, 2)


@inlined
def _compute_parameters(state: LiveState) -> kernels.VicsekParameters:
    values = state.parameters
    periods = _get_periods(state, state.model.open_periods)
    interaction_periods = periods if values[WRAP_NEIGHBOURS] else state.model.open_periods
    agent_count = len(state.highlights)
    leaders = Leaders(
        count_informed_agents(values[INFORMED_SHARE], agent_count),
        values[INFORMED_WEIGHT],
        values[PREFERRED_ANGLE],
        values[PREFERRED_TURNING_RATE],
        values[SWITCH_EVERY] or math.inf,
    )
    return kernels.compute_parameters(
        values[NOISE],
        values[SPEED],
        values[RADIUS],
        periods,
        interaction_periods,
        agent_count,
        values[N_NEIGHBOURS],
        leaders,
    )


@inlined
def _get_flock(state: LiveState, parameters: kernels.VicsekParameters) -> kernels.VicsekState:
    """Return the flock, with the grid of cells that suits `parameters`."""
    flock = state.model.flock
    shape = compute_cell_shape(parameters.periods, parameters.cell_width, len(flock.agent_ids))
    cells = CellList(
        parameters.periods,
        parameters.cell_width,
        shape,
        flock.cells.cell_indices,
        flock.cells.cell_starts[: shape[0] * shape[1] * shape[2] + 2],
        flock.cells.sorted_indices,
        flock.cells.candidate_ranges,
    )
    return kernels.VicsekState(
        flock.agents,
        flock.agent_ids,
        flock.agent_cells,
        flock.heading_sums,
        flock.strips,
        flock.scratch,
        flock.scratch_indices,
        flock.rotations,
        cells,
    )


@inlined
def _record_frame(state: LiveState, parameters: kernels.VicsekParameters) -> None:
    frames = FrameBuffer(state.positions, state.velocities, 0.0)
    kernels.record_frame(state.model.flock, parameters, frames, 0, 0.0)


@kernel
def reset_run(state: LiveState) -> None:
    restart_clock(state)
    parameters = _compute_parameters(state)
    kernels.draw_start(parameters, state.rng, state.positions[0], state.velocities[0])
    for axis in range(len(state.periods)):
        state.periods[axis] = parameters.periods[axis]
    load_agents(state)


@kernel
def load_agents(state: LiveState) -> None:
    parameters = _compute_parameters(state)
    flock = state.model.flock
    positions = state.positions[0]
    velocities = state.velocities[0]
    dims = len(state.periods)
    if not np.any(velocities):  # at a speed of 0, only the flock holds the headings
        for column, i in enumerate(flock.agent_ids):
            for axis in range(dims):
                velocities[i, axis] = flock.agents[dims + axis, column]
    for axis in range(dims):  # the flock stretches with its box
        for i in range(len(positions)):
            positions[i, axis] *= parameters.periods[axis] / state.periods[axis]
        state.periods[axis] = parameters.periods[axis]
    kernels.load_agents(flock, parameters, positions, velocities)
    for i in range(len(positions)):
        state.highlights[i] = i < parameters.leaders.agent_count
    state.step_count[0] = 0  # so that the next step sorts the agents again
    centre = state.periods[0] / 2, state.periods[1] / 2, state.periods[-1] / 2
    set_viewport(state, centre, max(parameters.periods))
    _record_frame(state, parameters)


@kernel
def advance_frame(state: LiveState) -> bool:
    parameters = _compute_parameters(state)
    flock = _get_flock(state, parameters)
    for step_index in range(round(state.record_every)):
        time = state.time[0] + step_index
        kernels.advance_step(
            flock, parameters, state.step_count[0], time, state.rng, state.job_state
        )
        state.step_count[0] += 1
    state.time[0] += state.record_every
    _record_frame(state, parameters)
    return True

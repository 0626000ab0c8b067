"""The time step of the Vicsek model, with neighbours from a cell list."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._spatial.cell_list import ROUNDING_MARGIN, CellList, sort_into_cells
from .._spatial.periodic import wrap_coordinate
from .._utils.fast_math import compute_cos_sin
from .._utils.jit import inlined, kernel, vectorised
from .._utils.threads import DONE_COUNT, STOP_FLAG, JobState
from .._utils.validation import FloatArray
from .._utils.vectors import Vector, get_row, norm
from ._simulation import ROUNDING_TOLERANCE, FrameBuffer, fill_gaussian
from ._vicsek_leaders import Leaders, compute_preferred_direction
from ._vicsek_nearest import compute_cell_width, sum_nearest_headings
from ._vicsek_radius import Strips, allocate_strips, list_strips, sum_headings_within_radius

IndexArray = NDArray[np.uint32]

#: The cells are reused until an agent has moved this fraction of the interaction radius, and at
#: most MAX_CELL_REUSE_COUNT times. Higher values trade fewer sorts for wider cells.
MAX_CELL_DRIFT = 0.25
MAX_CELL_REUSE_COUNT = 20

#: A sum of headings with a smaller norm is rounding error, and has no direction.
MIN_SUM_NORM = 1e-12


class VicsekParameters(NamedTuple):
    noise: float
    speed: float
    radius: float
    periods: tuple[float, ...]  # a tuple's length is known when compiling: one kernel per dims
    interaction_periods: tuple[float, ...]  # all inf if agents do not interact across boundaries
    cell_width: float  # the least that keeps neighbours in adjacent cells until the next sort
    steps_per_sort: int
    neighbour_count: int  # 0 if the radius selects the neighbours
    leaders: Leaders


class VicsekState(NamedTuple):
    """Agents are stored in the order of their cells, so that neighbours are close in memory."""

    agents: FloatArray  # (2 × dims, agents): position, then unit heading
    agent_ids: IndexArray  # each column's index in the output
    agent_cells: IndexArray  # each column's cell at the latest sort
    heading_sums: FloatArray  # (dims, agents)
    strips: Strips
    scratch: FloatArray  # (agents,)
    scratch_indices: IndexArray
    rotations: FloatArray  # (dims, agents): the noise's cosine and sine, and in 3D a polar cosine
    cells: CellList


@inlined
def compute_parameters(
    noise: float,
    speed: float,
    radius: float,
    periods: tuple[float, ...],
    interaction_periods: tuple[float, ...],
    agent_count: int,
    n_neighbours: float,
    leaders: Leaders,
) -> VicsekParameters:
    """Derive the constants of a step. `n_neighbours` is 0 if the radius selects the neighbours."""
    reuse_count = MAX_CELL_REUSE_COUNT
    if speed:
        reuse_count = int(min(MAX_CELL_DRIFT * radius / speed, MAX_CELL_REUSE_COUNT))
    skin_width = 2 * speed * reuse_count  # two agents can approach each other by this much
    cell_width = float(radius + skin_width) * ROUNDING_MARGIN
    neighbour_count = int(min(n_neighbours + 0.5, agent_count - 1))
    if neighbour_count:
        reuse_count = 0
        cell_width = compute_cell_width(periods, agent_count, neighbour_count)
    return VicsekParameters(
        noise=float(noise),
        speed=float(speed),
        radius=float(radius),
        periods=periods,
        interaction_periods=interaction_periods,
        cell_width=cell_width,
        steps_per_sort=reuse_count + 1,
        neighbour_count=neighbour_count,
        leaders=leaders,
    )


def allocate_state(agent_count: int, parameters: VicsekParameters) -> VicsekState:
    dims = len(parameters.periods)
    periods = np.array(parameters.periods)
    return VicsekState(
        agents=np.empty((2 * dims, agent_count)),
        agent_ids=np.empty(agent_count, np.uint32),
        agent_cells=np.empty(agent_count, np.uint32),
        heading_sums=np.empty((dims, agent_count)),
        strips=allocate_strips(agent_count, dims),
        scratch=np.empty(agent_count),
        scratch_indices=np.empty(agent_count, np.uint32),
        rotations=np.empty((dims, agent_count)),
        cells=CellList.allocate(periods, parameters.cell_width, agent_count),
    )


@kernel
def draw_start(
    parameters: VicsekParameters,
    rng: np.random.Generator,
    positions: FloatArray,
    velocities: FloatArray,
) -> None:
    """Fill two arrays (agents, dims) with uniform positions, and velocities of any direction."""
    for i in range(len(positions)):
        for axis in range(len(parameters.periods)):
            positions[i, axis] = rng.random() * parameters.periods[axis]
    fill_gaussian(rng, 1.0, velocities)


@kernel
def load_agents(
    state: VicsekState, parameters: VicsekParameters, positions: FloatArray, velocities: FloatArray
) -> None:
    """Set the agents from two arrays (agents, dims). No velocity may be zero."""
    dims = len(parameters.periods)
    for i in range(len(positions)):
        state.agent_ids[i] = i
        speed = norm(get_row(velocities, i))
        for axis in range(dims):
            state.agents[axis, i] = wrap_coordinate(positions[i, axis], parameters.periods[axis])
            state.agents[dims + axis, i] = velocities[i, axis] / speed


@kernel
def run_steps(
    state: VicsekState,
    parameters: VicsekParameters,
    rng: np.random.Generator,
    frames: FrameBuffer,
    start_time: float,
    job_state: JobState,
) -> None:
    """Fill `frames`, starting with the present state."""
    step_index = 0
    frame_index = 0
    while frame_index < len(frames.positions) and not job_state[STOP_FLAG]:
        step_fraction = frame_index * frames.steps_per_frame - step_index
        if step_fraction < 1 - ROUNDING_TOLERANCE:
            step_fraction = step_fraction if step_fraction > ROUNDING_TOLERANCE else 0.0
            record_frame(state, parameters, frames, frame_index, step_fraction)
            job_state[DONE_COUNT] = frame_index
            frame_index += 1
        else:
            advance_step(state, parameters, step_index, start_time + step_index, rng, job_state)
            step_index += 1


@inlined
def advance_step(
    state: VicsekState,
    parameters: VicsekParameters,
    step_index: int,
    time: float,
    rng: np.random.Generator,
    job_state: JobState,
) -> None:
    """Take one step from `time`. Sort first if `step_index` is a multiple of `steps_per_sort`."""
    if step_index % parameters.steps_per_sort == 0:
        _sort_agents_by_cell(state)
        if not parameters.neighbour_count:
            list_strips(state.agent_cells, state.cells, state.strips)
    if parameters.neighbour_count:
        sum_nearest_headings(
            state.agents.T,
            state.cells,
            parameters.interaction_periods,
            state.scratch_indices[: parameters.neighbour_count],
            state.scratch[: parameters.neighbour_count],
            state.heading_sums.T,
            job_state,
        )
    else:
        sum_headings_within_radius(
            state.agents,
            state.agent_cells,
            state.cells,
            parameters.radius,
            parameters.interaction_periods,
            state.strips,
            state.heading_sums,
            job_state,
        )
    if parameters.leaders.agent_count:
        _add_preferred_direction(state, parameters.leaders, time)
    _draw_rotations(state.rotations, parameters.noise, rng)
    _move_agents(state.agents, parameters.speed, parameters.periods)
    _turn_agents(state)


@kernel
def _sort_agents_by_cell(state: VicsekState) -> None:
    cells = state.cells
    sort_into_cells(state.agents.T, cells)
    for i, sorted_index in enumerate(cells.sorted_indices):
        state.agent_cells[sorted_index] = cells.cell_indices[i]
    _permute_values(state.agent_ids, cells.sorted_indices, state.scratch_indices)
    for component in range(len(state.agents)):
        _permute_values(state.agents[component], cells.sorted_indices, state.scratch)


@inlined
def _permute_values(values: np.ndarray, new_indices: IndexArray, scratch: np.ndarray) -> None:
    for i in range(len(values)):
        scratch[i] = values[i]
    for i in range(len(values)):
        values[new_indices[i]] = scratch[i]


@kernel
def _add_preferred_direction(state: VicsekState, leaders: Leaders, time: float) -> None:
    """Normalise each informed agent's sum of headings, and add the weighted preferred direction."""
    heading_sums = state.heading_sums
    dims = len(state.cells.periods)
    preferred_x, preferred_y = compute_preferred_direction(leaders, time)
    for i in range(len(state.agent_ids)):
        if state.agent_ids[i] >= leaders.agent_count:
            continue
        z = heading_sums[2, i] if dims == 3 else 0.0
        sum_norm = norm((heading_sums[0, i], heading_sums[1, i], z))
        for axis in range(dims):
            if sum_norm > MIN_SUM_NORM:
                heading_sums[axis, i] /= sum_norm
            else:
                heading_sums[axis, i] = state.agents[dims + axis, i]
        heading_sums[0, i] += leaders.weight * preferred_x
        heading_sums[1, i] += leaders.weight * preferred_y


@vectorised
def _draw_rotations(rotations: FloatArray, noise: float, rng: np.random.Generator) -> None:
    """Draw each agent's turning angle in 2D, or its azimuth and polar angle in 3D."""
    cosines = rotations[0]
    sines = rotations[1]
    is_3d = len(rotations) == 3
    for i in range(len(cosines)):  # a loop of its own, so that the next one is vectorised
        cosines[i] = rng.random()
    width_in_turns = 1.0 if is_3d else noise / (2 * math.pi)
    for i in range(len(cosines)):
        cosines[i], sines[i] = compute_cos_sin((cosines[i] - 0.5) * width_in_turns)
    if is_3d:  # a uniform polar cosine gives a uniform point on the spherical cap
        cap_height = 1 - math.cos(min(noise / 2, math.pi))
        for i in range(len(cosines)):
            rotations[2, i] = 1 - cap_height * rng.random()


@inlined
def _move_agents(agents: FloatArray, speed: float, periods: tuple[float, ...]) -> None:
    """Move each agent along its heading."""
    dims = len(periods)
    for axis in range(dims):
        for i in range(agents.shape[1]):
            coordinate = agents[axis, i] + speed * agents[dims + axis, i]
            agents[axis, i] = wrap_coordinate(coordinate, periods[axis])


@kernel
def _turn_agents(state: VicsekState) -> None:
    """Set each agent's heading to the rotated direction of its sum of headings."""
    agents = state.agents
    heading_sums = state.heading_sums
    dims = len(state.cells.periods)
    for i in range(agents.shape[1]):
        x = heading_sums[0, i]
        y = heading_sums[1, i]
        z = heading_sums[2, i] if dims == 3 else 0.0
        sum_norm = math.sqrt(x * x + y * y + z * z)
        if sum_norm > MIN_SUM_NORM:
            inverse_norm = 1 / sum_norm
            x *= inverse_norm
            y *= inverse_norm
            z *= inverse_norm
        else:
            x = agents[dims, i]
            y = agents[dims + 1, i]
            z = agents[2 * dims - 1, i]
        cosine = state.rotations[0, i]
        sine = state.rotations[1, i]
        if dims == 2:
            agents[2, i] = cosine * x - sine * y
            agents[3, i] = sine * x + cosine * y
        else:
            heading = _compute_cone_direction((x, y, z), cosine, sine, state.rotations[2, i])
            agents[3, i], agents[4, i], agents[5, i] = heading


@inlined
def _compute_cone_direction(
    cone_axis: Vector, azimuth_cosine: float, azimuth_sine: float, polar_cosine: float
) -> Vector:
    """Return the unit vector with these spherical angles about the unit vector `cone_axis`."""
    x, y, z = cone_axis
    polar_sine = math.sqrt(max(1 - polar_cosine * polar_cosine, 0.0))
    local_x = polar_sine * azimuth_cosine
    local_y = polar_sine * azimuth_sine
    # Reflect (local_x, local_y, ∓polar_cosine) in the plane that swaps the pole ∓z with the axis.
    pole_sign = math.copysign(1.0, z)
    projection = local_x * x + local_y * y
    reflection_coefficient = projection / (1 + abs(z)) - polar_cosine
    return (
        local_x - reflection_coefficient * x,
        local_y - reflection_coefficient * y,
        polar_cosine * z - pole_sign * projection,
    )


@inlined
def record_frame(
    state: VicsekState,
    parameters: VicsekParameters,
    frames: FrameBuffer,
    frame_index: int,
    step_fraction: float,
) -> None:
    """Record the agents in their original order, `step_fraction` of the way through a step."""
    positions = frames.positions[frame_index]
    velocities = frames.velocities[frame_index]
    dims = len(parameters.periods)
    columns = state.scratch_indices  # so that the writes to new memory are sequential
    for column in range(len(columns)):
        columns[state.agent_ids[column]] = column
    for agent_id in range(len(columns)):
        i = columns[agent_id]
        for axis in range(dims):
            velocity = parameters.speed * state.agents[dims + axis, i]
            coordinate = state.agents[axis, i] + step_fraction * velocity
            velocities[agent_id, axis] = velocity
            positions[agent_id, axis] = wrap_coordinate(coordinate, parameters.periods[axis])

"""The time step of the D'Orsogna model: a Strang splitting into drift, propulsion and forces."""

from typing import NamedTuple

import numpy as np

from .._utils.jit import inlined, kernel
from .._utils.simd import Float32Array
from .._utils.threads import DONE_COUNT, STOP_FLAG, JobState
from .._utils.validation import FloatArray
from ._dorsogna_forces import PairWorkspace, allocate_workspace, compute_pair_forces
from ._dorsogna_parameters import DOrsognaParameters
from ._simulation import FrameBuffer, copy_to_columns, fill_uniform

#: A run has diverged once a coordinate of position or velocity reaches this magnitude.
DIVERGENCE_THRESHOLD = 1e15

#: The lower bound of a squared divisor, to avoid dividing by 0.
MIN_SQUARED_DIVISOR = 1e-300


class DOrsognaState(NamedTuple):
    positions: FloatArray  # (dims, agents)
    velocities: FloatArray
    pairs: PairWorkspace
    agent_count: int
    axes: tuple[int, ...]  # a tuple's length is known when compiling: one kernel per dims


def allocate_state(agent_count: int, dims: int) -> DOrsognaState:
    positions, velocities = np.zeros((2, dims, agent_count))
    pairs = allocate_workspace(agent_count, dims)
    return DOrsognaState(positions, velocities, pairs, agent_count, axes=tuple(range(dims)))


@kernel
def draw_start(rng: np.random.Generator, positions: FloatArray, velocities: FloatArray) -> None:
    fill_uniform(rng, -1.0, 1.0, positions)
    fill_uniform(rng, -1.0, 1.0, velocities)


@kernel
def load_agents(state: DOrsognaState, positions: FloatArray, velocities: FloatArray) -> None:
    """Set the agents from two arrays (agents, dims)."""
    copy_to_columns(positions, state.positions)
    copy_to_columns(velocities, state.velocities)


@kernel
def run_steps(
    state: DOrsognaState, parameters: DOrsognaParameters, frames: FrameBuffer, job_state: JobState
) -> int:
    """Fill `frames` from index 1. Return the count of valid frames: fewer if the run diverges."""
    frame_count = len(frames.positions)
    for frame_index in range(1, frame_count):
        for _ in range(int(frames.steps_per_frame)):
            advance_step(state, parameters, job_state)
            if job_state[STOP_FLAG]:
                return frame_index
        if not record_frame(state, frames.positions[frame_index], frames.velocities[frame_index]):
            return frame_index
        job_state[DONE_COUNT] += 1
    return frame_count


@inlined
def record_frame(state: DOrsognaState, positions: FloatArray, velocities: FloatArray) -> bool:
    """Fill two arrays (agents, dims). Return False if the run has diverged."""
    for i in range(state.agent_count):
        for axis in range(len(state.axes)):
            position = state.positions[axis, i]
            velocity = state.velocities[axis, i]
            if not abs(position) + abs(velocity) < DIVERGENCE_THRESHOLD:  # or is NaN
                return False
            positions[i, axis] = position
            velocities[i, axis] = velocity
    return True


@inlined
def advance_step(state: DOrsognaState, parameters: DOrsognaParameters, job_state: JobState) -> None:
    """Take one step. Each part is solved exactly, and the symmetric order gives second order."""
    _add_scaled_array(state.positions, parameters.step / 2, state.velocities)
    _apply_propulsion(state, parameters)
    compute_pair_forces(state.positions, parameters, state.pairs, job_state)
    _add_scaled_array(state.velocities, parameters.step, state.pairs.forces)
    _apply_propulsion(state, parameters)
    _add_scaled_array(state.positions, parameters.step / 2, state.velocities)


@inlined
def _add_scaled_array(target: FloatArray, factor: float, source: FloatArray | Float32Array) -> None:
    for axis in range(len(target)):
        for i in range(target.shape[1]):
            target[axis, i] += factor * source[axis, i]


@inlined
def _apply_propulsion(state: DOrsognaState, parameters: DOrsognaParameters) -> None:
    """Apply half a step of propulsion and drag."""
    velocities = state.velocities
    for i in range(velocities.shape[1]):
        squared_speed = 0.0
        for axis in range(len(state.axes)):
            squared_speed += velocities[axis, i] ** 2
        squared_divisor = parameters.propulsion_term + parameters.drag_term * squared_speed
        speed_factor = 1 / np.sqrt(max(squared_divisor, MIN_SQUARED_DIVISOR))
        for axis in range(len(state.axes)):
            velocities[axis, i] *= speed_factor

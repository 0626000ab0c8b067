"""The time step of the zonal fish school. Index k is within a tile, and i is global."""

import math

import numpy as np

from .._utils.fast_math import f32, fill_normal
from .._utils.jit import inlined, kernel, vectorised
from .._utils.simd import Float32Array
from .._utils.threads import DONE_COUNT, STOP_FLAG, JobState
from .._utils.vectors import (
    Vector,
    add_scaled,
    dot,
    get_column,
    norm,
    normalise_vector,
    scale_vector,
    set_column,
)
from ._fish_state import (
    ATTRACTION_WEIGHT,
    HEADING_ROW,
    ORIENTATION_COUNT,
    ORIENTATION_SPEED_SUM,
    ORIENTATION_WEIGHT,
    PERSISTENCE_WEIGHT,
    POSITION_NOISE,
    REPULSION_COUNT,
    REPULSION_WEIGHT,
    SPEED_ROW,
    TILE_SIZE,
    VELOCITY_NOISE,
    FishParameters,
    FishState,
)
from ._fish_zones import ZoneSearch, is_in_orientation_zone, load_tile, search_neighbours
from ._simulation import FrameBuffer, record_frames

#: Added to a squared norm, so that normalising the zero vector gives zero.
SQUARED_NORM_EPSILON = 1e-30

#: Added to the persistence, so that a fish whose weights are all 0 keeps its heading.
PERSISTENCE_EPSILON = 1e-12

#: Two unit vectors count as collinear if the squared sine of their angle is less than this.
MIN_SQUARED_SINE = 1e-10


@kernel
def run_steps(
    state: FishState,
    search: ZoneSearch,
    parameters: FishParameters,
    rng: np.random.Generator,
    frames: FrameBuffer,
    job_state: JobState,
) -> None:
    """Fill `frames` from index 1."""
    step_count = np.int64(0)  # the literal 0 would compile advance_step a second time
    frame_index = 1
    while frame_index < len(frames.positions) and not job_state[STOP_FLAG]:
        advance_step(state, search, parameters, step_count, rng, job_state)
        step_count += 1
        frame_index = record_frames(
            frames,
            frame_index,
            step_count,
            state.previous_positions,
            state.positions,
            state.velocities,
        )
        job_state[DONE_COUNT] = frame_index - 1


@inlined
def advance_step(
    state: FishState,
    search: ZoneSearch,
    parameters: FishParameters,
    step_index: int,
    rng: np.random.Generator,
    job_state: JobState,
) -> None:
    """Take one step: add noise, turn every fish, and move it. `step_index` times the feeding."""
    is_feeding = parameters.feeding_start_step <= step_index < parameters.feeding_stop_step
    if is_feeding and step_index == parameters.feeding_start_step:
        _draw_pellet_positions(state, parameters, rng)
    _add_noise_and_take_snapshot(state, parameters, rng)
    has_zone_sums = search_neighbours(state, search, parameters, job_state)
    for tile_start in range(0, state.positions.shape[1], TILE_SIZE):
        if job_state[STOP_FLAG]:
            return
        load_tile(state, tile_start, has_zone_sums, parameters.min_view_cosine)
        if parameters.released or is_feeding:
            _override_zone_sums(state, parameters, tile_start, is_feeding)
        _update_velocities(state, parameters, tile_start)
    _update_positions(state, parameters)


@inlined
def _draw_pellet_positions(
    state: FishState, parameters: FishParameters, rng: np.random.Generator
) -> None:
    half_width = parameters.tank_half_width
    for axis in range(parameters.dims):
        centre = state.positions[axis].mean()
        for i in range(state.positions.shape[1]):
            coordinate = centre + parameters.pellet_spread * rng.standard_normal()
            state.pellet_positions[axis, i] = min(max(coordinate, -half_width), half_width)


@inlined
def _add_noise_and_take_snapshot(
    state: FishState, parameters: FishParameters, rng: np.random.Generator
) -> None:
    """Perturb positions and velocities, and store them in the snapshot with limited speeds."""
    positions = state.positions
    velocities = state.velocities
    snapshot = state.snapshot
    fish_count = positions.shape[1]
    fill_normal(rng, state.normal_draws[0], state.normal_draws[1])
    for axis in range(parameters.dims):
        velocity_draws = state.normal_draws[0, axis * fish_count :]
        position_draws = state.normal_draws[1, axis * fish_count :]
        for i in range(fish_count):
            velocities[axis, i] += state.traits[VELOCITY_NOISE, i] * velocity_draws[i]
        for i in range(fish_count):
            state.previous_positions[axis, i] = positions[axis, i]
            coordinate = positions[axis, i] + state.traits[POSITION_NOISE, i] * position_draws[i]
            snapshot[axis, i] = coordinate
            positions[axis, i] = coordinate
    for i in range(fish_count):
        snapshot[SPEED_ROW, i] = norm(get_column(velocities, i))
    for axis in range(parameters.dims):
        for i in range(fish_count):
            speed = snapshot[SPEED_ROW, i]
            snapshot[HEADING_ROW + axis, i] = f32(velocities[axis, i]) / speed if speed else 0
    for i in range(fish_count):
        speed = snapshot[SPEED_ROW, i]
        snapshot[SPEED_ROW, i] = parameters.reset_speed if speed > parameters.max_speed else speed


@inlined
def _override_zone_sums(
    state: FishState, parameters: FishParameters, tile_start: int, is_feeding: bool
) -> None:
    """Replace the zone sums by those of the released program, or those of feeding."""
    tile = state.tile[0]
    fish_count = state.positions.shape[1]
    min_view_cosine = parameters.min_view_cosine
    for k in range(min(fish_count - tile_start, TILE_SIZE)):
        i = tile_start + k
        position = get_column(state.positions, i)
        if parameters.released:  # that program sums positions in place of offsets and headings
            member_count = state.member_sums[REPULSION_COUNT, i]
            if member_count:
                offset_sum = get_column(tile.repulsion_sums, k)
                set_column(
                    tile.repulsion_sums, k, add_scaled(offset_sum, member_count - 1, position)
                )
            # It aligns with the position of the first fish if the last fish is in the zone.
            is_in_zone = is_in_orientation_zone(state, i, fish_count - 1, min_view_cosine)
            first_position = get_column(state.positions, 0)
            set_column(tile.orientation_sums, k, scale_vector(first_position, is_in_zone))
        if is_feeding:
            pellet_position = get_column(state.pellet_positions, i)
            set_column(tile.orientation_sums, k, (0.0, 0.0, 0.0))
            set_column(tile.attraction_sums, k, add_scaled(pellet_position, -1, position))


@vectorised
def _normalise_columns(vectors: Float32Array) -> None:
    for k in range(TILE_SIZE):
        x = vectors[0, k]
        y = vectors[1, k]
        z = vectors[2, k]
        inverse_norm = f32(1) / np.sqrt(x * x + y * y + z * z + f32(SQUARED_NORM_EPSILON))
        for axis in range(3):
            vectors[axis, k] *= inverse_norm


@vectorised
def _update_velocities(state: FishState, parameters: FishParameters, tile_start: int) -> None:
    """Turn each fish of the tile to the weighted sum of its heading and its zones' directions."""
    tile = state.tile[0]
    fish_count = min(state.positions.shape[1] - tile_start, TILE_SIZE)
    _normalise_columns(tile.repulsion_sums)
    _normalise_columns(tile.orientation_sums)
    _normalise_columns(tile.attraction_sums)
    persistence_weights = state.traits[PERSISTENCE_WEIGHT, tile_start:]
    repulsion_weights = state.traits[REPULSION_WEIGHT, tile_start:]
    orientation_weights = state.traits[ORIENTATION_WEIGHT, tile_start:]
    attraction_weights = state.traits[ATTRACTION_WEIGHT, tile_start:]
    desired_headings = tile.repulsion_sums  # overwritten in place
    for axis in range(3):
        for k in range(fish_count):
            desired_headings[axis, k] = (
                (persistence_weights[k] + f32(PERSISTENCE_EPSILON)) * tile.headings[axis, k]
                - repulsion_weights[k] * tile.repulsion_sums[axis, k]
                + orientation_weights[k] * tile.orientation_sums[axis, k]
                + attraction_weights[k] * tile.attraction_sums[axis, k]
            )
    _normalise_columns(desired_headings)
    speeds = state.snapshot[SPEED_ROW, tile_start:]
    if parameters.max_turn_angle < math.pi or parameters.speed_matching_fraction:
        _limit_turns_and_match_speeds(state, parameters, tile_start, fish_count)
    for axis in range(parameters.dims):
        velocity_components = state.velocities[axis, tile_start:]
        for k in range(fish_count):
            velocity_components[k] = desired_headings[axis, k] * speeds[k]


@inlined
def _limit_turns_and_match_speeds(
    state: FishState, parameters: FishParameters, tile_start: int, fish_count: int
) -> None:
    """Limit each desired heading to the maximum turn, and scale it by the change in speed."""
    tile = state.tile[0]
    desired_headings = tile.repulsion_sums  # see _update_velocities
    speeds = state.snapshot[SPEED_ROW, tile_start:]
    max_angle = parameters.max_turn_angle
    min_turn_cosine = math.cos(max_angle)
    for k in range(fish_count):
        heading = get_column(tile.headings, k)
        desired_heading = get_column(desired_headings, k)
        if max_angle < math.pi and dot(desired_heading, heading) < min_turn_cosine:
            desired_heading = _rotate_towards(heading, desired_heading, max_angle)
        if parameters.speed_matching_fraction and speeds[k]:
            member_count = state.member_sums[ORIENTATION_COUNT, tile_start + k]
            speed_sum = state.member_sums[ORIENTATION_SPEED_SUM, tile_start + k]
            mean_speed = (speed_sum + speeds[k]) / (member_count + 1)
            speed_factor = 1 + parameters.speed_matching_fraction * (mean_speed / speeds[k] - 1)
            desired_heading = scale_vector(desired_heading, speed_factor)
        set_column(desired_headings, k, desired_heading)


@inlined
def _rotate_towards(heading: Vector, target: Vector, angle: float) -> Vector:
    """Return the unit vector `heading`, rotated by `angle` towards the unit vector `target`."""
    normal = add_scaled(target, -dot(target, heading), heading)
    if dot(normal, normal) < MIN_SQUARED_SINE:  # they are opposite, so any normal is valid
        normal = (-heading[1], heading[0], 0.0) if abs(heading[2]) < 1 else (1.0, 0.0, 0.0)
    parallel_component = scale_vector(heading, math.cos(angle))
    return add_scaled(parallel_component, math.sin(angle), normalise_vector(normal))


@inlined
def _update_positions(state: FishState, parameters: FishParameters) -> None:
    """Clamp each fish outside the tank to the wall and reverse it. Then move every fish."""
    positions = state.positions
    velocities = state.velocities
    fish_count = positions.shape[1]
    half_width = parameters.tank_half_width
    is_any_outside = False  # this loop is vectorised, and usually makes the next one unnecessary
    for axis in range(parameters.dims):
        for i in range(fish_count):
            is_any_outside |= abs(positions[axis, i]) > half_width
    if is_any_outside:
        for i in range(fish_count):
            if max(abs(positions[0, i]), abs(positions[1, i]), abs(positions[2, i])) > half_width:
                for axis in range(3):
                    positions[axis, i] = min(max(positions[axis, i], -half_width), half_width)
                    velocities[axis, i] = -velocities[axis, i]
    for axis in range(parameters.dims):
        for i in range(fish_count):
            positions[axis, i] += parameters.step * velocities[axis, i]

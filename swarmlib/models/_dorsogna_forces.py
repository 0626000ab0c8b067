"""The pair forces of the D'Orsogna model, in single precision.

A *block* of FLOAT32_LANES consecutive agents fills one SIMD vector. Each block is paired with its
own agents and all later ones, its *partners*, which receive the reactions by Newton's third law.
"""

from typing import NamedTuple

import numpy as np

from .._utils.fast_math import evaluate_polynomial, exp2, f32
from .._utils.jit import inlined, vectorised
from .._utils.simd import (
    FLOAT32_LANES,
    Float32Array,
    SimdVector,
    allocate_aligned,
    broadcast_scalar,
    compute_square_roots,
    load_vector,
    store_vector,
)
from .._utils.threads import STOP_FLAG, JobState
from .._utils.validation import FloatArray
from ._dorsogna_parameters import MAX_POLYNOMIAL_ARGUMENT, DOrsognaParameters

#: A block's partners are processed in batches of this many, whose pairs fit the L1 cache.
PARTNERS_PER_BATCH = 128

#: Added to a squared distance, to avoid dividing by 0.
SQUARED_DISTANCE_EPSILON = f32(1e-30)


class PairWorkspace(NamedTuple):
    # Each is (dims, agents), padded to whole blocks.
    rounded_positions: Float32Array
    rounding_residuals: Float32Array  # positions - rounded_positions
    forces: Float32Array
    # A vector for each agent, whose lanes sum to the force of the earlier blocks on it.
    reactions: Float32Array  # (dims, agents × lanes)
    # A vector for each partner of the current batch.
    separations: Float32Array  # (dims, partners × lanes)
    distances: Float32Array  # (1, partners × lanes)
    pair_forces: Float32Array  # (1, partners × lanes), positive if repulsive
    axes: tuple[int, ...]  # a tuple's length is known when compiling: one kernel per dims


def allocate_workspace(agent_count: int, dims: int) -> PairWorkspace:
    padded_count = -(-agent_count // FLOAT32_LANES) * FLOAT32_LANES
    pair_count = PARTNERS_PER_BATCH * FLOAT32_LANES
    return PairWorkspace(
        rounded_positions=allocate_aligned(dims, padded_count),
        rounding_residuals=allocate_aligned(dims, padded_count),
        forces=allocate_aligned(dims, padded_count),
        reactions=allocate_aligned(dims, agent_count * FLOAT32_LANES),
        separations=allocate_aligned(dims, pair_count),
        distances=allocate_aligned(1, pair_count),
        pair_forces=allocate_aligned(1, pair_count),
        axes=tuple(range(dims)),
    )


@inlined
def compute_pair_forces(
    positions: FloatArray, parameters: DOrsognaParameters, pairs: PairWorkspace, job_state: JobState
) -> None:
    """Fill the first columns of `pairs.forces`, for `positions` (dims, agents)."""
    agent_count = positions.shape[1]
    _load_positions(positions, pairs)
    max_radius = MAX_POLYNOMIAL_ARGUMENT / parameters.decay_rate / 2
    is_compact = _is_within_radius(positions, max_radius, pairs.axes)
    for block_start in range(0, agent_count, FLOAT32_LANES):
        if job_state[STOP_FLAG]:
            return
        # A block's reactions are read before it adds to them, so that no pair counts twice.
        for axis in range(len(pairs.axes)):
            for i in range(block_start, min(block_start + FLOAT32_LANES, agent_count)):
                pairs.forces[axis, np.uint64(i)] = _sum_lanes(
                    pairs.reactions, axis, i * FLOAT32_LANES
                )
        for first_partner in range(block_start, agent_count, PARTNERS_PER_BATCH):
            partner_count = min(PARTNERS_PER_BATCH, agent_count - first_partner)
            # Short loops are faster than one long one, since the processor overlaps iterations.
            _compute_separations(pairs, block_start, first_partner, partner_count)
            _evaluate_forces(pairs, parameters, partner_count * FLOAT32_LANES, is_compact)
            _accumulate_forces(pairs, block_start, first_partner, partner_count)


@inlined
def _load_positions(positions: FloatArray, pairs: PairWorkspace) -> None:
    """Split `positions` into two float32 parts, and zero the reactions."""
    for axis in range(len(pairs.axes)):
        for i in range(positions.shape[1]):
            rounded_coordinate = f32(positions[axis, i])
            pairs.rounded_positions[axis, i] = rounded_coordinate
            pairs.rounding_residuals[axis, i] = positions[axis, i] - rounded_coordinate
        for column in range(pairs.reactions.shape[1]):
            pairs.reactions[axis, column] = 0


@vectorised
def _is_within_radius(positions: FloatArray, radius: float, axes: tuple[int, ...]) -> bool:
    """Return whether every agent is within `radius` of the centroid."""
    agent_count = positions.shape[1]
    is_3d = len(axes) == 3
    sum_x = 0.0
    sum_y = 0.0
    sum_z = 0.0
    for i in range(agent_count):
        sum_x += positions[0, i]
        sum_y += positions[1, i]
        sum_z += positions[2, i] if is_3d else 0.0
    inside_count = 0
    for i in range(agent_count):
        dx = positions[0, i] - sum_x / agent_count
        dy = positions[1, i] - sum_y / agent_count
        dz = positions[2, i] - sum_z / agent_count if is_3d else 0.0
        inside_count += dx * dx + dy * dy + dz * dz <= radius * radius
    return inside_count == agent_count


@inlined
def _sum_lanes(array: Float32Array, row: int, column: int) -> np.float32:
    """Return the sum of ``array[row, column : column + FLOAT32_LANES]``."""
    total = array[row, np.uint64(column)]
    for lane in range(1, FLOAT32_LANES):
        total += array[row, np.uint64(column + lane)]
    return total


@inlined
def _load_block(
    values: Float32Array, block_start: int
) -> tuple[SimdVector, SimdVector, SimdVector]:
    """Return the block's x, y and z from `values` (dims, agents). In 2D, z repeats y."""
    x = load_vector(values, (0, block_start))
    y = load_vector(values, (1, block_start))
    return x, y, load_vector(values, (len(values) - 1, block_start))


@inlined  # strict, since the order of these operations keeps a small separation accurate
def _compute_separation(
    pairs: PairWorkspace, axis: int, rounded: SimdVector, residual: SimdVector, partner: np.uint64
) -> SimdVector:
    """Return the block's coordinates, `rounded` + `residual`, minus that of `partner`."""
    rounded_difference = rounded - broadcast_scalar(pairs.rounded_positions[axis, partner])
    residual_difference = residual - broadcast_scalar(pairs.rounding_residuals[axis, partner])
    return rounded_difference + residual_difference


@vectorised
def _compute_separations(
    pairs: PairWorkspace, block_start: int, first_partner: int, partner_count: int
) -> None:
    """Fill `pairs.separations` and `pairs.distances` for one batch."""
    rounded = _load_block(pairs.rounded_positions, block_start)
    residuals = _load_block(pairs.rounding_residuals, block_start)
    for k in range(partner_count):
        partner = np.uint64(first_partner + k)  # unsigned, so not checked for a negative value
        squared_distance = broadcast_scalar(SQUARED_DISTANCE_EPSILON)
        for axis in range(len(pairs.axes)):
            separation = _compute_separation(pairs, axis, rounded[axis], residuals[axis], partner)
            store_vector(pairs.separations, (axis, k * FLOAT32_LANES), separation)
            squared_distance = squared_distance + separation * separation
        store_vector(
            pairs.distances, (0, k * FLOAT32_LANES), compute_square_roots(squared_distance)
        )


@vectorised
def _evaluate_forces(
    pairs: PairWorkspace, parameters: DOrsognaParameters, pair_count: int, is_compact: bool
) -> None:
    """Fill `pairs.pair_forces` from `pairs.distances`."""
    distances = pairs.distances[0]
    forces = pairs.pair_forces[0]
    if is_compact:
        for k in range(pair_count):
            scaled_distance = parameters.decay_rate * distances[k]
            forces[k] = evaluate_polynomial(parameters.force_coefficients, scaled_distance)
        return
    for k in range(pair_count):
        exponent = parameters.repulsion_rate * distances[k]
        forces[k] = exp2(exponent, parameters.repulsion_amplitude)
    for k in range(pair_count):
        exponent = parameters.attraction_rate * distances[k]
        forces[k] += exp2(exponent, parameters.attraction_amplitude)


@vectorised
def _accumulate_forces(
    pairs: PairWorkspace, block_start: int, first_partner: int, partner_count: int
) -> None:
    """Add the forces of one batch to `pairs.forces`, and subtract them from `pairs.reactions`."""
    is_3d = len(pairs.axes) == 3
    sum_x = broadcast_scalar(f32(0))
    sum_y = broadcast_scalar(f32(0))
    sum_z = broadcast_scalar(f32(0))
    for k in range(partner_count):
        column = k * FLOAT32_LANES
        partner = first_partner + k
        force = load_vector(pairs.pair_forces, (0, column))
        force_per_length = force / load_vector(pairs.distances, (0, column))
        sum_x = sum_x + _apply_reaction(pairs, 0, column, partner, force_per_length)
        sum_y = sum_y + _apply_reaction(pairs, 1, column, partner, force_per_length)
        if is_3d:
            sum_z = sum_z + _apply_reaction(pairs, 2, column, partner, force_per_length)
    sums = sum_x, sum_y, sum_z
    for axis in range(len(pairs.axes)):
        total = load_vector(pairs.forces, (axis, block_start)) + sums[axis]
        store_vector(pairs.forces, (axis, block_start), total)


@vectorised
def _apply_reaction(
    pairs: PairWorkspace, axis: int, column: int, partner: int, force_per_length: SimdVector
) -> SimdVector:
    """Return one component of the partner's force on the block, and apply the opposite to it."""
    component = force_per_length * load_vector(pairs.separations, (axis, column))
    reaction = load_vector(pairs.reactions, (axis, partner * FLOAT32_LANES)) - component
    store_vector(pairs.reactions, (axis, partner * FLOAT32_LANES), reaction)
    return component

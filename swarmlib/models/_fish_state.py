"""The parameters and the arrays of the fish school's kernels. In 2D the third axis stays 0."""

import math
from typing import NamedTuple

import numpy as np

from .._utils.fast_math import f32
from .._utils.jit import inlined, kernel
from .._utils.simd import FLOAT32_LANES, Float32Array
from .._utils.validation import FloatArray
from ._simulation import copy_to_columns, fill_gaussian

#: The side of the tank over the standard deviation of the random initial coordinates.
TANK_TO_START_SPREAD_RATIO = 10

#: The rows of `FishState.traits`, in the order of the fields of Fish.
(
    REPULSION_RADIUS,
    ORIENTATION_RADIUS,
    ATTRACTION_RADIUS,
    REPULSION_WEIGHT,
    ORIENTATION_WEIGHT,
    ATTRACTION_WEIGHT,
    PERSISTENCE_WEIGHT,
    VELOCITY_NOISE,
    POSITION_NOISE,
) = range(9)

#: The rows of `FishState.snapshot`: three of position, then three of heading, then the speed.
HEADING_ROW = 3
SPEED_ROW = 6

#: The rows of `FishState.member_sums`: the numbers of fish in two zones, and their summed speed.
REPULSION_COUNT, ORIENTATION_COUNT, ORIENTATION_SPEED_SUM = range(3)

#: The snapshot is padded to whole vectors with this x: outside every zone, with a finite square.
PADDING_COORDINATE = 1e18

#: Fish are processed in tiles of this many. A tile is a record of fixed size, which lets the
#: compiler prove that its rows do not overlap.
TILE_SIZE = 128
_TILE_FIELDS = (
    "positions",
    "headings",
    "squared_radii",  # one row for each zone
    "repulsion_sums",  # of the offsets to the fish in the zone
    "orientation_sums",  # of their headings
    "attraction_sums",  # of the offsets to them
)
TILE_DTYPE = np.dtype([(name, f32, (3, TILE_SIZE)) for name in _TILE_FIELDS])


class FishParameters(NamedTuple):
    dims: int
    tank_half_width: float
    step: float
    reset_speed: float  # replaces a speed above max_speed
    max_speed: float
    min_view_cosine: float  # of the angle between a fish's heading and a visible neighbour
    max_turn_angle: float  # per step
    speed_matching_fraction: float  # of the difference in speed that one step removes
    feeding_start_step: int
    feeding_stop_step: int  # exclusive
    pellet_spread: float
    released: bool


class FishState(NamedTuple):
    positions: FloatArray  # (3, fish)
    velocities: FloatArray
    previous_positions: FloatArray  # at the start of the latest step
    pellet_positions: FloatArray
    snapshot: Float32Array  # (7, padded fish): after the noise, and before any fish turns
    traits: Float32Array  # (9, fish)
    normal_draws: Float32Array  # (2, dims × fish): for the velocities, and for the positions
    tile: np.ndarray  # one record of TILE_DTYPE
    member_sums: Float32Array  # (3, fish)
    zone_sums: Float32Array  # (zones, 3, fish): filled only by the search of a cell list


@inlined
def compute_parameters(
    dims: int,
    tank: float,
    step: float,
    speed: float,
    max_speed: float,
    blind_angle: float,
    turning_rate: float,
    speed_time: float,
    feeding_delay: float,
    feeding_duration: float,
    pellet_spread: float,
    released: bool,
) -> FishParameters:
    """Convert the parameters of FishSchool. An infinite `turning_rate` or `speed_time` is off.

    `feeding_delay` is the time from the first step to the start of feeding, and may be negative.
    """
    return FishParameters(
        dims=int(dims),
        tank_half_width=tank / 2,
        step=float(step),
        reset_speed=float(speed),
        max_speed=float(max_speed),
        min_view_cosine=-math.cos(blind_angle / 2),
        max_turn_angle=min(step * turning_rate, math.pi),
        speed_matching_fraction=min(step / speed_time, 1.0),
        feeding_start_step=max(round(feeding_delay / step), 0),
        feeding_stop_step=round((feeding_delay + feeding_duration) / step),
        pellet_spread=float(pellet_spread),
        released=bool(released),
    )


def allocate_state(fish_count: int, dims: int) -> FishState:
    positions, velocities, previous_positions, pellet_positions = np.zeros((4, 3, fish_count))
    padded_count = math.ceil(fish_count / FLOAT32_LANES) * FLOAT32_LANES
    snapshot = np.zeros((SPEED_ROW + 1, padded_count), f32)
    return FishState(
        positions=positions,
        velocities=velocities,
        previous_positions=previous_positions,
        pellet_positions=pellet_positions,
        snapshot=snapshot,
        traits=np.empty((POSITION_NOISE + 1, fish_count), f32),
        normal_draws=np.empty((2, dims * fish_count), f32),
        tile=np.zeros(1, TILE_DTYPE),
        member_sums=np.zeros((3, fish_count), f32),
        zone_sums=np.zeros((3, 3, fish_count), f32),
    )


@inlined
def apply_symptom(trait: float, symptom_factor: float, severity: float) -> float:
    """Return the trait of a sick fish. At a severity of 1, it is multiplied by `symptom_factor`."""
    return trait * (1 + severity * (symptom_factor - 1))


@inlined
def count_sick_fish(sick_share: float, fish_count: int) -> int:
    return math.floor(sick_share * fish_count + 0.5)


@kernel
def draw_start(
    parameters: FishParameters,
    rng: np.random.Generator,
    positions: FloatArray,
    velocities: FloatArray,
) -> None:
    """Fill two arrays (fish, dims) with slow fish in a normal cloud."""
    fill_gaussian(rng, 2 * parameters.tank_half_width / TANK_TO_START_SPREAD_RATIO, positions)
    for i in range(len(velocities)):
        velocities[i] = parameters.reset_speed * rng.random()
    for i in range(len(velocities)):
        for axis in range(parameters.dims):
            velocities[i, axis] *= rng.uniform(-0.5, 0.5)


@kernel
def load_agents(state: FishState, positions: FloatArray, velocities: FloatArray) -> None:
    """Set the fish from two arrays (fish, dims)."""
    copy_to_columns(positions, state.positions)
    copy_to_columns(velocities, state.velocities)
    state.snapshot[0] = PADDING_COORDINATE

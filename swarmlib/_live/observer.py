"""The order parameters and the crockers of a live model's latest frame."""

from typing import Any, NamedTuple

import numpy as np

from .._spatial.group_sums import MomentumSums, VelocitySums, fill_momentum_sums, fill_velocity_sums
from .._utils.arrays import freeze_array
from .._utils.jit import inlined, kernel
from .._utils.threads import create_job_state
from .._utils.validation import FloatArray
from .._wasm import build_program
from ..topology._bar_counts import Counts, Intervals, count_bars_by_frame
from ..topology._rips.bitsets import count_words
from ..topology._rips.cocycles import CocycleStore
from ..topology._rips.cohomology import ComplexState
from ..topology._rips.edge_list import EdgeList
from ..topology._rips.edges import Metric
from ..topology._rips.sorting import MAX_BUCKETS
from ..topology._rips.workspace import INITIAL_EXTRA_ROWS

#: The functions of `swarmlib.order` that a widget can plot, in the order of `order_parameters`.
ORDER_PARAMETER_LABELS = {
    "polarization": "polarization",
    "angular_momentum": "rotation",
    "absolute_angular_momentum": "absolute rotation",
    "share_moving": "share moving",
}

#: A program cannot grow its buffers, so it has 8 times the rows that a native one starts with.
ROWS_PER_POINT = 64

#: The Betti number of a frame that overflowed them all the same.
NOT_COMPUTED = -1


class RipsBuffers(NamedTuple):
    """The buffers of `count_bars_by_frame`, in the order of its arguments."""

    metric: Metric
    edges: EdgeList
    ordered_edges: EdgeList
    bucket_ends: np.ndarray
    state: ComplexState
    store: CocycleStore
    job_state: np.ndarray


class ObserverState(NamedTuple):
    positions: FloatArray  # (1, agents, dims)
    velocities: FloatArray
    periods: FloatArray
    order_parameters: FloatArray
    betti: Counts  # (degrees, 1, scales, 1)
    velocity_sums: VelocitySums
    momentum_sums: MomentumSums
    intervals: Intervals
    buffers: RipsBuffers


def allocate_rips_buffers(point_count: int, periods: FloatArray) -> RipsBuffers:
    """Return buffers that hold every edge among `point_count` points."""
    edge_capacity = point_count * (point_count + 1) // 2
    row_count = ROWS_PER_POINT * point_count + INITIAL_EXTRA_ROWS
    word_count = count_words(point_count)
    complex_state = ComplexState.allocate(point_count, row_count, word_count)
    freeze_array(complex_state.colours)  # so that the program keeps its values
    return RipsBuffers(
        Metric.allocate(False, periods, point_count),
        EdgeList.allocate(edge_capacity),
        EdgeList.allocate(edge_capacity),
        np.empty(MAX_BUCKETS, np.int64),
        complex_state,
        CocycleStore.allocate(point_count, row_count, word_count),
        create_job_state(),
    )


def build_intervals(scales: FloatArray, alphas: FloatArray) -> Intervals:
    *bounds, has_width = Intervals.from_grids(scales, alphas)
    return Intervals._make([*(freeze_array(array.copy()) for array in bounds), has_width])


def build_observer(agent_count: int, dims: int, scales: FloatArray) -> dict[str, Any]:
    periods = np.zeros(dims)
    state = ObserverState(
        positions=np.zeros((1, agent_count, dims)),
        velocities=np.zeros((1, agent_count, dims)),
        periods=periods,
        order_parameters=np.zeros(len(ORDER_PARAMETER_LABELS)),
        betti=np.zeros((2, 1, len(scales), 1), np.int64),
        velocity_sums=VelocitySums(*np.zeros((len(VelocitySums._fields), 1))),
        momentum_sums=MomentumSums(*np.zeros((len(MomentumSums._fields), 1))),
        intervals=build_intervals(scales, alphas=np.zeros(1)),
        buffers=allocate_rips_buffers(agent_count, periods),
    )
    return build_program({"observe_frame": observe_frame}, state)


@inlined
def fill_bar_counts(
    points: FloatArray, intervals: Intervals, counts: Counts, buffers: RipsBuffers
) -> None:
    """Fill `counts` (2, frames, scales, alphas) for `points` (frames, points, dims)."""
    counts[:] = 0
    max_birth = intervals.lower_bounds[0, -1]
    metric, edges, ordered_edges, bucket_ends, state, store, job_state = buffers
    stop = count_bars_by_frame(
        points,
        intervals,
        max_birth,
        counts,
        np.int64(0),
        np.int64(0),
        metric,
        edges,
        ordered_edges,
        bucket_ends,
        state,
        store,
        job_state,
        None,
    )
    counts[:, stop:] = NOT_COMPUTED


@inlined
def _divide_sums(numerator: FloatArray, denominator: FloatArray) -> float:
    return numerator[0] / denominator[0] if denominator[0] else 0.0


@kernel
def observe_frame(state: ObserverState) -> None:
    speeds = state.velocity_sums
    momenta = state.momentum_sums
    scratch = state.buffers.metric.coordinates
    fill_velocity_sums(state.positions, state.velocities, 0.0, speeds)
    fill_momentum_sums(state.positions, state.velocities, state.periods, scratch, momenta)
    state.order_parameters[0] = _divide_sums(speeds.net_speed, speeds.total_speed)
    state.order_parameters[1] = _divide_sums(momenta.net_momentum, momenta.max_momentum)
    state.order_parameters[2] = _divide_sums(momenta.absolute_momentum, momenta.max_momentum)
    state.order_parameters[3] = _divide_sums(speeds.moving_count, speeds.agent_count)
    fill_bar_counts(state.positions, state.intervals, state.betti, state.buffers)

"""Run a model from an observed state, and measure the run as the observation was measured."""

import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import dace, tracks
from .._spatial.arena import Arena, Circle
from .._spatial.group_sums import compute_centroids
from .._spatial.periodic import compute_backward_velocities, get_periods, wrap_positions
from .._utils.arrays import compute_norms
from .._utils.units import get_length_factor
from .._utils.validation import FloatArray
from ..dace._ensemble import ENSEMBLE_SIZE, can_simulate_ensemble, simulate_ensemble
from ..geometry import displacement
from ..models import Aphids
from ..trajectory import Trajectory, convert_units
from ._imputation import extract_measured_steps
from ._tracking_noise import TrackingError, add_tracking_error

#: A run has diverged if a step is this many times the observation's extent.
DIVERGENCE_FACTOR = 1e6

#: Velocities and box sides that differ by less than this fraction count as equal.
RELATIVE_TOLERANCE = 1e-6

#: The default quadratic of `tracks.smooth` leaves a window of up to this many frames unchanged.
MAX_IDENTITY_WINDOW = 3


class RolloutProtocol(NamedTuple):
    """The settings that make a run comparable with the observation, in the observation's units."""

    start: Trajectory  #: one frame, with the `dt`, box, units and ids of the observation
    forward_velocities: FloatArray  #: (1, agents, dims): of the step after `start`, where observed
    absent_mask: NDArray[np.bool_]  #: (frames, agents of `start`)
    smoothing_window: int
    tracking_error: TrackingError | None  #: None adds no smoothing, noise or rounding
    max_step: float


class InitialState(Trajectory):
    """A one-frame trajectory that also unpacks and indexes as the pair (positions, velocities).

    Users' models may expect the pair, and the library's read the box and units of a trajectory.
    """

    def __getitem__(self, index: Any) -> Any:
        return super().__getitem__(index) if isinstance(index, slice) else tuple(self)[index]

    def __iter__(self) -> Iterator[FloatArray]:
        return iter((self.positions[-1].copy(), self.velocities[-1].copy()))

    def __len__(self) -> int:
        return 2


def align_observation(observed: Trajectory) -> tuple[Trajectory, NDArray[np.bool_]]:
    """Return `observed` from its start frame on, and the start agents that each frame lacks.

    Velocities become backward differences, and the start agents come first. No frame keeps more
    agents than the start has.
    """
    table = extract_measured_steps(observed).sightings
    agent_counts = np.diff(table.frame_offsets)
    start_frame = _find_start_frame(agent_counts)
    agent_count = agent_counts[start_frame]
    start_mask = np.zeros(observed.n_agents, bool)
    start_mask[table.agent_indices[table.get_frame_rows(start_frame)]] = True
    agent_order = np.argsort(~start_mask, kind="stable")
    agent_ranks = np.argsort(agent_order)[table.agent_indices]

    # The sort permutes rows only within a frame, so `frame_indices` also describes `sorted_rows`.
    sorted_rows = np.lexsort((agent_ranks, table.frame_indices))
    indices_in_frame = np.arange(len(table)) - table.frame_offsets[table.frame_indices]
    rows = sorted_rows[(table.frame_indices >= start_frame) & (indices_in_frame < agent_count)]
    aligned_run = Trajectory.from_sightings(
        table.frame_indices[rows] - start_frame,
        agent_ranks[rows],
        table.positions[rows],
        table.velocities[rows],
        observed.dt,
        observed.box,
        n_frames=observed.n_frames - start_frame,
        start_time=observed.times[start_frame],
        ids=[observed.ids[index] for index in agent_order],
        smoothing_window=observed.smoothing_window,
        storage="sparse",
        **observed.units,
    )
    return aligned_run, _find_absent_agents(aligned_run, agent_count)


def _find_absent_agents(aligned: Trajectory, agent_count: int) -> NDArray[np.bool_]:
    """Return a mask (frames, agent_count) that leaves as many start agents as `aligned` has agents.

    An agent that is not in the start may replace a missing one, as after a change of identity.
    """
    table = aligned.sightings
    start_mask = table.agent_indices < agent_count
    missing_mask = np.ones((aligned.n_frames, agent_count), bool)
    missing_mask[table.frame_indices[start_mask], table.agent_indices[start_mask]] = False
    replacement_counts = np.bincount(table.frame_indices[~start_mask], minlength=aligned.n_frames)
    return missing_mask & (missing_mask.cumsum(axis=1) > replacement_counts[:, None])


def _find_start_frame(agent_counts: NDArray[np.int64]) -> int:
    """Return the first frame with at least the median number of agents of the non-empty frames."""
    if agent_counts.any():
        median_count = np.median(agent_counts[agent_counts > 0])
        start_frame = int(np.argmax(agent_counts >= median_count))
        if agent_counts[start_frame + 1 :].any():
            return start_frame
    raise ValueError(
        "observed must have three consecutive frames with the same agents, but only "
        f"{np.count_nonzero(agent_counts)} of its {len(agent_counts)} frames have a measured step."
    )


def build_protocol(
    aligned: Trajectory, absent_mask: NDArray[np.bool_], tracking_error: TrackingError
) -> RolloutProtocol:
    """Build the protocol from the results of `align_observation`."""
    agent_count = absent_mask.shape[1]
    first_frames = aligned[:2].select_agents(aligned.ids[:agent_count])
    start = first_frames.replace(
        positions=first_frames.positions[:1],
        velocities=first_frames.velocities[:1],
        smoothing_window=1,
    )
    max_step = compute_max_step(aligned.sightings.positions)
    next_velocities = first_frames.velocities[1:]
    forward_velocities = np.where(np.isnan(next_velocities), start.velocities, next_velocities)
    return RolloutProtocol(
        start, forward_velocities, absent_mask, aligned.smoothing_window, tracking_error, max_step
    )


def compute_max_step(points: FloatArray) -> float:
    """Return the step beyond which a run has diverged, given observed `points` (points, dims)."""
    return float(DIVERGENCE_FACTOR * np.ptp(points, axis=0).max()) or np.inf


def includes_tracking_error(model: Any) -> bool:
    """Return whether `model` is from `dace.learn_rule`, which is fitted to raw detections."""
    return isinstance(model, dace.Model) and model.report is not None


def get_model_arena(model: Any, observed: Trajectory) -> Arena | None:
    """Return the arena of `model` in the units of `observed`, or None."""
    arena = getattr(model, "arena", None)
    if isinstance(model, Aphids):
        arena = Circle((model.centre[0], model.centre[1]), model.radius)
    if not isinstance(arena, Arena) or observed.dims != arena.dims:
        return None
    length_unit, _ = _get_model_units(model)
    return arena.scaled(get_length_factor(length_unit, observed.length_unit))


def prepare_start(model: Any, protocol: RolloutProtocol) -> Trajectory:
    """Return the start in the units of `model`, and unwrapped if the model has no box."""
    units = _get_model_units(model)
    start = convert_units(protocol.start, *units)
    trial_run = _call_simulate(model, start, 2, np.random.default_rng(0))
    first_velocities = compute_backward_velocities(trial_run.positions, start.dt, start.box)[1:]
    errors = compute_norms(first_velocities - start.velocities)
    # A model that moves before it turns, as Vicsek's does, holds the velocity of its next step.
    if errors.max() < RELATIVE_TOLERANCE * compute_norms(start.velocities).max():
        forward_start = protocol.start.replace(velocities=protocol.forward_velocities)
        start = convert_units(forward_start, *units)
    if start.box is None:
        return start
    model_box = trial_run.box
    if model_box is None:
        centres = compute_centroids(start.positions, get_periods(start.box, start.dims))
        return start.replace(positions=centres + displacement(centres, start.positions, start.box))
    if not np.allclose(model_box, start.box, rtol=RELATIVE_TOLERANCE, atol=0):
        raise ValueError(f"The model has box={model_box}, but observed has box={start.box}.")
    return start


def simulate_observations(
    model: Any,
    model_start: Trajectory,
    protocol: RolloutProtocol,
    rng: np.random.Generator,
    run_count: int = 1,
) -> Iterator[tuple[Trajectory, dict[str, Any]]]:
    """Yield runs from `model_start` as measured, with their `noise` and exact `final_positions`."""
    frame_count, agent_count = protocol.absent_mask.shape
    length_factor = get_length_factor(model_start.length_unit, protocol.start.length_unit)
    if run_count == ENSEMBLE_SIZE and can_simulate_ensemble(model, frame_count, agent_count):
        periods = get_periods(model_start.box, model_start.dims)
        ensemble = simulate_ensemble(model, model_start, frame_count, rng)
        runs = (wrap_positions(positions, periods) for positions in ensemble)
    else:
        runs = (
            _call_simulate(model, model_start, frame_count, rng).positions for _ in range(run_count)
        )
    for positions in runs:
        yield _measure_run(positions * length_factor, protocol, rng)


def _measure_run(
    positions: FloatArray, protocol: RolloutProtocol, rng: np.random.Generator
) -> tuple[Trajectory, dict[str, Any]]:
    start = protocol.start
    present_mask = ~protocol.absent_mask
    run = Trajectory(positions, dt=start.dt, box=start.box)
    if not compute_norms(np.diff(run.positions, axis=0)).max() < protocol.max_step:
        raise FloatingPointError("The run diverged: its positions are NaN or grow without bound.")
    final_positions = run.positions[-1]
    noise = 0.0
    if protocol.tracking_error is not None:
        if protocol.smoothing_window > MAX_IDENTITY_WINDOW:
            odd_window = protocol.smoothing_window | 1
            run = tracks.smooth(run, odd_window)
        positions, noise = add_tracking_error(run, present_mask, protocol.tracking_error, rng)
    velocities = compute_backward_velocities(positions, start.dt, start.box)
    positions = np.concatenate([start.positions, positions[1:]])
    velocities[0] = start.velocities[0]
    positions[protocol.absent_mask] = np.nan
    velocities[protocol.absent_mask] = np.nan
    measured_run = Trajectory(positions, velocities, start.dt, start.box)
    return measured_run, {"noise": noise, "final_positions": final_positions}


def _get_model_units(model: Any) -> tuple[str, str]:
    return getattr(model, "length_unit", ""), getattr(model, "time_unit", "")


def _call_simulate(
    model: Any, start: Trajectory, frame_count: int, rng: np.random.Generator
) -> Trajectory:
    """Simulate `frame_count` frames from `start`, and validate the shape and units of the run."""
    state = InitialState(
        start.positions,
        start.velocities,
        start.dt,
        start.box,
        start_time=start.start_time,
        ids=start.ids,
        **start.units,
    )
    accepts_box = start.box is not None and "box" in inspect.signature(model.simulate).parameters
    options = {"box": start.box} if accepts_box else {}
    duration = (frame_count - 1) * start.dt
    run = model.simulate(duration=duration, record_every=start.dt, seed=rng, start=state, **options)
    expected_shape = (frame_count, start.n_agents, start.dims)
    if run.positions.shape != expected_shape:
        raise ValueError(
            f"simulate() must return {start.n_agents} agents in {frame_count} frames: positions of "
            f"shape {expected_shape}, not {run.positions.shape}."
        )
    if convert_units(run, start.length_unit, start.time_unit) is not run:
        raise ValueError(
            f"simulate() returns units {run.length_unit!r} and {run.time_unit!r}, but observed has "
            f"{start.length_unit!r} and {start.time_unit!r}. Give the model the attributes "
            "length_unit and time_unit, so that the start is converted."
        )
    return run

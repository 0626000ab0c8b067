"""Set long rollouts of a rule beside held-out recordings."""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._spatial.arena import Arena, as_arena
from ..._sweep.runner import sweep
from ..._utils.validation import as_float_array, check_float, check_int, get_common_step
from ...trajectory import Trajectory, as_trajectories
from .. import _rollouts
from .._imputation import extract_measured_steps
from .._rollouts import RolloutProtocol
from .._tracking_noise import estimate_tracking_error
from .baseline import Baseline, summarise_rollout
from .result import Fidelity
from .sampling import (
    Samples,
    Sampling,
    build_sampling,
    choose_stride,
    compute_steps,
    count_detections,
    sample_tracks,
)
from .starts import State, resize_state, select_states
from .statistics import Grids

DEFAULT_RUN_COUNT = 8

#: By default a rollout has at least this many samples after its burn-in, to expose a slow drift.
MIN_ROLLOUT_SAMPLES = 500

#: The default burn-in, as a fraction of the whole rollout.
BURN_IN_FRACTION = 1 / 6

#: A turning angle needs three samples.
MIN_SAMPLES = 3

#: An interval may differ from a whole number of frames by this fraction of a frame.
FRAME_TOLERANCE = 0.01

#: Recordings whose mean numbers of agents differ by more than this factor are different groups.
MAX_GROUP_SIZE_RATIO = 1.5


def assess_fidelity(
    rule: Any,
    trajs: Trajectory | Iterable[Trajectory],
    *,
    reference: Trajectory | Iterable[Trajectory] | None = None,
    interval: float | None = None,
    min_step: float | None = None,
    duration: float | None = None,
    burn_in: float | None = None,
    starts: int | Sequence[State] = DEFAULT_RUN_COUNT,
    n_agents: int | None = None,
    arena: Arena | None = None,
    centre: ArrayLike | None = None,
    tracking_error: bool | None = None,
    seed: int = 0,
    **options: Any,
) -> Fidelity:
    """Measure how closely long rollouts of a rule resemble held-out recordings.

    It compares the distributions of speed, turning angle, neighbour distance, radius, spread,
    polarisation and wall distance; the time correlations of velocity, speed, polarisation and
    spread; and the mean crockers b0 and b1. Beside each distance is that between two real samples,
    which is about the best that a rule can do. The recordings are taken to be in a steady state.

    Parameters
    ----------
    rule : Rule, or any model that :func:`compare` accepts
        It runs in the recordings' periodic box, if they have one.
    trajs : Trajectory or list of them
        Recordings that the rule was not fitted to, with one frame interval and about one group
        size. Their units are those of the other arguments and of the result.
    reference : Trajectory or list of them, optional
        The training recordings, to be compared with `trajs` and to start the rollouts from. By
        default two interleaved halves of `trajs` are compared, and rollouts start from `trajs`.
    interval : float, optional
        The time between samples, a whole number of frames. By default about the time in which an
        agent covers the distance to its nearest neighbour, and a multiple of the rule's step.
    min_step : float, optional
        The displacement in one `interval` up to which an agent has no heading. By default a fifth
        of the mean displacement.
    duration : float, optional
        Of each rollout, with its burn-in. By default the rollouts together give as many samples as
        `trajs`, and each gives at least 500.
    burn_in : float, optional
        The time that is discarded at the start of a rollout. By default a sixth of `duration`.
    starts : int, or list of (positions, velocities)
        The number of rollouts, which start at evenly spaced frames; or the state of each, as two
        arrays (agents, dims).
    n_agents : int, optional
        In each rollout. By default the mean number that `trajs` detect, or that of given `starts`.
        If the tracker misses many, give the true number: see `tracking_error`.
    arena : Arena, optional
        Where wall distances are measured, by default the rule's own. It does not confine the rule.
    centre : array (dims,), optional
        The origin of the radius. By default the middle of the arena, or the group's centroid if
        there is no arena.
    tracking_error : bool, optional
        Whether rollouts get the recordings' smoothing, tracking noise and rounding, as in
        :func:`compare`. By default they do, unless the rule is from
        :func:`~swarmlib.dace.learn_rule`, whose random force already includes these errors. Unless
        it is False, a rollout with more agents than `trajs` detect also hides the surplus.
    seed : int
        For the starts and the rollouts.
    **options
        `folder` and `n_jobs`, as in :func:`~swarmlib.sweep`.

    Returns
    -------
    Fidelity
        Print it, or draw it with :func:`~swarmlib.plot.fidelity`.

    Warns
    -----
    RuntimeWarning
        If a rollout diverges. The result lists it, and it raises the distances of distributions.

    Examples
    --------
    >>> held_out = sw.models.Vicsek(1, box=3).simulate(15, duration=400, seed=0)
    >>> right = sw.learn.assess_fidelity(sw.models.Vicsek(1, box=3), held_out, n_jobs=1)
    >>> wrong = sw.learn.assess_fidelity(sw.models.Vicsek(4, box=3), held_out, n_jobs=1)
    >>> right.mean_hellinger < wrong.mean_hellinger
    True
    """
    if not hasattr(rule, "simulate"):
        raise TypeError(f"rule must have a simulate method, but is a {type(rule).__name__}.")
    held_out, reference_trajs = _check_recordings(trajs, reference)
    first_traj = held_out[0]
    stride = _resolve_stride(interval, held_out, rule)
    parts = _sample_recordings("trajs", held_out, stride)
    _warn_of_unequal_groups(parts)
    sampling = build_sampling(
        parts,
        first_traj,
        stride,
        as_arena(arena, first_traj.dims) or _rollouts.get_model_arena(rule, first_traj),
        None if min_step is None else check_float("min_step", min_step, minimum=0),
        _check_centre(centre, first_traj.dims),
    )
    reference_parts = None
    if reference_trajs:
        reference_parts = _sample_recordings("reference", reference_trajs, stride)

    steps = [extract_measured_steps(traj) for traj in held_out]
    start_steps = [extract_measured_steps(traj) for traj in reference_trajs] or steps
    states = _resolve_states(starts, n_agents, start_steps, sampling, rule, seed)
    frame_count, burn_in_frames = _count_frames(duration, burn_in, parts, sampling, len(states))
    absent_mask = np.zeros((frame_count, len(states[0][0])), bool)
    if tracking_error is not False and absent_mask.shape[1] > sampling.agent_count:
        detected_counts = np.resize(count_detections(parts).repeat(stride), frame_count)
        absent_mask = np.arange(absent_mask.shape[1]) >= detected_counts[:, None]
    if tracking_error is None:
        tracking_error = not _rollouts.includes_tracking_error(rule)
    protocols = _build_protocols(states, steps, absent_mask, bool(tracking_error))

    baseline = Baseline(parts, reference_parts, sampling, first_traj)
    jobs = [
        {"rollout": _Rollout(rule, protocol, baseline.grids, burn_in_frames)}
        for protocol in protocols
    ]
    results = sweep(_run_rollout, jobs, seed=seed, **options)
    completed_mask = results["divergence"] == ""
    divergences = results["divergence"][~completed_mask].tolist()
    if divergences:
        message = f"{len(divergences)} of {len(jobs)} rollouts diverged. {divergences[0]}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return baseline.build_fidelity(
        results["summary"][completed_mask],
        results["crocker"][completed_mask],
        frame_count - burn_in_frames,
        divergences=divergences,
        n_agents=absent_mask.shape[1],
        duration=(frame_count - 1) * first_traj.dt,
        burn_in=burn_in_frames * first_traj.dt,
        noise=float(results["noise"].sum() / max(completed_mask.sum(), 1)),
    )


@dataclass(frozen=True, repr=False)  # a sweep quotes its parameters in an error
class _Rollout:
    rule: Any
    protocol: RolloutProtocol
    grids: Grids
    burn_in_frames: int


def _run_rollout(seed: np.random.Generator, rollout: _Rollout) -> dict[str, Any]:
    """Simulate and summarise one rollout, as a job of :func:`~swarmlib.sweep`."""
    protocol = rollout.protocol
    try:
        start = _rollouts.prepare_start(rollout.rule, protocol)
        [(run, details)] = _rollouts.simulate_observations(rollout.rule, start, protocol, seed)
        outcome = {"noise": details["noise"], "divergence": ""}
    except FloatingPointError as error:
        # A sweep needs equal shapes from every job, and a run with no agents gives them.
        run = Trajectory(np.full((*protocol.absent_mask.shape, protocol.start.dims), np.nan))
        outcome = {"noise": 0.0, "divergence": str(error) or "The run diverged."}
    return outcome | summarise_rollout(run[rollout.burn_in_frames :], rollout.grids)


def _check_recordings(
    trajs: Trajectory | Iterable[Trajectory], reference: Trajectory | Iterable[Trajectory] | None
) -> tuple[list[Trajectory], list[Trajectory]]:
    """Return both arguments as lists in common units. The second is empty for no reference."""
    held_out = as_trajectories(trajs, allow_single=True)
    reference_trajs = [] if reference is None else as_trajectories(reference, allow_single=True)
    recordings = as_trajectories(held_out + reference_trajs)
    first_traj = recordings[0]
    for traj in recordings:
        if not get_common_step(first_traj.dt, traj.dt):
            raise ValueError(
                f"The recordings must share one frame interval, but have dt={first_traj.dt:g} and "
                f"dt={traj.dt:g}. Subsample them with traj[::n], or assess each separately."
            )
        is_same_box = np.array_equal(traj.box, first_traj.box)  # type: ignore[arg-type]
        if traj.dims != first_traj.dims or not is_same_box:
            raise ValueError(
                f"The recordings must share dims and box, but have dims={first_traj.dims}, "
                f"box={first_traj.box} and dims={traj.dims}, box={traj.box}."
            )
    return recordings[: len(held_out)], recordings[len(held_out) :]


def _check_centre(centre: ArrayLike | None, dims: int) -> np.ndarray | None:
    if centre is None:
        return None
    point = as_float_array("centre", centre)
    if point.shape != (dims,) or not np.isfinite(point).all():
        raise ValueError(f"centre must be a finite point with {dims} coordinates, not {centre}.")
    return point


def _resolve_stride(interval: float | None, trajs: Sequence[Trajectory], rule: Any) -> int:
    if interval is None:
        return choose_stride(trajs, [rule])
    frame_count = check_float("interval", interval, exclusive_minimum=0) / trajs[0].dt
    if abs(frame_count - max(round(frame_count), 1)) > FRAME_TOLERANCE:
        raise ValueError(
            f"interval must be a multiple of the frame interval dt={trajs[0].dt:g}, in the "
            f"recordings' unit of time, not {interval:g}."
        )
    return round(frame_count)


def _sample_recordings(name: str, trajs: Sequence[Trajectory], stride: int) -> list[Samples]:
    parts = [sample_tracks(traj, stride) for traj in trajs]
    steps = (compute_steps(part.positions, None) for part in parts)
    if all(np.isnan(part_steps).all() for part_steps in steps):
        raise ValueError(
            f"{name} has no agent in two consecutive samples at interval={stride * trajs[0].dt:g}. "
            "Lower interval, or give longer tracks."
        )
    return parts


def _warn_of_unequal_groups(parts: Sequence[Samples]) -> None:
    counts = [count_detections([part]) for part in parts]
    mean_counts = [part_counts.mean() for part_counts in counts if len(part_counts)]
    if max(mean_counts) > MAX_GROUP_SIZE_RATIO * min(mean_counts):
        warnings.warn(
            f"The recordings in trajs have from {min(mean_counts):.0f} to {max(mean_counts):.0f} "
            "agents, but all rollouts have one size. Assess each group size separately.",
            stacklevel=3,
        )


def _resolve_states(
    starts: int | Sequence[State],
    n_agents: int | None,
    steps: Sequence[Trajectory],
    sampling: Sampling,
    rule: Any,
    seed: int,
) -> list[State]:
    """Return the start of each rollout, all with the same number of agents."""
    agent_count = None if n_agents is None else check_int("n_agents", n_agents, minimum=1)
    if isinstance(starts, Sequence):
        states = _check_states(starts, steps[0].dims)
        agent_count = agent_count or len(states[0][0])
    else:
        if not any(len(traj.sightings) for traj in steps):
            raise ValueError("No agent is in two consecutive frames, to start from. Pass starts.")
        agent_count = agent_count or sampling.agent_count
        states = select_states(steps, check_int("starts", starts, minimum=1), agent_count)
    rng = np.random.default_rng(check_int("seed", seed, minimum=0))
    arena = _rollouts.get_model_arena(rule, steps[0])
    if arena is not None:  # before the reflection, which would hide a wrong arena
        arena.check_points_inside(np.concatenate([traj.sightings.positions for traj in steps]))
    return [resize_state(state, agent_count, sampling.box, arena, rng) for state in states]


def _check_states(starts: Sequence[State], dims: int) -> list[State]:
    states = [as_float_array("starts", state) for state in starts]
    shapes = [state.shape for state in states]
    are_pairs = all(len(shape) == 3 and shape[::2] == (2, dims) and shape[1] for shape in shapes)
    if not states or not are_pairs or not all(np.isfinite(state).all() for state in states):
        raise ValueError(
            "starts must be a number, or a list of pairs (positions, velocities) of finite arrays "
            f"(agents, {dims}). Its items have the shapes {shapes}."
        )
    return [(positions, velocities) for positions, velocities in states]


def _count_frames(
    duration: float | None,
    burn_in: float | None,
    parts: Sequence[Samples],
    sampling: Sampling,
    run_count: int,
) -> tuple[int, int]:
    """Return the number of frames in a rollout, and how many of them are discarded."""
    dt = sampling.interval / sampling.stride
    if burn_in is not None:
        burn_in = check_float("burn_in", burn_in, minimum=0)
    if duration is None:
        sample_count = math.ceil(sum(len(part.positions) for part in parts) / run_count)
        kept_time = max(sample_count, MIN_ROLLOUT_SAMPLES) * sampling.interval
        duration = kept_time / (1 - BURN_IN_FRACTION) if burn_in is None else kept_time + burn_in
    step_count = round(check_float("duration", duration, exclusive_minimum=0) / dt)
    if burn_in is None:
        # Whole intervals, so that samples coincide with the steps of the rule.
        burn_in_frames = sampling.stride * round(BURN_IN_FRACTION * step_count / sampling.stride)
    else:
        burn_in_frames = round(burn_in / dt)
    if step_count - burn_in_frames < (MIN_SAMPLES - 1) * sampling.stride:
        raise ValueError(
            f"duration={duration:g} leaves fewer than {MIN_SAMPLES} samples at "
            f"interval={sampling.interval:g} after burn_in={burn_in_frames * dt:g}."
        )
    return step_count + 1, burn_in_frames


def _build_protocols(
    states: Sequence[State],
    steps: Sequence[Trajectory],
    absent_mask: np.ndarray,
    adds_tracking_error: bool,
) -> list[RolloutProtocol]:
    traj = max(steps, key=lambda traj: len(traj.sightings))
    error = None
    if adds_tracking_error and len(traj.sightings):
        error = estimate_tracking_error(traj, None)
    max_step = _rollouts.compute_max_step(np.concatenate([positions for positions, _ in states]))
    protocols = []
    for positions, velocities in states:
        start = Trajectory(positions[None], velocities[None], traj.dt, traj.box, **traj.units)
        protocols.append(
            RolloutProtocol(
                start, start.velocities, absent_mask, traj.smoothing_window, error, max_step
            )
        )
    return protocols

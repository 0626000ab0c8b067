"""Simulate several independent runs of a dACE model in one loop.

For a small group, most of a step is the overhead of Python calls, which the runs then share.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._spatial.environments import Environments
from .._spatial.periodic import get_periods
from .._utils.validation import FloatArray
from ..models._empirical_force import EmpiricalForce, EmpiricalSampler
from ..models._random_forces import RandomForce
from ..models._rule_integrator import RuleIntegrator
from ..models._simulation import FrameBuffer
from ..trajectory import Trajectory
from ._model import Model

#: More runs share little more overhead, and leave fewer jobs for parallel workers.
ENSEMBLE_SIZE = 10

#: Shorter runs take little time, and those with more agents have little overhead.
MIN_FRAME_COUNT = 100
MAX_AGENT_COUNT = 200

#: The frames × agents of one run. It bounds an ensemble at about 500 MB.
MAX_CELL_COUNT = 1_000_000


@dataclass(frozen=True)
class EnsembleIntegrator(RuleIntegrator):
    """Treats the agents, in order, as `group_count` independent groups of equal size."""

    group_count: int

    def advance_groups(self, positions: FloatArray, velocity_history: FloatArray) -> None:
        super().advance_groups(
            positions.reshape(self.group_count, -1, *positions.shape[2:], copy=False),
            velocity_history.reshape(self.group_count, -1, *velocity_history.shape[2:], copy=False),
        )


def build_ensemble_integrator(
    model: Model,
    compute_accelerations: Callable[[Environments], FloatArray],
    drives: Sequence[Any],
    velocities: FloatArray,
    periods: FloatArray,
    rng: np.random.Generator,
) -> EnsembleIntegrator:
    """Return an integrator for one group per drive, whose agents start with `velocities`.

    Only drives of the type `EmpiricalForce` may differ between the groups.
    """
    if isinstance(drives[0], EmpiricalForce):  # its slow variations belong to a group
        sampler = EmpiricalSampler(drives, rng)
    else:
        sampler = drives[0].start(velocities.reshape(-1, model.dims), rng)
    step = model._resolve_step(None)
    return EnsembleIntegrator(
        compute_accelerations, sampler, model.cutoff, model.arena, periods, step, len(drives)
    )


def can_simulate_ensemble(model: Any, frame_count: int, agent_count: int) -> bool:
    """Return whether `simulate_ensemble` is equivalent to ``model.simulate``, and faster."""
    return (
        type(model) is Model  # a subclass may simulate differently
        and type(model.drive) in (RandomForce, EmpiricalForce)
        and frame_count >= MIN_FRAME_COUNT
        and agent_count <= MAX_AGENT_COUNT
        and frame_count * agent_count <= MAX_CELL_COUNT
    )


def simulate_ensemble(
    model: Model, start: Trajectory, frame_count: int, rng: np.random.Generator
) -> FloatArray:
    """Return unwrapped positions (ENSEMBLE_SIZE, frames, agents, dims), ``start.dt`` apart.

    `start` is one frame in the units of `model`, which ``model.simulate`` has accepted.
    """
    velocities = np.tile(start.velocities[0], (ENSEMBLE_SIZE, 1))
    periods = get_periods(start.box, start.dims)
    integrator = build_ensemble_integrator(
        model, model._compute_accelerations, [model.drive] * ENSEMBLE_SIZE, velocities, periods, rng
    )
    shape = (frame_count, *velocities.shape)
    frames = FrameBuffer(np.empty(shape), np.empty(shape), start.dt / integrator.step)
    frames.positions[0] = np.tile(start.positions[0], (ENSEMBLE_SIZE, 1))
    frames.velocities[0] = velocities
    integrator.fill_frames(frames, model._build_velocity_history(velocities, None))
    return frames.positions.reshape(frame_count, ENSEMBLE_SIZE, -1, start.dims).swapaxes(0, 1)

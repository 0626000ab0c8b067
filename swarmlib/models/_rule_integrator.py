"""The semi-implicit Euler integrator of rules, with reflecting walls and a divergence check."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._spatial.arena import Arena
from .._spatial.environments import Environments
from .._utils.arrays import compute_norms
from .._utils.jit import inlined, kernel
from .._utils.threads import show_progress
from .._utils.validation import FloatArray
from ._empirical_force import EmpiricalSampler
from ._random_forces import ForceSampler
from ._simulation import ROUNDING_TOLERANCE, FrameBuffer, is_frame_due

#: In open space, a run has diverged once the displacement in one step is this many times both the
#: cutoff and the largest displacement at the start.
MAX_DISPLACEMENT_GROWTH = 1000


@dataclass(frozen=True)
class RuleIntegrator:
    compute_accelerations: Callable[[Environments], FloatArray]
    draw_force: ForceSampler | EmpiricalSampler | None
    cutoff: float
    arena: Arena | None
    periods: FloatArray
    step: float

    def fill_frames(self, frames: FrameBuffer, velocity_history: FloatArray) -> None:
        """Fill `frames` from index 1, updating `velocity_history` (agents, 1 + lags, dims)."""
        positions = frames.positions[0].copy()
        velocities = velocity_history[:, 0]  # a view
        speed_limit = self._compute_speed_limit(velocities)
        frame_count = len(frames.positions)
        step_count = 0
        with show_progress(frame_count - 1, "frame") as progress_bar, np.errstate(all="ignore"):
            for frame_index in range(1, frame_count):
                while not is_frame_due.py_func(frame_index, frames.steps_per_frame, step_count):
                    self.advance_groups(positions[None], velocity_history[None])
                    step_count += 1
                    _check_divergence(velocities, speed_limit, step_count)
                frames.positions[frame_index] = positions
                frames.velocities[frame_index] = velocities
                overshoot = step_count - frame_index * frames.steps_per_frame
                if overshoot > ROUNDING_TOLERANCE:
                    self._rewind_frame(frames, frame_index, overshoot)
                progress_bar.update()

    def advance_groups(self, positions: FloatArray, velocity_history: FloatArray) -> None:
        """Take one step, in place. The first axis of both arrays counts independent groups."""
        envs = Environments.of_frames(
            positions, velocity_history, self.periods, self.cutoff, self.step
        )
        positions = positions.reshape(-1, *positions.shape[2:], copy=False)
        velocity_history = velocity_history.reshape(-1, *velocity_history.shape[2:], copy=False)
        velocities = velocity_history[:, 0]
        accelerations = np.empty(positions.shape)  # a copy: a rule may return a view of envs
        accelerations[:] = self.compute_accelerations(envs)
        if isinstance(self.draw_force, EmpiricalSampler):
            accelerations += self.draw_force.draw_forces(envs, accelerations, self.step)
        elif self.draw_force:
            accelerations += self.draw_force(velocities, self.step)
        previous_positions = positions.copy() if self.arena else None
        apply_euler_step(positions, velocity_history, accelerations, self.step)
        if self.arena:
            self.arena.reflect_agents(positions, velocities, previous_positions)

    def _rewind_frame(self, frames: FrameBuffer, frame_index: int, overshoot: float) -> None:
        """Move the agents of a frame back by the fraction `overshoot` of the latest step."""
        positions = frames.positions[frame_index]
        velocities = frames.velocities[frame_index]
        previous_positions = positions.copy() if self.arena else None
        positions -= overshoot * self.step * velocities
        if self.arena:
            self.arena.reflect_agents(positions, velocities, previous_positions)

    def _compute_speed_limit(self, start_velocities: FloatArray) -> float:
        """Return the speed above which a run from `start_velocities` has diverged."""
        max_displacement = compute_max_displacement(self.periods, self.arena)
        start_speed = float(compute_norms(start_velocities).max())
        return compute_speed_limit.py_func(start_speed, self.step, self.cutoff, max_displacement)


def compute_max_displacement(periods: FloatArray, arena: Arena | None) -> float:
    """Return the step that would cross half the box or the arena, and so counts as divergence."""
    return min(float(periods.min()) / 2, 2 * arena.size if arena else math.inf)


@kernel
def apply_euler_step(
    positions: FloatArray, velocity_history: FloatArray, accelerations: FloatArray, step: float
) -> None:
    """Shift `velocity_history` by one lag, then update the velocities and then the positions."""
    for i in range(len(positions)):
        for axis in range(positions.shape[1]):
            for lag in range(velocity_history.shape[1] - 1, 0, -1):
                velocity_history[i, lag, axis] = velocity_history[i, lag - 1, axis]
            velocity_history[i, 0, axis] += step * accelerations[i, axis]
            positions[i, axis] += step * velocity_history[i, 0, axis]


@inlined
def compute_speed_limit(
    start_speed: float, step: float, cutoff: float, max_displacement: float
) -> float:
    """Return the speed of a diverged run. A box or arena allows `max_displacement` in a step."""
    start_displacement = step * start_speed
    if cutoff:
        reference_length = max(cutoff, start_displacement)
    else:  # a low initial speed is a poor estimate of the steady-state speed, so allow more
        reference_length = MAX_DISPLACEMENT_GROWTH * start_displacement
    open_space_limit = MAX_DISPLACEMENT_GROWTH * reference_length or math.inf
    return max(min(open_space_limit, max_displacement), 2 * start_displacement) / step


def _check_divergence(velocities: FloatArray, speed_limit: float, step_count: int) -> None:
    max_speed = compute_norms(velocities).max()
    if not max_speed < speed_limit:  # or is NaN
        raise FloatingPointError(
            f"The run diverged in step {step_count}: a speed reached {max_speed:.3g}, and the "
            f"limit is {speed_limit:.3g}. A learnt rule can diverge in states that differ from "
            "its training data."
        )

"""Roll out many independent copies of a group at once, each with its own gains."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._spatial.environments import Environments
from ..._utils.arrays import compute_norms, is_present
from ..._utils.threads import DONE_COUNT, STOP_FLAG, JobState
from ..._utils.validation import FloatArray
from .._ensemble import build_ensemble_integrator
from .gains import Gains
from .step import Tracks


class States(NamedTuple):
    """The agents of several groups. A smaller group is padded with NaN."""

    positions: FloatArray  # (groups, agents, dims)
    velocity_history: FloatArray  # (groups, agents, 1 + lags, dims)

    def select_groups(self, indices: np.ndarray) -> States:
        return States(self.positions[indices], self.velocity_history[indices])


def count_typical_agents(tracks: Tracks) -> int:
    """Return the mean number of detected agents in the frames that have any."""
    agent_counts = tracks.agent_counts
    return round(agent_counts[agent_counts > 0].mean())


def draw_starts(
    recordings: Sequence[Tracks], gains: Gains, group_count: int, rng: np.random.Generator
) -> States:
    """Return states from the data. The recordings take shares in proportion to their lengths."""
    model = gains.model
    agent_counts = [count_typical_agents(tracks) for tracks in recordings]
    shape = (group_count, max(agent_counts), model.dims)
    positions = np.full(shape, np.nan)
    velocities = np.full(shape, np.nan)
    end_frames = np.cumsum([len(tracks.positions) for tracks in recordings])
    midpoints = (np.arange(group_count) + 0.5) / group_count * end_frames[-1]
    for group, recording_index in enumerate(np.searchsorted(end_frames, midpoints)):
        tracks = recordings[recording_index]
        agent_count = agent_counts[recording_index]
        frame = rng.choice(np.flatnonzero(tracks.agent_counts >= agent_count))
        present_columns = np.flatnonzero(is_present(tracks.positions[frame]))
        columns = rng.choice(present_columns, agent_count, replace=False)
        start_velocities = tracks.velocities[frame, columns]
        is_valid = compute_norms(start_velocities) <= model.drive.max_speed
        positions[group, :agent_count] = tracks.positions[frame, columns]
        velocities[group, :agent_count] = np.where(is_valid[:, None], start_velocities, 0)
    return States(positions, velocities[:, :, None].repeat(1 + model.lags, axis=2))


def roll_out_groups(
    gains: Gains,
    gain_vectors: FloatArray,
    states: States,
    periods: FloatArray,
    step_count: int,
    rng: np.random.Generator,
    job_state: JobState,
) -> FloatArray:
    """Advance `states` in place, and return the positions (groups, steps, agents, dims)."""
    group_count, agent_count, dims = states.positions.shape
    weights = gains.compute_weights(gain_vectors).repeat(agent_count, axis=0).T

    def compute_accelerations(envs: Environments) -> FloatArray:
        return np.einsum("ts,tsd->sd", weights, gains.terms.compute_terms(envs, n_jobs=1))

    drives = [gains.build_drive(vector) for vector in gain_vectors]
    integrator = build_ensemble_integrator(
        gains.model, compute_accelerations, drives, states.velocity_history[:, :, 0], periods, rng
    )
    positions = np.empty((group_count, step_count, agent_count, dims))
    for step_index in range(step_count):
        if job_state[STOP_FLAG]:
            raise InterruptedError("The rollouts were stopped.")
        integrator.advance_groups(*states)
        positions[:, step_index] = states.positions
        job_state[DONE_COUNT] += group_count
    return positions

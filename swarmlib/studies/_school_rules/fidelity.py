"""The protocol by which a rule, or another real sample, is compared with held-out blocks."""

from collections.abc import Sequence

import numpy as np

from ... import dace, learn
from ..._utils.sample_distances import (
    compute_bin_edges,
    compute_bin_probabilities,
    compute_hellinger_distance,
)
from ..._utils.validation import FloatArray
from ...learn._fidelity.result import WALL_DISTANCE
from ...learn._fidelity.sampling import build_sampling, measure_observables, sample_tracks
from ...learn._fidelity.starts import select_states
from ...learn._imputation import extract_measured_steps
from ...trajectory import Trajectory
from .trials import Trial

#: The frames from one compared sample to the next.
STRIDE = 3

#: A fish that moves no more than this many pixels between two samples has no heading.
MIN_STEP = 3.0

#: A rollout lasts one block, after a burn-in of this fraction of a block.
BURN_IN_FRACTION = 0.2


def assess_rule(rule: dace.Model, trial: Trial, seed: int, n_jobs: int | None) -> learn.Fidelity:
    """Compare one rollout from each training block, in the trial's arena, with its odd blocks."""
    first_block = trial.training_blocks[0]
    block_duration = first_block.n_frames * first_block.dt
    agent_count = round(trial.detected_count)
    starts = [
        select_states([extract_measured_steps(block)], 1, agent_count)[0]
        for block in trial.training_blocks
    ]
    return learn.assess_fidelity(
        rule.placed(trial.arena),
        trial.held_out_blocks,
        reference=trial.training_blocks,
        interval=STRIDE * first_block.dt,
        min_step=MIN_STEP,
        duration=(1 + BURN_IN_FRACTION) * block_duration,
        burn_in=BURN_IN_FRACTION * block_duration,
        starts=starts,
        n_agents=agent_count,
        centre=trial.arena.centre,
        tracking_error=False,
        seed=seed,
        n_jobs=n_jobs,
    )


def get_rollout_distances(fidelity: learn.Fidelity) -> dict[str, float]:
    distances = fidelity.to_dataframe().distance.to_dict()
    return distances | {"mean": fidelity.mean_hellinger, "diverged": len(fidelity.divergences)}


def get_real_distances(fidelity: learn.Fidelity) -> dict[str, float]:
    return fidelity.to_dataframe().real_distance.to_dict() | {"mean": fidelity.real_mean_hellinger}


def pool_observables(blocks: Sequence[Trajectory], arena: dace.Circle) -> dict[str, FloatArray]:
    """Return the values of the observables that `Fidelity.mean_hellinger` averages over."""
    parts = [sample_tracks(block, STRIDE) for block in blocks]
    sampling = build_sampling(parts, blocks[0], STRIDE, arena, MIN_STEP, np.array(arena.centre))
    observables_by_block = [measure_observables(part.positions, sampling) for part in parts]
    pooled_values = {
        name: np.concatenate([observables[name].ravel() for observables in observables_by_block])
        for name in observables_by_block[0]
        if name != WALL_DISTANCE
    }
    return {name: values[np.isfinite(values)] for name, values in pooled_values.items()}


def compare_observables(
    held_out: dict[str, FloatArray], other: dict[str, FloatArray]
) -> dict[str, float]:
    """Return the Hellinger distances over the deciles of `held_out`, and their mean."""
    distances = {}
    for name, values in held_out.items():
        edges = compute_bin_edges(values)
        distance = compute_hellinger_distance(
            compute_bin_probabilities(values, edges), compute_bin_probabilities(other[name], edges)
        )
        distances[name] = float(distance)
    return distances | {"mean": float(np.mean(list(distances.values())))}

"""Run models from an observed start, and collect the summaries for a `Comparison`."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._sweep.runner import sweep
from ..._utils.validation import FloatArray, check_float, check_int
from ...dace._ensemble import ENSEMBLE_SIZE, can_simulate_ensemble
from ...trajectory import Trajectory, pack_tracks, require_trajectory
from .. import _rollouts, _summaries, _tracking_noise
from .._fidelity.baseline import Baseline, summarise_rollout
from .._fidelity.sampling import build_sampling, choose_stride, sample_tracks
from .._fidelity.statistics import Grids
from .distributions import (
    CDF_POINT_COUNT,
    MAX_QUANTITIES,
    DistributionSample,
    ObservedCdf,
    build_observed_cdfs,
    compute_cdf,
    compute_start_correlation,
    measure_quantities,
)
from .result import Comparison

#: The smallest p-value is 1 / (runs + 1), which must be below 5%.
MIN_RUNS = 20


def compare(
    observed: Trajectory,
    models: Mapping[str, Any],
    runs: int = 100,
    *,
    threshold: float | None = None,
    noise: float | None = None,
    scales: ArrayLike | None = None,
    weight: float | None = None,
    **options: Any,
) -> Comparison:
    """Run each model many times from the observed start, and compare them with the observation.

    Nine summaries rank the models (Ulmer et al., 2019): P, M_ang, M_abs, D_NN and the fraction
    moving, frame by frame, and the crockers b0 and b1 of positions (x) and of positions with
    velocities (xv). The test of fit also uses the distributions of speed, turning angle, neighbour
    distance and wall distance.

    Runs are measured as the observation was, with its box, tracking noise, rounding to pixels and
    smoothing. Velocities are backward differences, whatever the trajectories hold, and wherever
    the observation lacks agents a run loses as many. Interpolated positions count as absent. The
    start is the first frame with at least the median number of agents. Any beyond that number are
    excluded from later frames. No track needs to last: a new one stands in for one that has ended.

    Parameters
    ----------
    observed : Trajectory
        Its units are those of the other arguments and of the result.
    models : dict
        Named objects with a method ``simulate(duration=, record_every=, seed=, start=)``. `start`
        is a one-frame trajectory with the observation's box and units, which also unpacks as the
        pair (positions, velocities). It is converted to a model's `length_unit` and `time_unit`,
        if it has those attributes. Wall distances are measured in a model's `arena`.
    runs : int
        For each model. At least 20, since fewer could reject nothing at the 5% level.
    threshold : float, optional
        The speed up to which an agent counts as resting. By default, the speed that the tracking
        noise exceeds in 1% of steps.
    noise : float, optional
        The standard deviation of a tracked coordinate, which is added to the runs. By default a
        run gets as much as makes its smoothest steps as irregular as the observation's, if the
        observation's autocovariance allows that much. The runs of a rule from
        :func:`~swarmlib.dace.learn_rule` then get no noise, rounding or smoothing, since its random
        force already includes them.
    scales : array (scales,), optional
        For the crockers. By default 50, up to √2 times the radius of gyration of the group.
    weight : float, optional
        The time that converts a velocity to a length. By default the radius of gyration over the
        root mean square speed.
    **options
        `seed`, `folder` and `n_jobs`, as in :func:`~swarmlib.sweep`.

    Returns
    -------
    Comparison
        The distances between all the trajectories. Its methods rank and test the models, and its
        `fidelity` holds each model's :class:`Fidelity`.

    Raises
    ------
    FloatingPointError
        If a run diverges. The message names the model.

    Examples
    --------
    >>> models = {"calm": sw.models.Vicsek(1, box=3), "noisy": sw.models.Vicsek(4, box=3)}
    >>> observed = models["calm"].simulate(15, duration=40, seed=0)
    >>> comparison = sw.learn.compare(observed, models, runs=20, n_jobs=1)
    >>> comparison.differences().preferred["P"]
    'calm'
    """
    require_trajectory(observed)
    names = _get_model_names(models)
    run_count = check_int("runs", runs, minimum=MIN_RUNS)
    noise = None if noise is None else check_float("noise", noise, minimum=0)

    aligned_run, absent_mask = _rollouts.align_observation(observed)
    tracking_error = _tracking_noise.estimate_tracking_error(aligned_run, noise)
    if threshold is None:
        threshold = _tracking_noise.estimate_resting_threshold(aligned_run, tracking_error)
    # The summaries pool the agents of a frame, so tracks that do not overlap may share a column.
    packed_run = pack_tracks(aligned_run).trajectory
    summary_options = _summaries.build_summary_options(packed_run, threshold, weight, scales)
    protocol = _rollouts.build_protocol(aligned_run, absent_mask, tracking_error)

    named_models = dict(zip(names, models.values()))
    starts = {}
    for name, model in named_models.items():
        with _add_model_name_to_errors(name):
            starts[name] = _rollouts.prepare_start(model, protocol)
    baselines = _build_baselines(aligned_run, named_models)
    summary_size = max(baseline.summary_size for baseline in baselines)
    candidates = []
    for (name, model), baseline in zip(named_models.items(), baselines):
        arena = baseline.grids.sampling.arena
        quantities = measure_quantities(packed_run, threshold, arena)
        is_measured = noise is None and _rollouts.includes_tracking_error(model)
        candidates.append(
            _Candidate(
                model,
                starts[name],
                protocol._replace(tracking_error=None) if is_measured else protocol,
                summary_options,
                build_observed_cdfs(quantities),
                baseline.grids,
                summary_size,
            )
        )
    results = _run_candidates(dict(zip(names, candidates)), run_count, options)

    separations = {
        name: _summaries.compute_separations(name, summary, results[name])
        for name, summary in _summaries.compute_summaries(packed_run, summary_options).items()
    }
    distributions = {}
    mean_noise = {}
    fidelity = {}
    deterministic_models = []
    for index, name in enumerate(names):
        rows = slice(index * run_count, (index + 1) * run_count)
        distributions[name] = _collect_distributions(
            candidates[index].observed_cdfs,
            results["cdfs"][rows],
            results["start_correlations"][rows],
        )
        mean_noise[name] = float(results["noise"][rows].mean())
        fidelity[name] = baselines[index].build_fidelity(
            results["summary"][rows],
            results["crocker"][rows],
            aligned_run.n_frames,
            n_agents=protocol.start.n_agents,
            duration=(aligned_run.n_frames - 1) * observed.dt,
            burn_in=0.0,
            noise=mean_noise[name],
        )
        final_positions = results["final_positions"][rows]
        if (final_positions == final_positions[0]).all():
            deterministic_models.append(name)
    return Comparison(
        names,
        separations,
        distributions,
        summary_options.threshold,
        mean_noise,
        tuple(deterministic_models),
        observed.length_unit,
        observed.time_unit,
        fidelity,
    )


@dataclass(frozen=True, repr=False)  # a sweep quotes its parameters in an error
class _Candidate:
    """One model, and what is needed to simulate and summarise a run of it."""

    model: Any
    start: Trajectory
    protocol: _rollouts.RolloutProtocol
    summary_options: _summaries.SummaryOptions
    observed_cdfs: dict[str, ObservedCdf]
    grids: Grids
    summary_size: int  #: the longest of any candidate, since a sweep needs equal shapes


def _build_baselines(observed: Trajectory, models: Mapping[str, Any]) -> list[Baseline]:
    """Return a baseline for each model. They differ only in the arena."""
    stride = choose_stride([observed], models.values())
    parts = [sample_tracks(observed, stride)]
    arenas = [_rollouts.get_model_arena(model, observed) for model in models.values()]
    return [
        Baseline(parts, None, build_sampling(parts, observed, stride, arena), observed)
        for arena in arenas
    ]


def _run_candidates(
    candidates: Mapping[str, _Candidate], run_count: int, options: Mapping[str, Any]
) -> dict[str, np.ndarray]:
    """Return the stacked results of `_summarise_run`, for each run of each candidate in turn."""
    uses_ensembles = any(
        can_simulate_ensemble(candidate.model, *candidate.protocol.absent_mask.shape)
        for candidate in candidates.values()
    )
    batch_size = ENSEMBLE_SIZE if uses_ensembles else 1
    jobs = [
        {"name": name, "candidate": candidate, "run_count": batch_size}
        for name, candidate in candidates.items()
    ]
    batch_count = math.ceil(run_count / batch_size)
    results = sweep(_summarise_batch, jobs, batch_count, **options)
    # The last batch of a candidate may have surplus runs.
    rows = np.flatnonzero(np.tile(np.arange(batch_count * batch_size) < run_count, len(jobs)))
    return {key: results[key][rows // batch_size, rows % batch_size] for key in results}


def _get_model_names(models: Mapping[str, Any]) -> list[str]:
    """Validate `models`, and return its keys as strings."""
    if not isinstance(models, Mapping):
        raise TypeError(
            "models must be a dictionary such as {'social': Aphids()}, not a "
            f"{type(models).__name__}."
        )
    for name, model in models.items():
        if not hasattr(model, "simulate"):
            raise TypeError(
                f"models[{name!r}] must have a simulate method, as Aphids() does, but is a "
                f"{type(model).__name__}."
            )
    names = list(map(str, models))
    if not names or not all(names) or len(set(names)) < len(names):
        raise ValueError(f"models must have one or more unique, non-empty names, not {names}.")
    return names


def _collect_distributions(
    observed_cdfs: dict[str, ObservedCdf], run_cdfs: FloatArray, start_correlations: FloatArray
) -> dict[str, DistributionSample]:
    """Combine each observed CDF with one model's results, whose axes are (runs, quantities)."""
    distributions = {}
    for index, (quantity, observed_cdf) in enumerate(observed_cdfs.items()):
        cdfs = np.vstack([observed_cdf.probabilities, run_cdfs[:, index]])
        mean_correlation = float(start_correlations[:, index].mean())
        distributions[quantity] = DistributionSample(cdfs, mean_correlation)
    return distributions


def _summarise_batch(
    seed: np.random.Generator, name: str, candidate: _Candidate, run_count: int
) -> dict[str, np.ndarray]:
    """Simulate and summarise `run_count` runs, as a job of :func:`~swarmlib.sweep`."""
    runs = _rollouts.simulate_observations(
        candidate.model, candidate.start, candidate.protocol, seed, run_count
    )
    with _add_model_name_to_errors(name):
        results = [details | _summarise_run(run, candidate) for run, details in runs]
    return {key: np.array([result[key] for result in results]) for key in results[0]}


def _summarise_run(run: Trajectory, candidate: _Candidate) -> dict[str, Any]:
    summary_options = candidate.summary_options
    arena = candidate.grids.sampling.arena
    quantities = measure_quantities(run, summary_options.threshold, arena)
    # A sweep needs equal shapes from all models, whichever quantities each has.
    cdfs = np.zeros((MAX_QUANTITIES, CDF_POINT_COUNT))
    start_correlations = np.zeros(MAX_QUANTITIES)
    for index, (quantity, observed) in enumerate(candidate.observed_cdfs.items()):
        values = quantities[quantity]
        cdfs[index] = compute_cdf(values, observed.points, observed.bandwidth)
        start_correlations[index] = compute_start_correlation(values, observed)
    result = summarise_rollout(run, candidate.grids)
    padding = candidate.summary_size - len(result["summary"])
    result["summary"] = np.pad(result["summary"], (0, padding))
    result |= {"cdfs": cdfs, "start_correlations": start_correlations}
    return result | _summaries.compute_summaries(run, summary_options)


@contextmanager
def _add_model_name_to_errors(name: str) -> Iterator[None]:
    try:
        yield
    except FloatingPointError as error:
        raise FloatingPointError(f"Model {name!r}: {error}") from error
    except ValueError as error:
        raise ValueError(f"Model {name!r}: {error}") from error

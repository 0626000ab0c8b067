"""`learn_rule`: from tracks to a stochastic rule, in one call."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..._spatial.arena import Arena, as_arena
from ..._spatial.environments import merge_units
from ..._utils.strides import is_whole_stride
from ..._utils.threads import resolve_worker_count
from ..._utils.validation import check_float
from ...models._simulation import Seed
from ...trajectory import Trajectory, as_trajectories
from .._group_embedding import embed_in_group
from .._learning_report import LearningReport
from .._model import Model
from .._track_grids import remove_interpolated_positions, require_identities
from .calibration import calibrate_gains
from .gains import Gains
from .histograms import Histograms
from .mean_force import build_basis, choose_structure, fit_mean_force
from .noise import fit_random_force
from .samples import build_samples, measure_scales
from .step import build_tracks, choose_stride


def learn_rule(
    trajs: Trajectory | Iterable[Trajectory],
    arena: Arena | None = None,
    seed: Seed = 0,
    *,
    step: float | None = None,
    effort: float = 1.0,
    n_jobs: int | None = None,
) -> Model:
    """Learn a rule whose simulations move like the tracked agents, with no settings to choose.

    It chooses the step, the basis and the noise model from `trajs` alone, and fits them to single
    steps. Then it calibrates a few gains, so that long rollouts have the distributions of the
    data. :doc:`learning` gives the method and its limits.

    Parameters
    ----------
    trajs : Trajectory, or a list of them
        In 2D or 3D, with one arena or periodic box. They may have gaps and short tracks, and
        differ in the number of agents. A list is converted to its first known units.
    arena : Arena, optional
        The walls, in the units of the tracks. :func:`arena_around` estimates them. By default
        there is no wall, and a simulated group can travel without limit.
    seed : int or numpy.random.Generator
        Draws the rollouts of the calibration. The result does not depend on `n_jobs`.
    step : float, optional
        The rule's time step, a multiple of every frame interval. By default it is the shortest
        that tracking noise does not dominate.
    effort : float
        Multiplies the length of the calibration. At 1 its rollouts are 250 times as long as the
        data, or as long as two or three CPU minutes allow. 0 skips it.
    n_jobs : int, optional
        The number of threads for the rollouts. By default one per core.

    Returns
    -------
    Model
        Its `report` says what was chosen, and its `drive` is an :class:`EmpiricalForce`. It
        describes the agents as the tracker detects them, so simulate it with their mean detected
        number. Its pair curves are the response to one more neighbour in a typical group.

    Examples
    --------
    >>> arena = sw.dace.Circle((0, 0), 4)
    >>> truth = sw.models.ManyBody().placed(arena, sw.dace.RandomForce(2))
    >>> recording = truth.simulate(8, duration=10, seed=0)
    >>> rule = sw.dace.learn_rule(recording, arena, effort=0.05)
    >>> rule.simulate(duration=5, start=recording, seed=1).positions.shape
    (101, 8, 2)
    """
    effort = check_float("effort", effort, minimum=0)
    resolve_worker_count(n_jobs)
    rng = np.random.default_rng(seed)
    runs = _prepare_runs(trajs, arena)
    dt = max(run.dt for run in runs)
    _check_step(runs, dt if step is None else step)
    if step is None:
        step = choose_stride(runs, dt) * dt
    recordings = [build_tracks(run, step) for run in runs]
    recordings = [tracks for tracks in recordings if tracks.positions.size]
    if not any(np.any(np.nan_to_num(tracks.velocities)) for tracks in recordings):
        raise ValueError(f"No agent in trajs moves between two frames that are {step:g} apart.")
    for tracks in recordings if arena else ():
        arena.check_points_inside(tracks.positions)  # type: ignore[union-attr]

    scales = measure_scales(recordings, arena, step)
    samples = build_samples(recordings, step, scales)
    structure, validation_r2 = choose_structure(samples, scales, arena)
    samples = samples[samples.lag_counts >= structure.lags]
    basis = build_basis(structure, scales, arena, runs[0].dims)
    fitted_model = fit_mean_force(basis, samples)
    drive, is_gaussian = fit_random_force(fitted_model, samples, scales, structure.cutoff)
    model = replace(fitted_model, drive=drive, **merge_units(runs))

    calibration = None
    if effort:
        histograms = Histograms(recordings, arena, step * scales.median_speed)
        gains = Gains(model, samples.envs)
        calibration = calibrate_gains(gains, recordings, histograms, effort, rng, n_jobs)
        model = calibration.model
    report = LearningReport(
        step=float(step),
        stride=round(step / dt),
        sample_count=len(samples),
        spacing=scales.spacing,
        cutoff=structure.cutoff,
        degree=structure.degree,
        normaliser=structure.normaliser,
        long_range=basis.cutoff if basis.cutoff > structure.cutoff else None,
        wall_degree=structure.wall_degree if arena else None,
        lags=structure.lags,
        speed_class_count=len(drive.speeds),
        is_gaussian=is_gaussian,
        validation_r2=float(validation_r2),
        fitted_r2=float(1 - fitted_model.error(samples.envs, samples.accs) ** 2),
        calibrated_r2=float(1 - model.error(samples.envs, samples.accs) ** 2),
        gain_count=calibration.gain_count if calibration else 0,
        initial_distance=calibration.initial_distance if calibration else None,
        final_distance=calibration.final_distance if calibration else None,
    )
    return embed_in_group(replace(model, report=report), samples.envs)


def _prepare_runs(
    trajs: Trajectory | Iterable[Trajectory], arena: Arena | None
) -> list[Trajectory]:
    runs = as_trajectories(trajs, allow_single=True)
    spaces = {(run.dims, None if run.box is None else tuple(run.box.tolist())) for run in runs}
    if len(spaces) > 1:
        raise ValueError(f"trajs must share one (dims, box), not {spaces}. Learn a rule for each.")
    as_arena(arena, runs[0].dims)
    for run in runs:
        require_identities(run)
    return [remove_interpolated_positions(run) for run in runs]


def _check_step(runs: list[Trajectory], step: float) -> None:
    check_float("step", step, exclusive_minimum=0)
    if not all(is_whole_stride(run.dt, step) for run in runs):
        intervals = sorted({run.dt for run in runs})
        raise ValueError(
            f"step must be a whole multiple of every frame interval {intervals}, and {step:g} is "
            "not. Pass such a step, or resample the recordings to one frame rate."
        )

"""Derive the scales that a basis was not given from the data, so that no unit is assumed."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..._spatial.cutoff import FrameBlock, compute_default_cutoff, scale_spacing
from ..._spatial.environments import Environments, merge_units
from ..._spatial.periodic import get_periods
from ..._utils.arrays import is_present
from ..._utils.validation import FloatArray
from ...trajectory import Trajectory, as_trajectories, iterate_frame_blocks
from .._track_grids import compute_causal_velocities, iterate_packed_windows, require_identities
from .basis import BaseBasis, Basis, Composite, require_basis
from .options import DEFAULT_SCALES

#: `vscale` and `ascale` are this quantile of the nonzero speeds and accelerations.
SCALE_QUANTILE = 0.95

ScaleSource = Environments | Trajectory | Iterable[Environments] | Iterable[Trajectory]


def resolve_scales[BasisType: BaseBasis](basis: BasisType, data: ScaleSource) -> BasisType:
    """Derive from `data` each scale that `basis` was not given.

    Every fit calls this. Call it yourself to share one set of scales among separate fits.

    `cutoff` is that of the environments, if they were given a finite one. Otherwise it is that
    of the rule that simulated the data, or else 5 times the median nearest-neighbour distance
    (3 times in 3D). `rscale` is half of `cutoff`. `vscale` and `ascale` are the 95% quantiles of
    the nonzero speeds and accelerations.

    Parameters
    ----------
    basis : Basis or Composite
    data : Trajectory or Environments, or a list of either

    Returns
    -------
    Basis or Composite
        The same functions, with scales in the units of `data`. It is `basis` itself if that was
        given all its scales.

    Examples
    --------
    Two agents, 2 apart, that move at a speed of 3:

    >>> traj = sw.Trajectory([[(0, 0), (0, 2)], [(3, 0), (3, 2)], [(6, 0), (6, 2)]], dt=1)
    >>> basis = sw.dace.resolve_scales(sw.dace.Basis((4, 4)), traj)
    >>> basis.cutoff, basis.rscale, basis.vscale
    (10.0, 5.0, 3.0)
    """
    require_basis("basis", basis)
    if not basis.default_scales:
        return basis
    datasets: list[Any] = [data] if isinstance(data, Environments | Trajectory) else list(data)
    if datasets and all(isinstance(dataset, Environments) for dataset in datasets):
        merge_units(datasets)
        scales = _measure_environments(basis, datasets)
    else:
        scales = _measure_trajectories(basis, as_trajectories(datasets))
    return _set_member_scales(basis, scales)


def inherit_scales[BasisType: BaseBasis](basis: BasisType, source: BaseBasis) -> BasisType:
    """Return `basis`, with its default scales copied from the corresponding member of `source`."""
    require_basis("basis", basis)
    if not basis.default_scales:
        return basis
    members = []
    for index, member in enumerate(basis.members):
        source_member = source.members[index if index < len(source.members) else 0]
        members.append(_set_scales(member, vars(source_member)))
    return replace_members(basis, members)


def freeze_scales[BasisType: BaseBasis](basis: BasisType) -> BasisType:
    """Return `basis`, with its default scales fixed at dACE.jl's values."""
    return _set_member_scales(basis, DEFAULT_SCALES) if basis.default_scales else basis


def replace_members[BasisType: BaseBasis](basis: BasisType, members: list[Any]) -> BasisType:
    return Composite(tuple(members)) if isinstance(basis, Composite) else members[0]  # type: ignore[return-value]


def _set_member_scales[BasisType: BaseBasis](
    basis: BasisType, scales: Mapping[str, float]
) -> BasisType:
    return replace_members(basis, [_set_scales(member, scales) for member in basis.members])


def _set_scales(member: Basis, scales: Mapping[str, float]) -> Basis:
    changes: dict[str, Any] = {name: scales[name] for name in member.default_scales}
    return replace(member, **changes) if changes else member


def _measure_environments(basis: BaseBasis, datasets: list[Environments]) -> dict[str, float]:
    velocities = [envs.velocities for envs in datasets]
    accelerations = [
        np.diff(envs.table.velocities[envs.table.focal_rows, :2], axis=1)[:, 0] / envs.dt
        for envs in datasets
        if envs.lags and envs.dt
    ]
    cutoff = _find_cutoff(datasets) if "cutoff" in basis.default_scales else None
    return _compute_scales(cutoff, velocities, accelerations)


def _find_cutoff(datasets: list[Environments]) -> float:
    explicit_cutoff = min((envs.cutoff for envs in datasets if not envs.search), default=np.inf)
    if explicit_cutoff < np.inf:
        return explicit_cutoff
    if all(envs.search for envs in datasets):
        blocks = [block for envs in datasets for block in envs.search.blocks]  # type: ignore[union-attr]
        return compute_default_cutoff(blocks)
    nearest_distances = [envs.compute_distance_extremes(np.inf)[0] for envs in datasets]
    return scale_spacing(np.concatenate(nearest_distances), datasets[0].dims)


def _measure_trajectories(basis: BaseBasis, runs: list[Trajectory]) -> dict[str, float]:
    velocities = []
    accelerations = []
    for run in runs:
        if run.velocities_are_estimated:
            require_identities(run)
        # An acceleration needs the positions of the two preceding frames.
        for window in iterate_packed_windows(run, np.arange(run.n_frames), max_gap=0, margin=2):
            window_velocities = compute_causal_velocities(window.trajectory)
            velocities.append(_select_vectors(window_velocities, window.frames))
            if basis.lags:
                differences = np.diff(window_velocities, axis=0, prepend=np.nan)
                accelerations.append(_select_vectors(differences, window.frames) / run.dt)
    cutoff = None
    if "cutoff" in basis.default_scales:
        blocks = [
            FrameBlock(block.positions, get_periods(run.box, run.dims), run.rule_cutoff)
            for run in runs
            for block in iterate_frame_blocks(run)
        ]
        cutoff = compute_default_cutoff(blocks)
    return _compute_scales(cutoff, velocities, accelerations)


def _select_vectors(grid: FloatArray, frames: np.ndarray) -> FloatArray:
    """Return the vectors (samples, dims) without NaN in `frames` of `grid`."""
    vectors = grid[frames].reshape(-1, grid.shape[2])
    return vectors.compress(is_present(vectors), axis=0)


def _compute_scales(
    cutoff: float | None, velocities: list[FloatArray], accelerations: list[FloatArray]
) -> dict[str, float]:
    """A scale that the data do not define has no effect on the fit, so it keeps its default."""
    return {
        "cutoff": cutoff or DEFAULT_SCALES["cutoff"],
        "vscale": _compute_norm_quantile(velocities) or DEFAULT_SCALES["vscale"],
        "ascale": _compute_norm_quantile(accelerations) or DEFAULT_SCALES["ascale"],
    }


def _compute_norm_quantile(vector_arrays: list[FloatArray]) -> float | None:
    norm_arrays = [np.linalg.norm(vectors, axis=-1).ravel() for vectors in vector_arrays]
    norms = np.concatenate([[], *norm_arrays])
    norms = norms[norms > 0]  # also drops the NaN of absent agents
    return float(np.quantile(norms, SCALE_QUANTILE)) if len(norms) else None

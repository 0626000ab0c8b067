"""The statistics of a `Fidelity`: distributions, time correlations and mean crockers.

A *summary* is a dictionary of counts and sums on grids that the held-out data fix. So it has the
same shapes for any recording or rollout, and summaries are pooled by addition.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ... import topology
from ..._spatial.sightings import IndexArray
from ..._utils.arrays import is_present
from ..._utils.sample_distances import (
    RELATIVE_EDGE_OFFSET,
    compute_bin_edges,
    compute_hellinger_distance,
    count_binned_values,
)
from ..._utils.validation import FloatArray
from .._summaries import build_default_scales
from .result import Statistic
from .sampling import Samples, Sampling, compute_steps, measure_observables
from .time_correlations import compute_correlations, sum_lagged_pairs

type Summary = dict[str, np.ndarray]

#: CDFs are compared on both sides of these quantiles, so the supremum is missed by 0.002 at most.
QUANTILE_LEVELS = np.linspace(0, 1, 501)

#: A histogram extends beyond these held-out quantiles by a fraction of their range.
HISTOGRAM_LEVELS = (0.002, 0.99)
HISTOGRAM_MARGIN = 0.4
HISTOGRAM_BIN_COUNT = 24
MAX_VALUES = {"turning angle": math.pi, "polarisation": 1.0}

CORRELATED_QUANTITIES = ("velocity", "speed", "polarisation", "spread")

#: Lags are spaced logarithmically, up to a number of samples and a fraction of a block.
LAG_COUNT = 20
MAX_LAG = 100
MAX_RELATIVE_LAG = 0.5

#: Without a reference, the held-out data are cut into about this many alternate blocks.
BLOCK_COUNT = 8
MIN_BLOCK_SAMPLES = 4

#: A rollout's crocker has about this many points, within these numbers of frames.
CROCKER_POINT_COUNT = 10_000
CROCKER_FRAME_RANGE = (20, 250)


class Bins(NamedTuple):
    """Three sets of inner bin edges for one observable."""

    deciles: FloatArray  #: for Hellinger's distance
    quantiles: FloatArray  #: for the Kolmogorov–Smirnov distance
    histogram: FloatArray  #: evenly spaced, for the figure


@dataclass(frozen=True, repr=False)
class Grids:
    """Everything that a summary depends on, apart from its samples."""

    sampling: Sampling
    bins: dict[str, Bins]  #: for each observable that has held-out values
    lags: IndexArray  #: in samples
    scales: FloatArray
    crocker_frame_count: int


def build_grids(held_out: Sequence[Samples], sampling: Sampling) -> Grids:
    observables = [measure_observables(part.positions, sampling) for part in held_out]
    bins = {}
    for name in observables[0]:
        values = np.concatenate([part[name][~np.isnan(part[name])] for part in observables])
        if len(values):
            bins[name] = _build_bins(name, values)
    max_lag = np.clip(MAX_RELATIVE_LAG * _count_block_samples(held_out), 1, MAX_LAG)
    lags = np.unique(np.geomspace(1, max_lag, LAG_COUNT).round().astype(np.intp))
    scales = build_default_scales([part.positions for part in held_out], sampling.box)
    frame_count = np.clip(CROCKER_POINT_COUNT // max(sampling.agent_count, 1), *CROCKER_FRAME_RANGE)
    return Grids(sampling, bins, lags, scales, int(frame_count))


def _build_bins(name: str, values: FloatArray) -> Bins:
    values = np.sort(values)
    quantiles = values[np.rint(QUANTILE_LEVELS * (len(values) - 1)).astype(int)]
    offset = RELATIVE_EDGE_OFFSET * abs(quantiles).max()
    low, high = np.quantile(values, HISTOGRAM_LEVELS)
    is_constant = high - low <= offset
    margin = HISTOGRAM_MARGIN * ((abs(high) or 1) if is_constant else high - low)
    # A wall distance is negative outside the arena. No other observable can be.
    low = min(low, 0) if name == "wall distance" else max(low - margin, 0)
    high = min(high + margin, MAX_VALUES.get(name, math.inf))
    return Bins(
        compute_bin_edges(values),
        np.sort(np.r_[quantiles - offset, quantiles + offset]),
        np.linspace(low - offset, high + offset, HISTOGRAM_BIN_COUNT + 1),
    )


def _count_block_samples(parts: Sequence[Samples]) -> int:
    lengths = [len(part.positions) for part in parts]
    return max(min(math.ceil(sum(lengths) / BLOCK_COUNT), max(lengths)), MIN_BLOCK_SAMPLES)


def split_interleaved(parts: Sequence[Samples]) -> tuple[list[Samples], list[Samples]]:
    """Return two halves of `parts` that consist of alternate blocks."""
    length = _count_block_samples(parts)
    blocks = [
        part.select_range(start, start + length)
        for part in parts
        for start in range(0, len(part.positions), length)
    ]
    return blocks[::2], blocks[1::2] or [blocks[0].select_range(0, 0)]


def compute_betti_numbers(positions: FloatArray, grids: Grids) -> np.ndarray:
    """Return b0 and b1 of every frame of `positions`, (2, frames, scales)."""
    if np.isnan(positions).all():
        return np.zeros((2, len(positions), len(grids.scales)), np.uint8)
    betti = topology.crocker(positions, grids.scales, grids.sampling.box, n_jobs=1).betti
    return betti.astype(np.min_scalar_type(betti.max()))


def summarise_samples(
    part: Samples, grids: Grids, crocker_stride: int
) -> tuple[Summary, np.ndarray]:
    """Return the summary of `part`, and the Betti numbers of one sample in `crocker_stride`."""
    observables = measure_observables(part.positions, grids.sampling)
    summary = {}
    for name, bins in grids.bins.items():
        for field, edges in bins._asdict().items():
            summary[f"{name} {field}"] = count_binned_values(observables[name], edges)

    steps = compute_steps(part.positions, grids.sampling.box)
    summary["velocity correlation"] = sum_lagged_pairs(steps, part.agent_indices[1:], grids.lags)
    speeds = observables["speed"][..., None]
    summary["speed correlation"] = sum_lagged_pairs(speeds, part.agent_indices, grids.lags)
    group_indices = np.zeros((len(part.positions), 1), np.intp)
    for name in ("polarisation", "spread"):
        series = observables[name][:, None, None]
        summary[f"{name} correlation"] = sum_lagged_pairs(series, group_indices, grids.lags)

    clouds = part.positions[::crocker_stride]
    summary["crocker points"] = np.array(is_present(clouds).sum())
    betti = compute_betti_numbers(clouds, grids)
    summary["crocker sums"] = betti.sum(axis=1, dtype=float)
    return summary, betti


def pack_summary(summary: Summary) -> FloatArray:
    """Return a summary as one vector, which a sweep can stack and `unpack_summary` inverts."""
    return np.concatenate([array.ravel() for array in summary.values()], dtype=float)


def unpack_summary(vector: FloatArray, template: Summary) -> Summary:
    """Return `vector` with the keys and shapes of `template`. Any further values are ignored."""
    stops = np.cumsum([array.size for array in template.values()])
    return {
        key: values.reshape(array.shape)
        for (key, array), values in zip(template.items(), np.split(vector, stops))
    }


def build_statistics(
    grids: Grids,
    held_out: Summary,
    rollouts: Summary,
    real_pair: Sequence[Summary],
    completed_fraction: float,
) -> dict[str, Statistic]:
    """Compare `rollouts` with `held_out`, and the two summaries of `real_pair` with each other.

    `completed_fraction` of the rollouts did not diverge. The others count as values that lie in no
    bin of a distribution.
    """
    summaries = [held_out, rollouts, *real_pair]

    def stack_arrays(key: str) -> FloatArray:
        return np.array([summary[key] for summary in summaries], float)

    statistics = {}
    weights = np.array([1, completed_fraction, 1, 1])[:, None]
    for name, bins in grids.bins.items():
        probabilities = {}
        for field in bins._fields:
            counts = stack_arrays(f"{name} {field}")
            probabilities[field] = weights * counts / counts.sum(axis=1, keepdims=True).clip(1)
        statistics[name] = _compare_distributions(probabilities, bins.histogram)

    lag_times = grids.lags.astype(float) * grids.sampling.interval
    for name in CORRELATED_QUANTITIES:
        key = f"{name} correlation"
        is_centred = name != "velocity"
        curves = np.array(
            [compute_correlations(sums, is_centred=is_centred) for sums in stack_arrays(key)]
        )
        if not np.isnan(curves[0]).all():
            distances = [_compute_rms_difference(*pair) for pair in (curves[:2], curves[2:])]
            statistics[key] = Statistic("correlation", lag_times, curves, np.array(distances))

    point_counts = stack_arrays("crocker points")[:, None, None]
    betti_curves = stack_arrays("crocker sums") / np.where(point_counts, point_counts, np.nan)
    for degree in range(2):
        curves = betti_curves[:, degree]
        distances = [_compute_relative_area(*pair) for pair in (curves[:2], curves[2:])]
        statistic = Statistic("crocker", grids.scales, curves, np.array(distances))
        statistics[f"b{degree} crocker"] = statistic
    return statistics


def _compare_distributions(probabilities: Mapping[str, FloatArray], edges: FloatArray) -> Statistic:
    """Each array of `probabilities` has the rows of `Statistic.curves`."""
    deciles = probabilities["deciles"]
    cdfs = probabilities["quantiles"].cumsum(axis=1)
    hellinger_distances = compute_hellinger_distance(deciles[::2], deciles[1::2])
    ks_distances = abs(cdfs[::2] - cdfs[1::2]).max(axis=1)
    if not deciles[2:].any(axis=1).all():  # a real sample has no values
        hellinger_distances[1] = np.nan
        ks_distances[1] = np.nan
    densities = probabilities["histogram"][:, 1:-1] / np.diff(edges)
    return Statistic("distribution", edges, densities, hellinger_distances, ks_distances)


def _compute_rms_difference(first: FloatArray, second: FloatArray) -> float:
    differences = (first - second)[~np.isnan(first - second)]
    return math.sqrt(np.mean(differences**2)) if len(differences) else math.nan


def _compute_relative_area(first: FloatArray, second: FloatArray) -> float:
    """Return the area between two non-negative curves over the sum of their areas, in [0, 1]."""
    total_area = np.sum(first + second)
    return float(abs(first - second).sum() / total_area) if total_area else 0.0

"""Distributions of per-agent quantities, pooled over frames, and their equivalence test."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from ..._spatial.arena import Arena
from ..._spatial.periodic import get_periods
from ..._spatial.school_observables import compute_school_observables
from ..._utils.validation import FloatArray
from ...trajectory import Trajectory

#: Quantities are sampled at no more than this many frames, evenly spaced.
MAX_FRAMES = 250

#: Speed, turning angle, neighbour distance and wall distance.
MAX_QUANTITIES = 4

#: CDFs are compared on both sides of the observed quantiles at these levels, 2% apart.
QUANTILE_LEVELS = np.linspace(0.01, 0.99, 50)
CDF_POINT_COUNT = 2 * len(QUANTILE_LEVELS)

#: Each value is spread over ± this fraction of the observed mean, so that a constant speed is
#: not distinguished from the same speed with a rounding error.
RELATIVE_BANDWIDTH = 0.01

#: Above this correlation with the initial state, a distribution hardly depends on the model.
MAX_START_CORRELATION = 0.5

#: In radians. Straight tracks turn only by rounding errors, so angles need an absolute scale.
MIN_ANGLE_SCALE = 1e-3

#: Keeps the bandwidth positive for a quantity that is always 0.
MIN_SCALE = 1e-300

#: About 1% of the variance of uniform ranks. It gives a constant quantity a correlation of 0.
RANK_VARIANCE_FLOOR = 1e-3


class ObservedCdf(NamedTuple):
    """The cumulative distribution function (CDF) of an observed quantity."""

    points: FloatArray
    bandwidth: float
    probabilities: FloatArray


class DistributionSample(NamedTuple):
    """The CDFs of one quantity in the observation and in the runs of one model."""

    cdfs: FloatArray  #: (1 + runs, points), with the observation first
    start_correlation: float  #: mean over the runs of `compute_start_correlation`

    def compute_discrepancy(self) -> float:
        """Return the Kolmogorov–Smirnov distance of the observation from the pooled runs."""
        return float(abs(self.cdfs[0] - self.cdfs[1:].mean(axis=0)).max())

    def compute_upper_bound(self, level: float) -> float:
        """Return an upper confidence bound on the distance between the underlying distributions.

        The spread of the runs gives the standard error of one recording, autocorrelation included.
        Equivalence must hold at every point, so the points need no correction for multiplicity
        (an intersection–union test).
        """
        if self.start_correlation > MAX_START_CORRELATION:
            return 1.0
        run_cdfs = self.cdfs[1:]
        run_count = len(run_cdfs)
        standard_errors = run_cdfs.std(axis=0, ddof=1) * math.sqrt(1 + 1 / run_count)
        differences = abs(self.cdfs[0] - run_cdfs.mean(axis=0))
        bound = np.max(differences + stats.t.ppf(level, run_count - 1) * standard_errors)
        # The part of a run that is inherited from the observed start matches under any model.
        return min(float(bound) / (1 - max(self.start_correlation, 0)), 1.0)


def measure_quantities(
    run: Trajectory, threshold: float, arena: Arena | None
) -> dict[str, FloatArray]:
    """Return each quantity as an array (sampled frames, agents), with NaN where undefined.

    A turning angle is defined between two steps that are both faster than `threshold`.
    """
    frame_indices = np.arange(0, run.n_frames, math.ceil(run.n_frames / MAX_FRAMES))
    # Velocities are backward differences, so they also give the position before a track's first.
    positions = run.positions[frame_indices]
    previous_positions = positions - run.dt * run.velocities[frame_indices]
    earliest_positions = previous_positions - run.dt * run.velocities[frame_indices - 1]
    earliest_positions[0] = np.nan
    triples = np.stack([earliest_positions, previous_positions, positions], axis=1)
    school = compute_school_observables(
        triples.reshape(-1, *positions.shape[1:]),
        get_periods(run.box, run.dims),
        min_step=threshold * run.dt,
    )
    last_of_triple = slice(2, None, 3)
    quantities = {
        "speed": school.step_length[last_of_triple] / run.dt,
        "turning angle": school.turning_angle[last_of_triple],
        "neighbour distance": school.nearest_distance[last_of_triple],
    }
    if arena is not None:
        quantities["wall distance"] = arena.distance(positions)
    return quantities


def build_observed_cdfs(quantities: dict[str, FloatArray]) -> dict[str, ObservedCdf]:
    """Return the CDF of each quantity that has values, on both sides of some of its quantiles."""
    cdfs = {}
    for name, values in quantities.items():
        values = values[~np.isnan(values)]
        if not len(values):
            continue
        scale = max(abs(values).mean(), MIN_ANGLE_SCALE if name == "turning angle" else MIN_SCALE)
        bandwidth = RELATIVE_BANDWIDTH * scale
        quantiles = np.quantile(values, QUANTILE_LEVELS)
        points = np.sort(np.r_[quantiles - bandwidth, quantiles + bandwidth])
        cdfs[name] = ObservedCdf(points, bandwidth, compute_cdf(values, points, bandwidth))
    return cdfs


def compute_cdf(values: FloatArray, points: FloatArray, bandwidth: float) -> FloatArray:
    """Return the CDF at `points`, with each value spread uniformly over ± `bandwidth`."""
    values = np.sort(values[~np.isnan(values)])
    partial_sums = np.r_[0, values.cumsum()]
    limits = np.array([points - bandwidth, points + bandwidth])
    counts = np.searchsorted(values, limits)
    # The integral of the number of values below x, from -inf to each limit.
    lower_integrals, upper_integrals = counts * limits - partial_sums[counts]
    return (upper_integrals - lower_integrals) / (2 * bandwidth * max(len(values), 1))


def compute_start_correlation(values: FloatArray, observed: ObservedCdf) -> float:
    """Return the correlation of each agent's first value with its later ones, over all frames.

    It is 1 minus the normalised variogram of the values' ranks in the `observed` distribution.
    A quantity that is constant, as the speed in the Vicsek model is, gives 0.
    """
    valid_mask = ~np.isnan(values)
    if not valid_mask.any():
        return 0.0
    ranks = np.interp(values, observed.points, observed.probabilities)
    first_ranks = ranks[valid_mask.argmax(axis=0), np.arange(ranks.shape[1])]
    semivariance = np.mean((ranks - first_ranks)[valid_mask] ** 2) / 2
    variance = ranks[valid_mask].var()
    return float(1 - (semivariance + RANK_VARIANCE_FLOOR) / (variance + RANK_VARIANCE_FLOOR))

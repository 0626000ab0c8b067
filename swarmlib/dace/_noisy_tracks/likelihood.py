"""Estimate the noise in tracks by maximum likelihood, from the residuals of a rule."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from scipy import optimize

from ..._utils.arrays import compute_norms
from ..._utils.validation import FloatArray
from ...models._random_forces import RandomForce
from .gaps import BRIDGED, TRANSITION
from .kalman import KalmanFilter
from .noise import Noise
from .samples import concatenate_tables
from .segments import Segment

#: Each parameter's (initial value, lower bound, upper bound). All are dimensionless: a variance is
#: log(1 + its ratio to that of the force), and "lateral_variance" is the log of that ratio.
PARAMETER_RANGES = {
    "tracking_variance": (1.0, 0, 14),
    "persistence": (0.5, 0, 0.99),
    "bridging_variance": (0.5, 0, 14),
    "omission_variance": (0.5, 0, 28),
    "lateral_variance": (0.0, -14, 14),
    "lateral_persistence": (0.5, 0, 0.99),
}

#: The tracking noise is identified if the log likelihood ratio against none is this many of its
#: own standard errors. For Gaussian innovations, its variance is then 3.3 standard errors from 0.
MIN_LIKELIHOOD_Z = 1.65

#: Tracks count as exact if a rule predicts each position to this fraction of a step.
EXACT_TOLERANCE = 1e-4

#: The optimiser's stopping criteria, which trade the precision of the noise estimate for time.
RELATIVE_COST_TOLERANCE = 1e-5
MAX_EVALUATIONS = 30

Parameters = dict[str, float]


def estimate_noise(
    segments: Sequence[Segment],
    residuals: Sequence[FloatArray],
    *,
    allow_anisotropy: bool,
    initial_noise: Noise | None = None,
) -> Noise:
    """Return the noise that maximises the likelihood of the `residuals` of the accelerations.

    With `allow_anisotropy`, a force in 2D has separate parameters along and across the heading, if
    the Bayesian information criterion (BIC) prefers that.
    """
    likelihood = _ProfileLikelihood(segments, residuals)
    initial_parameters = likelihood.initialise_parameters(initial_noise)
    parameters, cost = likelihood.optimise_parameters(initial_parameters)
    if allow_anisotropy and residuals[0].shape[1] == 2:
        lateral_parameters = {
            "lateral_variance": 0.0,
            "lateral_persistence": parameters["persistence"],
        }
        starting_point = parameters | lateral_parameters
        if initial_noise and initial_noise.force.turns:  # a warm start
            starting_point = likelihood.encode_noise(initial_noise) | initial_parameters
        anisotropic_parameters, anisotropic_cost = likelihood.optimise_parameters(starting_point)
        sample_count = likelihood.innovation_count
        bic_factor = sample_count ** (-len(lateral_parameters) / sample_count)
        if anisotropic_cost < cost * bic_factor:
            parameters = anisotropic_parameters
    return likelihood.fit_scale(parameters)


def compute_log_likelihood_ratio(
    segments: Sequence[Segment], residuals: Sequence[FloatArray], noise: Noise, null_noise: Noise
) -> float:
    """Return the log likelihood of `residuals` under `noise`, less that under `null_noise`."""
    likelihood = _ProfileLikelihood(segments, residuals)
    return float(likelihood.compute_log_ratios(noise, null_noise).sum())


def report_tracking_noise(
    segments: Sequence[Segment], residuals: Sequence[FloatArray], noise: Noise
) -> float:
    """Return ``noise.tracking_std`` if the likelihood identifies it, 0 for exact tracks, or NaN."""
    likelihood = _ProfileLikelihood(segments, residuals)
    step_lengths = np.concatenate(
        [compute_norms(np.diff(segment.positions, axis=0)) for segment in segments], axis=None
    )
    _, weights = likelihood.compute_innovations(noise)
    prediction_error = likelihood.dt**2 / np.median(weights)
    if prediction_error < EXACT_TOLERANCE * np.nanmean(step_lengths):
        return 0.0

    null_parameters = likelihood.encode_noise(noise)
    del null_parameters["tracking_variance"]
    null_parameters, _ = likelihood.optimise_parameters(null_parameters)
    null_noise = likelihood.fit_scale(null_parameters)
    alternative_noise = likelihood.fit_scale(likelihood.encode_noise(noise))
    log_ratios = likelihood.compute_log_ratios(alternative_noise, null_noise)
    # The standard error is empirical, because real innovations have heavy tails. It is at least
    # that of Gaussian innovations at the threshold, so that convergence error is not significant.
    standard_error = max(log_ratios.std() * math.sqrt(len(log_ratios)), 2 * MIN_LIKELIHOOD_Z)
    return noise.tracking_std if log_ratios.sum() > MIN_LIKELIHOOD_Z * standard_error else math.nan


class _ProfileLikelihood:
    """The likelihood of `residuals`, with the overall scale of the noise profiled out.

    `residuals` has an array (samples, dims) for each of `segments`.
    """

    def __init__(self, segments: Sequence[Segment], residuals: Sequence[FloatArray]) -> None:
        self.groups = []  # the segments of each time step are filtered in one call
        for dt in dict.fromkeys(segment.dt for segment in segments):
            group_mask = [segment.dt == dt for segment in segments]
            tables = [segment.samples for segment in compress(segments, group_mask)]
            series = np.concatenate(list(compress(residuals, group_mask)))[:, None]
            self.groups.append((concatenate_tables(tables), dt, series))
        self.dt = segments[0].dt
        gap_totals = np.sum(
            [segment.gap_weights[segment.valid_mask].sum(axis=0) for segment in segments], axis=0
        )
        self.parameter_names = ["tracking_variance", "persistence"]
        if gap_totals[BRIDGED]:
            self.parameter_names.append("bridging_variance")
        if gap_totals[TRANSITION]:
            self.parameter_names.append("omission_variance")
        default_noise = self.decode_noise(self.initialise_parameters(None))
        innovations, weights = self.compute_innovations(default_noise)
        if not innovations.any():
            raise ValueError(
                "trajs has no acceleration other than 0. At least one agent must be present in "
                "three consecutive frames, with a velocity that is not constant."
            )
        self.innovation_count = innovations.size
        self.residual_norm = np.linalg.norm(innovations / weights)

    def initialise_parameters(self, initial_noise: Noise | None) -> Parameters:
        """Return isotropic parameters, from `initial_noise` where it has a nonzero value."""
        parameters = self.encode_noise(initial_noise) if initial_noise else {}
        return {
            name: parameters.get(name) or PARAMETER_RANGES[name][0] for name in self.parameter_names
        }

    def encode_noise(self, noise: Noise) -> Parameters:
        """Return the dimensionless parameters of `noise`. See `PARAMETER_RANGES`."""
        force_stds, persistences = noise.force.at(self.dt, 2)
        variances = {
            "tracking_variance": (noise.tracking_std / self.dt**2) ** 2,
            "bridging_variance": noise.bridging_variance,
            "omission_variance": noise.omission_variance,
        }
        all_parameters = {
            name: math.log1p(variance / force_stds[0] ** 2) for name, variance in variances.items()
        }
        all_parameters["persistence"] = persistences[0]
        parameters = {name: all_parameters[name] for name in self.parameter_names}
        if noise.force.turns:
            parameters["lateral_variance"] = 2 * math.log(force_stds[1] / force_stds[0])
            parameters["lateral_persistence"] = persistences[1]
        return parameters

    def decode_noise(self, parameters: Parameters, scale: float = 1.0) -> Noise:
        """Invert `encode_noise`, for a force with the standard deviation `scale`."""
        force = RandomForce(scale, parameters["persistence"], self.dt)
        if "lateral_variance" in parameters:
            force_stds = scale * np.exp([0, parameters["lateral_variance"] / 2])
            persistences = (parameters["persistence"], parameters["lateral_persistence"])
            force = RandomForce(force_stds, persistences, self.dt)

        def decode_variance(name: str) -> float:
            return scale**2 * math.expm1(parameters.get(name, 0))

        return Noise(
            tracking_std=math.sqrt(decode_variance("tracking_variance")) * self.dt**2,
            force=force,
            bridging_variance=decode_variance("bridging_variance"),
            omission_variance=decode_variance("omission_variance"),
        )

    def fit_scale(self, parameters: Parameters) -> Noise:
        """Return the noise with these `parameters` and the maximum-likelihood scale."""
        innovations, _ = self.compute_innovations(self.decode_noise(parameters))
        return self.decode_noise(parameters, math.sqrt(np.mean(innovations**2)))

    def compute_innovations(self, noise: Noise) -> tuple[FloatArray, FloatArray]:
        """Return the innovations (innovations, dims), and `KalmanFilter.get_weights`."""
        group_innovations = []
        group_weights = []
        for samples, dt, series in self.groups:
            kalman_filter = KalmanFilter(samples, dt, noise)
            group_innovations.append(kalman_filter.whiten_series(series)[..., 0])
            group_weights.append(kalman_filter.get_weights())
        return np.concatenate(group_innovations), np.concatenate(group_weights)

    def compute_log_likelihoods(self, noise: Noise) -> FloatArray:
        """Return the log likelihood of each innovation, up to a constant."""
        innovations, weights = self.compute_innovations(noise)
        return (np.log(weights) - innovations**2 / 2).ravel()

    def compute_log_ratios(self, noise: Noise, null_noise: Noise) -> FloatArray:
        """Return the log likelihood ratio of `noise` to `null_noise` for each innovation."""
        return self.compute_log_likelihoods(noise) - self.compute_log_likelihoods(null_noise)

    def optimise_parameters(self, initial_parameters: Parameters) -> tuple[Parameters, float]:
        """Return the maximum-likelihood values of these parameters, and the least-squares cost."""
        names = list(initial_parameters)
        _, lower_bounds, upper_bounds = np.transpose([PARAMETER_RANGES[name] for name in names])

        def compute_scaled_innovations(values: FloatArray) -> FloatArray:
            noise = self.decode_noise(dict(zip(names, values)))
            innovations, weights = self.compute_innovations(noise)
            # With this factor, maximising the likelihood is minimising a sum of squares.
            geometric_mean_std = math.exp(-np.log(weights).mean())
            return innovations.ravel() * (geometric_mean_std / self.residual_norm)

        solution: Any = optimize.least_squares(
            compute_scaled_innovations,
            np.clip(list(initial_parameters.values()), lower_bounds, upper_bounds),
            bounds=(lower_bounds, upper_bounds),
            x_scale=upper_bounds,
            ftol=RELATIVE_COST_TOLERANCE,
            gtol=None,
            max_nfev=MAX_EVALUATIONS,
        )
        return dict(zip(names, solution.x)), solution.cost

"""Fit the weights of a zone term whose radii and form are given, and measure its error."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..._spatial.environments import Environments
from ..._utils.arrays import normalise_vectors
from ..._utils.validation import FloatArray
from ...models._neighbours import list_neighbour_pairs
from .._zone_term import (
    MIN_SUM_NORM,
    WEIGHT_NAMES,
    Zones,
    compute_pair_features,
    compute_zone_factors,
)

#: The agent's own speed regulation is a polynomial with these powers, and is projected out.
SPEED_POWERS = (0, 1, 2, 3)

#: A column or a singular value below this fraction of the largest is rounding error.
RANK_TOLERANCE = 1e-9

#: The ridge penalty of a linear fit, relative to the squared norm of each column.
LINEAR_DAMPING = 1e-9

#: The Levenberg-Marquardt damping starts here, and changes by this factor after each step.
INITIAL_DAMPING = 1e-3
DAMPING_FACTOR = 10

#: A search moves one radius at a time, so the sums within this many recent radii are cached.
RADIUS_CACHE_SIZE = 16


class ZoneRegression:
    """Samples with cumulative sums over distance, so that any zone's sum is one subtraction.

    Vectors are stored as (..., dims, samples).
    """

    def __init__(self, envs: Environments, accs: FloatArray, cutoff: float) -> None:
        self.cutoff = cutoff
        pairs = list_neighbour_pairs(envs, envs.dims, cutoff)
        # Each sample has its own interval of keys, so one search serves all samples.
        key_offsets = 2 * cutoff * np.arange(len(envs))
        keys = key_offsets[pairs.sample_indices] + pairs.compute_distances()[:, 0]
        order = keys.argsort()
        sorted_keys = keys[order]
        features = compute_pair_features(pairs, envs.velocities)[:, order].transpose(0, 2, 1)
        cumulative_sums = np.cumulative_sum(features, axis=2, include_initial=True).copy()

        @lru_cache(RADIUS_CACHE_SIZE)
        def accumulate_pairs(radius: float) -> tuple[np.ndarray, FloatArray]:
            """Return the cumulative pair count and feature sums, up to `radius` in each sample."""
            stops = sorted_keys.searchsorted(key_offsets + radius)
            return stops, cumulative_sums.take(stops, axis=2)

        self._accumulate_pairs = accumulate_pairs
        self._headings = normalise_vectors(envs.velocities).T.copy()
        speeds = np.linalg.norm(envs.velocities, axis=1)
        self._typical_speed = speeds.mean() or 1.0
        relative_speeds = speeds / self._typical_speed
        own_columns = [(relative_speeds**power * self._headings).ravel() for power in SPEED_POWERS]
        _, singular_values, directions = np.linalg.svd(own_columns, full_matrices=False)
        self._own_directions = directions[singular_values > RANK_TOLERANCE * singular_values[0]]
        self._target = self._project(accs.T, sideways=False)
        self._target_norm = np.linalg.norm(accs) or 1.0

    def compute_error(self, zones: Zones) -> float:
        """Return the norm of the residual, relative to that of the accelerations."""
        weights = np.ravel(zones.weights)
        residual = self._compute_residual(zones, self._build_design(zones), weights, zones.strength)
        return float(np.linalg.norm(residual) / self._target_norm)

    def fit_weights(self, zones: Zones) -> Zones:
        """Return `zones` with least-squares weights. For "direction" they are an initial guess."""
        is_direction = zones.pooling == "direction"
        design = self._build_design(replace(zones, pooling="mean") if is_direction else zones)
        columns = self._project(design, zones.sideways)
        weights = _solve_damped(columns, self._target, LINEAR_DAMPING, np.linalg.norm(design))
        if not is_direction:
            return _set_weights(zones, weights, 1.0)
        directions, _ = _normalise_sums(np.tensordot(weights, design, 1))
        column = self._project(directions, zones.sideways)
        strength = float(column @ self._target / (column @ column or 1))
        return self._rescale_weights(_set_weights(zones, weights, strength))

    def refine_weights(self, zones: Zones, step_count: int) -> Zones:
        """Refit the weights. For "direction", take `step_count` Levenberg-Marquardt steps."""
        if zones.pooling != "direction":
            return self.fit_weights(zones)
        design = self._build_design(zones)
        parameters = np.append(zones.weights, zones.strength)
        residual = self._compute_residual(zones, design, parameters[:-1], parameters[-1])
        damping = INITIAL_DAMPING
        for _ in range(step_count):
            directions, inverse_norms = _normalise_sums(np.tensordot(parameters[:-1], design, 1))
            tangents = design - (design * directions).sum(axis=1, keepdims=True) * directions
            derivatives = np.concatenate([parameters[-1] * inverse_norms * tangents, [directions]])
            jacobian = self._project(derivatives, zones.sideways)
            trial = parameters + _solve_damped(
                jacobian, residual, damping, np.linalg.norm(jacobian)
            )
            trial_residual = self._compute_residual(zones, design, trial[:-1], trial[-1])
            if trial_residual @ trial_residual < residual @ residual:
                parameters = trial
                residual = trial_residual
                damping = max(damping / DAMPING_FACTOR, LINEAR_DAMPING)
            else:
                damping *= DAMPING_FACTOR
        return self._rescale_weights(_set_weights(zones, parameters[:-1], parameters[-1]))

    def _build_design(self, zones: Zones) -> FloatArray:
        """Return the pooled features, (weights, dims, samples)."""
        bounds, cumulative_sums = zip(*map(self._accumulate_pairs, (0.0, *zones.radii)))
        factors = compute_zone_factors(np.diff(bounds, axis=0), zones.pooling, zones.switch)
        sums = np.empty((len(zones.radii), *cumulative_sums[0].shape))
        for zone_sums, inner_sums, outer_sums in zip(sums, cumulative_sums, cumulative_sums[1:]):
            np.subtract(outer_sums, inner_sums, out=zone_sums)
        sums *= factors[:, None, None]
        return sums.reshape(-1, *self._headings.shape)

    def _project(self, vectors: FloatArray, sideways: bool) -> FloatArray:
        """Flatten `vectors` without their forward component, or else without speed regulation."""
        flat_shape = *vectors.shape[:-2], -1
        if sideways:
            forward_components = np.einsum("...ds,ds->...s", vectors, self._headings)
            return (vectors - forward_components[..., None, :] * self._headings).reshape(flat_shape)
        rows = vectors.reshape(flat_shape)
        return rows - rows @ self._own_directions.T @ self._own_directions

    def _compute_residual(
        self, zones: Zones, design: FloatArray, weights: FloatArray, strength: float
    ) -> FloatArray:
        sums = np.tensordot(weights, design, 1)
        if zones.pooling == "direction":
            sums, _ = _normalise_sums(sums)
        return self._target - strength * self._project(sums, zones.sideways)

    def _rescale_weights(self, zones: Zones) -> Zones:
        """A direction does not depend on the scale of its weights, so make the largest term 1."""
        weights = np.array(zones.weights)
        speed = self._typical_speed
        sizes = abs(weights) * [(1, radius, speed, speed) for radius in zones.radii]
        for group in (slice(1), slice(1, None)) if zones.switch else (slice(None),):
            weights[group] /= sizes[group].max(initial=0) or 1
        return _set_weights(zones, weights, zones.strength)


def _set_weights(zones: Zones, weights: FloatArray, strength: float) -> Zones:
    return replace(zones, weights=weights.reshape(-1, len(WEIGHT_NAMES)), strength=strength)  # type: ignore[arg-type]


def _normalise_sums(sums: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the unit vectors and the inverse norms of `sums`, both 0 where it has no direction."""
    norms = np.sqrt((sums**2).sum(axis=0))
    inverse_norms = 1 / np.where(norms >= MIN_SUM_NORM, norms, np.inf)
    return sums * inverse_norms, inverse_norms


def _solve_damped(
    columns: FloatArray, target: FloatArray, damping: float, reference_norm: float
) -> FloatArray:
    """Solve a ridge regression. A column that is negligible beside `reference_norm` gets 0."""
    gram = columns @ columns.T
    norms = np.sqrt(gram.diagonal())
    scales = 1 / np.where(norms > RANK_TOLERANCE * reference_norm, norms, np.inf)
    matrix = gram * np.outer(scales, scales) + damping * np.eye(len(gram))
    return scales * np.linalg.solve(matrix, scales * (columns @ target))

"""A Kalman filter that whitens the residuals of measured accelerations.

A rule's residual is an autocorrelated random force plus the second difference of the tracking
noise. The filter converts residuals to *innovations*: one-step prediction errors, which have
variance 1 and are independent of each other and of the past.
"""

import math

import numpy as np

from ..._utils.jit import inlined, kernel
from ..._utils.validation import FloatArray
from .gaps import BRIDGED, CHANNEL_COUNT, OMITTED, TRANSITION
from .noise import Noise
from .samples import SampleTable

#: The outputs of `_fill_gains` for each sample: the Kalman gains of the three state variables, and
#: the reciprocal standard deviation of the innovation.
OUTPUT_COUNT = 4
POSITION, VELOCITY, FORCE, WEIGHT = range(OUTPUT_COUNT)
STATE_SIZE = 3

#: The workspace of `_fill_gains` has the distinct entries of the state's covariance matrix.
COVARIANCE_SIZE = 6

#: The fraction of the variance of an omitted neighbour's force that is independent in each frame.
OMISSION_RATE = 0.03

#: A diffuse start multiplies the variance that the force inherits from before the track by this.
DIFFUSE_FACTOR = 100


class KalmanFilter:
    """The filter of `samples`, which are `dt` apart, for a given `noise`.

    An autocorrelated force has already changed the state in which a track starts, so the first
    innovations are correlated with that state. `diffuse_start` gives them almost no weight.
    """

    def __init__(
        self, samples: SampleTable, dt: float, noise: Noise, *, diffuse_start: bool = False
    ) -> None:
        self.samples = samples
        axis_count = 2 if noise.force.turns else 1  # isotropic axes share their gains
        force_stds, self.persistences = (values[:axis_count] for values in noise.force.at(dt, 2))
        force_variances = force_stds**2
        self.gains = np.empty((OUTPUT_COUNT, len(samples.start_mask), axis_count))
        _fill_gains(
            samples.start_mask,
            samples.innovation_mask,
            samples.gap_weights,
            _compute_channel_variances(noise, self.persistences),
            (noise.tracking_std / dt**2) ** 2,
            force_variances,
            force_variances * (1 + diffuse_start * DIFFUSE_FACTOR * self.persistences**2),
            self.persistences,
            np.empty((axis_count, COVARIANCE_SIZE)),
            self.gains,
        )

    def get_weights(self) -> FloatArray:
        """Return the reciprocal standard deviations (innovations, 1 or 2), for each force axis."""
        return self.gains[WEIGHT].compress(self.samples.innovation_mask, axis=0)

    def whiten_series(self, series: FloatArray) -> FloatArray:
        """Convert `series` (samples, series, dims) to innovations (innovations, dims, series).

        The input is on the world's axes, and the result on those of the force.
        """
        return self._filter_series(series)[0]

    def predict_next_forces(self, residuals: FloatArray) -> FloatArray:
        """Return the force that `residuals` (samples, dims) predict for the frame after each."""
        return self._filter_series(residuals[:, None])[1]

    def _filter_series(self, series: FloatArray) -> tuple[FloatArray, FloatArray]:
        samples = self.samples
        sample_count, series_count, dims = series.shape
        # A sample with no innovation is written to the next row, so there is one spare row.
        innovations = np.empty((np.count_nonzero(samples.innovation_mask) + 1, dims, series_count))
        next_forces = np.empty((sample_count, dims))
        _apply_filter(
            series.reshape(sample_count, series_count * dims),
            samples,
            self.gains,
            self.persistences,
            np.empty((STATE_SIZE, dims, series_count)),
            innovations,
            next_forces,
        )
        return innovations[:-1], next_forces


def _compute_channel_variances(noise: Noise, persistences: FloatArray) -> FloatArray:
    """Return the variance (axes, channels) that a unit gap weight adds to the force in a step.

    When a neighbour becomes absent, the design is discontinuous and the acceleration is not.
    Without this variance, the discontinuity would be strong evidence against any social force.
    """
    variances = np.empty((len(persistences), CHANNEL_COUNT))
    variances[:, BRIDGED] = noise.bridging_variance
    variances[:, OMITTED] = noise.omission_variance * ((1 - persistences) ** 2 + OMISSION_RATE)
    variances[:, TRANSITION] = noise.omission_variance
    return variances


@kernel
def _fill_gains(
    start_mask: np.ndarray,
    innovation_mask: np.ndarray,
    gap_weights: FloatArray,
    channel_variances: FloatArray,
    measurement_variance: float,
    force_variances: FloatArray,
    initial_force_variances: FloatArray,
    persistences: FloatArray,
    covariances: FloatArray,
    gains: FloatArray,
) -> None:
    """Propagate the error covariance of the state, and fill `gains` (outputs, samples, axes).

    The state is the position x, the velocity v and the force f, and the time step is 1. `cov_xv`
    is the covariance of x and v, and so on. The axes are independent, and so are pipelined.
    """
    for sample in range(len(start_mask)):
        for axis in range(len(persistences)):
            if start_mask[sample]:  # the initial state comes from two consecutive measurements
                cov_xx = measurement_variance
                cov_xv = measurement_variance
                cov_xf = 0.0
                cov_vv = 2 * measurement_variance
                cov_vf = 0.0
                cov_ff = initial_force_variances[axis]
            else:
                cov_xx = covariances[axis, 0]
                cov_xv = covariances[axis, 1]
                cov_xf = covariances[axis, 2]
                cov_vv = covariances[axis, 3]
                cov_vf = covariances[axis, 4]
                cov_ff = covariances[axis, 5]
            gap_variance = 0.0
            for channel in range(CHANNEL_COUNT):
                gap_variance += gap_weights[sample, channel] * channel_variances[axis, channel]
            cov_ff += gap_variance

            # Prediction: v += f.
            cov_xv += cov_xf
            cov_vv = cov_vv + 2 * cov_vf + cov_ff
            cov_vf += cov_ff
            # Prediction: x += v.
            cov_xx = cov_xx + 2 * cov_xv + cov_vv
            cov_xv += cov_vv
            cov_xf += cov_vf

            precision = 1 / (cov_xx + measurement_variance) if innovation_mask[sample] else 0.0
            position_gain = cov_xx * precision
            velocity_gain = cov_xv * precision
            force_gain = cov_xf * precision
            gains[POSITION, sample, axis] = position_gain
            gains[VELOCITY, sample, axis] = velocity_gain
            gains[FORCE, sample, axis] = force_gain
            gains[WEIGHT, sample, axis] = math.sqrt(precision)
            if innovation_mask[sample]:  # measurement update
                cov_vv -= velocity_gain * cov_xv
                cov_vf -= velocity_gain * cov_xf
                cov_ff -= force_gain * cov_xf
                cov_xx = position_gain * measurement_variance
                cov_xv = velocity_gain * measurement_variance
                cov_xf = force_gain * measurement_variance

            # Prediction: f = persistence * f + white noise.
            persistence = persistences[axis]
            white_variance = (1 - persistence**2) * force_variances[axis]
            covariances[axis, 0] = cov_xx
            covariances[axis, 1] = cov_xv
            covariances[axis, 2] = persistence * cov_xf
            covariances[axis, 3] = cov_vv
            covariances[axis, 4] = persistence * cov_vf
            covariances[axis, 5] = persistence**2 * cov_ff + white_variance


@inlined
def _rotate_vector(x: float, y: float, rotation: complex) -> tuple[float, float]:
    """Multiply x + iy by `rotation`, in real arithmetic, which the compiler vectorises."""
    return rotation.real * x - rotation.imag * y, rotation.imag * x + rotation.real * y


@inlined
def _filter_samples(arguments: tuple, series_count: int) -> None:
    """The inner loops are over the series, which share their gains, so they are vectorised.

    `state` is a workspace. It holds the estimated force, and the prediction errors of the position
    and the velocity, which are the double and the single cumulative sum of a series. Its variables
    are its first axis, since LLVM's alias checks otherwise select the scalar loops.
    """
    series, samples, gains, persistences, state, innovations, next_forces = arguments
    dims = innovations.shape[1]
    is_anisotropic = len(persistences) > 1
    row = 0
    for sample in range(len(series)):
        inputs = series[sample]
        values = innovations[row]
        if samples.start_mask[sample]:
            state[:] = 0.0
        if dims == 2:  # a constant stride and unsigned indices let this be vectorised
            rotation = samples.rotations[sample, 0] if is_anisotropic else 1 + 0j
            for k in range(series_count):
                x = inputs[np.uint64(2 * k)]
                y = inputs[np.uint64(2 * k + 1)]
                values[0, k], values[1, k] = _rotate_vector(x, y, rotation)
        else:
            for k in range(series_count):
                for axis in range(dims):
                    values[axis, k] = inputs[dims * k + axis]
        if is_anisotropic:  # the force rotates with the heading, so it needs no change of axes
            rotation = samples.rotations[sample, 1]
            for variable in (POSITION, VELOCITY):
                xs = state[variable, 0]
                ys = state[variable, 1]
                for k in range(series_count):
                    xs[k], ys[k] = _rotate_vector(xs[k], ys[k], rotation)
        for axis in range(dims):
            force_axis = axis if is_anisotropic else 0
            position_gain = gains[POSITION, sample, force_axis]
            velocity_gain = gains[VELOCITY, sample, force_axis]
            force_gain = gains[FORCE, sample, force_axis]
            weight = gains[WEIGHT, sample, force_axis]
            persistence = persistences[force_axis]
            for k in range(series_count):
                force = state[FORCE, axis, k]
                velocity_error = state[VELOCITY, axis, k] + values[axis, k] - force
                position_error = state[POSITION, axis, k] + velocity_error
                values[axis, k] = weight * position_error
                state[POSITION, axis, k] = position_error - position_gain * position_error
                state[VELOCITY, axis, k] = velocity_error - velocity_gain * position_error
                state[FORCE, axis, k] = persistence * (force + force_gain * position_error)
            next_forces[sample, axis] = state[FORCE, axis, 0]
        if samples.innovation_mask[sample]:
            row += 1


@kernel
def _apply_filter(
    series: FloatArray,
    samples: SampleTable,
    gains: FloatArray,
    persistences: FloatArray,
    state: FloatArray,
    innovations: FloatArray,
    next_forces: FloatArray,
) -> None:
    """Fill the `innovations` of `series` (samples, series × dims), and series 0's `next_forces`."""
    arguments = series, samples, gains, persistences, state, innovations, next_forces
    series_count = innovations.shape[2]
    if series_count == 1:  # a constant removes the inner loops, for the likelihood
        _filter_samples(arguments, np.int64(1))
    else:
        _filter_samples(arguments, series_count)

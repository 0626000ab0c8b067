"""Autocorrelations, from sums that can be added over recordings and rollouts."""

import numpy as np

from ..._spatial.sightings import IndexArray
from ..._utils.jit import kernel
from ..._utils.validation import FloatArray

#: For each lag: the number of pairs (x, y), and the sums of x, y, x², y² and x y.
SUM_COUNT = 6

#: Fewer pairs give no usable correlation.
MIN_PAIR_COUNT = 10

#: A variance below this fraction of the mean square is a rounding error.
MIN_RELATIVE_VARIANCE = 1e-10


def sum_lagged_pairs(values: FloatArray, agent_indices: IndexArray, lags: IndexArray) -> FloatArray:
    """Return the sums (lags, SUM_COUNT) for `values` (frames, columns, components).

    A pair is two values without NaN in one column, whose `agent_indices` (frames, columns) agree.
    """
    sums = np.zeros((len(lags), SUM_COUNT))
    _fill_lagged_sums(np.array(values, order="C"), np.array(agent_indices, order="C"), lags, sums)
    return sums


@kernel
def _fill_lagged_sums(
    values: FloatArray, agent_indices: IndexArray, lags: IndexArray, sums: FloatArray
) -> None:
    for index in range(len(lags)):
        for frame in range(lags[index], len(values)):
            earlier_frame = frame - lags[index]
            for column in range(values.shape[1]):
                if agent_indices[earlier_frame, column] != agent_indices[frame, column]:
                    continue
                if np.isnan(values[earlier_frame, column, 0] + values[frame, column, 0]):
                    continue
                sums[index, 0] += 1
                for component in range(values.shape[2]):
                    x = values[earlier_frame, column, component]
                    y = values[frame, column, component]
                    sums[index, 1] += x
                    sums[index, 2] += y
                    sums[index, 3] += x * x
                    sums[index, 4] += y * y
                    sums[index, 5] += x * y


def compute_correlations(sums: FloatArray, *, is_centred: bool) -> FloatArray:
    """Return the correlation at each lag: NaN for too few pairs, and 1 for a constant quantity.

    With `is_centred`, which requires a single component, the means are subtracted.
    """
    pair_counts = sums[:, 0]
    x_mean, y_mean, x_square, y_square, product = sums[:, 1:].T / np.maximum(pair_counts, 1)
    min_variances = MIN_RELATIVE_VARIANCE * np.maximum(x_square, y_square)
    if is_centred:
        x_square = x_square - x_mean**2
        y_square = y_square - y_mean**2
        product = product - x_mean * y_mean
    varying_mask = np.minimum(x_square, y_square) > min_variances
    scales = np.sqrt(np.where(varying_mask, x_square * y_square, 1))
    correlations = np.where(varying_mask, product / scales, 1)
    return np.where(pair_counts >= MIN_PAIR_COUNT, correlations, np.nan)

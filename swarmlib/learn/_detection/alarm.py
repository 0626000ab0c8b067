"""A sequential test that accumulates evidence over repeated observations."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..._utils.validation import (
    FloatArray,
    as_float_array,
    check_float,
    check_fraction,
    check_probability,
)

#: Added before rounding down, since a product such as 0.29 × 100 is just below its exact value.
FLOOR_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Alarm:
    """A cumulative sum (CUSUM) of evidence, which raises an alarm above `threshold` (Page, 1954).

    After look k, the sum is S(k) = max(0, memory × S(k − 1) + evidence(k)), from S(0) = 0. The
    evidence may be the log odds of :meth:`Detector.decision_function`.

    Parameters
    ----------
    threshold : float
        In the unit of the evidence. :meth:`calibrate` sets it from a rate of false alarms.
    memory : float
        The fraction of the sum that is carried to the next look. At 0, only the latest look counts.

    Examples
    --------
    Weak evidence raises an alarm only if it accumulates:

    >>> evidence = [2, 2, 2, 2]
    >>> print(sw.learn.Alarm(5).rings_at(evidence), sw.learn.Alarm(5, memory=0).rings_at(evidence))
    3.0 inf
    """

    threshold: float
    memory: float = 1.0

    def __post_init__(self) -> None:
        check_float("threshold", self.threshold, minimum=0)
        check_fraction("memory", self.memory)

    @classmethod
    def calibrate(cls, healthy: ArrayLike, false_alarms: float = 0.05, memory: float = 1.0) -> Self:
        """Set the threshold from the evidence of healthy tanks.

        Parameters
        ----------
        healthy : array (tanks, looks)
            The tanks must be independent, and not those that trained the detector. One tank's
            looks may depend on one another. A rate of 0.05 requires 19 tanks or more.
        false_alarms : float
            On average, at most this fraction of new healthy tanks will raise an alarm within the
            same number of looks.
        memory : float
            As for :class:`Alarm`.

        Returns
        -------
        Alarm
            Its threshold is the k-th highest of the tanks' peak sums, where k is
            `false_alarms` × (tanks + 1), rounded down.

        Examples
        --------
        >>> healthy = np.arange(19).reshape(19, 1)  # one look at each of 19 tanks
        >>> sw.learn.Alarm.calibrate(healthy, false_alarms=0.1)
        Alarm(threshold=17.0, memory=1.0)
        """
        cumulative_sums = cls(0, memory).level(healthy)
        peak_sums = np.sort(cumulative_sums.max(axis=-1), axis=None)
        false_alarm_rate = check_probability("false_alarms", false_alarms)
        threshold_rank = math.floor(false_alarm_rate * (len(peak_sums) + 1) + FLOOR_TOLERANCE)
        if not threshold_rank:
            min_row_count = math.ceil(1 / false_alarm_rate - 1)
            raise ValueError(
                f"false_alarms={false_alarm_rate:g} requires at least {min_row_count} rows in "
                f"healthy, one for each tank, not {len(peak_sums)}."
            )
        return cls(float(peak_sums[-threshold_rank]), memory)

    def level(self, evidence: ArrayLike) -> FloatArray:
        """Compute the cumulative sum after each look.

        Parameters
        ----------
        evidence : array (..., looks)
            NaN marks a missing look, which adds no evidence.

        Returns
        -------
        array (..., looks)
            Never negative.

        Examples
        --------
        >>> sw.learn.Alarm(5).level([1, -3, 2, np.nan, 4])
        array([1., 0., 2., 2., 6.])
        """
        values = as_float_array("evidence", evidence)
        if not values.ndim or not values.size:
            raise ValueError(
                f"evidence must be a non-empty array (..., looks), not of shape {values.shape}."
            )
        if np.isinf(values).any():
            raise ValueError("evidence contains inf. Use finite values, or NaN for a missing look.")
        increments = np.nan_to_num(values)
        cumulative_sums = np.empty_like(increments)
        current_sum = np.zeros(())
        for k in range(increments.shape[-1]):
            current_sum = np.maximum(self.memory * current_sum + increments[..., k], 0)
            cumulative_sums[..., k] = current_sum
        return cumulative_sums

    def rings_at(self, evidence: ArrayLike) -> FloatArray:
        """Find the first look at which the sum exceeds the threshold.

        Parameters
        ----------
        evidence : array (..., looks)
            NaN marks a missing look, which adds no evidence.

        Returns
        -------
        float or array (...)
            The number of that look, counting from 1, or inf if there is none.

        Examples
        --------
        >>> sw.learn.Alarm(5).rings_at([[3, 3, 3], [3, -3, 3]])
        array([ 2., inf])
        """
        alarm_mask = self.level(evidence) > self.threshold
        first_alarm_numbers = alarm_mask.argmax(axis=-1) + 1
        return np.where(alarm_mask.any(axis=-1), first_alarm_numbers, np.inf)[()]

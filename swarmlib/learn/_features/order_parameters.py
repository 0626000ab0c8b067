"""A scikit-learn transformer from trajectories to their order parameters."""

from collections.abc import Sequence
from itertools import product
from typing import Self

import numpy as np

from ... import order
from ..._utils.validation import check_int
from ...trajectory import Trajectory
from .._imputation import impute_frames
from .base import Recordings, TrajectoryTransformer


class OrderFeatures(TrajectoryTransformer):
    """Transform a list of trajectories to their concatenated order-parameter series.

    Their scales differ, so follow this with a ``StandardScaler``. Gaps of up to 10 frames in a
    track are interpolated, and so is a series in a frame that still has fewer than two agents.
    A column is named as in ``P_frame3``, by its index among the kept frames. D_NN is in
    `length_unit_`, the first known unit in `fit`.

    Videos may differ in length and frame rate. Each is sampled from its start, at the lowest frame
    rate in `fit` and for the duration of the shortest, so that no feature depends on either. These
    are `n_frames_` frames, `dt_` apart, and the other parameters count in them.

    Parameters
    ----------
    names : sequence of str
        Any of "P", "M_ang", "M_abs" and "D_NN".
    every : int
        The stride between the frames that are used.
    duration : float, optional
        The time to use from the start of each video, in `time_unit_`. By default that of the
        shortest in `fit`, which it must not exceed.

    Examples
    --------
    Two agents that move in parallel, 2 apart, for two frames:

    >>> pair = sw.Trajectory([[(0, 0), (0, 2)], [(1, 0), (1, 2)]])
    >>> sw.learn.OrderFeatures(["P", "D_NN"]).fit_transform([pair])
    array([[1., 1., 2., 2.]])
    """

    def __init__(
        self,
        names: Sequence[str] = ("P", "M_ang", "M_abs", "D_NN"),
        every: int = 1,
        duration: float | None = None,
    ) -> None:
        self.names = names
        self.every = every
        self.duration = duration

    def fit(self, X: Recordings, y: object = None) -> Self:
        """Record the frames and units of the trajectories.

        Parameters
        ----------
        X : iterable or dict of Trajectory
            Of any lengths and frame rates.
        y : ignored

        Returns
        -------
        OrderFeatures
            This transformer, fitted. A row of features reshapes to its `shape_`, (names, frames).

        Examples
        --------
        >>> runs = [sw.models.Vicsek(noise, box=3).simulate(10, 4, seed=0) for noise in (1, 5)]
        >>> sw.learn.OrderFeatures().fit(runs).shape_
        (4, 5)
        """
        runs = self._fit_frames_and_units(X)
        self.names_ = [self.names] if isinstance(self.names, str) else list(self.names)
        self.shape_ = self._compute_row(self._prepare_run(runs[0])).shape
        return self

    def _compute_row(self, run: Trajectory) -> np.ndarray:
        stride = check_int("every", self.every, minimum=1)
        series = order.summary(run[::stride])
        if not self.names_ or set(self.names_) - set(series):
            raise ValueError(
                f"names must be a non-empty subset of {list(series)}, not {self.names}."
            )
        values = np.array([series[name] for name in self.names_])
        valid_masks = ~np.isnan(values)
        if not valid_masks.any(axis=1).all():
            raise ValueError(
                f"A trajectory of X has no frame with two present agents at every={self.every}. "
                "Order parameters require at least two."
            )
        return np.array(list(map(impute_frames, values, valid_masks)))

    def _list_feature_names(self) -> list[str]:
        columns = product(self.names_, range(self.shape_[1]))
        return [f"{name}_frame{frame}" for name, frame in columns]

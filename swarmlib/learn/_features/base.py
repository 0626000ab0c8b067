"""The base of the scikit-learn transformers that map each trajectory to one row of features."""

import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..._utils.memory import require_memory
from ..._utils.threads import show_progress
from ..._utils.validation import FloatArray
from ...trajectory import Trajectory, as_trajectories, convert_units, get_common_units
from .._imputation import impute_positions
from .time_grid import fit_time_grid

Recordings = Iterable[Trajectory] | Mapping[str, Trajectory]


class TrajectoryTransformer(TransformerMixin, BaseEstimator):
    """Each column refers to one time since the start, so all runs are sampled on one `TimeGrid`.

    A subclass implements `_compute_row`, `_list_feature_names`, and a `fit` that sets `shape_`,
    whose axis 1 is time.
    """

    duration: float | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _fit_frames_and_units(self, X: Recordings) -> list[Trajectory]:
        """Fit the time grid and the units to `X`, and return its trajectories in those units."""
        runs = as_trajectories(X.values() if isinstance(X, Mapping) else X)
        self.length_unit_, self.time_unit_ = get_common_units(runs)
        self.time_grid_ = fit_time_grid(runs, self.duration, self.time_unit_)
        self.n_frames_ = self.time_grid_.frame_count
        self.dt_ = self.time_grid_.dt
        return runs

    def _prepare_run(self, run: Trajectory) -> Trajectory:
        """Return `run` on the time grid. Gaps are filled afterwards, from no later frame."""
        return impute_positions(self.time_grid_.sample_run(run))

    def _compute_padded_row(self, run: Trajectory) -> np.ndarray:
        """Return the features of `run`, reflected in time if it is shorter than the time grid."""
        row = self._compute_row(self._prepare_run(run))
        pad_widths = [(0, 0)] * row.ndim
        pad_widths[1] = (0, self.shape_[1] - row.shape[1])
        return np.pad(row, pad_widths, mode="reflect")

    def _compute_row(self, run: Trajectory) -> np.ndarray:
        """Return the features of `run`, with the shape `shape_` if it has all the frames."""
        raise NotImplementedError

    def _list_feature_names(self) -> list[str]:
        raise NotImplementedError

    def transform(self, X: Recordings) -> FloatArray:
        """Compute the features of each trajectory.

        Parameters
        ----------
        X : iterable or dict of Trajectory
            They are converted to the units of `fit`, and sampled at its `n_frames_` frames, `dt_`
            apart. With a warning, a lower frame rate is interpolated, and the features of a shorter
            trajectory are extended by reflection in time.

        Returns
        -------
        array (trajectories, columns)
            Each row reshapes to `shape_`.

        Examples
        --------
        Two agents that stay 20 mm apart, measured in the centimetres of the training data:

        >>> positions = np.array([[(0, 0), (0, 2)], [(1, 0), (1, 2)]])
        >>> features = sw.learn.OrderFeatures(["D_NN"])
        >>> features = features.fit([sw.Trajectory(positions, length_unit="cm")])
        >>> features.transform([sw.Trajectory(10 * positions, length_unit="mm")]).round(6)
        array([[2., 2.]])
        """
        check_is_fitted(self, "shape_")
        if isinstance(X, Mapping):  # with set_output, the names of a Series index the result
            return self.transform(pd.Series(X, dtype=object))
        runs = as_trajectories(X)
        runs = [convert_units(run, self.length_unit_, self.time_unit_) for run in runs]
        for index, run in enumerate(runs):
            self.time_grid_.check_run(run, f"X[{index}]")
        shape = (len(runs), math.prod(self.shape_))
        byte_count = np.dtype(np.float64).itemsize * math.prod(shape)
        require_memory(byte_count, f"Features of shape {shape}", "Increase the parameter every.")
        features = np.empty(shape)
        with show_progress(len(runs), "run") as progress_bar:
            for row, run in zip(features, runs):
                row[:] = self._compute_padded_row(run).ravel()
                progress_bar.update()
        return features

    def fit_transform(self, X: Recordings, y: object = None) -> FloatArray:
        """Fit to `X`, and compute its features.

        Parameters
        ----------
        X : iterable or dict of Trajectory
            Of any lengths and frame rates. It may be a generator.
        y : ignored

        Returns
        -------
        array (trajectories, columns)
            As from `transform`.

        Examples
        --------
        Four order parameters in each of five frames:

        >>> runs = [sw.models.Vicsek(noise, box=3).simulate(10, 4, seed=0) for noise in (1, 5)]
        >>> sw.learn.OrderFeatures().fit_transform(runs).shape
        (2, 20)
        """
        runs = list(X) if isinstance(X, Iterator) else X  # a Series keeps its index
        return self.fit(runs, y).transform(runs)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """List the names of the columns, after `fit`.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        array (columns,)
            Strings, with the dtype object.

        Examples
        --------
        >>> runs = [sw.models.Vicsek(noise, box=3).simulate(10, 4, seed=0) for noise in (1, 5)]
        >>> features = sw.learn.OrderFeatures(["P"], every=2).fit(runs)
        >>> features.get_feature_names_out().tolist()
        ['P_frame0', 'P_frame1', 'P_frame2']
        """
        check_is_fitted(self, "shape_")
        return np.array(self._list_feature_names(), dtype=object)

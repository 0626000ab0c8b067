"""A scikit-learn transformer from trajectories to their crockers."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ... import topology
from ..._utils.validation import FloatArray, check_int
from ...topology._bar_counts import as_scale_grid
from ...trajectory import Trajectory
from .._imputation import impute_frames
from .base import Recordings
from .clouds import CloudTransformer, sample_frames

#: The smallest scale is the first decile of the merge scales, which ignores a few close pairs.
FIRST_MERGE_DIVISOR = 10

#: The largest scale over the largest merge scale. Loops persist after the components have merged.
MAX_SCALE_FACTOR = 4

#: The smallest scale equals an edge's length. Rounding must not exclude that edge.
SCALE_TOLERANCE = 1e-6


class CrockerFeatures(CloudTransformer):
    """Transform a list of trajectories to their flattened crockers.

    Gaps of up to 10 frames in a track are interpolated, and so are the Betti numbers of a frame
    that still has fewer than two points. A column is named as in ``b1_frame0_scale7``, by its
    indices in `times_` and `scales_`.

    Videos may differ in length and frame rate. Each is sampled from its start, at the lowest frame
    rate in `fit` and for the duration of the shortest, so that no feature depends on either. These
    are `n_frames_` frames, `dt_` apart, and the other parameters count in them.

    Parameters
    ----------
    scales : int or array (scales,)
        The scales, or how many to learn in `fit`. Learnt ones are spaced geometrically, and
        span those at which the training clouds change. Given ones are in `length_unit_`.
    cloud : str or function
        "positions", "position_velocity", "position_heading" or "delayed"; or any function from
        a trajectory to clouds, as :func:`~swarmlib.topology.crocker` takes them.
    degrees : sequence of int
        The Betti numbers to keep.
    every : int
        The stride between the frames that are used.
    lag : int
        For delayed clouds, in frames.
    n_jobs : int, optional
        The number of threads. By default one per core.
    duration : float, optional
        The time to use from the start of each video, in `time_unit_`. By default that of the
        shortest in `fit`, which it must not exceed.

    Attributes
    ----------
    scales_ : array (scales,)
    times_ : array (frames,)
    shape_ : tuple
        A row reshapes to (degrees, frames, scales), and so do a linear model's weights.
    length_unit_, time_unit_ : str
        The first known units in `fit`. Other trajectories are converted to them.
    cloud_options_ : dict
        Passed to the function of `cloud`. The `weight` of velocities is the training groups' mean
        distance between agents over their mean speed. Without a box, the `length` that counts as
        a full turn of heading is twice that distance.

    Examples
    --------
    Two agents, 2 apart, are two connected components at scale 1 and one at scale 3:

    >>> pair = sw.Trajectory([[(0, 0), (0, 2)], [(1, 0), (1, 2)]])
    >>> sw.learn.CrockerFeatures(scales=[1, 3], degrees=[0]).fit_transform([pair])
    array([[2., 1., 2., 1.]])
    """

    def __init__(
        self,
        scales: int | ArrayLike = 50,
        cloud: str | Callable[[Trajectory], Any] = "positions",
        degrees: Sequence[int] = (0, 1),
        every: int = 1,
        lag: int = 5,
        n_jobs: int | None = None,
        duration: float | None = None,
    ) -> None:
        self.scales = scales
        self.cloud = cloud
        self.degrees = degrees
        self.every = every
        self.lag = lag
        self.n_jobs = n_jobs
        self.duration = duration

    def fit(self, X: Recordings, y: object = None) -> Self:
        """Record the frames and units of the trajectories, and learn the scales if none were given.

        Parameters
        ----------
        X : iterable or dict of Trajectory
            Of any lengths and frame rates.
        y : ignored

        Returns
        -------
        CrockerFeatures
            This transformer, fitted.

        Examples
        --------
        >>> runs = [sw.models.Vicsek(noise, box=3).simulate(10, 4, seed=0) for noise in (1, 5)]
        >>> sw.learn.CrockerFeatures(scales=8).fit(runs).shape_  # degrees, frames, scales
        (2, 5, 8)
        """
        sample_clouds = self._fit_clouds(X)
        if np.ndim(self.scales):
            self.scales_ = as_scale_grid("scales", self.scales)
        else:
            scale_count = check_int("scales", self.scales, minimum=2)
            self.scales_ = self._fit_scales(sample_clouds, scale_count)
        self.shape_: tuple[int, ...] = (len(self.degrees_), len(self.times_), len(self.scales_))
        return self

    def _fit_scales(self, sample_clouds: Iterable[topology.Clouds], scale_count: int) -> FloatArray:
        """Return a geometric grid that spans the scales at which the clouds' components merge."""
        first_merge_scales = []
        last_merge_scales = []
        for clouds in sample_clouds:
            metric: Any = "precomputed" if clouds.precomputed else "euclidean"
            for frame_index in sample_frames(clouds.point_counts):
                points = clouds.get_frame(frame_index)
                [bars] = topology.persistence(points, clouds.box, max_degree=0, metric=metric)
                merge_scales = bars[np.isfinite(bars[:, 1]), 1]
                if len(merge_scales):
                    decile_index = len(merge_scales) // FIRST_MERGE_DIVISOR
                    first_merge_scales.append(merge_scales[decile_index])
                    last_merge_scales.append(merge_scales[-1])
        if not first_merge_scales:
            raise ValueError(
                f"scales={scale_count} requires a frame of X with two distinct points, and there "
                "is none. Pass an array of scales."
            )
        max_scale = MAX_SCALE_FACTOR * max(last_merge_scales)
        return np.geomspace(min(first_merge_scales), max_scale, scale_count) * (1 + SCALE_TOLERANCE)

    def _compute_row(self, run: Trajectory) -> np.ndarray:
        clouds = self._build_clouds(run)
        options: dict[str, Any] = {"max_degree": max(self.degrees_), "n_jobs": self.n_jobs}
        betti = topology.crocker(clouds, self.scales_, **options).betti[self.degrees_]
        valid_mask = clouds.point_counts >= 2
        if not valid_mask.any():
            return betti
        return impute_frames(betti.swapaxes(0, 1), valid_mask).swapaxes(0, 1)

    def _list_feature_names(self) -> list[str]:
        columns = product(self.degrees_, range(len(self.times_)), range(len(self.scales_)))
        return [f"b{degree}_frame{frame}_scale{scale}" for degree, frame, scale in columns]

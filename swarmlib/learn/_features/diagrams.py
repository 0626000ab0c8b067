"""scikit-learn transformers from trajectories to persistence images and landscapes."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, Self

import numpy as np

from ... import topology
from ..._utils.validation import FloatArray, check_float, check_int
from ...trajectory import Trajectory
from .._imputation import impute_frames
from .base import Recordings
from .clouds import CloudTransformer, sample_frames

#: A logarithmic axis starts at this quantile of the bars' ends, which ignores a few close pairs.
MIN_SCALE_QUANTILE = 0.01

#: A logarithmic axis spans at least this ratio, even if all the bars are equal.
MIN_SCALE_RATIO = 2

#: persim rounds a bar to the grid, and a shorter one than this many steps has no interior point.
MIN_BAR_STEPS = 2


class DiagramTransformer(CloudTransformer):
    """Maps each frame's diagrams to the unit interval, and then to a 2D array each.

    A subclass implements `_fit_grid`, `_vectorise_bars` and `_axis_names`.
    """

    log_scale: bool
    n_jobs: int | None
    _axis_names: tuple[str, str]

    def fit(self, X: Recordings, y: object = None) -> Self:
        """Record the frames and units of the trajectories, and learn the grid from their diagrams.

        Parameters
        ----------
        X : iterable or dict of Trajectory
            Of any lengths and frame rates. A few frames of up to 100 of them set the grid.
        y : ignored

        Returns
        -------
        self
            This transformer, fitted.

        Examples
        --------
        >>> runs = [sw.models.Vicsek(noise, box=3).simulate(10, 4, seed=0) for noise in (1, 5)]
        >>> sw.learn.PersistenceImageFeatures(resolution=8).fit(runs).shape_
        (2, 5, 8, 8)
        """
        diagrams = []
        for clouds in self._fit_clouds(X):
            for frame_index in sample_frames(clouds.point_counts):
                diagrams += self._compute_diagrams(clouds[frame_index : frame_index + 1])
        bars_by_degree = [_select_finite(np.concatenate(bars)) for bars in zip(*diagrams)]
        if not bars_by_degree or not len(bars_by_degree[0]):
            raise ValueError(
                "X has no frame with two distinct points, so the grid of scales cannot be fitted."
            )
        training_bars = [bars_by_degree[degree] for degree in self.degrees_]
        # A degree without bars takes the range of degree 0, which still scales with the data.
        self.scale_limits_ = np.array(
            [self._fit_limits(bars if len(bars) else bars_by_degree[0]) for bars in training_bars]
        )
        grid_shape = self._fit_grid(
            [self._normalise_bars(bars, index) for index, bars in enumerate(training_bars)]
        )
        self.shape_: tuple[int, ...] = (len(self.degrees_), len(self.times_), *grid_shape)
        return self

    def _compute_diagrams(self, clouds: topology.Clouds) -> list[list[FloatArray]]:
        return topology.vineyard(clouds, max_degree=max(self.degrees_), n_jobs=self.n_jobs).diagrams

    def _fit_limits(self, bars: FloatArray) -> tuple[float, float]:
        if not self.log_scale:
            return 0.0, bars.max()
        min_scale = np.quantile(bars[bars > 0], MIN_SCALE_QUANTILE)
        return min(min_scale, bars.max() / MIN_SCALE_RATIO), bars.max()

    def _normalise_bars(self, bars: FloatArray, degree_index: int) -> FloatArray:
        """Return the finite bars, clipped to the fitted limits, which are mapped to 0 and 1."""
        limits = self.scale_limits_[degree_index]
        bars = _select_finite(bars).clip(*limits)
        if self.log_scale:
            return np.log(bars / limits[0]) / np.log(limits[1] / limits[0])
        return bars / limits[1]

    def _compute_row(self, run: Trajectory) -> np.ndarray:
        clouds = self._build_clouds(run)
        values = np.empty((len(clouds.times), len(self.degrees_), *self.shape_[2:]))
        for frame_index, diagrams in enumerate(self._compute_diagrams(clouds)):
            for degree_index, degree in enumerate(self.degrees_):
                bars = self._normalise_bars(diagrams[degree], degree_index)
                values[frame_index, degree_index] = self._vectorise_bars(bars, degree_index)
        valid_mask = clouds.point_counts >= 2
        if valid_mask.any():
            values = impute_frames(values, valid_mask)
        return values.swapaxes(0, 1)

    def _list_feature_names(self) -> list[str]:
        row_name, column_name = self._axis_names
        indices = product(self.degrees_, *map(range, self.shape_[1:]))
        return [
            f"h{degree}_frame{frame}_{row_name}{row}_{column_name}{column}"
            for degree, frame, row, column in indices
        ]

    def _fit_grid(self, bars_by_degree: list[FloatArray]) -> tuple[int, int]:
        """Validate the parameters, and return one diagram's shape, given normalised bars."""
        raise NotImplementedError

    def _vectorise_bars(self, bars: FloatArray, degree_index: int) -> FloatArray:
        raise NotImplementedError


def _select_finite(bars: FloatArray) -> FloatArray:
    return bars[np.isfinite(bars[:, 1])]


class PersistenceImageFeatures(DiagramTransformer):
    """Transform a list of trajectories to the persistence image of each frame, with persim.

    Each bar is a Gaussian at (birth, death - birth), weighted in proportion to death - birth. A
    pixel is the integral of their sum (Adams et al. 2017). For each degree, `fit` learns the range
    of scales and the largest persistence, which has the weight 1, so the features have no unit.
    Later bars are clipped to those ranges, and infinite ones are omitted. Every bar of degree 0 is
    born at 0, so those images vary along one axis only.

    Gaps, units and unequal videos are treated as in :class:`CrockerFeatures`. A column is named as
    in ``h1_frame0_birth3_persistence7``.

    Parameters
    ----------
    resolution : int
        The number of pixels along each axis.
    bandwidth : float
        The standard deviation of the Gaussians, in pixels.
    log_scale : bool
        Whether births and deaths are first replaced by their logarithms. Use it if the groups
        differ in size by orders of magnitude.
    cloud, degrees, every, lag, n_jobs, duration
        As in :class:`CrockerFeatures`.

    Attributes
    ----------
    scale_limits_ : array (degrees, 2)
        The ends of the axis of births, in `length_unit_`.
    max_persistences_ : array (degrees,)
        The end of the axis of persistences, as a fraction of the axis of births.
    times_ : array (frames,)
    shape_ : tuple
        A row reshapes to (degrees, frames, births, persistences).

    Examples
    --------
    A square has a loop, and four points on a line have none:

    >>> square = sw.Trajectory([[(0, 0), (1, 0), (1, 1), (0, 1)]])
    >>> line = sw.Trajectory([[(0, 0), (1, 0), (2, 0), (3, 0)]])
    >>> images = sw.learn.PersistenceImageFeatures(degrees=[1]).fit_transform([square, line])
    >>> images.shape, images.any(axis=1)
    ((2, 400), array([ True, False]))
    """

    _axis_names = ("birth", "persistence")

    def __init__(
        self,
        resolution: int = 20,
        bandwidth: float = 1.0,
        log_scale: bool = False,
        cloud: str | Callable[[Trajectory], Any] = "positions",
        degrees: Sequence[int] = (0, 1),
        every: int = 1,
        lag: int = 5,
        n_jobs: int | None = None,
        duration: float | None = None,
    ) -> None:
        self.resolution = resolution
        self.bandwidth = bandwidth
        self.log_scale = log_scale
        self.cloud = cloud
        self.degrees = degrees
        self.every = every
        self.lag = lag
        self.n_jobs = n_jobs
        self.duration = duration

    def _fit_grid(self, bars_by_degree: list[FloatArray]) -> tuple[int, int]:
        from persim import PersistenceImager  # it imports pyplot, which is slow

        resolution = check_int("resolution", self.resolution, minimum=1)
        bandwidth = check_float("bandwidth", self.bandwidth, exclusive_minimum=0)
        self.max_persistences_ = np.array(
            [np.diff(bars).max(initial=0) or 1.0 for bars in bars_by_degree]
        )
        # In units of a pixel. persim's `sigma` is a variance.
        self._imager = PersistenceImager(
            birth_range=(0, resolution),
            pers_range=(0, resolution),
            pixel_size=1,
            kernel_params={"sigma": bandwidth**2},
        )
        return resolution, resolution

    def _vectorise_bars(self, bars: FloatArray, degree_index: int) -> FloatArray:
        resolution = self.shape_[-1]
        persistences = np.diff(bars)[:, 0] / self.max_persistences_[degree_index]
        points = resolution * np.column_stack([bars[:, 0], np.minimum(persistences, 1)])
        return self._imager.transform(points, skew=False) / resolution


class PersistenceLandscapeFeatures(DiagramTransformer):
    """Transform a list of trajectories to the persistence landscape of each frame, with persim.

    Each bar gives the function max(0, min(ε - birth, death - ε)). Layer k of the landscape is the
    k-th largest of these at each ε, counted from 0 (Bubenik 2015). For each degree, `fit` learns
    the range of scales, which is mapped to [0, 1], so the features have no unit. Later bars are
    clipped to that range, and infinite ones are omitted. Births and deaths are rounded to the grid,
    which changes a value by at most half a step.

    Gaps, units and unequal videos are treated as in :class:`CrockerFeatures`. A column is named as
    in ``h1_frame0_layer0_scale7``.

    Parameters
    ----------
    resolution : int
        The number of scales, 3 or more.
    layer_count : int
        The number of layers. In degree 0 they describe only the `layer_count` longest bars.
    log_scale : bool
        Whether births and deaths are first replaced by their logarithms. Use it if the groups
        differ in size by orders of magnitude.
    cloud, degrees, every, lag, n_jobs, duration
        As in :class:`CrockerFeatures`.

    Attributes
    ----------
    scale_limits_ : array (degrees, 2)
        The first and last scales, in `length_unit_`.
    times_ : array (frames,)
    shape_ : tuple
        A row reshapes to (degrees, frames, layers, scales).

    Examples
    --------
    Two agents, 2 apart, have one finite bar, from 0 to 2:

    >>> pair = sw.Trajectory([[(0, 0), (0, 2)]])
    >>> landscapes = sw.learn.PersistenceLandscapeFeatures(5, layer_count=1, degrees=[0])
    >>> landscapes.fit_transform([pair])
    array([[0.  , 0.25, 0.5 , 0.25, 0.  ]])
    """

    _axis_names = ("layer", "scale")

    def __init__(
        self,
        resolution: int = 100,
        layer_count: int = 10,
        log_scale: bool = False,
        cloud: str | Callable[[Trajectory], Any] = "positions",
        degrees: Sequence[int] = (0, 1),
        every: int = 1,
        lag: int = 5,
        n_jobs: int | None = None,
        duration: float | None = None,
    ) -> None:
        self.resolution = resolution
        self.layer_count = layer_count
        self.log_scale = log_scale
        self.cloud = cloud
        self.degrees = degrees
        self.every = every
        self.lag = lag
        self.n_jobs = n_jobs
        self.duration = duration

    def _fit_grid(self, bars_by_degree: list[FloatArray]) -> tuple[int, int]:
        layer_count = check_int("layer_count", self.layer_count, minimum=1)
        return layer_count, check_int("resolution", self.resolution, minimum=MIN_BAR_STEPS + 1)

    def _vectorise_bars(self, bars: FloatArray, degree_index: int) -> FloatArray:
        from persim import PersLandscapeApprox  # it imports pyplot, which is slow

        layer_count, resolution = self.shape_[2:]
        step_count = resolution - 1
        grid_bars = np.rint(step_count * bars)
        grid_bars = grid_bars[np.diff(grid_bars)[:, 0] >= MIN_BAR_STEPS]
        landscape = np.zeros((layer_count, resolution))
        if len(grid_bars):  # for an empty landscape, persim prints a message and returns a string
            layers = PersLandscapeApprox(0, step_count, resolution, [grid_bars]).values
            landscape[: len(layers)] = layers[:layer_count] / step_count
        return landscape

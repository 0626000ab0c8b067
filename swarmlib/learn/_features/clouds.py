"""The base of the transformers that turn each frame into a point cloud."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ... import topology
from ..._utils.arrays import compute_norms, is_present
from ..._utils.validation import check_int
from ...geometry import displacement
from ...topology._clouds import as_clouds
from ...trajectory import Trajectory, iterate_frame_blocks
from .base import Recordings, TrajectoryTransformer

CLOUD_NAMES = ("positions", "position_velocity", "position_heading", "delayed")

#: `fit` samples at most this many runs, and about this many frames of each, to bound its time.
MAX_SAMPLE_RUNS = 100
SAMPLE_FRAME_COUNT = 3

#: The mean distance uses at most this many agents of a frame, since its cost is quadratic.
MAX_SAMPLE_POINTS = 500


class CloudTransformer(TrajectoryTransformer):
    """Builds clouds from the parameters that `CrockerFeatures` describes."""

    cloud: str | Callable[[Trajectory], Any]
    degrees: Sequence[int]
    every: int
    lag: int

    def _fit_clouds(self, X: Recordings) -> Iterator[topology.Clouds]:
        """Fit everything that the clouds depend on. Return the clouds of a sample of `X`."""
        runs = self._fit_frames_and_units(X)
        self.degrees_ = [
            check_int("Each of degrees", degree, minimum=0) for degree in np.ravel(self.degrees)
        ]
        if not self.degrees_:
            raise ValueError("degrees is empty. Pass (0,), (1,) or (0, 1).")
        stride = math.ceil(len(runs) / MAX_SAMPLE_RUNS)
        sample_runs = [self._prepare_run(run) for run in runs[::stride]]
        self.cloud_options_ = self._fit_cloud_options(sample_runs)
        self.times_ = self._build_clouds(sample_runs[0]).times
        return map(self._build_clouds, sample_runs)  # lazy, since all may not fit in memory

    def _build_clouds(self, run: Trajectory) -> topology.Clouds:
        if callable(self.cloud):
            stride = check_int("every", self.every, minimum=1)
            return as_clouds(self.cloud(run), None, "euclidean")[::stride]
        build_clouds = getattr(topology, self.cloud)
        return build_clouds(run, every=self.every, **self.cloud_options_)

    def _fit_cloud_options(self, runs: list[Trajectory]) -> dict[str, float]:
        if not callable(self.cloud) and self.cloud not in CLOUD_NAMES:
            raise ValueError(
                f"cloud must be one of {CLOUD_NAMES} or a function, not {self.cloud!r}."
            )
        if self.cloud == "delayed":
            return {"lag": self.lag}
        if self.cloud == "position_velocity":
            speeds_by_block = [
                compute_norms(block.velocities[is_present(block.positions)])
                for run in runs
                for block in iterate_frame_blocks(run, with_velocities=True)
            ]
            speed_sum = sum(np.nansum(speeds) for speeds in speeds_by_block)
            speed_count = sum(np.isfinite(speeds).sum() for speeds in speeds_by_block)
            mean_distance = _compute_mean_distance(runs)
            return {"weight": mean_distance * speed_count / speed_sum if speed_sum else 0.0}
        is_periodic = all(run.box is not None and np.isfinite(run.box).any() for run in runs)
        if self.cloud == "position_heading" and not is_periodic:
            return {"length": 2 * _compute_mean_distance(runs)}
        return {}


def sample_frames(point_counts: np.ndarray) -> np.ndarray:
    """Return evenly spaced indices of frames with two or more points, starting with the last."""
    frame_indices = np.flatnonzero(point_counts >= 2)
    stride = max(len(frame_indices) // SAMPLE_FRAME_COUNT, 1)
    return frame_indices[::-stride]


def _compute_mean_distance(runs: list[Trajectory]) -> float:
    """Return the mean distance between two agents of one frame, in a sample of the frames."""
    frame_means = []
    for run in runs:
        clouds = topology.positions(run)
        for frame_index in sample_frames(clouds.point_counts):
            points = clouds.get_frame(frame_index)
            points = points[:: math.ceil(len(points) / MAX_SAMPLE_POINTS)]
            distances = compute_norms(displacement(points[:, None], points, run.box))
            pair_count = len(points) * (len(points) - 1)
            frame_means.append(distances.sum() / pair_count)
    if not any(frame_means):
        raise ValueError(
            "X has no frame with two agents at distinct positions, so the length scale of cloud "
            "cannot be fitted."
        )
    return float(np.mean(frame_means))

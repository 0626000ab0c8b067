"""The recordings' side of a `Fidelity`, with which `assess_fidelity` and `compare` build one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...topology import Crocker
from ...trajectory import Trajectory
from . import statistics
from .result import Fidelity
from .sampling import Samples, Sampling, sample_tracks
from .statistics import Grids


def summarise_rollout(run: Trajectory, grids: Grids) -> dict[str, Any]:
    """Return the arrays that `Baseline.build_fidelity` needs from one measured rollout."""
    samples = sample_tracks(run, grids.sampling.stride)
    crocker_stride = _choose_crocker_stride(len(samples.positions), grids.crocker_frame_count)
    summary, betti = statistics.summarise_samples(samples, grids, crocker_stride)
    return {"summary": statistics.pack_summary(summary), "crocker": betti}


def _choose_crocker_stride(sample_count: int, max_frame_count: int) -> int:
    return max(math.ceil(sample_count / max_frame_count), 1)


class Baseline:
    """The summaries of the held-out data, and of the two real samples that set the scale."""

    def __init__(
        self,
        held_out: Sequence[Samples],
        reference: Sequence[Samples] | None,
        sampling: Sampling,
        traj: Trajectory,
    ) -> None:
        """`traj` is one of the recordings, and gives the units."""
        self.grids = statistics.build_grids(held_out, sampling)
        self._units = {"length_unit": traj.length_unit, "time_unit": traj.time_unit}
        self._longest_part = max(held_out, key=lambda part: len(part.positions))
        self._has_reference = reference is not None
        self._summary = self._summarise_parts(held_out)
        if reference is None:
            halves = statistics.split_interleaved(held_out)
            self._real_pair = [self._summarise_parts(half) for half in halves]
        else:
            self._real_pair = [self._summary, self._summarise_parts(reference)]

    @property
    def summary_size(self) -> int:
        """The length of the "summary" of `summarise_rollout`."""
        return sum(array.size for array in self._summary.values())

    def build_fidelity(
        self,
        summaries: np.ndarray,
        crockers: np.ndarray,
        rollout_frame_count: int,
        *,
        divergences: Sequence[str] = (),
        **settings: Any,
    ) -> Fidelity:
        """Combine the stacked results of `summarise_rollout` for the runs that did not diverge.

        `settings` are further fields of `Fidelity`.
        """
        run_count = len(summaries) + len(divergences)
        rollouts = statistics.unpack_summary(summaries.sum(axis=0), self._summary)
        sampling = self.grids.sampling
        sample_count = math.ceil(rollout_frame_count / sampling.stride)
        stride = _choose_crocker_stride(sample_count, self.grids.crocker_frame_count)
        clouds = self._longest_part.positions[:sample_count:stride]
        examples = {"held out": statistics.compute_betti_numbers(clouds, self.grids)}
        if len(crockers):
            examples["rollout"] = crockers[0]
        return Fidelity(
            statistics.build_statistics(
                self.grids, self._summary, rollouts, self._real_pair, len(summaries) / run_count
            ),
            {name: self._build_crocker(betti, stride) for name, betti in examples.items()},
            runs=run_count,
            divergences=tuple(divergences),
            interval=sampling.interval,
            min_step=sampling.min_step,
            centre=None if sampling.centre is None else tuple(map(float, sampling.centre)),
            has_reference=self._has_reference,
            length_unit=self._units["length_unit"],
            time_unit=self._units["time_unit"],
            **settings,
        )

    def _summarise_parts(self, parts: Sequence[Samples]) -> statistics.Summary:
        stride = _choose_crocker_stride(
            sum(len(part.positions) for part in parts),
            statistics.BLOCK_COUNT * self.grids.crocker_frame_count,
        )
        summaries = [statistics.summarise_samples(part, self.grids, stride)[0] for part in parts]
        return {key: np.sum([summary[key] for summary in summaries], 0) for key in summaries[0]}

    def _build_crocker(self, betti: np.ndarray, stride: int) -> Crocker:
        return Crocker(
            betti.astype(np.int32),
            stride * self.grids.sampling.interval * np.arange(betti.shape[1], dtype=float),
            self.grids.scales,
            self._units["time_unit"],
            self._units["length_unit"],
        )

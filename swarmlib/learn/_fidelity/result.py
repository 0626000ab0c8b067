"""The result of `assess_fidelity`, and its file format."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ..._utils.formatting import format_count
from ..._utils.io import Archive
from ..._utils.validation import FloatArray
from ...topology import Crocker

if TYPE_CHECKING:
    from ..._display.fidelity import FidelityFigure

ARCHIVE = Archive("Fidelity", version=1)

#: The mean is over the same observables with and without an arena, so it omits this one.
WALL_DISTANCE = "wall distance"


class Statistic(NamedTuple):
    """One distribution, time correlation or mean crocker."""

    kind: str  #: "distribution", "correlation" or "crocker"
    grid: FloatArray  #: the edges of a histogram, the lags in time, or the scales
    curves: FloatArray  #: (4, points): held-out data, rollouts, and the two real samples
    distances: FloatArray  #: (2,): held-out data to rollouts, and between the real samples
    ks_distances: FloatArray = np.full(2, np.nan)  #: the same by Kolmogorov–Smirnov


@dataclass(frozen=True, eq=False, repr=False)
class Fidelity:
    """The result of :func:`assess_fidelity`. Print it, or draw it: :func:`~swarmlib.plot.fidelity`.

    Attributes
    ----------
    statistics : dict
        For each row of :meth:`to_dataframe`, its `grid` and four `curves`: those of the held-out
        data, the rollouts and the two real samples.
    crockers : dict of Crocker
        Examples: "held out" and, unless all diverged, "rollout".
    runs, n_agents : int
        The number of rollouts, and of agents in each.
    divergences : tuple of str
        The error message of each rollout that diverged.
    duration, burn_in, interval : float
        The length of a rollout, the part of it that was discarded, and the time between samples.
    min_step : float
        The displacement in one interval up to which an agent has no heading.
    centre : tuple of float, or None
        The origin of the radius. None stands for the group's centroid.
    noise : float
        The mean standard deviation of the tracking noise that was added to the rollouts.
    has_reference : bool
        Whether the real samples are the held-out data and `reference`, or two halves of the former.
    length_unit, time_unit : str
        Those of the recordings, or "" if unknown.

    Examples
    --------
    >>> model = sw.models.Vicsek(1, box=3)
    >>> result = sw.learn.assess_fidelity(model, model.simulate(15, 200, seed=0), n_jobs=1)
    >>> result.runs, result.n_agents, result.divergences
    (8, 15, ())
    """

    statistics: dict[str, Statistic]
    crockers: dict[str, Crocker]
    runs: int
    n_agents: int
    divergences: tuple[str, ...]
    duration: float
    burn_in: float
    interval: float
    min_step: float
    centre: tuple[float, ...] | None
    noise: float
    has_reference: bool
    length_unit: str
    time_unit: str

    @property
    def mean_hellinger(self) -> float:
        """The rollouts' mean Hellinger distance, over the distributions except wall distance."""
        return self._compute_mean_hellinger(0)

    @property
    def real_mean_hellinger(self) -> float:
        """The same as `mean_hellinger`, between the two real samples."""
        return self._compute_mean_hellinger(1)

    def to_dataframe(self) -> pd.DataFrame:
        """Tabulate the rollouts' distances from the held-out data, beside real against real.

        Returns
        -------
        DataFrame
            A row for each statistic that the held-out data define, with its `kind`. `distance` is
            Hellinger's for a "distribution", the root mean square difference for a "correlation",
            and the relative area between the mean curves for a "crocker". `ks` is the
            Kolmogorov–Smirnov distance of a distribution. `real_distance` and `real_ks` are the
            same between the two real samples.

        Examples
        --------
        >>> held_out = sw.models.Vicsek(1, box=3).simulate(15, 200, seed=0)
        >>> result = sw.learn.assess_fidelity(sw.models.Vicsek(4, box=3), held_out, n_jobs=1)
        >>> row = result.to_dataframe().loc["polarisation"]
        >>> print(row.kind, row.distance > 2 * row.real_distance)
        distribution True
        """
        rows = [
            (statistic.kind, *statistic.distances, *statistic.ks_distances)
            for statistic in self.statistics.values()
        ]
        columns = ["kind", "distance", "real_distance", "ks", "real_ks"]
        return pd.DataFrame(rows, pd.Index(list(self.statistics), name="statistic"), columns)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result to a file that :meth:`load` opens.

        Parameters
        ----------
        path : str or path
            Used exactly as given. The usual suffix is ``.npz``.

        Returns
        -------
        None
            The file holds every attribute, and neither the rule nor its rollouts.

        Examples
        --------
        >>> model = sw.models.Vicsek(1, box=3)
        >>> result = sw.learn.assess_fidelity(model, model.simulate(15, 200, seed=0), n_jobs=1)
        >>> result.save("fidelity.npz")
        """
        ARCHIVE.write(path, *encode_fidelity(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Fidelity:
        """Open a file from :meth:`save`. No code in a file is ever run.

        Parameters
        ----------
        path : str or path
            A damaged file, or one of another kind, raises ValueError.

        Returns
        -------
        Fidelity
            With the same table and figure as the one that was saved.

        Examples
        --------
        >>> model = sw.models.Vicsek(1, box=3)
        >>> result = sw.learn.assess_fidelity(model, model.simulate(15, 200, seed=0), n_jobs=1)
        >>> result.save("fidelity.npz")
        >>> sw.learn.Fidelity.load("fidelity.npz").mean_hellinger == result.mean_hellinger
        True
        """
        return ARCHIVE.open(path, decode_fidelity)

    def __repr__(self) -> str:
        time_suffix = f" {self.time_unit}".rstrip()
        real_samples = "the reference against the" if self.has_reference else "two halves of the"
        lines = [
            self._format_headline(),
            f"{format_count(self.runs, 'rollout')} of {format_count(self.n_agents, 'agent')} for "
            f"{self.duration:.4g}{time_suffix}, sampled every {self.interval:.3g}{time_suffix} "
            f"after the first {self.burn_in:.3g}{time_suffix}.",
            f"Real against real: {real_samples} held-out data.",
        ]
        if self.noise:
            noise = f"{self.noise:.2g} {self.length_unit}".rstrip()
            lines.append(f"Tracking noise of {noise} was added to the rollouts.")
        if self.divergences:
            lines.append(f"First divergence: {self.divergences[0]}")
        table = self.to_dataframe().drop(columns="kind").rename_axis(None)
        lines += table.to_string(float_format="{:.2f}".format, na_rep="").splitlines()
        return "\n".join(line.rstrip() for line in lines)

    def _repr_png_(self) -> bytes:
        from ..._display.fidelity import render_fidelity_png  # loads matplotlib

        return render_fidelity_png(self._describe_figure())

    def _describe_figure(self) -> FidelityFigure:
        from ..._display.fidelity import FidelityFigure

        return FidelityFigure(
            self._format_headline(),
            self.statistics,
            self.crockers,
            self.has_reference,
            has_fixed_centre=self.centre is not None,
            length_unit=self.length_unit,
            time_unit=self.time_unit,
        )

    def _format_headline(self) -> str:
        headline = f"Mean Hellinger distance {self.mean_hellinger:.2f}"
        if not math.isnan(self.real_mean_hellinger):
            headline += f" (real against real {self.real_mean_hellinger:.2f})"
        if self.divergences:
            headline += f". {len(self.divergences)} of {self.runs} rollouts DIVERGED"
        return headline

    def _compute_mean_hellinger(self, pair_index: int) -> float:
        distances = [
            statistic.distances[pair_index]
            for name, statistic in self.statistics.items()
            if statistic.kind == "distribution" and name != WALL_DISTANCE
        ]
        return float(np.mean(distances))


def encode_fidelity(result: Fidelity, prefix: str = "") -> tuple[dict, dict[str, Any]]:
    """Return the header and the arrays of a file. The keys of the arrays start with `prefix`."""
    arrays: dict[str, Any] = {}
    for index, statistic in enumerate(result.statistics.values()):
        arrays[f"{prefix}grid_{index}"] = statistic.grid
        arrays[f"{prefix}curves_{index}"] = statistic.curves
        arrays[f"{prefix}distances_{index}"] = [statistic.distances, statistic.ks_distances]
    for index, crocker in enumerate(result.crockers.values()):
        arrays[f"{prefix}betti_{index}"] = crocker.betti
        arrays[f"{prefix}times_{index}"] = crocker.times
        arrays[f"{prefix}scales_{index}"] = crocker.scales
    header = {
        "statistics": {name: statistic.kind for name, statistic in result.statistics.items()},
        "crockers": list(result.crockers),
        "runs": result.runs,
        "n_agents": result.n_agents,
        "divergences": result.divergences,
        "duration": result.duration,
        "burn_in": result.burn_in,
        "interval": result.interval,
        "min_step": result.min_step,
        "centre": result.centre,
        "noise": result.noise,
        "has_reference": result.has_reference,
        "length_unit": result.length_unit,
        "time_unit": result.time_unit,
    }
    return header, arrays


def decode_fidelity(header: dict, arrays: Mapping[str, Any], prefix: str = "") -> Fidelity:
    """Invert `encode_fidelity`."""
    statistics = {
        name: Statistic(
            kind,
            arrays[f"{prefix}grid_{index}"],
            arrays[f"{prefix}curves_{index}"],
            *arrays[f"{prefix}distances_{index}"],
        )
        for index, (name, kind) in enumerate(header["statistics"].items())
    }
    crockers = {
        name: Crocker(
            arrays[f"{prefix}betti_{index}"],
            arrays[f"{prefix}times_{index}"],
            arrays[f"{prefix}scales_{index}"],
            header["time_unit"],
            header["length_unit"],
        )
        for index, name in enumerate(header["crockers"])
    }
    return Fidelity(
        statistics,
        crockers,
        runs=header["runs"],
        n_agents=header["n_agents"],
        divergences=tuple(header["divergences"]),
        duration=header["duration"],
        burn_in=header["burn_in"],
        interval=header["interval"],
        min_step=header["min_step"],
        centre=None if header["centre"] is None else tuple(header["centre"]),
        noise=header["noise"],
        has_reference=header["has_reference"],
        length_unit=header["length_unit"],
        time_unit=header["time_unit"],
    )

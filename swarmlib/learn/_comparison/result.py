"""Rank several models by their similarity to an observed trajectory, and test the fit of each."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from ..._utils.validation import FloatArray, check_probability
from .._fidelity.result import Fidelity
from .adequacy import assess_adequacy
from .distance_statistics import RunIndices
from .distributions import DistributionSample
from .file_format import read_comparison, write_comparison
from .ranking import rank_models
from .verdict import describe_outcomes, describe_preferences

if TYPE_CHECKING:
    import xarray

#: The default equivalence margin, a Kolmogorov–Smirnov distance. Two normal distributions are
#: this far apart when their means differ by 0.64 standard deviations. At 0.2, a 45-minute
#: simulation of 20 aphids is often too short to confirm its own model.
DEFAULT_MARGIN = 0.25


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of :func:`compare`. :meth:`verdict` summarises it.

    Attributes
    ----------
    models : list of str
        The names of the models.
    separations : dict of arrays (1 + models × runs, the same)
        For each summary, the root mean square difference between every two trajectories. The
        observation comes first, and then the runs of each model.
    distributions : dict
        By model and quantity, the distributions that :meth:`compare_distributions` tabulates.
    threshold : float
        The speed up to which an agent counted as resting.
    noise : dict
        By model, the mean standard deviation of the tracking noise that was added to its runs.
    deterministic_models : tuple of str
        The models whose runs are identical before noise is added.
    length_unit, time_unit : str
        Those of the observation, or "" if unknown.
    fidelity : dict of Fidelity
        By model, the statistics of :func:`assess_fidelity` for its runs. These start from the
        observation, have its length and gaps, and have no burn-in.

    Examples
    --------
    >>> models = {"calm": sw.models.Vicsek(1, box=3), "noisy": sw.models.Vicsek(4, box=3)}
    >>> observed = models["calm"].simulate(15, duration=40, seed=0)
    >>> comparison = sw.learn.compare(observed, models, runs=20, n_jobs=1)
    >>> comparison.models, comparison.separations["P"].shape
    (['calm', 'noisy'], (41, 41))
    """

    models: list[str]
    separations: dict[str, FloatArray]
    distributions: dict[str, dict[str, DistributionSample]] = field(default_factory=dict)
    threshold: float = 0.0
    noise: dict[str, float] = field(default_factory=dict)
    deterministic_models: tuple[str, ...] = ()
    length_unit: str = ""
    time_unit: str = ""
    fidelity: dict[str, Fidelity] = field(default_factory=dict)

    def distances(self) -> pd.DataFrame:
        """Tabulate each run's distance to the observation.

        Returns
        -------
        DataFrame (models × runs, 9)
            Indexed by model, with a column for each summary. A distance is a root mean square
            difference, in the unit of its summary.

        Examples
        --------
        >>> models = {"calm": sw.models.Vicsek(1, box=3), "noisy": sw.models.Vicsek(4, box=3)}
        >>> observed = models["calm"].simulate(15, duration=40, seed=0)
        >>> comparison = sw.learn.compare(observed, models, runs=20, n_jobs=1)
        >>> distances = comparison.distances()
        >>> distances.shape, distances.P.groupby("model").mean().idxmin()
        ((40, 9), 'calm')
        """
        table = pd.DataFrame({name: matrix[0, 1:] for name, matrix in self.separations.items()})
        return table.set_axis(pd.Index(self.models, name="model").repeat(self._run_count))

    def differences(
        self, level: float = 0.95, *, experiments: int = 1, method: str = "score"
    ) -> pd.DataFrame:
        """Rank each pair of models by each summary, with confidence intervals.

        The intervals hold simultaneously (Bonferroni), over every summary, pair and experiment.

        Parameters
        ----------
        level : float
            The confidence level.
        experiments : int
            The number of experiments that you will report, for the Bonferroni correction.
        method : "score" or "distance"
            A model's score is E d(X, y) - E d(X, X') / 2, for runs X and X' and the observation y:
            the energy score of Gneiting and Raftery (2007), whose expectation the true model
            minimises. The interval allows for the sampling variability of the observation, by
            substituting each run for it.

            "distance" compares the mean distances by Welch's test, as Ulmer et al. (2019) do.
            That favours a model whose runs vary little, and takes the observation as exact, so
            it is often confident and wrong. It is here as a baseline.

        Returns
        -------
        DataFrame
            A row for each summary and pair of models, `first` and `second`, indexed by summary.
            `difference` is positive if `first` is better, with the interval `low` to `high`.
            `preferred` names the better model, or is "" if the interval includes 0.

        Examples
        --------
        >>> models = {"calm": sw.models.Vicsek(1, box=3), "noisy": sw.models.Vicsek(4, box=3)}
        >>> observed = models["calm"].simulate(15, duration=40, seed=0)
        >>> comparison = sw.learn.compare(observed, models, runs=20, n_jobs=1)
        >>> comparison.differences().preferred[["P", "moving"]].to_dict()
        {'P': 'calm', 'moving': ''}
        """
        return rank_models(self.separations, self._runs_by_model, level, experiments, method)

    def compare_distributions(self, level: float = 0.95) -> pd.DataFrame:
        """Measure how far each model's distributions are from the observed ones.

        Parameters
        ----------
        level : float
            The confidence level of `upper_bound`.

        Returns
        -------
        DataFrame
            A row for each model and quantity: speed, turning angle, neighbour distance and, for a
            model with an arena, wall distance. `discrepancy` is the Kolmogorov–Smirnov distance
            between the observation and the pooled runs. `upper_bound` is a confidence bound on it,
            which allows for sampling variability and for `start_correlation`, the part of a run
            that is inherited from the observed start. If that exceeds a half, the bound is 1.

        Examples
        --------
        These models share their speed, and differ in their turns:

        >>> models = {"calm": sw.models.Vicsek(1, box=3), "noisy": sw.models.Vicsek(4, box=3)}
        >>> observed = models["calm"].simulate(15, duration=40, seed=0)
        >>> comparison = sw.learn.compare(observed, models, runs=20, n_jobs=1)
        >>> comparison.compare_distributions().discrepancy["noisy"].lt(0.25).to_dict()
        {'speed': True, 'turning angle': False, 'neighbour distance': True}
        """
        level = check_probability("level", level)
        rows = [
            (
                model,
                quantity,
                sample.compute_discrepancy(),
                sample.compute_upper_bound(level),
                sample.start_correlation,
            )
            for model, samples in self.distributions.items()
            for quantity, sample in samples.items()
        ]
        columns = ["model", "quantity", "discrepancy", "upper_bound", "start_correlation"]
        return pd.DataFrame(rows, columns=columns).set_index(["model", "quantity"])

    def adequacy(self, level: float = 0.95, *, margin: float = DEFAULT_MARGIN) -> pd.DataFrame:
        """Test, for each model, whether the observation is exchangeable with its runs.

        Among the observation and the runs, each has a mean distance to the others. Its `oddness` is
        the z-score of that mean among theirs, in the summary or distribution where that is largest,
        its `worst`. This is a permutation test, so it assumes no normal distribution.

        Parameters
        ----------
        level : float
            The confidence level.
        margin : float
            The equivalence margin: the largest Kolmogorov–Smirnov distance that counts as a fit.

        Returns
        -------
        DataFrame
            A row for each model, with the observation's `oddness` and `worst`. `p` is the fraction
            of the trajectories with at least that `oddness`, and is at least 1 / (runs + 1).
            `fits` is True only for the outcome "fits" of :meth:`classify_models`. False means
            either rejected or undecided.

        Examples
        --------
        >>> models = {"calm": sw.models.Vicsek(1, box=3), "noisy": sw.models.Vicsek(4, box=3)}
        >>> observed = models["calm"].simulate(15, duration=40, seed=0)
        >>> comparison = sw.learn.compare(observed, models, runs=20, n_jobs=1)
        >>> print(comparison.adequacy().p["noisy"].round(3))  # 1 / 21
        0.048
        """
        table = self._test_models(level, margin)
        table.insert(0, "fits", table.pop("outcome") == "fits")
        return table

    def classify_models(self, level: float = 0.95, *, margin: float = DEFAULT_MARGIN) -> pd.Series:
        """Decide whether each model fits the observation.

        A model does not fit if the `p` of :meth:`adequacy` is at most 1 - `level`. It fits if `p`
        is greater, and every `upper_bound` of :meth:`compare_distributions` is below `margin`.
        Otherwise the observation is too short to decide.

        The runs of a deterministic model cannot show the effect of an error in the start. So it
        is rejected only if a `discrepancy` also exceeds `margin`.

        Parameters
        ----------
        level : float
            The confidence level.
        margin : float
            The equivalence margin: the largest Kolmogorov–Smirnov distance that counts as a fit.

        Returns
        -------
        Series of str
            "fits", "does not fit" or "undecided", indexed by model.

        Examples
        --------
        Forty steps reject the wrong model, but are too few to confirm the true one:

        >>> models = {"calm": sw.models.Vicsek(1, box=3), "noisy": sw.models.Vicsek(4, box=3)}
        >>> observed = models["calm"].simulate(15, duration=40, seed=0)
        >>> comparison = sw.learn.compare(observed, models, runs=20, n_jobs=1)
        >>> comparison.classify_models().to_dict()
        {'calm': 'undecided', 'noisy': 'does not fit'}
        """
        return self._test_models(level, margin).outcome

    def verdict(
        self, level: float = 0.95, *, experiments: int = 1, margin: float = DEFAULT_MARGIN
    ) -> str:
        """Describe :meth:`differences` and :meth:`classify_models` in a few sentences.

        Parameters
        ----------
        level : float
            The confidence level.
        experiments : int
            The number of experiments that you will report, for the Bonferroni correction.
        margin : float
            The equivalence margin: the largest Kolmogorov–Smirnov distance that counts as a fit.

        Returns
        -------
        str
            A line for each preference between two models, and then one for each model's outcome.

        Examples
        --------
        >>> models = {"calm": sw.models.Vicsek(1, box=3), "noisy": sw.models.Vicsek(4, box=3)}
        >>> observed = models["calm"].simulate(15, duration=40, seed=0)
        >>> comparison = sw.learn.compare(observed, models, runs=20, n_jobs=1)
        >>> print(comparison.verdict())
        calm is preferred to noisy by: P, ...
        calm is undecided (p = ...): the observation is too short, since ...
        noisy does not fit, least of all in turning angle (p = 0.048).
        """
        tests = self._test_models(level, margin)
        lines = []
        if len(self.models) > 1:
            lines += describe_preferences(self.differences(level, experiments=experiments), tests)
        lines += describe_outcomes(tests, self.distributions, self.noise, level, margin)
        return "\n".join(lines)

    def to_xarray(self) -> xarray.Dataset:
        """Label each run's distance to the observation.

        Returns
        -------
        xarray.Dataset
            A variable (model, run) for each column of :meth:`distances`, with its unit in
            ``attrs["units"]`` if that is known.

        Examples
        --------
        >>> models = {"calm": sw.models.Vicsek(1, box=3), "noisy": sw.models.Vicsek(4, box=3)}
        >>> observed = models["calm"].simulate(15, duration=40, seed=0)
        >>> distances = sw.learn.compare(observed, models, runs=20, n_jobs=1).to_xarray()
        >>> distances.P.mean("run").idxmin("model").item()
        'calm'
        """
        import xarray

        variables = {}
        for name, matrix in self.separations.items():
            unit = self.length_unit if name == "D_NN" else "1"
            distances = matrix[0, 1:].reshape(len(self.models), -1).copy()
            variables[name] = (("model", "run"), distances, {"units": unit} if unit else {})
        return xarray.Dataset(variables, {"model": self.models, "run": np.arange(self._run_count)})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the comparison to a file that :meth:`load` opens.

        Parameters
        ----------
        path : str or path
            Used exactly as given. The usual suffix is ``.npz``.

        Returns
        -------
        None
            The file holds every attribute, and neither the models nor their runs.

        Examples
        --------
        >>> models = {"calm": sw.models.Vicsek(1, box=3), "noisy": sw.models.Vicsek(4, box=3)}
        >>> observed = models["calm"].simulate(15, duration=40, seed=0)
        >>> sw.learn.compare(observed, models, runs=20, n_jobs=1).save("comparison.npz")
        >>> sw.learn.Comparison.load("comparison.npz")
        <Comparison: calm, noisy; 20 runs each>
        """
        write_comparison(path, self)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open a file from :meth:`save`. No code in a file is ever run.

        Parameters
        ----------
        path : str or path
            A file from this version of the library, or an earlier one.

        Returns
        -------
        Comparison
            With the same tables, verdict and figure as the one that was saved.

        Examples
        --------
        >>> models = {"calm": sw.models.Vicsek(1, box=3), "noisy": sw.models.Vicsek(4, box=3)}
        >>> observed = models["calm"].simulate(15, duration=40, seed=0)
        >>> comparison = sw.learn.compare(observed, models, runs=20, n_jobs=1)
        >>> comparison.save("comparison.npz")
        >>> sw.learn.Comparison.load("comparison.npz").verdict() == comparison.verdict()
        True
        """
        return cls(**read_comparison(path))

    def __repr__(self) -> str:
        return f"<Comparison: {', '.join(self.models)}; {self._run_count} runs each>"

    @property
    def _run_count(self) -> int:
        """The number of runs of each model."""
        return (len(self.separations["P"]) - 1) // len(self.models)

    @property
    def _runs_by_model(self) -> dict[str, RunIndices]:
        """The rows of each model's runs in a matrix of `separations`."""
        run_indices = 1 + np.arange(len(self.models) * self._run_count)
        return dict(zip(self.models, run_indices.reshape(len(self.models), -1)))

    def _test_models(self, level: float, margin: float) -> pd.DataFrame:
        """Return the table of `adequacy`, with the column `outcome` instead of `fits`."""
        tests = []
        for model, runs in self._runs_by_model.items():
            samples = self.distributions.get(model, {})
            is_deterministic = model in self.deterministic_models
            test = assess_adequacy(self.separations, runs, samples, is_deterministic, level, margin)
            tests.append(test)
        return pd.DataFrame(tests, pd.Index(self.models, name="model"))

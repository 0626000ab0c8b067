"""Estimates of continuous parameters, with intervals, for a model that can only be simulated."""

import os
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._utils.validation import (
    FloatArray,
    as_float_array,
    check_int,
    check_probability,
    get_common_step,
)
from ...trajectory import Trajectory, convert_units
from .estimate import Estimate, build_estimate
from .file_format import InferenceState, read_inference, write_inference
from .misfit import MisfitTest
from .posterior import PosteriorSampler
from .prior_simulations import SimulationSetup, build_setup, run_prior_sweep
from .priors import Prior, as_distributions, restore_prior
from .summary_signature import SummarySignature, build_signature

#: The smallest p-value is 1 / (simulations + 1), which must be well below `MISFIT_ALPHA`.
MIN_SIMULATIONS = 200

#: A column that varies by less than this fraction of its magnitude varies only by rounding.
MIN_RELATIVE_STD = 1e-6


class Inference:
    """Infer the parameters of a swarm from simulations. See :meth:`simulate`.

    A regression predicts the parameters from the features. The uncertainty of a new prediction
    comes from its leave-one-out errors on the simulations with the nearest predictions. This is
    approximate Bayesian computation, with a learnt summary and a regression adjustment.

    Parameters
    ----------
    prior : dict
        For each parameter, (low, high) or a continuous ``scipy.stats`` distribution.
    parameters : array (simulations, len(prior))
        Drawn from the prior. At least 200; a thousand or more give narrower intervals.
    features : array (simulations, ...)
        Their summaries, such as Betti numbers. If all are integers, they are treated as counts.
        Otherwise each is standardised, so its unit does not matter.
    summarise : function, optional
        From a Trajectory to its features, so that :meth:`estimate` accepts one.

    Examples
    --------
    Infer a mean from nine noisy measurements of it:

    >>> rng = np.random.default_rng(0)
    >>> means = rng.uniform(0, 10, (200, 1))
    >>> inference = sw.learn.Inference({"mean": (0, 10)}, means, rng.normal(means, 1, (200, 9)))
    >>> round(inference.estimate(np.full(9, 5.0)).value["mean"])
    5
    """

    def __init__(
        self,
        prior: Prior,
        parameters: ArrayLike,
        features: ArrayLike,
        summarise: Callable[[Trajectory], ArrayLike] | None = None,
    ) -> None:
        self.prior = as_distributions(prior)
        self.summarise = summarise
        self._setup: SimulationSetup | None = None
        self._signature: SummarySignature | None = None
        # The latest presence mask of an observation, and the Inference that was trained with it.
        self._masked_cache: tuple[NDArray[np.bool_], Inference] | None = None

        parameter_values = as_float_array("parameters", parameters)
        feature_values = as_float_array("features", features)
        simulation_count = check_int("len(features)", len(feature_values), minimum=MIN_SIMULATIONS)
        self._feature_shape = feature_values.shape[1:]
        feature_rows = feature_values.reshape(simulation_count, -1)
        # A column is all NaN if, for example, its frame is empty in every run.
        self._column_mask = ~np.isnan(feature_rows).all(axis=0)
        self._column_scales = _compute_column_scales(feature_rows[:, self._column_mask])
        points = self._transform_features(feature_values)

        expected_shape = (simulation_count, len(self.prior))
        if parameter_values.shape != expected_shape:
            raise ValueError(
                f"parameters must have shape {expected_shape}, not {parameter_values.shape}."
            )
        if not np.ptp(points, axis=0).any():
            raise ValueError(
                f"All {simulation_count} rows of features are identical. Use a summary that "
                "depends on the parameters, such as a crocker with other scales."
            )
        # The regression predicts each parameter's cumulative probability under its prior.
        probabilities = [
            distribution.cdf(column)
            for distribution, column in zip(self.prior.values(), parameter_values.T)
        ]
        self._sampler = PosteriorSampler(points, np.transpose(probabilities))
        self._misfit_test = MisfitTest(points)
        self._training_data = (parameter_values.copy(), _copy_compactly(feature_values))

    @classmethod
    def simulate(
        cls,
        model: Callable[..., Any],
        prior: Prior,
        summarise: Callable[[Trajectory], ArrayLike],
        simulations: int = 2000,
        *,
        seed: int = 0,
        folder: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
        **run: Any,
    ) -> Inference:
        """Draw parameters from the `prior`, and learn from a :func:`~swarmlib.sweep` over them.

        Each draw gives ``summarise(model(**draw).simulate(seed=..., **run))``.

        Parameters
        ----------
        model : callable
            Any class of :mod:`swarmlib.models`, a ``functools.partial`` of one, or your own.
        prior : dict
            For each parameter, (low, high) or a continuous ``scipy.stats`` distribution.
        summarise : callable
            From a Trajectory to an array of features, whose shape is the same for every run.
        simulations : int
            The number of draws, at least 200.
        seed, folder, n_jobs
            As in :func:`~swarmlib.sweep`.
        **run
            `n_agents`, `duration` and `record_every`, to match the swarm that you will observe.

        Returns
        -------
        Inference
            Trained. Its :meth:`estimate` takes a Trajectory.

        Examples
        --------
        >>> from functools import partial
        >>> model = partial(sw.models.Vicsek, box=3)
        >>> options = {"n_agents": 20, "duration": 20}
        >>> inference = sw.learn.Inference.simulate(
        ...     model, {"noise": (0, 6)}, sw.order.alignment, 200, n_jobs=1, **options
        ... )
        >>> observed = model(noise=2).simulate(seed=1, **options)
        >>> round(inference.estimate(observed).value["noise"])
        2
        """
        check_int("simulations", simulations, minimum=MIN_SIMULATIONS)
        sweep_options = {"repeats": simulations, "seed": seed, "folder": folder, "n_jobs": n_jobs}
        results = run_prior_sweep(model, prior, summarise, run, sweep_options)
        inference = cls(prior, results["parameters"], results["features"], summarise)
        inference._setup = build_setup(model, inference.prior, results, run, sweep_options)
        inference._signature = build_signature(summarise, inference._setup.probe)
        return inference

    def estimate(self, observed: Trajectory | ArrayLike, level: float = 0.9) -> Estimate:
        """Estimate the parameters of one swarm.

        After :meth:`simulate`, a trajectory is converted to the units of the simulations. If it
        has absent agents, the simulations are run again with the same gaps, which takes as long as
        the original sweep.

        Parameters
        ----------
        observed : Trajectory or array
            The swarm, or its features, with the shape of one simulation's.
        level : float
            The nominal coverage of the intervals.

        Returns
        -------
        Estimate
            Posterior medians, intervals and draws. If the swarm is unlike the simulations, its
            `misfit` is True and the medians are NaN.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> means = rng.uniform(0, 10, (200, 1))
        >>> inference = sw.learn.Inference({"mean": (0, 10)}, means, rng.normal(means, 1, (200, 9)))
        >>> low, high = inference.estimate(np.full(9, 5.0)).interval["mean"]
        >>> low < 5 < high, high - low < 2
        (True, True)
        """
        if not isinstance(observed, Trajectory):
            return self.estimate_many(np.asarray(observed)[None], level)[0]
        if self.summarise is None:
            raise TypeError(
                "observed is a Trajectory, but this Inference has summarise=None. Pass the "
                "trajectory's features, or give summarise to Inference or Inference.load."
            )
        level = check_probability("level", level)
        inference = self
        if setup := self._setup:
            observed = convert_units(observed, setup.probe.length_unit, setup.probe.time_unit)
            if not get_common_step(observed.dt, setup.probe.dt):
                raise ValueError(
                    f"observed has dt = {observed.dt:g}, but the simulations have dt = "
                    f"{setup.probe.dt:g}. Slice it to match, or simulate with "
                    f"record_every={observed.dt:g}."
                )
            inference = self._match_gaps(observed, setup, self.summarise)
        return inference.estimate(np.asarray(self.summarise(observed)), level)

    def estimate_many(self, features: ArrayLike, level: float = 0.9) -> list[Estimate]:
        """Estimate the parameters of several swarms from their features.

        Parameters
        ----------
        features : array (swarms, ...)
            Each row has the shape of one simulation's features.
        level : float
            The nominal coverage of the intervals.

        Returns
        -------
        list of Estimate
            One for each row, as from :meth:`estimate`.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> means = rng.uniform(0, 10, (200, 1))
        >>> inference = sw.learn.Inference({"mean": (0, 10)}, means, rng.normal(means, 1, (200, 9)))
        >>> estimates = inference.estimate_many([np.full(9, 3.0), np.full(9, 7.0)])
        >>> [round(estimate.value["mean"]) for estimate in estimates]
        [3, 7]
        """
        level = check_probability("level", level)
        points = self._transform_features(features)
        probability_samples = self._sampler.sample_targets(points)
        p_values = self._misfit_test.compute_p_values(points)
        return [
            build_estimate(self.prior, samples, float(p_value), level)
            for samples, p_value in zip(probability_samples, p_values)
        ]

    def save(self, path: str | os.PathLike[str], *, example: Trajectory | None = None) -> None:
        """Write the simulations' parameters and features to a file that :meth:`load` opens.

        Functions cannot be saved. To recognise `summarise`, the file holds one trajectory and its
        features, or else a hash of the function's code.

        Parameters
        ----------
        path : str or path
            Used exactly as given. The usual suffix is ``.npz``.
        example : Trajectory, optional
            That trajectory. After :meth:`simulate` it is a simulation by default. Otherwise pass
            one, since the hash also changes with the version of Python or of a library.

        Returns
        -------
        None
            The file includes the simulations that :meth:`estimate` last ran for absent agents.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> means = rng.uniform(0, 10, (200, 1))
        >>> inference = sw.learn.Inference({"mean": (0, 10)}, means, rng.normal(means, 1, (200, 9)))
        >>> inference.save("inference.npz")
        >>> round(sw.learn.Inference.load("inference.npz").estimate(np.full(9, 5.0)).value["mean"])
        5
        """
        signature = self._signature
        if self.summarise is not None and (signature is None or example is not None):
            signature = build_signature(self.summarise, example)
        masked_data = None
        if self._masked_cache is not None:
            present_mask, masked_inference = self._masked_cache
            masked_data = (present_mask, *masked_inference._training_data)
        state = InferenceState(*self._training_data, signature, self._setup, masked_data)
        write_inference(path, self.prior, state)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        summarise: Callable[[Trajectory], ArrayLike] | None = None,
        *,
        model: Callable[..., Any] | None = None,
        prior: Prior | None = None,
        folder: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
        **run: Any,
    ) -> Self:
        """Open a file from :meth:`save`, and repeat the regression. No code in a file is ever run.

        Parameters
        ----------
        path : str or path
            A file from this version of the library, or an earlier one.
        summarise : callable, optional
            As before. :meth:`estimate` needs it for a Trajectory, but not for features.
        model : callable, optional
            As in :meth:`simulate`. :meth:`estimate` needs it for a trajectory with absent agents.
        prior : dict, optional
            Needed only if it has a distribution that is not a named one of ``scipy.stats``.
        folder, n_jobs
            As in :func:`~swarmlib.sweep`, for the runs of `model`.
        **run
            With `model`, those options of :meth:`simulate` that are objects, such as `start`.
            Numbers and strings are saved.

        Returns
        -------
        Inference
            With the estimates of the one that was saved.

        Raises
        ------
        ValueError
            If `summarise`, `model` or `prior` does not match the file. Of a `summarise` that is
            random, only the shape of the result can be checked.

        Examples
        --------
        >>> from functools import partial
        >>> model = partial(sw.models.Vicsek, box=3)
        >>> options = {"n_agents": 20, "duration": 20}
        >>> inference = sw.learn.Inference.simulate(
        ...     model, {"noise": (0, 6)}, sw.order.alignment, 200, n_jobs=1, **options
        ... )
        >>> inference.save("inference.npz")
        >>> reopened = sw.learn.Inference.load("inference.npz", sw.order.alignment)
        >>> observed = model(noise=2).simulate(seed=1, **options)
        >>> round(reopened.estimate(observed).value["noise"])
        2
        """
        prior_records, state = read_inference(path)
        prior = restore_prior(prior_records, prior)
        if summarise is not None and state.signature is not None:
            state.signature.check_function(summarise)
        setup = state.setup
        if setup is not None and model is not None:
            setup = setup.attach_model(model, prior, run, {"folder": folder, "n_jobs": n_jobs})
        elif run:
            raise TypeError(
                f"load() got the options {list(run)}, which require model= and a file from "
                "Inference.simulate."
            )
        inference = cls(prior, state.parameters, state.features, summarise)
        inference._setup = setup
        inference._signature = state.signature
        if state.masked_data is not None:
            present_mask, parameters, features = state.masked_data
            inference._masked_cache = (present_mask, Inference(prior, parameters, features))
        return inference

    def _match_gaps(
        self,
        observed: Trajectory,
        setup: SimulationSetup,
        summarise: Callable[[Trajectory], ArrayLike],
    ) -> Inference:
        """Return an Inference whose simulations have the same absent agents as `observed`."""
        present_mask = setup.find_present_mask(observed)
        if present_mask is None:
            return self
        if self._masked_cache is None or not np.array_equal(self._masked_cache[0], present_mask):
            results = setup.run_masked_sweep(self.prior, summarise, present_mask)
            inference = Inference(self.prior, results["parameters"], results["features"])
            self._masked_cache = (present_mask, inference)
        return self._masked_cache[1]

    def _transform_features(self, features: ArrayLike) -> FloatArray:
        """Validate, flatten and scale `features`, so that Euclidean distances can compare them."""
        values = as_float_array("features", features)
        if values.shape[1:] != self._feature_shape or not values.size:
            raise ValueError(
                f"features has rows of shape {values.shape[1:]}, but the simulations have "
                f"{self._feature_shape}. Apply the same summary to the same frames."
            )
        rows = values.reshape(len(values), -1)[:, self._column_mask]
        if not rows.size or not np.isfinite(rows).all():
            raise ValueError("features contains NaN or inf. Exclude frames with no agents.")
        return _compute_signed_roots(rows / self._column_scales)


def _copy_compactly(values: FloatArray) -> np.ndarray:
    """Return a copy of `values`, in the smallest integer type if they are counts."""
    if (values == np.clip(np.rint(values), 0, np.iinfo(np.uint32).max)).all():
        return values.astype(np.min_scalar_type(int(values.max())))
    return values.copy()


def _compute_signed_roots(values: FloatArray) -> FloatArray:
    """Return sign(x) √|x|, which stabilises the variance of counts."""
    return np.copysign(np.sqrt(np.abs(values)), values)


def _compute_column_scales(values: FloatArray) -> FloatArray:
    """Return a divisor for each column: 1 if all are counts, or else one that cancels its unit."""
    if not np.isfinite(values).all() or (values == np.rint(values)).all():
        return np.ones(values.shape[1])
    # The features are compared by their square roots, which get a standard deviation of 1.
    roots = _compute_signed_roots(values)
    root_stds = np.maximum(roots.std(axis=0), MIN_RELATIVE_STD * np.abs(roots).mean(axis=0))
    return np.where(root_stds > 0, root_stds**2, 1.0)

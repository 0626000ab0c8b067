"""Fit the four response curves of the aphid model to tracks."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..._spatial.arena import Circle
from ..._utils.arrays import compute_norms
from ..._utils.units import METRES_PER_UNIT
from ..._utils.validation import (
    FloatArray,
    as_float_array,
    check_float,
    check_int,
    check_probability,
    get_common_step,
)
from ...models import Aphids
from ...models._aphids import RESPONSE_CURVES, WALL_TOLERANCE
from ...trajectory import Trajectory, as_trajectories, get_common_units
from .curves import draw_block_weights, fit_response_curve
from .steps import collect_steps, estimate_speed_threshold

#: The default margin is the radius over this. A wider one excludes more reflections, and more data.
RADIUS_TO_MARGIN_RATIO = 20

#: Tracks are assumed to be in the published arena only if they reach this fraction of its radius.
MIN_RADIUS_FRACTION = 0.9


@dataclass(frozen=True, eq=False, repr=False)
class AphidFit:
    """The result of :func:`fit_aphids`. Printing it shows :meth:`table`.

    Attributes
    ----------
    model : Aphids
        With the fitted curves, ready to simulate.
    control : Aphids
        The best model without interactions: each curve is constant at its mean.
    resampled : list of Aphids
        The fit to each resampling of the tracks.
    steps : dict
        For each curve, the (distances, outcomes) that it was fitted to, as arrays (steps,).
    threshold : float
        The speed up to which an agent counted as resting.
    length_unit, time_unit : str
        Of all the above: the first known units of the tracks.

    Examples
    --------
    >>> tracks = sw.models.Aphids().simulate(20, duration=300, seed=0)
    >>> fit = sw.learn.fit_aphids(tracks, resamples=10)
    >>> fit.model.interacting, fit.control.interacting, len(fit.resampled)
    (True, False, 10)
    """

    model: Aphids
    control: Aphids
    resampled: list[Aphids]
    steps: dict[str, tuple[FloatArray, FloatArray]]
    threshold: float = 0.0
    length_unit: str = ""
    time_unit: str = ""

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the parameters of the curves, with bootstrap percentile intervals.

        Parameters
        ----------
        level : float
            The confidence level.

        Returns
        -------
        DataFrame (13, 3)
            Indexed by curve and parameter, with the columns `estimate`, `low` and `high`. Ranges
            and strides are in `length_unit`, and the other parameters are dimensionless.

        Examples
        --------
        >>> tracks = sw.models.Aphids().simulate(20, duration=300, seed=0)
        >>> fit = sw.learn.fit_aphids(tracks, resamples=10)
        >>> fit.table().estimate["stride"].round(4).to_dict()  # the simulation's own values
        {'near': 0.0003, 'far': 0.0013, 'range': 0.0074}
        """
        labels = [(curve, name) for curve, names in RESPONSE_CURVES.items() for name in names]
        index = pd.MultiIndex.from_tuples(labels, names=["curve", "parameter"])
        estimates = _flatten_parameters(self.model)
        samples = [_flatten_parameters(model) for model in self.resampled]
        low, high = _compute_percentile_interval(samples, level)
        return pd.DataFrame({"estimate": estimates, "low": low, "high": high}, index)

    def bands(self, distance: ArrayLike, level: float = 0.95) -> dict[str, FloatArray]:
        """Compute a pointwise bootstrap confidence band for each curve.

        Parameters
        ----------
        distance : array (...)
            To the nearest neighbour, in `length_unit`.
        level : float
            The confidence level.

        Returns
        -------
        dict of arrays (2, ...)
            The lower and upper limits of "stop", "go", "stride" and "straightness".

        Examples
        --------
        An aphid is likelier to stop 2 mm from a neighbour than 5 cm from it:

        >>> tracks = sw.models.Aphids().simulate(20, duration=300, seed=0)
        >>> fit = sw.learn.fit_aphids(tracks, resamples=10)
        >>> low, high = fit.bands([0.002, 0.05])["stop"]
        >>> print(low[0] > high[1])
        True
        """
        resampled_curves = [model.curves(distance) for model in self.resampled]
        return {
            name: _compute_percentile_interval([curves[name] for curves in resampled_curves], level)
            for name in RESPONSE_CURVES
        }

    def means(self, groups: int = 12) -> dict[str, FloatArray]:
        """Average the observed steps in bins of distance, to plot beside the fitted curves.

        Parameters
        ----------
        groups : int
            The number of bins, which hold equal numbers of steps.

        Returns
        -------
        dict of arrays (2, groups)
            For each curve, the mean distances and the mean outcomes, by increasing distance. A
            curve with fewer steps than `groups` has one bin for each step.

        Examples
        --------
        >>> tracks = sw.models.Aphids().simulate(20, duration=300, seed=0)
        >>> fit = sw.learn.fit_aphids(tracks, resamples=10)
        >>> distances, stop_rates = fit.means(groups=4)["stop"]
        >>> print(distances.shape, stop_rates[0] > stop_rates[-1])
        (4,) True
        """
        bin_count = check_int("groups", groups, minimum=1)
        binned_means = {}
        for name, (distances, outcomes) in self.steps.items():
            indices_by_bin = np.array_split(np.argsort(distances), min(bin_count, len(distances)))
            mean_distances = [distances[indices].mean() for indices in indices_by_bin]
            mean_outcomes = [outcomes[indices].mean() for indices in indices_by_bin]
            binned_means[name] = np.array([mean_distances, mean_outcomes])
        return binned_means

    def __repr__(self) -> str:
        return self.table().to_string(float_format="{:.3g}".format)


def fit_aphids(
    tracks: Trajectory | Iterable[Trajectory],
    *,
    radius: float | None = None,
    centre: ArrayLike | None = None,
    threshold: float | None = None,
    margin: float | None = None,
    resamples: int = 200,
    seed: int = 0,
) -> AphidFit:
    """Fit the curves of :class:`~swarmlib.models.Aphids`, taking one frame as one step.

    Each curve f(d) is the conditional mean of a step's outcome y, given the distance d to the
    nearest neighbour at its start. The outcomes are whether the agent stopped, whether it started,
    its step length, and the cosine of its turning angle. So each fit minimises Σ (y - f(d))².
    Intervals come from a bootstrap over blocks of time, which allows for autocorrelation. No step
    spans a gap or ends at an interpolated position, but an agent in a short gap still counts as a
    neighbour.

    Parameters
    ----------
    tracks : Trajectory, or a list of them
        In the plane, with one frame rate and one arena, and not smoothed. Only positions are used.
        They are converted to their first known units, which are those of the other arguments and
        of the result.
    radius : float, optional
    centre : (float, float), optional
        Of the arena. By default the published one, 0.2 m about the origin, if the tracks have a
        `length_unit` and fill it. Otherwise a circle that encloses the tracks.
    threshold : float, optional
        The speed up to which an agent counts as resting. By default 0 if a twentieth of the steps
        are exactly zero, and otherwise a speed just above the tracking noise.
    margin : float, optional
        Steps that start within this distance of the wall are excluded. By default `radius` / 20.
    resamples : int
        The number of bootstrap resamples, at least 2.
    seed : int
        The random seed of the bootstrap.

    Returns
    -------
    AphidFit
        The fitted `model`, a `control` without interactions, and the resampled fits.

    Examples
    --------
    Recover the near and far strides of a simulation, and their range, in metres:

    >>> tracks = sw.models.Aphids().simulate(20, duration=300, seed=0)
    >>> fit = sw.learn.fit_aphids(tracks, resamples=10)
    >>> np.round(fit.model.stride, 4)
    array([0.0003, 0.0013, 0.0074])
    """
    runs = as_trajectories(tracks, allow_single=True)
    _check_tracks(runs)
    base_model = _build_base_model(runs, radius, centre)
    if margin is None:
        margin = base_model.radius / RADIUS_TO_MARGIN_RATIO
    margin = check_float("margin", margin, minimum=0)
    if threshold is None:
        threshold = estimate_speed_threshold(runs)
    threshold = check_float("threshold", threshold, minimum=0)
    resample_count = check_int("resamples", resamples, minimum=2)
    block_weights = draw_block_weights(resample_count, np.random.default_rng(seed))

    steps = {}
    fits_by_curve = {}
    flat_curves: dict[str, Any] = {}
    for name, samples in collect_steps(runs, base_model, threshold, margin).items():
        max_value = base_model.radius if name == "stride" else 1.0
        fits = fit_response_curve(samples, len(RESPONSE_CURVES[name]), max_value, block_weights)
        _, _, *ranges = fits[0]
        mean_outcome = float(np.clip(samples.outcomes.mean(), 0, max_value))
        steps[name] = (samples.distances, samples.outcomes)
        fits_by_curve[name] = fits
        flat_curves[name] = (mean_outcome, mean_outcome, *ranges)

    model, *resampled_models = (
        replace(base_model, **dict(zip(fits_by_curve, curves)))
        for curves in zip(*fits_by_curve.values())
    )
    control = replace(base_model, interacting=False, **flat_curves)
    return AphidFit(model, control, resampled_models, steps, threshold, *get_common_units(runs))


def _check_tracks(runs: list[Trajectory]) -> None:
    for run in runs:
        if run.dims != 2 or run.box is not None:
            raise ValueError(
                f"tracks must have dims=2 and box=None, not dims={run.dims} and box={run.box}: "
                "the aphid model has a planar arena with a wall."
            )
        if run.smoothing_window > 1:
            raise ValueError(
                f"tracks has smoothing_window={run.smoothing_window}, which removes the stops and "
                "turns of single steps. Pass raw tracks."
            )
    time_steps = [run.dt for run in runs]
    if not get_common_step(*time_steps):
        raise ValueError(
            f"tracks must have one dt, not {sorted(set(time_steps))}, because the curves are per "
            "step. Slice them to a common dt."
        )


def _build_base_model(
    runs: list[Trajectory], radius: float | None, centre: ArrayLike | None
) -> Aphids:
    """Return a model with the arena, time step and units of `runs`, and placeholder curves."""
    points = np.concatenate([run.sightings.positions for run in runs])
    if not len(points):
        raise ValueError("tracks has no present agent: every position is NaN.")
    units = get_common_units(runs)
    length_unit, _ = units

    def compute_max_distance(origin: ArrayLike) -> float:
        return float(compute_norms(points - as_float_array("centre", origin)).max())

    if radius is None and length_unit in METRES_PER_UNIT:
        published_radius = Aphids.radius / METRES_PER_UNIT[length_unit]
        max_distance = compute_max_distance(Aphids.centre if centre is None else centre)
        if MIN_RADIUS_FRACTION < max_distance / published_radius <= 1 + WALL_TOLERANCE:
            radius = published_radius
    if centre is None:
        max_radius = 0 if radius is None else check_float("radius", radius) * (1 + WALL_TOLERANCE)
        is_centred = compute_max_distance(Aphids.centre) <= max_radius
        centre = Aphids.centre if is_centred else Circle.around(Trajectory(points[None])).centre
    if radius is None:
        radius = compute_max_distance(centre)
    return Aphids(
        stride=(0.0, 0.0, 1.0),
        radius=radius,
        centre=centre,  # type: ignore[arg-type]
        step=runs[0].dt,
        units=units if any(units) else None,
    )


def _flatten_parameters(model: Aphids) -> list[float]:
    return [value for curve in RESPONSE_CURVES for value in getattr(model, curve)]


def _compute_percentile_interval(samples: ArrayLike, level: float) -> FloatArray:
    """Return the limits (2, ...) of the central fraction `level` of `samples` (samples, ...)."""
    level = check_probability("level", level)
    quantile_levels = [(1 - level) / 2, (1 + level) / 2]
    return np.quantile(as_float_array("samples", samples), quantile_levels, axis=0)

"""The estimate of one swarm's parameters, from samples of their posterior."""

import math
from dataclasses import dataclass

import numpy as np

from ..._utils.validation import FloatArray
from .priors import Prior

#: A swarm is a misfit if its p-value is at most this, which is also the false positive rate.
MISFIT_ALPHA = 0.01

#: Probabilities stay this far from 0 and 1, where an unbounded prior has infinite quantiles.
PROBABILITY_MARGIN = 1e-9


@dataclass(frozen=True, repr=False)
class Estimate:
    """The result of :class:`Inference` for one swarm. Each dictionary is keyed by parameter.

    Attributes
    ----------
    value : dict of float
        The median of the posterior. NaN for a misfit.
    interval : dict of (low, high)
        Nominally contains the true value for a fraction `level` of swarms drawn from the prior.
        For a misfit, the support of the prior.
    samples : dict of arrays (draws,)
        Joint draws from the posterior. Empty for a misfit.
    level : float
        The nominal coverage of the intervals.
    p_value : float
        The fraction of the simulations that are at least as poorly reconstructed from their nearest
        neighbours as this swarm is.

    Examples
    --------
    Features unlike any simulation get no estimate:

    >>> rng = np.random.default_rng(0)
    >>> means = rng.uniform(0, 10, (200, 1))
    >>> inference = sw.learn.Inference({"mean": (0, 10)}, means, rng.normal(means, 1, (200, 9)))
    >>> estimate = inference.estimate(np.full(9, 100))
    >>> estimate.misfit, estimate.value, estimate.interval
    (True, {'mean': nan}, {'mean': (0.0, 10.0)})
    """

    value: dict[str, float]
    interval: dict[str, tuple[float, float]]
    samples: dict[str, FloatArray]
    level: float
    p_value: float

    @property
    def misfit(self) -> bool:
        """Whether the swarm is unlike the simulations. The false positive rate is about 1%."""
        return self.p_value <= MISFIT_ALPHA

    def __repr__(self) -> str:
        if self.misfit:
            return f"<No estimate: this swarm is unlike the simulations (p = {self.p_value:.2g})>"
        descriptions = (
            f"{name} = {self.value[name]:.3g} ({low:.3g} to {high:.3g})"
            for name, (low, high) in self.interval.items()
        )
        return f"<Estimate, with {self.level:.0%} intervals: {', '.join(descriptions)}>"


def build_estimate(
    prior: Prior, probability_samples: FloatArray, p_value: float, level: float
) -> Estimate:
    """Convert samples (draws, parameters) of the prior's CDF to an estimate."""
    medians = {}
    intervals = {}
    samples = {}
    quantile_levels = 0.5 + np.array([-level, 0, level]) / 2
    for (name, distribution), column in zip(prior.items(), probability_samples.T):
        if p_value <= MISFIT_ALPHA:
            low, high = distribution.ppf([0, 1])
            median = math.nan
            samples[name] = np.empty(0)
        else:
            probabilities = np.clip(column, PROBABILITY_MARGIN, 1 - PROBABILITY_MARGIN)
            # With Weibull's quantiles, a further draw is in the interval with probability `level`.
            quantiles = np.quantile(probabilities, quantile_levels, method="weibull")
            low, median, high = distribution.ppf(quantiles)
            samples[name] = distribution.ppf(probabilities)
        medians[name] = float(median)
        intervals[name] = (float(low), float(high))
    return Estimate(medians, intervals, samples, level, p_value)

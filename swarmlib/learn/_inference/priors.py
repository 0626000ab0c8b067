"""Prior distributions of a model's parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats

from ..._utils.validation import check_float

#: For each parameter, (low, high) for a uniform prior, or a continuous scipy.stats distribution.
Prior = Mapping[str, Any]

#: A saved distribution is recognised by its quantiles at these levels.
SAVED_QUANTILE_LEVELS = np.linspace(0.05, 0.95, 19)

#: Quantiles that differ by less than this fraction of their range are equal.
QUANTILE_TOLERANCE = 1e-6


def as_distributions(prior: Prior) -> dict[str, Any]:
    """Validate `prior`, and return a scipy.stats distribution for each parameter."""
    if not prior:
        raise ValueError("prior is empty. Give at least one parameter, as in {'noise': (0, 3)}.")
    return {name: _as_distribution(name, marginal) for name, marginal in prior.items()}


def describe_prior(prior: Prior) -> list[dict[str, Any]]:
    """Return a record in JSON types for each distribution, from which `restore_prior` builds it."""
    records = []
    for name, distribution in prior.items():
        quantiles = np.asarray(distribution.ppf(SAVED_QUANTILE_LEVELS)).tolist()
        record = {"parameter": name, "quantiles": quantiles, "family": None}
        family = getattr(distribution, "dist", distribution)  # a frozen distribution has `dist`
        family_name = str(getattr(family, "name", ""))
        if type(family) is type(_find_family(family_name)):
            keywords = getattr(distribution, "kwds", {})
            record["family"] = family_name
            record["args"] = list(map(float, getattr(distribution, "args", ())))
            record["kwds"] = {key: float(value) for key, value in keywords.items()}
        records.append(record)
    return records


def restore_prior(records: list[dict[str, Any]], prior: Prior | None) -> dict[str, Any]:
    """Return the distributions of `records`. Those in `prior` are checked, and used instead."""
    given_distributions = {} if prior is None else as_distributions(prior)
    names = [record["parameter"] for record in records]
    if given_distributions.keys() - names:
        raise ValueError(f"prior has the parameters {list(given_distributions)}, not {names}.")
    distributions = {}
    for name, record in zip(names, records):
        if name in given_distributions:
            distribution = given_distributions[name]
        elif family := _find_family(record["family"] or ""):
            distribution = family(*record["args"], **record["kwds"])
        else:
            raise ValueError(
                f"prior[{name!r}] is not a named distribution of scipy.stats, so it was not saved. "
                "Pass prior= to Inference.load."
            )
        tolerance = QUANTILE_TOLERANCE * np.ptp(record["quantiles"])
        quantiles = distribution.ppf(SAVED_QUANTILE_LEVELS)
        if not np.allclose(quantiles, record["quantiles"], rtol=0, atol=tolerance):
            raise ValueError(
                f"prior[{name!r}] has other quantiles than the saved one. Pass the prior that the "
                "parameters were drawn from."
            )
        distributions[name] = distribution
    return distributions


def _find_family(name: str) -> stats.rv_continuous | None:
    """Return the continuous distribution of scipy.stats with this `name`, or None."""
    family = vars(stats).get(name)
    return family if isinstance(family, stats.rv_continuous) else None


def _as_distribution(name: str, marginal: Any) -> Any:
    if isinstance(marginal, tuple | list) and len(marginal) == 2:
        low = check_float(f"The lower bound of prior[{name!r}]", marginal[0])
        high = check_float(
            f"The upper bound of prior[{name!r}]", marginal[1], exclusive_minimum=low
        )
        return stats.uniform(low, high - low)
    if not all(hasattr(marginal, method) for method in ("pdf", "cdf", "ppf")):
        raise TypeError(
            f"prior[{name!r}] must be (low, high), or a continuous distribution such as "
            f"scipy.stats.loguniform(0.1, 3), not {marginal!r}."
        )
    return marginal

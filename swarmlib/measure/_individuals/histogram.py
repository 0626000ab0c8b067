"""Probability densities on bins, as labelled arrays."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..._utils.validation import FloatArray, check_int
from .._bins import as_edges
from .._results import describe_variable, tag_result

#: A value this close below an edge, relative to the bin's width, is on that edge. Whole-pixel data
#: have many such values, whose bin would otherwise depend on rounding and so on the units.
EDGE_TOLERANCE = 1e-9


def build_edges(bins: int | ArrayLike, lower_limit: float, upper_limit: float) -> FloatArray:
    """Return `bins` if it lists edges, or else that many equal bins between the limits."""
    if np.ndim(bins) == 0:
        return np.linspace(lower_limit, upper_limit, check_int("bins", bins, minimum=1) + 1)
    return as_edges(bins)


def build_distribution(
    samples: FloatArray, edges: FloatArray, kind: str, dimension: str, quantity: str, unit: str
) -> xr.DataArray:
    """Return the density of `samples`. Its integral is the fraction of them within `edges`."""
    widths = np.diff(edges)
    counts, _ = np.histogram(samples, edges + EDGE_TOLERANCE * np.append(-widths, widths[-1]))
    sample_count = len(samples)
    coords = {
        dimension: (dimension, edges[:-1] + widths / 2, describe_variable(quantity, unit)),
        "lower_edge": (dimension, edges[:-1], describe_variable("lower edge", unit)),
        "upper_edge": (dimension, edges[1:], describe_variable("upper edge", unit)),
        "sample_count": (dimension, counts),
    }
    attrs = describe_variable("probability density", unit and f"{unit}^-1") | {
        "total_count": sample_count,
        "mean": float(samples.mean()) if sample_count else np.nan,
        "median": float(np.median(samples)) if sample_count else np.nan,
    }
    densities = counts / widths / (sample_count or np.nan)
    return tag_result(xr.DataArray(densities, coords, dimension, kind, attrs), kind)

"""Figures of the measurements of individual motion."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatterSciNotation

from ..._display.labels import format_variable_label
from .._common import ensure_axes

_REFERENCE_STYLE: dict[str, Any] = {"color": "0.5", "linewidth": 1, "zorder": 1}

#: The lines of slope 1 and 2 are dotted and dashed.
_MSD_REFERENCES = ((1, "diffusive (slope 1)", ":"), (2, "ballistic (slope 2)", "--"))


def draw_distribution(result: Any, ax: Axes | None, **options: Any) -> Axes:
    """Draw a density as steps, and the density of the uniform case if the result has one."""
    ax = ensure_axes(ax)
    edges = np.append(result.lower_edge, result.upper_edge[-1])
    _draw_steps(ax, edges, result.values, **options)
    if "uniform" in result.coords:
        label = None if _has_label(ax, "uniform") else "uniform"
        _draw_steps(ax, edges, result.uniform.values, label=label, ls="--", **_REFERENCE_STYLE)
    _label_axes(ax, result[result.dims[0]], format_variable_label(result))
    return ax


def draw_msd(result: Any, ax: Axes | None, **options: Any) -> Axes:
    """Draw the MSD on logarithmic axes. The first curve gets lines of slope 1 and 2."""
    ax = ensure_axes(ax)
    positive_mask = result.values > 0
    lags = result.lag.values[positive_mask]
    values = result.values[positive_mask]
    if len(lags):
        ax.loglog(lags, values, **options)
        # Labels of minor ticks overlap, so they are drawn only if no major tick is in view.
        ax.xaxis.set_minor_formatter(LogFormatterSciNotation(minor_thresholds=(0, 0)))
    else:  # logarithmic axes cannot show an MSD of 0
        ax.plot(result.lag, result, **options)
    for exponent, label, linestyle in _MSD_REFERENCES:
        if len(lags) > 1 and not _has_label(ax, label):
            reference = values[0] * (lags / lags[0]) ** exponent
            ax.plot(lags, reference, linestyle, label=label, **_REFERENCE_STYLE)
    _label_axes(ax, result.lag, format_variable_label(result))
    return ax


def draw_autocorrelation(result: Any, ax: Axes | None, **options: Any) -> Axes:
    """Draw the autocorrelation against the lag."""
    ax = ensure_axes(ax)
    ax.plot(result.lag, result, **options)
    ax.axhline(0, **_REFERENCE_STYLE)
    _label_axes(ax, result.lag, format_variable_label(result))
    return ax


def draw_bout_survival(result: Any, ax: Axes | None, label: str = "", **options: Any) -> Axes:
    """Draw the survival curves of bursts and rests. An exponential distribution is straight."""
    ax = ensure_axes(ax)
    for state, linestyle in ("burst", "-"), ("rest", "--"):
        state_mask = (result.state.values == state) & np.isfinite(result.survival.values)
        durations, indices = np.unique(result.duration.values[state_mask], return_index=True)
        survival = result.survival.values[state_mask][indices]
        style: dict[str, Any] = {"linestyle": linestyle}
        (line,) = ax.step(
            np.append(0, durations),
            np.append(1, survival),
            where="post",
            label=f"{label}: {state}s" if label else f"{state}s",
            **style | options,
        )
        options = {"color": line.get_color()} | options
    ax.set_yscale("log", nonpositive="mask")
    _label_axes(ax, result.duration, "fraction of bouts that last longer")
    return ax


def _draw_steps(ax: Axes, edges: np.ndarray, values: np.ndarray, **options: Any) -> None:
    # A line, unlike Axes.stairs, takes the same options and colours as the other curves.
    (line,) = ax.plot(np.repeat(edges, 2)[1:-1], np.repeat(values, 2), **options)
    line.sticky_edges.y.append(0)
    ax.update_datalim([(edges[0], 0)])


def _has_label(ax: Axes, label: str) -> bool:
    return label in ax.get_legend_handles_labels()[1]


def _label_axes(ax: Axes, x_variable: Any, y_label: str) -> None:
    ax.set(xlabel=format_variable_label(x_variable), ylabel=y_label)
    if ax.get_legend_handles_labels()[1]:
        ax.legend()


FIGURES: dict[str, Callable[..., Any]] = {
    "speed_distribution": draw_distribution,
    "turning_distribution": draw_distribution,
    "wall_distance_distribution": draw_distribution,
    "msd": draw_msd,
    "velocity_autocorrelation": draw_autocorrelation,
    "bursts": draw_bout_survival,
}

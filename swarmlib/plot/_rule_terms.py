"""Maps of the response to a neighbour, and the sizes of a rule's body orders."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from .. import dace
from .._display.labels import escape_mathtext, format_axis_label
from .._utils.validation import check_float
from ..models import Rule
from ._common import ensure_axes, get_cyclic_style
from ._rule_axes import (
    ACCELERATION,
    DISTANCE,
    NO_DATA_LABEL,
    SPEED,
    FigureUnits,
    Rules,
    as_named_rules,
    choose_speed,
    get_short_range,
    get_support,
    is_speed_in_support,
)

HATCHES = ("", "///", "..", "xx")
BAR_GROUP_WIDTH = 0.8
MAP_GRID_SIZE = 80

#: The colours of a map saturate at this percentile, so that a few extreme values do not set them.
COLOUR_LIMIT_PERCENTILE = 99.5


def rule_maps(
    rule: Rule,
    *,
    speed: float | None = None,
    max_distance: float | None = None,
    length_unit: str = "",
    time_unit: str = "",
) -> Sequence[Axes]:
    """Map the acceleration that one neighbour causes, as a function of its relative position.

    The agent is at the centre, heading upwards, and the neighbour has the same velocity.

    Parameters
    ----------
    rule : Rule
        A known rule or a fitted model. One in 3D is shown in the horizontal plane. Distances
        outside a model's `support` are grey.
    speed : float, optional
        The speed of both agents, by default the median of a model's data, or 1 for a known rule.
    max_distance : float, optional
        Half the width of each map, in the unit of the axes. By default the rule's cutoff, or that
        of its short-range term if it is from :func:`~swarmlib.dace.learn_rule`.
    length_unit, time_unit : str
        The units on the axes, by default those of the model.

    Returns
    -------
    list of matplotlib.axes.Axes
        The two panels of a new figure: the accelerations forwards and to the left.

    Examples
    --------
    >>> [ax.get_title() for ax in sw.plot.rule_maps(sw.models.ManyBody())]
    ['speeds up', 'turns left']
    """
    from matplotlib import pyplot

    units = FigureUnits([rule], length_unit, time_unit)
    speed = choose_speed([rule], speed, units)
    length_factor = units.get_factor(rule, DISTANCE)
    if max_distance is None:
        max_distance = (get_short_range(rule) or rule.cutoff) * length_factor
    else:
        max_distance = check_float("max_distance", max_distance, exclusive_minimum=0)
    axis_offsets = np.linspace(-1, 1, MAP_GRID_SIZE) * max_distance
    right_offsets, forward_offsets = np.meshgrid(axis_offsets, axis_offsets)
    # In the agent's frame, x points forwards and y to the left.
    components = [forward_offsets, -right_offsets, 0 * right_offsets][: rule.dims]
    offsets = np.dstack(components) / length_factor
    response = dace.pair_response(rule, offsets, speed=speed / units.get_factor(rule, SPEED))
    response = response[..., :2] * units.get_factor(rule, ACCELERATION)

    support_low, support_high = get_support(rule, "distance", length_factor) or (0, np.inf)
    distances = np.hypot(right_offsets, forward_offsets)
    no_data_mask = (distances < support_low) | (distances > support_high)
    magnitudes = abs(response) * ~no_data_mask[..., None]
    colour_limit = np.percentile(magnitudes, COLOUR_LIMIT_PERCENTILE) or 1.0
    colour_map = pyplot.get_cmap("RdBu_r").with_extremes(bad="0.75")
    figure, axes = pyplot.subplots(1, 2, figsize=(7, 3.4), sharey=True, layout="compressed")
    for ax, title, values in zip(axes, ("speeds up", "turns left"), np.moveaxis(response, 2, 0)):
        mesh = ax.pcolormesh(
            right_offsets,
            forward_offsets,
            np.ma.masked_where(no_data_mask, values),
            cmap=colour_map,
            vmin=-colour_limit,
            vmax=colour_limit,
        )
        ax.plot(0, 0, "k^", ms=7)
        xlabel = format_axis_label("neighbour, to the right", units.length_label)
        ax.set(title=title, aspect="equal", xlabel=xlabel)
    axes[0].set_ylabel(format_axis_label("neighbour, ahead", units.length_label))
    if no_data_mask.any():
        axes[0].text(
            0.01, 0.01, f"grey: {NO_DATA_LABEL}", transform=axes[0].transAxes, fontsize="small"
        )
    if not is_speed_in_support(rule, speed, units):
        figure.suptitle("extrapolated in speed", fontsize="small")
    figure.colorbar(mesh, ax=axes, label=units.format_label(ACCELERATION), extend="both")
    return list(axes)


def body_orders(rules: Rules, envs: dace.Environments, ax: Axes | None = None) -> Axes:
    """Draw the root mean square of each body order's term, as a bar chart.

    Parameters
    ----------
    rules : Model, ManyBody, or dict of them by name
        Several get a legend.
    envs : Environments
        The samples over which the mean is taken.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> rule = sw.models.ManyBody(three=2)
    >>> envs, _ = sw.dace.trajectory_data(rule.simulate(20, duration=0.5, seed=0))
    >>> ax = sw.plot.body_orders(rule, envs)
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['1-body', '2-body', '3-body', '4-body']
    """
    rules_by_name = as_named_rules(rules)
    ax = ensure_axes(ax)
    bar_width = BAR_GROUP_WIDTH / len(rules_by_name)
    handles = []
    order_count = 0
    for index, rule in enumerate(rules_by_name.values()):
        magnitudes = dace.order_sizes(rule, envs)
        order_count = max(order_count, len(magnitudes))
        x = np.arange(len(magnitudes)) + (index + 0.5) * bar_width - BAR_GROUP_WIDTH / 2
        hatch = get_cyclic_style(HATCHES, index)
        handles.append(
            ax.bar(x, magnitudes, bar_width, color=f"C{index}", hatch=hatch, edgecolor="w")
        )
    ax.set_xticks(range(order_count), [f"{order + 1}-body" for order in range(order_count)])
    quantity = ACCELERATION._replace(label="root mean square acceleration")
    # A model reads environments of unknown units in its own.
    ax.set_ylabel(FigureUnits([envs, *rules_by_name.values()]).format_label(quantity))
    if len(rules_by_name) > 1:
        ax.legend(handles, map(escape_mathtext, rules_by_name))
    return ax

"""The response curves of a rule of motion, learnt or known."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from .. import dace
from .._display.labels import escape_mathtext
from .._utils.validation import FloatArray
from ..dace._support import Range
from ..models import Rule
from ._common import get_cyclic_style
from ._rule_axes import (
    ACCELERATION,
    DISTANCE,
    NO_DATA_LABEL,
    SPEED,
    FigureUnits,
    Quantity,
    Rules,
    as_named_rules,
    choose_speed,
    get_short_range,
    get_support,
    is_speed_in_support,
)

NO_DATA_COLOUR = "0.92"
LINE_STYLES = ("-", "--", ":", "-.")
CURVE_GRID_SIZE = 60

# Where a curve starts, as a fraction of its axis. At distance 0 a force has no direction.
DEFAULT_START_FRACTION = 0.02  # for a rule with no support
MIN_START_FRACTION = 1e-3

#: A logarithmic axis starts at this fraction of the least distance that is drawn.
LOG_AXIS_MARGIN = 0.8


class _Panel(NamedTuple):
    response_function: Callable
    support_field: str
    x: Quantity
    y: Quantity
    basis_option: str = ""  # the option that marks its terms, if they are external
    term: int = 0
    force_axis: int | None = None  # the component that it shows, if it is of the random force


#: The components of an `EmpiricalForce`, in order.
FORCE_AXIS_NAMES = ("forward", "sideways", "vertical")

SPEED_PANEL = _Panel(dace.speed_regulation, "speed", SPEED, Quantity("forward push", 1, -2))
PAIR_PANELS = (
    _Panel(dace.pair_force, "distance", DISTANCE, Quantity("attraction", 1, -2)),
    _Panel(dace.alignment, "distance", DISTANCE, Quantity("alignment rate", 0, -1)),
)
WALL_PANEL = _Panel(
    dace.wall_force,
    "wall_distance",
    Quantity("distance to the wall", 1, 0),
    Quantity("pull of the wall", 1, -2),
    "arena",
)


def rule_curves(
    rules: Rules,
    resampled: Sequence[dace.Model] = (),
    *,
    speed: float | None = None,
    length_unit: str = "",
    time_unit: str = "",
) -> Sequence[Axes]:
    """Draw the speed regulation, the pair force and the alignment of a rule, or of named rules.

    Further panels show the pull of the wall and of each landmark term, for models that have them.
    In 3D that wall is a side wall, and a tank's bottom and top have a panel each if the model has
    ``frame="vertical"``. A fitted model is drawn only over its `support`, and the axes are shaded
    where no model has data.

    A rule from :func:`~swarmlib.dace.learn_rule` also gets the standard deviation of each component
    of its random force. If it has a long-range term, neighbour distances are on a logarithmic axis.
    Its pair curves are for one more neighbour in its group, and those of other rules are for a
    single neighbour: see :func:`~swarmlib.dace.embed_in_group`.

    Parameters
    ----------
    rules : Rule, or dict of them by name
        Known rules or fitted models. Several get a legend.
    resampled : list of Model
        From :func:`~swarmlib.dace.resample`. They give the first rule 95% bands.
    speed : float, optional
        The pair and the wall are evaluated at this speed, by default the median of the first
        model's data, or 1 for known rules.
    length_unit, time_unit : str
        By default those of the models. Models in other units are converted.

    Returns
    -------
    list of matplotlib.axes.Axes
        The panels of a new figure: three, then those of walls and landmarks, and then those of
        the random force.

    Examples
    --------
    >>> axes = sw.plot.rule_curves({"pair": sw.models.ManyBody(), "boids": sw.models.Boids()})
    >>> [ax.get_ylabel() for ax in axes]
    ['forward push', 'attraction', 'alignment rate']
    """
    from matplotlib import pyplot

    rules_by_name = as_named_rules(rules)
    all_rules = list(rules_by_name.values())
    units = FigureUnits(all_rules, length_unit, time_unit)
    speed = choose_speed(all_rules, speed, units)
    panels = [SPEED_PANEL, *PAIR_PANELS, *_list_external_panels(all_rules)]
    panels += _list_random_force_panels(all_rules)
    column_count = 2 if len(panels) == 4 else 3
    row_count = math.ceil(len(panels) / column_count)
    figure = pyplot.figure(figsize=(7, 0.8 + 1.9 * row_count), layout="constrained")
    axes = [figure.add_subplot(row_count, column_count, 1 + index) for index in range(len(panels))]
    for ax, panel in zip(axes, panels):
        _draw_panel(ax, panel, all_rules, resampled, speed, units)
    handles: list[Any] = []
    labels: list[str] = []
    if len(rules_by_name) > 1:
        handles += axes[0].lines[: len(rules_by_name)]
        labels += map(escape_mathtext, rules_by_name)
    if shaded_patches := [patch for ax in axes for patch in ax.patches]:
        handles.append(shaded_patches[0])
        labels.append(NO_DATA_LABEL)
    if handles:
        figure.legend(handles, labels, loc="outside upper center", ncols=4)
    return axes


def _list_external_panels(rules: list[Rule]) -> list[_Panel]:
    """Return a panel for each wall and each landmark term that one of `rules` has."""
    walls = [member for rule in rules for member in _list_members(rule, "arena")]
    panels = [WALL_PANEL] if walls else []
    if walls and all(member.frame == "vertical" for member in walls):
        for wall in ("bottom", "top"):
            response_function = partial(dace.wall_force, wall=wall)
            panels.append(_build_external_panel(response_function, f"the {wall}", WALL_PANEL))
    term_count = max(len(_list_members(rule, "landmarks")) for rule in rules)
    for term in range(term_count):
        response_function = partial(dace.landmark_force, term=term)
        name = "the landmark" if term_count == 1 else f"landmark {term}"
        template = WALL_PANEL._replace(
            support_field="landmark_distance", basis_option="landmarks", term=term
        )
        panels.append(_build_external_panel(response_function, name, template))
    return panels


def _build_external_panel(response_function: Callable, name: str, template: _Panel) -> _Panel:
    return template._replace(
        response_function=response_function,
        x=DISTANCE._replace(label=f"distance to {name}"),
        y=ACCELERATION._replace(label=f"pull of {name}"),
    )


def _list_random_force_panels(rules: list[Rule]) -> list[_Panel]:
    dims = max((rule.dims for rule in rules if _has_empirical_force(rule)), default=0)
    return [
        SPEED_PANEL._replace(
            response_function=partial(_compute_random_force_size, axis=axis),
            y=ACCELERATION._replace(label=f"{name} noise"),
            force_axis=axis,
        )
        for axis, name in enumerate(FORCE_AXIS_NAMES[:dims])
    ]


def _compute_random_force_size(rule: Rule, speeds: FloatArray, axis: int) -> FloatArray:
    return rule.drive.compute_size(speeds)[:, axis]


def _has_empirical_force(rule: Rule) -> bool:
    return isinstance(rule.drive, dace.EmpiricalForce)


def _has_curve(rule: Rule, panel: _Panel) -> bool:
    if panel.force_axis is not None:
        return _has_empirical_force(rule) and panel.force_axis < rule.dims
    return not panel.basis_option or bool(_get_reach(rule, panel))


def _draw_panel(
    ax: Axes,
    panel: _Panel,
    rules: list[Rule],
    resampled: Sequence[dace.Model],
    speed: float,
    units: FigureUnits,
) -> None:
    rules_by_index = {index: rule for index, rule in enumerate(rules) if _has_curve(rule, panel)}
    supports = {
        index: get_support(rule, panel.support_field, units.get_factor(rule, panel.x))
        for index, rule in rules_by_index.items()
    }
    data_ranges = [support for support in supports.values() if support]
    if panel.x is SPEED and data_ranges:
        x_max = 1.1 * max(speed, *(high for _, high in data_ranges))
    elif panel.x is SPEED:
        x_max = 2 * speed
    else:
        x_max = max(
            (_get_reach(rule, panel) if panel.basis_option else rule.cutoff)
            * units.get_factor(rule, panel.x)
            for rule in rules_by_index.values()
        )
    is_logarithmic = panel in PAIR_PANELS and any(get_short_range(rule) for rule in rules)
    x_min = 0.0
    if is_logarithmic:
        min_distance = min((low for low, _ in data_ranges), default=0)
        x_min = LOG_AXIS_MARGIN * max(min_distance, MIN_START_FRACTION * x_max)
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.tick_params(which="minor", labelbottom=False)
    for index, rule in rules_by_index.items():
        support = supports[index] or (x_min or DEFAULT_START_FRACTION * x_max, x_max)
        x = _make_grid(support, x_max, is_logarithmic=is_logarithmic)
        evaluate_curve = partial(_evaluate_curve, panel=panel, x=x, speed=speed, units=units)
        ax.plot(x, evaluate_curve(rule), color=f"C{index}", ls=get_cyclic_style(LINE_STYLES, index))
        if index == 0 and resampled and panel.force_axis is None:
            ax.fill_between(x, *dace.band(resampled, evaluate_curve), color="C0", alpha=0.2, lw=0)
    _shade_gaps(ax, data_ranges, x_max)
    ax.axhline(0, color="0.8", lw=0.8, zorder=0.5)
    ax.set_xlim(x_min, x_max)
    ax.set(xlabel=units.format_label(panel.x), ylabel=units.format_label(panel.y))
    if panel.x is not SPEED and not all(is_speed_in_support(rule, speed, units) for rule in rules):
        ax.set_title("extrapolated in speed", fontsize="small")


def _make_grid(support: Range, x_max: float, *, is_logarithmic: bool) -> FloatArray:
    low = max(support[0], MIN_START_FRACTION * x_max)
    high = min(support[1], x_max)
    if low > high:
        return np.empty(0)
    return (np.geomspace if is_logarithmic else np.linspace)(low, high, CURVE_GRID_SIZE)


def _evaluate_curve(
    rule: Rule, panel: _Panel, x: FloatArray, speed: float, units: FigureUnits
) -> FloatArray:
    if not len(x):
        return x
    options = {} if panel.x is SPEED else {"speed": speed / units.get_factor(rule, SPEED)}
    values = panel.response_function(rule, x / units.get_factor(rule, panel.x), **options)
    return values * units.get_factor(rule, panel.y)


def _shade_gaps(ax: Axes, data_ranges: list[Range], x_max: float) -> None:
    """Shade the parts of [0, x_max] outside `data_ranges`, unless that list is empty."""
    if not data_ranges:
        return
    covered_end = 0.0
    for low, high in sorted([*data_ranges, (x_max, x_max)]):
        if covered_end < min(low, x_max):
            ax.axvspan(covered_end, min(low, x_max), color=NO_DATA_COLOUR, lw=0, zorder=0)
        covered_end = max(covered_end, high)


def _list_members(rule: Rule, basis_option: str) -> list[dace.Basis]:
    """Return the members of a model's basis that have `basis_option`, such as "arena"."""
    members = rule.basis.members if isinstance(rule, dace.Model) else ()
    return [member for member in members if getattr(member, basis_option)]


def _get_reach(rule: Rule, panel: _Panel) -> float:
    """Return the cutoff of the external term that `panel` shows, or 0 if `rule` has none."""
    members = _list_members(rule, panel.basis_option)
    return members[panel.term].cutoff if panel.term < len(members) else 0.0

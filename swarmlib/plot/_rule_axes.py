"""What the figures of a rule share: units, the speed and the range of the data."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import dace
from .._display.labels import format_axis_label
from .._utils.units import METRES_PER_UNIT, SECONDS_PER_UNIT, get_length_factor, get_time_factor
from .._utils.validation import check_float
from ..dace._response_curves import get_typical_speed
from ..dace._support import Range
from ..models import Rule

Rules = Rule | Mapping[str, Rule]

NO_DATA_LABEL = "no data"

#: A speed within this fraction of a model's support is not labelled as extrapolated.
SPEED_TOLERANCE = 0.01


class Quantity(NamedTuple):
    label: str
    length_power: int
    time_power: int


SPEED = Quantity("speed", 1, -1)
DISTANCE = Quantity("distance", 1, 0)
ACCELERATION = Quantity("acceleration", 1, -2)


class FigureUnits:
    """The units on the axes: those requested, or else the first that a rule has.

    A requested unit that the rules cannot be converted to is used only as a label.
    """

    def __init__(self, sources: Sequence[Any], length_unit: str = "", time_unit: str = "") -> None:
        self.length_unit = _choose_unit(sources, "length_unit", length_unit, METRES_PER_UNIT)
        self.time_unit = _choose_unit(sources, "time_unit", time_unit, SECONDS_PER_UNIT)
        self.length_label = length_unit or self.length_unit
        self.time_label = time_unit or self.time_unit

    def get_factor(self, rule: Rule, quantity: Quantity) -> float:
        """Return the factor that converts `quantity` from the units of `rule`."""
        length_factor = get_length_factor(getattr(rule, "length_unit", ""), self.length_unit)
        time_factor = get_time_factor(getattr(rule, "time_unit", ""), self.time_unit)
        return length_factor**quantity.length_power * time_factor**quantity.time_power

    def format_label(self, quantity: Quantity) -> str:
        numerator = self.length_label if quantity.length_power else "1"
        if not quantity.time_power:
            return format_axis_label(quantity.label, numerator)
        unit = f"{numerator}/{self.time_label}" + "²" * (quantity.time_power == -2)
        return format_axis_label(quantity.label, unit if numerator and self.time_label else "")


def as_named_rules(rules: Rules) -> dict[str, Rule]:
    rules_by_name = dict(rules) if isinstance(rules, Mapping) else {"": rules}
    if not rules_by_name or not all(isinstance(rule, Rule) for rule in rules_by_name.values()):
        type_names = [type(rule).__name__ for rule in rules_by_name.values()]
        raise TypeError(
            "rules must be a fitted Model, a Rule, or a non-empty dictionary of them by name, but "
            f"it holds {type_names}."
        )
    return rules_by_name


def _choose_unit(
    sources: Sequence[Any], attribute: str, requested_unit: str, si_factors: Mapping[str, float]
) -> str:
    """Return `requested_unit` if the first source unit converts to it, or else that source unit."""
    source_unit = next((unit for source in sources if (unit := getattr(source, attribute, ""))), "")
    is_convertible = source_unit in si_factors and requested_unit in si_factors
    return requested_unit if is_convertible else source_unit


def choose_speed(rules: list[Rule], speed: float | None, units: FigureUnits) -> float:
    if speed is not None:
        return check_float("speed", speed, exclusive_minimum=0)
    rule = next((rule for rule in rules if isinstance(rule, dace.Model)), rules[0])
    return get_typical_speed(rule) * units.get_factor(rule, SPEED)


def get_short_range(rule: Rule) -> float | None:
    """Return the short-range cutoff of a learnt rule that also has a long-range term, or None."""
    report = rule.report if isinstance(rule, dace.Model) else None
    return report.cutoff if report and report.long_range else None


def get_support(rule: Rule, field: str, factor: float) -> Range | None:
    """Return a range of the support times `factor`, or None if the support is unknown."""
    if not isinstance(rule, dace.Model) or not rule.support:
        return None
    low, high = getattr(rule.support, field) or (0.0, 0.0)
    return low * factor, high * factor


def is_speed_in_support(rule: Rule, speed: float, units: FigureUnits) -> bool:
    low, high = get_support(rule, "speed", units.get_factor(rule, SPEED)) or (0, np.inf)
    return low * (1 - SPEED_TOLERANCE) <= speed <= high * (1 + SPEED_TOLERANCE)

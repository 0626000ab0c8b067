"""Text for axes and legends."""

from typing import Any


def escape_mathtext(text: str) -> str:
    """Escape dollar signs, so that matplotlib does not parse a user's text as mathematics."""
    return str(text).replace("$", r"\$")


def format_axis_label(quantity: str, unit: str) -> str:
    """Return "quantity (unit)", or `quantity` alone if `unit` is empty."""
    return f"{quantity} ({escape_mathtext(unit)})" if unit else quantity


def format_variable_label(variable: Any) -> str:
    """Return the axis label of an xarray variable. The unit "1" marks a dimensionless one."""
    unit = variable.attrs.get("units", "")
    return format_axis_label(variable.attrs["long_name"], "" if unit == "1" else unit)

"""Colours, symbols and helpers that several figures share."""

from collections.abc import Sequence

from matplotlib.axes import Axes

# From Okabe and Ito's palette, which is distinguishable with colour blindness.
BLUE = "#0072B2"
RED = "#D55E00"
GREEN = "#009E73"
PURPLE = "#CC79A7"
SERIES_COLOURS = (BLUE, RED, GREEN, PURPLE)

GREY = "0.45"

ORDER_PARAMETER_SYMBOLS = {
    "phi": r"$\varphi$",
    "P": "$P$",
    "M_ang": r"$M_\mathrm{ang}$",
    "M_abs": r"$M_\mathrm{abs}$",
    "D_NN": r"$D_\mathrm{NN}$",
}


def ensure_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new figure if it is None."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots()[1]


def get_cyclic_style(styles: Sequence[str], index: int) -> str:
    """Return the style of series `index`, repeating `styles` if there are too few."""
    return styles[index % len(styles)]


def require_instance(name: str, value: object, expected_type: type, factory_name: str) -> None:
    """Raise TypeError unless `value` is an `expected_type`, which `factory_name` returns."""
    if not isinstance(value, expected_type):
        raise TypeError(
            f"{name} must be a {expected_type.__name__} from {factory_name}, not "
            f"{type(value).__name__}."
        )

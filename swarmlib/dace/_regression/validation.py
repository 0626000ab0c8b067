"""Check the inputs of a fit, and convert them to common scales and units."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._spatial.environments import Environments, require_environments
from ..._utils.validation import FloatArray, as_float_array
from .._accelerations import check_accelerations
from .._basis.basis import BaseBasis, require_basis
from .._basis.scales import resolve_scales

Dataset = tuple[Environments, FloatArray]


def prepare_fit(
    basis: BaseBasis, envs: Environments, accs: ArrayLike
) -> tuple[BaseBasis, FloatArray]:
    """Return `basis` with its scales resolved, and the validated `accs`."""
    require_basis("basis", basis)
    require_environments(envs, basis.dims)
    basis = resolve_scales(basis, envs)
    return basis, check_dataset(basis, envs, accs)


def check_dataset(basis: BaseBasis, envs: Environments, accs: ArrayLike) -> FloatArray:
    """Check that `basis` can be fitted to the data, and return `accs` as an array."""
    basis.check_environments(envs)
    require_vectors(basis)
    return check_accelerations(envs, accs)


def convert_dataset(dataset: tuple[Environments, ArrayLike], unit_source: Any) -> Dataset:
    """Return (envs, accs) in the `length_unit` and `time_unit` of `unit_source`."""
    envs, accs = dataset
    envs, acceleration_factor = envs.convert_units(unit_source.length_unit, unit_source.time_unit)
    accs = as_float_array("accs", accs)
    return envs, accs if acceleration_factor == 1 else accs * acceleration_factor


def require_vectors(basis: BaseBasis) -> None:
    if (charge := basis.members[0].charge) != 1:
        raise ValueError(f"An acceleration is a vector, so basis must have charge=1, not {charge}.")


def require_finite(design: np.ndarray) -> None:
    if not np.isfinite(design.sum()):
        raise ValueError(
            "The basis overflows on these data. Raise vscale to their maximum speed, or use "
            "inputmap='tanh'."
        )

"""Evaluate the columns of one stage at the causal and the smooth states, in batches of samples."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._spatial.environments import Environments
from ..._utils.memory import require_memory
from ..._utils.validation import FloatArray
from .._basis.basis import BaseBasis
from .._basis.compiler import Compiler
from .._basis.enumeration import BASIS_CACHE_SIZE
from .._basis.evaluator import Evaluator
from .._basis.options import BasisOptions
from .._model import Model
from .._regression.validation import require_finite
from .samples import SampleTable
from .segments import Segment

#: The target size of a batch. A larger one has less overhead, and a smaller one stays in the cache.
BATCH_BYTES = 4e6
BYTES_PER_VALUE = 8

#: Limits the overhead for each batch when the basis is large.
MIN_BATCH_SAMPLES = 256

#: The peak memory of a fit: about eleven float64 matrices (unknowns, unknowns).
BYTES_PER_SQUARED_UNKNOWN = 90.0


class Design(NamedTuple):
    """The unfiltered equations of some samples of one segment, on world axes.

    The filter sums over time, so it cannot work on axes that rotate with the agent.
    """

    segment: Segment
    samples: SampleTable
    instruments: FloatArray  # Z: (samples, unknowns, dims)
    augmented_design: FloatArray  # X and then y: (samples, unknowns + 1, dims)
    squared_norms: FloatArray  # (unknowns,): of each column of X

    def compute_residuals(self, unknowns: FloatArray) -> FloatArray:
        """Return y − X · `unknowns`, as (samples, dims)."""
        return np.r_[-unknowns, 1] @ self.augmented_design


def iterate_designs(
    model: Model,
    instrument_columns: np.ndarray,
    design_columns: np.ndarray,
    segment: Segment,
    targets: FloatArray,
) -> Iterator[Design]:
    """Yield the equations of `segment` for the basis of `model`, with `targets` (samples, dims).

    A complex coefficient is two unknowns. The real parts precede the imaginary parts.
    """
    basis = model.basis
    unknowns_per_column = 1 if model.reflections else 2
    peak_bytes = BYTES_PER_SQUARED_UNKNOWN * (unknowns_per_column * len(basis)) ** 2
    require_memory(peak_bytes, f"Fitting {len(basis):,} columns", "Lower maxdeg.")
    instrument_count = unknowns_per_column * len(instrument_columns)
    unknown_count = unknowns_per_column * len(design_columns)
    bytes_per_sample = BYTES_PER_VALUE * basis.dims * (instrument_count + unknown_count + 1)
    batch_size = max(int(BATCH_BYTES / bytes_per_sample), MIN_BATCH_SAMPLES)
    fill_instruments = _ColumnSubset(basis, instrument_columns).fill_world_design
    fill_design = _ColumnSubset(basis, design_columns).fill_world_design
    for rows, samples in segment.samples.split_runs(batch_size):
        cell_indices = samples.cell_indices
        instruments = np.empty((len(cell_indices), instrument_count, basis.dims))
        augmented_design = np.empty((len(cell_indices), unknown_count + 1, basis.dims))
        design = augmented_design[:, :-1]
        fill_instruments(segment.causal_envs[cell_indices], instruments)
        fill_design(segment.smooth_envs[cell_indices], design)
        augmented_design[:, -1] = targets[rows]
        flat_design = design.reshape(len(design), -1)
        squared_norms = np.einsum("sk,sk->k", flat_design, flat_design)
        require_finite(squared_norms)
        squared_norms = squared_norms.reshape(-1, basis.dims).sum(axis=1)
        yield Design(segment, samples, instruments, augmented_design, squared_norms)


def count_design_bytes(model: Model, columns: np.ndarray, targets: Iterable[FloatArray]) -> int:
    """Return the size of the designs for all `targets`, with `columns` in both Z and X."""
    series_count = 2 * len(columns) * (1 if model.reflections else 2) + 1
    return series_count * sum(values.nbytes for values in targets)


class _ColumnSubset:
    """Evaluates only the sorted `columns` of `basis`."""

    def __init__(self, basis: BaseBasis, columns: np.ndarray) -> None:
        self.column_count = len(columns)
        self.axial_mask = basis.columns.part[columns] == 1
        self.reads_neighbours = (basis.columns.body_order[columns] > 1).any()
        member_starts = np.cumsum([0, *map(len, basis.members)])
        row_ranges = pairwise(np.searchsorted(columns, member_starts))
        self.evaluators = []  # with the rows of each
        for member, first_column, (start, stop) in zip(basis.members, member_starts, row_ranges):
            if stop > start:
                member_columns = tuple((columns[start:stop] - first_column).tolist())
                self.evaluators.append((_build_evaluator(member, member_columns), start, stop))

    def fill_world_design(self, envs: Environments, out: FloatArray) -> None:
        """Write to `out` (samples, unknowns, dims) the acceleration of each unknown."""
        if not self.reads_neighbours:  # they would be most of the cost
            zero_counts = np.zeros_like(envs.table.neighbour_counts)
            envs = replace(envs, table=envs.table._replace(neighbour_counts=zero_counts))
        design = out.view(complex)[..., 0] if envs.dims == 2 else np.empty(out.shape[:2], complex)
        for evaluator, start, stop in self.evaluators:
            local_axes = evaluator.fill_outputs(envs, design.T[start:stop], None)
        if design.shape[1] > self.column_count:  # the unknowns that are imaginary parts
            design[:, self.column_count :] = 1j * design[:, : self.column_count]
        if envs.dims == 3:
            axial_mask = np.resize(self.axial_mask, design.shape[1])
            plane_axes = local_axes[:, None, 0] - 1j * local_axes[:, None, 1]
            out[:, ~axial_mask] = (design[:, ~axial_mask, None] * plane_axes).real
            out[:, axial_mask] = design[:, axial_mask, None].real * local_axes[:, None, 2]


@lru_cache(BASIS_CACHE_SIZE)
def _build_evaluator(member: BasisOptions, columns: tuple[int, ...]) -> Evaluator:
    program = Compiler(member).compile_design()
    return Evaluator(member, program._replace(outputs=program.outputs[list(columns)]))

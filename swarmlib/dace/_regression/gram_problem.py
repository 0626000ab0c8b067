"""The Gram matrices of a joint fit, with the means to read their design again.

In 3D, the axis part has a real target, and its columns come in pairs (b, conj b). A unitary map
turns each pair into the real columns Re b ± Im b, which take a quarter of the arithmetic.
"""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np

from ..._spatial.environments import Environments
from ..._utils.validation import FloatArray
from .._basis.basis import BaseBasis
from .._basis.columns import find_conjugate_columns
from .design import iterate_design_chunks, summarise_chunks
from .stages import compute_prior_weights
from .summaries import GramMatrix


class PartSolution(NamedTuple):
    coefficients: np.ndarray
    lam: float


class GramProblem:
    """`grams` and `gammas` have an item for each part, whose dtype may be real or complex."""

    def __init__(
        self,
        basis: BaseBasis,
        envs: Environments,
        accs: FloatArray,
        is_real: bool,
        prior: float | None,
    ) -> None:
        self._basis = basis
        self._dataset = envs, accs
        self._dtype = float if is_real else complex
        has_complex_axis = basis.dims == 3 and not is_real
        self._conjugates = find_conjugate_columns(basis.members) if has_complex_axis else None
        gamma = compute_prior_weights(basis, prior)
        self.gammas = [gamma[part] for part in basis.parts]
        summaries = summarise_chunks(GramMatrix, self.iterate_chunks(), basis, is_real)
        self.grams = cast("tuple[GramMatrix, ...]", summaries)
        self.equation_count = len(envs) * (2 if is_real else 1)
        if self._conjugates is not None:
            # The penalty is proportional to the squared norm of b, which is the mean of its pair's.
            squared_norms = self.grams[-1].matrix.diagonal()[:-1]
            pair_means = (squared_norms + squared_norms[self._conjugates]) / 2
            nonzero_mask = squared_norms > 0
            self.gammas[-1][nonzero_mask] *= pair_means[nonzero_mask] / squared_norms[nonzero_mask]

    def iterate_chunks(self) -> Iterator[list[np.ndarray]]:
        """Yield each part's transposed rows (columns + 1, rows), with its Gram matrix's dtype."""
        for chunk in iterate_design_chunks(self._basis, *self._dataset):
            parts: list[np.ndarray] = [part_chunk.view(self._dtype) for part_chunk in chunk]
            if self._conjugates is not None:
                parts[-1] = parts[-1].real + parts[-1].imag
            yield parts

    def join_solutions(self, solutions: list[PartSolution]) -> np.ndarray:
        """Return the coefficients of the columns of the basis."""
        coefficients = np.zeros(len(self._basis), self._dtype)
        for part, solution in zip(self._basis.parts, solutions):
            coefficients[part] = solution.coefficients
        if self._conjugates is not None:
            axis_columns = self._basis.parts[-1]
            values = coefficients[axis_columns]
            coefficients[axis_columns] = (
                (1 - 1j) * values + (1 + 1j) * values[self._conjugates]
            ) / 2
        return coefficients

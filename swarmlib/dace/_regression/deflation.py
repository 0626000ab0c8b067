"""Compute an accurate triangular factor from a Gram matrix, for data that fit almost exactly.

A Gram matrix resolves a column only if it is far from the span of the others. Pivoted Cholesky
factorises those columns. The rest, and the target, are deflated: their residuals from that span
are computed from the data, and factorised by QR.
"""

from typing import Any

import numpy as np
from scipy import linalg

from .gram_problem import GramProblem, PartSolution
from .ridge import Ridge
from .summaries import GramMatrix, QRFactor

#: A resolved column is at least this far from the span of the earlier ones, relative to its norm.
#: The normal equations of such columns keep enough digits for one refinement to restore the rest.
MIN_PIVOT = 1e-4

#: With more than this fraction of the columns deflated, QR of all the columns is as fast.
MAX_DEFLATED_FRACTION = 1 / 3


class Deflation:
    """The columns of one part, split into resolved ones and deflated ones, with the target last."""

    def __init__(self, gram: GramMatrix) -> None:
        self._triangle, self.column_order, self._rank = gram.factorise_columns(
            MIN_PIVOT, skip_target=True
        )
        self.deflated_columns = self.column_order[self._rank :]
        # Each row combines the columns into the residual of one deflated column.
        self.weights = np.zeros((len(self.deflated_columns), len(gram.matrix)), gram.matrix.dtype)
        self.weights[range(len(self.weights)), self.deflated_columns] = 1
        self.refine_weights(gram.matrix[:, self.deflated_columns])
        squared_error = gram.compute_squared_error(-self.weights[-1, :-1])
        # An upper bound on that of least squares, unless it is below the rounding error of `gram`.
        self.relative_error = np.sqrt(squared_error) / (gram.compute_column_norms()[-1] or 1)

    def refine_weights(self, residual_products: np.ndarray) -> None:
        """Take one Newton step, given the products (columns, deflated) with the residuals."""
        if not self._rank:  # every column is zero
            return
        resolved_columns = self.column_order[: self._rank]
        # Unlike cho_solve, trtrs accepts the rows of zeros below the triangle, and makes no copy.
        (trtrs,) = linalg.get_lapack_funcs(["trtrs"], [self._triangle])
        triangle = self._triangle[:, : self._rank]
        projections = trtrs(triangle, residual_products[resolved_columns], trans=2)[0]
        self.weights[:, resolved_columns] -= trtrs(triangle, projections)[0].T

    def complete_factor(self, residual_factor: np.ndarray) -> QRFactor:
        """Return the factor of the columns in `column_order`, given that of the residuals."""
        rank = self._rank
        coefficients = -self.weights[:, self.column_order[:rank]].T
        self._triangle[:, rank:] = self._triangle[:, :rank] @ coefficients
        self._triangle[rank:, rank:] = residual_factor
        return QRFactor(self._triangle)


def solve_by_deflation(
    problem: GramProblem, requested_lams: list[float | None], deflations: list[Deflation]
) -> list[PartSolution] | None:
    """Return each part's solution, or None if so many columns are deflated that QR is faster."""
    deflated_count = sum(len(deflation.deflated_columns) for deflation in deflations)
    if deflated_count > MAX_DEFLATED_FRACTION * sum(map(len, problem.gammas)):
        return None
    _refine_all_weights(problem, deflations)
    residual_factors = _factorise_residuals(problem, deflations)
    solutions = []
    for deflation, residual_factor, gamma, lam in zip(
        deflations, residual_factors, problem.gammas, requested_lams
    ):
        columns = deflation.column_order[:-1]
        factor = deflation.complete_factor(residual_factor)
        ridge = Ridge(factor, gamma[columns], problem.equation_count)
        lam = lam or ridge.select_lambda()
        solutions.append(PartSolution(ridge.solve(lam)[columns.argsort()], lam))
    return solutions


def _refine_all_weights(problem: GramProblem, deflations: list[Deflation]) -> None:
    """Make the residuals orthogonal to the resolved columns, in one pass over the data."""
    products = [np.zeros_like(deflation.weights.T) for deflation in deflations]
    for chunk in problem.iterate_chunks():
        for columns, deflation, part_products in zip(chunk, deflations, products):
            residuals = deflation.weights @ columns
            part_products += (columns @ residuals.conj().T).conj()
    for deflation, part_products in zip(deflations, products):
        deflation.refine_weights(part_products)


def _factorise_residuals(problem: GramProblem, deflations: list[Deflation]) -> list[np.ndarray]:
    """Return the triangular factor of each part's residuals, from one pass over the data."""
    factors: list[Any] = [None] * len(deflations)
    for chunk in problem.iterate_chunks():
        factors = [
            QRFactor.accumulate_rows(factor, (deflation.weights @ columns).T)
            for factor, deflation, columns in zip(factors, deflations, chunk)
        ]
    return factors

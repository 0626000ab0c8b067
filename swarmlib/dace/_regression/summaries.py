"""Summaries of a least-squares problem, whose size does not depend on the number of rows.

Both represent the rows [B t], with the target last. A `QRFactor` is their triangular factor, and is
as accurate as the rows. A `GramMatrix` is their inner products: half the work and half the digits.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from ..._utils.validation import FloatArray

#: The block sizes of LAPACK's QR, which trade matrix-multiply speed against extra arithmetic.
QR_BLOCK_SIZE = 64  # for updates by tpqrt
RECURSIVE_QR_BLOCK_SIZE = 128  # for geqrt, whose panels are themselves matrix products


class Spectrum(NamedTuple):
    """The SVD Ã = U Σ Vᴴ of a scaled design, reduced to what the solution at any λ needs."""

    squared_singular_values: FloatArray  # σ²
    right_vectors: np.ndarray  # V
    projected_target: np.ndarray  # Vᴴ Ãᴴ t = σ Uᴴ t
    compute_minimum: Callable[[FloatArray], FloatArray]  # of the objective, for a column of λ²

    def solve(self, lam: float) -> np.ndarray:
        return self.right_vectors @ (
            self.projected_target / (self.squared_singular_values + lam**2)
        )


class QRFactor(NamedTuple):
    matrix: np.ndarray  # with fewer rows than columns, it need not be triangular

    @staticmethod
    def accumulate_rows(factor: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
        """Return `factor` updated with `rows`. Both arrays may be overwritten."""
        if factor is None:
            return _compute_triangular_factor(rows)
        if len(factor) < factor.shape[1]:
            return _compute_triangular_factor(np.vstack([factor, rows]))
        (tpqrt,) = linalg.get_lapack_funcs(["tpqrt"], [factor, rows])
        block_size = min(QR_BLOCK_SIZE, len(factor))
        return tpqrt(0, block_size, factor, rows, overwrite_a=True, overwrite_b=True)[0]

    @classmethod
    def from_accumulator(cls, factor: np.ndarray) -> Self:
        return cls(factor)

    @classmethod
    def from_chunks(cls, chunks: Iterable[np.ndarray]) -> Self:
        return cls(reduce(cls.accumulate_rows, chunks, None))  # type: ignore[arg-type]

    def merge_with(self, other: Self) -> Self:
        return self.from_chunks([self.matrix.copy("F"), other.matrix.copy("F")])

    def to_factor(self) -> QRFactor:
        return self

    def to_real(self) -> Self:
        """Return the summary of the same problem with real coefficients."""
        return self.from_chunks([self.matrix.real.copy("F"), self.matrix.imag.copy("F")])

    def select_columns(
        self, columns: np.ndarray, fixed_coefficients: np.ndarray | None = None
    ) -> Self:
        """Return the summary of `columns`, with the residual of `fixed_coefficients` as target."""
        if fixed_coefficients is not None:
            target = -self.matrix @ np.r_[fixed_coefficients, -1]
        elif np.array_equal(columns, range(self.matrix.shape[1] - 1)):
            return self
        else:
            target = self.matrix[:, -1]
        return self.from_chunks([np.c_[self.matrix[:, columns], target]])

    def compute_column_norms(self) -> FloatArray:
        """Return the norm of each column, with that of the target last."""
        return np.linalg.norm(self.matrix, axis=0)

    def compute_squared_error(self, coefficients: np.ndarray) -> float:
        return float(np.linalg.norm(self.matrix @ np.r_[coefficients, -1]) ** 2)

    def compute_spectrum(self, scales: FloatArray) -> Spectrum:
        design = self.matrix[:, :-1] * scales
        target = self.matrix[:, -1]
        try:
            decomposition = linalg.svd(design, full_matrices=False)
        except linalg.LinAlgError:  # divide and conquer occasionally fails to converge
            decomposition = linalg.svd(design, full_matrices=False, lapack_driver="gesvd")
        left_vectors, singular_values, right_adjoint = decomposition
        squared_values = singular_values**2
        projections = left_vectors.conj().T @ target
        orthogonal_error = np.linalg.norm(target - left_vectors @ projections) ** 2

        def compute_minimum(squared_lams: FloatArray) -> FloatArray:
            shrinkage = squared_lams / (squared_values + squared_lams)
            return orthogonal_error + shrinkage @ abs(projections) ** 2

        right_vectors = right_adjoint.conj().T
        return Spectrum(
            squared_values, right_vectors, singular_values * projections, compute_minimum
        )

    def solve(self, scales: FloatArray, lam: float) -> np.ndarray:
        """Solve for a single λ by one more QR, which is several times faster than the SVD."""
        column_count = len(scales)
        if len(self.matrix) <= column_count:
            return self.compute_spectrum(scales).solve(lam)
        factor = np.asfortranarray(self.matrix * np.r_[scales, 1])
        penalty_rows = lam * np.eye(column_count, column_count + 1, dtype=factor.dtype, order="F")
        (tpqrt,) = linalg.get_lapack_funcs(["tpqrt"], [factor])
        block_size = min(QR_BLOCK_SIZE, column_count)
        factor = tpqrt(
            column_count, block_size, factor, penalty_rows, overwrite_a=True, overwrite_b=True
        )[0]
        return linalg.solve_triangular(factor[:column_count, :-1], factor[:column_count, -1])


def _compute_triangular_factor(rows: np.ndarray) -> np.ndarray:
    column_count = rows.shape[1]
    if len(rows) < column_count:
        return rows.copy()
    (geqrt,) = linalg.get_lapack_funcs(["geqrt"], [rows])
    packed_factors = geqrt(min(RECURSIVE_QR_BLOCK_SIZE, column_count), rows, overwrite_a=True)[0]
    return _clear_lower_triangle(packed_factors[:column_count].copy("F"))


def _clear_lower_triangle(matrix: np.ndarray) -> np.ndarray:
    """Set the entries below the diagonal to zero in place, and return `matrix`."""
    for column in range(len(matrix)):
        matrix[column + 1 :, column] = 0
    return matrix


class GramMatrix(NamedTuple):
    """It has the methods of :class:`QRFactor`."""

    matrix: np.ndarray

    @staticmethod
    def accumulate_rows(upper_triangle: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
        routine_name = "herk" if rows.dtype == complex else "syrk"
        (rank_update,) = linalg.get_blas_funcs([routine_name], [rows])
        if upper_triangle is None:
            upper_triangle = np.zeros((rows.shape[1],) * 2, rows.dtype, "F")
        return rank_update(1.0, rows, beta=1.0, c=upper_triangle, trans=2, overwrite_c=True)

    @classmethod
    def from_accumulator(cls, upper_triangle: np.ndarray) -> Self:
        """Fill in the lower triangle in place, since a large temporary array is slow to map."""
        matrix = upper_triangle
        for column in range(len(matrix)):
            matrix[column + 1 :, column] = matrix[column, column + 1 :].conj()
        return cls(matrix)

    def merge_with(self, other: Self) -> Self:
        return type(self)(self.matrix + other.matrix)

    def to_factor(self) -> QRFactor:
        """Return a factor with these inner products. Pivoting lets the matrix be singular."""
        triangle, pivots, _ = self.factorise_columns(np.finfo(float).eps ** 0.5)
        return QRFactor(triangle[:, pivots.argsort()])

    def factorise_columns(
        self, min_pivot: float, skip_target: bool = False
    ) -> tuple[np.ndarray, np.ndarray, int]:
        """Return the pivoted Cholesky factor, its order of columns, and its rank.

        It stops when the other columns are within `min_pivot` of the span, relative to their norms.
        With `skip_target`, the target is treated as zero, and stays last.
        """
        norms = self.compute_column_norms()
        norms[norms == 0] = 1
        correlations = np.divide(self.matrix, norms, order="F")
        correlations /= norms[:, None]
        if skip_target:
            correlations[:, -1] = 0  # LAPACK reads only the upper triangle
        (pstrf,) = linalg.get_lapack_funcs(["pstrf"], [correlations])
        triangle, pivots, rank, _ = pstrf(correlations, min_pivot**2, overwrite_a=True)
        pivots -= 1  # LAPACK counts from 1
        triangle[rank:] = 0
        triangle *= norms[pivots]
        return _clear_lower_triangle(triangle), pivots, rank

    def to_real(self) -> Self:
        return type(self)(self.matrix.real.copy())

    def select_columns(
        self, columns: np.ndarray, fixed_coefficients: np.ndarray | None = None
    ) -> Self:
        indices = np.r_[columns, -1]
        matrix = self.matrix[np.ix_(indices, indices)]
        if fixed_coefficients is not None:
            matrix[:, -1] = -(self.matrix @ np.r_[fixed_coefficients, -1])[indices]
            matrix[-1] = matrix[:, -1].conj()
            matrix[-1, -1] = self.compute_squared_error(fixed_coefficients)
        return type(self)(matrix)

    def compute_column_norms(self) -> FloatArray:
        return np.sqrt(self.matrix.diagonal().real)

    def compute_squared_error(self, coefficients: np.ndarray) -> float:
        weights = np.r_[coefficients, -1]
        return max(np.vdot(weights, self.matrix @ weights).real, 0.0)

    def compute_spectrum(self, scales: FloatArray) -> Spectrum:
        system = self._build_scaled_system(scales)
        eigenvalues, eigenvectors = linalg.eigh(system, overwrite_a=True, driver="evd")
        eigenvalues = eigenvalues.clip(0)
        projections = eigenvectors.conj().T @ (scales * self.matrix[:-1, -1])

        def compute_minimum(squared_lams: FloatArray) -> FloatArray:
            explained_sum = (1 / (eigenvalues + squared_lams)) @ abs(projections) ** 2
            return self.matrix[-1, -1].real - explained_sum

        return Spectrum(eigenvalues, eigenvectors, projections, compute_minimum)

    def solve(self, scales: FloatArray, lam: float) -> np.ndarray:
        return linalg.cho_solve(self.factorise_system(scales, lam), scales * self.matrix[:-1, -1])

    def factorise_system(self, scales: FloatArray, lam: float) -> tuple[np.ndarray, bool]:
        """Return the Cholesky factor of the normal equations, for `linalg.cho_solve`."""
        system = self._build_scaled_system(scales)
        system[np.diag_indices_from(system)] += lam**2
        try:
            return linalg.cho_factor(system, overwrite_a=True)
        except linalg.LinAlgError:
            raise ValueError(
                f"At lam={lam:g}, the normal equations are numerically singular. Use method='qr'."
            ) from None

    def _build_scaled_system(self, scales: FloatArray) -> np.ndarray:
        return np.asfortranarray(self.matrix[:-1, :-1] * scales * scales[:, None])


Summary = QRFactor | GramMatrix

#: The type of summary for each value of `method`.
SUMMARY_TYPES: dict[str, type[Summary]] = {"qr": QRFactor, "normal": GramMatrix}

"""Solve the normal equations, and restore the accuracy of QR by iterative refinement."""

import numpy as np
from scipy import linalg

from ..._utils.validation import FloatArray
from .gram_problem import GramProblem, PartSolution
from .ridge import LAMBDA_GRID, Ridge
from .summaries import GramMatrix

#: Safety margins for normal equations. Larger ones reject more problems.
EIGENVALUE_MARGIN = 100  # λ², over the rounding error of an eigenvalue
OBJECTIVE_MARGIN = 1e3  # the minimum of the objective, over its rounding error
GRID_MARGIN = 50  # grid points from the smallest resolved λ to the optimum: half a decade

#: Each refinement is a pass over the data, so after this many the problem is rejected.
MAX_REFINEMENTS = 4

#: The relative step that ends the refinement. The remaining error is about its square.
REFINEMENT_TOLERANCE = 1e-5


def solve_by_refinement(
    problem: GramProblem, requested_lams: list[float | None]
) -> list[PartSolution] | None:
    """Return each part's solution, or None if rounding may have corrupted one or its evidence."""
    systems = []
    for gram, gamma, lam in zip(problem.grams, problem.gammas, requested_lams):
        ridge = Ridge(gram, gamma, problem.equation_count)
        if not len(ridge.nonzero_columns):
            return None
        rounding_error = _estimate_rounding_error(gamma)
        lam = lam or _select_resolved_lambda(ridge, rounding_error)
        if lam is None or lam**2 < EIGENVALUE_MARGIN * rounding_error:
            return None
        systems.append(_NormalEquations(ridge, lam))
    solutions = [system.solution for system in systems]
    for _ in range(MAX_REFINEMENTS):
        products = _compute_residual_products(problem, solutions)
        step_norms = list(map(_NormalEquations.refine_solution, systems, products))
        if max(step_norms) < REFINEMENT_TOLERANCE:
            return solutions
    return None


class _NormalEquations:
    """The factorised equations of one part, and their current `solution`."""

    def __init__(self, ridge: Ridge, lam: float) -> None:
        assert isinstance(ridge.summary, GramMatrix)
        self.columns = ridge.nonzero_columns
        self.scales = ridge.scales
        self.factor = ridge.summary.factorise_system(ridge.scales, lam)
        target_products = ridge.summary.matrix[:-1, -1]
        coefficients = np.zeros(ridge.column_count, target_products.dtype)
        scaled_solution = linalg.cho_solve(self.factor, self.scales * target_products)
        coefficients[self.columns] = self.scales * scaled_solution
        self.solution = PartSolution(coefficients, lam)

    def refine_solution(self, residual_products: np.ndarray) -> float:
        """Take one Newton step in place, given Bᴴ(t − Bc). Return the step's relative norm."""
        coefficients, lam = self.solution
        scaled_solution = coefficients[self.columns] / self.scales
        negative_gradient = self.scales * residual_products[self.columns] - lam**2 * scaled_solution
        step = linalg.cho_solve(self.factor, negative_gradient)
        coefficients[self.columns] += step * self.scales
        return float(np.linalg.norm(step) / (np.linalg.norm(scaled_solution) or 1))


def _estimate_rounding_error(gamma: FloatArray) -> float:
    """Bound the error of an eigenvalue of the scaled Gram matrix, whose diagonal is 1 / `gamma`."""
    return float(np.finfo(float).eps * np.sum(1 / gamma))


def _select_resolved_lambda(ridge: Ridge, rounding_error: float) -> float | None:
    """Return the λ of maximum evidence, or None if `rounding_error` could have changed it."""
    first_index = int(np.searchsorted(LAMBDA_GRID**2, EIGENVALUE_MARGIN * rounding_error))
    best_index = ridge.search_grid(first_index)
    if best_index <= first_index + GRID_MARGIN:
        return None
    # The minimum is a difference of large terms, and the evidence needs it to be accurate.
    lam = float(LAMBDA_GRID[best_index])
    solution = ridge.banded_problem.solve_band(lam)
    minimum_error = rounding_error * np.linalg.norm(solution.rotated_solution) ** 2
    return lam if solution.minimum > OBJECTIVE_MARGIN * minimum_error else None


def _compute_residual_products(
    problem: GramProblem, solutions: list[PartSolution]
) -> list[np.ndarray]:
    """Return each part's Bᴴ(t − Bc), from one pass over the data."""
    products = [np.zeros_like(solution.coefficients) for solution in solutions]
    for chunk in problem.iterate_chunks():
        for columns, solution, part_products in zip(chunk, solutions, products):
            residuals = np.r_[-solution.coefficients, 1] @ columns
            part_products += (columns[:-1] @ residuals.conj()).conj()
    return products

"""Fit a model to data or to statistics, by the numerical method that suits the problem."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._spatial.environments import Environments, merge_units
from ..._utils.memory import require_memory
from ..._utils.validation import FloatArray, check_choice, check_float
from .._basis.basis import BaseBasis
from .._model import Model
from .._support import measure_support
from .deflation import Deflation, solve_by_deflation
from .gram_problem import GramProblem, PartSolution
from .refinement import solve_by_refinement
from .stages import BLOCK_ORDERS, Stage, fit_stages, list_column_stages
from .statistics import Statistics, apply_reflections
from .summaries import GramMatrix
from .summarisation import statistics
from .validation import prepare_fit

#: A value of λ for all parts, or one for each. None selects the value with the most evidence.
Lambda = float | Sequence[float | None] | None

#: Up to this many columns, or rows for each column, QR is faster than a Gram matrix with extra
#: passes over the data.
MAX_QR_COLUMNS = 300
MAX_QR_ROWS_PER_COLUMN = 2

#: Below this relative error of least squares, the best λ may be too small for the normal equations,
#: so refinement is not tried. A wrong prediction costs time, and no accuracy.
MIN_REFINEMENT_ERROR = 1e-3

#: The estimated peak bytes per design entry for a `solver`: the design and its real-valued copies.
SOLVER_BYTES_REAL = 48.0
SOLVER_BYTES_COMPLEX = 80.0


def fit(
    basis: BaseBasis | Statistics,
    envs: Environments | None = None,
    accs: ArrayLike | None = None,
    *,
    reflections: bool | None = None,
    lam: Lambda = None,
    lam_self: Lambda | str = "lam",
    self_fit: str = "staged",
    prior: float | None = 4,
    method: str = "auto",
    solver: Any = None,
) -> Model:
    """Fit a model by ridge regression, as ``fit(basis, envs, accs)`` or as ``fit(statistics)``.

    It minimises ‖Bc − t‖² + λ² Σ γ s² ‖c‖², where s is the norm of a column and γ grows with its
    degree. The design B is never stored in full. For tracked positions, use :func:`fit_tracks`.

    Parameters
    ----------
    basis : Basis, Composite or Statistics
        Scales that it was not given come from the data, as in :func:`resolve_scales`.
    envs : Environments, optional
    accs : array (samples, dims), optional
        The data, as from :func:`trajectory_data`. Omit both after a :class:`Statistics`.
    reflections : bool, optional
        Make the rule mirror symmetric, by using real coefficients. By default it may be chiral,
        unless the statistics were made with reflections.
    lam : float, optional
        By default the value that maximises the evidence. In 3D it may be a pair (plane, axis).
    lam_self : float or None
        For the self term, with None for the evidence. By default it is set as `lam` is.
    self_fit : "staged", "self_first" or "joint"
        With a history, "staged" fits the present first, so that the past explains only the
        residual. "self_first" begins with the self term, and "joint" fits all at once. In a sum of
        bases, those after the first count as the self term.
    prior : float or None
        The exponent of the degrees in the smoothness prior γ. None makes γ = 1.
    method : "auto", "qr" or "normal"
        "normal" needs a given `lam`. "auto" is as accurate as QR: on a large problem it forms the
        normal equations, and corrects their rounding errors from the data.
    solver : a linear regressor of scikit-learn, optional
        Used in place of ridge regression, on the whole design with columns of norm 1, in 2D.

    Returns
    -------
    Model
        In the units of the data. Its `basis` holds the scales that were used, and its `lam` the
        values of λ, or nothing after a `solver`.

    Examples
    --------
    Recover a known pair force from one run:

    >>> rule = sw.models.ManyBody()
    >>> envs, accs = sw.dace.trajectory_data(rule.simulate(30, seed=0))
    >>> model = sw.dace.fit(sw.dace.Basis.social_force(), envs, accs, reflections=True)
    >>> sw.dace.pair_force(model, [1, 2]).round(2)
    array([-0.19, -0.01])
    >>> sw.dace.pair_force(rule, [1, 2]).round(2)
    array([-0.19, -0.01])
    """
    check_choice("method", method, ("auto", "qr", "normal"))
    check_choice("self_fit", self_fit, tuple(BLOCK_ORDERS))
    if isinstance(basis, Statistics):
        if envs is not None or accs is not None or solver is not None:
            raise TypeError(
                "With Statistics, envs, accs and solver must be None. A solver needs "
                "fit(basis, envs, accs)."
            )
        training = apply_reflections(basis, reflections)
        return _fit_statistics(training, lam, lam_self, self_fit, prior)
    if not isinstance(basis, BaseBasis) or envs is None or accs is None:
        argument_types = ", ".join(type(argument).__name__ for argument in (basis, envs, accs))
        raise TypeError(
            f"Call fit(basis, envs, accs) or fit(statistics), not fit({argument_types})."
        )
    basis, accs = prepare_fit(basis, envs, accs)
    reflections = bool(reflections)
    lams_by_name = _check_penalties(lam, lam_self, len(basis.parts), method == "normal")
    if solver is not None:
        return _fit_with_solver(basis, envs, accs, reflections, lam, solver)
    if method == "auto":
        is_joint = len(list_column_stages(basis, basis.parts[0], self_fit)) == 1
        if is_joint and _is_gram_faster(basis, len(envs), reflections):
            problem = GramProblem(basis, envs, accs, reflections, prior)
            if solutions := _solve_gram_problem(problem, lams_by_name["plain"]):
                lams = tuple(solution.lam for solution in solutions)
                return _build_model(basis, envs, problem.join_solutions(solutions), lams)
            del problem  # releases the Gram matrices
        method = "qr"
    training = statistics(basis, envs, accs, reflections=reflections, method=method)
    return _fit_statistics(training, lam, lam_self, self_fit, prior)


def _is_gram_faster(basis: BaseBasis, sample_count: int, is_real: bool) -> bool:
    row_count = sample_count * (2 if is_real else 1)
    column_count = max(map(len, basis.parts))
    return len(basis) > MAX_QR_COLUMNS and row_count > MAX_QR_ROWS_PER_COLUMN * column_count


def _solve_gram_problem(
    problem: GramProblem, lams: list[float | None]
) -> list[PartSolution] | None:
    """Return solutions with the accuracy of QR, or None if the problem needs QR itself."""
    if all(lams) and (solutions := solve_by_refinement(problem, lams)):
        return solutions
    deflations = list(map(Deflation, problem.grams))
    min_error = min(deflation.relative_error for deflation in deflations)
    may_resolve_lambda = not all(lams) and min_error >= MIN_REFINEMENT_ERROR
    if may_resolve_lambda and (solutions := solve_by_refinement(problem, lams)):
        return solutions
    return solve_by_deflation(problem, lams, deflations)


def _build_model(
    basis: BaseBasis, envs: Environments, coefficients: np.ndarray, lams: tuple[float, ...] = ()
) -> Model:
    support = measure_support(basis, envs)
    return Model(basis, coefficients, lams, lams, envs.dt, support=support, **merge_units([envs]))


def _fit_statistics(
    training: Statistics, lam: Lambda, lam_self: Any, self_fit: str, prior: float | None
) -> Model:
    is_gram = isinstance(training.parts[0], GramMatrix)
    lams_by_name = _check_penalties(lam, lam_self, len(training.parts), is_gram)

    def choose_lambda(stage: Stage) -> float:
        explicit_lam = lams_by_name[stage.penalty_name][stage.part_index]
        return explicit_lam or stage.ridge.select_lambda()

    return fit_stages(training, choose_lambda, self_fit, prior)


def _check_penalties(
    lam: Lambda, lam_self: Any, part_count: int, is_gram: bool
) -> dict[str, list[float | None]]:
    """Return each part's λ by penalty name. None selects the value with the most evidence."""
    if isinstance(lam_self, str) and lam_self == "lam":
        lam_self = lam
    return {
        "plain": _check_lambda("lam", lam, part_count, is_gram),
        "self": _check_lambda("lam_self", lam_self, part_count, is_gram),
    }


def _check_lambda(name: str, value: Any, part_count: int, is_gram: bool) -> list[float | None]:
    lams = value if np.ndim(value) else [value] * part_count
    if len(lams) != part_count:
        raise ValueError(
            f"{name} must be one number, or a pair in 3D, not {value}. For several, use fit_path."
        )
    if is_gram and any(lam is None for lam in lams):
        raise ValueError(
            f"{name}=None maximises the evidence, which needs method='qr'. With method='normal', "
            f"pass a number as {name}."
        )
    return [None if lam is None else check_float(name, lam, exclusive_minimum=0) for lam in lams]


def _fit_with_solver(
    basis: BaseBasis, envs: Environments, accs: FloatArray, is_real: bool, lam: Lambda, solver: Any
) -> Model:
    from sklearn.base import clone

    if lam is not None:
        raise ValueError(f"A solver has its own penalty, so lam must be None, not {lam}.")
    if basis.dims != 2:
        raise ValueError(f"A solver needs a basis in 2D, not one with frame={basis.frame!r}.")
    byte_count = len(envs) * len(basis) * (SOLVER_BYTES_REAL if is_real else SOLVER_BYTES_COMPLEX)
    require_memory(byte_count, "The full design matrix for a solver", "Use fewer samples.")
    design = basis.evaluate(envs)
    column_norms = np.linalg.norm(design, axis=0)
    nonzero_mask = column_norms > 0
    design = design[:, nonzero_mask] / column_norms[nonzero_mask]
    if is_real:
        real_design = np.vstack([design.real, design.imag])
    else:  # the unknowns are the real parts, and then the imaginary parts
        real_design = np.block([[design.real, -design.imag], [design.imag, design.real]])
    solver = clone(solver)
    if "fit_intercept" in solver.get_params():
        solver.set_params(fit_intercept=False)
    solver.fit(real_design, accs.T.ravel())
    if not hasattr(solver, "coef_") or np.any(getattr(solver, "intercept_", 0)):
        raise TypeError(
            "solver must be a linear regressor with coef_ and no intercept, such as Lasso, not "
            f"{type(solver).__name__}."
        )
    solution = np.ravel(solver.coef_)
    if not is_real:
        solution = [1, 1j] @ solution.reshape(2, -1)
    coefficients = np.zeros(len(basis), float if is_real else complex)
    coefficients[nonzero_mask] = solution / column_norms[nonzero_mask]
    return _build_model(basis, envs, coefficients)

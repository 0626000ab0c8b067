"""Compare many values of λ, or many bases, from one pass over the data."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._spatial.environments import Environments, require_environments
from ..._utils.validation import FloatArray, check_float
from .._basis.basis import BaseBasis, require_basis
from .._basis.scales import resolve_scales
from .._model import Model
from .fit import fit
from .ridge import LAMBDA_GRID
from .stages import Stage, build_joint_problems, build_model, fit_stages, list_column_stages
from .statistics import Statistics, apply_reflections, require_statistics
from .summaries import GramMatrix
from .summarisation import DeferredStatistics, statistics
from .validation import convert_dataset

DEFAULT_LAMBDAS = tuple(10.0**exponent for exponent in range(-10, 2))


def fit_path(
    found: Statistics,
    lams: Sequence[float] = DEFAULT_LAMBDAS,
    *,
    reflections: bool | None = None,
    lam_self: float | None = None,
    self_fit: str = "staged",
    prior: float | None = 4,
) -> list[Model]:
    """Fit a model for each of several values of λ, from one set of statistics.

    Parameters
    ----------
    found : Statistics
        Of the training data, from :func:`statistics`.
    lams : sequence of float
        Positive values of λ. By default the powers of ten from 1e-10 to 10.
    reflections : bool, optional
        As in :func:`fit`.
    lam_self : float, optional
        The λ of the self term. By default it follows `lams`.
    self_fit, prior
        As in :func:`fit`.

    Returns
    -------
    list of Model
        One for each value in `lams`, in order.

    Examples
    --------
    A larger λ fits the training data less closely:

    >>> envs, accs = sw.dace.trajectory_data(sw.models.ManyBody().simulate(30, seed=0))
    >>> training = sw.dace.statistics(sw.dace.Basis.social_force(), envs, accs)
    >>> models = sw.dace.fit_path(training, [0.01, 0.1, 1])
    >>> [round(training.error(model), 2) for model in models]
    [0.01, 0.33, 0.86]
    """
    require_statistics("found", found)
    training = apply_reflections(found, reflections)
    lams = _check_lambdas(lams)
    basis = training.basis
    if any(len(list_column_stages(basis, part, self_fit)) > 1 for part in basis.parts):
        return [
            fit(training, lam=lam, lam_self=lam_self or lam, self_fit=self_fit, prior=prior)
            for lam in lams
        ]
    coefficient_path = np.zeros((len(lams), len(basis)), training.parts[0].matrix.dtype)
    for part, ridge in zip(basis.parts, build_joint_problems(training, prior)):
        coefficient_path[:, part] = ridge.solve_path(lams)
    models = []
    for coefficients, lam in zip(coefficient_path, lams):
        part_lams = (lam,) * len(basis.parts)
        models.append(build_model(training, coefficients, part_lams, part_lams))
    return models


def select_lambda(
    training: Statistics,
    validation: Statistics,
    lams: Sequence[float] = DEFAULT_LAMBDAS,
    *,
    reflections: bool | None = None,
    self_fit: str = "staged",
    prior: float | None = 4,
) -> Model:
    """Choose λ by the error on held-out data.

    Each stage, and in 3D each part, chooses in turn. A tie goes to the earlier λ.

    Parameters
    ----------
    training, validation : Statistics
        From :func:`statistics`. The basis of `validation` must include that of `training`.
    lams : sequence of float
        Positive values of λ. By default the powers of ten from 1e-10 to 10.
    reflections, self_fit, prior
        As in :func:`fit`.

    Returns
    -------
    Model
        The fit to `training` with the least error on `validation`. Its `lam` and `lam_self` record
        the choice.

    Examples
    --------
    >>> basis = sw.dace.Basis.social_force()
    >>> runs = [sw.models.ManyBody().simulate(20, seed=seed) for seed in range(2)]
    >>> groups = [sw.dace.statistics(basis, *sw.dace.trajectory_data(run)) for run in runs]
    >>> sw.dace.select_lambda(*groups, lams=[0.001, 1, 10]).lam
    (0.001,)
    """
    require_statistics("training", training)
    require_statistics("validation", validation)
    training = apply_reflections(training, reflections)
    lams = _check_lambdas(lams)
    validation = apply_reflections(validation.align_to(training), training.reflections)

    def choose_lambda(stage: Stage) -> float:
        summary = validation.parts[stage.part_index]
        errors = [
            summary.compute_squared_error(stage.insert_solution(solution))
            for solution in stage.ridge.solve_path(lams)
        ]
        return lams[int(np.argmin(errors))]

    return fit_stages(training, choose_lambda, self_fit, prior)


class Selection(NamedTuple):
    """The result of :func:`select_basis`.

    Examples
    --------
    Refit the chosen basis to the training and validation data together:

    >>> runs = [sw.models.ManyBody().simulate(20, seed=seed) for seed in range(2)]
    >>> datasets = [sw.dace.trajectory_data(run) for run in runs]
    >>> selection = sw.dace.select_basis([sw.dace.Basis((4,)), sw.dace.Basis((4, 4))], *datasets)
    >>> selection.statistics.samples
    2400
    >>> sw.dace.fit(selection.statistics).basis.maxdeg
    (4, 4)
    """

    model: Model  #: the best candidate, fitted to the training data, with its λ
    position: int  #: its index among the candidates
    errors: FloatArray  #: each candidate's relative error on the validation data, (candidates,)
    statistics: Statistics  #: the best candidate's, of both data sets, for a final fit


class _SplitStatistics(NamedTuple):
    training: Statistics
    validation: Statistics


def select_basis(
    candidates: Sequence[BaseBasis],
    training: tuple[Environments, ArrayLike],
    validation: tuple[Environments, ArrayLike],
    lams: Sequence[float] = DEFAULT_LAMBDAS,
    *,
    reflections: bool = False,
    **options: Any,
) -> Selection:
    """Choose a basis and its λ on held-out data.

    Candidates that are subsets of a larger one share its pass over the data.

    Parameters
    ----------
    candidates : sequence of Basis or Composite
        Scales that they were not given come from `training`.
    training, validation : (envs, accs)
        As from :func:`trajectory_data`. `validation` is converted to the units of `training`.
    lams : sequence of float
        Positive values of λ. By default the powers of ten from 1e-10 to 10.
    reflections : bool
        Make the rules mirror symmetric.
    **options
        `self_fit` and `prior`, as in :func:`fit`.

    Returns
    -------
    Selection
        The best model, its index, every candidate's validation error, and the pooled statistics.

    Examples
    --------
    A run with pair forces needs a 2-body term:

    >>> runs = [sw.models.ManyBody().simulate(20, seed=seed) for seed in range(2)]
    >>> datasets = [sw.dace.trajectory_data(run) for run in runs]
    >>> candidates = [sw.dace.Basis((4,)), sw.dace.Basis.social_force()]
    >>> selection = sw.dace.select_basis(candidates, *datasets)
    >>> selection.position, selection.errors.round(1)
    (1, array([0.8, 0. ]))
    """
    if not (candidates := list(candidates)):
        raise ValueError("candidates is empty. Pass at least one basis.")
    for candidate in candidates:
        require_basis("Each item of candidates", candidate)
    for envs, _ in training, validation:
        require_environments(envs, candidates[0].dims)
    validation = convert_dataset(validation, training[0])
    candidates = [resolve_scales(basis, training[0]) for basis in candidates]
    splits: list[_SplitStatistics] = []

    def get_superset_statistics(basis: BaseBasis) -> _SplitStatistics:
        """Return statistics that include `basis`, and compute them if there are none yet."""
        for split in splits:
            if split.training.basis.find_columns(basis) is not None:
                return split
        splits.append(
            _SplitStatistics(
                statistics(basis, *training, reflections=reflections),
                statistics(basis, *validation, reflections=reflections),
            )
        )
        return splits[-1]

    errors = np.zeros(len(candidates))
    fits_by_index = {}
    # Descending size, so that a superset is summarised before its subsets.
    for index, basis in sorted(enumerate(candidates), key=lambda item: -len(item[1])):
        split = get_superset_statistics(basis)
        model = select_lambda(split.training.subset(basis), split.validation, lams, **options)
        fits_by_index[index] = model, split
        errors[index] = model.error(*validation)
    best_index = int(errors.argmin())
    model, split = fits_by_index[best_index]
    pooled_statistics = split.training.subset(model.basis) + split.validation.subset(model.basis)
    return Selection(model, best_index, errors, pooled_statistics)


def cross_validate(groups: Sequence[Statistics], **options: Any) -> FloatArray:
    """Evaluate a fit on each group in turn, after training on all the others.

    Parameters
    ----------
    groups : sequence of Statistics
        Two or more, of one basis. Use one for each independent run or recording.
    **options
        Passed to :func:`fit`.

    Returns
    -------
    array (groups,)
        The relative error on each held-out group, as :meth:`Statistics.error` gives it.

    Examples
    --------
    >>> basis = sw.dace.Basis((4, 2))
    >>> runs = [sw.models.ManyBody().simulate(20, seed=seed) for seed in range(3)]
    >>> groups = [sw.dace.statistics(basis, *sw.dace.trajectory_data(run)) for run in runs]
    >>> sw.dace.cross_validate(groups).round(2)
    array([0.1 , 0.2 , 0.12])
    """
    if len(groups) < 2:
        raise ValueError(f"groups must hold at least 2 Statistics, not {len(groups)}.")
    for group in groups:
        require_statistics("Each item of groups", group)
    if any(isinstance(group, DeferredStatistics) for group in groups):
        pooled_statistics = sum(groups[1:], groups[0])
        groups = [group.align_to(pooled_statistics) for group in groups]
    # Prefix and suffix sums give each training set in one addition. 0 is the empty sum.
    suffix_sums: list[Any] = [0, *accumulate(reversed(groups[1:]))]
    prefix_sum: Any = 0
    errors = []
    for group, suffix_sum in zip(groups, reversed(suffix_sums)):
        model = fit(prefix_sum + suffix_sum, **options)
        errors.append(group.error(model))
        prefix_sum += group
    return np.array(errors)


def shared_lambda(groups: Sequence[Statistics], prior: float | None = 4) -> float:
    """Find the one λ with the most total evidence, for separate joint fits to the `groups`.

    Parameters
    ----------
    groups : sequence of Statistics
        Made with ``method="qr"``, the default.
    prior : float or None
        The exponent of the degrees in the smoothness prior γ. None makes γ = 1.

    Returns
    -------
    float
        One of 1,701 values from 1e-14 to 1e3, to pass as the `lam` of :func:`fit`.

    Examples
    --------
    >>> basis = sw.dace.Basis((4, 2))
    >>> runs = [sw.models.ManyBody().simulate(20, seed=seed) for seed in range(3)]
    >>> groups = [sw.dace.statistics(basis, *sw.dace.trajectory_data(run)) for run in runs]
    >>> lam = sw.dace.shared_lambda(groups)
    >>> print(f"{lam:.0e}")
    1e-03
    >>> models = [sw.dace.fit(group, lam=lam) for group in groups]
    """
    if not groups:
        raise ValueError("groups is empty. Pass at least one Statistics.")
    for group in groups:
        require_statistics("Each item of groups", group)
    if any(isinstance(group.parts[0], GramMatrix) for group in groups):
        raise ValueError("The evidence needs groups made with method='qr', not method='normal'.")
    total_evidence = sum(
        ridge.compute_log_evidence()
        for group in groups
        for ridge in build_joint_problems(group, prior)
    )
    return float(LAMBDA_GRID[np.argmax(total_evidence)])


def _check_lambdas(lams: Sequence[float]) -> list[float]:
    if not np.ndim(lams) or not len(lams):
        raise ValueError(f"lams must be a list of numbers, such as [1e-6, 1e-4], not {lams!r}.")
    return [check_float("Each value in lams", lam, exclusive_minimum=0) for lam in lams]

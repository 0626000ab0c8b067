"""Compute statistics from data: immediately, or deferred until their scales are known."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._spatial.environments import Environments, merge_units
from ..._utils.validation import check_choice, get_common_step
from .._basis.basis import BaseBasis, require_basis
from .._basis.options import DEFAULT_SCALES
from .._basis.scales import freeze_scales, inherit_scales, resolve_scales
from .._support import measure_support
from .design import CHUNK_BYTES, QR_CHUNK_BYTES, iterate_design_chunks, summarise_chunks
from .statistics import Statistics, require_columns
from .summaries import SUMMARY_TYPES
from .validation import Dataset, check_dataset, convert_dataset, prepare_fit

#: In a sweep, a default scale must be within this factor of the value that the data would give.
MAX_SCALE_RATIO = 4


def statistics(
    basis: BaseBasis,
    envs: Environments,
    accs: ArrayLike,
    *,
    reflections: bool = False,
    method: str = "qr",
) -> Statistics:
    """Summarise the data in one pass. Memory depends on the basis, and not on the data.

    If `basis` has default scales, the pass is deferred until the statistics are used, so that
    pooled data sets share their scales. To release the data at once, call :func:`resolve_scales`
    first.

    Parameters
    ----------
    basis : Basis or Composite
    envs : Environments
    accs : array (samples, dims)
        The data, as from :func:`trajectory_data`.
    reflections : bool
        True halves the work, and the result is valid only for models with mirror symmetry.
    method : "qr" or "normal"
        Normal equations take half the time, and need a given λ that is not too small.

    Returns
    -------
    Statistics
        The triangular factor, or the Gram matrix, of the design with the targets as a last column.
        :func:`fit` takes it in place of the data.

    Examples
    --------
    Pooled statistics give the fit to all the data:

    >>> envs, accs = sw.dace.trajectory_data(sw.models.ManyBody().simulate(30, seed=0))
    >>> basis = sw.dace.Basis((4, 2))
    >>> first = sw.dace.statistics(basis, envs[:900], accs[:900])
    >>> second = sw.dace.statistics(basis, envs[900:], accs[900:])
    >>> pooled = sw.dace.fit(first + second)
    >>> np.allclose(pooled.coefficients, sw.dace.fit(basis, envs, accs).coefficients)
    True
    """
    check_choice("method", method, tuple(SUMMARY_TYPES))
    require_basis("basis", basis)
    if basis.default_scales:
        _, accs = prepare_fit(basis, envs, accs)
        return DeferredStatistics(basis, [(envs, accs.copy())], method, bool(reflections))
    accs = check_dataset(basis, envs, accs)
    chunk_bytes = QR_CHUNK_BYTES if method == "qr" else CHUNK_BYTES
    chunks = iterate_design_chunks(basis, envs, accs, chunk_bytes)
    parts = summarise_chunks(SUMMARY_TYPES[method], chunks, basis, reflections)
    support = measure_support(basis, envs)
    return Statistics(basis, len(envs), parts, envs.dt, support, **merge_units([envs]))


class DeferredStatistics(Statistics):
    """Statistics of a basis with default scales. They keep their data until they are used.

    Data sets can be pooled only at common scales, which depend on all of them.
    """

    template: BaseBasis  # the basis with its scales unresolved
    datasets: list[Dataset]
    method: str
    is_real: bool

    def __init__(
        self, template: BaseBasis, datasets: list[Dataset], method: str, is_real: bool
    ) -> None:
        environments = [envs for envs, _ in datasets]
        vars(self).update(template=template, datasets=datasets, method=method, is_real=is_real)
        vars(self).update(
            samples=sum(map(len, environments)),
            dt=get_common_step(*(envs.dt for envs in environments)),
            **merge_units(environments),
        )

    @cached_property
    def basis(self) -> BaseBasis:
        return resolve_scales(self.template, [envs for envs, _ in self.datasets])

    @cached_property
    def _resolved(self) -> Statistics:
        return self._summarise_datasets(self.basis, self)

    parts = property(lambda self: self._resolved.parts)
    reflections = property(lambda self: self.is_real)
    support = property(lambda self: self._resolved.support)

    def resolve_deferred(self) -> Statistics:
        return self._resolved

    def resolve_like(self, other: Statistics) -> Statistics:
        return self._summarise_datasets(inherit_scales(self.template, other.basis), other)

    def to_real(self) -> Statistics:
        return self._resolved.to_real()

    def align_to(self, other: Any) -> Statistics:
        require_columns(inherit_scales(self.template, other.basis), other.basis)
        return self._summarise_datasets(other.basis, other)

    def subset(self, basis: BaseBasis) -> Statistics:
        basis = inherit_scales(basis, self.template)
        require_columns(inherit_scales(self.template, basis), basis)
        subset = DeferredStatistics(basis, self.datasets, self.method, self.is_real)
        return subset if basis.default_scales else subset.resolve_deferred()

    def arrays(self) -> dict[str, np.ndarray]:
        """Use dACE.jl's scales, since the runs of a sweep have no access to each other's data."""
        for member, resolved_member in zip(self.template.members, self.basis.members):
            for name in member.default_scales:
                scale = getattr(resolved_member, name)
                if not 1 / MAX_SCALE_RATIO < scale / DEFAULT_SCALES[name] < MAX_SCALE_RATIO:
                    raise ValueError(
                        f"The runs of a sweep must share {name}, and these data need about "
                        f"{scale:.2g}. Set basis = dace.resolve_scales(basis, run) first."
                    )
        return self._summarise_datasets(freeze_scales(self.template), self).arrays()

    def __add__(self, other: Any) -> Statistics:
        if not isinstance(other, Statistics):
            return super().__add__(other)
        if not isinstance(other, DeferredStatistics):
            return Statistics.__add__(other, self)
        can_stay_deferred = (
            self.template == other.template
            and self.template.default_scales == other.template.default_scales
            and self.method == other.method
        )
        if not can_stay_deferred:
            return self.resolve_deferred() + other
        datasets = self.datasets + [convert_dataset(dataset, self) for dataset in other.datasets]
        is_real = self.is_real or other.is_real
        return DeferredStatistics(self.template, datasets, self.method, is_real)

    __radd__ = __add__

    def _summarise_datasets(self, basis: BaseBasis, unit_source: Any) -> Statistics:
        groups = []
        for dataset in self.datasets:
            envs, accs = convert_dataset(dataset, unit_source)
            groups.append(
                statistics(basis, envs, accs, reflections=self.is_real, method=self.method)
            )
        return sum(groups[1:], groups[0])

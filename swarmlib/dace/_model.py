"""A fitted rule: its predictions, its terms by body order, its rollouts and its file."""

import math
import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._spatial.arena import Arena, as_arena
from .._spatial.environments import Environments, require_environments
from .._utils.validation import FloatArray, get_common_step
from ..models._rule import Rule
from ..models._rule_start import StartDistribution
from ._accelerations import check_accelerations, compute_relative_error
from ._basis.basis import BaseBasis
from ._basis.columns import format_column_counts
from ._basis.options import DEFAULT_SCALES
from ._basis.scales import freeze_scales, replace_members
from ._grouped_terms import GroupedTerms
from ._learning_report import LearningReport
from ._model_file import ARCHIVE, decode_model, encode_model
from ._support import Support
from ._zone_term import Zones, apply_constant_speed, compute_zone_accelerations


@dataclass(frozen=True, eq=False, repr=False)
class Model(Rule):
    """An acceleration that is a weighted sum of basis functions. :meth:`simulate` rolls it out.

    :func:`fit`, :func:`fit_tracks`, :func:`fit_zones` and :func:`learn_rule` return one.

    Attributes
    ----------
    basis : Basis or Composite
        With the scales that the fit used.
    coefficients : array (columns,)
        Real if the rule is mirror symmetric, and complex if it may be chiral. Read-only.
    lam, lam_self : tuple of float
        The values of λ that the fit used: one in 2D, and (plane, axis) in 3D.
    dt : float or None
        The time between the frames that it was trained on.
    support : Support or None
        The speeds and distances that the training data cover.
    length_unit : str
        That of the training data, or "" if unknown. Environments in other units are converted,
        and get their predictions in their own units.
    time_unit : str
        Likewise.
    y_axis : str
        That of the training data, or "" if unknown.
    arena : Arena or None
        That of its wall term, or from :meth:`placed`. A rollout stays inside it.
    drive : RandomForce, EmpiricalForce or None
        The random force that the rule leaves unexplained, which a rollout adds.
    tracking_noise, width : float and int, or None
        From :func:`fit_tracks`: the standard deviation of a tracked coordinate, or NaN if the data
        do not resolve it; and the smoothing width, in frames.
    report : LearningReport or None
        What :func:`learn_rule` chose.
    zones : Zones or None
        From :func:`fit_zones`: a term that averages or switches, which is added to the sum.
    neighbour_counts : tuple of float
        From :func:`learn_rule` or :func:`embed_in_group`: a typical agent's smooth count of
        neighbours, for each basis in the sum. The pair curves are the response to one more. If it
        is empty, they are the response to a single neighbour.

    Examples
    --------
    >>> envs, accs = sw.dace.trajectory_data(sw.models.ManyBody().simulate(30, seed=0))
    >>> model = sw.dace.fit(sw.dace.Basis.social_force(), envs, accs)
    >>> model.coefficients.shape, model.dt
    ((28,), 0.05)
    >>> model.simulate(10, duration=1, seed=1).positions.shape
    (21, 10, 2)
    """

    basis: BaseBasis
    coefficients: np.ndarray
    lam: tuple[float, ...] = ()
    lam_self: tuple[float, ...] = ()
    dt: float | None = None
    drive: Any = None
    tracking_noise: float | None = None
    width: int | None = None
    support: Support | None = None
    length_unit: str = ""
    time_unit: str = ""
    y_axis: str = ""
    arena: Arena | None = None
    report: LearningReport | None = None
    zones: Zones | None = None
    neighbour_counts: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        dtype = complex if np.iscomplexobj(self.coefficients) else float
        coefficients = np.array(self.coefficients, dtype)
        if coefficients.shape != (len(self.basis),):
            raise ValueError(
                f"coefficients must have shape ({len(self.basis)},), one for each column of basis, "
                f"not {coefficients.shape}."
            )
        if not np.isfinite(coefficients).all():
            raise ValueError("coefficients must be finite, but they include NaN or inf.")
        coefficients.flags.writeable = False  # they are compiled into a program
        basis = freeze_scales(self.basis)
        vars(self).update(basis=basis, coefficients=coefficients)
        vars(self).update(cutoff=basis.cutoff, dims=basis.dims, lags=basis.lags)
        vars(self).update(step=self.dt, arena=basis.arena or as_arena(self.arena, basis.dims))
        if len(self.neighbour_counts) not in (0, len(basis.members)):
            raise ValueError(
                f"neighbour_counts must be empty or have {len(basis.members)} values, one for each "
                f"basis in the sum, not {len(self.neighbour_counts)}."
            )
        if self.zones and self.zones.radii[-1] > basis.cutoff:
            raise ValueError(
                f"zones.radii={self.zones.radii} must be within basis.cutoff={basis.cutoff:g}."
            )
        if self.zones and self.zones.constant_speed and not self.dt:
            raise ValueError("zones.constant_speed needs a time step, but dt is None.")
        if self.y_axis == "mixed":
            if not self.reflections:
                raise ValueError(
                    "The tracks differ in y_axis, which reverses their chirality. Fit with "
                    "reflections=True, or flip some with tracks.rescale(..., flip_y=True)."
                )
            vars(self)["y_axis"] = ""

    @property
    def reflections(self) -> bool:
        """Whether the rule is mirror symmetric, which it is if its coefficients are real."""
        return self.coefficients.dtype != complex

    def predict(self, envs: Environments, *, n_jobs: int | None = None) -> FloatArray:
        """Predict the acceleration in each environment, without the random force.

        Parameters
        ----------
        envs : Environments
            With the past velocities that the basis reads, if any, at the model's `dt`.
        n_jobs : int, optional
            The number of threads. By default one per core.

        Returns
        -------
        array (samples, dims)
            Accelerations, in the units of `envs`.

        Examples
        --------
        Learn a linear drag, and apply it to a new velocity:

        >>> envs = sw.dace.environments([(0, 0), (9, 0)], [(1, 0), (0, 2)])
        >>> model = sw.dace.fit(sw.dace.Basis((1,)), envs, -envs.velocities)
        >>> model.predict(sw.dace.environments([(0, 0)], [(3, 4)])).round(3)
        array([[-3., -4.]])
        """
        return np.add.reduce(self.contributions(envs, n_jobs=n_jobs))

    def contributions(self, envs: Environments, *, n_jobs: int | None = None) -> FloatArray:
        """Split the predicted acceleration by body order.

        Parameters
        ----------
        envs : Environments
            With the past velocities that the basis reads, if any, at the model's `dt`.
        n_jobs : int, optional
            The number of threads. By default one per core.

        Returns
        -------
        array (orders, samples, dims)
            The 1-body term, the 2-body term and so on, in the units of `envs`. They sum to
            :meth:`predict`. Wall terms and landmark terms count as 1-body. `zones` has terms of
            every order, so the 3-body term includes all of its orders above 2.

        Examples
        --------
        >>> envs, accs = sw.dace.trajectory_data(sw.models.ManyBody().simulate(30, seed=0))
        >>> model = sw.dace.fit(sw.dace.Basis.social_force(), envs, accs)
        >>> terms = model.contributions(envs)
        >>> terms.shape, np.allclose(terms.sum(axis=0), model.predict(envs))
        ((2, 1800, 2), True)
        """
        require_environments(envs, self.dims)
        envs, acceleration_factor = envs.convert_units(self.length_unit, self.time_unit)
        self.check_y_axis(envs)
        self.basis.check_environments(envs)
        if self.lags and self.dt and not get_common_step(envs.dt, self.dt):
            raise ValueError(
                f"This model reads past velocities at dt={self.dt:g}, but envs has dt={envs.dt:g}."
            )
        envs = envs.with_cutoff(self.cutoff)
        terms = self._terms.compute_terms(envs, n_jobs)
        if self.zones:
            terms = self._add_zone_terms(self.zones, terms, envs)
        return terms if acceleration_factor == 1 else terms / acceleration_factor

    def _add_zone_terms(self, zones: Zones, terms: FloatArray, envs: Environments) -> FloatArray:
        missing_order_count = max(3 - len(terms), 0)
        partial_sums = np.pad(terms, [(0, missing_order_count), (0, 0), (0, 0)]).cumsum(axis=0)
        partial_sums[1] += compute_zone_accelerations(zones, envs, pairwise=True)
        partial_sums[2:] += compute_zone_accelerations(zones, envs)
        return np.diff(self._apply_speed_constraint(partial_sums, envs), axis=0, prepend=0)

    def _apply_speed_constraint(self, accelerations: FloatArray, envs: Environments) -> FloatArray:
        if self.zones and self.zones.constant_speed:
            return apply_constant_speed(accelerations, envs.velocities, envs.dt or self.step)
        return accelerations

    def check_y_axis(self, data: Any) -> None:
        if not self.reflections and self.y_axis and data.y_axis not in ("", self.y_axis):
            raise ValueError(
                f"This chiral model has y_axis={self.y_axis!r}, and the data have {data.y_axis!r}. "
                "Flip the tracks with tracks.rescale(..., flip_y=True)."
            )

    def placed(self, arena: Arena | None = None, drive: Any = None) -> Model:
        """Put this model inside an arena, and under a random force.

        Parameters
        ----------
        arena : Arena, optional
            In the model's units and dimension. By default it keeps its own.
        drive : RandomForce, EmpiricalForce or RandomPropulsion, optional
            Added to the acceleration in a rollout. By default it keeps its own.

        Returns
        -------
        Model
            A copy with the same coefficients. Its wall term, if it has one, moves to the new wall
            and keeps its reach. Its landmarks do not move.

        Examples
        --------
        >>> envs, accs = sw.dace.trajectory_data(sw.models.ManyBody().simulate(30, seed=0))
        >>> model = sw.dace.fit(sw.dace.Basis.social_force(), envs, accs)
        >>> arena = sw.dace.Circle((0, 0), 3)
        >>> run = model.placed(arena, sw.dace.RandomForce(1)).simulate(10, seed=1)
        >>> print((arena.distance(run.positions) >= 0).all())
        True
        """
        arena = as_arena(arena, self.dims) or self.arena
        members = [
            replace(member, arena=arena) if member.arena else member
            for member in self.basis.members
        ]
        basis = replace_members(self.basis, members)
        return replace(self, basis=basis, arena=arena, drive=drive or self.drive)

    def error(self, envs: Environments, accs: ArrayLike, *, rmse: bool = False) -> float:
        """Measure the error of the predicted accelerations, √(Σ ‖predicted − accs‖² / Σ ‖accs‖²).

        Parameters
        ----------
        envs : Environments
            With the past velocities that the basis reads, if any, at the model's `dt`.
        accs : array (samples, dims)
            The true accelerations, in the units of `envs`.
        rmse : bool
            Divide by the number of samples instead of Σ ‖accs‖².

        Returns
        -------
        float
            The relative error, which is 0 for an exact model and 1 for one that predicts zero.
            With `rmse`, the root mean square error, in the units of `accs`.

        Examples
        --------
        >>> envs = sw.dace.environments([(0, 0), (9, 0)], [(1, 0), (0, 2)])
        >>> model = sw.dace.fit(sw.dace.Basis((1,)), envs, -envs.velocities)
        >>> round(model.error(envs, -2 * envs.velocities), 3)  # the true drag is twice as strong
        0.5
        """
        predictions = self.predict(envs)
        accs = check_accelerations(envs, accs)
        squared_error = np.sum((predictions - accs) ** 2)
        return compute_relative_error(squared_error, len(accs) if rmse else np.sum(accs**2))

    def _compute_accelerations(self, envs: Environments) -> FloatArray:
        accelerations = self._terms.compute_terms(envs, None).sum(axis=0)
        if self.zones:
            accelerations += compute_zone_accelerations(self.zones, envs)
        return self._apply_speed_constraint(accelerations, envs)

    def _get_start_distribution(self) -> StartDistribution:
        """Convert a rule's start from dACE.jl's default scales to those of the basis."""
        basis = self.basis.members[0]
        return StartDistribution(
            speed_scale=float(basis.vscale / DEFAULT_SCALES["vscale"]),
            length_scale=float(basis.cutoff / DEFAULT_SCALES["cutoff"]),
        )

    @cached_property
    def _embedded_model(self) -> Model:
        """The model whose normalisers already count `neighbour_counts`, for the pair curves."""
        if not self.neighbour_counts:
            return self
        members = [
            replace(member, normaliser=(member.normaliser[0] + count, member.normaliser[1]))
            if member.normaliser
            else member
            for member, count in zip(self.basis.members, self.neighbour_counts)
        ]
        return replace(self, basis=replace_members(self.basis, members), neighbour_counts=())

    @cached_property
    def _order_count(self) -> int:
        return int(self.basis.columns.body_order.max())

    @cached_property
    def _terms(self) -> GroupedTerms:
        """The acceleration by body order."""
        return GroupedTerms(self.basis, self.coefficients, self.basis.columns.body_order - 1)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that :meth:`load` opens.

        Parameters
        ----------
        path : str or path
            Used exactly as given. The usual suffix is ``.npz``.

        Returns
        -------
        None
            The file holds every attribute. Of a basis's `filter`, it holds the selected functions.

        Examples
        --------
        >>> envs = sw.dace.environments([(0, 0), (9, 0)], [(1, 0), (0, 2)])
        >>> model = sw.dace.fit(sw.dace.Basis((1,)), envs, -envs.velocities)
        >>> model.save("drag.npz")
        >>> np.array_equal(sw.dace.Model.load("drag.npz").coefficients, model.coefficients)
        True
        """
        ARCHIVE.write(path, encode_model(self), {"coefficients": self.coefficients})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Model:
        """Open a file from :meth:`save`. No code in a file is ever run.

        Parameters
        ----------
        path : str or path
            A file from this version of the library, or an earlier one.

        Returns
        -------
        Model
            With the predictions of the model that was saved.

        Examples
        --------
        >>> envs = sw.dace.environments([(0, 0), (9, 0)], [(1, 0), (0, 2)])
        >>> model = sw.dace.fit(sw.dace.Basis((1,)), envs, -envs.velocities)
        >>> model.save("drag.npz")
        >>> sw.dace.speed_regulation(sw.dace.Model.load("drag.npz"), [1, 2]).round(3)
        array([-1., -2.])
        """
        return ARCHIVE.open(
            path,
            lambda header, arrays: cls(coefficients=arrays["coefficients"], **decode_model(header)),
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __repr__(self) -> str:
        labels = [
            f"{self.dims}D",
            format_column_counts(self.basis.columns),
            "mirror symmetric" if self.reflections else "may be chiral",
        ]
        if self.length_unit:
            labels.append(f"lengths in {self.length_unit}")
        if self.time_unit:
            labels.append(f"time in {self.time_unit}")
        if self.lam:
            labels.append("lam = " + " and ".join(f"{lam:.2g}" for lam in self.lam))
        if self.basis.arena:
            labels.append("with a wall")
        if any(member.landmarks for member in self.basis.members):
            labels.append("with landmarks")
        if self.width and self.tracking_noise is not None:
            is_resolved = not math.isnan(self.tracking_noise)
            noise = f"{self.tracking_noise:.2g}" if is_resolved else "not resolved"
            labels += [f"tracking noise {noise}", f"width {self.width}"]
        summary = f"<dACE model: {', '.join(labels)}>"
        return "\n".join(str(part) for part in (summary, self.zones, self.report) if part)

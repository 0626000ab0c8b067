"""The public classes of a basis, built on its options, enumeration, evaluator and wall term."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._spatial.arena import Arena, as_arena
from ..._spatial.environments import Environments, require_environments
from ..._utils.memory import require_memory
from ..._utils.validation import FloatArray, check_float
from .columns import build_column_table, format_column_counts, match_columns
from .enumeration import list_functions, list_functions_by_part
from .evaluator import COMPLEX_BYTES, ComplexArray, Evaluator, build_design_evaluator
from .indices import BasisFunction, Centre, Factor
from .options import DEFAULT_SCALES, BasisOptions, DefaultScale, check_landmarks
from .wall import build_external_options, build_wall_options


class BaseBasis:
    """The interface that :class:`Basis` and :class:`Composite` share."""

    members: tuple[Basis, ...]
    frame: str | None
    cutoff: float
    arena: Arena | None

    @cached_property
    def dims(self) -> int:
        """The number of spatial dimensions, 2 or 3."""
        return 2 if self.frame is None else 3

    @cached_property
    def lags(self) -> int:
        """The number of past velocities that the basis reads."""
        return max(member.history.lags if member.history else 0 for member in self.members)

    @property
    def default_scales(self) -> set[str]:
        """The names of the scales that were not given, which a fit derives from the data."""
        return {
            name
            for member in self.members
            for name in DEFAULT_SCALES
            if isinstance(getattr(member, name), DefaultScale)
            and (name != "ascale" or member.uses_accelerations)
        }

    @cached_property
    def columns(self) -> np.recarray:
        """Records (columns,) of `part`, `body_order` and `block` ("plain", "self" or "own")."""
        return build_column_table(self.members)

    @cached_property
    def _column_count(self) -> int:
        return sum(len(part) for member in self.members for part in list_functions_by_part(member))

    @cached_property
    def _evaluators(self) -> list[Evaluator]:
        return list(map(build_design_evaluator, self.members))

    @property
    def parts(self) -> list[NDArray[np.intp]]:
        """The column indices of each part: one in 2D; the plane and the axis in 3D."""
        return [np.flatnonzero(self.columns.part == part) for part in range(self.dims - 1)]

    def smoothness(self, exponent: float = 4) -> FloatArray:
        """Compute each column's weight in the smoothness prior, γ = 1 + Σ degree ** `exponent`.

        The sum is over the function's centre and its factors.

        Parameters
        ----------
        exponent : float
            The `prior` of :func:`fit`.

        Returns
        -------
        array (columns,)
            Dimensionless weights of at least 1. A larger one shrinks its coefficient more.

        Examples
        --------
        These two 1-body functions have degrees 1 and 3:

        >>> sw.dace.Basis((3,)).smoothness()
        array([ 2., 82.])
        """
        degree_penalties = [
            sum(indices.degree**exponent for indices in function.components if indices.degree)
            for member in self.members
            for function in member.functions
        ]
        return 1.0 + np.array(degree_penalties)

    def evaluate(self, envs: Environments, *, n_jobs: int | None = None) -> ComplexArray:
        """Evaluate every basis function in every environment.

        Parameters
        ----------
        envs : Environments
            In the units of the basis. Scales that the basis was not given have dACE.jl's values.
        n_jobs : int, optional
            The number of threads. By default one per core.

        Returns
        -------
        complex array (samples, columns)
            The design matrix. A vector (x, y) is the number x + iy. In 3D, each value is in its
            sample's own frame, and `parts` gives the columns of the plane and of the axis.

        Examples
        --------
        Rotating the agents by a right angle multiplies every column by i:

        >>> basis = sw.dace.Basis((2, 2))
        >>> design = basis.evaluate(sw.dace.environments([(0, 0), (1, 0)], [(1, 0), (0, 1)]))
        >>> rotated = basis.evaluate(sw.dace.environments([(0, 0), (0, 1)], [(0, 1), (-1, 0)]))
        >>> design.shape, np.allclose(rotated, 1j * design)
        ((2, 7), True)
        """
        self.check_environments(envs)
        envs = envs.with_cutoff(self.cutoff)
        shape = len(envs), self._column_count
        if shape[0] > 1:  # formatting the message would be much of the time of one sample
            require_memory(
                float(COMPLEX_BYTES * shape[0] * shape[1]),
                f"A design matrix of {shape[0]:,} × {shape[1]:,}",
                "Evaluate a slice of envs. A fit never forms the whole matrix.",
            )
        design = np.empty(shape, complex)
        self.fill_design(envs, design.T, n_jobs)
        return design

    def fill_design(
        self, envs: Environments, out: ComplexArray, n_jobs: int | None = None
    ) -> FloatArray:
        # Write the transposed design into `out`, and return each sample's coordinate frame.
        *leading_evaluators, last_evaluator = self._evaluators
        for evaluator in leading_evaluators:
            evaluator.fill_outputs(envs, out[: evaluator.output_count], n_jobs)
            out = out[evaluator.output_count :]
        return last_evaluator.fill_outputs(envs, out, n_jobs)

    def check_environments(self, envs: Environments) -> None:
        require_environments(envs, self.dims, self.cutoff)
        if self.lags and envs.lags < self.lags:
            raise ValueError(
                f"This basis needs {self.lags} past velocities, but envs has {envs.lags}. "
                f"Use trajectory_data(..., history={self.lags})."
            )

    def find_columns(self, other: BaseBasis) -> NDArray[np.intp] | None:
        # Return the column that holds each function of `other`, or None if one is missing.
        if other == self:
            return np.arange(len(self))
        return match_columns(self.members, other.members)

    def __len__(self) -> int:
        return self._column_count

    def __add__(self, other: BaseBasis) -> Composite:
        if not isinstance(other, BaseBasis):
            return NotImplemented
        if self.arena and other.arena and self.arena != other.arena:
            raise ValueError(_format_arena_conflict(self.arena, other.arena))
        return Composite(self.members + other.members)

    def with_wall(self, arena: Arena, reach: float | None = None, degree: int = 8) -> Composite:
        """Add a term for the wall of `arena`, which counts as 1-body.

        It depends on the distance to the nearest wall, and on the agent's speed and its heading to
        that wall. An obstacle's surface is a wall. In a :class:`Cuboid` or a :class:`Cylinder`, the
        term is a sum over the nearest side wall, the floor and the water surface.

        Parameters
        ----------
        arena : Arena
            In the units and the dimension of the data. A basis has at most one.
        reach : float, optional
            The distance at which the term reaches zero. By default half the arena's `size`. In an
            :class:`Annulus` that is the middle of the corridor, where the nearest wall changes.
        degree : int
            The total degree of the wall term.

        Returns
        -------
        Composite
            These columns, followed by those of the wall.

        Examples
        --------
        >>> basis = sw.dace.Basis((4, 2)).with_wall(sw.dace.Circle((0, 0), 6))
        >>> basis.members[-1].cutoff  # the reach
        3.0
        """
        if not as_arena(arena, self.dims):
            raise ValueError(f"arena must be a Circle or another Arena, not {arena!r}.")
        if self.arena:
            raise ValueError(_format_arena_conflict(self.arena, arena))
        return self + Basis(**build_wall_options(arena, reach, degree, self.members[0]))

    def with_landmarks(self, points: ArrayLike, reach: float, degree: int = 8) -> Composite:
        """Add a term for fixed points that attract or repel, such as feeders. It counts as 1-body.

        It is a sum over the points within `reach`, of one function of the distance, the agent's
        speed and its heading to the point. For points of another type, call this method again.
        :func:`landmark_force` evaluates the fitted term.

        Parameters
        ----------
        points : array (landmarks, dims) or (dims,)
            In the units of the data. Agents can pass through them, unlike an obstacle. In a
            periodic box, each acts through its nearest image.
        reach : float
            The distance at which the term reaches zero.
        degree : int
            The total degree of the term.

        Returns
        -------
        Composite
            These columns, followed by those of the landmarks.

        Examples
        --------
        >>> basis = sw.dace.Basis((4, 2)).with_landmarks([(0, 0), (5, 1)], reach=3)
        >>> basis.members[-1].landmarks
        ((0.0, 0.0), (5.0, 1.0))
        """
        landmarks = check_landmarks("points", points, self.dims)
        reach = check_float("reach", reach, exclusive_minimum=0)
        options = build_external_options(reach, degree, self.members[0])
        return self + Basis(**options, landmarks=landmarks)


@dataclass(frozen=True, repr=False)
class Basis(BasisOptions, BaseBasis):
    """A basis of the directional atomic cluster expansion. Join two with ``+``.

    Each function is invariant to translating or relabelling the agents, and rotates with them.
    :doc:`../dace` builds one, and :doc:`dace` has the formulas. ``len(basis)`` counts the columns.

    Parameters
    ----------
    maxdeg : sequence of int
        The total degree of the 1-body term, the 2-body term, and so on. By default (2, 8, 6), or
        (4, 8, 6) in 3D.
    cutoff, rscale : float
        The range, and the distance (by default half of that) within which detail is finest, in
        the length unit of the data. By default a fit derives `cutoff` from the data, as
        :func:`resolve_scales` describes.
    frame : None, "heading" or "vertical"
        None is for 2D. In 3D, "heading" is isotropic, and "vertical" has z as its symmetry axis.
    vscale, ascale : float
        Velocities and past accelerations are divided by these. By default a fit sets them to the
        95% quantiles of the data. A basis that is evaluated with no fit has dACE.jl's defaults:
        `cutoff` 5, `vscale` 2 and `ascale` 1.
    maxl, maxm : int
        Each neighbour's highest index in relative speed, and in angles. By default 2 and 2, or 0
        and 1 in 3D.
    maxa, maxb : int
        In 3D, the highest index in bearing and in relative velocity along the axis.
    inputmap : "linear" or "tanh"
        "tanh" bounds the velocities, so that a fast agent cannot make a polynomial diverge.
    inner_envelope : int
        Above 0, interactions vanish on contact, with this power.
    normaliser : (c, p), optional
        Divide interactions by (c + a smooth count of the neighbours) to the power p.
    history : History, optional
        The past states that the functions depend on. By default none.
    filter : callable, optional
        Takes a :class:`Centre` and a tuple of :class:`Factor`, and returns whether to keep them.
    pure : bool
        False lets one neighbour fill several slots, which mixes the body orders.
    charge : int
        In 2D, 1 gives vectors and 0 gives invariants.
    arena : Arena, optional
        Makes the nearest point of its wall the only neighbour. :meth:`with_wall` sets it.
    landmarks : array (landmarks, dims), optional
        Makes these fixed points the only neighbours. :meth:`with_landmarks` sets it.

    Examples
    --------
    >>> sw.dace.Basis((4, 4), cutoff=5)
    <Basis: 2D (4, 4), cutoff 5; 44 columns (2 1-body, 42 2-body)>
    >>> len(sw.dace.Basis((4, 4, 4)))  # with a 3-body term
    169
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if not any(list_functions_by_part(self)):
            raise ValueError(
                f"This basis has no functions at maxdeg={self.maxdeg}. Raise maxdeg, or make "
                "filter accept more."
            )

    @classmethod
    def social_force(cls, maxdeg: Sequence[int] = (4, 8), **options: Any) -> Basis:
        """Build the basis of a speed regulation, a central pair force and an alignment, in 2D.

        Parameters
        ----------
        maxdeg : (int, int)
            The total degrees of the 1-body and 2-body terms.
        **options
            Any other argument of :class:`Basis`, except `filter` and `frame`.

        Returns
        -------
        Basis
            The subset of ``Basis(maxdeg)`` whose 2-body functions point along a neighbour's offset
            or its relative velocity, and do not otherwise depend on the agent's velocity.

        Examples
        --------
        >>> len(sw.dace.Basis.social_force()), len(sw.dace.Basis((4, 8)))
        (28, 374)
        """
        if np.shape(maxdeg) != (2,):
            raise ValueError(f"maxdeg must have two entries for a social force, not {maxdeg!r}.")
        if frame := options.get("frame"):
            raise ValueError(f"A social force is in 2D, so frame must be None, not {frame!r}.")
        return cls(tuple(maxdeg), filter=_is_social_force, **options)

    @property
    def members(self) -> tuple[Basis, ...]:  # type: ignore[override]
        return (self,)

    @property
    def functions(self) -> list[BasisFunction]:
        """The indices of the function in each column, as a list."""
        return list_functions(self)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle only the options. Derived data are faster to rebuild than to send to a worker."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        space = "2D" if self.frame is None else f"3D {self.frame}"
        cutoff = "from the data" if "cutoff" in self.default_scales else f"{self.cutoff:g}"
        flags = {
            "impure": not self.pure,
            "with history": self.history,
            "normalised": self.normaliser,
            "filtered": self.filter,
        }
        labels = [f"{space} {self.maxdeg}", f"cutoff {cutoff}"]
        labels += [label for label, is_set in flags.items() if is_set]
        return f"<Basis: {', '.join(labels)}; {format_column_counts(self.columns)}>"


@dataclass(frozen=True, repr=False)
class Composite(BaseBasis):
    """The columns of several bases, one after another. ``first + second`` makes one.

    As in dACE.jl, a staged fit treats the bases after the first as the self term. A wall term or
    a landmark term is fitted with the first.

    Parameters
    ----------
    members : tuple of Basis
        They must share their `frame` and `charge`, and in the heading frame their number of past
        velocities. They may differ in everything else.

    Examples
    --------
    >>> short_range = sw.dace.Basis((4, 4), cutoff=2)
    >>> long_range = sw.dace.Basis((0, 2), cutoff=8)
    >>> basis = short_range + long_range
    >>> basis.cutoff, len(basis) == len(short_range) + len(long_range)
    (8.0, True)
    """

    members: tuple[Basis, ...]

    def __post_init__(self) -> None:
        vars(self)["members"] = tuple(self.members)  # a list would not be hashable
        symmetries = [(member.frame, member.charge) for member in self.members]
        if len(set(symmetries)) != 1:
            raise ValueError(f"Bases must share (frame, charge) to be added, not {symmetries}.")
        frame = self.members[0].frame
        lag_counts = [member.lags for member in self.members]
        if frame == "heading" and len(set(lag_counts)) > 1:
            raise ValueError(
                f"With frame='heading', bases must have equal lags to be added, not {lag_counts}."
            )
        cutoff = max(0 if member.is_external else member.cutoff for member in self.members)
        arena = next((member.arena for member in self.members if member.arena), None)
        vars(self).update(frame=frame, cutoff=cutoff, arena=arena)

    def __reduce__(self) -> tuple:
        """Pickle only the members, and no derived data."""
        return Composite, (self.members,)

    def __repr__(self) -> str:
        return f"<Sum of {len(self.members)} bases: {format_column_counts(self.columns)}>"


def require_basis(name: str, value: Any) -> None:
    if not isinstance(value, BaseBasis):
        raise TypeError(f"{name} must be a Basis, not {type(value).__name__}.")


def _is_social_force(centre: Centre, factors: tuple[Factor, ...]) -> bool:
    for factor in factors:
        is_central_force = (factor.l, factor.m, factor.mu) == (0, 1, 0)
        is_alignment = (factor.m, factor.mu) == (0, 1)
        if centre.degree or not (is_central_force or is_alignment):
            return False
    return True


def _format_arena_conflict(arena: Arena, other_arena: Arena) -> str:
    return (
        f"A basis can have the wall term of only one arena, not of {arena} and {other_arena}. "
        "For a ring, use one Annulus(centre, inner_radius, outer_radius), and for obstacles "
        "arena.with_obstacles(...)."
    )

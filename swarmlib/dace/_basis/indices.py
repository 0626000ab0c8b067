"""The index tuples that identify a basis function."""

from typing import NamedTuple


class Factor(NamedTuple):
    """The indices of a function of one neighbour. Those that a basis does not use are 0.

    The `filter` of a :class:`Basis` receives them, and :doc:`dace` has the formulas.

    Examples
    --------
    Keep only the functions that ignore the neighbours' velocities:

    >>> def is_positional(centre, factors):
    ...     return all(factor.l == 0 and factor.mu == 0 for factor in factors)
    >>> len(sw.dace.Basis((4, 4), filter=is_positional)), len(sw.dace.Basis((4, 4)))
    (18, 44)
    """

    n: int = 0  #: distance
    a: int = 0  #: bearing along the axis, in 3D
    m: int = 0  #: bearing in the plane
    l: int = 0  #: relative speed in the plane  # noqa: E741
    b: int = 0  #: relative velocity along the axis, in 3D
    mu: int = 0  #: relative velocity in the plane
    q: int = 0  #: magnitude of its past state, in 2D
    k: int = 0  #: its past state in the plane
    j: int = 0  #: its past state along the axis, in 3D
    degree: int = 0  #: the total degree
    charge: int = 0  #: a rotation by θ multiplies the function by exp(i × charge × θ)


class Centre(NamedTuple):
    """The indices of a function of the agent itself. Those that a basis does not use are 0.

    The `filter` of a :class:`Basis` receives them, and :doc:`dace` has the formulas.

    Examples
    --------
    The 1-body functions are the velocity times polynomials in the squared speed:

    >>> centres = [function.centre for function in sw.dace.Basis((5,)).functions]
    >>> [(centre.p, centre.m, centre.degree) for centre in centres]
    [(0, 1, 1), (1, 1, 3), (2, 1, 5)]
    """

    p: int = 0  #: speed
    s: int = 0  #: velocity along the axis, in the vertical frame
    m: int = 0  #: velocity in the plane
    q: int = 0  #: magnitude of its past state, in 2D
    k: int = 0  #: its past state in the plane
    j: int = 0  #: its past state along the axis, in 3D
    degree: int = 0  #: the total degree
    charge: int = 0  #: a rotation by θ multiplies the function by exp(i × charge × θ)

    @property
    def has_past_state(self) -> bool:
        return bool(self.q or self.k or self.j)


class Function(NamedTuple):
    """A centre, times the sum of its factors' product over tuples of distinct neighbours."""

    centre: Centre
    factors: tuple[Factor, ...]

    @property
    def components(self) -> tuple[Centre | Factor, ...]:
        return (self.centre, *self.factors)


class SelfFunction(NamedTuple):
    """A function of the agent's speed, and of one or two of its past states."""

    channels: tuple[int, ...]  # indices into `History.channels`
    indices: tuple[tuple[int, ...], ...]  # (q, m, j) for each channel
    m: int  # the present velocity in the plane
    n: int  # the present speed
    degree: int

    @property
    def components(self) -> tuple[SelfFunction]:
        return (self,)


BasisFunction = Function | SelfFunction


def reflect_factors(factors: tuple[Factor, ...]) -> tuple[Factor, ...]:
    """Return the mirror image of each factor, in the order that a basis in 3D lists them."""
    mirror_images = (
        factor._replace(m=-factor.m, mu=-factor.mu, k=-factor.k, charge=-factor.charge)
        for factor in factors
    )
    return tuple(sorted(mirror_images, key=lambda factor: (factor.degree, factor)))


def reflect_function(function: BasisFunction) -> BasisFunction:
    """Return the mirror image of `function`, whose values are the complex conjugates."""
    if isinstance(function, SelfFunction):
        indices = tuple((q, -m, j) for q, m, j in function.indices)
        return function._replace(indices=indices, m=-function.m)
    centre, factors = function
    mirror_centre = centre._replace(m=-centre.m, k=-centre.k, charge=-centre.charge)
    return Function(mirror_centre, reflect_factors(factors))

"""Distances between two diagrams of one degree, and the rank invariant that one of them uses."""

import math
from bisect import bisect_left

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._utils.jit import kernel
from .._utils.memory import require_memory
from .._utils.validation import FloatArray, as_float_array, check_float

#: With a larger order, the small savings of a match would be lost in rounding.
MAX_WASSERSTEIN_ORDER = 2

#: Match costs are computed in blocks of this size, to save memory and to let Ctrl-C through.
PAIRS_PER_BLOCK = 10**5

#: The rank invariant returns to Python this often, to let Ctrl-C through.
COMPARISONS_PER_BLOCK = 10**8

#: An allowance for five float64 matrices: the match costs and their temporary copies.
BYTES_PER_PAIR = 40.0

#: An infinite death is replaced by this multiple of the largest finite birth or death, which is
#: too large to affect the erosion distance.
INFINITE_DEATH_FACTOR = 8


def rank_invariant(bars: ArrayLike, low: ArrayLike, high: ArrayLike) -> NDArray[np.int64]:
    """Return the number of bars that are alive throughout the interval from `low` to `high`.

    That is the rank of the map on homology between those two scales. With ``low == high`` it is
    the Betti number.

    Parameters
    ----------
    bars : array (bars, 2)
        Births and deaths in one degree.
    low, high : float or array
        Scales, with ``low <= high``. They are broadcast against each other.

    Returns
    -------
    array of int, with the broadcast shape of `low` and `high`
        A bar counts if birth ≤ `low` and `high` < death. One that never dies needs only the first.

    Examples
    --------
    >>> sw.topology.rank_invariant([[0, 2], [1, 4]], low=1, high=[1, 3, 5])
    array([2, 1, 0])
    """
    low, high = np.broadcast_arrays(as_float_array("low", low), as_float_array("high", high))
    invalid_mask = ~(low <= high)
    if invalid_mask.any():
        raise ValueError(
            f"low must be at most high, but low={low[invalid_mask][0]:g} and "
            f"high={high[invalid_mask][0]:g}. Swap them if they are reversed."
        )
    ranks = np.zeros(low.shape, np.int64)
    diagram = _as_diagram("bars", bars)
    lower_bounds = low.flatten()
    upper_bounds = np.minimum(high.flatten(), np.finfo(float).max)  # below an infinite death
    block_size = 1 + COMPARISONS_PER_BLOCK // (1 + ranks.size)
    for start in range(0, len(diagram), block_size):
        block = diagram[start : start + block_size]
        _add_covering_bars(block, lower_bounds, upper_bounds, ranks.reshape(-1))
    return ranks


@kernel
def _add_covering_bars(
    bars: FloatArray, lower_bounds: FloatArray, upper_bounds: FloatArray, ranks: NDArray[np.int64]
) -> None:
    for birth, death in bars:
        for i in range(len(ranks)):
            ranks[i] += (birth <= lower_bounds[i]) & (upper_bounds[i] < death)


def bottleneck(a: ArrayLike, b: ArrayLike) -> float:
    r"""Return the bottleneck distance between two persistence diagrams.

    .. math:: d_B = \min_{\text{matchings}} \max_i
              \max(|\Delta \text{birth}_i|, |\Delta \text{death}_i|)

    It is the least δ such that moving each birth and death by at most δ turns `a` into `b`. A bar
    may also be matched to the diagonal, at a cost of half its length.

    Parameters
    ----------
    a, b : array (bars, 2)
        Births and deaths in one degree, such as ``persistence(points)[1]``.

    Returns
    -------
    float
        In the unit of the scales. A bar that never dies can be matched only to another, so unequal
        numbers of those give ``inf``.

    Examples
    --------
    One death moves by 1, and the short bar is only 0.25 from the diagonal.

    >>> sw.topology.bottleneck([[0, 4]], [[0, 5], [2, 2.5]])
    1.0
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    a, b, essential_costs = _split_essential_bars(a, b)
    match_costs, diagonal_costs_a, diagonal_costs_b = _compute_costs(a, b, math.inf)

    def has_matching(delta: float) -> bool:
        # If one matching covers the long bars of a and another those of b, then one covers both
        # (Mendelsohn and Dulmage). So two small matchings replace one large one.
        for costs in match_costs[diagonal_costs_a > delta], match_costs.T[diagonal_costs_b > delta]:
            matched_columns = maximum_bipartite_matching(csr_array(costs <= delta), "column")
            if (matched_columns < 0).any():
                return False
        return True

    # Each bar's minimum cost is a lower bound, and the largest of those is often the distance.
    min_costs_a = np.minimum(match_costs.min(axis=1, initial=np.inf), diagonal_costs_a)
    min_costs_b = np.minimum(match_costs.min(axis=0, initial=np.inf), diagonal_costs_b)
    lower_bound = np.concatenate([min_costs_a, min_costs_b, essential_costs]).max(initial=0)
    if has_matching(lower_bound):
        return float(lower_bound)
    upper_bound = max(diagonal_costs_a.max(initial=0), diagonal_costs_b.max(initial=0))
    all_costs = np.concatenate([match_costs.ravel(), diagonal_costs_a, diagonal_costs_b])
    candidates = np.unique(all_costs[(all_costs > lower_bound) & (all_costs <= upper_bound)])
    return float(candidates[bisect_left(candidates, True, key=has_matching)])


def wasserstein(a: ArrayLike, b: ArrayLike, *, order: float = 1, norm: float = 2) -> float:
    r"""Return the Wasserstein distance between two persistence diagrams.

    .. math:: W_p = \min_{\text{matchings}} \Big( \sum_i d_i^p \Big)^{1/p}

    Here :math:`d_i` is the distance from a point (birth, death) to its match or to the diagonal.
    The defaults are persim's.

    Parameters
    ----------
    a, b : array (bars, 2)
        Births and deaths in one degree, such as ``persistence(points)[1]``.
    order : float
        The exponent :math:`p`, from 1 to 2.
    norm : float
        The order of the norm in which :math:`d_i` is measured, from 1 to ``inf``.

    Returns
    -------
    float
        In the unit of the scales. Unequal numbers of bars that never die give ``inf``.

    Examples
    --------
    One death moves by 1, and the short bar is 0.25 from the diagonal. The two are summed.

    >>> sw.topology.wasserstein([[0, 4]], [[0, 5], [2, 2.5]], norm=np.inf)
    1.25
    """
    if check_float("order", order, minimum=1) > MAX_WASSERSTEIN_ORDER:
        raise ValueError(
            f"order must be from 1 to {MAX_WASSERSTEIN_ORDER}, not {order}. For the limit of a "
            "large order, use bottleneck."
        )
    if norm != math.inf:
        norm = check_float("norm", norm, minimum=1)
    a, b, essential_costs = _split_essential_bars(a, b)
    distinct_births = np.unique(np.r_[a[:, 0], b[:, 0]])
    if len(distinct_births) == 1:  # as in degree 0
        finite_cost = _compute_edit_cost(a, b, order, norm)
    else:
        finite_cost = _compute_assignment_cost(a, b, order, norm)
    return float((finite_cost + (essential_costs**order).sum()) ** (1 / order))


def _compute_assignment_cost(a: FloatArray, b: FloatArray, order: float, norm: float) -> float:
    """Return the cost of an optimal matching between two diagrams of finite bars."""
    from scipy.optimize import linear_sum_assignment

    match_costs, diagonal_costs_a, diagonal_costs_b = (
        costs**order for costs in _compute_costs(a, b, norm)
    )
    # Start with every bar matched to the diagonal, and pair those for which that saves most.
    savings = np.maximum(diagonal_costs_a[:, None] + diagonal_costs_b - match_costs, 0)
    rows, columns = linear_sum_assignment(savings, maximize=True)
    matched_mask = savings[rows, columns] > 0
    rows = rows[matched_mask]
    columns = columns[matched_mask]
    cost_terms = [
        match_costs[rows, columns],
        np.delete(diagonal_costs_a, rows),
        np.delete(diagonal_costs_b, columns),
    ]
    return float(np.concatenate(cost_terms).sum())


def _compute_edit_cost(a: FloatArray, b: FloatArray, order: float, norm: float) -> float:
    """Return the cost of an optimal matching between finite bars that all have the same birth.

    Some optimal matching preserves the order of the deaths, so this is an edit distance.
    """
    a = a[a[:, 1].argsort()]
    b = b[b[:, 1].argsort()]
    diagonal_costs_a = _compute_diagonal_distances(a, norm) ** order
    diagonal_costs_b = _compute_diagonal_distances(b, norm) ** order
    prefix_costs = np.r_[0, diagonal_costs_b.cumsum()]
    block_size = 1 + PAIRS_PER_BLOCK // (1 + len(b))
    for start in range(0, len(a), block_size):
        rows = slice(start, start + block_size)
        match_costs = np.abs(a[rows, 1:] - b[:, 1]) ** order
        _update_prefix_costs(match_costs, diagonal_costs_a[rows], diagonal_costs_b, prefix_costs)
    return float(prefix_costs[-1])


@kernel
def _update_prefix_costs(
    match_costs: FloatArray,
    diagonal_costs_a: FloatArray,
    diagonal_costs_b: FloatArray,
    prefix_costs: FloatArray,
) -> None:
    """Advance the dynamic programme of the edit distance by one row for each bar of a.

    `prefix_costs[j]` is the least cost of matching the bars of a so far with the first j of b.
    """
    for i in range(len(diagonal_costs_a)):
        previous_row_cost = prefix_costs[0]
        cost = previous_row_cost + diagonal_costs_a[i]
        prefix_costs[0] = cost
        for j in range(len(diagonal_costs_b)):
            substitution_cost = previous_row_cost + match_costs[i, j]
            deletion_cost = prefix_costs[j + 1] + diagonal_costs_a[i]
            insertion_cost = cost + diagonal_costs_b[j]
            cost = min(min(substitution_cost, deletion_cost), insertion_cost)
            previous_row_cost = prefix_costs[j + 1]
            prefix_costs[j + 1] = cost


def erosion(a: ArrayLike, b: ArrayLike) -> float:
    """Return the erosion distance between two persistence diagrams.

    It is the least δ such that
    ``rank_invariant(a, low - δ, high + δ) ≤ rank_invariant(b, low, high)`` for all intervals, and
    likewise with `a` and `b` exchanged. It is exact, with no grid. Unlike in a stack, low - δ may
    go below 0, where nothing is alive.

    Parameters
    ----------
    a, b : array (bars, 2)
        Births and deaths in one degree, such as ``persistence(points)[1]``.

    Returns
    -------
    float
        In the unit of the scales, and at most the :func:`bottleneck` distance. Unequal numbers of
        bars that never die give ``inf``.

    Examples
    --------
    >>> sw.topology.erosion([[0, 4]], [[0, 5]])
    1.0
    >>> sw.topology.erosion([[0, 4]], [])  # half the length of the bar
    2.0
    """
    a = _as_diagram("a", a)
    b = _as_diagram("b", b)
    if np.isinf(a).sum() != np.isinf(b).sum():
        return math.inf
    endpoints = np.concatenate([a, b]).ravel()
    max_death = INFINITE_DEATH_FACTOR * np.abs(endpoints[np.isfinite(endpoints)]).max(initial=0)
    a = np.minimum(a[np.argsort(-a[:, 1])], max_death)
    b = np.minimum(b[np.argsort(-b[:, 1])], max_death)
    delta = _compute_directed_erosion(a, b, 0.0)
    return _compute_directed_erosion(b, a, delta)


def _compute_directed_erosion(a: FloatArray, b: FloatArray, delta: float) -> float:
    """Return the least δ ≥ `delta` at which `b` covers `a`. Both are sorted by decreasing death.

    That is, if k bars of `a` cover an interval, then k bars of `b` cover it once δ is removed
    from each end. Only the intervals from a birth to a death of `a` need to be tested.
    """
    for birth in np.unique(a[:, 0]).tolist():
        while True:
            rank, death = _find_rank_violation(a, b, birth, delta)
            if not rank:
                break
            delta_by_bar = np.maximum(b[:, 0] - birth, death - b[:, 1])  # to cover the interval
            covering_delta = math.inf
            if rank <= len(b):
                covering_delta = np.partition(delta_by_bar, rank - 1)[rank - 1]
            half_length = (death - birth) / 2  # at this δ the eroded interval is empty
            delta = float(min(covering_delta, half_length))
    return delta


@kernel
def _find_rank_violation(
    a: FloatArray, b: FloatArray, birth: float, delta: float
) -> tuple[int, float]:
    """Return the rank in `a` and the end of the longest interval from `birth` that `b` fails.

    `b` fails an interval if it has a lower rank there, after erosion by `delta`. If it fails
    none, the rank returned is 0.
    """
    rank_a = 0
    rank_b = 0
    j = 0
    for i in range(len(a)):
        death = a[i, 1]
        if (death - birth) / 2 <= delta:
            break
        rank_a += a[i, 0] <= birth
        while j < len(b) and death - b[j, 1] <= delta:
            rank_b += b[j, 0] - birth <= delta
            j += 1
        if rank_b < rank_a:
            return rank_a, death
    return 0, 0.0


def _compute_costs(
    a: FloatArray, b: FloatArray, norm: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the distances from each point of `a` to each of `b`, and from each to the diagonal."""
    from scipy.spatial.distance import cdist

    description = f"Matching {len(a):,} bars with {len(b):,}"
    require_memory(BYTES_PER_PAIR * len(a) * len(b), description, "Remove the shortest bars.")
    return (
        cdist(a, b, "minkowski", p=norm),
        _compute_diagonal_distances(a, norm),
        _compute_diagonal_distances(b, norm),
    )


def _compute_diagonal_distances(bars: FloatArray, norm: float) -> FloatArray:
    return 2 ** (1 / norm) / 2 * (bars[:, 1] - bars[:, 0])


def _split_essential_bars(a: ArrayLike, b: ArrayLike) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the finite bars of `a` and of `b`, and the costs of matching their essential bars.

    An essential bar has an infinite death. Those are matched in order of birth.
    """
    a = _as_diagram("a", a)
    b = _as_diagram("b", b)
    essential_births_a = np.sort(a[np.isinf(a[:, 1]), 0])
    essential_births_b = np.sort(b[np.isinf(b[:, 1]), 0])
    if len(essential_births_a) == len(essential_births_b):
        essential_costs = np.abs(essential_births_a - essential_births_b)
    else:
        essential_costs = np.array([math.inf])
    return a[np.isfinite(a[:, 1])], b[np.isfinite(b[:, 1])], essential_costs


def _as_diagram(name: str, bars: ArrayLike) -> FloatArray:
    if isinstance(bars, list) and bars and np.ndim(bars[0]) == 2:
        raise ValueError(
            f"{name} must be one diagram, not a list of {len(bars)}. Select one degree, as in "
            "diagrams[1]."
        )
    diagram = as_float_array(name, bars)
    if diagram.size and (diagram.ndim != 2 or diagram.shape[1] != 2):
        raise ValueError(f"{name} must have shape (bars, 2), not {diagram.shape}.")
    diagram = diagram.reshape(-1, 2)
    valid_mask = np.isfinite(diagram[:, 0]) & (diagram[:, 0] <= diagram[:, 1])
    if not valid_mask.all():
        raise ValueError(
            f"Each row of {name} must be (birth, death), with a finite birth ≤ death, not "
            f"{diagram[~valid_mask][0].tolist()}."
        )
    return diagram

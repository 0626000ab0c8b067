"""List the functions of a basis, in the order of its columns.

The enumeration stops at a limit, so an oversized basis is refused without being listed.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import chain, combinations, islice, product
from operator import attrgetter, itemgetter
from typing import NamedTuple, NoReturn

from .history import History
from .indices import BasisFunction, Centre, Factor, Function, SelfFunction
from .options import BasisOptions

#: A fit of this many columns already needs tens of gigabytes.
MAX_COLUMNS = 40_000

#: The limit on what is listed before a selection: functions before a filter, factors and centres.
MAX_CANDIDATES = 10 * MAX_COLUMNS

#: The number of bases whose derived data are cached. Equal bases share an entry.
BASIS_CACHE_SIZE = 16

#: The number of cached lists of one index's values.
VALUE_CACHE_SIZE = 1024

#: These are twice as fast as the classes' own constructors, which are written in Python.
_create_factor = partial(tuple.__new__, Factor)
_create_centre = partial(tuple.__new__, Centre)
_create_function = partial(tuple.__new__, Function)

_get_degree = attrgetter("degree")

#: Some indices' values, their total degree, their total charge, and the degree left for others.
PartialRow = tuple[tuple[int, ...], int, int, int]


class IndexOptions(NamedTuple):
    """The options that determine the unfiltered functions. Bases with other scales share them."""

    maxdeg: tuple[int, ...]
    frame: str | None
    maxl: int
    maxm: int
    maxa: int
    maxb: int
    history: History | None
    charges: tuple[int, ...]
    has_filter: bool
    function_limit: int


class IndexRange(NamedTuple):
    """The values of one index: from 0 to `bound`, or from -`bound` if it is charged."""

    name: str
    degree_per_unit: int = 1
    bound: float = math.inf
    is_charged: bool = False


class IndexSet(NamedTuple):
    """Indices of the present state, and indices of the past with a bound on their total degree."""

    present: Sequence[IndexRange]
    past: Sequence[IndexRange] = ()
    max_past_degree: int = 0

    def list_rows(
        self, max_degree: int, names: Sequence[str], options: IndexOptions
    ) -> list[tuple[int, ...]]:
        """Return every combination of values up to `max_degree`, in lexicographic order.

        A row has the values of `names`, which may include "degree" and "charge". An index that
        this set does not have is 0.
        """
        rows = _extend_rows([((), 0, 0, max_degree)], self.present, options)
        ranges = [*self.present]
        if self.max_past_degree:
            rows = [
                (values, degree, charge, min(remaining_degree, self.max_past_degree))
                for values, degree, charge, remaining_degree in rows
            ]
            rows = _extend_rows(rows, self.past, options)
            ranges += self.past
        row_names = [*(index_range.name for index_range in ranges), "degree", "charge"]
        select_values = itemgetter(
            *(row_names.index(name) if name in row_names else -1 for name in names)
        )
        return [select_values((*values, degree, charge, 0)) for values, degree, charge, _ in rows]


@lru_cache(BASIS_CACHE_SIZE)
def list_functions_by_part(options: BasisOptions) -> list[list[BasisFunction]]:
    """Return the functions of each part: the interactions, and then the self functions."""
    accepts = options.filter
    index_options = IndexOptions(
        options.maxdeg,
        options.frame,
        options.maxl,
        options.maxm,
        options.maxa,
        options.maxb,
        options.history,
        options.charges,
        has_filter=accepts is not None,
        function_limit=MAX_COLUMNS if accepts is None else MAX_CANDIDATES,
    )
    parts = _list_unfiltered_functions(index_options)
    if accepts is None:
        return parts
    return [
        [function for function in part if isinstance(function, SelfFunction) or accepts(*function)]
        for part in parts
    ]


def list_functions(options: BasisOptions) -> list[BasisFunction]:
    """Return the function of each column."""
    return list(chain.from_iterable(list_functions_by_part(options)))


@lru_cache(BASIS_CACHE_SIZE)
def _list_unfiltered_functions(options: IndexOptions) -> list[list[BasisFunction]]:
    remaining_count = options.function_limit
    factor_set, centre_set = _build_interaction_index_sets(options)
    factors = _list_factors(options, factor_set)
    centre_rows = centre_set.list_rows(max(options.maxdeg), Centre._fields, options)
    centres = list(map(_create_centre, centre_rows))
    parts = []
    for charge in options.charges:
        functions: Iterable[BasisFunction] = chain(
            _iterate_interactions(options, factors, centres, charge),
            _iterate_self_functions(options, charge),
        )
        parts.append(_list_within_limit(functions, remaining_count, options))
        remaining_count -= len(parts[-1])
    return parts


def _list_within_limit[Item](
    items: Iterable[Item], max_count: int, options: IndexOptions
) -> list[Item]:
    """Return `items` as a list, or refuse the basis as soon as they exceed `max_count`."""
    prefix = list(islice(items, max_count + 1))
    if len(prefix) > max_count:
        _raise_size_error(options)
    return prefix


def _raise_size_error(options: IndexOptions) -> NoReturn:
    qualifier = " before its filter" if options.has_filter else ""
    history_remedy = ", or the lags and degrees of history" if options.history else ""
    raise ValueError(
        f"A basis with maxdeg={options.maxdeg}, maxl={options.maxl} and maxm={options.maxm} "
        f"would have more than {options.function_limit:,} columns{qualifier}, which is "
        f"the limit. Lower maxdeg, maxl or maxm{history_remedy}."
    )


@lru_cache(VALUE_CACHE_SIZE)
def _list_values(index_range: IndexRange, max_degree: int) -> list[tuple[tuple[int], int, int]]:
    """Return each ((value,), degree, charge) up to `max_degree`, in ascending order."""
    _, degree_per_unit, bound, is_charged = index_range
    max_value = int(min(bound, max_degree // degree_per_unit))
    values = range(-max_value * is_charged, max_value + 1)
    return [((value,), degree_per_unit * abs(value), is_charged * value) for value in values]


def _extend_rows(
    rows: list[PartialRow], ranges: Sequence[IndexRange], options: IndexOptions
) -> list[PartialRow]:
    """Repeat each row for all the values of `ranges` that its remaining degree allows."""
    for index_range in ranges:
        remaining_degrees = [row[-1] for row in rows]
        values_by_degree = {
            degree: _list_values(index_range, degree) for degree in set(remaining_degrees)
        }
        value_lists = [values_by_degree[degree] for degree in remaining_degrees]
        if sum(map(len, value_lists)) > MAX_CANDIDATES:
            _raise_size_error(options)
        rows = [
            (values + new_values, degree + new_degree, charge + new_charge, remaining - new_degree)
            for (values, degree, charge, remaining), value_list in zip(rows, value_lists)
            for new_values, new_degree, new_charge in value_list
        ]
    return rows


def _build_interaction_index_sets(options: IndexOptions) -> tuple[IndexSet, IndexSet]:
    """Return the index sets of :class:`Factor` and :class:`Centre`, which define the names.

    The first omits the distance index n, which `_list_factors` adds.
    """
    bearing = IndexRange("m", bound=options.maxm, is_charged=True)
    relative_speed = IndexRange("l", degree_per_unit=2, bound=options.maxl)
    relative_velocity = IndexRange("mu", bound=options.maxm, is_charged=True)
    squared_speed = IndexRange("p", degree_per_unit=2)
    velocity = IndexRange("m", is_charged=True)
    past_state = IndexRange("k", is_charged=True)
    if options.frame is None:
        factor_ranges = [relative_speed, bearing, relative_velocity]
        centre_ranges = [squared_speed, velocity]
        past_ranges = [IndexRange("q", degree_per_unit=2), past_state]
    else:
        factor_ranges = [
            IndexRange("a", bound=options.maxa),
            bearing,
            relative_speed,
            IndexRange("b", bound=options.maxb),
            relative_velocity,
        ]
        if options.frame == "vertical":
            centre_ranges = [squared_speed, IndexRange("s"), velocity]
        else:
            centre_ranges = [IndexRange("p")]
        past_ranges = [past_state, IndexRange("j")]
    if (history := options.history) is None:
        return IndexSet(factor_ranges), IndexSet(centre_ranges)
    return (
        IndexSet(factor_ranges, past_ranges, history.interaction_degree * history.neighbours),
        IndexSet(centre_ranges, past_ranges, history.interaction_degree * history.own),
    )


def _list_factors(options: IndexOptions, index_set: IndexSet) -> list[Factor]:
    """Return the usable factors in ascending order of degree, and then of their indices."""
    max_degree = max(options.maxdeg[1:], default=0)
    min_charge = min(options.charges)
    max_charge = max(options.charges)
    rows_by_degree = defaultdict(list)
    for row in index_set.list_rows(max_degree, Factor._fields[1:], options):
        degree, charge = row[-2:]
        # Other components must supply the charge that a factor lacks, at one degree for each unit.
        degree_limit = max_degree - max(min_charge - charge, charge - max_charge, 0)
        rows_by_degree[degree].append((row[:-2], charge, degree_limit))
    factor_rows = (
        (n, *indices, degree, charge)
        for degree in range(max_degree + 1)
        for n in range(degree + 1)
        for indices, charge, degree_limit in rows_by_degree[degree - n]
        if degree <= degree_limit
    )
    return _list_within_limit(map(_create_factor, factor_rows), MAX_CANDIDATES, options)


def _iterate_interactions(
    options: IndexOptions, factors: list[Factor], centres: list[Centre], charge: int
) -> Iterator[Function]:
    """Return the functions of `charge`, ordered by factor count, then factors, then centre."""
    centres_by_charge = defaultdict(list)
    for centre in centres:
        centres_by_charge[centre.charge].append(centre)

    def extend_prefix(
        prefix: tuple[Factor, ...],
        slot_count: int,
        start_index: int,
        remaining_degree: int,
        remaining_charge: int,
    ) -> Iterator[tuple[Centre, tuple[Factor, ...]]]:
        """Fill `slot_count` more slots with factors from `start_index` on, then add a centre."""
        # The factors of later slots have no lower degree.
        stop_index = bisect_right(factors, remaining_degree // slot_count, key=_get_degree)
        candidates = factors[start_index:stop_index]
        if slot_count == 1:
            return (
                (centre, (*prefix, factor))
                for factor in candidates
                for centre in centres_by_charge[remaining_charge - factor.charge]
                if centre.degree + factor.degree <= remaining_degree
            )
        return chain.from_iterable(
            extend_prefix(
                (*prefix, factor),
                slot_count - 1,
                index,
                remaining_degree - factor.degree,
                remaining_charge - factor.charge,
            )
            for index, factor in enumerate(candidates, start_index)
        )

    # The self functions cover the past states in the 1-body term.
    one_body_term = [
        (centre, ())
        for centre in centres_by_charge[charge]
        if centre.degree <= options.maxdeg[0] and not centre.has_past_state
    ]
    other_terms = [
        extend_prefix((), factor_count, 0, max_degree, charge)
        for factor_count, max_degree in enumerate(options.maxdeg[1:], 1)
    ]
    return map(_create_function, chain(one_body_term, *other_terms))


def _iterate_self_functions(options: IndexOptions, charge: int) -> Iterator[SelfFunction]:
    """Yield the self functions of one past state, and then those of two."""
    if (history := options.history) is None:
        return
    channel_count = len(history.channels)
    for state_count in range(1, min(channel_count, len(history.selfterm_degree)) + 1):
        index_tuples = _list_within_limit(
            _iterate_self_indices(options, history, state_count, charge),
            options.function_limit,
            options,
        )
        for channels in combinations(range(channel_count), state_count):
            yield from (SelfFunction(channels, *index_tuple) for index_tuple in index_tuples)


def _iterate_self_indices(
    options: IndexOptions, history: History, state_count: int, charge: int
) -> Iterator[tuple[tuple[tuple[int, ...], ...], int, int, int]]:
    """Yield the fields of a :class:`SelfFunction` that follow `channels`."""
    max_degree = history.selfterm_degree[state_count - 1]
    angular = IndexRange("m", bound=history.selfterm_maxm, is_charged=True)
    axial = IndexRange("j", bound=0 if options.frame is None else math.inf)
    state_set = IndexSet([IndexRange("q"), angular, axial])
    present_angular = angular if options.frame == "vertical" else IndexRange("m", bound=0)
    present_set = IndexSet([present_angular, IndexRange("n")])
    state_rows = state_set.list_rows(max_degree, ("degree", "q", "m", "j"), options)
    past_states = [(row[0], row[1:]) for row in state_rows if row[0]]  # (degree, indices)

    @cache
    def list_present_rows(remaining_degree: int) -> list[tuple[int, ...]]:
        return present_set.list_rows(remaining_degree, ("m", "n", "degree"), options)

    for states in product(past_states, repeat=state_count):
        degrees, indices = zip(*states)
        past_degree = sum(degrees)
        if past_degree > max_degree:
            continue
        past_charge = sum(m for _, m, _ in indices)
        for m, n, present_degree in list_present_rows(max_degree - past_degree):
            # In 2D, past states are relative to the heading, whose power supplies the charge.
            if options.frame is None or m + past_charge == charge:
                yield indices, m, n, past_degree + present_degree

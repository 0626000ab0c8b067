"""Describe the columns of a sum of bases, and match them with those of another."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from .enumeration import list_functions_by_part
from .indices import BasisFunction, Function, SelfFunction, reflect_function
from .options import BasisOptions

COLUMN_DTYPE = [("part", int), ("body_order", int), ("block", "U5")]


def build_column_table(members: Sequence[BasisOptions]) -> np.recarray:
    """Return a record of `part`, `body_order` and `block` for each column."""
    rows = [
        (part, _get_body_order(member, function), _get_block(member_index, member, function))
        for member_index, member in enumerate(members)
        for part, functions in enumerate(list_functions_by_part(member))
        for function in functions
    ]
    return np.rec.fromrecords(rows, COLUMN_DTYPE)


def format_column_counts(columns: np.recarray) -> str:
    """Return a text such as "44 columns (2 1-body, 42 2-body)"."""
    counts = np.bincount(columns.body_order)[1:]
    by_order = ", ".join(f"{count:,} {order}-body" for order, count in enumerate(counts, 1))
    return f"{len(columns):,} columns ({by_order})"


def match_columns(
    superset: Sequence[BasisOptions], subset: Sequence[BasisOptions]
) -> NDArray[np.intp] | None:
    """Return the index in `superset` of each column of `subset`, or None if one is missing."""
    index_by_key = {key: index for index, key in enumerate(_iterate_column_keys(superset))}
    indices = [index_by_key.get(key) for key in _iterate_column_keys(subset)]
    return None if None in indices else np.array(indices)


def find_conjugate_columns(members: Sequence[BasisOptions]) -> NDArray[np.intp] | None:
    """Return, within the axis part in 3D, the index of each column's complex conjugate.

    Return None if a `filter` has removed one.
    """
    indices: list[int | None] = []
    for member in members:
        _, functions = list_functions_by_part(member)
        index_by_function = {
            function: index for index, function in enumerate(functions, len(indices))
        }
        indices += [index_by_function.get(reflect_function(function)) for function in functions]
    return None if None in indices else np.array(indices, np.intp)


def has_same_columns(first: Sequence[BasisOptions], second: Sequence[BasisOptions]) -> bool:
    """Return whether two bases have the same functions and scales, whatever their `filter`."""
    if first == second:
        return True
    return list(_iterate_column_keys(first)) == list(_iterate_column_keys(second))


def _get_body_order(member: BasisOptions, function: BasisFunction) -> int:
    if member.is_external or isinstance(function, SelfFunction):
        return 1
    return 1 + len(function.factors)


def _get_block(member_index: int, member: BasisOptions, function: BasisFunction) -> str:
    if isinstance(function, SelfFunction) or (member_index > 0 and not member.is_external):
        return "self"
    return "own" if function.centre.has_past_state else "plain"


def _iterate_column_keys(members: Sequence[BasisOptions]) -> Iterator[tuple]:
    """Yield, for each column, its indices and exactly the options that its values depend on."""
    for member in members:
        lag_count = member.history.lags if member.history else 0
        heading_lag_count = lag_count if member.frame == "heading" else 0
        common_key = member.frame, member.charge, member.vscale, member.inputmap, heading_lag_count
        for part, functions in enumerate(list_functions_by_part(member)):
            for function in functions:
                if isinstance(function, SelfFunction):
                    yield common_key, part, _build_self_key(member, function)
                else:
                    yield common_key, part, _build_interaction_key(member, function)


def _build_self_key(member: BasisOptions, function: SelfFunction) -> tuple:
    assert member.history is not None
    all_channels = member.history.channels
    channels = tuple(all_channels[index] for index in function.channels)
    uses_ascale = any(is_acceleration for _, is_acceleration in channels)
    ascale = member.ascale if uses_ascale else None
    return function._replace(channels=()), channels, ascale, member.history.lags


def _build_interaction_key(member: BasisOptions, function: Function) -> tuple:
    has_past_state = any(indices.q or indices.k or indices.j for indices in function.components)
    ascale = member.ascale if has_past_state and member.uses_accelerations else None
    neighbour_options = (
        member.cutoff,
        member.rscale,
        member.inner_envelope,
        member.normaliser,
        member.pure,
        member.arena,
        member.landmarks,
    )
    return function, neighbour_options if function.factors else None, ascale

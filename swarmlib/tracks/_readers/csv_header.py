"""Find the separator, the column names and the first data row of delimited text."""

import io
import re
from typing import NamedTuple

import pandas as pd

from . import motive
from .columns import (
    ROLE_PATTERNS,
    add_header_units,
    find_columns_for_role,
    find_point_columns,
    normalise_name,
    parse_unit,
)
from .csv_lines import (
    SAMPLE_LINE_COUNT,
    SEPARATORS,
    get_head,
    is_blank,
    is_comment,
    split_cells,
    split_lines,
)
from .missing_columns import build_no_header_error, require_columns
from .numerals import MISSING_VALUES
from .options import COLUMN_ARGUMENTS, VECTOR_ARGUMENTS, ReaderOptions, is_column_number
from .table import NO_ROWS_MESSAGE

#: The last lines of the head are compared with a candidate header, since they are probably data.
_COMPARED_LINE_COUNT = 3
#: With fewer columns, a first row of 0, 1, 2 is more probably data than a header from pandas.
_MIN_RANGE_HEADER_LENGTH = 4

_COMMENT_CHARACTERS = "#% "
_DATA_CELL = re.compile(r"[-+\N{MINUS SIGN}]?([.,]?\d.*|nan?|inf)", re.IGNORECASE)
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")


class Header(NamedTuple):
    """The lines above the data."""

    separator: str
    names: list[str]  #: with any units from further header rows
    column_labels: list[str] | pd.MultiIndex  #: `names`, below any levels from the rows above
    line_count: int  #: up to the last non-blank line above the data
    data_line_index: int  #: of the first data row
    sample_rows: list[list[str]]  #: the cells of the data rows in the head
    preamble_rows: list[list[str]]  #: the cells of the lines above the names
    has_trailing_separator: bool  #: whether the line of names ends with an empty cell


class _DataBlock(NamedTuple):
    """The rows of numbers in a head, located without any column name."""

    separator: str
    line_index: int  #: of the first row
    header_index: int | None  #: of the line of names above it


def has_coordinates(text: str, options: ReaderOptions) -> bool:
    """Whether the head of `text` names columns of coordinates, or has those that are numbered."""
    head = get_head(io.StringIO(text, newline=""))
    if _has_numbered_position(options):
        return _find_data_block(head) is not None
    return _find_header_line(head, options) is not None


def parse_header(head: list[str], options: ReaderOptions) -> Header:
    """Return the header in `head`, or names for the numbered columns of a table that has none."""
    if header_line := _find_header_line(head, options):
        return _read_header(head, *header_line, options)
    if any("\0" in line for line in head):
        raise ValueError(
            "the file is binary, or UTF-16 text with no byte-order mark. Export the table as "
            "CSV in UTF-8."
        )
    block = _find_data_block(head)
    if block is None:
        raise ValueError(
            "the text contains no table: no line names the columns x and y, and no rows of "
            "numbers are separated by commas, semicolons, tabs, bars or spaces."
        )
    if block.header_index is None:
        return _build_numbered_header(head, block, options)
    return _read_header(head, block.header_index, block.separator, options)


def _has_numbered_position(options: ReaderOptions) -> bool:
    return any(map(is_column_number, options.get_columns("position")))


def _get_last_data_lines(head: list[str]) -> list[str]:
    return [line for line in head if not is_blank(line)][-_COMPARED_LINE_COUNT:]


def _find_header_line(head: list[str], options: ReaderOptions) -> tuple[int, str] | None:
    """Return the line index and separator of the header that names the coordinates, or None.

    A title may mention x and y too. So candidates are ranked by whether they have as many cells
    as the data, and then by the number of roles that their names match.
    """
    is_numbered = _has_numbered_position(options)
    position_names = () if is_numbered else options.get_columns("position")
    position_keys = {normalise_name(str(name)) for name in position_names}
    data_lines = _get_last_data_lines(head)
    ranks = {}
    for line_index, line in enumerate(head):
        lowercase_line = line.lower()
        if "\0" in line or not (position_keys or "x" in lowercase_line or "lat" in lowercase_line):
            continue
        for separator in SEPARATORS:
            names = split_cells(line.lstrip(_COMMENT_CHARACTERS), separator)
            if not _has_coordinate_names(names, position_keys):
                continue
            cell_counts = list(map(len, split_lines(data_lines, separator)))
            if is_numbered and is_comment(line) and len(names) not in cell_counts:
                break  # a remark about a table that has no header
            matches_data = any(abs(cell_count - len(names)) <= 1 for cell_count in cell_counts)
            role_count = sum(bool(find_columns_for_role(role, names)) for role in ROLE_PATTERNS)
            ranks[line_index, separator] = matches_data, role_count
            break
    return max(ranks, key=ranks.__getitem__, default=None)


def _has_coordinate_names(names: list[str], position_keys: set[str]) -> bool:
    if position_keys:
        return position_keys <= set(map(normalise_name, names))
    return bool(find_point_columns(names))


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell) or (cell and cell in MISSING_VALUES)) for cell in cells)


def _find_data_block(head: list[str]) -> _DataBlock | None:
    """Return the position of the rows that resemble the last lines of `head`, or None."""
    line_indices = [i for i, line in enumerate(head) if not is_blank(line) and not is_comment(line)]
    last_lines = [head[i] for i in line_indices[-_COMPARED_LINE_COUNT:]]
    ranks = {}
    for separator in SEPARATORS:
        rows = split_lines(last_lines, separator)
        ranks[separator] = sum(map(_count_numbers, rows)), -sum(map(len, rows))
    separator = max(ranks, key=ranks.__getitem__)
    last_rows = split_lines(last_lines, separator)
    if max(map(_count_numbers, last_rows), default=0) < 2:
        return None
    cell_count = min(len(cells) for cells in last_rows if _count_numbers(cells) >= 2)
    value_count = max(sum(map(bool, cells)) for cells in last_rows)

    header_index = None
    for line_index in line_indices:
        cells = split_cells(head[line_index], separator)
        has_numbers = any(map(_NUMBER.fullmatch, cells))
        is_numeric = _count_numbers(cells) == sum(map(bool, cells)) >= 2
        if is_numeric or (has_numbers and len(cells) >= cell_count):
            return _DataBlock(separator, line_index, header_index)
        if abs(sum(map(bool, cells)) - value_count) <= 1 and len(cells) >= cell_count - 1:
            is_unit_row = header_index is not None and any(map(parse_unit, cells))
            header_index = header_index if is_unit_row else line_index
    return None


def _build_numbered_header(head: list[str], block: _DataBlock, options: ReaderOptions) -> Header:
    """Name each column after the argument that numbers it."""
    lines = [line for line in head[block.line_index :] if not is_blank(line)]
    rows = split_lines((line for line in lines if not is_comment(line)), block.separator)
    columns = [column for name in COLUMN_ARGUMENTS for column in options.get_columns(name)]
    column_count = max(map(len, rows))
    has_time = options.keys() & {"frame", "time"}
    if not has_time and not any(any(row[column_count - 1 :]) for row in rows):
        column_count -= 1  # a trailing separator
    names = [f"column {index}" for index in range(column_count)]
    if "position" not in options or not all(is_column_number(c) or c in names for c in columns):
        raise build_no_header_error(rows[0], options)
    _check_no_range_header(rows[0])
    for argument in COLUMN_ARGUMENTS:
        role_names = VECTOR_ARGUMENTS.get(argument, (argument,))
        for role_name, column in zip(role_names, options.get_columns(argument)):
            if column in range(column_count):
                names[column] = role_name
    return Header(
        separator=block.separator,
        names=names,
        column_labels=names,
        line_count=block.line_index,
        data_line_index=block.line_index,
        sample_rows=rows,
        preamble_rows=[],
        has_trailing_separator=False,
    )


def _check_no_range_header(cells: list[str]) -> None:
    """pandas writes the column numbers as the header of a DataFrame that has no names."""
    labels = [cell for cell in cells if cell]
    if len(cells) >= _MIN_RANGE_HEADER_LENGTH and labels == list(map(str, range(len(labels)))):
        raise ValueError(
            "the first row counts from 0, so it may be a header of column numbers. If it is, "
            "delete it. If it is data, add a header of names above it."
        )


def _read_header(
    head: list[str], header_index: int, separator: str, options: ReaderOptions
) -> Header:
    names = split_cells(head[header_index].lstrip(_COMMENT_CHARACTERS), separator)
    has_trailing_separator = not names[-1]

    non_blank_indices = [i for i in range(header_index + 1, len(head)) if not is_blank(head[i])]
    row_indices = [i for i in non_blank_indices if not head[i].startswith("# ")]
    if separator == " " and row_indices:
        separator = _find_row_separator(head[row_indices[0]], len(names))
    preamble_rows = split_lines(head[:header_index], separator)
    is_motive = motive.is_export(preamble_rows)
    while not names[-1] and not is_motive:  # Motive names its last column in the row above
        names.pop()
    rows = split_lines((head[i] for i in row_indices[: 2 * SAMPLE_LINE_COUNT]), separator)
    unit_row_count = next((i for i, cells in enumerate(rows) if _is_data_row(cells)), None)
    if unit_row_count is None:
        raise ValueError(NO_ROWS_MESSAGE)
    data_line_index = row_indices[unit_row_count]

    names = add_header_units(names, rows[:unit_row_count])
    names[0] = names[0] or "index"  # pandas and R leave the name of a saved index empty
    column_labels = names if is_motive else _add_column_levels(names, preamble_rows)
    if column_labels is names:
        require_columns(names, options)
    return Header(
        separator=separator,
        names=names,
        column_labels=column_labels,
        line_count=max(i for i in (header_index, *non_blank_indices) if i < data_line_index) + 1,
        data_line_index=data_line_index,
        sample_rows=rows[unit_row_count:],
        preamble_rows=preamble_rows,
        has_trailing_separator=has_trailing_separator,
    )


def _find_row_separator(line: str, column_count: int) -> str:
    """A header in a comment may be separated by spaces, while its rows use another separator."""
    for separator in SEPARATORS:
        if len(split_cells(line, separator)) == column_count:
            return separator
    return " "


def _is_data_row(cells: list[str]) -> bool:
    """Whether `cells` are values or missing-value markers, and not a further header row."""
    if any(map(_DATA_CELL.fullmatch, cells)) or MISSING_VALUES.issuperset(cells):
        return True
    is_unit_or_underline = parse_unit(cells[0]) or re.fullmatch(r"[(\[].*|[-=:+]{3,}", cells[0])
    return len(cells) > 1 and len(set(cells)) == 1 and not is_unit_or_underline


def _add_column_levels(
    names: list[str], preceding_rows: list[list[str]]
) -> list[str] | pd.MultiIndex:
    """If x and y repeat, as in DeepLabCut's files, the rows above them name the agents."""
    padding = [""] * len(names)
    level_rows = [(row + padding)[: len(names)] for row in preceding_rows if any(row[1:])]
    name_keys = list(map(normalise_name, names))
    has_repeated_axis = any(name_keys.count(axis) > 1 for axis in ("x", "lat", "latitude"))
    if names[0].lower() == "coords":
        level_rows = [row for row in level_rows if row[0].lower() in ("individuals", "bodyparts")]
    elif has_repeated_axis and not find_columns_for_role("identity", names):
        level_rows = level_rows[-1:]
    else:
        return names
    levels = [pd.Series(row).replace("", None).ffill().fillna("") for row in level_rows]
    return pd.MultiIndex.from_arrays([*levels, names]) if levels else names

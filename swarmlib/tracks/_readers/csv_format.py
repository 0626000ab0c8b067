"""Detect the format of delimited text: its header, separator, decimal mark and column types.

The format is inferred from the head: the preamble and the first data rows. `csv.py` then parses
all rows with it.
"""

import io
import re
from collections.abc import Sequence
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from . import numerals, unsupported
from .columns import (
    find_columns_for_role,
    find_label_columns,
    find_point_columns,
    find_time_columns,
    normalise_name,
)
from .csv_header import Header, parse_header
from .csv_lines import SEPARATORS, get_head, is_blank, read_blocks, split_cells
from .numerals import MISSING_VALUES
from .options import ReaderOptions
from .table import get_unique_names

#: An upper estimate, which limits the search for the start of the last line.
_MAX_CELL_LENGTH = 100
_MAX_CHARACTER_BYTES = 4  # in UTF-8

_BLANK_ROW = re.compile(rf'^[{SEPARATORS}"]+$', re.MULTILINE)
_TIMESTAMP_START = re.compile(r"\d+(:|[-/.]\d+[-/.])\d")
_FRAME_RATE = re.compile(r"(?:frame ?rate|fps)\s*[:=]\s*(\d+([.,]\d+)?)", re.IGNORECASE)


class Fields(NamedTuple):
    """The fields of a data row. Every index here counts fields, including any row name."""

    named_indices: slice  #: the fields that the header names
    samples: list[tuple[str, ...]]  #: the cells of each field in the head
    label_indices: list[int]  #: read as text, so that labels such as 1.1 and 1.10 stay distinct
    coordinate_names: dict[int, str]
    time_names: dict[int, str]
    decimal_mark: str
    is_decimal_mark_certain: bool  #: whether a coordinate excludes the other mark


class CsvFormat(NamedTuple):
    """The result of `detect_format`."""

    header: Header
    fields: Fields
    has_blank_rows: bool  #: whether rows with only separators must be removed before parsing
    has_spaces: bool  #: skipping the spaces before cells makes pandas a quarter slower
    has_plain_preamble: bool  #: whether pandas' `skiprows` can skip to the first data row
    has_tabular_preamble: bool  #: whether each line above the data has one cell for each field
    metadata: dict[str, Any]  #: from comments


def detect_format(stream: IO[bytes], options: ReaderOptions) -> CsvFormat:
    """Return the format of the table in `stream`, which is UTF-8, and close `stream`.

    Raise if it has no table or is truncated.
    """
    with io.TextIOWrapper(stream, "utf-8-sig", newline="") as file:
        head = get_head(file)
        # The signature of a compressed or UTF-16 file is visible only in its text.
        unsupported.check_format("".join(head)[: unsupported.HEAD_LENGTH].encode())
        header = parse_header(head, options)
        _check_last_row(stream, header)
        has_time_axis = _has_time_axis(header.names, options)
        has_blank_rows = not has_time_axis and _check_blank_rows(file, header)
        file.seek(0)
        preamble = list(islice(file, header.data_line_index))
        stream.seek(len("".join(preamble).encode()))
        has_spaces = any(b" " in block for block in read_blocks(stream))
    fields = _classify_fields(header, options)
    return CsvFormat(
        header=header,
        fields=fields,
        has_blank_rows=has_blank_rows,
        has_spaces=has_spaces,
        has_plain_preamble=_is_plain_preamble(preamble, header.separator),
        has_tabular_preamble=_is_tabular_preamble(preamble, header.separator, len(fields.samples)),
        metadata=_parse_comments(head[: header.data_line_index]),
    )


def remove_blank_rows(text: str) -> str:
    """Return `text` with each row that has only separators replaced by an empty line."""
    return _BLANK_ROW.sub("", text)


def is_numeric(cells: Sequence[str]) -> bool:
    """Whether every cell is a missing value, or has only digits and punctuation."""
    return all(cell in MISSING_VALUES or re.fullmatch(r"[\W\d]+", cell) for cell in cells)


def _parse_comments(preamble_lines: list[str]) -> dict[str, Any]:
    """PeTrack and similar trackers write the rate in a comment. PeTrack's z is a body height."""
    comments = "".join(line for line in preamble_lines if line.startswith("#"))
    metadata: dict[str, Any] = {}
    if match := _FRAME_RATE.search(comments):
        metadata["fps"] = float(match[1].replace(",", "."))
    if "petrack" in comments.lower():
        metadata["is_planar"] = True
    return metadata


def _is_plain_preamble(preamble: list[str], separator: str) -> bool:
    """Whether pandas counts one row for each line of `preamble`. A quoted cell can span lines."""
    has_unusual_quotes = any(
        line.count('"') % 2 or '"' in "".join(split_cells(line, separator))
        for line in get_head(preamble)
    )
    return not has_unusual_quotes and not any(line.endswith("\r") for line in preamble)


def _is_tabular_preamble(preamble: list[str], separator: str, field_count: int) -> bool:
    """Whether each line of `preamble` has `field_count` cells, with no separator inside one."""
    return separator != " " and all(
        not is_blank(line)
        and line.count(separator) + 1 == len(split_cells(line, separator)) == field_count
        for line in get_head(preamble)
    )


def _check_last_row(stream: IO[bytes], header: Header) -> None:
    """Raise if the last row has no line ending, and fewer cells than every sampled row."""
    expected_count = min(map(len, header.sample_rows[:-1]), default=0)
    tail_length = _MAX_CELL_LENGTH * (expected_count + 1)
    stream.seek(max(stream.seek(0, io.SEEK_END) - _MAX_CHARACTER_BYTES * tail_length, 0))
    tail = stream.read().decode(errors="ignore")[-tail_length:]  # it may start inside a character
    last_line = re.split("[\r\n]", tail)[-1]  # empty after a final line ending
    if is_blank(last_line) or last_line.startswith("#"):
        return
    cell_count = len(split_cells(last_line, header.separator))
    if cell_count < expected_count:
        raise ValueError(
            f"the file is truncated: its last row has {cell_count} of {expected_count} cells. "
            "Copy it again."
        )


def _has_time_axis(names: list[str], options: ReaderOptions) -> bool:
    """Whether a column gives each row's frame or time."""
    return bool(
        options.keys() & {"frame", "time"}
        or find_columns_for_role("frame", names)
        or find_time_columns(names)
        or names[0].lower() in ("index", "coords")
    )


def _check_blank_rows(file: IO[str], header: Header) -> bool:
    """Return whether any row has only separators. Raise if such a row may be an empty frame.

    It is not a frame if it follows all data, or if the file writes absent agents as NaN.
    """
    file.seek(0)
    blank_line_numbers = []
    last_data_line_number = 0
    for line_number, line in islice(enumerate(file, 1), header.line_count, None):
        if not is_blank(line):
            last_data_line_number = line_number
        elif line.strip(" \r\n"):
            blank_line_numbers.append(line_number)
    if (
        blank_line_numbers
        and blank_line_numbers[0] < last_data_line_number
        and not _has_nan_cells(file, header)
    ):
        raise ValueError(
            f"line {blank_line_numbers[0]:,} is empty and the table has no frame column, so the "
            "line may be a frame with no detections. Delete the line, or write NaN in its cells."
        )
    return bool(blank_line_numbers)


def _has_nan_cells(file: IO[str], header: Header) -> bool:
    if "probid1" in map(normalise_name, header.names):  # idTracker always does
        return True
    file.seek(0)
    return any("na" in line.lower() for line in islice(file, header.line_count, None))


def _classify_fields(header: Header, options: ReaderOptions) -> Fields:
    names = get_unique_names(header.names, options)
    options = options.copy()
    options.replace_column_numbers(names)
    first_index = 1 if _has_row_names(header) else 0
    field_count = max(len(names), *map(len, header.sample_rows))
    padded_rows = [row + [""] * (field_count - len(row)) for row in header.sample_rows]
    samples = list(zip(*padded_rows))

    label_indices = [first_index + index for index in find_label_columns(names, options)]
    position_names = options.get("position") or chain(*find_point_columns(names).values())
    position_keys = {normalise_name(str(name)) for name in position_names}
    time_columns = [options["time"]] if "time" in options else find_time_columns(names)
    names_by_index = dict(enumerate(names, first_index))
    coordinate_names = {
        index: name
        for index, name in names_by_index.items()
        if normalise_name(name) in position_keys
    }
    value_samples = {i: cells for i, cells in enumerate(samples) if i not in label_indices}
    decimal_mark, is_certain = _choose_decimal_mark(
        value_samples, coordinate_names, header.separator
    )
    return Fields(
        named_indices=slice(first_index, first_index + len(names)),
        samples=samples,
        label_indices=label_indices,
        coordinate_names=coordinate_names,
        time_names={i: name for i, name in names_by_index.items() if name in time_columns},
        decimal_mark=decimal_mark,
        is_decimal_mark_certain=is_certain,
    )


def _has_row_names(header: Header) -> bool:
    """R starts each row with a name that has no header. Half of a split timestamp is not one."""
    if header.has_trailing_separator:
        return False
    sample_rows = header.sample_rows
    has_extra_cell = all(len(row) == len(header.names) + 1 and row[-1] for row in sample_rows)
    is_unique = len({row[0] for row in sample_rows}) == len(sample_rows)
    return has_extra_cell and is_unique and not _TIMESTAMP_START.match(sample_rows[0][0])


def _choose_decimal_mark(
    samples: dict[int, tuple[str, ...]], coordinate_names: dict[int, str], separator: str
) -> tuple[str, bool]:
    """Return the decimal mark of `samples`, and whether a coordinate excludes the other mark."""
    coordinate_cells = list(chain.from_iterable(samples.get(i, ()) for i in coordinate_names))
    if marks := numerals.find_decimal_marks(coordinate_cells):
        return max(marks), len(marks) == 1
    # Another column may come from another program, so it cannot prove a thousands separator.
    marks = numerals.find_decimal_marks(chain(*filter(is_numeric, samples.values())))
    has_commas = numerals.find_ambiguous_number(coordinate_cells, ",")
    if has_commas and ("," in marks or (separator == ";" and not marks)):
        return ",", False
    if marks != {","}:
        return ".", False
    for index, name in coordinate_names.items():
        if cell := numerals.find_ambiguous_number(samples.get(index, ()), "."):
            raise numerals.build_separator_error(name, cell)
    return ",", False

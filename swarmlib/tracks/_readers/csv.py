"""Parse delimited text with `pandas.read_csv`, in the format that `csv_format.py` detects."""

import io
import warnings
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np
import pandas as pd

from ..._utils.threads import resolve_worker_count
from . import motive, numerals
from .codes import factorize_bits, parse_integer_labels
from .compression import read_decompressed
from .csv_format import CsvFormat, detect_format, is_numeric, remove_blank_rows
from .grid import require_file_memory
from .options import ReaderOptions
from .table import Table, as_name_index, drop_repeated_columns, resolve_column_numbers

#: In order of preference. Latin-1 decodes any bytes, so text in another code page still opens.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
#: Peak memory per byte of the file: the bytes, the text, the parser's buffers and the columns.
_MEMORY_FACTOR = 6.0
#: Labels of up to 7 bytes are parsed with no Python objects, and hashed as integers.
_SHORT_LABEL_DTYPE = np.dtype("S8")
_EXTRA_CELLS_MESSAGE = (
    "a row has more cells than the header. If a comma is both the separator and part of a "
    "number, quote the numbers or use another separator. Otherwise give each column a name."
)


def read_text_file(path: Path, options: ReaderOptions) -> Table:
    """Read a table of delimited text, which may be compressed."""
    require_file_memory(path, _MEMORY_FACTOR * path.stat().st_size)
    contents = read_decompressed(path, _MEMORY_FACTOR)
    source = path if contents is None else contents
    # chunk_size=0 disables the language statistics, which misclassify a table of numbers.
    match = charset_normalizer.from_bytes(
        contents or path.read_bytes(),
        steps=1,
        chunk_size=0,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    )[0]
    is_utf8 = match.encoding == "utf_8"
    if not is_utf8:
        source = str(match).encode("utf-8-sig")
    del match  # it holds the whole file twice
    if contents is not None and isinstance(source, bytes) and b"\0" in source.rstrip(b"\0"):
        raise ValueError(
            "the compressed file contains binary data or a tar archive, and only text is "
            "decompressed. Extract it, and pass the extracted file."
        )
    csv_format = detect_format(_open_source(source), options)
    if not is_utf8 or not csv_format.has_plain_preamble or csv_format.has_blank_rows:
        return _parse_table(_extract_data_rows(source, csv_format), 0, csv_format, options)
    # pandas uses several threads only on a UTF-8 file that it opens itself.
    return _parse_table(source, csv_format.header.data_line_index, csv_format, options)


def parse_text(text: str, options: ReaderOptions) -> Table:
    source = text.encode("utf-8-sig")
    csv_format = detect_format(_open_source(source), options)
    return _parse_table(_extract_data_rows(source, csv_format), 0, csv_format, options)


def _open_source(source: Path | bytes) -> IO[bytes]:
    return source.open("rb") if isinstance(source, Path) else io.BytesIO(source)


def _extract_data_rows(source: Path | bytes, csv_format: CsvFormat) -> bytes:
    """Return the rows of `source` below the header, with line feeds as line endings."""
    with io.TextIOWrapper(_open_source(source), "utf-8-sig") as file:
        for _ in range(csv_format.header.data_line_index):
            file.readline()
        data_text = file.read()
    return (remove_blank_rows(data_text) if csv_format.has_blank_rows else data_text).encode()


def _parse_table(
    source: Path | bytes, skipped_line_count: int, csv_format: CsvFormat, options: ReaderOptions
) -> Table:
    """Parse `source`, which is UTF-8, and replace the column numbers in `options` by names."""
    fields = csv_format.fields
    label_dtypes = {i: _choose_label_dtype(fields.samples[i]) for i in fields.label_indices}
    rows = _read_rows(source, skipped_line_count, csv_format, label_dtypes)
    if rows is None:  # a label below the head is longer than those in it
        rows = _read_rows(
            source, skipped_line_count, csv_format, dict.fromkeys(label_dtypes, object)
        )
    assert rows is not None
    _resolve_thousands_separators(rows, csv_format)
    if len(rows.columns) > len(csv_format.header.names):
        if rows.iloc[:, fields.named_indices.stop :].notna().any(axis=None):
            raise ValueError(_EXTRA_CELLS_MESSAGE)
        rows = rows.iloc[:, fields.named_indices]
    labels = csv_format.header.column_labels
    rows.columns = labels if isinstance(labels, pd.MultiIndex) else as_name_index(labels)
    if motive.is_export(csv_format.header.preamble_rows) and "position" not in options:
        options.replace_column_numbers(csv_format.header.names)
        return motive.convert_to_long(rows, csv_format.header.preamble_rows)
    rows = drop_repeated_columns(resolve_column_numbers(rows, options))
    return Table(rows, csv_format.metadata)


def _choose_label_dtype(cells: tuple[str, ...]) -> Any:
    """The dtype "category" cannot be used: pandas would parse 1.1 and 1.10 as one number."""
    is_short = all(len(cell.encode()) < _SHORT_LABEL_DTYPE.itemsize for cell in cells)
    return _SHORT_LABEL_DTYPE if is_short else object


def _read_rows(
    source: Path | bytes,
    skipped_line_count: int,
    csv_format: CsvFormat,
    label_dtypes: dict[int, Any],
) -> pd.DataFrame | None:
    """Return a column for each field, or None if `label_dtypes` may have truncated a label."""
    header = csv_format.header
    field_indices = range(len(csv_format.fields.samples))
    preamble_arguments: dict[str, Any] = {"skiprows": skipped_line_count or None}
    if skipped_line_count and csv_format.has_tabular_preamble:
        preamble_arguments = {"header": skipped_line_count - 1}  # skiprows slows every row by 40 %
    missing_values: Any = numerals.MISSING_VALUES
    if label_dtypes:  # a dict is slow for a wide table, since pandas converts each entry
        missing_values = {i: () if i in label_dtypes else missing_values for i in field_indices}
    with (
        warnings.catch_warnings(action="error", category=pd.errors.ParserWarning),
        pd.option_context("mode.max_threads", resolve_worker_count(None)),
    ):
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # parse_numbers takes mixed types
        try:
            rows = pd.read_csv(
                source if isinstance(source, Path) else io.BytesIO(source),
                **preamble_arguments,
                compression=None,
                sep=r"\s+" if header.separator == " " else header.separator,
                decimal=csv_format.fields.decimal_mark,
                names=field_indices,
                dtype=label_dtypes or None,
                index_col=False,
                skipinitialspace=csv_format.has_spaces,
                keep_default_na=False,
                na_values=missing_values,
            )
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            if "EOF" in str(error):
                raise ValueError("a quoted cell has no closing quotation mark.") from None
            raise ValueError(_EXTRA_CELLS_MESSAGE) from None
    for index in label_dtypes:
        labels = _encode_labels(rows[index].to_numpy())
        if labels is None:
            return None
        rows[index] = pd.Series(labels, copy=False)
    return rows


def _encode_labels(cells: np.ndarray) -> np.ndarray | pd.Categorical | None:
    """Return `cells` as integers if these represent every label exactly, and else as categories.

    Return None if `_SHORT_LABEL_DTYPE` may have truncated a label.
    """
    if cells.dtype == _SHORT_LABEL_DTYPE:
        if (integers := parse_integer_labels(cells)) is not None:
            return integers
        codes, byte_labels = factorize_bits(cells)
        if np.strings.str_len(byte_labels).max() == _SHORT_LABEL_DTYPE.itemsize:
            return None
        labels = np.strings.decode(byte_labels, "utf-8")
    else:
        codes, labels = pd.factorize(cells, size_hint=1)
    column = pd.Categorical.from_codes(codes, pd.Index(labels, dtype=str), validate=False)
    return column.remove_categories("") if "" in column.categories else column


def _resolve_thousands_separators(rows: pd.DataFrame, csv_format: CsvFormat) -> None:
    """Remove thousands separators from `rows` in place, or raise if they are ambiguous."""
    fields = csv_format.fields
    checked_names = fields.coordinate_names | fields.time_names
    for index, dtype in enumerate(rows.dtypes):
        if index in fields.label_indices:
            continue
        if fields.is_decimal_mark_certain:
            if dtype.kind != "O" or not is_numeric(fields.samples[index]):
                continue
            if index in fields.time_names:
                times = rows[index].rename(fields.time_names[index])
                numerals.check_time_format(times, fields.decimal_mark)
            rows[index] = numerals.apply_decimal_mark(rows[index], fields.decimal_mark)
        elif index in checked_names and dtype.kind == "f" and csv_format.header.separator != ",":
            values = rows[index].to_numpy()
            numerals.check_thousands_separator(checked_names[index], values, fields.decimal_mark)

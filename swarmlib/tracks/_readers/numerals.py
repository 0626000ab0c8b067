"""Numbers stored as text: missing values, decimal marks and thousands separators."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..._utils.validation import FloatArray

#: The spellings of a missing value, in pandas, R, spreadsheets and C.
MISSING_VALUES = frozenset(
    {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "NULL", "null", "None"}
    | {"NA", "na", "N/A", "n/a", "<NA>", "#NA", "#N/A", "#N/A N/A"}
    | {"NaN", "nan", "NAN", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
)

#: From this magnitude, float64 cannot represent every integer.
FLOAT_INTEGER_LIMIT = 2**53

_BOOLEAN_DIGITS = {"True": "1", "False": "0"}
_SIGN = "[-+\N{MINUS SIGN}]?"
_SPACE = "[ \xa0\u2009\u202f'\N{RIGHT SINGLE QUOTATION MARK}]"  # never a decimal mark
_OTHER_MARK = {".": ",", ",": "."}
#: For each mark, the numbers in which it may separate thousands, such as 1,234 and 1,234.5.
_GROUPED_NUMBERS = {
    mark: re.compile(rf"{_SIGN}[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{other_mark}]\d*)?")
    for mark, other_mark in _OTHER_MARK.items()
}
_DECIMAL_NUMBER = re.compile(rf"{_SIGN}(?:\d|{_SPACE})*([.,])\d+([eE][-+]?\d+)?")
_GROUP_OF_THOUSANDS = re.compile(r"\.\d{3}\.")
_AMBIGUOUS_NUMBER = re.compile(rf"{_SIGN}[1-9]\d{{0,2}}([.,])\d{{3}}")


def parse_numbers(column: pd.Series, is_strict: bool = True) -> FloatArray:
    """Return `column` as floats. A cell that is not a number raises if `is_strict`, or is NaN."""
    if column.dtype == np.float64:
        return column.to_numpy()
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.remove_unused_categories()
        values = parse_numbers(pd.Series(column.cat.categories, name=column.name), is_strict)
        return np.append(values, np.nan)[column.cat.codes]
    column = column.reset_index(drop=True)
    text = _get_text_cells(column)
    text = text[~(text.isin(MISSING_VALUES) | text.str.lower().isin(["na", "nan"]))]
    marks = find_decimal_marks(text)
    if len(marks) != 1 and (cell := find_ambiguous_number(text, ",")):
        raise build_separator_error(column.name, cell)
    decimal_mark = "," if marks == {","} else "."
    normalised_text = _remove_separators(text, decimal_mark).replace(_BOOLEAN_DIGITS)
    normalised_text = normalised_text.str.replace("\N{MINUS SIGN}", "-").str.replace(",", ".")
    non_text_cells = column[~_is_text(column)].dropna().astype(str).replace(_BOOLEAN_DIGITS)
    parsed_cells = pd.to_numeric(pd.concat([normalised_text, non_text_cells]), errors="coerce")
    if is_strict and parsed_cells.hasnans:
        cell = str(column[parsed_cells.index[parsed_cells.isna()][0]]).strip()
        raise ValueError(f"the column {column.name} contains {cell!r}, which is not a number.")
    values = parsed_cells.reindex(column.index).to_numpy(float)
    if not marks and find_ambiguous_number(text, "."):
        check_thousands_separator(column.name, values, ".")
    return values


def find_decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that `cells` prove: "." for 1.5 or 1,234,567, none for 1.234."""
    cells = list(cells)
    text = "\n".join(cells)
    can_prove_comma = "," in text or bool(_GROUP_OF_THOUSANDS.search(text))
    marks: set[str] = set()
    for cell in cells:
        if marks and not can_prove_comma:
            break
        is_redundant = "." in marks and "," not in cell and cell.count(".") < 2
        if is_redundant or _AMBIGUOUS_NUMBER.fullmatch(cell):
            continue
        if match := _DECIMAL_NUMBER.fullmatch(cell):
            marks.add(match[1])
        else:
            for separator, pattern in _GROUPED_NUMBERS.items():
                if pattern.fullmatch(cell):
                    marks.add(_OTHER_MARK[separator])
    return marks


def find_ambiguous_number(cells: Iterable[str], mark: str) -> str | None:
    """Return the first cell, such as 1,234, whose `mark` may separate decimals or thousands."""
    return next(
        (cell for cell in cells if mark in cell and _AMBIGUOUS_NUMBER.fullmatch(cell)), None
    )


def apply_decimal_mark(column: pd.Series, decimal_mark: str) -> pd.Series:
    """Remove the thousands separators from a text column, given its table's `decimal_mark`."""
    text = _get_text_cells(column)
    separator = _OTHER_MARK[decimal_mark]
    if not find_ambiguous_number(text, separator) or separator in find_decimal_marks(text):
        return column
    column = column.astype(object)
    column[text.index] = _remove_separators(text, decimal_mark)
    return column


def check_thousands_separator(name: object, values: FloatArray, mark: str) -> None:
    """Reject `values` such as 998, 999, 1.000, 1.001, whose `mark` was read as a decimal mark."""
    max_magnitude = np.fmax.reduce(abs(values), initial=0)
    if not (100 <= max_magnitude < 1000 and max_magnitude.is_integer()):
        return
    # Below 1,000 every value is an integer, and above it every value was divided by 1,000.
    is_fractional = np.floor(values) < values
    fractional_magnitudes = abs(values[is_fractional])
    if not len(fractional_magnitudes):
        return
    if 1 <= fractional_magnitudes.min() and 2 * fractional_magnitudes.max() < max_magnitude:
        cell = f"{values[is_fractional][0]:.3f}".replace(".", mark)
        raise build_separator_error(name, cell)


def check_time_format(column: pd.Series, decimal_mark: str) -> None:
    """Reject times that all have the form 1.040 in a table with decimal commas, or the reverse.

    A program may format its clock and its coordinates in different locales.
    """
    text = _get_text_cells(column)
    cell = find_ambiguous_number(text, _OTHER_MARK[decimal_mark])
    if cell and len(text) == column.count() and text.str.fullmatch(_AMBIGUOUS_NUMBER).all():
        raise build_separator_error(column.name, cell)


def build_separator_error(name: object, cell: str) -> ValueError:
    mark_name = "comma" if "," in cell else "point"
    return ValueError(
        f"the column {name} contains {cell!r}, whose {mark_name} may mark decimals or thousands. "
        "Save the table with decimal points and no thousands separator."
    )


def _is_text(column: pd.Series) -> np.ndarray:
    return np.fromiter((isinstance(cell, str) for cell in column.to_numpy()), bool, len(column))


def _get_text_cells(column: pd.Series) -> pd.Series:
    """pandas parses a file in chunks, so one column can contain both floats and text."""
    return column[_is_text(column)].astype(str).str.strip()


def _remove_separators(text: pd.Series, decimal_mark: str) -> pd.Series:
    text = text.str.replace(rf"(?<=\d){_SPACE}(?=\d{{3}}(?!\d))", "", regex=True)
    for mark, pattern in _GROUPED_NUMBERS.items():
        is_grouped = text.str.fullmatch(pattern)
        if mark == decimal_mark:
            is_grouped &= ~text.str.fullmatch(_AMBIGUOUS_NUMBER)
        text = text.mask(is_grouped, text[is_grouped].str.replace(mark, ""))
    return text

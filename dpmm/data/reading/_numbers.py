"""Parsing numbers with decimal points or commas, thousands separators, and missing-value tokens."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from math import nan

import numpy as np
from numpy.typing import NDArray

# Case-sensitive, because "Na" is a valid header (sodium).
MISSING_TOKENS = frozenset(
    {"", ".", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "None"}
)

_ASCII_TRANSLATION = str.maketrans("−－．", "--.")
_GROUP_SEPARATORS = " '’\u00a0\u2009\u202f"
_GROUPED_NUMBER = {
    separator: re.compile(
        rf"[-+]?[1-9]\d{{0,2}}([{thousands}{_GROUP_SEPARATORS}])(\d{{3}}\1|(\d\d\1)+)*\d{{3}}([{separator}]\d*)?"
    )
    for separator, thousands in (".,", ",.")
}
# "$5", "12%", "<0.5", "(4.9)": numeric cells whose value is ambiguous.
_ANNOTATED_NUMBER = re.compile(r"[-−+(<>≤≥~$€£¥ ]*\d[\d, ]*(\.[\d, ]+)?[-)%°*$€£¥\s]*")


def parse_number(cell: str, decimal: str) -> float | None:
    """Return the cell's value under the separator `decimal`, or None if it is not a number."""
    cell = cell.translate(_ASCII_TRANSLATION)
    if grouped := _GROUPED_NUMBER[decimal].fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    if not _is_float_compatible(cell, decimal):
        return None
    try:
        return float(cell.replace(decimal, "."))
    except ValueError:
        return None


def _is_float_compatible(text: str, decimal: str) -> bool:
    # Python would read the code "2024_01" as 202401.
    return "_" not in text and (decimal == "." or "." not in text)


def is_number(cell: str) -> bool:
    return cell not in MISSING_TOKENS and (parse_number(cell, ".") is not None or parse_number(cell, ",") is not None)


def resembles_number(cell: str) -> bool:
    return is_number(cell) or _ANNOTATED_NUMBER.fullmatch(cell) is not None


@dataclass(frozen=True)
class ParsedColumn:
    """A column parsed with one decimal separator."""

    values: NDArray[np.float64]  # NaN where a cell is missing or not numeric
    invalid_indices: NDArray[np.intp]  # the cells that are neither numbers nor missing


def parse_column(cells: list[str], decimal: str, missing: frozenset[str]) -> ParsedColumn:
    """Parse a column, with a fast path for one that contains only unformatted numbers and missing values."""
    if not missing.isdisjoint(cells):
        cells = ["nan" if cell in missing else cell for cell in cells]
    if _is_float_compatible("".join(cells), decimal):
        with suppress(ValueError):
            normalized_cells = cells if decimal == "." else [cell.replace(",", ".") for cell in cells]
            return ParsedColumn(np.fromiter(map(float, normalized_cells), np.float64, len(cells)), np.empty(0, np.intp))
    values_by_cell = {cell: parse_number(cell, decimal) for cell in set(cells)}
    values = [values_by_cell[cell] for cell in cells]
    invalid_indices = np.flatnonzero([value is None for value in values])
    return ParsedColumn(np.array([nan if value is None else value for value in values]), invalid_indices)


def parse_batches(batches: Iterable[list[str]], decimal: str, missing: frozenset[str]) -> ParsedColumn:
    """Parse a column in consecutive batches, so that a formatted or invalid cell slows only its own batch."""
    values, invalid_indices, start = [], [], 0
    for cells in batches:
        parsed = parse_column(cells, decimal, missing)
        values.append(parsed.values)
        invalid_indices.append(start + parsed.invalid_indices)
        start += len(cells)
    return ParsedColumn(np.concatenate(values), np.concatenate(invalid_indices))


def detect_decimal_separators(cells: Iterable[str]) -> str:
    """Return the decimal separators that the cells imply: ".", ",", both if ambiguous (as in 1,234), or neither."""
    separators = ""
    for cell in cells:
        if ("." in cell or "," in cell) and cell not in MISSING_TOKENS:
            valid_separators = "".join(separator for separator in ".," if parse_number(cell, separator) is not None)
            if len(valid_separators) == 1:
                return valid_separators
            separators = separators or valid_separators
    return separators

"""Classifying columns as measurements, labels or IDs."""

import re
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._errors import InputError
from ..index_columns import IDENTIFIER_NAME, is_index_name, is_row_range
from ._categories import find_similar_labels
from ._numbers import MISSING_TOKENS, is_number, parse_batches
from ._table import Column, Table, format_row_numbers, normalize_text, quote_cell

_CODE_NAME_PATTERNS = {
    "IDs": IDENTIFIER_NAME,
    "class codes": re.compile(r"(?i:class|cluster|group|label|species|target)"),
    "dates": re.compile(r"(?i:(.*[ _.-])?(date|timestamp))"),
}


def find_column(table: Table, key: str | int, setting: str) -> Column:
    """Look a column up by its name, then by its name in any case, then by its position from 1."""
    name = normalize_text(str(key))
    for matches in (
        [column for column in table.columns if column.name == name],
        [column for column in table.columns if column.name.casefold() == name.casefold()],
        [column for position, column in enumerate(table.columns, 1) if str(position) == name],
    ):
        if len(matches) == 1:
            return matches[0]
    names = ", ".join(repr(column.name) for column in table.columns[:30]) + ", …" * (len(table.columns) > 30)
    hint = "; write several as [a,b]" if "," in name and setting in ("columns", "exclude") else ""
    raise InputError(
        f"dataset.{setting} names {name!r}, but the columns are {names} (or 1 to {len(table.columns)}){hint}"
    )


def find_index_columns(table: Table) -> list[Column]:
    """Return the columns that only name or number the rows: a declared index, or leading columns that look like one."""
    if table.index_columns:
        return table.index_columns
    first, *others = table.columns
    if not others or (first.has_header and not is_index_name(first.name) and first.name != "X"):
        return []
    if first.name != "X" and any(column.has_header for column in others):
        # pandas writes each level of an unnamed MultiIndex under an empty header.
        levels = [first, *takewhile(lambda column: not first.has_header and not column.has_header, others)]
        return list(takewhile(_has_index_values, levels))
    # With no other evidence, the values must be the exact row numbers.
    return [first] if is_row_range(first.to_strings()) else []


def _has_index_values(column: Column) -> bool:
    cells = column.to_strings()
    return any(cells) and all(cell.isdigit() or not is_number(cell) for cell in cells)


def infer_code_type(column: Column, values: NDArray[np.float64]) -> str | None:
    """Return what a column of integers or text encodes, if its name indicates that it is not a measurement."""
    if (values != np.round(values))[~np.isnan(values)].any():
        return None
    if is_index_name(column.name):
        return "row numbers"
    return next((kind for kind, pattern in _CODE_NAME_PATTERNS.items() if pattern.fullmatch(column.name)), None)


def get_column_warning(values: NDArray[np.float64]) -> str | None:
    """Return a warning if the values resemble row numbers or class codes, and otherwise None."""
    if len(values) < 20 or (values != np.round(values)).any():
        return None
    if (np.diff(values) == 1).all():
        return "it counts the rows (see dataset.id)"
    return "its few integer values may be class codes (see dataset.label)" if 0 < np.ptp(values) < 3 else None


def read_labels(table: Table, column: Column) -> NDArray[Any]:
    """Return the labels as integers if all are integral, and otherwise as strings."""
    normalized_labels = {cell: normalize_text(cell) for cell in set(column.iterate_strings())}
    if all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.0+)?", cell) for cell in normalized_labels):
        return parse_batches(column.iterate_batches(), ".", MISSING_TOKENS).values.astype(np.int64)
    # A fixed-width string dtype would pad every label to the length of the longest.
    labels = np.fromiter(map(normalized_labels.get, column.iterate_strings()), object, len(column.cells))
    if (is_missing := np.array([label in MISSING_TOKENS for label in labels])).any():
        table.notes.append(
            f"The label is missing in {format_row_numbers(table.row_numbers[is_missing])}; that counts as a class."
        )
    table.notes += [
        f"The labels {quote_cell(first)} and {quote_cell(second)} count as different classes."
        for first, second in find_similar_labels(tuple(sorted(set(normalized_labels.values()))))
    ]
    return labels

"""Converting a table's text columns to level numbers."""

import numpy as np
from numpy.typing import NDArray

from ._table import Column, Table, format_row_numbers, normalize_text, quote_cell


def read_categories(
    table: Table, column: Column, missing: frozenset[str]
) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    """Return each cell's index among the sorted labels, or NaN, and those labels."""
    texts = {cell: normalize_text(cell) for cell in set(column.iterate_strings())}
    labels = tuple(sorted({*texts.values()} - missing))
    indices = {label: float(index) for index, label in enumerate(labels)}
    by_cell = {cell: indices.get(text, np.nan) for cell, text in texts.items()}
    codes = np.fromiter(map(by_cell.__getitem__, column.iterate_strings()), float, len(column.cells))
    if (is_missing := np.isnan(codes)).any():
        table.notes.append(f"{column.name!r} has no value in {format_row_numbers(table.row_numbers[is_missing])}.")
    table.notes += [
        f"In {column.name!r}, {quote_cell(first)} and {quote_cell(second)} count as different levels."
        for first, second in find_similar_labels(labels)[:5]
    ]
    return codes, labels


def find_similar_labels(labels: tuple[str, ...]) -> list[tuple[str, str]]:
    """Return pairs that differ only in case or in a final period."""
    seen: dict[str, str] = {}
    pairs = [(seen.setdefault(label.casefold().rstrip("."), label), label) for label in labels]
    return [(first, second) for first, second in pairs if first != second]

"""Conversion of a table that may have text, boolean and categorical columns."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
lazy import narwhals as nw

from .._types import Floats
from .table import NUMERIC_KINDS, convert_cell, convert_column, convert_table
from .text import encode_text, list_labels, match_numerals, resembles_measurement

EXAMINED_CELLS = 100


@dataclass(frozen=True, eq=False)
class Dtypes:
    """The types and labels that a table's dtypes imply, by column index."""

    types: dict[int, str] = field(default_factory=dict)  # "categorical" or "ordinal"
    labels: dict[int, tuple[str, ...]] = field(default_factory=dict)  # of a text column's codes 0, 1, ..
    numerals: set[int] = field(default_factory=set)  # text columns that may be measurements
    dates: dict[int, str] = field(default_factory=dict)  # converted to NaN; with the error if one must be modeled


def convert_mixed_table(X: Any) -> tuple[Floats, tuple[str, ...] | None, Dtypes]:
    """As `convert_table`, but text becomes level numbers."""
    dtypes = Dtypes()

    def convert(index: int, column: Any, description: str) -> Floats:
        is_series = not isinstance(column, np.ndarray)
        is_categorical = is_series and column.dtype in (nw.Categorical, nw.Enum)
        is_ordered = is_series and column.dtype == nw.Enum  # as Narwhals presents an ordered pandas dtype too
        if is_categorical or column.dtype == (nw.Boolean if is_series else bool):
            dtypes.types[index] = "ordinal" if is_ordered else "categorical"
        if _is_temporal(column):
            dtypes.dates[index] = f"column {description} has dtype {column.dtype}"
            return np.full(len(column), np.nan)
        if (cells := _list_text(column)) is None:
            return convert_column(column, "X", description)
        labels = list_labels(cells, column.dtype.categories if is_ordered else ())
        if labels:
            dtypes.labels[index] = labels
            dtypes.types.setdefault(index, "categorical")
        if not is_categorical and resembles_measurement(labels):
            dtypes.numerals.add(index)
        return encode_text(cells, labels)

    return *convert_table(X, convert=convert), dtypes


def convert_new_table(
    X: Any, name: str, column_indices: Sequence[int] | None, labels: Mapping[int, Sequence[str]]
) -> Floats:
    """Convert new rows, given the `labels` of some of the converted columns. Numbers in those are level numbers.

    But in a data frame, they are matched with any labels that are numerals.
    """

    def convert(index: int, column: Any, description: str) -> Floats:
        if index in labels and (cells := _list_text(column)) is not None:
            return encode_text(cells, labels[index])
        values = convert_column(column, name, description)
        if index in labels and not isinstance(column, np.ndarray):
            return match_numerals(values, labels[index])
        return values

    return convert_table(X, name, column_indices, convert)[0]


def _is_temporal(column: Any) -> bool:
    is_array = isinstance(column, np.ndarray)
    if column.dtype.kind in "mM" if is_array else column.dtype.is_temporal():
        return True
    if column.dtype != object if is_array else column.dtype not in (nw.Object, nw.Unknown):
        return False
    return any(hasattr(cell, "strftime") for cell in column[:EXAMINED_CELLS])


def _list_text(column: Any) -> list[Any] | None:
    """Return the cells if some are text and the others are missing."""
    if not isinstance(column, np.ndarray):
        if column.dtype not in (nw.String, nw.Categorical, nw.Enum, nw.Object):
            return None
    elif column.dtype.kind in NUMERIC_KINDS:
        return None
    cells = column.tolist() if isinstance(column, np.ndarray) else column.to_list()
    with suppress(TypeError):  # an unhashable cell
        distinct = set(cells)
        if not isinstance(column, np.ndarray) and column.dtype in (nw.Categorical, nw.Enum):  # such as intervals
            texts = {cell: str(cell) for cell in distinct if convert_cell(cell) is None}
            cells, distinct = [texts.get(cell, cell) for cell in cells], {texts.get(cell, cell) for cell in distinct}
        others = [convert_cell(cell) for cell in distinct if not isinstance(cell, str)]
        if len(others) < len(distinct) and all(value is not None and np.isnan(value) for value in others):
            return cells
    return None

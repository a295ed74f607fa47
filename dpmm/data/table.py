"""Conversion of arrays, lists and data frames to a float64 matrix with named columns."""

from collections import Counter
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError
from .._types import Floats
from .frames import get_frame_columns
from .limits import MAX_ABSOLUTE_VALUE, check_shape
from .text import decode_text

NUMERIC_KINDS = "biuf"


def convert_table(
    X: Any,
    name: str = "X",
    column_indices: Sequence[int] | None = None,
    convert: Callable[[int, Any, str], Floats] | None = None,
) -> tuple[Floats, tuple[str, ...] | None]:
    """Return a float64 copy of `X`, with NaN for missing cells, and its column names if it has any.

    `name` is the parameter's name in error messages. With `column_indices`, only those columns are converted.
    `convert` replaces `convert_column`, and takes a column's position, its cells and its description.
    """
    names, columns = get_column_names(X, name), _get_columns(X, name)
    if not len(columns):
        raise InputError(f"{name} has no columns")
    if not len(columns[0]):
        raise InputError(f"{name} has no rows")
    column_labels = [repr(each) for each in names] if names else [*map(str, range(len(columns)))]
    if column_indices is not None and [*column_indices] != [*range(len(columns))]:
        columns = [columns[index] for index in column_indices]
        column_labels = [column_labels[index] for index in column_indices]
        names = names and tuple(names[index] for index in column_indices)
    check_shape(name, (len(columns[0]), len(columns)))

    if isinstance(columns, np.ndarray) and columns.dtype.kind in NUMERIC_KINDS:
        values = np.ma.filled(columns.T.astype(np.float64, order="C"), np.nan)
    else:
        values = np.empty((len(columns[0]), len(columns)))
        for index, (column, label) in enumerate(zip(columns, column_labels, strict=True)):
            values[:, index] = convert(index, column, label) if convert else convert_column(column, name, label)
    if np.any(out_of_range := np.abs(values) > MAX_ABSOLUTE_VALUE):
        row, index = np.argwhere(out_of_range)[0].tolist()
        cause = "an infinite value" if np.isinf(values[row, index]) else f"a value beyond {MAX_ABSOLUTE_VALUE:g}"
        raise InputError(f"{name} has {cause} at row {row}, column {column_labels[index]}; use NaN for a missing cell")
    return values, names


def count_columns(X: Any, name: str = "X") -> int:
    return len(_get_columns(X, name))


def get_column_names(X: Any, name: str = "X") -> tuple[str, ...] | None:
    """Return the column names of `X`, or None if it has none or only pandas' default integers."""
    if isinstance(X, np.ndarray):
        return X.dtype.names
    if (frame_columns := get_frame_columns(X, name)) is not None:
        headers: list[Any] = [column.name for column in frame_columns]
    else:
        headers = list(X.columns) if hasattr(X, "columns") else [getattr(X, "name", None)]
    if headers in ([None], [""], list(range(len(headers)))):
        return None
    names = tuple(map(str, headers))
    if duplicates := [each for each, count in Counter(names).items() if count > 1]:
        raise InputError(f"{name} has duplicate column names: more than one column is named {duplicates[0]!r}")
    return names


def _get_columns(X: Any, name: str) -> Any:
    """Return a sequence of columns, each in its own dtype. Arrays and data frames are not copied."""
    if hasattr(X, "toarray"):
        raise InputError(f"{name} is sparse; pass {name}.toarray()")
    if isinstance(X, str | PathLike):
        raise InputError(f"{name} must be the data, not a path; use dpmm.read_table for files")
    if (frame_columns := get_frame_columns(X, name)) is not None:
        return frame_columns
    if levels := getattr(X, "levels", None):  # a Dataset with text columns
        pairs = zip(X.columns, X.X.T, strict=True)
        return [decode_text(cells, levels[column]) if column in levels else cells for column, cells in pairs]
    if isinstance(X, Sequence) and not isinstance(X, bytes | memoryview):
        check_shape(name, [len(X)])
        cells = _convert_sequence(X, name)
    else:
        cells = X if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
    if cells.dtype.names and cells.ndim == 1 and all(cells[field].ndim == 1 for field in cells.dtype.names):
        return [cells[field] for field in cells.dtype.names]
    if cells.ndim not in (1, 2) or cells.dtype.names:
        found = f"has shape {cells.shape} and dtype {cells.dtype}" if cells.ndim else f"is a {type(X).__name__}"
        raise InputError(f"{name} must be a table of rows by columns, or one column, but it {found}")
    return cells[None] if cells.ndim == 1 else cells.T


def _convert_sequence(rows: Sequence[Any], name: str) -> NDArray[Any]:
    """Convert nested lists. NumPy's own inference would pad every cell to the length of the longest string."""
    has_array_rows = len(rows) > 0 and isinstance(rows[0], np.ndarray | np.void)
    try:
        cells = np.array(rows, None if has_array_rows else object)
    except ValueError:
        cells = None
    if cells is None or (cells.ndim == 1 and any(isinstance(row, list | tuple | np.ndarray) for row in cells)):
        raise InputError(f"{name} has rows of different lengths")
    return cells


def convert_column(column: Any, name: str, label: str) -> Floats:
    if not isinstance(column, np.ndarray):
        if column.dtype.is_temporal() or column.dtype.is_nested():
            raise InputError(
                f"{name} must hold real numbers, but column {label} has dtype {column.dtype}; leave that column out"
            )
        column = column.to_numpy()
    if column.dtype.kind in NUMERIC_KINDS:
        return np.ma.filled(column.astype(np.float64, copy=False), np.nan)
    if column.dtype == object and not np.ma.is_masked(column) and set(map(type, column)) <= {float}:
        return column.astype(np.float64)
    values = np.empty(len(column))
    for row, cell in enumerate(column):
        if (value := convert_cell(cell)) is None:
            raise InputError(
                f"{name} must hold real numbers, but row {row}, column {label} is {str(cell)[:40]!r}; "
                "leave that column out"
            )
        values[row] = value
    return values


def convert_cell(cell: Any) -> float | None:
    """Return the cell's value, NaN if it is missing, or None if it is not a real number."""
    if cell is None or cell is np.ma.masked or type(cell).__name__ == "NAType":  # pandas.NA, without importing pandas
        return np.nan
    if isinstance(cell, str | bytes | complex | np.complexfloating | np.datetime64 | np.timedelta64):
        return None
    try:
        return float(cell)
    except TypeError, ValueError, OverflowError:
        return None

"""Reading a file into a `Dataset`: argument validation, format dispatch and column selection."""

import os.path
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._errors import InputError
from ..._validation import check_choice
from ...datasets import Dataset
from ..column_types import TYPE_NAMES
from ._binary import read_npy, read_parquet
from ._delimited import read_delimited
from ._layout import find_table
from ._measurements import read_measurements
from ._numbers import MISSING_TOKENS
from ._roles import find_column, find_index_columns, read_labels
from ._sources import open_source
from ._summary_rows import check_summary_rows
from ._table import TEXT_DTYPE, UNCALCULATED, Column, Table
from ._workbooks import read_workbook

Key = str | int

# Hydra's command line needs quotes around punctuation, so each separator also has a name.
_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
_DECIMAL_SEPARATORS = {"point": ".", "comma": ","}
_TABLE_READERS = {".npy": read_npy, ".parquet": read_parquet, ".pq": read_parquet}
_WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
_UNSUPPORTED_ARCHIVES = {".tar", ".tgz", ".tbz2", ".txz", ".7z", ".rar"}


def read_table(
    path: str | PathLike[str],
    *,
    columns: Key | Iterable[Key] | None = None,
    exclude: Key | Iterable[Key] | None = None,
    column_types: str | Mapping[Key, str] | None = None,
    label: Key | None = None,
    id: Key | None = None,
    header: int | bool | None = None,
    skip: int | Iterable[int] | None = None,
    footer: int | None = None,
    missing: str | float | Iterable[str | float] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    sheet: Key | None = None,
) -> Dataset:
    """Read a delimited text, .npy, Parquet or workbook file.

    Columns are given by name or by position, and rows by the number that an editor displays. Both count from 1.

    Parameters
    ----------
    path : str or path-like
        The file. Its extension selects the format, and an unknown extension means delimited text. It may be compressed
        as .gz, .bz2, .xz or .zst, or be the only file in a .zip archive.
    columns : str, int or iterable of these, optional
        The columns to cluster, in this order. By default, every measurement column or, if there is none, every text
        column.
    exclude : str, int or iterable of these, optional
        Columns to exclude.
    column_types : str or mapping of str or int to str, optional
        "continuous", "categorical", "ordinal" or "count", for all the columns or for some. A column that has a type is
        read even if it holds text.
    label : str or int, optional
        The column of known class labels.
    id : str or int, optional
        The column of row identifiers. By default, a saved R or pandas index, if there is one.
    header : int or bool, optional
        The number of the header row, True if there is one, or False if there is none. By default, it is detected.
    skip : int or iterable of int, optional
        The numbers of the rows to ignore.
    footer : int, optional
        The number of non-blank rows to ignore at the end. By default, trailing summary rows raise an error; 0
        declares that the last row is data.
    missing : str, float or iterable of these, optional
        Additional tokens or numbers that denote a missing value.
    delimiter : {"comma", "semicolon", "tab", "pipe", "space"}, optional
        The field delimiter of a text file, or the corresponding character. By default, it is detected.
    decimal : {"point", "comma"}, optional
        The decimal separator, or the corresponding character. By default, it is detected.
    encoding : str, default "utf-8"
        The encoding of a text file. With the default, a byte-order mark selects UTF-16.
    sheet : str or int, optional
        The name of a workbook's sheet. By default, the only visible sheet that contains numbers.

    Returns
    -------
    Dataset
        `X` has shape (n, d), with NaN for missing cells. `notes` lists each excluded row and column, with the reason.
        A text column's cells index its `levels`.

    Raises
    ------
    OSError
        If the file cannot be opened.
    InputError
        If the content or an argument is invalid or ambiguous, or the format needs an extra that is not installed.
        The one-line message names the remedy.

    Examples
    --------
    >>> from importlib.resources import files
    >>> import dpmm
    >>> data = dpmm.read_table(files("dpmm.datasets") / "penguins.csv", label="Species")
    >>> data.X.shape, data.labels[0]
    ((342, 4), 'Adelie')
    """
    if not isinstance(path, str | PathLike) or not str(path):
        raise InputError(f"dataset.path must be the path of a file, not {path!r}")
    file, skipped_rows = Path(os.path.expanduser(path)), _convert_to_list(skip)  # noqa: PTH111 (pathlib's raises for `~name.csv`)
    delimiter, decimal = (
        _resolve_separator("delimiter", delimiter, _DELIMITERS),
        _resolve_separator("decimal", decimal, _DECIMAL_SEPARATORS),
    )
    _check_row_settings(header, skipped_rows, footer)
    declared_missing = frozenset(map(str, _convert_to_list(missing)))
    try:
        with open_source(file) as (source, content_path):
            suffix = content_path.suffix.lower()
            if reader := _TABLE_READERS.get(suffix):
                if header is not None or skipped_rows:
                    raise InputError("dataset.header and dataset.skip apply only to text and workbooks")
                table = reader(source)
                table.drop_last_rows(footer or 0)
            else:
                if suffix in _WORKBOOK_SUFFIXES:
                    decimal = decimal or "."
                    grid = read_workbook(source, sheet, decimal)
                elif suffix in _UNSUPPORTED_ARCHIVES:
                    raise InputError(f"{suffix} is not a supported format; extract the table from the archive")
                else:
                    grid = read_delimited(source, str(encoding), delimiter, decimal)
                table = find_table(grid, header, skipped_rows, footer or 0, MISSING_TOKENS | declared_missing)
        dataset = _build_dataset(
            content_path.stem,
            table,
            _convert_to_list(columns),
            _convert_to_list(exclude),
            column_types,
            label,
            id,
            decimal,
            declared_missing,
        )
        if footer is None:
            check_summary_rows(table, dataset)
    except OSError as error:
        raise type(error)(f"dataset.path: cannot read {file.absolute()}: {error.strerror}") from None
    except InputError as error:
        raise InputError(" ".join(f"{file.name}: {error}".splitlines())) from None
    return dataset


def _build_dataset(
    name: str,
    table: Table,
    columns: list[Key],
    exclude: list[Key],
    column_types: object,
    label: Key | None,
    id: Key | None,
    decimal: str | None,
    missing: frozenset[str],
) -> Dataset:
    if not len(table.row_numbers):
        raise InputError("there are no data rows")
    selected = [find_column(table, key, "columns") for key in columns]
    excluded = [find_column(table, key, "exclude") for key in exclude]
    labels = None if label is None else find_column(table, label, "label")
    ids = None if id is None else find_column(table, id, "id")
    for column in selected:
        if column in (labels, ids) or selected.count(column) > 1:
            raise InputError(f"{column.name!r} is named twice among dataset.columns, dataset.label and dataset.id")

    reasons = {
        column: "it is not in dataset.columns" for column in table.columns if selected and column not in selected
    }
    reasons |= {column: "it holds dates" for column in table.columns if column.is_temporal and not selected}
    index_columns = [column for column in find_index_columns(table) if column not in (*selected, labels)]
    reasons |= dict.fromkeys(index_columns, "it names or numbers the rows")
    reasons |= dict.fromkeys(excluded, "it is in dataset.exclude")
    table.notes += [
        f"Left out {each.name!r}: {reason}." for each, reason in reasons.items() if each not in (labels, ids)
    ]
    id_columns = [ids] if ids else index_columns

    candidates = [each for each in selected or table.columns if each not in reasons and each not in (labels, ids)]
    _check_formulas(table, [*candidates, *filter(None, (labels, ids))])
    types = _find_types(table, column_types, candidates)
    measurements = read_measurements(table, candidates, bool(selected), types, decimal, missing)
    if not measurements:
        raise InputError(
            " ".join(["no column is left to cluster on; check dataset.delimiter and dataset.header.", *table.notes[:5]])
        )
    return Dataset(
        name,
        np.column_stack([values.cells for values in measurements.values()]),
        tuple(column.name for column in measurements),
        labels=None if labels is None else read_labels(table, labels),
        ids=_join_ids(id_columns) if id_columns else None,
        notes=tuple(table.notes),
        levels={column.name: values.labels for column, values in measurements.items() if values.labels},
        column_types={column.name: types[column] for column in measurements if column in types},
    )


def _find_types(table: Table, column_types: object, candidates: list[Column]) -> dict[Column, str]:
    if isinstance(column_types, str):
        return dict.fromkeys(candidates, check_choice("dataset.column_types", column_types, TYPE_NAMES))
    if not isinstance(column_types, Mapping | None):
        raise InputError(f"dataset.column_types must be a type, or a mapping from column to type, not {column_types!r}")
    types = {}
    for key, value in (column_types or {}).items():
        if (column := find_column(table, key, "column_types")) not in candidates:
            raise InputError(f"dataset.column_types names {column.name!r}, which another setting leaves out")
        types[column] = check_choice(f"dataset.column_types.{key}", value, TYPE_NAMES)
    return types


def _join_ids(columns: list[Column]) -> NDArray[np.object_]:
    """Return one string per row. The levels of a MultiIndex are joined with commas."""
    return np.array(
        [", ".join(levels) for levels in zip(*(column.to_strings() for column in columns), strict=True)], object
    )


def _check_formulas(table: Table, columns: list[Column]) -> None:
    for column in columns:
        if column.cells.dtype == TEXT_DTYPE and (is_uncalculated := column.cells == UNCALCULATED).any():
            raise InputError(
                f"row {table.row_numbers[is_uncalculated.argmax()]}, column {column.name!r} is a formula with no "
                "cached value; recalculate and save the workbook in a spreadsheet program, or list the column in "
                "dataset.exclude or the row in dataset.skip"
            )


def _convert_to_list(setting: Any) -> list[Any]:
    if setting is None:
        return []
    return list(setting) if isinstance(setting, Iterable) and not isinstance(setting, str) else [setting]


def _resolve_separator(setting: str, value: str | None, names: dict[str, str]) -> str | None:
    if value is None or value in names.values():
        return value
    if str(value) not in names:
        raise InputError(f"dataset.{setting} must be one of {', '.join(names)}, not {value!r}")
    return names[value]


def _check_row_settings(header: object, skip: list[object], footer: object) -> None:
    if not (isinstance(header, bool | None) or (isinstance(header, int) and header > 0)):
        raise InputError(f"dataset.header must be a row number from 1, true or false, not {header!r}")
    if not all(type(row) is int and row > 0 for row in skip):
        raise InputError(f"dataset.skip must list row numbers from 1, not {skip!r}")
    if not (footer is None or (type(footer) is int and footer >= 0)):
        raise InputError(f"dataset.footer must be a number of rows, 0 or more, not {footer!r}")

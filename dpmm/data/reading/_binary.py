"""Formats that store typed columns: NumPy arrays and Parquet."""

from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ..._errors import InputError, convert_parser_errors
from ..frames import get_frame_columns
from ..limits import check_shape
from ._sources import import_extra
from ._table import TEXT_DTYPE, Table, create_columns


def read_npy(file: IO[bytes]) -> Table:
    message = "not a .npy array of plain values ({}); save a float array instead"
    with convert_parser_errors(message):
        is_version_1 = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_version_1 else np.lib.format.read_array_header_2_0
        shape = read_header(file)[0]
    check_shape("the array", shape)
    file.seek(0)
    with convert_parser_errors(message):
        array = np.lib.format.read_array(file, allow_pickle=False)
    if array.ndim == 1 and (names := array.dtype.names) and all(array[name].ndim == 1 for name in names):
        return _build_table(list(names), [array[name] for name in names])
    if array.ndim not in (1, 2) or array.dtype.names:
        raise InputError(f"the array has shape {array.shape} and type {array.dtype}, but a table is rows of scalars")
    columns = [array] if array.ndim == 1 else list(array.T)
    return _build_table([""] * len(columns), columns)


def read_parquet(file: IO[bytes]) -> Table:
    import_extra("pyarrow", "parquet")
    parquet, message = import_extra("pyarrow.parquet", "parquet"), "not a readable Parquet file ({})"
    with convert_parser_errors(message):
        reader = parquet.ParquetFile(file)
    check_shape("the file", (reader.metadata.num_rows, reader.metadata.num_columns))
    with convert_parser_errors(message):
        stored = reader.read()
        names: list[str] = stored.column_names
        # Narwhals requires unique names, and Parquet does not.
        frame_columns = get_frame_columns(stored.rename_columns(list(map(str, range(len(names)))))) or []
        columns = list(map(_convert_series, frame_columns))
        # pandas lists each level of its index as a column name, or as the parameters of a range.
        levels = (stored.schema.pandas_metadata or {}).get("index_columns", [])
        # pandas stores a Period as its integer ordinal.
        pandas_columns = (stored.schema.pandas_metadata or {}).get("columns", [])
        period_names = {each["field_name"] for each in pandas_columns if str(each["numpy_type"]).startswith("period[")}
        for level in levels:
            if isinstance(level, dict) and level["name"] is not None:
                values = range(level["start"], level["stop"], level["step"])
                if len(values) == stored.num_rows and level["name"] not in names:
                    names, columns = [*names, str(level["name"])], [*columns, np.array(values)]
        is_index = [name in levels or index >= stored.num_columns for index, name in enumerate(names)]

    # An unnamed level is stored last, under a placeholder. It goes first, as in a CSV file.
    names = ["" if name.startswith("__index_level_") else name for name in names]
    order = sorted(range(len(names)), key=lambda index: bool(names[index]))
    table = _build_table([names[index] for index in order], [columns[index] for index in order])
    table.index_columns = [column for column, index in zip(table.columns, order, strict=True) if is_index[index]]
    for column, index in zip(table.columns, order, strict=True):
        column.is_temporal = names[index] in period_names
    return table


def _convert_series(series: Any) -> NDArray[Any]:
    """Return numbers as an array, and anything else as text. Integers with nulls become text to keep every digit."""
    if series.dtype.is_float() or (series.dtype.is_integer() and not series.null_count()):
        return series.to_numpy()
    return np.array(["" if value is None else str(value) for value in series.to_list()], TEXT_DTYPE)


def _build_table(names: list[str], columns: list[NDArray[Any]]) -> Table:
    with convert_parser_errors("a column of bytes is not UTF-8 text ({}); save it as strings"):
        cells = [
            values if values.dtype.kind in "iuf" else np.strings.strip(values.astype(TEXT_DTYPE)) for values in columns
        ]
    table = Table(create_columns(names, cells), np.arange(len(cells[0]) if cells else 0) + 1)
    for column, values in zip(table.columns, columns, strict=True):
        column.is_temporal = values.dtype.kind in "mM"
    return table

"""Reading one sheet of a workbook as a grid of text."""

import re
import warnings
from collections import defaultdict
from contextlib import closing
from typing import IO, Any
from zipfile import ZipFile, is_zipfile

import numpy as np

from ..._errors import InputError, convert_parser_errors
from ._sources import import_extra
from ._table import TEXT_DTYPE, UNCALCULATED, Grid

ERROR_TEMPLATE = "not a readable workbook ({})"
FORMULA_TAG = re.compile(rb"<(\w+:)?f[ />]")
RECALCULATION_FLAG = re.compile(rb'fullCalcOnLoad="(1|true)"')


def read_workbook(file: IO[bytes], sheet: str | int | None, decimal: str) -> Grid:
    calamine = import_extra("python_calamine", "excel")
    with convert_parser_errors(ERROR_TEMPLATE):
        workbook = calamine.CalamineWorkbook.from_filelike(file)
        sheets = {
            each.name: workbook.get_sheet_by_name(each.name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True, empty_as_none=True
            )
            for each in workbook.sheets_metadata
            if each.name == str(sheet) or (sheet is None and each.visible == calamine.SheetVisibleEnum.Visible)
        }
    if len(sheets) > 1:
        sheets = {
            name: rows
            for name, rows in sheets.items()
            if any(type(value) in (int, float) for row in rows for value in row)
        }
    if len(sheets) != 1:
        cause = "the data could be on any of several sheets" if sheet is None else f"there is no sheet {sheet!r}"
        raise InputError(f"{cause}; set dataset.sheet to one of {workbook.sheet_names}")
    ((name, rows),) = sheets.items()

    def format_cell(value: Any) -> str:
        if isinstance(value, float):
            return repr(value).removesuffix(".0").replace(".", decimal)
        return "" if value is None else str(value.value if isinstance(value, calamine.CellError) else value).strip()

    cells = np.array([[format_cell(value) for value in row] for row in rows], TEXT_DTYPE, ndmin=2)
    if indices := _find_uncalculated_formulas(file, name, rows):
        # calamine omits trailing rows and columns that have no values.
        padded = np.zeros(np.maximum(cells.shape, np.max(indices, axis=0) + 1), TEXT_DTYPE)
        padded[: cells.shape[0], : cells.shape[1]] = cells
        padded[*np.transpose(indices)] = UNCALCULATED
        cells = padded
    notes = [f"Read sheet {name!r}."] if len(workbook.sheet_names) > 1 else []
    return Grid(cells, np.arange(len(cells)) + 1, np.full(len(cells), cells.shape[1]), notes=notes)


def _find_uncalculated_formulas(file: IO[bytes], sheet: str, rows: list[list[Any]]) -> list[tuple[int, int]]:
    """Return the (row, column) indices of the formulas in an .xlsx sheet that have no cached value.

    Libraries that write formulas do not evaluate them. openpyxl caches no value. XlsxWriter caches 0, and flags the
    workbook for recalculation. calamine reports only cached values, so the formulas are found with openpyxl.
    """
    if not is_zipfile(file):
        return []
    with convert_parser_errors(ERROR_TEMPLATE), ZipFile(file) as archive:
        worksheet_names = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
        if not any(FORMULA_TAG.search(archive.read(name)) for name in worksheet_names):
            return []
        needs_recalculation = RECALCULATION_FLAG.search(archive.read("xl/workbook.xml"))
    if not needs_recalculation and not any(None in row for row in rows):
        return []

    openpyxl = import_extra("openpyxl", "excel")
    cached_values = defaultdict[int, dict[int, Any]](dict)  # of formula cells, by column and then by row
    with (
        convert_parser_errors(ERROR_TEMPLATE),
        warnings.catch_warnings(action="ignore"),  # about styles and extensions, which are not used
        closing(openpyxl.load_workbook(file, read_only=True)) as workbook,
    ):
        workbook[sheet].reset_dimensions()  # some writers store a wrong range
        for cell in (cell for row in workbook[sheet].iter_rows() for cell in row if cell.data_type == "f"):
            row, column = cell.row - 1, cell.column - 1
            cached_values[column][row] = rows[row][column] if row < len(rows) and column < len(rows[row]) else None
    indices = []
    for column, values in cached_values.items():
        has_placeholders = needs_recalculation and set(values.values()) <= {0, None}
        indices += [(row, column) for row, value in values.items() if value is None or has_placeholders]
    return indices

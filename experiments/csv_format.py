"""Formatting a table as CSV, with text escaped so that a spreadsheet does not evaluate it."""

import csv
import io
from collections.abc import Iterable
from typing import Any

import numpy as np

from .estimates import NUMBER_PATTERN


def format_csv(columns: dict[str, Iterable[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_escape_formula, columns))
    numeric_names = {
        name for name, cells in columns.items() if isinstance(cells, np.ndarray) and cells.dtype.kind in "iuf"
    }
    cells = [
        np.asarray(each).tolist() if name in numeric_names else map(_escape_formula, each)
        for name, each in columns.items()
    ]
    writer.writerows(zip(*cells, strict=True))
    return text.getvalue()


def _escape_formula(cell: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula, and map NaN to None."""
    if isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r")) and not NUMBER_PATTERN.fullmatch(cell):
        return "'" + cell
    return None if cell != cell else cell

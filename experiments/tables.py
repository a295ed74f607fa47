"""Writing the result table of a study or benchmark to its output directory and to standard output."""

from collections.abc import Iterable, Sequence
from typing import Any

from .csv_format import format_csv
from .estimates import Estimate, format_cell
from .latex_format import format_latex
from .output_directory import OutputDirectory

TABLE_FILES = CSV_FILE, LATEX_FILE = ("summary.csv", "summary.tex")


def write_table(directory: OutputDirectory, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Write summary.csv and summary.tex, and print the table."""
    columns: dict[str, Iterable[Any]] = {}
    for name, cells in zip(header, zip(*rows, strict=True), strict=True):
        columns[name] = [cell.mean if isinstance(cell, Estimate) else cell for cell in cells]
        if any(isinstance(cell, Estimate) for cell in cells):
            columns[f"{name} (standard error)"] = [getattr(cell, "error", None) for cell in cells]
    directory.write_text(CSV_FILE, format_csv(columns))
    directory.write_text(LATEX_FILE, format_latex(header, rows))
    formatted_rows = [[format_cell(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*formatted_rows, strict=True)]
    print("\n".join("  ".join(map(str.rjust, row, widths, strict=True)) for row in formatted_rows))

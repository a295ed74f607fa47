"""The reader's intermediate representations: a `Grid` of cells, and then a `Table` of named columns."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

# A million rows of Python strings would take several times the memory.
TEXT_DTYPE: np.dtype[Any] = np.dtypes.StringDType()
BATCH_CELLS = 2048  # the number of cells held as Python strings at a time, which fit in the CPU cache
UNCALCULATED = "#UNCALCULATED!"  # placeholder for a workbook formula that has no cached value


@dataclass
class Grid:
    """A file's cells as stripped text, before title and header detection."""

    cells: NDArray[Any]  # short rows are padded with ""
    row_numbers: NDArray[np.intp]  # each row's number, as an editor or spreadsheet shows it
    field_counts: NDArray[np.intp]  # each row's number of fields before padding
    delimiter: str = ""
    comment_line_count: int = 0  # the number of leading lines that start with "#"
    notes: list[str] = field(default_factory=list)

    def select_rows(self, selection: slice | NDArray[np.bool]) -> Self:
        return replace(
            self,
            cells=self.cells[selection],
            row_numbers=self.row_numbers[selection],
            field_counts=self.field_counts[selection],
        )


@dataclass(eq=False)
class Column:
    name: str
    cells: NDArray[Any]  # text, or numbers if the file stores them as such
    has_header: bool = True
    is_temporal: bool = False  # by its stored type, even if its cells parse as numbers

    def to_strings(self, rows: slice = slice(None)) -> list[str]:
        return self.cells[rows].astype(TEXT_DTYPE, copy=False).tolist()

    def iterate_batches(self) -> Iterator[list[str]]:
        for start in range(0, len(self.cells), BATCH_CELLS):
            yield self.to_strings(slice(start, start + BATCH_CELLS))

    def iterate_strings(self) -> Iterator[str]:
        return chain.from_iterable(self.iterate_batches())


@dataclass
class Table:
    columns: list[Column]
    row_numbers: NDArray[np.intp]
    delimiter: str = ""
    notes: list[str] = field(default_factory=list)
    index_columns: list[Column] = field(default_factory=list)  # those that the file declares to be its row index

    def drop_last_rows(self, count: int) -> None:
        if count:
            self.notes.append(f"Skipped {format_row_numbers(self.row_numbers[-count:])}, as asked.")
            self.row_numbers = self.row_numbers[:-count]
            for column in self.columns:
                column.cells = column.cells[:-count]

    def format_location(self, column: Column, index: int | np.integer) -> str:
        """Format a cell's row number, column name and value for a message."""
        return f"row {self.row_numbers[index]}, column {column.name!r}: {quote_cell(column.cells[index])}"


def create_columns(headers: Sequence[str], cells: Sequence[NDArray[Any]]) -> list[Column]:
    """Create columns with unique names, using the 1-based position for a header that is empty or duplicated."""
    names = [normalize_text(header) for header in headers]
    name_counts = Counter(names)
    columns = []
    for position, (name, values) in enumerate(zip(names, cells, strict=True), 1):
        unique_name = name if name_counts[name] == 1 else f"{name} (column {position})"
        columns.append(Column(unique_name if name else f"Column {position}", values, has_header=bool(name)))
    return columns


def normalize_text(text: str) -> str:
    """Apply Unicode NFC normalization, and collapse each run of whitespace to one space."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def quote_cell(cell: object) -> str:
    text = str(cell)
    return repr(text if len(text) <= 40 else text[:40] + "…")


def format_row_numbers(row_numbers: NDArray[np.intp]) -> str:
    suffix = f" and {len(row_numbers) - 5} more" if len(row_numbers) > 5 else ""
    return f"row{'s' * (len(row_numbers) > 1)} {', '.join(map(str, row_numbers[:5]))}{suffix}"

"""Locating the table within a grid of cells: its title rows, header row and column count."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._errors import InputError
from ._numbers import is_number, parse_column, resembles_number
from ._table import Grid, Table, create_columns, format_row_numbers, quote_cell

_SAMPLE_ROWS = 500


def find_table(grid: Grid, header: int | bool | None, skip: list[int], footer: int, missing: frozenset[str]) -> Table:
    has_content = (grid.cells != "").any(axis=1)
    is_skipped = np.isin(grid.row_numbers, skip)
    is_skipped[np.flatnonzero(has_content)[::-1][:footer]] = True
    notes = [*grid.notes]
    if is_skipped.any():
        notes.append(f"Skipped {format_row_numbers(grid.row_numbers[is_skipped])}, as asked.")
    blank_rows = grid.row_numbers[~has_content]
    if (is_kept := has_content & ~is_skipped).any():
        grid = grid if is_kept.all() else grid.select_rows(is_kept)
    else:
        raise InputError("there are no data rows")

    start, has_header = _find_first_row(grid.select_rows(slice(_SAMPLE_ROWS)), header, missing)
    body = grid.select_rows(slice(start + has_header, None))
    if not len(body.row_numbers):
        raise InputError(f"there are no data rows below the header in row {grid.row_numbers[start]}")
    if start:
        notes.append(f"Skipped {format_row_numbers(grid.row_numbers[:start])}, above the table.")
    if not has_header:
        notes.append(f"There is no header: the data start in row {body.row_numbers[0]}.")
    if len(interior_blank_rows := blank_rows[(body.row_numbers[0] < blank_rows) & (blank_rows < body.row_numbers[-1])]):
        notes.append(f"Skipped blank {format_row_numbers(interior_blank_rows)}.")

    headers = (
        grid.cells[start, : grid.field_counts[start]].tolist()
        if has_header
        else [""] * _compute_mode(body.field_counts)
    )
    if has_header and _has_row_names(len(headers), body):
        headers.insert(0, "")
    while not headers[-1] and (body.cells[:, len(headers) - 1] == "").all() and len(headers) > 1:
        headers.pop()  # a trailing delimiter
    _check_field_counts(body, len(headers))
    return Table(create_columns(headers, list(body.cells.T[: len(headers)])), body.row_numbers, grid.delimiter, notes)


def _find_first_row(head: Grid, header: int | bool | None, missing: frozenset[str]) -> tuple[int, bool]:
    """Return the index of the table's first row, and whether that row is a header."""
    if not isinstance(header, bool | None):
        if header not in head.row_numbers:
            raise InputError(f"dataset.header={header}, but that row is blank, skipped or not near the top")
        return int(np.searchsorted(head.row_numbers, header)), True

    is_comment = head.row_numbers <= head.comment_line_count
    is_numeric = (
        np.array([[resembles_number(cell) for cell in row] for row in head.cells.tolist()]) & ~is_comment[:, None]
    )
    if header is False or not is_numeric.any():
        start = int(is_comment.argmin())
        is_repeated = (head.cells[start + 1 :] == head.cells[start]).any(axis=0) | (head.cells[start] == "")
        return start, bool(not is_repeated.all() if header is None else header)  # a level recurs, unlike a name

    # A header row has text in the columns that are numeric in later rows.
    is_text = ~is_numeric & ~np.isin(head.cells, list(missing))
    has_numbers = is_numeric.any(axis=1)
    is_numeric_column = is_numeric[has_numbers].sum(axis=0) >= np.maximum(is_text[has_numbers].sum(axis=0), 1)
    text_counts, number_counts = is_text[:, is_numeric_column].sum(axis=1), is_numeric[:, is_numeric_column].sum(axis=1)
    nonempty_counts = (head.cells != "").sum(axis=1)
    width = _compute_mode(head.field_counts[has_numbers])
    modal_nonempty_count = _compute_mode(nonempty_counts[has_numbers])
    first_data_index = int(np.argmax(has_numbers & (nonempty_counts >= modal_nonempty_count) & (text_counts == 0)))
    rows_before_blanks = head.row_numbers[:first_data_index][np.diff(head.row_numbers[: first_data_index + 1]) > 1]
    is_detached = is_comment | (head.row_numbers <= rows_before_blanks.max(initial=0))

    is_header_candidate = (
        (text_counts > 0)
        & (2 * nonempty_counts >= modal_nonempty_count)
        & (nonempty_counts <= width)
        & (head.field_counts >= width - 1)
    )
    if modal_nonempty_count > 1:
        # A single first field is a title, unless it is the header of the only column after R's row names.
        body = head.select_rows(slice(first_data_index, None))
        is_row_names_header = (head.field_counts == 1) & _has_row_names(1, body)
        is_header_candidate &= (nonempty_counts > 1) | (head.cells[:, 0] == "") | is_row_names_header
    if candidates := np.flatnonzero(is_header_candidate[: max(first_data_index, 1)]).tolist():
        # Break ties toward the first row, so that later ones are validated as data. Among detached rows, take the last.
        start = max(
            candidates,
            key=lambda i: (text_counts[i], nonempty_counts[i], not is_detached[i], i if is_detached[i] else -i),
        )
        if header or text_counts[start] > number_counts[start]:
            return start, True
        raise _create_header_error(head, start)

    is_data = (
        ~is_comment
        & ((number_counts > 0) | (text_counts == 0))
        & (head.field_counts >= width)
        & (has_numbers | (nonempty_counts != 1))
    )
    start = int(np.argmax(is_data | ~(is_text.any(axis=1) | is_comment)))
    if start and nonempty_counts[start - 1] > 1 and not is_detached[start - 1]:
        row = head.row_numbers[start - 1]
        raise InputError(
            f"row {row} has {nonempty_counts[start - 1]} headings for {width} columns; "
            f"correct it, or set dataset.delimiter, or dataset.skip=[{row}] if it is a title"
        )
    if header or head.cells[start, :width].tolist() == ["", *map(str, range(max(width - 1, 1)))]:  # pandas' defaults
        return start, True
    if _may_be_numeric_header(head.cells[start:, is_numeric_column], missing):
        raise _create_header_error(head, start)
    return start, False


def _may_be_numeric_header(cells: NDArray[Any], missing: frozenset[str]) -> bool:
    """Return whether the first row resembles years, wavelengths or 0, 1, 2, and differs from the other rows."""
    values = np.array(
        [parse_column([cell.replace(",", ".") for cell in row], ".", missing).values for row in cells.tolist()]
    )
    if len(values) < 2 or not values.size or not np.isfinite(values[0]).all():
        return False
    first_row, other_rows = values[0], np.ma.masked_invalid(values[1:])
    is_integer = all(cell.isdigit() for cell in cells[0])
    differences = np.diff(first_row)
    if is_integer and (differences > 0).all():
        noninteger_fraction = np.mean(other_rows.compressed() % 1 != 0) if other_rows.count() else 0
        is_default_range = (first_row == np.arange(len(first_row))).all()
        if (len(first_row) > 2 and noninteger_fraction > 0.9) or (noninteger_fraction and is_default_range):
            return True
        is_year_range = len(first_row) > 1 and first_row[0] > 1800 and first_row[-1] < 2100
        if is_year_range or (len(first_row) > 2 and np.ptp(differences) == 0):
            return bool((np.diff(values[1]) != differences).any())
    ranges = np.ma.ptp(other_rows, axis=0)
    is_outlier = (np.abs(first_row - other_rows.mean(axis=0)) > 4 * ranges).filled(False)
    return bool(
        len(other_rows) > 2 and is_outlier.all() and (is_integer or (len(first_row) > 2 and (differences != 0).all()))
    )


def _create_header_error(head: Grid, index: int) -> InputError:
    row, text = head.row_numbers[index], quote_cell(", ".join(head.cells[index, : head.field_counts[index]]))
    return InputError(f"row {row} ({text}) may be names or data; set dataset.header={row} or dataset.header=false")


def _has_row_names(header_count: int, body: Grid) -> bool:
    """Return whether each row starts with a unique name that has no header field, as R's write.table writes it."""
    if _compute_mode(body.field_counts) != header_count + 1 or (body.cells[:, header_count] == "").all():
        return False
    names = body.cells[:, 0].tolist()
    return len(set(names)) == len(names) and all(name.isdigit() or not is_number(name) for name in names)


def _check_field_counts(body: Grid, width: int) -> None:
    # A short row is not padded, because the index of its missing cell is unknown.
    is_ragged = (body.field_counts < width) | (body.cells[:, width:] != "").any(axis=1)
    if is_ragged.any():
        index = is_ragged.argmax()
        row = body.row_numbers[index]
        text = quote_cell(body.delimiter.join(body.cells[index, : body.field_counts[index]]))
        raise InputError(
            f"row {row} ({text}) has {body.field_counts[index]} field(s), but the table has {width}; "
            f"correct it, or set dataset.skip=[{row}], dataset.header or dataset.delimiter"
        )


def _compute_mode(counts: NDArray[np.intp]) -> int:
    """Return the most frequent value, breaking ties toward the largest."""
    frequencies = np.bincount(counts)
    return int(np.flatnonzero(frequencies == frequencies.max())[-1])

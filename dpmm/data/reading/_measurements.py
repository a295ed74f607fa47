"""Converting a table's columns to numbers, and excluding or rejecting those that are not numeric."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._errors import InputError
from ..column_types import LEVELED_TYPES
from ._categories import read_categories
from ._numbers import (
    MISSING_TOKENS,
    ParsedColumn,
    detect_decimal_separators,
    parse_batches,
    parse_number,
    resembles_number,
)
from ._roles import get_column_warning, infer_code_type
from ._table import TEXT_DTYPE, Column, Table, format_row_numbers, quote_cell

_NUMBER_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?([^\W\d_]\S{0,7}|°[CF])")


class Values(NamedTuple):
    cells: NDArray[np.float64]
    labels: tuple[str, ...] = ()  # of a text column, whose cells index them


def read_measurements(
    table: Table,
    columns: list[Column],
    is_selected: bool,
    types: dict[Column, str],
    decimal: str | None,
    declared_missing: frozenset[str],
) -> dict[Column, Values]:
    """Return the values of the columns to cluster.

    Unless `is_selected` or its type is declared, a column is excluded if it is no measurement. But text columns are
    kept if there is no measurement.
    """
    missing = MISSING_TOKENS | declared_missing
    separators = {
        column: decimal or detect_decimal_separators(column.iterate_strings())
        for column in columns
        if column.cells.dtype == TEXT_DTYPE
    }
    missing_values = [value for cell in missing if (value := parse_number(cell, ".")) is not None]
    measurements, text_columns, unselected_notes = {}, [], dict[Column, str]()
    for column in columns:
        if column in separators:
            separator = _resolve_decimal_separator(table, column, separators)
            parsed = parse_batches(column.iterate_batches(), separator, missing)
        else:
            parsed = ParsedColumn(column.cells.astype(np.float64), np.empty(0, np.intp))
        parsed.values[np.isin(parsed.values, missing_values)] = np.nan  # -999 also matches -999.0
        is_requested, example = is_selected or column in types, _find_text(column, parsed)
        has_levels = types.get(column) in LEVELED_TYPES
        if (has_levels and len(parsed.invalid_indices)) or (
            is_selected and column not in types and example is not None
        ):
            text_columns.append(column)
        elif not is_requested and (reason := _get_exclusion_reason(column, parsed, example)):
            if column.has_header or reason != "it is empty":
                table.notes.append(note := f"Left out {column.name!r}: {reason}.")
                unselected_notes |= {column: note} if example and not infer_code_type(column, parsed.values) else {}
        else:
            _check_values(table, column, parsed)
            measurements[column] = Values(parsed.values)
    if not (measurements or text_columns):
        text_columns = [*unselected_notes]
        table.notes = [each for each in table.notes if each not in unselected_notes.values()]
    elif unselected_notes:
        table.notes.append("To cluster on a text column too, list it in dataset.columns or dataset.column_types.")
    for column, values in measurements.items():
        if not (is_selected or column in types) and (warning := get_column_warning(values.cells)):
            table.notes.append(f"Kept {column.name!r}, though {warning}.")
    text_missing = MISSING_TOKENS - {"None"} | declared_missing  # which is a common answer
    measurements |= {column: Values(*read_categories(table, column, text_missing)) for column in text_columns}
    return {column: measurements[column] for column in columns if column in measurements}


def _resolve_decimal_separator(table: Table, column: Column, separators: dict[Column, str]) -> str:
    """Return the column's decimal separator, inferred from the other columns if its own values are ambiguous."""
    if len(separators[column]) < 2:
        return separators[column] or "."
    index, cell = next((i, cell) for i, cell in enumerate(column.cells) if detect_decimal_separators([cell]))
    cell_separator = "," if "," in cell else "."
    unambiguous_separators = {separator for separator in separators.values() if len(separator) == 1}
    default_separator = "," if table.delimiter == ";" else "."  # semicolon delimiters imply a decimal-comma locale
    if (unambiguous_separators or {default_separator}) == {cell_separator}:
        return cell_separator
    location = table.format_location(column, index)
    if unambiguous_separators == {default_separator}:
        table.notes.append(f"Read {location} as {parse_number(cell, default_separator):.0f}; see dataset.decimal.")
        return default_separator
    raise InputError(
        f"{location} may be {parse_number(cell, '.'):g} or {parse_number(cell, ','):g}; "
        "set dataset.decimal=point or dataset.decimal=comma"
    )


def _get_exclusion_reason(column: Column, parsed: ParsedColumn, example: str | None) -> str | None:
    has_numbers, has_text = not np.isnan(parsed.values).all(), len(parsed.invalid_indices) > 0
    if not (has_text or has_numbers):
        return "it is empty"
    if has_numbers and (code_type := infer_code_type(column, parsed.values)):
        return f"its name suggests {code_type} (list it in dataset.columns to cluster on it)"
    return None if example is None else f"it holds text or dates, such as {quote_cell(example)}"


def _find_text(column: Column, parsed: ParsedColumn) -> str | None:
    """Return a cell of a text column, or None for a measurement, which may have invalid cells.

    A measurement is at least one third numeric, or has only numbers in one unit.
    """
    number_count = np.count_nonzero(~np.isnan(parsed.values))
    text_count, sample = len(parsed.invalid_indices), column.cells[parsed.invalid_indices[:1000]].tolist()
    number_like_count = sum(map(resembles_number, sample)) * text_count / max(len(sample), 1)
    units = {match and match[1] for match in map(_NUMBER_WITH_UNIT.fullmatch, sample)}
    has_one_unit = len(units) == 1 and None not in units
    return None if has_one_unit or 3 * (number_count + number_like_count) >= number_count + text_count else sample[0]


def _check_values(table: Table, column: Column, parsed: ParsedColumn) -> None:
    if len(parsed.invalid_indices):
        index = parsed.invalid_indices[0]
        row = table.row_numbers[index]
        if detect_decimal_separators([column.cells[index]]):
            raise InputError(
                f"{table.format_location(column, index)} has the other decimal mark; correct it, or set dataset.decimal"
            )
        raise InputError(
            f"{table.format_location(column, index)} is not a number; correct it, or list it in dataset.missing, "
            f"the column in dataset.exclude or the row in dataset.skip=[{row}]"
            + (f", or set dataset.header={row}" if index == 0 else "")
        )
    if (is_infinite := np.isinf(parsed.values)).any():
        location = table.format_location(column, is_infinite.argmax())
        raise InputError(f"{location} is infinite; correct it, or set dataset.missing=[inf,-inf]")
    if (is_missing := np.isnan(parsed.values)).all():
        raise InputError(f"column {column.name!r} is empty; remove it from dataset.columns")
    if is_missing.any():
        table.notes.append(f"{column.name!r} has no value in {format_row_numbers(table.row_numbers[is_missing])}.")

"""Splitting a text file into cells."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import webencodings
from numpy.typing import NDArray

from ..._errors import InputError
from ..limits import check_shape
from ._numbers import MISSING_TOKENS, is_number, resembles_number
from ._table import BATCH_CELLS, TEXT_DTYPE, Grid, quote_cell

Record = tuple[int, list[str]]  # a 1-based starting line number, and the fields

_NO_DELIMITER = "\x1f"  # the ASCII unit separator, used to parse a one-column file
_SAMPLE_LINES = 500
_LINE_CHUNK = re.compile(r".{1,16384}[^\n]*\n?", re.DOTALL)


def read_delimited(file: IO[bytes], encoding: str, delimiter: str | None, decimal: str | None) -> Grid:
    text = _decode(file.read(), encoding)
    check_shape("the file", [text.count("\n") - 1])  # one line may be the header
    if _is_json(text):
        raise InputError("the file is JSON, which is not a supported format; save the table as CSV or Parquet")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = _iterate_lines(text)
    head = _read_head(lines)
    if head and (hint := re.fullmatch(r'"?sep=([^"\n])"?\W*', head[0])):
        delimiter, head[0] = delimiter or hint[1], ""
    # NumPy's savetxt writes the header as a comment.
    comment_line_count = next((i for i, line in enumerate(head) if _is_content(line)), 0)
    head[:comment_line_count] = [line[2:] for line in head[:comment_line_count]]
    sample = list(islice(filter(str.strip, head[comment_line_count:]), _SAMPLE_LINES))
    delimiter = delimiter or _detect_delimiter(sample, decimal)
    lines = chain(head, lines)
    if delimiter == _NO_DELIMITER:
        lines = _mark_missing_lines(lines)
    cells, row_numbers, field_counts = _collect_records(_parse_records(lines, delimiter), text.count("\n") + 1)
    return Grid(cells, row_numbers, field_counts, delimiter, comment_line_count)


def _iterate_lines(text: str) -> Iterator[str]:
    """Split the text in chunks of whole lines, because StringIO copies its input at four bytes per character."""
    return chain.from_iterable(io.StringIO(chunk[0]) for chunk in _LINE_CHUNK.finditer(text))


def _is_content(line: str) -> bool:
    return bool(line.strip()) and not line.startswith(("# ", "#\n"))


def _read_head(lines: Iterator[str]) -> list[str]:
    """Consume enough lines to hold a delimiter hint, the leading comments and the sample."""
    head, content_count = [], 0
    for line in lines:
        head.append(line)
        content_count += _is_content(line)
        if content_count > _SAMPLE_LINES:
            break
    return head


def _mark_missing_lines(lines: Iterable[str]) -> Iterator[str]:
    """In a one-column file, pandas writes a missing value as "", to distinguish it from a blank line."""
    is_body = False
    for line in lines:
        is_body = is_body or is_number(line.strip())
        yield "NA" if is_body and line == '""\n' else line


def _batch_records(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch, cell_count = [], 0
    for record in records:
        batch.append(record)
        cell_count += len(record[1]) + 1
        if cell_count >= BATCH_CELLS:
            yield batch
            batch, cell_count = [], 0
    if batch:
        yield batch


def _collect_records(
    records: Iterable[Record], max_row_count: int
) -> tuple[NDArray[Any], NDArray[np.intp], NDArray[np.intp]]:
    """Return the stripped and padded cells, the row numbers and the field counts, converting one batch at a time."""
    cells = np.zeros((max_row_count, 0), TEXT_DTYPE)
    row_numbers, field_counts = np.zeros((2, max_row_count), np.intp)
    stop = 0
    for batch in _batch_records(records):
        start, stop = stop, stop + len(batch)
        row_numbers[start:stop], rows = zip(*batch, strict=True)
        field_counts[start:stop] = counts = list(map(len, rows))
        if (width := max(counts)) > cells.shape[1]:
            widened = np.zeros((max_row_count, width), TEXT_DTYPE, order="F")  # cells are read by column
            widened[:start, : cells.shape[1]] = cells[:start]
            cells = widened
        if min(counts) < width:
            rows = tuple(fields + [""] * (width - len(fields)) for fields in rows)
        stripped = np.array(list(map(str.strip, chain.from_iterable(rows))), TEXT_DTYPE)
        cells[start:stop, :width] = stripped.reshape(len(rows), width)
    return cells[:stop], row_numbers[:stop], field_counts[:stop]


def _decode(content: bytes, encoding: str) -> str:
    hint = "set dataset.encoding, for example to cp1252, gbk or utf-16-le"
    try:
        # Under the default encoding, a byte-order mark takes precedence.
        text = webencodings.decode(content, encoding, "strict")[0] if encoding == "utf-8" else content.decode(encoding)
    except LookupError:
        raise InputError(f"dataset.encoding={encoding} is not a known text encoding") from None
    except UnicodeDecodeError as error:
        row = error.object.count(b"\n", 0, error.start) + 1
    else:
        if not re.match(r"[^\n]*\0", text):  # binary data, or UTF-16 without a byte-order mark, can be valid UTF-8
            return text.removeprefix("\ufeff")
        row = 1
    raise InputError(
        f"row {row} is not {encoding} text; {hint}. If the file is binary, its format is not supported or its "
        "extension is wrong; save the table as CSV or Parquet"
    )


def _is_json(text: str) -> bool:
    """Return whether the text starts with a JSON array or object that ends its line, as JSON and JSON Lines do."""
    if not (start := re.match(r"\s*(?=[\[{])", text)):
        return False
    try:
        value, end = json.JSONDecoder().raw_decode(text, start.end())
    except ValueError, RecursionError:
        return False
    # A title such as "[2024]" is a valid array too.
    return text[end : end + 1] in "\r\n" and (len(value) > 1 or not text[end:].strip() or isinstance(value, dict))


def _parse_records(lines: Iterable[str], delimiter: str) -> Iterator[Record]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    row = 1
    try:
        for fields in reader:
            yield row, fields
            row = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            alternative = ", or a quotation mark that is not closed" if reader.line_num > row else ""
            raise InputError(
                f"row {row} has a cell longer than the limit of {csv.field_size_limit():,} characters{alternative}"
            ) from None
        raise InputError(
            f"row {row} has a misplaced quotation mark ({error}); correct it, or set dataset.delimiter"
        ) from None


def _detect_delimiter(lines: list[str], decimal: str | None) -> str:
    """Return the first delimiter that yields numeric fields in over half as many lines as the best one.

    Comma and space have the lowest priority, because numbers can contain them.
    """
    records_by_delimiter = {
        delimiter: [_split_line(line, delimiter) for line in lines] for delimiter in ("\t", ";", "|", ",", " ")
    }
    records_by_delimiter[_NO_DELIMITER] = [_split_line(line, _NO_DELIMITER) for line in lines]
    numeric_line_counts = {
        delimiter: sum(
            (len(fields) > 1 or delimiter == _NO_DELIMITER) and any(map(resembles_number, fields)) for fields in records
        )
        for delimiter, records in records_by_delimiter.items()
    }
    max_count = max(numeric_line_counts.values())
    best_delimiter = next((each for each, count in numeric_line_counts.items() if 2 * count > max_count), ",")
    if (
        best_delimiter == ","
        and numeric_line_counts[_NO_DELIMITER]
        and _has_decimal_commas([line.strip() for line in lines], decimal)
    ):
        return _NO_DELIMITER
    if best_delimiter == "," and numeric_line_counts[" "] >= numeric_line_counts[","] > 0:
        # Spaces delimit if every comma is inside a number, or after a word as in a title.
        cells = (
            cell
            for cell in chain.from_iterable(records_by_delimiter[" "])
            if "," in cell and not re.fullmatch(r"\D+,", cell)
        )
        return " " if all(is_number(cell) and cell == cell.strip(",") for cell in cells) else ","
    return best_delimiter


def _split_line(line: str, delimiter: str) -> list[str]:
    with suppress(ValueError):  # the wrong delimiter can break the quoting
        return [field.strip() for field in next(_parse_records([line], delimiter))[1]]
    return []


def _has_decimal_commas(lines: list[str], decimal: str | None) -> bool:
    """Return whether lines such as 1,5 are one column with a decimal comma, as opposed to two integer columns."""
    first_index = _find_first_number(lines)
    comma_lines = [line for line in lines[first_index:] if "," in line and line not in MISSING_TOKENS]
    if not comma_lines or not all(map(is_number, comma_lines)):
        return False
    header = lines[first_index - 1] if first_index else ""
    if len(_split_line(header, ",")) == 1:
        return True
    # "Length, cm" may be one header or two.
    if header and ", " not in header:
        return False
    if decimal is None:
        raise InputError(
            f"a row such as {quote_cell(comma_lines[0])} may be one number or two; "
            "set dataset.decimal=comma for one column, or dataset.delimiter=comma for two"
        )
    return decimal == ","


def _find_first_number(lines: list[str]) -> int:
    return next((i for i, line in enumerate(lines) if is_number(line.strip())), len(lines))

"""The encoding of text columns as level numbers."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._types import Floats

UNSEEN_CODE = -1
MAX_NUMERAL_LEVELS = 12  # more distinct whole numbers than this are more probably a measurement than codes


def list_labels(cells: Sequence[Any], order: Sequence[Any] = ()) -> tuple[str, ...]:
    """Return the distinct texts among `cells`, stripped: in the given `order`, or else sorted. A blank is no label."""
    labels = {cell.strip() for cell in set(cells) if isinstance(cell, str)} - {""}
    return tuple(dict.fromkeys(each for each in (*map(str.strip, map(str, order)), *sorted(labels)) if each in labels))


def encode_text(cells: Sequence[Any], labels: Sequence[str]) -> Floats:
    """Return each text's index in `labels`, or UNSEEN_CODE. A blank, or a cell that is not text, is NaN."""
    codes = {label: float(index) for index, label in enumerate(labels)} | {"": np.nan}
    by_cell = {cell: codes.get(cell.strip(), UNSEEN_CODE) if isinstance(cell, str) else np.nan for cell in set(cells)}
    return np.fromiter(map(by_cell.__getitem__, cells), float, len(cells))


def decode_text(codes: Floats, labels: Sequence[str]) -> np.ndarray:
    """Return an object array of the labels, with None for NaN."""
    return np.array([*labels, None], object)[np.nan_to_num(codes, nan=len(labels)).astype(int)]


def match_numerals(values: Floats, labels: Sequence[str]) -> Floats:
    """Return the codes of the labels that are these numbers. If no label is a numeral, the values are the codes."""
    codes = {
        number: float(index) for index, label in enumerate(labels) if (number := _parse_numeral(label)) is not None
    }
    if not codes:
        return values
    return np.where(np.isnan(values), np.nan, [codes.get(value, UNSEEN_CODE) for value in values.tolist()])


def _parse_numeral(label: str) -> float | None:
    with suppress(ValueError):
        return float(label.replace(",", ".", 1))
    return None


def resembles_measurement(labels: Sequence[str]) -> bool:
    """Return whether most labels are numbers, of which some are fractions or many are distinct."""
    numbers = [number for number in map(_parse_numeral, labels) if number is not None]
    return 2 * len(numbers) > len(labels) and (len(numbers) > MAX_NUMERAL_LEVELS or any(each % 1 for each in numbers))

"""The types of columns: as declared, as their dtypes imply, or as inferred from their values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._types import Floats, Integers
from .._validation import check_choice
from .column_keys import check_column_mapping
from .text import decode_text
from .ties import Tabulation

TYPE_NAMES = ("continuous", "categorical", "ordinal", "count")
LEVELED_TYPES = ("categorical", "ordinal")
MAX_LEVELS = 1000
MAX_FRACTION_LEVELS, MAX_ORDINAL_LEVELS, MAX_CODE_LEVELS = 6, 12, 200
MIN_ROWS_PER_LEVEL, MIN_ROWS_PER_FRACTION = 5, 20  # on average, for whole and for other numbers to be taken as levels
MIN_COUNT_LEVELS, MAX_TAIL_SHARE = 5, 0.05  # in a count with few values, the two highest are this rare
MAX_COUNT_MINIMUM = 20  # a measurement in whole units is far from zero
MAX_MINIMUM_SHARE = 0.1  # of the column's median
MIN_CODE_OCCUPANCY, MIN_ROUGHNESS = 0.9, 5
PREVIEW_ROWS, BATCH_COLUMNS = 2000, 8


@dataclass(frozen=True)
class ColumnType:
    """The type of a modeled column that is not continuous.

    Attributes
    ----------
    name : {"categorical", "ordinal", "count"}
    levels : tuple of float
        The values of a categorical or ordinal column, in increasing order.
    labels : tuple of str
        For a text column, the texts of the values 0, 1, ..
    is_latent : bool
        Whether it is modeled as a rounded continuous variable.
    """

    name: str
    levels: tuple[float, ...] = ()
    labels: tuple[str, ...] = ()
    is_latent: bool = False

    @property
    def is_nominal(self) -> bool:
        """Whether it is modeled as unordered levels."""
        return bool(self.levels) and not self.is_latent

    def get_label(self, value: float) -> str | float:
        return self.labels[int(value)] if self.labels else int(value) if value % 1 == 0 else value

    def list_thresholds(self) -> Floats:
        """Return the latent thresholds between adjacent levels."""
        return np.add(self.levels[1:], self.levels[:-1]) / 2

    def round_values(self, latent: Floats) -> Floats:
        if self.name == "count":
            return np.maximum(latent.round(), 0) + 0.0
        return np.array(self.levels)[np.searchsorted(self.list_thresholds(), latent)]


def check_column_types(column_types: Any, names: tuple[str, ...]) -> dict[int, str]:
    """Validate the argument of `dpmm.sample`, and return the types by column index."""
    if isinstance(column_types, str):
        return dict.fromkeys(range(len(names)), check_choice("column_types", column_types, TYPE_NAMES))
    return check_column_mapping("column_types", column_types, names, partial(check_choice, choices=TYPE_NAMES))


def tabulate_column(cells: Floats, weights: Integers | None) -> Tabulation:
    if weights is None:
        return Tabulation(*np.unique(cells[~np.isnan(cells)], return_counts=True))
    is_used = (weights > 0) & ~np.isnan(cells)
    values, indices = np.unique(cells[is_used], return_inverse=True)
    return Tabulation(values, np.bincount(indices, weights[is_used]).astype(int))


def tabulate_columns(X: Floats, indices: Sequence[int], weights: Integers | None = None) -> Iterator[Tabulation]:
    """Several columns are copied at once, because reading one costs as much as reading the cache lines around it."""
    for start in range(0, len(indices), BATCH_COLUMNS):
        batch = [*indices[start : start + BATCH_COLUMNS]]
        columns = np.empty((len(batch), len(X)))
        for row in range(0, len(X), PREVIEW_ROWS):
            columns[:, row : row + PREVIEW_ROWS] = X[row : row + PREVIEW_ROWS].T[batch]
        yield from (tabulate_column(cells, weights) for cells in columns)


def infer_types(X: Floats, weights: Integers | None, known_types: Mapping[int, str]) -> list[str]:
    """Return each column's type: that in `known_types`, or else the one that its values suggest."""
    preview = np.sort(X[:PREVIEW_ROWS] if weights is None else X[np.flatnonzero(weights)[:PREVIEW_ROWS]], axis=0)
    is_measurement = np.any(preview % 1 > 0, axis=0) & (
        np.sum(np.diff(preview, axis=0) > 0, axis=0) >= MAX_FRACTION_LEVELS
    )
    unknown = [index for index in np.flatnonzero(~is_measurement).tolist() if index not in known_types]
    types = dict(zip(unknown, map(infer_type, tabulate_columns(X, unknown, weights)), strict=True)) | dict(known_types)
    return [types.get(index, "continuous") for index in range(X.shape[1])]


def infer_type(table: Tabulation) -> str:
    values, counts = table
    is_tied = counts.sum() >= MIN_ROWS_PER_LEVEL * len(values)
    if len(values) == 2 and is_tied:
        return "categorical"
    if len(values) < 3:
        return "continuous"
    if np.any(values % 1):
        is_graded = len(values) <= MAX_FRACTION_LEVELS and counts.sum() >= MIN_ROWS_PER_FRACTION * len(values)
        return "ordinal" if is_graded else "continuous"
    if is_tied and len(values) <= MAX_ORDINAL_LEVELS:
        has_tail = len(values) >= MIN_COUNT_LEVELS and counts[-2:].sum() < MAX_TAIL_SHARE * counts.sum()
        return "count" if values[0] == 0 and has_tail else "ordinal"
    if is_tied and _is_code(table):
        return "categorical"
    median = values[np.searchsorted(np.cumsum(counts), counts.sum() / 2)]
    is_count = (
        0 <= values[0] <= max(min(MAX_MINIMUM_SHARE * median, MAX_COUNT_MINIMUM), 1)
        and counts.sum() > MIN_ROWS_PER_LEVEL * 4
    )
    return "count" if is_count else "continuous"


def _is_code(table: Tabulation) -> bool:
    """Return whether the values number some categories from 0 or 1: their histogram is flat or jagged, with no tail."""
    values, counts = table
    if not (values[0] in (0, 1) and MIN_CODE_OCCUPANCY * values[-1] <= len(values) <= MAX_CODE_LEVELS):
        return False
    roots = 2 * np.sqrt(counts)  # whose sampling variance is about 1
    is_flat = roots.var() < 1 + 3 * np.sqrt(2 / len(roots))
    # The second differences of independent values have 6 times their variance, and those of a smooth curve far less.
    roughness = np.median(np.diff(roots, 2) ** 2)
    return bool(is_flat or (roughness > 3 * MIN_ROUGHNESS and roughness > roots.var()))


def decode_rows(rows: Floats, types: Mapping[int, ColumnType]) -> np.ndarray:
    """Return the rows with the texts of any text columns, as an object array if there are some."""
    labels = {column: each.labels for column, each in types.items() if each.labels}
    decoded = rows.astype(object) if labels else rows
    for column, each in labels.items():
        decoded[:, column] = decode_text(rows[:, column], each)
    return decoded

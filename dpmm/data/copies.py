"""Detection of repeated rows that are copies, as in a bootstrap resample, and not ties that rounding explains."""

import numpy as np
lazy from scipy.special import pdtrc

from .._types import Floats, Integers
from .limits import MAX_COLUMNS
from .relations import find_dependent_columns
from .ties import Tabulation

# Copies are ignored unless a row has this many others on average, or some row has this count.
MIN_MEAN_COPIES, MIN_COUNT = 0.25, 4
MIN_SINGLE_SHARE, MAX_DISPERSION = 0.4, 1.6
MAX_EXAMINED_ROWS, MAX_COMPARED_ROWS = 60, 5000
MIN_OVERSAMPLED_ROWS, RARE_QUANTILE, CHI_SQUARE_MEDIAN = 20, 0.1, 0.455
MIN_CONTINUOUS_VALUES = 50
BLOCK_SIZE, MIN_Z_SCORE = 10, 2.5
# Of a block's gaps, those within this fraction of the smallest are equal to it. In a Poisson process, this is also
# about their expected number.
GAP_TOLERANCE = 0.1
LATTICE_P_VALUE, MAX_REQUIRED_OCCUPANCY = 1e-3, 0.15


def group_rows(X: Floats) -> Integers:
    """Return, for each row, the index of the first row that equals it. NaN equals NaN."""
    if any(len(np.unique(column)) == len(X) for column in X.T[:3]):
        return np.arange(len(X))
    keys = np.ascontiguousarray(np.where(np.isnan(X), np.inf, X + 0.0)).view(f"V{8 * X.shape[1]}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first[inverse]


def estimate_copy_count(rows: Floats, counts: Integers) -> float:
    """Return how many of the `counts` of these distinct rows make one observation: infinity if each row is only one.

    Rounding repeats a row only if every column is on some lattice, and rows are dense enough on it that an adjacent
    cell is occupied too. Even then, the whole table may have been oversampled. Its rarest rows then have about as many
    copies as the counts of adjacent cells are overdispersed.
    """
    pairs = counts * (counts - 1.0) * ~find_structural_rows(rows)
    if pairs.sum() < MIN_MEAN_COPIES * counts.sum() and pairs.max() < MIN_COUNT * (MIN_COUNT - 1):
        return 1
    rows = rows[:, _select_independent_columns(rows)]
    # In one column, heaps among single values have more dispersed counts than resampling gives.
    is_dispersed = np.mean(counts == 1) > MIN_SINGLE_SHARE and counts.var() > MAX_DISPERSION * (counts.mean() - 1)
    if rows.shape[1] == 1 and is_dispersed:
        return 1
    examined = np.random.default_rng(0).choice(len(rows), MAX_EXAMINED_ROWS, p=pairs / pairs.sum())
    is_continuous = np.array([_is_continuous(column, counts) for column in rows.T])
    found = {index: _find_adjacent_row(rows, counts, index, is_continuous) for index in set(examined.tolist())}
    adjacent = np.array([found[index] for index in examined.tolist()])
    if np.mean(adjacent >= 0) < 0.5:
        return np.inf
    if len(rows) < MIN_OVERSAMPLED_ROWS:
        return 1
    first, second = counts[examined[adjacent >= 0]], counts[adjacent[adjacent >= 0]]
    dispersion = np.median((first - second) ** 2.0 / (first + second)) / CHI_SQUARE_MEDIAN
    return max(int(min(dispersion, np.quantile(counts, RARE_QUANTILE))), int(np.gcd.reduce(counts)))


def _select_independent_columns(rows: Floats) -> list[int]:
    """Omit each column that is a monotone or linear function of earlier ones, since it cannot differ on its own."""
    complete = rows[~np.isnan(rows).any(axis=1)][:MAX_COMPARED_ROWS]
    first_columns: dict[bytes, int] = {}
    for index, cells in enumerate(complete.T):
        orders = (np.unique(sign * cells, return_inverse=True)[1].tobytes() for sign in (1, -1))
        first_columns.setdefault(min(orders), index)
    kept = [index for index in first_columns.values() if len(complete) and np.ptp(complete[:, index])]
    if len(complete) < MIN_COUNT or not 0 < len(kept) <= MAX_COLUMNS["full"]:
        return list(range(rows.shape[1]))
    cells = complete[:, kept]
    return np.delete(kept, find_dependent_columns(cells, cells.mean(0), cells.std(0), np.zeros(len(kept)))).tolist()


def find_structural_rows(rows: Floats) -> np.ndarray:
    """Return which rows have only zeros, extremes and missing cells. Limits and codes make those repeat."""
    is_extreme = (rows == np.fmin.reduce(rows)) | (rows == np.fmax.reduce(rows))
    return np.all(is_extreme | (rows == 0) | np.isnan(rows), axis=1)


def _is_continuous(cells: Floats, counts: Integers) -> bool:
    """Return whether neither all the values nor the frequent ones fill enough of a lattice to be tied so often.

    A transformed lattice is even only locally, so gaps are compared with the smallest in their block.
    """
    table, is_observed = Tabulation.from_cells(cells), ~np.isnan(cells)
    totals = np.bincount(table.find_indices(cells[is_observed]), counts[is_observed])
    if len(totals) < MIN_CONTINUOUS_VALUES:
        return False
    # Ties are most frequent where the values are densest, but copies are not.
    spans = table.values[BLOCK_SIZE:] - table.values[:-BLOCK_SIZE]
    is_dense, is_frequent = spans < np.median(spans), totals[BLOCK_SIZE // 2 : -BLOCK_SIZE // 2] > np.median(totals)
    excess = np.sum((is_dense - is_dense.mean()) * is_frequent)
    if excess > MIN_Z_SCORE * np.sqrt(len(spans) * is_dense.var() * is_frequent.var()):
        return False
    for min_total in np.unique(np.quantile(totals, [0, 0.5, 0.75, 0.9], method="higher")):
        gaps = np.diff(table.values[totals >= min_total])
        if not (block_count := len(gaps) // BLOCK_SIZE):
            break
        blocks = gaps[: block_count * BLOCK_SIZE].reshape(block_count, BLOCK_SIZE)
        tie_count = np.count_nonzero(blocks < (1 + GAP_TOLERANCE) * blocks.min(axis=1, keepdims=True)) - block_count
        is_significant = pdtrc(max(tie_count - 1, 0), block_count * GAP_TOLERANCE) < LATTICE_P_VALUE
        if is_significant and tie_count / blocks.size > MAX_REQUIRED_OCCUPANCY * np.mean(totals > 1) ** 2:
            return False
    return True


def _find_adjacent_row(rows: Floats, counts: Integers, index: int, is_continuous: np.ndarray) -> int:
    """Return a row in a lattice cell next to that of row `index`, or -1."""
    row = rows[index]
    is_different = (rows != row) & ~(np.isnan(rows) & np.isnan(row))
    if np.any(is_continuous & ~np.isnan(row) & (np.count_nonzero(~is_different, axis=0) == 1)):
        return -1
    neighbors = np.flatnonzero(is_different.sum(axis=1) == 1)
    columns = is_different[neighbors].argmax(axis=1)
    for column in np.unique(columns):
        cells, candidates = rows[:, column], neighbors[columns == column]
        nearest = candidates[np.argsort(np.abs(cells[candidates] - row[column]))[0]]
        low, high = np.sort(cells[[index, nearest]])
        # Rare values between the two are off the lattice.
        if not np.isnan(high) and 2 * counts[(cells > low) & (cells < high)].sum() < counts[cells == row[column]].sum():
            return int(nearest)
    return -1

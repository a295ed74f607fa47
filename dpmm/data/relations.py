"""Exact linear relations between columns, such as a total and its parts."""

import numpy as np

from .._types import Floats, Integers

MAX_EXAMINED_ROWS = 50_000
TRIMMED_SHARE, TRIMMING_PASSES, MIN_ROWS_PER_COLUMN = 0.04, 4, 5
FILLED_DIGITS = 12
MIN_COEFFICIENT = 3e-3  # between standardized columns; a smaller one is rounding error


def find_dependent_columns(X: Floats, centers: Floats, scales: Floats, steps: Floats) -> list[int]:
    """Return the columns that are linear in earlier ones, to within the `steps` to which they were rounded."""
    rows, d = _standardize(X, centers, scales), X.shape[1]
    if len(rows) <= d + 1 or len(np.unique(rows[: 10 * d], axis=0)) <= d + 1 >= len(np.unique(rows, axis=0)):
        return []
    # The sweep operator, applied to a kept column, leaves residual covariances and regression coefficients.
    swept, dependent = np.atleast_2d(np.cov(rows.T)), []
    coefficients, rounding = np.eye(d), (steps / scales) ** 2 / 12
    is_varying = np.diag(swept) > 1e-3
    for a in range(d):
        if swept[a, a] <= np.clip(2 * coefficients[a] ** 2 @ rounding, 1e-10, 1e-4):
            dependent += [a] * int(is_varying[a])
            continue
        slopes = swept[a + 1 :, a] / swept[a, a]
        swept[a + 1 :, a + 1 :] -= np.outer(slopes, swept[a, a + 1 :])
        coefficients[a + 1 :, : a + 1] -= np.outer(slopes, coefficients[a, : a + 1])
    return dependent


def trim_rows(X: Floats, centers: Floats, scales: Floats) -> Floats:
    """Return the complete rows, without those of highest leverage. A row that breaks a relation is among those."""
    rows = _standardize(X, centers, scales)
    if trimmed_count := int(TRIMMED_SHARE * len(rows)) * (len(rows) > MIN_ROWS_PER_COLUMN * X.shape[1]):
        for count in np.diff(np.linspace(0, trimmed_count, TRIMMING_PASSES + 1).round().astype(int)):
            deviations = rows - rows.mean(axis=0)
            precision = np.linalg.inv(deviations.T @ deviations / len(rows) + 1e-10 * np.eye(X.shape[1]))
            rows = rows[np.argsort(np.vecdot(deviations @ precision, deviations))[: len(rows) - count]]
    return rows * scales + centers


def fit_relations(X: Floats, centers: Floats, scales: Floats, inputs: Integers, outputs: Integers) -> Floats:
    """Return one row c for each of the columns `outputs`, such that c · (x, 1) = 0 and that column's entry is -1."""
    columns = np.r_[inputs, outputs]
    rows = _standardize(X[:, columns], centers[columns], scales[columns])
    means = rows.mean(axis=0)
    slopes = np.linalg.lstsq(*np.split(rows - means, [len(inputs)], axis=1))[0]
    relations = np.zeros((len(outputs), X.shape[1] + 1))
    relations[:, inputs] = (
        np.where(np.abs(slopes) < MIN_COEFFICIENT, 0, slopes).T * scales[outputs, None] / scales[inputs]
    )
    relations[range(len(outputs)), outputs] = -1
    relations[:, -1] = -relations[:, columns] @ (centers[columns] + means * scales[columns])
    return relations


def apply_relations(X: Floats, relations: Floats) -> Floats:
    """Return a copy of `X` in which each missing cell that one of the relations determines is filled in."""
    X = X.copy()
    for relation in [*relations, *relations]:  # a cell that a later one fills in may complete an earlier one
        columns = np.flatnonzero(relation[:-1])
        rows = np.flatnonzero(np.isnan(X[:, columns]).sum(axis=1) == 1)
        cells = X[np.ix_(rows, columns)]
        missing = columns[np.isnan(cells).argmax(axis=1)]
        values = -(np.nan_to_num(cells) @ relation[columns] + relation[-1]) / relation[missing]
        # Remove the rounding error, so that a value equals the limit, zero or lattice point that it should.
        magnitude = np.abs(np.nan_to_num(X[:, columns]) * relation[columns]).max() / np.abs(relation[missing])
        units = 10 ** (FILLED_DIGITS - np.ceil(np.log10(magnitude.clip(1e-100))))
        X[rows, missing] = np.round(values * units) / units + 0.0
    return X


def _standardize(X: Floats, centers: Floats, scales: Floats) -> Floats:
    rows = (X[:: max(1, len(X) // MAX_EXAMINED_ROWS)] - centers) / scales
    return rows[(np.abs(rows) < 1e3).all(axis=1)]  # without missing cells and outliers

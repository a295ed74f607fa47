"""Regularized linear discriminant analysis of a table with missing cells."""

import numpy as np

from .._types import Floats, Integers

# Discriminants are restricted to the leading principal axes. With m axes and n rows, arbitrary labels explain a share
# of about m / n of the variance, whatever the number of columns.
MIN_ROWS_PER_AXIS, MAX_AXES = 10, 100
RIDGE = 0.01  # relative to the pooled within-cluster variance of a column
MIN_WITHIN_SHARE = 0.01  # of a column's variance, which bounds the scale of a column that is constant in each cluster
IMPUTATION_ROUNDS, IMPUTATION_STEPS = 3, 5


def project_rows(rows: Floats, labels: Integers, weights: Floats) -> tuple[Floats, int]:
    """Return the coordinates of `rows`, of shape (n, 2), and how many of the two are discriminants.

    The others are principal axes of the residuals. A row without observed cells has NaN coordinates.
    """
    is_missing, weights = np.isnan(rows), weights / weights.sum()
    memberships = (labels[:, None] == np.unique(labels[weights > 0])) * weights[:, None]
    axis_count = int(np.clip(np.count_nonzero(weights) // MIN_ROWS_PER_AXIS, 2, MAX_AXES))
    scores = _compute_principal_scores(_standardize(rows, memberships), is_missing, weights, axis_count)
    scores = np.pad(scores, ((0, 0), (0, max(2 - scores.shape[1], 0))))

    cluster_weights = memberships.sum(axis=0)
    means = memberships.T @ scores / cluster_weights[:, None]
    total, between = scores.T * weights @ scores, means.T * cluster_weights @ means
    whitening = np.linalg.inv(np.linalg.cholesky(total - between + RIDGE * np.eye(len(total)))).T
    discriminant_count = min(len(means) - 1, 2)
    directions = whitening @ np.linalg.eigh(whitening.T @ between @ whitening)[1][:, ::-1][:, :discriminant_count]

    discriminants, root_weights = scores @ directions, np.sqrt(weights)[:, None]
    residuals = scores - discriminants @ np.linalg.lstsq(root_weights * discriminants, root_weights * scores)[0]
    principal_axes = _compute_principal_axes(residuals, weights, 2 - discriminant_count)[1]
    coordinates = np.column_stack([discriminants, residuals @ principal_axes])
    coordinates *= np.where(weights @ coordinates**3 < 0, -1, 1)  # the sign of an eigenvector is arbitrary
    coordinates[is_missing.all(axis=1)] = np.nan
    return coordinates, discriminant_count


def _standardize(rows: Floats, memberships: Floats) -> Floats:
    """Center the columns, divide them by their pooled within-cluster standard deviations, and set NaN cells to 0."""
    is_observed, weights = ~np.isnan(rows), memberships.sum(axis=1)
    totals = (weights @ is_observed).clip(1e-300)
    # Subtracting an observed value first makes a constant column exactly 0.
    shifted = np.nan_to_num(rows - np.fmin.reduce(rows, axis=0))
    centered = is_observed * (shifted - weights @ shifted / totals)
    variances = weights @ centered**2 / totals
    between = np.sum((memberships.T @ centered) ** 2 / (memberships.T @ is_observed).clip(1e-300), axis=0) / totals
    within = np.maximum(variances - between, MIN_WITHIN_SHARE * variances)
    return centered / np.sqrt(np.where(within > 0, within, np.inf))


def _compute_principal_scores(rows: Floats, is_missing: np.ndarray, weights: Floats, axis_count: int) -> Floats:
    """Impute missing cells by probabilistic PCA. Imputing cluster means instead would exaggerate the separation."""
    variances, axes = _compute_principal_axes(rows, weights, axis_count)
    for _ in range(IMPUTATION_ROUNDS if is_missing.any() else 0):
        shrinkage = 1 - variances[-1] / variances.clip(1e-300)
        for _ in range(IMPUTATION_STEPS):
            rows = np.where(is_missing, (rows @ axes * shrinkage) @ axes.T, rows)
        rows = rows - weights @ rows
        variances, axes = _compute_principal_axes(rows, weights, axis_count)
    return rows @ axes


def _compute_principal_axes(rows: Floats, weights: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the `count` largest variances of the centered `rows`, and their axes as columns."""
    weighted = np.sqrt(weights)[:, None] * rows
    if len(rows) < rows.shape[1]:
        _, singular_values, axes = np.linalg.svd(weighted, full_matrices=False)
        return singular_values[:count] ** 2, axes[:count].T
    variances, axes = np.linalg.eigh(weighted.T @ weighted)
    return variances[::-1][:count].clip(0), axes[:, ::-1][:, :count]

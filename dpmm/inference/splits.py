"""An initial partition by recursive splits along single directions.

Distances between whole rows hide groups that differ in few of many columns. One-dimensional projections do not.
"""

import numpy as np

from .._types import Floats, Integers

MAX_LEAVES = 32
MIN_LEAF_ROWS, MAX_EXAMINED_ROWS = 3, 2000
AXIS_COUNT, POWER_ITERATIONS = 8, 4
MIN_ROWS_PER_COLUMN = 4  # for kurtosis to be estimable
MIN_GAIN = 2  # nats, in addition to the logarithm of the number of directions
PRIOR_VARIANCE = 0.2  # of a projection's variance: added to each side's sum of squares, so that ties gain little


def split_by_projections(rows: Floats, rng: np.random.Generator) -> Integers:
    """Return the labels of standardized `rows`. The leaf whose best split gains most likelihood is split first."""
    labels = np.zeros(len(rows), np.intc)
    splits = [_find_split(rows, rng)]
    while len(splits) < MAX_LEAVES and splits[leaf := int(np.argmax([gain for gain, _ in splits]))][0] > 0:
        labels[np.flatnonzero(labels == leaf)[splits[leaf][1]]] = len(splits)
        splits[leaf] = _find_split(rows[labels == leaf], rng)
        splits.append(_find_split(rows[labels == len(splits)], rng))
    return labels


def _find_split(rows: Floats, rng: np.random.Generator) -> tuple[float, np.ndarray]:
    """Return the penalized gain in log likelihood of the best cut into two Gaussians, and one of its sides."""
    if len(rows) < 2 * MIN_LEAF_ROWS:
        return 0, np.zeros(len(rows), bool)
    rows = _standardize(rows)
    examined = rng.permutation(len(rows))[:MAX_EXAMINED_ROWS]
    projections = np.column_stack([rows, _standardize(rows @ _find_directions(rows[examined], rng))])
    ordered, n = np.sort(_standardize(projections[examined]), axis=0), len(examined)
    sizes = np.arange(MIN_LEAF_ROWS, n - MIN_LEAF_ROWS + 1)
    gains = np.zeros((len(sizes), ordered.shape[1]))
    for side, counts in ((ordered, sizes), (ordered[::-1], n - sizes)):
        sums, squares = np.cumsum(side, axis=0)[counts - 1], np.cumsum(side**2, axis=0)[counts - 1]
        variances = (squares - sums**2 / counts[:, None] + PRIOR_VARIANCE) / counts[:, None]
        gains += counts[:, None] * (np.log(counts / n)[:, None] - np.log(variances) / 2)
    gains[ordered[sizes] - ordered[sizes - 1] < 1e-9] = -np.inf
    cut, direction = np.unravel_index(gains.argmax(), gains.shape)
    threshold = np.sort(projections[examined, direction])[sizes[cut]]
    gain = (gains[cut, direction] - MIN_GAIN - np.log(gains.shape[1])) * len(rows) / n
    return float(gain), projections[:, direction] >= threshold


def _find_directions(rows: Floats, rng: np.random.Generator) -> Floats:
    """Return the leading principal axes and, given enough rows, the axes of least kurtosis, as columns."""
    n, d = rows.shape
    axes = rng.standard_normal((d, min(d, AXIS_COUNT)))
    for _ in range(POWER_ITERATIONS):
        axes = np.linalg.qr(rows.T @ (rows @ axes))[0]
    axes = axes @ np.linalg.svd(rows @ axes, full_matrices=False)[2].T
    if n < MIN_ROWS_PER_COLUMN * d:
        return axes
    values, vectors = np.linalg.eigh(rows.T @ rows / n)
    whitening = vectors / np.sqrt(values.clip(1e-9))
    whitened = rows @ whitening
    fourth_moments = (whitened * np.sum(whitened**2, axis=1, keepdims=True)).T @ whitened
    return np.column_stack([axes, whitening @ np.linalg.eigh(fourth_moments)[1][:, :AXIS_COUNT]])


def _standardize(rows: Floats) -> Floats:
    rows = rows - rows.mean(axis=0)
    return rows / rows.std(axis=0).clip(1e-9)

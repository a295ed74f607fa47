"""Which ordinal and count columns are modeled as latent Gaussians. docs/columns.md states the rules."""

import numpy as np
lazy from scipy.stats.contingency import chi2_contingency, crosstab

from .._types import Floats, Integers
from ..data.column_types import MAX_ORDINAL_LEVELS, tabulate_column
from .initialization import run_kmeans
from .request import Request

MIN_LATENT_CLASS_COLUMNS = 3  # with fewer, latent classes are not identifiable
MAX_POISSON_VALUE, MAX_LARGE_SHARE = 20, 0.1  # a column with more values above it is nearly continuous
POISSON_CELLS, MAX_DISPERSION = 32, 1.3
MIN_EXPLAINED_SHARE = 0.7  # of a column's variance, by the measurements, for it to join them as a latent Gaussian
MAX_VALLEY_HEIGHT, MIN_MODE_SHARE = 0.25, 0.03
MIN_SCALE_LEVELS, MIN_LINEAR_SHARE, MIN_LINEAR_STATISTIC = 4, 0.5, 5  # the last is a χ² per column
MAX_EXAMINED_ROWS, MAX_EXAMINED_COLUMNS = 5000, 50
MIN_PAIR_ROWS = 5


def find_latent_columns(request: Request, columns: Integers, types: list[str]) -> list[int]:
    """Return the continuous columns, and the ordinal and count columns that are modeled with them."""
    numeric = [index for index in columns.tolist() if index not in request.dtypes.labels]
    ordinal, counts, latent = (
        [index for index in numeric if types[index] == name] for name in ("ordinal", "count", "continuous")
    )
    rng, weights = np.random.default_rng(0), request.weights
    total = len(request.X) if weights is None else weights.sum()
    indices = np.sort(rng.choice(total, min(total, MAX_EXAMINED_ROWS), replace=False))
    rows = request.X[indices if weights is None else np.searchsorted(np.cumsum(weights), indices, "right")]
    latent += [index for index in counts if np.mean(rows[:, index] > MAX_POISSON_VALUE) > MAX_LARGE_SHARE]
    level_counts = {index: len(tabulate_column(rows[:, index], None).values) for index in ordinal}
    scales = [index for index in ordinal if level_counts[index] >= MIN_SCALE_LEVELS]
    is_rating_scale = len(scales) >= MIN_LATENT_CLASS_COLUMNS and _is_association_linear(
        rows[:, scales[:MAX_EXAMINED_COLUMNS]]
    )
    latent += [
        index
        for index in scales
        if is_rating_scale or level_counts[index] > MAX_ORDINAL_LEVELS or _has_valley(rows[:, index])
    ]
    if latent and (others := [index for index in ordinal + counts if index not in latent]):
        shares = _compute_explained_shares(rows[:, latent], rows[:, others])
        latent += [index for index, share in zip(others, shares, strict=True) if share > MIN_EXPLAINED_SHARE]
    if (small := [index for index in counts if index not in latent]) and _is_overdispersed(rows[:, small], rng):
        latent += small
    return sorted(latent)


def _has_valley(cells: Floats) -> bool:
    """Return whether the values form two modes, each over adjacent ones, with at least two rare values between."""
    table = tabulate_column(cells, None)
    steps = np.clip(np.diff(table.values) / np.diff(table.values).min(), 1, 3).round().astype(int)
    counts = np.bincount(np.cumulative_sum(steps, include_initial=True), table.counts)
    lows, highs = np.minimum(counts[1:], counts[:-1]), np.maximum(counts[1:], counts[:-1])  # of adjacent pairs
    peaks = np.minimum(np.maximum.accumulate(lows), np.maximum.accumulate(lows[::-1])[::-1])
    return bool(np.any((highs < MAX_VALLEY_HEIGHT * peaks) & (peaks > MIN_MODE_SHARE * counts.sum())))


def _is_association_linear(rows: Floats) -> bool:
    """Return whether correlations account for most of the association between adjacent columns."""
    correlations = associations = 0.0
    for pair in np.lib.stride_tricks.sliding_window_view(rows, 2, axis=1).swapaxes(0, 1):
        pair = pair[~np.isnan(pair).any(axis=1)]
        if len(pair) > MIN_PAIR_ROWS and np.ptp(pair, axis=0).all():
            test = chi2_contingency(crosstab(*pair.T).count, correction=False)
            correlations += len(pair) * np.corrcoef(pair.T)[0, 1] ** 2 - 1
            associations += test.statistic - test.dof
    return correlations > max(MIN_LINEAR_SHARE * associations, MIN_LINEAR_STATISTIC * rows.shape[1])


def _is_overdispersed(counts: Floats, rng: np.random.Generator) -> bool:
    """Return whether a few dozen k-means cells leave more variance than Poisson components would have."""
    counts = np.where(np.isnan(counts), np.ma.masked_invalid(counts).mean(axis=0).filled(0), counts)
    labels = run_kmeans(np.sqrt(counts), POISSON_CELLS, rng)
    cells = [counts[labels == label] for label in np.unique(labels)]
    squares = sum(len(cell) * cell.var(axis=0).sum() for cell in cells)
    return bool(squares > MAX_DISPERSION * sum((len(cell) - 1) * cell.mean(axis=0).sum() for cell in cells))


def _compute_explained_shares(covariates: Floats, responses: Floats) -> Floats:
    """Return each response's adjusted R², with missing cells at their column's mean."""
    design, targets = (np.ma.masked_invalid(each).anom(axis=0).filled(0) for each in (covariates, responses))
    design /= np.abs(design).max(axis=0).clip(1e-300)
    coefficients, _, rank, _ = np.linalg.lstsq(design, targets)
    if 2 * rank >= len(design):
        return np.zeros(targets.shape[1])
    residual_shares = np.var(targets - design @ coefficients, axis=0) / targets.var(axis=0).clip(1e-300)
    return 1 - residual_shares * (len(design) - 1) / (len(design) - rank - 1)

"""The order of a chain's rows, and its initial partition."""

import warnings
from collections.abc import Callable

import numpy as np
lazy from scipy.cluster.vq import kmeans2, vq
lazy from scipy.spatial import cKDTree

from .._resources import map_in_threads
from .._types import Floats, Integers
from .draws import WEIGHT
from .model_spec import ModelSpec

GRID_STEPS = 2**14  # per unit of scale
ROWS_PER_LEAF = 16
MIN_REGION_ROWS, MAX_REGIONS = 512, 64
MIN_CELLS, MAX_CELLS, MIN_ROWS_PER_CELL = 12, 24, 8
MAX_BATCH_VALUES = 2**16  # rows × components or regions


def compute_kd_order(model: ModelSpec) -> Integers:
    """Return the order of the rows in the leaves of k-d trees, one for each of some Voronoi cells.

    In many columns, the cuts of a single tree would put the tails of distant groups into one leaf.
    """
    if model.n <= ROWS_PER_LEAF:
        return np.arange(model.n, dtype=np.intc)
    rows = _standardize(model, model.select_modeled_columns() - model.preprocessing.offsets)
    count = int(np.clip(model.n // MIN_REGION_ROWS, 1, MAX_REGIONS))
    centers = rows[np.random.default_rng(0).choice(model.n, count, replace=False)]
    batches = np.array_split(rows, model.n * count // MAX_BATCH_VALUES + 1)
    regions = np.concatenate([vq(batch, centers, check_finite=False)[0].astype(np.uint8) for batch in batches])

    def sort_region(indices: Integers) -> Integers:
        return indices[cKDTree(rows[indices], ROWS_PER_LEAF, balanced_tree=False, compact_nodes=False).indices]

    by_region = np.split(np.argsort(regions, kind="stable"), np.cumsum(np.bincount(regions))[:-1])
    return np.concatenate(map_in_threads(sort_region, by_region, model.thread_count), dtype=np.intc)


def sample_voronoi_labels(model: ModelSpec, rows: Floats, rng: np.random.Generator) -> Integers:
    """Return the Voronoi cells of random rows. Merging is easier than splitting, and dispersed starts inform R-hat."""
    rows = _standardize(model, rows)
    count = int(
        min(int(rng.integers(MIN_CELLS, MAX_CELLS + 1)), max(len(rows) // 4, 1), model.partition_prior.max_components)
    )
    return cKDTree(rows[rng.choice(len(rows), count, replace=False)]).query(rows)[1]


def run_kmeans(rows: Floats, max_count: int, rng: np.random.Generator) -> Integers:
    with warnings.catch_warnings(action="ignore"):  # about empty cells
        return kmeans2(rows, int(np.clip(len(rows) // MIN_ROWS_PER_CELL, 1, max_count)), minit="points", rng=rng)[1]


def sample_mixture_labels(
    model: ModelSpec, rows: Floats, records: Floats, rng: np.random.Generator, callback: Callable[[], None]
) -> Integers:
    """Sample each row's component among `records`. `callback` is called for each batch of rows."""
    components = model.select_components(records, np.arange(len(records)), is_predictive=True)
    labels = []
    for batch in np.array_split(rows, len(rows) * len(records) // MAX_BATCH_VALUES + 1):
        callback()
        scores = model.family.compute_log_densities(components, batch) + np.log(records[:, WEIGHT, None])
        sums = np.exp(scores - scores.max(axis=0)).cumsum(axis=0)
        labels.append(np.count_nonzero(sums < rng.random(len(batch)) * sums[-1], axis=0))
    return np.concatenate(labels)


def _standardize(model: ModelSpec, rows: Floats) -> Floats:
    """Scale and round to a grid, so that ties are broken in the same way whatever the data's units."""
    standardized = rows * (GRID_STEPS / model.preprocessing.scales)
    if model.has_missing_cells:
        standardized[np.isnan(standardized)] = 0
    return standardized.round(out=standardized)

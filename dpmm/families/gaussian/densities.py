"""Compiled evaluation of stored Gaussian and Student-t densities."""

from typing import Any

import numpy as np

from ..._core.table import Table
from ..._extensions import load_extension
from ..._resources import map_in_threads
from ..._types import Floats
from ..context import Components, Preprocessing
from .structure import FullCovariance

LOG_ZERO = -1e300  # as in scalar.pxd
BLOCK_CELLS = 4096  # rows × columns that stay in the first-level cache while every density is evaluated on them
MIN_THREADED_COMPONENTS = 200
MAX_REPLICATES, MIN_SIMULATIONS = 4, 2000  # of censored cells: per component, and in all


def compute_log_mixture(structure: FullCovariance, components: Components, rows: Floats, weights: Floats) -> Floats:
    result, shared_densities = np.empty(len(rows)), _build_densities(structure, components)
    log_weights = np.log(weights, out=np.full(len(weights), LOG_ZERO), where=weights > 0)
    lane_count, thread_count = _get_lane_count(components), components.context.thread_count

    def evaluate_block(block: slice) -> None:
        is_incomplete = ~np.isfinite(rows[block]).all(axis=1)
        if not is_incomplete.all():
            table = Table(rows[block][~is_incomplete], lane_count)
            result[block][~is_incomplete] = shared_densities.compute_log_mixture(table, log_weights)
        if is_incomplete.any():
            cells = split_censored_cells(rows[block][is_incomplete], components.context.preprocessing)
            result[block][is_incomplete] = _build_densities(structure, components).compute_marginals(
                *cells, count_replicates(components), log_weights
            )

    block_rows = max(BLOCK_CELLS // rows.shape[1] // 8, 8) * 8
    blocks = [slice(start, start + block_rows) for start in range(0, len(rows), block_rows)]
    map_in_threads(evaluate_block, blocks, thread_count if len(weights) > MIN_THREADED_COMPONENTS else 1)
    return result


def compute_log_densities(structure: FullCovariance, components: Components, rows: Floats) -> Floats:
    densities, is_complete = _build_densities(structure, components), np.isfinite(rows).all(axis=1)
    if is_complete.all():
        return densities.compute_log_densities(Table(np.ascontiguousarray(rows), _get_lane_count(components)))
    result = np.empty((len(components.indices), len(rows)))
    if is_complete.any():
        result[:, is_complete] = densities.compute_log_densities(Table(rows[is_complete], _get_lane_count(components)))
    cells = split_censored_cells(rows[~is_complete], components.context.preprocessing)
    result[:, ~is_complete] = densities.compute_marginals(*cells, MAX_REPLICATES)
    return result


def split_censored_cells(rows: Floats, preprocessing: Preprocessing) -> tuple[Floats, Floats, Floats]:
    """Return the rows with NaN for censored cells, those cells' sides, -1 or 1, and their centered thresholds."""
    sides, thresholds = np.where(np.isinf(rows), np.sign(rows), 0), np.zeros(rows.shape)
    for limit in preprocessing.limits:
        threshold = limit.threshold - preprocessing.offsets[limit.column]
        thresholds[sides[:, limit.column] == limit.side, limit.column] = threshold
    return np.where(sides, np.nan, rows), sides, thresholds


def count_replicates(components: Components) -> int:
    """Return how often to simulate a row's censored cells under each component."""
    return min(-(-MIN_SIMULATIONS // max(len(components.indices), 1)), MAX_REPLICATES)


def _get_lane_count(components: Components) -> int:
    return load_extension("chain", components.context.instruction_set).LANE_COUNT


def _build_densities(structure: FullCovariance, components: Components) -> Any:
    context, arrays = components.context, components.arrays
    student_arguments = (arrays["dof"], arrays["kappa"]) if components.is_predictive else ()
    return load_extension("families.densities", context.instruction_set).Densities(
        structure.build_algebra(context),
        components.indices.astype(np.int64),
        arrays["location"],
        arrays["factor"],
        *student_arguments,
    )

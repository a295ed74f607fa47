"""How unusual rows are under the posterior predictive distribution."""

import numpy as np

from .._types import Floats
from ..data.copies import group_rows
from ..inference.draws import WEIGHT, Draws
from ..inference.model_spec import ModelSpec
from ..inference.observations import Observations
from .merging import MAX_STRAY_SIZE
from .predictive import simulate_rows

DRAW_COUNT = 16
MIN_REFERENCE_ROWS, MAX_REFERENCE_ROWS, MAX_TOTAL_ROWS = 50, 2000, 20_000  # per pattern of missing cells, and in all


def compute_outlier_scores(model: ModelSpec, draws: Draws, rows: Floats, seed: int) -> Floats:
    """Return the share of simulated rows, with the same cells missing, whose density is higher than each row's.

    The density omits stray components, because a fitted outlier has one to itself.
    """
    selection = draws.select(DRAW_COUNT)
    indices, sizes = np.concatenate(selection.record_indices), np.concatenate(selection.sizes)
    indices = indices[(sizes > MAX_STRAY_SIZE) | (sizes == sizes.max())]
    components = model.select_components(draws.records, indices, is_predictive=True)

    def compute_log_density(encoded: Observations) -> Floats:
        return (
            encoded.compute_log_mixture(model.family, components, draws.records[indices, WEIGHT])
            + encoded.log_constants
        )

    is_missing = np.isnan(rows)
    first_rows, codes = np.unique(group_rows(np.packbits(is_missing, axis=1) * 1.0), return_inverse=True)
    masks = is_missing[first_rows]
    count = int(np.clip(MAX_TOTAL_ROWS // max(len(masks), 1), MIN_REFERENCE_ROWS, MAX_REFERENCE_ROWS))
    simulated, scores = simulate_rows(model, draws, count, seed), np.zeros(len(rows))
    log_densities = compute_log_density(model.encode_rows(rows))
    for code in np.flatnonzero(~masks.all(axis=1)):
        reference = np.sort(compute_log_density(model.encode_rows(np.where(masks[code], np.nan, simulated))))
        scores[codes == code] = 1 - np.searchsorted(reference, log_densities[codes == code], "right") / count
    return scores

"""The posterior similarity matrix."""

from typing import Any

import numpy as np
lazy from scipy import sparse

from .._errors import InputError
from .._resources import check_memory
from .._types import Floats, Integers

BATCH_COMPONENTS = 4096


def compute_coclustering(labels: Integers, rows: Any) -> Floats:
    """A row that was not fitted has the label -1, and its probabilities are NaN."""
    n = labels.shape[2]
    try:
        rows = np.arange(n)[slice(None) if rows is None else np.atleast_1d(rows)]
    except IndexError:
        raise InputError(f"rows must be row numbers below {n}, or a mask of that length") from None
    check_memory(f"The matrix for {len(rows):,} rows", 16 * len(rows) ** 2, "Pass a subset as rows.")
    labels = labels[:, :, rows].reshape(-1, len(rows))
    is_unfitted, labels = labels[0] < 0, labels.clip(0)
    max_components = int(labels.max()) + 1
    total, batch_size = np.zeros((len(rows), len(rows))), max(1, BATCH_COMPONENTS // max_components)
    for batch in np.split(labels, range(batch_size, len(labels), batch_size)):
        columns = (batch + max_components * np.arange(len(batch))[:, None]).T.ravel()
        row_starts = np.arange(len(rows) + 1) * len(batch)
        indicators = sparse.csr_array((np.ones(columns.size, np.float32), columns, row_starts)).toarray()
        total += indicators @ indicators.T
    total[is_unfitted] = total[:, is_unfitted] = np.nan
    return total / len(labels)

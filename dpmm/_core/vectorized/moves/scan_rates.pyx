"""The rates of a partial Gibbs scan. The interface is in scan_rates.pxd."""

import numpy as np

cimport cython

from dpmm._core.state cimport State

from ..leave_one_out import score_rows

MAX_FULL_SCAN_ROWS, MIN_STAYING_SHARE = 50_000, 0.99


@cython.final
cdef class ScanRates:
    """A scan visits about `min_cap` rows of each component, and some more rows of low density."""

    def __init__(self, double min_cap):
        self.min_cap = min_cap

    def adapt(self, State state):
        """Fix the caps, so that the row of the r-th lowest density is visited with probability about `min_cap` / r.

        Its odds of starting a component are of the order of 1 / r, so a lower rate would slow births and deaths.
        If hardly any row is likely to move, a full scan costs about three times as much, and mixes the number of
        components far better. Unless the table is large, the caps are then too high to apply.
        """
        log_densities = score_rows(state)
        is_small = state.table.n <= MAX_FULL_SCAN_ROWS
        if is_small and np.mean(np.exp(score_rows(state, True) - log_densities)) > MIN_STAYING_SHARE:
            return self.set_row_caps(np.full(state.table.n, 2 * state.table.n, np.float32))
        ranks = np.empty(state.table.n, np.float32)
        ranks[np.argsort(log_densities, kind="stable")] = np.arange(1, state.table.n + 1)
        sizes = np.asarray(<const int[:state.component_count]> state.list_sizes(), float)
        self.set_row_caps(self.min_cap * np.maximum(float(sizes @ sizes / state.table.n) / ranks, 1))

    def get_row_caps(self):
        return self.row_caps

    def set_row_caps(self, row_caps):
        self.row_caps, self.is_full = row_caps, np.min(row_caps) == np.float32(2 * len(row_caps))
        self.tile_caps = np.maximum.reduceat(row_caps, np.arange(0, len(row_caps), LANES)).astype(float)

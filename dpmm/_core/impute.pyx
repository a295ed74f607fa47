"""Data augmentation for missing and interval-censored cells."""

import numpy as np

cimport cython
from libc.math cimport log
from numpy.random cimport bitgen_t

from .move cimport Move
from .scalar cimport copy_values, sample_exponential, sample_index
from .state cimport State

from .capabilities import Capability


@cython.final
cdef class Imputation(Move):
    """It must follow a ParameterUpdate, and it writes to the table, so no other chain may share that.

    `margins` has shape (n, d, 2), as `FamilyKernel.impute_row` takes them, or (1, d, 2) if all rows have the same. A
    sweep updates every row that has a missing cell, and one in `stride` of the other rows that have a margin.
    """

    cdef const double[:, ::1] recorded
    cdef const double[:, :, ::1] margins
    cdef const int[::1] incomplete_rows, rounded_rows
    cdef int stride
    cdef bint is_regrouping  # whether this sweep computes the statistics anew at its end
    cdef double* values

    def __init__(self, const double[:, ::1] recorded, const double[:, :, ::1] margins, int stride):
        is_incomplete = np.isnan(recorded).any(axis=1)
        if np.shape(margins) not in [(1, recorded.shape[1], 2), (*np.shape(recorded), 2)]:
            raise ValueError(f"margins has shape {np.shape(margins)}; expected {(*np.shape(recorded), 2)}")
        super().__init__("imputation", Capability.IMPUTATION, 0, ["incomplete_row"])
        self.recorded, self.margins, self.stride = recorded, margins, stride
        self.incomplete_rows = np.flatnonzero(is_incomplete).astype(np.intc)
        self.rounded_rows = np.flatnonzero(~is_incomplete & np.any(margins, axis=(1, 2))).astype(np.intc)

    cdef int attach(self, State state) except -1:
        if np.shape(self.recorded) != (state.table.n, state.table.d):
            raise ValueError(f"recorded must match the table's shape ({state.table.n}, {state.table.d})")
        self.values = self.arena.allocate_doubles(state.table.d)
        return Move.attach(self, state)

    cdef int apply(self, bitgen_t* bits) except -1 nogil:
        cdef int i, changed_count = self.incomplete_rows.shape[0] + self.rounded_rows.shape[0] // self.stride
        self.is_regrouping = self.state.is_regrouping_faster(changed_count, self.state.component_count)
        for i in range(self.incomplete_rows.shape[0]):
            self.impute_row(self.incomplete_rows[i], self.update_label(self.incomplete_rows[i], bits), bits)
        i = sample_index(bits, self.stride)
        while i < self.rounded_rows.shape[0]:
            self.impute_row(self.rounded_rows[i], self.state.labels[self.rounded_rows[i]], bits)
            i += self.stride
        self.state.table.version[0] = self.state.table.version[0] + 1
        if self.is_regrouping:
            self.state.regroup_rows(self.state.active_slots, self.state.component_count)
        return 0

    cdef int impute_row(self, int row, int slot, bitgen_t* bits) except -1 nogil:
        cdef const double* margins = &self.margins[min(row, self.margins.shape[0] - 1), 0, 0]
        cdef int* sizes = self.state.sizes
        copy_values(self.values, self.state.table.get_row(row), self.state.table.d)
        self.state.family.impute_row(slot, self.values, &self.recorded[row, 0], margins, bits)
        if self.is_regrouping:  # until then, only the sizes are read
            sizes[self.state.labels[row]] -= 1
            sizes[slot] += 1
            self.state.labels[row] = slot
            self.state.table.set_row(row, self.values)
            return 0
        self.state.unassign_row(row, False)
        self.state.table.set_row(row, self.values)
        return self.state.assign_row(row, slot, False)

    cdef int update_label(self, int row, bitgen_t* bits) except -1 nogil:
        """Return the row's slot after a Metropolis–Hastings step that proposes the slot of a random other row.

        The missing cells are integrated out, because conditioning on their imputed values slows the mixing of labels.
        """
        cdef int n = self.state.table.n, slot = self.state.labels[row], proposal
        cdef double threshold
        if self.state.sizes[slot] == 1:
            return slot
        proposal = self.state.labels[(row + 1 + sample_index(bits, n - 1)) % n]
        if proposal == slot:
            return slot
        self.counts[0].proposals += 1
        threshold = self.compute_log_weight(row, slot, 1) - sample_exponential(bits)
        if threshold < self.compute_log_weight(row, proposal, 0):
            self.counts[0].acceptances += 1
            return proposal
        return slot

    cdef double compute_log_weight(self, int row, int slot, int is_member) except? -1 nogil:
        cdef int other_count = self.state.sizes[slot] - is_member
        cdef double score = self.state.family.score_observed(
            slot, self.state.table.get_row(row), &self.recorded[row, 0]
        )
        return score + log(self.state.get_join_mass(other_count) / other_count)

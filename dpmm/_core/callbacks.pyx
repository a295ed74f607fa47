"""The kernel of a family that is written in NumPy. `dpmm/families/callbacks.py` has the functions that it calls.

A call into Python costs as much as scoring thousands of rows. So whenever a slot's parameters change, one call scores
every row, and the moves then read those scores. The table's first column holds each row's index.
"""

import threading

import numpy as np

cimport cython
from numpy.random cimport bitgen_t

from .family cimport FamilyKernel
from .scalar cimport copy_values

from .capabilities import Capability


cdef enum Status:
    UNSAMPLED, UNSCORED, SCORED_ONE_TILE, SCORED

cdef struct Component:
    Status status
    int size
    double* parameters
    double* scores  # by row


@cython.final
cdef class CallbackKernel(FamilyKernel):
    """`hyperparameters` has the initial values of the learned ones, which are scalars."""

    cdef object callbacks, lock
    cdef object hyperparameters  # an array, whose memory is traced
    cdef Component* components  # by slot

    def __init__(self, callbacks, int parameter_size, dict hyperparameters):
        cdef int i
        capabilities = Capability.LIKELIHOOD | Capability.COMPLETE_AUXILIARIES | Capability.HYPERPARAMETERS
        super().__init__(capabilities, parameter_size, parameter_size)
        self.callbacks, self.lock = callbacks, threading.Lock()
        self.hyperparameters = np.array([*hyperparameters.values()], float)
        cdef double[::1] values = self.hyperparameters
        for i, name in enumerate(hyperparameters):
            self.register_trace(name, &values[i], 1)

    cdef int allocate_slots(self, int capacity) except -1:
        cells = np.asarray(<double[:self.table.n, :self.table.width]> self.table.rows)[:, :self.table.d]
        if not np.array_equal(cells[:, 0], np.arange(self.table.n)):
            raise ValueError("the table's first column must number its rows")
        self.callbacks.set_cells(cells)
        self.components = <Component*> self.arena.allocate(capacity * sizeof(Component))
        return 0

    cdef int initialize_slot(self, int slot) except -1:
        self.components[slot].parameters = self.arena.allocate_doubles(self.parameter_size + self.table.n)
        self.components[slot].scores = self.components[slot].parameters + self.parameter_size
        return 0

    cdef int clear_statistics(self, int slot) except -1 nogil:
        self.components[slot].size = 0
        return 0

    cdef int add_row(self, int slot, int row, bint will_rescore) except -1 nogil:
        self.components[slot].size += 1
        return 0

    cdef int remove_row(self, int slot, int row, bint will_rescore) except -1 nogil:
        self.components[slot].size -= 1
        return 1

    # ---- Parameters

    cdef object gather_parameters(self, const int* slots, int count):
        cdef double[:, ::1] parameters = np.empty((count, self.parameter_size))
        cdef int k
        for k in range(count):
            self.save_parameters(slots[k], &parameters[k, 0])
        return np.asarray(parameters)

    cdef int sample_prior(self, double* out, bitgen_t* bits) except -1 with gil:
        cdef const double[::1] values = self.callbacks.sample_prior(self.hyperparameters, bits.next_uint64(bits.state))
        copy_values(out, &values[0], self.parameter_size)
        return 0

    cdef int sample_auxiliary(self, int slot, bitgen_t* bits) except -1 nogil:
        self.components[slot].status = UNSCORED
        return self.sample_prior(self.components[slot].parameters, bits)

    cdef int propose_parameters(self, int slot, bitgen_t* bits) except -1 nogil:
        """Give a new chain's component its initial value."""
        return self.sample_auxiliary(slot, bits) if self.components[slot].status == UNSAMPLED else 0

    cdef int sample_parameters(self, int slot, bitgen_t* bits) except -1 nogil:
        return self.sample_slots(&slot, 1, bits) if self.components[slot].size else self.sample_auxiliary(slot, bits)

    cdef int sample_slots(self, const int* slots, int count, bitgen_t* bits) except -1 nogil:
        cdef const double[:, ::1] parameters
        cdef int k
        with gil:
            parameters = self.callbacks.update_parameters(
                self.gather_parameters(slots, count), np.asarray(<const int[:count]> slots),
                np.asarray(<const int[:self.table.n]> self.labels), self.hyperparameters, bits.next_uint64(bits.state),
            )
            for k in range(count):
                self.load_parameters(slots[k], &parameters[k, 0])
            return self.score_slots(slots, count)

    cdef int update_hyperparameters(self, const int* slots, int count, bitgen_t* bits) except -1 nogil:
        with gil:
            self.hyperparameters[:] = self.callbacks.update_hyperparameters(
                self.gather_parameters(slots, count), self.hyperparameters, bits.next_uint64(bits.state)
            )
        return self.refresh_hyperparameters()

    cdef int save_parameters(self, int slot, double* out) except -1 nogil:
        copy_values(out, self.components[slot].parameters, self.parameter_size)
        return 0

    cdef int load_parameters(self, int slot, const double* values) except -1 nogil:
        copy_values(self.components[slot].parameters, values, self.parameter_size)
        self.components[slot].status = UNSCORED
        return 0

    cdef int write_predictive(self, int slot, double* out, bitgen_t* bits) except -1 nogil:
        return self.save_parameters(slot, out) if self.components[slot].size else self.sample_prior(out, bits)

    # ---- Scores

    cdef int score_slots(self, const int* slots, int count) except -1:
        cdef const double[:, ::1] scores = self.callbacks.score_rows(self.gather_parameters(slots, count), slice(None))
        cdef int k
        for k in range(count):
            copy_values(self.components[slots[k]].scores, &scores[k, 0], self.table.n)
            self.components[slots[k]].status = SCORED
        return 0

    cdef int score_component(
        self, int slot, const double* tile, const double* floor, double* work, double* out
    ) except -1 nogil:
        cdef int lane
        if self.components[slot].status != SCORED:
            with gil, self.lock:
                if self.components[slot].status != SCORED:
                    self.score_slots(&slot, 1)
        for lane in range(self.table.lane_count):
            out[lane] = self.components[slot].scores[<int> tile[lane]]
        return 1

    cdef int score_auxiliary(self, int slot, const double* tile, double* work, double* out) except -1 nogil:
        """An auxiliary that is not reused is scored only once, so the first call scores no other row."""
        cdef const double[:, ::1] scores
        if self.components[slot].status != UNSCORED:
            return self.score_component(slot, tile, NULL, work, out)
        with gil:
            indices = np.asarray(<const double[:self.table.lane_count]> tile).astype(int)
            scores = self.callbacks.score_rows(self.gather_parameters(&slot, 1), indices)
            copy_values(out, &scores[0, 0], self.table.lane_count)
        self.components[slot].status = SCORED_ONE_TILE
        return 1

    cdef double compute_log_joint(self, int slot) except? -1 nogil:
        """Return the log likelihood, because the family need not have a prior density."""
        cdef double total = 0
        cdef int row
        if self.components[slot].status != SCORED:
            with gil:
                self.score_slots(&slot, 1)
        for row in range(self.table.n):
            total += self.components[slot].scores[row] if self.labels[row] == slot else 0
        return total

"""The sweep loop, and what it records."""

import numpy as np

cimport cython
from libc.math cimport log
from libc.stdint cimport int64_t, uint64_t

from dpmm._core.arena cimport Arena
from dpmm._core.move cimport Move
from dpmm._core.scalar cimport fill_values
from dpmm._core.state cimport State

from .random cimport Rng, seek_stream
from .simd cimport LANES

from dpmm._errors import InputError


cdef enum:
    REBUILD_SWEEPS = 64
    TRACE_HEADER = 4  # K, α, the entropy and the log joint
    RECORD_HEADER = 2  # a component's size and weight

LANE_COUNT, REBUILD_INTERVAL, RECORD_SLOT_COUNT = LANES, REBUILD_SWEEPS, 2


@cython.final
cdef class Chain:
    """Applies its moves in order, once per sweep. Sweep s uses random stream 2s, and its records use stream 2s + 1."""

    cdef readonly State state
    cdef readonly list moves
    cdef readonly int64_t sweep_count
    cdef readonly int trace_width, record_width
    cdef public bint is_cancelled  # set from another thread to stop after the current sweep
    cdef void** move_pointers  # the list cannot be indexed without the GIL
    cdef int move_count
    cdef uint64_t key
    cdef bint samples_parameters, reflects_parameters
    cdef double* saved_parameters
    cdef const int[::1] row_order
    cdef const int[::1] frequencies
    cdef int frequency_bits, total_frequency
    cdef int scratch_slots[2]
    cdef int* member_rows
    cdef int* slot_labels
    cdef Rng* rng
    cdef double[:, ::1] records
    cdef Py_ssize_t record_count
    cdef Arena arena

    def __init__(self, State state, list moves, uint64_t key, const int[::1] row_order, frequencies=None):
        """Row i of the table is row `row_order[i]` of the results.

        With `frequencies`, the records count row i that many times, and the state needs RECORD_SLOT_COUNT more scratch
        slots. The moves still count each row once.
        """
        cdef Move move
        cdef int k
        if state.table.lane_count != LANES or not np.array_equal(np.sort(row_order), np.arange(state.table.n)):
            raise ValueError(f"the table must have {LANES} lanes, and row_order must be a permutation of its rows")
        self.state, self.moves, self.key, self.row_order, self.arena = state, list(moves), key, row_order, Arena()
        self.move_count, self.move_pointers = len(moves), <void**> self.arena.allocate(len(moves) * sizeof(void*))
        for k, move in enumerate(moves):
            if missing := move.required_capabilities & ~state.family.capabilities:
                raise InputError(
                    f"the {move.name} move needs the capability {missing.name}, which {type(state.family).__name__} "
                    "lacks; choose a sampler, prior or data that do not need that move"
                )
            move.attach(state)
            self.move_pointers[k] = <void*> move
            self.samples_parameters |= move.samples_parameters
            self.reflects_parameters |= move.reflects_parameters and state.family.has_predictive
        self.saved_parameters = self.arena.allocate_doubles(state.family.parameter_size)
        self.slot_labels, self.total_frequency = self.arena.allocate_ints(state.capacity), state.table.n
        if frequencies is not None:
            if np.shape(frequencies) != (state.table.n,) or np.min(frequencies) < 1:
                raise ValueError(f"frequencies must be {state.table.n} positive integers")
            self.frequencies, self.member_rows = frequencies, self.arena.allocate_ints(state.table.n)
            self.total_frequency, self.frequency_bits = int(np.sum(frequencies)), int(np.max(frequencies)).bit_length()
            self.scratch_slots[0], self.scratch_slots[1] = state.acquire_slot(), state.acquire_slot()
        self.trace_width = TRACE_HEADER + state.family.traced_count
        self.record_width = RECORD_HEADER + state.family.predictive_size + state.family.parameter_size
        self.records = np.empty((64, self.record_width))
        self.rng = <Rng*> self.arena.allocate(sizeof(Rng))
        seek_stream(self.rng, key, 0)
        state.rebuild_statistics()
        for k in range(state.component_count):
            state.family.propose_parameters(state.active_slots[k], &self.rng.bits)
        state.sample_parameters(&self.rng.bits)

    cdef int run_sweep(self) except -1 nogil:
        cdef int k
        self.sweep_count += 1
        seek_stream(self.rng, self.key, 2 * self.sweep_count)
        for k in range(self.move_count):
            (<Move> self.move_pointers[k]).apply(&self.rng.bits)
        if self.sweep_count % REBUILD_SWEEPS == 0:
            self.state.rebuild_statistics()
        return 0

    def advance(self, int64_t sweep_count):
        """Run this many sweeps, recording nothing."""
        with nogil:
            while sweep_count > 0 and not self.is_cancelled:
                self.run_sweep()
                sweep_count -= 1

    def draw(
        self, int64_t sweep_count, int64_t warmup, int64_t thin, double[:, ::1] trace, int64_t label_stride,
        int[:, ::1] labels, int64_t mixture_stride,
    ):
        """Run `sweep_count` sweeps. Returns the rows of `trace` and `labels` that were filled, and the records.

        Draw i is at sweep `warmup + (i + 1) * thin`. It fills a row of `trace`, and if i is a multiple of the stride,
        a row of `labels` or one mixture's records. The moves' statistics restart when warm-up ends.
        """
        cdef int64_t stop = self.sweep_count + sweep_count, index
        cdef int trace_count = 0, label_count = 0
        if min(thin, label_stride, mixture_stride) < 1 or min(sweep_count, warmup) < 0:
            raise ValueError("thin and the strides must be positive, and sweep_count and warmup non-negative")
        draws = range(max(self.sweep_count - warmup, 0) // thin, max(stop - warmup, 0) // thin)
        check_buffer("trace", trace.shape[0], trace.shape[1], len(draws), self.trace_width)
        required_count = len(draws[(label_stride - draws.start % label_stride) % label_stride::label_stride])
        check_buffer("labels", labels.shape[0], labels.shape[1], required_count, self.state.table.n)
        self.record_count = 0
        with nogil:
            while self.sweep_count < stop and not self.is_cancelled:
                if self.sweep_count == warmup:
                    self.reset_statistics()
                self.run_sweep()
                if self.sweep_count <= warmup or (self.sweep_count - warmup) % thin:
                    continue
                index = (self.sweep_count - warmup) // thin - 1
                self.write_trace(&trace[trace_count, 0])
                trace_count += 1
                if index % label_stride == 0:
                    self.write_labels(&labels[label_count, 0])
                    label_count += 1
                if index % mixture_stride == 0:
                    self.write_records()
        records = np.array(self.records[:self.record_count])
        return np.asarray(trace[:trace_count]), np.asarray(labels[:label_count]), records

    def get_state(self):
        """Return the labels, α, the learned hyperparameters and the components' parameters.

        With the table and the moves' states, these are the whole state if `sweep_count % REBUILD_INTERVAL == 0`.
        """
        cdef int[::1] labels = np.empty(self.state.table.n, np.intc)
        cdef double[::1] hyperparameters = np.empty(self.state.family.traced_count)
        cdef double[:, ::1] parameters = np.empty((self.state.component_count, self.state.family.parameter_size))
        cdef int k
        self.write_labels(&labels[0])
        for k in range(self.state.family.traced_count):
            hyperparameters[k] = self.state.family.traced_values[k][0]
        for k in range(self.state.component_count):
            self.state.family.save_parameters(self.state.active_slots[k], &parameters[k, 0])
        return np.asarray(labels), self.state.partition_prior.alpha, np.asarray(hyperparameters), np.asarray(parameters)

    def set_state(
        self, int64_t sweep_count, double alpha, const double[::1] hyperparameters, const double[:, ::1] parameters
    ):
        """Restore what `get_state` returned. The state must have been built with its labels."""
        cdef int k
        shapes = (len(hyperparameters),), (parameters.shape[0], parameters.shape[1])
        expected = (self.state.family.traced_count,), (self.state.component_count, self.state.family.parameter_size)
        if shapes != expected:
            raise ValueError(f"hyperparameters and parameters have shapes {shapes}; expected {expected}")
        self.sweep_count = sweep_count
        self.state.partition_prior.set_alpha(alpha)
        for k in range(self.state.family.traced_count):
            self.state.family.traced_values[k][0] = hyperparameters[k]
        self.state.family.refresh_hyperparameters()
        for k in range(self.state.component_count):
            self.state.family.load_parameters(self.state.active_slots[k], &parameters[k, 0])

    cdef int reset_statistics(self) except -1 with gil:
        for move in self.moves:
            move.reset_statistics()
        return 0

    cdef int write_trace(self, double* out) except -1 nogil:
        cdef const int* sizes = self.state.list_sizes()
        cdef int count = self.state.component_count, k
        cdef double entropy = 0, log_joint = self.state.partition_prior.compute_log_partition(sizes, count), share
        for k in range(count):
            share = sizes[k] / <double> self.state.table.n
            entropy -= share * log(share)
            log_joint += self.state.family.compute_log_joint(self.state.active_slots[k])
        out[0], out[1], out[2], out[3] = count, self.state.partition_prior.alpha, entropy, log_joint
        for k in range(self.state.family.traced_count):
            out[TRACE_HEADER + k] = self.state.family.traced_values[k][0]
        return 0

    cdef void write_labels(self, int* out) noexcept nogil:
        cdef const int* slots = self.state.labels
        cdef const int* row_order = &self.row_order[0]
        cdef int* slot_labels = self.slot_labels
        cdef int k, i
        for k in range(self.state.component_count):
            slot_labels[self.state.active_slots[k]] = k
        for i in range(self.state.table.n):
            out[row_order[i]] = slot_labels[slots[i]]

    cdef int write_records(self) except -1 nogil:
        """Write one record per component, in the order of their labels, and a last one for a new component.

        A record holds the size, the predictive weight, the predictive density, and the parameters (zeros if new).
        """
        cdef int count = self.state.component_count, k, slot
        cdef double new_mass = self.state.partition_prior.get_predictive_new_mass(count)
        cdef double total_mass = self.total_frequency + count * self.state.partition_prior.offset + new_mass
        cdef double* record
        if self.record_count + count >= self.records.shape[0]:
            with gil:
                self.records = np.resize(self.records, (2 * (self.record_count + count), self.record_width))
        seek_stream(self.rng, self.key, 2 * self.sweep_count + 1)
        if not self.samples_parameters:
            self.state.sample_parameters(&self.rng.bits)
        for k in range(count + 1):
            slot = self.state.active_slots[k] if k < count else self.state.empty_slot
            record = &self.records[self.record_count + k, 0]
            if self.frequency_bits and k < count:
                slot = self.repeat_rows(slot, record + RECORD_HEADER + self.state.family.predictive_size)
            record[0] = self.state.sizes[slot]
            record[1] = (self.state.get_join_mass(self.state.sizes[slot]) if k < count else new_mass) / total_mass
            self.state.family.write_predictive(slot, record + RECORD_HEADER, &self.rng.bits)
            record += RECORD_HEADER + self.state.family.predictive_size
            if k < count:
                self.write_parameters(slot, record)
            else:
                fill_values(record, 0, self.state.family.parameter_size)
        self.record_count += count + 1
        return 0

    cdef int write_parameters(self, int slot, double* out) except -1 nogil:
        """Overrelaxed parameters would give autocorrelated quantiles, so they are sampled anew for the record alone."""
        if not self.reflects_parameters:
            return self.state.family.save_parameters(slot, out)
        self.state.family.save_parameters(slot, self.saved_parameters)
        self.state.family.sample_parameters(slot, &self.rng.bits)
        self.state.family.save_parameters(slot, out)
        return self.state.family.load_parameters(slot, self.saved_parameters)

    cdef int repeat_rows(self, int slot, double* parameters) except -1 nogil:
        """Return a scratch slot that has each row of `slot` as often as its frequency, and parameters given those.

        The statistics are doubled once per binary digit of the frequencies. `parameters` is scratch memory.
        """
        cdef int count = self.state.family.list_rows(slot, self.member_rows), bit, i
        cdef int current = self.scratch_slots[0], other = self.scratch_slots[1]
        self.state.clear_slot(current)
        for bit in range(self.frequency_bits - 1, -1, -1):
            if self.state.sizes[current]:
                self.state.family.merge_statistics(other, current, current)
                self.state.sizes[other] = 2 * self.state.sizes[current]
                current, other = other, current
            for i in range(count):
                if (self.frequencies[self.member_rows[i]] >> bit) & 1:
                    self.state.count_row(self.member_rows[i], current, False)
        self.state.family.save_parameters(slot, parameters)
        self.state.family.load_parameters(current, parameters)
        self.state.family.propose_parameters(current, &self.rng.bits)
        self.state.family.sample_parameters(current, &self.rng.bits)
        return current


cdef int check_buffer(str name, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t min_rows, int width) except -1:
    if rows < min_rows or columns != width:
        raise ValueError(f"{name} has shape ({rows}, {columns}); expected ({min_rows} or more, {width})")
    return 0

"""The defaults of the family contract, which is documented in family.pxd."""

import numpy as np

cimport cython
from libc.string cimport memcpy

from .arena cimport Arena
from .scalar cimport LOG_ZERO, fill_values

from .capabilities import Capability


cdef int raise_not_implemented(FamilyKernel kernel, const char* method) except -1 with gil:
    raise NotImplementedError(f"{type(kernel).__name__} does not implement {method.decode()}")


cdef class FamilyKernel:
    def __init__(self, capabilities, int parameter_size, int predictive_size):
        self.capabilities, self.has_predictive = capabilities, Capability.PREDICTIVE in capabilities
        self.parameter_size, self.predictive_size = parameter_size, predictive_size
        self.version, self.trace_sizes, self.arena = 1, {}, Arena()

    @cython.final
    cdef int register_trace(self, str name, double* values, int count) except -1:
        cdef double** previous = self.traced_values
        cdef int i
        if name in self.trace_sizes and name != next(reversed(self.trace_sizes)):
            raise ValueError(f"the values of trace {name!r} must be registered consecutively")
        if self.traced_count + count > self.traced_capacity:
            self.traced_capacity = 2 * (self.traced_count + count)
            self.traced_values = <double**> self.arena.allocate(self.traced_capacity * sizeof(double*))
            if previous:
                memcpy(self.traced_values, previous, self.traced_count * sizeof(double*))
        for i in range(count):
            self.traced_values[self.traced_count + i] = values + i
        self.traced_count += count
        self.trace_sizes[name] = self.trace_sizes.get(name, 0) + count
        return 0

    @cython.final
    cdef int list_rows(self, int slot, int* rows) noexcept nogil:
        cdef int count = 0, row
        for row in range(self.table.n):
            if self.labels[row] == slot:
                rows[count] = row
                count += 1
        return count

    def score_stored(self, Table table, const double[:, ::1] values, bint is_predictive):
        """Return the log density of each row under what save_parameters or write_predictive wrote: (len(values), n).

        The kernel must belong to no chain. It is not thread-safe.
        """
        cdef int lane_count = table.lane_count, k, tile
        cdef double[:, ::1] result = np.full((len(values), table.tile_count * lane_count), LOG_ZERO)
        cdef double[::1] scratch = np.empty(table.d * lane_count)
        cdef double* work = &scratch[0]
        cdef double floor[MAX_LANES]
        if self.labels or values.shape[1] != (self.predictive_size if is_predictive else self.parameter_size):
            raise ValueError("the kernel must belong to no chain, and values must have one column per stored value")
        if self.table is None:
            self.table = table
            self.allocate_slots(1)
            self.initialize_slot(0)
        elif (table.d, lane_count) != (self.table.d, self.table.lane_count):
            raise ValueError(f"the table must have {self.table.d} columns and {self.table.lane_count} lanes, as before")
        self.table = table
        fill_values(floor, LOG_ZERO, lane_count)
        with nogil:
            for k in range(len(values)):
                if is_predictive:
                    self.load_predictive(0, &values[k, 0])
                    for tile in range(table.tile_count):
                        self.score_predictive(0, table.get_tile(tile), 0, floor, work, &result[k, tile * lane_count])
                else:
                    self.load_parameters(0, &values[k, 0])
                    self.score_tiles(0, table.tiles, table.tile_count, table.width * lane_count, 0, work, &result[k, 0])
        return np.asarray(result)[:, :table.n]

    cdef int allocate_slots(self, int capacity) except -1:
        return raise_not_implemented(self, "allocate_slots")

    cdef int initialize_slot(self, int slot) except -1:
        return 0

    cdef int clear_statistics(self, int slot) except -1 nogil:
        return raise_not_implemented(self, "clear_statistics")

    cdef int add_row(self, int slot, int row, bint will_rescore) except -1 nogil:
        return raise_not_implemented(self, "add_row")

    cdef int add_rows(self, int slot, const int* rows, int count) except -1 nogil:
        cdef int i
        for i in range(count):
            self.add_row(slot, rows[i], False)
        return 0

    cdef int remove_row(self, int slot, int row, bint will_rescore) except -1 nogil:
        return raise_not_implemented(self, "remove_row")

    cdef int sample_parameters(self, int slot, bitgen_t* bits) except -1 nogil:
        return raise_not_implemented(self, "sample_parameters")

    cdef int sample_slots(self, const int* slots, int count, bitgen_t* bits) except -1 nogil:
        cdef int k
        for k in range(count):
            self.sample_parameters(slots[k], bits)
        return 0

    cdef int load_predictive(self, int slot, const double* values) except -1 nogil:
        return raise_not_implemented(self, "load_predictive")

    cdef int standardize_parameters(self, int slot) except -1 nogil:
        return 0

    cdef int save_parameters(self, int slot, double* out) except -1 nogil:
        return raise_not_implemented(self, "save_parameters")

    cdef int load_parameters(self, int slot, const double* values) except -1 nogil:
        return raise_not_implemented(self, "load_parameters")

    cdef int write_predictive(self, int slot, double* out, bitgen_t* bits) except -1 nogil:
        return raise_not_implemented(self, "write_predictive")

    cdef double compute_log_joint(self, int slot) except? -1 nogil:
        return self.compute_log_evidence(slot)

    cdef int score_predictive(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        return raise_not_implemented(self, "score_predictive")

    cdef int score_component(
        self, int slot, const double* tile, const double* floor, double* work, double* out
    ) except -1 nogil:
        return raise_not_implemented(self, "score_component")

    cdef int score_tiles(
        self, int slot, const double* tiles, int count, int stride, double log_mass, double* work, double* out
    ) except -1 nogil:
        cdef double floor[MAX_LANES]
        cdef int lane_count = self.table.lane_count, lane
        fill_values(floor, LOG_ZERO, lane_count)
        for _ in range(count):
            if not self.score_component(slot, tiles, floor, work, out):
                fill_values(out, LOG_ZERO, lane_count)
            for lane in range(lane_count):
                out[lane] += log_mass
            tiles += stride
            out += lane_count
        return 0

    cdef int sample_auxiliary(self, int slot, bitgen_t* bits) except -1 nogil:
        return self.sample_parameters(slot, bits)

    cdef int score_auxiliary(self, int slot, const double* tile, double* work, double* out) except -1 nogil:
        self.score_tiles(slot, tile, 1, 0, 0, work, out)
        return 1

    cdef int convert_to_auxiliary(self, int slot) except -1 nogil:
        return 0

    cdef int convert_to_component(self, int slot, bitgen_t* bits) except -1 nogil:
        return 0

    cdef int score_lane_auxiliaries(
        self, const double* tile, double* variates, bitgen_t* bits, double* work, double* out
    ) except -1 nogil:
        return raise_not_implemented(self, "score_lane_auxiliaries")

    cdef int complete_lane_auxiliary(self, int slot, int row, const double* variates, bitgen_t* bits) except -1 nogil:
        return raise_not_implemented(self, "complete_lane_auxiliary")

    cdef int merge_statistics(self, int slot, int first, int second) except -1 nogil:
        return raise_not_implemented(self, "merge_statistics")

    cdef int propose_parameters(self, int slot, bitgen_t* bits) except -1 nogil:
        return 0

    cdef double compute_log_evidence(self, int slot) except? -1 nogil:
        return raise_not_implemented(self, "compute_log_evidence")

    cdef int update_hyperparameters(self, const int* slots, int count, bitgen_t* bits) except -1 nogil:
        return raise_not_implemented(self, "update_hyperparameters")

    cdef int refresh_hyperparameters(self) except -1 nogil:
        self.version += 1
        return 0

    cdef double score_observed(self, int slot, const double* values, const double* recorded) except? -1 nogil:
        return raise_not_implemented(self, "score_observed")

    cdef int impute_row(
        self, int slot, double* values, const double* recorded, const double* margins, bitgen_t* bits
    ) except -1 nogil:
        return raise_not_implemented(self, "impute_row")

    @cython.final
    cdef double score_row(self, int slot, const double* values, double* tile) except? -1 nogil:
        cdef int lane_count = self.table.lane_count, column
        cdef double scores[MAX_LANES]
        for column in range(self.table.d):
            fill_values(tile + column * lane_count, values[column], lane_count)
        self.score_tiles(slot, tile, 1, 0, 0, tile + self.table.d * lane_count, scores)
        return scores[0]

    cdef int prepare_screen(self, const int* slots, int count, bint is_predictive) except -1 nogil:
        return 0

    cdef int screen_slots(
        self, const int* slots, int count, const double* log_masses, const double* tile, const double* floor,
        double* work, int* keep,
    ) except -1 nogil:
        cdef int k
        for k in range(count):
            keep[k] = 1
        return 0

    cdef int prepare_leave_one_out(self, int slot) except -1 nogil:
        return 0

    cdef int score_leave_one_out(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        if self.has_predictive:
            return self.score_predictive(slot, tile, members, floor, work, out)
        return self.score_component(slot, tile, floor, work, out)

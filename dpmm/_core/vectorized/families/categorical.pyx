"""Independent categorical columns, under Dirichlet priors.

A row's level numbers are packed into the bits of as few cells as possible, and each indexes a table of its group. A
missing cell has the number of the group's total, whose predictive probability is 1, so it needs no imputation.
"""

import numpy as np

cimport cython
from libc.math cimport log
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..simd cimport *
from .discrete cimport (
    MIN_PSEUDO_COUNT, STALE, Component, DirichletKernel, LogProducts, get_log_product, get_posterior, limit_product
)
from .linalg cimport LogProduct, multiply_log_product

from dpmm._core.capabilities import Capability


cdef enum:
    BATCH_TILES = 4
    HISTOGRAM_BITS = 10  # which is also the widest field
    MIN_HISTOGRAM_ROWS = 128
    MAX_RUN_LENGTH = 10  # so that a product of pseudo-counts cannot overflow


# Consecutive fields of one cell that have the same number of bits. Their tables are consecutive too.
cdef struct Run:
    int cell
    int shift
    int bit_count
    int length


@cython.final
cdef class CategoricalKernel(DirichletKernel):
    """`fields` has each column's cell, shift and number of bits. Sweeps are faster if equal widths are adjacent."""

    cdef Run* runs
    cdef int run_count
    cdef int* packed_level_counts  # in the order of the fields

    def __init__(self, level_counts, fields, hyperparameters):
        if not 2 <= fields[:, 2].min() <= fields[:, 2].max() <= HISTOGRAM_BITS:
            raise ValueError(f"each field must have from 2 to {HISTOGRAM_BITS} bits")
        order, runs = np.lexsort(fields[:, 1::-1].T), []
        starts = np.empty_like(order)
        starts[order] = np.cumsum(1 << fields[order, 2]) - (1 << fields[order, 2])
        super().__init__(Capability(0), level_counts, starts, np.sum(1 << fields[:, 2]), hyperparameters)
        for cell, shift, bit_count in fields[order].tolist():
            if not (shift and runs[len(runs) - 1][2] == bit_count and runs[len(runs) - 1][3] < MAX_RUN_LENGTH):
                runs.append([cell, shift, bit_count, 0])
            runs[len(runs) - 1][3] += 1
        self.runs, self.run_count = <Run*> self.arena.copy_ints(np.ravel(runs)), len(runs)
        self.packed_level_counts = self.arena.copy_ints(level_counts[order])

    cdef int allocate_slots(self, int capacity) except -1:
        if self.table.d != self.runs[self.run_count - 1].cell + 1:
            raise ValueError(f"the table must have {self.runs[self.run_count - 1].cell + 1} columns")
        return DirichletKernel.allocate_slots(self, capacity)

    cdef void count_row(self, Component* component, const double* row, double sign) noexcept nogil:
        cdef double* counts = component.statistics
        cdef const int* level_counts = self.packed_level_counts
        cdef double is_observed
        cdef int64_t packed
        cdef int level
        cdef Run run
        for run in self.runs[:self.run_count]:
            packed = <int64_t> row[run.cell] >> run.shift
            for _ in range(run.length):
                level = packed & ((1 << run.bit_count) - 1)
                is_observed = level < level_counts[0]
                counts[level] += sign * is_observed
                counts[level_counts[0]] += sign * is_observed
                packed, counts, level_counts = packed >> run.bit_count, counts + (1 << run.bit_count), level_counts + 1

    cdef int add_rows(self, int slot, const int* rows, int count) except -1 nogil:
        """Count the values of several fields at once, in a joint histogram whose margins are then added."""
        cdef double* counts = self.components[slot].statistics
        cdef const int* level_counts = self.packed_level_counts
        cdef const double* cells
        cdef int histogram[1 << HISTOGRAM_BITS]
        cdef int width = self.table.width, field_count, mask, i, field, level
        cdef Run run
        if count < MIN_HISTOGRAM_ROWS:
            return DirichletKernel.add_rows(self, slot, rows, count)
        self.components[slot].version = STALE
        for run in self.runs[:self.run_count]:
            cells = self.table.get_row(0) + run.cell
            while run.length:
                field_count = min(HISTOGRAM_BITS // run.bit_count, run.length)
                mask = (1 << field_count * run.bit_count) - 1
                memset(histogram, 0, (mask + 1) * sizeof(int))
                for i in range(count):
                    histogram[(<int64_t> cells[<Py_ssize_t> rows[i] * width] >> run.shift) & mask] += 1
                for i in range(mask + 1):
                    for field in range(field_count if histogram[i] else 0):
                        level = (i >> field * run.bit_count) & ((1 << run.bit_count) - 1)
                        if level < level_counts[field]:
                            counts[(field << run.bit_count) + level] += histogram[i]
                            counts[(field << run.bit_count) + level_counts[field]] += histogram[i]
                counts, level_counts = counts + (field_count << run.bit_count), level_counts + field_count
                run.shift, run.length = run.shift + field_count * run.bit_count, run.length - field_count
        return 0

    cdef void cache_predictive(self, Component* component) noexcept nogil:
        """Cache the log of the product of the totals, for a new row and then for one of the component's."""
        cdef LogProduct products[2]
        cdef double total
        cdef int group, i
        products[0] = products[1] = LogProduct(0, 1)
        for group in range(self.group_count):
            total = component.posterior[self.starts[group] + self.level_counts[group]]
            multiply_log_product(&products[0], total)
            multiply_log_product(&products[1], max(total - 1, MIN_PSEUDO_COUNT))
        for i in range(2):
            component.cached[i] = products[i].total + log(products[i].product)

    cdef int score_predictive(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        cdef Component* component = get_posterior(self, slot)
        cdef const double* table = component.posterior
        cdef vec own_counts = select_scalars(members, 1, 0)
        cdef LogProducts result
        cdef uvec packed
        cdef Run run
        result = LogProducts(-select_scalars(members, component.cached[1], component.cached[0]), broadcast(1))
        for run in self.runs[:self.run_count]:
            packed = convert_integers((<const vec*> tile)[run.cell]) >> run.shift
            if run.bit_count == 2:  # a constant lets the compiler choose the lookup outside the loop
                result.product *= multiply_entries(table, packed, own_counts, run.length, 2)
            else:
                result.product *= multiply_entries(table, packed, own_counts, run.length, run.bit_count)
            table += run.length << run.bit_count
            limit_product(&result)
        (<vec*> out)[0] = get_log_product(&result)
        return 1

    cdef int score_tiles(
        self, int slot, const double* tiles, int count, int stride, double log_mass, double* work, double* out
    ) except -1 nogil:
        cdef const double* tables = self.components[slot].log_parameters
        cdef int first = 0
        while first + BATCH_TILES <= count:
            self.score_batch(tables, tiles, BATCH_TILES, stride, log_mass, <vec*> out + first)
            first, tiles = first + BATCH_TILES, tiles + BATCH_TILES * stride
        while first < count:
            self.score_batch(tables, tiles, 1, stride, log_mass, <vec*> out + first)
            first, tiles = first + 1, tiles + stride
        return 0

    cdef inline void score_batch(
        self, const double* tables, const double* tiles, int count, int stride, double log_mass, vec* out
    ) noexcept nogil:
        cdef vec totals[BATCH_TILES]
        cdef uvec packed[BATCH_TILES]
        cdef Run run
        cdef int t
        for t in range(count):
            totals[t] = broadcast(log_mass)
        for run in self.runs[:self.run_count]:
            for t in range(count):
                packed[t] = convert_integers((<const vec*> (tiles + t * stride))[run.cell]) >> run.shift
            if run.bit_count == 2:
                add_entries(totals, packed, count, tables, run.length, 2)
            else:
                add_entries(totals, packed, count, tables, run.length, run.bit_count)
            tables += run.length << run.bit_count
        for t in range(count):
            out[t] = totals[t]


cdef inline vec multiply_entries(
    const double* table, uvec packed, vec own_counts, int length, int bit_count
) noexcept nogil:
    cdef vec product = broadcast(1)
    for _ in range(length):
        product *= vmax(look_up(table, packed, 1 << bit_count) - own_counts, broadcast(MIN_PSEUDO_COUNT))
        table, packed = table + (1 << bit_count), packed >> bit_count
    return product


cdef inline void add_entries(
    vec* totals, uvec* packed, int count, const double* table, int length, int bit_count
) noexcept nogil:
    cdef int t
    for _ in range(length):
        for t in range(count):
            totals[t] += look_up(table, packed[t], 1 << bit_count)
            packed[t] >>= bit_count
        table += 1 << bit_count


def pack_levels(
    const double[:, :] rows, const double[::1] levels, const int[::1] level_counts, const int[:, ::1] fields
):
    """Return the packed cells, and each row's number of values that are neither a level nor NaN; they become missing.

    `levels` has each column's values, concatenated.
    """
    cdef double[:, ::1] cells = np.zeros((len(rows), np.max(fields[:, 0]) + 1))
    cdef int[::1] unseen_counts = np.zeros(len(rows), np.intc)
    cdef const double* values
    cdef Py_ssize_t row
    cdef int column, level, index
    with nogil:
        for row in range(rows.shape[0]):
            values = &levels[0]
            for column in range(level_counts.shape[0]):
                level = level_counts[column]
                for index in range(level_counts[column]):
                    level = index if values[index] == rows[row, column] else level
                unseen_counts[row] += (level == level_counts[column]) & (rows[row, column] == rows[row, column])
                cells[row, fields[column, 0]] += <int64_t> level << fields[column, 1]
                values += level_counts[column]
    return np.asarray(cells), np.asarray(unseen_counts)

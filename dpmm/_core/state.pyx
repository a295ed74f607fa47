"""The state of one chain. The interface is in state.pxd."""

import numpy as np

cimport cython

from .arena cimport Arena


@cython.final
cdef class State:
    def __init__(
        self, Table table, FamilyKernel family, PartitionKernel partition_prior, const int[::1] labels,
        int scratch_slot_count,
    ):
        """`labels` must use each of 0..K-1. `scratch_slot_count` is the sum of what the moves declare."""
        cdef int padded_count = table.tile_count * table.lane_count, i
        if len(labels) != table.n or np.min(labels) < 0 or not np.bincount(labels).all():
            raise ValueError(f"labels must have shape ({table.n},) and use each of 0..K-1")
        if family.table is not None:
            raise ValueError("a family kernel can belong to only one chain")
        self.table, self.family, self.partition_prior, self.arena = table, family, partition_prior, Arena()
        self.capacity = table.n + 1 + scratch_slot_count
        self.labels, self.sizes = self.arena.allocate_ints(padded_count), self.arena.allocate_ints(self.capacity)
        self.active_slots = self.arena.allocate_ints(self.capacity)
        self.active_sizes = self.arena.allocate_ints(self.capacity)
        self.free_slots = self.arena.allocate_ints(self.capacity)
        self.grouped_rows, self.group_ends = self.arena.allocate_ints(table.n), self.arena.allocate_ints(self.capacity)
        family.table, family.labels = table, self.labels
        family.allocate_slots(self.capacity)
        for _ in range(np.max(labels) + 1):
            self.activate_slot(self.acquire_slot())
        self.empty_slot = self.acquire_slot()
        for i in range(padded_count):
            self.labels[i] = labels[i] if i < table.n else -1
        self.rebuild_statistics()

    cdef int acquire_slot(self) except -1 nogil:
        if not self.free_count:
            return self.initialize_next_slot()
        self.free_count -= 1
        return self.free_slots[self.free_count]

    cdef int initialize_next_slot(self) except -1 with gil:
        if self.initialized_count == self.capacity:
            raise RuntimeError(f"all {self.capacity} slots are in use: a move exceeded its scratch_slot_count")
        self.family.initialize_slot(self.initialized_count)
        self.clear_slot(self.initialized_count)
        self.initialized_count += 1
        return self.initialized_count - 1

    cdef int release_slot(self, int slot) except -1 nogil:
        self.free_slots[self.free_count] = slot
        self.free_count += 1
        return self.clear_slot(slot)

    cdef int clear_slot(self, int slot) except -1 nogil:
        self.sizes[slot] = 0
        return self.family.clear_statistics(slot)

    cdef int rebuild_slot(self, int slot) except -1 nogil:
        cdef int row
        self.clear_slot(slot)
        for row in range(self.table.n):
            if self.labels[row] == slot:
                self.count_row(row, slot, False)
        return 0

    cdef int rebuild_statistics(self) except -1 nogil:
        cdef int k, row
        for k in range(self.component_count):
            self.clear_slot(self.active_slots[k])
        for row in range(self.table.n):
            self.count_row(row, self.labels[row], False)
        return 0

    cdef int regroup_rows(self, const int* slots, int count) except -1 nogil:
        cdef int n = self.table.n, start = 0, k, row
        cdef const int* labels = self.labels
        cdef int* sizes = self.sizes
        cdef int* ends = self.group_ends
        cdef int* rows = self.grouped_rows
        for k in range(count):
            self.clear_slot(slots[k])
        for row in range(n):
            sizes[labels[row]] += 1
        for k in range(count):
            ends[slots[k]] = start
            start += sizes[slots[k]]
        for row in range(n):
            k = ends[labels[row]]
            ends[labels[row]], rows[k] = k + 1, row
        for k in range(count):
            self.family.add_rows(slots[k], rows + ends[slots[k]] - sizes[slots[k]], sizes[slots[k]])
        return 0

    cdef void activate_slot(self, int slot) noexcept nogil:
        self.active_slots[self.component_count] = slot
        self.component_count += 1

    cdef void deactivate_slot(self, int slot) noexcept nogil:
        cdef int k = 0
        while self.active_slots[k] != slot:
            k += 1
        self.component_count -= 1
        self.active_slots[k] = self.active_slots[self.component_count]

    cdef const int* list_sizes(self) noexcept nogil:
        cdef int k
        for k in range(self.component_count):
            self.active_sizes[k] = self.sizes[self.active_slots[k]]
        return self.active_sizes

    cdef int sample_parameters(self, bitgen_t* bits) except -1 nogil:
        return self.family.sample_slots(self.active_slots, self.component_count, bits)

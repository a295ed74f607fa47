cimport cython
from numpy.random cimport bitgen_t

from .arena cimport Arena
from .family cimport FamilyKernel
from .partition_prior cimport PartitionKernel
from .scalar cimport LOG_ZERO
from .table cimport Table


@cython.final
cdef class State:
    # One chain's partition, kept consistent with the family's sufficient statistics.
    # Slots are reused, so no result may depend on a slot's number, only on its index in `active_slots`.
    cdef readonly Table table
    cdef readonly FamilyKernel family
    cdef readonly PartitionKernel partition_prior
    cdef int* labels  # each row's slot, or -1 while it has none; padded with -1 to whole tiles
    cdef int* sizes  # by slot
    cdef int* active_slots  # those of the partition's components
    cdef readonly int component_count
    cdef readonly int capacity  # one slot per row, `empty_slot`, and the moves' scratch slots
    cdef int empty_slot  # never has rows; it stands for a new component in records
    cdef int* free_slots
    cdef int free_count, initialized_count
    cdef int* active_sizes
    cdef int* grouped_rows  # this and the next, which is by slot, are scratch for regroup_rows
    cdef int* group_ends
    cdef Arena arena

    cdef int acquire_slot(self) except -1 nogil  # an empty, inactive slot; raises if `capacity` is exhausted
    cdef int initialize_next_slot(self) except -1 with gil
    cdef int release_slot(self, int slot) except -1 nogil
    cdef int clear_slot(self, int slot) except -1 nogil
    cdef int rebuild_slot(self, int slot) except -1 nogil
    cdef int rebuild_statistics(self) except -1 nogil  # discards the rounding error of past updates
    # Compute these slots' statistics anew, in batches. Every label must be among them.
    cdef int regroup_rows(self, const int* slots, int count) except -1 nogil
    cdef void activate_slot(self, int slot) noexcept nogil
    cdef void deactivate_slot(self, int slot) noexcept nogil
    cdef const int* list_sizes(self) noexcept nogil  # in the order of `active_slots`
    cdef int sample_parameters(self, bitgen_t* bits) except -1 nogil

    cdef inline int count_row(self, int row, int slot, bint will_rescore) except -1 nogil:
        """Add a row to a slot's statistics without changing its label."""
        self.sizes[slot] += 1
        return self.family.add_row(slot, row, will_rescore)

    cdef inline int assign_row(self, int row, int slot, bint will_rescore) except -1 nogil:
        self.labels[row] = slot
        return self.count_row(row, slot, will_rescore)

    cdef inline int unassign_row(self, int row, bint will_rescore) except -1 nogil:
        cdef int slot = self.labels[row]
        self.labels[row] = -1
        self.sizes[slot] -= 1
        if not self.family.remove_row(slot, row, will_rescore):
            self.rebuild_slot(slot)
        return 0

    cdef inline bint is_regrouping_faster(self, int changed_count, int slot_count) noexcept nogil:
        """Compare regroup_rows with removing and adding each of the rows that have changed."""
        return changed_count > self.table.n // 8 and self.table.n >= 16 * slot_count

    cdef inline double get_join_mass(self, int size) noexcept nogil:
        """The prior mass with which a row joins a component that has `size` other rows."""
        return size + self.partition_prior.offset if size else 0

    cdef inline int screen_slots(
        self, const int* slots, int count, const double* log_masses, const double* tile, const double* floor,
        double* work, int* kept_slots,
    ) except -1 nogil:
        """List and count the slots that the family's screen keeps, except those whose log mass is LOG_ZERO."""
        cdef int kept_count = 0, k
        # The flags are computed first, because a store whose address depends on a score stalls every later load.
        self.family.screen_slots(slots, count, log_masses, tile, floor, work, kept_slots)
        for k in range(count):
            if kept_slots[k] and log_masses[slots[k]] > LOG_ZERO:
                kept_slots[kept_count] = slots[k]
                kept_count += 1
        return kept_count

"""Split–merge by sequential allocation (Dahl & Newcomb 2022).

Components are chosen uniformly, and then an anchor row in each, so that small components get as many proposals as large
ones. Rows are allocated in batches that grow with the number already allocated, so whole tiles can be scored at once.
"""

cimport cython
from libc.math cimport INFINITY, log
from numpy.random cimport bitgen_t

from dpmm._core.family cimport FamilyKernel
from dpmm._core.move cimport Move
from dpmm._core.scalar cimport LOG_ZERO, sample_exponential, sample_index
from dpmm._core.state cimport State
from dpmm._core.table cimport set_lane

from ..random cimport get_rng, next_double, sample_uniforms
from ..simd cimport *

from dpmm._core.capabilities import Capability

# Predictives are fixed within a batch, so larger batches lower the merge acceptance rate. A large component therefore
# gets many batches.
cdef double MIN_BATCHES = 8, ROWS_PER_BATCH = 128

cdef enum:
    SPLIT, MERGE  # indices of the statistics


cdef inline double get_split_probability(int component_count) noexcept nogil:
    # Most merges are rejected without scoring any row, and there are more pairs than components.
    return 1.0 / max(component_count, 6)


@cython.final
cdef class SplitMerge(Move):
    """Any parameters that the family's evidence integrates out must be resampled before they are next used.

    A proposal for more rows than `row_budget` is made only with probability `row_budget` / rows, to bound its cost.
    """

    cdef FamilyKernel family
    cdef int proposal_count
    cdef double row_budget
    cdef int merged_slot  # this and the next are scratch slots
    cdef int split_slots[2]
    cdef int* rows
    cdef int* sides  # for each of `rows`, an index into split_slots
    cdef double* tile
    cdef double* work

    def __init__(self, int proposal_count, double row_budget=INFINITY):
        super().__init__("split_merge", Capability.SPLIT_MERGE, 3, ["split", "merge"])
        self.proposal_count, self.row_budget = proposal_count, row_budget

    cdef int attach(self, State state) except -1:
        self.family, self.merged_slot = state.family, state.acquire_slot()
        self.split_slots[0], self.split_slots[1] = state.acquire_slot(), state.acquire_slot()
        self.rows, self.sides = self.arena.allocate_ints(state.table.n), self.arena.allocate_ints(state.table.n)
        self.tile = <double*> allocate_vectors(self.arena, state.table.d)
        self.work = <double*> allocate_vectors(self.arena, state.table.d)
        return Move.attach(self, state)

    cdef int apply(self, bitgen_t* bits) except -1 nogil:
        for _ in range(self.proposal_count):
            if next_double(get_rng(bits)) < get_split_probability(self.state.component_count):
                self.propose_split(bits)
            elif self.state.component_count > 1:
                self.propose_merge(bits)
        return 0

    cdef inline bint is_skipped(self, int size, bitgen_t* bits) noexcept nogil:
        """A split and its reverse have the same `size`, so skipping does not enter the acceptance ratio."""
        return size > self.row_budget and next_double(get_rng(bits)) * size > self.row_budget

    cdef int propose_split(self, bitgen_t* bits) except -1 nogil:
        cdef int count = self.state.component_count, slot = self.state.active_slots[sample_index(bits, count)]
        cdef int size = self.state.sizes[slot], i
        cdef double threshold
        if size < 2 or not self.state.partition_prior.get_new_mass(count) or self.is_skipped(size, bits):
            return 0
        self.counts[<int> SPLIT].proposals += 1
        self.list_rows(slot, self.rows)
        self.swap_random_row(0, 0, size, bits)
        self.swap_random_row(1, 1, size, bits)
        threshold = self.allocate_rows(size, -1, -INFINITY, bits)
        for i in range(2):
            self.family.propose_parameters(self.split_slots[i], bits)
        threshold -= sample_exponential(bits)
        if threshold < self.compute_log_ratio(self.split_slots, slot, count):
            self.counts[<int> SPLIT].acceptances += 1
            for i in range(size):
                self.state.labels[self.rows[i]] = self.split_slots[self.sides[i]]
            self.state.deactivate_slot(slot)
            self.state.activate_slot(self.split_slots[0])
            self.state.activate_slot(self.split_slots[1])
            self.split_slots[0], self.split_slots[1] = slot, self.state.acquire_slot()
        return 0

    cdef int propose_merge(self, bitgen_t* bits) except -1 nogil:
        cdef int count = self.state.component_count, first = sample_index(bits, count), size, first_size, i
        cdef int pair[2]
        cdef double threshold
        pair[0] = self.state.active_slots[first]
        pair[1] = self.state.active_slots[(first + 1 + sample_index(bits, count - 1)) % count]
        first_size = self.state.sizes[pair[0]]
        size = self.state.sizes[self.merged_slot] = first_size + self.state.sizes[pair[1]]
        if self.is_skipped(size, bits):
            return 0
        self.counts[<int> MERGE].proposals += 1
        self.family.merge_statistics(self.merged_slot, pair[0], pair[1])
        self.family.propose_parameters(self.merged_slot, bits)
        # The probability of the reverse allocation is at most 1, so most merges are rejected before it is computed.
        threshold = self.compute_log_ratio(pair, self.merged_slot, count - 1)
        threshold -= sample_exponential(bits)
        if not threshold < 0:
            return 0
        self.list_rows(pair[0], self.rows)
        self.list_rows(pair[1], self.rows + first_size)
        self.swap_random_row(0, 0, first_size, bits)
        self.swap_random_row(1, first_size, size, bits)
        if self.allocate_rows(size, pair[1], threshold, bits) > threshold:
            self.counts[<int> MERGE].acceptances += 1
            for i in range(size):
                self.state.labels[self.rows[i]] = self.merged_slot
            self.state.deactivate_slot(pair[0])
            self.state.deactivate_slot(pair[1])
            self.state.activate_slot(self.merged_slot)
            self.state.release_slot(pair[0])
            self.merged_slot = pair[1]
        return 0

    cdef double compute_log_ratio(self, const int* pair, int merged_slot, int count) except? -1 nogil:
        """Return the log acceptance ratio of the split, without its allocation probability.

        `count` is the number of components in the merged state.
        """
        cdef double first = self.state.sizes[pair[0]], second = self.state.sizes[pair[1]], size = first + second
        cdef double forward = get_split_probability(count) / (size * (size - 1))
        cdef double reverse = (1 - get_split_probability(count + 1)) / ((count + 1) * first * second)
        cdef double total = log(self.state.partition_prior.get_new_mass(count) * reverse / forward)
        total += self.compute_log_weight(pair[0])
        total += self.compute_log_weight(pair[1])
        return total - self.compute_log_weight(merged_slot)

    cdef inline double compute_log_weight(self, int slot) except? -1 nogil:
        cdef double log_prior = self.state.partition_prior.compute_log_component(self.state.sizes[slot])
        return log_prior + self.family.compute_log_evidence(slot)

    cdef void list_rows(self, int slot, int* rows) noexcept nogil:
        cdef lane_mask members
        cdef int tile
        for tile in range(self.state.table.tile_count):
            members = get_member_lanes(self.state.labels, tile, slot)
            while members:
                rows[0] = tile * LANES + find_first_lane(members)
                rows += 1
                members &= members - 1

    cdef inline int swap_random_row(self, int index, int start, int stop, bitgen_t* bits) noexcept nogil:
        """Swap a random element of rows[start:stop] to `index`, and return it."""
        cdef int source = start + <int> (next_double(get_rng(bits)) * (stop - start))
        self.rows[index], self.rows[source] = self.rows[source], self.rows[index]
        return self.rows[index]

    cdef double allocate_rows(self, int size, int second_slot, double threshold, bitgen_t* bits) except? -1 nogil:
        """Allocate the rows to the split slots, in random order after the two anchors. Returns the log probability.

        If `second_slot` is not -1, the rows' labels determine their sides. Stops once the result is below `threshold`.
        """
        cdef double total = 0, growth = log(size) / (MIN_BATCHES + size / ROWS_PER_BATCH), log_prior_odds
        cdef int batch_start = 0, batch_stop = 2, start, i
        self.sides[0], self.sides[1] = 0, 1
        self.state.clear_slot(self.split_slots[0])
        self.state.clear_slot(self.split_slots[1])
        while total > threshold:
            for i in range(batch_start, batch_stop):
                self.state.count_row(self.rows[i], self.split_slots[self.sides[i]], batch_stop == batch_start + 1)
            if batch_stop == size:
                break
            batch_start, batch_stop = batch_stop, min(size, batch_stop + max(1, <int> (batch_stop * growth)))
            log_prior_odds = log(
                self.state.get_join_mass(self.state.sizes[self.split_slots[1]])
                / self.state.get_join_mass(self.state.sizes[self.split_slots[0]])
            )
            start = batch_start
            while start < batch_stop:
                total += self.allocate_tile(
                    start, min(LANES, batch_stop - start), size, second_slot, log_prior_odds, bits
                )
                start += LANES
        return total

    cdef inline double allocate_tile(
        self, int start, int count, int size, int second_slot, double log_prior_odds, bitgen_t* bits
    ) except? -1 nogil:
        """Choose the sides of `count` rows, at most LANES. Returns the log probability."""
        cdef vec scores[2]
        cdef vec floor = broadcast(LOG_ZERO), log_odds, odds, log_probabilities
        cdef lane_mask is_second = 0
        cdef int lane, row, side
        for lane in range(count):
            row = self.swap_random_row(start + lane, start + lane, size, bits)
            set_lane(self.tile, lane, LANES, self.state.table.get_row(row), self.state.table.d)
            is_second |= (self.state.labels[row] == second_slot) << lane
        for side in range(2):
            scores[side] = floor
            self.family.score_predictive(
                self.split_slots[side], self.tile, 0, <double*> &floor, self.work, <double*> &scores[side]
            )
        log_odds = vmin(vmax(scores[1] - scores[0] + log_prior_odds, broadcast(-30)), broadcast(30))
        odds = vexp(log_odds)
        if second_slot < 0:
            is_second = less_than(sample_uniforms(get_rng(bits)) * (odds + 1), odds)
        for lane in range(count):
            self.sides[start + lane] = (is_second >> lane) & 1
        log_probabilities = select_lanes(is_second, log_odds, broadcast(0)) - vlog(odds + 1)
        return sum_lanes(select_lanes((1 << count) - 1, log_probabilities, broadcast(0)))

"""A sweep for overlapping components, which scores each row under the components of its neighbors only.

It conditions on every component's parameters and on a Gamma(size + offset) variate as its mass. The rows are then
independent, given that no component becomes empty. The tiles of even and of odd index are updated in turn, in *blocks*
of consecutive tiles. A block's *candidates* are the labels of its rows of the other parity, and sometimes that of a
random row of that parity. A row whose label is a candidate moves among the candidates, and any other row stays.

That is exact, with no bound on the scores that are skipped: the candidates depend only on rows that are being held
fixed, and each contains one of those rows, so it cannot become empty. The number of components never changes, so
another move must create and remove them.

Two antithetic steps compensate for conditioning on parameters. A label is proposed half the total weight away from its
current position in the cumulative weights, and the masses and parameters are overrelaxed.
"""

import numpy as np

cimport cython
from libc.math cimport log
from libc.string cimport memcpy
from numpy.random cimport bitgen_t

from dpmm._core.scalar cimport sample_index
from dpmm._core.state cimport State

from ..overrelaxation cimport reflect_gamma
from ..random cimport sample_uniforms
from ..simd cimport *
from .conditional cimport ConditionalSweep, Workspace
from .scan_rates cimport ScanRates

from dpmm._core.capabilities import Capability


cdef enum:
    CHUNK_BLOCKS = 16


@cython.final
cdef class BlockedSweep(ConditionalSweep):
    """It calls `standardize_parameters`, so a ParameterUpdate must follow, after any collapsed moves.

    `rates` are those of the Gibbs scan that follows. If that visits every row, this move does nothing.
    """

    cdef ScanRates rates
    cdef int block_tiles
    cdef int parity, first_tile  # of the tiles that are being updated; the first block starts at or before tile 0
    # By slot: the last sweep's mass, and the shape under which it was a Gamma variate at the end of that sweep, or 0.
    # It is then independent of the partition, so it stays valid while other moves change the slot's rows.
    cdef double* masses
    cdef double* shapes
    cdef int* previous_slots  # those whose shape may not be 0
    cdef int previous_count

    def __init__(self, int block_rows, ScanRates rates, int thread_count, map_function):
        super().__init__("blocked", Capability.LIKELIHOOD, 0, thread_count, map_function)
        self.block_tiles, self.reflects_parameters = 2 * max(block_rows // (2 * LANES), 1), True
        self.rates = rates

    cdef int attach(self, State state) except -1:
        cdef Py_ssize_t tile_count = self.block_tiles // 2
        self.masses = self.arena.allocate_doubles(state.capacity)
        self.shapes = self.arena.allocate_doubles(state.capacity)
        self.previous_slots = self.arena.allocate_ints(state.capacity)
        ConditionalSweep.attach(self, state)
        return self.allocate_workspaces((tile_count * LANES + 2) * (tile_count + 1))

    def get_state(self):
        slots = [self.state.active_slots[k] for k in range(self.state.component_count)]
        masses = [self.masses[slot] if self.shapes[slot] else 0.0 for slot in slots]
        shapes = [self.shapes[slot] for slot in slots]
        return super().get_state() | {"masses": np.array(masses), "shapes": np.array(shapes)}

    def set_state(self, arrays):
        super().set_state(arrays)
        self.previous_count = self.state.component_count
        for k, mass, shape in zip(range(self.previous_count), arrays["masses"], arrays["shapes"], strict=True):
            slot = self.previous_slots[k] = self.state.active_slots[k]
            self.masses[slot], self.shapes[slot] = mass, shape

    cdef int apply(self, bitgen_t* bits) except -1 nogil:
        cdef int tile_count = self.state.table.tile_count, parity, k, slot
        if self.rates.is_full:
            return 0
        self.update_masses(bits)
        memcpy(self.new_labels, self.state.labels, tile_count * LANES * sizeof(int))
        for parity in range(2):
            self.parity, self.first_tile = parity, -2 * sample_index(bits, self.block_tiles // 2)
            self.update_chunks((tile_count - self.first_tile - 1) // (CHUNK_BLOCKS * self.block_tiles) + 1, bits)
        self.apply_labels(self.state.active_slots, self.state.component_count)
        self.previous_count = self.state.component_count
        for k in range(self.previous_count):
            slot = self.previous_slots[k] = self.state.active_slots[k]
            self.shapes[slot] = self.state.get_join_mass(self.state.sizes[slot])
            self.family.standardize_parameters(slot)
        return 0

    cdef void update_masses(self, bitgen_t* bits) noexcept nogil:
        cdef double shape
        cdef int k, slot
        for k in range(self.state.component_count):
            slot = self.state.active_slots[k]
            shape = self.state.get_join_mass(self.state.sizes[slot])
            self.masses[slot] = reflect_gamma(bits, self.masses[slot], self.shapes[slot], shape)
            self.log_masses[slot] = log(max(self.masses[slot], 1e-200))
        for k in range(self.previous_count):
            self.shapes[self.previous_slots[k]] = 0

    cdef int update_chunk(self, int chunk, Workspace workspace) except -1 nogil:
        cdef int start = self.first_tile + chunk * CHUNK_BLOCKS * self.block_tiles
        for _ in range(CHUNK_BLOCKS):
            if max(start, 0) + self.parity < self.state.table.tile_count:
                self.update_block(max(start, 0), min(start + self.block_tiles, self.state.table.tile_count), workspace)
            start += self.block_tiles
        return 0

    cdef inline int update_block(self, int start, int stop, Workspace workspace) except -1 nogil:
        cdef int count = self.list_candidates(start, stop, workspace), first = start + self.parity, k, slot, t
        cdef int tile_count = (stop - first + 1) // 2
        cdef vec* scores = workspace.scores
        if count > 1:
            for k in range(count):
                slot = workspace.candidates[k]
                self.family.score_tiles(
                    slot, self.state.table.get_tile(first), tile_count, 2 * self.state.table.d * LANES,
                    self.log_masses[slot], workspace.work, <double*> &scores[k * tile_count],
                )
            for t in range(tile_count):
                self.update_tile(first + 2 * t, scores + t, tile_count, count, scores + count * tile_count, workspace)
        for k in range(count):
            workspace.positions[workspace.candidates[k]] = 0
        return 0

    cdef inline int list_candidates(self, int start, int stop, Workspace workspace) noexcept nogil:
        cdef const int* labels = self.new_labels
        cdef int n = self.state.table.n, count = 0, tile, row
        for tile in range(start + 1 - self.parity, stop, 2):
            for row in range(tile * LANES, min((tile + 1) * LANES, n)):
                count = add_candidate(workspace.candidates, workspace.positions, count, labels[row])
        row = sample_index(&workspace.rng.bits, 2 * n)
        if row < n and (row // LANES) % 2 != self.parity:
            count = add_candidate(workspace.candidates, workspace.positions, count, labels[row])
        return count

    cdef inline void update_tile(
        self, int tile, const vec* scores, int stride, int count, vec* sums, Workspace workspace
    ) noexcept nogil:
        """The weights are cheap upper bounds. A proposal is accepted with probability true weight / bound."""
        cdef int* labels = self.new_labels + tile * LANES
        cdef vec best = scores[0], total = broadcast(0), low = total, high = total, score = total, target
        cdef uvec indices = count_below(total, total)
        cdef lane_mask is_moving = 0
        cdef int k, lane, position, slot
        for k in range(1, count):
            best = vmax(best, scores[k * stride])
        sums[0] = total
        for k in range(count):
            total += vexp_upper_bound(scores[k * stride] - best)
            sums[k + 1] = total
        for lane in range(LANES):
            position = workspace.positions[labels[lane]] if labels[lane] >= 0 else 0
            is_moving |= (position > 0) << lane
            low = replace_lane(low, lane, get_lane(&sums[max(position - 1, 0)], lane))
            high = replace_lane(high, lane, get_lane(&sums[position], lane))
        target = low + (high - low) * sample_uniforms(workspace.rng) + total * 0.5
        target = select_lanes(less_than(target, total), target, target - total)
        if not is_moving & (less_than(target, low) | less_than(high, target)):
            return
        for k in range(1, count):
            indices += count_below(sums[k], target)
        for lane in range(LANES):
            score = replace_lane(score, lane, get_lane(&scores[get_index(indices, lane) * stride], lane))
        score -= best
        is_moving &= less_than(sample_uniforms(workspace.rng) * vexp_upper_bound(score), vexp(score))
        for lane in range(LANES):  # with no branch, which would be unpredictable
            slot = workspace.candidates[get_index(indices, lane)]
            labels[lane] ^= (labels[lane] ^ slot) & -((is_moving >> lane) & 1)


cdef inline int add_candidate(int* candidates, int* positions, int count, int slot) noexcept nogil:
    if positions[slot]:
        return count
    candidates[count], positions[slot] = slot, count + 1
    return count + 1

"""The ways in which a Gibbs sweep proposes new components. The interface is in proposals.pxd."""

from dpmm._core.arena cimport Arena
from dpmm._core.scalar cimport LOG_ZERO, sample_index

from ..simd cimport *

from dpmm._core.capabilities import Capability


cdef class NewComponentProposal:
    def __init__(self, int count, required_capabilities, int scratch_slot_count):
        self.count, self.required_capabilities, self.arena = count, required_capabilities, Arena()
        self.scratch_slot_count, self.scores = scratch_slot_count, allocate_vectors(self.arena, count)

    cdef int attach(self, State state) except -1:
        self.state, self.work = state, <double*> allocate_vectors(self.arena, state.table.d)
        return 0

    cdef int begin_sweep(self, bitgen_t* bits) except -1 nogil:
        return 0

    cdef int score_proposals(self, int tile, bitgen_t* bits) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int recycle_slot(self, int slot, int tile, bitgen_t* bits) except -1 nogil:
        return self.state.release_slot(slot)

    cdef int take_proposal(self, int index, int row, bitgen_t* bits) except -1 nogil:
        return self.state.acquire_slot()

    cdef int end_recycling(self) except -1 nogil:
        return 0


cdef inline int score_auxiliary(NewComponentProposal proposal, int slot, int tile, vec* out) except -1 nogil:
    return proposal.state.family.score_auxiliary(
        slot, proposal.state.table.get_tile(tile), proposal.work, <double*> out
    )


cdef int* acquire_slots(NewComponentProposal proposal, int count) except NULL:
    cdef int* slots = proposal.arena.allocate_ints(count)
    cdef int j
    for j in range(count):
        slots[j] = proposal.state.acquire_slot()
    return slots


cdef class PriorPredictive(NewComponentProposal):
    """The collapsed sampler's single proposal (Neal 2000, Algorithm 3). Its scores are cached."""

    cdef vec* tile_scores
    cdef int* tile_versions

    def __init__(self):
        super().__init__(1, Capability.PREDICTIVE, 0)
        self.is_collapsed = True

    cdef int attach(self, State state) except -1:
        self.tile_scores = allocate_vectors(self.arena, state.table.tile_count)
        self.tile_versions = self.arena.allocate_ints(state.table.tile_count)
        return NewComponentProposal.attach(self, state)

    cdef int score_proposals(self, int tile, bitgen_t* bits) except -1 nogil:
        cdef int version = self.state.family.version + self.state.table.version[0]
        cdef vec floor = broadcast(LOG_ZERO)
        if self.tile_versions[tile] != version:
            self.tile_versions[tile], self.tile_scores[tile] = version, floor
            self.state.family.score_predictive(
                self.state.empty_slot, self.state.table.get_tile(tile), 0, <double*> &floor, self.work,
                <double*> &self.tile_scores[tile],
            )
        self.scores[0] = self.tile_scores[tile]
        return 0


cdef class FreshAuxiliaries(NewComponentProposal):
    """New auxiliaries for every row (Neal 2000, Algorithm 8). A singleton's own component is its first auxiliary."""

    cdef int recycled_slot  # -1 if there is none

    def __init__(self, int count, required_capabilities, int held_slot_count):
        super().__init__(count, required_capabilities, held_slot_count + 1)  # and the recycled slot
        self.recycled_slot = -1

    cdef int build_auxiliary(self, int index, int row, bitgen_t* bits) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int recycle_slot(self, int slot, int tile, bitgen_t* bits) except -1 nogil:
        self.recycled_slot = slot
        self.state.family.convert_to_auxiliary(slot)
        return score_auxiliary(self, slot, tile, &self.scores[0])

    cdef int take_proposal(self, int index, int row, bitgen_t* bits) except -1 nogil:
        cdef int slot = self.recycled_slot
        if index or slot < 0:
            return self.build_auxiliary(index, row, bits)
        self.recycled_slot = -1
        return slot

    cdef int end_recycling(self) except -1 nogil:
        if self.recycled_slot >= 0:
            self.state.release_slot(self.recycled_slot)
        self.recycled_slot = -1
        return 0


cdef class LaneAuxiliaries(FreshAuxiliaries):
    """Samples only the variates that each auxiliary's score depends on, and the rest if the auxiliary is chosen."""

    cdef double* variates

    def __init__(self, int count):
        super().__init__(count, Capability.LIKELIHOOD | Capability.LANE_AUXILIARIES, 0)

    cdef int attach(self, State state) except -1:
        self.variates = self.arena.allocate_doubles(<Py_ssize_t> self.count * state.family.lane_auxiliary_size * LANES)
        return FreshAuxiliaries.attach(self, state)

    cdef inline double* get_variates(self, int index) noexcept nogil:
        return self.variates + <Py_ssize_t> index * self.state.family.lane_auxiliary_size * LANES

    cdef int score_proposals(self, int tile, bitgen_t* bits) except -1 nogil:
        cdef int j
        for j in range(self.count):
            self.state.family.score_lane_auxiliaries(
                self.state.table.get_tile(tile), self.get_variates(j), bits, self.work, <double*> &self.scores[j]
            )
        return 0

    cdef int build_auxiliary(self, int index, int row, bitgen_t* bits) except -1 nogil:
        cdef int slot = self.state.acquire_slot()
        self.state.family.complete_lane_auxiliary(slot, row, self.get_variates(index), bits)
        return slot


cdef class SlotAuxiliaries(FreshAuxiliaries):
    """Samples each lane's auxiliaries into slots, for a family that lacks LANE_AUXILIARIES."""

    cdef int* slots

    def __init__(self, int count):
        super().__init__(count, Capability.LIKELIHOOD, count * LANES)

    cdef int attach(self, State state) except -1:
        FreshAuxiliaries.attach(self, state)
        self.slots = acquire_slots(self, self.count * LANES)
        return 0

    cdef int score_proposals(self, int tile, bitgen_t* bits) except -1 nogil:
        cdef vec scores
        cdef int j
        for j in range(self.count * LANES):
            self.state.family.sample_auxiliary(self.slots[j], bits)
            score_auxiliary(self, self.slots[j], tile, &scores)
            self.scores[j // LANES] = select_lanes(1 << (j % LANES), scores, self.scores[j // LANES])
        return 0

    cdef int build_auxiliary(self, int index, int row, bitgen_t* bits) except -1 nogil:
        cdef int position = index * LANES + row % LANES, slot = self.slots[position]
        self.slots[position] = self.state.acquire_slot()
        return slot


cdef class ReusedAuxiliaries(NewComponentProposal):
    """Auxiliaries that are kept from row to row, and resampled for each sweep (Favaro & Teh 2013)."""

    cdef int* slots

    def __init__(self, int count):
        super().__init__(count, Capability.LIKELIHOOD, count)

    cdef int attach(self, State state) except -1:
        NewComponentProposal.attach(self, state)
        self.slots = acquire_slots(self, self.count)
        return 0

    cdef int begin_sweep(self, bitgen_t* bits) except -1 nogil:
        cdef int j
        for j in range(self.count):
            self.state.family.sample_auxiliary(self.slots[j], bits)
        return 0

    cdef int score_proposals(self, int tile, bitgen_t* bits) except -1 nogil:
        cdef int j
        for j in range(self.count):
            score_auxiliary(self, self.slots[j], tile, &self.scores[j])
        return 0

    cdef int recycle_slot(self, int slot, int tile, bitgen_t* bits) except -1 nogil:
        cdef int j = sample_index(bits, self.count)
        self.state.release_slot(self.slots[j])
        self.slots[j] = slot
        self.state.family.convert_to_auxiliary(slot)
        return self.score_proposals(tile, bits)

    cdef int take_proposal(self, int index, int row, bitgen_t* bits) except -1 nogil:
        cdef int slot = self.slots[index]
        self.slots[index] = self.state.acquire_slot()
        self.state.family.sample_auxiliary(self.slots[index], bits)
        return slot

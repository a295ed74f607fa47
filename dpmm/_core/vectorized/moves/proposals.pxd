from numpy.random cimport bitgen_t

from dpmm._core.arena cimport Arena
from dpmm._core.state cimport State

from ..simd cimport vec


cdef class NewComponentProposal:
    # The new components that a Gibbs sweep proposes to each row of a tile. The `count` of them share the mass of a new
    # component equally.
    cdef int count
    cdef bint is_collapsed  # whether the components' parameters are integrated out
    cdef object required_capabilities
    cdef int scratch_slot_count
    cdef vec* scores  # one log density per proposal
    cdef State state
    cdef double* work
    cdef Arena arena

    cdef int attach(self, State state) except -1
    cdef int begin_sweep(self, bitgen_t* bits) except -1 nogil
    cdef int score_proposals(self, int tile, bitgen_t* bits) except -1 nogil
    # Take over the slot of a component whose only row has just been unassigned, and revise that row's proposals.
    cdef int recycle_slot(self, int slot, int tile, bitgen_t* bits) except -1 nogil
    # Return an empty slot for the proposal that the row has chosen. Unless collapsed, it holds an auxiliary.
    cdef int take_proposal(self, int index, int row, bitgen_t* bits) except -1 nogil
    cdef int end_recycling(self) except -1 nogil  # called after recycle_slot, once the row has chosen

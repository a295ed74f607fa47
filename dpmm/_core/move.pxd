"""The contract of a move: one MCMC update that leaves the posterior invariant.

A move sees only the contracts of the family and the partition prior. It is constructed from its settings alone, so that
the state can be sized for it, and the chain then calls `attach`.

The Python method `adapt` is called once, before a new chain's first sweep. What it fixes, and any state that persists
from one sweep to the next, must be covered by the Python methods `get_state` and `set_state`, which checkpoints use.
The defaults cover the acceptance statistics.
"""

from libc.stdint cimport int64_t
from numpy.random cimport bitgen_t

from .arena cimport Arena
from .state cimport State


cdef struct AcceptanceCounts:
    int64_t proposals
    int64_t acceptances


cdef class Move:
    # Set by __init__(name, required_capabilities, scratch_slot_count, statistic_names).
    cdef readonly str name  # its key in checkpoints
    cdef readonly object required_capabilities
    cdef readonly int scratch_slot_count  # the most slots that it holds at once, besides one per row
    cdef readonly tuple statistic_names
    cdef AcceptanceCounts* counts  # one per statistic name
    cdef readonly bint samples_parameters  # whether it leaves every component's parameters up to date
    cdef readonly bint reflects_parameters  # whether it calls the family's standardize_parameters
    cdef Arena arena

    cdef State state

    cdef int attach(self, State state) except -1  # an override allocates its memory, after calling this default
    cdef int apply(self, bitgen_t* bits) except -1 nogil

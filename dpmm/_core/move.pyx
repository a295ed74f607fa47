"""The defaults of the move contract, which is documented in move.pxd."""

import numpy as np

from .arena cimport Arena

from .capabilities import Capability


cdef class Move:
    def __init__(self, str name, required_capabilities=Capability(0), int scratch_slot_count=0, statistic_names=()):
        self.name, self.required_capabilities, self.scratch_slot_count = name, required_capabilities, scratch_slot_count
        self.statistic_names, self.arena = tuple(statistic_names), Arena()
        self.counts = <AcceptanceCounts*> self.arena.allocate(len(statistic_names) * sizeof(AcceptanceCounts))

    cdef int attach(self, State state) except -1:
        if self.state is not None:
            raise ValueError(f"move {self.name!r} already belongs to a chain")
        self.state = state
        return 0

    cdef int apply(self, bitgen_t* bits) except -1 nogil:
        with gil:
            raise NotImplementedError(f"{type(self).__name__} does not implement apply")

    def adapt(self):
        """Fix any tuning that depends on the initial state."""

    def get_statistics(self):
        """Map each statistic's name to its numbers of proposals and acceptances."""
        return {
            name: (self.counts[k].proposals, self.counts[k].acceptances) for k, name in enumerate(self.statistic_names)
        }

    def reset_statistics(self):
        for k in range(len(self.statistic_names)):
            self.counts[k] = AcceptanceCounts(0, 0)

    def get_state(self):
        """Return the named arrays that `set_state` restores."""
        return {f"{name}_counts": np.array(counts, np.int64) for name, counts in self.get_statistics().items()}

    def set_state(self, arrays):
        """Restore what `get_state` returned. A statistic that is absent starts from zero."""
        for k, name in enumerate(self.statistic_names):
            self.counts[k].proposals, self.counts[k].acceptances = map(int, arrays.get(f"{name}_counts", (0, 0)))

"""What the label moves that condition on weights and parameters share. The interface is in conditional.pxd."""

from libc.string cimport memcpy

from dpmm._core.state cimport State

from ..random cimport get_rng, next_word, seek_stream
from ..simd cimport *


cdef class Workspace:
    def __init__(self, State state, Py_ssize_t score_count):
        self.arena = Arena()
        self.rng = <Rng*> self.arena.allocate(sizeof(Rng))
        self.candidates = self.arena.allocate_ints(state.capacity + LANES)  # a screen flags the rows' own slots too
        self.positions = self.arena.allocate_ints(state.capacity)
        self.log_masses = self.arena.allocate_doubles(state.capacity)
        self.scores = allocate_vectors(self.arena, score_count)
        self.work = <double*> allocate_vectors(self.arena, state.table.d)


cdef class ConditionalSweep(Move):
    """Its statistic is that of GibbsSweep. `map_function` is like `map`, and may use `thread_count` threads."""

    def __init__(self, str name, required_capabilities, int scratch_slot_count, int thread_count, map_function):
        super().__init__(name, required_capabilities, scratch_slot_count, ["label"])
        self.thread_count, self.map_function = thread_count, map_function

    cdef int attach(self, State state) except -1:
        self.family, self.log_masses = state.family, self.arena.allocate_doubles(state.capacity)
        self.new_labels = self.arena.allocate_ints(state.table.tile_count * LANES)
        return Move.attach(self, state)

    cdef int allocate_workspaces(self, Py_ssize_t score_count) except -1:
        self.workspaces = [Workspace(self.state, score_count) for _ in range(self.thread_count)]
        self.first_workspace = self.workspaces[0]
        return 0

    cdef int update_chunks(self, int chunk_count, bitgen_t* bits) except -1 nogil:
        self.chunk_count, self.key = chunk_count, next_word(get_rng(bits))
        if self.thread_count == 1:
            return self.update_thread_chunks(0, self.first_workspace)
        with gil:
            list(self.map_function(self.run_thread, range(self.thread_count)))
        return 0

    def run_thread(self, int thread):
        cdef Workspace workspace = self.workspaces[thread]
        with nogil:
            self.update_thread_chunks(thread, workspace)

    cdef int update_thread_chunks(self, int chunk, Workspace workspace) except -1 nogil:
        while chunk < self.chunk_count:
            seek_stream(workspace.rng, self.key, chunk)
            self.update_chunk(chunk, workspace)
            chunk += self.thread_count
        return 0

    cdef int update_chunk(self, int chunk, Workspace workspace) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int apply_labels(self, const int* slots, int count) except -1 nogil:
        cdef int n = self.state.table.n, moved_count = 0, i
        cdef int* labels = self.state.labels
        cdef const int* new_labels = self.new_labels
        for i in range(n):
            moved_count += new_labels[i] != labels[i]
        self.counts[0].proposals += n
        self.counts[0].acceptances += moved_count
        if self.state.is_regrouping_faster(moved_count, count):
            memcpy(labels, new_labels, n * sizeof(int))
            return self.state.regroup_rows(slots, count)
        for i in range(n):
            if new_labels[i] != labels[i]:
                self.state.unassign_row(i, False)
                self.state.assign_row(i, new_labels[i], False)
        return 0

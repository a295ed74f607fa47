from libc.stdint cimport uint64_t
from numpy.random cimport bitgen_t

from dpmm._core.arena cimport Arena
from dpmm._core.family cimport FamilyKernel
from dpmm._core.move cimport Move

from ..random cimport Rng
from ..simd cimport vec


cdef class Workspace:
    # One thread's scratch memory.
    cdef Arena arena
    cdef Rng* rng
    cdef int* candidates
    cdef int* positions  # by slot: one more than its index among the candidates, or 0
    cdef double* log_masses  # by slot
    cdef vec* scores
    cdef double* work


cdef class ConditionalSweep(Move):
    # A label move given the components' weights and parameters, in which rows are independent. They are divided into
    # chunks, each with its own random stream, so results do not depend on the thread count.
    cdef FamilyKernel family
    cdef object map_function
    cdef int thread_count, chunk_count
    cdef uint64_t key
    cdef list workspaces
    cdef Workspace first_workspace  # the list cannot be indexed without the GIL
    cdef double* log_masses  # by slot
    cdef int* new_labels

    cdef int allocate_workspaces(self, Py_ssize_t score_count) except -1  # after attach
    cdef int update_chunks(self, int chunk_count, bitgen_t* bits) except -1 nogil
    cdef int update_thread_chunks(self, int chunk, Workspace workspace) except -1 nogil  # every `thread_count`-th
    cdef int update_chunk(self, int chunk, Workspace workspace) except -1 nogil  # supplied by a subclass
    # Give the state `new_labels`. These and its current labels are all among `slots`.
    cdef int apply_labels(self, const int* slots, int count) except -1 nogil

cimport cython


@cython.final
cdef class Arena:
    # Allocates zeroed blocks, aligned to 64 bytes, that are freed with the arena.
    cdef list blocks

    cdef void* allocate(self, Py_ssize_t byte_count) except NULL
    cdef int* allocate_ints(self, Py_ssize_t count) except NULL
    cdef double* allocate_doubles(self, Py_ssize_t count) except NULL
    cdef double* copy_array(self, values) except NULL
    cdef int* copy_ints(self, values) except NULL

"""Memory management for compiled objects. The interface is in arena.pxd."""

import numpy as np

cimport cython
from libc.string cimport memcpy


@cython.final
cdef class Arena:
    def __cinit__(self):
        self.blocks = []

    cdef void* allocate(self, Py_ssize_t byte_count) except NULL:
        cdef unsigned char[::1] block = np.zeros(byte_count + 64, np.uint8)
        self.blocks.append(block.base)
        return &block[-(<size_t> &block[0]) % 64]

    cdef int* allocate_ints(self, Py_ssize_t count) except NULL:
        return <int*> self.allocate(count * sizeof(int))

    cdef double* allocate_doubles(self, Py_ssize_t count) except NULL:
        return <double*> self.allocate(count * sizeof(double))

    cdef double* copy_array(self, values) except NULL:
        cdef const double[::1] source = np.ascontiguousarray(values, np.float64)
        return <double*> memcpy(self.allocate_doubles(len(source)), &source[0], len(source) * sizeof(double))

    cdef int* copy_ints(self, values) except NULL:
        cdef const int[::1] source = np.ascontiguousarray(values, np.intc)
        return <int*> memcpy(self.allocate_ints(len(source)), &source[0], len(source) * sizeof(int))

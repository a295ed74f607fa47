"""The contract between moves and partition priors.

A prior on partitions of n rows has the Gibbs form  V(k) ∏ⱼ (1 + offset) ... (nⱼ - 1 + offset),  for k components of
sizes nⱼ. So a row joins a component of m other rows with mass m + offset, and a new one with mass V(k + 1) / V(k).
"""

from numpy.random cimport bitgen_t

from .scalar cimport PositivePrior


cdef class PartitionKernel:
    cdef readonly int n
    cdef readonly double alpha
    cdef readonly double offset
    cdef PositivePrior alpha_prior
    cdef int atom_count  # of the random measure G; 0 for infinitely many

    # ---- Supplied by a subclass. The base class cannot be instantiated.

    cdef void set_alpha(self, double alpha) noexcept nogil
    cdef double compute_log_v(self, int component_count) noexcept nogil
    # For the last row, when the others form this many components. With none, it is any positive number.
    cdef double get_new_mass(self, int component_count) noexcept nogil
    cdef double get_predictive_new_mass(self, int component_count) noexcept nogil  # for a row beyond the n
    cdef void sample_atom_count(self, int component_count, bitgen_t* bits) noexcept nogil  # if it is random

    # ---- Derived from those

    # Sample the weights of the occupied components under G, and return the remaining mass.
    cdef double sample_component_weights(
        self, const int* sizes, int count, double* weights, bitgen_t* bits
    ) noexcept nogil
    # Return the next weight in size-biased order, after `atom_index` atoms, and subtract it from `remaining`.
    cdef double break_stick(self, double* remaining, int atom_index, bitgen_t* bits) noexcept nogil
    cdef double get_remaining_concentration(self, int atom_index) noexcept nogil
    cdef double compute_log_component(self, int size) noexcept nogil  # one factor of the product
    cdef double compute_log_partition(self, const int* sizes, int count) noexcept nogil
    cdef void update_alpha(self, const int* sizes, int count, bitgen_t* bits) noexcept nogil

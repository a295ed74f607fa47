"""The operations that dense and diagonal matrices share. The interface is in algebra.pxd."""

import numpy as np

from libc.math cimport log

from dpmm._core.arena cimport Arena
from dpmm._core.scalar cimport LOG_ZERO, copy_values, log_gamma, sample_normal

from ..overrelaxation cimport reflect_gamma, reflect_normal
from ..random cimport MIN_CHI_SQUARE, sample_chi_square
from ..simd cimport broadcast
from .linalg cimport LogProduct, add_dot_products, dot, multiply_log_product, subtract


cdef class Algebra:
    def __init__(self, int d, int block_size):
        cdef int a
        if type(self) is Algebra:
            raise TypeError("Algebra is abstract")
        self.d, self.block_size, self.size, self.arena = d, block_size, d * (block_size + 1) // 2, Arena()
        self.first_scratch, self.second_scratch = self.arena.allocate_doubles(d), self.arena.allocate_doubles(d)
        self.scale_scratch = self.arena.allocate_doubles(self.size)
        self.diagonal_indices = self.arena.allocate_ints(d)
        for a in range(d):
            self.diagonal_indices[a] = a if block_size == 1 else a * (a + 3) // 2

    cdef int allocate_density(self, Density* density) except -1:
        density.location = self.arena.allocate_doubles(self.d + self.size)
        density.factor = density.location + self.d
        return 0

    cdef void copy_density(self, Density* target, const Density* source) noexcept nogil:
        cdef double* location = target.location
        target[0] = source[0]
        target.location, target.factor = location, location + self.d
        copy_values(location, source.location, self.d + self.size)

    cdef double compute_log_determinant(self, const double* factor) noexcept nogil:
        cdef LogProduct determinant = LogProduct(0, 1)
        cdef int a
        for a in range(self.d):
            multiply_log_product(&determinant, factor[self.diagonal_indices[a]])
        return -determinant.total - log(determinant.product)

    cdef void set_matrix(self, Density* density, const double* matrix) noexcept nogil:
        self.factorize(matrix, density.factor)
        density.log_determinant = self.compute_log_determinant(density.factor)

    def compute_matrices(self, const double[:, ::1] factors):
        """Return the packed matrix of each factor."""
        cdef double[:, ::1] result = np.empty_like(factors)
        cdef Py_ssize_t k
        for k in range(len(factors)):
            self.compute_matrix(&factors[k, 0], &result[k, 0])
        return np.asarray(result)

    def compute_factors(self, const double[:, ::1] matrices):
        """Return the factor of each packed matrix."""
        cdef double[:, ::1] result = np.empty_like(matrices)
        cdef Py_ssize_t k
        for k in range(len(matrices)):
            self.factorize(&matrices[k, 0], &result[k, 0])
        return np.asarray(result)

    cdef double compute_distance(self, const double* factor, const double* x, const double* location) noexcept nogil:
        subtract(self.first_scratch, x, location, self.d)
        self.whiten(factor, self.first_scratch, self.second_scratch)
        return dot(self.second_scratch, self.second_scratch, self.d)

    cdef void solve(self, const double* factor, const double* x, double* out, bitgen_t* bits) noexcept nogil:
        cdef int a
        self.whiten(factor, x, self.first_scratch)
        if bits:
            for a in range(self.d):
                self.first_scratch[a] += sample_normal(bits)
        self.whiten_transposed(factor, self.first_scratch, out)

    cdef void multiply(self, const double* matrix, const double* x, double* out) noexcept nogil:
        cdef int a
        for a in range(self.d):
            out[a] = self.multiply_row(matrix, a, x)

    cdef double compute_product_trace(self, const double* left, const double* right) noexcept nogil:
        cdef double total = 2 * dot(left, right, self.size)
        cdef int a
        for a in range(self.d):
            total -= left[self.diagonal_indices[a]] * right[self.diagonal_indices[a]]
        return total

    cdef double compute_log_multigamma(self, double dof) noexcept nogil:
        cdef double total = 0
        cdef int a
        for a in range(self.block_size):
            total += log_gamma((dof - a) / 2)
        return total * (self.d // self.block_size)

    cdef void sample_deviation(self, const double* factor, double scale, double* out, bitgen_t* bits) noexcept nogil:
        cdef int a
        for a in range(self.d):
            out[a] = sample_normal(bits) * scale
        self.unwhiten(factor, out)

    cdef void sample_wishart(self, double* factor, double dof, bitgen_t* bits) noexcept nogil:
        cdef int start, a, b
        copy_values(self.scale_scratch, factor, self.size)
        for start in range(self.d // self.block_size):
            for a in range(self.block_size - 1, -1, -1):
                factor[self.diagonal_indices[start + a]] = sample_chi_square(bits, dof - (self.block_size - 1 - a))
                for b in range(a):
                    factor[self.diagonal_indices[a] - a + b] = sample_normal(bits)
        self.apply_variates(self.scale_scratch, factor)

    cdef void reflect_variates(self, double* variates, double previous_dof, double dof, bitgen_t* bits) noexcept nogil:
        cdef int a, b, deficit
        for a in range(self.d):
            for b in range(a % self.block_size):
                variates[b] = reflect_normal(bits, variates[b])
            variates += a % self.block_size
            deficit = self.block_size - 1 - a % self.block_size
            variates[0] = 2 * reflect_gamma(bits, variates[0] / 2, (previous_dof - deficit) / 2, (dof - deficit) / 2)
            variates[0] = max(variates[0], MIN_CHI_SQUARE)
            variates += 1

    cdef void add_products(self, double* matrix, const vec* columns, int count, int stride) noexcept nogil:
        cdef int a, b
        for a in range(self.d):
            b = a - a % self.block_size
            while b + 3 <= a:
                add_dot_products(matrix, columns + a * stride, columns + b * stride, count, stride, 4)
                matrix, b = matrix + 4, b + 4
            while b <= a:
                add_dot_products(matrix, columns + a * stride, columns + b * stride, count, stride, 1)
                matrix, b = matrix + 1, b + 1

    cdef void score_tiles(
        self, const Density* density, const vec* tiles, int count, int stride, vec* work, vec* out
    ) noexcept nogil:
        cdef int t
        for t in range(count):
            if not self.score(density, tiles + t * stride, 0, broadcast(LOG_ZERO), work, &out[t]):
                out[t] = broadcast(LOG_ZERO)

    cdef void screen(
        self, Density** densities, const int* slots, int count, const double* log_masses, const vec* tile, vec floor,
        vec* work, int* keep,
    ) noexcept nogil:
        cdef int k
        cdef vec scores
        for k in range(count):
            keep[k] = self.score(densities[k], tile, 0, floor - log_masses[slots[k]], work, &scores)

    # ---- Abstract methods, which both subclasses override

    cdef void factorize(self, const double* matrix, double* factor) noexcept nogil:
        pass

    cdef void compute_matrix(self, const double* factor, double* matrix) noexcept nogil:
        pass

    cdef void compute_inverse(self, const double* factor, double* matrix) noexcept nogil:
        pass

    cdef void whiten(self, const double* factor, const double* x, double* out) noexcept nogil:
        pass

    cdef void whiten_transposed(self, const double* factor, const double* x, double* out) noexcept nogil:
        pass

    cdef double multiply_row(self, const double* matrix, int row, const double* x) noexcept nogil:
        pass

    cdef void add_outer(self, double* matrix, double weight, const double* x) noexcept nogil:
        pass

    cdef bint update_factor(self, Density* density, double weight, const double* x) noexcept nogil:
        pass

    cdef void unwhiten(self, const double* factor, double* x) noexcept nogil:
        pass

    cdef void apply_variates(self, const double* scale, double* variates) noexcept nogil:
        pass

    cdef void extract_variates(self, const double* scale, double* factor) noexcept nogil:
        pass

    cdef bint score(
        self, const Density* density, const vec* tile, lane_mask members, vec floor, vec* work, vec* out
    ) noexcept nogil:
        pass

    cdef double score_observed(
        self, const Density* density, const double* inverse, const double* row, const double* recorded
    ) noexcept nogil:
        pass

    cdef void sample_missing(
        self, const Density* density, const double* inverse, double* row, const double* recorded, bitgen_t* bits
    ) noexcept nogil:
        pass

    cdef double score_censored(
        self, const Density* density, const double* inverse, const double* sides, const double* limits, bitgen_t* bits
    ) noexcept nogil:
        pass

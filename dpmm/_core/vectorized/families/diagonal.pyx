"""Diagonal matrices. Every column is a one-dimensional problem, and a factor holds the reciprocals."""

cimport cython
from libc.math cimport isnan, log, sqrt
from numpy.random cimport bitgen_t

from dpmm._core.scalar cimport copy_values, log_normal_tail, sample_normal

from ..random cimport sample_chi_square
from ..simd cimport *
from .algebra cimport Algebra
from .density cimport *
from .linalg cimport *


@cython.final
cdef class DiagonalAlgebra(Algebra):
    def __init__(self, int d):
        super().__init__(d, 1)

    cdef void factorize(self, const double* matrix, double* factor) noexcept nogil:
        cdef int a
        for a in range(self.d):
            factor[a] = 1 / matrix[a]

    cdef void compute_matrix(self, const double* factor, double* matrix) noexcept nogil:
        self.factorize(factor, matrix)

    cdef void compute_inverse(self, const double* factor, double* matrix) noexcept nogil:
        copy_values(matrix, factor, self.d)

    cdef void whiten(self, const double* factor, const double* x, double* out) noexcept nogil:
        cdef int a
        for a in range(self.d):
            out[a] = x[a] * sqrt(factor[a])

    cdef void whiten_transposed(self, const double* factor, const double* x, double* out) noexcept nogil:
        self.whiten(factor, x, out)

    cdef double multiply_row(self, const double* matrix, int row, const double* x) noexcept nogil:
        return matrix[row] * x[row]

    cdef void add_outer(self, double* matrix, double weight, const double* x) noexcept nogil:
        cdef int a
        for a in range(self.d):
            matrix[a] += weight * x[a] * x[a]

    cdef bint update_factor(self, Density* density, double weight, const double* x) noexcept nogil:
        cdef double ratio
        cdef int a, unstable_count = 0
        for a in range(self.d):
            ratio = 1 + weight * density.factor[a] * x[a] * x[a]
            unstable_count += ratio < MIN_DOWNDATE
            density.factor[a] /= ratio
        density.log_determinant = self.compute_log_determinant(density.factor)
        return not unstable_count

    cdef void unwhiten(self, const double* factor, double* x) noexcept nogil:
        cdef int a
        for a in range(self.d):
            x[a] /= sqrt(factor[a])

    cdef void apply_variates(self, const double* scale, double* variates) noexcept nogil:
        cdef int a
        for a in range(self.d):
            variates[a] *= scale[a]

    cdef void extract_variates(self, const double* scale, double* factor) noexcept nogil:
        cdef int a
        for a in range(self.d):
            factor[a] /= scale[a]

    cdef bint score(
        self, const Density* density, const vec* tile, lane_mask members, vec floor, vec* work, vec* out
    ) noexcept nogil:
        # Each group of eight columns shares one logarithm and one comparison with the floor.
        cdef vec total = broadcast(0), product, u
        cdef int start, a
        for start in range(0, self.d, 8):
            if density.profile.power:
                product = broadcast(1)
                for a in range(start, min(start + 8, self.d)):
                    u = tile[a] - density.location[a]
                    product *= compute_student_argument(density, members, u * density.factor[a] * u)
                total += vlog(vmin(product, broadcast(1e300)))
                out[0] = compute_student_score(density, members, total)
            else:
                for a in range(start, min(start + 8, self.d)):
                    u = tile[a] - density.location[a]
                    total += u * density.factor[a] * u
                out[0] = density.profile.constant - total * density.profile.scale
            if less_than(out[0], floor) & ~members == ALL_LANES:
                return False
        return True

    cdef double score_observed(
        self, const Density* density, const double* inverse, const double* row, const double* recorded
    ) noexcept nogil:
        cdef LogProduct precisions = LogProduct(0, 1), arguments = LogProduct(0, 1)
        cdef double q, total = 0
        cdef int a, observed = 0
        for a in range(self.d):
            if not isnan(recorded[a]):
                observed += 1
                multiply_log_product(&precisions, inverse[a])
                q = density.profile.scale * inverse[a] * (row[a] - density.location[a]) ** 2
                if density.profile.power:
                    multiply_log_product(&arguments, 1 + q)
                else:
                    total -= q
        total += (precisions.total + log(precisions.product)) / 2
        total += (density.profile.constant + density.log_determinant / 2) * observed / self.d
        return total - density.profile.power * (arguments.total + log(arguments.product))

    cdef void sample_missing(
        self, const Density* density, const double* inverse, double* row, const double* recorded, bitgen_t* bits
    ) noexcept nogil:
        cdef int a
        for a in range(self.d):
            if isnan(recorded[a]):
                row[a] = density.location[a] + sample_normal(bits) / sqrt(inverse[a])

    cdef double score_censored(
        self, const Density* density, const double* inverse, const double* sides, const double* limits, bitgen_t* bits
    ) noexcept nogil:
        cdef double total = 0, precision
        cdef int a
        for a in range(self.d):
            if sides[a]:
                precision = inverse[a]
                if density.profile.power:
                    precision *= density.profile.scale * sample_chi_square(bits, density.dof)
                total += log_normal_tail(sides[a] * (limits[a] - density.location[a]) * sqrt(precision))
        return total

"""Mixtures of the Gaussian and Student-t densities that chains have stored."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, log
from libc.stdint cimport int64_t

from dpmm._core.arena cimport Arena
from dpmm._core.scalar cimport LOG_PRECISION, LOG_ZERO, log_add_exp
from dpmm._core.table cimport Table

from ..random cimport Rng, seek_stream
from ..simd cimport *
from .algebra cimport Algebra
from .density cimport Density, compute_student_constant, set_gaussian_profile, set_student_profile


@cython.final
cdef class Densities:
    """The densities in rows `indices` of these arrays, which are not copied. Without `dofs`, they are Gaussian."""

    cdef Algebra algebra
    cdef tuple arrays
    cdef Py_ssize_t count
    cdef Density* densities
    cdef Arena arena

    def __init__(
        self, Algebra algebra, const int64_t[::1] indices, const double[:, :] locations, const double[:, :] factors,
        const double[:] dofs=None, const double[:] kappas=None,
    ):
        cdef bint is_gaussian = dofs is None
        cdef Density* density
        cdef Py_ssize_t k, row
        if (locations.shape[1], factors.shape[1]) != (algebra.d, algebra.size) or (
            algebra.d > 1 and (locations.strides[1], factors.strides[1]) != (sizeof(double), sizeof(double))
        ):
            raise ValueError(
                f"locations and factors must have contiguous rows of {algebra.d} and {algebra.size} values"
            )
        self.algebra, self.arrays, self.count, self.arena = algebra, (locations, factors), len(indices), Arena()
        self.densities = <Density*> self.arena.allocate(self.count * sizeof(Density))
        with nogil:
            for k in range(self.count):
                density, row = &self.densities[k], indices[k]
                density.location, density.factor = <double*> &locations[row, 0], <double*> &factors[row, 0]
                density.log_determinant = algebra.compute_log_determinant(density.factor)
                if is_gaussian or dofs[row] == INFINITY:
                    set_gaussian_profile(density, algebra.d)
                else:
                    set_student_profile(
                        density, dofs[row], kappas[row],
                        compute_student_constant(dofs[row], kappas[row], algebra.block_size, algebra.d), LOG_ZERO,
                    )

    def compute_log_mixture(self, Table table, const double[::1] log_weights):
        """Return each row's log of the weighted sum of the densities. It may be called from several threads."""
        cdef Arena arena = Arena()
        cdef vec* work = allocate_vectors(arena, table.d)
        cdef LogSumExp* sums = <LogSumExp*> arena.allocate(table.tile_count * sizeof(LogSumExp))
        cdef double[::1] result = np.empty(table.tile_count * LANES)
        cdef double margin = LOG_PRECISION + log(max(self.count, 1))
        cdef vec scores, floor
        cdef Py_ssize_t k
        cdef int tile
        with nogil:
            for tile in range(table.tile_count):
                sums[tile].maximum = broadcast(LOG_ZERO)
            for k in range(self.count):
                for tile in range(table.tile_count):
                    floor = sums[tile].maximum - (margin + log_weights[k])
                    if self.algebra.score(&self.densities[k], <vec*> table.get_tile(tile), 0, floor, work, &scores):
                        add_log_terms(&sums[tile], scores + log_weights[k])
            for tile in range(table.tile_count):
                (<vec*> &result[tile * LANES])[0] = get_log_sum(&sums[tile])
        return np.asarray(result[:table.n])

    def compute_log_densities(self, Table table):
        """Return each row's log density under each of the densities, with shape (densities, rows)."""
        cdef vec* work = allocate_vectors(self.arena, table.d)
        cdef double[:, ::1] result = np.empty((self.count, table.tile_count * LANES))
        cdef Py_ssize_t k
        with nogil:
            for k in range(self.count):
                self.algebra.score_tiles(
                    &self.densities[k], <vec*> table.get_tile(0), table.tile_count, table.d, work, <vec*> &result[k, 0]
                )
        return np.asarray(result)[:, :table.n]

    def compute_marginals(
        self, const double[:, ::1] rows, const double[:, ::1] sides, const double[:, ::1] limits, int replicate_count,
        const double[::1] log_weights=None,
    ):
        """As compute_log_mixture or, without `log_weights`, as compute_log_densities. It is not thread-safe.

        NaN cells are integrated out. Where `sides` is -1 or 1, the integral is over the values below or above `limits`.
        It is estimated without bias from `replicate_count` simulations per density, whose random streams are the same
        for every row.
        """
        cdef bint is_mixture = log_weights is not None
        cdef double[:, ::1] results = np.full((1 if is_mixture else self.count, len(rows)), LOG_ZERO)
        cdef double[::1] inverse = np.empty(self.algebra.size)
        cdef double* result
        cdef const unsigned char[::1] is_censored = np.any(sides, axis=1).view(np.uint8)
        cdef Rng* rng = <Rng*> self.arena.allocate(2 * sizeof(Rng))
        cdef const Density* density
        cdef double score, total
        cdef Py_ssize_t k, i
        if not np.shape(rows) == np.shape(sides) == np.shape(limits) == (len(rows), self.algebra.d):
            raise ValueError(f"rows, sides and limits must have one shape, with {self.algebra.d} columns")
        with nogil:
            for k in range(self.count):
                density, result = &self.densities[k], &results[0 if is_mixture else k, 0]
                self.algebra.compute_inverse(density.factor, &inverse[0])
                seek_stream(rng, 0, k)
                rng[1] = rng[0]
                for i in range(rows.shape[0]):
                    score = self.algebra.score_observed(density, &inverse[0], &rows[i, 0], &rows[i, 0])
                    score += log_weights[k] if is_mixture else 0
                    if score < result[i] - LOG_PRECISION:
                        continue
                    if is_censored[i]:
                        rng[0], total = rng[1], LOG_ZERO
                        for _ in range(replicate_count):
                            total = log_add_exp(total, self.algebra.score_censored(
                                density, &inverse[0], &sides[i, 0], &limits[i, 0], &rng.bits
                            ))
                        score += total - log(replicate_count)
                    result[i] = log_add_exp(result[i], score)
        return np.asarray(results)[0] if is_mixture else np.asarray(results)

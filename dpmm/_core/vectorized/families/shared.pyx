"""One learned covariance for every component: Σ⁻¹ ~ Wishart(β, (βW)⁻¹), and μ ~ N(ξ, R⁻¹).

Given Σ this is the known-covariance model. Σ is stored as each component's covariance. W and β are updated with Σ
integrated out, because given Σ they could move only by about 1 / √β.
"""

cimport cython
from libc.math cimport log
from numpy.random cimport bitgen_t

from dpmm._core.scalar cimport PositivePrior, copy_values, fill_values, update_positive

from ..simd cimport load_vector, vec
from .algebra cimport Algebra
from .density cimport Density
from .gaussian cimport Component
from .known cimport KnownCovarianceKernel
from .linalg cimport add_scaled, subtract

from dpmm._core.capabilities import Capability

cdef double MIN_LOG_SCALE = -120  # of an entry of W times its hyperprior's rate


@cython.final
cdef class SharedCovarianceKernel(KnownCovarianceKernel):
    """`covariance` is W with its hyperprior, which is None or ("gamma", shapes, rates, minimums) for its diagonal."""

    cdef double dof
    cdef PositivePrior dof_prior
    cdef double* gamma_shapes
    cdef double* gamma_rates
    cdef double* gamma_minimums
    cdef double* scatter  # of all the rows about their components' means
    # While entry a of W is updated: its value times its rate, and β / rate times entry a of (βW + scatter)⁻¹.
    cdef double current_value, sensitivity

    def __init__(self, Algebra algebra, mean, mean_covariance, dof, covariance, bint is_collapsed):
        cdef int a
        super().__init__(algebra, mean, mean_covariance, covariance)
        if not is_collapsed:
            self.capabilities, self.has_predictive = self.capabilities & ~Capability.PREDICTIVE, False
        self.has_shared_parameters, self.scatter = True, self.arena.allocate_doubles(algebra.size)
        self.dof, self.dof_prior = dof
        if self.dof_prior.power:
            self.register_trace("dof", &self.dof, 1)
        if covariance[1] is not None:
            self.gamma_shapes = self.arena.copy_array(covariance[1][1])
            self.gamma_rates = self.arena.copy_array(covariance[1][2])
            self.gamma_minimums = self.arena.copy_array(covariance[1][3])
            for a in range(self.d):
                self.register_trace("covariance", self.prior_covariance + algebra.diagonal_indices[a], 1)

    cdef int score_predictive(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        """The exact predictive costs O(d³) to build, so a split proposal uses that of a flat prior on μ."""
        cdef Density density = self.noise_density
        if self.has_predictive:
            return self.score_leave_one_out(slot, tile, members, floor, work, out)
        density.location = self.components[slot].mean
        density.profile.scale /= 1 + 1.0 / self.components[slot].count
        return self.algebra.score(&density, <const vec*> tile, 0, load_vector(floor), <vec*> work, <vec*> out)

    cdef int score_leave_one_out(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        return KnownCovarianceKernel.score_predictive(self, slot, tile, members, floor, work, out)

    cdef int load_parameters(self, int slot, const double* values) except -1 nogil:
        copy_values(self.noise_density.factor, values + self.d, self.algebra.size)
        self.finalize_noise()
        copy_values(self.reset_likelihood(self.components[slot]), values, self.d)
        return 0

    cdef int update_hyperparameters(self, const int* slots, int count, bitgen_t* bits) except -1 nogil:
        cdef Component* component
        cdef int k
        fill_values(self.scatter, 0, self.algebra.size)
        for k in range(count):
            component = self.components[slots[k]]
            subtract(self.residual, component.mean, component.likelihood.location, self.d)
            add_scaled(self.scatter, 1, component.scatter, self.algebra.size)
            self.algebra.add_outer(self.scatter, component.count, self.residual)
        if self.gamma_shapes:
            self.update_scales(bits)
        if self.dof_prior.power:
            self.dof = self.d - 1 + update_positive(
                bits, self.dof - (self.d - 1), self.dof_prior, compute_dof_likelihood, <void*> self, -25
            )
        self.factorize_scatter(self.dof, 1)
        copy_values(self.noise_density.factor, self.scratch_density.factor, self.algebra.size)
        self.algebra.sample_wishart(self.noise_density.factor, self.dof + self.table.n, bits)
        self.finalize_noise()
        for k in range(count):
            component = self.components[slots[k]]
            copy_values(self.residual, component.likelihood.location, self.d)
            copy_values(self.reset_likelihood(component), self.residual, self.d)
        return KnownCovarianceKernel.update_hyperparameters(self, slots, count, bits)

    cdef double factorize_scatter(self, double dof, double weight) noexcept nogil:
        """Factorize dof · W + weight · scatter into `scratch_density`, and return its log determinant."""
        cdef int i
        for i in range(self.algebra.size):
            self.matrix[i] = dof * self.prior_covariance[i] + weight * self.scatter[i]
        self.algebra.set_matrix(&self.scratch_density, self.matrix)
        return self.scratch_density.log_determinant

    cdef void update_scales(self, bitgen_t* bits) noexcept nogil:
        """Update each entry of a diagonal W, keeping (βW + scatter)⁻¹ current by the Sherman–Morrison formula."""
        cdef double* inverse = self.matrix
        cdef double rate, change
        cdef int a, b, index
        self.factorize_scatter(self.dof, 1)
        self.algebra.compute_inverse(self.scratch_density.factor, inverse)
        for a in range(self.d):
            index, rate = self.algebra.diagonal_indices[a], self.gamma_rates[a]
            self.current_value, self.sensitivity = self.prior_covariance[index] * rate, self.dof / rate * inverse[index]
            change = update_positive(
                bits, self.current_value, PositivePrior(1, self.gamma_shapes[a], 1, self.gamma_minimums[a] * rate),
                compute_scale_likelihood, <void*> self, MIN_LOG_SCALE,
            )
            self.prior_covariance[index], change = change / rate, change - self.current_value
            for b in range(self.d):
                self.vector[b] = inverse[self.algebra.diagonal_indices[max(a, b)] - max(a, b) + min(a, b)]
            self.algebra.add_outer(inverse, -change * self.dof / rate / (1 + change * self.sensitivity), self.vector)


cdef double compute_scale_likelihood(void* context, double value) noexcept nogil:
    cdef double dof = (<SharedCovarianceKernel> context).dof, n = (<SharedCovarianceKernel> context).table.n
    cdef double change = value - (<SharedCovarianceKernel> context).current_value
    cdef double determinant_ratio = max(1 + change * (<SharedCovarianceKernel> context).sensitivity, 1e-15)
    return (dof * log(value) - (dof + n) * log(determinant_ratio)) / 2


cdef double compute_dof_likelihood(void* context, double excess) noexcept nogil:
    cdef double dof = excess + (<SharedCovarianceKernel> context).d - 1, n = (<SharedCovarianceKernel> context).table.n
    cdef double total = dof / 2 * (<SharedCovarianceKernel> context).factorize_scatter(dof, 0)
    total -= (dof + n) / 2 * (<SharedCovarianceKernel> context).factorize_scatter(dof, 1)
    total += (<SharedCovarianceKernel> context).algebra.compute_log_multigamma(dof + n)
    return total - (<SharedCovarianceKernel> context).algebra.compute_log_multigamma(dof)

"""Priors on the components' means. The interface is in mean_prior.pxd."""

cimport cython
from libc.math cimport exp, log, sqrt

from dpmm._core.arena cimport Arena
from dpmm._core.scalar cimport copy_values, fill_values, sample_normal, sample_uniform

from ..random cimport get_rng, sample_normals
from ..simd cimport get_lane
from .density cimport set_gaussian_profile
from .gaussian cimport GaussianKernel
from .linalg cimport add_scaled, subtract


@cython.final
cdef class PriorMean:
    """`hyperprior` is None, or a Gaussian's mean and precision."""

    def __init__(self, GaussianKernel kernel, value, hyperprior):
        cdef Arena arena = kernel.arena
        self.algebra, self.value, self.is_learned = kernel.algebra, arena.copy_array(value), hyperprior is not None
        if self.is_learned:
            self.hyperprior_mean = arena.copy_array(hyperprior[0])
            self.hyperprior_precision = arena.copy_array(hyperprior[1])
            self.precision = arena.allocate_doubles(self.algebra.size)
            self.information_vector = arena.allocate_doubles(kernel.d)
            self.offset, self.product = arena.allocate_doubles(kernel.d), arena.allocate_doubles(kernel.d)
            kernel.register_trace("mean", self.value, kernel.d)

    cdef void begin_update(self) noexcept nogil:
        fill_values(self.precision, 0, self.algebra.size)
        fill_values(self.information_vector, 0, self.algebra.d)
        self.add_observation(self.hyperprior_mean, 1, self.hyperprior_precision)

    cdef void add_observation(self, const double* mean, double weight, const double* precision) noexcept nogil:
        subtract(self.offset, mean, self.value, self.algebra.d)
        self.algebra.multiply(precision, self.offset, self.product)
        add_scaled(self.information_vector, weight, self.product, self.algebra.d)
        add_scaled(self.precision, weight, precision, self.algebra.size)

    cdef void finish_update(self, bitgen_t* bits) noexcept nogil:
        self.algebra.factorize(self.precision, self.precision)
        self.algebra.solve(self.precision, self.information_vector, self.offset, bits)
        add_scaled(self.value, 1, self.offset, self.algebra.d)


@cython.final
cdef class IndependentMeanPrior:
    """`mean` and `covariance` are each (initial value, hyperprior).

    The hyperprior of R⁻¹ is None, ("inverse_wishart", dof, scale), or ("spike_and_slab", spikes, slabs).
    """

    def __init__(self, GaussianKernel kernel, mean, covariance):
        cdef Arena arena = kernel.arena
        cdef int a
        self.algebra, self.prior_mean = kernel.algebra, PriorMean(kernel, *mean)
        self.covariance, self.precision = arena.copy_array(covariance[0]), arena.allocate_doubles(self.algebra.size)
        self.factor = arena.allocate_doubles(self.algebra.size)
        self.information_vector = arena.allocate_doubles(kernel.d)
        self.algebra.allocate_density(&self.density)
        kind, first, second = covariance[1] or (None, None, None)
        if kind == "spike_and_slab":
            self.spike_variances, self.slab_variances = arena.copy_array(first), arena.copy_array(second)
            for a in range(kernel.d):
                kernel.register_trace("mean_covariance", self.covariance + self.algebra.diagonal_indices[a], 1)
        elif kind == "inverse_wishart":
            self.hyperprior_dof, self.hyperprior_scale = first, arena.copy_array(second)
            kernel.register_trace("mean_covariance", self.covariance, self.algebra.size)
        self.compute_derived_values()

    cdef void compute_derived_values(self) noexcept nogil:
        self.algebra.set_matrix(&self.density, self.covariance)
        set_gaussian_profile(&self.density, self.algebra.d)
        self.algebra.compute_inverse(self.density.factor, self.precision)

    cdef double compute_log_density(self, const double* mean) noexcept nogil:
        cdef double distance = self.algebra.compute_distance(self.density.factor, mean, self.prior_mean.value)
        return self.density.profile.constant - distance / 2

    cdef void sample_mean(self, double* mean, bitgen_t* bits) noexcept nogil:
        self.algebra.sample_deviation(self.density.factor, 1, mean, bits)
        add_scaled(mean, 1, self.prior_mean.value, self.algebra.d)

    cdef void sample_residuals(self, const vec* tile, vec* residuals, bitgen_t* bits) noexcept nogil:
        cdef const double* row = self.density.factor
        cdef vec deviation
        cdef int a, b
        for a in range(self.algebra.d):
            deviation = sample_normals(get_rng(bits)) * (1 / sqrt(row[a]))
            for b in range(a):
                deviation -= residuals[b] * row[b]
            residuals[a] = deviation
            row += a + 1
        for a in range(self.algebra.d):
            residuals[a] = tile[a] - self.prior_mean.value[a] - residuals[a]

    cdef void recover_mean(self, double* mean, const double* row, const vec* residuals, int lane) noexcept nogil:
        cdef int a
        for a in range(self.algebra.d):
            mean[a] = row[a] - get_lane(&residuals[a], lane)

    cdef void sample_posterior_mean(
        self, const Component* component, const double* precision, double* mean, bitgen_t* bits
    ) noexcept nogil:
        copy_values(self.factor, self.precision, self.algebra.size)
        add_scaled(self.factor, component.weight, precision, self.algebra.size)
        self.algebra.factorize(self.factor, self.factor)
        subtract(mean, self.prior_mean.value, component.mean, self.algebra.d)
        self.algebra.multiply(self.precision, mean, self.information_vector)
        self.algebra.solve(self.factor, self.information_vector, mean, bits)
        add_scaled(mean, 1, component.mean, self.algebra.d)

    cdef void build_average_density(self, Density* density, const double* factor, double weight) noexcept nogil:
        cdef int i
        self.algebra.compute_matrix(factor, self.factor)
        for i in range(self.algebra.size):
            self.factor[i] = self.factor[i] / weight + self.covariance[i]
        copy_values(density.location, self.prior_mean.value, self.algebra.d)
        self.algebra.set_matrix(density, self.factor)
        set_gaussian_profile(density, self.algebra.d)

    cdef double compute_average_log_density(
        self, const Component* component, const double* factor, Density* scratch
    ) noexcept nogil:
        self.build_average_density(scratch, factor, component.weight)
        cdef double distance = self.algebra.compute_distance(scratch.factor, component.mean, scratch.location)
        return scratch.profile.constant - distance / 2

    cdef void condition_mean(self, Component* component, int column, double* target, double* variance) noexcept nogil:
        """Write the Gaussian likelihood of one entry of μ - ξ, given the others."""
        cdef const double* average = component.predictive.location if self.has_adjusted_averages else component.mean
        cdef const double* mean = component.likelihood.location
        cdef double precision = component.precision[self.algebra.diagonal_indices[column]]
        target[0], variance[0] = average[column] - self.prior_mean.value[column], 1 / (component.weight * precision)
        if self.algebra.block_size > 1:
            subtract(self.information_vector, average, mean, self.algebra.d)
            self.information_vector[column] = 0
            target[0] += self.algebra.multiply_row(component.precision, column, self.information_vector) / precision

    cdef void update_variances(
        self, Component** components, const int* slots, int count, bitgen_t* bits
    ) noexcept nogil:
        """Choose each column's variance with that entry of every mean integrated out, and then sample those entries."""
        cdef double* variance
        cdef double slab, spike, log_odds, target, noise, share
        cdef int slab_count = 0, a, k
        for a in range(self.algebra.d):
            slab_count += self.covariance[self.algebra.diagonal_indices[a]] > 2 * self.spike_variances[a]
        for a in range(self.algebra.d):
            variance = self.covariance + self.algebra.diagonal_indices[a]
            slab, spike = self.slab_variances[a], self.spike_variances[a]
            slab_count -= variance[0] > 2 * spike
            log_odds = log((slab_count + 1.0) / (self.algebra.d - slab_count))
            for k in range(count):
                self.condition_mean(components[slots[k]], a, &target, &noise)
                share = (spike + noise) / (slab + noise)
                log_odds += (log(share) + target * target * (1 - share) / (spike + noise)) / 2
            variance[0] = slab if not slab_count or sample_uniform(bits) * (1 + exp(-log_odds)) < 1 else spike
            slab_count += variance[0] == slab
            for k in range(count):
                self.condition_mean(components[slots[k]], a, &target, &noise)
                share = variance[0] / (variance[0] + noise)
                target = share * target + sqrt(share * noise) * sample_normal(bits)
                components[slots[k]].likelihood.location[a] = self.prior_mean.value[a] + target

    cdef void update_hyperparameters(
        self, Component** components, const int* slots, int count, bitgen_t* bits
    ) noexcept nogil:
        cdef const double* location
        cdef int k
        if self.prior_mean.is_learned:
            self.prior_mean.begin_update()
            for k in range(count):
                self.prior_mean.add_observation(components[slots[k]].likelihood.location, 1, self.precision)
            self.prior_mean.finish_update(bits)
        if self.slab_variances:
            self.update_variances(components, slots, count, bits)
        elif self.hyperprior_dof:
            copy_values(self.factor, self.hyperprior_scale, self.algebra.size)
            for k in range(count):
                location = components[slots[k]].likelihood.location
                subtract(self.information_vector, location, self.prior_mean.value, self.algebra.d)
                self.algebra.add_outer(self.factor, 1, self.information_vector)
            self.algebra.factorize(self.factor, self.factor)
            self.algebra.sample_wishart(self.factor, self.hyperprior_dof + count, bits)
            self.algebra.compute_matrix(self.factor, self.covariance)

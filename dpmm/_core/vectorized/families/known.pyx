"""The known-covariance base measure: every component has covariance Σ = W, and μ ~ N(ξ, R⁻¹)."""

from libc.math cimport log
from numpy.random cimport bitgen_t

from dpmm._core.scalar cimport LOG_ZERO, copy_values

from ..simd cimport *
from .algebra cimport Algebra
from .density cimport Density, set_gaussian_profile
from .gaussian cimport Component, GaussianKernel, get_predictive, score_density
from .linalg cimport add_scaled, subtract
from .mean_prior cimport IndependentMeanPrior

from dpmm._core.capabilities import Capability


cdef class KnownCovarianceKernel(GaussianKernel):
    def __init__(self, Algebra algebra, mean, mean_covariance, covariance):
        capabilities = Capability.PREDICTIVE | Capability.LANE_AUXILIARIES | Capability.COMPLETE_AUXILIARIES
        super().__init__(capabilities, algebra, covariance[0])
        self.mean_prior = IndependentMeanPrior(self, mean, mean_covariance)
        self.lane_auxiliary_size, self.precision = self.d, self.arena.allocate_doubles(algebra.size)
        self.covariance = self.arena.allocate_doubles(algebra.size)
        algebra.allocate_density(&self.noise_density)
        algebra.factorize(self.prior_covariance, self.noise_density.factor)
        self.finalize_noise()
        copy_values(self.covariance, self.prior_covariance, algebra.size)  # without rounding error

    cdef void finalize_noise(self) noexcept nogil:
        self.noise_density.log_determinant = self.algebra.compute_log_determinant(self.noise_density.factor)
        self.algebra.compute_matrix(self.noise_density.factor, self.covariance)
        self.algebra.compute_inverse(self.noise_density.factor, self.precision)
        set_gaussian_profile(&self.noise_density, self.d)

    cdef int initialize_slot(self, int slot) except -1:
        GaussianKernel.initialize_slot(self, slot)
        return self.algebra.allocate_density(&self.components[slot].left_out)

    cdef void build_predictive(self, Component* component) noexcept nogil:
        # If the mean has posterior covariance C, a new row has covariance Σ + C. A member's leave-one-out density is
        # N(location, Σ - C) × |Σ - C| / |Σ|.
        cdef Density* left_out = &component.left_out
        cdef Density* predictive = &component.predictive
        self.mean_prior.sample_posterior_mean(component, self.precision, predictive.location, NULL)
        self.algebra.compute_inverse(self.mean_prior.factor, self.matrix)
        if component.count > 1:
            copy_values(left_out.location, predictive.location, self.d)
            subtract(left_out.factor, self.covariance, self.matrix, self.algebra.size)
            self.algebra.set_matrix(left_out, left_out.factor)
            left_out.log_determinant = 2 * self.noise_density.log_determinant - left_out.log_determinant
            set_gaussian_profile(left_out, self.d)
        add_scaled(self.matrix, 1, self.covariance, self.algebra.size)
        self.algebra.set_matrix(predictive, self.matrix)
        set_gaussian_profile(predictive, self.d)

    cdef int score_predictive(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        cdef Component* component = self.components[slot]
        cdef Density* predictive = get_predictive(self, component)
        cdef vec scores, member_scores = broadcast(LOG_ZERO)
        if not members:
            return self.algebra.score(predictive, <const vec*> tile, 0, load_vector(floor), <vec*> work, <vec*> out)
        score_density(self, predictive, <const vec*> tile, <vec*> work, &scores)
        if component.count > 1:
            score_density(self, &component.left_out, <const vec*> tile, <vec*> work, &member_scores)
        (<vec*> out)[0] = select_lanes(members, member_scores, scores)
        return 1

    cdef double compute_log_evidence(self, int slot) except? -1 nogil:
        cdef Component* component = self.components[slot]
        cdef Density* noise = &self.noise_density
        cdef double total = (component.count - 1) * noise.profile.constant - self.d / 2.0 * log(component.count)
        total -= self.algebra.compute_product_trace(self.precision, component.scatter) / 2
        return total + self.mean_prior.compute_average_log_density(component, noise.factor, &self.scratch_density)

    cdef double* reset_likelihood(self, Component* component) noexcept nogil:
        self.algebra.copy_density(&component.likelihood, &self.noise_density)
        copy_values(component.precision, self.precision, self.algebra.size)
        return component.likelihood.location

    cdef int sample_parameters(self, int slot, bitgen_t* bits) except -1 nogil:
        cdef Component* component = self.components[slot]
        self.mean_prior.sample_posterior_mean(component, self.precision, self.reset_likelihood(component), bits)

    cdef int update_hyperparameters(self, const int* slots, int count, bitgen_t* bits) except -1 nogil:
        self.mean_prior.update_hyperparameters(self.components, slots, count, bits)
        return self.refresh_hyperparameters()

    cdef int refresh_hyperparameters(self) except -1 nogil:
        self.mean_prior.compute_derived_values()
        return GaussianKernel.refresh_hyperparameters(self)

    cdef int sample_auxiliary(self, int slot, bitgen_t* bits) except -1 nogil:
        self.mean_prior.sample_mean(self.reset_likelihood(self.components[slot]), bits)
        self.convert_to_auxiliary(slot)

    cdef int score_lane_auxiliaries(
        self, const double* tile, double* variates, bitgen_t* bits, double* work, double* out
    ) except -1 nogil:
        cdef vec* draws = <vec*> variates
        self.mean_prior.sample_residuals(<const vec*> tile, draws, bits)
        score_density(self, &self.noise_density, draws, <vec*> work, <vec*> out)
        return 1

    cdef int complete_lane_auxiliary(self, int slot, int row, const double* variates, bitgen_t* bits) except -1 nogil:
        cdef const vec* draws = <const vec*> variates
        cdef const double* values = self.table.get_row(row)
        cdef int lane = row % LANES
        self.mean_prior.recover_mean(self.reset_likelihood(self.components[slot]), values, draws, lane)

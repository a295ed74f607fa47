"""The conjugate base measure, μ | S ~ N(ξ, (ρS)⁻¹). With diagonal algebra it is the normal–gamma model."""

cimport cython
from libc.math cimport log, sqrt
from numpy.random cimport bitgen_t

from dpmm._core.scalar cimport PositivePrior

from ..overrelaxation cimport reflect_normal
from ..random cimport get_rng, sample_chi_square, sample_normals
from ..simd cimport *
from .algebra cimport Algebra
from .density cimport Density
from .gaussian cimport Component, get_predictive
from .linalg cimport add_scaled, subtract
from .mean_prior cimport PriorMean
from .wishart cimport WishartKernel, set_predictive_profile

from dpmm._core.capabilities import Capability


@cython.final
cdef class ConjugateKernel(WishartKernel):
    cdef PriorMean prior_mean
    cdef PositivePrior kappa_prior

    def __init__(self, Algebra algebra, mean, kappa, dof, covariance, str covariance_name):
        capabilities = Capability.PREDICTIVE | Capability.COMPLETE_AUXILIARIES
        if algebra.block_size == algebra.d:
            capabilities |= Capability.LANE_AUXILIARIES
        super().__init__(capabilities, algebra, dof, covariance, covariance_name)
        self.prior_mean = PriorMean(self, *mean)
        self.kappa, self.kappa_prior = kappa
        self.lane_auxiliary_size = 2 * self.d
        if self.kappa_prior.power:
            self.register_trace("kappa", &self.kappa, 1)

    cdef void build_predictive(self, Component* component) noexcept nogil:
        cdef double share = component.count / (self.kappa + component.count)
        cdef const double* origin = self.prior_mean.value
        cdef int a
        for a in range(self.d):
            component.predictive.location[a] = origin[a] + share * (component.mean[a] - origin[a])
        self.set_posterior_scatter(&component.predictive, component, origin, self.kappa * share)
        set_predictive_profile(self, component)

    cdef bint update_predictive(self, Component* component, const double* row, int sign) noexcept nogil:
        cdef Density* density = &component.predictive
        cdef double step = sign / (self.kappa + component.count)
        cdef int a
        for a in range(self.d):
            self.residual[a] = row[a] - density.location[a]
            density.location[a] += step * self.residual[a]
        if not self.algebra.update_factor(density, step * density.kappa, self.residual):
            return False
        set_predictive_profile(self, component)
        return True

    cdef double compute_log_evidence(self, int slot) except? -1 nogil:
        return self.compute_predictive_integral(self.components[slot]) + self.d / 2.0 * log(self.kappa)

    cdef int sample_parameters(self, int slot, bitgen_t* bits) except -1 nogil:
        cdef Component* component = self.components[slot]
        cdef double* mean = component.likelihood.location
        cdef Density* posterior = get_predictive(self, component)
        if component.variate_dof:
            self.reflect_parameters(component, posterior, bits)
        else:
            self.sample_precision(component, posterior, posterior.dof, bits)
            self.algebra.sample_deviation(component.likelihood.factor, 1 / sqrt(posterior.kappa), mean, bits)
        add_scaled(mean, 1, posterior.location, self.d)

    cdef int standardize_parameters(self, int slot) except -1 nogil:
        cdef Component* component = self.components[slot]
        cdef Density* likelihood = &component.likelihood
        cdef Density* posterior = get_predictive(self, component)
        cdef int a
        for a in range(self.d):
            self.residual[a] = (likelihood.location[a] - posterior.location[a]) * sqrt(posterior.kappa)
        self.algebra.whiten(likelihood.factor, self.residual, likelihood.location)
        self.algebra.extract_variates(posterior.factor, likelihood.factor)
        component.variate_dof = posterior.dof
        return 0

    cdef void reflect_parameters(self, Component* component, const Density* posterior, bitgen_t* bits) noexcept nogil:
        """Leave the mean's deviation from the posterior's in `likelihood.location`."""
        cdef Density* likelihood = &component.likelihood
        cdef int a
        self.algebra.reflect_variates(likelihood.factor, component.variate_dof, posterior.dof, bits)
        self.algebra.apply_variates(posterior.factor, likelihood.factor)
        self.finalize_likelihood(component)
        for a in range(self.d):
            likelihood.location[a] = reflect_normal(bits, likelihood.location[a]) / sqrt(posterior.kappa)
        self.algebra.unwhiten(likelihood.factor, likelihood.location)
        component.variate_dof = 0

    cdef int update_hyperparameters(self, const int* slots, int count, bitgen_t* bits) except -1 nogil:
        cdef double rate = self.kappa_prior.rate
        cdef Component* component
        cdef Density* likelihood
        cdef int k
        if self.prior_mean.is_learned:
            self.prior_mean.begin_update()
            for k in range(count):
                component = self.components[slots[k]]
                self.prior_mean.add_observation(component.likelihood.location, self.kappa, component.precision)
            self.prior_mean.finish_update(bits)
        if self.kappa_prior.power:
            for k in range(count):
                likelihood = &self.components[slots[k]].likelihood
                rate += self.algebra.compute_distance(likelihood.factor, likelihood.location, self.prior_mean.value) / 2
            self.kappa = sample_chi_square(bits, 2 * self.kappa_prior.shape + count * self.d) / (2 * rate)
        self.update_wishart(slots, count, bits)
        return self.refresh_hyperparameters()

    cdef int score_lane_auxiliaries(
        self, const double* tile, double* variates, bitgen_t* bits, double* work, double* out
    ) except -1 nogil:
        cdef vec* draws = <vec*> variates
        # With S = FFᵀ, Fᵀ(x - ξ) lies along the first axis, and Fᵀ(μ - ξ) is N(0, I / ρ).
        cdef vec* offsets = draws + self.d
        cdef vec constant, distance, axial_offset
        cdef double scale = 1 / sqrt(self.kappa)
        cdef int a
        for a in range(self.d):
            offsets[a] = (<const vec*> tile)[a] - self.prior_mean.value[a]
        self.sample_lane_precisions(offsets, draws, bits, <vec*> work, &constant, &distance)
        for a in range(self.d):
            offsets[a] = sample_normals(get_rng(bits)) * scale
        axial_offset = vsqrt(distance) - offsets[0]
        distance = axial_offset * axial_offset
        for a in range(1, self.d):
            distance += offsets[a] * offsets[a]
        (<vec*> out)[0] = constant - distance * 0.5
        return 1

    cdef int complete_lane_auxiliary(self, int slot, int row, const double* variates, bitgen_t* bits) except -1 nogil:
        cdef const vec* draws = <const vec*> variates
        cdef const double* values = self.table.get_row(row)
        cdef int lane = row % LANES
        cdef Component* component = self.components[slot]
        cdef double* mean = component.likelihood.location
        subtract(self.residual, values, self.prior_mean.value, self.d)
        self.complete_precision(component, draws, draws + self.d, lane, bits)
        self.algebra.solve(self.scratch_density.factor, mean, mean, NULL)
        add_scaled(mean, 1, self.prior_mean.value, self.d)

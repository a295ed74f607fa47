"""The independent base measure, μ ~ N(ξ, R⁻¹) independently of S."""

from libc.math cimport INFINITY
from numpy.random cimport bitgen_t

from dpmm._core.scalar cimport LOG_ZERO, copy_values

from ..simd cimport *
from .algebra cimport Algebra
from .density cimport Density, compute_student_constant, set_student_profile
from .gaussian cimport STALE, Component, GaussianKernel, get_predictive, score_density
from .linalg cimport subtract
from .mean_prior cimport IndependentMeanPrior
from .wishart cimport WishartKernel, set_predictive_profile

from dpmm._core.capabilities import Capability


cdef class IndependentKernel(WishartKernel):
    """Either parameter can be integrated out, but not both.

    A component's `predictive` is the Student-t that a flat prior on μ would give. It guides split proposals, and
    its Wishart proposes S, after which μ integrates out exactly.
    """

    def __init__(self, Algebra algebra, mean, mean_covariance, dof, covariance, str auxiliary):
        capabilities = {
            "both": Capability.LANE_AUXILIARIES | Capability.COMPLETE_AUXILIARIES,
            "mean": Capability.LANE_AUXILIARIES,
            "precision": Capability(0),
        }
        super().__init__(capabilities[auxiliary], algebra, dof, covariance, "covariance")
        self.mean_prior = IndependentMeanPrior(self, mean, mean_covariance)
        self.kappa, self.dof_offset = 0, -1
        self.samples_mean, self.samples_precision = auxiliary != "precision", auxiliary != "mean"
        self.lane_auxiliary_size = 2 * self.d

    cdef void build_predictive(self, Component* component) noexcept nogil:
        copy_values(component.predictive.location, component.mean, self.d)
        self.set_posterior_scatter(&component.predictive, component, NULL, 0)
        set_predictive_profile(self, component)

    cdef void build_predictive_given_mean(self, Density* density, const Component* component) noexcept nogil:
        cdef double dof = self.dof + component.count
        copy_values(density.location, component.likelihood.location, self.d)
        self.set_posterior_scatter(density, component, density.location, component.weight)
        set_student_profile(density, dof, INFINITY, compute_student_constant(dof, INFINITY, self.d, self.d), LOG_ZERO)

    cdef void sample_mean(self, Component* component, bitgen_t* bits) noexcept nogil:
        self.mean_prior.sample_posterior_mean(component, component.precision, component.likelihood.location, bits)

    cdef void sample_precision_given_mean(self, Component* component, bitgen_t* bits) noexcept nogil:
        self.set_posterior_scatter(&self.scratch_density, component, component.likelihood.location, component.weight)
        self.sample_precision(component, &self.scratch_density, self.dof + component.count, bits)

    cdef int sample_parameters(self, int slot, bitgen_t* bits) except -1 nogil:
        self.sample_mean(self.components[slot], bits)
        self.sample_precision_given_mean(self.components[slot], bits)

    cdef int update_hyperparameters(self, const int* slots, int count, bitgen_t* bits) except -1 nogil:
        self.mean_prior.update_hyperparameters(self.components, slots, count, bits)
        self.update_wishart(slots, count, bits)
        return self.refresh_hyperparameters()

    cdef int refresh_hyperparameters(self) except -1 nogil:
        self.mean_prior.compute_derived_values()
        return WishartKernel.refresh_hyperparameters(self)

    cdef int propose_parameters(self, int slot, bitgen_t* bits) except -1 nogil:
        cdef Density* proposal = get_predictive(self, self.components[slot])
        self.sample_precision(self.components[slot], proposal, proposal.dof, bits)

    cdef double compute_log_evidence(self, int slot) except? -1 nogil:
        cdef Component* component = self.components[slot]
        cdef double log_within = self.compute_predictive_integral(component)
        return log_within + self.mean_prior.compute_average_log_density(
            component, component.likelihood.factor, &self.scratch_density
        )

    cdef int sample_auxiliary(self, int slot, bitgen_t* bits) except -1 nogil:
        cdef Component* component = self.components[slot]
        if self.samples_mean:
            self.mean_prior.sample_mean(component.likelihood.location, bits)
        if self.samples_precision:
            self.sample_precision(component, &self.prior, self.dof, bits)
        self.convert_to_auxiliary(slot)

    cdef int convert_to_auxiliary(self, int slot) except -1 nogil:
        cdef Component* component = self.components[slot]
        GaussianKernel.convert_to_auxiliary(self, slot)
        if not self.samples_mean:
            self.mean_prior.build_average_density(&component.predictive, component.likelihood.factor, 1)
        elif not self.samples_precision:
            self.build_predictive_given_mean(&component.predictive, component)

    cdef int convert_to_component(self, int slot, bitgen_t* bits) except -1 nogil:
        if not self.samples_mean:
            self.sample_mean(self.components[slot], bits)
        elif not self.samples_precision:
            self.sample_precision_given_mean(self.components[slot], bits)

    cdef int score_lane_auxiliaries(
        self, const double* tile, double* variates, bitgen_t* bits, double* work, double* out
    ) except -1 nogil:
        cdef vec* draws = <vec*> variates
        cdef vec constant, distance
        self.mean_prior.sample_residuals(<const vec*> tile, draws, bits)
        if self.samples_precision:
            self.sample_lane_precisions(draws, draws + self.d, bits, <vec*> work, &constant, &distance)
            (<vec*> out)[0] = constant - distance * 0.5
        else:
            score_density(self, &self.prior, draws, <vec*> work, &distance)
            constant = broadcast(
                compute_student_constant(self.dof, INFINITY, self.d, self.d) - self.prior.log_determinant / 2
            )
            (<vec*> out)[0] = constant - vlog(1 - distance) * ((self.dof + 1) / 2)
        return 1

    cdef int complete_lane_auxiliary(self, int slot, int row, const double* variates, bitgen_t* bits) except -1 nogil:
        cdef const vec* draws = <const vec*> variates
        cdef const double* values = self.table.get_row(row)
        cdef int lane = row % LANES
        cdef Component* component = self.components[slot]
        self.mean_prior.recover_mean(component.likelihood.location, values, draws, lane)
        if self.samples_precision:
            subtract(self.residual, values, component.likelihood.location, self.d)
            self.complete_precision(component, draws + self.d, NULL, lane, bits)

    cdef double compute_log_joint(self, int slot) except? -1 nogil:
        cdef Component* component = self.components[slot]
        cdef const double* mean = component.likelihood.location
        cdef double log_likelihood
        self.set_posterior_scatter(&self.scratch_density, component, mean, component.weight)
        log_likelihood = self.compute_log_integral(self.dof + component.count, self.scratch_density.log_determinant)
        return log_likelihood + self.mean_prior.compute_log_density(mean)

    cdef void build_stored_predictive(self, Component* component, bitgen_t* bits) noexcept nogil:
        component.version = STALE
        if component.count:
            self.build_predictive_given_mean(&component.predictive, component)
        else:
            # The prior predictive has no closed form; sampling one S per stored draw estimates it without bias.
            self.sample_precision(component, &self.prior, self.dof, bits)
            self.mean_prior.build_average_density(&component.predictive, component.likelihood.factor, 1)

    cdef int prepare_leave_one_out(self, int slot) except -1 nogil:
        """Condition on the mean and integrate the precision out, which has less variance than using both."""
        cdef Component* component = self.components[slot]
        cdef double dof = self.dof + component.count
        self.build_stored_predictive(component, NULL)
        if component.count > 1:
            set_student_profile(
                &component.predictive, dof, INFINITY, compute_student_constant(dof, INFINITY, self.d, self.d),
                compute_student_constant(dof - 1, INFINITY, self.d, self.d),
            )
        return 0

    cdef int score_leave_one_out(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        cdef Density* density = &self.components[slot].predictive
        return self.algebra.score(density, <const vec*> tile, members, load_vector(floor), <vec*> work, <vec*> out)

"""Priors on the components' means."""

cimport cython
from numpy.random cimport bitgen_t

from ..simd cimport vec
from .algebra cimport Algebra
from .density cimport Density
from .gaussian cimport Component


@cython.final
cdef class PriorMean:
    # ξ, the prior mean of the components' means.
    cdef Algebra algebra
    cdef bint is_learned
    cdef double* value
    cdef double* hyperprior_mean
    cdef double* hyperprior_precision
    cdef double* precision  # this and the next accumulate the full conditional of the step from `value`
    cdef double* information_vector
    cdef double* offset  # this and the next are scratch
    cdef double* product

    cdef void begin_update(self) noexcept nogil
    # Condition on a mean whose precision about ξ is `weight` times `precision`.
    cdef void add_observation(self, const double* mean, double weight, const double* precision) noexcept nogil
    cdef void finish_update(self, bitgen_t* bits) noexcept nogil


@cython.final
cdef class IndependentMeanPrior:
    # μ ~ N(ξ, R⁻¹), independently of the component's covariance.
    cdef Algebra algebra
    cdef PriorMean prior_mean
    cdef double* covariance
    cdef double* precision
    cdef Density density  # of R⁻¹; its location is unused
    cdef double hyperprior_dof  # 0 unless R⁻¹ is inverse Wishart
    cdef double* hyperprior_scale
    cdef double* slab_variances  # NULL unless R⁻¹ is diagonal, with a spike-and-slab hyperprior
    cdef double* spike_variances
    # Whether the caller has put in each `predictive.location` an average whose precision is count times `precision`.
    # Otherwise that is the rows' mean.
    cdef bint has_adjusted_averages
    cdef double* factor  # this and the next are scratch
    cdef double* information_vector

    cdef void compute_derived_values(self) noexcept nogil
    cdef double compute_log_density(self, const double* mean) noexcept nogil
    cdef void sample_mean(self, double* mean, bitgen_t* bits) noexcept nogil
    # Write each lane's row minus a mean sampled for that lane. recover_mean gives that mean back.
    cdef void sample_residuals(self, const vec* tile, vec* residuals, bitgen_t* bits) noexcept nogil
    cdef void recover_mean(self, double* mean, const double* row, const vec* residuals, int lane) noexcept nogil
    # Sample the mean given the rows and their precision, or write its expectation if `bits` is NULL. Leaves the factor
    # of its conditional precision in `factor`.
    cdef void sample_posterior_mean(
        self, const Component* component, const double* precision, double* mean, bitgen_t* bits
    ) noexcept nogil
    # The marginal density of the average of rows of total `weight`, in a component whose covariance has this factor.
    cdef void build_average_density(self, Density* density, const double* factor, double weight) noexcept nogil
    cdef double compute_average_log_density(
        self, const Component* component, const double* factor, Density* scratch
    ) noexcept nogil
    cdef void condition_mean(self, Component* component, int column, double* target, double* variance) noexcept nogil
    cdef void update_variances(
        self, Component** components, const int* slots, int count, bitgen_t* bits
    ) noexcept nogil
    cdef void update_hyperparameters(
        self, Component** components, const int* slots, int count, bitgen_t* bits
    ) noexcept nogil

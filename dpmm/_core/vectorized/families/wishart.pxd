"""The base of the families whose precisions are S ~ Wishart(β, (βW)⁻¹)."""

from numpy.random cimport bitgen_t

from dpmm._core.scalar cimport LOG_ZERO, PositivePrior

from ..simd cimport vec
from .density cimport Density, compute_student_constant, set_student_profile
from .gaussian cimport STALE, Component, GaussianKernel


# Cached gamma-function terms that depend only on a component's size and the hyperparameters.
cdef struct SizeConstants:
    int student_version
    int evidence_version
    double student
    double evidence


cdef class WishartKernel(GaussianKernel):
    cdef double dof  # β
    cdef PositivePrior dof_prior
    cdef double* gamma_shapes  # this and the next four are the hyperprior of W
    cdef double* gamma_rates
    cdef double* gamma_minimums
    cdef double wishart_dof
    cdef double* wishart_rate
    cdef double* prior_scatter  # βW
    cdef Density prior  # of βW, with location zero; its score is minus the squared distance
    cdef double log_normalizer  # of the Wishart, without its powers of 2 and π
    cdef SizeConstants* size_constants
    # The predictive of a component of m rows has kappa + m pseudo-observations and dof + dof_offset + m dof.
    cdef double kappa
    cdef int dof_offset

    cdef void compute_derived_values(self) noexcept nogil
    # Set the density's matrix to βW + the rows' scatter + weight · (mean - origin)(mean - origin)ᵀ.
    cdef void set_posterior_scatter(
        self, Density* density, const Component* component, const double* origin, double weight
    ) noexcept nogil
    # The log integral of the Wishart times a Gaussian likelihood, given the posterior's dof and log |scatter|.
    cdef double compute_log_integral(self, double dof, double log_determinant) noexcept nogil
    # The same for the component's predictive, including the mean's factor of the normalizer.
    cdef double compute_predictive_integral(self, Component* component) noexcept nogil
    cdef void sample_precision(
        self, Component* component, const Density* scatter, double dof, bitgen_t* bits
    ) noexcept nogil

    # In Bartlett's decomposition with its first axis along a residual r, rᵀSr needs one chi-square and |S| needs d.
    # Sample each lane's chi-squares, and write the Gaussian's log normalizing constant and rᵀSr.
    cdef void sample_lane_precisions(
        self, const vec* residuals, vec* chi_squares, bitgen_t* bits, vec* work, vec* constant, vec* distance
    ) noexcept nogil
    # Sample the rest of one lane's S = FFᵀ, whose r is in `residual`. Leaves the factor of S in `scratch_density` and,
    # unless `weights` is NULL, F times them in the location of the component's likelihood.
    cdef void complete_precision(
        self, Component* component, const vec* chi_squares, const vec* weights, int lane, bitgen_t* bits
    ) noexcept nogil

    # Update W and β given the components' precisions.
    cdef void update_wishart(self, const int* slots, int count, bitgen_t* bits) noexcept nogil


cdef inline double get_student_constant(WishartKernel kernel, int count) noexcept nogil:
    # A count above the number of rows arises from frequencies, and uses one last entry without caching.
    cdef SizeConstants* cached = &kernel.size_constants[min(count, kernel.table.n + 1)]
    if cached.student_version != kernel.version:
        cached.student_version = kernel.version if count <= kernel.table.n else STALE
        cached.student = compute_student_constant(
            kernel.dof + kernel.dof_offset + count, kernel.kappa + count, kernel.algebra.block_size, kernel.d
        )
    return cached.student


cdef inline void set_predictive_profile(WishartKernel kernel, Component* component) noexcept nogil:
    cdef int count = component.count
    set_student_profile(
        &component.predictive,
        kernel.dof + kernel.dof_offset + count,
        kernel.kappa + count,
        get_student_constant(kernel, count),
        get_student_constant(kernel, count - 1) if count > 1 else LOG_ZERO,
    )

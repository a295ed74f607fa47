"""The base of the families whose precisions are Wishart. The interface is in wishart.pxd."""

from libc.math cimport log, sqrt

from dpmm._core.scalar cimport copy_values, fill_values, sample_gamma, sample_normal, update_positive

from ..random cimport MIN_CHI_SQUARE, get_rng, sample_chi_squares
from ..simd cimport *
from .algebra cimport Algebra
from .density cimport LOG_2PI, LOG_PI, RadialProfile
from .gaussian cimport get_predictive, score_density
from .linalg cimport add_scaled, dot, subtract


# The sufficient statistics of the full conditional of β.
cdef struct DofConditional:
    void* algebra
    int component_count
    double statistic  # the sum over components of log |WS| - trace(WS)


cdef double compute_dof_likelihood(void* context, double excess) noexcept nogil:
    cdef DofConditional* conditional = <DofConditional*> context
    cdef double dof = excess + (<Algebra> conditional.algebra).block_size - 1
    cdef double normalizer = (<Algebra> conditional.algebra).d * dof / 2 * log(dof / 2)
    cdef double log_multigamma = (<Algebra> conditional.algebra).compute_log_multigamma(dof)
    return conditional.component_count * (normalizer - log_multigamma) + dof / 2 * conditional.statistic


cdef double compute_flat_likelihood(void* context, double value) noexcept nogil:
    return 0


cdef class WishartKernel(GaussianKernel):
    """`dof` and `covariance` are each (initial value, hyperprior). `covariance_name` is the name of W's trace.

    The hyperprior of W is None, ("gamma", shapes, rates, minimums) for its diagonal, or ("wishart", dof, inverse
    scale).
    """

    def __init__(self, capabilities, Algebra algebra, dof, covariance, str covariance_name):
        cdef int a
        super().__init__(capabilities, algebra, covariance[0])
        self.dof, self.dof_prior = dof
        self.prior_scatter = self.arena.allocate_doubles(algebra.size)
        algebra.allocate_density(&self.prior)
        self.prior.profile = RadialProfile(0, 0, 1)
        if self.dof_prior.power:
            self.register_trace("dof", &self.dof, 1)
        kind, *arguments = covariance[1] or [None]
        if kind == "gamma":
            self.gamma_shapes = self.arena.copy_array(arguments[0])
            self.gamma_rates = self.arena.copy_array(arguments[1])
            self.gamma_minimums = self.arena.copy_array(arguments[2])
            for a in range(self.d):
                self.register_trace(covariance_name, self.prior_covariance + algebra.diagonal_indices[a], 1)
        elif kind == "wishart":
            self.wishart_dof, self.wishart_rate = arguments[0], self.arena.copy_array(arguments[1])
            self.register_trace(covariance_name, self.prior_covariance, algebra.size)
        self.compute_derived_values()

    cdef int allocate_slots(self, int capacity) except -1:
        self.size_constants = <SizeConstants*> self.arena.allocate((self.table.n + 2) * sizeof(SizeConstants))
        return GaussianKernel.allocate_slots(self, capacity)

    cdef void compute_derived_values(self) noexcept nogil:
        cdef int i
        for i in range(self.algebra.size):
            self.prior_scatter[i] = self.dof * self.prior_covariance[i]
        self.algebra.set_matrix(&self.prior, self.prior_scatter)
        self.log_normalizer = self.dof / 2 * self.prior.log_determinant - self.algebra.compute_log_multigamma(self.dof)

    cdef int refresh_hyperparameters(self) except -1 nogil:
        self.compute_derived_values()
        return GaussianKernel.refresh_hyperparameters(self)

    cdef void set_posterior_scatter(
        self, Density* density, const Component* component, const double* origin, double weight
    ) noexcept nogil:
        cdef int i
        for i in range(self.algebra.size):
            density.factor[i] = self.prior_scatter[i] + component.scatter[i]
        self.algebra.set_matrix(density, density.factor)
        if weight:
            # A rank-one update of the factor keeps its precision in the other directions if the mean is far away.
            subtract(self.residual, component.mean, origin, self.d)
            self.algebra.update_factor(density, weight, self.residual)

    cdef double compute_log_integral(self, double dof, double log_determinant) noexcept nogil:
        cdef double log_gammas = self.log_normalizer + self.algebra.compute_log_multigamma(dof)
        return log_gammas - (dof - self.dof) * self.d / 2 * LOG_PI - dof / 2 * log_determinant

    cdef double compute_predictive_integral(self, Component* component) noexcept nogil:
        cdef SizeConstants* cached = &self.size_constants[component.count]
        cdef Density* predictive = get_predictive(self, component)
        if cached.evidence_version != self.version:
            cached.evidence_version = self.version
            cached.evidence = self.compute_log_integral(predictive.dof, 0) - self.d / 2.0 * log(predictive.kappa)
        return cached.evidence - predictive.dof / 2 * predictive.log_determinant

    cdef void sample_precision(
        self, Component* component, const Density* scatter, double dof, bitgen_t* bits
    ) noexcept nogil:
        copy_values(component.likelihood.factor, scatter.factor, self.algebra.size)
        self.algebra.sample_wishart(component.likelihood.factor, dof, bits)
        self.finalize_likelihood(component)

    cdef void sample_lane_precisions(
        self, const vec* residuals, vec* chi_squares, bitgen_t* bits, vec* work, vec* constant, vec* distance
    ) noexcept nogil:
        cdef vec product = broadcast(1), total = broadcast(-self.prior.log_determinant - self.d * LOG_2PI)
        cdef int a
        for a in range(self.d):
            chi_squares[a] = sample_chi_squares(get_rng(bits), self.dof - a)
            product *= chi_squares[a]
            if a % 8 == 7 or a >= self.d - 1:  # only the last can be tiny
                total += vlog(product)
                product = broadcast(1)
        score_density(self, &self.prior, residuals, work, distance)
        constant[0], distance[0] = total * 0.5, -distance[0] * chi_squares[0]

    cdef void complete_precision(
        self, Component* component, const vec* chi_squares, const vec* weights, int lane, bitgen_t* bits
    ) noexcept nogil:
        cdef double* householder_vector = self.scratch_density.location
        cdef double* column = self.residual
        cdef double squared_norm, sign, projection
        cdef int a, j
        # The Householder reflection takes the first axis to minus `sign` times the whitened residual.
        self.algebra.whiten(self.prior.factor, self.residual, householder_vector)
        sign = 1 if householder_vector[0] >= 0 else -1
        householder_vector[0] += sign * max(sqrt(dot(householder_vector, householder_vector, self.d)), 1e-150)
        squared_norm = dot(householder_vector, householder_vector, self.d)
        fill_values(self.matrix, 0, self.algebra.size)
        if weights:
            fill_values(component.likelihood.location, 0, self.d)
        for j in range(self.d):
            for a in range(self.d):
                self.vector[a] = sample_normal(bits) if a > j else 0
            self.vector[j] = -sign * sqrt(get_lane(&chi_squares[j], lane))
            projection = dot(householder_vector, self.vector, self.d)
            add_scaled(self.vector, -2 * projection / squared_norm, householder_vector, self.d)
            self.algebra.whiten_transposed(self.prior.factor, self.vector, column)
            self.algebra.add_outer(self.matrix, 1, column)
            if weights:
                add_scaled(component.likelihood.location, get_lane(&weights[j], lane), column, self.d)
        self.algebra.factorize(self.matrix, self.scratch_density.factor)
        self.algebra.compute_inverse(self.scratch_density.factor, self.matrix)
        self.algebra.factorize(self.matrix, component.likelihood.factor)
        self.finalize_likelihood(component)

    cdef void update_wishart(self, const int* slots, int count, bitgen_t* bits) noexcept nogil:
        cdef DofConditional conditional = DofConditional(<void*> self.algebra, count, 0)
        cdef double* total = self.matrix
        cdef double* factor = self.scratch_density.factor
        cdef double shape, rate, minimum, value
        cdef int k, a, index
        fill_values(total, 0, self.algebra.size)
        for k in range(count):
            add_scaled(total, 1, self.components[slots[k]].precision, self.algebra.size)
            conditional.statistic -= self.components[slots[k]].likelihood.log_determinant
        if self.gamma_shapes:
            for a in range(self.d):
                index = self.algebra.diagonal_indices[a]
                rate = self.gamma_rates[a] + self.dof / 2 * total[index]
                shape, minimum = self.gamma_shapes[a] + count * self.dof / 2, self.gamma_minimums[a]
                value = max(sample_gamma(bits, shape) / rate, MIN_CHI_SQUARE / self.gamma_rates[a])
                if value < minimum:  # which does not depend on the current value, so any valid update may follow
                    value = minimum * update_positive(
                        bits, self.prior_covariance[index] / minimum, PositivePrior(1, shape, rate * minimum, 1),
                        compute_flat_likelihood, NULL, -1,
                    )
                self.prior_covariance[index] = value
        elif self.wishart_rate:
            copy_values(factor, self.wishart_rate, self.algebra.size)
            add_scaled(factor, self.dof, total, self.algebra.size)
            self.algebra.factorize(factor, factor)
            self.algebra.sample_wishart(factor, self.wishart_dof + count * self.dof, bits)
            self.algebra.compute_inverse(factor, self.prior_covariance)
        if self.dof_prior.power:
            self.algebra.set_matrix(&self.scratch_density, self.prior_covariance)
            conditional.statistic += (
                count * self.scratch_density.log_determinant
                - self.algebra.compute_product_trace(self.prior_covariance, total)
            )
            minimum = self.algebra.block_size - 1
            self.dof = minimum + update_positive(
                bits, self.dof - minimum, self.dof_prior, compute_dof_likelihood, &conditional, -25
            )

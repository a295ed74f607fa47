"""Multivariate t components, as a scale mixture: x | u ~ N(μ, (uS)⁻¹), with u ~ Gamma(ν/2, ν/2) for each row.

The table's column d holds log u, and is recorded as missing. Given it, this is the independent base measure with
weighted rows. `Imputation` updates it, after a label move in which it is integrated out.
"""

cimport cython
from libc.math cimport INFINITY, M_LN2, exp, isnan, log, log1p
from numpy.random cimport bitgen_t

from dpmm._core.family cimport FamilyKernel
from dpmm._core.scalar cimport (
    LOG_ZERO, PositivePrior, has_nan, log_gamma, log_rising_factorial, sample_log_gamma, update_positive
)

from ..simd cimport *
from .algebra cimport Algebra
from .density cimport Density, RadialProfile
from .gaussian cimport STALE, Component, get_predictive, score_density
from .independent cimport IndependentKernel

from dpmm._core.capabilities import Capability


cdef struct WeightStatistics:
    double count
    double total  # of log u - u


cdef double compute_tail_likelihood(void* context, double tail_dof) noexcept nogil:
    cdef WeightStatistics* statistics = <WeightStatistics*> context
    cdef double shape = tail_dof / 2
    return statistics.count * (shape * log(shape) - log_gamma(shape)) + shape * statistics.total


@cython.final
cdef class StudentKernel(IndependentKernel):
    """Its parameters end with ν."""

    cdef double tail_dof
    cdef PositivePrior tail_prior
    cdef int* member_rows
    cdef Density weighted_density

    def __init__(self, Algebra algebra, tail_dof, mean, mean_covariance, dof, covariance):
        super().__init__(algebra, mean, mean_covariance, dof, covariance, "both")
        self.capabilities &= ~Capability.LANE_AUXILIARIES
        self.is_weighted, self.parameter_size = True, self.parameter_size + 1
        self.tail_dof, self.tail_prior = tail_dof
        algebra.allocate_density(&self.weighted_density)
        if self.tail_prior.power:
            self.register_trace("tail_dof", &self.tail_dof, 1)

    cdef int allocate_slots(self, int capacity) except -1:
        if self.table.d != self.d + 1:
            raise ValueError(f"the table must have {self.d + 1} columns")
        self.member_rows = self.arena.allocate_ints(self.table.n)
        return IndependentKernel.allocate_slots(self, capacity)

    # ---- Scores, given the weights

    cdef inline int score_weighted(self, Density density, const vec* tile, vec* work, vec* out) noexcept nogil:
        cdef RadialProfile profile = density.profile
        cdef vec log_weights = tile[self.d], distances
        density.profile = RadialProfile(0, 0, -profile.scale)
        score_density(self, &density, tile, work, &distances)
        distances *= vexp(log_weights)
        if profile.power:
            distances = vlog(distances + 1) * profile.power
        out[0] = log_weights * (self.d / 2.0) + profile.constant - distances
        return 1

    cdef int score_component(
        self, int slot, const double* tile, const double* floor, double* work, double* out
    ) except -1 nogil:
        return self.score_weighted(self.components[slot].likelihood, <const vec*> tile, <vec*> work, <vec*> out)

    cdef int score_predictive(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        cdef Density* density = get_predictive(self, self.components[slot])
        return self.score_weighted(density[0], <const vec*> tile, <vec*> work, <vec*> out)

    cdef int score_tiles(
        self, int slot, const double* tiles, int count, int stride, double log_mass, double* work, double* out
    ) except -1 nogil:
        return FamilyKernel.score_tiles(self, slot, tiles, count, stride, log_mass, work, out)

    cdef int score_auxiliary(self, int slot, const double* tile, double* work, double* out) except -1 nogil:
        return self.score_component(slot, tile, NULL, work, out)

    cdef int score_leave_one_out(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        return self.score_component(slot, tile, floor, work, out)

    cdef int prepare_leave_one_out(self, int slot) except -1 nogil:
        return 0

    cdef int screen_slots(
        self, const int* slots, int count, const double* log_masses, const double* tile, const double* floor,
        double* work, int* keep,
    ) except -1 nogil:
        return FamilyKernel.screen_slots(self, slots, count, log_masses, tile, floor, work, keep)

    cdef double compute_log_evidence(self, int slot) except? -1 nogil:
        """The terms in the weights alone are omitted, since their total is the same for every partition."""
        cdef Component* component = self.components[slot]
        cdef double log_mean_weight = log(component.weight / component.count)
        return IndependentKernel.compute_log_evidence(self, slot) - self.d / 2.0 * log_mean_weight

    cdef double compute_log_joint(self, int slot) except? -1 nogil:
        cdef WeightStatistics statistics = WeightStatistics(self.list_rows(slot, self.member_rows), 0)
        cdef int i
        for i in range(<int> statistics.count):
            statistics.total += self.table.get_row(self.member_rows[i])[self.d]
        cdef double total = IndependentKernel.compute_log_joint(self, slot) + self.d / 2.0 * statistics.total
        statistics.total -= self.components[slot].weight
        return total + compute_tail_likelihood(&statistics, self.tail_dof)

    # ---- The weights

    cdef double measure_observed(
        self, Component* component, const double* values, const double* recorded, int* count, double* constant
    ) noexcept nogil:
        """Return the squared distance of the observed cells. Write their number, and the Gaussian's constant."""
        cdef Density* density = &component.likelihood
        cdef int a
        count[0], constant[0] = self.d, density.profile.constant
        if not has_nan(recorded, self.d):
            return self.algebra.compute_distance(density.factor, values, density.location)
        for a in range(self.d):
            count[0] -= isnan(recorded[a]) != 0
        constant[0] = self.algebra.score_observed(density, component.precision, density.location, recorded)
        return max(2 * (constant[0] - self.algebra.score_observed(density, component.precision, values, recorded)), 0)

    cdef double score_observed(self, int slot, const double* values, const double* recorded) except? -1 nogil:
        cdef int count
        cdef double constant, shape = self.tail_dof / 2
        cdef double distance = self.measure_observed(self.components[slot], values, recorded, &count, &constant)
        constant += log_rising_factorial(shape, count / 2.0) - count / 2.0 * log(shape)
        return max(constant - (shape + count / 2.0) * log1p(distance / self.tail_dof), LOG_ZERO)

    cdef int impute_row(
        self, int slot, double* values, const double* recorded, const double* margins, bitgen_t* bits
    ) except -1 nogil:
        cdef Component* component = self.components[slot]
        cdef int count, i
        cdef double constant, distance = self.measure_observed(component, values, recorded, &count, &constant)
        cdef double log_weight = sample_log_gamma(bits, (self.tail_dof + count) / 2) + M_LN2
        cdef bint has_latent_cells = count < self.d
        values[self.d] = max(log_weight - log(self.tail_dof + distance), -500)
        for i in range(2 * self.d):
            has_latent_cells |= margins[i] != 0
        if has_latent_cells:
            constant = exp(values[self.d])
            self.copy_scaled(&self.weighted_density, &component.likelihood, constant)
            for i in range(self.algebra.size):
                self.matrix[i] = constant * component.precision[i]
            self.impute_cells(&self.weighted_density, self.matrix, values, recorded, margins, bits)
        return 0

    cdef void copy_scaled(self, Density* target, const Density* source, double weight) noexcept nogil:
        """Copy a density, with its precision multiplied by `weight`. The constants are not updated."""
        cdef int a
        self.algebra.copy_density(target, source)
        for a in range(self.d):
            target.factor[self.algebra.diagonal_indices[a]] *= weight

    cdef int update_hyperparameters(self, const int* slots, int count, bitgen_t* bits) except -1 nogil:
        cdef WeightStatistics statistics = WeightStatistics(self.table.n, 0)
        cdef int i
        if self.tail_prior.power:
            for i in range(self.table.n):
                statistics.total += self.table.get_row(i)[self.d] - exp(self.table.get_row(i)[self.d])
            self.tail_dof = update_positive(
                bits, self.tail_dof, self.tail_prior, compute_tail_likelihood, &statistics, -5
            )
        return IndependentKernel.update_hyperparameters(self, slots, count, bits)

    # ---- Records

    cdef int save_parameters(self, int slot, double* out) except -1 nogil:
        out[self.parameter_size - 1] = self.tail_dof
        return IndependentKernel.save_parameters(self, slot, out)

    cdef void build_stored_predictive(self, Component* component, bitgen_t* bits) noexcept nogil:
        """Use the sampled parameters. For a new component, they are sampled from the base measure."""
        if not component.count:
            self.mean_prior.sample_mean(component.likelihood.location, bits)
            self.sample_precision(component, &self.prior, self.dof, bits)
        self.copy_scaled(&component.predictive, &component.likelihood, 1 / self.tail_dof)
        component.predictive.dof, component.predictive.kappa = self.tail_dof + self.d - 1, INFINITY
        component.version = STALE

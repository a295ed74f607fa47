# cython: boundscheck=False, wraparound=False, cdivision=True
"""The compiled half of the Poisson family. Each method's contract is in `dpmm/_core/family.pxd`."""

from libc.math cimport isnan, log
from numpy.random cimport bitgen_t
from numpy.random.c_distributions cimport random_poisson

from dpmm._core.family cimport FamilyKernel
from dpmm._core.scalar cimport (
    PositivePrior, copy_values, log_gamma, log_rising_factorial, sample_gamma, update_positive
)

import numpy as np

from dpmm import Capability

# The sufficient statistics of the rate: the sums of the shapes and of the values of the component means.
cdef struct RateConditional:
    double total_shape
    double total_mean


cdef double compute_rate_likelihood(void* context, double rate) noexcept nogil:
    cdef RateConditional* conditional = <RateConditional*> context
    return conditional.total_shape * log(rate) - rate * conditional.total_mean


cdef inline double compute_log_pmf(double value, double mean) noexcept nogil:
    return value * log(mean) - mean - log_gamma(value + 1)


cdef class PoissonKernel(FamilyKernel):
    cdef int d
    cdef double shape, rate
    cdef PositivePrior rate_prior
    # By slot: the number of rows, the sum of their log factorials, their column totals, and the sampled means.
    cdef double[::1] counts, log_factorials
    cdef double[:, ::1] totals, means

    def __init__(self, int d, double shape, double rate, PositivePrior rate_prior):
        capabilities = Capability.PREDICTIVE | Capability.LIKELIHOOD | Capability.COMPLETE_AUXILIARIES
        capabilities |= Capability.SPLIT_MERGE | Capability.HYPERPARAMETERS | Capability.IMPUTATION
        super().__init__(capabilities, parameter_size=d, predictive_size=d + 1)
        self.d, self.shape, self.rate, self.rate_prior = d, shape, rate, rate_prior
        if rate_prior.power:
            self.register_trace("rate", &self.rate, 1)

    # ---- Sufficient statistics

    cdef int allocate_slots(self, int capacity) except -1:
        self.counts, self.log_factorials = np.zeros((2, capacity))
        self.totals, self.means = np.zeros((2, capacity, self.d))
        return 0

    cdef int clear_statistics(self, int slot) except -1 nogil:
        self.counts[slot] = self.log_factorials[slot] = 0
        self.totals[slot, :] = 0
        return 0

    cdef void update_statistics(self, int slot, int row, double sign) noexcept nogil:
        cdef const double* values = self.table.get_row(row)
        cdef int column
        self.counts[slot] += sign
        for column in range(self.d):
            self.totals[slot, column] += sign * values[column]
            self.log_factorials[slot] += sign * log_gamma(values[column] + 1)

    cdef int add_row(self, int slot, int row, bint will_rescore) except -1 nogil:
        self.update_statistics(slot, row, 1)
        return 0

    cdef int remove_row(self, int slot, int row, bint will_rescore) except -1 nogil:
        self.update_statistics(slot, row, -1)
        return 1

    cdef int merge_statistics(self, int slot, int first, int second) except -1 nogil:
        cdef int column
        self.counts[slot] = self.counts[first] + self.counts[second]
        self.log_factorials[slot] = self.log_factorials[first] + self.log_factorials[second]
        for column in range(self.d):
            self.totals[slot, column] = self.totals[first, column] + self.totals[second, column]
        return 0

    # ---- Parameters

    cdef int sample_parameters(self, int slot, bitgen_t* bits) except -1 nogil:
        cdef double variate
        cdef int column
        for column in range(self.d):
            variate = sample_gamma(bits, self.shape + self.totals[slot, column])
            self.means[slot, column] = max(variate / (self.rate + self.counts[slot]), 1e-300)  # so its log is finite
        return 0

    cdef int save_parameters(self, int slot, double* out) except -1 nogil:
        copy_values(out, &self.means[slot, 0], self.d)
        return 0

    cdef int load_parameters(self, int slot, const double* values) except -1 nogil:
        copy_values(&self.means[slot, 0], values, self.d)
        return 0

    cdef int write_predictive(self, int slot, double* out, bitgen_t* bits) except -1 nogil:
        cdef int column
        for column in range(self.d):
            out[column] = self.shape + self.totals[slot, column]
        out[self.d] = self.rate + self.counts[slot]
        return 0

    cdef int update_hyperparameters(self, const int* slots, int count, bitgen_t* bits) except -1 nogil:
        cdef RateConditional conditional = RateConditional(count * self.d * self.shape, 0)
        cdef int k, column
        for k in range(count):
            for column in range(self.d):
                conditional.total_mean += self.means[slots[k], column]
        self.rate = update_positive(bits, self.rate, self.rate_prior, compute_rate_likelihood, &conditional, -600)
        return self.refresh_hyperparameters()

    # ---- Densities

    cdef int score_component(
        self, int slot, const double* tile, const double* floor, double* work, double* out
    ) except -1 nogil:
        cdef int lane_count = self.table.lane_count, lane, column
        for lane in range(lane_count):
            out[lane] = 0
            for column in range(self.d):
                out[lane] += compute_log_pmf(tile[column * lane_count + lane], self.means[slot, column])
        return 1

    cdef int score_predictive(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        """A negative binomial. A lane's own row is first subtracted from the statistics."""
        cdef int lane_count = self.table.lane_count, lane, column, is_member
        cdef double value, shape, rate
        for lane in range(lane_count):
            is_member, out[lane] = members >> lane & 1, 0
            rate = self.rate + (self.counts[slot] - is_member)
            for column in range(self.d):
                value = tile[column * lane_count + lane]
                shape = self.shape + (self.totals[slot, column] - is_member * value)
                out[lane] += log_rising_factorial(shape, value) - log_gamma(value + 1)
                out[lane] += shape * log(rate) - (shape + value) * log(rate + 1)
        return 1

    cdef double compute_log_evidence(self, int slot) except? -1 nogil:
        cdef double result = self.d * self.shape * log(self.rate) - self.log_factorials[slot], total
        cdef int column
        for column in range(self.d):
            total = self.totals[slot, column]
            result += log_rising_factorial(self.shape, total)
            result -= (self.shape + total) * log(self.rate + self.counts[slot])
        return result

    # ---- Missing cells

    cdef double score_observed(self, int slot, const double* values, const double* recorded) except? -1 nogil:
        cdef double result = 0
        cdef int column
        for column in range(self.d):
            if not isnan(recorded[column]):
                result += compute_log_pmf(values[column], self.means[slot, column])
        return result

    cdef int impute_row(
        self, int slot, double* values, const double* recorded, const double* margins, bitgen_t* bits
    ) except -1 nogil:
        cdef int column
        for column in range(self.d):
            if isnan(recorded[column]):
                values[column] = random_poisson(bits, self.means[slot, column])
        return 0

"""Groups of counts that are each one multinomial draw, under Dirichlet priors. A binomial is a group of two.

The table has a column for each level of each group, and then the sum of the row's log multinomial coefficients.

If some of a group's counts are missing, so is its total. The likelihood is then that of the others given their own
total N, which is the marginal of a model in which draws continue until N of them have fallen in the observed levels.
"""

cimport cython
from libc.math cimport isnan, log
from numpy.random cimport bitgen_t
from numpy.random.c_distributions cimport random_poisson

from dpmm._core.scalar cimport has_nan, log_gamma, sample_gamma

from ..simd cimport *
from .discrete cimport (
    MIN_PSEUDO_COUNT, Component, DirichletKernel, LogProducts, combine_cells, get_log_product, get_posterior,
    multiply_rising_factorial,
)

from dpmm._core.capabilities import Capability

cdef double MAX_IMPUTED_MEAN = 1e12  # so that sums of counts are exact


@cython.final
cdef class MultinomialKernel(DirichletKernel):
    def __init__(self, level_counts, hyperparameters):
        widths = level_counts + 1
        super().__init__(Capability.IMPUTATION, level_counts, widths.cumsum() - widths, widths.sum(), hyperparameters)

    cdef int allocate_slots(self, int capacity) except -1:
        if self.table.d != self.parameter_size + 1:
            raise ValueError(f"the table must have {self.parameter_size + 1} columns")
        return DirichletKernel.allocate_slots(self, capacity)

    cdef void count_row(self, Component* component, const double* row, double sign) noexcept nogil:
        cdef double* counts = component.statistics
        cdef double total
        cdef int group, level
        for group in range(self.group_count):
            total = 0
            for level in range(self.level_counts[group]):
                counts[level] += sign * row[level]
                total += row[level]
            counts[self.level_counts[group]] += sign * total
            row, counts = row + self.level_counts[group], counts + self.level_counts[group] + 1
        component.log_constant += sign * row[0]

    cdef int score_predictive(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        cdef const double* posterior = get_posterior(self, slot).posterior
        cdef const vec* counts = <const vec*> tile
        cdef vec is_member = select_scalars(members, 1, 0), total, minimum = broadcast(MIN_PSEUDO_COUNT)
        cdef LogProducts levels = LogProducts(broadcast(0), broadcast(1)), totals = levels
        cdef int group
        for group in range(self.group_count):
            total = broadcast(0)
            for _ in range(self.level_counts[group]):
                multiply_rising_factorial(&levels, vmax(posterior[0] - is_member * counts[0], minimum), counts[0])
                total, counts, posterior = total + counts[0], counts + 1, posterior + 1
            multiply_rising_factorial(&totals, vmax(posterior[0] - is_member * total, minimum), total)
            posterior += 1
        (<vec*> out)[0] = get_log_product(&levels) - get_log_product(&totals) + counts[0]
        return 1

    cdef int score_tiles(
        self, int slot, const double* tiles, int count, int stride, double log_mass, double* work, double* out
    ) except -1 nogil:
        cdef const double* log_probabilities = self.components[slot].log_parameters
        cdef const vec* counts
        cdef int size = self.parameter_size, t
        for t in range(count):
            counts = <const vec*> (tiles + <Py_ssize_t> t * stride)
            (<vec*> out)[t] = combine_cells(counts, log_probabilities, self.parameter_entries, size) + counts[size]
            (<vec*> out)[t] += log_mass
        return 0

    cdef bint can_screen(self, const vec* tile) noexcept nogil:
        return True

    cdef void cache_bound(self, Component* component) noexcept nogil:
        cdef double* logs = component.cached
        cdef double* reciprocals = logs + self.size
        cdef int size = self.parameter_size, i, entry, group
        for i in range(self.size // LANES):
            (<vec*> logs)[i] = vlog((<vec*> component.posterior)[i])
            (<vec*> reciprocals)[i] = 1 / (<vec*> component.posterior)[i]
        for i in range(size):
            entry = self.parameter_entries[i]
            group = self.groups[entry]
            component.bound[i] = logs[entry] - logs[self.starts[group] + self.level_counts[group]]
            component.bound[size + i] = reciprocals[entry]

    # ---- Missing counts, which only a single group can have

    cdef double sum_observed(self, const double* values, const double* recorded) noexcept nogil:
        cdef double total = 0
        cdef int i
        for i in range(self.parameter_size):
            total += 0 if isnan(recorded[i]) else values[i]
        return total

    cdef double score_observed(self, int slot, const double* values, const double* recorded) except? -1 nogil:
        cdef Component* component = self.components[slot]
        cdef double score = recorded[self.parameter_size], total = self.sum_observed(recorded, recorded)
        cdef int i
        for i in range(self.parameter_size):
            score += 0 if isnan(recorded[i]) else recorded[i] * component.log_parameters[self.parameter_entries[i]]
        if total and has_nan(recorded, self.parameter_size):
            score -= total * log(self.sum_observed(component.parameters, recorded))
        return score

    cdef int impute_row(
        self, int slot, double* values, const double* recorded, const double* margins, bitgen_t* bits
    ) except -1 nogil:
        """The missing counts are negative multinomial, which is a gamma mixture of Poissons."""
        cdef const double* probabilities = self.components[slot].parameters
        cdef double total = self.sum_observed(recorded, recorded), scale = 0, full_total = total
        cdef double* log_coefficient = values + self.parameter_size
        cdef int i
        if not has_nan(recorded, self.parameter_size):
            return 0
        if total:
            scale = sample_gamma(bits, total) / self.sum_observed(probabilities, recorded)
        log_coefficient[0] = recorded[self.parameter_size]
        for i in range(self.parameter_size):
            if isnan(recorded[i]):
                values[i] = random_poisson(bits, min(scale * probabilities[i], MAX_IMPUTED_MEAN))
                full_total += values[i]
                log_coefficient[0] -= log_gamma(values[i] + 1)
        log_coefficient[0] += log_gamma(full_total) - log_gamma(total) if total else 0
        return 0

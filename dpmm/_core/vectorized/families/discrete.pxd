"""What the conjugate discrete families share.

Their prior is a vector of pseudo-counts, and a component's statistics are a vector of counts that is added to it. The
*entries* of these vectors belong to *groups*, which are independent: a column, or the columns of one multinomial.
"""

from libc.math cimport log
from numpy.random cimport bitgen_t

from dpmm._core.family cimport FamilyKernel
from dpmm._core.scalar cimport PositivePrior

from ..simd cimport *


cdef extern from *:
    const double MIN_PSEUDO_COUNT "1e-20"  # the floor of one from which a row's own count has been subtracted
    const double MIN_PARAMETER "1e-300"

cdef enum:
    STALE = 0
    MAX_HYPERPARAMETERS = 2
    MAX_FACTORS = 8  # of a rising factorial that is computed as a product


cdef struct Component:
    int version  # of the hyperparameters under which `posterior` and `cached` were computed, or STALE
    double log_constant  # the sum of the rows' terms that no parameter affects
    double* statistics  # this and the next three are by entry
    double* posterior
    double* parameters
    double* log_parameters
    double* cached  # for score_predictive; it has three values per entry
    # The predictive's bound: a coefficient of each count x, then one of x (x - 1) / 2, and then a constant.
    double* bound
    bint has_bound  # valid only with `posterior`

# It adds its group's value times each entry's weight to the prior.
cdef struct Hyperparameter:
    PositivePrior hyperprior
    double* values  # by group
    double* weights  # by entry


cdef class DiscreteKernel(FamilyKernel):
    cdef int size, group_count  # `size` includes padding entries, whose prior is 1 and whose statistics are 0
    cdef int* groups  # by entry; -1 for padding
    cdef int* parameter_entries  # those that save_parameters writes
    cdef int* predictive_entries
    cdef int hyperparameter_count
    cdef Hyperparameter hyperparameters[MAX_HYPERPARAMETERS]
    cdef double* prior
    cdef double* proposed_prior  # this and the next three are scratch
    cdef double* terms
    cdef double* steps
    cdef double* log_ratios
    cdef Component** components  # by slot
    cdef bint is_screening

    cdef void compute_prior(self, double* prior, unsigned scaled) noexcept nogil
    cdef void update_values(self, unsigned scaled, const int* slots, int count, bitgen_t* bits) noexcept nogil

    # ---- Supplied by a subclass, besides the scores

    cdef void count_row(self, Component* component, const double* row, double sign) noexcept nogil
    # Add `sign` times the terms of the log evidence to `terms`. Each term must be at an entry of its own group.
    cdef void add_evidence_terms(self, const double* prior, const double* statistics, double sign) noexcept nogil
    cdef void sample_group(self, Component* component, int group, bitgen_t* bits) noexcept nogil  # given `prior`
    cdef void cache_predictive(self, Component* component) noexcept nogil  # given `posterior`; by default, nothing
    # Screening is for a table that starts with `parameter_size` counts and ends with each row's log constant. It uses
    # x log a ≤ log(a (a + 1) .. (a + x - 1)) ≤ x log a + x (x - 1) / 2a. By default, no tile can be screened.
    cdef bint can_screen(self, const vec* tile) noexcept nogil
    cdef void cache_bound(self, Component* component) noexcept nogil


cdef class DirichletKernel(DiscreteKernel):
    # A group's entries are its levels, then their total, and then any padding. Its parameters are probabilities.
    cdef int* starts  # this and the next are by group
    cdef int* level_counts
    cdef double* signs  # by entry: 1 for a level, -1 for a total and 0 for padding


cdef inline Component* get_posterior(DiscreteKernel kernel, int slot) noexcept nogil:
    cdef Component* component = kernel.components[slot]
    cdef int i
    if component.version != kernel.version:
        for i in range(kernel.size // LANES):
            (<vec*> component.posterior)[i] = (<vec*> kernel.prior)[i] + (<vec*> component.statistics)[i]
        kernel.cache_predictive(component)
        component.version, component.has_bound = kernel.version, False
    return component


cdef inline void set_parameter(Component* component, int entry, double value) noexcept nogil:
    component.parameters[entry] = max(value, MIN_PARAMETER)
    component.log_parameters[entry] = log(component.parameters[entry])


cdef inline vec combine_cells(const vec* cells, const double* weights, const int* indices, int count) noexcept nogil:
    """Return the weighted sum. Cell i has weight `indices[i]`, or weight i if `indices` is NULL."""
    cdef vec totals[4]
    cdef int start = 0, i
    for i in range(4):
        totals[i] = broadcast(0)
    while start + 4 <= count:
        for i in range(4):
            totals[i] += cells[start + i] * weights[indices[start + i] if indices else start + i]
        start += 4
    for i in range(start, count):
        totals[0] += cells[i] * weights[indices[i] if indices else i]
    return (totals[0] + totals[1]) + (totals[2] + totals[3])


cdef inline vec vlog1p(vec x) noexcept nogil:
    """For x ≥ 0. The second term corrects the rounding of the sum."""
    cdef vec total = x + 1
    return vlog(total) + (x - (total - 1)) / total


cdef inline vec compute_stirling_remainder(vec x) noexcept nogil:
    """For x ≥ 8, to within 1e-13."""
    cdef vec reciprocal = 1 / x, square = reciprocal * reciprocal
    cdef vec series = ((square * (-691.0 / 360360) + 1.0 / 1188) * square - 1.0 / 1680) * square + 1.0 / 1260
    return ((series * square - 1.0 / 360) * square + 1.0 / 12) * reciprocal


cdef inline vec vlog_rising_factorial(vec x, vec terms) noexcept nogil:
    """Return log Γ(x + terms) - log Γ(x) by Stirling's series, after both arguments have been raised by 8."""
    cdef vec y = x + terms, lower = x, upper = y
    for _ in range(7):
        x, y = x + 1, y + 1
        lower, upper = lower * x, upper * y
    x, y = x + 1, y + 1
    cdef vec remainders = compute_stirling_remainder(y) - compute_stirling_remainder(x)
    return (x - 0.5) * vlog1p(terms / x) + terms * (vlog(y) - 1) + remainders + vlog(lower / upper)


# The logarithm of a product in each lane: total + log(product).
cdef struct LogProducts:
    vec total
    vec product


cdef inline void multiply_rising_factorial(LogProducts* accumulator, vec x, vec terms) noexcept nogil:
    """`terms` are whole numbers. Few factors are multiplied, which is several times faster than the series."""
    cdef int factor = 0
    cdef lane_mask pending = less_than(broadcast(0), terms)
    if less_than(broadcast(MAX_FACTORS), terms):
        accumulator.total += vlog_rising_factorial(x, terms)
        return
    while pending:
        accumulator.product *= select_lanes(pending, x + factor, broadcast(1))
        factor += 1
        pending = less_than(broadcast(factor), terms)
    limit_product(accumulator)


cdef inline void limit_product(LogProducts* accumulator) noexcept nogil:
    """Afterwards, the product can take a factor from 1e-200 to 1e200."""
    if less_than(accumulator.product, broadcast(1e-100)) | less_than(broadcast(1e100), accumulator.product):
        accumulator.total, accumulator.product = get_log_product(accumulator), broadcast(1)


cdef inline vec get_log_product(const LogProducts* accumulator) noexcept nogil:
    return accumulator.total + vlog(accumulator.product)

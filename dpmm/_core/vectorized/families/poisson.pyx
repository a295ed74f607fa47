"""Independent Poisson columns, whose rates have gamma priors.

The table has the d counts, with -1 for a missing one; the row's exposure, negated if any count is missing; and the
terms of its log probability that no rate affects. The first half of the entries are the columns' gamma shapes, and the
second half are their gamma rates.
"""

import numpy as np

cimport cython
from libc.math cimport fabs
from numpy.random cimport bitgen_t

from dpmm._core.scalar cimport sample_gamma

from ..simd cimport *
from .discrete cimport (
    MIN_PSEUDO_COUNT, Component, DiscreteKernel, LogProducts, combine_cells, get_log_product, get_posterior,
    multiply_rising_factorial, set_parameter, vlog1p, vlog_rising_factorial,
)
from .linalg cimport add_scaled, dot

from dpmm._core.capabilities import Capability

cdef double MIN_RATE = 1e-150  # of a gamma distribution from which a row's own exposure has been subtracted


@cython.final
cdef class PoissonKernel(DiscreteKernel):
    """The hyperparameters' weights have shape (2, d): for the shapes, and then for the rates."""

    cdef int d, half
    cdef const vec* is_column  # 0 for padding

    def __init__(self, int d, hyperparameters):
        self.d, self.half = d, (d + 7) // 8 * 8
        groups = np.pad(np.tile(range(d), (2, 1)), [(0, 0), (0, self.half - d)], constant_values=-1).ravel()
        expanded = []
        for name, values, hyperprior, column_weights in hyperparameters:
            weights = np.zeros((2, self.half))
            weights[:, :d] = column_weights
            expanded.append((name, values, hyperprior, weights.ravel()))
        super().__init__(Capability(0), groups, np.arange(d), expanded)
        self.is_column = <vec*> self.arena.copy_array(groups >= 0)

    cdef int allocate_slots(self, int capacity) except -1:
        if self.table.d != self.d + 2:
            raise ValueError(f"the table must have {self.d + 2} columns")
        return DiscreteKernel.allocate_slots(self, capacity)

    cdef void count_row(self, Component* component, const double* row, double sign) noexcept nogil:
        cdef double* totals = component.statistics
        cdef double* exposures = totals + self.half
        cdef double exposure = sign * fabs(row[self.d])
        cdef int a
        if row[self.d] > 0:
            add_scaled(totals, sign, row, self.d)
            for a in range(self.half // LANES):
                (<vec*> exposures)[a] = vmax((<vec*> exposures)[a] + self.is_column[a] * exposure, broadcast(0))
        else:
            for a in range(self.d):
                totals[a] += sign * max(row[a], 0)
                exposures[a] = max(exposures[a] + (exposure if row[a] >= 0 else 0), 0)
        component.log_constant += sign * row[self.d + 1]

    cdef void add_evidence_terms(self, const double* prior, const double* statistics, double sign) noexcept nogil:
        cdef vec shape, rate, total, exposure
        cdef int i, half = self.half // LANES
        for i in range((self.d + LANES - 1) // LANES):
            shape, rate, total = (<vec*> prior)[i], (<vec*> prior)[half + i], (<vec*> statistics)[i]
            exposure = (<vec*> statistics)[half + i]
            (<vec*> self.terms)[i] += sign * (
                vlog_rising_factorial(shape, total) - shape * vlog1p(exposure / rate) - total * vlog(rate + exposure)
            )

    cdef void sample_group(self, Component* component, int group, bitgen_t* bits) noexcept nogil:
        cdef double rate = self.prior[self.half + group] + component.statistics[self.half + group]
        set_parameter(component, group, sample_gamma(bits, self.prior[group] + component.statistics[group]) / rate)

    cdef void cache_predictive(self, Component* component) noexcept nogil:
        """Cache the logarithms of score_predictive for an exposure of 1: for a new row, and then for a member."""
        cdef vec* cached = <vec*> component.cached
        cdef vec rate
        cdef int i, is_member, half = self.half // LANES
        for is_member in range(2):
            for i in range((self.d + LANES - 1) // LANES):
                rate = vmax((<vec*> component.posterior)[half + i] - is_member, broadcast(MIN_RATE))
                cached[2 * is_member * half + i] = vlog1p(1 / rate)
                cached[(2 * is_member + 1) * half + i] = vlog(rate + 1)

    cdef bint can_screen(self, const vec* tile) noexcept nogil:
        """Return whether every row is complete, and has an exposure of 1."""
        return not (less_than(tile[self.d], broadcast(1)) | less_than(broadcast(1), tile[self.d]))

    cdef void cache_bound(self, Component* component) noexcept nogil:
        cdef const vec* shapes = <vec*> component.posterior
        cdef int vector_count = (self.d + LANES - 1) // LANES, i
        for i in range(vector_count):
            (<vec*> component.bound)[i] = vlog(shapes[i]) - (<vec*> (component.cached + self.half))[i]
        for i in range(vector_count):
            (<vec*> (component.bound + self.d))[i] = 1 / shapes[i]
        component.bound[2 * self.d] = -dot(component.posterior, component.cached, self.d)

    cdef int score_predictive(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        cdef Component* component = get_posterior(self, slot)
        cdef const vec* cells = <const vec*> tile
        cdef const double* cached = component.cached
        cdef vec is_member = select_scalars(members, 1, 0), zero = broadcast(0), one = broadcast(1)
        cdef vec exposures = vmax(cells[self.d], -cells[self.d]), count, shape, rate, exposure, log_ratio, log_rate
        cdef bint is_cached = self.can_screen(cells)
        cdef LogProducts result = LogProducts(cells[self.d + 1], one)
        cdef int half = self.half, a
        for a in range(self.d):
            count = vmax(cells[a], zero)
            shape = vmax(component.posterior[a] - is_member * count, broadcast(MIN_PSEUDO_COUNT))
            if is_cached:
                log_ratio = select_scalars(members, cached[2 * half + a], cached[a])
                log_rate = select_scalars(members, cached[3 * half + a], cached[half + a])
            else:
                exposure = select_lanes(less_than(cells[a], zero), zero, exposures)
                rate = vmax(component.posterior[half + a] - is_member * exposure, broadcast(MIN_RATE))
                log_ratio, log_rate = vlog1p(exposure / rate), vlog(rate + exposure)
            result.total -= shape * log_ratio + count * log_rate
            multiply_rising_factorial(&result, shape, count)
        (<vec*> out)[0] = get_log_product(&result)
        return 1

    cdef int score_tiles(
        self, int slot, const double* tiles, int count, int stride, double log_mass, double* work, double* out
    ) except -1 nogil:
        cdef const double* rates = self.components[slot].parameters
        cdef const double* log_rates = self.components[slot].log_parameters
        cdef const vec* cells
        cdef double total_rate = 0
        cdef vec total, term, exposure, zero = broadcast(0)
        cdef int d = self.d, t, a
        for a in range(d):
            total_rate += rates[a]
        for t in range(count):
            cells = <const vec*> (tiles + <Py_ssize_t> t * stride)
            total, exposure = cells[d + 1] + log_mass, vmax(cells[d], -cells[d])
            if less_than(cells[d], zero):
                for a in range(d):
                    term = cells[a] * log_rates[a] - exposure * rates[a]
                    total += select_lanes(less_than(cells[a], zero), zero, term)
            else:
                total += combine_cells(cells, log_rates, NULL, d) - exposure * total_rate
            (<vec*> out)[t] = total
        return 0

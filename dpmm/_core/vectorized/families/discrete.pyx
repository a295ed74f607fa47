"""The bases of the conjugate discrete families. The interface is in discrete.pxd."""

import numpy as np

from libc.math cimport INFINITY, exp, log
from numpy.random cimport bitgen_t

from dpmm._core.scalar cimport (
    compute_log_prior, copy_values, fill_values, sample_exponential, sample_gamma, sample_log_gamma, sample_normal,
    sample_uniform,
)

from ..simd cimport *
from .linalg cimport add_scaled

from dpmm._core.capabilities import Capability

cdef double MIN_LOG_VALUE = -20, MAX_LOG_VALUE = 28  # of a learned hyperparameter
cdef double MIN_STEP = 0.15, MAX_STEP = 3  # the standard deviation of a proposal for its logarithm is log-uniform
cdef double MIN_LINEAR_SHAPE = 0.1  # below this, a gamma variate may underflow


cdef class DiscreteKernel(FamilyKernel):
    """`hyperparameters` are (name, each group's value, hyperprior, each entry's weight).

    `groups` has each entry's group, or -1. Its length is a multiple of 8.
    """

    def __init__(self, capabilities, groups, parameter_entries, hyperparameters):
        cdef Hyperparameter* hyperparameter
        predictive_entries = np.flatnonzero(groups >= 0)
        capabilities |= Capability.PREDICTIVE | Capability.LIKELIHOOD | Capability.COMPLETE_AUXILIARIES
        capabilities |= Capability.SPLIT_MERGE | Capability.HYPERPARAMETERS
        super().__init__(capabilities, len(parameter_entries), len(predictive_entries))
        self.is_discrete, self.size, self.group_count = True, len(groups), groups.max() + 1
        self.groups, self.parameter_entries = self.arena.copy_ints(groups), self.arena.copy_ints(parameter_entries)
        self.predictive_entries = self.arena.copy_ints(predictive_entries)
        self.prior, self.proposed_prior = self.arena.allocate_doubles(self.size), self.arena.allocate_doubles(self.size)
        self.terms, self.steps = self.arena.allocate_doubles(self.size), self.arena.allocate_doubles(self.size)
        self.log_ratios = self.arena.allocate_doubles(self.size)
        for name, values, hyperprior, weights in hyperparameters[:MAX_HYPERPARAMETERS]:
            hyperparameter = &self.hyperparameters[self.hyperparameter_count]
            hyperparameter.hyperprior = hyperprior
            hyperparameter.values = self.arena.copy_array(np.broadcast_to(values, self.group_count))
            hyperparameter.weights = self.arena.copy_array(np.broadcast_to(weights, self.size))
            self.hyperparameter_count += 1
            if hyperparameter.hyperprior.power:
                self.register_trace(name, hyperparameter.values, self.group_count)
        self.compute_prior(self.prior, 0)

    cdef int allocate_slots(self, int capacity) except -1:
        if self.table.lane_count != LANES:
            raise ValueError(f"the table must have {LANES} lanes")
        self.components = <Component**> self.arena.allocate(capacity * sizeof(Component*))
        return 0

    cdef int initialize_slot(self, int slot) except -1:
        cdef Component* component = <Component*> self.arena.allocate(sizeof(Component))
        component.statistics = self.arena.allocate_doubles(9 * self.size + LANES)
        component.posterior = component.statistics + self.size
        component.parameters = component.posterior + self.size
        component.log_parameters = component.parameters + self.size
        component.cached = component.log_parameters + self.size
        component.bound = component.cached + 3 * self.size
        self.components[slot] = component
        return 0

    cdef void count_row(self, Component* component, const double* row, double sign) noexcept nogil:
        pass

    cdef void add_evidence_terms(self, const double* prior, const double* statistics, double sign) noexcept nogil:
        pass

    cdef void sample_group(self, Component* component, int group, bitgen_t* bits) noexcept nogil:
        pass

    cdef void cache_predictive(self, Component* component) noexcept nogil:
        pass

    cdef bint can_screen(self, const vec* tile) noexcept nogil:
        return False

    cdef void cache_bound(self, Component* component) noexcept nogil:
        pass

    # ---- Sufficient statistics

    cdef int clear_statistics(self, int slot) except -1 nogil:
        self.components[slot].version, self.components[slot].log_constant = STALE, 0
        fill_values(self.components[slot].statistics, 0, self.size)
        return 0

    cdef int add_row(self, int slot, int row, bint will_rescore) except -1 nogil:
        self.components[slot].version = STALE
        self.count_row(self.components[slot], self.table.get_row(row), 1)
        return 0

    cdef int remove_row(self, int slot, int row, bint will_rescore) except -1 nogil:
        self.components[slot].version = STALE
        self.count_row(self.components[slot], self.table.get_row(row), -1)
        return 1

    cdef int merge_statistics(self, int slot, int first, int second) except -1 nogil:
        cdef Component* merged = self.components[slot]
        merged.version = STALE
        merged.log_constant = self.components[first].log_constant + self.components[second].log_constant
        copy_values(merged.statistics, self.components[first].statistics, self.size)
        add_scaled(merged.statistics, 1, self.components[second].statistics, self.size)
        return 0

    cdef double compute_log_evidence(self, int slot) except? -1 nogil:
        cdef vec total = broadcast(0)
        cdef int i
        fill_values(self.terms, 0, self.size)
        self.add_evidence_terms(self.prior, self.components[slot].statistics, 1)
        for i in range(self.size // LANES):
            total += (<vec*> self.terms)[i]
        return sum_lanes(total) + self.components[slot].log_constant

    # ---- Parameters and records

    cdef int sample_parameters(self, int slot, bitgen_t* bits) except -1 nogil:
        cdef int group
        for group in range(self.group_count):
            self.sample_group(self.components[slot], group, bits)
        return 0

    cdef int save_parameters(self, int slot, double* out) except -1 nogil:
        cdef int i
        for i in range(self.parameter_size):
            out[i] = self.components[slot].parameters[self.parameter_entries[i]]
        return 0

    cdef int load_parameters(self, int slot, const double* values) except -1 nogil:
        cdef int i
        for i in range(self.parameter_size):
            set_parameter(self.components[slot], self.parameter_entries[i], values[i])
        return 0

    cdef int write_predictive(self, int slot, double* out, bitgen_t* bits) except -1 nogil:
        cdef Component* component = get_posterior(self, slot)
        cdef int i
        for i in range(self.predictive_size):
            out[i] = component.posterior[self.predictive_entries[i]]
        return 0

    cdef int load_predictive(self, int slot, const double* values) except -1 nogil:
        cdef Component* component = self.components[slot]
        cdef int i
        fill_values(component.posterior, 1, self.size)
        for i in range(self.predictive_size):
            component.posterior[self.predictive_entries[i]] = values[i]
        self.cache_predictive(component)
        component.version = self.version
        return 0

    cdef int score_component(
        self, int slot, const double* tile, const double* floor, double* work, double* out
    ) except -1 nogil:
        self.score_tiles(slot, tile, 1, 0, 0, work, out)
        return 1

    cdef int prepare_screen(self, const int* slots, int count, bint is_predictive) except -1 nogil:
        self.is_screening = is_predictive  # a likelihood costs less than a bound
        return 0

    cdef int screen_slots(
        self, const int* slots, int count, const double* log_masses, const double* tile, const double* floor,
        double* work, int* keep,
    ) except -1 nogil:
        cdef const vec* cells = <const vec*> tile
        cdef vec* pair_counts = <vec*> work
        cdef int size = self.parameter_size, k
        cdef vec bound, limit = load_vector(floor) - cells[self.table.d - 1]
        cdef Component* component
        if not (self.is_screening and self.can_screen(cells)):
            return FamilyKernel.screen_slots(self, slots, count, log_masses, tile, floor, work, keep)
        for k in range(size):
            pair_counts[k] = cells[k] * (cells[k] - 1) * 0.5
        for k in range(count):
            component = get_posterior(self, slots[k])
            if not component.has_bound:
                self.cache_bound(component)
                component.has_bound = True
            bound = combine_cells(cells, component.bound, NULL, size)
            bound += combine_cells(pair_counts, component.bound + size, NULL, size)
            keep[k] = less_than(bound + (component.bound[2 * size] + log_masses[slots[k]]), limit) != ALL_LANES
        return 0

    # ---- Hyperparameters

    cdef void compute_prior(self, double* prior, unsigned scaled) noexcept nogil:
        """Hyperparameter h is first multiplied by its group's entry of `steps` if bit h of `scaled` is set."""
        cdef double value
        cdef int entry, group, h
        for entry in range(self.size):
            group = self.groups[entry]
            prior[entry] = group < 0
            for h in range(self.hyperparameter_count if group >= 0 else 0):
                value = self.hyperparameters[h].values[group] * (self.steps[group] if scaled >> h & 1 else 1)
                prior[entry] += value * self.hyperparameters[h].weights[entry]

    cdef int update_hyperparameters(self, const int* slots, int count, bitgen_t* bits) except -1 nogil:
        """Scale each learned one, and then all together, which leaves the prior mean of the parameters unchanged."""
        cdef unsigned learned = 0
        cdef int h
        for h in range(self.hyperparameter_count):
            if self.hyperparameters[h].hyperprior.power:
                self.update_values(1 << h, slots, count, bits)
                learned |= 1 << h
        if learned & (learned - 1):
            self.update_values(learned, slots, count, bits)
        return self.refresh_hyperparameters()

    cdef void update_values(self, unsigned scaled, const int* slots, int count, bitgen_t* bits) noexcept nogil:
        """Make a Metropolis step in every group at once, with the parameters integrated out and then resampled."""
        cdef Hyperparameter* hyperparameter
        cdef double step, log_value
        cdef int group, h, k, entry
        for group in range(self.group_count):
            step = sample_normal(bits) * MIN_STEP * exp(log(MAX_STEP / MIN_STEP) * sample_uniform(bits))
            self.steps[group], self.log_ratios[group] = exp(step), sample_exponential(bits)
            for h in range(self.hyperparameter_count):
                hyperparameter = &self.hyperparameters[h]
                if scaled >> h & 1:
                    log_value = log(hyperparameter.values[group])
                    self.log_ratios[group] += (
                        compute_log_prior(hyperparameter.hyperprior, log_value + step)
                        - compute_log_prior(hyperparameter.hyperprior, log_value)
                    ) if MIN_LOG_VALUE < log_value + step < MAX_LOG_VALUE else -INFINITY
        self.compute_prior(self.proposed_prior, scaled)
        fill_values(self.terms, 0, self.size)
        for k in range(count):
            self.add_evidence_terms(self.proposed_prior, self.components[slots[k]].statistics, 1)
            self.add_evidence_terms(self.prior, self.components[slots[k]].statistics, -1)
        for entry in range(self.size):
            if self.groups[entry] >= 0:
                self.log_ratios[self.groups[entry]] += self.terms[entry]
        for group in range(self.group_count):
            for h in range(self.hyperparameter_count):
                if scaled >> h & 1 and self.log_ratios[group] > 0:
                    self.hyperparameters[h].values[group] *= self.steps[group]
        self.compute_prior(self.prior, 0)
        for group in range(self.group_count):
            for k in range(count if self.log_ratios[group] > 0 else 0):
                self.sample_group(self.components[slots[k]], group, bits)

    cdef int refresh_hyperparameters(self) except -1 nogil:
        self.compute_prior(self.prior, 0)
        return FamilyKernel.refresh_hyperparameters(self)


cdef class DirichletKernel(DiscreteKernel):
    """`starts` are the groups' first entries, among `size`. The hyperparameters' weights are by level."""

    def __init__(self, capabilities, level_counts, starts, size, hyperparameters):
        size = (size + 7) // 8 * 8
        level_groups, first_levels = np.repeat(range(len(starts)), level_counts), np.cumsum(level_counts) - level_counts
        levels, totals = (starts - first_levels)[level_groups] + np.arange(len(level_groups)), starts + level_counts
        groups, signs, expanded = np.full(size, -1), np.zeros(size), []
        groups[levels], groups[totals], signs[levels], signs[totals] = level_groups, range(len(starts)), 1, -1
        for name, values, hyperprior, level_weights in hyperparameters:
            weights = np.zeros(size)
            weights[levels], weights[totals] = level_weights, np.bincount(level_groups, level_weights)
            expanded.append((name, values, hyperprior, weights))
        super().__init__(capabilities, groups, levels, expanded)
        self.starts, self.level_counts = self.arena.copy_ints(starts), self.arena.copy_ints(level_counts)
        self.signs = self.arena.copy_array(signs)

    cdef void add_evidence_terms(self, const double* prior, const double* statistics, double sign) noexcept nogil:
        cdef vec* terms = <vec*> self.terms
        cdef vec counts
        cdef int i
        for i in range(self.size // LANES):
            counts = (<vec*> statistics)[i]
            if less_than(broadcast(0), counts):
                terms[i] += vlog_rising_factorial((<vec*> prior)[i], counts) * (<vec*> self.signs)[i] * sign

    cdef void sample_group(self, Component* component, int group, bitgen_t* bits) noexcept nogil:
        cdef int start = self.starts[group], stop = start + self.level_counts[group], entry
        cdef double* values = component.parameters
        cdef double total = 0, highest = -INFINITY
        for entry in range(start, stop):
            values[entry] = self.prior[entry] + component.statistics[entry]
            highest = max(highest, values[entry])
        if highest < MIN_LINEAR_SHAPE:
            highest = -INFINITY
            for entry in range(start, stop):
                values[entry] = sample_log_gamma(bits, values[entry])
                highest = max(highest, values[entry])
            for entry in range(start, stop):
                values[entry] = exp(values[entry] - highest)
        else:
            for entry in range(start, stop):
                values[entry] = sample_gamma(bits, values[entry])
        for entry in range(start, stop):
            total += values[entry]
        for entry in range(start, stop):
            set_parameter(component, entry, values[entry] / max(total, MIN_PARAMETER))

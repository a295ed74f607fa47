"""The kernel of one categorical column: the pattern of a row's point masses.

The column holds level numbers. Each component has its own probabilities of the levels, under a Dirichlet prior.

A missing cell can leave the level unknown. So the column's recorded value is not a level, but the index of a row of
`likelihoods`, which has the relative likelihood of each level.
"""

cimport cython
from libc.math cimport log
from numpy.random cimport bitgen_t

from .family cimport FamilyKernel
from .scalar cimport copy_values, fill_values, log_rising_factorial, sample_gamma, sample_uniform

from .capabilities import Capability


@cython.final
cdef class PatternKernel(FamilyKernel):
    """Its parameters and its predictive are the levels' probabilities."""

    cdef int level_count
    cdef double* concentrations
    cdef double total_concentration
    cdef const double[:, ::1] likelihoods
    # By slot: the levels' counts and their total, and then their probabilities and log probabilities.
    cdef double** counts
    cdef double** probabilities

    def __init__(self, concentrations, const double[:, ::1] likelihoods):
        if likelihoods.shape[1] != len(concentrations):
            raise ValueError(f"likelihoods must have {len(concentrations)} columns, not {likelihoods.shape[1]}")
        self.likelihoods = likelihoods
        self.level_count, self.total_concentration = len(concentrations), sum(concentrations)
        capabilities = ~(Capability.LANE_AUXILIARIES | Capability.HYPERPARAMETERS)
        super().__init__(capabilities, self.level_count, self.level_count)
        self.concentrations, self.is_discrete = self.arena.copy_array(concentrations), True

    cdef int allocate_slots(self, int capacity) except -1:
        for row in range(self.table.n):
            if not 0 <= self.table.get_row(row)[0] < self.level_count:
                raise ValueError(f"the table must hold level numbers below {self.level_count}")
        self.counts = <double**> self.arena.allocate(capacity * sizeof(double*))
        self.probabilities = <double**> self.arena.allocate(capacity * sizeof(double*))
        return 0

    cdef int initialize_slot(self, int slot) except -1:
        self.counts[slot] = self.arena.allocate_doubles(3 * self.level_count + 1)
        self.probabilities[slot] = self.counts[slot] + self.level_count + 1
        return 0

    cdef inline void count_row(self, int slot, int row, int sign) noexcept nogil:
        self.counts[slot][<int> self.table.get_row(row)[0]] += sign
        self.counts[slot][self.level_count] += sign

    cdef inline double predict_level(self, int slot, int level, int is_member) noexcept nogil:
        cdef const double* counts = self.counts[slot]
        cdef double total = counts[self.level_count] - is_member + self.total_concentration
        return (counts[level] - is_member + self.concentrations[level]) / total

    cdef void set_probabilities(self, int slot, const double* values, double total) noexcept nogil:
        cdef double* probabilities = self.probabilities[slot]
        cdef int level
        for level in range(self.level_count):
            probabilities[level] = values[level] / total
            probabilities[self.level_count + level] = log(probabilities[level])

    cdef double sum_likelihoods(self, int slot, const double* recorded) noexcept nogil:
        cdef double total = 0
        cdef int level
        for level in range(self.level_count):
            total += self.probabilities[slot][level] * self.likelihoods[<int> recorded[0], level]
        return total

    # ---- The family contract

    cdef int clear_statistics(self, int slot) except -1 nogil:
        fill_values(self.counts[slot], 0, self.level_count + 1)
        return 0

    cdef int add_row(self, int slot, int row, bint will_rescore) except -1 nogil:
        self.count_row(slot, row, 1)
        return 0

    cdef int remove_row(self, int slot, int row, bint will_rescore) except -1 nogil:
        self.count_row(slot, row, -1)
        return 1

    cdef int merge_statistics(self, int slot, int first, int second) except -1 nogil:
        cdef int level
        for level in range(self.level_count + 1):
            self.counts[slot][level] = self.counts[first][level] + self.counts[second][level]
        return 0

    cdef int sample_parameters(self, int slot, bitgen_t* bits) except -1 nogil:
        cdef double* values = self.probabilities[slot]
        cdef double total = 0
        cdef int level
        for level in range(self.level_count):
            values[level] = max(sample_gamma(bits, self.counts[slot][level] + self.concentrations[level]), 1e-290)
            total += values[level]
        self.set_probabilities(slot, values, total)
        return 0

    cdef int save_parameters(self, int slot, double* out) except -1 nogil:
        copy_values(out, self.probabilities[slot], self.level_count)
        return 0

    cdef int load_parameters(self, int slot, const double* values) except -1 nogil:
        self.set_probabilities(slot, values, 1)
        return 0

    cdef int write_predictive(self, int slot, double* out, bitgen_t* bits) except -1 nogil:
        cdef int level
        for level in range(self.level_count):
            out[level] = self.predict_level(slot, level, 0)
        return 0

    cdef double compute_log_evidence(self, int slot) except? -1 nogil:
        cdef double total = -log_rising_factorial(self.total_concentration, self.counts[slot][self.level_count])
        cdef int level
        for level in range(self.level_count):
            if self.counts[slot][level]:
                total += log_rising_factorial(self.concentrations[level], self.counts[slot][level])
        return total

    cdef int score_predictive(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        cdef int lane
        for lane in range(self.table.lane_count):
            out[lane] = log(self.predict_level(slot, <int> tile[lane], (members >> lane) & 1))
        return 1

    cdef int score_component(
        self, int slot, const double* tile, const double* floor, double* work, double* out
    ) except -1 nogil:
        cdef int lane
        for lane in range(self.table.lane_count):
            out[lane] = self.probabilities[slot][self.level_count + <int> tile[lane]]
        return 1

    cdef double score_observed(self, int slot, const double* values, const double* recorded) except? -1 nogil:
        return log(self.sum_likelihoods(slot, recorded))

    cdef int impute_row(
        self, int slot, double* values, const double* recorded, const double* margins, bitgen_t* bits
    ) except -1 nogil:
        cdef double remainder = sample_uniform(bits) * self.sum_likelihoods(slot, recorded), weight
        cdef int level
        for level in range(self.level_count):
            weight = self.probabilities[slot][level] * self.likelihoods[<int> recorded[0], level]
            if weight and remainder >= 0:
                values[0] = level
                remainder -= weight
        return 0

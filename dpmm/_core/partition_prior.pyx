"""The compiled partition priors. The contract is in partition_prior.pxd."""
import numpy as np

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport INFINITY, NAN, exp, isnan, log

from .scalar cimport log_add_exp, log_rising_factorial, sample_gamma, sample_uniform, update_positive


cdef struct AlphaConditional:
    void* kernel
    const int* sizes
    int count


cdef double compute_alpha_likelihood(void* context, double alpha) noexcept nogil:
    cdef AlphaConditional* conditional = <AlphaConditional*> context
    (<PartitionKernel> conditional.kernel).set_alpha(alpha)
    return (<PartitionKernel> conditional.kernel).compute_log_partition(conditional.sizes, conditional.count)


cdef class PartitionKernel:
    def __init__(self, int n, double alpha, PositivePrior prior):
        if type(self) is PartitionKernel:
            raise TypeError("PartitionKernel is abstract")
        self.n, self.alpha_prior = n, prior
        self.set_alpha(alpha)

    cdef void set_alpha(self, double alpha) noexcept nogil:
        self.alpha = alpha

    cdef double compute_log_v(self, int count) noexcept nogil:
        return NAN

    cdef double get_new_mass(self, int component_count) noexcept nogil:
        return NAN

    cdef double get_predictive_new_mass(self, int count) noexcept nogil:
        return self.get_new_mass(count)

    cdef void sample_atom_count(self, int count, bitgen_t* bits) noexcept nogil:
        pass

    cdef double get_remaining_concentration(self, int atom_index) noexcept nogil:
        if self.atom_count:
            return max(self.atom_count - atom_index, 0) * self.offset
        return self.alpha - atom_index * self.offset

    cdef double sample_component_weights(
        self, const int* sizes, int count, double* weights, bitgen_t* bits
    ) noexcept nogil:
        cdef double remaining, total
        cdef int k
        self.sample_atom_count(count, bits)
        total = remaining = sample_gamma(bits, self.get_remaining_concentration(count)) if count else 1
        for k in range(count):
            weights[k] = max(sample_gamma(bits, sizes[k] + self.offset), 1e-200)
            total += weights[k]
        for k in range(count):
            weights[k] /= total
        return remaining / total

    cdef double break_stick(self, double* remaining, int atom_index, bitgen_t* bits) noexcept nogil:
        cdef double numerator = max(sample_gamma(bits, 1 + self.offset), 1e-200)
        cdef double complement = sample_gamma(bits, self.get_remaining_concentration(atom_index + 1))
        cdef double scale = remaining[0] / (numerator + complement)
        remaining[0] = complement * scale
        return numerator * scale

    def sample_weights(self, const int[::1] sizes, generator, double max_remaining, int max_atoms):
        """Return the components' weights, those of further atoms, and the remaining mass. A finite G is complete."""
        cdef bitgen_t* bits = <bitgen_t*> PyCapsule_GetPointer(generator.bit_generator.capsule, "BitGenerator")
        cdef int count = len(sizes), max_count = count + max_atoms
        cdef double[::1] weights = np.empty(count + 64)
        cdef double remaining = self.sample_component_weights(&sizes[0] if count else NULL, count, &weights[0], bits)
        while count < max_count and (count < self.atom_count if self.atom_count else remaining >= max_remaining):
            if count == len(weights):
                weights = np.resize(weights, 2 * count)
            weights[count] = self.break_stick(&remaining, count, bits)
            count += 1
        return np.append(weights[:count], remaining)

    cdef double compute_log_component(self, int size) noexcept nogil:
        return log_rising_factorial(1 + self.offset, size - 1)

    cdef double compute_log_partition(self, const int* sizes, int count) noexcept nogil:
        cdef double total = self.compute_log_v(count)
        cdef int k
        for k in range(count):
            total += self.compute_log_component(sizes[k])
        return total

    cdef void update_alpha(self, const int* sizes, int count, bitgen_t* bits) noexcept nogil:
        cdef AlphaConditional conditional = AlphaConditional(<void*> self, sizes, count)
        if self.alpha_prior.power:
            self.set_alpha(
                update_positive(bits, self.alpha, self.alpha_prior, compute_alpha_likelihood, &conditional, -600)
            )

    def compute_new_mass(self, int component_count):
        """Return the mass with which the last row joins a new component, when the others form this many."""
        return self.get_new_mass(component_count)

    def compute_log_probability(self, const int[::1] sizes):
        """Return the log probability of one set partition of the n rows that has these component sizes."""
        return self.compute_log_partition(&sizes[0], len(sizes))


cdef class PitmanYorKernel(PartitionKernel):
    """The Pitman–Yor family. A discount of 0 is the Dirichlet process, and of -alpha / K the finite Dirichlet."""

    def __init__(self, int n, double alpha, PositivePrior prior, double discount=0, int atom_count=0):
        self.offset, self.atom_count = -discount, atom_count
        super().__init__(n, alpha, prior)

    cdef void set_alpha(self, double alpha) noexcept nogil:
        self.alpha = alpha
        if self.atom_count:
            self.offset = alpha / self.atom_count

    cdef double get_new_mass(self, int component_count) noexcept nogil:
        return self.get_remaining_concentration(component_count) if component_count else 1

    cdef double compute_log_v(self, int count) noexcept nogil:
        cdef double total = -log_rising_factorial(self.alpha + 1, self.n - 1)
        cdef int k
        for k in range(1, count):
            total += log(self.get_new_mass(k))
        return total

    def sample_labels(self, const double[::1] uniforms):
        """Sample labels sequentially. A component's mass is 1 + offset, plus 1 for each row after its first."""
        cdef Py_ssize_t[::1] labels = np.zeros(self.n, np.intp), later_labels = np.zeros(self.n, np.intp)
        cdef int row, count = 1
        cdef double mass
        for row in range(1, self.n):
            mass = uniforms[row] * (self.alpha + row) - (row - count)
            if mass >= count * (1 + self.offset) and self.get_new_mass(count):
                labels[row] = count
                count += 1
                continue
            if mass < 0:
                labels[row] = later_labels[min(<int> -mass, row - count - 1)]
            else:
                labels[row] = min(<int> (mass / (1 + self.offset)), count - 1)
            later_labels[row - count] = labels[row]
        return np.asarray(labels)

    def compute_count_pmf(self):
        """Return P(K = 1..n), by a recursion over rows that tracks only the K whose probability exceeds 1e-40."""
        cdef double[::1] pmf = np.zeros(self.n + 2), new_masses = np.zeros(self.n + 2)
        cdef int row, k, low = 1, high = 1
        cdef double scale
        pmf[1] = 1
        with nogil:
            for row in range(1, self.n):
                new_masses[high] = self.get_new_mass(high)
                scale = 1 / (self.alpha + row)
                high += 1
                for k in range(high, low - 1, -1):
                    pmf[k] = (pmf[k] * (row + k * self.offset) + pmf[k - 1] * new_masses[k - 1]) * scale
                while pmf[high] < 1e-40:
                    pmf[high] = 0
                    high -= 1
                while pmf[low] < 1e-40:
                    pmf[low] = 0
                    low += 1
        return np.asarray(pmf[1:self.n + 1])


cdef class FiniteMixtureKernel(PartitionKernel):
    """A mixture of finite mixtures (Miller & Harrison 2018); alpha is each weight's Dirichlet parameter."""

    cdef const double[::1] log_pmf, log_tail  # of the number of components; entry k is for k + 1
    cdef double[::1] cached_log_v
    cdef int max_cached

    def __init__(self, int n, double alpha, PositivePrior prior, const double[::1] log_pmf, log_tail):
        self.log_pmf, self.log_tail = log_pmf, log_tail
        self.cached_log_v = np.full(n + 2, NAN)
        super().__init__(n, alpha, prior)

    cdef void set_alpha(self, double alpha) noexcept nogil:
        self.alpha = self.offset = alpha
        self.cached_log_v[:self.max_cached + 1] = NAN
        self.max_cached = 0

    cdef double compute_log_v(self, int count) noexcept nogil:
        if isnan(self.cached_log_v[count]):
            self.cached_log_v[count] = self.sum_over_atom_counts(count, self.n)
            self.max_cached = max(self.max_cached, count)
        return self.cached_log_v[count]

    cdef double compute_log_term(self, int atom_count, int count, int n) noexcept nogil:
        cdef double log_assignments = log_rising_factorial(atom_count - count + 1, count) + count * log(self.alpha)
        return self.log_pmf[atom_count - 1] + log_assignments - log_rising_factorial(self.alpha * atom_count, n)

    cdef void sample_atom_count(self, int count, bitgen_t* bits) noexcept nogil:
        cdef double residual = sample_uniform(bits), log_total = self.compute_log_v(count)
        cdef int k
        for k in range(max(count, 1), self.log_pmf.shape[0] + 1):
            if self.log_pmf[k - 1] > -INFINITY:
                self.atom_count = k
                residual -= exp(self.compute_log_term(k, count, self.n) - log_total)
                if residual < 0:
                    break

    cdef double sum_over_atom_counts(self, int count, int n) noexcept nogil:
        cdef double total = -INFINITY, term
        cdef int k
        for k in range(max(count, 1), self.log_pmf.shape[0] + 1):
            # This bounds all the remaining terms together.
            if self.log_tail[k - 1] - log_rising_factorial(self.alpha * k + count, n - count) < total - 40:
                break
            term = self.compute_log_term(k, count, n)
            if term > -INFINITY:
                total = log_add_exp(total, term)
        return total

    cdef double get_new_mass(self, int component_count) noexcept nogil:
        if not component_count:
            return 1
        return exp(self.compute_log_v(component_count + 1) - self.compute_log_v(component_count))

    cdef double get_predictive_new_mass(self, int count) noexcept nogil:
        return exp(self.sum_over_atom_counts(count + 1, self.n + 1) - self.sum_over_atom_counts(count, self.n + 1))

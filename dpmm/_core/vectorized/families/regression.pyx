"""A Gaussian linear regression: coefficients b | σ² ~ N(0, σ² I / κ), and σ⁻² ~ Gamma(β/2, βW/2).

The table has the p columns of the whitened design, of which the first is 1, and then the response. An incomplete row
has a design of zeros, and a likelihood of 1.

One factor of the matrix [[κI + ZᵀZ, Zᵀy], [yᵀZ, βW + yᵀy]] gives the whole posterior. Its first p rows whiten a row's
design, and its last row holds minus the coefficients' mean, and the reciprocal of the residual sum of squares.
"""

cimport cython
from libc.math cimport log, sqrt
from numpy.random cimport bitgen_t

from dpmm._core.family cimport FamilyKernel
from dpmm._core.scalar cimport (
    PositivePrior, copy_values, fill_values, log_gamma, log_rising_factorial, sample_normal, sample_slice,
    update_positive,
)

from ..random cimport sample_chi_square
from ..simd cimport *
from .algebra cimport Algebra
from .density cimport LOG_2PI, LOG_PI
from .linalg cimport MIN_DOWNDATE, add_scaled, dot

from dpmm._core.capabilities import Capability


cdef enum:
    STALE = 0
    KAPPA = 0  # this and the next two index the hyperparameters
    DOF = 1
    VARIANCE = 2


cdef struct Component:
    int version  # of the hyperparameters under which `predictive` was built, or STALE
    double constants[2]  # of the predictive, for a new row and for a member
    double log_constant  # of the likelihood
    double* gram  # of the rows, packed; its first entry is their number
    double* predictive  # the degrees of freedom, and then the factor
    double* parameters  # the coefficients, and then σ²


# The sums over components that the hyperparameters' full conditionals need, with W in units of `unit`.
cdef struct Conditional:
    double component_count, coefficient_count, squares, precisions, log_precisions, dof, variance


cdef double compute_kappa_likelihood(void* context, double kappa) noexcept nogil:
    return ((<Conditional*> context).coefficient_count * log(kappa) - kappa * (<Conditional*> context).squares) / 2


cdef double compute_precision_likelihood(Conditional* sums, double dof, double variance) noexcept nogil:
    cdef double log_normalizer = dof / 2 * log(dof * variance / 2) - log_gamma(dof / 2)
    return sums.component_count * log_normalizer + dof / 2 * (sums.log_precisions - variance * sums.precisions)


cdef double compute_dof_likelihood(void* context, double dof) noexcept nogil:
    return compute_precision_likelihood(<Conditional*> context, dof, (<Conditional*> context).variance)


cdef double compute_variance_likelihood(void* context, double variance) noexcept nogil:
    return compute_precision_likelihood(<Conditional*> context, (<Conditional*> context).dof, variance)


@cython.final
cdef class RegressionKernel(FamilyKernel):
    """`algebra` is for p + 1 columns. Each hyperparameter is (initial value, hyperprior). `unit` is a typical W."""

    cdef Algebra algebra
    cdef int p
    cdef double unit
    cdef double values[3]
    cdef PositivePrior hyperpriors[3]
    cdef double* vector  # this and the next are scratch
    cdef double* tiles
    cdef Component** components  # by slot

    def __init__(self, Algebra algebra, kappa, dof, variance, double unit):
        cdef int h
        capabilities = Capability.PREDICTIVE | Capability.LIKELIHOOD | Capability.COMPLETE_AUXILIARIES
        capabilities |= Capability.SPLIT_MERGE | Capability.HYPERPARAMETERS | Capability.IMPUTATION
        super().__init__(capabilities, algebra.d, 1 + algebra.size)
        self.algebra, self.p, self.unit = algebra, algebra.d - 1, unit
        self.vector = self.arena.allocate_doubles(algebra.d)
        self.tiles = self.arena.allocate_doubles(2 * algebra.d * LANES)
        for h, (name, argument) in enumerate({"kappa": kappa, "dof": dof, "variance": variance}.items()):
            self.values[h], self.hyperpriors[h] = argument
            if self.hyperpriors[h].power:
                self.register_trace(name, &self.values[h], 1)
        self.hyperpriors[<int> VARIANCE].rate *= unit ** self.hyperpriors[<int> VARIANCE].power
        self.hyperpriors[<int> VARIANCE].minimum /= unit

    cdef int allocate_slots(self, int capacity) except -1:
        if self.table.d != self.p + 1 or self.table.lane_count != LANES:
            raise ValueError(f"the table must have {self.p + 1} columns and {LANES} lanes")
        self.components = <Component**> self.arena.allocate(capacity * sizeof(Component*))
        return 0

    cdef int initialize_slot(self, int slot) except -1:
        cdef Component* component = <Component*> self.arena.allocate(sizeof(Component))
        component.gram = self.arena.allocate_doubles(self.algebra.size + self.predictive_size + self.parameter_size)
        component.predictive = component.gram + self.algebra.size
        component.parameters = component.predictive + self.predictive_size
        self.components[slot] = component
        return 0

    # ---- Sufficient statistics

    cdef int clear_statistics(self, int slot) except -1 nogil:
        self.components[slot].version = STALE
        fill_values(self.components[slot].gram, 0, self.algebra.size)
        return 0

    cdef int add_row(self, int slot, int row, bint will_rescore) except -1 nogil:
        self.components[slot].version = STALE
        self.algebra.add_outer(self.components[slot].gram, self.table.get_row(row)[0], self.table.get_row(row))
        return 0

    cdef int remove_row(self, int slot, int row, bint will_rescore) except -1 nogil:
        cdef Component* component = self.components[slot]
        cdef const double* cells = self.table.get_row(row)
        cdef double remainder
        cdef int a
        component.version = STALE
        self.algebra.add_outer(component.gram, -cells[0], cells)
        if not component.gram[0]:
            self.clear_statistics(slot)
            return 1
        for a in range(self.p + 1):
            remainder = component.gram[self.algebra.diagonal_indices[a]] + self.get_prior_entry(a)
            if remainder < MIN_DOWNDATE * cells[0] * cells[a] * cells[a]:
                return 0
        return 1

    cdef int merge_statistics(self, int slot, int first, int second) except -1 nogil:
        self.components[slot].version = STALE
        copy_values(self.components[slot].gram, self.components[first].gram, self.algebra.size)
        add_scaled(self.components[slot].gram, 1, self.components[second].gram, self.algebra.size)
        return 0

    # ---- The posterior

    cdef inline double get_prior_entry(self, int a) noexcept nogil:
        return self.values[<int> KAPPA] if a < self.p else self.values[<int> DOF] * self.values[<int> VARIANCE]

    cdef Component* get_posterior(self, int slot) noexcept nogil:
        cdef Component* component = self.components[slot]
        cdef double* factor = component.predictive + 1
        cdef int a
        if component.version != self.version:
            component.predictive[0] = self.values[<int> DOF] + component.gram[0]
            copy_values(factor, component.gram, self.algebra.size)
            for a in range(self.p + 1):
                factor[self.algebra.diagonal_indices[a]] += self.get_prior_entry(a)
            self.algebra.factorize(factor, factor)
            self.finalize_predictive(component)
        return component

    cdef void finalize_predictive(self, Component* component) noexcept nogil:
        cdef double log_scale = (log(component.predictive[self.algebra.size]) - LOG_PI) / 2
        cdef double dof = component.predictive[0], log_ratio = log_rising_factorial(dof / 2, 0.5)
        component.constants[0] = log_scale + log_ratio
        component.constants[1] = log_scale + log(max(dof - 1, 1e-300) / 2) - log_ratio
        component.version = self.version

    cdef int score_predictive(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        cdef Component* component = self.get_posterior(slot)
        cdef const vec* cells = <const vec*> tile
        cdef const double* row = component.predictive + 1
        cdef vec sign = select_scalars(members, -1, 1), leverage = broadcast(0), square = leverage, residual
        cdef double dof = component.predictive[0]
        cdef int a, b
        for a in range(self.p + 1):
            leverage += square
            residual = cells[a]
            for b in range(a):
                residual += cells[b] * row[b]
            square = residual * residual * row[a]
            row += a + 1
        # Leaving out a row that dominates its component can cancel either argument to zero.
        cdef vec inflation = vmax(sign * leverage + 1, broadcast(1e-16))
        cdef vec log_ratio = vlog(vmax(sign * square / inflation + 1, broadcast(1e-16)))
        cdef vec constant = select_scalars(members, component.constants[1], component.constants[0])
        (<vec*> out)[0] = cells[0] * (constant - (sign * vlog(inflation) + (sign * dof + 1) * log_ratio) * 0.5)
        return 1

    cdef double compute_log_evidence(self, int slot) except? -1 nogil:
        cdef Component* component = self.get_posterior(slot)
        cdef double count = component.gram[0], dof = self.values[<int> DOF]
        cdef double log_squares = -log(component.predictive[self.algebra.size])
        cdef double total = self.p * log(self.values[<int> KAPPA]) + dof * log(self.get_prior_entry(self.p))
        total -= self.algebra.compute_log_determinant(component.predictive + 1) + (dof + count - 1) * log_squares
        return (total - count * LOG_PI) / 2 + log_rising_factorial(dof / 2, count / 2)

    cdef int write_predictive(self, int slot, double* out, bitgen_t* bits) except -1 nogil:
        copy_values(out, self.get_posterior(slot).predictive, self.predictive_size)
        return 0

    cdef int load_predictive(self, int slot, const double* values) except -1 nogil:
        copy_values(self.components[slot].predictive, values, self.predictive_size)
        self.finalize_predictive(self.components[slot])
        return 0

    # ---- Parameters

    cdef int sample_parameters(self, int slot, bitgen_t* bits) except -1 nogil:
        cdef Component* component = self.get_posterior(slot)
        cdef const double* last_row = component.predictive + self.algebra.size - self.p
        cdef double variance = 1 / (last_row[self.p] * sample_chi_square(bits, component.predictive[0]))
        cdef int a
        for a in range(self.p):
            self.vector[a] = sample_normal(bits) * sqrt(variance)
        self.vector[self.p] = 0
        self.algebra.whiten_transposed(component.predictive + 1, self.vector, component.parameters)
        add_scaled(component.parameters, -1, last_row, self.p)
        component.parameters[self.p] = variance
        return self.load_parameters(slot, component.parameters)

    cdef int save_parameters(self, int slot, double* out) except -1 nogil:
        copy_values(out, self.components[slot].parameters, self.parameter_size)
        return 0

    cdef int load_parameters(self, int slot, const double* values) except -1 nogil:
        copy_values(self.components[slot].parameters, values, self.parameter_size)
        self.components[slot].log_constant = -(LOG_2PI + log(values[self.p])) / 2
        return 0

    cdef int score_component(
        self, int slot, const double* tile, const double* floor, double* work, double* out
    ) except -1 nogil:
        self.score_tiles(slot, tile, 1, 0, 0, work, out)
        return 1

    cdef int score_tiles(
        self, int slot, const double* tiles, int count, int stride, double log_mass, double* work, double* out
    ) except -1 nogil:
        cdef const double* coefficients = self.components[slot].parameters
        cdef double constant = self.components[slot].log_constant, scale = 0.5 / coefficients[self.p]
        cdef const vec* cells
        cdef vec residual
        cdef int t, a
        for t in range(count):
            cells = <const vec*> (tiles + <Py_ssize_t> t * stride)
            residual = cells[self.p]
            for a in range(self.p):
                residual -= cells[a] * coefficients[a]
            (<vec*> out)[t] = cells[0] * (constant - residual * residual * scale) + log_mass
        return 0

    cdef int update_hyperparameters(self, const int* slots, int count, bitgen_t* bits) except -1 nogil:
        cdef Conditional sums = Conditional(
            count, count * self.p, 0, 0, 0, self.values[<int> DOF], self.values[<int> VARIANCE] / self.unit
        )
        cdef const double* parameters
        cdef int k
        for k in range(count):
            parameters = self.components[slots[k]].parameters
            sums.squares += dot(parameters, parameters, self.p) / parameters[self.p]
            sums.precisions += self.unit / parameters[self.p]
            sums.log_precisions += log(self.unit / parameters[self.p])
        if self.hyperpriors[<int> KAPPA].power:
            self.values[<int> KAPPA] = update_positive(
                bits, self.values[<int> KAPPA], self.hyperpriors[<int> KAPPA], compute_kappa_likelihood, &sums, -30
            )
        if self.hyperpriors[<int> VARIANCE].power:
            sums.variance = update_positive(
                bits, sums.variance, self.hyperpriors[<int> VARIANCE], compute_variance_likelihood, &sums, -60
            )
            self.values[<int> VARIANCE] = sums.variance * self.unit
        if self.hyperpriors[<int> DOF].power:
            self.values[<int> DOF] = update_positive(
                bits, sums.dof, self.hyperpriors[<int> DOF], compute_dof_likelihood, &sums, -25
            )
        return self.refresh_hyperparameters()

    # ---- A rounded response

    cdef double score_observed(self, int slot, const double* values, const double* recorded) except? -1 nogil:
        return self.score_row(slot, values, self.tiles)

    cdef int impute_row(
        self, int slot, double* values, const double* recorded, const double* margins, bitgen_t* bits
    ) except -1 nogil:
        cdef const double* parameters = self.components[slot].parameters
        cdef int p = self.p
        if values[0] and (margins[2 * p] or margins[2 * p + 1]):
            values[p] = sample_slice(
                bits, values[p], values[p] - dot(values, parameters, p), 1 / parameters[p],
                recorded[p] - margins[2 * p], recorded[p] + margins[2 * p + 1],
            )
        return 0

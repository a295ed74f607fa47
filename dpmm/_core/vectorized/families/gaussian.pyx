"""The base of the Gaussian families. The interface is in gaussian.pxd."""

from libc.math cimport exp, isnan

from dpmm._core.scalar cimport copy_values, fill_values, has_nan, sample_slice

from ..simd cimport LANES, load_vector, sum_lanes
from .density cimport set_gaussian_profile
from .linalg cimport MIN_DOWNDATE, add_scaled, dot, subtract

from dpmm._core.capabilities import Capability

COMMON_CAPABILITIES = (
    Capability.LIKELIHOOD | Capability.SPLIT_MERGE | Capability.HYPERPARAMETERS | Capability.IMPUTATION
)


cdef inline double get_weight(GaussianKernel kernel, const double* row) noexcept nogil:
    return exp(row[kernel.d]) if kernel.is_weighted else 1


cdef inline void update_moments(
    GaussianKernel kernel, Component* component, const double* row, int sign, bint will_rescore
) noexcept nogil:
    """Apply Welford's update, and leave the row's deviation from the old mean in `kernel.vector`."""
    cdef double weight = sign * get_weight(kernel, row), step = weight / (component.weight + weight)
    cdef int a
    for a in range(kernel.d):
        kernel.vector[a] = row[a] - component.mean[a]
        component.mean[a] += step * kernel.vector[a]
    kernel.algebra.add_outer(component.scatter, step * component.weight, kernel.vector)
    component.count += sign
    component.weight += weight
    if not (will_rescore and component.version == kernel.version and kernel.update_predictive(component, row, sign)):
        component.version = STALE


cdef void add_batch(GaussianKernel kernel, Component* component, const int* rows, int count) noexcept nogil:
    """Compute the moments of up to BATCH_ROWS rows about their own mean, and merge them into the component's."""
    cdef double share = count / <double> (component.count + count), mean
    cdef int d = kernel.d, vector_count = (count + LANES - 1) // LANES, i, a
    cdef double* batch = kernel.batch
    cdef const double* row
    cdef vec* column
    cdef vec total
    for i in range(count):
        row = kernel.table.get_row(rows[i])
        for a in range(d):
            batch[a * BATCH_ROWS + i] = row[a]
    for a in range(d):
        column, total = <vec*> &batch[a * BATCH_ROWS], broadcast(0)
        fill_values(<double*> column + count, 0, vector_count * LANES - count)
        for i in range(vector_count):
            total += column[i]
        mean = sum_lanes(total) / count
        for i in range(vector_count):
            column[i] -= mean
        fill_values(<double*> column + count, 0, vector_count * LANES - count)
        kernel.vector[a] = mean - component.mean[a]
    kernel.algebra.add_products(component.scatter, <vec*> batch, vector_count, BATCH_ROWS // LANES)
    kernel.algebra.add_outer(component.scatter, component.count * share, kernel.vector)
    add_scaled(component.mean, share, kernel.vector, d)
    component.count, component.weight, component.version = component.count + count, component.weight + count, STALE


cdef class GaussianKernel(FamilyKernel):
    """Its parameters are a location and a factor. Its predictive is a Student-t's dof and kappa, and then the same."""

    def __init__(self, capabilities, Algebra algebra, covariance):
        super().__init__(COMMON_CAPABILITIES | capabilities, algebra.d + algebra.size, 2 + algebra.d + algebra.size)
        self.d, self.algebra, self.prior_covariance = algebra.d, algebra, self.arena.copy_array(covariance)
        self.residual, self.vector = self.arena.allocate_doubles(self.d), self.arena.allocate_doubles(self.d)
        self.matrix = self.arena.allocate_doubles(algebra.size)
        self.batch = self.arena.allocate_doubles(self.d * BATCH_ROWS)
        algebra.allocate_density(&self.scratch_density)

    cdef int allocate_slots(self, int capacity) except -1:
        if self.table.d < self.d or self.table.lane_count != LANES:
            raise ValueError(f"the table must have at least {self.d} columns and {LANES} lanes")
        self.components = <Component**> self.arena.allocate(capacity * sizeof(Component*))
        self.screen_densities = <Density**> self.arena.allocate(capacity * sizeof(Density*))
        return 0

    cdef int initialize_slot(self, int slot) except -1:
        cdef Component* component = <Component*> self.arena.allocate(sizeof(Component))
        component.mean = self.arena.allocate_doubles(self.d + 2 * self.algebra.size)
        component.scatter = component.mean + self.d
        component.precision = component.scatter + self.algebra.size
        self.algebra.allocate_density(&component.predictive)
        self.algebra.allocate_density(&component.likelihood)
        self.components[slot] = component
        return 0

    cdef void build_predictive(self, Component* component) noexcept nogil:
        pass

    cdef bint update_predictive(self, Component* component, const double* row, int sign) noexcept nogil:
        return False

    cdef void build_stored_predictive(self, Component* component, bitgen_t* bits) noexcept nogil:
        get_predictive(self, component)

    cdef void finalize_likelihood(self, Component* component) noexcept nogil:
        component.likelihood.log_determinant = self.algebra.compute_log_determinant(component.likelihood.factor)
        set_gaussian_profile(&component.likelihood, self.d)
        self.algebra.compute_inverse(component.likelihood.factor, component.precision)

    # ---- Sufficient statistics

    cdef int clear_statistics(self, int slot) except -1 nogil:
        cdef Component* component = self.components[slot]
        component.count, component.weight, component.version, component.variate_dof = 0, 0, STALE, 0
        fill_values(component.mean, 0, self.d + self.algebra.size)
        return 0

    cdef int add_row(self, int slot, int row, bint will_rescore) except -1 nogil:
        update_moments(self, self.components[slot], self.table.get_row(row), 1, will_rescore)
        return 0

    cdef int add_rows(self, int slot, const int* rows, int count) except -1 nogil:
        if self.is_weighted:
            return FamilyKernel.add_rows(self, slot, rows, count)
        while count > 0:
            add_batch(self, self.components[slot], rows, min(<int> BATCH_ROWS, count))
            rows, count = rows + BATCH_ROWS, count - BATCH_ROWS
        return 0

    cdef int remove_row(self, int slot, int row, bint will_rescore) except -1 nogil:
        cdef Component* component = self.components[slot]
        cdef double weight = get_weight(self, self.table.get_row(row)), min_share = MIN_DOWNDATE * weight
        cdef int a, index
        if component.count == 1:
            self.clear_statistics(slot)
            return 1
        if component.weight - weight < min_share:
            return 0
        update_moments(self, component, self.table.get_row(row), -1, will_rescore)
        for a in range(self.d):
            index = self.algebra.diagonal_indices[a]
            if component.scatter[index] + self.prior_covariance[index] < min_share * self.vector[a] * self.vector[a]:
                return 0
            component.scatter[index] = max(component.scatter[index], 0)
        return 1

    cdef int merge_statistics(self, int slot, int first, int second) except -1 nogil:
        cdef Component* merged = self.components[slot]
        cdef Component* left = self.components[first]
        cdef Component* right = self.components[second]
        cdef double share = right.weight / (left.weight + right.weight)
        merged.weight = left.weight + right.weight
        merged.count, merged.version, merged.variate_dof = left.count + right.count, STALE, 0
        subtract(self.vector, right.mean, left.mean, self.d)
        copy_values(merged.mean, left.mean, self.d + self.algebra.size)
        add_scaled(merged.mean, share, self.vector, self.d)
        add_scaled(merged.scatter, 1, right.scatter, self.algebra.size)
        self.algebra.add_outer(merged.scatter, left.weight * share, self.vector)
        return 0

    # ---- Scoring

    cdef int score_predictive(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        cdef Density* density = get_predictive(self, self.components[slot])
        return self.algebra.score(density, <const vec*> tile, members, load_vector(floor), <vec*> work, <vec*> out)

    cdef int score_component(
        self, int slot, const double* tile, const double* floor, double* work, double* out
    ) except -1 nogil:
        cdef Density* density = &self.components[slot].likelihood
        return self.algebra.score(density, <const vec*> tile, 0, load_vector(floor), <vec*> work, <vec*> out)

    cdef int score_tiles(
        self, int slot, const double* tiles, int count, int stride, double log_mass, double* work, double* out
    ) except -1 nogil:
        cdef Density density = self.components[slot].likelihood
        density.profile.constant += log_mass
        self.algebra.score_tiles(&density, <const vec*> tiles, count, stride // LANES, <vec*> work, <vec*> out)
        return 0

    cdef int prepare_screen(self, const int* slots, int count, bint is_predictive) except -1 nogil:
        cdef Component* component
        cdef int k
        for k in range(count):
            component = self.components[slots[k]]
            self.screen_densities[k] = get_predictive(self, component) if is_predictive else &component.likelihood
        return 0

    cdef int screen_slots(
        self, const int* slots, int count, const double* log_masses, const double* tile, const double* floor,
        double* work, int* keep,
    ) except -1 nogil:
        self.algebra.screen(
            self.screen_densities, slots, count, log_masses, <const vec*> tile, load_vector(floor), <vec*> work, keep
        )
        return 0

    # ---- Auxiliaries, whose density is kept in `predictive`

    cdef int sample_auxiliary(self, int slot, bitgen_t* bits) except -1 nogil:
        self.sample_parameters(slot, bits)
        return self.convert_to_auxiliary(slot)

    cdef int convert_to_auxiliary(self, int slot) except -1 nogil:
        cdef Component* component = self.components[slot]
        self.algebra.copy_density(&component.predictive, &component.likelihood)
        component.version = STALE
        return 0

    cdef int score_auxiliary(self, int slot, const double* tile, double* work, double* out) except -1 nogil:
        score_density(self, &self.components[slot].predictive, <const vec*> tile, <vec*> work, <vec*> out)
        return 1

    # ---- Latent cells

    cdef double score_observed(self, int slot, const double* values, const double* recorded) except? -1 nogil:
        cdef Component* component = self.components[slot]
        return self.algebra.score_observed(&component.likelihood, component.precision, values, recorded)

    cdef int impute_row(
        self, int slot, double* values, const double* recorded, const double* margins, bitgen_t* bits
    ) except -1 nogil:
        cdef Component* component = self.components[slot]
        self.impute_cells(&component.likelihood, component.precision, values, recorded, margins, bits)
        return 0

    cdef void impute_cells(
        self, const Density* density, const double* precision, double* values, const double* recorded,
        const double* margins, bitgen_t* bits,
    ) noexcept nogil:
        cdef double diagonal, offset
        cdef int block_size = self.algebra.block_size, a, earlier_count
        cdef double* later_terms = self.batch
        if has_nan(recorded, self.d):
            self.algebra.sample_missing(density, precision, values, recorded, bits)
        subtract(self.residual, values, density.location, self.d)
        # Cell a needs entry a of precision × residual. The terms of the later cells are known before any update.
        fill_values(later_terms, 0, self.d)
        for a in range(1, block_size):
            add_scaled(later_terms, self.residual[a], precision + self.algebra.diagonal_indices[a] - a, a)
        for a in range(self.d):
            if (margins[2 * a] or margins[2 * a + 1]) and not isnan(recorded[a]):
                diagonal = precision[self.algebra.diagonal_indices[a]]
                earlier_count = a if block_size > 1 else 0
                offset = dot(precision + self.algebra.diagonal_indices[a] - earlier_count, self.residual, earlier_count)
                offset = self.residual[a] + (offset + later_terms[a]) / diagonal
                values[a] = sample_slice(
                    bits, values[a], offset, diagonal, recorded[a] - margins[2 * a], recorded[a] + margins[2 * a + 1]
                )
                self.residual[a] = values[a] - density.location[a]

    # ---- Checkpoints and records

    cdef int save_parameters(self, int slot, double* out) except -1 nogil:
        copy_values(out, self.components[slot].likelihood.location, self.d + self.algebra.size)
        return 0

    cdef int load_parameters(self, int slot, const double* values) except -1 nogil:
        copy_values(self.components[slot].likelihood.location, values, self.d + self.algebra.size)
        self.finalize_likelihood(self.components[slot])
        return 0

    cdef int write_predictive(self, int slot, double* out, bitgen_t* bits) except -1 nogil:
        cdef Component* component = self.components[slot]
        self.build_stored_predictive(component, bits)
        out[0], out[1] = component.predictive.dof, component.predictive.kappa
        copy_values(out + 2, component.predictive.location, self.d + self.algebra.size)
        return 0

"""One learned covariance of the form Σ = Ψ + ΛΛᵀ for every component, with Ψ diagonal and Λ of rank r.

A row is μ + Λf + noise, with factors f ~ N(0, I). The factors are integrated out of every label move, by Woodbury's
identity, and are sampled only in order to update Λ and Ψ. Λ is stored by factor, as r rows of d loadings.
"""

cimport cython
from libc.math cimport isnan, log, sqrt
from libc.string cimport memcmp
from numpy.random cimport bitgen_t

from dpmm._core.family cimport FamilyKernel
from dpmm._core.scalar cimport PositivePrior, copy_values, fill_values, has_nan, sample_normal, update_positive

from ..random cimport get_rng, sample_chi_square, sample_normals
from ..simd cimport *
from .algebra cimport Algebra
from .density cimport LOG_2PI
from .gaussian cimport Component, GaussianKernel, get_predictive
from .linalg cimport add_scaled, dot, subtract
from .mean_prior cimport IndependentMeanPrior

from dpmm._core.capabilities import Capability


cdef inline void project_tile(const double* matrix, const vec* tile, vec* out, int rank, int d) noexcept nogil:
    """Multiply each lane by a matrix whose rows are padded with zeros to a multiple of four."""
    cdef vec y0, y1, y2, y3
    cdef int j, a
    for j in range(0, rank, 4):
        y0 = y1 = y2 = y3 = broadcast(0)
        for a in range(d):
            y0 += tile[a] * matrix[a]
            y1 += tile[a] * matrix[d + a]
            y2 += tile[a] * matrix[2 * d + a]
            y3 += tile[a] * matrix[3 * d + a]
        out[j], out[j + 1], out[j + 2], out[j + 3] = y0, y1, y2, y3
        matrix += 4 * d


cdef enum:
    MAX_RANK = 256  # as in the Python class


cdef double compute_variance_likelihood(void* sum_of_squares, double variance) noexcept nogil:
    """Return the Gaussian's exponent. The caller puts the power of the variance in the prior's shape."""
    return -(<double*> sum_of_squares)[0] / (2 * variance)


@cython.final
cdef class LowRankKernel(GaussianKernel):
    """Its parameters, and its predictive, are a location, the reciprocals of a diagonal, and Λ.

    `algebra` is diagonal, and `factor_algebra` is dense, of size r. A priori, Ψₐ⁻¹ ~ Gamma(β/2, βWₐ/2), and the loading
    of column a on factor j is N(0, Ψₐ / κⱼ).
    """

    cdef int rank
    cdef Algebra factor_algebra
    cdef IndependentMeanPrior mean_prior
    cdef double dof
    cdef PositivePrior kappa_prior
    cdef double* kappas
    cdef double* precisions  # Ψ⁻¹, which is followed by `loadings`
    cdef double* loadings
    # Σ⁻¹ = Ψ⁻¹ - PᵀP for this P, and `factor_precision` is the factorization of I + ΛᵀΨ⁻¹Λ.
    cdef double* projection
    cdef double* factor_precision
    cdef double log_normalizer
    cdef vec* table_projections  # `padded_rank` per tile
    cdef int padded_rank, projected_version
    # Scratch
    cdef double* weights
    cdef double* factors
    cdef double* whitened
    cdef double* gram
    cdef double* conditional
    cdef double* products
    cdef vec* tile

    def __init__(self, Algebra algebra, Algebra factor_algebra, mean, mean_covariance, kappa, dof, variance):
        cdef int rank = factor_algebra.d, d = algebra.d
        if rank > MAX_RANK:
            raise ValueError(f"the rank must be at most {MAX_RANK}, not {rank}")
        super().__init__(Capability.COMPLETE_AUXILIARIES, algebra, variance[0])
        self.rank, self.factor_algebra, self.dof, self.has_shared_parameters = rank, factor_algebra, dof[0], True
        self.parameter_size = self.predictive_size = (2 + rank) * d
        self.mean_prior = IndependentMeanPrior(self, mean, mean_covariance)
        self.mean_prior.has_adjusted_averages = True
        self.kappas, self.kappa_prior = self.arena.copy_array(kappa[0]), kappa[1]
        if self.kappa_prior.power:
            self.register_trace("loading_precision", self.kappas, rank)
        self.precisions = self.arena.allocate_doubles((1 + rank) * d)
        self.loadings, self.projection = self.precisions + d, self.arena.allocate_doubles((rank + 3) * d)
        self.weights, self.products = self.arena.allocate_doubles(d), self.arena.allocate_doubles(rank * d)
        self.factors, self.whitened = self.arena.allocate_doubles(rank), self.arena.allocate_doubles(rank)
        self.factor_precision = self.arena.allocate_doubles(3 * factor_algebra.size)
        self.gram, self.tile = self.factor_precision + factor_algebra.size, allocate_vectors(self.arena, d)
        self.conditional = self.gram + factor_algebra.size
        algebra.factorize(self.prior_covariance, self.precisions)
        self.finalize_covariance()

    cdef int allocate_slots(self, int capacity) except -1:
        self.padded_rank, self.projected_version = (self.rank + 3) // 4 * 4, -1
        self.table_projections = allocate_vectors(self.arena, <Py_ssize_t> self.table.tile_count * self.padded_rank)
        return GaussianKernel.allocate_slots(self, capacity)

    cdef int initialize_slot(self, int slot) except -1:
        GaussianKernel.initialize_slot(self, slot)
        self.components[slot].left_out.location = self.arena.allocate_doubles(self.rank)  # P times the mean
        return 0

    # ---- Woodbury's identity

    cdef double factorize_conditional(self, const double* weights, double* out) noexcept nogil:
        """Factorize I + Λᵀ diag(weights) Λ, and return the log determinant of diag(1 / weights) + ΛΛᵀ.

        Columns whose weight is 0 are left out.
        """
        cdef double* row = out
        cdef double total = 0
        cdef int j, k, a
        for j in range(self.rank):
            for a in range(self.d):
                self.vector[a] = weights[a] * self.loadings[j * self.d + a]
            for k in range(j + 1):
                row[k] = dot(self.vector, self.loadings + k * self.d, self.d) + (k == j)
            row += j + 1
        self.factor_algebra.factorize(out, out)
        for a in range(self.d):
            if weights[a]:
                total -= log(weights[a])
        return total + self.factor_algebra.compute_log_determinant(out)

    cdef double condition_factors(self, const double* factor, const double* weights) noexcept nogil:
        """Return the squared distance of `residual`, and leave in `whitened` what `sample_factors` needs."""
        cdef int j, a
        for a in range(self.d):
            self.vector[a] = weights[a] * self.residual[a]
        for j in range(self.rank):
            self.factors[j] = dot(self.loadings + j * self.d, self.vector, self.d)
        self.factor_algebra.whiten(factor, self.factors, self.whitened)
        return dot(self.vector, self.residual, self.d) - dot(self.whitened, self.whitened, self.rank)

    cdef void add_factor_effects(self, const double* factor, double scale, double* out, bitgen_t* bits) noexcept nogil:
        """Sample the factors after `condition_factors`, and add scale · Λf to `out`."""
        cdef int j
        for j in range(self.rank):
            self.whitened[j] += sample_normal(bits)
        self.factor_algebra.whiten_transposed(factor, self.whitened, self.factors)
        for j in range(self.rank):
            add_scaled(out, scale * self.factors[j], self.loadings + j * self.d, self.d)

    cdef void finalize_covariance(self) noexcept nogil:
        cdef double log_determinant = self.factorize_conditional(self.precisions, self.factor_precision)
        cdef int j, a
        self.log_normalizer = -(self.d * LOG_2PI + log_determinant) / 2
        for a in range(self.d):
            for j in range(self.rank):
                self.factors[j] = self.loadings[j * self.d + a] * self.precisions[a]
            self.factor_algebra.whiten(self.factor_precision, self.factors, self.whitened)
            for j in range(self.rank):
                self.projection[j * self.d + a] = self.whitened[j]

    cdef void finalize_likelihood(self, Component* component) noexcept nogil:
        copy_values(component.precision, self.precisions, self.d)
        self.project_row(component.likelihood.location, component.left_out.location)

    # ---- Scoring

    cdef void project_table(self) noexcept nogil:
        cdef int tile
        for tile in range(self.table.tile_count):
            project_tile(
                self.projection, <const vec*> self.table.get_tile(tile),
                self.table_projections + <Py_ssize_t> tile * self.padded_rank, self.rank, self.d,
            )
        self.projected_version = self.table.version[0]

    cdef const vec* get_projections(self, const double* tile, vec* scratch) noexcept nogil:
        """Return P times each lane. That is stored for the table's own tiles, so that scoring them costs O(d)."""
        cdef size_t index = (<size_t> tile - <size_t> self.table.tiles) // (self.table.width * sizeof(vec))
        if index < <size_t> self.table.tile_count and self.projected_version == self.table.version[0]:
            return self.table_projections + index * self.padded_rank
        project_tile(self.projection, <const vec*> tile, scratch, self.rank, self.d)
        return scratch

    cdef void project_row(self, const double* row, double* out) noexcept nogil:
        cdef int j
        for j in range(self.rank):
            out[j] = dot(self.projection + j * self.d, row, self.d)

    cdef vec compute_distances(
        self, const double* location, const double* projected, const double* tile
    ) noexcept nogil:
        """Return each lane's squared distance from `location`, given P times it."""
        cdef vec scratch[MAX_RANK]
        cdef const vec* projections = self.get_projections(tile, scratch)
        cdef vec q = broadcast(0), u
        cdef int a
        for a in range(self.d):
            u = (<const vec*> tile)[a] - location[a]
            q += u * self.precisions[a] * u
        for a in range(self.rank):
            u = projections[a] - projected[a]
            q -= u * u
        return vmax(q, broadcast(0))

    cdef int score_component(
        self, int slot, const double* tile, const double* floor, double* work, double* out
    ) except -1 nogil:
        cdef Component* component = self.components[slot]
        cdef vec q = self.compute_distances(component.likelihood.location, component.left_out.location, tile)
        (<vec*> out)[0] = self.log_normalizer - q * 0.5
        return 1

    cdef int score_tiles(
        self, int slot, const double* tiles, int count, int stride, double log_mass, double* work, double* out
    ) except -1 nogil:
        return FamilyKernel.score_tiles(self, slot, tiles, count, stride, log_mass, work, out)

    cdef int score_auxiliary(self, int slot, const double* tile, double* work, double* out) except -1 nogil:
        return self.score_component(slot, tile, NULL, work, out)

    cdef int convert_to_auxiliary(self, int slot) except -1 nogil:
        return 0

    cdef int score_predictive(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        """The predictive that a flat prior on μ would give, which guides split proposals."""
        cdef Component* component = self.components[slot]
        cdef double inflation = 1 + 1.0 / component.count
        self.project_row(component.mean, self.factors)
        cdef vec q = self.compute_distances(component.mean, self.factors, tile)
        (<vec*> out)[0] = self.log_normalizer - q * (0.5 / inflation)
        return 1

    cdef int prepare_screen(self, const int* slots, int count, bint is_predictive) except -1 nogil:
        return 0

    cdef int screen_slots(
        self, const int* slots, int count, const double* log_masses, const double* tile, const double* floor,
        double* work, int* keep,
    ) except -1 nogil:
        cdef vec scores
        cdef int k
        for k in range(count):
            self.score_component(slots[k], tile, floor, work, <double*> &scores)
            keep[k] = less_than(scores + log_masses[slots[k]], load_vector(floor)) != ALL_LANES
        return 0

    # ---- A component's mean. The average of m rows, times √m, has covariance mR⁻¹ + Σ about √m ξ.

    cdef double condition_on_average(self, Component* component) noexcept nogil:
        """Return the log density of that scaled average, leaving its `residual` and the factors' `conditional`."""
        cdef int a
        for a in range(self.d):
            self.weights[a] = 1 / (component.count * self.mean_prior.covariance[a] + 1 / self.precisions[a])
            self.residual[a] = sqrt(component.count) * (component.mean[a] - self.mean_prior.prior_mean.value[a])
        cdef double log_determinant = self.factorize_conditional(self.weights, self.conditional)
        return -(self.d * LOG_2PI + log_determinant + self.condition_factors(self.conditional, self.weights)) / 2

    cdef void build_predictive(self, Component* component) noexcept nogil:
        """Cache the terms of the log marginal likelihood that do not involve the rows' scatter."""
        cdef double log_average = self.condition_on_average(component)
        component.predictive.profile.constant = log_average + (component.count - 1) * self.log_normalizer

    cdef int sample_parameters(self, int slot, bitgen_t* bits) except -1 nogil:
        cdef Component* component = self.components[slot]
        cdef double* mean = component.likelihood.location
        cdef double variance
        cdef int a
        if not component.count:
            self.mean_prior.sample_mean(mean, bits)
        else:
            self.condition_on_average(component)
            self.add_factor_effects(self.conditional, -1, self.residual, bits)
            for a in range(self.d):
                variance = self.mean_prior.covariance[a] * self.weights[a]
                mean[a] = self.mean_prior.prior_mean.value[a] + sqrt(component.count) * variance * self.residual[a]
                mean[a] += sqrt(variance / self.precisions[a]) * sample_normal(bits)
        self.finalize_likelihood(component)
        return 0

    cdef double compute_log_evidence(self, int slot) except? -1 nogil:
        """Omit half the sum of the rows' squared distances from the origin, which no split or merge changes."""
        cdef Component* component = self.components[slot]
        cdef double total = get_predictive(self, component).profile.constant
        copy_values(self.residual, component.mean, self.d)
        return total + component.count / 2.0 * self.condition_factors(self.factor_precision, self.precisions)

    cdef double compute_log_joint(self, int slot) except? -1 nogil:
        cdef Component* component = self.components[slot]
        cdef double total = get_predictive(self, component).profile.constant
        cdef lane_mask members
        cdef vec q
        cdef int tile
        self.project_row(component.mean, self.factors)
        for tile in range(self.table.tile_count):
            members = get_member_lanes(self.labels, tile, slot)
            if members:
                q = self.compute_distances(component.mean, self.factors, self.table.get_tile(tile))
                total -= sum_lanes(select_lanes(members, q, broadcast(0))) / 2
        return total

    # ---- The shared covariance

    cdef int update_hyperparameters(self, const int* slots, int count, bitgen_t* bits) except -1 nogil:
        cdef int k
        self.accumulate_factors(bits)
        self.sample_loadings(bits)
        self.transform_factors(bits)
        self.finalize_covariance()
        self.project_table()
        for k in range(count):
            self.adjust_average(self.components[slots[k]], bits)
        self.mean_prior.update_hyperparameters(self.components, slots, count, bits)
        for k in range(count):
            self.finalize_likelihood(self.components[slots[k]])
        return self.refresh_hyperparameters()

    cdef void adjust_average(self, Component* component, bitgen_t* bits) noexcept nogil:
        """Sample the rows' average factors and subtract their effect, which leaves independent columns."""
        cdef double root = sqrt(component.count)
        cdef int a
        for a in range(self.d):
            self.residual[a] = root * (component.mean[a] - component.likelihood.location[a])
        self.condition_factors(self.factor_precision, self.precisions)
        copy_values(component.predictive.location, component.mean, self.d)
        self.add_factor_effects(self.factor_precision, -1 / root, component.predictive.location, bits)
        copy_values(component.precision, self.precisions, self.d)

    cdef int refresh_hyperparameters(self) except -1 nogil:
        self.mean_prior.compute_derived_values()
        return GaussianKernel.refresh_hyperparameters(self)

    cdef void accumulate_factors(self, bitgen_t* bits) noexcept nogil:
        """Sample the rows' factors F. With residuals E, put FᵀF in `gram`, FᵀE in `products` and ΣE² in `weights`."""
        cdef double* residuals = <double*> self.tile  # LANES rows
        cdef double factors[LANES * MAX_RANK]
        cdef vec projections[MAX_RANK]
        cdef const vec* means
        cdef double* target
        cdef double total
        cdef int tile, lane, count, j, a
        fill_values(self.gram, 0, self.factor_algebra.size)
        fill_values(self.products, 0, self.rank * self.d)
        fill_values(self.weights, 0, self.d)
        for tile in range(self.table.tile_count):
            means = self.get_projections(self.table.get_tile(tile), projections)
            for j in range(self.rank):
                projections[j] = means[j] + sample_normals(get_rng(bits))
            count = min(LANES, self.table.n - tile * LANES)
            for lane in range(count):
                self.sample_row_factors(
                    tile * LANES + lane, projections, factors + lane * self.rank, residuals + lane * self.d
                )
            fill_values(factors + count * self.rank, 0, (LANES - count) * self.rank)
            for j in range(self.rank):
                target = self.products + j * self.d
                for a in range(self.d):
                    total = target[a]
                    for lane in range(LANES):
                        total += factors[lane * self.rank + j] * residuals[lane * self.d + a]
                    target[a] = total

    cdef inline void sample_row_factors(
        self, int row, const vec* projections, double* factors, double* residual
    ) noexcept nogil:
        """Finish sampling one row's factors, given its projection plus standard normal noise."""
        cdef Component* component = self.components[self.labels[row]]
        cdef int j, a
        subtract(residual, self.table.get_row(row), component.likelihood.location, self.d)
        for a in range(self.d):
            self.weights[a] += residual[a] * residual[a]
        for j in range(self.rank):
            self.whitened[j] = get_lane(&projections[j], row % LANES) - component.left_out.location[j]
        self.factor_algebra.whiten_transposed(self.factor_precision, self.whitened, factors)
        self.factor_algebra.add_outer(self.gram, 1, factors)

    cdef void sample_loadings(self, bitgen_t* bits) noexcept nogil:
        """Regress each column on the factors, under its conjugate prior."""
        cdef double sum_of_squares, deviation
        cdef int j, a
        copy_values(self.conditional, self.gram, self.factor_algebra.size)
        for j in range(self.rank):
            self.conditional[self.factor_algebra.diagonal_indices[j]] += self.kappas[j]
        self.factor_algebra.factorize(self.conditional, self.conditional)
        for a in range(self.d):
            for j in range(self.rank):
                self.factors[j] = self.products[j * self.d + a]
            self.factor_algebra.whiten(self.conditional, self.factors, self.whitened)
            sum_of_squares = max(self.weights[a] - dot(self.whitened, self.whitened, self.rank), 0)
            sum_of_squares += self.dof * self.prior_covariance[a]
            self.precisions[a] = sample_chi_square(bits, self.dof + self.table.n) / sum_of_squares
            deviation = 1 / sqrt(self.precisions[a])
            for j in range(self.rank):
                self.whitened[j] += deviation * sample_normal(bits)
            self.factor_algebra.whiten_transposed(self.conditional, self.whitened, self.factors)
            for j in range(self.rank):
                self.loadings[j * self.d + a] = self.factors[j]

    cdef inline double* get_gram_entry(self, int j, int k) noexcept nogil:
        return self.gram + self.factor_algebra.diagonal_indices[max(j, k)] - max(j, k) + min(j, k)

    cdef void transform_factors(self, bitgen_t* bits) noexcept nogil:
        """Update κ, and sample shears and scalings of the factors that leave FΛᵀ unchanged (Liu & Sabatti 2000).

        The two conditional updates move along these directions only by steps as small as the noise.
        """
        cdef double* loadings
        cdef double norm, precision, step
        cdef int j, k, other, a
        for j in range(self.rank):
            loadings = self.loadings + j * self.d
            for a in range(self.d):
                self.vector[a] = loadings[a] * self.precisions[a]
            norm = dot(self.vector, loadings, self.d)
            for k in range(self.rank):
                if k != j:  # fⱼ gains step · fₖ, and λₖ loses step · λⱼ
                    precision = self.get_gram_entry(k, k)[0] + self.kappas[k] * norm
                    step = self.kappas[k] * dot(self.vector, self.loadings + k * self.d, self.d)
                    step = (step - self.get_gram_entry(j, k)[0]) / precision + sample_normal(bits) / sqrt(precision)
                    add_scaled(self.loadings + k * self.d, -step, loadings, self.d)
                    self.get_gram_entry(j, j)[0] += step * self.get_gram_entry(j, k)[0]
                    for other in range(self.rank):
                        if other != j:
                            self.get_gram_entry(j, other)[0] += step * self.get_gram_entry(k, other)[0]
                    self.get_gram_entry(j, j)[0] += step * self.get_gram_entry(j, k)[0]
            step = sqrt(update_positive(
                bits, 1, PositivePrior(1, (self.d - self.table.n) / 2.0, self.kappas[j] * norm / 2, 0),
                compute_variance_likelihood, self.get_gram_entry(j, j), -28,
            ))
            for a in range(self.d):
                loadings[a] *= step
            for other in range(self.rank):
                self.get_gram_entry(j, other)[0] /= step * step if other == j else step
            if self.kappa_prior.power:
                precision = 2 * self.kappa_prior.rate + norm * step * step
                self.kappas[j] = sample_chi_square(bits, 2 * self.kappa_prior.shape + self.d) / precision

    # ---- Latent cells

    cdef double condition_on_observed(
        self, Component* component, const double* values, const double* recorded
    ) noexcept nogil:
        """Return the log density of the cells that are not missing, leaving the factors' `conditional`."""
        cdef int a, observed_count = 0
        subtract(self.residual, values, component.likelihood.location, self.d)
        for a in range(self.d):
            self.weights[a] = 0 if isnan(recorded[a]) else self.precisions[a]
            observed_count += not isnan(recorded[a])
        cdef double total = observed_count * LOG_2PI + self.factorize_conditional(self.weights, self.conditional)
        return -(total + self.condition_factors(self.conditional, self.weights)) / 2

    cdef double score_observed(self, int slot, const double* values, const double* recorded) except? -1 nogil:
        return self.condition_on_observed(self.components[slot], values, recorded)

    cdef int impute_row(
        self, int slot, double* values, const double* recorded, const double* margins, bitgen_t* bits
    ) except -1 nogil:
        """Given the row's factors, its cells are independent."""
        cdef Component* component = self.components[slot]
        cdef const double* factor = self.factor_precision
        if has_nan(recorded, self.d):
            self.condition_on_observed(component, values, recorded)
            factor = self.conditional
        else:
            subtract(self.residual, values, component.likelihood.location, self.d)
            self.condition_factors(factor, self.precisions)
        copy_values(self.scratch_density.location, component.likelihood.location, self.d)
        self.add_factor_effects(factor, 1, self.scratch_density.location, bits)
        self.impute_cells(&self.scratch_density, self.precisions, values, recorded, margins, bits)
        return 0

    # ---- Checkpoints and records

    cdef int save_parameters(self, int slot, double* out) except -1 nogil:
        copy_values(out, self.components[slot].likelihood.location, self.d)
        copy_values(out + self.d, self.precisions, (1 + self.rank) * self.d)
        return 0

    cdef int load_parameters(self, int slot, const double* values) except -1 nogil:
        copy_values(self.components[slot].likelihood.location, values, self.d)
        if memcmp(self.precisions, values + self.d, (1 + self.rank) * self.d * sizeof(double)):
            copy_values(self.precisions, values + self.d, (1 + self.rank) * self.d)
            self.finalize_covariance()
            self.project_table()
        self.finalize_likelihood(self.components[slot])
        return 0

    cdef int write_predictive(self, int slot, double* out, bitgen_t* bits) except -1 nogil:
        """An occupied component predicts with its parameters, and a new one with its mean integrated out."""
        cdef int a
        self.save_parameters(slot, out)
        if not self.components[slot].count:
            for a in range(self.d):
                out[a] = self.mean_prior.prior_mean.value[a]
                out[self.d + a] = 1 / (self.mean_prior.covariance[a] + 1 / self.precisions[a])
        return 0

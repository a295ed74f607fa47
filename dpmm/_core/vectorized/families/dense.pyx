"""Full matrices, packed as the rows of the lower triangle. A factor keeps D on the diagonal."""

cimport cython
from libc.math cimport isnan, log, log1p, sqrt
from numpy.random cimport bitgen_t

from dpmm._core.scalar cimport LOG_ZERO, copy_values, fill_values, log_normal_tail, sample_normal, sample_normal_tail

from ..random cimport sample_chi_square
from ..simd cimport *
from .algebra cimport Algebra
from .density cimport *
from .linalg cimport *


cdef inline void multiply_unit_lower(const double* factor, const double* x, double* out, int d) noexcept nogil:
    cdef int a
    for a in range(d):
        out[a] = x[a] + dot(factor, x, a)
        factor += a + 1


cdef void factorize_dense(const double* matrix, double* factor, double* work, int d) noexcept nogil:
    # Row a of U is minus the regression of column a on those before it, and D is its residual precision.
    cdef double* row = factor
    cdef const double* earlier_row
    cdef double pivot, weight, variance
    cdef int a, b
    for a in range(d):
        pivot = variance = matrix[a]
        multiply_unit_lower(factor, matrix, work, a)
        earlier_row = factor
        for b in range(a):
            weight = earlier_row[b] * work[b]
            pivot -= weight * work[b]
            add_scaled(row, -weight, earlier_row, b)
            row[b] = -weight
            earlier_row += b + 1
        row[a] = 1 / max(pivot, MIN_PIVOT * variance)
        row += a + 1
        matrix += a + 1


cdef inline void add_outer_dense(double* matrix, double weight, const double* x, int d) noexcept nogil:
    cdef int a
    for a in range(d):
        add_scaled(matrix, weight * x[a], x, a + 1)
        matrix += a + 1


cdef inline double update_dense(double* row, double weight, const double* x, double* gain, int d) noexcept nogil:
    """Bierman's update. Returns the ratio of the new determinant to the old."""
    cdef double ratio = 1, inverse_ratio = 1, previous_ratio, residual, gain_entry, step, entry
    cdef vec entries
    cdef int a, b
    for a in range(d):
        residual = x[a] + dot(row, x, a)
        gain_entry, step, previous_ratio = row[a] * residual, weight * residual * inverse_ratio, ratio
        b = 0
        while b + LANES <= a:
            entries = (<vec*> &row[b])[0]
            (<vec*> &row[b])[0] = entries - (<vec*> &gain[b])[0] * step
            (<vec*> &gain[b])[0] += entries * gain_entry
            b += LANES
        while b < a:
            entry = row[b]
            row[b] = entry - gain[b] * step
            gain[b] += entry * gain_entry
            b += 1
        gain[a] = gain_entry
        ratio += weight * gain_entry * residual
        inverse_ratio = 1 / ratio
        row[a] *= previous_ratio * inverse_ratio
        row += a + 1
    return ratio


cdef inline bint compute_distances(
    const Density* density, const vec* x, bint has_floor, vec floor, vec* u, vec* distance, int d
) noexcept nogil:
    """Write the squared distances, or return False if a bound with no logarithm puts every lane below the floor."""
    cdef const double* row = density.factor
    cdef const double* second
    cdef const double* third
    cdef const double* fourth
    cdef vec q = broadcast(0), y0, y1, y2, y3
    cdef int a = 0, b
    # A lane is below the floor once slope * q > gap. For the Student-t, this uses log(1 + y) ≥ 2y / (2 + y).
    cdef vec gap = density.profile.constant - floor, slope = broadcast(density.profile.scale)
    if density.profile.power:
        slope *= density.profile.power - gap * 0.5
    while a + 4 <= d:
        second, third, fourth = row + a + 1, row + 2 * a + 3, row + 3 * a + 6
        for b in range(a, a + 4):
            u[b] = x[b] - density.location[b]
        y0 = u[a]
        y1 = u[a + 1] + u[a] * second[a]
        y2 = u[a + 2] + u[a] * third[a] + u[a + 1] * third[a + 1]
        y3 = u[a + 3] + u[a] * fourth[a] + u[a + 1] * fourth[a + 1] + u[a + 2] * fourth[a + 2]
        for b in range(a):
            y0 += u[b] * row[b]
            y1 += u[b] * second[b]
            y2 += u[b] * third[b]
            y3 += u[b] * fourth[b]
        q += (y0 * row[a] * y0 + y1 * second[a + 1] * y1) + (y2 * third[a + 2] * y2 + y3 * fourth[a + 3] * y3)
        if has_floor and less_than(gap, slope * q) == ALL_LANES:
            return False
        row, a = fourth + a + 4, a + 4
    while a < d:
        y0 = u[a] = x[a] - density.location[a]
        for b in range(a):
            y0 += u[b] * row[b]
        q += y0 * row[a] * y0
        row, a = row + a + 1, a + 1
    distance[0] = q
    if not has_floor:
        return True
    q = vmax(slope * q, vlog_lower_bound(q * density.profile.scale + 1) * density.profile.power)
    return less_than(gap, q) != ALL_LANES


cdef inline bint score_dense(
    const Density* density, const vec* x, lane_mask members, vec floor, vec* u, vec* out, int d
) noexcept nogil:
    cdef vec q
    if not compute_distances(density, x, not members and get_lane(&floor, 0) != LOG_ZERO, floor, u, &q, d):
        return False
    if density.profile.power:
        out[0] = compute_student_score(density, members, vlog(compute_student_argument(density, members, q)))
    else:
        out[0] = density.profile.constant - q * density.profile.scale
    return True


cdef enum Operation:
    SCORE, SCORE_TILES, SCREEN

# The arguments of the Algebra method that `operation` names.
cdef struct ScoreCall:
    Operation operation
    const Density* density
    const vec* tile
    lane_mask members
    vec floor
    vec* out
    int count, stride
    Density** densities
    const int* slots
    const double* log_masses
    int* keep


cdef inline bint run_call(const ScoreCall* call, vec* u, int d) noexcept nogil:
    cdef Density density
    cdef vec floor, q
    cdef int k
    if call.operation == SCORE:
        return score_dense(call.density, call.tile, call.members, call.floor, u, call.out, d)
    if call.operation == SCORE_TILES:
        density = call.density[0]  # a copy, which the stores below cannot alias
        for k in range(call.count):
            score_dense(&density, call.tile + k * call.stride, 0, broadcast(LOG_ZERO), u, &call.out[k], d)
    else:
        for k in range(call.count):
            floor = call.floor - call.log_masses[call.slots[k]]
            call.keep[k] = compute_distances(call.densities[k], call.tile, True, floor, u, &q, d)
    return True


cdef bint dispatch_wide_call(const ScoreCall* call, vec* work, int d) noexcept nogil:
    cdef vec registers[8]
    if d == 3:
        return run_call(call, registers, 3)
    if d == 4:
        return run_call(call, registers, 4)
    if d == 5:
        return run_call(call, registers, 5)
    if d == 6:
        return run_call(call, registers, 6)
    if d == 7:
        return run_call(call, registers, 7)
    if d == 8:
        return run_call(call, registers, 8)
    return run_call(call, work, d)


cdef inline bint dispatch_call(const ScoreCall* call, vec* work, int d) noexcept nogil:
    """Make a small d a constant, so that the compiler unrolls the loops and keeps the deviations in registers.

    Only the first two cases are inline, because the others' stack frame would cost as much as these scores do.
    """
    cdef vec registers[2]
    cdef ScoreCall copy
    if d == 1:
        return run_call(call, registers, 1)
    if d == 2:
        return run_call(call, registers, 2)
    copy = call[0]  # so that the cases above need no struct in memory
    return dispatch_wide_call(&copy, work, d)


@cython.final
cdef class DenseAlgebra(Algebra):
    """The hot methods repeat their call with small values of d as constants, so that the compiler unrolls them."""

    cdef int* missing_columns
    cdef double* missing_factor
    cdef int missing_count  # this and the next are those of the last row that was conditioned on
    cdef double observed_distance

    def __init__(self, int d):
        super().__init__(d, d)
        self.missing_columns, self.missing_factor = self.arena.allocate_ints(d), self.arena.allocate_doubles(self.size)

    cdef void factorize(self, const double* matrix, double* factor) noexcept nogil:
        factorize_dense(matrix, factor, self.first_scratch, self.d)

    cdef void compute_matrix(self, const double* factor, double* matrix) noexcept nogil:
        cdef double* row = matrix
        cdef const double* earlier_row
        cdef int a, b
        for a in range(self.d):
            earlier_row = matrix
            for b in range(a):
                row[b] = -dot(earlier_row, factor, b + 1)
                add_scaled(row, -factor[b], earlier_row, b)
                earlier_row += b + 1
            row[a] = 1 / factor[a] - dot(row, factor, a)
            row += a + 1
            factor += a + 1

    cdef void compute_inverse(self, const double* factor, double* matrix) noexcept nogil:
        cdef double* row = matrix
        cdef int a, b
        for a in range(self.d):
            add_outer_dense(matrix, factor[a], factor, a)
            for b in range(a):
                row[b] = factor[a] * factor[b]
            row[a] = factor[a]
            row += a + 1
            factor += a + 1

    cdef void whiten(self, const double* factor, const double* x, double* out) noexcept nogil:
        cdef int a
        multiply_unit_lower(factor, x, out, self.d)
        for a in range(self.d):
            out[a] *= sqrt(factor[self.diagonal_indices[a]])

    cdef void whiten_transposed(self, const double* factor, const double* x, double* out) noexcept nogil:
        cdef int a
        for a in range(self.d):
            out[a] = x[a] * sqrt(factor[a])
            add_scaled(out, out[a], factor, a)
            factor += a + 1

    cdef double multiply_row(self, const double* matrix, int row, const double* x) noexcept nogil:
        cdef double total = dot(matrix + self.diagonal_indices[row] - row, x, row)
        cdef int b
        for b in range(row, self.d):
            total += matrix[self.diagonal_indices[b] - b + row] * x[b]
        return total

    cdef void add_outer(self, double* matrix, double weight, const double* x) noexcept nogil:
        if self.d == 1:
            add_outer_dense(matrix, weight, x, 1)
        elif self.d == 2:
            add_outer_dense(matrix, weight, x, 2)
        else:
            add_outer_dense(matrix, weight, x, self.d)

    cdef bint update_factor(self, Density* density, double weight, const double* x) noexcept nogil:
        cdef double ratio
        if self.d == 1:
            ratio = update_dense(density.factor, weight, x, self.first_scratch, 1)
        elif self.d == 2:
            ratio = update_dense(density.factor, weight, x, self.first_scratch, 2)
        else:
            ratio = update_dense(density.factor, weight, x, self.first_scratch, self.d)
        if not ratio > MIN_DOWNDATE:
            return False
        density.log_determinant += log(ratio)
        return True

    cdef void unwhiten(self, const double* factor, double* x) noexcept nogil:
        cdef int a
        for a in range(self.d):
            x[a] = x[a] / sqrt(factor[a]) - dot(factor, x, a)
            factor += a + 1

    cdef void apply_variates(self, const double* scale, double* variates) noexcept nogil:
        # Row a of the new U is that of `scale`, plus a multiple of each earlier row of `scale`.
        cdef const double* scale_row = scale
        cdef double inverse_root
        cdef int a, b
        for a in range(self.d):
            self.first_scratch[a] = sqrt(scale_row[a])
            variates[a] *= scale_row[a]
            inverse_root = 1 / sqrt(variates[a])
            for b in range(a):
                variates[b] *= self.first_scratch[b] * inverse_root
                add_scaled(variates, variates[b], scale + self.diagonal_indices[b] - b, b)
            add_scaled(variates, 1, scale_row, a)
            variates, scale_row = variates + a + 1, scale_row + a + 1

    cdef void extract_variates(self, const double* scale, double* factor) noexcept nogil:
        cdef const double* scale_row = scale
        cdef double root
        cdef int a, b
        for a in range(self.d):
            self.first_scratch[a], root = 1 / sqrt(scale_row[a]), sqrt(factor[a])
            add_scaled(factor, -1, scale_row, a)
            for b in range(a - 1, -1, -1):
                add_scaled(factor, -factor[b], scale + self.diagonal_indices[b] - b, b)
                factor[b] *= self.first_scratch[b] * root
            factor[a] /= scale_row[a]
            factor, scale_row = factor + a + 1, scale_row + a + 1

    cdef bint score(
        self, const Density* density, const vec* tile, lane_mask members, vec floor, vec* work, vec* out
    ) noexcept nogil:
        cdef ScoreCall call
        call.operation, call.density, call.tile = SCORE, density, tile
        call.members, call.floor, call.out = members, floor, out
        return dispatch_call(&call, work, self.d)

    cdef void score_tiles(
        self, const Density* density, const vec* tiles, int count, int stride, vec* work, vec* out
    ) noexcept nogil:
        cdef ScoreCall call
        call.operation, call.density, call.tile = SCORE_TILES, density, tiles
        call.count, call.stride, call.out = count, stride, out
        dispatch_call(&call, work, self.d)

    cdef void screen(
        self, Density** densities, const int* slots, int count, const double* log_masses, const vec* tile, vec floor,
        vec* work, int* keep,
    ) noexcept nogil:
        cdef ScoreCall call
        call.operation, call.densities, call.slots, call.count = SCREEN, densities, slots, count
        call.log_masses, call.tile, call.floor, call.keep = log_masses, tile, floor, keep
        dispatch_call(&call, work, self.d)

    cdef int condition_on_observed(
        self, const Density* density, const double* inverse, const double* row, const double* recorded, double* q
    ) noexcept nogil:
        """List the missing cells, factor their conditional precision, and return their number.

        Leaves the observed cells' squared distance in `q`. Given them, the missing cells' offsets from the location
        are -UᵀD `second_scratch`.
        """
        cdef double* packed = self.missing_factor
        cdef int a, b, count = 0
        for a in range(self.d):
            self.first_scratch[a] = row[a] - density.location[a]
            if isnan(recorded[a]):
                self.first_scratch[a], self.missing_columns[count] = 0, a
                count += 1
                for b in range(count):
                    packed[b] = inverse[self.diagonal_indices[a] - a + self.missing_columns[b]]
                packed += count
        factorize_dense(self.missing_factor, self.missing_factor, self.second_scratch, count)
        multiply_unit_lower(density.factor, self.first_scratch, self.second_scratch, self.d)
        q[0] = 0
        for a in range(self.d):
            q[0] += density.factor[self.diagonal_indices[a]] * self.second_scratch[a] * self.second_scratch[a]
        for a in range(count):
            self.second_scratch[a] = self.multiply_row(inverse, self.missing_columns[a], self.first_scratch)
        copy_values(self.first_scratch, self.second_scratch, count)
        multiply_unit_lower(self.missing_factor, self.first_scratch, self.second_scratch, count)
        for a in range(count):
            q[0] -= self.missing_factor[self.diagonal_indices[a]] * self.second_scratch[a] * self.second_scratch[a]
        self.missing_count, self.observed_distance = count, q[0]
        return count

    cdef double score_observed(
        self, const Density* density, const double* inverse, const double* row, const double* recorded
    ) noexcept nogil:
        cdef double q, half_log_determinant, dof
        cdef int a, missing = self.condition_on_observed(density, inverse, row, recorded, &q)
        cdef int observed = self.d - missing
        cdef LogProduct determinant = LogProduct(0, 1)
        if not observed:
            return 0
        for a in range(missing):
            multiply_log_product(&determinant, self.missing_factor[self.diagonal_indices[a]])
        half_log_determinant = (density.log_determinant - determinant.total - log(determinant.product)) / 2
        if not density.profile.power:
            return -(observed * LOG_2PI + q) / 2 - half_log_determinant
        dof = density.dof - missing
        q = (dof + 1) / 2 * log1p(density.profile.scale * max(q, 0))
        return compute_student_constant(dof, density.kappa, observed, observed) - half_log_determinant - q

    cdef void sample_missing(
        self, const Density* density, const double* inverse, double* row, const double* recorded, bitgen_t* bits
    ) noexcept nogil:
        cdef const double* factor = self.missing_factor
        cdef double q
        cdef int a, missing = self.condition_on_observed(density, inverse, row, recorded, &q)
        for a in range(missing):
            self.first_scratch[a] = sqrt(factor[a]) * sample_normal(bits) - factor[a] * self.second_scratch[a]
            add_scaled(self.first_scratch, self.first_scratch[a], factor, a)
            factor += a + 1
        for a in range(missing):
            row[self.missing_columns[a]] = density.location[self.missing_columns[a]] + self.first_scratch[a]

    cdef double score_censored(
        self, const Density* density, const double* inverse, const double* sides, const double* limits, bitgen_t* bits
    ) noexcept nogil:
        """Use the GHK simulator: sample each latent cell given the later ones, within its limit."""
        cdef double* deviations = self.first_scratch
        cdef const double* row
        cdef double total = 0, scale = 1, deviation, bound, shift
        cdef int a, column
        if density.profile.power:  # a Student-t is a scale mixture of Gaussians
            scale = sample_chi_square(bits, density.dof + 1 - self.missing_count)
            scale = sqrt((1 / density.profile.scale + max(self.observed_distance, 0)) / scale)
        fill_values(deviations, 0, self.missing_count)
        for a in range(self.missing_count - 1, -1, -1):
            row, column = self.missing_factor + self.diagonal_indices[a] - a, self.missing_columns[a]
            deviation, shift = scale * sqrt(row[a]), -row[a] * self.second_scratch[a]
            if sides[column]:
                bound = sides[column] * (limits[column] - density.location[column] - deviations[a] - shift) / deviation
                total += log_normal_tail(bound)
                shift += deviation * sides[column] * sample_normal_tail(bits, bound)
            else:
                shift += deviation * sample_normal(bits)
            add_scaled(deviations, shift, row, a)
        return total

"""A Gaussian or Student-t density, in the form that is cheapest to score."""

from libc.math cimport INFINITY, M_PI, log

from dpmm._core.scalar cimport LOG_ZERO, log_rising_factorial

from ..simd cimport *


cdef extern from "math.h":
    const double LOG_PI "log(M_PI)"
    const double LOG_2PI "log(2 * M_PI)"


# log density = constant - power * log(1 + scale * q), where q is the squared distance from the location under the
# factored matrix. A power of 0 denotes the Gaussian, constant - scale * q.
cdef struct RadialProfile:
    double constant
    double power
    double scale

# A Student-t is parameterized as the predictive of a normal–Wishart with `dof` and `kappa`. Both are infinite for a
# Gaussian.
cdef struct Density:
    RadialProfile profile
    RadialProfile left_out  # a Student-t's leave-one-out profile, for a row that is in its statistics
    double log_determinant
    double dof
    double kappa
    double* location
    double* factor


cdef inline double compute_student_constant(double dof, double kappa, int block_size, int d) noexcept nogil:
    """Return the log normalizing constant without its determinant, for d columns in blocks of `block_size`."""
    cdef double per_block = log_rising_factorial((dof + 1 - block_size) / 2, block_size / 2.0)
    return d // block_size * per_block - d / 2.0 * log(M_PI * (1 + 1 / kappa))


cdef inline void set_student_profile(
    Density* density, double dof, double kappa, double constant, double left_out_constant
) noexcept nogil:
    cdef double half = density.log_determinant / 2, share = 1 / kappa
    density.dof, density.kappa = dof, kappa
    density.profile = RadialProfile(constant - half, (dof + 1) / 2, 1 / (1 + share))
    if left_out_constant == LOG_ZERO:
        density.left_out = RadialProfile(LOG_ZERO, 0, 0)
    else:
        density.left_out = RadialProfile(left_out_constant - half, (1 - dof) / 2, 1 / (share - 1))


cdef inline void set_gaussian_profile(Density* density, int d) noexcept nogil:
    density.dof = density.kappa = INFINITY
    density.profile = RadialProfile(-(d * LOG_2PI + density.log_determinant) / 2, 0, 0.5)


cdef inline vec compute_student_argument(const Density* density, lane_mask members, vec q) noexcept nogil:
    # Leaving out a row that dominates its component can cancel the argument to zero.
    return vmax(q * select_scalars(members, density.left_out.scale, density.profile.scale) + 1, broadcast(1e-16))


cdef inline vec compute_student_score(const Density* density, lane_mask members, vec log_argument) noexcept nogil:
    cdef vec constant = select_scalars(members, density.left_out.constant, density.profile.constant)
    return constant - log_argument * select_scalars(members, density.left_out.power, density.profile.power)

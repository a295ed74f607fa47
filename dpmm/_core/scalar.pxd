"""Scalar mathematics and random variates. Everything is inline, so there is no module to import."""

from libc.math cimport INFINITY, M_LN2, M_PI, M_SQRT1_2, erfc, exp, fabs, isnan, log, log1p, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from numpy.random cimport bitgen_t


cdef extern from *:
    # The logarithm of a zero density. It is finite, so that arithmetic on it cannot produce NaN.
    const double LOG_ZERO "(-1e300)"
    # In nats: a term this far below a sum is less than the sum's float64 rounding error.
    const double LOG_PRECISION "36.0"

cdef extern from "numpy/random/distributions.h" nogil:
    double sample_uniform "random_standard_uniform"(bitgen_t* bits)
    double sample_normal "random_standard_normal"(bitgen_t* bits)
    double sample_exponential "random_standard_exponential"(bitgen_t* bits)
    double sample_gamma "random_standard_gamma"(bitgen_t* bits, double shape)

cdef extern from "math.h" nogil:
    double lgamma_r(double x, int* sign)

ctypedef double (*LogLikelihood)(void* context, double value) noexcept nogil

# The prior of a positive scalar x ≥ minimum: x ** power ~ Gamma(shape, rate). A power of 0 means that x is fixed.
cdef struct PositivePrior:
    int power
    double shape
    double rate
    double minimum


cdef inline void copy_values(double* target, const double* source, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        target[i] = source[i]


cdef inline void fill_values(double* target, double value, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        target[i] = value


cdef inline bint has_nan(const double* values, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        if isnan(values[i]):
            return True
    return False


cdef inline double log_gamma(double x) noexcept nogil:
    # Plain lgamma writes the global signgam, which is a data race between threads.
    cdef int sign
    return lgamma_r(x, &sign)


cdef inline double log_rising_factorial(double x, double terms) noexcept nogil:
    """Return log(x (x + 1) ... (x + terms - 1))."""
    return log_gamma(x + terms) - log_gamma(x)


cdef inline double log_add_exp(double x, double y) noexcept nogil:
    return max(x, y) + log1p(exp(-fabs(x - y)))


cdef inline double log_upper_bound(double x) noexcept nogil:
    """Return a value in [log(x), log(x) + 0.06] for a positive normal x, with no call of log.

    For x = 2ᵉ m with m in [1, 2), the bits of x, read as a fixed-point number, are e + m - 1. That is the chord of
    log₂ x, which lies below it by at most 0.0861, at m = 1 / ln 2. So the error in nats is at most 0.0597.
    """
    cdef int64_t bits
    memcpy(&bits, &x, sizeof(double))
    return bits * (M_LN2 / 2.0 ** 52) + (0.06 - 1023 * M_LN2)


cdef inline double log_lower_bound(double x) noexcept nogil:
    """Return a value in [log(x) - 0.06, log(x)], up to rounding, or LOG_ZERO if x ≤ 1e-300."""
    return log_upper_bound(x) - 0.06 if x > 1e-300 else LOG_ZERO


cdef inline int sample_index(bitgen_t* bits, int count) noexcept nogil:
    return <int> (bits.next_double(bits.state) * count)


cdef inline double log_normal_tail(double z) noexcept nogil:
    """Return log P(Z > z) for a standard normal Z."""
    if z < 30:
        return log(erfc(z * M_SQRT1_2) / 2)
    return log1p((3 / (z * z) - 1) / (z * z)) - z * z / 2 - log(z * sqrt(2 * M_PI))


cdef inline double sample_normal_tail(bitgen_t* bits, double bound) noexcept nogil:
    """Sample a standard normal variate above `bound`, by rejection from itself or an exponential (Robert 1995)."""
    cdef double rate = (bound + sqrt(bound * bound + 4)) / 2, z
    while bound < 0:
        z = sample_normal(bits)
        if z > bound:
            return z
    while bound < 1e8:
        z = bound + sample_exponential(bits) / rate
        if (z - rate) * (z - rate) < 2 * sample_exponential(bits):
            return z
    return bound


cdef inline double sample_log_gamma(bitgen_t* bits, double shape) noexcept nogil:
    """Return the logarithm of a gamma variate. With a small shape, the variate itself would underflow."""
    if shape >= 1:
        return log(sample_gamma(bits, shape))
    return log(sample_gamma(bits, shape + 1)) - sample_exponential(bits) / shape


cdef inline double sample_slice(
    bitgen_t* bits, double value, double offset, double precision, double lower, double upper
) noexcept nogil:
    """Update a Gaussian variable within an interval, given its `offset` from the mean. A slice is an interval too."""
    cdef double radius = sqrt(offset * offset + 2 * sample_exponential(bits) / precision)
    lower, upper = max(value - offset - radius, lower), min(value - offset + radius, upper)
    return lower + (upper - lower) * bits.next_double(bits.state)


cdef inline double compute_log_prior(PositivePrior prior, double log_value) noexcept nogil:
    """Return the log density of `log_value`, up to a constant."""
    if prior.minimum and exp(log_value) < prior.minimum:
        return -INFINITY
    return prior.power * prior.shape * log_value - prior.rate * exp(prior.power * log_value)


cdef inline double _compute_log_target(
    double t, PositivePrior prior, LogLikelihood likelihood, void* context, double min_log
) noexcept nogil:
    # Above exp(28), differences of log-gamma functions are lost to rounding.
    cdef double log_prior = compute_log_prior(prior, t) if min_log < t < 28 else -INFINITY
    return log_prior + likelihood(context, exp(t)) if log_prior > -INFINITY else log_prior


cdef inline double update_positive(
    bitgen_t* bits, double value, PositivePrior prior, LogLikelihood likelihood, void* context, double min_log
) noexcept nogil:
    """Return `value` after one slice-sampling update (Neal 2003) of its logarithm, which stays above `min_log`."""
    cdef double t = log(max(value, prior.minimum * (1 + 1e-9))), width = 1.5, proposal
    cdef double level = _compute_log_target(t, prior, likelihood, context, min_log) - sample_exponential(bits)
    cdef double left = t - width * sample_uniform(bits), right = left + width
    cdef int left_steps = sample_index(bits, 64), right_steps = 63 - left_steps
    while left_steps and _compute_log_target(left, prior, likelihood, context, min_log) > level:
        left -= width
        left_steps -= 1
    while right_steps and _compute_log_target(right, prior, likelihood, context, min_log) > level:
        right += width
        right_steps -= 1
    while right - left > 1e-12:
        proposal = left + (right - left) * sample_uniform(bits)
        if _compute_log_target(proposal, prior, likelihood, context, min_log) > level:
            return exp(proposal)
        if proposal < t:
            left = proposal
        else:
            right = proposal
    return value

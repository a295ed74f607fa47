"""Overrelaxed updates of standard variates (Adler 1981): each is negatively correlated with the previous value."""

from libc.math cimport cbrt, log, sqrt
from numpy.random cimport bitgen_t

from dpmm._core.scalar cimport sample_exponential, sample_gamma, sample_normal


cdef extern from *:
    const double CORRELATION "(-0.9)"
    const double MIN_REFLECTED_SHAPE "2.0"


cdef inline double reflect_normal(bitgen_t* bits, double value) noexcept nogil:
    return CORRELATION * value + sqrt(1 - CORRELATION * CORRELATION) * sample_normal(bits)


cdef inline double _compute_log_excess(double z, double scale) noexcept nogil:
    """Return the log ratio of the density of z to the normal one, where scale (1 + z / √(9 scale))³ is a gamma."""
    cdef double root = 1 + z / sqrt(9 * scale)
    return z * z / 2 + scale * (3 * log(root) - root * root * root)


cdef inline double reflect_gamma(bitgen_t* bits, double value, double previous_shape, double shape) noexcept nogil:
    """Turn a Gamma(`previous_shape`) variate into a Gamma(`shape`) one that is negatively correlated with it.

    Gamma variates are additive, which changes the shape. The cube root is nearly normal, so its reflection is a
    Metropolis–Hastings proposal that is nearly always accepted. With a small shape, the result is independent.
    """
    cdef double scale = shape - 1.0 / 3, part, current, proposal, threshold
    if min(shape, previous_shape) < MIN_REFLECTED_SHAPE:
        return sample_gamma(bits, shape)
    if shape > previous_shape:
        value += sample_gamma(bits, shape - previous_shape)
    elif shape < previous_shape:
        part = sample_gamma(bits, shape)
        value *= part / (part + sample_gamma(bits, previous_shape - shape))
    current = (cbrt(value / scale) - 1) * sqrt(9 * scale)
    proposal = reflect_normal(bits, current)
    part = 1 + proposal / sqrt(9 * scale)
    if part <= 0:
        return value
    threshold = _compute_log_excess(current, scale) - sample_exponential(bits)
    return scale * part * part * part if threshold < _compute_log_excess(proposal, scale) else value

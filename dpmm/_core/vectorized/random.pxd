"""Random streams: one xoshiro256++ generator (Blackman & Vigna 2021) per lane.

A stream is a function of its key and position alone, so no generator state is ever stored or shared. Its `bits` member
presents it to NumPy's scalar distributions, and is what the contracts pass; `get_rng` recovers the stream from it.
"""

from libc.math cimport M_PI, sqrt
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy
from numpy.random cimport bitgen_t

from dpmm._core.scalar cimport sample_gamma

from .simd cimport *


cdef extern from *:
    """
    static const double DPMM_SINE_SERIES[8] = {
        -1. / 1307674368000, 1. / 6227020800, -1. / 39916800, 1. / 362880, -1. / 5040, 1. / 120, -1. / 6, 1};
    """
    const double SINE_SERIES "DPMM_SINE_SERIES"[8]  # Taylor coefficients, from the highest order
    # With almost no degrees of freedom a variate can underflow, and a precision must stay positive.
    const double MIN_CHI_SQUARE "1e-100"


cdef struct Rng:
    uvec state[4]
    uvec buffer
    int buffered_count
    vec spare_normals
    bint has_spare_normals
    bitgen_t bits


cdef inline Rng* get_rng(bitgen_t* bits) noexcept nogil:
    return <Rng*> bits.state


cdef inline uint64_t mix_bits(uint64_t x) noexcept nogil:
    """The SplitMix64 finalizer."""
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL
    return x ^ (x >> 31)


cdef inline uvec next_words(Rng* rng) noexcept nogil:
    cdef uvec* s = rng.state
    cdef uvec total = s[0] + s[3], shifted = s[1] << 17
    cdef uvec result = ((total << 23) | (total >> 41)) + s[0]
    s[2] ^= s[0]
    s[3] ^= s[1]
    s[1] ^= s[2]
    s[0] ^= s[3]
    s[2] ^= shifted
    s[3] = (s[3] << 45) | (s[3] >> 19)
    return result


cdef inline uint64_t next_word(void* state) noexcept nogil:
    cdef Rng* rng = <Rng*> state
    if not rng.buffered_count:
        rng.buffer, rng.buffered_count = next_words(rng), LANES
    rng.buffered_count -= 1
    return (<uint64_t*> &rng.buffer)[rng.buffered_count]


cdef inline uint32_t next_half_word(void* state) noexcept nogil:
    return next_word(state) >> 32


cdef inline double next_double(void* state) noexcept nogil:
    return <int64_t> (next_word(state) >> 11) * (1.0 / 9007199254740992.0)


cdef inline void seek_stream(Rng* rng, uint64_t key, uint64_t position) noexcept nogil:
    cdef uint64_t words[4 * LANES]
    cdef uint64_t origin = mix_bits(key ^ mix_bits(position))
    cdef int i
    for i in range(4 * LANES):
        words[i] = mix_bits(origin + (i + 1) * 0x9e3779b97f4a7c15ULL)
    memcpy(rng.state, words, sizeof(words))
    rng.buffered_count, rng.has_spare_normals = 0, False
    rng.bits.state, rng.bits.next_uint64, rng.bits.next_double = rng, next_word, next_double
    rng.bits.next_uint32, rng.bits.next_raw = next_half_word, next_word


cdef inline vec sample_uniforms(Rng* rng) noexcept nogil:
    """Sample from the open interval (0, 1)."""
    return reinterpret_bits((next_words(rng) >> 12) | 0x3ff0000000000001ULL) - 1


cdef inline vec sample_normals(Rng* rng) noexcept nogil:
    """Sample by Box–Muller. The sine is a series in a quarter of the angle, followed by two double-angle steps."""
    cdef vec radius, angle, square, sine, cosine
    cdef int term
    rng.has_spare_normals = not rng.has_spare_normals
    if not rng.has_spare_normals:
        return rng.spare_normals
    radius = vsqrt(vlog(sample_uniforms(rng)) * -2)
    angle = (sample_uniforms(rng) - 0.5) * (M_PI / 2)
    square, sine = angle * angle, broadcast(0)
    for term in range(8):
        sine = sine * square + SINE_SERIES[term]
    sine *= angle
    cosine = 1 - sine * sine * 2
    sine *= vsqrt(1 - sine * sine) * 2
    rng.spare_normals = radius * sine * cosine * 2
    return radius * (1 - sine * sine * 2)


cdef inline double sample_chi_square(bitgen_t* bits, double dof) noexcept nogil:
    return max(2 * sample_gamma(bits, dof / 2), MIN_CHI_SQUARE)


cdef inline vec sample_chi_squares(Rng* rng, double dof) noexcept nogil:
    """Sample by the rejection method of Marsaglia & Tsang (2000), repeated until every lane has accepted."""
    cdef double shape = dof / 2 + (dof < 2) - 1.0 / 3, slope = 1 / sqrt(9 * shape)
    cdef vec result = broadcast(0), z, cube, u
    cdef lane_mask pending = ALL_LANES, accepted
    while pending:
        z, u = sample_normals(rng), sample_uniforms(rng)
        cube = z * slope + 1
        cube = vmax(cube * cube * cube, broadcast(1e-300))
        z *= z
        accepted = less_than(u, 1 - z * z * 0.0331)
        if pending & ~accepted:
            accepted = less_than(vlog(u), z * 0.5 + (1 - cube + vlog(cube)) * shape)
        result = select_lanes(pending, cube * (2 * shape), result)
        pending &= ~accepted
    if dof < 2:
        result *= vexp(vlog(sample_uniforms(rng)) * (2 / dof))
    return vmax(result, broadcast(MIN_CHI_SQUARE))

/* SIMD primitives. Everything built on them is in Cython. */
#include <math.h>
#include <stdint.h>
#include <string.h>
#if defined(__SSE2__)
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define LANES 8
#elif defined(__AVX2__)
#define LANES 4
#else
#define LANES 2
#endif
#define PRIMITIVE static inline __attribute__((always_inline))
#define ALL_LANES ((1u << LANES) - 1)
#define EACH_LANE for (int i = 0; i < LANES; i++)

typedef double vec __attribute__((vector_size(8 * LANES), aligned(8)));
typedef uint64_t uvec __attribute__((vector_size(8 * LANES), aligned(8)));
typedef unsigned lane_mask;

PRIMITIVE vec broadcast(double x) { return x - (vec){0}; }
PRIMITIVE vec reinterpret_bits(uvec bits) { return (vec)bits; }
PRIMITIVE uvec convert_integers(vec x) { return (uvec)(x + 0x1p52); } /* in the low 52 bits */
PRIMITIVE double get_lane(const vec *v, int i) { return ((const double *)v)[i]; }
PRIMITIVE vec replace_lane(vec v, int i, double x) { v[i] = x; return v; }
PRIMITIVE int get_index(uvec v, int i) { return v[i]; }
PRIMITIVE uvec count_below(vec a, vec b) { return -(uvec)(a < b); }
PRIMITIVE vec vsqrt(vec x) { EACH_LANE x[i] = sqrt(x[i]); return x; }

#if LANES == 8
PRIMITIVE lane_mask less_than(vec a, vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
PRIMITIVE vec select_lanes(lane_mask mask, vec a, vec b) { return _mm512_mask_blend_pd(mask, b, a); }
PRIMITIVE vec vmax(vec a, vec b) { return _mm512_max_pd(a, b); }
PRIMITIVE vec vmin(vec a, vec b) { return _mm512_min_pd(a, b); }
PRIMITIVE double sum_lanes(vec v) { return _mm512_reduce_add_pd(v); }
PRIMITIVE lane_mask match_ints(const int *values, int value) {
    return _mm256_cmpeq_epi32_mask(_mm256_loadu_si256((const __m256i *)values), _mm256_set1_epi32(value));
}
#else
PRIMITIVE vec blend(uvec mask, vec a, vec b) { return (vec)((mask & (uvec)a) | (~mask & (uvec)b)); }
PRIMITIVE double sum_lanes(vec v) { double sum = 0; EACH_LANE sum += v[i]; return sum; }
#if LANES == 4
PRIMITIVE lane_mask less_than(vec a, vec b) { return _mm256_movemask_pd((vec)(a < b)); }
PRIMITIVE vec select_lanes(lane_mask mask, vec a, vec b) { return _mm256_blendv_pd(b, a, (vec)((mask + (uvec){0}) << (uvec){63, 62, 61, 60})); }
PRIMITIVE vec vmax(vec a, vec b) { return _mm256_max_pd(a, b); }
PRIMITIVE vec vmin(vec a, vec b) { return _mm256_min_pd(a, b); }
PRIMITIVE lane_mask match_ints(const int *values, int value) {
    return _mm_movemask_ps((__m128)_mm_cmpeq_epi32(_mm_loadu_si128((const __m128i *)values), _mm_set1_epi32(value)));
}
#else
PRIMITIVE lane_mask less_than(vec a, vec b) { return (a[0] < b[0]) | (a[1] < b[1]) << 1; }
PRIMITIVE vec select_lanes(lane_mask mask, vec a, vec b) { return blend(-(uvec){mask & 1, mask >> 1 & 1}, a, b); }
PRIMITIVE vec vmax(vec a, vec b) { return blend((uvec)(a > b), a, b); }
PRIMITIVE vec vmin(vec a, vec b) { return blend((uvec)(a < b), a, b); }
PRIMITIVE lane_mask match_ints(const int *values, int value) { return (values[0] == value) | (values[1] == value) << 1; }
#endif
#endif

/* table[index % size], for a size that is a power of two, at least 4. A whole vector of the table may be read. */
PRIMITIVE vec look_up(const double *table, uvec index, int size) {
    __attribute__((unused)) const vec *vectors = (const vec *)table;
    vec result;
#if LANES == 8
    if (size <= 8) return _mm512_permutexvar_pd((__m512i)(index & (size - 1)), vectors[0]);
    if (size == 16) return _mm512_permutex2var_pd(vectors[0], (__m512i)index, vectors[1]);
#elif LANES == 4
    __m256i halves = (__m256i)((uvec)_mm256_shuffle_epi32((__m256i)(index + index), 0xa0) | 1ull << 32);
    if (size <= 8) {
        result = (vec)_mm256_permutevar8x32_ps((__m256)vectors[0], halves);
        if (size == 4) return result;
        return _mm256_blendv_pd(result, (vec)_mm256_permutevar8x32_ps((__m256)vectors[1], halves), (vec)(index << 61));
    }
#endif
    EACH_LANE result[i] = table[index[i] & (size - 1)];
    return result;
}

/* For x >= 1: in [log(x) - 0.06, log(x)], up to rounding. See log_upper_bound in scalar.pxd. */
PRIMITIVE vec vlog_lower_bound(vec x) { return ((vec)((uvec)x >> 12 | 0x40b0000000000000) - (4096 + 1023)) * M_LN2; }

/* For x <= 0: in [exp(x), 1.07 exp(x)], up to rounding, but at least exp(-600). It inverts vlog_lower_bound. */
PRIMITIVE vec vexp_upper_bound(vec x) { return (vec)((uvec)(vmax(x, broadcast(-600)) * M_LOG2E + (4096 + 1023)) << 12); }

/* For positive normal x: with x = 2^k m and m near 1, the series of 2 atanh((m - 1) / (m + 1)) to 4e-14 of its size. */
PRIMITIVE vec vlog(vec x) {
    uvec biased = ((uvec)x + 0x00095f619980c433) >> 52;
    vec k = (vec)(biased | 0x4330000000000000) - (0x1p52 + 1023);
    vec m = (vec)((uvec)x - (biased << 52) + 0x3ff0000000000000);
    vec s = (m - 1) / (m + 1), s2 = s * s, s4 = s2 * s2, s8 = s4 * s4;
    vec low = (2 + s2 * (2. / 3)) + s4 * (2. / 5 + s2 * (2. / 7));
    vec high = (2. / 9 + s2 * (2. / 11)) + s4 * (2. / 13 + s2 * (2. / 15));
    return s * (low + s8 * high) + k * M_LN2;
}

/* Relative error below 1e-13. Saturates at exp(±600), so that sums and products of weights stay normal numbers. */
PRIMITIVE vec vexp(vec x) {
    x = vmin(vmax(x, broadcast(-600)), broadcast(600));
    vec shifted = x * M_LOG2E + 0x1.8p52, r = x - (shifted - 0x1.8p52) * M_LN2, r2 = r * r, r4 = r2 * r2;
    vec low = (1 + r) + r2 * (1. / 2 + r * (1. / 6));
    vec middle = (1. / 24 + r * (1. / 120)) + r2 * (1. / 720 + r * (1. / 5040));
    vec high = (1. / 40320 + r * (1. / 362880)) + r2 * (1. / 3628800 + r * (1. / 39916800));
    return (vec)((uvec)((low + r4 * middle) + r4 * r4 * high) + ((uvec)shifted << 52));
}

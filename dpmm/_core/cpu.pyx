"""CPU feature detection. This module is compiled with no instruction set flags, so it runs on any processor."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define HAS(feature) 0
    #endif
    #define HAS_AVX2 (HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2"))
    #define HAS_AVX512 (HAS_AVX2 && HAS("avx512f") && HAS("avx512dq") && HAS("avx512vl") && HAS("avx512bw"))
    """
    bint HAS_AVX2
    bint HAS_AVX512


def detect_instruction_sets():
    """Return the instruction sets that this processor supports, fastest first."""
    return ("avx512",) * HAS_AVX512 + ("avx2",) * HAS_AVX2 + ("baseline",)

"""SIMD vectors of LANES doubles. Cython treats `vec` as a double, so it has the arithmetic operators."""

from libc.stdint cimport uint64_t

from dpmm._core.arena cimport Arena


cdef extern from "simd.h" nogil:
    ctypedef double vec
    ctypedef uint64_t uvec
    ctypedef unsigned lane_mask  # one bit per lane
    enum:
        LANES
        ALL_LANES

    vec broadcast(double x)
    vec reinterpret_bits(uvec bits)
    uvec convert_integers(vec x)
    vec look_up(const double* table, uvec index, int size)
    double get_lane(const vec* v, int lane)
    vec replace_lane(vec v, int lane, double x)
    int get_index(uvec v, int lane)
    uvec count_below(vec a, vec b)  # 1 in each lane where a < b, and otherwise 0
    double sum_lanes(vec v)
    lane_mask less_than(vec a, vec b)
    lane_mask match_ints(const int* values, int value)
    int find_first_lane "__builtin_ctz"(lane_mask mask)
    vec select_lanes(lane_mask mask, vec if_set, vec otherwise)
    vec vmax(vec a, vec b)
    vec vmin(vec a, vec b)
    vec vsqrt(vec x)
    vec vlog_lower_bound(vec x)
    vec vexp_upper_bound(vec x)
    vec vlog(vec x)
    vec vexp(vec x)


cdef inline vec* allocate_vectors(Arena arena, Py_ssize_t count) except NULL:
    return <vec*> arena.allocate(count * sizeof(vec))


cdef inline vec load_vector(const double* values) noexcept nogil:
    return (<const vec*> values)[0]


cdef inline vec select_scalars(lane_mask mask, double if_set, double otherwise) noexcept nogil:
    return select_lanes(mask, broadcast(if_set), broadcast(otherwise))


cdef inline lane_mask get_member_lanes(const int* labels, int tile, int slot) noexcept nogil:
    """Return the lanes of a tile whose label is `slot`."""
    return match_ints(labels + tile * LANES, slot)


cdef inline lane_mask get_valid_lanes(int row_count, int tile) noexcept nogil:
    """Return the lanes of a tile that are not padding."""
    return ALL_LANES >> max((tile + 1) * LANES - row_count, 0)


# A running log-sum-exp in each lane, whose value is maximum + log(total).
cdef struct LogSumExp:
    vec maximum
    vec total


cdef inline void add_log_terms(LogSumExp* accumulator, vec terms) noexcept nogil:
    cdef vec ratio = vexp(vmin(terms, accumulator.maximum) - vmax(terms, accumulator.maximum))
    accumulator.total = select_lanes(
        less_than(accumulator.maximum, terms), accumulator.total * ratio + 1, accumulator.total + ratio
    )
    accumulator.maximum = vmax(accumulator.maximum, terms)


cdef inline vec get_log_sum(const LogSumExp* accumulator) noexcept nogil:
    return accumulator.maximum + vlog(vmax(accumulator.total, broadcast(1)))

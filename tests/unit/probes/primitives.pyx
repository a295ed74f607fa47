"""Python wrappers of simd.pxd, random.pxd and scalar.pxd. It avoids memoryviews, which are slow to compile."""

import numpy as np

from libc.stdint cimport uint64_t
from numpy cimport PyArray_DATA
from numpy.random cimport bitgen_t

from dpmm._core cimport scalar
from dpmm._core.vectorized cimport overrelaxation, random, simd
from dpmm._core.vectorized.simd cimport LANES, uvec, vec

LANE_COUNT, LOG_ZERO = LANES, scalar.LOG_ZERO


cdef int load_lanes(values, vec* out) except -1:
    array = np.array(values, np.float64).reshape(LANES)
    out[0] = simd.load_vector(<double*> PyArray_DATA(array))
    return 0


cdef list_lanes(vec values):
    return [simd.get_lane(&values, lane) for lane in range(LANES)]


def apply_function(str name, values):
    """Apply a function of one argument to each of `values`, whose size must be a multiple of LANE_COUNT."""
    result = np.array(values, np.float64, order="C")
    cdef vec* vectors = <vec*> PyArray_DATA(result)
    cdef double* scalars = <double*> vectors
    cdef Py_ssize_t count = len(result.reshape(-1, LANES)), i
    if name == "vexp":
        for i in range(count):
            vectors[i] = simd.vexp(vectors[i])
    elif name == "vexp_upper_bound":
        for i in range(count):
            vectors[i] = simd.vexp_upper_bound(vectors[i])
    elif name == "vlog":
        for i in range(count):
            vectors[i] = simd.vlog(vectors[i])
    elif name == "vsqrt":
        for i in range(count):
            vectors[i] = simd.vsqrt(vectors[i])
    elif name == "vlog_lower_bound":
        for i in range(count):
            vectors[i] = simd.vlog_lower_bound(vectors[i])
    elif name == "log_upper_bound":
        for i in range(count * LANES):
            scalars[i] = scalar.log_upper_bound(scalars[i])
    elif name == "log_lower_bound":
        for i in range(count * LANES):
            scalars[i] = scalar.log_lower_bound(scalars[i])
    else:
        raise ValueError(f"unknown function name {name!r}")
    return result


def apply_lane_operations(first, second, unsigned mask):
    cdef vec a, b
    load_lanes(first, &a)
    load_lanes(second, &b)
    return {
        "less_than": simd.less_than(a, b),
        "select_lanes": list_lanes(simd.select_lanes(mask, a, b)),
        "vmax": list_lanes(simd.vmax(a, b)),
        "vmin": list_lanes(simd.vmin(a, b)),
        "sum_lanes": simd.sum_lanes(a),
        "broadcast": list_lanes(simd.broadcast(simd.get_lane(&a, 0))),
    }


def look_up_entries(table, int start, indices, int size):
    """Apply look_up to `table[start:]`, which must have at least max(size, LANE_COUNT) entries."""
    cdef vec lanes
    load_lanes(indices, &lanes)
    array = np.array(table, np.float64)
    return list_lanes(simd.look_up(<double*> PyArray_DATA(array) + start, simd.convert_integers(lanes), size))


def get_member_lanes(labels, int tile, int slot):
    array = np.array(labels, np.intc)
    return simd.get_member_lanes(<int*> PyArray_DATA(array), tile, slot)


def get_valid_lanes(int row_count, int tile):
    return simd.get_valid_lanes(row_count, tile)


def compute_log_sums(terms):
    """Return the log-sum-exp of each column of `terms`, which has shape (k, LANE_COUNT)."""
    cdef simd.LogSumExp accumulator
    cdef vec lanes
    accumulator.maximum, accumulator.total = simd.broadcast(scalar.LOG_ZERO), simd.broadcast(0)
    for row in terms:
        load_lanes(row, &lanes)
        simd.add_log_terms(&accumulator, lanes)
    return list_lanes(simd.get_log_sum(&accumulator))


cdef class Stream:
    cdef random.Rng rng

    def __init__(self, key, position):
        self.seek(key, position)

    def seek(self, uint64_t key, uint64_t position):
        random.seek_stream(&self.rng, key, position)

    def sample_vectors(self, str name, Py_ssize_t count, double dof=0):
        """Return the results of `count` calls of a vector generator, with shape (count, LANE_COUNT)."""
        result = np.empty((count, LANES), np.uint64 if name == "words" else np.float64)
        cdef vec* vectors = <vec*> PyArray_DATA(result)
        cdef Py_ssize_t i
        for i in range(count):
            if name == "words":
                (<uvec*> vectors)[i] = random.next_words(&self.rng)
            elif name == "uniform":
                vectors[i] = random.sample_uniforms(&self.rng)
            elif name == "normal":
                vectors[i] = random.sample_normals(&self.rng)
            elif name == "chi_square":
                vectors[i] = random.sample_chi_squares(&self.rng, dof)
            else:
                raise ValueError(f"unknown generator name {name!r}")
        return result

    def reflect_gamma(self, double value, double previous_shape, double shape):
        return overrelaxation.reflect_gamma(&self.rng.bits, value, previous_shape, shape)

    def sample_scalar(self, str name, double parameter=0):
        """Return one variate from the stream's `bitgen_t` interface."""
        cdef bitgen_t* bits = &self.rng.bits
        if name == "word":
            return bits.next_uint64(bits.state)
        if name == "half_word":
            return bits.next_uint32(bits.state)
        if name == "raw":
            return bits.next_raw(bits.state)
        if name == "uniform":
            return scalar.sample_uniform(bits)
        if name == "normal":
            return scalar.sample_normal(bits)
        if name == "exponential":
            return scalar.sample_exponential(bits)
        if name == "chi_square":
            return random.sample_chi_square(bits, parameter)
        if name == "index":
            return scalar.sample_index(bits, <int> parameter)
        raise ValueError(f"unknown generator name {name!r}")

    def force_next_words(self, uint64_t word):
        """Set the state so that the next vector is `word` in every lane."""
        cdef uint64_t* state = <uint64_t*> self.rng.state
        cdef int lane
        for lane in range(LANES):
            state[lane], state[3 * LANES + lane] = word, -word

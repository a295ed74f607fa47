"""Inline operations on arrays of doubles."""

from libc.math cimport log

from ..simd cimport *


cdef extern from *:
    # A pivot or a downdate that keeps less than this fraction of its inputs has lost too many digits.
    const double MIN_PIVOT "1e-15"
    const double MIN_DOWNDATE "1e-6"


cdef inline double dot(const double* x, const double* y, int count) noexcept nogil:
    cdef double total = 0
    cdef vec partial = broadcast(0)
    cdef int i = 0
    if count >= LANES:
        while i + LANES <= count:
            partial += (<const vec*> &x[i])[0] * (<const vec*> &y[i])[0]
            i += LANES
        total = sum_lanes(partial)
    while i < count:
        total += x[i] * y[i]
        i += 1
    return total


cdef inline void add_dot_products(
    double* target, const vec* x, const vec* columns, int count, int stride, int column_count
) noexcept nogil:
    """Add the products of `x` with up to four columns of `count` vectors, which start `stride` vectors apart."""
    cdef vec totals[4]
    cdef int i, j
    for j in range(column_count):
        totals[j] = broadcast(0)
    for i in range(count):
        for j in range(column_count):
            totals[j] += x[i] * columns[j * stride + i]
    for j in range(column_count):
        target[j] += sum_lanes(totals[j])


cdef inline void add_scaled(double* target, double weight, const double* x, int count) noexcept nogil:
    cdef int i = 0
    while i + LANES <= count:
        (<vec*> &target[i])[0] += (<const vec*> &x[i])[0] * weight
        i += LANES
    while i < count:
        target[i] += weight * x[i]
        i += 1


cdef inline void subtract(double* target, const double* x, const double* y, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        target[i] = x[i] - y[i]


# The logarithm of a product, total + log(product). It calls log only when `product` nears overflow or underflow.
cdef struct LogProduct:
    double total
    double product


cdef inline void multiply_log_product(LogProduct* accumulator, double value) noexcept nogil:
    accumulator.product *= value
    if not 1e-50 < accumulator.product < 1e50:
        accumulator.total += log(accumulator.product)
        accumulator.product = 1

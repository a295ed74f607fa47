cimport cython

from .arena cimport Arena


@cython.final
cdef class Table:
    # The data, stored twice: as rows, and as tiles of `lane_count` rows.
    #
    # Cell (row, column) is at `get_tile(row // lane_count)[column * lane_count + row % lane_count]`, so one column of a
    # tile fills one SIMD vector. The last tile is padded with copies of the last row.
    cdef readonly int n, d, lane_count, tile_count
    cdef int width  # the columns in memory: more than `d` in a view
    cdef int* version  # incremented whenever cells change
    cdef object array
    cdef double* rows
    cdef double* tiles
    cdef Arena arena

    cdef Table create_view(self, int start, int count)  # of `count` columns, in the same memory
    cdef void set_row(self, int row, const double* values) noexcept nogil  # only if no other chain shares the table

    cdef inline const double* get_row(self, int row) noexcept nogil:
        return self.rows + <Py_ssize_t> row * self.width

    cdef inline double* get_tile(self, int tile) noexcept nogil:
        return self.tiles + <Py_ssize_t> tile * self.width * self.lane_count


cdef inline void set_lane(double* tile, int lane, int lane_count, const double* row, int d) noexcept nogil:
    cdef int column
    for column in range(d):
        tile[column * lane_count + lane] = row[column]

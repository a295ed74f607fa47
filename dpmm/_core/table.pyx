"""The data of a chain. The layout is described in table.pxd."""

cimport cython

from .arena cimport Arena
from .scalar cimport copy_values


@cython.final
cdef class Table:
    def __init__(self, const double[:, ::1] rows, int lane_count):
        cdef int i
        self.array, self.rows, self.n, self.d = rows.base, <double*> &rows[0, 0], rows.shape[0], rows.shape[1]
        self.lane_count, self.tile_count, self.arena = lane_count, (self.n + lane_count - 1) // lane_count, Arena()
        self.width, self.version = self.d, self.arena.allocate_ints(1)
        self.tiles = self.arena.allocate_doubles(<Py_ssize_t> self.tile_count * self.d * lane_count)
        with nogil:
            for i in range(self.tile_count * lane_count):
                set_lane(
                    self.get_tile(i // lane_count), i % lane_count, lane_count, self.get_row(min(i, self.n - 1)), self.d
                )

    cdef Table create_view(self, int start, int count):
        cdef Table view = Table.__new__(Table)
        if not 0 <= start < start + count <= self.d:
            raise ValueError(f"columns {start} to {start + count - 1} are not among the table's {self.d}")
        view.n, view.d, view.lane_count, view.tile_count = self.n, count, self.lane_count, self.tile_count
        view.width, view.version, view.array, view.arena = self.width, self.version, self.array, self.arena
        view.rows, view.tiles = self.rows + start, self.tiles + start * self.lane_count
        return view

    cdef void set_row(self, int row, const double* values) noexcept nogil:
        cdef int first_lane = row % self.lane_count, lane
        copy_values(<double*> self.get_row(row), values, self.d)
        for lane in range(first_lane, first_lane + 1 if row < self.n - 1 else self.lane_count):
            set_lane(self.get_tile(row // self.lane_count), lane, self.lane_count, values, self.d)

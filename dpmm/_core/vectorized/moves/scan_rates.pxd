cimport cython

from dpmm._core.state cimport State

from ..simd cimport *


@cython.final
cdef class ScanRates:
    # How often a partial Gibbs scan visits each row. Each tile has a *cap*. A row is visited with probability
    # min(1, cap / mass), where mass is that with which it would join its component, so a singleton is always visited.
    # Given the visit, its conditional has the masses min(mass, cap), so the update is exact for any fixed caps.
    cdef double min_cap
    cdef bint is_full  # whether every row is visited, whatever its mass
    cdef object row_caps
    cdef double[::1] tile_caps

    cdef inline lane_mask get_visited_lanes(self, State state, int tile, vec uniforms) noexcept nogil:
        cdef vec sizes = uniforms, masses
        cdef int lane
        for lane in range(LANES):
            sizes = replace_lane(sizes, lane, state.sizes[max(state.labels[tile * LANES + lane], 0)])
        masses = select_lanes(less_than(sizes, broadcast(2)), broadcast(0), sizes + (state.partition_prior.offset - 1))
        return less_than(uniforms * masses, broadcast(self.tile_caps[tile])) & get_valid_lanes(state.table.n, tile)

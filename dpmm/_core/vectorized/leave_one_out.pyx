"""The density of each row under the components of a chain's state, given all the other rows."""

import numpy as np

from libc.math cimport log

from dpmm._core.arena cimport Arena
from dpmm._core.scalar cimport LOG_PRECISION, LOG_ZERO
from dpmm._core.state cimport State

from .simd cimport *


def score_rows(State state, bint is_own_only=False):
    """Return, for each row, the log of Σₖ (the row's mass to join component k) × (its density under k, without it).

    With `is_own_only`, the sum has only the term of the row's own component.
    """
    cdef Arena arena = Arena()
    cdef int count = state.component_count, k, size, tile
    cdef double[::1] result = np.empty(state.table.tile_count * LANES)
    cdef double* log_masses = arena.allocate_doubles(2 * count)  # for other rows, and then for the component's own
    cdef double* work = <double*> allocate_vectors(arena, state.table.d)
    if state.table.lane_count != LANES:
        raise ValueError(f"the table must have {LANES} lanes")
    with nogil:
        for k in range(count):
            size = state.sizes[state.active_slots[k]]
            log_masses[k] = log(state.get_join_mass(size))
            log_masses[count + k] = log(state.get_join_mass(size - 1)) if size > 1 else LOG_ZERO
            state.family.prepare_leave_one_out(state.active_slots[k])
        for tile in range(state.table.tile_count):
            score_tile(state, tile, log_masses, is_own_only, work, <vec*> &result[tile * LANES])
    return np.asarray(result[:state.table.n])


cdef int score_tile(
    State state, int tile, const double* log_masses, bint is_own_only, double* work, vec* out
) except -1 nogil:
    cdef int count = state.component_count, k
    cdef double margin = LOG_PRECISION + log(count), other_log_mass
    cdef LogSumExp accumulator = LogSumExp(broadcast(LOG_ZERO), broadcast(0))
    cdef lane_mask members
    cdef vec floor, scores
    for k in range(count):
        members = get_member_lanes(state.labels, tile, state.active_slots[k])
        if is_own_only and not members:
            continue
        other_log_mass = LOG_ZERO if is_own_only else log_masses[k]
        floor = accumulator.maximum - (margin + log_masses[k])
        if state.family.score_leave_one_out(
            state.active_slots[k], state.table.get_tile(tile), members, <double*> &floor, work, <double*> &scores
        ):
            add_log_terms(&accumulator, scores + select_scalars(members, log_masses[count + k], other_log_mass))
    out[0] = get_log_sum(&accumulator)
    return 0

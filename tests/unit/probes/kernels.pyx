"""Python wrappers of family.pxd and state.pxd, and incomplete subclasses of the contracts."""

import numpy as np

from numpy cimport PyArray_DATA
from numpy.random cimport bitgen_t

from dpmm._core cimport scalar
from dpmm._core.family cimport FamilyKernel
from dpmm._core.move cimport Move
from dpmm._core.state cimport State

LOG_ZERO = scalar.LOG_ZERO


cdef double* get_doubles(array, shape) except NULL:
    if array.dtype != np.float64 or array.shape != shape or not array.flags.c_contiguous:
        raise ValueError(f"expected a C-contiguous float64 array of shape {shape}, not {array!r}")
    return <double*> PyArray_DATA(array)


def score_slot(State state, int slot, tile, floor, bint is_predictive, unsigned members=0):
    """Return the scores of a tile of shape (d, lane_count), or None if the kernel reports them as below `floor`."""
    work, scores = np.empty((state.table.d, state.table.lane_count)), np.empty(state.table.lane_count)
    cdef double* cells = get_doubles(tile, work.shape)
    cdef double* floors = get_doubles(floor, scores.shape)
    cdef double* scratch = get_doubles(work, work.shape)
    cdef double* out = get_doubles(scores, scores.shape)
    if is_predictive:
        return scores if state.family.score_predictive(slot, cells, members, floors, scratch, out) else None
    return scores if state.family.score_component(slot, cells, floors, scratch, out) else None


def screen_slots(State state, slots, log_masses, tile, floor, bint is_predictive):
    """Return the kernel's flag for each of `slots`. `log_masses` has one value per component."""
    slots = np.array(slots, np.intc)
    keep, work = np.full_like(slots, -1), np.empty((state.table.d, state.table.lane_count))
    state.family.prepare_screen(<int*> PyArray_DATA(slots), len(slots), is_predictive)
    state.family.screen_slots(
        <int*> PyArray_DATA(slots), len(slots), get_doubles(log_masses, (state.component_count,)),
        get_doubles(tile, work.shape), get_doubles(floor, (state.table.lane_count,)), get_doubles(work, work.shape),
        <int*> PyArray_DATA(keep),
    )
    return keep


def list_rows(State state, int slot):
    rows = np.empty(state.table.n, np.intc)
    return rows[:state.family.list_rows(slot, <int*> PyArray_DATA(rows))]


def acquire_slot(State state):
    return state.acquire_slot()


def release_slot(State state, int slot):
    state.release_slot(slot)


def call_method(FamilyKernel kernel, str name):
    """Call a method with null arguments, so the kernel must not implement it."""
    if name == "allocate_slots":
        kernel.allocate_slots(0)
    elif name == "clear_statistics":
        kernel.clear_statistics(0)
    elif name == "add_row":
        kernel.add_row(0, 0, False)
    elif name == "remove_row":
        kernel.remove_row(0, 0, False)
    elif name == "sample_parameters":
        kernel.sample_parameters(0, NULL)
    elif name == "save_parameters":
        kernel.save_parameters(0, NULL)
    elif name == "load_parameters":
        kernel.load_parameters(0, NULL)
    elif name == "write_predictive":
        kernel.write_predictive(0, NULL, NULL)
    elif name == "compute_log_joint":
        kernel.compute_log_joint(0)
    elif name == "score_predictive":
        kernel.score_predictive(0, NULL, 0, NULL, NULL, NULL)
    elif name == "score_component":
        kernel.score_component(0, NULL, NULL, NULL, NULL)
    elif name == "sample_auxiliary":
        kernel.sample_auxiliary(0, NULL)
    elif name == "score_lane_auxiliaries":
        kernel.score_lane_auxiliaries(NULL, NULL, NULL, NULL, NULL)
    elif name == "complete_lane_auxiliary":
        kernel.complete_lane_auxiliary(0, 0, NULL, NULL)
    elif name == "merge_statistics":
        kernel.merge_statistics(0, 0, 0)
    elif name == "compute_log_evidence":
        kernel.compute_log_evidence(0)
    elif name == "update_hyperparameters":
        kernel.update_hyperparameters(NULL, 0, NULL)
    elif name == "score_observed":
        kernel.score_observed(0, NULL, NULL)
    elif name == "impute_row":
        kernel.impute_row(0, NULL, NULL, NULL, NULL)
    elif name == "score_leave_one_out":
        kernel.score_leave_one_out(0, NULL, 0, NULL, NULL, NULL)
    else:
        raise ValueError(f"unknown method name {name!r}")


cdef class EmptyMove(Move):
    pass


cdef class EmptyKernel(FamilyKernel):
    pass


cdef class MinimalKernel(FamilyKernel):
    """It implements only what constructing a State and a Chain calls."""

    cdef int allocate_slots(self, int capacity) except -1:
        return 0

    cdef int clear_statistics(self, int slot) except -1 nogil:
        return 0

    cdef int add_row(self, int slot, int row, bint will_rescore) except -1 nogil:
        return 0

    cdef int sample_parameters(self, int slot, bitgen_t* bits) except -1 nogil:
        return 0

"""Violations of the family and move contracts raise errors that name the cause."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dpmm
from dpmm import Capability
from dpmm._core.impute import Imputation
from dpmm._core.state import State
from dpmm._core.table import Table
from dpmm._core.updates import HyperparameterUpdate
from dpmm._extensions import load_extension
from dpmm.inference.chain_builder import ChainBuilder
from tests.helpers import resolve_model

ROWS = np.arange(5.0)[:, None]
LABELS = np.array([0, 0, 1, 1, 1], np.intc)
ALL_CAPABILITIES = ~Capability(0)
ABSTRACT_KERNEL_METHODS = [
    "allocate_slots",
    "clear_statistics",
    "add_row",
    "remove_row",
    "sample_parameters",
    "save_parameters",
    "load_parameters",
    "write_predictive",
    "score_predictive",
    "score_component",
    "score_lane_auxiliaries",
    "complete_lane_auxiliary",
    "merge_statistics",
    "compute_log_evidence",
    "update_hyperparameters",
    "score_observed",
    "impute_row",
]
FAMILY_ARGUMENT_COUNTS = {
    "compute_log_likelihood": 2,
    "sample_parameters": 4,
    "sample_rows": 3,
    "compute_moments": 1,
}


class EmptyFamily(dpmm.Family):
    pass


def load_module(name):
    return load_extension(name, dpmm.instruction_set())


def build_state(kernel, scratch_slot_count=0):
    table = Table(ROWS, load_module("chain").LANE_COUNT)
    return State(table, kernel, dpmm.DirichletProcess(1).build_kernel(len(ROWS), 1), LABELS, scratch_slot_count)


def build_chain(kernel, move):
    state = build_state(kernel, move.scratch_slot_count)
    return load_module("chain").Chain(state, [move], 0, np.arange(len(ROWS), dtype=np.intc))


def build_gibbs_sweep(proposal_name, *arguments):
    return load_module("moves.gibbs").GibbsSweep(getattr(load_module("moves.proposals"), proposal_name)(*arguments))


MOVE_BUILDERS = {
    "collapsed": lambda: build_gibbs_sweep("PriorPredictive"),
    "slot_auxiliaries": lambda: build_gibbs_sweep("SlotAuxiliaries", 2),
    "reused_auxiliaries": lambda: build_gibbs_sweep("ReusedAuxiliaries", 2),
    "lane_auxiliaries": lambda: build_gibbs_sweep("LaneAuxiliaries", 2),
    "slice": lambda: load_module("moves.slice").SliceSweep(1, 100, 1, map),
    "split_merge": lambda: load_module("moves.split_merge").SplitMerge(1),
    "hyperparameters": HyperparameterUpdate,
    "imputation": lambda: Imputation(ROWS, np.ones((1, 1, 2)), 1),
}


@pytest.mark.slow
@pytest.mark.parametrize("method", ABSTRACT_KERNEL_METHODS)
def test_missing_kernel_method_raises(kernels, method):
    with pytest.raises(NotImplementedError, match=f"^EmptyKernel does not implement {method}$"):
        kernels.call_method(kernels.EmptyKernel(ALL_CAPABILITIES, 1, 1), method)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "capabilities", "delegate"),
    [
        ("compute_log_joint", ALL_CAPABILITIES, "compute_log_evidence"),
        ("sample_auxiliary", ALL_CAPABILITIES, "sample_parameters"),
        ("score_leave_one_out", ALL_CAPABILITIES, "score_predictive"),
        ("score_leave_one_out", Capability.LIKELIHOOD, "score_component"),
    ],
)
def test_default_kernel_method_names_missing_delegate(kernels, method, capabilities, delegate):
    with pytest.raises(NotImplementedError, match=f"does not implement {delegate}$"):
        kernels.call_method(kernels.EmptyKernel(capabilities, 1, 1), method)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("move_name", "method"),
    [
        ("collapsed", "score_predictive"),
        ("slot_auxiliaries", "score_component"),
        ("reused_auxiliaries", "score_component"),
        ("lane_auxiliaries", "score_lane_auxiliaries"),
        ("slice", "score_component"),
        ("split_merge", "(score_predictive|merge_statistics|compute_log_evidence)"),
        ("hyperparameters", "update_hyperparameters"),
        ("imputation", "impute_row"),
    ],
)
def test_missing_kernel_method_propagates_from_move(kernels, move_name, method):
    chain = build_chain(kernels.MinimalKernel(ALL_CAPABILITIES, 1, 1), MOVE_BUILDERS[move_name]())
    with pytest.raises(NotImplementedError, match=f"^MinimalKernel does not implement {method}$"):
        chain.advance(1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("move_name", "capability"),
    [
        ("collapsed", Capability.PREDICTIVE),
        ("slot_auxiliaries", Capability.LIKELIHOOD),
        ("reused_auxiliaries", Capability.LIKELIHOOD),
        ("lane_auxiliaries", Capability.LANE_AUXILIARIES),
        ("slice", Capability.LIKELIHOOD),
        ("slice", Capability.COMPLETE_AUXILIARIES),
        ("split_merge", Capability.SPLIT_MERGE),
        ("hyperparameters", Capability.HYPERPARAMETERS),
        ("imputation", Capability.IMPUTATION),
    ],
)
def test_move_is_refused_without_capability(kernels, move_name, capability):
    move = MOVE_BUILDERS[move_name]()
    with pytest.raises(dpmm.InputError, match=f"{move.name} move needs .* {capability.name}, which MinimalKernel"):
        build_chain(kernels.MinimalKernel(~capability, 1, 1), move)


@pytest.mark.slow
def test_missing_move_method_raises(kernels):
    chain = build_chain(kernels.MinimalKernel(ALL_CAPABILITIES, 1, 1), kernels.EmptyMove("empty"))
    with pytest.raises(NotImplementedError, match="EmptyMove does not implement apply"):
        chain.advance(1)


@pytest.mark.slow
def test_default_screen_keeps_every_slot(kernels):
    state = build_state(kernels.MinimalKernel(ALL_CAPABILITIES, 1, 1))
    tile, floor = np.zeros((1, state.table.lane_count)), np.full(state.table.lane_count, 1e100)
    assert_array_equal(kernels.screen_slots(state, [1, 0], np.zeros(2), tile, floor, True), [1, 1])


@pytest.mark.slow
@pytest.mark.parametrize("scratch_slot_count", [0, 3])
def test_acquire_slot_raises_at_capacity(kernels, scratch_slot_count):
    state = build_state(kernels.MinimalKernel(ALL_CAPABILITIES, 1, 1), scratch_slot_count)
    free_count = len(ROWS) - state.component_count + scratch_slot_count
    slots = [kernels.acquire_slot(state) for _ in range(free_count)]
    assert sorted(slots) == list(range(state.component_count + 1, state.capacity))
    with pytest.raises(RuntimeError, match=f"all {state.capacity} slots are in use"):
        kernels.acquire_slot(state)
    kernels.release_slot(state, slots[1])
    assert kernels.acquire_slot(state) == slots[1]


@pytest.mark.parametrize(
    ("previous_count", "sweep_count", "warmup", "thin", "label_stride"),
    [(0, 6, 0, 1, 1), (0, 20, 5, 2, 3), (9, 20, 5, 2, 3), (11, 7, 5, 2, 3), (3, 10, 0, 3, 2)],
)
def test_draw_requires_exact_buffer_capacity(previous_count, sweep_count, warmup, thin, label_stride):
    chain = ChainBuilder(resolve_model(ROWS, resolution=0)).build_chain(np.random.SeedSequence(0)).chain
    chain.advance(previous_count)
    sweeps = range(previous_count + 1, previous_count + sweep_count + 1)
    draws = [index for index in range(100) if warmup + (index + 1) * thin in sweeps]
    trace = np.empty((len(draws), chain.trace_width))
    labels = np.empty((sum(index % label_stride == 0 for index in draws), len(ROWS)), np.intc)

    def fill_buffers(trace, labels):
        return chain.draw(sweep_count, warmup, thin, trace, label_stride, labels, 1)

    for index in (np.s_[1:], np.s_[:, 1:]):
        with pytest.raises(ValueError, match=r"^trace has shape"):
            fill_buffers(trace[index].copy(), labels)
        with pytest.raises(ValueError, match=r"^labels has shape"):
            fill_buffers(trace, labels[index].copy())
    assert chain.sweep_count == previous_count
    assert [array.shape for array in fill_buffers(trace, labels)[:2]] == [trace.shape, labels.shape]


@pytest.mark.parametrize(("method", "argument_count"), FAMILY_ARGUMENT_COUNTS.items())
def test_missing_family_method_raises(method, argument_count):
    with pytest.raises(NotImplementedError, match=f"^EmptyFamily does not implement {method}$"):
        getattr(EmptyFamily(), method)(*[None] * argument_count)


def test_missing_family_method_propagates_from_sample():
    with pytest.raises(NotImplementedError, match="EmptyFamily does not implement"):
        dpmm.sample(ROWS, EmptyFamily(), seed=0)


def test_list_rows_returns_the_members_of_a_slot(kernels):
    state = build_state(kernels.MinimalKernel(ALL_CAPABILITIES, 1, 1))
    assert [kernels.list_rows(state, slot).tolist() for slot in range(3)] == [[0, 1], [2, 3, 4], []]

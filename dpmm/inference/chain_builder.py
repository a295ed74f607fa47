"""Building compiled chains from a model: their table, kernels, initial state and moves."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .._core.patterns import PatternKernel
from .._core.product import ProductKernel
from .._core.state import State
from .._core.table import Table
from .._extensions import load_extension
from .._types import Floats, Integers
from ..families.schema import count_values
from ..model.hyperpriors import Hyperprior
from ..model.samplers import MoveContext
from .chain_handle import ChainHandle, Snapshot
from .initialization import compute_kd_order, sample_voronoi_labels
from .model_spec import ModelSpec
from .recorded_cells import RecordedCells

# Sweeps of every move but the label moves, so that arbitrary initial hyperparameters do not scramble the labels.
INITIALIZATION_SWEEPS = 16
MIN_ROWS_PER_THREAD = 8192  # below this, waking a thread costs more than it saves
SAMPLING_STREAM, INITIALIZATION_STREAM = 0, 1


class ChainBuilder:
    """Builds the chains of one model, and holds what they share.

    Rows are sorted so that spatial neighbors share a tile, which lets screening skip most scores. `row_order` gives
    that order for chains that are being resumed. Initialization takes seconds on a large table, so it calls `callback`
    between sweeps, which may raise to cancel it.
    """

    def __init__(
        self,
        model: ModelSpec,
        threads_per_chain: int = 1,
        map_function: Callable[..., Any] = map,
        row_order: Integers | None = None,
        callback: Callable[[], None] = lambda: None,
    ) -> None:
        self.model, self._callback = model, callback
        self.row_order = compute_kd_order(model) if row_order is None else row_order.astype(np.intc)
        self.cells = RecordedCells.from_model(model, self.row_order)
        self.kernel_cells = self.cells.encode(model)
        self._frequencies = None if model.frequencies is None else model.frequencies[self.row_order].astype(np.intc)
        self._thread_count = int(np.clip(model.n // MIN_ROWS_PER_THREAD, 1, threads_per_chain))
        self._map_function, self._extension = map_function, load_extension("chain", model.instruction_set)
        self._shared_table = None if model.has_latent_cells else self._create_table(self.kernel_cells.values)

    @cached_property
    def row_positions(self) -> Integers:
        """The inverse of `row_order`."""
        positions = np.empty_like(self.row_order)
        positions[self.row_order] = np.arange(len(positions))
        return positions

    def build_chain(
        self, seed: np.random.SeedSequence, labels: Integers | None = None, initial_values: dict[str, Any] | None = None
    ) -> ChainHandle:
        """Build a chain from these labels and values of learned hyperparameters, or else from an over-split start."""
        model, rng = self.model, np.random.default_rng(seed)
        rows = self._sample_initial_rows(rng)
        labels = sample_voronoi_labels(model, self.cells.values, rng) if labels is None else labels[self.row_order]
        self._callback()
        state, moves, context = self._build_state(rows, labels, initial_values or {})
        updates = model.sampler.build_updates(context)
        self.advance(self._create_chain(state, updates, seed, INITIALIZATION_STREAM), INITIALIZATION_SWEEPS)
        chain = self._create_chain(state, moves, seed, SAMPLING_STREAM)
        for move in moves:
            move.adapt()
        return ChainHandle(model, chain, rows, self.row_order)

    def restore_chain(self, seed: np.random.SeedSequence, snapshot: Snapshot) -> ChainHandle:
        rows = self.kernel_cells.values if snapshot.imputed_rows is None else snapshot.imputed_rows[self.row_order]
        state, moves, _ = self._build_state(rows, snapshot.labels[self.row_order], {})
        handle = ChainHandle(self.model, self._create_chain(state, moves, seed, SAMPLING_STREAM), rows, self.row_order)
        handle.restore_snapshot(snapshot)
        return handle

    def start_at_parameters(
        self,
        seed: np.random.SeedSequence,
        labels: Integers,
        values: dict[str, Any],
        parameters: Floats,
        has_label_moves: bool,
    ) -> ChainHandle:
        """Build a chain at exactly this state, with only its latent cells sampled. `parameters` are flat rows."""
        rows = self._sample_initial_rows(np.random.default_rng(seed))
        state, moves, context = self._build_state(rows, labels[self.row_order], values)
        imputations = [move for move in self.model.sampler.build_updates(context) if move.name == "imputation"]
        _, alpha, hyperparameters, _ = (
            chain := self._create_chain(state, imputations, seed, INITIALIZATION_STREAM)
        ).get_state()
        chain.set_state(0, alpha, hyperparameters, parameters)
        chain.advance(1)
        moves = moves if has_label_moves else self.model.sampler.build_updates(context)
        chain = self._create_chain(state, moves, seed, SAMPLING_STREAM)
        chain.set_state(0, alpha, hyperparameters, parameters)
        for move in moves:
            move.adapt()
        return ChainHandle(self.model, chain, rows, self.row_order)

    def advance(self, chain: Any, sweep_count: int) -> None:
        for _ in range(sweep_count):
            self._callback()
            chain.advance(1)

    def _sample_initial_rows(self, rng: np.random.Generator) -> Floats:
        rows, observations = self.kernel_cells.sample_initial_rows(rng), self.cells.observations
        if self.model.preprocessing.patterns:
            rows[:, -1] = observations.level_likelihoods.argmax(axis=1)[observations.pattern_codes]
        return rows

    def _create_table(self, rows: Floats) -> Table:
        return Table(rows, self._extension.LANE_COUNT)

    def _build_state(
        self, rows: Floats, labels: Integers, initial_values: dict[str, Any]
    ) -> tuple[Any, list[Any], MoveContext]:
        """Return a state, and the moves for which it has scratch slots."""
        model, prior = self.model, self.model.partition_prior
        kernel = model.family.build_kernel(model.context, model.sampler, initial_values)
        _check_kernel(model, kernel)
        if patterns := model.preprocessing.patterns:
            kernels = [kernel, PatternKernel(patterns.concentrations, self.cells.observations.level_likelihoods)]
            kernel = ProductKernel(
                kernels, [model.cell_count - 1, 1], [{name: name for name in kernel.trace_sizes}, {}]
            )
        context = MoveContext(
            instruction_set=model.instruction_set,
            capabilities=kernel.capabilities,
            has_hyperpriors=bool(kernel.trace_sizes) or kernel.has_shared_parameters,
            partition_prior=prior,
            recorded=self.kernel_cells.values,
            margins=self.kernel_cells.margins,
            scales=self.kernel_cells.scales,
            thread_count=self._thread_count,
            map_function=self._map_function,
        )
        moves = model.sampler.build_moves(context)
        alpha = initial_values.get("alpha", 1.0) if isinstance(prior.alpha, Hyperprior) else prior.alpha
        table = self._shared_table or self._create_table(rows)
        consecutive_labels = (np.cumsum(np.bincount(labels) > 0, dtype=np.intc) - 1)[labels]
        scratch_slot_count = sum(move.scratch_slot_count for move in moves) + self._extension.RECORD_SLOT_COUNT
        return (
            State(table, kernel, prior.build_kernel(model.n, alpha), consecutive_labels, scratch_slot_count),
            moves,
            context,
        )

    def _create_chain(self, state: Any, moves: list[Any], seed: np.random.SeedSequence, stream: int) -> Any:
        key = int(seed.generate_state(8, np.uint64)[-1 - stream])
        frequencies = self._frequencies if stream == SAMPLING_STREAM else None
        return self._extension.Chain(state, moves, key, self.row_order, frequencies)


def _check_kernel(model: ModelSpec, kernel: Any) -> None:
    """Raise RuntimeError if the two halves of a family disagree, since stored draws would then be misread."""
    family = model.family
    actual = kernel.parameter_size, kernel.predictive_size, sorted(kernel.trace_sizes)
    schemas = family.get_parameter_schema(model.d), family.get_predictive_schema(model.d)
    if actual != (expected := (*map(count_values, schemas), sorted(family.list_learned()))):
        raise RuntimeError(
            f"the parameter_size, predictive_size and traces of {type(kernel).__name__} are {actual}, but "
            f"{type(family).__name__} declares {expected}"
        )

"""A compiled chain, with its state and draws as named arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Floats, Integers, NamedArrays
from ..families.schema import Schema, join_fields, split_fields
from .draws import BASIC_TRACES
from .model_spec import ModelSpec


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A chain's whole state. Per-row arrays are in the order of the data, not of the chain's table."""

    sweep_count: int
    labels: Integers
    alpha: float
    hyperparameters: NamedArrays  # the learned ones, flat, as the kernel registered them
    parameters: NamedArrays  # by the family's parameter schema
    imputed_rows: Floats | None  # None if no cell is latent
    move_states: dict[str, NamedArrays]


@dataclass(frozen=True, eq=False)
class ChainHandle:
    model: ModelSpec
    chain: Any
    rows: Floats  # the memory of the chain's table, with the current imputations
    row_order: Integers  # row i of the table is row `row_order[i]` of the data

    @property
    def hyperparameter_schema(self) -> Schema:
        return {name: (size,) for name, size in self.chain.state.family.trace_sizes.items()}

    @property
    def trace_schema(self) -> Schema:
        """The layout of one row of the trace that the chain writes."""
        return dict.fromkeys(BASIC_TRACES, ()) | self.hyperparameter_schema

    def draw_once(self) -> tuple[Floats, Integers, Floats]:
        """Run one sweep, and return its row of the trace, its labels and its records."""
        trace, labels = np.empty((1, self.chain.trace_width)), np.empty((1, len(self.rows)), np.intc)
        records = self.chain.draw(1, 0, 1, trace, 1, labels, 1)[2]
        return trace[0], labels[0], records

    def decode_traces(self, trace_rows: Floats) -> NamedArrays:
        """Convert rows of the trace, along the last axis, to the arrays of `Posterior.trace`."""
        family, fields = self.model.family, split_fields(trace_rows, self.trace_schema)
        traces = {name: fields[name].copy() for name in BASIC_TRACES}
        traces["n_clusters"] = traces["n_clusters"].astype(int)
        for name in family.list_learned():
            traces[name] = family.decode_trace(name, fields[name].copy(), self.model.context)
        return traces

    def get_move_statistics(self) -> dict[str, tuple[int, int]]:
        """Map each statistic of the moves to its numbers of proposals and acceptances."""
        return {name: counts for move in self.chain.moves for name, counts in move.get_statistics().items()}

    def take_snapshot(self) -> Snapshot:
        labels, alpha, hyperparameters, parameters = self.chain.get_state()
        imputed_rows = None
        if self.model.has_latent_cells:
            imputed_rows = np.empty_like(self.rows)
            imputed_rows[self.row_order] = self.rows
        return Snapshot(
            self.chain.sweep_count,
            labels,
            alpha,
            split_fields(hyperparameters, self.hyperparameter_schema),
            split_fields(parameters, self.model.parameter_schema),
            imputed_rows,
            {move.name: move.get_state() for move in self.chain.moves},
        )

    def restore_snapshot(self, snapshot: Snapshot) -> None:
        """Restore everything but the labels and rows, with which the chain must have been built."""
        self.chain.set_state(
            snapshot.sweep_count,
            snapshot.alpha,
            join_fields(snapshot.hyperparameters, self.hyperparameter_schema, ()),
            join_fields(snapshot.parameters, self.model.parameter_schema, (self.chain.state.component_count,)),
        )
        for move in self.chain.moves:
            move.set_state(snapshot.move_states.get(move.name, {}))

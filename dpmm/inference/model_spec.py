"""Validated data and a model with all defaults resolved."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._errors import InputError
from .._resources import get_thread_count
from .._types import Floats, Integers
from ..data.mixed_table import convert_new_table
from ..data.rows import RowMap
from ..data.table import count_columns, get_column_names
from ..families.base import Family
from ..families.context import Components, FitContext, Preprocessing
from ..families.schema import Schema, split_fields
from ..model.partition_priors import PartitionPrior
from ..model.samplers import Sampler
from .observations import Observations
from .request import create_default_names

LEVEL_FIELD = "level_probability"
MAX_COST_ROWS, MAX_TEMPLATES = 2000, 1000


@dataclass(frozen=True, eq=False)
class ModelSpec:
    X: Floats  # the fitted rows, with every column
    names: tuple[str, ...] | None  # None if the table had no column names
    preprocessing: Preprocessing
    family: Family
    partition_prior: PartitionPrior
    sampler: Sampler
    instruction_set: str
    max_threads: int | None = None  # None means every available core
    row_map: RowMap | None = None  # None if the fitted rows are the given ones

    @property
    def n(self) -> int:
        return len(self.X)

    @property
    def d(self) -> int:
        """The number of modeled columns."""
        return len(self.preprocessing.modeled_indices)

    @property
    def thread_count(self) -> int:
        return self.max_threads or get_thread_count()

    @cached_property
    def context(self) -> FitContext:
        indices = np.sort(np.random.default_rng(0).choice(self.n, min(self.n, MAX_TEMPLATES), replace=False))
        templates = self.preprocessing.select_columns(self.X[indices])
        return FitContext(self.preprocessing, self.instruction_set, self.thread_count, self.n, templates)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The modeled columns' names."""
        names = self.names or create_default_names(self.X.shape[1])
        return tuple(names[index] for index in self.preprocessing.modeled_indices)

    @property
    def frequencies(self) -> Integers | None:
        return self.row_map.frequencies if self.row_map else None

    @cached_property
    def _is_incomplete(self) -> np.ndarray:
        """Of each modeled column."""
        return np.isnan(self.select_modeled_columns().max(axis=0))

    @property
    def has_missing_cells(self) -> bool:
        """Whether any modeled cell is missing or at a point mass."""
        return bool(self.preprocessing.patterns or self._is_incomplete.any())

    @cached_property
    def has_latent_cells(self) -> bool:
        """Whether any cell of the kernel's table is imputed: missing, rounded, censored or at a point mass."""
        preprocessing = self.preprocessing
        if preprocessing.margins is not None or preprocessing.limits or preprocessing.patterns:
            return True
        row = np.where(self._is_incomplete, np.nan, self.context.templates[:1] - preprocessing.offsets)
        return bool(np.isnan(self.family.encode_cells(row, self.context)).any())

    @cached_property
    def cell_count(self) -> int:
        """The number of columns of the kernel's table."""
        return len(self.family.get_cell_sources(self.d)) + bool(self.preprocessing.patterns)

    @cached_property
    def integration_cost(self) -> float:
        """The relative cost of integrating an average row's missing and censored cells out of one density."""
        if not self.has_latent_cells:
            return 0
        rows = self.preprocessing.select_columns(self.X[:: self.n // MAX_COST_ROWS + 1])
        sources = self.family.get_cell_sources(self.d)
        counts = np.count_nonzero(~np.isfinite(self.encode_rows(rows).values[:, sources[sources >= 0]]), axis=1)
        return float(np.mean(counts * np.maximum(counts, np.count_nonzero(sources >= 0) / 4)))

    @cached_property
    def parameter_schema(self) -> Schema:
        return self.family.get_parameter_schema(self.d) | self._get_level_schema()

    @cached_property
    def predictive_schema(self) -> Schema:
        return self.family.get_predictive_schema(self.d) | self._get_level_schema()

    @cached_property
    def record_schema(self) -> Schema:
        """The layout of one stored component, as `Chain.write_records` writes it."""
        return {
            "size": (),
            "weight": (),
            **{f"predictive/{name}": shape for name, shape in self.predictive_schema.items()},
            **{f"parameters/{name}": shape for name, shape in self.parameter_schema.items()},
        }

    def select_components(self, records: Floats, indices: Integers, *, is_predictive: bool) -> Components:
        """Return the predictive densities, or else the sampled parameters, of some of the `records`."""
        prefix = "predictive/" if is_predictive else "parameters/"
        fields = split_fields(records, self.record_schema)
        arrays = {name.removeprefix(prefix): values for name, values in fields.items() if name.startswith(prefix)}
        level_probabilities = arrays.pop(LEVEL_FIELD) if self.preprocessing.patterns else None
        return Components(self.context, arrays, indices, is_predictive, level_probabilities)

    def select_modeled_columns(self) -> Floats:
        """Return the modeled columns of `X`, which may be `X` itself."""
        return self.preprocessing.select_columns(self.X)

    def select_rows(self, indices: Integers) -> Self:
        """Return the model of some fitted rows, without their frequencies."""
        return replace(self, X=self.X[indices], preprocessing=self.preprocessing.select_rows(indices), row_map=None)

    def encode_rows(self, rows: Floats) -> Observations:
        return Observations.encode(rows, self.preprocessing, self.n)

    def convert_new_rows(self, X: Any, name: str = "X") -> Observations:
        """Return new rows as densities take them."""
        return self.encode_rows(self.select_new_columns(X, name))

    def select_new_columns(self, X: Any, name: str = "X") -> Floats:
        """Return the modeled columns of new rows. Named columns are matched by name."""
        names, preprocessing = get_column_names(X, name), self.preprocessing
        labels = {position: each.labels for position, each in preprocessing.types.items() if each.labels}
        if names and self.names:
            if absent := [column for column in self.columns if column not in names]:
                raise InputError(f"{name} lacks the column{'s' * (len(absent) > 1)} {', '.join(map(repr, absent))}")
            sources = {index: names.index(each) for index, each in enumerate(self.names) if each in names}
        else:
            sources = {index: index for index in range(count_columns(X, name))}
        if (names and self.names) or len(sources) == self.X.shape[1]:
            relations = (
                np.zeros((0, self.X.shape[1] + 1)) if preprocessing.relations is None else preprocessing.relations
            )
            related = np.setdiff1d(np.flatnonzero(relations[:, :-1].any(axis=0)), preprocessing.modeled_indices)
            used = [index for index in (*preprocessing.modeled_indices, *related) if index in sources]
            cells = convert_new_table(X, name, [sources[index] for index in used], labels)
            values = np.full((len(cells), self.X.shape[1]), np.nan)
            values[:, used] = cells
        else:
            values = convert_new_table(X, name, None, labels)
        if values.shape[1] == self.X.shape[1]:
            values = preprocessing.select_columns(values)
        elif values.shape[1] != self.d:
            hint = "; write one row as [[a, b, ..]]" if np.ndim(X) == 1 else ""
            raise InputError(f"{name} has {values.shape[1]} column(s), but the fit has {self.X.shape[1]}{hint}")
        self.family.check_values(values, self.columns)
        return values

    def _get_level_schema(self) -> Schema:
        patterns = self.preprocessing.patterns
        return {LEVEL_FIELD: patterns.concentrations.shape} if patterns else {}

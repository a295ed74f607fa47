"""Independent categorical columns: the latent class model."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from ..._errors import InputError
from ..._extensions import load_extension
from ..._types import Floats, Integers, NamedArrays
from ..._validation import check_numeric, check_positive
from ...data.cell_checks import check_cells
from ...data.column_types import MAX_LEVELS, tabulate_columns
from ...data.recording import Recording
from ...model.samplers import Sampler
from ..context import Components, FitContext, Preprocessing, Statistic
from ..schema import Schema
from .base import DEFAULT_HYPERPRIOR, DiscreteFamily, sample_dirichlet

CELL_BITS, MIN_FIELD_BITS = 52, 2


@dataclass(frozen=True, eq=False, repr=False)
class DirichletCategorical(DiscreteFamily, kind="DirichletCategorical"):
    """Components in which the columns are independent and categorical, with Dirichlet priors on their probabilities.

    Its parameters are "probability", of shape (d, the most levels) and padded with zeros, and the implied "mean".

    Parameters
    ----------
    concentration : float, array_like of shape (d,), Gamma or InverseGamma, optional
        The symmetric Dirichlet's parameter for each level. A hyperprior learns one per column. By default it is
        learned, and `probabilities` are the levels' shares of the data, so a column that is unrelated to the others
        gets those shares in every component.
    levels : sequence of d array_like, optional
        Each column's possible values. By default, those that occur.
    probabilities : sequence of d array_like, optional
        The prior means of the levels' probabilities. A level's Dirichlet parameter is its mean, times the number of
        levels, times `concentration`.

    Examples
    --------
    >>> answers = [["yes", "yes", "yes", "no"]] * 30 + [["no", "no", "no", "yes"]] * 20
    >>> dpmm.sample(answers, dpmm.DirichletCategorical(), seed=0).clusters().sizes.tolist()
    [30, 20]
    """

    concentration: Any = None
    levels: Any = field(default=None, kw_only=True)
    probabilities: Any = field(default=None, kw_only=True)
    hyperparameter_names: ClassVar[tuple[str, ...]] = ("concentration",)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, check in (("levels", check_numeric), ("probabilities", check_positive)):
            if (columns := getattr(self, name)) is not None:
                if not np.iterable(columns) or not all(np.ndim(each) == 1 for each in columns):
                    raise InputError(f"{name} must have one list of numbers for each column, not {columns!r}")
                self._set_fields(**{name: tuple(tuple(check(name, each, 1).tolist()) for each in columns)})
        if self.levels and not all(len(each) <= MAX_LEVELS and np.all(np.diff(each) > 0) for each in self.levels):
            raise InputError(f"each column's levels must be increasing, and at most {MAX_LEVELS:,}")
        if self.levels and self.probabilities and [*map(len, self.levels)] != [*map(len, self.probabilities)]:
            raise InputError(f"probabilities must have {[*map(len, self.levels)]} values, one for each level")

    # ---- Data and defaults

    def get_column_types(self, d: int) -> list[str | None]:
        return ["categorical"] * d

    def preprocess(self, X: Floats, names: tuple[str, ...], recording: Recording) -> tuple[Self, Preprocessing]:
        tables = [*tabulate_columns(X, range(len(names)))]
        levels = self.levels or [table.values if len(table.values) else [0] for table in tables]
        family = self
        if len(levels) != len(tables):
            raise InputError(f"levels has {len(levels)} lists, but there are {len(tables)} columns")
        if self.concentration is None and self.probabilities is None:
            counts = [
                table.counts @ np.equal.outer(table.values, each) + 0.5
                for table, each in zip(tables, levels, strict=True)
            ]
            family = replace(self, probabilities=[each / each.sum() for each in counts])
        family = replace(family, levels=levels).resolve_without_data(len(levels))[0]
        return family, super().preprocess(X, names, recording)[1]

    def check_fitted_values(self, X: Floats, names: tuple[str, ...]) -> None:
        for index, (values, counts) in enumerate(tabulate_columns(X, range(len(names)))):
            cells, name = X[:, index, None], names[index]
            if self.levels:
                is_invalid = ~np.isin(cells, self.levels[index : index + 1]) & ~np.isnan(cells)
                check_cells(cells, is_invalid, [name], "DirichletCategorical needs values that are among its levels")
            elif len(values) > MAX_LEVELS or (2 * len(values) > max(int(counts.sum()), 4) and np.any(values % 1)):
                is_invalid = cells % 1 > 0 if len(values) <= MAX_LEVELS else cells >= values[MAX_LEVELS]
                requirement = f"DirichletCategorical needs at most {MAX_LEVELS:,} levels that repeat, not measurements"
                check_cells(cells, is_invalid, [name], requirement)

    def resolve_without_data(self, d: int | None) -> tuple[Self, int]:
        """Without `levels`, the values are 0, 1, .., and by default there are two."""
        counts = [*map(len, self.probabilities)] if self.probabilities else [2] * (d or np.size(self.concentration))
        levels = self.levels or [range(count) for count in counts]
        family = replace(
            self,
            concentration=DEFAULT_HYPERPRIOR if self.concentration is None else self.concentration,
            levels=levels,
        )
        return family._broadcast(len(levels)), len(levels)

    def estimate_sweep_cost(self, d: int) -> tuple[float, float]:
        return 1 + d / 8, 30 * float(self._level_counts.sum())

    # ---- The compiled kernel

    @cached_property
    def _level_counts(self) -> Integers:
        return np.array([*map(len, self.levels)], np.intc)

    @cached_property
    def _is_level(self) -> np.ndarray:
        """Of shape (d, the most levels)."""
        return np.arange(self._level_counts.max()) < self._level_counts[:, None]

    @cached_property
    def _flat_levels(self) -> Floats:
        return np.concatenate(self.levels)

    @cached_property
    def _level_weights(self) -> Floats:
        if not self.probabilities:
            return np.ones(len(self._flat_levels))
        return np.concatenate([np.multiply(each, len(each) / sum(each)) for each in self.probabilities])

    @cached_property
    def _fields(self) -> Integers:
        """Each column's cell, shift and number of bits. One more value than its levels means missing."""
        fields, cell, shift = np.empty((len(self.levels), 3), np.intc), 0, 0
        for column in np.argsort(self._level_counts, kind="stable"):
            bit_count = max(len(self.levels[column]).bit_length(), MIN_FIELD_BITS)
            if shift + bit_count > CELL_BITS:
                cell, shift = cell + 1, 0
            fields[column] = cell, shift, bit_count
            shift += bit_count
        return fields

    def get_cell_sources(self, d: int) -> Integers:
        return np.full(self._fields[:, 0].max() + 1, -1)

    def encode_cells(self, rows: Floats, context: FitContext) -> Floats:
        return self._pack_levels(rows, context)[0]

    def _pack_levels(self, rows: Floats, context: FitContext) -> tuple[Floats, Integers]:
        module = load_extension("families.categorical", context.instruction_set)
        return module.pack_levels(rows, self._flat_levels, self._level_counts, self._fields)

    def build_kernel(self, context: FitContext, sampler: Sampler, initial_values: dict[str, Any]) -> Any:
        concentration = self._encode_hyperparameter("concentration", self._level_weights, initial_values)
        module = load_extension("families.categorical", context.instruction_set)
        return module.CategoricalKernel(self._level_counts, self._fields, [concentration])

    def get_parameter_schema(self, d: int) -> Schema:
        return {"probability": self._flat_levels.shape}

    def get_predictive_schema(self, d: int) -> Schema:
        """For each column, from the fewest levels up, the Dirichlet posterior's parameters and then their sum."""
        return {"concentration": (len(self._flat_levels) + d,)}

    def decode_parameters(self, components: Components) -> NamedArrays:
        return self._add_means(self._pad_levels(components.select_arrays()["probability"]))

    def encode_parameters(self, parameters: NamedArrays, context: FitContext) -> NamedArrays:
        return {"probability": parameters["probability"][:, self._is_level]}

    def _pad_levels(self, values: Floats) -> Floats:
        padded = np.zeros((*values.shape[:-1], *self._is_level.shape))
        padded[..., self._is_level] = values
        return padded

    def _add_means(self, probabilities: Floats) -> NamedArrays:
        return {"probability": probabilities, "mean": np.vecdot(probabilities, self._pad_levels(self._flat_levels))}

    # ---- Densities, simulation and summaries

    def compute_log_densities(self, components: Components, rows: Floats) -> Floats:
        """A value that is not a level has the same probability in every component: 1 / (the fitted rows + 1)."""
        cells, unseen_counts = self._pack_levels(rows, components.context)
        log_densities = self._score_cells(components, cells)
        if unseen_counts.any():
            log_densities -= unseen_counts * np.log1p(components.context.row_count)
        return log_densities

    def sample_parameters(self, values: dict[str, Any], size: int, d: int, rng: np.random.Generator) -> NamedArrays:
        concentrations = np.reshape(values["concentration"], (-1, 1)) * self._pad_levels(self._level_weights)
        return self._add_means(sample_dirichlet(concentrations, size, rng))

    def sample_rows(self, parameters: NamedArrays, indices: Integers, rng: np.random.Generator) -> Floats:
        rows = rng.random((len(indices), len(self.levels)))
        for cells, levels, probabilities in zip(
            rows.T, self.levels, parameters["probability"].swapaxes(0, 1), strict=True
        ):
            sums = np.cumsum(probabilities[:, : len(levels) - 1], axis=1)
            cells[:] = np.take(levels, np.count_nonzero(sums[indices] <= cells[:, None], axis=1))
        return rows

    def compute_moments(self, parameters: NamedArrays) -> tuple[Floats, Floats]:
        deviations = self._pad_levels(self._flat_levels) - parameters["mean"][..., None]
        return parameters["mean"], np.vecdot(parameters["probability"], deviations**2)

    def list_statistics(self, parameters: NamedArrays, context: FitContext) -> list[Statistic]:
        return [
            Statistic(column, "probability", parameters["probability"][:, column, index], level)
            for column, levels in enumerate(self.levels)
            for index, level in enumerate(levels)
        ]

"""Rows of counts that are each one multinomial draw."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from ..._errors import InputError
from ..._extensions import load_extension
from ..._matrices import broadcast_vector
from ..._types import Floats, Integers, NamedArrays
from ..._validation import check_integer, check_positive
from ...data.cell_checks import MAX_COUNT, check_counts
from ...data.copies import group_rows
from ...data.recording import Recording
from ...model.samplers import Sampler
from ..compiled import check_positive_hyperparameter
from ..context import Components, FitContext, Preprocessing, Statistic
from ..schema import Schema
from .base import DEFAULT_HYPERPRIOR, LIMITS, DiscreteFamily, compute_log_factorials, sample_dirichlet

DEFAULT_TOTAL = 100


@dataclass(frozen=True, eq=False, repr=False)
class DirichletMultinomial(DiscreteFamily, kind="DirichletMultinomial"):
    """Components in which a row of counts is one multinomial draw, given its total, with a Dirichlet prior.

    A row with missing cells is one draw among its other columns. Its parameter is "probability", of shape (d,).

    Parameters
    ----------
    concentration : float, Gamma or InverseGamma, optional
        The symmetric Dirichlet's parameter for each column. By default it is learned, and `probabilities` are the
        columns' shares of the counts.
    probabilities : array_like of shape (d,), optional
        The prior means. A column's Dirichlet parameter is its mean, times d, times `concentration`.
    total : int, optional
        A typical row total, for means and for simulation from the prior. By default, the data's mean total.

    Examples
    --------
    >>> counts = [[9, 1, 0], [18, 2, 1], [30, 2, 2], [11, 0, 1], [0, 5, 20], [1, 3, 9], [2, 9, 31]]
    >>> dpmm.sample(counts, dpmm.DirichletMultinomial(), seed=0).partition().tolist()
    [0, 0, 0, 0, 1, 1, 1]
    """

    concentration: Any = None
    probabilities: Any = field(default=None, kw_only=True)
    total: Any = field(default=None, kw_only=True)
    hyperparameter_names: ClassVar[tuple[str, ...]] = ("concentration",)

    def __post_init__(self) -> None:
        self._set_fields(concentration=check_positive_hyperparameter("concentration", self.concentration, LIMITS))
        if self.probabilities is not None:
            self._set_fields(probabilities=check_positive("probabilities", self.probabilities, 1))
        if self.total is not None:
            self._set_fields(total=check_integer("total", self.total, 1, MAX_COUNT))

    # ---- Data and defaults

    def get_trace_schema(self, d: int) -> Schema:
        return dict.fromkeys(self.list_learned(), ())

    def sample_hyperparameters(self, d: int, rng: np.random.Generator) -> dict[str, Any]:
        return {"concentration": self.concentration.sample(rng) if self.list_learned() else self.concentration}

    def check_values(self, X: Floats, names: tuple[str, ...]) -> None:
        if len(names) == 1:
            raise InputError(f"DirichletMultinomial needs at least two columns, but it has only {names[0]!r}")
        check_counts(X, names, "DirichletMultinomial")

    def preprocess(self, X: Floats, names: tuple[str, ...], recording: Recording) -> tuple[Self, Preprocessing]:
        totals = np.nansum(X, axis=0)
        family = replace(self, total=self.total or int(np.clip(totals.sum() / len(X) + 0.5, 1, MAX_COUNT)))
        if self.concentration is None and self.probabilities is None:
            family = replace(family, probabilities=(totals + 0.5) / np.sum(totals + 0.5))
        return family.resolve_without_data(len(names))[0], super().preprocess(X, names, recording)[1]

    def resolve_without_data(self, d: int | None) -> tuple[Self, int]:
        d = d or max(np.size(self.probabilities), 2)
        return replace(
            self,
            concentration=self.concentration or DEFAULT_HYPERPRIOR,
            probabilities=None
            if self.probabilities is None
            else broadcast_vector("probabilities", self.probabilities, d),
            total=self.total or DEFAULT_TOTAL,
        ), d

    def estimate_sweep_cost(self, d: int) -> tuple[float, float]:
        return 1 + d / 4, 30 * d

    # ---- The compiled kernel

    def get_cell_sources(self, d: int) -> Integers:
        return np.full(d + 1, -1)

    def encode_cells(self, rows: Floats, context: FitContext) -> Floats:
        counts = np.nan_to_num(rows)
        log_coefficients = compute_log_factorials(counts.sum(axis=1)) - compute_log_factorials(counts).sum(axis=1)
        return np.column_stack([rows, log_coefficients])

    def _get_weights(self, d: int) -> Floats:
        return np.ones(d) if self.probabilities is None else self.probabilities * (d / self.probabilities.sum())

    def build_kernel(self, context: FitContext, sampler: Sampler, initial_values: dict[str, Any]) -> Any:
        concentration = self._encode_hyperparameter("concentration", self._get_weights(context.d), initial_values)
        module = load_extension("families.multinomial", context.instruction_set)
        return module.MultinomialKernel(np.array([context.d]), [concentration])

    def get_parameter_schema(self, d: int) -> Schema:
        return {"probability": (d,)}

    def get_predictive_schema(self, d: int) -> Schema:
        return {"concentration": (d,), "total": ()}

    # ---- Densities, simulation and summaries

    def compute_log_densities(self, components: Components, rows: Floats) -> Floats:
        """A row with missing cells is scored with parameters renormalized over its observed columns."""
        cells, is_missing = self.encode_cells(np.nan_to_num(rows), components.context), np.isnan(rows)
        if not is_missing.any():
            return self._score_cells(components, cells)
        result, arrays = np.empty((len(components.indices), len(rows))), components.select_arrays()
        patterns = group_rows(np.packbits(is_missing, axis=1) * 1.0)
        for first in np.unique(patterns):
            if components.is_predictive:
                observed = arrays | {"total": arrays["concentration"] @ ~is_missing[first]}
            else:
                totals = arrays["probability"] @ ~is_missing[first]
                observed = {"probability": arrays["probability"] / totals[:, None].clip(1e-300)}
            selected = replace(components, arrays=observed, indices=np.arange(len(result)))
            result[:, patterns == first] = self._score_cells(selected, cells[patterns == first])
        return result

    def sample_parameters(self, values: dict[str, Any], size: int, d: int, rng: np.random.Generator) -> NamedArrays:
        return {"probability": sample_dirichlet(values["concentration"] * self._get_weights(d), size, rng)}

    def sample_rows(self, parameters: NamedArrays, indices: Integers, rng: np.random.Generator) -> Floats:
        return rng.multinomial(self.total or DEFAULT_TOTAL, parameters["probability"][indices]).astype(float)

    def sample_conditional_rows(
        self, parameters: NamedArrays, indices: Integers, context: FitContext, rng: np.random.Generator
    ) -> Floats:
        totals = context.sample_templates(len(indices), rng).sum(axis=1).astype(np.int64)
        return rng.multinomial(totals, parameters["probability"][indices]).astype(float)

    def compute_moments(self, parameters: NamedArrays) -> tuple[Floats, Floats]:
        means = self.total * parameters["probability"]
        return means, means * (1 - parameters["probability"])

    def list_statistics(self, parameters: NamedArrays, context: FitContext) -> list[Statistic]:
        return [Statistic(column, "probability", each) for column, each in enumerate(parameters["probability"].T)]

"""Independent Poisson columns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from ..._errors import InputError
from ..._extensions import load_extension
from ..._matrices import broadcast_vector
from ..._types import Floats, Integers, NamedArrays
from ..._validation import check_positive
from ...data.cell_checks import MAX_COUNT, check_cells, check_counts
from ...data.column_keys import check_column_key, find_column
from ...data.recording import Recording
from ...model.samplers import Sampler
from ..context import Components, FitContext, Preprocessing, Statistic
from ..schema import Schema
from .base import DEFAULT_HYPERPRIOR, DiscreteFamily, compute_log_factorials, list_other_columns


@dataclass(frozen=True, eq=False, repr=False)
class GammaPoisson(DiscreteFamily, kind="GammaPoisson"):
    """Components in which the c count columns are independent and Poisson, with gamma priors on their rates.

    Its parameter is "rate", of shape (c,). Without `exposure`, it is also named "mean".

    Parameters
    ----------
    shape : float, array_like of shape (c,), Gamma or InverseGamma, optional
        The gamma prior's shape. A hyperprior learns one per column, as the default does.
    rate : float, array_like of shape (c,), Gamma or InverseGamma, optional
        The gamma prior's rate. By default it is `shape` / `mean`.
    exposure : str or int, optional
        The name or index of a column by which each row's rates are multiplied. It is conditioned on, not modeled. If it
        is missing, so are the row's counts.
    mean : float or array_like of shape (c,), optional
        The prior mean of the rates, if `rate` is None. By default, each column's overall rate.

    Examples
    --------
    >>> counts = [[0, 1], [1, 0], [2, 1], [1, 1], [19, 30], [22, 27], [25, 33]]
    >>> dpmm.sample(counts, dpmm.GammaPoisson(), seed=0).partition().tolist()
    [0, 0, 0, 0, 1, 1, 1]
    """

    shape: Any = None
    rate: Any = None
    exposure: Any = None
    mean: Any = field(default=None, kw_only=True)
    hyperparameter_names: ClassVar[tuple[str, ...]] = ("shape", "rate")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.exposure is not None:
            self._set_fields(exposure=check_column_key("exposure", self.exposure))
        if self.mean is not None:
            if self.rate is not None:
                raise InputError("GammaPoisson takes rate or mean, but not both")
            self._set_fields(mean=check_positive("mean", self.mean, 1))

    # ---- Data and defaults

    def map_columns(self, function: Callable[[str | int], str | int]) -> Self:
        return self if self.exposure is None else replace(self, exposure=function(self.exposure))

    def get_column_types(self, d: int) -> list[str | None]:
        return ["continuous" if index == self.exposure else "count" for index in range(d)]

    def _count_groups(self, d: int) -> int:
        return d - (self.exposure is not None)

    def _find_exposure(self, names: tuple[str, ...]) -> Self:
        if self.exposure is None:
            return self
        if len(names) == 1:
            raise InputError(f"GammaPoisson needs a column of counts besides its exposure {self.exposure!r}")
        return replace(self, exposure=find_column("exposure", self.exposure, names))

    def _split_columns(self, rows: Floats) -> tuple[Floats, Floats]:
        """Return the counts, and the exposures as a column."""
        if self.exposure is None:
            return rows, np.ones((len(rows), 1))
        return np.delete(rows, self.exposure, axis=1), rows[:, [self.exposure]]

    def check_values(self, X: Floats, names: tuple[str, ...]) -> None:
        family = self._find_exposure(names)
        counts, exposures = family._split_columns(X)
        check_counts(counts, [name for index, name in enumerate(names) if index != family.exposure], "GammaPoisson")
        if family.exposure is not None:
            is_invalid = (exposures < 0) | ((exposures == 0) & np.any(counts > 0, axis=1, keepdims=True))
            requirement = "GammaPoisson needs an exposure that is positive, or 0 with no counts"
            check_cells(exposures, is_invalid, [names[family.exposure]], requirement)

    def preprocess(self, X: Floats, names: tuple[str, ...], recording: Recording) -> tuple[Self, Preprocessing]:
        family = self._find_exposure(names)
        if self.rate is None and self.mean is None:
            counts, exposures = family._split_columns(X)
            is_observed = ~np.isnan(counts + exposures)
            total_exposures = np.nan_to_num(exposures[:, 0]) @ is_observed
            means = np.sum(counts, axis=0, where=is_observed).clip(0.5) / np.where(total_exposures, total_exposures, 1)
            family = replace(family, mean=means)
        return family.resolve_without_data(len(names))[0], super().preprocess(X, names, recording)[1]

    def resolve_without_data(self, d: int | None) -> tuple[Self, int]:
        if isinstance(self.exposure, str):
            raise InputError(f"exposure={self.exposure!r} needs data")
        d = d or max(map(np.size, (self.shape, self.rate, self.mean))) + (self.exposure is not None)
        count, mean = self._count_groups(d), 1.0 if self.mean is None else self.mean
        family = replace(
            self,
            shape=DEFAULT_HYPERPRIOR if self.shape is None else self.shape,
            mean=broadcast_vector("mean", mean, count) if self.rate is None else None,
        )
        return family._broadcast(count), d

    def estimate_sweep_cost(self, d: int) -> tuple[float, float]:
        return 1 + d / 4, 60 * d

    # ---- The compiled kernel

    def get_cell_sources(self, d: int) -> Integers:
        return np.full(self._count_groups(d) + 2, -1)

    def encode_cells(self, rows: Floats, context: FitContext) -> Floats:
        counts, exposures = self._split_columns(rows)
        is_missing = np.isnan(counts) | ~(exposures > 0)
        counts, exposures = np.where(is_missing, 0, counts), np.where(exposures > 0, exposures, 1)[:, 0]
        log_constants = counts.sum(axis=1) * np.log(exposures) - compute_log_factorials(counts).sum(axis=1)
        return np.column_stack(
            [counts - is_missing, np.where(is_missing.any(axis=1), -exposures, exposures), log_constants]
        )

    def build_kernel(self, context: FitContext, sampler: Sampler, initial_values: dict[str, Any]) -> Any:
        count = self._count_groups(context.d)
        if self.rate is None:
            hyperparameters = [self._encode_hyperparameter("shape", [np.ones(count), 1 / self.mean], initial_values)]
        else:
            hyperparameters = [
                self._encode_hyperparameter("shape", [[1], [0]], initial_values),
                self._encode_hyperparameter("rate", [[0], [1]], initial_values),
            ]
        return load_extension("families.poisson", context.instruction_set).PoissonKernel(count, hyperparameters)

    def get_parameter_schema(self, d: int) -> Schema:
        return {"rate": (self._count_groups(d),)}

    def get_predictive_schema(self, d: int) -> Schema:
        return dict.fromkeys(["shape", "rate"], (self._count_groups(d),))

    def decode_parameters(self, components: Components) -> NamedArrays:
        return self._name_rates(components.select_arrays()["rate"])

    def _name_rates(self, rates: Floats) -> NamedArrays:
        return dict.fromkeys(["rate", "mean"] if self.exposure is None else ["rate"], rates)

    # ---- Simulation and summaries

    def sample_parameters(self, values: dict[str, Any], size: int, d: int, rng: np.random.Generator) -> NamedArrays:
        rate = values["shape"] / self.mean if self.rate is None else values["rate"]
        return self._name_rates(rng.gamma(values["shape"], 1 / rate, (size, self._count_groups(d))))

    def sample_rows(self, parameters: NamedArrays, indices: Integers, rng: np.random.Generator) -> Floats:
        return self._sample_counts(parameters["rate"][indices], np.ones(len(indices)), rng)

    def sample_conditional_rows(
        self, parameters: NamedArrays, indices: Integers, context: FitContext, rng: np.random.Generator
    ) -> Floats:
        exposures = self._split_columns(context.sample_templates(len(indices), rng))[1]
        return self._sample_counts(parameters["rate"][indices], exposures[:, 0], rng)

    def _sample_counts(self, rates: Floats, exposures: Floats, rng: np.random.Generator) -> Floats:
        counts = rng.poisson(np.minimum(rates * exposures[:, None], MAX_COUNT / 2)).astype(float)
        return counts if self.exposure is None else np.insert(counts, self.exposure, exposures, axis=1)

    def compute_moments(self, parameters: NamedArrays) -> tuple[Floats, Floats]:
        """With `exposure`, they are those at an exposure of 1."""
        rates = parameters["rate"]
        if self.exposure is None:
            return rates, rates
        return np.insert(rates, self.exposure, 1, axis=1), np.insert(rates, self.exposure, 0, axis=1)

    def list_statistics(self, parameters: NamedArrays, context: FitContext) -> list[Statistic]:
        columns = list_other_columns(context.d, [] if self.exposure is None else self.exposure).tolist()
        return [Statistic(column, "rate", rates) for column, rates in zip(columns, parameters["rate"].T, strict=True)]

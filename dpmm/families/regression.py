"""Mixtures of Gaussian linear regressions."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._errors import InputError
from .._extensions import load_extension
from .._matrices import broadcast_matrix, broadcast_vector, check_covariance
from .._types import Floats, Integers, NamedArrays
from .._validation import MAX_MAGNITUDE, check_numeric
from ..data.column_keys import check_column_key, find_column
from ..data.recording import Recording
from ..model.hyperpriors import MAX_SCALAR, Gamma, InverseGamma, encode_positive_prior
from ..model.samplers import Sampler
from .compiled import CompiledFamily, check_positive_hyperparameter, get_initial_value
from .context import Components, FitContext, Preprocessing, Statistic
from .gaussian.base import INITIAL_KAPPA
from .gaussian.defaults import MIN_DOF, find_finest_gaps
from .gaussian.preprocessing import summarize_rounding
from .schema import Schema

MAX_COVARIATES = 500
RIDGE = 1e-9  # added to the covariates' correlation matrix, which may be singular


@dataclass(frozen=True, eq=False, repr=False)
class LinearRegression(CompiledFamily, kind="LinearRegression"):
    """Components that are Gaussian linear regressions of one column on the p others, which are conditioned on.

    The noise precision is σ⁻² ~ Gamma(β/2, βW/2). Given σ², the line's value at `covariate_mean` is N(`mean`, σ²/ρ),
    and its slopes are independently N(0, σ² `covariate_covariance`⁻¹/ρ). With the defaults that is Zellner's prior, so
    the covariates' units and correlations do not matter. A row with a missing cell has a likelihood of 1.

    Its parameters are "coefficient", of shape (1 + p,) with the intercept first, and "variance", which is σ².

    Parameters
    ----------
    response : str or int
        The column's name or index.
    mean : float, optional
        By default, the response's median.
    kappa : float, Gamma or InverseGamma, optional
        ρ, the number of rows that the prior on the coefficients is worth. This and the next two are learned by default.
    dof : float, Gamma or InverseGamma, optional
        β.
    variance : float, Gamma or InverseGamma, optional
        W, the scale of σ².
    covariate_mean : float or array_like of shape (p,), optional
    covariate_covariance : float or array_like of shape (p,) or (p, p), optional
        By default, these two are the covariates' own.

    Examples
    --------
    >>> x = np.linspace(0, 1, 200)
    >>> y = np.where(np.arange(200) % 3, 1 + 2 * x, 8 - 3 * x) + np.random.default_rng(0).normal(0, 0.05, 200)
    >>> dpmm.sample(np.c_[x, y], dpmm.LinearRegression(1), seed=0).clusters().coefficients.round().tolist()
    [[1.0, 2.0], [8.0, -3.0]]
    """

    response: Any
    mean: Any = None
    kappa: Any = None
    dof: Any = None
    variance: Any = None
    covariate_mean: Any = field(default=None, kw_only=True)
    covariate_covariance: Any = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        self._set_fields(
            response=check_column_key("response", self.response),
            mean=None if self.mean is None else check_numeric("mean", self.mean, 0),
            kappa=check_positive_hyperparameter("kappa", self.kappa, (1 / MAX_SCALAR, MAX_SCALAR)),
            dof=check_positive_hyperparameter("dof", self.dof, (1 / MAX_SCALAR, MAX_SCALAR)),
            variance=check_positive_hyperparameter("variance", self.variance, (0, MAX_MAGNITUDE)),
        )
        for name, check in (("covariate_mean", check_numeric), ("covariate_covariance", check_covariance)):
            if getattr(self, name) is not None:
                self._set_fields(**{name: check(name, getattr(self, name))})

    # ---- Data and defaults

    def get_hyperparameters(self) -> dict[str, Any]:
        return {"kappa": self.kappa, "dof": self.dof, "variance": self.variance}

    def map_columns(self, function: Callable[[str | int], str | int]) -> Self:
        return replace(self, response=function(self.response))

    def get_column_types(self, d: int) -> list[str | None]:
        return ["continuous"] * d

    def merges_copies(self) -> bool:
        return self.variance is None

    def preprocess(self, X: Floats, names: tuple[str, ...], recording: Recording) -> tuple[Self, Preprocessing]:
        """Unless `variance` is given, tied responses are treated as rounded."""
        response = find_column("response", self.response, names)
        if not 1 < len(names) <= MAX_COVARIATES + 1:
            raise InputError(f"LinearRegression needs from 1 to {MAX_COVARIATES} covariates, not {len(names) - 1}")
        if not len(complete := X[~np.isnan(X).any(axis=1)]):
            raise InputError("LinearRegression needs a row with no missing cell")
        preprocessing = super().preprocess(X, names, replace(recording, resolution=None))[1]
        center, scale, step, margins = summarize_rounding(X, response, recording, is_automatic=self.variance is None)
        covariates = np.delete(complete, response, axis=1)
        deviations, scales = covariates - covariates.mean(axis=0), np.delete(preprocessing.scales, response)
        scales = np.where(np.ptp(covariates, axis=0) > 0, covariates.std(axis=0), scales)
        ridge = np.diag(scales**2 * np.where(np.ptp(covariates, axis=0) > 0, RIDGE, 1))
        minimum = find_finest_gaps(complete[:, [response]], np.array([scale]))[0] ** 2
        defaults = {
            "mean": center,
            "variance": Gamma(2, 2 / scale**2, minimum=minimum),
            "covariate_mean": covariates.mean(axis=0),
            "covariate_covariance": deviations.T @ deviations / len(deviations) + ridge,
        }
        family = replace(self, response=response)._fill_defaults(defaults).resolve_without_data(len(names))[0]
        preprocessing.scales[response], preprocessing.steps[response] = scale, step
        offsets = np.insert(family.covariate_mean, response, family.mean)
        return family, replace(preprocessing, offsets=offsets, margins=margins)

    def _fill_defaults(self, defaults: dict[str, Any]) -> Self:
        return replace(self, **{name: value for name, value in defaults.items() if getattr(self, name) is None})

    def resolve_without_data(self, d: int | None) -> tuple[Self, int]:
        """The covariates are then standard normal."""
        if isinstance(self.response, str):
            raise InputError(f"response={self.response!r} needs data")
        d = d or 1 + max(np.size(self.covariate_mean), len(np.atleast_1d(self.covariate_covariance)))
        family = self._fill_defaults(
            {"mean": 0, "kappa": Gamma(1, 1), "dof": InverseGamma(1, 1, minimum=MIN_DOF), "variance": Gamma(2, 2)}
            | {"covariate_mean": 0, "covariate_covariance": 1}
        )
        return replace(
            family,
            response=find_column("response", self.response, ("",) * d),
            covariate_mean=broadcast_vector("covariate_mean", family.covariate_mean, d - 1),
            covariate_covariance=broadcast_matrix("covariate_covariance", family.covariate_covariance, d - 1),
        ), d

    def check_resolved(self, d: int) -> None:
        if self.resolve_without_data(d)[0] != self:
            raise InputError(f"the prior is incomplete, or is not for {d} columns")

    def estimate_sweep_cost(self, d: int) -> tuple[float, float]:
        return 1.5 + d / 8 + d**2 / 50, d**3 / 5

    # ---- The compiled kernel

    @cached_property
    def _root(self) -> Floats:
        return np.linalg.cholesky(self.covariate_covariance)

    @cached_property
    def _whitening(self) -> Floats:
        scales = np.sqrt(np.diag(self.covariate_covariance))
        return np.linalg.inv(self._root / scales[:, None]) / scales

    def get_cell_sources(self, d: int) -> Integers:
        return np.r_[np.full(d, -1), self.response]

    def encode_cells(self, rows: Floats, context: FitContext) -> Floats:
        covariates, responses = np.delete(rows, self.response, axis=1), rows[:, self.response]
        cells = np.column_stack([np.ones(len(rows)), covariates @ self._whitening.T, np.nan_to_num(responses)])
        cells[np.isnan(rows).any(axis=1), :-1] = 0
        return cells

    def build_kernel(self, context: FitContext, sampler: Sampler, initial_values: dict[str, Any]) -> Any:
        unit = context.preprocessing.scales[self.response] ** 2
        arguments = [
            (get_initial_value(name, value, initial_values, default), encode_positive_prior(value))
            for (name, value), default in zip(self.get_hyperparameters().items(), (INITIAL_KAPPA, 4, unit), strict=True)
        ]
        algebra = load_extension("families.dense", context.instruction_set).DenseAlgebra(context.d + 1)
        return load_extension("families.regression", context.instruction_set).RegressionKernel(
            algebra, *arguments, unit
        )

    def get_parameter_schema(self, d: int) -> Schema:
        return {"whitened_coefficient": (d,), "variance": ()}

    def get_predictive_schema(self, d: int) -> Schema:
        return {"dof": (), "factor": ((d + 1) * (d + 2) // 2,)}

    def decode_parameters(self, components: Components) -> NamedArrays:
        arrays = components.select_arrays()
        return self._unwhiten(arrays["whitened_coefficient"], arrays["variance"])

    def _unwhiten(self, whitened: Floats, variances: Floats) -> NamedArrays:
        slopes = whitened[:, 1:] @ self._whitening
        intercepts = self.mean + whitened[:, 0] - slopes @ self.covariate_mean
        return {"coefficient": np.column_stack([intercepts, slopes]), "variance": variances}

    def encode_parameters(self, parameters: NamedArrays, context: FitContext) -> NamedArrays:
        centers, slopes = self.compute_means(parameters, self.covariate_mean), parameters["coefficient"][:, 1:]
        whitened = np.column_stack([centers - self.mean, slopes @ self._root])
        return {"whitened_coefficient": whitened, "variance": parameters["variance"]}

    # ---- Simulation and summaries

    def compute_means(self, parameters: NamedArrays, covariates: Floats) -> Floats:
        """Return each component's mean response at `covariates`, of shape (p,) or, with one row for each, (k, p)."""
        return parameters["coefficient"][:, 0] + np.vecdot(parameters["coefficient"][:, 1:], covariates)

    def sample_parameters(self, values: dict[str, Any], size: int, d: int, rng: np.random.Generator) -> NamedArrays:
        variances = values["dof"] * values["variance"] / np.maximum(rng.chisquare(values["dof"], size), 1e-100)
        return self._unwhiten(rng.standard_normal((size, d)) * np.sqrt(variances / values["kappa"])[:, None], variances)

    def sample_rows(self, parameters: NamedArrays, indices: Integers, rng: np.random.Generator) -> Floats:
        family = self.resolve_without_data(parameters["coefficient"].shape[1])[0]
        noise = rng.standard_normal((len(indices), len(family.covariate_mean)))
        return family._add_responses(parameters, indices, family.covariate_mean + noise @ family._root.T, rng)

    def sample_conditional_rows(
        self, parameters: NamedArrays, indices: Integers, context: FitContext, rng: np.random.Generator
    ) -> Floats:
        covariates = np.delete(context.sample_templates(len(indices), rng), self.response, axis=1)
        return self._add_responses(parameters, indices, covariates, rng)

    def _add_responses(
        self, parameters: NamedArrays, indices: Integers, covariates: Floats, rng: np.random.Generator
    ) -> Floats:
        means = self.compute_means({"coefficient": parameters["coefficient"][indices]}, covariates)
        return np.insert(covariates, self.response, rng.normal(means, np.sqrt(parameters["variance"][indices])), axis=1)

    def estimate_parameters(self, draws: NamedArrays) -> NamedArrays:
        return {"coefficient": draws["coefficient"].mean(axis=0), "variance": np.median(draws["variance"], axis=0)}

    def compute_moments(self, parameters: NamedArrays) -> tuple[Floats, Floats]:
        covariates = np.tile(self.covariate_mean, (len(parameters["variance"]), 1))
        means = np.insert(covariates, self.response, self.compute_means(parameters, covariates), axis=1)
        explained = np.sum((parameters["coefficient"][:, 1:] @ self._root) ** 2, axis=1)
        variances = np.broadcast_to(np.diag(self.covariate_covariance), covariates.shape)
        return means, np.insert(variances, self.response, explained + parameters["variance"], axis=1)

    def list_statistics(self, parameters: NamedArrays, context: FitContext) -> list[Statistic]:
        intercepts, *slopes = parameters["coefficient"].T
        covariates = [column for column in range(context.d) if column != self.response]
        return [
            Statistic(self.response, "intercept", intercepts),
            Statistic(self.response, "residual sd", np.sqrt(parameters["variance"])),
            *(Statistic(column, "slope", each) for column, each in zip(covariates, slopes, strict=True)),
        ]

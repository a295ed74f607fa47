"""Multivariate t components."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ..._extensions import load_extension
from ..._types import Floats, Integers, NamedArrays
from ...model.samplers import Sampler
from ..context import Components, FitContext, Statistic
from ..schema import Schema
from .base import GaussianFamily

PRIOR_PREDICTIVE_DRAWS = 64


@dataclass(frozen=True, eq=False, repr=False)
class StudentT(GaussianFamily, kind="StudentT"):
    """Multivariate t components, whose location μ and scale matrix S⁻¹ have the prior of `IndependentNormalWishart`.

    One component can then hold a group together with its outliers. The parameters are "mean", which is μ,
    "covariance", which is the scale matrix, and "tail_dof".

    Parameters
    ----------
    tail_dof : float, Gamma or InverseGamma, default 4
        ν, the degrees of freedom of every component.
    mean, mean_covariance, dof, covariance, hierarchy : optional
        As for `IndependentNormalWishart`.

    Examples
    --------
    >>> len(dpmm.sample(dpmm.datasets.faithful(), dpmm.StudentT(5), seed=0).clusters())
    2
    """

    tail_dof: Any = None
    mean: Any = None
    mean_covariance: Any = None
    dof: Any = None
    covariance: Any = None
    is_conjugate: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self._set_fields(tail_dof=4 if self.tail_dof is None else self.tail_dof)
        super().__post_init__()

    def estimate_sweep_cost(self, d: int) -> tuple[float, float]:
        row_cost, fixed_cost = super().estimate_sweep_cost(d)
        return 2 * row_cost + 4, fixed_cost

    def get_cell_sources(self, d: int) -> Integers:
        return np.r_[np.arange(d), -1]

    def encode_cells(self, rows: Floats, context: FitContext) -> Floats:
        """Add the log of each row's latent weight, as a missing cell."""
        return np.column_stack([rows, np.full(len(rows), np.nan)])

    def build_kernel(self, context: FitContext, sampler: Sampler, initial_values: dict[str, Any]) -> Any:
        return load_extension("families.student", context.instruction_set).StudentKernel(
            self.structure.build_algebra(context), *self._encode_hyperparameters(context, initial_values)
        )

    def get_parameter_schema(self, d: int) -> Schema:
        return super().get_parameter_schema(d) | {"tail_dof": ()}

    def get_predictive_schema(self, d: int) -> Schema:
        return {"dof": (), "kappa": (), **super().get_parameter_schema(d)}

    def decode_parameters(self, components: Components) -> NamedArrays:
        if components.is_predictive:
            return super().decode_parameters(components)
        return super().decode_parameters(components) | {"tail_dof": components.arrays["tail_dof"][components.indices]}

    def encode_parameters(self, parameters: NamedArrays, context: FitContext) -> NamedArrays:
        return super().encode_parameters(parameters, context) | {"tail_dof": parameters["tail_dof"]}

    def compute_log_mixture(self, components: Components, rows: Floats, weights: Floats) -> Floats:
        return super().compute_log_mixture(_convert_to_predictive(components), rows, weights)

    def compute_log_densities(self, components: Components, rows: Floats) -> Floats:
        return super().compute_log_densities(_convert_to_predictive(components), rows)

    def compute_prior_predictive(self, new_component: Components, values: dict[str, Any], rows: Floats) -> Floats:
        """Average more draws than the stored one. The stream depends on that draw, so the errors are independent."""
        rng = np.random.default_rng(new_component.select_arrays()["location"].view(np.uint64).ravel())
        parameters = self.sample_parameters(values, PRIOR_PREDICTIVE_DRAWS, rows.shape[1], rng)
        weights = np.full(PRIOR_PREDICTIVE_DRAWS, 1 / PRIOR_PREDICTIVE_DRAWS)
        return self.compute_log_mixture(self.build_components(parameters, new_component.context), rows, weights)

    def sample_parameters(self, values: dict[str, Any], size: int, d: int, rng: np.random.Generator) -> NamedArrays:
        return super().sample_parameters(values, size, d, rng) | {"tail_dof": np.full(size, values["tail_dof"])}

    def sample_rows(self, parameters: NamedArrays, indices: Integers, rng: np.random.Generator) -> Floats:
        means, tail_dofs = parameters["mean"], parameters["tail_dof"][indices, None]
        deviations = super().sample_rows(parameters | {"mean": np.zeros_like(means)}, indices, rng)
        return means[indices] + deviations * np.sqrt(tail_dofs / np.maximum(rng.chisquare(tail_dofs), 1e-100))

    def pool_parameters(
        self, parameters: NamedArrays, shares: Floats, clusters: Integers, context: FitContext
    ) -> NamedArrays:
        pooled = super().pool_parameters(parameters, shares, clusters, context)
        return pooled | {"tail_dof": shares @ parameters["tail_dof"]}

    def estimate_parameters(self, draws: NamedArrays) -> NamedArrays:
        return super().estimate_parameters(draws) | {"tail_dof": np.median(draws["tail_dof"], axis=0)}

    def list_statistics(self, parameters: NamedArrays, context: FitContext) -> list[Statistic]:
        statistics = super().list_statistics(parameters, context)
        return [each._replace(name="scale") if each.name == "sd" else each for each in statistics]


def _convert_to_predictive(components: Components) -> Components:
    """A t with ν degrees of freedom and scale Σ is the predictive with dof = ν + d − 1, kappa = ∞ and matrix νΣ."""
    if components.is_predictive:
        return components
    arrays, d = components.select_arrays(), components.context.d
    arrays["factor"][:, np.cumsum(np.arange(1, d + 1)) - 1] /= arrays["tail_dof"][:, None]
    arrays |= {"dof": arrays["tail_dof"] + d - 1, "kappa": np.full(len(components.indices), np.inf)}
    arrays = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
    return replace(components, arrays=arrays, indices=np.arange(len(components.indices)), is_predictive=True)

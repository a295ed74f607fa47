"""What the Gaussian families share."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
lazy from scipy.special import ndtr

from ..._errors import InputError
from ..._matrices import broadcast_matrix
from ..._types import Floats, Integers, NamedArrays
from ..._validation import check_choice, check_integer
from ...data.column_types import ColumnType
from ...data.limits import MAX_COLUMNS
from ...data.recording import Recording
from ...model.hyperpriors import Hyperprior, SpikeAndSlab, sample_inverse_wishart_roots
from ..base import Family
from ..context import Components, FitContext, Preprocessing, Statistic
from ..geometry import Geometry
from ..schema import Schema
from . import densities, ridgelines
from .defaults import compute_defaults
from .hyperparameters import (
    RULES,
    broadcast_hyperparameter,
    check_hyperparameter,
    encode_hyperparameter,
    get_trace_ndim,
)
from .preprocessing import build_preprocessing
from .structure import FullCovariance

INITIAL_KAPPA = 0.2


@dataclass(frozen=True, eq=False, repr=False)
class GaussianFamily(Family):
    """Its parameters are "mean" and "covariance". Kernels hold them as a centered location and a factor."""

    hierarchy: str = field(default="standard", kw_only=True)
    is_conjugate: ClassVar[bool] = True
    has_ridgelines: ClassVar[bool] = True
    hierarchies: ClassVar[tuple[str, ...]] = ("standard", "gorur_rasmussen")
    structure: ClassVar[FullCovariance] = FullCovariance()
    covariance_name: ClassVar[str] = "covariance"  # of the hyperparameter W
    has_one_covariance: ClassVar[bool] = False  # for all components

    def __post_init__(self) -> None:
        check_choice("hierarchy", self.hierarchy, self.hierarchies)
        hyperparameters = self.get_hyperparameters()
        self._set_fields(**{name: check_hyperparameter(name, value) for name, value in hyperparameters.items()})

    # ---- Hyperparameters

    def get_hyperparameters(self) -> dict[str, Any]:
        return {name: value for name, value in self.get_arguments().items() if name in RULES}

    def get_trace_schema(self, d: int) -> Schema:
        return {name: (d,) * get_trace_ndim(name, getattr(self, name)) for name in self.list_learned()}

    def decode_trace(self, name: str, values: Floats, context: FitContext) -> Floats:
        if get_trace_ndim(name, getattr(self, name)) == 2:
            return self.structure.unpack(values, context.d)
        return values + context.preprocessing.offsets if name == "mean" else super().decode_trace(name, values, context)

    def is_complete(self) -> bool:
        """Return whether the prior is given in full: no hyperparameter is None."""
        return all(value is not None for value in self.get_hyperparameters().values())

    def _broadcast(self, d: int, columns: Integers | None = None) -> Self:
        """Return the family with every array at its full shape for `d` columns, restricted to `columns`."""
        columns = np.arange(d) if columns is None else columns
        values = {
            name: broadcast_hyperparameter(name, value, self.structure, d, columns)
            for name, value in self.get_hyperparameters().items()
        }
        min_dof = self.structure.get_block_size(len(columns)) - 1
        if isinstance(dof := values.get("dof"), float) and dof <= min_dof:
            raise InputError(f"dof must be above d − 1 = {min_dof} for {len(columns)} columns, not {dof:g}")
        return replace(self, **values)

    def _compute_defaults(self, centers: Floats, scales: Floats, rows: Floats | None) -> dict[str, Any]:
        return compute_defaults(self.hierarchy, self.structure, centers, scales, rows)

    def _fill_defaults(self, centers: Floats, scales: Floats, rows: Floats | None = None) -> Self:
        defaults = self._compute_defaults(centers, scales, rows)
        omitted = {name: defaults[name] for name, value in self.get_hyperparameters().items() if value is None}
        return replace(self, **omitted)._broadcast(len(centers))

    # ---- Data and defaults

    def preprocess(self, X: Floats, names: tuple[str, ...], recording: Recording) -> tuple[Self, Preprocessing]:
        """Under a prior that is given in full, every column is modeled, and nothing is detected."""
        description = f"the number of columns, for {self.structure.name} covariances,"
        check_integer(description, X.shape[1], 1, MAX_COLUMNS[self.structure.name])
        preprocessing = build_preprocessing(X, names, recording, is_automatic=not self.is_complete())
        return self.adapt_to_data(X, preprocessing), preprocessing

    def adapt_to_data(self, X: Floats, preprocessing: Preprocessing) -> Self:
        """Return the family for the modeled columns of `X`, with its defaults filled in."""
        family = self._broadcast(X.shape[1], preprocessing.modeled_indices)
        if self.is_complete():
            return family
        rows = np.array(preprocessing.select_columns(X))
        for mass in preprocessing.patterns.masses if preprocessing.patterns else ():
            rows[mass.match(rows[:, mass.column]), mass.column] = np.nan
        is_constant = not np.any(
            np.fmax.reduce(rows) - np.fmin.reduce(rows) > 4 * np.spacing(np.abs(preprocessing.offsets))
        )
        if is_constant and getattr(family, self.covariance_name) is None:  # a learned W would go to zero
            constant: dict[str, Any] = {self.covariance_name: preprocessing.scales**2}
            family = replace(family, **constant)
        return family._fill_defaults(preprocessing.offsets, preprocessing.scales, rows)

    def get_column_types(self, d: int) -> list[str | None]:
        return ["continuous"] * d

    def merges_copies(self) -> bool:
        return not self.is_complete()

    def check_resolved(self, d: int) -> None:
        if not self.is_complete() or self._broadcast(d) != self:
            raise InputError(f"the prior is incomplete, or is not for {d} columns")

    def resolve_without_data(self, d: int | None) -> tuple[Self, int]:
        """Use the defaults for standardized data, and the number of columns that the arguments imply."""
        values = [*self.get_hyperparameters().values()]
        values += [each for value in values if isinstance(value, Hyperprior) for each in value.get_arguments().values()]
        d = d or max((len(value) for value in values if isinstance(value, np.ndarray)), default=1)
        return self._broadcast(d)._fill_defaults(np.zeros(d), np.ones(d)), d

    def estimate_sweep_cost(self, d: int) -> tuple[float, float]:
        return 1 + d / 8 + d**2 / 200, d**3 / 5

    # ---- The compiled kernel

    def _encode_hyperparameters(self, context: FitContext, initial_values: dict[str, Any]) -> list[tuple[Any, Any]]:
        """Return the kernel's (initial value, hyperprior) arguments, in the order of the fields."""
        offsets, variances = context.preprocessing.offsets, context.preprocessing.scales**2
        initial_values = {
            "mean": offsets,
            "kappa": INITIAL_KAPPA,
            "loading_precision": 1.0,
            "tail_dof": 8.0,
            "dof": 2.0 * (self.structure.get_block_size(context.d) + 1),
            **dict.fromkeys(["mean_covariance", self.covariance_name], variances),
        } | initial_values
        if isinstance(slab := getattr(self, "mean_covariance", None), SpikeAndSlab):  # it has only two values
            is_spike = initial_values["mean_covariance"] == slab.spike_ratio * slab.variance
            initial_values["mean_covariance"] = np.where(is_spike, slab.spike_ratio, 1) * slab.variance
        return [
            encode_hyperparameter(name, initial_values[name], value, self.structure, offsets)
            if isinstance(value, Hyperprior)
            else encode_hyperparameter(name, value, None, self.structure, offsets)
            for name, value in self.get_hyperparameters().items()
        ]

    def get_parameter_schema(self, d: int) -> Schema:
        return {"location": (d,), "factor": (d * (self.structure.get_block_size(d) + 1) // 2,)}

    def get_predictive_schema(self, d: int) -> Schema:
        return {"dof": (), "kappa": (), **self.get_parameter_schema(d)}

    def decode_parameters(self, components: Components) -> NamedArrays:
        context, arrays = components.context, components.select_arrays()
        packed = self.structure.build_algebra(context).compute_matrices(np.ascontiguousarray(arrays["factor"]))
        means = arrays["location"] + context.preprocessing.offsets
        return {"mean": means, "covariance": self.structure.unpack(packed, context.d)}

    def encode_parameters(self, parameters: NamedArrays, context: FitContext) -> NamedArrays:
        factors = self.structure.build_algebra(context).compute_factors(self.structure.pack(parameters["covariance"]))
        return {
            "location": np.subtract(parameters["mean"], context.preprocessing.offsets, order="C"),
            "factor": factors,
        }

    # ---- Densities

    def compute_log_mixture(self, components: Components, rows: Floats, weights: Floats) -> Floats:
        return densities.compute_log_mixture(self.structure, components, rows, weights)

    def compute_log_densities(self, components: Components, rows: Floats) -> Floats:
        return densities.compute_log_densities(self.structure, components, rows)

    # ---- Simulation

    def sample_hyperparameters(self, d: int, rng: np.random.Generator) -> dict[str, Any]:
        values = super().sample_hyperparameters(d, rng)
        if "dof" in self.list_learned():  # its hyperprior is on β − d + 1
            values["dof"] += self.structure.get_block_size(d) - 1
        return values

    def sample_parameters(self, values: dict[str, Any], size: int, d: int, rng: np.random.Generator) -> NamedArrays:
        noise = rng.standard_normal((size, d))
        roots = self._sample_covariance_roots(
            values, broadcast_matrix("covariance", values["covariance"], d), size, rng
        )
        means = values["mean"] + (self._get_mean_roots(values, roots) @ noise[..., None])[..., 0]
        return {"mean": means, "covariance": roots @ roots.mT}

    def _sample_covariance_roots(
        self, values: dict[str, Any], covariance: Floats, size: int, rng: np.random.Generator
    ) -> Floats:
        return sample_inverse_wishart_roots(values["dof"], values["dof"] * covariance, size, rng)

    def _get_mean_roots(self, values: dict[str, Any], covariance_roots: Floats) -> Floats:
        """Return square roots of the means' prior covariances."""
        return np.linalg.cholesky(broadcast_matrix("mean_covariance", values["mean_covariance"], len(values["mean"])))

    def sample_rows(self, parameters: NamedArrays, indices: Integers, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((len(indices), parameters["mean"].shape[1]))
        return parameters["mean"][indices] + self.structure.scale_noise(noise, parameters["covariance"], indices)

    # ---- Summaries of clusters

    def compute_geometry(
        self, sampled: Components, predictive: Components, sizes: Floats, other_distances: Floats | float = 0
    ) -> Geometry:
        """Follow the ridgelines between the means of the predictive densities."""
        arrays, context = predictive.select_arrays(), predictive.context
        means, scales = arrays["location"], context.preprocessing.scales

        def build_mixture(components: Components, units: Floats | float) -> ridgelines.Mixture:
            return ridgelines.Mixture(
                lambda points: self.compute_log_mixture(components, points * units, sizes),
                lambda points: self.compute_log_densities(components, points * units) + np.log(sizes)[:, None],
                other_distances,
            )

        if self.has_one_covariance:
            log_densities = self.compute_log_densities(predictive, means)
            half_squares = (log_densities.diagonal()[:, None] - log_densities).clip(0)
            distances = (half_squares + half_squares.T) / 8
            return ridgelines.compute_shared_geometry(means, distances, build_mixture(predictive, 1))

        units = self.structure.compute_outer(scales[None])
        matrices = ridgelines.widen_matrices(self.decode_parameters(predictive)["covariance"] / units, sizes)
        factors = self.structure.build_algebra(context).compute_factors(self.structure.pack(matrices * units))
        widened = Components(context, arrays | {"factor": factors}, np.arange(len(sizes)), is_predictive=True)
        # A Student-t predictive stores a sum of squares.
        multipliers = np.where(np.isinf(arrays["dof"]), 1, (1 + 1 / arrays["kappa"]) / arrays["dof"])
        return ridgelines.compute_geometry(means / scales, (matrices.T * multipliers).T, build_mixture(widened, scales))

    def pool_parameters(
        self, parameters: NamedArrays, shares: Floats, clusters: Integers, context: FitContext
    ) -> NamedArrays:
        """Return the mean and covariance of each cluster's mixture."""
        offsets = context.preprocessing.offsets
        means = shares @ (parameters["mean"] - offsets) + offsets
        between = self.structure.compute_outer(parameters["mean"] - means[clusters])
        return {"mean": means, "covariance": np.tensordot(shares, parameters["covariance"] + between, 1)}

    def estimate_parameters(self, draws: NamedArrays) -> NamedArrays:
        return {"mean": draws["mean"].mean(axis=0), "covariance": self.structure.estimate(draws["covariance"])}

    def compute_moments(self, parameters: NamedArrays) -> tuple[Floats, Floats]:
        return parameters["mean"], self.structure.get_variances(parameters["covariance"])

    def compute_covariances(self, parameters: NamedArrays, columns: list[int]) -> Floats:
        return self.structure.get_matrices(parameters["covariance"], columns)

    def list_statistics(self, parameters: NamedArrays, context: FitContext) -> list[Statistic]:
        means, variances = self.compute_moments(parameters)
        return [
            statistic
            for column, arguments in enumerate(zip(means.T, np.sqrt(variances.T), strict=True))
            for statistic in _describe_column(column, context.preprocessing.types.get(column), *arguments)
        ]


def _describe_column(column: int, column_type: ColumnType | None, means: Floats, sds: Floats) -> list[Statistic]:
    """Describe an ordinal or count column by its values, not by the latent Gaussian's."""
    if column_type is None:
        return [Statistic(column, "mean", means), Statistic(column, "sd", sds)]
    if column_type.name == "count":
        z = means / sds  # the moments are those of a Gaussian that is censored at 0
        positive, density = ndtr(z), np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        variances = positive * (1 + z**2 * ndtr(-z)) + density * (z * (1 - 2 * positive) - density)
        return _describe_column(column, None, sds * (z * positive + density), sds * np.sqrt(variances.clip(0)))
    probabilities = np.diff(ndtr((column_type.list_thresholds()[:, None] - means) / sds), axis=0, prepend=0, append=1)
    return [Statistic(column, "probability", *each) for each in zip(probabilities, column_type.levels, strict=True)]

"""The Gaussian family whose components share a covariance of low rank plus a diagonal."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
lazy from scipy.special import log_ndtr, logsumexp

from ..._errors import InputError
from ..._extensions import load_extension
from ..._types import Floats, Integers, NamedArrays
from ..._validation import check_integer
from ...model.hyperpriors import Hyperprior, InverseWishart
from ...model.samplers import Sampler
from ..base import Family
from ..context import Components, FitContext
from ..schema import Schema
from .base import GaussianFamily
from .defaults import compute_low_rank_defaults
from .densities import count_replicates, split_censored_cells
from .structure import DiagonalCovariance, FullCovariance

MAX_RANK, MAX_DEFAULT_RANK = 256, 64  # the first as in low_rank.pyx
MAX_RANK_ROWS, RANK_ITERATIONS = 2000, 4
MAX_BATCH_VALUES = 2**19


@dataclass(frozen=True, eq=False, repr=False)
class LowRankCovariance(GaussianFamily, kind="LowRankCovariance"):
    """Gaussian components with one learned covariance Ψ + ΛΛᵀ, as in factor analysis, and μ ~ N(ξ, R⁻¹).

    Ψ and R⁻¹ are diagonal, and Λ has r columns, so a row costs O(dr). A priori, Ψₐ⁻¹ ~ Gamma(β/2, βWₐ/2) and
    Λₐⱼ ~ N(0, Ψₐ/κⱼ). A component's parameter "covariance" is the diagonal of Ψ + ΛΛᵀ, and "loading" is Λᵀ.

    Parameters
    ----------
    rank : int, optional
        r. By default, the number of eigenvalues that exceed those of noise, from 1 to 64.
    mean : float, array_like of shape (d,), Normal or Flat, optional
        ξ, the prior mean of the components' means.
    mean_covariance : float, array_like of shape (d,) or SpikeAndSlab, optional
        The diagonal of R⁻¹.
    loading_precision : float or Gamma, optional
        κ. Under a hyperprior each factor has its own, so that a factor that is not needed shrinks to zero.
    dof : float, optional
        β.
    variance : float or array_like of shape (d,), optional
        W.
    """

    rank: int | None = None
    mean: Any = None
    mean_covariance: Any = None
    loading_precision: Any = None
    dof: Any = None
    variance: Any = None
    is_conjugate: ClassVar[bool] = False
    hierarchies: ClassVar[tuple[str, ...]] = ("standard",)
    has_one_covariance: ClassVar[bool] = True
    structure: ClassVar[FullCovariance] = DiagonalCovariance()
    covariance_name: ClassVar[str] = "variance"

    def __post_init__(self) -> None:
        if self.rank is not None:
            self._set_fields(rank=check_integer("rank", self.rank, 1, MAX_RANK))
        for name in ("dof", "variance"):
            if isinstance(getattr(self, name), Hyperprior):
                raise InputError(f"LowRankCovariance takes no hyperprior for {name}; give numbers, or None")
        if isinstance(self.mean_covariance, InverseWishart):
            raise InputError(
                "the hyperprior of LowRankCovariance's mean_covariance must be SpikeAndSlab, not InverseWishart"
            )
        super().__post_init__()

    def get_trace_schema(self, d: int) -> Schema:
        schema = super().get_trace_schema(d)
        return schema | {name: (self._get_rank(),) for name in schema.keys() & {"loading_precision"}}

    def is_complete(self) -> bool:
        return self.rank is not None and super().is_complete()

    def estimate_sweep_cost(self, d: int) -> tuple[float, float]:
        return 1 + d / 8 + d * self._get_rank() / 100, d * self._get_rank() ** 2 / 10

    def build_kernel(self, context: FitContext, sampler: Sampler, initial_values: dict[str, Any]) -> Any:
        mean, mean_covariance, (kappa, kappa_prior), dof, variance = self._encode_hyperparameters(
            context, initial_values
        )
        return load_extension("families.low_rank", context.instruction_set).LowRankKernel(
            self.structure.build_algebra(context),
            load_extension("families.dense", context.instruction_set).DenseAlgebra(self.rank),
            mean,
            mean_covariance,
            (np.full(self._get_rank(), kappa), kappa_prior),
            dof,
            variance,
        )

    def get_parameter_schema(self, d: int) -> Schema:
        return {"location": (d,), "factor": (d,), "loading": (self._get_rank(), d)}

    def get_predictive_schema(self, d: int) -> Schema:
        return self.get_parameter_schema(d)

    def decode_parameters(self, components: Components) -> NamedArrays:
        arrays = components.select_arrays()
        return {
            "mean": arrays["location"] + components.context.preprocessing.offsets,
            "covariance": 1 / arrays["factor"] + np.sum(arrays["loading"] ** 2, axis=1),
            "loading": arrays["loading"],
        }

    def encode_parameters(self, parameters: NamedArrays, context: FitContext) -> NamedArrays:
        location = parameters["mean"] - context.preprocessing.offsets
        return {
            "location": location,
            "factor": 1 / _compute_noise_variances(parameters),
            "loading": parameters["loading"],
        }

    # ---- Densities

    def compute_log_mixture(self, components: Components, rows: Floats, weights: Floats) -> Floats:
        total, start = np.full(len(rows), -np.inf), 0
        for log_densities in _iterate_batches(components, rows):
            shares = weights[start : (start := start + len(log_densities)), None]
            total = np.logaddexp(total, logsumexp(log_densities, axis=0, b=shares))
        return total

    def compute_log_densities(self, components: Components, rows: Floats) -> Floats:
        return np.concatenate([*_iterate_batches(components, rows)])

    # ---- Simulation

    def extract_shared_values(self, parameters: NamedArrays) -> dict[str, Any]:
        return {"shared_covariance": parameters["covariance"][0], "shared_loading": parameters["loading"][0]}

    def sample_hyperparameters(self, d: int, rng: np.random.Generator) -> dict[str, Any]:
        values, rank = Family.sample_hyperparameters(self, d, rng), self._get_rank()
        if isinstance(self.loading_precision, Hyperprior):
            values["loading_precision"] = np.array([self.loading_precision.sample(rng) for _ in range(rank)])
        variances = values["dof"] * values["variance"] / np.maximum(rng.chisquare(values["dof"], d), 1e-100)
        loadings = rng.standard_normal((rank, len(variances))) * np.sqrt(variances / np.c_[values["loading_precision"]])
        return values | {"shared_covariance": variances + np.sum(loadings**2, axis=0), "shared_loading": loadings}

    def sample_parameters(self, values: dict[str, Any], size: int, d: int, rng: np.random.Generator) -> NamedArrays:
        return {
            "mean": values["mean"] + rng.standard_normal((size, d)) * np.sqrt(values["mean_covariance"]),
            "covariance": np.tile(values["shared_covariance"], (size, 1)),
            "loading": np.tile(values["shared_loading"], (size, 1, 1)),
        }

    def sample_rows(self, parameters: NamedArrays, indices: Integers, rng: np.random.Generator) -> Floats:
        rows = super().sample_rows(parameters | {"covariance": _compute_noise_variances(parameters)}, indices, rng)
        for loadings in parameters["loading"].transpose(1, 0, 2):
            rows += loadings[indices] * rng.standard_normal((len(rows), 1))
        return rows

    def _get_rank(self) -> int:
        return self.rank or 1

    def _compute_defaults(self, centers: Floats, scales: Floats, rows: Floats | None) -> dict[str, Any]:
        return compute_low_rank_defaults(centers, scales, rows)

    def _fill_defaults(self, centers: Floats, scales: Floats, rows: Floats | None = None) -> Self:
        rank = self.rank or (1 if rows is None else estimate_rank((rows - centers) / scales))
        return replace(super()._fill_defaults(centers, scales, rows), rank=rank)


def estimate_rank(rows: Floats) -> int:
    """Count the eigenvalues above the Marchenko–Pastur edge, with the columns scaled by their residual variances."""
    rows = np.nan_to_num(rows[:: -(-len(rows) // MAX_RANK_ROWS)]).clip(-10, 10)
    rows, (n, d), rank = rows - rows.mean(axis=0), rows.shape, 0
    variances = total_variances = rows.var(axis=0).clip(1e-6)
    max_rank = max(min(MAX_DEFAULT_RANK, n // 4, 3 * d // 4), 1)
    for _ in range(RANK_ITERATIONS):
        scaled = rows / np.sqrt(variances * n)
        values, vectors = np.linalg.eigh(scaled.T @ scaled if d <= n else scaled @ scaled.T)
        rank = min(int(np.count_nonzero(values > 1.05 * (1 + np.sqrt(d / n)) ** 2)), max_rank)
        values, vectors = values[len(values) - rank :], vectors[:, len(values) - rank :]
        explained = vectors**2 @ values if d <= n else np.sum((scaled.T @ vectors) ** 2, axis=1)
        unexplained = (total_variances - variances * explained) / max((1 - rank / d) * (1 - rank / n), 0.1)
        variances = np.maximum(unexplained, 1e-3 * total_variances)
    return max(rank, 1)


def _compute_noise_variances(parameters: NamedArrays) -> Floats:
    variances = parameters["covariance"]
    return np.maximum(variances - np.sum(parameters["loading"] ** 2, axis=1), 1e-16 * variances)


def _iterate_batches(components: Components, rows: Floats) -> Iterator[Floats]:
    """Yield the log densities under successive batches of components, each of shape (components, rows)."""
    rows, sides, limits = split_censored_cells(rows, components.context.preprocessing)
    rank, d = components.arrays["loading"].shape[1:]
    is_incomplete, rng = np.isnan(rows).any(axis=1), np.random.default_rng(0)
    replicate_count = count_replicates(components) * bool(sides.any())
    row_sizes = d * np.where(is_incomplete, rank + replicate_count, 1)
    batch_size = max(MAX_BATCH_VALUES // (int(row_sizes.sum()) + rank * d), 1)
    row_batches = [
        batch
        for indices in (np.flatnonzero(~is_incomplete), np.flatnonzero(is_incomplete))
        if len(indices)
        for batch in np.array_split(indices, min(-(-row_sizes[indices].sum() // MAX_BATCH_VALUES), len(indices)))
    ]
    for start in range(0, len(components.indices), batch_size):
        arrays = components.select_arrays(slice(start, start + batch_size))
        locations, precisions, loadings = arrays["location"][:, None], arrays["factor"][:, None], arrays["loading"]
        result = np.empty((len(loadings), len(rows)))
        noise = rng.standard_normal((len(loadings), 1, replicate_count, rank))
        for batch in row_batches:
            residuals, weights = rows[batch] - locations, precisions
            if is_incomplete[batch[0]]:
                residuals, weights = np.nan_to_num(residuals), precisions * ~np.isnan(residuals)
            result[:, batch], whitened, roots = _condition_factors(residuals, weights, loadings)
            if sides[batch].any():  # given the factors, the censored cells are independent
                means = (whitened[:, :, None] + noise) @ roots @ loadings[:, None] + locations[:, None]
                distances = sides[batch, None] * (means - limits[batch, None]) * np.sqrt(precisions[:, None])
                terms = np.sum(log_ndtr(distances), axis=-1, where=sides[batch, None] != 0)
                result[:, batch] += logsumexp(terms, axis=-1) - np.log(replicate_count)
        yield result


def _condition_factors(residuals: Floats, weights: Floats, loadings: Floats) -> tuple[Floats, Floats, Floats]:
    """Apply Woodbury's identity to `residuals` (k, m, d), whose noise precisions `weights` are 0 for a missing cell.

    Returns the log densities, and w and R such that each row's factors are Rᵀ(w + standard normal noise).
    """
    precisions = (loadings[:, None] * weights[:, :, None]) @ loadings[:, None].mT + np.eye(loadings.shape[1])
    roots, weighted = np.linalg.inv(np.linalg.cholesky(precisions)), residuals * weights
    whitened = np.matvec(roots, weighted @ loadings.mT)
    distances = np.vecdot(weighted, residuals) - np.vecdot(whitened, whitened)
    log_precisions = np.log(weights / (2 * np.pi), out=np.zeros(weights.shape), where=weights > 0).sum(axis=-1)
    return (log_precisions - distances) / 2 + np.log(roots.diagonal(0, -2, -1)).sum(axis=-1), whitened, roots

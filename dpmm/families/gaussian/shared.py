"""The Gaussian family whose components share one learned covariance."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..._errors import InputError
from ..._extensions import load_extension
from ..._matrices import broadcast_matrix
from ..._types import Floats, NamedArrays
from ...model.hyperpriors import Wishart, sample_inverse_wishart_roots
from ...model.samplers import Algorithm8, Sampler
from ..context import FitContext
from .base import GaussianFamily
from .defaults import compute_shared_defaults


@dataclass(frozen=True, eq=False, repr=False)
class SharedCovariance(GaussianFamily, kind="SharedCovariance"):
    """Gaussian components with one learned covariance: Σ⁻¹ ~ Wishart(β, (βW)⁻¹), and each μ ~ N(ξ, R⁻¹).

    By default R⁻¹ has a `SpikeAndSlab` hyperprior, so that the means need not differ in columns that are only noise.

    Parameters
    ----------
    mean : float, array_like of shape (d,), Normal or Flat, optional
        ξ, the prior mean of the components' means.
    mean_covariance : float, array_like of shape (d,) or (d, d), InverseWishart or SpikeAndSlab, optional
        R⁻¹, the prior covariance of the components' means.
    dof : float, Gamma or InverseGamma, optional
        β, above d − 1. A hyperprior is on β − d + 1.
    covariance : float, array_like of shape (d,) or (d, d), or Gamma, optional
        W = E[Σ⁻¹]⁻¹. Under a `Gamma` hyperprior it is diagonal.

    Examples
    --------
    >>> covariances = dpmm.sample(dpmm.datasets.iris(), dpmm.SharedCovariance(), seed=0).components(0, 0).covariances
    >>> bool((covariances == covariances[0]).all())
    True
    """

    mean: Any = None
    mean_covariance: Any = None
    dof: Any = None
    covariance: Any = None
    hierarchies: ClassVar[tuple[str, ...]] = ("standard",)
    has_one_covariance: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if isinstance(self.covariance, Wishart):
            raise InputError("the hyperprior of SharedCovariance's covariance must be Gamma, not Wishart")
        super().__post_init__()

    def resolve_sampler(self, sampler: Sampler | None) -> Sampler:
        """Under `Collapsed`, each row that moves costs O(d³)."""
        return super().resolve_sampler(sampler or Algorithm8(reuse=True))

    def build_kernel(self, context: FitContext, sampler: Sampler, initial_values: dict[str, Any]) -> Any:
        return load_extension("families.shared", context.instruction_set).SharedCovarianceKernel(
            self.structure.build_algebra(context),
            *self._encode_hyperparameters(context, initial_values),
            not sampler.needs_parameters,
        )

    def extract_shared_values(self, parameters: NamedArrays) -> dict[str, Any]:
        return {"shared_root": np.linalg.cholesky(parameters["covariance"][0])}

    def sample_hyperparameters(self, d: int, rng: np.random.Generator) -> dict[str, Any]:
        values = super().sample_hyperparameters(d, rng)
        scale = values["dof"] * broadcast_matrix("covariance", values["covariance"], d)
        return values | {"shared_root": sample_inverse_wishart_roots(values["dof"], scale, 1, rng)[0]}

    def _compute_defaults(self, centers: Floats, scales: Floats, rows: Floats | None) -> dict[str, Any]:
        return compute_shared_defaults(centers, scales, rows)

    def _sample_covariance_roots(
        self, values: dict[str, Any], covariance: Floats, size: int, rng: np.random.Generator
    ) -> Floats:
        return np.tile(values["shared_root"], (size, 1, 1))

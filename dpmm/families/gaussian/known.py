"""The Gaussian family with a known covariance."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..._errors import InputError
from ..._extensions import load_extension
from ..._types import Floats
from ...model.hyperpriors import Hyperprior
from ...model.samplers import Sampler
from ..context import FitContext
from .base import GaussianFamily


@dataclass(frozen=True, eq=False, repr=False)
class KnownCovariance(GaussianFamily, kind="KnownCovariance"):
    """Gaussian components that all have the given covariance, with μ ~ N(ξ, R⁻¹).

    Parameters
    ----------
    mean : float, array_like of shape (d,), Normal or Flat, optional
        ξ, the prior mean of the components' means.
    mean_covariance : float, array_like of shape (d,) or (d, d), InverseWishart or SpikeAndSlab, optional
        R⁻¹, the prior covariance of the components' means.
    covariance : float or array_like of shape (d,) or (d, d)
        W, the covariance of every component. It is required.
    hierarchy : {"standard", "gorur_rasmussen"}, default "standard"
        The defaults of the arguments that are None: those scaled to the columns, or Görür & Rasmussen's (2010).
    """

    mean: Any = None
    mean_covariance: Any = None
    covariance: Any = None
    has_one_covariance: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.covariance is None or isinstance(self.covariance, Hyperprior):
            raise InputError("KnownCovariance needs covariance as a number or a matrix; NormalWishart learns it")
        super().__post_init__()

    def build_kernel(self, context: FitContext, sampler: Sampler, initial_values: dict[str, Any]) -> Any:
        return load_extension("families.known", context.instruction_set).KnownCovarianceKernel(
            self.structure.build_algebra(context), *self._encode_hyperparameters(context, initial_values)
        )

    def _sample_covariance_roots(
        self, values: dict[str, Any], covariance: Floats, size: int, rng: np.random.Generator
    ) -> Floats:
        return np.tile(np.linalg.cholesky(covariance), (size, 1, 1))

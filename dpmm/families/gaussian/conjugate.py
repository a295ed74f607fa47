"""The conjugate Gaussian families, with full and with diagonal covariances."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..._extensions import load_extension
from ..._types import Floats, NamedArrays
from ...model.samplers import Sampler
from ..base import Family
from ..context import FitContext
from .base import GaussianFamily
from .structure import DiagonalCovariance, FullCovariance


class ConjugateFamily(GaussianFamily):
    def build_kernel(self, context: FitContext, sampler: Sampler, initial_values: dict[str, Any]) -> Any:
        return load_extension("families.conjugate", context.instruction_set).ConjugateKernel(
            self.structure.build_algebra(context),
            *self._encode_hyperparameters(context, initial_values),
            self.covariance_name,
        )


@dataclass(frozen=True, eq=False, repr=False)
class NormalWishart(ConjugateFamily, kind="NormalWishart"):
    """Gaussian components under the conjugate base measure: S ~ Wishart(β, (βW)⁻¹) and μ | S ~ N(ξ, (ρS)⁻¹).

    A number or array fixes a hyperparameter, a hyperprior learns it, and None gives it a default scaled to the data.

    Parameters
    ----------
    mean : float, array_like of shape (d,), Normal or Flat, optional
        ξ, the prior mean of the components' means.
    kappa : float or Gamma, optional
        ρ, the number of observations that the prior on a mean is worth.
    dof : float, Gamma or InverseGamma, optional
        β, above d − 1. A hyperprior is on β − d + 1.
    covariance : float, array_like of shape (d,) or (d, d), Wishart or Gamma, optional
        W = E[S]⁻¹, the scale of a component's covariance. Under a `Gamma` hyperprior it is diagonal.
    hierarchy : {"standard", "gorur_rasmussen"}, default "standard"
        The defaults of the arguments that are None: those scaled to the columns, or Görür & Rasmussen's (2010).

    Examples
    --------
    >>> dpmm.NormalWishart(kappa=dpmm.Gamma(2, 4), dof=6)
    NormalWishart(kappa=Gamma(shape=2, rate=4), dof=6)
    """

    mean: Any = None
    kappa: Any = None
    dof: Any = None
    covariance: Any = None

    def _get_mean_roots(self, values: dict[str, Any], covariance_roots: Floats) -> Floats:
        return covariance_roots / np.sqrt(values["kappa"])


@dataclass(frozen=True, eq=False, repr=False)
class NormalGamma(ConjugateFamily, kind="NormalGamma"):
    """Gaussian components with diagonal covariances: `NormalWishart` with d = 1 in each column, at O(d) per component.

    Parameters
    ----------
    mean : float, array_like of shape (d,), Normal or Flat, optional
        ξ, the prior mean of the components' means.
    kappa : float or Gamma, optional
        ρ, as for `NormalWishart`.
    dof : float, Gamma or InverseGamma, optional
        β, above 0.
    variance : float, array_like of shape (d,) or Gamma, optional
        The diagonal of W.
    hierarchy : {"standard", "gorur_rasmussen"}, default "standard"
        The defaults of the arguments that are None: those scaled to the columns, or Görür & Rasmussen's (2010).
    """

    mean: Any = None
    kappa: Any = None
    dof: Any = None
    variance: Any = None
    structure: ClassVar[FullCovariance] = DiagonalCovariance()
    covariance_name: ClassVar[str] = "variance"

    def estimate_sweep_cost(self, d: int) -> tuple[float, float]:
        return Family.estimate_sweep_cost(self, d)

    def sample_parameters(self, values: dict[str, Any], size: int, d: int, rng: np.random.Generator) -> NamedArrays:
        noise = rng.standard_normal((size, d))
        variances = values["dof"] * values["variance"] / np.maximum(rng.chisquare(values["dof"], (size, d)), 1e-100)
        return {"mean": values["mean"] + noise * np.sqrt(variances / values["kappa"]), "covariance": variances}

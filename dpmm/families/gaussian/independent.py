"""The Gaussian family whose means are independent of their covariances."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
lazy from scipy.special import gammaln

from ..._extensions import load_extension
from ..._matrices import broadcast_matrix
from ..._types import Floats
from ...model.samplers import Algorithm8, Sampler
from ..context import Components, FitContext
from .base import GaussianFamily

QUADRATURE_TAIL = 10  # nats below the integrand's peak, at which the grid ends
MAX_QUADRATURE_NODES = 1000


@dataclass(frozen=True, eq=False, repr=False)
class IndependentNormalWishart(GaussianFamily, kind="IndependentNormalWishart"):
    """Gaussian components with S ~ Wishart(β, (βW)⁻¹) and, independently, μ ~ N(ξ, R⁻¹). It is not conjugate.

    Parameters
    ----------
    mean : float, array_like of shape (d,), Normal or Flat, optional
        ξ, the prior mean of the components' means.
    mean_covariance : float, array_like of shape (d,) or (d, d), InverseWishart or SpikeAndSlab, optional
        R⁻¹, the prior covariance of the components' means.
    dof : float, Gamma or InverseGamma, optional
        β, above d − 1. A hyperprior is on β − d + 1.
    covariance : float, array_like of shape (d,) or (d, d), Wishart or Gamma, optional
        W = E[S]⁻¹, the scale of a component's covariance. Under a `Gamma` hyperprior it is diagonal.
    hierarchy : {"standard", "gorur_rasmussen"}, default "standard"
        The defaults of the arguments that are None: those scaled to the columns, or Görür & Rasmussen's (2010).
    """

    mean: Any = None
    mean_covariance: Any = None
    dof: Any = None
    covariance: Any = None
    is_conjugate: ClassVar[bool] = False

    def resolve_sampler(self, sampler: Sampler | None) -> Sampler:
        return super().resolve_sampler(sampler or Algorithm8(auxiliary="precision", reuse=True))

    def build_kernel(self, context: FitContext, sampler: Sampler, initial_values: dict[str, Any]) -> Any:
        return load_extension("families.independent", context.instruction_set).IndependentKernel(
            self.structure.build_algebra(context),
            *self._encode_hyperparameters(context, initial_values),
            sampler.auxiliary if isinstance(sampler, Algorithm8) else "both",
        )

    def compute_prior_predictive(self, new_component: Components, values: dict[str, Any], rows: Floats) -> Floats:
        """Use quadrature, because the reciprocal of the stored Monte Carlo estimate would be biased.

        With S integrated out, x − μ is Student-t with ν = β − d + 1, which is N(0, βW / νλ) for λ ~ Gamma(ν/2, ν/2).
        """
        context, d = new_component.context, rows.shape[1]
        shape = (values["dof"] - d + 1) / 2
        scale = broadcast_matrix("covariance", values["covariance"], d) * values["dof"] / (2 * shape)
        residuals = np.nan_to_num(rows + (context.preprocessing.offsets - values["mean"]), posinf=0, neginf=0)
        max_distance = np.max(np.sum((residuals @ np.linalg.inv(np.linalg.cholesky(scale)).T) ** 2, axis=1))
        # The trapezoid rule in log λ, down to a λ so small that it covers the most distant row.
        spacing, margin = min(1.3 / np.sqrt(shape + d / 2), 1), np.sqrt(2 * QUADRATURE_TAIL / shape)
        lower = -np.log1p(max_distance / (2 * shape)) - min(margin + QUADRATURE_TAIL / shape, 3 * QUADRATURE_TAIL)
        nodes = np.arange(np.log1p(margin + (QUADRATURE_TAIL + d) / shape), lower, -spacing)[:MAX_QUADRATURE_NODES]
        log_weights = shape * (np.log(shape) + nodes - np.exp(nodes)) - gammaln(shape) + np.log(spacing)
        parameters = {
            "mean": np.tile(values["mean"], (len(nodes), 1)),
            "covariance": broadcast_matrix("mean_covariance", values["mean_covariance"], d)
            + scale * np.exp(-nodes)[:, None, None],
        }
        return self.compute_log_mixture(self.build_components(parameters, context), rows, np.exp(log_weights))

    def _list_auxiliary_options(self) -> tuple[str, ...]:
        return "both", "mean", "precision"

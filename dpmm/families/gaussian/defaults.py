"""The defaults of the hyperparameters that users omit."""

from typing import Any

import numpy as np

from ..._types import Floats
from ...model.hyperpriors import Gamma, InverseGamma, InverseWishart, Normal, SpikeAndSlab, Wishart
from .structure import FullCovariance

MAX_DEVIATION, SLAB_SCALE = 20, 3  # in units of a column's scale
MIN_GAP, MAX_GAP = 1e-4, 1e-2  # likewise
MAX_EXAMINED_ROWS = 20_000
MIN_DOF = 5


def compute_defaults(
    hierarchy: str, structure: FullCovariance, centers: Floats, scales: Floats, rows: Floats | None
) -> dict[str, Any]:
    """Return a default for every hyperparameter, from the columns' robust centers and scales, or from their moments."""
    block_size = structure.get_block_size(len(centers))
    if hierarchy == "standard":
        return _compute_standard(centers, scales, rows, block_size)
    return _compute_gorur_rasmussen(*_estimate_moments(centers, scales, rows), structure, block_size)


def compute_shared_defaults(centers: Floats, scales: Floats, rows: Floats | None) -> dict[str, Any]:
    """In a column that is only noise every component has the mean ξ, so that must be the column's mean."""
    standard = _compute_standard(centers, scales, rows, len(centers))
    if rows is not None:
        deviations = np.ma.masked_invalid(rows - centers).clip(-MAX_DEVIATION * scales, MAX_DEVIATION * scales)
        standard["mean"] = centers + deviations.mean(axis=0).filled(0)
    return standard | {"mean_covariance": SpikeAndSlab((SLAB_SCALE * scales) ** 2)}


def compute_low_rank_defaults(centers: Floats, scales: Floats, rows: Floats | None) -> dict[str, Any]:
    weak_priors = {"loading_precision": Gamma(1, 1e-3), "dof": 1, "variance": scales**2 / 100}
    return compute_shared_defaults(centers, scales, rows) | weak_priors


def _compute_standard(centers: Floats, scales: Floats, rows: Floats | None, block_size: int) -> dict[str, Any]:
    variances = scales**2
    # With a larger shape, or a larger ρ, small distant groups are explained as one wide component around the rest.
    # ρ grows with d, because the squared Mahalanobis distance between two components is about 2d / ρ.
    # A new component's predictive is Student-t with β − d + 1 degrees of freedom, and its variance is proportional to
    # 1/ρ, so neither may be near zero. In many columns, a higher minimum would shrink the correlations too much.
    covariance_prior = Gamma(2, 2 / variances, minimum=0 if rows is None else find_finest_gaps(rows, scales) ** 2)
    return {
        "mean": centers,
        "kappa": Gamma(1, 1 / len(centers)),
        "mean_covariance": variances,
        "dof": InverseGamma(1, block_size, minimum=max(MIN_DOF - block_size + 1, 1)),
        "covariance": covariance_prior,
        "variance": covariance_prior,
    }


def find_finest_gaps(rows: Floats, scales: Floats) -> Floats:
    """Return a lower bound on √W. Without one, a group of rows that satisfies a linear equation drives W to zero."""
    gaps = np.diff(np.sort(rows[:: -(-len(rows) // MAX_EXAMINED_ROWS)], axis=0), axis=0) / scales
    return scales * np.min(gaps, axis=0, initial=MAX_GAP, where=gaps > 1e-12).clip(MIN_GAP)


def _compute_gorur_rasmussen(mean: Floats, covariance: Floats, structure: FullCovariance, d: int) -> dict[str, Any]:
    return {
        "mean": Normal(mean, structure.project(covariance)),
        "kappa": Gamma(0.25, 0.5),
        "mean_covariance": InverseWishart(d, d * covariance),
        "dof": InverseGamma(0.5, d / 2),
        "covariance": Wishart(d, covariance / d),
        "variance": Gamma(0.5, 0.5 / np.diag(covariance)),
    }


def _estimate_moments(centers: Floats, scales: Floats, rows: Floats | None) -> tuple[Floats, Floats]:
    """Return the complete rows' mean and covariance or, if that is singular, the robust centers and variances."""
    complete = np.empty((0, 0)) if rows is None else rows[~np.isnan(rows).any(axis=1)]
    is_varied = len(complete) > len(centers) + 1 and np.ptp(complete, axis=0).all()
    if not is_varied or np.linalg.eigvalsh(np.atleast_2d(np.corrcoef(complete.T)))[0] < 1e-12:
        return centers, np.diag(scales**2)
    return complete.mean(axis=0), np.atleast_2d(np.cov(complete.T))

"""Probability ellipses, for the clusters that are approximately bivariate normal."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse
from matplotlib.transforms import Affine2D
from scipy import special

from .._types import Floats

ELLIPSE_MASS = 0.9
MIN_ROW_COUNT = 5
# The goodness-of-fit test uses polar bins of equal probability. It rejects only a deviation that is both significant
# and large: the chi-squared divergence is about 0.1 for a uniform disk, and above 0.5 for a ring or an arc.
RADIAL_BINS, ANGULAR_BINS, SIGNIFICANCE_LEVEL, MAX_DIVERGENCE = 3, 6, 0.01, 0.25


def is_approximately_normal(rows: Floats, mean: Floats, covariance: Floats, resolution: Floats) -> bool:
    """Return whether the complete `rows`, of shape (m, 2) and rounded to `resolution`, fit this normal distribution."""
    rows = rows[~np.isnan(rows).any(axis=1)]
    if len(rows) < MIN_ROW_COUNT or not np.isfinite(covariance).all() or np.linalg.det(covariance) <= 0:
        return False
    jitter = resolution * np.random.default_rng(0).uniform(-0.5, 0.5, rows.shape)
    x, y = np.linalg.solve(np.linalg.cholesky(covariance), (rows + jitter - mean).T)
    tail_masses, angles = np.exp(-(x**2 + y**2) / 2), np.arctan2(y, x)
    counts = np.histogram2d(tail_masses, angles, (RADIAL_BINS, ANGULAR_BINS), ((0, 1), (-np.pi, np.pi)))[0]
    statistic, dof = np.sum((counts - counts.mean()) ** 2) / counts.mean(), counts.size - 1
    return bool(statistic < max(special.chdtri(dof, SIGNIFICANCE_LEVEL), dof + MAX_DIVERGENCE * len(rows)))


def draw_ellipse(ax: Axes, mean: Floats, covariance: Floats, color: str) -> None:
    cholesky_factor = np.linalg.cholesky(covariance) * np.sqrt(-2 * np.log(1 - ELLIPSE_MASS))
    transform = Affine2D.from_values(*cholesky_factor.T.ravel(), *mean) + ax.transData
    ax.add_artist(Ellipse((0, 0), 2, 2, transform=transform, fill=False, edgecolor=color, linewidth=0.7))

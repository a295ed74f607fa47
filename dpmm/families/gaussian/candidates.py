"""The covariance structures among which a fit with no `prior` chooses."""

from .base import GaussianFamily
from .conjugate import NormalGamma, NormalWishart
from .low_rank import LowRankCovariance
from .shared import SharedCovariance

MAX_FULL_COLUMNS = 128  # above this, a sweep's O(d³) work per component takes too long
MIN_LOW_RANK_COLUMNS = 32  # below this, a full covariance is as cheap


def list_default_families(n: int, d: int) -> list[GaussianFamily]:
    """Return those that are affordable for n rows and d columns. The first is used unless another is clearly better."""
    has_full = d <= min(MAX_FULL_COLUMNS, max(n - 1, 1))
    families: list[GaussianFamily] = [NormalWishart() if has_full else NormalGamma()]
    if 1 < d <= MAX_FULL_COLUMNS and (has_full or d < MIN_LOW_RANK_COLUMNS):
        families.append(SharedCovariance())
    if d >= MIN_LOW_RANK_COLUMNS:
        families += [LowRankCovariance(), *[NormalGamma()] * has_full]
    return families

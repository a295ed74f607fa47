"""The Gaussian families.

Each is a prior on one component's mean μ and precision S. A number or array fixes a hyperparameter, a hyperprior learns
it, and None gives it a default that is scaled to the data.
"""

from .candidates import list_default_families
from .conjugate import NormalGamma, NormalWishart
from .independent import IndependentNormalWishart
from .known import KnownCovariance
from .low_rank import LowRankCovariance
from .shared import SharedCovariance
from .student import StudentT

__all__ = [
    "IndependentNormalWishart",
    "KnownCovariance",
    "LowRankCovariance",
    "NormalGamma",
    "NormalWishart",
    "SharedCovariance",
    "StudentT",
    "list_default_families",
]

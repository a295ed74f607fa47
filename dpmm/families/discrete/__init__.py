"""The conjugate families of categorical and count columns."""

from .binomial import BetaBinomial
from .categorical import DirichletCategorical
from .multinomial import DirichletMultinomial
from .poisson import GammaPoisson

__all__ = ["BetaBinomial", "DirichletCategorical", "DirichletMultinomial", "GammaPoisson"]

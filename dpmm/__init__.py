"""Exact, fast Gibbs samplers for Dirichlet process mixtures. Start with `dpmm.sample(X)`."""

from importlib import import_module
from types import ModuleType

from . import datasets
from ._core.capabilities import Capability
from ._errors import InputError
from ._extensions import get_include, instruction_set, instruction_sets
from .data.cell_checks import check_cells
from .data.recording import Recording
from .families.base import Family
from .families.context import Components, FitContext, Preprocessing, Statistic
from .families.discrete import BetaBinomial, DirichletCategorical, DirichletMultinomial, GammaPoisson
from .families.gaussian import (
    IndependentNormalWishart,
    KnownCovariance,
    LowRankCovariance,
    NormalGamma,
    NormalWishart,
    SharedCovariance,
    StudentT,
)
from .families.geometry import Geometry
from .families.product import Product
from .families.regression import LinearRegression
from .io.atomic import replacing
from .model.hyperpriors import (
    Flat,
    Gamma,
    InverseGamma,
    InverseWishart,
    Normal,
    SpikeAndSlab,
    Wishart,
    encode_positive_prior,
)
from .model.measures import RandomMeasure
from .model.partition_priors import DirichletProcess, FiniteDirichlet, MixtureOfFiniteMixtures, PitmanYor
from .model.samplers import Algorithm8, Blocked, Collapsed, Slice
from .model.serialization import from_dict
from .posterior import Posterior, load
from .sampling import Interrupted, sample
from .summaries.convergence import ConvergenceWarning
from .summaries.labels import adjusted_rand_index
lazy from .data.reading import read_table

__version__ = "0.1.0"
__all__ = [
    "Algorithm8",
    "BetaBinomial",
    "Blocked",
    "Capability",
    "Collapsed",
    "Components",
    "ConvergenceWarning",
    "DirichletCategorical",
    "DirichletMultinomial",
    "DirichletProcess",
    "Family",
    "FiniteDirichlet",
    "FitContext",
    "Flat",
    "Gamma",
    "GammaPoisson",
    "Geometry",
    "IndependentNormalWishart",
    "InputError",
    "Interrupted",
    "InverseGamma",
    "InverseWishart",
    "KnownCovariance",
    "LinearRegression",
    "LowRankCovariance",
    "MixtureOfFiniteMixtures",
    "Normal",
    "NormalGamma",
    "NormalWishart",
    "PitmanYor",
    "Posterior",
    "Preprocessing",
    "Product",
    "RandomMeasure",
    "Recording",
    "SharedCovariance",
    "Slice",
    "SpikeAndSlab",
    "Statistic",
    "StudentT",
    "Wishart",
    "adjusted_rand_index",
    "check_cells",
    "datasets",
    "encode_positive_prior",
    "from_dict",
    "get_include",
    "instruction_set",
    "instruction_sets",
    "load",
    "read_table",
    "replacing",
    "sample",
]


def __getattr__(name: str) -> ModuleType:
    """`dpmm.plot`, `dpmm.sklearn` and `dpmm.testing` load on first use, because their libraries are slow to import."""
    if name in ("plot", "sklearn", "testing"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

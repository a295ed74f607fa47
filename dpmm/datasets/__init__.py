"""Published and synthetic data sets. Each function returns a `Dataset`, which `dpmm.sample` accepts."""

from ._dataset import Dataset
from ._published import faithful, faithful_pairs, galaxies, iris, neal, penguins, wine
from ._synthetic import from_prior, groups, spiral

__all__ = [
    "Dataset",
    "faithful",
    "faithful_pairs",
    "from_prior",
    "galaxies",
    "groups",
    "iris",
    "neal",
    "penguins",
    "spiral",
    "wine",
]

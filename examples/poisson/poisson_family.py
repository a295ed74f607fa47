"""A component family defined outside dpmm: independent Poisson columns whose means have a gamma prior."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from poisson_kernel import PoissonKernel
from scipy import stats

import dpmm

type Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class Poisson(dpmm.Family, kind="examples.Poisson"):
    """Each column of a component is Poisson, with a mean drawn from Gamma(`shape`, `rate`).

    Parameters
    ----------
    shape : float
    rate : float, Gamma or InverseGamma
        A hyperprior makes it learned.
    """

    shape: float
    rate: float | dpmm.Gamma | dpmm.InverseGamma
    is_conjugate: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not (self.shape > 0 and (isinstance(self.rate, dpmm.Gamma | dpmm.InverseGamma) or self.rate > 0)):
            raise dpmm.InputError(f"shape and rate must be positive, not {self.shape} and {self.rate}")

    def check_values(self, X: np.ndarray, names: tuple[str, ...]) -> None:
        dpmm.check_cells(X, (X < 0) | (X % 1 > 0), names, "Poisson needs non-negative integer values")

    def build_kernel(self, context: dpmm.FitContext, sampler: Any, initial_values: dict[str, Any]) -> PoissonKernel:
        rate = initial_values.get("rate", 1) if self.list_learned() else self.rate
        return PoissonKernel(context.d, self.shape, rate, dpmm.encode_positive_prior(self.rate))

    def get_parameter_schema(self, d: int) -> dict[str, tuple[int, ...]]:
        return {"mean": (d,)}

    def get_predictive_schema(self, d: int) -> dict[str, tuple[int, ...]]:
        return {"shape": (d,), "rate": ()}

    def compute_log_likelihood(self, parameters: Arrays, rows: np.ndarray) -> np.ndarray:
        return np.nansum(stats.poisson.logpmf(rows[:, None], parameters["mean"]), axis=-1)

    def compute_log_predictive(self, predictives: Arrays, rows: np.ndarray) -> np.ndarray:
        rate = predictives["rate"][:, None]
        return np.nansum(stats.nbinom.logpmf(rows[:, None], predictives["shape"], rate / (rate + 1)), axis=-1)

    def sample_parameters(self, values: dict[str, Any], size: int, d: int, rng: np.random.Generator) -> Arrays:
        return {"mean": rng.gamma(values["shape"], 1 / values["rate"], (size, d))}

    def sample_rows(self, parameters: Arrays, indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.poisson(parameters["mean"][indices]).astype(float)

    def compute_moments(self, parameters: Arrays) -> tuple[np.ndarray, np.ndarray]:
        return parameters["mean"], parameters["mean"]

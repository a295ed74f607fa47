"""Priors on hyperparameters. Passing one in place of a number makes that hyperparameter learned."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
lazy from scipy.special import gammainc, gammaincc, gammainccinv, gammaincinv

from .._errors import InputError
from .._matrices import broadcast_matrix, check_covariance
from .._types import Floats
from .._validation import check_numeric, check_positive
from .serialization import Declaration

MAX_SCALAR = 1e12  # for α, ρ and β: above it, differences of log-gamma functions are lost to rounding


class Hyperprior(Declaration):
    def sample(self, rng: np.random.Generator) -> Any:
        """Return one random value."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class PositiveHyperprior(Hyperprior):
    minimum: Any = field(default=0.0, kw_only=True)

    def __post_init__(self) -> None:
        self._set_fields(minimum=check_numeric("minimum", self.minimum))
        if np.any(self.minimum < 0):
            raise InputError(f"minimum must be at least 0, not {self.minimum!r}")

    def to_dict(self) -> dict[str, Any]:
        """Omit a minimum of 0, because format-1 checkpoints hold digests of these keys."""
        return {key: value for key, value in super().to_dict().items() if key != "minimum" or np.any(value)}


@dataclass(frozen=True, eq=False, repr=False)
class Gamma(PositiveHyperprior, kind="Gamma"):
    """The gamma distribution, with mean ``shape / rate``.

    Parameters
    ----------
    shape, rate : float or array_like of shape (d,)
        Positive. Vectors are for the diagonal of a covariance, with one value per column.
    minimum : float or array_like of shape (d,), default 0
        The distribution is truncated below this value. Only the hyperprior of `dof` or of W can have one.
    """

    shape: Any
    rate: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_fields(shape=check_positive("shape", self.shape, 1), rate=check_positive("rate", self.rate, 1))

    def sample(self, rng: np.random.Generator) -> Any:
        if not np.any(self.minimum):
            return np.maximum(rng.gamma(self.shape, 1 / self.rate), 1e-150)
        tails = gammaincc(self.shape, self.rate * self.minimum)
        return np.maximum(gammainccinv(self.shape, (1 - rng.random(np.shape(tails))) * tails) / self.rate, self.minimum)


@dataclass(frozen=True, eq=False, repr=False)
class InverseGamma(PositiveHyperprior, kind="InverseGamma"):
    """The distribution of the reciprocal of a ``Gamma(shape, rate=scale)``.

    Parameters
    ----------
    shape, scale : float
        Positive.
    minimum : float, default 0
        The distribution is truncated below this value. Only the hyperprior of `dof` can have one.
    """

    shape: float
    scale: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_fields(shape=check_positive("shape", self.shape), scale=check_positive("scale", self.scale))

    def sample(self, rng: np.random.Generator) -> float:
        if not self.minimum:
            return 1 / Gamma(self.shape, self.scale).sample(rng)
        probability = (1 - rng.random()) * gammainc(self.shape, self.scale / self.minimum)
        return self.scale / max(gammaincinv(self.shape, probability), 1e-150)


@dataclass(frozen=True, eq=False, repr=False)
class Normal(Hyperprior, kind="Normal"):
    """The multivariate Gaussian distribution.

    Parameters
    ----------
    mean : float or array_like of shape (d,)
    covariance : float or array_like of shape (d,) or (d, d)
        A multiple of the identity, a diagonal, or a positive definite matrix.
    """

    mean: Any
    covariance: Any

    def __post_init__(self) -> None:
        self._set_fields(
            mean=check_numeric("mean", self.mean), covariance=check_covariance("covariance", self.covariance)
        )

    def sample(self, rng: np.random.Generator) -> Floats:
        covariance = broadcast_matrix("covariance", self.covariance, len(self.mean))
        return rng.multivariate_normal(self.mean, covariance, method="cholesky")


@dataclass(frozen=True, eq=False, repr=False)
class Flat(Hyperprior, kind="Flat"):
    """The improper uniform prior, for a base measure's `mean`."""

    def sample(self, rng: np.random.Generator) -> Any:
        raise InputError("Flat() is improper, so nothing can be drawn from it; give the mean a value or a Normal")


@dataclass(frozen=True, eq=False, repr=False)
class SpikeAndSlab(Hyperprior, kind="SpikeAndSlab"):
    """A prior on a diagonal `mean_covariance`, under which the components' means differ in only some columns.

    The number of those columns is uniform from 1 to d, and every set of that size is equally probable. Each has the
    given variance, and each of the others has 10⁻⁸ times as much.

    Parameters
    ----------
    variance : float or array_like of shape (d,)
        Positive.
    """

    variance: Any
    spike_ratio: ClassVar[float] = 1e-8

    def __post_init__(self) -> None:
        self._set_fields(variance=check_positive("variance", self.variance, 1))

    def sample(self, rng: np.random.Generator) -> Floats:
        d = np.size(self.variance)
        return self.variance * np.where(rng.permutation(d) <= rng.integers(d), 1, self.spike_ratio)


@dataclass(frozen=True, eq=False, repr=False)
class MatrixHyperprior(Hyperprior):
    dof: float
    scale: Any

    def __post_init__(self) -> None:
        self._set_fields(dof=check_positive("dof", self.dof), scale=check_covariance("scale", self.scale))


class Wishart(MatrixHyperprior, kind="Wishart"):
    """The Wishart distribution, with mean ``dof * scale``.

    Parameters
    ----------
    dof : float
        The degrees of freedom, above d − 1.
    scale : float or array_like of shape (d,) or (d, d)
        A multiple of the identity, a diagonal, or a positive definite matrix.
    """

    def sample(self, rng: np.random.Generator) -> Floats:
        root = np.linalg.cholesky(self.scale) @ _sample_wishart_roots(self.dof, len(self.scale), 1, rng)[0]
        return root @ root.T


class InverseWishart(MatrixHyperprior, kind="InverseWishart"):
    """The distribution of the inverse of a ``Wishart(dof, scale⁻¹)``, with mean ``scale / (dof − d − 1)``.

    Parameters
    ----------
    dof : float
        The degrees of freedom, above d − 1.
    scale : float or array_like of shape (d,) or (d, d)
        A multiple of the identity, a diagonal, or a positive definite matrix.
    """

    def sample(self, rng: np.random.Generator) -> Floats:
        root = sample_inverse_wishart_roots(self.dof, self.scale, 1, rng)[0]
        return root @ root.T


def encode_positive_prior(value: Any) -> dict[str, float]:
    """Convert a positive scalar's hyperprior to the `PositivePrior` struct of `dpmm._core.scalar`.

    Parameters
    ----------
    value : Gamma, InverseGamma or float
        Anything but the two hyperpriors means that the scalar is fixed.

    Returns
    -------
    dict
        The scalar raised to `power` is Gamma(`shape`, `rate`), from `minimum` up. It is fixed if `power` is 0.
    """
    if isinstance(value, Gamma):
        return {"power": 1, "shape": value.shape, "rate": value.rate, "minimum": value.minimum}
    if isinstance(value, InverseGamma):
        return {"power": -1, "shape": value.shape, "rate": value.scale, "minimum": value.minimum}
    return {"power": 0, "shape": 0, "rate": 0, "minimum": 0}


def sample_inverse_wishart_roots(dof: float, scale: Floats, size: int, rng: np.random.Generator) -> Floats:
    """Return matrices F such that FFᵀ is inverse Wishart. A root remains usable if the matrix is nearly singular."""
    return np.linalg.cholesky(scale) @ np.linalg.inv(_sample_wishart_roots(dof, len(scale), size, rng).mT)


def _sample_wishart_roots(dof: float, d: int, size: int, rng: np.random.Generator) -> Floats:
    """Return Cholesky factors of Wishart(dof, I) matrices, by Bartlett's decomposition."""
    roots = np.tril(rng.standard_normal((size, d, d)))
    roots[:, range(d), range(d)] = np.sqrt(np.maximum(rng.chisquare(dof - np.arange(d), (size, d)), 1e-100))
    return roots

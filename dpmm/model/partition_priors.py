"""Partition priors, and the random measures behind them.

`alpha` is a number, or a `Gamma` or `InverseGamma` to learn it. Where it is learned, probabilities average over it and
each sample uses its own value of it.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import optimize, special, stats

from .._core import partition_prior as core
from .._errors import InputError
from .._types import Floats, Integers
from .._validation import check_fraction, check_integer, check_numeric, encode_labels
from .hyperpriors import MAX_SCALAR, Gamma, Hyperprior, InverseGamma, encode_positive_prior
from .measures import RandomMeasure, sample_measure
from .serialization import Declaration

MAX_ATOMS = 20_000_000
MIN_LOG_PROBABILITY = -2000  # a number of components whose log probability is below this is treated as impossible
MAX_COMPONENTS = 1_000_000


class PartitionPrior(Declaration):
    """The base of the priors on partitions: the `process` of `dpmm.sample`."""

    alpha: Any

    def _check_alpha(self, minimum: float, inclusive: bool = False, default: Any = None) -> None:
        if self.alpha is None:
            self._set_fields(alpha=default or Gamma(1, 4))
        elif isinstance(self.alpha, Hyperprior):
            if not isinstance(self.alpha, Gamma | InverseGamma) or any(
                map(np.ndim, self.alpha.get_arguments().values())
            ):
                raise InputError(f"the hyperprior of alpha must be a scalar Gamma or InverseGamma, not {self.alpha!r}")
            if self.alpha.minimum:
                raise InputError(f"the hyperprior of alpha cannot have a minimum, but it is {self.alpha!r}")
        else:
            self._set_fields(alpha=check_numeric("alpha", self.alpha, 0))
            if not (minimum < self.alpha <= MAX_SCALAR or (inclusive and self.alpha == minimum)):
                raise InputError(f"alpha must be above {minimum:g} and at most {MAX_SCALAR:g}, not {self.alpha:g}")

    @property
    def max_components(self) -> float:
        """The maximum number of occupied components."""
        return np.inf

    def get_discount(self) -> float:
        """Return the Pitman–Yor discount, which is 0 unless the weights decay as a power law."""
        return 0

    def check_fittable(self) -> None:
        """Raise InputError if this prior is too degenerate to fit a model."""

    def build_kernel(self, n: int, alpha: float) -> core.PartitionKernel:
        """Return the compiled prior on partitions of `n` rows, with this initial `alpha`."""
        raise NotImplementedError

    def sample_weights(
        self, sizes: Integers, alpha: float, rng: np.random.Generator, leftover: float, max_atoms: int
    ) -> Floats:
        """Sample the weights of components of these sizes, then those of further atoms, then the remaining mass."""
        return self.build_kernel(int(sizes.sum()), alpha).sample_weights(
            sizes.astype(np.intc), rng, leftover, max_atoms
        )

    def sample_partition(self, n: int, seed: Any = None) -> Integers:
        """Sample a partition from the prior.

        Parameters
        ----------
        n : int
            The number of rows.
        seed : int or numpy.random.Generator, optional

        Returns
        -------
        ndarray of shape (n,)
            Labels, numbered in order of first appearance.
        """
        n, rng = check_integer("n", n), np.random.default_rng(seed)
        return self._build_sequential_kernel(n, self._sample_alpha(rng), rng).sample_labels(rng.random(n))

    def logpmf(self, labels: ArrayLike) -> float:
        """Return the log prior probability of a set partition.

        Parameters
        ----------
        labels : array_like of shape (n,)
            Of any type. Only which rows share a label matters.

        Returns
        -------
        float
        """
        sizes = np.bincount(encode_labels("labels", labels)).astype(np.intc)
        alphas, weights = self._compute_alpha_quadrature(0.02)
        logs = [self.build_kernel(int(sizes.sum()), alpha).compute_log_probability(sizes) for alpha in alphas]
        return float(np.logaddexp.reduce(np.log(weights) + logs))

    def n_clusters_pmf(self, n: int) -> Floats:
        """Return the prior distribution of the number K of occupied components.

        Parameters
        ----------
        n : int
            The number of rows.

        Returns
        -------
        ndarray of shape (n,)
            P(K = 1), .., P(K = n).

        Examples
        --------
        >>> dpmm.DirichletProcess(1).n_clusters_pmf(3).round(3)
        array([0.333, 0.5  , 0.167])
        """
        n = check_integer("n", n)
        pmf = np.zeros(n)
        for alpha, weight in zip(*self._compute_alpha_quadrature(0.2), strict=True):
            pmf += weight * self._compute_count_pmf(n, alpha)
        return pmf

    def sample_measure(self, base: Any, seed: Any = None, leftover: float = 1e-8) -> RandomMeasure:
        """Sample the random measure G by stick breaking.

        Parameters
        ----------
        base : frozen SciPy distribution or Family
            The distribution of the atoms. A family's omitted arguments get their defaults for standardized data.
        seed : int or numpy.random.Generator, optional
        leftover : float, default 1e-8
            Stick breaking stops once less than this mass remains.

        Returns
        -------
        RandomMeasure
        """
        rng, leftover = np.random.default_rng(seed), check_fraction("leftover", leftover)
        weights = self.sample_weights(np.zeros(0, int), self._sample_alpha(rng), rng, leftover, MAX_ATOMS)
        weights, remaining = weights[:-1], weights[-1]
        if remaining >= leftover:
            raise InputError(f"{MAX_ATOMS:,} atoms still leave {remaining:.1g} of the mass; set leftover above that")
        weights[-1] += remaining
        return sample_measure(base, weights / weights.sum(), float(remaining), rng)

    def _build_sequential_kernel(self, n: int, alpha: float, rng: np.random.Generator) -> Any:
        return self.build_kernel(n, alpha)

    def _compute_count_pmf(self, n: int, alpha: float) -> Floats:
        return cast(core.PitmanYorKernel, self.build_kernel(n, alpha)).compute_count_pmf()

    def _sample_alpha(self, rng: np.random.Generator) -> float:
        return min(self.alpha.sample(rng), MAX_SCALAR) if isinstance(self.alpha, Hyperprior) else self.alpha

    def _compute_alpha_quadrature(self, spacing: float) -> tuple[Floats, Floats]:
        """Return the nodes and weights of the trapezoid rule on the normal scores of α."""
        if not isinstance(self.alpha, Hyperprior):
            return np.array([self.alpha]), np.ones(1)
        prior = encode_positive_prior(self.alpha)
        scores = np.arange(-1, 1, spacing / (max_score := 6 if spacing > 0.1 else 20)) * max_score
        tails = special.ndtr(-np.abs(scores))
        gammas = np.where(scores < 0, *(f(prior["shape"], tails) for f in (special.gammaincinv, special.gammainccinv)))
        weights = np.exp(-(scores**2) / 2)
        alphas = (gammas.clip(1e-150) / prior["rate"]) ** prior["power"]
        return alphas.clip(None, MAX_SCALAR), weights / weights.sum()


@dataclass(frozen=True, eq=False, repr=False)
class PitmanYor(PartitionPrior, kind="PitmanYor"):
    """The Pitman–Yor process.

    A row joins a component of m other rows with mass m − discount, and a new one with mass alpha + K × discount.

    Parameters
    ----------
    alpha : float, Gamma or InverseGamma, optional
        The concentration, above −discount. By default it is learned under ``Gamma(1, 4)``.
    discount : float, default 0.25
        At least 0 and below 1.
    """

    alpha: Any = None
    discount: float = 0.25

    def __post_init__(self) -> None:
        self._set_fields(discount=check_numeric("discount", self.discount, 0))
        if not 0 <= self.discount < 1:
            raise InputError(f"discount must be at least 0 and below 1, not {self.discount:g}")
        self._check_alpha(0 - self.discount, inclusive=self.discount == 0)

    def get_discount(self) -> float:
        return self.discount

    def check_fittable(self) -> None:
        if self.alpha == self.discount == 0:
            raise InputError("alpha must be positive to fit a model: at alpha = 0 there is always one component")

    def build_kernel(self, n: int, alpha: float) -> core.PitmanYorKernel:
        return core.PitmanYorKernel(n, alpha, encode_positive_prior(self.alpha), discount=self.discount)


@dataclass(frozen=True, eq=False, repr=False)
class DirichletProcess(PitmanYor, kind="DirichletProcess"):
    """The Dirichlet process. A row joins a component of m other rows with mass m, and a new one with mass `alpha`.

    Parameters
    ----------
    alpha : float, Gamma or InverseGamma, optional
        The concentration. By default it is learned under ``Gamma(1, 4)``.
    """

    discount: float = field(default=0.0, init=False)

    @classmethod
    def expecting(cls, clusters: float, n: int) -> Self:
        """Return the process that has a given prior mean of the number of occupied components.

        Parameters
        ----------
        clusters : float
            That mean, at least 1 and below `n`.
        n : int
            The number of rows.

        Returns
        -------
        DirichletProcess
        """
        n, clusters = check_integer("n", n), check_numeric("clusters", clusters, 0)
        if clusters == 1:
            return cls(0)
        if not 1 < clusters < n:
            raise InputError(f"clusters must be at least 1 and below n = {n}, not {clusters:g}")
        row_indices = np.arange(1, n)
        return cls(
            np.exp(optimize.brentq(lambda t: np.sum(1 / (1 + row_indices * np.exp(-t))) + 1 - clusters, -60, 80))
        )


@dataclass(frozen=True, eq=False, repr=False)
class FiniteDirichlet(PartitionPrior, kind="FiniteDirichlet"):
    """A finite mixture whose weights have a symmetric Dirichlet(alpha / components, ..) prior.

    Parameters
    ----------
    alpha : float, Gamma or InverseGamma, optional
        The total concentration. By default it is learned under ``Gamma(1, 4)``.
    components : int, default 20
        The number of components, of which some may be empty.
    """

    alpha: Any = None
    components: int = 20

    def __post_init__(self) -> None:
        self._set_fields(components=check_integer("components", self.components))
        self._check_alpha(0)

    @property
    def max_components(self) -> float:
        return self.components

    def build_kernel(self, n: int, alpha: float) -> core.PitmanYorKernel:
        return core.PitmanYorKernel(n, alpha, encode_positive_prior(self.alpha), atom_count=self.components)

    def assignment_logpmf(self, labels: ArrayLike) -> float:
        """Return the log probability that the rows are assigned to exactly these components.

        Parameters
        ----------
        labels : array_like of shape (n,)
            Integers from 0 to ``components - 1``.

        Returns
        -------
        float
        """
        used = np.count_nonzero(self._count_occupations(labels))
        return self.logpmf(labels) - np.log(self.components - np.arange(used)).sum()

    def occupation_logpmf(self, counts: ArrayLike) -> float:
        """Return the log probability that each component j has ``counts[j]`` rows.

        Parameters
        ----------
        counts : array_like of shape (components,)

        Returns
        -------
        float
        """
        counts = np.asarray(counts)
        if counts.shape != (self.components,) or counts.dtype.kind not in "iu" or counts.min() < 0:
            raise InputError(f"counts must be {self.components} non-negative integers, one for each component")
        orderings = special.gammaln(counts.sum() + 1) - special.gammaln(counts + 1).sum()
        return orderings + self.assignment_logpmf(np.repeat(range(self.components), counts))

    def conditional_pmf(self, labels: ArrayLike) -> Floats:
        """Return the probability that one more row joins each component. `alpha` must be fixed.

        Parameters
        ----------
        labels : array_like of shape (n,)
            The other rows' components.

        Returns
        -------
        ndarray of shape (components,)
        """
        if isinstance(self.alpha, Hyperprior):
            raise InputError("conditional_pmf needs a fixed alpha")
        masses = self._count_occupations(labels) + self.alpha / self.components
        return masses / masses.sum()

    def _count_occupations(self, labels: ArrayLike) -> Integers:
        labels = np.asarray(labels)
        if labels.ndim != 1 or np.any((labels < 0) | (labels >= self.components) | (labels % 1 != 0)):
            raise InputError(f"labels must be a list of components, from 0 to {self.components - 1}")
        return np.bincount(labels.astype(int), minlength=self.components)


@dataclass(frozen=True, eq=False, repr=False)
class MixtureOfFiniteMixtures(PartitionPrior, kind="MixtureOfFiniteMixtures"):
    """A finite mixture with an unknown number of components (Miller & Harrison 2018).

    Parameters
    ----------
    alpha : float, Gamma or InverseGamma, default 1
        γ, the Dirichlet parameter of each weight.
    components : frozen discrete SciPy distribution, optional
        The prior of the number of components, on 1, 2, ... By default ``scipy.stats.geom(0.1)``.
    """

    alpha: Any = None
    components: Any = None

    def __post_init__(self) -> None:
        self._check_alpha(0, default=1.0)
        components = stats.geom(0.1) if self.components is None else self.components
        if isinstance(components, stats.rv_discrete) and not components.numargs:
            components = components()
        if not isinstance(getattr(components, "dist", None), stats.rv_discrete):
            raise InputError(f"components must be a frozen discrete SciPy distribution, not {components!r}")
        if not components.cdf(0) == 0:
            raise InputError("components must put no mass below 1; shift it, as in scipy.stats.poisson(2, loc=1)")
        if components.sf(MAX_COMPONENTS) > 1e-6:
            raise InputError(f"components must put all but a millionth of its mass below {MAX_COMPONENTS:,}")
        self._set_fields(components=components)

    @cached_property
    def _log_pmf(self) -> Floats:
        """The log pmf, truncated so far into the tail that no data could outweigh the truncation."""
        length = 1024
        while (logs := self.components.logpmf(np.arange(1, length + 1)))[-1] > MIN_LOG_PROBABILITY or np.exp(
            logs
        ).sum() < 0.999:
            if length > MAX_COMPONENTS:
                break
            length *= 4
        return logs[: np.flatnonzero(logs > MIN_LOG_PROBABILITY)[-1] + 1]

    @cached_property
    def _log_tail(self) -> Floats:
        return np.logaddexp.accumulate(self._log_pmf[::-1])[::-1].copy()

    @property
    def max_components(self) -> float:
        return len(self._log_pmf)

    def build_kernel(self, n: int, alpha: float) -> core.FiniteMixtureKernel:
        return core.FiniteMixtureKernel(n, alpha, encode_positive_prior(self.alpha), self._log_pmf, self._log_tail)

    def _build_sequential_kernel(self, n: int, alpha: float, rng: np.random.Generator) -> Any:
        count = self.components.rvs(random_state=rng)
        return FiniteDirichlet(1, count).build_kernel(n, alpha * count)

    def _compute_count_pmf(self, n: int, alpha: float) -> Floats:
        pmf, weights = np.zeros(n), np.exp(self._log_pmf)
        for count in (np.flatnonzero(weights > 1e-14) + 1).tolist():
            pmf += weights[count - 1] * FiniteDirichlet(1, count)._compute_count_pmf(n, alpha * count)
        return pmf

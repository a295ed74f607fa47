"""Seeded synthetic data sets."""

from numbers import Real
from typing import Any

import numpy as np

from .._errors import InputError
from .._validation import check_integer
from ..families.base import Family
from ..families.gaussian import NormalWishart
from ..model.measures import get_atom_fields
from ..model.partition_priors import DirichletProcess, PartitionPrior
from ._dataset import Dataset


def groups(n: int = 500, d: int = 2, k: int = 4, separation: float = 6.0, seed: int = 0) -> Dataset:
    """Generate Gaussian groups of near-equal size.

    Each group has randomly rotated principal axes, with standard deviations between 0.5 and 1.5 along them.

    Parameters
    ----------
    n : int, default 500
        The number of rows.
    d : int, default 2
        The number of columns.
    k : int, default 4
        The number of groups, at most `n`.
    separation : float, default 6.0
        The Euclidean distance between the two closest means.
    seed : int or numpy.random.Generator, default 0
        The random seed.

    Returns
    -------
    Dataset
        `X` has shape (n, d), and `labels` holds the groups 0 to k − 1.

    Raises
    ------
    InputError
        If `n`, `d` or `k` is not a positive integer, `k` exceeds `n`, `separation` is negative or not finite, or
        `seed` is invalid.

    Examples
    --------
    >>> import dpmm
    >>> data = dpmm.datasets.groups(n=90, d=3, k=3)
    >>> data.X.shape, int((data.labels == 0).sum())
    ((90, 3), 30)
    """
    n, d, k = check_integer("n", n), check_integer("d", d), check_integer("k", k)
    if k > n:
        raise InputError(f"k must be at most n, but k={k} and n={n}")
    if not (isinstance(separation, Real) and 0 <= separation < np.inf):
        raise InputError(f"separation must be a finite number, 0 or more, not {separation!r}")
    rng = _create_rng(seed)

    # Use a jittered grid: independent means can nearly coincide, which would make the rescaling factor very large.
    grid_size = int(np.ceil(k ** (1 / d))) + 1
    cells: dict[tuple[int, ...], None] = {}
    while len(cells) < k:
        cells[tuple(rng.integers(grid_size, size=d))] = None
    means = np.array(list(cells)) + rng.uniform(-0.2, 0.2, (k, d))
    min_distance = min((np.linalg.norm(means[:j] - means[j], axis=1).min() for j in range(1, k)), default=1.0)
    means = (means - means.mean(axis=0)) * separation / min_distance

    labels = rng.permutation(np.arange(n) % k)
    X = rng.standard_normal((n, d))
    for group, mean in enumerate(means):
        covariance_factor = np.linalg.qr(rng.standard_normal((d, d))).Q * rng.uniform(0.5, 1.5, d)
        is_member = labels == group
        X[is_member] = mean + X[is_member] @ covariance_factor.T
    return Dataset("groups", X, _create_column_names(d), labels)


def spiral(n: int = 800, seed: int = 0) -> Dataset:
    """Generate points on two turns of a helix of radius 1 and pitch 1, with Gaussian noise of standard deviation 0.05.

    Parameters
    ----------
    n : int, default 800
        The number of rows.
    seed : int or numpy.random.Generator, default 0
        The random seed.

    Returns
    -------
    Dataset
        `X` has shape (n, 3). There are no labels.

    Raises
    ------
    InputError
        If `n` is not a positive integer, or `seed` is invalid.
    """
    n = check_integer("n", n)
    rng = _create_rng(seed)
    turns = rng.uniform(0, 2, n)
    helix = np.column_stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns), turns])
    return Dataset("spiral", rng.normal(helix, 0.05), _create_column_names(3))


def from_prior(
    n: int = 500,
    d: int | None = None,
    prior: Family | None = None,
    process: PartitionPrior | None = None,
    seed: Any = 0,
) -> Dataset:
    """Simulate a data set from the prior predictive distribution of a mixture model.

    Parameters
    ----------
    n : int, default 500
        The number of rows.
    d : int, optional
        The number of columns. By default, that of `prior`, or 2 if `prior` is None.
    prior : Family, optional
        The base measure. By default, ``NormalWishart(0, 0.05, d + 4, 1)``.
    process : PartitionPrior, optional
        The partition prior. By default, ``DirichletProcess(1)``.
    seed : int or numpy.random.Generator, default 0
        The random seed.

    Returns
    -------
    Dataset
        `X` has shape (n, d), and `labels` holds each row's mixture component.

    Raises
    ------
    InputError
        If `n` or `d` is not a positive integer, or `prior`, `process` or `seed` is invalid.

    Examples
    --------
    >>> import dpmm
    >>> dpmm.datasets.from_prior(100, d=3, process=dpmm.DirichletProcess(2)).X.shape
    (100, 3)
    """
    n, d = check_integer("n", n), None if d is None else check_integer("d", d)
    if not isinstance(process, PartitionPrior | None):
        raise InputError(f"process must be a partition prior, such as DirichletProcess(1), not {process!r}")
    if not isinstance(prior, Family | None):
        raise InputError(f"prior must be a base measure, such as NormalWishart(), not {prior!r}")
    if prior is None:
        d = d or 2
        prior = NormalWishart(0, 0.05, d + 4, 1)
    rng = _create_rng(seed)
    labels = (process or DirichletProcess(1)).sample_partition(n, rng)
    prior, d = prior.resolve_without_data(d)
    X = prior.sample_rows(get_atom_fields(prior.sample_atoms(labels.max() + 1, rng, d)), labels, rng)
    return Dataset("from_prior", X, _create_column_names(X.shape[1]), labels)


def _create_column_names(d: int) -> tuple[str, ...]:
    return tuple(f"x{j + 1}" for j in range(d))


def _create_rng(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except TypeError, ValueError:
        raise InputError(f"the data set's seed must be a non-negative integer or a Generator, not {seed!r}") from None

"""Discrete random measures: one draw of G from a partition prior and a base measure."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._errors import InputError
from .._types import Floats, Integers, NamedArrays
from .._validation import check_integer, check_numeric


@runtime_checkable
class AtomFamily(Protocol):
    """The part of `dpmm.Family` that a random measure uses."""

    def sample_atoms(self, size: int, rng: np.random.Generator, d: int | None = None) -> NDArray[Any]: ...

    def resolve_without_data(self, d: int | None) -> tuple[AtomFamily, int]: ...

    def sample_rows(self, parameters: NamedArrays, indices: Integers, rng: np.random.Generator) -> Floats: ...


@dataclass(frozen=True, eq=False)
class RandomMeasure:
    """A discrete probability measure, as `sample_measure` of a partition prior returns it.

    Attributes
    ----------
    atoms : ndarray of shape (m, ...)
        Variates of a SciPy base or, for a family, records with one field per parameter. A Gaussian family's are `mean`
        and `covariance`.
    weights : ndarray of shape (m,)
        In stick-breaking order. They sum to 1.
    leftover : float
        The mass that remained at truncation, which was added to the last atom.
    family : Family or None
        The base, if it is a family.
    """

    atoms: NDArray[Any]
    weights: Floats
    leftover: float
    family: AtomFamily | None = field(default=None, repr=False)

    @property
    def locations(self) -> Floats:
        """The atoms as points, of shape (m,) or (m, d). For a family, they are its first parameter: the means."""
        points = self.atoms[self.atoms.dtype.names[0]] if self.atoms.dtype.names else self.atoms
        return points[:, 0] if points.shape[1:] == (1,) else points

    def cdf(self, x: ArrayLike) -> Any:
        """Return the mass of the locations that are at most `x` in every coordinate.

        Parameters
        ----------
        x : array_like of shape (...) or, for d > 1, (..., d)

        Returns
        -------
        float or ndarray of shape (...)
        """
        locations, x = self.locations, np.asarray(x, float)
        if locations.ndim > 1:
            return np.apply_along_axis(lambda corner: self.weights @ (locations <= corner).all(axis=1), -1, x)[()]
        order = np.argsort(locations)
        return np.append(0, np.cumsum(self.weights[order]))[np.searchsorted(locations[order], x, side="right")]

    def mass(self, cells: ArrayLike | Callable[[Any], ArrayLike]) -> Any:
        """Return the mass of each cell of a finite partition of the space.

        Parameters
        ----------
        cells : array_like of shape (k,), callable, or sequence of callables
            Increasing cut points, which divide the line into (−∞, c₁], (c₁, c₂], .., (cₖ, ∞). Or one function per
            cell, which takes `atoms` and returns a mask of those inside.

        Returns
        -------
        float or ndarray
            One mass per cell.
        """
        if callable(cells):
            return self.weights @ np.asarray(cells(self.atoms), bool)
        if all(map(callable, np.atleast_1d(cells))):
            return np.array([self.mass(cell) for cell in np.atleast_1d(cells)])
        cuts = np.atleast_1d(check_numeric("cells", cells))
        if self.locations.ndim > 1 or np.any(np.diff(cuts) < 0):
            raise InputError("cut points must rise, and need a one-dimensional base; otherwise give cells as functions")
        return np.diff(self.cdf(cuts), prepend=0, append=1).clip(0)

    def sample(self, n: int, seed: Any = None) -> NDArray[Any]:
        """Sample atoms from the measure.

        Parameters
        ----------
        n : int
        seed : int or numpy.random.Generator, optional

        Returns
        -------
        ndarray of shape (n, ...)
        """
        return self.atoms[self._sample_indices(n, np.random.default_rng(seed))]

    def simulate(self, n: int, seed: Any = None) -> tuple[Floats, Integers]:
        """Sample rows from the mixture whose components are the atoms. The base must be a family.

        Parameters
        ----------
        n : int
        seed : int or numpy.random.Generator, optional

        Returns
        -------
        X : ndarray of shape (n, d)
        indices : ndarray of shape (n,)
            The atom of each row.
        """
        if self.family is None:
            raise InputError("simulate needs a base such as NormalWishart; use sample for a SciPy base")
        rng = np.random.default_rng(seed)
        indices = self._sample_indices(n, rng)
        return self.family.resolve_without_data(None)[0].sample_rows(get_atom_fields(self.atoms), indices, rng), indices

    def _sample_indices(self, n: int, rng: np.random.Generator) -> Integers:
        return rng.choice(len(self.weights), check_integer("n", n, 0), p=self.weights)


def get_atom_fields(atoms: NDArray[Any]) -> NamedArrays:
    return {name: atoms[name] for name in atoms.dtype.names or ()}


def sample_measure(base: Any, weights: Floats, leftover: float, rng: np.random.Generator) -> RandomMeasure:
    """Sample one atom per weight from a family or a frozen SciPy distribution."""
    if isinstance(base, AtomFamily) and not isinstance(base, type):
        return RandomMeasure(base.sample_atoms(len(weights), rng), weights, leftover, base)
    if not hasattr(base, "rvs"):
        raise InputError(f"base must be a frozen SciPy distribution or one of dpmm's base measures, not {base!r}")
    # SciPy drops the first axis of a single multivariate variate.
    return RandomMeasure(np.asarray(base.rvs(size=len(weights) + 1, random_state=rng))[:-1], weights, leftover)

"""Full and diagonal covariances. Every operation that differs between the two is a method here."""

from functools import cache
from typing import Any

import numpy as np

from ..._errors import InputError
from ..._extensions import load_extension
from ..._matrices import broadcast_matrix, broadcast_vector
from ..._types import Floats, Integers
from ..context import FitContext


class FullCovariance:
    """A covariance has shape (d, d). It is packed as the rows of its lower triangle."""

    name = "full"

    def get_block_size(self, d: int) -> int:
        """Return the number of mutually dependent columns."""
        return d

    def build_algebra(self, context: FitContext) -> Any:
        """Return the compiled operations. They hold scratch memory, so each thread needs its own."""
        return load_extension("families.dense", context.instruction_set).DenseAlgebra(context.d)

    def select_columns(self, name: str, value: Any, d: int, columns: Integers) -> Floats:
        """Broadcast the argument `name` to a covariance of `d` columns, and select some of them."""
        return broadcast_matrix(name, value, d)[np.ix_(columns, columns)]

    def project(self, matrix: Floats) -> Floats:
        """Return the entries of a full matrix that this structure has."""
        return matrix

    def pack(self, matrices: Floats) -> Floats:
        return np.ascontiguousarray(matrices[..., *_get_lower_indices(matrices.shape[-1])])

    def pack_argument(self, name: str, value: Any, d: int, invert: bool = False) -> Floats:
        """Pack one hyperparameter, which may be given by its diagonal, or its inverse."""
        matrix = broadcast_matrix(name, value, d)
        if invert:
            scales = np.outer(*[np.sqrt(np.diag(matrix))] * 2)
            matrix = np.linalg.inv(matrix / scales) / scales
        return self.pack(matrix)

    def unpack(self, packed: Floats, d: int) -> Floats:
        rows, columns = _get_lower_indices(d)
        matrices = np.empty((*packed.shape[:-1], d, d))
        matrices[..., rows, columns] = matrices[..., columns, rows] = packed
        return matrices

    def compute_outer(self, vectors: Floats) -> Floats:
        return vectors[:, :, None] * vectors[:, None]

    def get_variances(self, covariances: Floats) -> Floats:
        return covariances.diagonal(0, -2, -1)

    def get_matrices(self, covariances: Floats, columns: list[int]) -> Floats:
        return covariances[:, columns][:, :, columns]

    def estimate(self, draws: Floats) -> Floats:
        """Combine the median variances with the mean correlations. A small cluster's covariance may have no mean."""
        deviations = np.sqrt(self.get_variances(draws).clip(1e-300))[..., None]
        medians = np.median(deviations, axis=0)
        return np.mean(draws / (deviations * deviations.mT), axis=0) * (medians * medians.mT)

    def scale_noise(self, noise: Floats, covariances: Floats, indices: Integers) -> Floats:
        """Give row i of standard normal `noise` the covariance `indices[i]`. It may overwrite `noise`."""
        order = np.argsort(indices, kind="stable")
        used, starts = np.unique(indices[order], return_index=True)
        # The roots of the correlation matrices do not depend on units, and exist for near-singular covariances.
        scales = np.sqrt(self.get_variances(covariances[used]))[:, :, None]
        values, vectors = np.linalg.eigh(covariances[used] / scales / scales.mT)
        roots = scales * vectors * np.sqrt(values.clip(0))[:, None]
        for root, rows in zip(roots, np.split(order, starts)[1:], strict=True):
            noise[rows] = noise[rows] @ root.T
        return noise


class DiagonalCovariance(FullCovariance):
    """A covariance is its diagonal, of shape (d,), and packing leaves it unchanged."""

    name = "diagonal"

    def get_block_size(self, d: int) -> int:
        return 1

    def build_algebra(self, context: FitContext) -> Any:
        return load_extension("families.diagonal", context.instruction_set).DiagonalAlgebra(context.d)

    def select_columns(self, name: str, value: Any, d: int, columns: Integers) -> Floats:
        if np.ndim(value) == 2 and np.count_nonzero(value) > len(value):
            raise InputError(f"this family's covariances are diagonal, so {name} and its hyperprior must be diagonal")
        return broadcast_vector(name, np.diag(value) if np.ndim(value) == 2 else value, d)[columns]

    def project(self, matrix: Floats) -> Floats:
        return np.diag(matrix)

    def pack(self, matrices: Floats) -> Floats:
        return np.ascontiguousarray(matrices)

    def pack_argument(self, name: str, value: Any, d: int, invert: bool = False) -> Floats:
        return 1 / value if invert else value

    def unpack(self, packed: Floats, d: int) -> Floats:
        return packed

    def compute_outer(self, vectors: Floats) -> Floats:
        return vectors**2

    def get_variances(self, covariances: Floats) -> Floats:
        return covariances

    def get_matrices(self, covariances: Floats, columns: list[int]) -> Floats:
        return covariances[:, columns, None] * np.eye(len(columns))

    def estimate(self, draws: Floats) -> Floats:
        return np.median(draws, axis=0)

    def scale_noise(self, noise: Floats, covariances: Floats, indices: Integers) -> Floats:
        return noise * np.sqrt(covariances[indices])


@cache
def _get_lower_indices(d: int) -> tuple[Any, Any]:
    return np.tril_indices(d)

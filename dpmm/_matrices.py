"""Validation and broadcasting of vector and covariance arguments."""

from typing import Any

import numpy as np

from ._errors import InputError
from ._types import Floats
from ._validation import check_numeric, check_positive


def check_covariance(name: str, value: Any) -> Any:
    """Validate a multiple of the identity, a diagonal, or a full matrix."""
    matrix = check_numeric(name, value, 2)
    if np.ndim(matrix) < 2:
        return check_positive(f"{name} must be positive definite, so its variances", value, 1)
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{name} must be square, but it has shape {matrix.shape}")
    variances = check_positive(f"{name} must be positive definite, so its diagonal", np.diag(matrix).tolist(), 1)
    correlation = matrix / np.outer(np.sqrt(variances), np.sqrt(variances))
    if not np.allclose(correlation, correlation.T, atol=1e-6):
        raise InputError(f"{name} must be symmetric")
    if np.linalg.eigvalsh(correlation)[0] < 1e-14:
        raise InputError(f"{name} must be positive definite, but it is singular or has a negative eigenvalue")
    return matrix


def broadcast_vector(name: str, value: Any, d: int) -> Floats:
    """Return a scalar or a vector with shape (d,)."""
    if np.shape(value) not in [(), (d,)]:
        raise InputError(f"{name} has {len(value)} entries, but the data have {d} column{'s' * (d > 1)}")
    return np.full(d, value, np.float64)


def broadcast_matrix(name: str, value: Any, d: int) -> Floats:
    """Return a scalar, a diagonal or a matrix as a symmetric matrix of shape (d, d)."""
    if np.ndim(value) < 2:
        return np.diag(broadcast_vector(name, value, d))
    if len(value) != d:
        raise InputError(f"{name} has shape {value.shape}, but the data have {d} column{'s' * (d > 1)}")
    return (value + value.T) / 2

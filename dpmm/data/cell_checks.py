"""Errors about cells that are outside a family's support."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError
from .._types import Floats

MAX_COUNT = 1e12


def check_cells(X: Floats, is_invalid: NDArray[np.bool], names: Sequence[str], requirement: str) -> None:
    """Raise an InputError that names the column and row of the first invalid cell, if there is one.

    Parameters
    ----------
    X : ndarray of shape (n, d)
    is_invalid : ndarray of bool, of shape (n, d)
    names : sequence of str
        The columns' names.
    requirement : str
        The start of the message, such as "Poisson needs counts".
    """
    if is_invalid.any():
        row, column = divmod(int(is_invalid.argmax()), is_invalid.shape[1])
        raise InputError(f"{requirement}, but column {names[column]!r} has {X[row, column]:.15g} at row {row}")


def check_counts(X: Floats, names: Sequence[str], subject: str) -> None:
    is_invalid = (X < 0) | (np.floor(X) < X) | (X > MAX_COUNT)
    check_cells(X, is_invalid, names, f"{subject} needs counts, which are whole numbers from 0 to {MAX_COUNT:g}")
